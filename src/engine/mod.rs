//! The SQL API.
//!
//! An [`Engine`] is one session. Sessions take turns at the one `Writer`, which sequences their steps and sends
//! rounds to the workers without waiting for them. A thread of its own receives each settled round and publishes its
//! commits: to the store that readers see, and to the outputs of a replay.

mod amendment;
mod builder;
mod durability;
mod execution;
mod explain;
#[cfg(test)]
mod faults;
mod files;
mod progress;
mod publisher;
mod session;
mod shared;
mod statement;
mod stats;
mod transaction;
mod views;
mod write;
mod writer;

use crate::store::{Guard, Reader, RelationInfo, Rows, Snapshot, Subscription};
pub(crate) use amendment::{Amendment, optimized, query_view};
pub use builder::EngineBuilder;
pub(crate) use durability::{Recovery, WINDOWS_CLOSED};
pub(crate) use explain::{explain_dot, explain_text};
pub(crate) use publisher::{Committed, Delivery, Listen, Listener, lock};
pub use session::{Commit, Engine};
pub use statement::{CopyOptions, Outcome, Signature, Statement};
pub use stats::{Latency, OperatorStats, Stats};
pub(crate) use views::Demand;
pub(crate) use write::RowMaker;
