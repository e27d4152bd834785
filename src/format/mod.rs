//! From bytes to records, and back. Nothing here touches a file or a socket.
//!
//! All that is guessed about a text file is in its [`Guesses`]. It is cut into blocks of whole records ([`TextDecoder`]). `csv` and `json` find the cells of a block,
//! `cells` turns them into typed columns, and `draft` applies the reserved columns and event times, and sets aside
//! what cannot be read. Topic records and change events are built row by row (`rows`), and end in `draft` too.
//! How a single value is spelled is up to [`crate::value`].

#[cfg(feature = "arrow")]
mod arrow;
#[cfg(feature = "avro")]
#[cfg_attr(not(feature = "kafka"), allow(dead_code))]
pub(crate) mod avro;
mod cells;
#[cfg(feature = "arrow")]
mod columnar;
mod complaints;
pub(crate) mod csv;
mod debezium;
mod draft;
mod encode;
mod event_time;
mod evidence;
mod guesses;
mod infer;
mod json;
mod kind;
mod lines;
mod options;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
#[cfg(any(feature = "postgres", feature = "server"))]
pub(crate) mod postgres;
mod rows;
mod schema;
mod target;
mod text;
#[cfg_attr(not(feature = "kafka"), allow(dead_code))]
mod topic;

#[cfg(feature = "arrow")]
pub(crate) use self::arrow::{arrow_records, arrow_values};
#[cfg(feature = "kafka")]
pub(crate) use self::avro::avro_columns;
pub(crate) use self::encode::TextEncoder;
pub(crate) use self::guesses::{Guesses, head_len};
pub(crate) use self::infer::{Changes, Inference, MAX_COLUMNS, Sample, Typing};
pub use self::kind::Format;
pub(crate) use self::kind::{Compression, missing_feature};
pub(crate) use self::lines::{count_lines, last_line};
pub(crate) use self::options::Options;
pub(crate) use self::schema::SourceSchema;
pub(crate) use self::target::Target;
pub(crate) use self::text::{Extent, TextDecoder};
#[cfg_attr(not(feature = "kafka"), allow(unused_imports))]
pub(crate) use self::topic::{SchemaRegistry, TopicDecoder, TopicEncoder, TopicLayout, TopicRecord, Wire};
