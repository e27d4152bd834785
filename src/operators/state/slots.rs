//! The index of a hash table, which leads from a hash to an entry's number.

use std::ops::RangeInclusive;

use super::prefetch;

/// How many keys ahead of its use a slot is fetched. Its entry is fetched half as far ahead.
const LOOKAHEAD: usize = 24;

/// A table with no more slots than this stays in the cache.
const CACHED_SLOTS: usize = 8192;

/// The fewest slots of a table that has any.
const LEAST_SLOTS: usize = 8;

/// The load factor at which a table grows, in eighths of its slots.
const MAX_LOAD_EIGHTHS: usize = 6;

/// The same for a table of [`SPARSE_SLOTS`]. In the cache, a collision costs more than the room to avoid it.
const SPARSE_MAX_LOAD_EIGHTHS: usize = 3;

/// Smaller tables are not kept sparse, because there may be millions of them, one in each bag.
const SPARSE_SLOTS: RangeInclusive<usize> = 256..=CACHED_SLOTS;

/// A table shrinks once it has more than this many slots for each entry, unless it is as small as [`KEPT_SLOTS`].
const MOST_SLOTS_PER_ENTRY: usize = 16;
const KEPT_SLOTS: usize = 64;

/// The slots for each key that [`Slots::clear_for`] expects.
const SLOTS_PER_EXPECTED_KEY: usize = 4;

/// Open addressing with linear probing. The length is zero or a power of two.
#[derive(Default)]
pub(super) struct Slots(Vec<Slot>);

#[derive(Clone, Copy)]
struct Slot {
    hash: u32,
    entry: u32,
}

const VACANT: Slot = Slot { hash: 0, entry: u32::MAX };

impl Slot {
    #[inline]
    fn is_vacant(self) -> bool {
        self.entry == VACANT.entry
    }

    #[inline(always)]
    fn occupant(self) -> Option<usize> {
        if self.is_vacant() { None } else { Some(self.entry as usize) }
    }
}

impl Slots {
    /// They take so many entries without growing.
    pub(super) fn with_room_for(entries: usize) -> Self {
        Self(vec![VACANT; Self::bytes_for(entries) / size_of::<Slot>()])
    }

    pub(super) fn bytes_for(entries: usize) -> usize {
        (entries * 8 / MAX_LOAD_EIGHTHS + 1).next_power_of_two().max(LEAST_SLOTS) * size_of::<Slot>()
    }

    /// Each hash with its entry, in the room that the slots had.
    pub(super) fn into_entries(self) -> Vec<(u32, u32)> {
        self.0.into_iter().filter(|slot| !slot.is_vacant()).map(|slot| (slot.hash, slot.entry)).collect()
    }

    /// Empties them, with so much room for `expected` keys that those seldom collide.
    pub(super) fn clear_for(&mut self, expected: usize) {
        self.0.clear();
        self.0.resize((expected * SLOTS_PER_EXPECTED_KEY).next_power_of_two().max(LEAST_SLOTS), VACANT);
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        size_of_val(self.0.as_slice())
    }

    /// Whether lookups miss the cache, so that fetching ahead pays.
    #[inline(always)]
    pub(super) fn is_beyond_cache(&self) -> bool {
        self.0.len() > CACHED_SLOTS
    }

    /// Starts to load the slot of a hash well after `index`, and gives the entry of a nearer one, to be loaded too.
    #[inline(always)]
    pub(super) fn fetch_ahead(&self, hashes: &[u32], index: usize) -> Option<usize> {
        if !self.is_beyond_cache() {
            return None;
        }
        let &[near, .., far] = hashes.get(index + LOOKAHEAD / 2..index + LOOKAHEAD)? else { return None };
        self.fetch(far);
        self.likely(near)
    }

    /// Starts to load only the slot of a hash well after `index`.
    #[inline(always)]
    pub(super) fn fetch_slot_ahead(&self, hashes: &[u32], index: usize) {
        if self.is_beyond_cache()
            && let Some(&hash) = hashes.get(index + LOOKAHEAD)
        {
            self.fetch(hash);
        }
    }

