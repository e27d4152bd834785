//! Some bytes on disk.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::account::Account;

/// Each run of this many bytes has a checksum, so that a part of a block can be read alone.
pub(crate) const UNIT: usize = 4096;

/// It is never empty, and never changes.
pub(crate) struct Block {
    account: Account,
    place: Place,
}

/// Where in its file a block is.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Place {
    start: u64,
    len: usize,
    checksums: SmallVec<[u32; 4]>,
}

impl Block {
    pub(crate) fn write(account: &Account, bytes: &[u8]) -> Self {
        let start = account.file().write(bytes);
        let checksums = bytes.chunks(UNIT).map(crc32fast::hash).collect();
        Self::at(account, Place { start, len: bytes.len(), checksums })
    }

    /// One that has been written.
    pub(crate) fn at(account: &Account, place: Place) -> Self {
        account.note_written(place.len);
        Self { account: account.clone(), place }
    }

    pub(crate) fn place(&self) -> &Place {
        &self.place
    }

    pub(crate) fn len(&self) -> usize {
        self.place.len
    }

    pub(crate) fn account(&self) -> &Account {
        &self.account
    }

    /// The memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + if self.place.checksums.spilled() { size_of_val(self.place.checksums.as_slice()) } else { 0 }
    }

    pub(crate) fn read(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.read_around(0..self.place.len, &mut bytes);
        bytes
    }

    /// Puts in `bytes` the whole units that hold a range, and gives where in the block they start.
    pub(crate) fn read_around(&self, range: Range<usize>, bytes: &mut Vec<u8>) -> usize {
        let start = range.start / UNIT * UNIT;
        let end = range.end.next_multiple_of(UNIT).min(self.place.len);
        bytes.resize(end - start, 0);
        self.account.file().read(self.place.start + start as u64, bytes);
        self.account.note_read(bytes.len());

        let mut units = bytes.chunks(UNIT).zip(&self.place.checksums[start / UNIT..]);
        if units.any(|(unit, checksum)| crc32fast::hash(unit) != *checksum) {
            self.account.file().fail_as_damaged();
        }
        start
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.account.file().free(self.place.start..self.place.start + self.place.len as u64);
        self.account.note_freed(self.place.len);
    }
}
