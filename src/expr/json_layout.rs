//! Arrays and objects of JSON, made from values. The functions that make them differ only in their spaces.

use super::Outcome;
use super::eval::check_size;
use crate::value::write::json_string;
use crate::value::write::scalar::collect;
use crate::value::{DataType, JsonWriter, MAX_RECORD_BYTES, Notation, Spelling, Value, to_text};

#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// What stands inside the brackets, at each end.
    margin: &'static str,
    colon: &'static str,
    comma: &'static str,
}

/// A value with its type.
pub(super) type Typed<'a> = (Value, &'a DataType);

impl Layout {
    /// DuckDB's.
    pub(super) const COMPACT: Self = Self { margin: "", colon: ":", comma: "," };
    /// PostgreSQL's.
    pub(super) const SPACED: Self = Self { margin: "", colon: " : ", comma: ", " };
    /// That of PostgreSQL's `json_object_agg`.
    pub(super) const WIDE: Self = Self { margin: " ", ..Self::SPACED };

    /// An array of the values, or if `is_object` an object whose names and values they are in turn.
    pub(super) fn build<'a>(
        self,
        is_object: bool,
        parts: impl Iterator<Item = Typed<'a>>,
        to: &DataType,
    ) -> Outcome<Value> {
        let mut outcome = Ok(());
        let text = collect(|out| outcome = self.write(is_object, parts, out));
        outcome?;
        document(&text, to)
    }

    fn write<'a>(self, is_object: bool, parts: impl Iterator<Item = Typed<'a>>, out: &mut Vec<u8>) -> Outcome<()> {
        out.push(if is_object { b'{' } else { b'[' });
        for (at, (value, data_type)) in parts.enumerate() {
            let is_name = is_object && at % 2 == 0;
            let separator = match at {
                0 => self.margin,
                _ if is_object && !is_name => self.colon,
                _ => self.comma,
            };
            out.extend_from_slice(separator.as_bytes());
            match value {
                Value::Null if is_name => return Err("the name of a member cannot be NULL".to_owned()),
                _ if is_name => json_string(&to_text(&value, data_type, Notation::Standard), out),
                _ => JsonWriter::new(Notation::Standard, out).stopping_after(MAX_RECORD_BYTES).value(&value, data_type),
            }
            check_size(out.len())?;
        }
        out.extend_from_slice(self.margin.as_bytes());
        out.push(if is_object { b'}' } else { b']' });
        Ok(())
    }
}

/// Some JSON as a `JSON` or a `JSONB`. It may have come to be nested too deeply.
pub(super) fn document(text: &str, to: &DataType) -> Outcome<Value> {
    Spelling::default().read(text, to).map_err(|misfit| format!("the result is no {to}{misfit}"))
}
