//! Columns to and from Arrow arrays.
//!
//! A flat column is copied as a whole. A type has a [`Value`](super::Value) for each cell only where that is how
//! a column holds it. Errors are reasons, which the caller puts in a message about its file.

mod export;
mod import;
mod nested;
mod types;

pub(crate) use self::export::{MapKeys, to_record_batch};
#[cfg(feature = "avro")]
pub(crate) use self::import::interval;
pub(crate) use self::import::{dropped_nanos, drops_nanos, from_array};
#[cfg(feature = "parquet")]
pub(crate) use self::types::UINT_64_DIGITS;
pub(crate) use self::types::{Consumer, arrow_fields, type_of};
