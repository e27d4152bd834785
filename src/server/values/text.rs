//! Values in PostgreSQL's text format.

use jiff::tz::TimeZone;

use crate::server::failure::{Answer, Failure, state};
use crate::value::write::time::instant_in_zone;
use crate::value::{Notation, Spelling, quoted_text, write_text};
use crate::{DataType, Value};

/// A decimal keeps the scale that it was written with, and a value whose type is not known stays text.
pub(in crate::server) fn from_text(bytes: &[u8], data_type: &DataType, spelling: &Spelling) -> Answer<Value> {
    let text = utf8(bytes)?;
    if *data_type == DataType::Null {
        return Ok(text.into());
    }
    spelling.read(text, data_type).map_err(|_| {
        Failure::new(state::INVALID_TEXT_REPRESENTATION, format!("{} is not a valid {data_type}", quoted_text(text)))
    })
}

/// Instants are written in the client's time zone.
pub(in crate::server) fn put_text(value: &Value, data_type: &DataType, spelling: &Spelling, out: &mut Vec<u8>) {
    let is_of_instants = *data_type.scalar_element().unwrap_or(data_type) == DataType::TimestampTz;
    match &spelling.zone {
        Some(zone) if is_of_instants => put_in_zone(value, data_type, zone, out),
        _ => write_text(value, data_type, Notation::Postgres, out),
    }
}

fn put_in_zone(value: &Value, data_type: &DataType, zone: &TimeZone, out: &mut Vec<u8>) {
    let mut shown = value.clone();
    shown.for_each_scalar(&mut |scalar| {
        if let Value::TimestampTz(micros) = *scalar {
            *scalar = instant_in_zone(micros, zone).into();
        }
    });
    let as_text = if data_type.is_nested() { DataType::array(DataType::Varchar) } else { DataType::Varchar };
    write_text(&shown, &as_text, Notation::Postgres, out);
}

pub(in crate::server) fn utf8(bytes: &[u8]) -> Answer<&str> {
    str::from_utf8(bytes).map_err(|_| Failure::new(state::CHARACTER_NOT_IN_REPERTOIRE, "a value is not valid UTF-8"))
}
