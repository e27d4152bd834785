//! A hash table that can give its entries up.

use std::hash::Hash;
use std::ops::{Deref, DerefMut};

use super::freezer::Freezer;
use super::frozen::Frozen;
use super::key_map::KeyMap;
use crate::operators::Size;
use crate::spill::{Account, Debt, Portable, Pressure, decode, encode_into};

/// A [`KeyMap`] of the entries in use, and the others as bytes. A key must be thawed before it is sought or added there.
///
/// Under pressure all are frozen at once, and those that are needed come back. So nothing is paid while all fits.
pub(crate) struct SpillMap<K, V> {
    thawed: KeyMap<K, V>,
    cold: Option<Box<Cold>>,
    debt: Debt,
}

struct Cold {
    frozen: Frozen,
    /// What the freezer had counted for the frozen values.
    rows: usize,
    /// How many entries have come back since all were last frozen.
    returned: usize,
}

impl<K, V> Default for SpillMap<K, V> {
    fn default() -> Self {
        Self { thawed: KeyMap::default(), cold: None, debt: Debt::default() }
    }
}

impl<K, V> Deref for SpillMap<K, V> {
    type Target = KeyMap<K, V>;

    #[inline(always)]
    fn deref(&self) -> &KeyMap<K, V> {
        &self.thawed
    }
}

impl<K, V> DerefMut for SpillMap<K, V> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut KeyMap<K, V> {
        &mut self.thawed
    }
}

impl<K: Hash + Eq + Portable, V> SpillMap<K, V> {
    /// With those that are frozen.
    pub(crate) fn total_len(&self) -> usize {
        self.thawed.len() + self.cold.as_ref().map_or(0, |cold| cold.frozen.len())
    }

    /// All that the freezer does not count.
    pub(crate) fn size(&self) -> Size {
        let cold = self.cold.as_ref().map(|cold| Size { rows: cold.rows, bytes: cold.frozen.bytes() });
        cold.into_iter().chain([Size { rows: 0, bytes: self.thawed.bytes() }]).sum()
    }

    #[inline(always)]
    pub(crate) fn has_spilled(&self) -> bool {
        self.cold.is_some()
    }

