//! A state directory that is being written: what goes into the log, and when a checkpoint replaces it.

use std::io;
use std::mem::take;
use std::sync::Arc;

use super::checkpoint::Checkpoint;
use super::directory::{Directory, write_failure};
use super::log::Note;
use super::log_writer::{LogWriter, Receipt};
use super::state_keeper::{Sealed, StateKeeper};
use crate::Result;
use crate::connect::Marks;
use crate::connect::set_mark;
use crate::sequence::{Resumption, Sequenced};
use crate::sql::CatalogChange;

/// While running, the log may grow to this size.
const MAX_LOG_BYTES: u64 = 24 << 20;
/// At the end of a run, a log below this size is not worth a checkpoint.
const MIN_FINAL_LOG_BYTES: u64 = 64 << 10;

/// The mark that says how many records there had been when the input was closed.
const CLOSED: &str = "closed";
/// The mark of an input whose end has closed windows. A checkpoint would restore them open, so none is taken after it.
pub(super) const WINDOWS_CLOSED: &str = "windows closed";
/// The mark that says whether any view had failed.
pub(super) const FAILED_VIEWS: &str = "failed views";

pub(crate) struct Journal {
    /// These two stop before the directory is unlocked.
    log: LogWriter,
    keeper: StateKeeper,
    directory: Arc<Directory>,
    history: History,
    /// What the next entry will carry.
    unlogged_marks: Marks,
    unlogged_change: Option<CatalogChange>,
    schedule: Schedule,
    /// Whether a merge of state files was under way at the last checkpoint.
    is_merging: bool,
}

/// What a checkpoint would hold now, besides state.
pub(super) struct History {
    pub(super) run: String,
    pub(super) generation: u64,
    pub(super) marks: Marks,
    pub(super) catalog: CatalogChange,
}

/// When to take a checkpoint.
struct Schedule {
    /// After this many commits. With none, the size of the log decides.
    every: Option<u64>,
    /// The first commit after the last checkpoint.
    first_commit: u64,
    is_due: bool,
    /// Whatever the size.
    is_urgent: bool,
    is_held: bool,
}

impl Journal {
    /// `first_commit` is the first that the log holds.
    pub(super) fn new(
        directory: Arc<Directory>,
        log: LogWriter,
        keeper: StateKeeper,
        history: History,
        first_commit: u64,
        checkpoint_every: Option<u64>,
    ) -> Self {
        let schedule =
            Schedule { every: checkpoint_every, first_commit, is_due: false, is_urgent: false, is_held: false };
        Self {
            log,
            keeper,
            directory,
            history,
            unlogged_marks: Marks::new(),
            unlogged_change: None,
            schedule,
            is_merging: false,
        }
    }

    pub(crate) fn marks(&self) -> &Marks {
        &self.history.marks
    }

    /// Sets a mark, which becomes durable with the next entry.
    pub(crate) fn mark(&mut self, name: String, value: String) {
        if self.history.marks.get(&name) != Some(&value) {
            set_mark(&mut self.history.marks, name.clone(), value.clone());
            self.unlogged_marks.insert(name, value);
        }
    }

    /// Notes that the input ends after this many records. False if an earlier process has ended it there already.
    pub(crate) fn mark_closed(&mut self, records: u64, has_windows: bool) -> bool {
        let records = records.to_string();
        if self.marks().get(CLOSED) == Some(&records) {
            return false;
        }
        self.mark(CLOSED.to_owned(), records);
        if has_windows {
            self.mark(WINDOWS_CLOSED.to_owned(), String::new());
        }
        true
    }

    /// Notes a change to the catalog, which becomes durable with the next round.
    pub(crate) fn record(&mut self, change: &CatalogChange) {
        self.history.catalog.absorb(change);
        self.unlogged_change.get_or_insert_default().absorb(change);
    }

