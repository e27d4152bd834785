//! The rows of one key.

use std::hash::Hash;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{KeyMap, MOST_FROZEN_ROWS, SortedMap, Spill, heap_bytes, prefetch_all};
use crate::operators::{Size, add_copies};
use crate::runtime::Diff;
use crate::spill::{Account, Portable};

/// Past this many values, a bag is hashed instead of scanned.
const MOST_SCANNED: usize = 32;

/// A multiset in no order, with a note `N` beside each value. It is small for one value, and fast for millions.
pub(crate) enum Bag<V, N = ()> {
    /// It takes no allocation. The array lets it be read as a slice, like a few.
    One([(V, (Diff, N)); 1]),
    Few(Vec<(V, (Diff, N))>),
    /// Never empty. It stays hashed until its last value goes.
    Many(Box<KeyMap<V, (Diff, N)>>),
    /// The same holds. It is in order, so that it can be on disk.
    Spilled(Box<SortedMap<V, (Diff, N)>>),
}

impl<V, N> Default for Bag<V, N> {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl<V: Hash + Ord + Serialize + 'static, N> Bag<V, N> {
    /// The entries that are not hashed.
    #[inline]
    fn flat(&self) -> &[(V, (Diff, N))] {
        match self {
            Self::One(entries) => entries,
            Self::Few(entries) => entries,
            Self::Many(_) | Self::Spilled(_) => &[],
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Self::Few(entries) if entries.is_empty())
    }

