//! One timely worker: the loop that it runs, and what becomes of its panic.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use crossbeam_channel::Receiver;
use timely::WorkerConfig;
use timely::communication::allocator::{Allocator, AllocatorBuilder, Thread};
use timely::worker::Worker;

use super::idling::Idling;
use super::mailbox::Mailbox;
use crate::{Error, ErrorKind};

/// Plans and expressions are walked recursively, to depths that the planner bounds. Unoptimised frames are larger.
pub(crate) const STACK_BYTES: usize = if cfg!(debug_assertions) { 64 << 20 } else { 16 << 20 };

/// What one worker runs. Every worker gets the same series of commands, and gives the same series of replies.
pub(crate) trait Program {
    type Command: Send + 'static;
    type Reply: Send + 'static;

    /// Whether the command can be carried out now, or must wait for earlier ones to finish.
    fn is_ready_for(&self, command: &Self::Command) -> bool;

    fn handle(&mut self, worker: &mut Worker, command: Self::Command);

    /// The next reply, if it is complete.
    fn poll(&mut self) -> Option<Self::Reply>;
}

/// One worker's ends of the channels.
pub(super) struct WorkerChannels<C, R> {
    pub(super) commands: Receiver<C>,
    pub(super) mailbox: Mailbox<R>,
}

impl<C, R> WorkerChannels<C, R> {
    /// Timely's workers never learn of a peer's panic, so it is caught here and told to whoever waits for a reply.
    pub(super) fn supervise<P: Program<Command = C, Reply = R>>(
        self,
        allocator: AllocatorBuilder,
        program: &impl Fn(&mut Worker) -> P,
    ) {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let allocator = match allocator {
                AllocatorBuilder::Thread(_) => Allocator::Thread(Thread::default()),
                AllocatorBuilder::Process(builder) => Allocator::Process(builder.build()),
                AllocatorBuilder::Tcp(builder) => Allocator::Tcp(builder.build()),
            };
            let mut worker = Worker::new(WorkerConfig::default(), allocator, Some(Instant::now()));
            let program = program(&mut worker);
            self.serve(&mut worker, program);
        }));
        if let Err(panic) = outcome {
            self.mailbox.fail(panic_error(&*panic));
        }
    }

    fn serve<P: Program<Command = C, Reply = R>>(&self, worker: &mut Worker, mut program: P) {
        let mut waiting = None;
        let mut idling = Idling::new();
        while !self.mailbox.status.is_stopping() {
            while let Some(reply) = program.poll() {
                self.mailbox.reply(worker.index(), reply);
            }
            // One command for each turn of timely's scheduler, so that a round's data moves on while it is still in the cache.
            if waiting.is_none() {
                waiting = self.commands.try_recv().ok();
            }
            if let Some(command) = waiting.take_if(|command| program.is_ready_for(command)) {
                program.handle(worker, command);
                idling.step(worker);
            } else {
                idling.step_or_wait(worker);
            }
        }
    }
}

/// Stops a dataflow from within an operator, which has no way to return an error. Unlike a panic, it prints nothing.
pub(crate) fn abort(error: Error) -> ! {
    std::panic::resume_unwind(Box::new(error))
}

/// Does some of a query's work, whose [`abort`] or panic is a failure of that query alone.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| error_of(&*panic, ErrorKind::Expression, "a function"))
}

/// Calls a user's source, sink or callback, whose panic comes back as an error with its message.
pub(crate) fn catch_panic<T>(culprit: &str, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(error_of(&*panic, ErrorKind::Worker, culprit)))
}

/// The error that stands for a caught panic, or for an [`abort`].
pub(crate) fn panic_error(panic: &(dyn Any + Send)) -> Error {
    error_of(panic, ErrorKind::Worker, "a worker")
}

fn error_of(panic: &(dyn Any + Send), kind: ErrorKind, culprit: &str) -> Error {
    if let Some(error) = panic.downcast_ref::<Error>() {
        return error.clone();
    }
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    Error::new(kind, format!("{culprit} panicked: {}", text.unwrap_or("no message")))
}
