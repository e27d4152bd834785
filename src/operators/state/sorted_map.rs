//! The rows of one key, in order.

use std::collections::BTreeMap;
use std::collections::btree_map::{self, Entry};
use std::mem::take;
use std::ops::{Bound, ControlFlow, Range, RangeBounds};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::sequence::Sequence;
use crate::operators::add_copies;
use crate::runtime::Diff;
use crate::spill::{Account, Portable};

/// Past this many entries, a sorted vector becomes a tree.
const MOST_FLAT: usize = 32;

/// An ordered map that is small for a few entries, where a tree would take a node of eleven.
pub(crate) enum SortedMap<K, V> {
    Flat(Vec<(K, V)>),
    Tree(BTreeMap<K, V>),
    /// A tree that has spilled.
    Spilled(Box<Sequence<(K, V)>>),
}

impl<K, V> Default for SortedMap<K, V> {
    fn default() -> Self {
        Self::Flat(Vec::new())
    }
}

impl<K: Ord, V> SortedMap<K, V> {
    /// A tree's nodes are taken to be three fifths full.
    const TREE_ENTRY_BYTES: usize = (size_of::<(K, V)>() + 2) * 5 / 3;

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Flat(entries) => entries.len(),
            Self::Tree(tree) => tree.len(),
            Self::Spilled(entries) => entries.len(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Everything but what the keys and values own. Spilling does not change it.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Flat(entries) => entries.capacity() * size_of::<(K, V)>(),
            _ => self.len() * Self::TREE_ENTRY_BYTES,
        }
    }

    pub(crate) fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        match self {
            Self::Flat(entries) => {
                let index = search(entries, key).ok()?;
                Some(&mut entries[index].1)
            }
            Self::Tree(tree) => tree.get_mut(key),
            Self::Spilled(entries) => {
                let position = search_spilled(entries, key).ok()?;
                Some(&mut entries.get_mut(position).1)
            }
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
            Self::Spilled(entries) => {
                let position = search_spilled(entries, &key).unwrap_or_else(|position| {
                    entries.insert(position, (key, value()));
                    position
                });
                &mut entries.get_mut(position).1
            }
        }
    }

    pub(crate) fn remove(&mut self, key: &K) -> Option<V> {
        match self {
            Self::Flat(entries) => Some(entries.remove(search(entries, key).ok()?).1),
            Self::Tree(tree) => tree.remove(key),
            Self::Spilled(entries) => Some(entries.remove(search_spilled(entries, key).ok()?).1),
        }
    }

    pub(crate) fn first_key(&self) -> Option<&K> {
        self.iter().next().map(|(key, _)| key)
    }

    pub(crate) fn pop_first(&mut self) -> Option<(K, V)> {
        match self {
            _ if self.is_empty() => None,
            Self::Flat(entries) => Some(entries.remove(0)),
            Self::Tree(tree) => tree.pop_first(),
            Self::Spilled(entries) => Some(entries.remove(0)),
        }
    }

    pub(crate) fn pop_last(&mut self) -> Option<(K, V)> {
        match self {
            Self::Flat(entries) => entries.pop(),
            Self::Tree(tree) => tree.pop_last(),
            Self::Spilled(entries) => Some(entries.remove(entries.len().checked_sub(1)?)),
        }
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.range(..)
    }

    /// The entries in a range, whose start must not be after its end.
    pub(crate) fn range(&self, range: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        match self {
            Self::Flat(entries) => Entries::Flat(entries[flat_positions(entries, &range)].iter()),
            Self::Tree(tree) => Entries::Tree(tree.range(range)),
            Self::Spilled(entries) => Entries::Spilled(entries, spilled_positions(entries, &range)),
        }
    }

    /// The same for a range that may be long. It keeps nothing in memory that was not there.
    pub(crate) fn scan(&self, range: impl RangeBounds<K>, mut visit: impl FnMut(&K, &V)) {
        match self {
            Self::Spilled(entries) => {
                entries.scan(spilled_positions(entries, &range), &mut |(key, value)| visit(key, value));
            }
            _ => self.range(range).for_each(|(key, value)| visit(key, value)),
        }
    }

    /// The same for all the values, which may be changed but must stay about as large.
    pub(crate) fn scan_mut(&mut self, mut visit: impl FnMut(&K, &mut V)) {
        match self {
            Self::Spilled(entries) => entries.scan_mut(&mut |(key, value)| visit(key, value)),
            _ => self.visit_mut(.., |key, value| {
                visit(key, value);
                ControlFlow::Continue(())
            }),
        }
    }

    /// For one that has not spilled.
    pub(crate) fn values_mut(&mut self) -> Vec<&mut V> {
        match self {
            Self::Flat(entries) => entries.iter_mut().map(|(_, value)| value).collect(),
            Self::Tree(tree) => tree.values_mut().collect(),
            Self::Spilled(_) => unreachable!("its values are not all in memory"),
        }
    }

    /// Visits the entries in a range, until `visit` breaks off.
    pub(crate) fn visit_mut(
        &mut self,
        range: impl RangeBounds<K>,
        mut visit: impl FnMut(&K, &mut V) -> ControlFlow<()>,
    ) {
        _ = match self {
            Self::Flat(entries) => {
                let positions = flat_positions(entries, &range);
                entries[positions].iter_mut().try_for_each(|(key, value)| visit(key, value))
            }
            Self::Tree(tree) => tree.range_mut(range).try_for_each(|(key, value)| visit(key, value)),
            Self::Spilled(entries) => spilled_positions(entries, &range).try_for_each(|position| {
                let (key, value) = entries.get_mut(position);
                visit(key, value)
            }),
        };
    }

    /// Writes out all but a few. `owned` gives the bytes that are counted for an entry, besides [`Self::bytes`].
    pub(crate) fn spill(&mut self, account: &Account, owned: impl Fn(&K, &V) -> usize)
    where
        K: Portable,
        V: Portable,
    {
        if let Self::Tree(tree) = self {
            *self = Self::Spilled(Box::new(take(tree).into_iter().collect()));
        }
        if let Self::Spilled(entries) = self {
            entries.spill(account, &|(key, value)| Self::TREE_ENTRY_BYTES + owned(key, value));
        }
    }
}