    /// Logs a round, after which the sequence stands at `sequence`.
    pub(crate) fn append(&mut self, round: Sequenced, sequence: Resumption) -> Receipt {
        let note = Note::new(take(&mut self.unlogged_marks), sequence);
        self.log.append(note, self.unlogged_change.take(), Some(round))
    }

    /// Logs a round that is void unless the next entry is logged too.
    pub(crate) fn append_continued(&mut self, round: Sequenced, sequence: Resumption) -> Receipt {
        let note = Note { is_continued: true, ..Note::new(take(&mut self.unlogged_marks), sequence) };
        self.log.append(note, self.unlogged_change.take(), Some(round))
    }

    /// Makes the marks durable, if any has moved since the last round, and any change that needs no round.
    pub(crate) fn flush_marks(&mut self, sequence: Resumption) -> Result<()> {
        if self.unlogged_marks.is_empty() && self.unlogged_change.is_none() {
            return Ok(());
        }
        self.log.append(Note::new(take(&mut self.unlogged_marks), sequence), self.unlogged_change.take(), None).wait()
    }

    /// Notes which views have failed. With `needs_log`, one of them could not be tried again from a checkpoint.
    pub(crate) fn note_failures(&mut self, has_any: bool, needs_log: bool) {
        // Until a checkpoint, every restart would run into a failure again.
        self.schedule.is_urgent |= has_any;
        self.schedule.is_held = needs_log;
        if has_any || self.marks().contains_key(FAILED_VIEWS) {
            self.mark(FAILED_VIEWS.to_owned(), has_any.to_string());
        }
    }

    /// Works out whether a checkpoint is due, after a round.
    pub(crate) fn review(&mut self, open_commit: u64) {
        self.schedule.is_due = match self.schedule.every {
            Some(commits) => open_commit - self.schedule.first_commit >= commits.max(1),
            None => self.log.weight() >= MAX_LOG_BYTES,
        };
    }

    pub(crate) fn is_checkpoint_due(&self) -> bool {
        (self.schedule.is_due || self.schedule.is_urgent) && self.allows_checkpoints()
    }

    pub(crate) fn is_merging(&self) -> bool {
        self.is_merging
    }

    /// At the end of a run, whether a checkpoint would spare the next much of its work.
    pub(crate) fn is_last_checkpoint_due(&self) -> bool {
        let is_worth_it = self.log.weight() > MIN_FINAL_LOG_BYTES || self.is_merging;
        self.allows_checkpoints() && (self.schedule.is_urgent || is_worth_it)
    }

    /// Replaces the checkpoint, and starts an empty log. Every entry must have had its receipt, and every change to
    /// saved state must be in its queue.
    pub(crate) fn checkpoint(&mut self, sequence: Resumption, is_last: bool) -> Result<()> {
        let Sealed { files, mut replaced, is_merging } = self.keeper.seal(is_last)?;
        self.is_merging = is_merging;
        self.schedule.first_commit = sequence.commit;
        self.schedule.is_due = false;
        self.schedule.is_urgent = false;
        self.unlogged_marks.clear();
        self.unlogged_change = None;

        let History { run, marks, catalog, .. } = &self.history;
        let checkpoint = Checkpoint::new(run.clone(), Note::new(marks.clone(), sequence), catalog.clone(), files);
        replaced.push(self.directory.log_path(self.history.generation));
        self.start_generation(&checkpoint).map_err(|cause| write_failure(&self.directory.path, cause))?;
        self.keeper.remove(replaced);
        Ok(())
    }

    fn start_generation(&mut self, checkpoint: &Checkpoint) -> io::Result<()> {
        self.history.generation += 1;
        let generation = self.history.generation;
        let log = self.directory.create_log(generation)?;
        self.directory.switch_to(generation, &log, |file| checkpoint.write(file))?;
        self.log.switch_to(log);
        Ok(())
    }

    fn allows_checkpoints(&self) -> bool {
        !self.schedule.is_held && !self.marks().contains_key(WINDOWS_CLOSED)
    }
}
