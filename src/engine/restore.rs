//! Loading a checkpoint's state, in silent steps that stand for its last commit.

use std::mem::take;

use super::mailbox::Purpose;
use super::pipeline::Pipeline;
use super::seeds::PART_BYTES;
use crate::Result;
use crate::render::{Feed, SavedState, bytes_of};
use crate::runtime::{Round, Step};
use crate::sequence::{Resumption, Sequenced};

pub(super) struct Restore {
    saved_at: Resumption,
    step: Step,
    feeds: Vec<Feed>,
    bytes: usize,
}

impl Restore {
    pub(super) fn new(saved_at: Resumption) -> Self {
        Self { saved_at, step: 0, feeds: Vec::new(), bytes: 0 }
    }

    pub(super) fn add(&mut self, state: SavedState, pipeline: &mut Pipeline) -> Result<()> {
        // It has only the steps before the checkpoint's, and needs two of them to finish.
        if self.bytes >= PART_BYTES && self.step + 2 < self.saved_at.next_step {
            // Stream time comes only with the last part, so that no window closes before it is whole.
            let round = Round { now: self.saved_at.now, ..Round::default() };
            self.send(round, pipeline)?;
        }
        self.bytes += bytes_of(&state.entries);
        self.feeds.push(Feed::Restore(state));
        Ok(())
    }

    pub(super) fn finish(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        if self.saved_at.commit > 0 {
            self.send(Round { commit_ends: vec![self.step + 1], ..self.saved_at.blank_round() }, pipeline)?;
            // Stored events are ordered by the numbers of their records, so the numbering goes on where it was.
            let skipped = Round { start: self.step, end: self.saved_at.next_step, ..self.saved_at.blank_round() };
            pipeline.send(Sequenced { round: skipped, ..Sequenced::default() }, Purpose::Restore)?;
        }
        pipeline.compute().record()
    }

    fn send(&mut self, round: Round, pipeline: &mut Pipeline) -> Result<()> {
        let round = Round { start: self.step, end: self.step + 1, silent: Some(self.step), ..round };
        self.step += 1;
        self.bytes = 0;
        let first_commit = self.saved_at.commit - 1;
        pipeline.send(
            Sequenced { round, feeds: take(&mut self.feeds), first_commit, ..Sequenced::default() },
            Purpose::Restore,
        )
    }
}
