//! Where the workers' replies and failures go.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use crate::{Error, ErrorKind};

/// Whether the workers are still running, and why not.
pub(super) struct Status {
    is_stopping: AtomicBool,
    /// Only the first outcome counts. It is `None` after an orderly stop.
    outcome: OnceLock<Option<Error>>,
    /// A failure rings it, for a thread that is waiting for other things than replies.
    bell: Sender<()>,
    pub(super) rings: Receiver<()>,
}

impl Default for Status {
    fn default() -> Self {
        let (bell, rings) = bounded(1);
        Self { is_stopping: AtomicBool::new(false), outcome: OnceLock::new(), bell, rings }
    }
}

impl Status {
    pub(super) fn failure(&self) -> Option<Error> {
        self.outcome.get().cloned().flatten()
    }

    /// Fails if a worker has.
    pub(super) fn check(&self) -> Result<(), Error> {
        match self.failure() {
            Some(failure) => Err(failure),
            None => Ok(()),
        }
    }

    /// Why no more replies will come.
    pub(super) fn error(&self) -> Error {
        self.failure().unwrap_or_else(|| Error::new(ErrorKind::Worker, "the workers have stopped"))
    }

    /// From now on nothing counts as a failure, since stopping cuts connections.
    pub(super) fn ignore_failures(&self) {
        self.outcome.get_or_init(|| None);
    }

    pub(super) fn stop(&self) {
        self.is_stopping.store(true, Ordering::Release);
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Acquire)
    }
}

pub(super) enum Mail<R> {
    /// Workers are numbered across all processes.
    Reply { worker: usize, reply: R },
    /// The [`Status`] has the error.
    Failed,
}

pub(super) struct Mailbox<R> {
    sender: Sender<Mail<R>>,
    pub(super) status: Arc<Status>,
}

impl<R> Clone for Mailbox<R> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), status: Arc::clone(&self.status) }
    }
}

impl<R> Mailbox<R> {
    pub(super) fn new() -> (Self, Receiver<Mail<R>>) {
        let (sender, receiver) = unbounded();
        (Self { sender, status: Arc::default() }, receiver)
    }

    pub(super) fn reply(&self, worker: usize, reply: R) {
        _ = self.sender.send(Mail::Reply { worker, reply });
    }

    pub(super) fn fail(&self, error: Error) {
        self.status.outcome.get_or_init(|| Some(error));
        _ = self.sender.send(Mail::Failed);
        _ = self.status.bell.try_send(());
    }
}
