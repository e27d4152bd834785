//! Values as plain text. The notations differ most in how they show nested ones.

use std::fmt;

use super::json::JsonWriter;
use super::scalar;
use crate::value::{DataType, Decimal, Interval, Notation, Value};

pub(crate) fn to_text(value: &Value, data_type: &DataType, notation: Notation) -> String {
    scalar::collect(|out| write_text(value, data_type, notation, out))
}

/// Appends a value. NULL is nothing, except to ksqlDB.
pub(crate) fn write_text(value: &Value, data_type: &DataType, notation: Notation, out: &mut Vec<u8>) {
    match (value, notation) {
        (_, Notation::Ksql) => write_as_java(value, data_type, out),
        (Value::Array(_) | Value::Map(_) | Value::Struct(_), Notation::Standard) => {
            write_as_duckdb(value, data_type, out)
        }
        (Value::Array(items), Notation::Postgres) if let Some(element) = data_type.scalar_element() => {
            enclosed(["{", ",", "}"], items, out, |item, out| write_postgres_item(item, element, out));
        }
        (Value::Array(_) | Value::Map(_) | Value::Struct(_), _) => {
            JsonWriter::new(notation, out).value(value, data_type)
        }
        _ => scalar::write(value, notation, out),
    }
}

/// `[1, null]`, `{k=1}` and `Struct{A=1,B=2}`.
fn write_as_java(value: &Value, data_type: &DataType, out: &mut Vec<u8>) {
    match (value, data_type) {
        (Value::Null, _) => out.extend_from_slice(b"null"),
        (Value::Struct(values), DataType::Struct(fields)) => {
            let present = fields.iter().zip(values).filter(|(_, value)| !value.is_null());
            enclosed(["Struct{", ",", "}"], present, out, |(field, value), out| {
                out.extend_from_slice(field.name.as_bytes());
                out.push(b'=');
                write_as_java(value, &field.data_type, out);
            });
        }
        (Value::Array(items) | Value::Struct(items), _) => {
            enclosed(["[", ", ", "]"], items, out, |item, out| write_as_java(item, data_type.element(), out));
        }
        (Value::Map(entries), _) => {
            let (key_type, value_type) = data_type.entry();
            enclosed(["{", ", ", "}"], entries, out, |(key, value), out| {
                write_as_java(key, key_type, out);
                out.push(b'=');
                write_as_java(value, value_type, out);
            });
        }
        _ => scalar::write(value, Notation::Ksql, out),
    }
}

/// `[1, NULL]`, `{k=1}` and `{'a': 1, 'b': 2}`. A scalar is in quotes if it could be taken for NULL or punctuation.
fn write_as_duckdb(value: &Value, data_type: &DataType, out: &mut Vec<u8>) {
    let quoted = |text: &str| format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"));
    match (value, data_type) {
        (Value::Null, _) => out.extend_from_slice(b"NULL"),
        (Value::Struct(values), DataType::Struct(fields)) => {
            enclosed(["{", ", ", "}"], fields.iter().zip(values), out, |(field, value), out| {
                out.extend_from_slice(format!("{}: ", quoted(&field.name)).as_bytes());
                write_as_duckdb(value, &field.data_type, out);
            });
        }
        (Value::Array(items) | Value::Struct(items), _) => {
            enclosed(["[", ", ", "]"], items, out, |item, out| write_as_duckdb(item, data_type.element(), out));
        }
        (Value::Map(entries), _) => enclosed(["{", ", ", "}"], entries, out, |(key, value), out| {
            write_as_duckdb(key, data_type.entry().0, out);
            out.push(b'=');
            write_as_duckdb(value, data_type.entry().1, out);
        }),
        _ => {
            let text = to_text(value, data_type, Notation::Standard);
            let is_plain = !text.is_empty() && text.trim() == text && !text.eq_ignore_ascii_case("null");
            let has_punctuation = text.contains(|character| "[]{}(),:='\"".contains(character));
            out.extend_from_slice(if is_plain && !has_punctuation { text } else { quoted(&text) }.as_bytes());
        }
    }
}

/// An item of an array, in quotes if a reader could take it for NULL or for punctuation.
fn write_postgres_item(item: &Value, element: &DataType, out: &mut Vec<u8>) {
    if item.is_null() {
        out.extend_from_slice(b"NULL");
        return;
    }
    let is_special = |character: char| character.is_whitespace() || "{},\"\\".contains(character);
    let mut text = to_text(item, element, Notation::Postgres);
    if text.is_empty() || text.eq_ignore_ascii_case("null") || text.contains(is_special) {
        text = format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
    }
    out.extend_from_slice(text.as_bytes());
}

fn enclosed<T>(
    [open, separator, close]: [&str; 3],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    out.extend_from_slice(open.as_bytes());
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.extend_from_slice(separator.as_bytes());
        }
        write(item, out);
    }
    out.extend_from_slice(close.as_bytes());
}

/// As people read values, in tables and messages. Scalars look as they do in files.
fn write_for_people(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.extend_from_slice(b"NULL"),
        Value::Array(items) => enclosed(["[", ", ", "]"], items, out, write_for_people),
        Value::Struct(fields) => enclosed(["(", ", ", ")"], fields, out, write_for_people),
        Value::Map(entries) => enclosed(["{", ", ", "}"], entries, out, |(key, value), out| {
            write_for_people(key, out);
            out.push(b'=');
            write_for_people(value, out);
        }),
        _ => scalar::write(value, Notation::File, out),
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            _ => f.write_str(&scalar::collect(|out| write_for_people(self, out))),
        }
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&scalar::collect(|out| scalar::decimal(self.units(), self.scale(), out)))
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::Interval(*self).fmt(f)
    }
}
