//! The SQL API: sessions, transactions and DDL.
//!
//! An [`Engine`] is one session. Sessions take turns at the one `Writer`, which sequences their steps, logs them, and
//! sends rounds to the workers without waiting for them. The publisher, a thread of its own, receives each settled
//! round and shows its commits: to the store that readers see, and to the outputs of a replay.
//!
//! A view that fails is marked in the publisher's roster, and the writer then takes it off the workers. Push queries
//! run on threads of their own, and a ticker takes the steps in which only time passes.
//!
//! A replay has no other way in than the [`Driver`], and the [`Outlet`] that it gives.

mod alarm;
mod api;
#[cfg(feature = "arrow")]
mod arrow;
mod builder;
mod caching;
mod claims;
mod conflict;
mod delivery;
mod demand;
mod draft;
mod driver;
mod explain;
mod feed;
mod feeder;
mod files;
mod heir;
mod input;
mod lateness;
mod loading;
mod mailbox;
mod outcome;
mod outlet;
mod overlay;
mod pipeline;
mod progress;
mod publisher;
mod push;
mod quiet;
mod records;
mod replacement;
mod restore;
mod roster;
mod seeds;
#[cfg(feature = "server")]
mod serving;
mod session;
mod settings;
mod shared;
mod state_limit;
mod stats;
mod stretch;
mod succession;
#[cfg(test)]
mod tests;
mod ticker;
mod transaction;
mod upstream;
mod views;
mod warnings;
mod write;
mod writer;
mod writing;

pub use api::Engine;
pub use builder::EngineBuilder;
pub(crate) use delivery::{Committed, Delivery, Failed, Listen, lock};
pub(crate) use demand::Demand;
pub(crate) use driver::Driver;
#[cfg(feature = "cli")]
pub(crate) use explain::plan_columns;
pub(crate) use explain::{explain_dot, explain_text};
pub use feed::Feed;
pub(crate) use feeder::{DEFAULT_COMMIT_INTERVAL, Fed, Feeder, Until};
pub use input::Input;
pub use outcome::Outcome;
pub(crate) use outlet::{Outlet, Standpoint};
pub(crate) use records::RecordMaker;
#[cfg(feature = "server")]
pub(crate) use serving::{Executed, Signature};
pub(crate) use settings::Settings;
pub(crate) use stats::Latencies;
pub use stats::{Lag, Latency, OperatorStats, Stats};
pub(crate) use succession::Succession;
pub(crate) use upstream::{Upstream, no_upstream};
pub use writing::Commit;
