//! The records of a file that share a `__commit`, which wait here until the last of them has been read.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::large_step::{Batches, LargeStep, reserve};
use super::{Consumed, InputBatch, Next, Reader};
use crate::connect::Marks;
use crate::runtime::{Records, contain};
use crate::spill::{Memory, Reservation};
use crate::{Error, Result};

/// Gives the batches of a reader with one source as they are, unless a transaction is too large for memory.
pub(super) struct Transactions {
    reader: Box<dyn Reader>,
    memory: Memory,
    open: Option<Open>,
    ready: VecDeque<Batches>,
    /// What the reader gave after those.
    then: Option<Result<Next>>,
    /// For the last transaction, until it has been taken.
    reservation: Reservation,
}

/// A transaction that the next batch may go on with.
struct Open {
    id: i64,
    held: Held,
}

enum Held {
    /// The first batch may begin with other steps.
    InMemory(Vec<InputBatch>, Reservation),
    /// With the marks that it has moved so far.
    OnDisk(LargeStep, Marks),
}

impl Transactions {
    pub(super) fn new(reader: Box<dyn Reader>, memory: &Memory) -> Self {
        let reservation = Reservation::new(memory);
        Self { reader, memory: memory.clone(), open: None, ready: VecDeque::new(), then: None, reservation }
    }

    fn add(&mut self, mut batch: InputBatch) {
        if let Some(Open { id, mut held }) = self.open.take() {
            let shared = ids_of(&batch).iter().take_while(|own| **own == Some(id)).count();
            if shared == batch.parts.first().map_or(0, |records| records.batch.len()) {
                self.open = Some(Open { id, held: self.extended(id, held, batch) });
                return;
            }
            if let Held::OnDisk(step, marks) = &mut held
                && shared > 0
            {
                let rejected = batch.parts[0].rejected.partition_point(|rejected| rejected.before_row < shared);
                marks.extend((batch.position)(Consumed::Some { part: 0, rows: shared, rejected }));
                let (last, rest) = batch.parts[0].split_at(shared, rejected);
                step.add(&batch.origin, 0, last);
                batch = without_first(batch, shared, rejected, rest);
            }
            self.close(held);
        }
        match ids_of(&batch).last() {
            Some(&Some(id)) => {
                self.open = Some(Open { id, held: Held::InMemory(vec![batch], Reservation::new(&self.memory)) });
            }
            _ => self.ready.push_back(Box::new(std::iter::once(batch))),
        }
    }

    /// For a batch that has nothing but more of the transaction.
    fn extended(&mut self, id: i64, held: Held, batch: InputBatch) -> Held {
        match held {
            Held::InMemory(mut batches, mut reservation) => {
                let bytes = batch.parts.iter().map(|records| records.bytes()).sum();
                let room = reserve(&mut reservation, bytes, &batch.origin);
                batches.push(batch);
                match room {
                    Ok(()) => Held::InMemory(batches, reservation),
                    Err(refusal) => self.written_out(id, batches, refusal),
                }
            }
            Held::OnDisk(mut step, mut marks) => {
                write_out(batch, &mut step, &mut marks);
                Held::OnDisk(step, marks)
            }
        }
    }

    fn written_out(&mut self, id: i64, mut batches: Vec<InputBatch>, refusal: Error) -> Held {
        let first = batches.remove(0);
        let earlier = ids_of(&first).iter().rposition(|own| *own != Some(id)).map_or(0, |last| last + 1);
        let rejected = first.parts[0].rejected.partition_point(|rejected| rejected.before_row <= earlier);
        let (before, own) = first.parts[0].split_at(earlier, rejected);
        let mut step = LargeStep::new(refusal, &self.memory);
        let mut marks = (first.position)(Consumed::All);
        step.add(&first.origin, 0, own);
        batches.into_iter().for_each(|batch| write_out(batch, &mut step, &mut marks));
        if earlier + rejected > 0 {
            self.ready.push_back(Box::new(std::iter::once(only_first(first, before))));
        }
        Held::OnDisk(step, marks)
    }

    fn close(&mut self, held: Held) {
        self.ready.push_back(match held {
            Held::InMemory(batches, reservation) => {
                self.reservation = reservation;
                Box::new(batches.into_iter())
            }
            Held::OnDisk(step, marks) => step.into_batches(marks),
        });
    }

    fn next_ready(&mut self) -> Option<Result<Next>> {
        while let Some(batches) = self.ready.front_mut() {
            match batches.next() {
                Some(batch) => return Some(Ok(Next::Batch(batch))),
                None => self.ready.pop_front(),
            };
        }
        self.then.take()
    }

    fn read(&mut self, wait: Duration) -> Result<Next> {
        if let Some(next) = self.next_ready() {
            return next;
        }
        self.reservation.release();
        match self.reader.next(wait) {
            Ok(Next::Pending) => {}
            Ok(Next::Batch(batch)) => self.add(batch),
            last => {
                match self.open.take().map(|open| open.held) {
                    // It may be incomplete, which nothing that takes it in portions could tell.
                    Some(Held::OnDisk(..)) if last.is_err() => {}
                    Some(held) => self.close(held),
                    None => {}
                }
                self.then = Some(last);
            }
        }
        self.next_ready().unwrap_or(Ok(Next::Pending))
    }
}

impl Reader for Transactions {
    fn next(&mut self, wait: Duration) -> Result<Next> {
        contain(|| self.read(wait))?
    }

    fn inner(&self) -> Option<&dyn Reader> {
        Some(&*self.reader)
    }
}

fn ids_of(batch: &InputBatch) -> &[Option<i64>] {
    batch.parts.first().map_or(&[], |records| &records.transactions)
}

fn write_out(batch: InputBatch, step: &mut LargeStep, marks: &mut Marks) {
    marks.extend((batch.position)(Consumed::All));
    batch.parts.into_iter().for_each(|records| step.add(&batch.origin, 0, Arc::unwrap_or_clone(records)));
}

fn only_first(batch: InputBatch, first: Records) -> InputBatch {
    let end = Consumed::Some { part: 0, rows: first.batch.len(), rejected: first.rejected.len() };
    let position = move |consumed| (batch.position)(if let Consumed::All = consumed { end } else { consumed });
    InputBatch::new(batch.origin, vec![Arc::new(first)], Box::new(position))
}

/// `rest` is what follows so many rows and rejected records.
fn without_first(batch: InputBatch, first_rows: usize, first_rejected: usize, rest: Records) -> InputBatch {
    let position = move |consumed| {
        (batch.position)(match consumed {
            Consumed::Some { part, rows, rejected } => {
                Consumed::Some { part, rows: first_rows + rows, rejected: first_rejected + rejected }
            }
            Consumed::All => Consumed::All,
        })
    };
    InputBatch::new(batch.origin, vec![Arc::new(rest)], Box::new(position))
}
