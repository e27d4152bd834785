//! Columns to and from Arrow arrays.
//!
//! A flat column is copied as a whole. Only `BYTES` and nested types have a [`Value`](super::Value) for each cell,
//! since that is how a column holds them. Errors are reasons, which the caller puts in a message about its file.

mod export;
mod import;

pub(crate) use self::export::{MapKeys, arrow_fields, to_record_batch};
pub(crate) use self::import::from_array;

/// The entry in a field's metadata which says that its 16 bytes are a UUID. It is the one that `arrow-avro` writes.
pub(crate) const UUID_METADATA: (&str, &str) = ("logicalType", "uuid");
