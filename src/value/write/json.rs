//! Values as JSON.

use super::scalar;
use super::time::json_timestamp;
use crate::value::time::MICROS_PER_MINUTE;
use crate::value::{DataType, Json, Notation, Value};

/// One value as JSON.
pub(crate) fn to_json(value: &Value, data_type: &DataType, notation: Notation) -> String {
    scalar::collect(|out| JsonWriter::new(notation, out).value(value, data_type))
}

/// Appends JSON to a buffer.
pub(crate) struct JsonWriter<'a> {
    notation: Notation,
    out: &'a mut Vec<u8>,
    limit: usize,
}

impl<'a> JsonWriter<'a> {
    pub(crate) fn new(notation: Notation, out: &'a mut Vec<u8>) -> Self {
        Self { notation, out, limit: usize::MAX }
    }

    /// Leaves out further items once the buffer is longer than this, for a caller that will then refuse the result.
    pub(crate) fn stopping_after(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// The type gives the names of a struct's fields. Without them, a struct is an array.
    pub(crate) fn value(&mut self, value: &Value, data_type: &DataType) {
        match (value, data_type) {
            (Value::Struct(values), DataType::Struct(fields)) => {
                self.object(fields.iter().zip(values).map(|(field, value)| (&*field.name, value, &field.data_type)));
            }
            (Value::Array(items) | Value::Struct(items), _) => {
                self.list(*b"[]", items, |writer, item| writer.value(item, data_type.element()));
            }
            (Value::Map(entries), _) => {
                let (key_type, value_type) = data_type.entry();
                self.list(*b"{}", entries, |writer, (key, value)| {
                    let name = writer.name_of(key, key_type);
                    writer.member(&name, value, value_type);
                });
            }
            _ => self.scalar(value),
        }
    }

    /// An object of these names and values, such as a row.
    pub(crate) fn object<'m>(&mut self, members: impl IntoIterator<Item = (&'m str, &'m Value, &'m DataType)>) {
        self.list(*b"{}", members, |writer, (name, value, data_type)| writer.member(name, value, data_type));
    }

    fn member(&mut self, name: &str, value: &Value, data_type: &DataType) {
        json_string(name, self.out);
        self.separator(b':');
        self.value(value, data_type);
    }

    /// A map's key as text, since JSON has no other kind of name.
    fn name_of(&self, key: &Value, key_type: &DataType) -> String {
        match key {
            Value::Array(_) | Value::Map(_) | Value::Struct(_) => to_json(key, key_type, self.notation),
            _ => scalar::collect(|out| scalar::write(key, self.scalar_notation(), out)),
        }
    }

    fn scalar(&mut self, value: &Value) {
        let notation = self.scalar_notation();
        let is_bare = match value {
            Value::Null => return self.out.extend_from_slice(b"null"),
            Value::Text(text) => return json_string(text, self.out),
            // A document may have line breaks, which a line of JSON must not.
            Value::Json(text) if !self.notation.is_like_postgres() => {
                return self.out.extend_from_slice(Json::checked(text).compact().as_bytes());
            }
            Value::Bytes(_) if notation == Notation::Standard => {
                return json_string(&scalar::collect(|out| scalar::write(value, notation, out)), self.out);
            }
            Value::Json(_) | Value::Boolean(_) | Value::Int(_) | Value::Decimal(_) => true,
            Value::Double(x) => x.is_finite(),
            Value::Date(_) | Value::Time(_) | Value::Timestamp(_) | Value::TimestampTz(_) => {
                notation == Notation::Topic
            }
            _ => false,
        };
        if is_bare {
            scalar::write(value, notation, self.out);
            return;
        }
        // None of these has a character that needs an escape.
        self.out.push(b'"');
        match (value, notation) {
            (Value::Timestamp(micros), Notation::Standard) => json_timestamp(*micros, "", self.out),
            (Value::TimestampTz(micros), Notation::Standard) => json_timestamp(*micros, "+00:00", self.out),
            _ => scalar::write(value, notation, self.out),
        }
        if notation == Notation::Ksql && matches!(value, Value::Time(micros) if micros % MICROS_PER_MINUTE == 0) {
            scalar::drop_suffix(b":00", self.out);
        }
        self.out.push(b'"');
    }

    /// Inside `jsonb`, values are spelled as in a JSON file.
    fn scalar_notation(&self) -> Notation {
        if self.notation == Notation::Postgres { Notation::File } else { self.notation }
    }

    fn list<T>(&mut self, [open, close]: [u8; 2], items: impl IntoIterator<Item = T>, write: impl Fn(&mut Self, T)) {
        self.out.push(open);
        for (index, item) in items.into_iter().enumerate() {
            if self.out.len() > self.limit {
                break;
            }
            if index > 0 {
                self.separator(b',');
            }
            write(self, item);
        }
        self.out.push(close);
    }

    fn separator(&mut self, separator: u8) {
        self.out.push(separator);
        if self.notation == Notation::Postgres {
            self.out.push(b' ');
        }
    }
}

/// JSON has no NaN or infinity, so those are strings.
#[inline]
pub(crate) fn json_double(x: f64, out: &mut Vec<u8>) {
    if x.is_finite() {
        scalar::double(x, out);
    } else {
        JsonWriter::new(Notation::File, out).scalar(&Value::Double(x));
    }
}

pub(crate) fn json_string(text: &str, out: &mut Vec<u8>) {
    let needs_escape = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\');
    let mut rest = text.as_bytes();
    out.push(b'"');
    while let Some(at) = rest.iter().position(needs_escape) {
        out.extend_from_slice(&rest[..at]);
        match rest[at] {
            b'\n' => out.extend_from_slice(br"\n"),
            b'\r' => out.extend_from_slice(br"\r"),
            b'\t' => out.extend_from_slice(br"\t"),
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            control => {
                out.extend_from_slice(br"\u00");
                scalar::hex(&[control], out);
            }
        }
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}