    /// Thaws a batch of keys, and gives their hashes, for [`KeyMap::fetch`].
    #[inline]
    pub(crate) fn thaw<'a>(&mut self, keys: impl Iterator<Item = &'a K>, freezer: &mut impl Freezer<V>) -> Vec<u32> {
        if self.cold.is_none() {
            return self.thawed.hashes(keys);
        }
        let keys: Vec<&K> = keys.collect();
        let hashes = self.thawed.hashes(keys.iter().copied());
        let is_absent =
            |(index, key): &(usize, &K)| self.thawed.find(self.thawed.fetch(&hashes, *index), key).is_none();
        let absent = keys.into_iter().enumerate().filter(is_absent).map(|(index, _)| hashes[index]).collect();
        self.thaw_hashes(absent, freezer);
        hashes
    }

    /// The entry of a key that may not have been thawed.
    #[inline]
    pub(crate) fn seek(&mut self, key: &K, freezer: &mut impl Freezer<V>) -> Option<usize> {
        let hash = self.thawed.hash(key);
        self.thawed.find(hash, key).or_else(|| {
            self.cold.as_ref()?;
            self.thaw_hashes(vec![hash], freezer);
            self.thawed.find(hash, key)
        })
    }

    /// Another key with one of the hashes comes back too, which does no harm.
    #[inline(never)]
    fn thaw_hashes(&mut self, hashes: Vec<u32>, freezer: &mut impl Freezer<V>) {
        let Some(cold) = self.cold.as_deref_mut().filter(|cold| cold.frozen.len() > 0) else { return };
        let rows_before = freezer.rows();
        let len_before = self.thawed.len();
        cold.frozen.take(hashes, &mut |hash, entry| {
            let (key, value) = split(entry);
            self.thawed.insert(hash, decode(key), freezer.thaw(value));
        });
        cold.rows = (cold.rows + rows_before).saturating_sub(freezer.rows());
        cold.returned += self.thawed.len() - len_before;
    }

    /// Visits every entry, and leaves those that are frozen as they are.
    pub(crate) fn for_each<F: Freezer<V>>(&mut self, freezer: &mut F, mut visit: impl FnMut(&K, &mut V, &mut F)) {
        self.thawed.entries_mut().for_each(|(key, value)| visit(key, value, freezer));
        if let Some(cold) = &self.cold {
            cold.frozen.for_each(&mut |entry| {
                let (key, value) = split(entry);
                let mut value = freezer.thaw(value);
                visit(&decode(key), &mut value, freezer);
                freezer.discard(value);
            });
        }
    }

    /// Takes every entry out, for `take` to discard. Hashes that were computed before stay valid.
    pub(crate) fn take_all<F: Freezer<V>>(&mut self, freezer: &mut F, mut take: impl FnMut(K, V, &mut F)) {
        self.thawed.drain().for_each(|(key, value)| take(key, value, freezer));
        if let Some(cold) = self.cold.take() {
            cold.frozen.for_each(&mut |entry| {
                let (key, value) = split(entry);
                take(decode(key), freezer.thaw(value), freezer);
            });
        }
    }

    /// Gives whether it has frozen its entries, whose positions have then changed.
    pub(crate) fn spill(&mut self, pressure: Pressure<'_>, freezer: &mut impl Freezer<V>) -> bool {
        let cold_bytes = self.cold.as_ref().map_or(0, |cold| cold.frozen.bytes());
        let was_read_back = self.cold.as_ref().is_some_and(|cold| 2 * cold.returned > self.thawed.len());
        let is_due =
            self.debt.falls_due(pressure, pressure.account.resident().saturating_sub(cold_bytes), was_read_back);
        if is_due {
            self.freeze(pressure.account, freezer);
        }
        self.spill_frozen(pressure);
        is_due
    }

    pub(crate) fn spill_frozen(&mut self, pressure: Pressure<'_>) {
        if let Some(cold) = &mut self.cold {
            cold.frozen.spill(pressure);
        }
    }

    /// Freezes all but the large entries, whose positions change.
    pub(crate) fn freeze(&mut self, account: &Account, freezer: &mut impl Freezer<V>) {
        let cold =
            self.cold.get_or_insert_with(|| Box::new(Cold { frozen: Frozen::new(account), rows: 0, returned: 0 }));
        let mut intake = cold.frozen.intake();
        for (key, mut value) in self.thawed.drain() {
            let hash = self.thawed.hash(&key);
            if freezer.spill_if_large(&mut value, account) {
                self.thawed.insert(hash, key, value);
                continue;
            }
            intake.add(hash, |bytes| {
                let start = bytes.len();
                encode_into(&key, bytes);
                let key_len = (bytes.len() - start) as u32;
                freezer.freeze(&value, bytes);
                bytes.extend(key_len.to_ne_bytes());
            });
            let rows_before = freezer.rows();
            freezer.discard(value);
            cold.rows += rows_before - freezer.rows();
        }
        intake.finish();
        cold.returned = 0;
        freezer.shrink(self.thawed.entries_mut().map(|(_, value)| value));
    }

    /// For a loop that may read much of some large values back. Gives whether it has written them out. No entry moves.
    #[inline(always)]
    pub(crate) fn relieve(&mut self, freezer: &mut impl Freezer<V>) -> bool {
        let Some(cold) = self.cold.as_ref().filter(|cold| cold.frozen.account.is_overloaded()) else { return false };
        for (_, value) in self.thawed.entries_mut() {
            freezer.spill_if_large(value, &cold.frozen.account);
        }
        true
    }

    /// `None` until it has spilled.
    pub(crate) fn account(&self) -> Option<&Account> {
        self.cold.as_ref().map(|cold| &cold.frozen.account)
    }
}

/// A frozen entry is its key, its value, and the length of its key.
fn split(entry: &[u8]) -> (&[u8], &[u8]) {
    let (both, key_len) = entry.split_last_chunk().expect("an entry ends with a length");
    both.split_at(u32::from_ne_bytes(*key_len) as usize)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::operators::state::Plain;
    use crate::seeds::for_seeds;

    #[test]
    fn agrees_with_a_map_and_keeps_little_that_is_dead() {
        for_seeds(5, |rng| {
            let account = Account::cramped();
            let mut map: SpillMap<u32, String> = SpillMap::default();
            let mut expected = BTreeMap::new();
            for turn in 0..100 {
                let keys: Vec<u32> = (0..rng.usize(..800)).map(|_| rng.u32(..5000)).collect();
                let hashes = map.thaw(keys.iter(), &mut Plain);
                for (&key, hash) in keys.iter().zip(hashes) {
                    assert_eq!(map.find(hash, &key).map(|entry| map.remove(entry).1), expected.remove(&key));
                    if turn < 80 && rng.bool() {
                        map.insert(hash, key, format!("{turn:100}"));
                        expected.insert(key, format!("{turn:100}"));
                    }
                }
                map.spill(Pressure { account: &account, share: rng.choice([0.0, 1.0]).unwrap() }, &mut Plain);
                assert_eq!(map.total_len(), expected.len());
                assert!(account.traffic().disk_bytes <= 250 * (expected.len() + keys.len()) as u64 + 1000);
            }
            let mut entries = BTreeMap::new();
            map.take_all(&mut Plain, |key, value, _| assert!(entries.insert(key, value).is_none()));
            assert_eq!(entries, expected);
        });
    }
}
