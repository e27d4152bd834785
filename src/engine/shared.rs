//! What an engine's sessions have in common.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::alarm::Alarm;
use super::caching::Caching;
use super::delivery::Listener;
use super::demand::Demand;
use super::lateness::LateLog;
use super::loading::{Loading, Opening};
use super::mailbox::Mailbox;
use super::pipeline::Pipeline;
use super::progress::Progress;
use super::publisher::Publisher;
use super::roster::Roster;
use super::settings::Settings;
use super::state_limit::StateLimit;
use super::stats::{OperatorStats, Stats};
use super::ticker::Ticker;
use super::upstream::Upstream;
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
    alarm: Arc<Alarm>,
    idle_timeout: Option<Duration>,
    pub(super) store: Store,
    pub(super) progress: Arc<Progress>,
    /// Whether some source's `PATH` may still be unread, so that a query need not take the writer's turn to ask.
    pub(super) has_unread_files: AtomicBool,
    pub(super) is_durable: bool,
    pub(super) upstream: Option<Arc<dyn Upstream>>,
    pub(super) workers: usize,
    pub(super) max_state: Option<u64>,
    pub(super) publisher: Mailbox,
    publisher_thread: Option<JoinHandle<()>>,
    loading_thread: Option<JoinHandle<()>>,
}

impl Shared {
    /// Starts the workers and the publisher, and recovers any durable state.
    ///
    /// If it `may_answer_early`, and the tables are cached, the recovery and the `opening` go on behind it.
    pub(super) fn start(
        settings: &Settings,
        recovery: Option<Recovery>,
        demand: Demand,
        listener: Option<Listener>,
        may_answer_early: bool,
        opening: Opening,
    ) -> Result<Arc<Self>> {
        let workers = settings.worker_count()?;
        let (compute, outcomes) = settings.start_workers()?;
        let store = Store::new(settings.functions.clone(), settings.memory());
        let progress = Arc::new(Progress::new(store.clone()));
        let cached =
            recovery.as_ref().filter(|recovery| may_answer_early && is_unchanged_by_restart(recovery, settings));
        let cached = cached.and_then(|recovery| recovery.cached_tables(settings.memory()));
        let cache = recovery.as_ref().map(|recovery| recovery.table_cache(settings.memory()));
        let caching = cache.transpose()?.map(Caching::new);
        let demand = Arc::new(demand);
        let alarm = Arc::new(Alarm::default());
        let limit = settings.max_state.map(StateLimit::new);
        let planner = settings.planner(demand.has_sessions);
        let views = Views::new(demand.clone(), planner, limit.as_ref().map(StateLimit::budget), store.clone());
        let publisher = Publisher {
            outcomes,
            store: store.clone(),
            roster: Roster::new(demand.clone(), views.catalog().clone()),
            caching: if demand.has_sessions { caching.clone() } else { None },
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
        let writer = Writer::new(sequencer, views, pipeline, store.clone(), listener, alarm.clone());
        let mut shared = Self {
            writer: Arc::new(Mutex::new(writer)),
            next_id: Mutex::new(0),
            ticker: Mutex::new(None),
            alarm,
            idle_timeout: settings.idle_timeout,
            max_state: settings.max_state,
            store: store.clone(),
            progress,
            has_unread_files: true.into(),
            is_durable: recovery.is_some(),
            upstream: settings.upstream.clone(),
            workers,
            publisher,
            publisher_thread: Some(publisher_thread),
            loading_thread: None,
        };
        let Some((recovery, caching)) = recovery.zip(caching) else {
            opening(&mut *shared.writer()?)?;
            return Ok(Arc::new(shared));
        };
        let is_cluster = settings.cluster.is_some();
        let loading = Loading { recovery, checkpoint_every: settings.checkpoint_every, caching, is_cluster, opening };
        match cached {
            Some(tables) => {
                store.show_cached(tables);
                shared.loading_thread = Some(loading.spawn(shared.writer.clone(), store, shared.progress.clone())?);
            }
            None => loading.run(&mut *shared.writer()?)?,
        }
        Ok(Arc::new(shared))
    }

    /// Takes a turn at writing, unless the engine has failed.
    pub(super) fn writer(&self) -> Result<MutexGuard<'_, Writer>> {
        self.progress.check()?;
        let writer = self.writer.lock();
        // The state may have failed to load meanwhile.
        self.progress.check()?;
        writer.map_err(|_| Error::new(ErrorKind::Worker, "another session panicked while it was writing"))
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
        self.stats_with(self.operators())
    }

    #[cfg(feature = "server")]
    pub(super) fn stats_within(&self, wait: std::time::Duration, earlier: Vec<OperatorStats>) -> Stats {
        self.stats_with(self.publisher.operators_within(wait).unwrap_or(earlier))
    }

    fn stats_with(&self, operators: Vec<OperatorStats>) -> Stats {
        let (stateful, stateless_operators) = operators.into_iter().partition(|operator| operator.is_stateful);
        let postgres = self.upstream.as_ref().map(|upstream| upstream.lag());
        Stats { stateless_operators, postgres, ..self.progress.stats(stateful) }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.store.shows_cached() {
            self.progress.fail(Error::new(ErrorKind::Cancelled, "the engine has stopped"));
        }
        if let Some(thread) = self.loading_thread.take() {
            _ = thread.join();
        }
        self.stop_ticker();
        // If this fails, the log still has every commit.
        _ = self.writer().and_then(|mut writer| writer.finish_merge());
        self.publisher.stop();
        if let Some(thread) = self.publisher_thread.take() {
            _ = thread.join();
        }
        self.progress.queries.close(None);
        self.store.close(None);
    }
}

/// Whether the tables will be as they were last shown. They are not if views are tried again, or follow the clock.
fn is_unchanged_by_restart(recovery: &Recovery, settings: &Settings) -> bool {
    let follows_clock = recovery.catalog().created.iter().any(|planned| planned.plan.follows_clock());
    !follows_clock && !recovery.has_failed_views() && settings.rebuilt.is_empty()
}
