//! Physical plans to running operators, one for one. Rendering decides nothing.
//!
//! Each named relation is one timely dataflow on every worker. Between operators rows travel as a chunk of columns.
//! Keyed tables, joins on equal keys and `DISTINCT` keep them so. The other machines have them packed on the way in and
//! unpacked on the way out. A view takes in other relations through inlets, so it can be attached to a running engine
//! between two commits.
//!
//! For `SELECT k, SUM(v) FROM orders GROUP BY k`, a round goes like this:
//!
//! 1. [`Compute::submit`] deals blocks of records to the workers, and `keyed` turns them into upserts.
//! 2. `combine` folds each commit's changes into one state for each `k`, and those are exchanged.
//! 3. `aggregate` merges the states, and emits the rows that changed.
//! 4. Each worker sorts its changes (`outlet`), and [`Outcomes`] merges them into commits.

mod aggregate;
mod aggregator;
mod ambient;
mod builder;
mod change_list;
mod changelog;
mod chunk;
mod combine;
mod commits;
mod compute;
mod counts;
mod dataflow;
mod equijoin;
mod evaluate;
mod exchange;
mod groups;
mod installed;
mod join;
mod join_parts;
mod join_side;
mod keyed;
mod live_values;
mod multiset;
mod outcomes;
mod outlet;
mod over;
mod protocol;
mod reach;
mod records;
mod recursion;
mod saved;
mod saving;
mod scalars;
mod set;
mod sliding;
mod sorted_changes;
mod standalone;
mod stateless;
mod temporal;
mod top;
mod unique;
mod unrecorded;
mod upserts;
mod windows;
mod wire;
mod worker;

pub(crate) use change_list::{ChangeList, bytes_of};
pub(crate) use commits::SettledCommit;
pub(crate) use compute::Compute;
pub(crate) use evaluate::{Start, evaluate};
pub(crate) use outcomes::{Late, Outcomes, Settled};
pub(crate) use outlet::unpack_changes;
pub(crate) use protocol::{
    Feed, Installation, Numbering, OperatorDelta, OperatorSizes, SavedState, Saving, StateDelta, Watch,
};
pub(crate) use saved::convert_table;
pub(crate) use scalars::location_of;
pub(crate) use standalone::Standalone;
pub(crate) use upserts::upserts;
