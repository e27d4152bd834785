//! The writer and its state directory: recovery, marks and checkpoints.

use super::Writer;
use crate::Result;
use crate::connect::Marks;
use crate::durable::{Journal, Recovered, Recovery};
use crate::engine::delivery::lock;
use crate::engine::mailbox::Purpose;
use crate::engine::restore::Restore;
use crate::plan::RelationId;
use crate::render::{OperatorDelta, Saving};

impl Writer {
    /// Loads the checkpoint, and sends the log's rounds through the workers again.
    pub(in crate::engine) fn recover(&mut self, recovery: Recovery, checkpoint_every: Option<u64>) -> Result<()> {
        let sequence = recovery.sequence().clone();
        let mut restore = Restore::new(recovery.saved_at().clone());
        let journal = recovery.replay(checkpoint_every, &self.memory(), |recovered| match recovered {
            Recovered::Catalog(change) => {
                self.pipeline.drain()?;
                self.reap()?;
                self.install(&change)
            }
            Recovered::State(state) => restore.add(state, &mut self.pipeline),
            Recovered::Restored => restore.finish(&mut self.pipeline),
            Recovered::Round(round) => {
                self.reap()?;
                self.pipeline.send(*round, Purpose::Repeat)
            }
        })?;
        self.pipeline.drain()?;
        self.reap()?;
        if sequence.next_step > 0 {
            self.sequencer.resume(&sequence);
        }
        self.journal = Some(journal);
        self.note_failures();
        Ok(())
    }

    /// `None` if there is no durable state.
    pub(in crate::engine) fn marks(&self) -> Option<Marks> {
        self.journal.as_ref().map(|journal| journal.marks().clone())
    }

    /// Sets a mark, which becomes durable with the next round.
    pub(in crate::engine) fn mark(&mut self, name: &str, value: &str) {
        if let Some(journal) = &mut self.journal {
            journal.mark(name.to_owned(), value.to_owned());
        }
    }

    /// Makes the outputs durable, and notes how far they have come.
    pub(in crate::engine) fn mark_outputs(&mut self) -> Result<()> {
        if let (Some(journal), Some(listener)) = (&mut self.journal, &self.listener) {
            for (output, position) in lock(listener)?.sync()? {
                journal.mark(output, position);
            }
        }
        Ok(())
    }

    /// Makes every step so far and the outputs' positions durable, so that a restart need not repeat any output.
    pub(in crate::engine) fn flush(&mut self) -> Result<()> {
        self.drain()?;
        self.mark_outputs()?;
        let Some(journal) = &mut self.journal else { return Ok(()) };
        journal.flush_marks(self.sequencer.resumption()).map_err(|error| self.fail(error))
    }

    /// Ends a run, with a checkpoint if that would spare the next much of its work.
    pub(in crate::engine) fn shut_down(&mut self) -> Result<()> {
        self.flush()?;
        let Some(journal) = &self.journal else { return Ok(()) };
        if !self.sequencer.has_open_steps() && journal.is_last_checkpoint_due() {
            self.checkpoint(true).map_err(|error| self.fail(error))?;
        }
        Ok(())
    }

    /// Ends the run of an engine that no replay drives, if a merge of state files would be lost otherwise.
    pub(in crate::engine) fn finish_merge(&mut self) -> Result<()> {
        let is_merging = self.journal.as_ref().is_some_and(Journal::is_merging);
        if is_merging && self.listener.is_none() { self.shut_down() } else { Ok(()) }
    }

    /// After a round.
    pub(super) fn checkpoint_if_due(&mut self) -> Result<()> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        journal.review(self.sequencer.open_commit());
        if !journal.is_checkpoint_due() || self.sequencer.has_open_steps() {
            return Ok(());
        }
        // A view that fails in the rounds in flight may need the log.
        self.pipeline.drain()?;
        self.reap()?;
        if self.journal.as_ref().is_some_and(|journal| journal.is_checkpoint_due()) {
            self.checkpoint(false).map_err(|error| self.fail(error))?;
        }
        Ok(())
    }

    /// A restart tries failed views again. One that has history or outputs can catch up only from the log.
    pub(super) fn note_failures(&mut self) {
        let Some(journal) = &mut self.journal else { return };
        let needs_log = self.views.failed().any(|view| {
            let relation = &view.entry.relation;
            relation.is_stream() || view.plan.reads_streams() || self.views.demand.watches(relation)
        });
        journal.note_failures(self.views.failed().next().is_some(), needs_log);
    }

    /// The state of some relations, between two commits.
    pub(super) fn save(&mut self, relations: &[RelationId]) -> Result<Vec<OperatorDelta>> {
        if relations.is_empty() {
            return Ok(Vec::new());
        }
        let empty = self.sequencer.finish_round();
        if let Some(journal) = &mut self.journal {
            // The log has every step. Nothing rests on this one until a later one is durable.
            journal.append(empty.clone(), self.sequencer.resumption());
        }
        self.pipeline.save(empty, Saving::Relations(relations.to_vec()))
    }

    fn checkpoint(&mut self, is_last: bool) -> Result<()> {
        self.pipeline.save(self.sequencer.finish_round(), Saving::Changes)?;
        self.mark_outputs()?;
        match &mut self.journal {
            Some(journal) => journal.checkpoint(self.sequencer.resumption(), is_last),
            None => Ok(()),
        }
    }
}
