//! The live values of a `MIN` or a `MAX`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::take;

use super::{MOST_FROZEN_ROWS, Runs, Sortable, heap_bytes};
use crate::operators::consolidate_runs;
use crate::runtime::Diff;
use crate::spill::Account;

/// One in this many values is kept on the heap when the rest are set aside.
const HEAP_SHARE: usize = 8;

/// So many more are kept there, so that a small multiset is all on the heap.
const LEAST_ON_HEAP: usize = 8;

/// How many stay on the heap when the rest spill, and how many come back when it is empty.
const KEPT_ON_SPILLING: usize = 32;
const READ_BACK: usize = 1024;

/// How many updates may come between compactions, beyond twice the number of values.
const LEAST_ALLOWANCE: isize = 32;

/// A retraction uses up this much of the allowance, since it also leaves a dead insertion behind.
const RETRACTION_COST: isize = 3;

/// A multiset that gives its greatest value.
///
/// The greatest values are on a heap, and the rest in no order. A retraction is added like an insertion, and cancels
/// when it reaches the top or when all is compacted. That takes amortised O(log n) like a search tree, but most changes
/// only append to a vector.
pub(crate) struct Extremes<V> {
    heap: BinaryHeap<(V, Diff)>,
    /// The values up to this one are in `rest`.
    cutoff: Option<V>,
    rest: Vec<(V, Diff)>,
    /// Compaction is due when updates have used this up.
    allowance: isize,
    /// What the values in memory own.
    owned_bytes: usize,
    spilled: Option<Box<Spilled<V>>>,
}

/// More of the rest, from the greatest.
struct Spilled<V> {
    runs: Runs<Reverse<V>>,
    /// None is greater. The cutoff stays at or above it.
    most: V,
    account: Account,
}

impl<V: Ord> Default for Extremes<V> {
    fn default() -> Self {
        Self {
            heap: BinaryHeap::new(),
            cutoff: None,
            rest: Vec::new(),
            allowance: LEAST_ALLOWANCE,
            owned_bytes: 0,
            spilled: None,
        }
    }
}

impl<V: Sortable> Extremes<V> {
    #[inline]
    pub(crate) fn update(&mut self, value: V, diff: Diff) {
        self.owned_bytes += heap_bytes(&value);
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
            self.compact(usize::MAX);
        }
    }

    /// Cancels retractions, and divides the values between the heap and the rest afresh.
    #[cold]
    fn compact(&mut self, most_on_heap: usize) {
        let mut all = take(&mut self.rest);
        all.reserve_exact(self.heap.len());
        all.extend(self.heap.drain());
        consolidate_runs(&mut all);
        self.allowance = 2 * all.len() as isize + LEAST_ALLOWANCE;
        self.owned_bytes = all.iter().map(|(value, _)| heap_bytes(value)).sum();

        let spilled = self.spilled.as_ref().map(|spilled| &spilled.most);
        let among_spilled = all.partition_point(|(value, _)| Some(value) <= spilled);
        let on_heap = (all.len() / HEAP_SHARE + LEAST_ON_HEAP).min(most_on_heap);
        self.heap = all.drain(all.len().saturating_sub(on_heap).max(among_spilled)..).rev().collect();
        self.cutoff = all.last().map(|(value, _)| value).max(spilled).cloned();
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
                self.owned_bytes -= heap_bytes(&value);
            }
            if copies != 0 {
                self.heap.push((value, copies));
            } else {
                self.owned_bytes -= heap_bytes(&value);
            }
        }
        if self.heap.is_empty() && !self.rest.is_empty() {
            self.compact(usize::MAX);
        }
        if self.heap.is_empty() && self.spilled.is_some() {
            self.read_back();
        }
        self.heap.peek().map(|(value, _)| value)
    }

    /// Updates that add up to the multiset.
    pub(crate) fn updates(&self) -> impl Iterator<Item = (V, Diff)> {
        let spilled = self.spilled.iter().flat_map(|spilled| spilled.runs.entries());
        self.heap.iter().chain(&self.rest).cloned().chain(spilled.map(|(Reverse(value), diff)| (value, diff)))
    }

    /// How many updates there are.
    pub(crate) fn len(&self) -> usize {
        self.heap.len() + self.rest.len() + self.spilled.as_ref().map_or(0, |spilled| spilled.runs.len())
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        let of_spilled = self.spilled.as_ref().map_or(0, |spilled| spilled.runs.bytes());
        (self.heap.capacity() + self.rest.capacity()) * size_of::<(V, Diff)>() + self.owned_bytes + of_spilled
    }

    pub(crate) fn is_large(&self) -> bool {
        self.len() > MOST_FROZEN_ROWS
    }

    /// Writes out all but the greatest few.
    pub(crate) fn spill(&mut self, account: &Account) {
        self.compact(KEPT_ON_SPILLING);
        if self.rest.is_empty() {
            return;
        }
        let Some(most) = self.cutoff.clone() else { return };
        let mut runs = self.spilled.take().map(|spilled| spilled.runs).unwrap_or_default();
        runs.add(take(&mut self.rest).into_iter().rev().map(|(value, diff)| (Reverse(value), diff)), account);
        self.spilled = Some(Box::new(Spilled { runs, most, account: account.clone() }));
        self.compact(KEPT_ON_SPILLING);
    }

    /// For an empty heap.
    #[cold]
    fn read_back(&mut self) {
        let Some(account) = self.spilled.as_ref().map(|spilled| spilled.account.clone()) else { return };
        self.spill(&account);
        let Some(mut spilled) = self.spilled.take() else { return };
        let greatest = spilled.runs.entries().take(READ_BACK + 1);
        self.rest = greatest.map(|(Reverse(value), copies)| (value, copies)).collect();
        if self.rest.len() > READ_BACK
            && let Some((most, _)) = self.rest.pop()
        {
            spilled.runs.remove_while(|Reverse(value)| *value > most);
            spilled.most = most;
            self.spilled = Some(spilled);
        }
        self.compact(usize::MAX);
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

    #[test]
    fn follows_it_through_values_that_have_spilled() {
        let mut rng = fastrand::Rng::with_seed(1);
        let account = Account::cramped();
        let mut extremes = Extremes::default();
        let mut live: Vec<u32> = Vec::new();
        for turn in 0..24_000 {
            if turn / 6_000 % 2 == 0 {
                let value = rng.u32(..5000);
                live.insert(live.partition_point(|other| *other < value), value);
                extremes.update(value, 1);
            } else {
                let position = if rng.bool() { live.len() - 1 } else { rng.usize(..live.len()) };
                extremes.update(live.remove(position), -1);
            }
            if turn % 700 == 0 {
                extremes.spill(&account);
                assert!(extremes.bytes() < 4000);
            }
            assert_eq!(extremes.greatest(), live.last());
        }
    }
}
