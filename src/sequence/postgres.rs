//! The tables of a PostgreSQL database as one input, so that a transaction is a step across them all.

use std::mem::{replace, take};
use std::sync::Arc;
use std::time::Duration;

use super::large_step::Batches;
use super::whole_step::WholeStep;
use super::{Input, InputBatch, LogReader, Next, Opener, Reader, source_schema};
use crate::connect::Marks;
use crate::connect::postgres::{Database, Delivery, Follower, Transactions, Wanted, position_marks};
use crate::plan::{Relation, RelationId};
use crate::runtime::contain;
use crate::spill::Memory;
use crate::sql::{Catalog, Entry};
use crate::{Error, Result};

/// The name of the input, and the origin of its records.
const NAME: &str = "postgres";

pub(crate) struct PostgresReader {
    database: Arc<Database>,
    sources: Vec<Wanted>,
    /// It starts with the first read, by when the state directory knows the name of its slot.
    follower: Option<Follower>,
    memory: Memory,
    step: WholeStep,
    ready: Batches,
    failures: Vec<(RelationId, Error)>,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    CatchingUp,
    CaughtUp,
    /// Some sources have failed, and the others go on once the catalog says so.
    Halted,
    Ended,
}

/// A source as a follower knows it, with all its columns. `None` unless it names a table.
pub(crate) fn wanted(source: &Entry, catalog: &Catalog) -> Result<Option<Wanted>> {
    let Some(table) = source.postgres_table() else { return Ok(None) };
    let schema = source_schema(source, catalog)?;
    Ok(Some(Wanted { relation: source.relation.clone(), schema, table: table.to_owned() }))
}

impl PostgresReader {
    pub(crate) fn open(database: &Arc<Database>, sources: Vec<Wanted>, opener: &Opener) -> Input {
        database.status.note_sequenced(&opener.marks_of(NAME));
        let reader = Self {
            database: database.clone(),
            sources,
            follower: None,
            memory: opener.memory.clone(),
            step: WholeStep::new(&opener.memory),
            ready: Box::new(std::iter::empty()),
            failures: Vec::new(),
            phase: Phase::CatchingUp,
        };
        Input { name: NAME.to_owned(), sources: reader.relations(), timed: false, reader: Box::new(reader) }
    }

    fn relations(&self) -> Vec<Arc<Relation>> {
        self.sources.iter().map(|source| source.relation.clone()).collect()
    }

    fn read(&mut self, wait: Duration) -> Result<Next> {
        if let Some(batch) = self.ready.next() {
            return Ok(Next::Batch(batch));
        }
        match self.phase {
            Phase::Ended => return Ok(Next::End),
            Phase::Halted => return Ok(Next::Pending),
            Phase::CatchingUp | Phase::CaughtUp => {}
        }
        let Some(delivery) = self.receive(wait)? else {
            return Ok(if self.phase == Phase::CaughtUp { Next::CaughtUp } else { Next::Pending });
        };

        match delivery {
            Delivery::Transactions(transactions) => return Ok(Next::Batch(batch_of(transactions))),
            Delivery::Piece(part, records) => self.step.add(&NAME.into(), part, records),
            Delivery::EndOfStep(marks) => self.ready = self.take_step().into_batches(marks),
            Delivery::Restart => drop(self.take_step()),
            Delivery::CaughtUp => self.catch_up(Phase::CaughtUp),
            Delivery::Failed(failures) => {
                self.failures = failures;
                self.phase = Phase::Halted;
            }
            Delivery::End(outcome) => {
                outcome?;
                self.catch_up(Phase::Ended);
                self.database.status.note_ended();
            }
        }
        Ok(self.ready.next().map_or(Next::Pending, Next::Batch))
    }

    fn receive(&mut self, wait: Duration) -> Result<Option<Delivery>> {
        let follower = match &mut self.follower {
            Some(follower) => follower,
            None if !self.sources.is_empty() => {
                self.follower.insert(Follower::start(self.database.clone(), self.sources.clone())?)
            }
            None if !self.database.mode.follow => return Ok(Some(Delivery::End(Ok(())))),
            None if self.phase == Phase::CatchingUp => return Ok(Some(Delivery::CaughtUp)),
            None => {
                std::thread::sleep(wait);
                return Ok(None);
            }
        };
        follower.next(wait)
    }

    fn catch_up(&mut self, phase: Phase) {
        self.phase = phase;
        self.database.status.note_loaded(self.sources.iter().map(|source| source.relation.id).collect());
    }

    fn take_step(&mut self) -> WholeStep {
        replace(&mut self.step, WholeStep::new(&self.memory))
    }
}

fn batch_of(Transactions { parts, ends, position }: Transactions) -> InputBatch {
    let marks_after = move |line: u64| position_marks(ends.get(line as usize).copied().unwrap_or(position));
    InputBatch::of_transactions(NAME.into(), parts, marks_after)
}

impl Reader for PostgresReader {
    fn next(&mut self, wait: Duration) -> Result<Next> {
        contain(|| self.read(wait))?
    }

    fn take_notices(&self) -> Vec<String> {
        self.database.status.take_notices()
    }

    fn as_log(&mut self) -> Option<&mut dyn LogReader> {
        Some(self)
    }
}

impl LogReader for PostgresReader {
    fn acknowledge(&mut self, marks: &Marks) -> Result<()> {
        self.database.status.acknowledge(marks);
        Ok(())
    }

    fn commits_at_once(&self) -> bool {
        self.phase == Phase::CaughtUp && !self.sources.is_empty()
    }

    fn note_sequenced(&mut self, marks: &Marks) {
        self.database.status.note_sequenced(marks);
    }

    fn revise(&mut self, catalog: &Catalog) -> Result<Option<Vec<Arc<Relation>>>> {
        let is_followed = |entry: &&Arc<Entry>| {
            entry.postgres_table().is_some() && !catalog.failures().contains_key(&entry.relation.id)
        };
        let entries = || catalog.entries().filter(is_followed);
        let is_same = entries().map(|entry| entry.relation.id).eq(self.sources.iter().map(|source| source.relation.id));
        if is_same || self.phase == Phase::Ended {
            return Ok(None);
        }

        self.follower = None;
        let mut earlier = take(&mut self.sources);
        for entry in entries() {
            // One that goes on keeps the choice of its columns.
            let kept = earlier.extract_if(.., |source| source.relation.id == entry.relation.id).next();
            self.sources.extend(kept.or(wanted(entry, catalog)?));
        }
        self.take_step();
        self.ready = Box::new(std::iter::empty());
        self.failures.clear();
        self.phase = Phase::CatchingUp;
        Ok(Some(self.relations()))
    }

    fn take_failures(&mut self) -> Vec<(RelationId, Error)> {
        take(&mut self.failures)
    }
}

impl Drop for PostgresReader {
    fn drop(&mut self) {
        self.database.status.note_ended();
    }
}
