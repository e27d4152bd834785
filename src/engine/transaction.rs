//! Writes that become one step.
//!
//! A transaction holds no lock. It reads a snapshot with its own writes laid over it. If other steps have been taken
//! by the time it commits, its statements run again on the tables as they then are, so no `UPDATE` is lost.

use super::overlay::Overlay;
use super::write::Write;
use super::writer::{Mark, Writer};
use crate::Result;
use crate::plan::RelationId;
use crate::sequence::Written;
use crate::store::{Guard, Snapshot};

pub(super) struct Transaction {
    guard: Guard,
    writes: Vec<Write>,
    /// There is none until a statement reads.
    draft: Option<Draft>,
}

/// The rows of a transaction's writes, and the tables after them.
struct Draft {
    written: Vec<Written>,
    overlay: Overlay,
}

impl Transaction {
    pub(super) fn new(guard: &Guard) -> Self {
        Self { guard: guard.clone(), writes: Vec::new(), draft: None }
    }

    pub(super) fn has_writes(&self) -> bool {
        !self.writes.is_empty()
    }

    /// Adds a statement, and gives the number of rows that it affects. One that fails adds nothing.
    pub(super) fn add(&mut self, write: Write, writer: &mut Writer) -> Result<u64> {
        let count = match &write {
            Write::Rows(written) if self.draft.is_none() => written.rows.len() as u64,
            _ => self.draft_for(&write.reads().unwrap_or_default(), writer)?.run(&write)?,
        };
        self.writes.push(write);
        Ok(count)
    }

    /// The tables as this transaction sees them. Views do not show its writes.
    pub(super) fn tables(&mut self, reads: &[RelationId], writer: &mut Writer) -> Result<Snapshot> {
        Ok(self.draft_for(reads, writer)?.overlay.tables().clone())
    }

    /// Makes the writes a step, and gives the number of its commit.
    pub(super) fn commit(mut self, writer: &mut Writer, bookmark: Option<Mark>) -> Result<u64> {
        if self.writes.iter().all(|write| matches!(write, Write::Rows(_))) {
            let rows = self.writes.into_iter().filter_map(|write| match write {
                Write::Rows(written) => Some(written),
                _ => None,
            });
            return writer.write(rows.collect(), None, bookmark);
        }
        let draft = match self.draft.take() {
            Some(draft) if draft.overlay.steps() == writer.sequencer().steps_taken() => draft,
            _ => self.run_again(&[], writer)?,
        };
        writer.write(draft.written, Some(draft.overlay), bookmark)
    }

    /// A draft in which these tables can be read.
    fn draft_for(&mut self, reads: &[RelationId], writer: &mut Writer) -> Result<&mut Draft> {
        let draft = match self
            .draft
            .take_if(|draft| draft.overlay.has_views() || writer.views().catalog().are_sources(reads))
        {
            Some(draft) => draft,
            None => self.run_again(reads, writer)?,
        };
        Ok(self.draft.insert(draft))
    }

    /// Runs the statements so far on the current tables.
    fn run_again(&self, also_read: &[RelationId], writer: &mut Writer) -> Result<Draft> {
        let mut reads: Vec<RelationId> = self.writes.iter().filter_map(Write::reads).flatten().collect();
        reads.extend(also_read);
        let mut draft = Draft { written: Vec::new(), overlay: writer.current_tables(&reads)?.guarded(&self.guard) };
        for write in &self.writes {
            draft.run(write)?;
        }
        Ok(draft)
    }
}

impl Draft {
    fn run(&mut self, write: &Write) -> Result<u64> {
        let (written, count) = write.evaluate(self.overlay.tables())?;
        self.overlay.apply(&written);
        self.written.push(written);
        Ok(count)
    }
}
