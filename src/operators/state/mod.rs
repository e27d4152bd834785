//! The containers that machines keep their state in. Each knows its size in bytes without a scan.

mod bag;
mod chains;
mod deadlines;
mod dense;
mod extremes;
mod key_map;
mod key_set;
mod leaders;
mod paged;
mod row_store;
mod slots;
mod sorted_map;
mod spans;
mod strings;
mod words;

use std::any::Any;
use std::hash::{BuildHasher, Hash, Hasher};

pub(crate) use bag::Bag;
pub(crate) use chains::Chains;
pub(crate) use deadlines::Deadlines;
pub(crate) use extremes::Extremes;
pub(crate) use key_map::KeyMap;
pub(crate) use key_set::{KeyNumber, KeySet};
pub(crate) use leaders::Leaders;
pub(crate) use paged::Paged;
pub(crate) use row_store::{Address, NONE, RowStore};
pub(crate) use sorted_map::SortedMap;
pub(crate) use spans::{Spans, with_span};
pub(crate) use words::Words;

use crate::value::{GOLDEN_RATIO, Row};

const CACHE_LINE: usize = 64;

/// How many rows ahead of its use the state of a key is fetched, where the keys' numbers are known.
pub(crate) const ROWS_AHEAD: usize = 16;

/// The bytes that a key or value owns beyond its own size. A user's own type counts as owning none.
#[inline]
pub(crate) fn heap_bytes(value: &impl Any) -> usize {
    // The compiler settles these tests, which stand in for specialisation.
    let value: &dyn Any = value;
    if let Some(row) = value.downcast_ref::<Row>() {
        row.heap_bytes()
    } else if let Some((first, second)) = value.downcast_ref::<(Row, Row)>() {
        first.heap_bytes() + second.heap_bytes()
    } else {
        value.downcast_ref::<String>().map_or(0, String::len)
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
