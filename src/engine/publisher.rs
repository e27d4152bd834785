//! The thread that receives settled rounds, and shows their commits to readers and outputs.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::OperatorStats;
use super::progress::{Progress, Tally};
use crate::plan::RelationId;
use crate::render::{OperatorSizes, Outcomes, SavedState, Settled, SettledCommit};
use crate::runtime::{Diff, Problem, Step};
use crate::sequence::{Marks, Receipt};
use crate::sql::Catalog;
use crate::store::Store;
use crate::value::Row;
use crate::wording::size_text;
use crate::{Error, ErrorKind, Result};

/// How often an idle engine looks for a lost worker or process.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);

/// Takes every commit, in order, once it is durable.
pub(crate) trait Listen: Send {
    fn receive(&mut self, delivery: Delivery) -> Result<()>;

    /// Makes all that it has received durable, and says how far it has come.
    fn sync(&mut self) -> Result<Marks>;
}

pub(crate) type Listener = Arc<Mutex<dyn Listen>>;

/// The commits that ended in one round.
pub(crate) struct Delivery {
    pub(crate) commits: Vec<Committed>,
    /// Records of the commit that is still open. They do not wait for it, so that they never pile up.
    pub(crate) unreadable: Vec<Problem>,
    /// The round's end. Rounds are recovered just as they were, so this says whether an output has had it.
    pub(crate) end: Step,
    /// False for what a restart repeats. The checkpoint is one commit, whose changes are every table's rows.
    pub(crate) is_new: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Provenance {
    New,
    Checkpoint,
    Log,
}

pub(crate) struct Committed {
    pub(crate) number: u64,
    /// In order of relation.
    pub(crate) changes: Vec<(RelationId, Vec<(Row, Diff)>)>,
    pub(crate) problems: Vec<Problem>,
}

impl Committed {
    pub(crate) fn changes_of(&self, relation: RelationId) -> &[(Row, Diff)] {
        self.changes.binary_search_by_key(&relation, |(id, _)| *id).map_or(&[], |index| &self.changes[index].1)
    }
}

/// What the publisher is to do next.
pub(super) enum Ticket {
    Round(Box<RoundTicket>),
    Operators(Sender<Vec<OperatorStats>>),
    Stop,
}

/// What the workers do not know of a round.
pub(super) struct RoundTicket {
    pub(super) first_commit: u64,
    pub(super) records: u64,
    pub(super) unreadable: Vec<(Step, Problem)>,
    pub(super) errand: Errand,
    pub(super) sequenced_at: Instant,
    /// Becomes visible with the round's first commit.
    pub(super) catalog: Option<Catalog>,
}

/// Why a round was sent.
pub(super) enum Errand {
    /// It is new, and must not be published before it is in the log.
    Publish(Option<Receipt>),
    Restore,
    Repeat,
    /// It is empty, and fetches the operators' state.
    Save(Sender<Vec<SavedState>>),
}

impl Ticket {
    pub(super) fn ask_operators(tickets: &Sender<Self>) -> Vec<OperatorStats> {
        let (reply, answer) = bounded(1);
        tickets.send(Self::Operators(reply)).ok().and_then(|()| answer.recv().ok()).unwrap_or_default()
    }
}

pub(super) struct Publisher {
    pub(super) outcomes: Outcomes,
    pub(super) store: Store,
    /// As in `Demand`.
    pub(super) stored: Option<BTreeSet<RelationId>>,
    pub(super) listener: Option<Listener>,
    pub(super) progress: Arc<Progress>,
    pub(super) max_state: Option<u64>,
}

impl Publisher {
    pub(super) fn run(mut self, tickets: &Receiver<Ticket>) {
        loop {
            match tickets.recv_timeout(WATCH_INTERVAL) {
                Ok(Ticket::Round(ticket)) => {
                    let published = catch_unwind(AssertUnwindSafe(|| self.publish(*ticket)));
                    let panicked = |_| Err(Error::new(ErrorKind::Worker, "the publishing of a commit panicked"));
                    self.heed(published.unwrap_or_else(panicked));
                }
                Ok(Ticket::Operators(reply)) => _ = reply.send(self.operators()),
                Err(RecvTimeoutError::Timeout) => self.heed(self.outcomes.check()),
                Ok(Ticket::Stop) | Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn heed(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.store.close(Some(self.progress.fail(error)));
        }
    }

    fn publish(&mut self, ticket: RoundTicket) -> Result<()> {
        self.progress.check()?;
        let mut settled = self.outcomes.next()?;
        let provenance = match ticket.errand {
            Errand::Publish(logged) => logged.map_or(Ok(()), Receipt::wait).map(|()| Provenance::New)?,
            Errand::Restore => Provenance::Checkpoint,
            Errand::Repeat => Provenance::Log,
            Errand::Save(reply) => {
                _ = settled.checkpoint.take().map(|state| reply.send(state));
                Provenance::New
            }
        };
        self.check_state()?;
        let mut delivery = deliver(settled, ticket.first_commit, ticket.unreadable, provenance);
        let tally = Tally::of(&delivery, self.stored.is_none());
        self.store_commits(&mut delivery.commits, ticket.catalog);
        if let Some(listener) = &self.listener {
            lock(listener)?.receive(delivery)?;
        }
        let latency = (provenance == Provenance::New).then(|| ticket.sequenced_at.elapsed());
        self.progress.advance(tally, ticket.records, latency);
        self.store.absorb_recent();
        Ok(())
    }

    fn store_commits(&self, commits: &mut [Committed], mut catalog: Option<Catalog>) {
        let is_stored = |id| self.stored.as_ref().is_none_or(|stored| stored.contains(&id));
        for commit in commits {
            let changes = match self.listener {
                Some(_) => commit.changes.iter().filter(|(id, _)| is_stored(*id)).cloned().collect(),
                None => std::mem::take(&mut commit.changes),
            };
            match catalog.take() {
                Some(catalog) => self.store.publish_with(catalog, commit.number, changes),
                None if changes.is_empty() && self.stored.is_some() => {}
                None => self.store.publish(commit.number, changes),
            }
        }
    }

    fn operators(&self) -> Vec<OperatorStats> {
        let report = |operator: OperatorSizes| OperatorStats::new(self.progress.name_of(operator.view), operator);
        self.outcomes.operators().into_iter().map(report).collect()
    }

    fn check_state(&self) -> Result<()> {
        let Some(limit) = self.max_state else { return Ok(()) };
        let operators = self.operators();
        let total: u64 = operators.iter().map(|operator| operator.state_bytes).sum();
        let Some(largest) = operators.iter().max_by_key(|operator| operator.state_bytes).filter(|_| total > limit)
        else {
            return Ok(());
        };
        let message = format!(
            "state has grown to {}, past the limit of {}; the largest operator is the {} of {}, with {} in {} rows",
            size_text(total),
            size_text(limit),
            largest.operator,
            largest.view,
            size_text(largest.state_bytes),
            largest.state_rows,
        );
        Err(Error::new(ErrorKind::Limit, message).with_hint("raise --max-state, or see with `explain` what grows"))
    }
}

pub(crate) fn lock<T: ?Sized>(listener: &Mutex<T>) -> Result<std::sync::MutexGuard<'_, T>> {
    listener.lock().map_err(|_| Error::new(ErrorKind::Worker, "an output panicked"))
}

/// Numbers a round's commits, and gives each its unreadable records.
fn deliver(settled: Settled, first_commit: u64, unreadable: Vec<(Step, Problem)>, provenance: Provenance) -> Delivery {
    let mut unreadable = unreadable.into_iter().peekable();
    let number = |(commit, number): (SettledCommit, u64)| {
        let before_end = std::iter::from_fn(|| unreadable.next_if(|(step, _)| *step < commit.end));
        let problems = before_end.map(|(_, problem)| problem).chain(commit.problems);
        // A checkpoint's rows had their problems reported when they were new.
        let problems = problems.filter(|_| provenance != Provenance::Checkpoint).collect();
        Committed { number, changes: commit.changes, problems }
    };
    let commits = settled.commits.into_iter().zip(first_commit..).map(number).collect();
    Delivery {
        commits,
        unreadable: unreadable.map(|(_, problem)| problem).collect(),
        end: settled.round.end,
        is_new: provenance == Provenance::New,
    }
}
