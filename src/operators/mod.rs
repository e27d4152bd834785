//! Incremental operators, generic over key and value. They know nothing of SQL or files.
//!
//! Data flows as differential collections of `(data, step, diff)`. Steps are totally ordered, so a stateful operator
//! is a [`Machine`]: plain state in hash tables, which takes a round's updates in order of steps. One timely operator,
//! [`Context::run`], exchanges, buffers and sorts for all of them. Only inside [`iterate`], where time is partly
//! ordered, do differential's own operators serve.
//!
//! Within one step, updates come in any order, so a count may be negative until the step is over.

mod backlog;
mod changelog;
mod context;
mod emitter;
mod exact_sum;
mod fuse;
pub(crate) mod group;
mod inbox;
mod inlet;
mod iterate;
pub(crate) mod join;
mod lists;
mod machine;
pub(crate) mod over;
mod pool;
mod routing;
mod run;
mod save;
pub(crate) mod state;
mod temporal;
mod threshold;
mod upsert;
pub(crate) mod window;
mod work;
mod write;

use std::fmt::Debug;
use std::hash::Hash;

pub(crate) use changelog::Changelog;
pub(crate) use context::{Context, Ended, Grain, Meter, Rounds, Size};
pub(crate) use emitter::Emitter;
pub(crate) use exact_sum::ExactSum;
pub(crate) use fuse::{Budget, Fuse, Protection};
pub(crate) use inlet::Inlet;
#[cfg(feature = "differential")]
pub(crate) use iterate::align;
pub(crate) use iterate::{Iteration, MAX_COPIES, MAX_ITERATIONS, enter, iterate, weighed};
pub(crate) use lists::{
    add_copies, concatenated, consolidate, consolidate_runs, in_batches, in_weighed_batches, summed, summed_in, weight,
};
pub(crate) use machine::{Division, Machine, Moment, Position};
pub(crate) use pool::{Pool, measure};
pub(crate) use routing::{ROUTE_SEED, by_key, by_value, route_to, worker_of};
pub(crate) use run::{Running, StepTime, map_containers};
pub(crate) use save::{MOST_PENDING, Recorded, Recorder, Save};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub(crate) use temporal::{Alarm, Cut, Temporal};
pub(crate) use threshold::{CountGuard, Distinct, SetOperation};
pub(crate) use upsert::{Upsert, VersionedUpsert};
pub(crate) use work::{Work, WorkMeter};
pub(crate) use write::Write;

use crate::runtime::{Diff, Step};

/// What keys and values must be. Every type with these traits has this one.
///
/// The order breaks ties and sorts changes, so that no answer depends on the number of workers.
pub trait Data: Clone + Ord + Hash + Debug + Send + Sync + Serialize + DeserializeOwned + 'static {}

impl<T: Clone + Ord + Hash + Debug + Send + Sync + Serialize + DeserializeOwned + 'static> Data for T {}

/// One change to a collection.
pub(crate) type Update<D> = (D, Step, Diff);

/// The updates that a machine has yet to take.
pub(crate) type Updates<D> = std::vec::IntoIter<Update<D>>;

/// A multiset that changes over steps.
pub(crate) type Collection<'scope, D> = differential_dataflow::VecCollection<'scope, Step, D, Diff>;

/// The dataflow that operators are added to.
pub(crate) type Scope<'scope> = timely::dataflow::Scope<'scope, Step>;
