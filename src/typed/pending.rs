//! The writes that wait for the next commit.

use std::any::Any;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::mem::take;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use super::lock;
use super::packet::{Packet, wrap};
use crate::operators::Update;
use crate::runtime::{Diff, NO_TIME, Round, SourceId, Step, Tick};

/// Writes are dealt to the workers in pieces of about this many.
const PIECE_WRITES: usize = 4096;

/// Some writes to one input, on their way to a worker.
pub(super) type Piece = (usize, Box<dyn FnOnce() -> Vec<Packet> + Send>);

/// A write that waits for the end of its transaction, and is then given the step.
type Staged = Box<dyn FnOnce(&mut Pending, Step) + Send>;

/// The open commit.
#[derive(Default)]
pub(super) struct Pending {
    /// One for each input.
    buffers: Vec<Box<dyn Buffer>>,
    /// The first step.
    start: Step,
    /// The number of the last record.
    last: Step,
    /// The threads whose writes are in the open transaction, and those writes.
    members: Vec<ThreadId>,
    staged: Vec<Staged>,
    ticks: Vec<Tick>,
    /// Each source's highest event time before this commit.
    times: BTreeMap<SourceId, i64>,
}

struct Write<R> {
    time: Option<i64>,
    diff: Diff,
    record: R,
}

/// One input's writes, whatever their type.
trait Buffer: Any + Send {
    fn take(&mut self, input: usize, pieces: &mut Vec<Piece>);
}

impl<D: Send + 'static> Buffer for Vec<Vec<Update<D>>> {
    fn take(&mut self, input: usize, pieces: &mut Vec<Piece>) {
        pieces.extend(self.drain(..).map(|writes| (input, Box::new(move || wrap(writes)) as Box<_>)));
    }
}

impl Pending {
    pub(super) fn join_transaction(&mut self) {
        self.members.push(thread::current().id());
    }

    pub(super) fn leave_transaction(&mut self) {
        if let Some(position) = self.members.iter().position(|member| *member == thread::current().id()) {
            self.members.swap_remove(position);
        }
    }

    /// Makes its writes the next step.
    pub(super) fn keep_transaction(&mut self) {
        self.members.clear();
        let step = self.last + 1;
        for write in take(&mut self.staged) {
            write(self, step);
        }
    }

    pub(super) fn discard_transaction(&mut self) {
        self.members.clear();
        self.staged = Vec::new();
    }

    #[inline]
    fn add<D: 'static>(&mut self, input: usize, write: Write<impl FnOnce(u64) -> D>, step: Step) {
        self.last += 1;
        if let Some(event_time) = write.time {
            self.ticks.push(Tick { step, source: input as SourceId, event_time });
        }
        let buffer: &mut dyn Any = &mut *self.buffers[input];
        let pieces: &mut Vec<Vec<Update<D>>> = buffer.downcast_mut().expect("an input has one type");
        let update = ((write.record)(self.last), step, write.diff);
        match pieces.last_mut() {
            // The records of one step keep their order only within one piece.
            Some(piece) if piece.len() < PIECE_WRITES || piece[piece.len() - 1].1 == step => piece.push(update),
            _ => pieces.push(vec![update]),
        }
    }

    /// Ends the commit, and if `closes`, the input too.
    pub(super) fn take(&mut self, closes: bool) -> (Round, Vec<Piece>) {
        // The commit's end takes a number, so that no round is empty.
        self.last += 1;
        let start = self.start;
        let end = self.last + 1;
        self.start = end;

        let ticks = take(&mut self.ticks);
        let times_before = self.times.iter().map(|(source, time)| (*source, *time)).collect();
        for of_source in ticks.chunk_by(|a, b| a.source == b.source) {
            let highest = self.times.entry(of_source[0].source).or_insert(NO_TIME);
            *highest = of_source.iter().map(|tick| tick.event_time).fold(*highest, i64::max);
        }
        let mut pieces = Vec::new();
        for (input, buffer) in self.buffers.iter_mut().enumerate() {
            buffer.take(input, &mut pieces);
        }
        let closing = closes.then_some(self.last);
        (Round { start, end, commit_ends: vec![end], closing, times_before, ticks, ..Round::default() }, pieces)
    }
}

/// Writes records of type `D` to one input.
pub(super) struct Writer<D> {
    pending: Arc<Mutex<Pending>>,
    input: usize,
    record: PhantomData<fn(D)>,
}

impl<D: Send + 'static> Writer<D> {
    /// Adds an input.
    pub(super) fn new(pending: &Arc<Mutex<Pending>>) -> Self {
        let buffers = &mut lock(pending).buffers;
        let input = buffers.len();
        buffers.push(Box::new(Vec::<Vec<Update<D>>>::new()));
        Self { pending: pending.clone(), input, record: PhantomData }
    }

    /// The input, as a source of event times.
    pub(super) fn source(&self) -> SourceId {
        self.input as SourceId
    }

    /// `record` gets the record's number.
    #[inline]
    pub(super) fn write(&self, time: Option<i64>, diff: Diff, record: impl FnOnce(u64) -> D + Send + 'static) {
        let pending = &mut *lock(&self.pending);
        let input = self.input;
        let write = Write { time, diff, record };
        if pending.members.iter().any(|member| *member == thread::current().id()) {
            pending.staged.push(Box::new(move |pending, step| pending.add(input, write, step)));
        } else {
            pending.add(input, write, pending.last + 1);
        }
    }
}
