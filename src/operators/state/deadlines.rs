//! What expires next.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// A priority queue of the least first, for items that mostly come in order. Those that do cost O(1).
pub(crate) struct Deadlines<T> {
    in_order: VecDeque<T>,
    others: BinaryHeap<Reverse<T>>,
}

impl<T: Ord> Default for Deadlines<T> {
    fn default() -> Self {
        Self { in_order: VecDeque::new(), others: BinaryHeap::new() }
    }
}

impl<T: Ord> Deadlines<T> {
    #[inline]
    pub(crate) fn push(&mut self, item: T) {
        if self.in_order.back().is_none_or(|last| *last <= item) {
            self.in_order.push_back(item);
        } else {
            self.others.push(Reverse(item));
        }
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<&T> {
        if self.is_first_in_order() { self.in_order.front() } else { self.others.peek().map(|Reverse(item)| item) }
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        if self.is_first_in_order() { self.in_order.pop_front() } else { self.others.pop().map(|Reverse(item)| item) }
    }

    #[inline]
    fn is_first_in_order(&self) -> bool {
        self.others.peek().is_none_or(|Reverse(other)| self.in_order.front().is_some_and(|first| first <= other))
    }

    /// Everything but what the items own.
    pub(crate) fn bytes(&self) -> usize {
        (self.in_order.capacity() + self.others.capacity()) * size_of::<T>()
    }
}
