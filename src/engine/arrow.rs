//! Writing Arrow's record batches.

use std::borrow::Borrow;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

use arrow_array::RecordBatch;

use super::api::Engine;
use super::records::RecordMaker;
use super::write::Write;
use crate::runtime::{Records, STACK_BYTES};
use crate::sequence::{Written, WrittenRows};
use crate::spill::Reservation;
use crate::{Error, Result};

/// Fewer rows are not worth a thread.
const LEAST_SHARE_ROWS: usize = 32_768;
const SHARES_IN_A_LOT: usize = 8;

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
        let threads = self.0.shared.workers;
        self.0.write_to(source, |_, maker, reservation| gathered(maker, batches, threads, reservation).map(Write::Rows))
    }

    /// [`replace`](Self::replace), with the rows of these batches.
    pub fn replace_arrow(&mut self, table: &str, batches: impl IntoIterator<Item: Borrow<RecordBatch>>) -> Result<u64> {
        let batches = &mut batches.into_iter().map(|batch| batch.borrow().clone());
        let threads = self.0.shared.workers;
        self.0.write_to(table, |_, maker, reservation| {
            Write::replacement(maker, gathered(maker, batches, threads, reservation)?)
        })
    }
}

fn gathered(
    maker: &RecordMaker,
    batches: &mut dyn Iterator<Item = RecordBatch>,
    threads: usize,
    reservation: &mut Reservation,
) -> Result<Written> {
    let mut parts = Vec::new();
    let mut rows = 0;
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
fn next_lot(batches: &mut dyn Iterator<Item = RecordBatch>, threads: usize, rows: &mut u64) -> Vec<Slice> {
    let enough = *rows + (threads * SHARES_IN_A_LOT * LEAST_SHARE_ROWS) as u64;
    let mut lot = Vec::new();
    while *rows < enough
        && let Some(batch) = batches.next()
    {
        let len = batch.num_rows();
        let slice_len = len.div_ceil(threads).max(LEAST_SHARE_ROWS);
        // An empty batch has its columns checked too.
        for start in (0..len.max(1)).step_by(slice_len) {
            lot.push(Slice { rows: batch.slice(start, slice_len.min(len - start)), first: *rows + start as u64 });
        }
        *rows += len as u64;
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
