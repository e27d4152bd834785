//! How far publishing has come, or why it has stopped, for those who wait on it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::delivery::{Delivery, Failed};
use super::push::PushQueries;
use super::stats::{Latencies, OperatorStats, Stats};
use crate::plan::RelationId;
use crate::render::location_of;
use crate::runtime::{Problem, ProblemKind, Wakeup};
use crate::store::Store;
use crate::{Error, Result};

/// A session learns the problems of a commit that it shared, unless this many later ones have had problems too.
const REMEMBERED_COMMITS: usize = 1024;

pub(super) struct Progress {
    state: Mutex<State>,
    changed: Condvar,
    started: Instant,
    /// Its subscribers wait too, and are told of a failure.
    store: Store,
    pub(super) queries: PushQueries,
    pub(super) at_failure: Wakeup,
}

#[derive(Default)]
struct State {
    rounds: u64,
    /// The number of the next commit to be published.
    commits: u64,
    failure: Option<Error>,
    /// The views that have failed, if they have changed since the writer last asked.
    failed_views: Option<BTreeMap<RelationId, Error>>,
    /// Set while sources hold more than the limit on state.
    excess: Option<Error>,
    problems: VecDeque<(u64, Vec<Problem>)>,
    stats: Stats,
    latencies: Latencies,
}

/// What one round adds.
#[derive(Default)]
pub(super) struct Tally {
    next_commit: Option<u64>,
    commits: u64,
    late: u64,
    rejected: u64,
    problems: Vec<(u64, Vec<Problem>)>,
}

impl Tally {
    /// The problems themselves are kept only if there are sessions to tell.
    pub(super) fn of(delivery: &Delivery, has_sessions: bool) -> Self {
        let mut tally = Self { rejected: delivery.unreadable.len() as u64, ..Self::default() };
        for commit in &delivery.commits {
            tally.commits += 1;
            tally.next_commit = Some(commit.number + 1);
            for problem in &commit.problems {
                match problem.kind {
                    ProblemKind::Late => tally.late += 1,
                    _ => tally.rejected += 1,
                }
            }
            if has_sessions && !commit.problems.is_empty() {
                tally.problems.push((commit.number, commit.problems.clone()));
            }
        }
        tally
    }

    /// Tells the sessions that wrote to this commit.
    pub(super) fn add_failures(&mut self, failed: &[Failed], commit: u64) {
        let problem = |Failed { relation, error }: &Failed| {
            Problem::new(ProblemKind::FailedView, location_of(&relation.name), error.message(), "")
        };
        if !failed.is_empty() {
            self.problems.push((commit, failed.iter().map(problem).collect()));
        }
    }
}

impl Progress {
    pub(super) fn new(store: Store) -> Self {
        Self {
            state: Mutex::default(),
            changed: Condvar::new(),
            started: Instant::now(),
            store,
            queries: PushQueries::default(),
            at_failure: Wakeup::default(),
        }
    }

    pub(super) fn set_unread_bytes(&self, bytes: u64) {
        self.lock().stats.unread_bytes = bytes;
    }

    pub(super) fn set_failures(&self, failures: BTreeMap<RelationId, Error>) {
        self.lock().failed_views = Some(failures);
    }

    pub(super) fn has_new_failures(&self, known: &BTreeMap<RelationId, Error>) -> bool {
        self.lock().failed_views.as_ref().is_some_and(|failures| failures.keys().any(|id| !known.contains_key(id)))
    }

    pub(super) fn take_failures(&self) -> Option<BTreeMap<RelationId, Error>> {
        self.lock().failed_views.take()
    }

    pub(super) fn set_excess(&self, excess: Option<Error>) {
        self.lock().excess = excess;
    }

    /// Fails while sources may take no more rows.
    pub(super) fn check_room(&self) -> Result<()> {
        self.lock().excess.clone().map_or(Ok(()), Err)
    }

    /// Notes records that are on their way to the workers.
    pub(super) fn add_pending(&self, records: u64) {
        self.lock().stats.pending_records += records;
    }

    /// Notes a published round. One that was recovered has no `latency`, and counts for nothing in the statistics.
    pub(super) fn advance(&self, tally: Tally, records: u64, latency: Option<Duration>) {
        let mut state = self.lock();
        state.rounds += 1;
        state.commits = tally.next_commit.unwrap_or(state.commits);
        state.stats.pending_records -= records;
        if let Some(latency) = latency {
            state.stats.records += records;
            state.stats.commits += tally.commits;
            state.stats.late += tally.late;
            state.stats.rejected += tally.rejected;
            state.latencies.add(latency, tally.commits);
            state.problems.extend(tally.problems);
            let excess = state.problems.len().saturating_sub(REMEMBERED_COMMITS);
            state.problems.drain(..excess);
        }
        drop(state);
        self.changed.notify_all();
    }

    /// Makes every later call fail, and ends every subscription. Gives the first failure, which is the cause of any other.
    pub(super) fn fail(&self, error: Error) -> Error {
        let error = self.lock().failure.get_or_insert(error).clone();
        self.changed.notify_all();
        self.at_failure.wake();
        self.queries.close(Some(&error));
        self.store.close(Some(error.clone()));
        error
    }

    pub(super) fn check(&self) -> Result<()> {
        match &self.lock().failure {
            Some(failure) => Err(failure.clone()),
            None => Ok(()),
        }
    }

    pub(super) fn rounds(&self) -> u64 {
        self.lock().rounds
    }

    pub(super) fn commits(&self) -> u64 {
        self.lock().commits
    }

    pub(super) fn wait_for_rounds(&self, rounds: u64) -> Result<()> {
        self.wait_until(|state| state.rounds >= rounds)
    }

    pub(super) fn wait_for_commits(&self, commits: u64) -> Result<()> {
        self.wait_until(|state| state.commits >= commits)
    }

    pub(super) fn problems(&self, commits: RangeInclusive<u64>) -> Vec<Problem> {
        let state = self.lock();
        let first = state.problems.partition_point(|(commit, _)| commit < commits.start());
        let wanted = state.problems.range(first..).take_while(|(commit, _)| commit <= commits.end());
        wanted.flat_map(|(_, problems)| problems.clone()).collect()
    }

    pub(super) fn stats(&self, operators: Vec<OperatorStats>) -> Stats {
        let snapshot = self.store.snapshot();
        let failed = snapshot.catalog().failures().keys().filter_map(|&id| snapshot.catalog().by_id(id));
        let memory = snapshot.memory();
        let traffic = memory.traffic();
        let state = self.lock();
        Stats {
            memory_limit: memory.limit(),
            memory_bytes: memory.held(),
            disk_bytes: traffic.disk_bytes,
            disk_reads: traffic.reads,
            disk_read_bytes: traffic.read_bytes,
            failed_views: failed.filter(|view| !view.is_part).map(|view| view.relation.name.clone()).collect(),
            seconds: self.started.elapsed().as_secs_f64(),
            commit_latency_ms: state.latencies.summary(),
            operators,
            ..state.stats.clone()
        }
    }

    /// What was reached before a failure still counts as reached.
    fn wait_until(&self, reached: impl Fn(&State) -> bool) -> Result<()> {
        let state = self.changed.wait_while(self.lock(), |state| !reached(state) && state.failure.is_none());
        let state = state.unwrap_or_else(PoisonError::into_inner);
        match &state.failure {
            Some(failure) if !reached(&state) => Err(failure.clone()),
            _ => Ok(()),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
