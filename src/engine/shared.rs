//! What an engine's sessions have in common.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;

use super::delivery::Listener;
use super::pipeline::Pipeline;
use super::progress::Progress;
use super::publisher::{Mailbox, Publisher};
use super::settings::Settings;
use super::stats::{OperatorStats, Stats};
use super::views::{Demand, Views};
use super::writer::Writer;
use crate::durable::Recovery;
use crate::sequence::Sequencer;
use crate::sql::Catalog;
use crate::store::Store;
use crate::{Error, ErrorKind, Result};

pub(super) struct Shared {
    writer: Mutex<Writer>,
    pub(super) store: Store,
    pub(super) progress: Arc<Progress>,
    /// Whether some source's `PATH` may still be unread, so that a query need not take the writer's turn to ask.
    pub(super) has_unread_files: AtomicBool,
    pub(super) is_durable: bool,
    pub(super) workers: usize,
    publisher: Mailbox,
    publisher_thread: Option<JoinHandle<()>>,
}

impl Shared {
    /// Starts the workers and the publisher, and recovers any durable state.
    pub(super) fn start(
        settings: &Settings,
        recovery: Option<Recovery>,
        demand: Demand,
        listener: Option<Listener>,
    ) -> Result<Arc<Self>> {
        let workers = settings.worker_count()?;
        let (compute, outcomes) = settings.start_workers()?;
        let store = Store::new(settings.functions.clone());
        let progress = Arc::new(Progress::new(store.clone()));
        let publisher = Publisher {
            outcomes,
            store: store.clone(),
            stored: demand.stored.clone(),
            listener: listener.clone(),
            progress: progress.clone(),
            max_state: settings.max_state,
        };
        let (publisher, publisher_thread) = publisher.spawn()?;

        let views = Views::new(demand, settings.planner(), store.clone(), Catalog::new(settings.functions.clone()));
        let pipeline = Pipeline::new(compute, publisher.clone(), progress.clone());
        let shared = Arc::new(Self {
            writer: Mutex::new(Writer::new(Sequencer::new(workers), views, pipeline, store.clone(), listener)),
            store,
            progress,
            has_unread_files: true.into(),
            is_durable: recovery.is_some(),
            workers,
            publisher,
            publisher_thread: Some(publisher_thread),
        });
        if let Some(recovery) = recovery {
            let recovered = shared.writer()?.recover(recovery, settings.checkpoint_every);
            recovered.map_err(|error| blame_state(settings, error))?;
        }
        Ok(shared)
    }

    /// Takes a turn at writing, unless the engine has failed.
    pub(super) fn writer(&self) -> Result<MutexGuard<'_, Writer>> {
        self.progress.check()?;
        self.writer.lock().map_err(|_| Error::new(ErrorKind::Worker, "another session panicked while it was writing"))
    }

    /// Waits until every step so far is visible, and gives the last commit's number.
    pub(super) fn commit(&self) -> Result<u64> {
        let mut writer = self.writer()?;
        let open = writer.sequencer().open_commit();
        let has_open_steps = writer.sequencer().has_open_steps();
        if writer.sequencer().has_unsent_commits() {
            writer.submit()?;
        }
        drop(writer);

        // While the commits before it settle, other sessions' writes join the open one.
        self.progress.wait_for_commits(open)?;
        if !has_open_steps {
            return Ok(open - 1);
        }

        let mut writer = self.writer()?;
        if writer.sequencer().open_commit() == open {
            writer.end_commit()?;
        } else if writer.sequencer().has_unsent_commits() {
            writer.submit()?;
        }
        drop(writer);
        self.progress.wait_for_commits(open + 1)?;
        Ok(open)
    }

    /// Drops the views of push queries that have ended, if that holds nobody up. The next commit does it otherwise.
    pub(super) fn drop_unheard_if_idle(&self) {
        if let Ok(mut writer) = self.writer.try_lock()
            && writer.is_settled()
        {
            _ = writer.drop_unheard();
        }
    }

    pub(super) fn operators(&self) -> Vec<OperatorStats> {
        self.publisher.operators()
    }

    pub(super) fn stats(&self) -> Stats {
        self.progress.stats(self.operators())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.publisher.stop();
        if let Some(thread) = self.publisher_thread.take() {
            _ = thread.join();
        }
        self.store.close(None);
    }
}

/// Only the operators can read their own state, and they take it on trust once its checksum is right. So a worker
/// that fails while it is loaded points at the state, unless the failure may be the loss of another process.
fn blame_state(settings: &Settings, error: Error) -> Error {
    match &settings.state {
        Some(directory) if error.kind() == ErrorKind::Worker && settings.cluster.is_none() => {
            Error::new(ErrorKind::State, format!("cannot load the state in {}: {error}", directory.display()))
        }
        _ => error,
    }
}
