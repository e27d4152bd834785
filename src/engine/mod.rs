//! The SQL API: sessions, transactions and DDL.
//!
//! An [`Engine`] is one session. Sessions take turns at the one `Writer`, which sequences their steps, logs them, and
//! sends rounds to the workers without waiting for them. The publisher, a thread of its own, receives each settled
//! round and shows its commits: to the store that readers see, and to the outputs of a replay.
//!
//! A replay has no other way in than the [`Driver`].

mod api;
mod builder;
mod delivery;
mod driver;
mod explain;
mod feeder;
mod files;
mod overlay;
mod pipeline;
mod progress;
mod publisher;
mod records;
mod session;
mod settings;
mod shared;
mod statement;
mod stats;
#[cfg(test)]
mod tests;
mod transaction;
mod views;
mod write;
mod writer;

pub use api::{Commit, Engine};
pub use builder::EngineBuilder;
pub(crate) use delivery::{Committed, Delivery, Listen, lock};
pub(crate) use driver::Driver;
pub(crate) use explain::{explain_dot, explain_text};
pub(crate) use feeder::{Fed, Feeder, Until};
pub(crate) use records::RecordMaker;
pub(crate) use settings::Settings;
pub use statement::{CopyOptions, Outcome, Signature, Statement};
pub use stats::{Latency, OperatorStats, Stats};
pub(crate) use views::Demand;
