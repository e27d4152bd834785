//! What expires next.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::iter::repeat_n;
use std::mem::take;

use super::{Runs, Sortable};
use crate::operators::summed;
use crate::runtime::Diff;
use crate::spill::{Account, Debt, Pressure};

/// How many items come back from disk at a time.
const READ_BACK: usize = 4096;

/// A priority queue of the least first, for items that mostly come in order. Those that do cost O(1).
pub(crate) struct Deadlines<T> {
    in_order: VecDeque<T>,
    others: BinaryHeap<Reverse<T>>,
    /// What the items in memory own, and how to tell that of one.
    owned_bytes: usize,
    owned: fn(&T) -> usize,
    len: usize,
    spilled: Runs<T>,
    least_spilled: Option<T>,
    debt: Debt,
}

impl<T: Sortable> Deadlines<T> {
    /// `owned` gives the bytes that an item owns.
    pub(crate) fn new(owned: fn(&T) -> usize) -> Self {
        Self {
            in_order: VecDeque::new(),
            others: BinaryHeap::new(),
            owned_bytes: 0,
            owned,
            len: 0,
            spilled: Runs::default(),
            least_spilled: None,
            debt: Debt::default(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn push(&mut self, item: T) {
        self.len += 1;
        self.hold(item);
    }

    #[inline]
    fn hold(&mut self, item: T) {
        self.owned_bytes += (self.owned)(&item);
        if self.in_order.back().is_none_or(|last| *last <= item) {
            self.in_order.push_back(item);
        } else {
            self.others.push(Reverse(item));
        }
    }

    /// Takes the first item, if it passes a test.
    #[inline]
    pub(crate) fn pop_if(&mut self, is_due: impl Fn(&T) -> bool) -> Option<T> {
        if let Some(least) = &self.least_spilled
            && self.first_in_memory().is_none_or(|first| least < first)
            && is_due(least)
        {
            self.read_back();
        }
        self.first_in_memory().filter(|first| is_due(first))?;
        let first = if self.is_first_in_order() { self.in_order.pop_front()? } else { self.others.pop()?.0 };
        self.len -= 1;
        self.owned_bytes -= (self.owned)(&first);
        Some(first)
    }

    #[inline]
    fn first_in_memory(&self) -> Option<&T> {
        if self.is_first_in_order() { self.in_order.front() } else { self.others.peek().map(|Reverse(item)| item) }
    }

    #[inline]
    fn is_first_in_order(&self) -> bool {
        self.others.peek().is_none_or(|Reverse(other)| self.in_order.front().is_some_and(|first| first <= other))
    }

    /// In no order.
    pub(crate) fn items(&self) -> impl Iterator<Item = T> {
        let spilled = self.spilled.entries().flat_map(|(item, copies)| repeat_n(item, copies as usize));
        self.in_order.iter().chain(self.others.iter().map(|Reverse(item)| item)).cloned().chain(spilled)
    }

    pub(crate) fn clear(&mut self) {
        *self = Self::new(self.owned);
    }

    pub(crate) fn bytes(&self) -> usize {
        (self.in_order.capacity() + self.others.capacity()) * size_of::<T>() + self.owned_bytes + self.spilled.bytes()
    }

    pub(crate) fn spill(&mut self, pressure: Pressure<'_>) {
        if self.debt.falls_due(pressure, self.bytes(), false) {
            self.write_out(pressure.account);
        }
    }

    /// It copies nothing, since memory is short.
    pub(crate) fn write_out(&mut self, account: &Account) {
        let Some(least) = self.first_in_memory().cloned() else { return };
        self.least_spilled = self.least_spilled.take().into_iter().chain([least]).min();
        let mut others = take(&mut self.others).into_vec();
        others.sort_unstable();
        let others = others.into_iter().rev().map(|Reverse(item)| item);
        self.spilled.add(summed(counted(take(&mut self.in_order).into_iter()), counted(others)), account);
        self.owned_bytes = 0;
    }

    #[cold]
    fn read_back(&mut self) {
        let mut first: Vec<_> = self.spilled.entries().take(READ_BACK + 1).collect();
        self.least_spilled = if first.len() > READ_BACK { first.pop().map(|(item, _)| item) } else { None };
        self.spilled.remove_while(|item| self.least_spilled.as_ref().is_none_or(|least| item < least));
        first.into_iter().flat_map(|(item, copies)| repeat_n(item, copies as usize)).for_each(|item| self.hold(item));
    }
}

/// Each of some sorted items once, with its copies.
fn counted<T: Eq>(sorted: impl Iterator<Item = T>) -> impl Iterator<Item = (T, Diff)> {
    let mut sorted = sorted.peekable();
    std::iter::from_fn(move || {
        let item = sorted.next()?;
        let more = std::iter::from_fn(|| sorted.next_if_eq(&item)).count();
        Some((item, 1 + more as Diff))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_what_is_due_in_order_whatever_has_spilled() {
        let mut rng = fastrand::Rng::with_seed(1);
        let account = Account::cramped();
        let mut deadlines = Deadlines::new(|_| 0);
        let mut expected = BinaryHeap::new();
        for now in 0..40_000_u32 {
            let due = now + rng.u32(..20_000);
            deadlines.push(due);
            expected.push(Reverse(due));
            while let Some(item) = deadlines.pop_if(|due| *due <= now) {
                assert_eq!(expected.pop(), Some(Reverse(item)));
            }
            assert!(expected.peek().is_none_or(|Reverse(due)| *due > now));
            if now % 3000 == 0 {
                deadlines.write_out(&account);
            }
        }
        assert_eq!(deadlines.items().count(), expected.len());
    }
}
