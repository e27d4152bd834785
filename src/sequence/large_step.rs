//! A step of an input that is too large for memory. It waits on disk, and is then given in portions.

use std::sync::Arc;

use super::{InputBatch, Portion};
use crate::connect::Marks;
use crate::runtime::{Records, is_removal};
use crate::spill::{Account, Block, Memory, Reservation, decode, encode};
use crate::{Error, Result};

/// The records of a step take about this many times their own size, until it has settled.
const STEP_COST: usize = 3;

pub(super) type Batches = Box<dyn Iterator<Item = InputBatch> + Send>;

pub(super) struct LargeStep {
    /// Negative diffs go first in a step, and the others keep their order.
    removals: Vec<Stored>,
    others: Vec<Stored>,
    /// They go before both, so that one which stops the run leaves the table as it was.
    rejected: Vec<Stored>,
    refusal: Error,
    account: Account,
}

/// Some records for the source at a place among the input's.
struct Stored {
    /// The name of their file.
    origin: Arc<str>,
    part: usize,
    block: Block,
}

/// Adds room for records of so many more bytes, in a step that is held in memory.
pub(super) fn reserve(reservation: &mut Reservation, bytes: usize, origin: &str) -> Result<()> {
    reservation.grow(STEP_COST * bytes).map_err(|error| error.at(origin))
}

impl LargeStep {
    /// `refusal` says that it does not fit.
    pub(super) fn new(refusal: Error, memory: &Memory) -> Self {
        Self { removals: Vec::new(), others: Vec::new(), rejected: Vec::new(), refusal, account: Account::open(memory) }
    }

    pub(super) fn add(&mut self, origin: &Arc<str>, part: usize, mut records: Records) {
        let stored = |records: Records| Stored {
            origin: origin.clone(),
            part,
            block: Block::write(&self.account, &encode(&records)),
        };
        self.rejected.extend(records.take_rejected().map(stored));
        let goes_first = |&row: &u32| records.diffs.get(row as usize).copied().is_some_and(is_removal);
        let (removals, others): (Vec<u32>, Vec<u32>) = (0..records.batch.len() as u32).partition(goes_first);
        for (rows, list) in [(removals, &mut self.removals), (others, &mut self.others)] {
            if !rows.is_empty() {
                list.push(stored(Records { transactions: vec![Some(0); rows.len()], ..records.take(&rows) }));
            }
        }
    }

    /// The last moves the `marks`. Reading one may abort.
    pub(super) fn into_batches(self, marks: Marks) -> Batches {
        let batch = |Stored { origin, part, block }, marks| InputBatch::of(origin, part, decode(&block.read()), marks);
        let rejected = self.rejected.into_iter().map(move |stored| batch(stored, Marks::new()));
        let count = self.removals.len() + self.others.len();
        let portion = move |(index, stored)| match index {
            _ if index + 1 == count => InputBatch { portion: Portion::Last, ..batch(stored, marks.clone()) },
            0 => InputBatch { portion: Portion::First(self.refusal.clone()), ..batch(stored, Marks::new()) },
            _ => InputBatch { portion: Portion::Middle, ..batch(stored, Marks::new()) },
        };
        Box::new(rejected.chain(self.removals.into_iter().chain(self.others).enumerate().map(portion)))
    }
}
