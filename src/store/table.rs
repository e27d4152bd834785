//! The rows of one table at one commit.

use std::borrow::Cow;
use std::sync::Arc;

use super::stored_rows::{Found, StoredRows};
use crate::operators::in_batches;
use crate::operators::state::{Runs, Sorter};
use crate::plan::Relation;
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{Row, RowWriter, after_values};

/// How many rows are taken at a time, to build an index.
const BATCH_ROWS: usize = 1 << 15;

/// Rows in the order of their keys. A clone costs nothing, and does not see later changes.
#[derive(Clone)]
pub(super) struct Table {
    rows: StoredRows,
    /// The columns that are repeated in front of each row. There are none if the row starts with its key anyway.
    sorted_by: Arc<[usize]>,
    len: usize,
    /// The same rows in other orders.
    indexes: Vec<Table>,
}

impl Table {
    pub(super) fn new(relation: &Relation) -> Self {
        Self::sorted_by(relation.displaced_key())
    }

    /// The runs hold `len` rows, as it would store them.
    pub(super) fn on_disk(relation: &Relation, runs: Runs<Row>, len: usize) -> Self {
        Self { rows: StoredRows::on_disk(runs), len, ..Self::new(relation) }
    }

    fn sorted_by(columns: &[usize]) -> Self {
        Self { rows: StoredRows::default(), sorted_by: columns.into(), len: 0, indexes: Vec::new() }
    }

    /// The rows with these columns for their key.
    pub(super) fn index(&self, columns: &[usize]) -> Option<&Self> {
        self.indexes.iter().find(|index| *index.sorted_by == *columns)
    }

    pub(super) fn has_indexes(&self, keys: &[Vec<usize>]) -> bool {
        self.indexes.iter().map(|index| &*index.sorted_by).eq(keys.iter().map(Vec::as_slice))
    }

    /// Builds those that it lacks, and drops any others.
    pub(super) fn set_indexes(&mut self, keys: &[Vec<usize>], account: &Account) {
        let index = |key: &Vec<usize>| self.index(key).cloned().unwrap_or_else(|| self.build_index(key, account));
        self.indexes = keys.iter().map(index).collect();
    }

    fn build_index(&self, columns: &[usize], account: &Account) -> Self {
        let mut index = Self { len: self.len, ..Self::sorted_by(columns) };
        let mut sorter = Sorter::new(account);
        let mut writer = RowWriter::default();
        sorter.extend(self.iter().map(|(row, copies)| (writer.behind(&row, columns), copies)));

        for rows in in_batches(sorter.into_entries(), BATCH_ROWS) {
            index.rows.apply(&rows);
            if account.lacks_room_for(index.memory_bytes()) {
                index.spill(account);
            }
        }
        index
    }

    /// How many rows there are, counting copies.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.rows.memory_bytes() + self.indexes.iter().map(Self::memory_bytes).sum::<usize>()
    }

    /// What spilling would free.
    pub(super) fn spillable_bytes(&self) -> usize {
        self.rows.tree_bytes() + self.indexes.iter().map(Self::spillable_bytes).sum::<usize>()
    }

    /// It is slow to find out.
    pub(super) fn disk_bytes(&self) -> usize {
        self.rows.disk_bytes() + self.indexes.iter().map(Self::disk_bytes).sum::<usize>()
    }

    pub(super) fn spill(&mut self, account: &Account) {
        self.indexes.iter_mut().for_each(|index| index.spill(account));
        self.rows.spill(account);
    }

    /// Some runs, of its own or of an index, that are due to be merged.
    pub(super) fn due_runs(&self) -> Option<Runs<Row>> {
        self.rows.due_runs().or_else(|| self.indexes.iter().find_map(Self::due_runs))
    }

    pub(super) fn replace_runs(&mut self, old: &Runs<Row>, new: &Runs<Row>) {
        self.indexes.iter_mut().for_each(|index| index.replace_runs(old, new));
        self.rows.replace_runs(old, new);
    }

    /// Applies changes, in which a row that is replaced is also retracted.
    pub(super) fn apply(&mut self, changes: &[(Row, Diff)]) {
        self.indexes.iter_mut().for_each(|index| index.apply(changes));
        for (_, diff) in changes {
            self.len = self.len.saturating_add_signed(*diff as isize);
        }
        if self.sorted_by.is_empty() {
            return self.rows.apply(changes);
        }
        let mut writer = RowWriter::default();
        let stored: Vec<_> =
            changes.iter().map(|(row, diff)| (writer.behind(row.bytes(), &self.sorted_by), *diff)).collect();
        self.rows.apply(&stored);
    }

    pub(super) fn has_recent(&self) -> bool {
        self.rows.has_recent() || self.indexes.iter().any(Self::has_recent)
    }

    /// Finishes what applying has put off, which changes nothing that can be seen.
    pub(super) fn absorb_recent(&mut self) {
        self.indexes.iter_mut().for_each(Self::absorb_recent);
        self.rows.absorb_recent();
    }

    /// The packed rows whose key starts with `prefix`, in order. In a table with no key, the row serves as one.
    pub(super) fn with_prefix(&self, prefix: Row) -> impl Iterator<Item = Found<'_>> + Send {
        self.rows_of(self.rows.with_prefix(prefix))
    }

    /// Those whose key is at least `start`, and less than any `end`.
    pub(super) fn between(&self, start: Row, end: Option<Row>, is_backwards: bool) -> impl Iterator<Item = Found<'_>> {
        self.rows_of(self.rows.between(start, end, is_backwards))
    }

    fn rows_of<'a>(&'a self, entries: impl Iterator<Item = Found<'a>>) -> impl Iterator<Item = Found<'a>> {
        let repeated = self.sorted_by.len();
        entries.filter(is_there).map(move |(bytes, copies)| match bytes {
            Cow::Borrowed(bytes) => (after_values(bytes, repeated).into(), copies),
            Cow::Owned(bytes) if repeated > 0 => (after_values(&bytes, repeated).to_vec().into(), copies),
            whole => (whole, copies),
        })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Found<'_>> + Send {
        self.with_prefix(Row::EMPTY)
    }

    pub(super) fn into_rows(self) -> impl Iterator<Item = (Row, Diff)> + Send + Sync {
        let repeated = self.sorted_by.len();
        self.rows.into_rows().filter(is_there).map(move |(row, copies)| (row.without_first(repeated), copies))
    }
}

/// A user's function that is not repeatable can retract a row that never came.
fn is_there<R>((_, copies): &(R, Diff)) -> bool {
    *copies > 0
}
