//! An in-process incremental view maintenance engine: streaming SQL with native retraction.
//!
//! Streams and tables are one thing here, a multiset that changes by `(key, value, diff)`. Views over them stay current
//! while rows are added, changed and deleted, with the same answer on any number of workers and any commit size.
//!
//! | To | Start at |
//! |---|---|
//! | run SQL, write rows, and read or subscribe to views | [`Engine`] |
//! | replay files or topics through a script, into files or databases | [`Replay`] |
//! | use your own types and closures in place of SQL | [`typed`] |
//! | see what retraction costs on your own data | [`study`] |
//! | add functions to SQL | [`Functions`] |
//!
//! The library never prints or exits. Everything that can fail returns an [`Error`], and a record that is bad or late
//! is a [`Problem`] of its commit.

#![warn(missing_debug_implementations, unnameable_types, unreachable_pub)]

#[cfg(feature = "cli")]
pub mod cli;
mod connect;
mod durable;
mod engine;
mod error;
mod expr;
mod format;
mod operators;
mod plan;
mod render;
mod replay;
mod runtime;
#[cfg(test)]
mod seeds;
mod sequence;
#[cfg(feature = "server")]
pub mod server;
mod setting;
mod spill;
mod sql;
mod store;
pub mod typed;
mod value;
mod wording;

/// The version of the crate whose batches millpond takes and gives.
#[cfg(feature = "arrow")]
pub use arrow_array;
/// The version of the crate that describes those batches.
#[cfg(feature = "arrow")]
pub use arrow_schema;
#[cfg(feature = "kafka")]
pub use connect::Kafka;
pub use connect::{Fetched, Sink, SinkCommit, SinkView, Source, SourceRecord, SourceTransaction, Upsert};
/// The version whose operators [`typed::Table::differential`] runs.
#[cfg(feature = "differential")]
pub use differential_dataflow;
pub use engine::{Commit, Engine, EngineBuilder, Feed, Input, Lag, Latency, OperatorStats, Outcome, Stats};
pub use error::{Error, ErrorKind, Result};
pub use expr::{Functions, InvertibleAggregate};
pub use format::Format;
#[cfg(feature = "postgres")]
pub use replay::detach;
pub use replay::{Event, OnError, Replay, Report, Running, study};
pub use runtime::{Cluster, Problem, ProblemKind};
pub use store::{Changes, Prepared, Reader, RelationInfo, Rows, Snapshot, Subscription};
/// The version that those operators run on.
#[cfg(feature = "differential")]
pub use timely;
pub use value::{DataType, Decimal, Dialect, Field, Interval, Value};

/// The manual's Rust examples run as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/library.md")]
struct Manual;
