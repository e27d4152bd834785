//! What an engine's sessions have in common.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Sender, bounded};

use super::progress::Progress;
use super::publisher::{Publisher, Ticket};
use super::writer::Writer;
use super::{Demand, EngineBuilder, Listener, OperatorStats};
use crate::store::Store;
use crate::{Error, ErrorKind, Result};

/// With the one that is being published, this bounds the rounds in flight.
const QUEUED_ROUNDS: usize = 2;

pub(crate) struct Shared {
    writer: Mutex<Writer>,
    pub(super) store: Store,
    pub(super) progress: Arc<Progress>,
    /// Whether some source's `PATH` may still be unread, so that a query need not take the writer's turn to ask.
    pub(super) has_unread_files: AtomicBool,
    pub(super) is_durable: bool,
    tickets: Sender<Ticket>,
    publisher: Option<JoinHandle<()>>,
}

impl Shared {
    pub(super) fn start(settings: &EngineBuilder, demand: Demand, listener: Option<Listener>) -> Result<Arc<Self>> {
        let (compute, outcomes) = settings.start_workers()?;
        let (store, progress) = (Store::new(settings.functions.clone()), Arc::new(Progress::new()));
        let (tickets, queue) = bounded(QUEUED_ROUNDS);
        let publisher = Publisher {
            outcomes,
            store: store.clone(),
            stored: demand.stored.clone(),
            listener: listener.clone(),
            progress: progress.clone(),
            max_state: settings.max_state,
        };
        let publisher = thread::Builder::new().name("publisher".to_owned()).spawn(move || publisher.run(&queue));
        let publisher = Some(publisher.map_err(|cause| Error::io("start a thread", &cause))?);
        let writer =
            Writer::new(compute, settings, demand, listener, (store.clone(), progress.clone(), tickets.clone()))?;
        Ok(Arc::new(Self {
            writer: Mutex::new(writer),
            store,
            progress,
            has_unread_files: true.into(),
            is_durable: settings.state_directory().is_some(),
            tickets,
            publisher,
        }))
    }

    /// Takes a turn at writing, unless the engine has failed.
    pub(crate) fn writer(&self) -> Result<MutexGuard<'_, Writer>> {
        self.progress.check()?;
        self.writer.lock().map_err(|_| Error::new(ErrorKind::Worker, "another session panicked while it was writing"))
    }

    /// Waits until every step so far is visible, and gives the last commit's number.
    pub(super) fn commit(&self) -> Result<u64> {
        let mut writer = self.writer()?;
        let (open, has_steps) = (writer.sequencer.open_commit(), writer.sequencer.has_open_steps());
        if writer.sequencer.has_unsent_commits() {
            writer.submit()?;
        }
        drop(writer);
        // While the commits before it settle, other sessions' writes join the open one.
        self.progress.wait_for_commits(open)?;
        if !has_steps {
            return Ok(open - 1);
        }
        let mut writer = self.writer()?;
        if writer.sequencer.open_commit() == open {
            writer.end_commit()?;
        } else if writer.sequencer.has_unsent_commits() {
            writer.submit()?;
        }
        drop(writer);
        self.progress.wait_for_commits(open + 1)?;
        Ok(open)
    }

    /// Drops the views of push queries that have ended, if that holds nobody up. The next commit does it otherwise.
    pub(super) fn tidy(&self) {
        if let Ok(mut writer) = self.writer.try_lock()
            && writer.is_settled()
        {
            _ = writer.drop_unheard();
        }
    }

    /// None if the engine has failed.
    pub(super) fn operators(&self) -> Vec<OperatorStats> {
        Ticket::ask_operators(&self.tickets)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // A publisher that has failed has gone already, and has told everyone why.
        _ = self.tickets.send(Ticket::Stop);
        _ = self.publisher.take().map(JoinHandle::join);
        self.store.close(None);
    }
}
