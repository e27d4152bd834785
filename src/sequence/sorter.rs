//! A stable sort of records by event time, which spills to a temporary file.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::runtime::gather;
use crate::runtime::{NO_TIME, Records};
use crate::spill::{Account, Block, decode, encode};
use crate::value::{Batch, ColumnBuilder};

/// A run is spilled in this many slabs, of which the merge holds one.
const SLABS_PER_RUN: usize = 256;

/// Takes records with [`Sorter::push`], and then gives them in order with [`Sorter::pop`].
pub(super) struct Sorter {
    memory: u64,
    gathered: Vec<Slab>,
    gathered_bytes: u64,
    account: Account,
    runs: Vec<Run>,
    keying: Keying,
}

/// Records with the times that they sort by.
#[derive(Default, Serialize, Deserialize)]
struct Slab {
    records: Records,
    keys: Vec<i64>,
}

/// A sorted series of slabs.
#[derive(Default)]
struct Run {
    head: Slab,
    taken: usize,
    rest: VecDeque<Stored>,
}

enum Stored {
    Memory(Box<Slab>),
    Spilled(Block),
}

/// Gives all of a transaction's records the time of its first, so that they stay together.
struct Keying {
    transaction: Option<i64>,
    steps: i64,
    key: i64,
    highest: i64,
}

impl Sorter {
    /// It holds about twice `memory` bytes at most.
    pub(super) fn new(memory: u64, account: Account) -> Self {
        let keying = Keying { transaction: None, steps: 0, key: NO_TIME, highest: NO_TIME };
        Self { memory, gathered: Vec::new(), gathered_bytes: 0, account, runs: Vec::new(), keying }
    }

    pub(super) fn push(&mut self, records: Records) {
        let slab = self.keying.slab(records);
        self.gathered_bytes += bincode::serialized_size(&slab).unwrap_or(0);
        self.gathered.push(slab);
        self.account.hold(2 * self.gathered_bytes as usize);
        if self.gathered_bytes >= self.memory {
            let rest =
                self.sort_gathered().map(|slab| Stored::Spilled(Block::write(&self.account, &encode(&slab)))).collect();
            self.runs.push(Run { rest, ..Run::default() });
        }
    }

    /// The next records, or `None` when there are no more.
    pub(super) fn pop(&mut self) -> Option<Records> {
        if !self.gathered.is_empty() {
            let rest = self.sort_gathered().map(|slab| Stored::Memory(Box::new(slab))).collect();
            self.runs.push(Run { rest, ..Run::default() });
        }
        for run in &mut self.runs {
            run.refill();
        }
        self.runs.retain(|run| run.taken < run.head.keys.len());

        // Nothing that is still stored can come before the earliest of the heads' last records.
        let lasts = self.runs.iter().enumerate().filter_map(|(index, run)| Some((*run.head.keys.last()?, index)));
        let Some(bound) = lasts.min() else {
            self.account.hold(0);
            return None;
        };
        let mut parts = Vec::new();
        for (index, Run { head, taken, .. }) in self.runs.iter_mut().enumerate() {
            let end = head.keys.partition_point(|&key| (key, index) <= bound).max(*taken);
            parts.push((&*head, *taken..end));
            *taken = end;
        }
        let merged = Slab::concatenate(&parts);
        Some(merged.take(&merged.order()).records)
    }

    /// The gathered records in order, in slabs of the size that a full run's would have.
    fn sort_gathered(&mut self) -> impl Iterator<Item = Slab> + use<> {
        let parts: Vec<_> = self.gathered.iter().map(|slab| (slab, 0..slab.keys.len())).collect();
        let whole = Slab::concatenate(&parts);
        self.gathered.clear();
        let order = whole.order();

        let share_of_run = std::mem::take(&mut self.gathered_bytes) as f64 / self.memory as f64;
        let slabs = (share_of_run * SLABS_PER_RUN as f64).ceil().max(1.0) as usize;
        let size = order.len().div_ceil(slabs).max(1);
        (0..order.len()).step_by(size).map(move |start| whole.take(&order[start..order.len().min(start + size)]))
    }
}

impl Run {
    fn refill(&mut self) {
        if self.taken < self.head.keys.len() {
            return;
        }
        self.head = match self.rest.pop_front() {
            Some(Stored::Memory(slab)) => *slab,
            Some(Stored::Spilled(block)) => decode(&block.read()),
            None => Slab::default(),
        };
        self.taken = 0;
    }
}

