//! Updates as columns, which is how they travel between operators.

use std::ops::Range;
use std::sync::Arc;

use differential_dataflow::AsCollection;
use serde::{Deserialize, Serialize};
use timely::dataflow::Stream;

use crate::operators::{Collection, Emitter, Update, concatenated, map_containers};
use crate::runtime::{Diff, Step};
use crate::value::{Batch, Column, DataType, PackedRows, Row, RowWriter, Values};

/// The rows of a chunk that is made from a longer list.
pub(super) const CHUNK_ROWS: usize = 8192;

/// Updates of one round, as columns. Clones share everything.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Chunk {
    pub(super) batch: Batch,
    pub(super) steps: Arc<Vec<Step>>,
    pub(super) diffs: Arc<Vec<Diff>>,
}

pub(super) type Chunks<'scope> = Stream<'scope, Step, Vec<Chunk>>;

/// What an operator with no state does to each chunk.
pub(super) type Transform = Box<dyn FnMut(Chunk) -> Vec<Chunk>>;

impl Chunk {
    pub(super) fn new(batch: Batch, steps: Vec<Step>, diffs: Vec<Diff>) -> Self {
        Self { batch, steps: Arc::new(steps), diffs: Arc::new(diffs) }
    }

    /// Rows that all come at one step.
    pub(super) fn at(step: Step, batch: Batch, diffs: Vec<Diff>) -> Self {
        Self::new(batch, vec![step; diffs.len()], diffs)
    }

    /// A table's rows, all at one step. Each row has at least the `types`.
    pub(super) fn of_table(step: Step, types: &[DataType], rows: &[(Row, Diff)]) -> Vec<Self> {
        let chunk = |rows: &[(Row, Diff)]| {
            let batch = Batch::unpack(types, rows.iter().map(|(row, _)| row));
            Self::at(step, batch, rows.iter().map(|(_, copies)| *copies).collect())
        };
        rows.chunks(CHUNK_ROWS).map(chunk).collect()
    }

    /// The steps and diffs of `updates`, with `batch` as their rows.
    pub(super) fn of_updates<D>(batch: Batch, updates: &[Update<D>]) -> Self {
        let steps = updates.iter().map(|(_, step, _)| *step).collect();
        let diffs = updates.iter().map(|(_, _, diff)| *diff).collect();
        Self::new(batch, steps, diffs)
    }

    pub(super) fn unpack(types: &[DataType], updates: &[Update<Row>]) -> Self {
        Self::of_updates(Batch::unpack(types, updates.iter().map(|(row, ..)| row)), updates)
    }

    pub(super) fn len(&self) -> usize {
        self.batch.len()
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        let columns: usize = self.batch.columns().iter().map(Column::bytes).sum();
        columns + self.len() * size_of::<(Step, Diff)>()
    }

    /// The same updates with other columns.
    pub(super) fn with(&self, batch: Batch) -> Self {
        Self { batch, steps: self.steps.clone(), diffs: self.diffs.clone() }
    }

    pub(super) fn take(&self, rows: &[u32]) -> Self {
        let steps = rows.iter().map(|&row| self.steps[row as usize]).collect();
        let diffs = rows.iter().map(|&row| self.diffs[row as usize]).collect();
        Self::new(self.batch.take(rows), steps, diffs)
    }

    /// One after another, as [`Batch::concat`] has it.
    pub(super) fn concat(chunks: &[&Self]) -> Self {
        if let [only] = chunks {
            return Self::clone(only);
        }
        let batch = Batch::concat(&chunks.iter().map(|chunk| &chunk.batch).collect::<Vec<_>>());
        let steps = chunks.iter().map(|chunk| chunk.steps.as_slice()).collect::<Vec<_>>().concat();
        let diffs = chunks.iter().map(|chunk| chunk.diffs.as_slice()).collect::<Vec<_>>().concat();
        Self::new(batch, steps, diffs)
    }

    /// Rows of one step keep their order.
    pub(super) fn in_step_order(self) -> Self {
        if self.steps.is_sorted() {
            return self;
        }
        let mut rows: Vec<u32> = (0..self.len() as u32).collect();
        rows.sort_by_key(|&row| self.steps[row as usize]);
        self.take(&rows)
    }

