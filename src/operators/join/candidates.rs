//! How a join finds, among the rows of one key, those that may match a row.

use std::hash::Hash;

use crate::operators::Size;
use crate::operators::state::{Bag, Spans, Spill};
use crate::runtime::Diff;
use crate::spill::Portable;
use crate::value::Row;

/// One side's rows of one key.
pub(crate) trait Held: Default + Spill {
    /// How many different rows there are.
    fn len(&self) -> usize;

    #[inline]
    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Rows `V`, each with a note `N`, that are searched for the other side's rows `P`.
pub(crate) trait Candidates<P, V: 'static, N>: Held {
    /// Visits them with their copies.
    fn for_each_candidate(&self, probe: &P, visitor: impl FnMut(&V, Diff));

    /// Visits the same rows in the same order.
    fn visit_candidates(&mut self, probe: &P, visitor: impl FnMut(&V, Diff, &mut N));

    /// Adds or removes copies of a row, and keeps `size` current. `note` is for a row that is new.
    fn update(&mut self, row: V, diff: Diff, note: N, size: &mut Size);
}

impl<V: Hash + Ord + Portable, N: Portable> Held for Bag<V, N> {
    fn len(&self) -> usize {
        self.len()
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.is_empty()
    }
}

/// Every row is one.
impl<P, V: Hash + Ord + Portable, N: Portable> Candidates<P, V, N> for Bag<V, N> {
    #[inline]
    fn for_each_candidate(&self, _: &P, visitor: impl FnMut(&V, Diff)) {
        self.for_each(visitor);
    }

    #[inline]
    fn visit_candidates(&mut self, _: &P, visitor: impl FnMut(&V, Diff, &mut N)) {
        self.visit(visitor);
    }

    #[inline]
    fn update(&mut self, row: V, diff: Diff, note: N, size: &mut Size) {
        self.update(row, diff, note, size);
    }
}

impl<N: Portable> Held for Spans<N> {
    fn len(&self) -> usize {
        self.len()
    }
}

impl<N: Portable> Candidates<Row, Row, N> for Spans<N> {
    fn for_each_candidate(&self, probe: &Row, mut visitor: impl FnMut(&Row, Diff)) {
        self.for_each_meeting(probe, &mut |row, copies, _| visitor(row, copies));
    }

    fn visit_candidates(&mut self, probe: &Row, mut visitor: impl FnMut(&Row, Diff, &mut N)) {
        self.visit_meeting(probe, &mut visitor);
    }

    fn update(&mut self, row: Row, diff: Diff, note: N, size: &mut Size) {
        self.update(row, diff, note, size);
    }
}
