//! Types, values, the two shapes that rows travel in, and every conversion of a value.
//!
//! Decoders, expressions, tables and most joins work on a [`Batch`] of columns. Operators that need an order hold packed
//! [`Row`]s, whose bytes sort as their values do.
//!
//! Each conversion has one implementation, which takes a [`Notation`] where conventions really differ:
//!
//! | From | To | Call |
//! |---|---|---|
//! | text | a value | [`Spelling::read`] |
//! | JSON | a value | [`Spelling::read_json`] |
//! | a value | text | [`write_text`] |
//! | a value | JSON | [`JsonWriter`], or [`to_json`] for one |
//! | a value | its column's type, with nothing lost | [`Spelling::fit`], or [`conform()`] for a user's value |
//! | a value | any type that SQL asks for | [`Dialect::cast_value`] |
//! | serde | values, and back | [`to_values`], [`RowDeserializer`] |

#[cfg(feature = "arrow")]
pub(crate) mod arrow;
mod batch;
mod cast;
mod column;
mod comparing;
mod conform;
mod decimal;
mod deserialize;
mod dialect;
mod fit;
mod form;
mod interval;
pub(crate) mod json;
mod misfit;
mod name;
mod notation;
mod notes;
mod packed_rows;
mod packing;
pub(crate) mod postgres;
mod quoting;
pub(crate) mod read;
mod row;
mod rust_time;
mod scalar;
mod serialize;
mod swar;
mod texts;
pub(crate) mod time;
mod types;
mod unpacking;
pub(crate) mod write;

pub(crate) use batch::Batch;
pub(crate) use cast::{cast_failure, truncate_double};
pub(crate) use column::{Column, ColumnBuilder, Values};
pub(crate) use comparing::GOLDEN_RATIO;
pub(crate) use conform::{conform, fit_untyped, to_values};
pub use decimal::Decimal;
pub(crate) use deserialize::RowDeserializer;
pub use dialect::Dialect;
pub(crate) use interval::DAYS_PER_MONTH;
pub use interval::Interval;
pub(crate) use json::Json;
pub(crate) use misfit::Misfit;
pub(crate) use name::{distinct_names, find_field, find_name, match_members, same_name};
pub(crate) use notation::Notation;
pub(crate) use notes::Notes;
pub(crate) use packed_rows::PackedRows;
pub(crate) use packing::{RowWriter, SortOrder};
pub(crate) use quoting::{excerpt, quoted, quoted_text};
pub(crate) use read::{Spelling, TimeFormat, decimal_of_double, parse_decimal};
pub(crate) use row::Row;
pub use scalar::Value;
pub(crate) use scalar::{compare_doubles, double_of_rank, double_rank};
pub(crate) use serialize::to_untyped;
pub(crate) use texts::{Pieces, Texts};
pub use types::{DataType, Field};
pub(crate) use types::{UNTYPED, stored_as_int, stored_as_text};
pub(crate) use unpacking::{RowReader, after_values};
pub(crate) use write::{JsonWriter, to_json, to_text, write_text};

/// The largest record that is read, and the largest value that a function builds.
pub(crate) const MAX_RECORD_BYTES: usize = 64 << 20;

/// How deeply SQL, JSON and types may nest.
pub(crate) const MAX_NESTING: usize = 128;