    /// The rows that pass `keep`.
    pub(super) fn filter(&self, keep: impl Fn(usize) -> bool) -> Self {
        let rows = rows_where(self.len(), keep);
        if rows.len() == self.len() { self.clone() } else { self.take(&rows) }
    }

    /// The rows for which a condition is true, and neither false nor NULL.
    pub(super) fn where_true(&self, condition: &Column) -> Self {
        match (condition.values(), condition.nulls()) {
            (Values::Boolean(truths), []) => self.filter(|row| truths[row]),
            (Values::Boolean(truths), nulls) => self.filter(|row| truths[row] & !nulls[row]),
            _ => self.take(&[]),
        }
    }

    /// Each row's step, as a `BIGINT`.
    pub(super) fn step_numbers(&self) -> Column {
        Column::big_ints(self.steps.iter().map(|step| *step as i64).collect())
    }

    /// An update for each of `rows`, with the data that `make` packs.
    #[inline]
    pub(super) fn updates_of<D>(
        &self,
        rows: Range<usize>,
        mut make: impl FnMut(&mut RowWriter, usize) -> D,
    ) -> impl Iterator<Item = Update<D>> {
        let mut writer = RowWriter::default();
        let steps = &self.steps[rows.clone()];
        let diffs = &self.diffs[rows.clone()];
        rows.zip(steps).zip(diffs).map(move |((row, step), diff)| (make(&mut writer, row), *step, *diff))
    }

    #[inline]
    pub(super) fn updates<D>(&self, make: impl FnMut(&mut RowWriter, usize) -> D) -> Vec<Update<D>> {
        self.updates_of(0..self.len(), make).collect()
    }

    pub(super) fn pack(&self) -> Vec<Update<Row>> {
        let mut rows = PackedRows::new(self.batch.columns());
        self.updates(|_, row| rows.get(row))
    }
}

/// The numbers of those of `len` rows that pass `keep`.
#[inline]
pub(super) fn rows_where(len: usize, keep: impl Fn(usize) -> bool) -> Vec<u32> {
    let mut rows = vec![0; len];
    let mut kept = 0;
    // Without a branch, since the outcome is often hard to predict.
    for row in 0..len {
        rows[kept] = row as u32;
        kept += usize::from(keep(row));
    }
    rows.truncate(kept);
    rows
}

/// For a machine whose output is chunks already.
pub(super) fn as_chunks(updates: Vec<Update<Chunk>>) -> Vec<Chunk> {
    updates.into_iter().map(|(chunk, ..)| chunk).collect()
}

/// Emits a chunk, unless it is empty.
pub(super) fn emit(chunk: Chunk, output: &mut Emitter<Chunk>) {
    if let Some(&step) = chunk.steps.first() {
        output.emit_alone(chunk, step);
    }
}

/// Transforms each chunk, and drops those that come out empty.
pub(super) fn map_chunks<'scope>(
    input: Chunks<'scope>,
    name: &str,
    mut logic: impl FnMut(Chunk) -> Vec<Chunk> + 'static,
) -> Chunks<'scope> {
    map_containers(input, name, move |chunks| {
        chunks.into_iter().flat_map(&mut logic).filter(|chunk| chunk.len() > 0).collect()
    })
}

/// Turns chunks into a stateful operator's input.
pub(super) fn pack_with<'scope, D: Clone + 'static>(
    input: Chunks<'scope>,
    mut pack: impl FnMut(&Chunk) -> Vec<Update<D>> + 'static,
) -> Collection<'scope, D> {
    let pack_all = move |chunks: Vec<Chunk>| concatenated(chunks.iter().map(&mut pack));
    map_containers(input, "Pack", pack_all).as_collection()
}

/// Turns whole packed rows back into chunks.
pub(super) fn unpacker(types: Vec<DataType>) -> impl FnMut(Vec<Update<Row>>) -> Vec<Chunk> {
    move |updates| vec![Chunk::unpack(&types, &updates)]
}
