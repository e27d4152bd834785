//! An aggregate over a frame.
//!
//! Each partition keeps one accumulator, which holds the last frame that was asked for. The next is reached by adding
//! and retracting rows at its ends, so neighbouring rows cost one step each, in one commit or in the next.

use std::ops::Range;

use crate::expr::aggregate::Accumulators;
use crate::operators::Size;
use crate::operators::over::{Change, Entry, Frame, Partition, WindowFunction};
use crate::operators::state::MOST_FROZEN_ROWS;
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::RowWriter;

pub(super) struct Sliding {
    accumulators: Box<dyn Accumulators>,
    /// For each partition, the positions of the rows in its accumulator.
    held: Vec<Range<usize>>,
    frame: Frame,
    /// Where the call's arguments start among an entry's.
    first_argument: usize,
    /// Whether the first of them is a filter's verdict.
    is_filtered: bool,
}

impl Sliding {
    pub(super) fn new(
        accumulators: Box<dyn Accumulators>,
        frame: Frame,
        first_argument: usize,
        is_filtered: bool,
    ) -> Self {
        Self { accumulators, held: Vec::new(), frame, first_argument, is_filtered }
    }

    fn add(&mut self, partition: usize, entry: &Entry, diff: Diff) {
        let mut arguments = entry.arguments_from(self.first_argument);
        if !self.is_filtered || arguments.boolean() == Some(true) {
            self.accumulators.add(partition, &mut arguments, diff);
        }
    }

    fn slide(&mut self, Partition { number, rows }: Partition<'_>, to: Range<usize>) {
        let mut from = std::mem::replace(&mut self.held[number], to.clone());
        let rows_to_move = from.start.abs_diff(to.start) + from.end.abs_diff(to.end);
        if rows_to_move > to.len() {
            // Starting afresh is cheaper.
            self.accumulators.reset(number);
            from = to.start..to.start;
        }
        let moves =
            [(to.start..from.start, 1), (from.end..to.end, 1), (from.start..to.start, -1), (to.end..from.end, -1)];
        for (positions, diff) in moves {
            if positions.len() > MOST_FROZEN_ROWS {
                rows.scan(positions, &mut |entry| self.add(number, entry, diff));
            } else {
                positions.for_each(|position| self.add(number, rows.get(position), diff));
            }
        }
    }
}

impl WindowFunction for Sliding {
    fn open(&mut self) {
        self.accumulators.push();
        self.held.push(0..0);
    }

    fn retain(&mut self, partitions: &[usize]) {
        self.accumulators.retain(partitions);
        self.held = partitions.iter().map(|&partition| self.held[partition].clone()).collect();
    }

    fn spill(&mut self, partition: usize, account: &Account) {
        self.accumulators.spill_if_large(partition, account);
    }

    fn update(&mut self, partition: usize, change: &Change) {
        let held = &mut self.held[partition];
        if change.position >= held.end {
            return;
        }
        held.end = held.end.saturating_add_signed(change.diff as isize);
        if change.position < held.start {
            held.start = held.start.saturating_add_signed(change.diff as isize);
        } else {
            self.add(partition, &change.entry, change.diff);
        }
    }

    fn reach(&mut self, Partition { rows, .. }: Partition<'_>, changes: &[Change], stale: &mut Vec<Range<usize>>) {
        stale.extend(changes.iter().map(|change| self.frame.touched_by(rows, change)));
    }

    fn write(
        &mut self,
        partition: Partition<'_>,
        position: usize,
        _: usize,
        writer: &mut RowWriter,
    ) -> Result<(), String> {
        self.slide(partition, self.frame.of(partition.rows, position));
        self.accumulators.result(partition.number, writer)
    }

    fn size(&self) -> Size {
        let mut size = self.accumulators.size();
        size.bytes += self.held.capacity() * size_of::<Range<usize>>();
        size
    }
}
