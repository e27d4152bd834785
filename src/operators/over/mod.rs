//! Window functions: each row of a sorted partition, with values computed from the rows around it.
//!
//! A step's changes are made first. Each function then names the rows that they may have touched, and only those are
//! computed again. A change costs O(log n) for each such row.

mod frame;
mod functions;
mod partition;
mod sequence;

use std::ops::Range;

pub(crate) use frame::{Distance, Frame};
pub(crate) use functions::{Pick, Place, Shared, VaryingShift};
use partition::Rows;
pub(crate) use partition::{Change, Entry, Partition, Results, WindowFunction};

use super::state::KeyMap;
use super::{Emitter, Machine, Moment, Size, Updates};
use crate::operators::consolidate;
use crate::runtime::{Diff, Step, abort};
use crate::value::{Row, RowWriter};
use crate::{Error, ErrorKind};

/// More copies of a row than these would fit in no machine's memory.
const MAX_COPIES: Diff = 1 << 30;

/// A row's sort key, the row, and its arguments.
pub(crate) type Item = (Row, Row, Row);

/// Window functions that share their partitions and order.
pub(crate) struct Over {
    /// Each partition's number and rows.
    partitions: KeyMap<Row, (usize, Rows)>,
    /// The numbers of partitions that have emptied.
    free_numbers: Vec<usize>,
    functions: Vec<Box<dyn WindowFunction>>,
    held: Size,
    writer: RowWriter,
}

impl Over {
    pub(crate) fn new(functions: Vec<Box<dyn WindowFunction>>) -> Self {
        Self {
            partitions: KeyMap::default(),
            free_numbers: Vec::new(),
            functions,
            held: Size::default(),
            writer: RowWriter::default(),
        }
    }

    /// The entry of a key's partition, which is made if it is new.
    fn open(&mut self, key: &Row) -> usize {
        let hash = self.partitions.hash(key);
        if let Some(entry) = self.partitions.find(hash, key) {
            return entry;
        }
        let number = self.free_numbers.pop().unwrap_or_else(|| {
            for function in &mut self.functions {
                function.open();
            }
            self.partitions.len()
        });
        self.partitions.insert(hash, key.clone(), (number, Rows::default()))
    }

    /// Applies one step's sorted updates to one partition.
    fn revise(&mut self, updates: &[((Row, Item), Diff)], emit: &mut impl FnMut(&Entry, Diff)) {
        let ((key, _), _) = &updates[0];
        let slot = self.open(key);
        let (number, mut rows) = std::mem::take(&mut self.partitions[slot]);

        // Changes the rows, one copy at a time.
        let mut changes = Vec::with_capacity(updates.len());
        for ((_, item), diff) in updates {
            if *diff > MAX_COPIES {
                let message = format!("a window function is given {diff} copies of one row, and holds each apart");
                abort(Error::new(ErrorKind::Limit, format!("{message}: the limit is {MAX_COPIES}")));
            }
            for _ in 0..diff.unsigned_abs() {
                let Some(change) = self.change(&mut rows, item, diff.signum()) else { break };
                changes.push(change);
            }
        }

        // Tells the functions, and retracts the rows that have gone.
        for change in &changes {
            for function in &mut self.functions {
                function.update(number, change);
            }
            if change.diff < 0 {
                emit(&change.entry, -1);
            }
        }
        if rows.len() == 0 {
            self.partitions.remove(slot);
            self.free_numbers.push(number);
            return;
        }

        // Computes each stale row once, though the ranges may overlap.
        let mut next = 0;
        for stale in self.stale_ranges(Partition { number, rows: &rows }, &changes) {
            for position in stale.start.max(next)..stale.end {
                self.recompute(number, &mut rows, position, emit);
            }
            next = next.max(stale.end);
        }
        self.partitions[slot] = (number, rows);
    }

    /// Adds a copy of a row after any others, or removes the first, so that the positions of changes never fall.
    fn change(&mut self, rows: &mut Rows, (sort_key, row, arguments): &Item, diff: Diff) -> Option<Change> {
        let identity = (sort_key, row, arguments);
        if diff > 0 {
            let position = rows.partition_point(&|entry| entry.identity() <= identity);
            let entry = Entry {
                sort_key: sort_key.clone(),
                row: row.clone(),
                arguments: arguments.clone(),
                results: Results::default(),
            };
            self.held += entry.size();
            rows.insert(position, entry.clone());
            return Some(Change { entry, position, diff });
        }
        let position = rows.partition_point(&|entry| entry.identity() < identity);
        if position == rows.len() || rows.get(position).identity() != identity {
            return None;
        }
        let entry = rows.remove(position);
        self.held -= entry.size();
        Some(Change { entry, position, diff })
    }

    /// The positions to compute, in order of their starts.
    fn stale_ranges(&mut self, partition: Partition<'_>, changes: &[Change]) -> Vec<Range<usize>> {
        let added = changes.iter().filter(|change| change.diff > 0);
        let mut stale: Vec<Range<usize>> = added.map(|change| change.position..change.position + 1).collect();
        for function in &mut self.functions {
            function.reach(partition, changes, &mut stale);
        }
        stale.sort_by_key(|range| range.start);
        stale
    }

    fn recompute(&mut self, number: usize, rows: &mut Rows, position: usize, emit: &mut impl FnMut(&Entry, Diff)) {
        let mut failure = None;
        for (column, function) in self.functions.iter_mut().enumerate() {
            if let Err(message) = function.write(Partition { number, rows }, position, column, &mut self.writer) {
                failure.get_or_insert_with(|| Box::new((column, message)));
                self.writer.null();
            }
        }
        let results = Results { values: self.writer.finish(), failure };
        let entry = rows.get_mut(position);
        if entry.results != results {
            let was_emitted = entry.results != Results::default();
            if was_emitted {
                emit(entry, -1);
            }
            self.held -= entry.size();
            entry.results = results;
            self.held += entry.size();
            emit(entry, 1);
        }
    }

    fn apply_step(&mut self, updates: &mut Vec<((Row, Item), Diff)>, step: Step, output: &mut Emitter<(Row, Results)>) {
        consolidate(updates);
        let mut emit = |entry: &Entry, diff| output.emit((entry.row.clone(), entry.results.clone()), step, diff);
        for of_partition in updates.chunk_by(|a, b| a.0.0 == b.0.0) {
            self.revise(of_partition, &mut emit);
        }
        updates.clear();
    }
}

impl Machine for Over {
    type Input = (Row, Item);
    type Output = (Row, Results);

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
        let mut current = 0;
        let mut pending = Vec::new();
        for (data, step, diff) in updates {
            if step != current {
                self.apply_step(&mut pending, current, output);
                current = step;
            }
            pending.push((data, diff));
        }
        self.apply_step(&mut pending, current, output);
    }

    fn size(&self) -> Size {
        let functions: usize = self.functions.iter().map(|function| function.size().bytes).sum();
        Size { rows: self.held.rows, bytes: self.held.bytes + self.partitions.bytes() + functions }
    }
}
