//! The rows that statements and programs write, on their way to becoming feeds.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use crate::plan::{Relation, RelationId};
use crate::render::{Feed, Numbering};
use crate::runtime::{Diff, Records, Step, gather};
use crate::value::{Batch, ColumnBuilder, Row, Value};

/// A feed goes to one worker, so a long run of rows is split.
pub(super) const FEED_ROWS: usize = 8192;

/// Rows are copied on their way, and take about this many times their own size.
const STEP_COST: usize = 2;

/// Some rows for one source.
#[derive(Clone, Debug)]
pub(crate) struct Written {
    pub(crate) relation: Arc<Relation>,
    pub(crate) rows: WrittenRows,
}

#[derive(Clone, Debug)]
pub(crate) enum WrittenRows {
    Values(Vec<WrittenRow>),
    /// They reach the workers as they are. Each has its times and its lines.
    Columns(Vec<Arc<Records>>),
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

impl WrittenRows {
    /// As [`WrittenRow::cost`].
    pub(crate) fn cost_of(records: &Records) -> usize {
        STEP_COST * records.bytes()
    }

    pub(crate) fn len(&self) -> usize {
        let (values, columns) = self.parts();
        values.len() + columns.iter().map(|records| records.batch.len()).sum::<usize>()
    }

    pub(crate) fn diffs(&self) -> impl Iterator<Item = Diff> {
        let (values, columns) = self.parts();
        let of_columns = columns.iter().flat_map(|records| (0..records.batch.len()).map(|row| records.diff(row)));
        values.iter().map(|row| row.diff).chain(of_columns)
    }

    pub(crate) fn times(&self) -> impl Iterator<Item = i64> {
        let (values, columns) = self.parts();
        values.iter().map(|row| row.time).chain(columns.iter().flat_map(|records| records.times.iter().copied()))
    }

    /// Of columns, it builds each value.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Cow<'_, WrittenRow>> {
        let (values, columns) = self.parts();
        let built = columns.iter().flat_map(|records| {
            (0..records.batch.len()).map(|row| WrittenRow {
                values: records.batch.row_values(row),
                diff: records.diff(row),
                time: records.times[row],
            })
        });
        values.iter().map(Cow::Borrowed).chain(built.map(Cow::Owned))
    }

    pub(crate) fn into_values(self) -> Vec<WrittenRow> {
        match self {
            Self::Values(rows) => rows,
            Self::Columns(_) => self.iter().map(Cow::into_owned).collect(),
        }
    }

    fn packed(&self) -> Vec<Row> {
        let (values, columns) = self.parts();
        let of_columns = columns.iter().flat_map(|records| records.batch.pack());
        values.iter().map(|row| Row::from_values(&row.values)).chain(of_columns).collect()
    }

    /// Gives each row the next of these diffs, and leaves it out if that is zero.
    fn set_diffs(&mut self, mut diffs: impl Iterator<Item = Diff>) {
        match self {
            Self::Values(rows) => rows.retain_mut(|row| {
                row.diff = diffs.next().unwrap_or(0);
                row.diff != 0
            }),
            Self::Columns(parts) => {
                for records in parts {
                    let own: Vec<Diff> = diffs.by_ref().take(records.batch.len()).collect();
                    let kept: Vec<u32> = (0..own.len() as u32).filter(|&row| own[row as usize] != 0).collect();
                    *records = Arc::new(Records { diffs: gather(&own, &kept), ..records.take(&kept) });
                }
            }
        }
    }

    /// One of the two is empty.
    fn parts(&self) -> (&[WrittenRow], &[Arc<Records>]) {
        match self {
            Self::Values(rows) => (rows, &[]),
            Self::Columns(parts) => (&[], parts),
        }
    }
}

impl Written {
    pub(crate) fn into_columns(self) -> Vec<Arc<Records>> {
        let rows = match self.rows {
            WrittenRows::Values(rows) => rows,
            WrittenRows::Columns(parts) => return parts,
        };
        let mut records = WrittenRecords::new(&self.relation);
        for (row, line) in rows.into_iter().zip(1..) {
            records.push(row, line);
        }
        vec![Arc::new(records.finish())]
    }

    pub(crate) fn into_pieces(self) -> Vec<Piece> {
        let relation = self.relation.clone();
        let mut pieces = Vec::new();
        for records in self.into_columns() {
            let len = records.batch.len();
            for start in (0..len).step_by(FEED_ROWS) {
                let rows = start..len.min(start + FEED_ROWS);
                pieces.push(Piece { relation: relation.clone(), records: records.clone(), rows });
            }
        }
        pieces
    }
}

/// As many of a write's rows as one feed takes.
pub(crate) struct Piece {
    pub(super) relation: Arc<Relation>,
    pub(super) records: Arc<Records>,
    pub(super) rows: Range<usize>,
}

impl Piece {
    /// Its rows are numbered from `first`.
    pub(super) fn into_feed(self, step: Step, first: u64) -> Feed {
        let Self { relation, records, rows } = self;
        let numbers = (first..first + rows.len() as u64).collect();
        let numbering = Numbering::Listed { steps: vec![step; rows.len()], records: numbers };
        Feed::Records { relation: relation.id, records, rows, numbering, origin: relation.name.as_str().into() }
    }
}

/// In a table with no key a step's negative diffs apply first, so a row that comes and goes must cancel before.
pub(crate) fn net_copies(writes: &mut [Written]) {
    let is_multiset = |written: &Written| !written.relation.is_stream() && written.relation.key.is_none();
    if !writes.iter().any(|written| is_multiset(written) && written.rows.diffs().any(|diff| diff < 0)) {
        return;
    }
    let multisets = writes.iter_mut().filter(|written| is_multiset(written));
    let multisets: Vec<_> = multisets.map(|written| (written.rows.packed(), written)).collect();
    let mut sums: HashMap<(RelationId, Row), Diff> = HashMap::default();
    for (rows, written) in &multisets {
        for (row, diff) in rows.iter().zip(written.rows.diffs()) {
            let sum = sums.entry((written.relation.id, row.clone())).or_default();
            // A table refuses so many copies, and says so.
            *sum = sum.saturating_add(diff).max(-Diff::MAX);
        }
    }
    // The first of equal rows takes their sum, and leaves none for the others.
    for (rows, Written { relation, rows: own }) in multisets {
        own.set_diffs(rows.into_iter().map(|row| sums.remove(&(relation.id, row)).unwrap_or(0)));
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
    /// Numbers the rows from `first`.
    pub(super) fn push(&mut self, relation: &Relation, rows: Vec<WrittenRow>, step: Step, first: u64) {
        let end = first + rows.len() as u64;
        let gathered = self.0.entry(relation.id).or_insert_with(|| Gathered {
            origin: relation.name.as_str().into(),
            records: WrittenRecords::new(relation),
            steps: Vec::new(),
            numbers: Vec::new(),
        });
        for (row, line) in rows.into_iter().zip(1..) {
            gathered.records.push(row, line);
            gathered.steps.push(step);
        }
        gathered.numbers.extend(first..end);
    }

    pub(super) fn drain_into(&mut self, feeds: &mut Vec<Feed>) {
        while let Some((relation, Gathered { origin, records, steps, numbers })) = self.0.pop_first() {
            let rows = 0..steps.len();
            let numbering = Numbering::Listed { steps, records: numbers };
            feeds.push(Feed::Records { relation, records: Arc::new(records.finish()), rows, numbering, origin });
        }
    }
}
