//! A vector for state that may grow large.

use std::ops::{Index, IndexMut};

/// The items in a page.
const PAGE: usize = 1 << 13;

/// The first page grows by half each time, and by at least this many items.
const LEAST_GROWTH: usize = 4;

/// A vector that grows a page at a time, so that a large one is never copied and has little spare room.
pub(super) struct Paged<T> {
    /// Apart from the others, so that a small vector takes one allocation and one load.
    first: Vec<T>,
    rest: Vec<Vec<T>>,
    len: usize,
}

impl<T> Default for Paged<T> {
    fn default() -> Self {
        Self { first: Vec::new(), rest: Vec::new(), len: 0 }
    }
}

impl<T> Paged<T> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn capacity(&self) -> usize {
        self.first.capacity() + self.rest.len() * PAGE
    }

    #[inline]
    pub(super) fn push(&mut self, item: T) {
        if self.len == self.capacity() {
            self.grow();
        }
        self.page_mut(self.len).push(item);
        self.len += 1;
    }

    /// Everything but what the items own.
    pub(super) fn bytes(&self) -> usize {
        self.capacity() * size_of::<T>()
    }

    #[cold]
    fn grow(&mut self) {
        if self.len < PAGE {
            self.first.reserve_exact((self.len / 2).max(LEAST_GROWTH).min(PAGE - self.len));
        } else {
            self.rest.push(Vec::with_capacity(PAGE));
        }
    }

    #[inline]
    pub(super) fn swap_remove(&mut self, index: usize) -> T {
        self.len -= 1;
        let last = self.page_mut(self.len).pop().expect("the index is within the vector");
        // One empty page is kept, so that a length that hovers at a page's edge allocates nothing.
        if self.rest.len() > self.len / PAGE + 1 {
            self.rest.pop();
        }
        if index == self.len { last } else { std::mem::replace(&mut self[index], last) }
    }

    /// Frees most of the spare room of a vector that has become small.
    pub(super) fn shrink(&mut self) {
        if self.len < PAGE / 2 {
            self.rest = Vec::new();
            self.first.shrink_to(self.len * 2);
        }
    }

    pub(super) fn clear(&mut self) {
        self.first.clear();
        self.rest.clear();
        self.len = 0;
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.first.iter().chain(self.rest.iter().flatten())
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.first.iter_mut().chain(self.rest.iter_mut().flatten())
    }

    pub(super) fn into_iter(self) -> impl Iterator<Item = T> {
        self.first.into_iter().chain(self.rest.into_iter().flatten())
    }

    #[inline(always)]
    fn page_mut(&mut self, index: usize) -> &mut Vec<T> {
        if index < PAGE { &mut self.first } else { &mut self.rest[index / PAGE - 1] }
    }
}

impl<T> Index<usize> for Paged<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        if index < PAGE { &self.first[index] } else { &self.rest[index / PAGE - 1][index % PAGE] }
    }
}

impl<T> IndexMut<usize> for Paged<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.page_mut(index)[index % PAGE]
    }
}