impl Keying {
    /// Transactions are numbered afresh, or two with one `__commit` would fuse if they became neighbours.
    fn slab(&mut self, mut records: Records) -> Slab {
        let mut keys = Vec::with_capacity(records.batch.len());
        for row in 0..records.batch.len() {
            let time = records.times.get(row).copied().unwrap_or(NO_TIME);
            let transaction = records.transactions.get(row).copied().flatten();
            self.highest = self.highest.max(time);
            if transaction.is_none() || transaction != self.transaction {
                // A tombstone with no time stays after everything that it came after.
                self.key = if time == NO_TIME { self.highest } else { time };
                self.steps += 1;
            }
            self.transaction = transaction;
            if transaction.is_some() {
                records.transactions[row] = Some(self.steps);
            }
            keys.push(self.key);
        }
        Slab { records, keys }
    }
}

impl Slab {
    fn order(&self) -> Vec<u32> {
        let mut order: Vec<(i64, u32)> = self.keys.iter().copied().zip(0..).collect();
        order.sort_unstable();
        order.into_iter().map(|(_, row)| row).collect()
    }

    fn take(&self, rows: &[u32]) -> Self {
        Self { records: self.records.take(rows), keys: gather(&self.keys, rows) }
    }

    fn concatenate(parts: &[(&Slab, Range<usize>)]) -> Self {
        let keys = join(parts, |slab| &slab.keys, 0);
        let column = |index: usize| {
            let mut builder = ColumnBuilder::new(parts[0].0.records.batch.column(index).data_type());
            for (slab, rows) in parts {
                builder.extend_from(slab.records.batch.column(index), rows.clone());
            }
            builder.finish()
        };
        let width = parts.first().map_or(0, |(slab, _)| slab.records.batch.columns().len());
        let records = Records {
            batch: Batch::new((0..width).map(column).collect(), keys.len()),
            diffs: join(parts, |slab| &slab.records.diffs, 1),
            times: join(parts, |slab| &slab.records.times, NO_TIME),
            transactions: join(parts, |slab| &slab.records.transactions, None),
            lines: join(parts, |slab| &slab.records.lines, 0),
            unchanged: join(parts, |slab| &slab.records.unchanged, Vec::new()),
            rejected: Vec::new(),
        };
        Self { records, keys }
    }
}

/// One vector of each part, end to end. Where only some are empty, `absent` stands for their values.
fn join<T: Clone>(parts: &[(&Slab, Range<usize>)], vector: impl Fn(&Slab) -> &Vec<T>, absent: T) -> Vec<T> {
    let mut joined = Vec::new();
    if parts.iter().any(|(slab, _)| !vector(slab).is_empty()) {
        for (slab, rows) in parts {
            match vector(slab).get(rows.clone()) {
                Some(values) => joined.extend_from_slice(values),
                None => joined.resize(joined.len() + rows.len(), absent.clone()),
            }
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Column;

    #[test]
    fn spilling_sorts_stably_and_keeps_transactions_together() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut steps: Vec<Vec<(i64, i64)>> = Vec::new();
        let mut sorter = Sorter::new(20_000, Account::cramped());
        let mut number = 0..;
        for _ in 0..60 {
            let first = steps.len();
            steps.extend((0..30).map(|_| (0..random.u8(1..4)).map(|_| random.i64(0..40)).zip(&mut number).collect()));
            let rows =
                || steps.iter().zip(0..).skip(first).flat_map(|(step, id)| step.iter().map(move |row| (id, row)));
            let batch = Batch::new(vec![Column::big_ints(rows().map(|(_, row)| row.1).collect())], rows().count());
            let (times, transactions) = rows().map(|(id, row): (i64, _)| (row.0, Some(id % 2))).unzip();
            sorter.push(Records { batch, times, transactions, ..Records::default() });
        }
        assert!(sorter.runs.len() > 3);

        let mut found = Vec::new();
        while let Some(Records { batch, times, transactions, .. }) = sorter.pop() {
            found.extend(
                (0..batch.len()).map(|row| (transactions[row], (times[row], batch.column(0).int(row).unwrap()))),
            );
        }
        let found = found.chunk_by(|a, b| a.0 == b.0).map(|step| step.iter().map(|row| row.1).collect::<Vec<_>>());
        steps.sort_by_key(|step| step[0].0);
        assert_eq!(found.collect::<Vec<_>>(), steps);
    }
}
