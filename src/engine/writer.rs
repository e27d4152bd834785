//! The one place where steps enter. It keeps the sequencer, the log and the workers in step with one another.

use std::collections::BTreeSet;
use std::mem::take;
use std::sync::Arc;

use super::delivery::{Listener, lock};
use super::overlay::Overlay;
use super::pipeline::Pipeline;
use super::publisher::Purpose;
use super::views::{Views, is_session_query};
use crate::durable::{Journal, Recovered, Recovery};
use crate::plan::{Relation, RelationId};
use crate::render::{Feed, Watch};
use crate::sequence::{Filled, Marks, Merge, Sequencer, Written};
use crate::sql::{CatalogChange, Entry, Planned};
use crate::store::{Store, Subscription};
use crate::{Error, ErrorKind, Result};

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
}

/// Starting.
impl Writer {
    pub(super) fn new(
        sequencer: Sequencer,
        views: Views,
        pipeline: Pipeline,
        store: Store,
        listener: Option<Listener>,
    ) -> Self {
        Self {
            sequencer,
            views,
            pipeline,
            journal: None,
            listener,
            store,
            overlay: None,
            unread_files: BTreeSet::new(),
        }
    }

    /// Loads the checkpoint, and sends the log's rounds through the workers again.
    pub(super) fn recover(&mut self, recovery: Recovery, checkpoint_every: Option<u64>) -> Result<()> {
        let sequence = recovery.sequence().clone();
        let journal = recovery.replay(checkpoint_every, |recovered| match recovered {
            Recovered::Catalog(change) => {
                self.pipeline.drain()?;
                self.install(&change)
            }
            Recovered::State(state, saved_at) => self.pipeline.restore(state, &saved_at),
            Recovered::Round(round) => self.pipeline.send(*round, Purpose::Repeat),
        })?;
        self.pipeline.drain()?;
        if sequence.next_step > 0 {
            self.sequencer.resume(&sequence);
        }
        self.journal = Some(journal);
        Ok(())
    }

    /// Makes all that was recovered visible, and goes on with the sources' files, which may have grown.
    pub(super) fn open_to_sessions(&mut self) -> Result<()> {
        let entries: Vec<Arc<Entry>> = self.views.catalog().entries().cloned().collect();
        self.read_files_later(&entries);
        if self.sequencer.has_started() { self.settle() } else { Ok(()) }
    }
}

/// Steps and commits.
impl Writer {
    pub(super) fn sequencer(&self) -> &Sequencer {
        &self.sequencer
    }

    pub(super) fn commit_every(&mut self, steps: u64) {
        self.sequencer.commit_every(steps);
    }

    /// Takes what the inputs have ready, up to the end of a round, or with `one_commit` of a commit.
    pub(super) fn fill(&mut self, merge: &mut Merge, one_commit: bool) -> Result<Filled> {
        // A checkpoint can be taken only where a round ends with a commit.
        let awaits_checkpoint = self.journal.as_ref().is_some_and(Journal::is_checkpoint_due);
        let filled = merge.fill(&mut self.sequencer, one_commit || awaits_checkpoint);
        if let Some(journal) = &mut self.journal {
            for (input, position) in merge.positions() {
                journal.mark(input, position);
            }
        }
        self.pipeline.progress().set_unread_bytes(merge.unread_bytes());

        let filled = filled?;
        if filled == Filled::Full {
            self.submit()?;
        }
        Ok(filled)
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
        for written in &writes {
            self.check_target(&written.relation)?;
        }
        let overlay = overlay.or_else(|| self.overlay_with(&writes));
        self.overlay = overlay.and_then(|overlay| overlay.after_step(&writes));

        let commit = self.sequencer.open_commit();
        self.sequencer.write(writes);
        if let (Some(journal), Some((name, value))) = (&mut self.journal, bookmark) {
            journal.mark(name, value);
        }
        if self.sequencer.room() == 0 {
            self.submit()?;
        }
        Ok(commit)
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
        self.pipeline.drain()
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
        self.pipeline.drain()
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
        let mut overlay = self.overlay.take()?;
        if overlay.steps() != self.sequencer.steps_taken() || self.is_settled() {
            return None;
        }
        for written in writes {
            overlay.apply(written);
        }
        Some(overlay)
    }

    fn check_target(&self, target: &Arc<Relation>) -> Result<()> {
        match self.views.catalog().by_id(target.id) {
            Some(entry) if Arc::ptr_eq(&entry.relation, target) => Ok(()),
            _ => Err(Error::new(ErrorKind::UnknownRelation, format!("{} has been dropped or replaced", target.name))),
        }
    }

    fn submit_round(&mut self) -> Result<()> {
        let mut round = self.sequencer.finish_round();
        self.views.prune_times(&mut round.feeds);
        let receipt = self.journal.as_mut().map(|journal| {
            let mut logged = round.clone();
            logged.feeds.retain(|feed| !matches!(feed, Feed::Seed { view, .. } if is_session_query(*view)));
            journal.append(logged, self.sequencer.resumption())
        });
        self.pipeline.send(round, Purpose::New(receipt))?;

        let Some(journal) = &mut self.journal else { return Ok(()) };
        journal.review(self.sequencer.open_commit(), || self.pipeline.state_bytes());
        if journal.is_checkpoint_due() && !self.sequencer.has_open_steps() {
            self.checkpoint().map_err(|error| self.fail(error))?;
        }
        Ok(())
    }

    /// Gives up, when the workers or the state directory are no longer in step with the sequencer.
    fn fail(&self, error: Error) -> Error {
        self.pipeline.progress().fail(error)
    }
}

/// Relations and subscriptions.
impl Writer {
    pub(super) fn views(&self) -> &Views {
        &self.views
    }

