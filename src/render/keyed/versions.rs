//! The version of each key of a table.

use crate::operators::state::{Bitmap, KeyNumber, NONE, Numbers, Strings};
use crate::spill::{Account, Pressure};
use crate::value::{Pieces, Row};

/// Fewer dead versions than this are not worth a compaction.
const LEAST_DEAD: usize = 1024;

#[derive(Default)]
pub(super) struct Versions {
    /// Each key's number among the packed versions, or `NONE`.
    of_keys: Numbers,
    packed: Strings,
}

impl Versions {
    pub(super) fn bytes(&self) -> usize {
        self.of_keys.bytes() + self.packed.bytes()
    }

    pub(super) fn spill(&mut self, pressure: Pressure<'_>) {
        self.of_keys.spill(pressure);
        self.packed.spill(pressure);
    }

    /// For a table that now has `count` keys, and is about to write these.
    pub(super) fn prepare(&mut self, count: usize, keys: &[KeyNumber]) {
        self.of_keys.fill_to(count);
        self.of_keys.forget_fetched();
        self.packed.forget_fetched();
        self.of_keys.prefetch(keys.iter().copied());
        let numbers = keys.iter().filter(|&&key| key != NONE).map(|&key| self.of_keys.get(key as usize));
        self.packed.prefetch(&numbers.filter(|&number| number != NONE).collect::<Vec<_>>());
    }

    /// Stores some that keys may then be [given](Self::set), and gives the number of the first.
    pub(super) fn append(&mut self, versions: &[Row]) -> u32 {
        let first = self.packed.len() as u32;
        let Pieces { bytes, ends } = versions.iter().map(Row::bytes).collect();
        self.packed.extend(&bytes, &ends);
        first
    }

    pub(super) fn set(&mut self, key: usize, number: u32) {
        self.of_keys.set(key, number);
    }

    pub(super) fn has(&self, key: usize) -> bool {
        self.of_keys.get(key) != NONE
    }

    pub(super) fn is_past(&self, key: usize, version: &Row) -> bool {
        self.has(key) && *self.packed.get(self.of_keys.get(key) as usize) > *version.bytes()
    }

    /// A key with none gets an empty row.
    pub(super) fn gather(&self, keys: &[KeyNumber]) -> Vec<Row> {
        let numbers = self.of_keys.gather(keys);
        let present = self.packed.gather(&numbers.iter().copied().filter(|&number| number != NONE).collect::<Vec<_>>());
        let mut present = present.iter().map(Row::from_bytes);
        numbers.iter().map(|&number| if number == NONE { None } else { present.next() }.unwrap_or_default()).collect()
    }

    /// Leaves every key with none.
    pub(super) fn clear(&mut self, account: &Account) {
        let keys = std::mem::take(&mut self.of_keys).len();
        self.of_keys.fill_far_to(keys, account);
    }

    pub(super) fn retain_keys(&mut self, keys: &Bitmap, account: &Account) {
        self.of_keys.retain(keys, account, |number| number);
    }

    /// Frees those that no key has, once they must be most of them.
    pub(super) fn compact(&mut self, account: &Account) {
        if self.packed.len() > 2 * self.of_keys.len() + LEAST_DEAD {
            let kept = self.of_keys.members(self.packed.len());
            self.of_keys.retain(&Bitmap::of(self.of_keys.len(), |_| true), account, kept.ranks());
            self.packed.retain(&kept, account);
        }
    }
}
