//! Decoded records, as every source gives them.

use serde::{Deserialize, Serialize};

use super::{Diff, Step};
use crate::value::{Batch, Column};

/// Among a table's diffs, a deletion of a key or of one copy that keeps its place in its step, where a negative diff
/// goes first.
pub(crate) const TOMBSTONE: Diff = 0;

/// Among a table's diffs, a record that deletes every row. Its columns are NULL.
pub(crate) const TRUNCATE: Diff = Diff::MIN;

/// Whether a table's record goes before the others of its step.
#[inline]
pub(crate) fn is_removal(diff: Diff) -> bool {
    diff < 0 && diff != TRUNCATE
}

/// Among event times, that of a record which has none.
pub(crate) const NO_TIME: i64 = i64::MIN;

/// Consecutive records of one source, decoded. Each vector has an entry for each row, or is empty if it does not apply.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Records {
    /// The declared columns. One that no view reads has been validated, and is `Column::unread`.
    pub(crate) batch: Batch,
    /// From `__diff` and `__deleted`, which is [`TOMBSTONE`] in a keyed table and -1 in another. Empty if all are +1.
    pub(crate) diffs: Vec<Diff>,
    /// Event times in epoch milliseconds.
    pub(crate) times: Vec<i64>,
    /// Each record's `__commit`, or a number that stands for it. Neighbours with the same one are one step.
    pub(crate) transactions: Vec<Option<i64>>,
    /// The line where each record starts, or its number in a format that has no lines, counted from 1.
    pub(crate) lines: Vec<u64>,
    /// For each record of a keyed table, the columns that keep the values which its key has. They are NULL in `batch`.
    pub(crate) unchanged: Vec<Vec<u32>>,
    /// Records that were left out, in order.
    pub(crate) rejected: Vec<Rejected>,
}

impl Records {
    /// About how much memory its rows take, each with a step and a diff.
    pub(crate) fn bytes(&self) -> usize {
        let values: usize = self.batch.columns().iter().map(Column::bytes).sum();
        values + self.batch.len() * size_of::<(Step, Diff)>()
    }

    pub(crate) fn diff(&self, row: usize) -> Diff {
        self.diffs.get(row).copied().unwrap_or(1)
    }

    /// These rows, without the rejected records.
    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        Self {
            batch: self.batch.take(rows),
            diffs: gather(&self.diffs, rows),
            times: gather(&self.times, rows),
            transactions: gather(&self.transactions, rows),
            lines: gather(&self.lines, rows),
            unchanged: gather(&self.unchanged, rows),
            rejected: Vec::new(),
        }
    }

    /// That of the last among so many rows and so many rejected records.
    pub(crate) fn last_line(&self, rows: usize, rejected: usize) -> Option<u64> {
        self.lines[..rows].last().copied().max(self.rejected[..rejected].last().map(|last| last.line))
    }

    /// Only what a keyed table needs of them, if nothing reads their times.
    pub(crate) fn without_times(&self) -> Self {
        let lines = if self.unchanged.is_empty() { Vec::new() } else { self.lines.clone() };
        Self {
            batch: self.batch.clone(),
            diffs: self.diffs.clone(),
            unchanged: self.unchanged.clone(),
            lines,
            ..Self::default()
        }
    }

    /// Takes out the rejected records, as ones with no rows.
    pub(crate) fn take_rejected(&mut self) -> Option<Self> {
        let rejected: Vec<_> = self.rejected.drain(..).map(|rejected| Rejected { before_row: 0, ..rejected }).collect();
        (!rejected.is_empty()).then(|| Self { rejected, ..Self::default() })
    }

    /// The rows before one and the others. The first part has so many of the rejected records.
    pub(crate) fn split_at(&self, row: usize, rejected: usize) -> (Self, Self) {
        let rows: Vec<u32> = (0..self.batch.len() as u32).collect();
        let moved = |rejected: &Rejected| Rejected { before_row: rejected.before_row - row, ..rejected.clone() };
        let first = Self { rejected: self.rejected[..rejected].to_vec(), ..self.take(&rows[..row]) };
        (first, Self { rejected: self.rejected[rejected..].iter().map(moved).collect(), ..self.take(&rows[row..]) })
    }
}

/// A vector that does not apply stays empty.
pub(crate) fn gather<T: Clone>(values: &[T], rows: &[u32]) -> Vec<T> {
    if values.is_empty() { Vec::new() } else { rows.iter().map(|&row| values[row as usize].clone()).collect() }
}

/// A record that could not be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rejected {
    /// How many rows of the batch come before it.
    pub(crate) before_row: usize,
    pub(crate) line: u64,
    /// Names the column, the value, the type expected, and any option that would cure it.
    pub(crate) message: String,
    pub(crate) record: String,
}
