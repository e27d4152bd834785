//! The rows of one table at one commit.

use std::cmp::Ordering;
use std::sync::Arc;

use super::tree::{Entry, Tree, summed, summed_in};
use crate::plan::Relation;
use crate::runtime::Diff;
use crate::value::{Row, RowReader, RowWriter};

/// A larger commit goes straight into the rows, to save packing it twice.
const MOST_RECENT: usize = 8192;

/// Rows in the order of their keys. A clone costs nothing, and does not see later changes.
#[derive(Clone)]
pub(super) struct Table {
    rows: Tree,
    /// Changes that readers add to the rows as they go. A commit is visible once it is here, before the large tree
    /// has been changed.
    recent: Tree,
    /// The columns that are repeated in front of each row. There are none if the row starts with its key anyway.
    sorted_by: Arc<[usize]>,
    len: usize,
    /// The same rows in other orders.
    indexes: Vec<Table>,
}

impl Table {
    pub(super) fn new(relation: &Relation) -> Self {
        let key = relation.key.as_deref().unwrap_or_default();
        let starts_with_key = key.iter().copied().eq(0..key.len());
        Self::sorted_by(if starts_with_key { &[] } else { key })
    }

    fn sorted_by(columns: &[usize]) -> Self {
        Self { rows: Tree::default(), recent: Tree::default(), sorted_by: columns.into(), len: 0, indexes: Vec::new() }
    }

    /// The rows with these columns for their key.
    pub(super) fn index(&self, columns: &[usize]) -> Option<&Self> {
        self.indexes.iter().find(|index| *index.sorted_by == *columns)
    }

    pub(super) fn has_indexes(&self, keys: &[Vec<usize>]) -> bool {
        self.indexes.iter().map(|index| &*index.sorted_by).eq(keys.iter().map(Vec::as_slice))
    }

    /// Builds those that it lacks, and drops any others.
    pub(super) fn set_indexes(&mut self, keys: &[Vec<usize>]) {
        let build = |columns: &[usize]| {
            let mut index = Self::sorted_by(columns);
            index.apply(&self.iter().map(|(row, copies)| (Row::from_bytes(row), copies)).collect::<Vec<_>>());
            index
        };
        self.indexes = keys.iter().map(|key| self.index(key).cloned().unwrap_or_else(|| build(key))).collect();
    }

    /// How many rows there are, counting copies.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn bytes(&self) -> usize {
        self.rows.bytes() + self.recent.bytes() + self.indexes.iter().map(Self::bytes).sum::<usize>()
    }

    /// Applies changes, in which a row that is replaced is also retracted.
    pub(super) fn apply(&mut self, changes: &[(Row, Diff)]) {
        self.indexes.iter_mut().for_each(|index| index.apply(changes));
        for (_, diff) in changes {
            self.len = self.len.saturating_add_signed(*diff as isize);
        }
        if self.sorted_by.is_empty() {
            self.apply_stored(changes);
            return;
        }
        let mut writer = RowWriter::default();
        let with_key = |(row, diff): &(Row, Diff)| {
            writer.selected(row.bytes(), &self.sorted_by);
            writer.packed(row.bytes());
            (writer.finish(), *diff)
        };
        self.apply_stored(&changes.iter().map(with_key).collect::<Vec<_>>());
    }

    fn apply_stored(&mut self, changes: &[(Row, Diff)]) {
        let mut entries: Vec<Entry<'_>> = changes.iter().map(|(row, diff)| (row.bytes(), *diff)).collect();
        // A stable sort makes use of the two runs that a commit's changes come in.
        entries.sort_by_key(|(bytes, _)| *bytes);
        let tree = if entries.len() <= MOST_RECENT { &mut self.recent } else { &mut self.rows };
        tree.apply(&entries);
    }

    pub(super) fn has_recent(&self) -> bool {
        !self.recent.is_empty() || self.indexes.iter().any(Self::has_recent)
    }

    /// Moves the recent changes into the rows, which changes nothing that can be seen.
    pub(super) fn absorb_recent(&mut self) {
        self.indexes.iter_mut().for_each(Self::absorb_recent);
        let recent = std::mem::take(&mut self.recent);
        self.rows.apply(&recent.with_prefix(Row::EMPTY).collect::<Vec<_>>());
    }

    /// The packed rows whose key starts with `prefix`, in order. In a table with no key, the row serves as one.
    pub(super) fn with_prefix(&self, prefix: Row) -> impl Iterator<Item = Entry<'_>> + Send {
        self.rows_of(summed(self.rows.with_prefix(prefix.clone()), self.recent.with_prefix(prefix)))
    }

    /// Those whose key is at least `start`, and less than any `end`.
    pub(super) fn between(
        &self,
        start: Row,
        end: Option<Row>,
        is_backwards: bool,
    ) -> Box<dyn Iterator<Item = Entry<'_>> + '_> {
        if is_backwards {
            let entries = summed_in(self.rows.backwards(end.clone()), self.recent.backwards(end), Ordering::reverse);
            return Box::new(self.rows_of(entries.take_while(move |(bytes, _)| *bytes >= start.bytes())));
        }
        let entries = summed(self.rows.onwards(&start, Row::EMPTY), self.recent.onwards(&start, Row::EMPTY));
        Box::new(
            self.rows_of(entries.take_while(move |(bytes, _)| end.as_ref().is_none_or(|end| *bytes < end.bytes()))),
        )
    }

    fn rows_of<'a>(&'a self, entries: impl Iterator<Item = Entry<'a>>) -> impl Iterator<Item = Entry<'a>> {
        entries.filter(is_there).map(|(bytes, copies)| (after_values(bytes, self.sorted_by.len()), copies))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Entry<'_>> + Send {
        self.with_prefix(Row::EMPTY)
    }

    pub(super) fn into_rows(mut self) -> impl Iterator<Item = (Row, Diff)> + Send + Sync {
        self.indexes.clear();
        self.absorb_recent();
        let repeated = self.sorted_by.len();
        self.rows
            .into_entries(move |(bytes, copies)| (Row::from_bytes(after_values(bytes, repeated)), copies))
            .filter(is_there)
    }
}

/// A user's function that is not repeatable can retract a row that never came.
fn is_there<R>((_, copies): &(R, Diff)) -> bool {
    *copies > 0
}

fn after_values(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[RowReader::new(bytes).packed_values(count).len()..]
}
