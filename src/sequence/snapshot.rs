//! `WITH (SNAPSHOT=true)`: a table whose files hold all its rows, and are written anew from time to time.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::large_step::Batches;
use super::whole_step::WholeStep;
use super::{Next, Reader};
use crate::Result;
use crate::connect::Marks;
use crate::connect::file::{self, DecodePool, DecodedBlock, FileInput, FileReader, ReadMode};
use crate::format::SourceSchema;
use crate::runtime::contain;
use crate::spill::Memory;

/// The mark with the version of the files that the table has.
const VERSION: &str = "snapshot";

/// How long followed files must have been left alone, since half an export would delete the other half of the table.
const QUIET: Duration = Duration::from_secs(1);

/// How often followed files are looked at.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Gives each version of the files as one step, which empties the table and fills it again. The table passes on only
/// the difference.
pub(super) struct Snapshots {
    file: FileInput,
    schema: SourceSchema,
    pool: DecodePool,
    memory: Memory,
    follow: bool,
    /// The version that was given last.
    applied: Option<String>,
    loading: Option<Load>,
    /// The batches of a version that has been read whole.
    ready: Batches,
    has_loaded: bool,
    next_look: Option<Instant>,
    is_caught_up: bool,
}

struct Load {
    version: Option<String>,
    reader: FileReader,
    step: WholeStep,
}

impl Snapshots {
    pub(super) fn open(
        file: &FileInput,
        schema: SourceSchema,
        pool: &DecodePool,
        memory: &Memory,
        mode: ReadMode,
    ) -> Result<Self> {
        let mut snapshots = Self {
            file: file.clone().growing(false),
            schema,
            pool: pool.clone(),
            memory: memory.clone(),
            follow: mode.follow && !file.is_pipe(),
            applied: mode.marks.and_then(|mut marks| marks.remove(VERSION)),
            loading: None,
            ready: Box::new(std::iter::empty()),
            has_loaded: false,
            next_look: None,
            is_caught_up: false,
        };
        // A wrong path or header is reported before any work.
        if !snapshots.follow {
            let version = file.version()?.map(|(version, _)| version);
            if version.is_none() || version != snapshots.applied {
                snapshots.load(version)?;
            }
        }
        Ok(snapshots)
    }

    fn load(&mut self, version: Option<String>) -> Result<()> {
        let reader = FileReader::open(&self.file, self.schema.clone(), &self.pool, ReadMode::default())?;
        let mut step = WholeStep::new(&self.memory);
        contain(|| step.add(&self.file.name(), 0, self.schema.truncation()))?;
        self.loading = Some(Load { version, reader, step });
        Ok(())
    }

    /// Looks for a new version of followed files.
    fn watch(&mut self, wait: Duration) -> Result<Next> {
        if let Some(pause) = self.next_look.and_then(|time| time.checked_duration_since(Instant::now())) {
            thread::sleep(pause.min(wait));
            return Ok(Next::Pending);
        }
        self.next_look = Some(Instant::now() + POLL_INTERVAL);
        match self.file.version()?.filter(|(version, _)| Some(version) != self.applied.as_ref()) {
            Some((version, age)) if age >= QUIET => self.load(Some(version))?,
            None if !self.is_caught_up => return Ok(self.caught_up()),
            _ => {}
        }
        Ok(Next::Pending)
    }

    fn caught_up(&mut self) -> Next {
        self.is_caught_up = true;
        Next::CaughtUp
    }

    fn gather(&mut self, mut load: Load, wait: Duration) -> Result<()> {
        let outcome = loop {
            match load.reader.next(Some(wait)) {
                Ok(file::Next::Block(DecodedBlock { origin, parts, .. })) => {
                    parts.into_iter().for_each(|records| load.step.add(&origin, 0, Arc::unwrap_or_clone(records)));
                }
                Ok(file::Next::Pending) => {
                    self.loading = Some(load);
                    return Ok(());
                }
                other => break other,
            }
        };

        // Whatever was read of files that have changed meanwhile is void, and so is any error.
        let version = self.file.version()?.map(|(version, _)| version);
        if version != load.version {
            return if self.follow { Ok(()) } else { self.load(version) };
        }
        outcome?;
        // A file with no bytes is an export that has not begun, where one with only a header is an empty table.
        if version.is_some() || self.file.is_pipe() {
            self.stage(load);
        }
        Ok(())
    }

    fn stage(&mut self, Load { version, step, .. }: Load) {
        self.ready = step.into_batches(Marks::from([(VERSION.to_owned(), version.clone().unwrap_or_default())]));
        self.applied = version;
        self.has_loaded = true;
        self.is_caught_up = false;
    }
}

impl Reader for Snapshots {
    fn next(&mut self, wait: Duration) -> Result<Next> {
        if let Some(load) = self.loading.take() {
            contain(|| self.gather(load, wait))??;
            return Ok(Next::Pending);
        }
        match contain(|| self.ready.next())? {
            Some(batch) => Ok(Next::Batch(batch)),
            None if !self.follow => Ok(Next::End),
            None if self.has_loaded && !self.is_caught_up => Ok(self.caught_up()),
            None => self.watch(wait),
        }
    }

    fn warnings(&self) -> Vec<String> {
        self.schema.warnings()
    }
}
