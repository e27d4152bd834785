//! A multiset of packed rows in their order.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::{Bound, RangeBounds};

use super::fold::save_counted;
use crate::operators::Size;
use crate::runtime::Diff;
use crate::value::{Row, RowWriter};

/// Up to this many rows are kept in a vector, which is smaller than one node of a tree.
const FEW: usize = 24;

/// A count may be negative within a step, but is never zero.
#[derive(Default)]
pub(super) struct Sorted {
    rows: Rows,
    copies: Diff,
    row_bytes: usize,
}

enum Rows {
    Few(Vec<(Row, Diff)>),
    Many(BTreeMap<Row, Diff>),
}

impl Default for Rows {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

pub(super) type Entries<'a> = Box<dyn DoubleEndedIterator<Item = (&'a Row, Diff)> + 'a>;

impl Sorted {
    /// Adds or removes copies of a row, and gives the number that there are now.
    pub(super) fn update(&mut self, row: Row, diff: Diff) -> Diff {
        let bytes = row.heap_bytes();
        let now = match &mut self.rows {
            Rows::Few(rows) => update_few(rows, row, diff),
            Rows::Many(rows) => update_many(rows, row, diff),
        };
        if let Rows::Few(rows) = &mut self.rows
            && rows.len() > FEW
        {
            self.rows = Rows::Many(rows.drain(..).collect());
        }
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
        match &self.rows {
            Rows::Few(rows) => rows.len(),
            Rows::Many(rows) => rows.len(),
        }
    }

    pub(super) fn range<'a>(&'a self, range: (Bound<&'a Row>, Bound<&'a Row>)) -> Entries<'a> {
        match &self.rows {
            Rows::Few(rows) => {
                Box::new(rows.iter().filter(move |entry| range.contains(&entry.0)).map(|(row, copies)| (row, *copies)))
            }
            Rows::Many(rows) => Box::new(rows.range::<Row, _>(range).map(|(row, copies)| (row, *copies))),
        }
    }

    pub(super) fn iter(&self) -> Entries<'_> {
        self.range((Bound::Unbounded, Bound::Unbounded))
    }

    pub(super) fn save(&self, writer: &mut RowWriter) {
        save_counted(self.iter(), writer);
    }

    pub(super) fn size(&self) -> Size {
        let slots = match &self.rows {
            Rows::Few(rows) => rows.capacity(),
            Rows::Many(rows) => tree_slots(rows.len()),
        };
        Size { rows: self.len(), bytes: slots * size_of::<(Row, Diff)>() + self.row_bytes }
    }
}

fn update_few(rows: &mut Vec<(Row, Diff)>, row: Row, diff: Diff) -> Diff {
    let at = match rows.binary_search_by(|(known, _)| known.cmp(&row)) {
        Ok(at) => at,
        Err(at) => {
            // Many groups only ever have one row, and a vector would start with room for four.
            if rows.is_empty() {
                rows.reserve_exact(1);
            }
            rows.insert(at, (row, 0));
            at
        }
    };
    rows[at].1 += diff;
    let now = rows[at].1;
    if now == 0 {
        rows.remove(at);
    }
    now
}

fn update_many(rows: &mut BTreeMap<Row, Diff>, row: Row, diff: Diff) -> Diff {
    match rows.entry(row) {
        Entry::Vacant(entry) => {
            if diff != 0 {
                entry.insert(diff);
            }
            diff
        }
        Entry::Occupied(mut entry) => {
            *entry.get_mut() += diff;
            let now = *entry.get();
            if now == 0 {
                entry.remove();
            }
            now
        }
    }
}

/// About how many slots a `BTreeMap` of this many entries has, whose nodes are a little under two thirds full.
fn tree_slots(entries: usize) -> usize {
    entries * 8 / 5
}
