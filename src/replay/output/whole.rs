//! Outputs that stand for the whole answer, and so are written at the end.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;

use super::destination::Output;
use super::file::ChangeFile;
use super::layout::{Span, key_of, spans};
use crate::Result;
use crate::durable::Spool;
use crate::engine::Committed;
use crate::plan::Relation;
use crate::runtime::Diff;
use crate::value::{Row, RowWriter};

/// Rows that are laid out for writing at a time, since one may have any number of copies.
const WRITTEN_ROWS: usize = 1 << 18;

/// A table's current rows.
#[derive(Default)]
pub(super) struct Contents {
    rows: HashMap<Row, Diff>,
    heap_bytes: usize,
    /// Its size, for other threads.
    pub(super) bytes: Arc<AtomicU64>,
}

impl Contents {
    pub(super) fn apply(&mut self, relation: &Arc<Relation>, commits: &[Committed]) {
        for (row, diff) in spans(relation, commits).flat_map(|span| span.changes) {
            match self.rows.entry(row.clone()) {
                Entry::Occupied(held) if *held.get() == -diff => self.heap_bytes -= held.remove_entry().0.heap_bytes(),
                Entry::Occupied(mut held) => *held.get_mut() += diff,
                Entry::Vacant(free) => {
                    self.heap_bytes += row.heap_bytes();
                    free.insert(*diff);
                }
            }
        }
        self.bytes.store((self.rows.len() * size_of::<(Row, Diff)>() + self.heap_bytes) as u64, Ordering::Relaxed);
    }

    /// By key, and then by column.
    pub(super) fn into_sorted(self, relation: &Relation) -> Vec<(Row, Diff)> {
        let mut rows: Vec<(Row, Diff)> = self.rows.into_iter().collect();
        match &relation.key {
            Some(key) if !key.iter().copied().eq(0..key.len()) => {
                let mut writer = RowWriter::default();
                rows.sort_by_cached_key(|(row, _)| key_of(row, key, &mut writer));
            }
            _ => rows.sort_unstable(),
        }
        rows
    }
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
