//! Finding the parts of a document: by a key, a list of keys, or a path such as `$.items[0].name`.

use super::limits::array;
use crate::expr::Outcome;
use crate::expr::eval::Args;
use crate::expr::registry::{Body, Definition, compiles, rows, scalar, table};
use crate::value::{DataType, Json, MAX_NESTING, Value, quoted_text};

/// Makes a result of the part that was found.
type Output = fn(Json<'_>) -> Value;

pub(super) fn definitions() -> Vec<Definition> {
    let as_json: Output = |part| Value::Json(part.raw().to_owned());
    let as_compact_json: Output = |part| Value::Json(part.compact().into_owned());
    let arrow = |symbol, result, output: Output| {
        scalar(symbol, "").with(&format!("(json JSON, key VARCHAR) -> {result}"), finds(by_key_or_path, output)).with(
            &format!("(json JSON, index BIGINT) -> {result}"),
            finds(|json, args| Ok(item(json, args.int(1))), output),
        )
    };
    let by_list = |symbol, result, output: Output| {
        scalar(symbol, "").with(
            &format!("(json JSON, keys ARRAY<VARCHAR>) -> {result}"),
            finds(|json, args| Ok(by_keys(json, args.items(1).iter().cloned())), output),
        )
    };
    let by_arguments = |output: Output| finds(|json, args| Ok(by_keys(json, args.values().skip(1))), output);
    let by_path =
        |output: Output| compiles(1, any_path, move |args, steps| Ok(follow(argument(args, 0)?, steps).map(output)));
    let each = |output: Output| {
        rows(move |args| array(of_kind(argument(args, 0)?, "an array", Json::is_array)?.items().map(output)))
    };
    vec![
        arrow("->", "JSON", as_json),
        arrow("->>", "VARCHAR", as_text),
        by_list("#>", "JSON", as_json),
        by_list("#>>", "VARCHAR", as_text),
        scalar("JSON_EXTRACT_PATH JSONB_EXTRACT_PATH", "The part that some keys and indexes lead to, or NULL.")
            .with("(json JSON, key VARCHAR...) -> JSON", by_arguments(as_json)),
        scalar("JSON_EXTRACT_PATH_TEXT JSONB_EXTRACT_PATH_TEXT", "The same, as text.")
            .with("(json JSON, key VARCHAR...) -> VARCHAR", by_arguments(as_text)),
        scalar(
            "JSON_EXTRACT JSONB_PATH_QUERY_FIRST",
            "The part at a path such as `$.items[0].name` or `/items/0/name`, or at a key. `[-1]` and `[#-1]` are the \
             last item. NULL if there is none.",
        )
        .with("(json JSONB, path VARCHAR) -> JSONB", by_path(as_json))
        .with("(json JSON, path VARCHAR) -> JSON", by_path(as_compact_json)),
        scalar("JSON_EXTRACT_STRING", "The same, as text.")
            .with("(json JSON, path VARCHAR) -> VARCHAR", by_path(as_compact_text)),
        scalar("JSON_EXISTS JSONB_PATH_EXISTS", "Whether there is a part at the path.").with(
            "(json JSON, path VARCHAR) -> BOOLEAN",
            compiles(1, any_path, |args, steps| Ok(follow(argument(args, 0)?, steps).is_some())),
        ),
        table("JSON_ARRAY_ELEMENTS JSONB_ARRAY_ELEMENTS", "A row for each item of an array.").with(
            "(json JSON) -> JSON",
            each(as_json).returning(|json| {
                DataType::array(if json[0].data_type == DataType::Jsonb { DataType::Jsonb } else { DataType::Json })
            }),
        ),
        table("JSON_ARRAY_ELEMENTS_TEXT JSONB_ARRAY_ELEMENTS_TEXT", "The same, as text.")
            .with("(json JSON) -> VARCHAR", each(as_text).returning(|_| DataType::array(DataType::Varchar))),
        table("JSON_OBJECT_KEYS JSONB_OBJECT_KEYS", "A row for each name in an object.").with(
            "(json JSON) -> VARCHAR",
            rows(|args| {
                array(
                    of_kind(argument(args, 0)?, "an object", Json::is_object)?
                        .members()
                        .map(|(name, _)| name.into_owned()),
                )
            })
            .returning(|_| DataType::array(DataType::Varchar)),
        ),
    ]
}

/// An argument that is a document, or text that must be one.
pub(super) fn argument(args: Args<'_>, at: usize) -> Outcome<Json<'_>> {
    let text = args.text(at);
    if args.data_type(at).is_json() {
        return Ok(Json::checked(text));
    }
    Json::parse_standard(text).ok_or_else(|| format!("{} is not JSON", quoted_text(text)))
}

fn of_kind<'a>(json: Json<'a>, kind: &str, test: fn(Json<'a>) -> bool) -> Outcome<Json<'a>> {
    if test(json) { Ok(json) } else { Err(format!("{} is not {kind}", quoted_text(json.raw()))) }
}

/// What a string holds, or else the JSON as it was written. JSON's null is SQL's.
fn as_text(part: Json<'_>) -> Value {
    if part.is_container() { part.raw().into() } else { as_compact_text(part) }
}

pub(super) fn as_compact_text(part: Json<'_>) -> Value {
    if part.is_null() { Value::Null } else { part.text().into_owned().into() }
}

fn finds(find: for<'a> fn(Json<'a>, Args) -> Outcome<Option<Json<'a>>>, output: Output) -> Body {
    rows(move |args| Ok(find(argument(args, 0)?, args)?.map(output)))
}

/// PostgreSQL takes a key here, and DuckDB also a path.
fn by_key_or_path<'a>(json: Json<'a>, args: Args) -> Outcome<Option<Json<'a>>> {
    let key = args.text(1);
    let is_path = ["$.", "$[", "/"].iter().any(|start| key.starts_with(start)) && *args.data_type(0) != DataType::Jsonb;
    Ok(match member(json, key) {
        None if is_path => follow(json, &any_path(key)?),
        found => found,
    })
}

