//! The one place where steps enter. It keeps the sequencer, the log and the workers in step with one another.

mod clock;
mod definitions;
mod durability;
mod subscriptions;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(super) use definitions::Asker;

use super::alarm::Alarm;
use super::claims::Claims;
use super::delivery::Listener;
use super::mailbox::Purpose;
use super::overlay::{Overlay, check_unique};
use super::pipeline::Pipeline;
use super::quiet::Quiet;
use super::records::for_successor;
use super::stretch::Stretch;
use super::views::Views;
use crate::durable::Journal;
use crate::plan::RelationId;
use crate::sequence::{Filled, Merge, Sequencer, Written, net_copies, too_far_ahead};
use crate::setting::MEMORY_LIMIT;
use crate::spill::Memory;
use crate::store::Store;
use crate::{Error, ErrorKind, Result};

/// A write of fewer rows fits a round.
const LEAST_DIVIDED_ROWS: usize = 1 << 16;

/// A name and a value, which become durable with a step.
pub(super) type Mark = (String, String);

pub(super) struct Writer {
    sequencer: Sequencer,
    views: Views,
    pipeline: Pipeline,
    /// `None` if there is no durable state.
    journal: Option<Journal>,
    /// Asked how far the outputs have come.
    listener: Option<Listener>,
    store: Store,
    /// The source tables as they will be once every step has settled, if a statement has needed that.
    overlay: Option<Overlay>,
    /// The sources whose `PATH` is still to be read, which is left until something needs their rows.
    unread_files: BTreeSet<RelationId>,
    claims: Claims,
    quiet: Quiet,
    /// It hears of records as they are sequenced, since those of an open commit make no round until the clock ends it.
    alarm: Arc<Alarm>,
    stretch: Stretch,
}

impl Writer {
    pub(super) fn new(
        sequencer: Sequencer,
        views: Views,
        pipeline: Pipeline,
        store: Store,
        listener: Option<Listener>,
        alarm: Arc<Alarm>,
    ) -> Self {
        Self {
            sequencer,
            views,
            pipeline,
            journal: None,
            stretch: Stretch::new(store.snapshot().memory()),
            listener,
            store,
            overlay: None,
            unread_files: BTreeSet::new(),
            claims: Claims::default(),
            quiet: Quiet::default(),
            alarm,
        }
    }

    pub(super) fn sequencer(&self) -> &Sequencer {
        &self.sequencer
    }

    pub(super) fn views(&self) -> &Views {
        &self.views
    }

    pub(super) fn memory(&self) -> Memory {
        self.store.snapshot().memory().clone()
    }

    pub(super) fn commit_every(&mut self, steps: u64) {
        self.sequencer.commit_every(steps);
    }

    /// As [`Sequencer::end_round_at`].
    pub(super) fn end_round_at(&mut self, steps: u64) {
        self.sequencer.end_round_at(steps);
    }

    /// Takes what the inputs have ready, up to the end of a round, or with `one_commit` of a commit.
    pub(super) fn fill(&mut self, merge: &mut Merge, one_commit: bool) -> Result<Filled> {
        if !self.sequencer.has_round() {
            self.views.note_ends(merge, self.pipeline.compute())?;
        }
        merge.revise(self.views.catalog())?;
        let room = self.pipeline.progress().check_room();
        let records = self.sequencer.records();
        // A checkpoint can be taken only where a round ends with a commit.
        let awaits_checkpoint = self.journal.as_ref().is_some_and(Journal::is_checkpoint_due);
        let mut filled = merge.fill(&mut self.sequencer, one_commit || awaits_checkpoint);
        self.note_positions(merge);
        if matches!(filled, Ok(Filled::LargeStep)) && room.is_ok() {
            filled = self.take_large_step(merge).map(|()| Filled::Full);
        }
        let has_records = self.sequencer.records() > records;
        if has_records {
            self.alarm.note_news();
        }

        let filled = filled?;
        self.fail_sources(merge.take_failures())?;
        if has_records || filled == Filled::LargeStep {
            room?;
        }
        self.quiet.is_behind = matches!(filled, Filled::Full | Filled::Pending);
        if filled == Filled::Full {
            self.submit()?;
        }
        Ok(filled)
    }

    fn note_positions(&mut self, merge: &mut Merge) {
        let positions = merge.take_positions(self.journal.is_some());
        if let Some(journal) = &mut self.journal {
            positions.into_iter().for_each(|(input, position)| journal.mark(input, position));
        }
        self.pipeline.progress().set_unread_bytes(merge.unread_bytes());
    }

