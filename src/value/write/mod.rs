//! A value to text and to JSON, in any [`Dialect`](super::Dialect).
//!
//! Everything appends UTF-8 to a buffer. Encoders call the writers in [`scalar`] a column's value at a time.

mod json;
pub(crate) mod scalar;
mod text;

pub(crate) use json::{JsonWriter, json_double, json_string, to_json};
pub(crate) use text::{to_text, write_text};
