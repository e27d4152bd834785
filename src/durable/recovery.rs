//! Opening a state directory, and giving back what it holds.

use std::io;
use std::mem::take;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::census::Census;
use super::checkpoint::Checkpoint;
use super::directory::{Directory, OpenFile, new_run, write_failure};
use super::frame::{Frames, Header, damaged};
use super::journal::{FAILED_VIEWS, History, Journal, WINDOWS_CLOSED};
use super::live_state::for_each_live;
use super::log::{LogSummary, Note, for_each_entry};
use super::log_writer::LogWriter;
use super::rounds::ColumnTypes;
use super::spool::Spool;
use super::state_keeper::{Channel, StateKeeper, StateQueue};
use super::table_cache::{CachedTables, TableCache};
use super::{format1, plans};
use crate::Result;
use crate::connect::Marks;
use crate::expr::Functions;
use crate::plan::Planner;
use crate::render::SavedState;
use crate::runtime::Step;
use crate::sequence::{Resumption, Sequenced};
use crate::spill::{Disk, Memory};
use crate::sql::{Catalog, CatalogChange};

/// A state directory that has been locked and checked, and in which nothing has been changed.
pub(crate) struct Recovery {
    directory: Arc<Directory>,
    /// The checkpoint's. `None` in a new directory.
    header: Option<Header>,
    checkpoint: Checkpoint,
    census: Census,
    /// That of a checkpoint in format 1.
    old_state: Vec<SavedState>,
    channel: Channel,
    log: LogSummary,
    /// The whole catalog as of the log's end.
    catalog: CatalogChange,
    /// The same, as queries see it.
    names: Catalog,
}

/// What a state directory gives back, in the order in which an engine must take it.
pub(crate) enum Recovered {
    Catalog(CatalogChange),
    /// Some of the checkpoint's state.
    State(SavedState),
    /// All of that has been given.
    Restored,
    Round(Box<Sequenced>),
}

impl Recovery {
    pub(crate) fn open(path: &Path, disk: Arc<dyn Disk>, planner: Planner, functions: &Functions) -> Result<Self> {
        let directory = Arc::new(Directory::lock(path, disk)?);
        let channel = Channel::new();
        let mut old_state = Vec::new();
        let mut names = Catalog::new(functions.clone());
        if directory.is_new() {
            let catalog = CatalogChange::default();
            let checkpoint = Checkpoint::new(new_run()?, Note::default(), catalog.clone(), Vec::new());
            let log = LogSummary::default();
            return Ok(Self {
                directory,
                header: None,
                checkpoint,
                census: Census::default(),
                old_state,
                channel,
                log,
                catalog,
                names,
            });
        }

        let checkpoint_path = directory.checkpoint_path();
        let frames = Frames::open(checkpoint_path.clone())?;
        let header = frames.header;
        let (mut checkpoint, mut log) = if header.version == format1::VERSION {
            let (checkpoint, state, log) = format1::read(&directory, frames, functions)?;
            old_state = state;
            (checkpoint, log)
        } else {
            let checkpoint = Checkpoint::read(frames)?;
            let log = LogSummary::read(&directory, header, &checkpoint.manifest.note, Step::MAX)?;
            (checkpoint, log)
        };
        if !checkpoint.manifest.note.sequence.is_after_commit() {
            return Err(damaged(&checkpoint_path, "its manifest cannot be read"));
        }

        let mut catalog = CatalogChange::default();
        for change in std::iter::once(&mut checkpoint.catalog).chain(&mut log.changes) {
            plans::adopt(change, &mut names, planner, path)?;
            catalog.absorb(change);
        }
        let mut census = Census::of(&directory, &checkpoint.manifest.files)?;
        old_state.iter().for_each(|piece| census.count((piece.relation, piece.id), &piece.entries));
        plans::check_state(&checkpoint, &census, &checkpoint_path)?;
        Ok(Self { directory, header: Some(header), checkpoint, census, old_state, channel, log, catalog, names })
    }

    /// Where the changes to saved state go, once it has been restored.
    pub(crate) fn state_queue(&self) -> StateQueue {
        self.channel.queue.clone()
    }

    /// The tables as an earlier process last showed them, if it has left a cache that can be believed.
    pub(crate) fn cached_tables(&self, memory: &Memory) -> Option<CachedTables> {
        CachedTables::read(&self.directory, self.run(), self.sequence().commit, &self.names, memory)
    }

    /// The cache that is to replace that one.
    pub(crate) fn table_cache(&self, memory: &Memory) -> Result<TableCache> {
        let cache = TableCache::new(self.directory.clone(), self.run().to_owned(), memory.clone());
        cache.map_err(|cause| write_failure(&self.directory.path, cause))
    }

    /// Where the sequence stood at the checkpoint.
    pub(crate) fn saved_at(&self) -> &Resumption {
        &self.checkpoint.manifest.note.sequence
    }

    /// Names the history that commits are numbered in.
    pub(crate) fn run(&self) -> &str {
        &self.checkpoint.manifest.run
    }