fn by_keys(json: Json<'_>, mut keys: impl Iterator<Item = Value>) -> Option<Json<'_>> {
    keys.try_fold(json, |parent, key| child(parent, key.as_str()?))
}

pub(super) fn follow<'a>(json: Json<'a>, steps: &[String]) -> Option<Json<'a>> {
    steps.iter().try_fold(json, |parent, step| child(parent, step))
}

fn child<'a>(parent: Json<'a>, step: &str) -> Option<Json<'a>> {
    if parent.is_array() { item(parent, step.trim_start_matches('#').parse().ok()?) } else { member(parent, step) }
}

/// Of two members with one name, the last counts.
fn member<'a>(object: Json<'a>, name: &str) -> Option<Json<'a>> {
    object.members().filter(|(key, _)| key == name).last().map(|(_, value)| value)
}

/// An index counts from 0, or from the end if it is negative.
fn item(array: Json<'_>, index: i64) -> Option<Json<'_>> {
    if !array.is_array() {
        return None;
    }
    let index = if index < 0 { index + array.items().count() as i64 } else { index };
    array.items().nth(index.try_into().ok()?)
}

/// The steps of a path with a `$`, of a JSON pointer, or of a single key.
fn any_path(path: &str) -> Outcome<Vec<String>> {
    match path.strip_prefix('/') {
        Some(pointer) => Ok(pointer.split('/').map(|step| step.replace("~1", "/").replace("~0", "~")).collect()),
        None if path.starts_with('$') => steps(path),
        None => Ok(vec![path.to_owned()]),
    }
}

/// The keys and indexes of a path, made of `.name`, `[0]` and `['a name']` after a `$`.
pub(super) fn steps(path: &str) -> Outcome<Vec<String>> {
    let malformed = || format!("{} is not a JSON path such as '$.items[0].name'", quoted_text(path));
    let mut rest = path.strip_prefix('$').ok_or_else(malformed)?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (step, after) = first_step(rest).ok_or_else(malformed)?;
        let is_quoted = rest[1..].starts_with(['\'', '"']);
        if !is_quoted && step.contains(['*', '?', '(']) {
            return Err(format!("the wildcard, filter or method in the path {} is not supported", quoted_text(path)));
        }
        if step.is_empty() || steps.len() == MAX_NESTING {
            return Err(malformed());
        }
        // The standard's paths have a word for the last item.
        steps.push(if rest.starts_with("[last]") { "-1" } else { step }.to_owned());
        rest = after;
    }
    Ok(steps)
}

/// The step at the start of a path, and the rest.
fn first_step(path: &str) -> Option<(&str, &str)> {
    for (open, close) in [("['", "']"), ("[\"", "\"]"), (".\"", "\""), ("[", "]")] {
        if let Some(enclosed) = path.strip_prefix(open).and_then(|rest| rest.split_once(close)) {
            return Some(enclosed);
        }
    }
    let name = path.strip_prefix('.')?;
    Some(name.split_at(name.find(['.', '[']).unwrap_or(name.len())))
}
