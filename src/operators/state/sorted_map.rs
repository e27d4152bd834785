//! The rows of one key, in order.

use std::collections::BTreeMap;
use std::ops::{Bound, Range, RangeBounds};

use crate::operators::add_copies;
use crate::runtime::Diff;

/// Past this many entries, a sorted vector becomes a tree.
const MOST_FLAT: usize = 32;

/// An ordered map that is small for a few entries, where a tree would take a node of eleven.
#[derive(Clone)]
pub(crate) enum SortedMap<K, V> {
    Flat(Vec<(K, V)>),
    Tree(BTreeMap<K, V>),
}

impl<K, V> Default for SortedMap<K, V> {
    fn default() -> Self {
        Self::Flat(Vec::new())
    }
}

impl<K: Ord, V> SortedMap<K, V> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Flat(entries) => entries.len(),
            Self::Tree(tree) => tree.len(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Everything but what the keys and values own. A tree's nodes are taken to be three fifths full.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Flat(entries) => entries.capacity() * size_of::<(K, V)>(),
            Self::Tree(tree) => tree.len() * (size_of::<(K, V)>() + 2) * 5 / 3,
        }
    }

    pub(crate) fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        match self {
            Self::Flat(entries) => {
                let index = search(entries, key).ok()?;
                Some(&mut entries[index].1)
            }
            Self::Tree(tree) => tree.get_mut(key),
        }
    }

    pub(crate) fn get_or_insert(&mut self, key: K, value: impl FnOnce() -> V) -> &mut V {
        if let Self::Flat(entries) = self
            && entries.len() == MOST_FLAT
        {
            *self = Self::Tree(entries.drain(..).collect());
        }
        match self {
            Self::Flat(entries) => {
                let index = search(entries, &key).unwrap_or_else(|index| {
                    // Doubling from one entry, where a vector would start with four.
                    if entries.len() == entries.capacity() {
                        entries.reserve_exact(entries.len().max(1));
                    }
                    entries.insert(index, (key, value()));
                    index
                });
                &mut entries[index].1
            }
            Self::Tree(tree) => tree.entry(key).or_insert_with(value),
        }
    }

    pub(crate) fn remove(&mut self, key: &K) -> Option<V> {
        match self {
            Self::Flat(entries) => {
                let index = search(entries, key).ok()?;
                Some(entries.remove(index).1)
            }
            Self::Tree(tree) => tree.remove(key),
        }
    }

    pub(crate) fn pop_last(&mut self) -> Option<(K, V)> {
        match self {
            Self::Flat(entries) => entries.pop(),
            Self::Tree(tree) => tree.pop_last(),
        }
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.range(..)
    }

    /// The entries in a range, whose start must not be after its end.
    pub(crate) fn range(&self, range: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        let (flat, tree) = match self {
            Self::Flat(entries) => (&entries[positions(entries, &range)], None),
            Self::Tree(tree) => (&[][..], Some(tree.range(range))),
        };
        flat.iter().map(|(key, value)| (key, value)).chain(tree.into_iter().flatten())
    }

    pub(crate) fn range_mut(&mut self, range: impl RangeBounds<K>) -> impl Iterator<Item = (&K, &mut V)> {
        let (flat, tree) = match self {
            Self::Flat(entries) => {
                let positions = positions(entries, &range);
                (&mut entries[positions], None)
            }
            Self::Tree(tree) => (&mut [][..], Some(tree.range_mut(range))),
        };
        flat.iter_mut().map(|(key, value)| (&*key, value)).chain(tree.into_iter().flatten())
    }
}

impl<K: Ord> SortedMap<K, Diff> {
    /// Adds or removes copies of a key. Returns by how much the number of entries changed.
    pub(crate) fn update(&mut self, key: K, diff: Diff) -> isize {
        match self.get_mut(&key) {
            Some(copies) if *copies == -diff => {
                self.remove(&key);
                -1
            }
            Some(copies) => {
                *copies = add_copies(*copies, diff);
                0
            }
            None if diff == 0 => 0,
            None => {
                self.get_or_insert(key, || diff);
                1
            }
        }
    }
}

/// The position of a key, or else where it would go.
#[inline]
fn search<K: Ord, V>(entries: &[(K, V)], key: &K) -> Result<usize, usize> {
    entries.binary_search_by(|entry| entry.0.cmp(key))
}

fn positions<K: Ord, V>(entries: &[(K, V)], range: &impl RangeBounds<K>) -> Range<usize> {
    let before = |key: &K| entries.partition_point(|entry| entry.0 < *key);
    let through = |key: &K| entries.partition_point(|entry| entry.0 <= *key);
    let start = match range.start_bound() {
        Bound::Included(key) => before(key),
        Bound::Excluded(key) => through(key),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(key) => through(key),
        Bound::Excluded(key) => before(key),
        Bound::Unbounded => entries.len(),
    };
    start..end
}