    /// The entry of a hash soon after `index`, which has been loaded.
    #[inline(always)]
    pub(super) fn upcoming(&self, hashes: &[u32], index: usize) -> Option<usize> {
        let hash = *hashes.get(index + LOOKAHEAD / 4)?;
        if self.is_beyond_cache() { self.likely(hash) } else { None }
    }

    /// There must be some slots.
    #[inline(always)]
    pub(super) fn fetch(&self, hash: u32) {
        prefetch(&self.0[self.home(hash)]);
    }

    /// The entry that has this hash and the wanted key.
    #[inline(always)]
    pub(super) fn find(&self, hash: u32, has_key: impl Fn(usize) -> bool) -> Option<usize> {
        if self.0.is_empty() {
            return None;
        }
        self.0[self.probe(hash, |slot| slot.hash == hash && has_key(slot.entry as usize))].occupant()
    }

    /// Adds an entry to the `len` that there are.
    #[inline]
    pub(super) fn insert(&mut self, hash: u32, entry: usize, len: usize) {
        let max_load = if SPARSE_SLOTS.contains(&self.0.len()) { SPARSE_MAX_LOAD_EIGHTHS } else { MAX_LOAD_EIGHTHS };
        if len * 8 >= self.0.len() * max_load {
            self.resize((self.0.len() * 2).max(LEAST_SLOTS));
        }
        let at = self.probe(hash, |_| false);
        self.0[at] = Slot { hash, entry: u32::try_from(entry).expect("a worker holds fewer than 2^32 keys") };
    }

    /// Notes that an entry has moved.
    #[inline]
    pub(super) fn renumber(&mut self, hash: u32, from: usize, to: usize) {
        let at = self.probe(hash, |slot| slot.entry as usize == from);
        self.0[at].entry = to as u32;
    }

    /// Empties an entry's slot. Those that had passed it move back, so that no tombstone is left.
    #[inline]
    pub(super) fn remove(&mut self, hash: u32, entry: usize) {
        let mut hole = self.probe(hash, |slot| slot.entry as usize == entry);
        let mut at = self.after(hole);
        while !self.0[at].is_vacant() {
            let distance_from = |start: usize| at.wrapping_sub(start) & (self.0.len() - 1);
            if distance_from(self.home(self.0[at].hash)) >= distance_from(hole) {
                self.0[hole] = self.0[at];
                hole = at;
            }
            at = self.after(at);
        }
        self.0[hole] = VACANT;
    }

    /// Halves them if there are far too many for `len` entries, and gives whether it did.
    #[inline]
    pub(super) fn shrink_for(&mut self, len: usize) -> bool {
        let is_too_large = self.0.len() > KEPT_SLOTS && self.0.len() > len * MOST_SLOTS_PER_ENTRY;
        if is_too_large {
            self.resize(self.0.len() / 2);
        }
        is_too_large
    }

    /// The entry that has this hash, without a look at its key.
    #[inline(always)]
    fn likely(&self, hash: u32) -> Option<usize> {
        self.0[self.probe(hash, |slot| slot.hash == hash)].occupant()
    }

    /// The slot where the search for a hash starts. It goes by the upper bits, so a resize keeps slots in order.
    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.0.len() as u64) >> 32) as usize
    }

    #[inline]
    fn after(&self, slot: usize) -> usize {
        (slot + 1) & (self.0.len() - 1)
    }

    /// The first slot from the hash's home that is vacant or passes `test`.
    #[inline(always)]
    fn probe(&self, hash: u32, test: impl Fn(Slot) -> bool) -> usize {
        let mut at = self.home(hash);
        while !self.0[at].is_vacant() && !test(self.0[at]) {
            at = self.after(at);
        }
        at
    }

    #[cold]
    fn resize(&mut self, len: usize) {
        for slot in std::mem::replace(&mut self.0, vec![VACANT; len]) {
            if !slot.is_vacant() {
                let at = self.probe(slot.hash, |_| false);
                self.0[at] = slot;
            }
        }
    }
}
