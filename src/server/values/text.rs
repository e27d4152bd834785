//! Values that clients send in PostgreSQL's text format.

use crate::server::failure::{Answer, Failure, state};
use crate::value::{Notation, Spelling, quoted_text};
use crate::{DataType, Value};

/// A decimal keeps the scale that it was written with, and a value whose type is not known stays text.
pub(in crate::server) fn from_text(bytes: &[u8], data_type: &DataType) -> Answer<Value> {
    let text = utf8(bytes)?;
    if *data_type == DataType::Null {
        return Ok(text.into());
    }
    Spelling::of(Notation::Postgres).read(text, data_type).map_err(|_| {
        Failure::new(state::INVALID_TEXT_REPRESENTATION, format!("{} is not a valid {data_type}", quoted_text(text)))
    })
}

pub(in crate::server) fn utf8(bytes: &[u8]) -> Answer<&str> {
    str::from_utf8(bytes).map_err(|_| Failure::new(state::CHARACTER_NOT_IN_REPERTOIRE, "a value is not valid UTF-8"))
}
