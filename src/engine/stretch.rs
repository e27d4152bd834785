//! Longer rounds while much state is read from disk. A round reads a page once, however many of its records need it.

use crate::render::Feed;
use crate::spill::Memory;

/// A round's records may take this part of the memory for state.
const ROUND_PARTS: u64 = 8;

/// Rounds grow while the reads are more than this many times the records, and shrink while they are less than those.
const COSTLY_READS: u64 = 4;

const MOST_STRETCH: u64 = 64;

pub(super) struct Stretch {
    memory: Memory,
    /// How much had been read when the last round was sent.
    read_bytes: u64,
    factor: u64,
}

impl Stretch {
    pub(super) fn new(memory: Memory) -> Self {
        Self { memory, read_bytes: 0, factor: 1 }
    }

    /// How many times their usual length rounds are to be.
    pub(super) fn factor(&self) -> u64 {
        self.factor
    }

    /// For a round that is about to be sent.
    pub(super) fn review(&mut self, feeds: &[Feed]) {
        let total = self.memory.traffic().read_bytes;
        let read = total - std::mem::replace(&mut self.read_bytes, total);
        if read == 0 && self.factor == 1 {
            return;
        }
        let bytes = feeds.iter().map(Feed::bytes).sum::<usize>() as u64;
        let most = self.memory.part(ROUND_PARTS) as u64;
        let step = self.factor.div_ceil(4);
        if read < bytes || bytes > most {
            self.factor = (self.factor - step).max(1);
        } else if read > COSTLY_READS * bytes && bytes * (self.factor + step) <= most * self.factor {
            self.factor = (self.factor + step).min(MOST_STRETCH);
        }
    }
}
