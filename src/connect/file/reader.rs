//! Reads ahead on other threads, and hands the records out in order.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::series::{Series, Step, Task};
use super::{DecodePool, DecodedBlock, FileInput, Position};
use crate::format::{Notes, SourceSchema, Target};
use crate::{Error, ErrorKind, Result};

/// How often a followed file is looked at.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How many chunks of one row group may wait to be taken.
const ROW_GROUP_CHUNKS: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct ReadMode {
    /// Whether to wait for more at the end.
    pub(crate) follow: bool,
    /// Whether chunks must be able to give positions.
    pub(crate) positions: bool,
    pub(crate) resume: Option<Position>,
}

pub(crate) enum Next {
    Block(DecodedBlock),
    /// The wait ran out.
    Pending,
    /// All that a followed input has so far has been given. It comes once after each burst.
    CaughtUp,
    End,
}

pub(crate) struct FileReader {
    target: Target,
    /// Until the first record is asked for, so that an input which waits its turn holds no memory.
    producer: Option<Producer>,
    tickets: Receiver<Ticket>,
    in_hand: Option<Receiver<Result<DecodedBlock>>>,
    progress: Arc<AtomicU64>,
    total_bytes: Option<u64>,
    /// Never sent on. Dropping it wakes a producer that waits for a file to grow.
    _alive: Sender<()>,
}

/// A place in the order of results.
enum Ticket {
    Chunks(Receiver<Result<DecodedBlock>>),
    CaughtUp,
    Failed(Error),
}

impl FileReader {
    pub(crate) fn open(input: &FileInput, schema: SourceSchema, pool: &DecodePool, mode: ReadMode) -> Result<Self> {
        Self::new(input, Target::Source(schema), pool, mode)
    }

    /// Reads topic records for these sources, each given with its topic.
    pub(crate) fn open_dump(
        input: &FileInput,
        sources: Vec<(String, SourceSchema)>,
        pool: &DecodePool,
        mode: ReadMode,
    ) -> Result<Self> {
        Self::new(input, Target::Dump(sources, Notes::default()), pool, mode)
    }

    fn new(input: &FileInput, target: Target, pool: &DecodePool, mode: ReadMode) -> Result<Self> {
        let (progress, follows) = (Arc::<AtomicU64>::default(), mode.follow);
        let series = Series::open(input, target.clone(), mode, Arc::clone(&progress))?;
        let ((sender, tickets), (_alive, reader_gone)) = (bounded(pool.threads()), bounded(0));
        let total_bytes = series.total_bytes();
        let producer = Some(Producer { series, pool: pool.clone(), tickets: sender, follows, reader_gone });
        Ok(Self { target, producer, tickets, in_hand: None, progress, total_bytes, _alive })
    }

    /// Waits for the next records: for at most `wait`, if that is given.
    pub(crate) fn next(&mut self, wait: Option<Duration>) -> Result<Next> {
        if let Some(producer) = self.producer.take() {
            spawn("millpond-read", move || producer.run())?;
        }
        let deadline = wait.and_then(|wait| Instant::now().checked_add(wait));
        loop {
            match self.in_hand.as_ref().map(|chunks| receive(chunks, deadline)) {
                Some(Ok(chunk)) => return chunk.map(Next::Block),
                Some(Err(RecvTimeoutError::Timeout)) => return Ok(Next::Pending),
                Some(Err(RecvTimeoutError::Disconnected)) | None => self.in_hand = None,
            }
            match receive(&self.tickets, deadline) {
                Ok(Ticket::Chunks(chunks)) => self.in_hand = Some(chunks),
                Ok(Ticket::CaughtUp) => return Ok(Next::CaughtUp),
                Ok(Ticket::Failed(error)) => return Err(error),
                Err(RecvTimeoutError::Timeout) => return Ok(Next::Pending),
                Err(RecvTimeoutError::Disconnected) => return Ok(Next::End),
            }
        }
    }

    /// The bytes read so far, and in all if that is known.
    pub(crate) fn progress(&self) -> (u64, Option<u64>) {
        (self.progress.load(Relaxed), self.total_bytes)
    }

    /// What the user should know about the records so far.
    pub(crate) fn warnings(&self) -> Vec<String> {
        self.target.warnings()
    }

    pub(crate) fn skipped_tombstones(&self) -> u64 {
        self.target.schemas().into_iter().map(SourceSchema::skipped_tombstones).sum()
    }
}

/// Reads blocks and has them decoded, as far ahead as there is room for tickets.
struct Producer {
    series: Series,
    pool: DecodePool,
    tickets: Sender<Ticket>,
    follows: bool,
    reader_gone: Receiver<()>,
}

impl Producer {
    fn run(mut self) {
        if let Err(error) = guarded(|| self.produce()) {
            let _ = self.tickets.send(Ticket::Failed(error));
        }
    }

    fn produce(&mut self) -> Result<()> {
        // Nothing shows whether a pipe has something to read, short of waiting for it.
        let mut step = if self.series.is_pipe() { Step::Quiet } else { self.series.next()? };
        let mut is_caught_up = false;
        loop {
            let was_caught_up = std::mem::replace(&mut is_caught_up, matches!(step, Step::Quiet));
            let is_wanted = match step {
                Step::End => false,
                Step::Task(task) => self.tickets.send(Ticket::Chunks(self.start(task)?)).is_ok(),
                Step::Quiet if self.follows && !was_caught_up => self.tickets.send(Ticket::CaughtUp).is_ok(),
                Step::Quiet if self.series.is_pipe() => true,
                Step::Quiet => self.reader_gone.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout),
            };
            if !is_wanted {
                return Ok(());
            }
            step = self.series.next()?;
        }
    }

    fn start(&self, task: Task) -> Result<Receiver<Result<DecodedBlock>>> {
        let (results, receiver) = bounded(if matches!(task, Task::Block(_)) { 1 } else { ROW_GROUP_CHUNKS });
        match task {
            Task::Block(decode) => self.pool.run(move || drop(results.send(guarded(|| Ok(decode()))))),
            // It waits whenever it is ahead, so it must not hold up a thread of the pool.
            Task::RowGroup(decode) => spawn("millpond-decode", move || {
                if let Err(error) = guarded(|| decode(&mut |chunk| results.send(Ok(chunk)).is_ok())) {
                    let _ = results.send(Err(error));
                }
            })?,
        }
        Ok(receiver)
    }
}

fn receive<T>(receiver: &Receiver<T>, deadline: Option<Instant>) -> Result<T, RecvTimeoutError> {
    match deadline {
        Some(deadline) => receiver.recv_deadline(deadline),
        None => receiver.recv().map_err(|_| RecvTimeoutError::Disconnected),
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    thread::Builder::new()
        .name(name.to_owned())
        .spawn(work)
        .map(drop)
        .map_err(|cause| Error::io("start a thread", &cause))
}

/// A panic must not look like the end of the input.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::new(ErrorKind::Data, "the decoder failed on an input, which may be damaged")))
}
