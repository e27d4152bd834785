//! A partition's rows, as window functions see them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::operators::Size;
use crate::operators::state::Sequence;
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{Row, RowReader, RowWriter};

/// One copy of a row.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(super) sort_key: Row,
    pub(super) row: Row,
    /// What the functions take from the row.
    pub(super) arguments: Row,
    pub(super) results: Results,
}

/// One value for each function. It is empty until they are computed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Results {
    pub(crate) values: Row,
    /// The first function that gave NULL because it failed, and why.
    pub(crate) failure: Option<Box<(usize, String)>>,
}

impl Entry {
    pub(crate) fn arguments_from(&self, first: usize) -> RowReader<'_> {
        let mut reader = self.arguments.reader();
        reader.packed_values(first);
        reader
    }

    /// All but the results. A partition is sorted by it.
    pub(super) fn identity(&self) -> (&Row, &Row, &Row) {
        (&self.sort_key, &self.row, &self.arguments)
    }

    /// Leaves are taken to be three quarters full.
    pub(super) fn size(&self) -> Size {
        let rows = [&self.sort_key, &self.row, &self.arguments, &self.results.values];
        Size { rows: 1, bytes: size_of::<Self>() * 4 / 3 + rows.map(Row::heap_bytes).iter().sum::<usize>() }
    }
}

pub(crate) type Rows = Sequence<Entry>;

/// A partition's rows, and the number by which functions know its state.
#[derive(Clone, Copy)]
pub(crate) struct Partition<'a> {
    pub(crate) number: usize,
    pub(crate) rows: &'a Rows,
}

/// One row that came to a position (a diff of 1) or left it (-1).
pub(crate) struct Change {
    pub(crate) entry: Entry,
    pub(crate) position: usize,
    pub(crate) diff: Diff,
}

/// A function's values, for all the partitions of one operator.
pub(crate) trait WindowFunction {
    /// Makes room for one more partition. The number of one that has lost all its rows is used again.
    fn open(&mut self) {}

    /// Keeps only these partitions, each with its position among them as its number.
    ///
    /// One that is opened may have rows already. What it keeps of those, it must be able to work out again.
    fn retain(&mut self, _partitions: &[usize]) {}

    /// Writes out what it can of a large partition's state.
    fn spill(&mut self, _partition: usize, _account: &Account) {}

    /// Hears of each change as it is made.
    fn update(&mut self, _partition: usize, _change: &Change) {}

    /// Adds the positions of the older rows whose values a step's changes may have altered. The changes are in order
    /// of position, and the partition is not empty.
    fn reach(&mut self, partition: Partition<'_>, changes: &[Change], stale: &mut Vec<Range<usize>>);

    /// Writes a row's value, or nothing if it fails. Rows come in order, and `column` is this function's among all.
    fn write(
        &mut self,
        partition: Partition<'_>,
        position: usize,
        column: usize,
        writer: &mut RowWriter,
    ) -> Result<(), String>;

    fn size(&self) -> Size {
        Size::default()
    }
}

/// The positions of the rows with the same sort key.
pub(super) fn peers(rows: &Rows, of: &Entry) -> Range<usize> {
    let start = rows.partition_point(&|entry| entry.sort_key < of.sort_key);
    let end = rows.partition_point(&|entry| entry.sort_key <= of.sort_key);
    start..end
}
