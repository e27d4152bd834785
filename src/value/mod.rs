//! Types, values, and the two shapes that rows travel in.
//!
//! Decoders and expressions work on a [`Batch`] of columns. Stateful operators hold packed [`Row`]s, whose bytes
//! sort as their values do.

#[cfg(any(feature = "avro", feature = "parquet"))]
pub(crate) mod arrow;
mod batch;
mod column;
mod conform;
mod decimal;
mod deserialize;
mod display;
mod name;
mod packed_rows;
mod packing;
mod row;
mod scalar;
mod serialize;
mod types;
mod unpacking;

pub(crate) use batch::Batch;
pub(crate) use column::{Column, ColumnBuilder, Texts, Values};
pub(crate) use conform::{conform, to_values};
pub use decimal::Decimal;
pub(crate) use deserialize::from_row;
pub(crate) use name::same_name;
pub(crate) use packed_rows::PackedRows;
pub(crate) use packing::{RowWriter, SortOrder};
pub(crate) use row::Row;
pub use scalar::Value;
pub(crate) use scalar::compare_doubles;
pub(crate) use serialize::to_untyped;
pub use types::{DataType, Field};
pub(crate) use unpacking::RowReader;

/// The largest record that is read, and the largest value that a function builds.
pub(crate) const MAX_RECORD_BYTES: usize = 64 << 20;

/// How deeply SQL, JSON and types may nest.
pub(crate) const MAX_NESTING: usize = 128;
