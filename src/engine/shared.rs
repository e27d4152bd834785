//! What an engine's sessions have in common.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::alarm::Alarm;
use super::delivery::Listener;
use super::demand::Demand;
use super::lateness::LateLog;
use super::mailbox::Mailbox;
use super::pipeline::Pipeline;
use super::progress::Progress;
use super::publisher::Publisher;
use super::roster::Roster;
use super::settings::Settings;
use super::state_limit::StateLimit;
use super::stats::{OperatorStats, Stats};
use super::ticker::Ticker;
use super::views::Views;
use super::writer::Writer;
use crate::durable::Recovery;
use crate::plan::RelationId;
use crate::sequence::Sequencer;
use crate::sql::DdlBatch;
use crate::store::Store;
use crate::{Error, ErrorKind, Result};

pub(super) struct Shared {
    writer: Arc<Mutex<Writer>>,
    /// The next id for a relation. A transaction takes its own before it commits.
    next_id: Mutex<RelationId>,
    ticker: Mutex<Option<Ticker>>,
    pub(super) alarm: Arc<Alarm>,
    idle_timeout: Option<Duration>,
    pub(super) store: Store,
    pub(super) progress: Arc<Progress>,
    /// Whether some source's `PATH` may still be unread, so that a query need not take the writer's turn to ask.
    pub(super) has_unread_files: AtomicBool,
    pub(super) is_durable: bool,
    pub(super) workers: usize,
    pub(super) max_state: Option<u64>,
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
        let store = Store::new(settings.functions.clone(), settings.memory());
        let progress = Arc::new(Progress::new(store.clone()));
        let demand = Arc::new(demand);
        let alarm = Arc::new(Alarm::default());
        let limit = settings.max_state.map(StateLimit::new);
        let planner = settings.planner(demand.has_sessions);
        let views = Views::new(demand.clone(), planner, limit.as_ref().map(StateLimit::budget), store.clone());
        let publisher = Publisher {
            outcomes,
            store: store.clone(),
            roster: Roster::new(demand.clone(), views.catalog().clone()),
            demand,
            listener: listener.clone(),
            progress: progress.clone(),
            alarm: alarm.clone(),
            limit,
            late_log: LateLog::default(),
            state_queue: recovery.as_ref().map(Recovery::state_queue),
            seeded: None,
        };
        let (publisher, publisher_thread) = publisher.spawn()?;

        let sequencer = Sequencer::new(workers, settings.functions.fixed_time());
        let pipeline = Pipeline::new(compute, publisher.clone(), progress.clone());
        let shared = Arc::new(Self {
            writer: Arc::new(Mutex::new(Writer::new(sequencer, views, pipeline, store.clone(), listener))),
            next_id: Mutex::new(0),
            ticker: Mutex::new(None),
            alarm,
            idle_timeout: settings.idle_timeout,
            max_state: settings.max_state,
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

    /// From now on, time passes also when no input comes.
    pub(super) fn start_ticker(&self) -> Result<()> {
        let mut ticker = self.ticker.lock().unwrap_or_else(PoisonError::into_inner);
        if ticker.is_none() {
            let is_clock_running = self.store.snapshot().catalog().functions().fixed_time().is_none();
            *ticker =
                Some(Ticker::start(self.writer.clone(), self.alarm.clone(), is_clock_running, self.idle_timeout)?);
        }
        Ok(())
    }

    pub(super) fn stop_ticker(&self) {
        *self.ticker.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Lets a batch bind with ids that no other has. Gives the first of them.
    pub(super) fn with_new_ids(
        &self,
        batch: &mut DdlBatch,
        bind: impl FnOnce(&mut DdlBatch) -> Result<()>,
    ) -> Result<RelationId> {
        let mut next_id = self.next_id.lock().unwrap_or_else(PoisonError::into_inner);
        batch.skip_ids_before(*next_id);
        let first = batch.catalog().generation();
        bind(batch)?;
        *next_id = batch.catalog().generation();
        Ok(first)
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

    /// Stops the work for push queries that have ended, if that holds nobody up. The next commit does it otherwise.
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
        let (stateful, stateless_operators) = self.operators().into_iter().partition(|operator| operator.is_stateful);
        Stats { stateless_operators, ..self.progress.stats(stateful) }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.stop_ticker();
        self.publisher.stop();
        if let Some(thread) = self.publisher_thread.take() {
            _ = thread.join();
        }
        self.progress.queries.close(None);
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
