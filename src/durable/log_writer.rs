//! Appending to the log on a thread of its own, while the workers compute.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::directory::{OpenFile, write_failure};
use super::log::{Note, put_entry, weight};
use super::rounds::put_round;
use crate::sequence::Sequenced;
use crate::sql::CatalogChange;
use crate::{Error, ErrorKind, Result};

pub(super) struct LogWriter {
    log: Arc<Log>,
    queue: Option<Sender<Request>>,
    thread: Option<JoinHandle<()>>,
}

/// What the thread shares with its owner.
struct Log {
    file: Mutex<OpenFile>,
    weight: AtomicU64,
}

struct Request {
    note: Note,
    change: Option<CatalogChange>,
    round: Option<Sequenced>,
    reply: Sender<Result<()>>,
}

/// Says when an entry is durable.
pub(crate) struct Receipt(Receiver<Result<()>>);

impl Receipt {
    pub(crate) fn wait(self) -> Result<()> {
        self.0.recv().unwrap_or_else(|_| Err(Error::new(ErrorKind::Worker, "the writing of the log stopped")))
    }
}

impl LogWriter {
    pub(super) fn start(file: OpenFile, weight: u64) -> io::Result<Self> {
        let log = Arc::new(Log { file: Mutex::new(file), weight: weight.into() });
        // The rounds in flight are bounded, and so then is this queue.
        let (queue, requests) = unbounded();
        let shared = log.clone();
        let thread = thread::Builder::new().name("log".to_owned()).spawn(move || shared.serve(&requests))?;
        Ok(Self { log, queue: Some(queue), thread: Some(thread) })
    }

    pub(super) fn append(&self, note: Note, change: Option<CatalogChange>, round: Option<Sequenced>) -> Receipt {
        let (reply, receipt) = bounded(1);
        if let Some(queue) = &self.queue {
            // If the thread has gone, the receipt says so.
            _ = queue.send(Request { note, change, round, reply });
        }
        Receipt(receipt)
    }

    /// About how many bytes a restart would have to replay.
    pub(super) fn weight(&self) -> u64 {
        self.log.weight.load(Ordering::Relaxed)
    }

    /// Goes on in an empty log. Every entry must have had its receipt.
    pub(super) fn switch_to(&self, file: OpenFile) {
        *self.log.file() = file;
        self.log.weight.store(0, Ordering::Relaxed);
    }
}

impl Drop for LogWriter {
    fn drop(&mut self) {
        self.queue = None;
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}

impl Log {
    /// Entries that arrive during one sync share the next. Nothing is written after a failure.
    fn serve(&self, requests: &Receiver<Request>) {
        let mut buffer = Vec::new();
        let mut outcome = Ok(());
        while let Ok(first) = requests.recv() {
            let batch: Vec<Request> = std::iter::once(first).chain(requests.try_iter()).collect();
            if outcome.is_ok() {
                let mut file = self.file();
                outcome = self.append(&mut file, &batch, &mut buffer).map_err(|cause| write_failure(&file.path, cause));
            }
            for request in batch {
                _ = request.reply.send(outcome.clone());
            }
        }
    }

    fn append(&self, file: &mut OpenFile, batch: &[Request], buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.clear();
        for request in batch {
            put_entry(buffer, &request.note, request.change.as_ref(), |out| {
                if let Some(round) = &request.round {
                    put_round(out, round);
                }
            })?;
        }
        self.weight.fetch_add(weight(buffer.len() as u64, batch.len() as u64), Ordering::Relaxed);
        file.write(buffer)?;
        file.sync()
    }

    fn file(&self) -> MutexGuard<'_, OpenFile> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
