//! JSON held in text. It is read one level at a time, so numbers keep their digits.

use std::borrow::Cow;

use foldhash::HashMap;

use super::limits::array;
use crate::expr::convert::CASTS;
use crate::expr::eval::{Args, check_size, kernel};
use crate::expr::registry::{Body, Definition, compiles, computes, prepared, rows, scalar};
use crate::expr::{Expr, Outcome};
use crate::value::write::scalar::collect;
use crate::value::{
    DataType, Decimal, Field, Json, JsonWriter, MAX_NESTING, MAX_RECORD_BYTES, Value, parse_decimal, quoted_text,
    to_json,
};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        scalar(
            "EXTRACTJSONFIELD JSON_EXTRACT_STRING",
            "The value at a path such as `$.items[0].name`, as text. NULL if there is none.",
        )
        .with(
            "(json VARCHAR, path VARCHAR) -> VARCHAR",
            compiles(1, steps, |args, steps| extract(args.text(0), steps)),
        ),
        scalar("IS_JSON_STRING JSON_VALID", "Whether the text is JSON. False for NULL.").with(
            "(text VARCHAR) -> BOOLEAN",
            computes(|args| args.has(0) && Json::parse_standard(args.text(0)).is_some()).seeing_nulls(),
        ),
        scalar("JSON_ARRAY_LENGTH", "The length of a JSON array. NULL for anything else.").with(
            "(json VARCHAR) -> INT",
            rows(|args| Ok(parse_array(args.text(0)).map(|json| json.items().count() as i64))).never_failing(),
        ),
        scalar("JSON_ARRAY_CONTAINS", "Whether the text is a JSON array that holds the value.")
            .with("(json VARCHAR, value T) -> BOOLEAN", computes(contains).seeing_nulls()),
        scalar("JSON_ITEMS", "The elements of a JSON array, each as JSON. NULL for anything else.")
            .with("(json VARCHAR) -> ARRAY<VARCHAR>", rows(|args| items(args.text(0)))),
        scalar("JSON_KEYS", "The keys of a JSON object. NULL for anything else.")
            .with("(json VARCHAR) -> ARRAY<VARCHAR>", rows(|args| keys(args.text(0)))),
        scalar("JSON_RECORDS", "The keys and values of a JSON object, as text. NULL for anything else.")
            .with("(json VARCHAR) -> MAP<VARCHAR, VARCHAR>", rows(|args| Ok(records(args.text(0))))),
        scalar(
            "JSON_CONCAT",
            "Merges objects, the last value of a key winning. Anything else is joined into an \
             array. NULL if one is not JSON.",
        )
        .with("(json VARCHAR...) -> VARCHAR", rows(|args| Ok(concatenate(args)))),
        scalar("TO_JSON", "Any value as JSON.").with("(value T) -> VARCHAR", writer(DataType::clone)),
        scalar("TO_JSON_STRING", "The same, but with the names of a struct's fields in capitals, as ksqlDB has them.")
            .with("(value T) -> VARCHAR", writer(capitalised)),
    ]
}

fn parse_array(text: &str) -> Option<Json<'_>> {
    Json::parse_standard(text).filter(|json| json.is_array())
}

fn parse_object(text: &str) -> Option<Json<'_>> {
    Json::parse_standard(text).filter(|json| json.is_object())
}

fn items(text: &str) -> Outcome<Value> {
    let Some(json) = parse_array(text) else { return Ok(Value::Null) };
    array(json.items().map(|item| item.compact().into_owned()))
}

fn keys(text: &str) -> Outcome<Value> {
    let Some(json) = parse_object(text) else { return Ok(Value::Null) };
    array(json.members().map(|(key, _)| key.into_owned()))
}

fn records(text: &str) -> Option<Value> {
    let entry = |(key, value): (Cow<'_, str>, Json<'_>)| (key.into_owned().into(), value.text().into_owned().into());
    Some(Value::map(parse_object(text)?.members().map(entry).collect()))
}

