//! A multiset of packed rows in their order.

use std::ops::Bound;

use super::fold::save_counted;
use crate::operators::Size;
use crate::operators::state::SortedMap;
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{Row, RowWriter};

/// A count may be negative within a step, but is never zero.
#[derive(Default)]
pub(super) struct Sorted {
    rows: SortedMap<Row, Diff>,
    copies: Diff,
    row_bytes: usize,
}

pub(super) type Entries<'a> = Box<dyn DoubleEndedIterator<Item = (&'a Row, Diff)> + 'a>;

impl Sorted {
    /// Adds or removes copies of a row, and gives the number that there are now.
    pub(super) fn update(&mut self, row: Row, diff: Diff) -> Diff {
        let bytes = row.heap_bytes();
        let now = self.rows.add(row, diff);
        self.copies += diff;
        let before = now - diff;
        if now != 0 {
            self.row_bytes += bytes;
        }
        if before != 0 {
            self.row_bytes -= bytes;
        }
        now
    }

    /// All copies of all rows.
    pub(super) fn copies(&self) -> Diff {
        self.copies
    }

    /// The different rows.
    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn range<'a>(&'a self, range: (Bound<&'a Row>, Bound<&'a Row>)) -> Entries<'a> {
        Box::new(self.rows.range(range).map(|(row, copies)| (row, *copies)))
    }

    pub(super) fn iter(&self) -> Entries<'_> {
        self.range((Bound::Unbounded, Bound::Unbounded))
    }

    pub(super) fn save(&self, writer: &mut RowWriter) {
        save_counted(self.iter(), writer);
    }

    pub(super) fn size(&self) -> Size {
        Size { rows: self.len(), bytes: self.rows.bytes() + self.row_bytes }
    }

    pub(super) fn spill(&mut self, account: &Account) {
        self.rows.spill(account, |row, _| row.heap_bytes());
    }
}
