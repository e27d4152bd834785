//! Where commits go: files, sinks, and the caller's screen.
//!
//! The publisher hands each round's commits to [`Outputs`], which decides about their problems and passes them on to a
//! pool of writer threads, each with some of the outputs. So writing overlaps with computing, and a slow output holds
//! the inputs back only through a bounded queue.

mod destination;
mod digest;
mod dump;
mod file;
mod layout;
mod open;
mod opening;
mod outputs;
mod pool;
mod position;
mod print;
mod problems;
mod requests;
mod sink;
mod whole;

pub(super) use destination::{Target, is_file};
#[cfg(feature = "kafka")]
pub(super) use dump::topic_encoder;
pub(super) use file::write_stats;
pub(super) use layout::Layout;
pub(super) use opening::open_outputs;
pub(super) use outputs::Outputs;
pub(super) use pool::Failure;
pub(super) use requests::Requests;
