//! Longer rounds while much state is read from disk. A round reads a page once, however many of its records need it.

use crate::render::Feed;
use crate::spill::{Account, Memory};

/// A round's records, and the updates that come of them, may take this part of the memory for state.
const ROUND_PARTS: u64 = 4;

/// Rounds grow while the reads are more than this many times that, and shrink while they are less than it.
const COSTLY_READS: u64 = 2;

const MOST_STRETCH: u64 = 64;

pub(super) struct Stretch {
    /// It holds room for a longer round.
    account: Account,
    /// How much had been read, and been sent to machines, when the last round was sent.
    read_bytes: u64,
    flow_bytes: u64,
    factor: u64,
}

impl Stretch {
    pub(super) fn new(memory: &Memory) -> Self {
        Self { account: Account::open(memory), read_bytes: 0, flow_bytes: 0, factor: 1 }
    }

    /// How many times their usual length rounds are to be.
    pub(super) fn factor(&self) -> u64 {
        self.factor
    }

    /// For a round that is about to be sent. It is taken to be like the last.
    pub(super) fn review(&mut self, feeds: &[Feed]) {
        let memory = self.account.memory();
        let read = growth(&mut self.read_bytes, memory.traffic().read_bytes);
        let flow = growth(&mut self.flow_bytes, memory.flow());
        if read == 0 && self.factor == 1 {
            return;
        }
        let bytes = flow + feeds.iter().map(Feed::bytes).sum::<usize>() as u64;
        let most = memory.budget() / ROUND_PARTS;
        let step = self.factor.div_ceil(8);
        if bytes > most {
            self.factor = (self.factor * most / bytes).max(1);
        } else if read < bytes {
            self.factor = (self.factor - step).max(1);
        } else if read > COSTLY_READS * bytes && bytes * (self.factor + step) <= most * self.factor {
            self.factor = (self.factor + step).min(MOST_STRETCH);
        }
        self.account.hold(if self.factor > 1 { bytes.min(most) as usize } else { 0 });
    }
}

fn growth(last: &mut u64, now: u64) -> u64 {
    now - std::mem::replace(last, now)
}
