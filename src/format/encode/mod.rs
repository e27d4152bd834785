//! Rows to text files.

mod text;
#[cfg(any(feature = "avro", feature = "parquet"))]
pub(super) mod value;

pub(crate) use self::text::TextEncoder;
