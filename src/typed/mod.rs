//! The typed API: streams and tables of your own types, and closures in place of SQL.
//!
//! Describe a dataflow once, in [`Dataflow::build`]. Then write to its inputs, commit, and read its views.
//!
//! ```
//! use millpond::typed::Dataflow;
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
//! struct Order {
//!     restaurant: u32,
//!     cents: i64,
//! }
//!
//! let (mut flow, (orders, biggest)) = Dataflow::build(2, |graph| {
//!     let (input, orders) = graph.table::<u64, Order>();
//!     (input, orders.group_by(|_, order| order.restaurant).max(|order| order.cents).view())
//! })?;
//! orders.upsert(1, Order { restaurant: 5, cents: 900 });
//! orders.upsert(2, Order { restaurant: 5, cents: 1500 });
//! flow.commit()?;
//! assert_eq!(biggest.get(&5), Some(1500));
//!
//! orders.delete(2);
//! flow.commit()?;
//! assert_eq!(biggest.changes(), [(5, 1500, -1), (5, 900, 1)]);
//! # Ok::<(), millpond::Error>(())
//! ```
//!
//! The type says what is allowed. A [`Stream`] only grows, so its `max` keeps one value for each group. A [`Table`]
//! can retract, so its `max` keeps all live values, and it cannot be handed to a sink that only appends.
//!
//! Closures run on the workers, again when a row is retracted, so they must give the same result each time.

mod accumulators;
mod aggregators;
mod counts;
mod dataflow;
#[cfg(feature = "differential")]
mod differential;
mod event;
mod float;
mod graph;
mod grouped;
mod input;
mod iterate;
mod joins;
mod output;
mod packet;
mod pending;
mod program;
mod reduce;
mod stream;
mod table;
mod window;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use accumulators::Accumulator;
pub use dataflow::{Commit, Dataflow, Transaction};
#[cfg(feature = "differential")]
pub use differential::Collection;
pub use float::Float;
pub use graph::Graph;
pub use grouped::Grouped;
pub use input::{MultisetInput, StreamInput, TableInput, VersionedInput};
pub use iterate::Loop;
pub use joins::Within;
pub use output::{Events, View};
pub use stream::Stream;
pub use table::Table;
pub use window::{Window, Windowed};

pub use crate::operators::Data;

/// Ignores poisoning, so that a panic in one of the program's closures does not turn later calls into panics too.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// These hold closures and workers, of which there is nothing to show.
macro_rules! debug_by_name {
    ($($name:ident $([$($parameter:tt)*])?),*) => {$(
        impl<$($($parameter)*)?> std::fmt::Debug for $name<$($($parameter)*)?> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

debug_by_name!(Dataflow, Graph, Stream['g, K, V], Table['g, K, V], Grouped['g, K, V], Loop[K, V], View[K, V], Events[K, V]);
debug_by_name!(Transaction, StreamInput[K, V], TableInput[K, V], VersionedInput[K, V], MultisetInput[K, V]);
