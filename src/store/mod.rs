//! Reading an engine while it changes.
//!
//! The engine publishes each commit into a [`Store`], whose tables are persistent trees: a new commit shares most of
//! its nodes with the last, and replaces it with one pointer swap. So a [`Snapshot`] is one atomic load, and readers
//! and the writer never wait for each other.
//!
//! A pull query is planned once and cached. Its reads of tables become [`scan`]s, which use the key where the query
//! allows. Filters and projections over one scan run directly, and anything else runs as a short-lived dataflow.

#[cfg(feature = "arrow")]
mod arrow;
mod constant;
mod execution;
mod guard;
mod inline;
mod key_terms;
mod merger;
mod parameters;
mod prepared;
mod probing;
mod publishing;
mod rows;
mod scan;
mod select;
mod snapshot;
mod stored_rows;
mod subscription;
mod table;
mod tables;
mod text;
mod tree;
mod version;

pub(crate) use constant::{evaluate as evaluate_constant, evaluate_over};
pub(crate) use guard::{CANCEL_CHECK, Guard};
pub(crate) use parameters::{listed as listed_parameters, own_types, typed as to_parameters};
pub use prepared::Prepared;
pub(crate) use prepared::Speaker;
pub(crate) use publishing::Store;
pub use rows::{Changes, Rows};
pub use snapshot::{Reader, RelationInfo, Snapshot};
pub use subscription::Subscription;
pub(crate) use subscription::{Sender as Subscriber, channel as subscription};
