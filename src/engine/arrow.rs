//! Writing Arrow's record batches.

use std::borrow::Borrow;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

use arrow_array::RecordBatch;

use super::api::Engine;
use super::records::{RecordMaker, numbered};
use super::write::Write;
use crate::format::arrow_values;
use crate::operators::in_weighed_batches;
use crate::runtime::{Records, STACK_BYTES};
use crate::sequence::{Written, WrittenRows};
use crate::spill::Reservation;
use crate::value::{Field, Value};
use crate::{Error, Result};

/// Fewer rows are not worth a thread.
const LEAST_SHARE_ROWS: usize = 32_768;
const SHARES_IN_A_LOT: usize = 8;

/// A step of a load takes about this share of the memory, within these numbers of rows.
const LOAD_STEPS_IN_MEMORY: u64 = 64;
const LEAST_LOAD_STEP_ROWS: usize = 1 << 10;
const MOST_LOAD_STEP_ROWS: usize = 1 << 18;

type Batches<'a> = &'a mut dyn Iterator<Item = RecordBatch>;

impl Engine {
    /// Adds the rows of these batches as one step, and gives their number.
    ///
    /// Columns are matched as a struct's fields are, and their values are fitted as a Parquet file's. As in a file, a
    /// column `__deleted` or `__diff` makes rows into deletions.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use millpond::arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
    ///
    /// let mut engine = millpond::Engine::builder().workers(1).build()?;
    /// engine.execute("CREATE TABLE stock (item VARCHAR PRIMARY KEY, count BIGINT);")?;
    /// let items: ArrayRef = Arc::new(StringArray::from(vec!["jam", "tea"]));
    /// let counts: ArrayRef = Arc::new(Int64Array::from(vec![1, 5]));
    /// let batch = RecordBatch::try_from_iter([("item", items), ("count", counts)])?;
    /// engine.insert_arrow("stock", [&batch])?;
    ///
    /// let mut batches = engine.query("SELECT * FROM stock", ())?.to_arrow();
    /// assert_eq!(batches.next().unwrap()?.columns(), batch.columns());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn insert_arrow(&mut self, source: &str, batches: impl IntoIterator<Item: Borrow<RecordBatch>>) -> Result<u64> {
        let batches = &mut batches.into_iter().map(|batch| batch.borrow().clone());
        self.insert_batches(source, batches, 0)
    }

    /// The same in several steps, each of which is committed unless a transaction is open. So the rows need not fit in
    /// memory, and it [can be cancelled](Self::cancel_queries_when). After an error, the steps before it are kept.
    pub fn load_arrow(&mut self, source: &str, batches: impl IntoIterator<Item: Borrow<RecordBatch>>) -> Result<u64> {
        self.load_batches(source, &mut batches.into_iter().map(|batch| batch.borrow().clone()))
    }

    /// [`delete_all`](Self::delete_all), with the rows of these batches. Their other columns than the key's are ignored,
    /// and if both have only one, its name is.
    pub fn delete_arrow(&mut self, table: &str, batches: impl IntoIterator<Item: Borrow<RecordBatch>>) -> Result<u64> {
        let batches = &mut batches.into_iter().map(|batch| batch.borrow().clone());
        self.0.write_to(table, |_, maker, reservation| deletions(maker, batches, reservation).map(Write::Rows))
    }

    /// [`replace`](Self::replace), with the rows of these batches.
    pub fn replace_arrow(&mut self, table: &str, batches: impl IntoIterator<Item: Borrow<RecordBatch>>) -> Result<u64> {
        let batches = &mut batches.into_iter().map(|batch| batch.borrow().clone());
        let threads = self.0.shared.workers;
        self.0.write_to(table, |_, maker, reservation| {
            Write::replacement(maker, gathered(maker, batches, 0, threads, reservation)?)
        })
    }

    /// Errors count the rows from `first`.
    fn insert_batches(&mut self, source: &str, batches: Batches<'_>, first: u64) -> Result<u64> {
        let threads = self.0.shared.workers;
        self.0.write_to(source, |_, maker, reservation| {
            gathered(maker, batches, first, threads, reservation).map(Write::Rows)
        })
    }

    fn load_batches(&mut self, source: &str, batches: Batches<'_>) -> Result<u64> {
        let most_bytes = (self.0.shared.store.snapshot().memory().limit() / LOAD_STEPS_IN_MEMORY) as usize;
        let weighed = batches.flat_map(|batch| {
            // The size is too great where batches share their buffers.
            let row_bytes = batch.get_array_memory_size() / batch.num_rows().max(1);
            let step_rows = (most_bytes / row_bytes.max(1)).clamp(LEAST_LOAD_STEP_ROWS, MOST_LOAD_STEP_ROWS);
            slices(batch, step_rows).map(move |slice| (slice.num_rows() * MOST_LOAD_STEP_ROWS / step_rows, slice))
        });

        let mut rows = 0;
        for step in in_weighed_batches(weighed, usize::MAX, MOST_LOAD_STEP_ROWS, |(weight, _)| *weight) {
            self.0.guard.check(0)?;
            rows += self.insert_batches(source, &mut step.into_iter().map(|(_, slice)| slice), rows)?;
            if !self.in_transaction() {
                self.0.shared.writer()?.end_commit()?;
            }
        }
        Ok(rows)
    }
}

