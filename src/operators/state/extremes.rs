//! The live values of a `MIN` or a `MAX`.

use std::collections::BinaryHeap;

use crate::operators::consolidate_runs;
use crate::runtime::Diff;

/// One in this many values is kept on the heap when the rest are set aside.
const HEAP_SHARE: usize = 8;

/// So many more are kept there, so that a small multiset is all on the heap.
const LEAST_ON_HEAP: usize = 8;

/// How many updates may come between compactions, beyond twice the number of values.
const LEAST_ALLOWANCE: isize = 32;

/// A retraction uses up this much of the allowance, since it also leaves a dead insertion behind.
const RETRACTION_COST: isize = 3;

/// A multiset that gives its greatest value.
///
/// The greatest values are on a heap, and the rest in no order. A retraction is added like an insertion, and cancels
/// when it reaches the top or when all is compacted. That takes amortised O(log n) like a search tree, but most changes
/// only append to a vector.
#[derive(Clone)]
pub(crate) struct Extremes<V> {
    heap: BinaryHeap<(V, Diff)>,
    /// The values up to this one are in `rest`.
    cutoff: Option<V>,
    rest: Vec<(V, Diff)>,
    /// Compaction is due when updates have used this up.
    allowance: isize,
}

impl<V: Ord> Default for Extremes<V> {
    fn default() -> Self {
        Self { heap: BinaryHeap::new(), cutoff: None, rest: Vec::new(), allowance: LEAST_ALLOWANCE }
    }
}

impl<V: Ord + Clone> Extremes<V> {
    #[inline]
    pub(crate) fn update(&mut self, value: V, diff: Diff) {
        // A quarter more room each time, since doubling would leave much of a large state unused.
        if self.cutoff.as_ref().is_some_and(|cutoff| value <= *cutoff) {
            if self.rest.len() == self.rest.capacity() {
                self.rest.reserve_exact(self.rest.len() / 4 + 1);
            }
            self.rest.push((value, diff));
        } else {
            if self.heap.len() == self.heap.capacity() {
                self.heap.reserve_exact(self.heap.len() / 4 + 1);
            }
            self.heap.push((value, diff));
        }
        self.allowance -= if diff < 0 { RETRACTION_COST } else { 1 };
        if self.allowance < 0 {
            self.compact();
        }
    }

    /// Cancels retractions, and divides the values between the heap and the rest afresh.
    #[cold]
    fn compact(&mut self) {
        let mut all = std::mem::take(&mut self.rest);
        all.reserve_exact(self.heap.len());
        all.extend(self.heap.drain());
        consolidate_runs(&mut all);
        self.allowance = 2 * all.len() as isize + LEAST_ALLOWANCE;

        let set_aside = all.len().saturating_sub(all.len() / HEAP_SHARE + LEAST_ON_HEAP);
        self.heap = all.drain(set_aside..).rev().collect();
        self.cutoff = all.last().map(|(value, _)| value.clone());
        all.shrink_to(all.len() * 3 / 2);
        self.rest = all;
    }

    /// The greatest value. No count may be negative, as holds between steps.
    pub(crate) fn greatest(&mut self) -> Option<&V> {
        // Of equal values the largest diff is on top, and any other is a child of the top or lies below such a child.
        while let Some((top, below)) = self.heap.as_slice().split_first()
            && below.iter().take(2).any(|child| child.0 == top.0)
        {
            let (value, mut copies) = self.heap.pop()?;
            while self.heap.peek().is_some_and(|next| next.0 == value) {
                copies += self.heap.pop()?.1;
            }
            if copies != 0 {
                self.heap.push((value, copies));
            }
        }
        if self.heap.is_empty() && !self.rest.is_empty() {
            self.compact();
        }
        self.heap.peek().map(|(value, _)| value)
    }

    /// Updates that add up to the multiset.
    pub(crate) fn updates(&self) -> impl Iterator<Item = &(V, Diff)> {
        self.heap.iter().chain(&self.rest)
    }

    /// How many updates there are.
    pub(crate) fn len(&self) -> usize {
        self.heap.len() + self.rest.len()
    }

    /// Everything but what the values own.
    pub(crate) fn bytes(&self) -> usize {
        (self.heap.capacity() + self.rest.capacity()) * size_of::<(V, Diff)>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_greatest_value_in_bounded_space() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut extremes = Extremes::default();
        let mut live = Vec::new();
        for _ in 0..20_000 {
            if live.len() > rng.usize(..200) {
                extremes.update(live.swap_remove(rng.usize(..live.len())), -1);
            } else {
                live.push(rng.u32(..150));
                extremes.update(live[live.len() - 1], 1);
            }
            assert_eq!(extremes.greatest(), live.iter().max());
        }
        assert!(extremes.len() < 600);
    }
}
