//! Reads ahead on other threads, and hands the records out in order.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::live::{Bookmark, Ledger, LiveFiles};
use super::open::Reading;
use super::series::Series;
use super::task::{Files, Step, Task};
use super::text::Outlook;
use super::{DecodePool, DecodedBlock, FileInput, ReadMode};
use crate::connect::Marks;
use crate::format::{SourceSchema, Target};
use crate::runtime::catch_panic;
use crate::value::Notes;
use crate::{Error, ErrorKind, Result};

/// How often a followed file is looked at.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How many blocks of one row group may wait to be taken.
const ROW_GROUP_BLOCKS: usize = 8;

/// How many notices may wait to be taken.
const MAX_NOTICES: usize = 1000;

pub(crate) enum Next {
    Block(DecodedBlock),
    /// Marks that move without a record.
    Moved(Marks),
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
    messages: Receiver<Message>,
    /// The blocks of the oldest task that has not been used up.
    current_task: Option<Blocks>,
    notices: Receiver<String>,
    progress: Arc<AtomicU64>,
    total_bytes: Option<u64>,
    /// Never sent on. Dropping it wakes a producer that waits for a file to grow.
    _alive: Sender<()>,
}

/// What the producer sends, in the order of the input.
enum Message {
    Blocks(Blocks),
    Moved(Marks),
    CaughtUp,
    Failed(Error),
}

/// Where the blocks of one task will come, once they are decoded.
struct Blocks {
    receiver: Receiver<Result<DecodedBlock>>,
    bookmark: Option<Arc<Bookmark>>,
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
        let progress = Arc::<AtomicU64>::default();
        let (notice_sender, notices) = bounded(MAX_NOTICES);
        let keeps_positions = mode.marks.is_some();
        let may_grow = (mode.follow && !input.is_pipe()) || input.may_grow;
        let reading = Reading {
            input: input.clone(),
            pattern: input.pattern()?,
            target: target.clone(),
            options: target.options(),
            outlook: Outlook { is_followed: mode.follow, may_grow, keeps_positions },
            progress: Arc::clone(&progress),
            notices: notice_sender,
        };

        let (sender, messages) = bounded(pool.threads());
        let mut ledger = Ledger::load(&mode.marks.unwrap_or_default(), &reading)?;
        let files: Box<dyn Files> = match reading.pattern.clone() {
            Some(pattern) if mode.follow || keeps_positions => Box::new(LiveFiles::open(reading, pattern, ledger)?),
            _ => {
                if keeps_positions {
                    _ = sender.send(Message::Moved(ledger.take_moved()));
                }
                let resumed = ledger.of_pipe(&reading);
                Box::new(Series::open(reading, resumed)?)
            }
        };

        let (_alive, reader_gone) = bounded(0);
        let total_bytes = files.total_bytes();
        let producer = Some(Producer {
            files,
            pool: pool.clone(),
            messages: sender,
            follows: mode.follow,
            is_pipe: input.is_pipe(),
            reader_gone,
        });
        Ok(Self { target, producer, messages, current_task: None, notices, progress, total_bytes, _alive })
    }

    /// Waits for the next records: for at most `wait`, if that is given.
    pub(crate) fn next(&mut self, wait: Option<Duration>) -> Result<Next> {
        if let Some(producer) = self.producer.take() {
            spawn("millpond-read", move || producer.run())?;
        }
        let deadline = wait.and_then(|wait| Instant::now().checked_add(wait));
        loop {
            if let Some(Blocks { receiver, bookmark }) = &self.current_task {
                match receive(receiver, deadline) {
                    Ok(block) => return Ok(Next::Block(DecodedBlock { bookmark: bookmark.clone(), ..block? })),
                    Err(RecvTimeoutError::Timeout) => return Ok(Next::Pending),
                    Err(RecvTimeoutError::Disconnected) => self.current_task = None,
                }
            }
            match receive(&self.messages, deadline) {
                Ok(Message::Blocks(blocks)) => self.current_task = Some(blocks),
                Ok(Message::Moved(marks)) => return Ok(Next::Moved(marks)),
                Ok(Message::CaughtUp) => return Ok(Next::CaughtUp),
                Ok(Message::Failed(error)) => return Err(error),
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

    /// What has become of the files since the last call, that the user should know.
    pub(crate) fn take_notices(&self) -> Vec<String> {
        self.notices.try_iter().collect()
    }

    pub(crate) fn skipped_tombstones(&self) -> u64 {
        self.target.schemas().into_iter().map(SourceSchema::skipped_tombstones).sum()
    }
}

/// Reads blocks and has them decoded, as far ahead as there is room for messages.
struct Producer {
    files: Box<dyn Files>,
    pool: DecodePool,
    messages: Sender<Message>,
    follows: bool,
    is_pipe: bool,
    reader_gone: Receiver<()>,
}

impl Producer {
    fn run(mut self) {
        if let Err(error) = decoding(|| self.produce()) {
            let _ = self.messages.send(Message::Failed(error));
        }
    }

    fn produce(&mut self) -> Result<()> {
        // Nothing shows whether a pipe has something to read, short of waiting for it.
        let mut next = if self.is_pipe { Step::Quiet } else { self.files.next()? };
        let mut was_caught_up = false;
        loop {
            let is_caught_up = matches!(next, Step::Quiet);
            let send = |message| self.messages.send(message).is_ok();
            let is_wanted = match next {
                Step::End => false,
                Step::Task(task, bookmark) => send(Message::Blocks(Blocks { receiver: self.start(task)?, bookmark })),
                Step::Moved(marks) => send(Message::Moved(marks)),
                Step::Quiet if self.follows && !was_caught_up => send(Message::CaughtUp),
                Step::Quiet if self.is_pipe => true,
                Step::Quiet => self.reader_gone.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout),
            };
            if !is_wanted {
                return Ok(());
            }
            was_caught_up = is_caught_up;
            next = self.files.next()?;
        }
    }

    fn start(&self, task: Task) -> Result<Receiver<Result<DecodedBlock>>> {
        let (results, receiver) = bounded(if matches!(task, Task::Block(_)) { 1 } else { ROW_GROUP_BLOCKS });
        match task {
            Task::Block(decode) => self.pool.run(move || {
                let _ = results.send(decoding(decode));
            }),
            // It waits whenever it is ahead, so it must not hold up a thread of the pool.
            Task::RowGroup(decode) => spawn("millpond-decode", move || {
                if let Err(error) = decoding(|| decode(&mut |block| results.send(Ok(block)).is_ok())) {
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
    let builder = thread::Builder::new().name(name.to_owned());
    builder.spawn(work).map_err(|cause| Error::io("start a thread", cause))?;
    Ok(())
}

/// A panic must not look like the end of the input.
fn decoding<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let damaged = |panic| Error::caused(ErrorKind::Data, "an input cannot be read, and may be damaged", panic);
    catch_panic("its decoder", || Ok(work())).map_err(damaged)?
}
