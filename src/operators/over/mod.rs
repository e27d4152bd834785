//! Window functions: each row of a sorted partition, with values computed from the rows around it.
//!
//! A step's changes are made first. Each function then names the rows that they may have touched, and only those are
//! computed again. A change costs O(log n) for each such row.

mod frame;
mod functions;
mod partition;
mod upkeep;

use std::ops::Range;

pub(crate) use frame::{Distance, Frame};
pub(crate) use functions::{Pick, Place, Shared, VaryingShift};
use partition::Rows;
pub(crate) use partition::{Change, Entry, Partition, Results, WindowFunction};
use upkeep::{Numbered, Upkeep};

use super::state::SpillMap;
use super::{Emitter, Machine, Moment, Size, Updates};
use crate::operators::consolidate;
use crate::runtime::{Diff, Step, abort};
use crate::spill::Pressure;
use crate::value::{Row, RowWriter};
use crate::{Error, ErrorKind};

/// More copies of a row than these would fit in no machine's memory.
const MAX_COPIES: Diff = 1 << 30;

/// A row's sort key, the row, and its arguments.
pub(crate) type Item = (Row, Row, Row);

/// Window functions that share their partitions and order.
pub(crate) struct Over {
    partitions: SpillMap<Row, Numbered>,
    upkeep: Upkeep,
    writer: RowWriter,
}

impl Over {
    pub(crate) fn new(functions: Vec<Box<dyn WindowFunction>>) -> Self {
        Self { partitions: SpillMap::default(), upkeep: Upkeep::new(functions), writer: RowWriter::default() }
    }

    /// The entry of a key's partition, which is made if it is new.
    fn open(&mut self, key: &Row) -> usize {
        let hash = self.partitions.hash(key);
        let found = self.partitions.find(hash, key);
        found.unwrap_or_else(|| self.partitions.insert(hash, key.clone(), (self.upkeep.free_number(), Rows::default())))
    }

    /// Writes out what has been read back, if that is too much. A partition that is being revised is not in the table.
    #[inline]
    fn relieve(&mut self, number: usize, rows: &mut Rows) {
        if self.partitions.relieve(&mut self.upkeep)
            && let Some(account) = self.partitions.account()
        {
            self.upkeep.spill(number, rows, account);
        }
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
            self.relieve(number, &mut rows);
        }

        // Tells the functions, and retracts the rows that have gone.
        for change in &changes {
            for function in &mut self.upkeep.functions {
                function.update(number, change);
            }
            if change.diff < 0 {
                emit(&change.entry, -1);
            }
            self.relieve(number, &mut rows);
        }
        if rows.len() == 0 {
            self.partitions.remove(slot);
            self.upkeep.free_numbers.push(number);
            return;
        }

        // Computes each stale row once, though the ranges may overlap.
        let mut next = 0;
        for stale in self.stale_ranges(Partition { number, rows: &rows }, &changes) {
            for position in stale.start.max(next)..stale.end {
                self.recompute(number, &mut rows, position, emit);
                self.relieve(number, &mut rows);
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
            self.upkeep.held += entry.size();
            rows.insert(position, entry.clone());
            return Some(Change { entry, position, diff });
        }
        let position = rows.partition_point(&|entry| entry.identity() < identity);
        if position == rows.len() || rows.get(position).identity() != identity {
            return None;
        }
        let entry = rows.remove(position);
        self.upkeep.held -= entry.size();
        Some(Change { entry, position, diff })
    }

    /// The positions to compute, in order of their starts.
    fn stale_ranges(&mut self, partition: Partition<'_>, changes: &[Change]) -> Vec<Range<usize>> {
        let added = changes.iter().filter(|change| change.diff > 0);
        let mut stale: Vec<Range<usize>> = added.map(|change| change.position..change.position + 1).collect();
        for function in &mut self.upkeep.functions {
            function.reach(partition, changes, &mut stale);
        }
        stale.sort_by_key(|range| range.start);
        stale
    }

    fn recompute(&mut self, number: usize, rows: &mut Rows, position: usize, emit: &mut impl FnMut(&Entry, Diff)) {
        let mut failure = None;
        for (column, function) in self.upkeep.functions.iter_mut().enumerate() {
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
            self.upkeep.held -= entry.size();
            entry.results = results;
            self.upkeep.held += entry.size();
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
        if self.partitions.has_spilled() {
            self.partitions.thaw(updates.as_slice().iter().map(|((key, _), ..)| key), &mut self.upkeep);
        }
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
        [self.upkeep.size(), self.partitions.size()].into_iter().sum()
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.partitions.spill(pressure, &mut self.upkeep);
    }
}
