//! From a key's hash to its number, in memory or in runs.

use std::mem::take;

use super::hash_runs::HashRuns;
use crate::operators::state::slots::Slots;
use crate::spill::{Account, Debt, Pressure};

/// Slots may always grow to this part of the memory for state, since many small runs would be slow.
const LEAST_SLOT_PARTS: u64 = 16;

/// Numbers must be added in rising order.
#[derive(Default)]
pub(super) struct HashIndex {
    /// With any entry of a hash, it has them all.
    pub(super) slots: Slots,
    len: usize,
    runs: HashRuns,
    /// The numbers below this are in the runs.
    spilled: usize,
    /// How many of the slots' entries are there too.
    copied: usize,
    debt: Debt,
}

impl HashIndex {
    /// Numbers the hashes of `len` keys, which come in batches.
    pub(super) fn of(batches: impl Iterator<Item = Vec<u32>>, len: usize, account: &Account) -> Self {
        let mut index = Self::default();
        if !account.lacks_room_for(Slots::bytes_for(len)) {
            index.slots = Slots::with_room_for(len);
        }
        for hashes in batches {
            index.make_room_for(hashes.len(), account);
            for (position, &hash) in hashes.iter().enumerate() {
                index.slots.fetch_slot_ahead(&hashes, position);
                index.insert(hash, index.spilled + index.len);
            }
            if account.lacks_room_for(index.runs.bytes()) {
                index.runs.spill(Pressure::total(account));
            }
        }
        if !index.runs.is_empty() {
            index.flush(account);
        }
        index
    }

    pub(super) fn bytes(&self) -> usize {
        self.slots.bytes() + self.runs.bytes()
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, hash: u32, number: usize) {
        self.slots.insert(hash, number, self.len);
        self.len += 1;
    }

    /// Gives the slots all that has these hashes. They must be asked for before they are sought or added there.
    pub(super) fn prepare(&mut self, hashes: &[u32], account: &Account) {
        self.make_room_for(hashes.len(), account);
        if self.runs.is_empty() {
            return;
        }
        let is_absent = |hash: &u32| self.slots.find(*hash, |_| true).is_none();
        for (hash, number) in self.runs.find(hashes.iter().copied().filter(is_absent).collect()) {
            self.insert(hash, number as usize);
            self.copied += 1;
        }
    }

    pub(super) fn spill(&mut self, pressure: Pressure<'_>) {
        if self.debt.falls_due(pressure, self.slots.bytes(), 2 * self.copied > self.len) {
            self.flush(pressure.account);
        }
        self.runs.spill(pressure);
    }

    /// Slots that grow are held twice for a moment, so they are flushed instead if that would be too much.
    fn make_room_for(&mut self, more: usize, account: &Account) {
        let needed = Slots::bytes_for(self.len + more);
        if needed > self.slots.bytes()
            && needed > account.memory().part(LEAST_SLOT_PARTS)
            && account.lacks_room_for(needed)
        {
            self.flush(account);
        }
    }

    fn flush(&mut self, account: &Account) {
        let mut entries = take(&mut self.slots).into_entries();
        entries.retain(|(_, number)| *number as usize >= self.spilled);
        self.spilled += entries.len();
        self.runs.add(entries, account);
        self.len = 0;
        self.copied = 0;
    }
}