    /// Fails sources that can be fed no longer, with their views, once all that they did get is visible.
    fn fail_sources(&mut self, causes: Vec<(RelationId, Error)>) -> Result<()> {
        if causes.is_empty() {
            return Ok(());
        }
        self.settle()?;
        self.pipeline.fail(causes);
        self.submit_round()?;
        self.drain()
    }

    /// Takes it in portions, where no view can tell. They are in one commit, and count in the log only with the last.
    fn take_large_step(&mut self, merge: &mut Merge) -> Result<()> {
        let Some((sources, refusal)) = merge.large_step() else { return Ok(()) };
        if let Some(relation) = self.views.first_to_see_steps(sources) {
            let hint = format!("raise {MEMORY_LIMIT}: {} must take a transaction all at once", relation.name);
            return Err(refusal.with_hint(hint));
        }
        self.submit()?;
        self.sequencer.begin_dividing();
        loop {
            // Nothing may be committed after only some of the portions.
            merge.fill_portions(&mut self.sequencer).map_err(|error| self.fail(error))?;
            if !self.sequencer.is_dividing() {
                self.note_positions(merge);
                return Ok(());
            }
            self.submit_round().map_err(|error| self.fail(error))?;
        }
    }

    /// Takes a step, and gives the number of its commit. `overlay` has the tables after it, if they were worked out.
    ///
    /// The `bookmark` is durable exactly if the step is.
    pub(super) fn write(
        &mut self,
        writes: Vec<Written>,
        overlay: Option<Overlay>,
        bookmark: Option<Mark>,
    ) -> Result<u64> {
        let writes = writes
            .into_iter()
            .map(|written| for_successor(written, self.views.catalog()))
            .collect::<Result<Vec<_>>>()?;
        self.check_writes(&writes)?;
        let overlay = self.checked_for_duplicates(&writes, overlay)?;
        self.take_step(writes, overlay, bookmark)
    }

    /// Gives the tables after the writes, if they had to be worked out. Those that readers do not keep are left to the
    /// workers, which check all records.
    fn checked_for_duplicates(&mut self, writes: &[Written], overlay: Option<Overlay>) -> Result<Option<Overlay>> {
        let constrained = writes.iter().map(|written| &written.relation).filter(|table| table.has_unique());
        let kept: Vec<_> =
            constrained.map(|table| table.id).filter(|&id| self.store.snapshot().has_table(id)).collect();
        if kept.is_empty() {
            return Ok(overlay);
        }
        let overlay = match overlay {
            Some(overlay) => overlay,
            None => {
                let mut overlay = self.current_tables(&kept)?;
                writes.iter().for_each(|written| overlay.apply(written));
                overlay
            }
        };
        writes.iter().try_for_each(|written| check_unique(overlay.tables(), written))?;
        Ok(Some(overlay))
    }

    /// Refuses new rows while state is past its limit, and events that would make all later ones late.
    fn check_writes(&mut self, writes: &[Written]) -> Result<()> {
        let adds_rows = |written: &Written| written.rows.diffs().any(|diff| diff > 0);
        if writes.iter().any(adds_rows) && self.pipeline.progress().check_room().is_err() {
            // Deletions that are on their way may have made room.
            self.settle()?;
            self.pipeline.progress().check_room()?;
        }
        for Written { relation, rows } in writes {
            let Some(latest) = rows.times().max() else { continue };
            let limit = |sequencer: &Sequencer| sequencer.times().limit(relation.origin);
            if latest > limit(&self.sequencer) {
                self.sequencer.read_clock();
            }
            if latest > limit(&self.sequencer) {
                return Err(Error::new(ErrorKind::Data, too_far_ahead(relation, latest)));
            }
        }
        Ok(())
    }

    fn take_step(&mut self, mut writes: Vec<Written>, overlay: Option<Overlay>, bookmark: Option<Mark>) -> Result<u64> {
        let overlay = overlay.or_else(|| self.overlay_with(&writes));
        self.overlay = overlay.and_then(|overlay| overlay.after_step(&writes));

        let commit = self.sequencer.open_commit();
        net_copies(&mut writes);
        if self.may_divide(&writes) {
            self.write_in_portions(writes)?;
        } else {
            self.sequencer.write(writes);
        }
        self.alarm.note_news();
        if let (Some(journal), Some((name, value))) = (&mut self.journal, bookmark) {
            journal.mark(name, value);
        }
        if self.sequencer.room() == 0 {
            self.submit()?;
        }
        Ok(commit)
    }

    fn may_divide(&self, writes: &[Written]) -> bool {
        writes.iter().map(|written| written.rows.len()).sum::<usize>() >= LEAST_DIVIDED_ROWS
            && self.views.first_to_see_steps(writes.iter().map(|written| written.relation.id).collect()).is_none()
    }

