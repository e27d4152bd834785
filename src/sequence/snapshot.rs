//! `WITH (SNAPSHOT=true)`: a table whose files hold all its rows, and are written anew from time to time.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::large_step::{Batches, LargeStep, reserve};
use super::{InputBatch, Next, Reader};
use crate::Result;
use crate::connect::Marks;
use crate::connect::file::{self, DecodePool, DecodedBlock, FileInput, FileReader, ReadMode};
use crate::format::SourceSchema;
use crate::runtime::{Records, contain};
use crate::spill::{Memory, Reservation};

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
    /// Tells one version's step from the next.
    transaction: i64,
    next_look: Option<Instant>,
    is_caught_up: bool,
}

struct Load {
    version: Option<String>,
    reader: FileReader,
    /// Each with the name of its file.
    blocks: Vec<(Arc<str>, Records)>,
    reservation: Reservation,
    /// It has them instead, once they are too many.
    large: Option<LargeStep>,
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
            transaction: 0,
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
        let blocks = vec![(self.file.name(), self.schema.truncation())];
        self.loading = Some(Load { version, reader, blocks, reservation: Reservation::new(&self.memory), large: None });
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
                Ok(file::Next::Block(DecodedBlock { origin, parts, .. })) => load.add(&origin, parts, &self.memory),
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

    fn stage(&mut self, Load { version, blocks, large, .. }: Load) {
        self.transaction += 1;
        let marks = Marks::from([(VERSION.to_owned(), version.clone().unwrap_or_default())]);
        self.ready = match large {
            Some(step) => step.into_batches(marks),
            None => Box::new(one_step(blocks, self.transaction, marks).into_iter()),
        };
        self.applied = version;
        self.is_caught_up = false;
    }
}

impl Load {
    fn add(&mut self, origin: &Arc<str>, parts: Vec<Arc<Records>>, memory: &Memory) {
        if self.large.is_none()
            && let Err(refusal) = reserve(&mut self.reservation, &parts, origin)
        {
            self.large = Some(LargeStep::new(refusal, memory));
            self.reservation.release();
        }
        self.blocks.extend(parts.into_iter().map(|part| (origin.clone(), Arc::unwrap_or_clone(part))));
        if let Some(step) = &mut self.large {
            self.blocks.drain(..).for_each(|(origin, records)| step.add(&origin, records));
        }
    }
}

fn one_step(mut blocks: Vec<(Arc<str>, Records)>, transaction: i64, mut marks: Marks) -> Vec<InputBatch> {
    // Unreadable records go first, so that one which stops the run leaves the table as it was.
    let rejected = |(origin, records): &mut (Arc<str>, Records)| {
        Some(InputBatch::of(origin.clone(), records.take_rejected()?, Marks::new()))
    };
    let mut batches: Vec<_> = blocks.iter_mut().filter_map(rejected).collect();
    for (origin, mut records) in blocks {
        records.transactions = vec![Some(transaction); records.batch.len()];
        // The step is taken whole, so its first batch can move the mark.
        batches.push(InputBatch::of(origin, records, std::mem::take(&mut marks)));
    }
    batches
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
            // The step ends only with this.
            None if self.transaction > 0 && !self.is_caught_up => Ok(self.caught_up()),
            None => self.watch(wait),
        }
    }

    fn warnings(&self) -> Vec<String> {
        self.schema.warnings()
    }
}
