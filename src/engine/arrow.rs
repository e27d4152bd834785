//! Writing Arrow's record batches.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow_array::RecordBatch;

use super::api::Engine;
use super::records::RecordMaker;
use super::write::Write;
use crate::Result;
use crate::sequence::{Written, WrittenRows};
use crate::spill::Reservation;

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
        self.0.write_to(source, |_, maker, reservation| gathered(maker, batches, reservation).map(Write::Rows))
    }

    /// [`replace`](Self::replace), with the rows of these batches.
    pub fn replace_arrow(&mut self, table: &str, batches: impl IntoIterator<Item: Borrow<RecordBatch>>) -> Result<u64> {
        let batches = &mut batches.into_iter().map(|batch| batch.borrow().clone());
        self.0
            .write_to(table, |_, maker, reservation| Write::replacement(maker, gathered(maker, batches, reservation)?))
    }
}

fn gathered(
    maker: &RecordMaker,
    batches: &mut dyn Iterator<Item = RecordBatch>,
    reservation: &mut Reservation,
) -> Result<Written> {
    let mut parts = Vec::new();
    let mut rows = 0;
    for batch in batches {
        let records = maker.records_of_arrow(&batch, rows)?;
        reservation.grow(WrittenRows::cost_of(&records))?;
        rows += batch.num_rows() as u64;
        parts.push(Arc::new(records));
    }
    Ok(Written { relation: maker.relation.clone(), rows: WrittenRows::Columns(parts) })
}
