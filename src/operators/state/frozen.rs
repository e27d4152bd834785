//! The entries that a hash table has given up, as bytes.

use super::columns::{Bitmap, HashRuns, Strings};
use crate::spill::{Account, Pressure};
use crate::value::Pieces;

/// New entries are gathered until they are this large.
const BATCH_BYTES: usize = 256 << 10;

/// They lie in order of arrival, and are found by their hashes. The newest are in memory while there is room.
pub(super) struct Frozen {
    entries: Strings,
    /// Those that have not been taken back.
    live: Bitmap,
    dead_bytes: usize,
    index: HashRuns,
    pub(super) account: Account,
}

/// Adds entries, which can be found once it has finished.
pub(super) struct Intake<'a> {
    frozen: &'a mut Frozen,
    batch: Pieces,
    hashed: Vec<(u32, u32)>,
    counted: usize,
}

impl Frozen {
    pub(super) fn new(account: &Account) -> Self {
        Self {
            entries: Strings::default(),
            live: Bitmap::default(),
            dead_bytes: 0,
            index: HashRuns::default(),
            account: account.clone(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.live.count()
    }

    pub(super) fn bytes(&self) -> usize {
        self.entries.bytes() + self.live.bytes() + self.index.bytes()
    }

    pub(super) fn spill(&mut self, pressure: Pressure<'_>) {
        self.entries.spill(pressure);
        self.index.spill(pressure);
    }

    pub(super) fn intake(&mut self) -> Intake<'_> {
        let batch = Pieces { bytes: Vec::new(), ends: Vec::new() };
        Intake { counted: self.entries.bytes(), frozen: self, batch, hashed: Vec::new() }
    }

    /// Takes out every entry that has one of these hashes, and gives it to `visit` with its hash.
    pub(super) fn take(&mut self, hashes: Vec<u32>, visit: &mut dyn FnMut(u32, &[u8])) {
        let mut found = self.index.find(hashes);
        found.retain(|(_, number)| self.live.contains(*number as usize));
        found.sort_unstable_by_key(|(_, number)| *number);
        for found in found.chunks(self.entries.batch_len()) {
            let entries = self.entries.gather(&found.iter().map(|(_, number)| *number).collect::<Vec<_>>());
            for (&(hash, number), entry) in found.iter().zip(entries.iter()) {
                self.live.remove(number as usize);
                visit(hash, entry);
            }
            self.dead_bytes += entries.bytes.len();
        }
        if 2 * self.dead_bytes > self.entries.total() {
            self.compact();
        }
    }

    pub(super) fn for_each(&self, visit: &mut dyn FnMut(&[u8])) {
        let batch_len = self.entries.batch_len();
        for start in (0..self.entries.len()).step_by(batch_len) {
            self.entries.gather(&self.live.within(start..start + batch_len)).iter().for_each(&mut *visit);
        }
    }

    fn compact(&mut self) {
        let live = std::mem::take(&mut self.live);
        let rank = live.ranks();
        self.entries.retain(&live, &self.account);
        self.index.renumber(live.count(), |number| live.contains(number as usize).then(|| rank(number)), &self.account);
        self.live = Bitmap::of(live.count(), |_| true);
        self.dead_bytes = 0;
    }
}

impl Intake<'_> {
    /// `write` appends the entry's bytes.
    pub(super) fn add(&mut self, hash: u32, write: impl FnOnce(&mut Vec<u8>)) {
        let number = self.frozen.entries.len() + self.batch.ends.len();
        self.frozen.live.insert(number);
        self.hashed.push((hash, number as u32));
        write(&mut self.batch.bytes);
        self.batch.ends.push(self.batch.bytes.len());
        if self.batch.bytes.len() >= BATCH_BYTES {
            self.store_batch();
        }
    }

    pub(super) fn finish(mut self) {
        self.store_batch();
        self.frozen.index.add(self.hashed, &self.frozen.account);
    }

    fn store_batch(&mut self) {
        self.frozen.entries.extend(&self.batch.bytes, &self.batch.ends);
        self.frozen.entries.make_room(self.counted, &self.frozen.account);
        self.batch.bytes.clear();
        self.batch.ends.clear();
    }
}
