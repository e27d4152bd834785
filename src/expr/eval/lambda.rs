//! Runs a lambda's body over batches that have a row for each element.

use super::{Call, Failure, Lambda, Scope, record_size};
use crate::value::{Batch, Column, MAX_RECORD_BYTES, Value};

/// Each element has its own result and its own copy of what the body captures, and either may be large. So the
/// first batch is small, and later ones grow only while they stay under `BATCH_BYTES`.
const FIRST_BATCH: usize = 8;
const LARGEST_BATCH: usize = 2048;
const BATCH_BYTES: usize = 1 << 20;
const BATCH_GROWTH: usize = 4;

impl Call<'_> {
    /// Evaluates the call's `which`th lambda once for each of `rows`, with a list of values for each parameter.
    ///
    /// `rows` must not fall. Once a row's results are larger than a record, its remaining ones are NULL.
    pub(in crate::expr) fn apply(&mut self, which: usize, rows: &[u32], parameters: Vec<Vec<Value>>) -> Vec<Value> {
        let lambda = &self.lambdas[which];
        let known_failures = self.failures.len();
        let mut parameters: Vec<_> = parameters.into_iter().map(Vec::into_iter).collect();
        let mut results = Vec::with_capacity(rows.len());
        let mut batch_len = FIRST_BATCH;
        // The size of the latest row's results so far.
        let mut row_bytes = 0;
        while results.len() < rows.len() {
            let start = results.len();
            let end = rows.len().min(start + batch_len);
            let own = lambda.parameters.iter().zip(&mut parameters);
            let own = own.map(|(data_type, values)| Column::from_values(data_type, values.take(end - start))).collect();
            let (column, mut batch_bytes) = lambda.run(self.scope, &rows[start..end], own, self.failures);

            for at in start..end {
                if at > 0 && rows[at - 1] != rows[at] {
                    row_bytes = 0;
                }
                let result = column.get(at - start);
                let size = record_size(&result);
                row_bytes += size;
                batch_bytes += size;
                results.push(result);
            }

            if row_bytes > MAX_RECORD_BYTES {
                let row = rows[end - 1];
                let skipped = rows[end..].partition_point(|&later| later == row);
                if skipped > 0 {
                    for values in &mut parameters {
                        values.nth(skipped - 1);
                    }
                }
                results.resize(end + skipped, Value::Null);
                // Which of its elements were tried depends on the batch, so only its size is reported.
                let mut new_failures = self.failures.split_off(known_failures);
                new_failures.retain(|failure| failure.row != row as usize);
                self.failures.append(&mut new_failures);
            }

            batch_len = if batch_bytes < BATCH_BYTES {
                LARGEST_BATCH.min(batch_len * BATCH_GROWTH)
            } else {
                batch_len.div_ceil(2)
            };
        }
        results
    }
}

impl Lambda {
    /// The results for some elements, and roughly the bytes that were captured for them.
    fn run(&self, outer: Scope, rows: &[u32], own: Vec<Column>, failures: &mut Vec<Failure>) -> (Column, usize) {
        let unread = Column::unread(rows.len());
        let gather =
            |(at, column): (usize, &Column)| if self.reads.contains(&at) { column.take(rows) } else { unread.clone() };
        let batch = Batch::new(outer.batch.columns().iter().enumerate().map(gather).collect(), rows.len());
        let mut variables: Vec<_> = outer.variables.iter().map(|variable| variable.take(rows)).collect();
        let captured: usize = batch.columns().iter().chain(&variables).map(|column| record_size(&column.get(0))).sum();
        variables.extend(own);

        let known = failures.len();
        let results = self.body.eval(Scope { batch: &batch, variables: &variables, reach: &[] }, failures);
        // An element's failure is one of the row that it came from.
        for failure in &mut failures[known..] {
            failure.row = rows[failure.row] as usize;
        }
        (results.into_column(&self.result, rows.len()), captured * rows.len())
    }
}