/// An empty batch is one too, so that its columns are checked.
fn slices(batch: RecordBatch, most_rows: usize) -> impl Iterator<Item = RecordBatch> {
    let len = batch.num_rows();
    (0..len.max(1)).step_by(most_rows).map(move |start| batch.slice(start, most_rows.min(len - start)))
}

fn deletions(maker: &RecordMaker, batches: Batches<'_>, reservation: &mut Reservation) -> Result<Written> {
    let table = &maker.relation;
    let key = table.key.clone().unwrap_or_else(|| (0..table.visible).collect());
    let fields: Vec<&Field> = key.iter().map(|&column| &table.columns[column]).collect();
    let mut keys = Vec::new();
    for batch in batches {
        keys.extend(arrow_values(&batch, &fields)?);
    }
    let deletion =
        |values: Vec<Value>| maker.deletion(maker.whole_row(key.iter().copied().zip(values.into_iter().map(Some)))?, 1);
    maker.gathered(numbered(keys.into_iter().map(deletion)), reservation)
}

fn gathered(
    maker: &RecordMaker,
    batches: Batches<'_>,
    mut rows: u64,
    threads: usize,
    reservation: &mut Reservation,
) -> Result<Written> {
    let mut parts = Vec::new();
    loop {
        let lot = next_lot(batches, threads, &mut rows);
        if lot.is_empty() {
            return Ok(Written { relation: maker.relation.clone(), rows: WrittenRows::Columns(parts) });
        }
        for records in converted(maker, &lot, threads)? {
            reservation.grow(WrittenRows::cost_of(&records))?;
            parts.push(Arc::new(records));
        }
    }
}

/// Some of a batch's rows, which come after `first` others.
struct Slice {
    rows: RecordBatch,
    first: u64,
}

/// Enough to keep the threads busy. Each slice converts a dictionary anew, so a batch has at most one for each thread.
fn next_lot(batches: Batches<'_>, threads: usize, rows: &mut u64) -> Vec<Slice> {
    let enough = *rows + (threads * SHARES_IN_A_LOT * LEAST_SHARE_ROWS) as u64;
    let mut lot = Vec::new();
    while *rows < enough
        && let Some(batch) = batches.next()
    {
        let slice_len = batch.num_rows().div_ceil(threads).max(LEAST_SHARE_ROWS);
        for slice in slices(batch, slice_len) {
            let first = *rows;
            *rows += slice.num_rows() as u64;
            lot.push(Slice { rows: slice, first });
        }
    }
    lot
}

/// The workers get nothing until every row is known to be good, so their cores are free for this.
fn converted(maker: &RecordMaker, lot: &[Slice], threads: usize) -> Result<Vec<Records>> {
    let convert = |share: &[Slice]| -> Result<Vec<Records>> {
        share.iter().map(|slice| maker.records_of_arrow(&slice.rows, slice.first)).collect()
    };
    let rows: usize = lot.iter().map(|slice| slice.rows.num_rows()).sum();
    let threads = threads.min(rows / LEAST_SHARE_ROWS).max(1);
    let (own, others) = lot.split_at(lot.len().div_ceil(threads));
    thread::scope(|scope| {
        let start = |share| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || convert(share));
        let helpers: Vec<_> = others.chunks(own.len()).map(start).collect();
        let mut records = convert(own)?;
        for helper in helpers {
            let helper = helper.map_err(|cause| Error::io("start a thread", cause))?;
            records.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic))?);
        }
        Ok(records)
    })
}