    /// Every relation with the plan that it will run, as the change from an empty catalog.
    pub(crate) fn catalog(&self) -> &CatalogChange {
        &self.catalog
    }

    pub(crate) fn marks(&self) -> &Marks {
        &self.log.latest.marks
    }

    /// Where the sequence stands at the end of the log.
    pub(crate) fn sequence(&self) -> &Resumption {
        &self.log.latest.sequence
    }

    /// The step at which the log starts, and the one at which it ends.
    pub(crate) fn logged_steps(&self) -> Range<u64> {
        self.checkpoint.manifest.note.sequence.next_step..self.sequence().next_step
    }

    /// The commits that end in the log.
    pub(crate) fn logged_commits(&self) -> Range<u64> {
        self.checkpoint.manifest.note.sequence.commit..self.sequence().commit
    }

    /// Whether the log has rounds for views that have since been dropped.
    pub(crate) fn has_dropped_views(&self) -> bool {
        self.log.changes.iter().any(|change| !change.dropped.is_empty())
    }

    /// Whether an earlier process has left views that had failed.
    pub(crate) fn has_failed_views(&self) -> bool {
        self.marks().get(FAILED_VIEWS).is_some_and(|mark| mark == "true")
    }

    pub(crate) fn path(&self) -> &Path {
        &self.directory.path
    }

    /// Whether an earlier process has ended the input, and with it closed windows.
    pub(crate) fn has_closed_windows(&self) -> bool {
        self.marks().contains_key(WINDOWS_CLOSED)
    }

    /// The events of an output, whose mark gives this length.
    pub(crate) fn spool(&self, output: &str, length: u64) -> Result<Spool> {
        match self.header {
            Some(header) if header.version == format1::VERSION => {
                format1::convert_spool(&self.directory.path, &self.catalog, output, length)
            }
            _ => Spool::resume(&self.directory.path, output, length),
        }
    }

    /// Gives the checkpoint and then each entry of the log to `apply`, and goes on writing after them.
    pub(crate) fn replay(
        mut self,
        checkpoint_every: Option<u64>,
        memory: &Memory,
        mut apply: impl FnMut(Recovered) -> Result<()>,
    ) -> Result<Journal> {
        let (header, log_file) = self.prepare_files()?;
        let Checkpoint { manifest, catalog } = self.checkpoint;
        let failure = |cause| write_failure(&self.directory.path, cause);
        let start = manifest.note.sequence;
        let mut column_types = ColumnTypes::default();
        column_types.follow(&catalog);
        apply(Recovered::Catalog(catalog))?;
        for_each_live(&self.directory, &manifest.files, &self.census, memory, &|| Ok(()), &mut |state| {
            apply(Recovered::State(state))
        })?;
        apply(Recovered::Restored)?;

        self.directory
            .remove_leftovers(header.generation, manifest.files.iter().map(|file| file.number))
            .map_err(failure)?;
        let keeper =
            StateKeeper::start(self.directory.clone(), memory.clone(), manifest.files, self.census, self.channel);
        let keeper = keeper.map_err(failure)?;

        let mut changes = take(&mut self.log.changes).into_iter();
        for_each_entry(&self.directory, header, &start, |entry| {
            if entry.changes_catalog()
                && let Some(change) = changes.next()
            {
                column_types.follow(&change);
                apply(Recovered::Catalog(change))?;
            }
            match entry.round(&|id| column_types.of(id))? {
                Some(round) => apply(Recovered::Round(Box::new(round))),
                None => Ok(()),
            }
        })?;

        format1::remove_old_spools(&self.directory.path, &self.log.latest.marks);
        let log = LogWriter::start(log_file, self.log.weight()).map_err(failure)?;
        let marks = self.log.latest.marks;
        let history = History { run: manifest.run, generation: header.generation, marks, catalog: self.catalog };
        Ok(Journal::new(self.directory, log, keeper, history, start.commit, checkpoint_every))
    }

    /// Leaves a checkpoint and a log in today's format, whole and durable. Gives the header that they share, and the log.
    fn prepare_files(&mut self) -> Result<(Header, OpenFile)> {
        let failure = |cause| write_failure(&self.directory.path, cause);
        match self.header {
            None => Ok((Header::current(0), self.create_files().map_err(failure)?)),
            Some(old) if old.version == format1::VERSION => {
                let state = take(&mut self.old_state);
                let log =
                    format1::migrate(&self.directory, old, &mut self.checkpoint, state, &self.catalog, &mut self.log)?;
                Ok((Header::current(old.generation + 1), log))
            }
            Some(header) => {
                Ok((header, self.directory.resume_log(header.generation, self.log.length).map_err(failure)?))
            }
        }
    }

    fn create_files(&self) -> io::Result<OpenFile> {
        let log = self.directory.create_log(0)?;
        self.directory.switch_to(0, &log, |file| self.checkpoint.write(file))?;
        self.directory.sync_parent()?;
        Ok(log)
    }
}
