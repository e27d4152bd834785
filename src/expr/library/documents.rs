//! Making, comparing and changing JSON.

use super::arrays::is_among;
use super::json_paths::argument;
use crate::expr::Outcome;
use crate::expr::eval::Args;
use crate::expr::eval::kernel;
use crate::expr::json_layout::{Layout, document};
use crate::expr::registry::{Body, Definition, computes, expands, prepared, rows, scalar};
use crate::value::{DataType, Json, Notation, Value, to_json};

pub(super) fn definitions() -> Vec<Definition> {
    let convert =
        || rows(|args| document(&to_json(&args.value(0), args.data_type(0), Notation::Standard), args.result));
    let object = |names, description, layout, result| {
        scalar(names, description).with(&format!("(name_and_value ANY?...) -> {result}"), builds(true, layout))
    };
    let array = |names, description, layout, result| {
        scalar(names, description).with(&format!("(value ANY?...) -> {result}"), builds(false, layout))
    };
    let has_key = |args: Args, key: &Value| key.as_str().is_some_and(|key| has_key(Json::checked(args.text(0)), key));
    vec![
        scalar("TO_JSON ROW_TO_JSON ARRAY_TO_JSON", "Any value as JSON.").with("(value ANY) -> JSON", convert().returning(|_| DataType::Json)),
        scalar("TO_JSONB", "Any value as JSON, in normal form.").with("(value ANY) -> JSONB", convert()),
        scalar("JSON", "The same as a cast of text to `JSON`.").with("(text VARCHAR) -> JSON", expands(|mut text, _| text.remove(0).cast(&DataType::Json))),
        object("JSON_OBJECT", "An object, from names and values in turn.", Layout::COMPACT, "JSON"),
        object("JSON_BUILD_OBJECT", "The same, with PostgreSQL's spaces.", Layout::SPACED, "JSON"),
        object("JSONB_BUILD_OBJECT", "The same, in normal form.", Layout::COMPACT, "JSONB"),
        array("JSON_ARRAY", "An array of the arguments.", Layout::COMPACT, "JSON"),
        array("JSON_BUILD_ARRAY", "The same, with PostgreSQL's spaces.", Layout::SPACED, "JSON"),
        array("JSONB_BUILD_ARRAY", "The same, in normal form.", Layout::COMPACT, "JSONB"),
        scalar("JSON_TYPEOF JSONB_TYPEOF", "`object`, `array`, `string`, `number`, `boolean` or `null`.")
            .with("(json JSON) -> VARCHAR", rows(|args| Ok(kind(argument(args, 0)?)))),
        scalar("JSON_TYPE", "The same as DuckDB names it: `OBJECT`, `ARRAY`, `VARCHAR`, `BIGINT`, `UBIGINT`, `DOUBLE`, `BOOLEAN` or `NULL`.")
            .with("(json JSON) -> VARCHAR", rows(|args| Ok(sql_kind(argument(args, 0)?)))),
        scalar("@>", "")
            .with("(whole JSONB, part JSONB) -> BOOLEAN", computes(|args| contains_at_top(Json::checked(args.text(0)), Json::checked(args.text(1)))))
            .with("(whole ARRAY<T>, part ARRAY<T>) -> BOOLEAN", computes(has_all_items)),
        scalar("?", "").with("(json JSONB, key VARCHAR) -> BOOLEAN", computes(move |args| has_key(args, &args.value(1)))),
        scalar("?|", "").with("(json JSONB, keys ARRAY<VARCHAR>) -> BOOLEAN", computes(move |args| args.items(1).iter().any(|key| has_key(args, key)))),
        scalar("?&", "").with(
            "(json JSONB, keys ARRAY<VARCHAR>) -> BOOLEAN",
            computes(move |args| args.items(1).iter().all(|key| key.is_null() || has_key(args, key))),
        ),
    ]
}

