//! A value to text and to JSON, in any [`Notation`](super::Notation).
//!
//! Everything appends UTF-8 to a buffer. Encoders call the writers in [`scalar`] and [`time`] a column's value at a time.

mod json;
pub(crate) mod scalar;
mod text;
pub(crate) mod time;

pub(crate) use json::{JsonWriter, json_double, json_string, to_json};
pub(crate) use text::{to_text, write_text};
