//! A join's results, listed as addresses and then gathered into columns.

use std::ops::Range;

use crate::operators::Emitter;
use crate::operators::join::Wanted;
use crate::operators::state::{Address, NONE, RowStore};
use crate::render::chunk::{CHUNK_ROWS, Chunk, emit};
use crate::render::join_side::{Hand, Layout};
use crate::runtime::{Diff, Step};
use crate::value::{Batch, Column, DataType, Value, Values};

/// Where the values of a side's rows are.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    /// In the first of its columns.
    Store(&'a RowStore),
    /// In these of its columns.
    Table(&'a RowStore, &'a [usize]),
    Batch(&'a Batch),
}

/// The row that gives rise to some results, which have its key and its step.
#[derive(Clone, Copy)]
pub(super) struct Cause {
    /// Among the keys that the results are gathered with.
    pub(super) key: u32,
    pub(super) step: Step,
}

pub(super) struct Results {
    wanted: Wanted,
    layouts: [Layout; 2],
    listed: Vec<Listed>,
}

struct Listed {
    cause: Cause,
    /// An absent one is `NONE`. A right row that is not shown is any other address if there is one.
    rows: [Address; 2],
    diff: Diff,
}

impl Results {
    pub(super) fn new(wanted: Wanted, layouts: [Layout; 2]) -> Self {
        Self { wanted, layouts, listed: Vec::new() }
    }

    pub(super) fn wants_pairs(&self) -> bool {
        self.wanted.pairs
    }

    pub(super) fn is_full(&self) -> bool {
        self.listed.len() >= CHUNK_ROWS
    }

    /// Whether they should be emitted without waiting for the end of the row that gives them.
    #[inline(always)]
    pub(super) fn is_overfull(&self) -> bool {
        self.listed.len() >= 4 * CHUNK_ROWS
    }

    /// `own` is the row of the side `hand`.
    #[inline(always)]
    pub(super) fn pair(&mut self, cause: Cause, hand: Hand, own: Address, other: Address, diff: Diff) {
        self.listed.push(Listed { cause, rows: hand.in_order(own, other), diff });
    }

    /// What a row gives by itself, if anything.
    #[inline(always)]
    pub(super) fn single(&mut self, cause: Cause, hand: Hand, row: Address, is_matched: bool, diff: Diff) {
        let is_wanted = match hand {
            Hand::Left if is_matched => self.wanted.left_matched,
            Hand::Left => self.wanted.left_alone,
            Hand::Right => self.wanted.right_alone && !is_matched,
        };
        if is_wanted {
            self.pair(cause, hand, row, if is_matched { 0 } else { NONE }, diff);
        }
    }

    /// All that a row gives with the only one that its key can have on the other side, which may be `NONE`.
    #[inline(always)]
    pub(super) fn with_only(&mut self, cause: Cause, hand: Hand, row: Address, other: Address, diff: Diff) {
        if self.wanted.pairs && other != NONE {
            self.pair(cause, hand, row, other, diff);
        } else {
            self.single(cause, hand, row, other != NONE, diff);
        }
    }

    /// Emits all that is listed.
    pub(super) fn flush(&mut self, keys: &Batch, sources: [Source<'_>; 2], output: &mut Emitter<Chunk>) {
        // A little more than a chunk's worth is not cut in two.
        for start in (0..self.listed.len()).step_by(2 * CHUNK_ROWS) {
            emit(self.gather(start..self.listed.len().min(start + 2 * CHUNK_ROWS), keys, sources), output);
        }
        self.listed.clear();
        self.listed.shrink_to(2 * CHUNK_ROWS);
    }

    fn gather(&self, range: Range<usize>, keys: &Batch, sources: [Source<'_>; 2]) -> Chunk {
        let listed = &self.listed[range];
        let keys = keys.take(&listed.iter().map(|result| result.cause.key).collect::<Vec<_>>());
        let side = |hand: Hand| {
            let layout = &self.layouts[hand as usize];
            let mut rows: Vec<Address> = listed.iter().map(|result| result.rows[hand as usize]).collect();
            let absent: Vec<bool> = rows.iter().map(|&row| row == NONE).collect();
            let values = match rows.iter().copied().find(|&row| row != NONE) {
                Some(present) => {
                    rows.iter_mut().for_each(|row| *row = if *row == NONE { present } else { *row });
                    sources[hand as usize].gather(&rows, layout.value_types.len())
                }
                None => {
                    let nulls = |data_type| Column::repeat(data_type, &Value::Null, rows.len());
                    Batch::new(layout.value_types.iter().map(nulls).collect(), rows.len())
                }
            };
            layout.assemble(&keys, &values, &absent)
        };

        let mut columns = side(Hand::Left);
        if self.wanted.pairs {
            columns.extend(side(Hand::Right));
        } else if self.wanted.left_alone && self.wanted.left_matched {
            let marks = listed.iter().map(|result| result.rows[1] != NONE).collect();
            columns.push(Column::new(DataType::Boolean, Values::Boolean(marks), Vec::new()));
        }
        let steps = listed.iter().map(|result| result.cause.step).collect();
        Chunk::new(Batch::new(columns, listed.len()), steps, listed.iter().map(|result| result.diff).collect())
    }
}

impl Source<'_> {
    fn gather(self, rows: &[Address], width: usize) -> Batch {
        match self {
            Self::Store(store) => store.gather_columns(rows, 0..width),
            Self::Table(store, columns) => store.gather_columns(rows, columns.iter().copied()),
            Self::Batch(batch) => batch.select(0..width).take(rows),
        }
    }
}