    /// One step would pass through one worker, and in one round. Portions are shared out, as a file's records are.
    fn write_in_portions(&mut self, writes: Vec<Written>) -> Result<()> {
        self.submit()?;
        self.sequencer.begin_dividing();
        let mut pieces = writes.into_iter().flat_map(Written::into_pieces).peekable();
        while let Some(piece) = pieces.next() {
            self.sequencer.write_portion(piece, pieces.peek().is_none());
            if self.sequencer.is_dividing() && self.sequencer.room() == 0 {
                // Nothing may be committed after only some of the portions.
                self.submit_round().map_err(|error| self.fail(error))?;
            }
        }
        Ok(())
    }

    /// Adds the step that ends the input, unless an earlier process has ended it at the same record.
    pub(super) fn close_input(&mut self, has_windows: bool) {
        let records = self.sequencer.records();
        if self.journal.as_mut().is_none_or(|journal| journal.mark_closed(records, has_windows)) {
            self.sequencer.close();
        }
    }

    /// Sends the steps so far to the workers. It blocks only while too many rounds are in flight.
    pub(super) fn submit(&mut self) -> Result<()> {
        if self.sequencer.has_round() { self.submit_round() } else { Ok(()) }
    }

    /// Sends the steps so far to the workers, and waits for them. The open commit stays open.
    pub(super) fn drain(&mut self) -> Result<()> {
        self.submit()?;
        self.pipeline.drain()?;
        self.reap()
    }

    /// Ends the open commit, and sends it off.
    pub(super) fn end_commit(&mut self) -> Result<()> {
        self.sequencer.end_commit();
        self.submit()?;
        self.drop_unheard()
    }

    /// Ends the open commit, and waits until it is visible.
    pub(super) fn settle(&mut self) -> Result<()> {
        self.end_commit()?;
        self.drain()
    }

    /// Whether every step is visible.
    pub(super) fn is_settled(&self) -> bool {
        !self.sequencer.has_open_steps() && !self.sequencer.has_round() && self.pipeline.is_drained()
    }

    /// The tables after every step so far, for a statement that reads these. Where the writer knows them already, no
    /// commit has to end, and so updates from many sessions share one.
    pub(super) fn current_tables(&mut self, reads: &[RelationId]) -> Result<Overlay> {
        let steps = self.sequencer.steps_taken();
        if !self.is_settled() {
            match &self.overlay {
                Some(overlay) if overlay.steps() == steps && self.views.catalog().are_sources(reads) => {
                    return Ok(overlay.clone());
                }
                _ => self.settle()?,
            }
        }
        Ok(Overlay::new(self.store.snapshot(), steps))
    }

    /// Has the operators look for their largest groups, which they do in a round.
    pub(super) fn find_largest_groups(&mut self) -> Result<()> {
        self.settle()?;
        self.pipeline.compute().find_largest_groups()?;
        self.submit_round()?;
        self.pipeline.drain()
    }

    /// The writer's own overlay with these writes too, if it is still current and still of use.
    fn overlay_with(&mut self, writes: &[Written]) -> Option<Overlay> {
        let overlay = self.overlay.take()?;
        if overlay.steps() != self.sequencer.steps_taken() || self.is_settled() {
            return None;
        }
        overlay.with(writes)
    }

    fn submit_round(&mut self) -> Result<()> {
        self.reap()?;
        self.store.snapshot().check().map_err(|error| self.fail(error))?;
        let mut round = self.sequencer.finish_round();
        self.views.prune_times(&mut round.feeds);
        if self.stretch.factor() > 1 {
            // There is room for only one such round at the workers.
            self.pipeline.drain()?;
        }
        self.stretch.review(&round.feeds);
        self.sequencer.stretch_rounds(self.stretch.factor());
        let append = if self.sequencer.is_dividing() { Journal::append_continued } else { Journal::append };
        let receipt = self.journal.as_mut().map(|journal| append(journal, round.clone(), self.sequencer.resumption()));
        self.pipeline.send(round, Purpose::New(receipt))?;
        self.checkpoint_if_due()
    }

    /// Takes the views that have failed off the workers.
    pub(super) fn reap(&mut self) -> Result<()> {
        if !self.pipeline.progress().has_new_failures(self.views.catalog().failures()) {
            return Ok(());
        }
        self.pipeline.drain()?;
        if let Some(failures) = self.pipeline.progress().take_failures() {
            self.views.reap(failures, self.pipeline.compute())?;
            self.note_failures();
        }
        Ok(())
    }

    /// Gives up, when the workers or the state directory are no longer in step with the sequencer.
    fn fail(&self, error: Error) -> Error {
        self.pipeline.progress().fail(error)
    }
}
