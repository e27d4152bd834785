//! Outputs that stand for the whole answer, and so are written at the end.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::destination::Output;
use super::file::ChangeFile;
use super::layout::{Span, for_spans};
use crate::Result;
use crate::durable::Spool;
use crate::engine::Committed;
use crate::operators::state::Sorter;
use crate::plan::Relation;
use crate::runtime::Diff;
use crate::spill::{Account, Memory};
use crate::value::{Row, RowWriter};

/// About how much is laid out for writing at a time.
const WRITTEN_BYTES: usize = 4 << 20;

/// A table's current rows.
pub(super) struct Contents {
    rows: Sorter<Row>,
    /// The columns that are repeated in front of each row. There are none if the row starts with its key anyway.
    sorted_by: Vec<usize>,
    /// Its size, for other threads.
    pub(super) bytes: Arc<AtomicU64>,
}

impl Contents {
    pub(super) fn new(table: &Relation, memory: &Memory) -> Self {
        Self {
            rows: Sorter::new(&Account::open(memory)),
            sorted_by: table.displaced_key().to_vec(),
            bytes: Arc::default(),
        }
    }

    pub(super) fn apply(&mut self, relation: &Relation, commits: &[Committed]) -> Result<()> {
        let mut writer = RowWriter::default();
        let mut keyed = |row: &Row| {
            if self.sorted_by.is_empty() { row.clone() } else { writer.behind(row.bytes(), &self.sorted_by) }
        };
        for_spans(relation, commits, |spans| {
            let changes = spans.iter().flat_map(|span| span.changes);
            self.rows.extend(changes.map(|(row, diff)| (keyed(row), *diff)));
            Ok(())
        })?;
        self.bytes.store(self.rows.bytes() as u64, Ordering::Relaxed);
        Ok(())
    }

    /// By key, and then by column, in batches. `take` also learns whether more follow.
    pub(super) fn into_sorted(self, mut take: impl FnMut(Vec<(Row, Diff)>, bool) -> Result<()>) -> Result<()> {
        let mut batch = Vec::new();
        let mut bytes = 0;
        for (row, copies) in self.rows.into_entries() {
            let row = row.without_first(self.sorted_by.len());
            for _ in 0..copies {
                if bytes >= WRITTEN_BYTES {
                    take(std::mem::take(&mut batch), true)?;
                    bytes = 0;
                }
                bytes += size_of::<(Row, Diff)>() + row.heap_bytes();
                batch.push((row.clone(), 1));
            }
        }
        take(batch, false)
    }
}

pub(super) struct TableFile {
    pub(super) file: ChangeFile,
    pub(super) contents: Contents,
}

impl Output for TableFile {
    fn write(&mut self, commits: &[Committed]) -> Result<()> {
        self.contents.apply(&self.file.relation, commits)
    }

    fn finish(self: Box<Self>, is_whole: bool) -> Result<()> {
        let Self { mut file, contents } = *self;
        if is_whole {
            contents.into_sorted(|rows, _| file.write_spans([Span { commit: 0, changes: &rows }].into_iter()))?;
        }
        Box::new(file).finish(is_whole)
    }
}

/// A stream's events, which wait in the state directory, so that the file has those of earlier processes too.
pub(super) struct DurableEvents {
    pub(super) file: ChangeFile,
    pub(super) spool: Spool,
}

impl Output for DurableEvents {
    fn write(&mut self, commits: &[Committed]) -> Result<()> {
        for_spans(&self.file.relation, commits, |spans| self.spool.push(spans.iter().flat_map(|span| span.changes)))
    }

    fn sync(&mut self) -> Result<u64> {
        self.spool.sync()
    }

    fn finish(self: Box<Self>, is_whole: bool) -> Result<()> {
        let Self { mut file, mut spool } = *self;
        if is_whole {
            spool.read(|changes| file.write_spans([Span { commit: 0, changes }].into_iter()))?;
        }
        Box::new(file).finish(is_whole)
    }
}
