//! JSON held in text. It is read one level at a time, so numbers keep their digits.

use std::borrow::Cow;

use foldhash::HashMap;

use super::json_paths::{argument, as_compact_text, follow, steps};
use super::limits::array;
use super::same_as;
use crate::expr::eval::{Args, check_size, kernel};
use crate::expr::registry::{Body, Definition, compiles, computes, prepared, rows, scalar, variant};
use crate::expr::{Expr, Outcome};
use crate::value::write::scalar::collect;
use crate::value::{
    DataType, Decimal, Field, Json, JsonWriter, MAX_RECORD_BYTES, Notation, Value, parse_decimal, to_json,
};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        scalar("EXTRACTJSONFIELD", "The value at a path such as `$.items[0].name`, as text. NULL if there is none.")
            .with("(json VARCHAR, path VARCHAR) -> VARCHAR", compiles(1, steps, |args, steps| extract(args, steps))),
        scalar("JSON_VALID", "Whether the text is JSON.")
            .with("(text VARCHAR) -> BOOLEAN", computes(|args| Json::parse_standard(args.text(0)).is_some())),
        scalar("IS_JSON_STRING", "Whether the text is JSON. False for NULL.").with(
            "(text VARCHAR) -> BOOLEAN",
            computes(|args| args.has(0) && Json::parse_standard(args.text(0)).is_some()).seeing_nulls(),
        ),
        scalar("JSON_ARRAY_LENGTH JSONB_ARRAY_LENGTH", "The length of a JSON array. NULL for anything else.").with(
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
        scalar(
            "TO_JSON_STRING",
            "Any value as ksqlDB writes it in JSON, with the names of a struct's fields in capitals.",
        )
        .with("(value T) -> VARCHAR", writer(capitalised)),
    ]
}

pub(super) fn variants() -> Vec<Definition> {
    vec![
        variant("JSON_EXTRACT_STRING").with("(json VARCHAR, path VARCHAR) -> VARCHAR", same_as("EXTRACTJSONFIELD")),
        variant("JSON_VALID").with("(text VARCHAR) -> BOOLEAN", same_as("IS_JSON_STRING")),
        variant("TO_JSON").with("(value T) -> VARCHAR", writer(DataType::clone)),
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

/// ksqlDB has no negative indexes.
fn extract(args: Args, steps: &[String]) -> Outcome<Value> {
    if args.text(0).trim().is_empty() {
        return Ok(Value::Null);
    }
    let mut part = Some(argument(args, 0)?);
    for step in steps {
        part = part
            .filter(|parent| !parent.is_array() || !step.starts_with(['-', '#']))
            .and_then(|parent| follow(parent, std::slice::from_ref(step)));
    }
    Ok(part.map_or(Value::Null, as_compact_text))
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
            let name = to_json(&key.as_ref().into(), &DataType::Varchar, Notation::Ksql);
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
        collect(|out| JsonWriter::new(Notation::Ksql, out).stopping_after(MAX_RECORD_BYTES).value(value, data_type));
    check_size(json.len())?;
    Ok(json.into())
}
