//! A state directory that is being written: what goes into the log, and when a checkpoint replaces it.

use std::io;
use std::mem::take;

use super::checkpoint::Checkpoint;
use super::directory::{Directory, write_failure};
use super::log::Note;
use super::log_writer::{LogWriter, Receipt};
use crate::Result;
use crate::render::SavedState;
use crate::sequence::{Marks, Resumption, Sequenced};
use crate::sql::CatalogChange;

/// While running, the log may grow to this many times the state, and to this size whatever the state.
const LOG_TO_STATE: u64 = 3;
const MIN_LOG_BYTES: u64 = 24 << 20;
/// At the end of a run, a log below this size is not worth a checkpoint.
const MIN_FINAL_LOG_BYTES: u64 = 64 << 10;

/// The mark that says how many records there had been when the input was closed.
const CLOSED: &str = "closed";
/// The mark of an input whose end has closed windows. A checkpoint would restore them open, so none is taken after it.
pub(super) const WINDOWS_CLOSED: &str = "windows closed";

pub(crate) struct Journal {
    /// It stops before the directory is unlocked.
    log: LogWriter,
    directory: Directory,
    history: History,
    /// What the next entry will carry.
    unlogged_marks: Marks,
    unlogged_change: Option<CatalogChange>,
    schedule: Schedule,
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
    /// After this many commits. With none, the sizes of the log and the state decide.
    every: Option<u64>,
    /// The first commit after the last checkpoint.
    first_commit: u64,
    /// The log's weight at which to look at the state's size again.
    next_look: u64,
    is_due: bool,
}

impl Journal {
    /// `first_commit` is the first that the log holds.
    pub(super) fn new(
        directory: Directory,
        log: LogWriter,
        history: History,
        first_commit: u64,
        checkpoint_every: Option<u64>,
    ) -> Self {
        let schedule = Schedule { every: checkpoint_every, first_commit, next_look: MIN_LOG_BYTES, is_due: false };
        Self { log, directory, history, unlogged_marks: Marks::new(), unlogged_change: None, schedule }
    }

    pub(crate) fn marks(&self) -> &Marks {
        &self.history.marks
    }

    /// Sets a mark, which becomes durable with the next entry.
    pub(crate) fn mark(&mut self, name: String, value: String) {
        if self.history.marks.get(&name) != Some(&value) {
            self.history.marks.insert(name.clone(), value.clone());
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
        self.history.catalog.advance(change);
        self.unlogged_change.get_or_insert_default().absorb(change);
    }

    /// Logs a round, after which the sequence stands at `sequence`.
    pub(crate) fn append(&mut self, round: Sequenced, sequence: Resumption) -> Receipt {
        let note = Note { marks: take(&mut self.unlogged_marks), sequence };
        self.log.append(note, self.unlogged_change.take(), Some(round))
    }

    /// Makes the marks durable, if any has moved since the last round.
    pub(crate) fn flush_marks(&mut self, sequence: Resumption) -> Result<()> {
        if self.unlogged_marks.is_empty() {
            return Ok(());
        }
        self.log.append(Note { marks: take(&mut self.unlogged_marks), sequence }, None, None).wait()
    }

    /// Works out whether a checkpoint is due, after a round. The state's size is asked for only now and then.
    pub(crate) fn review(&mut self, open_commit: u64, state_bytes: impl FnOnce() -> u64) {
        let schedule = &mut self.schedule;
        if let Some(commits) = schedule.every {
            schedule.is_due = open_commit - schedule.first_commit >= commits.max(1);
        } else {
            let weight = self.log.weight();
            if weight >= schedule.next_look {
                schedule.next_look = MIN_LOG_BYTES.max(LOG_TO_STATE * state_bytes());
            }
            schedule.is_due = weight >= schedule.next_look;
        }
    }

    pub(crate) fn is_checkpoint_due(&self) -> bool {
        self.schedule.is_due && self.allows_checkpoints()
    }

    /// At the end of a run, whether a checkpoint would spare the next much of its work.
    pub(crate) fn is_last_checkpoint_due(&self, state_bytes: impl FnOnce() -> u64) -> bool {
        let weight = self.log.weight();
        self.allows_checkpoints() && weight > MIN_FINAL_LOG_BYTES && weight > state_bytes()
    }

    /// Replaces the checkpoint, and starts an empty log. Every entry must have had its receipt.
    pub(crate) fn checkpoint(&mut self, sequence: Resumption, state: Vec<SavedState>) -> Result<()> {
        self.schedule.first_commit = sequence.commit;
        self.schedule.is_due = false;
        self.unlogged_marks.clear();

        let History { run, marks, catalog, .. } = &self.history;
        let checkpoint = Checkpoint::new(run.clone(), Note { marks: marks.clone(), sequence }, catalog.clone(), state);
        self.start_generation(&checkpoint).map_err(|cause| write_failure(&self.directory.path, &cause))
    }

    fn start_generation(&mut self, checkpoint: &Checkpoint) -> io::Result<()> {
        self.history.generation += 1;
        let generation = self.history.generation;
        let log = self.directory.create_log(generation)?;
        self.directory.switch_to(generation, &log, |file| checkpoint.write(file))?;
        self.log.switch_to(log);
        self.directory.remove_leftovers(generation)
    }

    fn allows_checkpoints(&self) -> bool {
        !self.marks().contains_key(WINDOWS_CLOSED)
    }
}
