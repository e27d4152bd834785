//! Where records come from and where changes go: files, databases, Kafka, and the user's own systems.

#[cfg(any(feature = "postgres", feature = "server"))]
mod channel_binding;
mod database;
pub(crate) mod file;
#[cfg(feature = "kafka")]
mod kafka;
mod marks;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
#[cfg(any(feature = "kafka", feature = "postgres", feature = "sqlite"))]
mod retry;
mod sink;
mod source;
#[cfg(any(feature = "kafka", feature = "postgres"))]
mod trust;

#[cfg(any(feature = "postgres", feature = "server"))]
pub(crate) use channel_binding::binding_digest;
pub(crate) use database::{database_sink, sqlite_path};
#[cfg(feature = "kafka")]
pub use kafka::Kafka;
#[cfg(feature = "kafka")]
pub(crate) use kafka::{PartitionReader, Polled, TopicStart, TopicTarget};
pub(crate) use marks::{Marks, main_mark, mark_name, marks_of, set_mark};
pub use sink::{Sink, SinkCommit, SinkView, Upsert};
pub(crate) use source::Effect;
pub use source::{Fetched, Source, SourceRecord, SourceTransaction};
