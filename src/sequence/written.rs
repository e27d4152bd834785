//! Rows that come as values, from statements and programs, gathered into columns.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::plan::{Relation, RelationId};
use crate::render::{Feed, Numbering};
use crate::runtime::{Diff, Records, Step};
use crate::value::{Batch, ColumnBuilder, Row, Value};

/// Rows are copied on their way, and take about this many times their own size.
const STEP_COST: usize = 2;

/// Some rows for one source.
#[derive(Clone, Debug)]
pub(crate) struct Written {
    pub(crate) relation: Arc<Relation>,
    pub(crate) rows: Vec<WrittenRow>,
}

#[derive(Clone, Debug)]
pub(crate) struct WrittenRow {
    /// One of the right type for each visible column.
    pub(crate) values: Vec<Value>,
    /// As in [`Records::diffs`].
    pub(crate) diff: Diff,
    pub(crate) time: i64,
}

impl WrittenRow {
    /// About how much memory it takes until its step has settled.
    pub(crate) fn cost(&self) -> usize {
        STEP_COST * (size_of::<Self>() + self.values.iter().map(Value::bytes).sum::<usize>())
    }
}

/// In a table with no key a step's negative diffs apply first, so a row that comes and goes must cancel before.
pub(super) fn net_copies(writes: &mut [Written]) {
    let has_removals = writes.iter().flat_map(|written| &written.rows).any(|row| row.diff < 0);
    if !has_removals {
        return;
    }
    let is_multiset = |written: &&mut Written| !written.relation.is_stream() && written.relation.key.is_none();
    let mut sums: HashMap<(RelationId, Row), Diff> = HashMap::default();
    for Written { relation, rows } in writes.iter_mut().filter(is_multiset) {
        for row in rows {
            *sums.entry((relation.id, Row::from_values(&row.values))).or_default() += row.diff;
        }
    }
    // The first of equal rows takes their sum, and leaves none for the others.
    for Written { relation, rows } in writes.iter_mut().filter(is_multiset) {
        rows.retain_mut(|row| {
            row.diff = sums.remove(&(relation.id, Row::from_values(&row.values))).unwrap_or(0);
            row.diff != 0
        });
    }
}

/// [`Records`] that are still growing.
pub(crate) struct WrittenRecords {
    columns: Vec<ColumnBuilder>,
    records: Records,
}

impl WrittenRecords {
    pub(crate) fn new(relation: &Relation) -> Self {
        let columns = relation.visible_columns().iter().map(|field| ColumnBuilder::new(&field.data_type)).collect();
        Self { columns, records: Records::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.records.diffs.len()
    }

    pub(crate) fn push(&mut self, row: WrittenRow, line: u64) {
        for (column, value) in self.columns.iter_mut().zip(row.values) {
            column.push(value);
        }
        self.records.diffs.push(row.diff);
        self.records.times.push(row.time);
        self.records.lines.push(line);
    }

    pub(crate) fn finish(mut self) -> Records {
        let len = self.len();
        if self.records.diffs.iter().all(|&diff| diff == 1) {
            self.records.diffs.clear();
        }
        Records {
            batch: Batch::new(self.columns.into_iter().map(ColumnBuilder::finish).collect(), len),
            ..self.records
        }
    }
}

/// Gathers many small writes into one feed for each source.
#[derive(Default)]
pub(super) struct WrittenFeeds(BTreeMap<RelationId, Gathered>);

struct Gathered {
    origin: Arc<str>,
    records: WrittenRecords,
    steps: Vec<Step>,
    numbers: Vec<u64>,
}

impl WrittenFeeds {
    /// Numbers the rows from `first`, and gives the number after the last.
    pub(super) fn push(&mut self, written: Written, step: Step, first: u64) -> u64 {
        let relation = written.relation;
        let end = first + written.rows.len() as u64;
        let gathered = self.0.entry(relation.id).or_insert_with(|| Gathered {
            origin: relation.name.as_str().into(),
            records: WrittenRecords::new(&relation),
            steps: Vec::new(),
            numbers: Vec::new(),
        });
        for (row, line) in written.rows.into_iter().zip(1..) {
            gathered.records.push(row, line);
            gathered.steps.push(step);
        }
        gathered.numbers.extend(first..end);
        end
    }

    pub(super) fn drain_into(&mut self, feeds: &mut Vec<Feed>) {
        while let Some((relation, Gathered { origin, records, steps, numbers })) = self.0.pop_first() {
            let rows = 0..steps.len();
            let numbering = Numbering::Listed { steps, records: numbers };
            feeds.push(Feed::Records { relation, records: Arc::new(records.finish()), rows, numbering, origin });
        }
    }
}
