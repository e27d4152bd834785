//! Turning inputs and statements into one sequence of steps, cut into commits and rounds.
//!
//! A [`Reader`] gives decoded records. A [`Merge`] takes them from several readers in the promised order, and hands
//! them to the [`Sequencer`], which numbers them. Only ranges of rows and their numbers pass through here: columns are
//! shared with the workers, and never copied.

mod conventions;
mod inputs;
mod lane;
mod large_step;
mod lookups;
mod merge;
mod pieces;
#[cfg(feature = "postgres")]
mod postgres;
mod reader;
mod sequencer;
mod snapshot;
mod sorted;
mod sorter;
mod times;
mod transactions;
mod whole_step;
mod written;

#[cfg(feature = "kafka")]
pub(crate) use conventions::{keep_conventions, restore_conventions};
pub(crate) use inputs::{Opener, input_name, source_schema};
pub(crate) use lookups::{Lookup, LookupOrder, OnDisorder};
pub(crate) use merge::{Filled, Merge};
#[cfg(feature = "postgres")]
pub(crate) use postgres::{PostgresReader, wanted};
pub(crate) use reader::{Consumed, Input, InputBatch, LogReader, Next, Portion, Reader};
pub(crate) use sequencer::{Resumption, Sequenced, Sequencer};
pub(crate) use times::{SourceTimes, time_text, too_far_ahead};
pub(crate) use written::{Written, WrittenRecords, WrittenRow, WrittenRows, net_copies};
