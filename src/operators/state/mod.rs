//! The containers that machines keep their state in. Each knows its size in bytes without a scan.
//!
//! Each can also give up memory, in the way that suits how it is read:
//!
//! | State | Spills as |
//! |---|---|
//! | rows and counts in `columns` | pages, of which a batch reads the parts that it needs |
//! | the many small entries of a [`SpillMap`] | bytes in such pages, which come back when their keys do |
//! | one key's many rows, in a [`Sequence`] or in [`Spans`] | leaves, which come back when they are touched |
//! | what is seldom read, such as the values far from a `MAX` | sorted [`Runs`] |

mod bag;
mod columns;
mod deadlines;
mod extremes;
mod freezer;
mod frozen;
mod key_map;
mod leaders;
mod paged;
mod runs;
mod sequence;
mod slots;
mod sorted_map;
mod sorter;
mod spans;
mod spill_map;

use std::any::Any;
use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash, Hasher};

use serde::Serialize;

pub(crate) use bag::Bag;
pub(crate) use columns::{Address, Bitmap, Chains, Found, KeyNumber, KeySet, NONE, Numbers, RowStore, Strings, Words};
pub(crate) use deadlines::Deadlines;
pub(crate) use extremes::Extremes;
pub(crate) use freezer::{Freezer, MOST_FROZEN_ROWS, Plain, Spill};
pub(crate) use key_map::KeyMap;
pub(crate) use leaders::Leaders;
pub(crate) use runs::{Entries, Runs, RunsLayout, Sortable};
pub(crate) use sequence::Sequence;
pub(crate) use sorted_map::SortedMap;
pub(crate) use sorter::Sorter;
pub(crate) use spans::{Spans, with_span};
pub(crate) use spill_map::SpillMap;

use crate::runtime::Step;
use crate::value::{GOLDEN_RATIO, Row};

const CACHE_LINE: usize = 64;

/// How many rows ahead of its use the state of a key is fetched, where the keys' numbers are known.
pub(crate) const ROWS_AHEAD: usize = 16;

/// The bytes that a key or value owns beyond its own size. For a user's own type that is an estimate.
#[inline]
pub(crate) fn heap_bytes<T: Serialize + 'static>(owner: &T) -> usize {
    // The compiler settles these tests, which stand in for specialisation.
    let value: &dyn Any = owner;
    if !std::mem::needs_drop::<T>() {
        0
    } else if let Some(row) = value.downcast_ref::<Row>() {
        row.heap_bytes()
    } else if let Some(Reverse(row)) = value.downcast_ref::<Reverse<Row>>() {
        row.heap_bytes()
    } else if let Some((_, row)) = value.downcast_ref::<(Step, Row)>() {
        row.heap_bytes()
    } else if let Some((first, second)) = value.downcast_ref::<(Row, Row)>() {
        first.heap_bytes() + second.heap_bytes()
    } else {
        bincode::serialized_size(owner).unwrap_or(0) as usize
    }
}

/// A hash whose upper bits depend on all of the value.
#[inline(always)]
// `hash_one` goes through a reference's `hash`, which is not inlined, and then the hasher's state stays in memory.
#[allow(clippy::manual_hash_one)]
pub(super) fn spread_hash(seed: &impl BuildHasher, value: &impl Hash) -> u64 {
    let mut hasher = seed.build_hasher();
    value.hash(&mut hasher);
    hasher.finish().wrapping_mul(GOLDEN_RATIO)
}

/// Starts to load all of `items`, so that a search in them waits for memory once.
#[inline]
pub(crate) fn prefetch_all<T>(items: &[T]) {
    let start = items.as_ptr().cast::<u8>();
    // One line more, because the items need not start where a line does.
    for offset in (0..size_of_val(items) + CACHE_LINE).step_by(CACHE_LINE) {
        prefetch(start.wrapping_add(offset));
    }
}

/// Starts to load the cache line that holds `item`.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub(crate) fn prefetch<T>(item: *const T) {
    // SAFETY: every x86-64 processor has SSE, and a prefetch of any address reads nothing and cannot fault.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(item.cast());
    }
}
