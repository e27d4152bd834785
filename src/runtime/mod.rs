//! Workers and their supervision, steps and commits, and problems.

mod cancellation;
mod clock;
mod cluster;
mod idling;
mod mailbox;
mod problem;
mod records;
mod round;
mod wakeup;
mod worker;
mod workers;

pub(crate) use cancellation::Cancellation;
pub(crate) use clock::Clock;
pub use cluster::Cluster;
pub(crate) use problem::net_problems;
pub use problem::{Problem, ProblemKind};
pub(crate) use records::{NO_TIME, Records, Rejected, TOMBSTONE, TRUNCATE, gather, is_removal};
pub(crate) use round::{Diff, Lull, Round, SourceId, Step, StreamTime, Tick};
pub(crate) use wakeup::Wakeup;
pub(crate) use worker::{Program, STACK_BYTES, abort, catch_panic, contain, panic_error};
pub(crate) use workers::{MAX_WORKERS, Replies, Workers, check_worker_count, follow, lead, start};