/// The keys and indexes of a path, made of `.name`, `[0]` and `['a name']` after a `$`.
fn steps(path: &str) -> Outcome<Vec<String>> {
    let malformed = || format!("{} is not a JSON path such as '$.items[0].name'", quoted_text(path));
    let mut rest = path.strip_prefix('$').ok_or_else(malformed)?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (step, after) = first_step(rest).ok_or_else(malformed)?;
        if step.is_empty() || step == "*" || steps.len() == MAX_NESTING {
            return Err(malformed());
        }
        steps.push(step.to_owned());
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

fn extract(text: &str, steps: &[String]) -> Outcome<Option<String>> {
    if text.trim().is_empty() {
        return Ok(None);
    }
    let root = Json::parse_standard(text).ok_or_else(|| format!("{} is not JSON", quoted_text(text)))?;
    let found = steps.iter().try_fold(root, |parent, step| child(parent, step));
    Ok(found.filter(|found| !found.is_null()).map(|found| found.text().into_owned()))
}

/// Of two members with one name, the last counts.
fn child<'a>(parent: Json<'a>, step: &str) -> Option<Json<'a>> {
    if parent.is_array() {
        return parent.items().nth(step.parse().ok()?);
    }
    parent.members().filter(|(key, _)| key == step).last().map(|(_, value)| value)
}

fn contains(args: Args) -> bool {
    let wanted = args.value(1);
    let is_wanted = |item: Json<'_>| match &*wanted {
        Value::Null => item.is_null(),
        Value::Boolean(truth) => item.raw().parse() == Ok(*truth),
        Value::Int(n) => parse_decimal(item.raw()) == Some(Decimal::from_integer(*n)),
        Value::Decimal(decimal) => parse_decimal(item.raw()) == Some(*decimal),
        Value::Double(x) => item.raw().parse() == Ok(*x),
        Value::Text(text) => item.is_string() && item.text() == *text,
        _ => false,
    };
    args.optional(0, Args::text).and_then(parse_array).is_some_and(|json| json.items().any(is_wanted))
}

fn concatenate(args: Args) -> Option<String> {
    let documents: Vec<_> = (0..args.len()).map(|at| Json::parse_standard(args.text(at))).collect::<Option<_>>()?;
    if documents.iter().all(|document| document.is_object()) {
        return Some(merge_objects(&documents));
    }
    let mut items = Vec::new();
    for document in documents {
        if document.is_array() {
            items.extend(document.items().map(Json::compact));
        } else {
            items.push(document.compact());
        }
    }
    Some(format!("[{}]", items.join(",")))
}

/// Each key stands where it first occurs, with its last value.
fn merge_objects(objects: &[Json<'_>]) -> String {
    let members: Vec<_> = objects.iter().flat_map(|object| object.members()).collect();
    let mut latest: HashMap<_, _> = members.iter().map(|(key, value)| (key, *value)).collect();
    let mut merged = Vec::new();
    for (key, _) in &members {
        if let Some(value) = latest.remove(key) {
            let name = to_json(&key.as_ref().into(), &DataType::Varchar, CASTS.dialect());
            merged.push(format!("{name}:{}", value.compact()));
        }
    }
    format!("{{{}}}", merged.join(","))
}

/// Writes values as if they had the type that `rename` gives.
fn writer(rename: fn(&DataType) -> DataType) -> Body {
    let prepare = move |arguments: &[Expr]| {
        let data_type = rename(&arguments[0].data_type);
        Ok(kernel(move |call| call.values(&mut |args| json_text(&args.value(0), &data_type))))
    };
    prepared(prepare).seeing_nulls()
}

/// A name that is not a plain word must have been quoted, and so keeps its spelling.
fn capitalised(data_type: &DataType) -> DataType {
    let field = |Field { name, data_type }: &Field| {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        Field::new(if is_plain { name.to_ascii_uppercase() } else { name.clone() }, capitalised(data_type))
    };
    match data_type {
        DataType::Array(element) => DataType::array(capitalised(element)),
        DataType::Map(key, value) => DataType::map(DataType::clone(key), capitalised(value)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        _ => data_type.clone(),
    }
}

fn json_text(value: &Value, data_type: &DataType) -> Outcome<Value> {
    let json =
        collect(|out| JsonWriter::new(CASTS.dialect(), out).stopping_after(MAX_RECORD_BYTES).value(value, data_type));
    check_size(json.len())?;
    Ok(json.into())
}