    /// How many different values there are.
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Many(map) => map.len(),
            Self::Spilled(map) => map.len(),
            _ => self.flat().len(),
        }
    }

    /// Visits each value with its copies, which are never zero.
    #[inline(always)]
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&V, Diff)) {
        match self {
            Self::Many(map) => map.entries().for_each(|(value, (copies, _))| visit(value, *copies)),
            Self::Spilled(map) => map.scan(.., |value, (copies, _)| visit(value, *copies)),
            _ => self.flat().iter().for_each(|(value, (copies, _))| visit(value, *copies)),
        }
    }

    /// Starts to load the values, and the place of the next.
    #[inline]
    pub(crate) fn fetch(&self) {
        if let Self::Few(entries) = self {
            prefetch_all(entries);
        }
    }

    /// Visits each value with its copies and its note, in the order of [`Self::for_each`].
    pub(crate) fn visit(&mut self, mut visitor: impl FnMut(&V, Diff, &mut N)) {
        let mut visit = |(value, (copies, note)): (&V, &mut (Diff, N))| visitor(value, *copies, note);
        match self {
            Self::One(entries) => entries.iter_mut().map(|entry| (&entry.0, &mut entry.1)).for_each(visit),
            Self::Few(entries) => entries.iter_mut().map(|entry| (&entry.0, &mut entry.1)).for_each(visit),
            Self::Many(map) => map.entries_mut().for_each(visit),
            Self::Spilled(map) => map.scan_mut(|value, rest| visit((value, rest))),
        }
    }

    /// Adds or removes copies of a value, and keeps `size` current. `note` is for a value that is new.
    #[inline]
    pub(crate) fn update(&mut self, value: V, diff: Diff, note: N, size: &mut Size) {
        let before = self.table_bytes();
        if let Some((index, copies)) = self.find(&value) {
            *copies = add_copies(*copies, diff);
            if *copies == 0 {
                self.remove(index, &value);
                *size -= Size { rows: 1, bytes: heap_bytes(&value) };
            }
        } else if diff != 0 {
            *size += Size { rows: 1, bytes: heap_bytes(&value) };
            self.push((value, (diff, note)));
        }
        size.bytes = size.bytes + self.table_bytes() - before;
    }

    /// A value's position, where they have any, and its copies.
    #[inline(always)]
    fn find(&mut self, value: &V) -> Option<(usize, &mut Diff)> {
        let entries = match self {
            Self::One(entries) => entries,
            Self::Few(entries) => entries.as_mut_slice(),
            Self::Many(map) => return map.find(map.hash(value), value).map(|index| (index, &mut map[index].0)),
            Self::Spilled(map) => return map.get_mut(value).map(|(copies, _)| (0, copies)),
        };
        entries.iter().position(|entry| entry.0 == *value).map(|index| (index, &mut entries[index].1.0))
    }

    #[inline]
    fn table_bytes(&self) -> usize {
        match self {
            Self::One(_) => 0,
            Self::Few(entries) => entries.capacity() * size_of::<(V, (Diff, N))>(),
            Self::Many(map) => size_of_val(&**map) + map.table_bytes(),
            Self::Spilled(map) => map.bytes(),
        }
    }

    #[inline]
    fn push(&mut self, entry: (V, (Diff, N))) {
        match self {
            Self::Few(entries) if entries.is_empty() => *self = Self::One([entry]),
            Self::Few(entries) if entries.len() < MOST_SCANNED => {
                // A third more room each time: a join has a bag for each key, and doubling would leave much unused.
                if entries.len() == entries.capacity() {
                    entries.reserve_exact((entries.len() / 3).max(2));
                }
                entries.push(entry);
            }
            Self::Many(map) => {
                let (value, rest) = entry;
                map.insert(map.hash(&value), value, rest);
            }
            Self::Spilled(map) => _ = map.get_or_insert(entry.0, || entry.1),
            // It has outgrown its kind.
            _ => {
                *self = match std::mem::take(self) {
                    Self::One([first]) => Self::Few(vec![first, entry]),
                    Self::Few(entries) => Self::hashed(entries.into_iter().chain([entry])),
                    many => many,
                };
            }
        }
    }

    fn hashed(entries: impl Iterator<Item = (V, (Diff, N))>) -> Self {
        let mut map = KeyMap::default();
        for (value, rest) in entries {
            map.insert(map.hash(&value), value, rest);
        }
        Self::Many(Box::new(map))
    }

    #[inline]
    fn remove(&mut self, index: usize, value: &V) {
        match self {
            Self::Few(entries) if entries.len() > 1 => {
                entries.swap_remove(index);
            }
            Self::Many(map) if map.len() > 1 => {
                map.remove(index);
            }
            Self::Spilled(map) if map.len() > 1 => {
                map.remove(value);
            }
            _ => *self = Self::default(),
        }
    }
}

impl<V: Hash + Ord + Portable, N: Portable> Spill for Bag<V, N> {
    fn size(&self) -> Size {
        let mut size = Size { rows: self.len(), bytes: self.table_bytes() };
        self.for_each(|value, _| size.bytes += heap_bytes(value));
        size
    }

    fn is_large(&self) -> bool {
        self.len() > MOST_FROZEN_ROWS
    }

    fn spill(&mut self, account: &Account, held: &mut Size) {
        held.bytes -= self.table_bytes();
        if let Self::Many(map) = self {
            *self = Self::Spilled(Box::new(map.drain().collect()));
        }
        if let Self::Spilled(map) = self {
            map.spill(account, |value, _| heap_bytes(value));
        }
        held.bytes += self.table_bytes();
    }
}

impl<V: Hash + Ord + Serialize + 'static, N: Serialize> Serialize for Bag<V, N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Many(map) => map.entries().collect::<Vec<_>>().serialize(serializer),
            Self::Spilled(map) => map.serialize(serializer),
            _ => self.flat().serialize(serializer),
        }
    }
}

impl<'de, V: Hash + Ord + Serialize + Deserialize<'de> + 'static, N: Deserialize<'de>> Deserialize<'de> for Bag<V, N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = Vec::deserialize(deserializer)?;
        Ok(if entries.len() <= MOST_SCANNED { Self::Few(entries) } else { Self::hashed(entries.into_iter()) })
    }
}
