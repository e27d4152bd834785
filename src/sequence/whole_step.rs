//! A step that is read to its end before any of it is given, such as a snapshot.

use std::mem::take;
use std::sync::Arc;

use super::large_step::{Batches, LargeStep, reserve};
use super::{InputBatch, Portion};
use crate::connect::Marks;
use crate::runtime::Records;
use crate::spill::{Memory, Reservation};

pub(super) struct WholeStep {
    /// Each with the name of its file, and the place of its source among the input's.
    blocks: Vec<(Arc<str>, usize, Records)>,
    memory: Memory,
    reservation: Reservation,
    /// It has them instead, once they are too many.
    large: Option<LargeStep>,
}

impl WholeStep {
    pub(super) fn new(memory: &Memory) -> Self {
        Self { blocks: Vec::new(), memory: memory.clone(), reservation: Reservation::new(memory), large: None }
    }

    /// Writing to disk may abort.
    pub(super) fn add(&mut self, origin: &Arc<str>, part: usize, records: Records) {
        if self.large.is_none()
            && let Err(refusal) = reserve(&mut self.reservation, records.bytes(), origin)
        {
            self.large = Some(LargeStep::new(refusal, &self.memory));
            self.reservation.release();
        }
        self.blocks.push((origin.clone(), part, records));
        if let Some(step) = &mut self.large {
            self.blocks.drain(..).for_each(|(origin, part, records)| step.add(&origin, part, records));
        }
    }

    /// The step moves the `marks`.
    pub(super) fn into_batches(mut self, mut marks: Marks) -> Batches {
        if let Some(step) = self.large {
            return step.into_batches(marks);
        }
        // Unreadable records go first, so that one which stops the run leaves the table as it was.
        let mut batches = Vec::new();
        for (origin, part, records) in &mut self.blocks {
            batches
                .extend(records.take_rejected().map(|only| InputBatch::of(origin.clone(), *part, only, Marks::new())));
        }

        self.blocks.retain(|(_, _, records)| !records.batch.is_empty());
        for (origin, part, mut records) in self.blocks {
            records.transactions = vec![Some(0); records.batch.len()];
            // The step is taken whole, so its first batch can move the marks.
            batches
                .push(InputBatch { portion: Portion::Open, ..InputBatch::of(origin, part, records, take(&mut marks)) });
        }
        batches.push(InputBatch { portion: Portion::Whole, ..InputBatch::moving(marks) });
        Box::new(batches.into_iter())
    }
}
