//! Outputs that stand for the whole answer, and so are written at the end.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::destination::Output;
use super::file::ChangeFile;
use super::layout::{Span, spans};
use crate::Result;
use crate::durable::Spool;
use crate::engine::Committed;
use crate::operators::Accumulated;
use crate::operators::state::{ROWS_AHEAD, prefetch_all};
use crate::plan::Relation;
use crate::runtime::Diff;
use crate::value::{Row, RowWriter};

/// Rows that are laid out for writing at a time, since one may have any number of copies.
const WRITTEN_ROWS: usize = 1 << 18;

/// A table's current rows.
#[derive(Default)]
pub(super) struct Contents {
    rows: Accumulated<Row>,
    held_bytes: usize,
    /// Its size, for other threads.
    pub(super) bytes: Arc<AtomicU64>,
}

impl Contents {
    pub(super) fn apply(&mut self, relation: &Arc<Relation>, commits: &[Committed]) {
        for Span { changes, .. } in spans(relation, commits) {
            self.held_bytes += bytes_of(changes);
            if self.rows.extend(changes.iter().cloned()) {
                self.held_bytes = bytes_of(&self.rows.changes);
            }
        }
        self.bytes.store(self.held_bytes as u64, Ordering::Relaxed);
    }

    /// By key, and then by column.
    pub(super) fn into_sorted(mut self, relation: &Relation) -> Vec<(Row, Diff)> {
        self.rows.consolidate();
        match relation.key.as_ref().filter(|key| !key.iter().copied().eq(0..key.len())) {
            Some(key) => sorted_by_key(self.rows.changes, key),
            None => self.rows.changes,
        }
    }
}

fn sorted_by_key(mut rows: Vec<(Row, Diff)>, key: &[usize]) -> Vec<(Row, Diff)> {
    let mut writer = RowWriter::default();
    let mut keys = Vec::with_capacity(rows.len());
    for rows in rows.chunks(ROWS_AHEAD) {
        rows.iter().for_each(|(row, _)| prefetch_all(row.bytes()));
        keys.extend(rows.iter().map(|(row, _)| writer.select(row.bytes(), key)));
    }
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_key(|&position| &keys[position]);
    drop(keys);
    order.into_iter().map(|position| take(&mut rows[position])).collect()
}

fn bytes_of(changes: &[(Row, Diff)]) -> usize {
    size_of_val(changes) + changes.iter().map(|(row, _)| row.heap_bytes()).sum::<usize>()
}

pub(super) struct TableFile {
    pub(super) file: ChangeFile,
    pub(super) contents: Contents,
}

impl Output for TableFile {
    fn write(&mut self, commits: &[Committed]) -> Result<()> {
        self.contents.apply(&self.file.relation, commits);
        Ok(())
    }

    fn finish(self: Box<Self>, is_whole: bool) -> Result<()> {
        let Self { mut file, contents } = *self;
        if is_whole {
            let rows = contents.into_sorted(&file.relation).into_iter();
            let mut rows =
                rows.flat_map(|(row, copies)| std::iter::repeat_n((row, 1), copies.max(0) as usize)).peekable();
            while rows.peek().is_some() {
                let changes: Vec<_> = rows.by_ref().take(WRITTEN_ROWS).collect();
                file.write_spans([Span { commit: 0, changes: &changes }].into_iter())?;
            }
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
        self.spool.push(spans(&self.file.relation, commits).flat_map(|span| span.changes))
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