/// No key may come twice.
impl<K: Ord, V> FromIterator<(K, V)> for SortedMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        if entries.len() <= MOST_FLAT { Self::Flat(entries) } else { Self::Tree(entries.into_iter().collect()) }
    }
}

impl<K: Ord + Serialize, V: Serialize> Serialize for SortedMap<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.iter().collect::<Vec<_>>().serialize(serializer)
    }
}

impl<'de, K: Ord + Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for SortedMap<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::from_iter)
    }
}

enum Entries<'a, K, V> {
    Flat(std::slice::Iter<'a, (K, V)>),
    Tree(btree_map::Range<'a, K, V>),
    Spilled(&'a Sequence<(K, V)>, Range<usize>),
}

impl<'a, K, V> Iterator for Entries<'a, K, V> {
    type Item = (&'a K, &'a V);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (key, value) = match self {
            Self::Flat(entries) => entries.next()?,
            Self::Tree(entries) => return entries.next(),
            Self::Spilled(entries, positions) => entries.get(positions.next()?),
        };
        Some((key, value))
    }
}

impl<K, V> DoubleEndedIterator for Entries<'_, K, V> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        let (key, value) = match self {
            Self::Flat(entries) => entries.next_back()?,
            Self::Tree(entries) => return entries.next_back(),
            Self::Spilled(entries, positions) => entries.get(positions.next_back()?),
        };
        Some((key, value))
    }
}

impl<K: Ord> SortedMap<K, Diff> {
    /// Adds or removes copies of a key. Returns by how much the number of entries changed.
    pub(crate) fn update(&mut self, key: K, diff: Diff) -> isize {
        let now = self.add(key, diff);
        isize::from(now != 0) - isize::from(now != diff)
    }

    /// The same, but it returns the copies that there are now.
    pub(crate) fn add(&mut self, key: K, diff: Diff) -> Diff {
        if let Self::Tree(tree) = self {
            return match tree.entry(key) {
                Entry::Occupied(copies) if *copies.get() == -diff => copies.remove() + diff,
                Entry::Vacant(_) if diff == 0 => 0,
                entry => *entry.and_modify(|copies| *copies = add_copies(*copies, diff)).or_insert(diff),
            };
        }
        match self.get_mut(&key) {
            Some(copies) if *copies == -diff => self.remove(&key).map_or(0, |copies| copies + diff),
            Some(copies) => {
                *copies = add_copies(*copies, diff);
                *copies
            }
            None if diff == 0 => 0,
            None => *self.get_or_insert(key, || diff),
        }
    }
}

/// The position of a key, or else where it would go.
#[inline]
fn search<K: Ord, V>(entries: &[(K, V)], key: &K) -> Result<usize, usize> {
    entries.binary_search_by(|entry| entry.0.cmp(key))
}

fn search_spilled<K: Ord, V>(entries: &Sequence<(K, V)>, key: &K) -> Result<usize, usize> {
    let through = entries.partition_point(&|entry| entry.0 <= *key);
    through.checked_sub(1).filter(|&last| entries.get(last).0 == *key).ok_or(through)
}

fn flat_positions<K: Ord, V>(entries: &[(K, V)], range: &impl RangeBounds<K>) -> Range<usize> {
    positions(entries.len(), range, |key, counts_equal| {
        entries.partition_point(|entry| precedes(&entry.0, key, counts_equal))
    })
}

fn spilled_positions<K: Ord, V>(entries: &Sequence<(K, V)>, range: &impl RangeBounds<K>) -> Range<usize> {
    positions(entries.len(), range, |key, counts_equal| {
        entries.partition_point(&|entry| precedes(&entry.0, key, counts_equal))
    })
}

#[inline(always)]
fn precedes<K: Ord>(own: &K, key: &K, counts_equal: bool) -> bool {
    if counts_equal { own <= key } else { own < key }
}

/// `count` gives how many entries precede a key.
#[inline(always)]
fn positions<K>(len: usize, range: &impl RangeBounds<K>, count: impl Fn(&K, bool) -> usize) -> Range<usize> {
    let start = match range.start_bound() {
        Bound::Included(key) => count(key, false),
        Bound::Excluded(key) => count(key, true),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(key) => count(key, true),
        Bound::Excluded(key) => count(key, false),
        Bound::Unbounded => len,
    };
    start..end
}