fn builds(is_object: bool, layout: Layout) -> Body {
    let build = move |args: Args| {
        layout.build(is_object, args.values().enumerate().map(|(at, value)| (value, args.data_type(at))), args.result)
    };
    let prepare = move |arguments: &[_]| {
        if is_object && arguments.len() % 2 == 1 {
            return Err("the last name has no value".to_owned());
        }
        Ok(kernel(move |call| call.values(&mut |args| build(args))))
    };
    prepared(prepare).seeing_nulls()
}

fn kind(json: Json<'_>) -> &'static str {
    match json {
        _ if json.is_object() => "object",
        _ if json.is_array() => "array",
        _ if json.is_string() => "string",
        _ if json.is_number() => "number",
        _ if json.is_boolean() => "boolean",
        _ => "null",
    }
}

fn sql_kind(json: Json<'_>) -> String {
    match kind(json) {
        "string" => "VARCHAR".to_owned(),
        "number" if json.raw().parse::<u64>().is_ok() => "UBIGINT".to_owned(),
        "number" if json.raw().parse::<i64>().is_ok() => "BIGINT".to_owned(),
        "number" => "DOUBLE".to_owned(),
        other => other.to_uppercase(),
    }
}

fn has_all_items(args: Args) -> bool {
    let is_in_whole = is_among(args.items(0));
    args.items(1).iter().all(|item| !item.is_null() && is_in_whole(item))
}

/// Only at the top may an array contain a bare scalar.
fn contains_at_top(whole: Json<'_>, part: Json<'_>) -> bool {
    if whole.is_array() && !part.is_container() {
        whole.items().any(|item| contains(item, part))
    } else {
        contains(whole, part)
    }
}

fn contains(whole: Json<'_>, part: Json<'_>) -> bool {
    match part {
        _ if kind(whole) != kind(part) => false,
        _ if part.is_object() => part
            .members()
            .all(|(name, wanted)| whole.members().any(|(own, value)| own == name && contains(value, wanted))),
        _ if part.is_array() => part.items().all(|wanted| whole.items().any(|item| contains(item, wanted))),
        _ => whole.sort_key() == part.sort_key(),
    }
}

/// Whether it is a name in an object, a string in an array, or the whole.
fn has_key(json: Json<'_>, key: &str) -> bool {
    let is_key = |item: Json<'_>| item.is_string() && item.text() == key;
    if json.is_object() {
        json.members().any(|(name, _)| name == key)
    } else {
        is_key(json) || json.items().any(is_key)
    }
}

/// `a || b`: two objects merged, or else one array of both.
pub(super) fn concatenate(args: Args) -> Outcome<Value> {
    let sides = [0, 1].map(|at| Json::checked(args.text(at)));
    let are_objects = sides.iter().all(|side| side.is_object());
    let mut parts = Vec::new();
    for side in sides {
        if are_objects || side.is_array() { parts.extend(side.items()) } else { parts.push(side) }
    }
    rebuilt(are_objects, parts)
}

/// `json - key`.
pub(super) fn without_key(args: Args) -> Outcome<Value> {
    let json = Json::checked(args.text(0));
    let is_kept = |item: &Json<'_>| !item.is_string() || item.text() != args.text(1);
    match json {
        _ if json.is_object() => {
            rebuilt(true, json.raw_members().filter(|(name, _)| is_kept(name)).flat_map(<[_; 2]>::from).collect())
        }
        _ if json.is_array() => rebuilt(false, json.items().filter(is_kept).collect()),
        _ => Err("only an object or an array has keys to remove".to_owned()),
    }
}

fn rebuilt(is_object: bool, parts: Vec<Json<'_>>) -> Outcome<Value> {
    let value = |(at, part): (usize, Json<'_>)| {
        let value = if is_object && at % 2 == 0 {
            Value::Text(part.text().into_owned())
        } else {
            Value::Json(part.raw().to_owned())
        };
        (value, &DataType::Jsonb)
    };
    Layout::COMPACT.build(is_object, parts.into_iter().enumerate().map(value), &DataType::Jsonb)
}