    /// Carries out DDL, and gives what the user should know of it. Unless nothing has happened yet, that is a step, in
    /// which new views take in the current rows of their tables.
    pub(super) fn define(&mut self, change: &CatalogChange) -> Result<Vec<String>> {
        let notices = change.created.iter().filter_map(|view| self.missed_events(&view.entry)).collect();
        let is_a_step = self.sequencer.has_started();
        if is_a_step {
            self.settle()?;
        }
        let seeds = self.views.seeds(&change.created)?;

        if let Some(journal) = &mut self.journal {
            journal.record(change);
        }
        self.install(change).map_err(|error| self.fail(error))?;
        if is_a_step {
            self.sequencer.seed(seeds);
        }
        Ok(notices)
    }

    /// Starts a push query, which lasts as long as its subscription.
    pub(super) fn push_query(&mut self, view: Entry) -> Result<Subscription> {
        self.views.catalog().check_has(&view.reads)?;
        let planned = self.views.plan_push_query(view)?;
        let relation = planned.entry.relation.clone();
        self.settle()?;
        let seeds = self.views.seeds(std::slice::from_ref(&planned))?;

        self.views.install(planned.clone(), self.pipeline.compute()).map_err(|error| self.fail(error))?;
        self.shape_rounds_for(&[planned]);
        self.sequencer.seed(seeds);
        self.settle()?;
        self.views.note_subscribed(relation.id);
        Ok(self.store.subscribe(&relation))
    }

    pub(super) fn subscribe(&mut self, name: &str) -> Result<Subscription> {
        let relation = self.views.catalog().find(name)?.relation.clone();
        if self.views.is_unwatched(&relation) {
            self.settle()?;
            self.pipeline.compute().watch(relation.id, Watch::Commits)?;
            self.views.note_subscribed(relation.id);
        }
        Ok(self.store.subscribe(&relation))
    }

    /// Stops the work that was done for subscribers who have gone. No commit may be open.
    pub(super) fn drop_unheard(&mut self) -> Result<()> {
        for id in self.views.unheard() {
            self.pipeline.drain()?;
            self.views.unsubscribe(id, self.pipeline.compute())?;
            self.shape_rounds_for(&[]);
        }
        Ok(())
    }

    /// Notes those of these relations that name a file.
    pub(super) fn read_files_later<'a>(&mut self, entries: impl IntoIterator<Item = &'a Arc<Entry>>) {
        let with_files = entries.into_iter().filter(|entry| entry.properties.text("PATH").is_some());
        self.unread_files.extend(with_files.map(|entry| entry.relation.id));
    }

    /// The sources that were noted, less those that have been dropped since.
    pub(super) fn take_unread_files(&mut self) -> Vec<Arc<Entry>> {
        let unread = take(&mut self.unread_files);
        unread.into_iter().filter_map(|id| self.views.catalog().by_id(id).cloned()).collect()
    }

    fn install(&mut self, change: &CatalogChange) -> Result<()> {
        self.views.apply(change, self.pipeline.compute())?;
        self.shape_rounds_for(&change.created);
        self.pipeline.publish_with_next_commit(self.views.readers_catalog());
        self.overlay = None;
        Ok(())
    }

    /// Rounds carry the event times that new views need, and are as long as all the views allow.
    fn shape_rounds_for(&mut self, created: &[Planned]) {
        for source in created.iter().flat_map(|planned| planned.plan.timed_sources()) {
            self.sequencer.carry_times_of(source);
        }
        self.sequencer.allow_for_fan_out(self.views.fan_out());
    }

    /// Tells the user that a view, which is about to be added, sees only a stream's later events.
    fn missed_events(&self, view: &Entry) -> Option<String> {
        if !self.sequencer.has_records() {
            return None;
        }
        let begun = view.reads.iter().filter(|id| !self.unread_files.contains(id));
        let stream = begun.filter_map(|&id| self.views.catalog().by_id(id)).find(|read| read.relation.is_stream())?;
        Some(format!("{} sees only the events that come to {} from now on", view.relation.name, stream.relation.name))
    }
}

/// Durability.
impl Writer {
    /// `None` if there is no durable state.
    pub(super) fn marks(&self) -> Option<Marks> {
        self.journal.as_ref().map(|journal| journal.marks().clone())
    }

    /// Makes the outputs durable, and notes how far they have come.
    pub(super) fn mark_outputs(&mut self) -> Result<()> {
        if let (Some(journal), Some(listener)) = (&mut self.journal, &self.listener) {
            for (output, position) in lock(listener)?.sync()? {
                journal.mark(output, position);
            }
        }
        Ok(())
    }

    /// Makes every step so far and the outputs' positions durable, so that a restart need not repeat any output.
    pub(super) fn flush(&mut self) -> Result<()> {
        self.drain()?;
        self.mark_outputs()?;
        let Some(journal) = &mut self.journal else { return Ok(()) };
        journal.flush_marks(self.sequencer.resumption()).map_err(|error| self.fail(error))
    }

    /// Ends a run, with a checkpoint if that would spare the next much of its work.
    pub(super) fn shut_down(&mut self) -> Result<()> {
        self.flush()?;
        let Some(journal) = &self.journal else { return Ok(()) };
        if !self.sequencer.has_open_steps() && journal.is_last_checkpoint_due(|| self.pipeline.state_bytes()) {
            self.checkpoint().map_err(|error| self.fail(error))?;
        }
        Ok(())
    }

    fn checkpoint(&mut self) -> Result<()> {
        let state = self.pipeline.save(self.sequencer.finish_round())?;
        self.mark_outputs()?;
        match &mut self.journal {
            Some(journal) => journal.checkpoint(self.sequencer.resumption(), state),
            None => Ok(()),
        }
    }
}
