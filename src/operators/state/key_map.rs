//! The hash table of every machine.

use std::hash::Hash;
use std::ops::{Index, IndexMut};

use foldhash::fast::RandomState;
use serde::Serialize;

use super::paged::Paged;
use super::slots::Slots;
use super::{heap_bytes, prefetch, spread_hash};

/// A hash table whose entries lie densely in order of arrival, and are known by their position there.
///
/// Beside a standard map it takes less memory, grows without a second copy of its entries, and lets the cache misses
/// of a batch of lookups overlap. Removing an entry moves the last one into its place.
pub(crate) struct KeyMap<K, V> {
    slots: Slots,
    entries: Paged<(K, V)>,
    hasher: RandomState,
    /// What the keys own.
    key_bytes: usize,
}

impl<K, V> Default for KeyMap<K, V> {
    fn default() -> Self {
        Self { slots: Slots::default(), entries: Paged::default(), hasher: RandomState::default(), key_bytes: 0 }
    }
}

impl<K: Hash + Eq + Serialize + 'static, V> KeyMap<K, V> {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &(K, V)> {
        self.entries.iter()
    }

    pub(crate) fn entries_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.entries.iter_mut().map(|(key, value)| (&*key, value))
    }

    pub(crate) fn into_entries(self) -> impl Iterator<Item = (K, V)> {
        self.entries.into_iter()
    }

    /// Everything but what the values own.
    pub(crate) fn bytes(&self) -> usize {
        self.table_bytes() + self.key_bytes
    }

    /// Everything but what the keys and values own.
    #[inline]
    pub(super) fn table_bytes(&self) -> usize {
        self.slots.bytes() + self.entries.bytes()
    }

    /// Takes every entry out. Hashes that were computed before stay valid.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = (K, V)> + use<K, V> {
        let empty = Self { hasher: self.hasher.clone(), ..Self::default() };
        std::mem::replace(self, empty).into_entries()
    }

    /// Empties the table, with so much room for `expected` keys that they seldom collide.
    pub(crate) fn clear_for(&mut self, expected: usize) {
        self.slots.clear_for(expected);
        self.entries.clear();
        self.key_bytes = 0;
    }

    #[inline(always)]
    pub(crate) fn hash(&self, key: &K) -> u32 {
        (spread_hash(&self.hasher, key) >> 32) as u32
    }

    /// The hashes of a batch of keys, for [`Self::fetch`].
    pub(crate) fn hashes<'a>(&self, keys: impl Iterator<Item = &'a K>) -> Vec<u32> {
        keys.map(|key| self.hash(key)).collect()
    }

    /// Returns `hashes[index]`, and starts to load what the keys after it will need.
    #[inline(always)]
    pub(crate) fn fetch(&self, hashes: &[u32], index: usize) -> u32 {
        if let Some(entry) = self.slots.fetch_ahead(hashes, index) {
            let entry: *const (K, V) = &self.entries[entry];
            // Its first byte and its last, which may be in another cache line.
            prefetch(entry);
            prefetch(entry.wrapping_add(1).cast::<u8>().wrapping_sub(1));
        }
        hashes[index]
    }

    /// The value of a key soon after `index`, whose entry has been fetched, so that what it owns can be fetched too.
    #[inline(always)]
    pub(crate) fn upcoming(&self, hashes: &[u32], index: usize) -> Option<&V> {
        Some(&self[self.slots.upcoming(hashes, index)?])
    }

    #[inline(always)]
    pub(crate) fn find(&self, hash: u32, key: &K) -> Option<usize> {
        self.slots.find(hash, |entry| self.entries[entry].0 == *key)
    }

    /// Adds a key that is not there yet, and returns its entry.
    #[inline]
    pub(crate) fn insert(&mut self, hash: u32, key: K, value: V) -> usize {
        let entry = self.entries.len();
        self.slots.insert(hash, entry, entry);
        self.key_bytes += heap_bytes(&key);
        self.entries.push((key, value));
        entry
    }

    #[inline(always)]
    pub(crate) fn find_or_insert(&mut self, hash: u32, key: K, value: impl FnOnce() -> V) -> usize {
        match self.find(hash, &key) {
            Some(entry) => entry,
            None => self.insert(hash, key, value()),
        }
    }

    /// Removes an entry, and moves the last one into its place.
    pub(crate) fn remove(&mut self, entry: usize) -> (K, V) {
        self.slots.remove(self.hash_of(entry), entry);
        let last = self.entries.len() - 1;
        if entry != last {
            self.slots.renumber(self.hash_of(last), last, entry);
        }
        let removed = self.entries.swap_remove(entry);
        self.key_bytes -= heap_bytes(&removed.0);

        // The next removal is likely to move the entry that is now the last.
        if self.slots.is_beyond_cache() && last > 0 {
            self.slots.fetch(self.hash_of(last - 1));
        }
        if self.slots.shrink_for(self.entries.len()) {
            self.entries.shrink();
        }
        removed
    }

    #[inline]
    fn hash_of(&self, entry: usize) -> u32 {
        self.hash(&self.entries[entry].0)
    }

    /// Removes the entries whose values fail a test, which may change them.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&mut V) -> bool) {
        for entry in (0..self.len()).rev() {
            if !keep(&mut self[entry]) {
                self.remove(entry);
            }
        }
    }

    #[inline]
    pub(crate) fn entry_mut(&mut self, entry: usize) -> (&K, &mut V) {
        let (key, value) = &mut self.entries[entry];
        (key, value)
    }
}

impl<K, V> Index<usize> for KeyMap<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, entry: usize) -> &V {
        &self.entries[entry].1
    }
}

impl<K, V> IndexMut<usize> for KeyMap<K, V> {
    #[inline]
    fn index_mut(&mut self, entry: usize) -> &mut V {
        &mut self.entries[entry].1
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn agrees_with_the_standard_map_while_growing_and_shrinking() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut map = KeyMap::default();
        let mut expected = HashMap::new();
        for turn in 0..40_000_u32 {
            let key = rng.u32(..1000);
            let filling = turn / 10_000 % 2 == 0;
            let found = map.find(map.hash(&key), &key);
            assert_eq!(found.map(|entry| map[entry]), expected.get(&key).copied());
            match found {
                Some(entry) if !filling || rng.u8(..4) == 0 => {
                    assert_eq!(Some(map.remove(entry).1), expected.remove(&key))
                }
                None if filling => {
                    map.insert(map.hash(&key), key, turn);
                    expected.insert(key, turn);
                }
                _ => {}
            }
        }
        assert_eq!(map.len(), expected.len());
        assert!(map.bytes() < 1000);
    }
}
