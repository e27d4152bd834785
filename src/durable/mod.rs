//! The state directory: a checkpoint, and a log of the rounds since. `docs/durability.md` gives the format.
//!
//! [`Recovery`] locks a directory and checks it, without changing anything. It then gives back what the directory
//! holds, and becomes a [`Journal`], which appends to the log and takes checkpoints.
//!
//! A round is in the log before any of its commits is published. A checkpoint is taken between two commits, once
//! every output has made all earlier ones durable, because the log that could repeat them is then removed. The
//! operators' state is written all along, as it changes, so a checkpoint only says how far its files have come.

mod bytes;
mod catalog;
mod census;
mod checkpoint;
mod directory;
mod disk;
mod format1;
mod frame;
mod journal;
mod live_state;
mod log;
mod log_writer;
mod merge;
mod plans;
mod recovery;
mod rollback;
mod rounds;
mod saved;
mod spool;
mod state_file;
mod state_keeper;
mod table_cache;

pub(crate) use directory::new_run;
pub(crate) use journal::Journal;
pub(crate) use log_writer::Receipt;
pub(crate) use recovery::{Recovered, Recovery};
pub(crate) use rollback::{STOPPED, marks_at_stop, roll_back};
pub(crate) use spool::Spool;
pub(crate) use state_keeper::StateQueue;
pub(crate) use table_cache::{CachedTables, Listing, TableCache};
