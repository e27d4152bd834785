//! The thread that receives settled rounds, and shows their commits to readers and outputs.

use std::collections::BTreeSet;
use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::delivery::{Committed, Delivery, Listener, lock};
use super::progress::{Progress, Tally};
use super::stats::OperatorStats;
use crate::durable::Receipt;
use crate::plan::RelationId;
use crate::render::{Outcomes, SavedState, Settled};
use crate::runtime::{Problem, Step, panic_error};
use crate::sql::Catalog;
use crate::store::Store;
use crate::wording::size_text;
use crate::{Error, ErrorKind, Result};

/// How often an idle engine looks for a lost worker or process.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);

/// With the one that is being published, this bounds the rounds in flight.
const QUEUED_ROUNDS: usize = 2;

/// A round that is with the workers, and what they do not know of it.
pub(super) struct SentRound {
    pub(super) purpose: Purpose,
    pub(super) first_commit: u64,
    pub(super) records: u64,
    pub(super) unreadable: Vec<(Step, Problem)>,
    pub(super) sent_at: Instant,
    /// Becomes visible with the round's first commit.
    pub(super) catalog: Option<Catalog>,
}

/// Why a round was sent.
pub(super) enum Purpose {
    /// It is new, and must not be published before it is in the log.
    New(Option<Receipt>),
    /// It loads a checkpoint.
    Restore,
    /// It comes from the log.
    Repeat,
    /// It is empty, and fetches the operators' state.
    Save(Sender<Vec<SavedState>>),
}

enum Message {
    Round(Box<SentRound>),
    ListOperators(Sender<Vec<OperatorStats>>),
    Stop,
}

/// The way to the publisher's thread.
#[derive(Clone)]
pub(super) struct Mailbox(Sender<Message>);

impl Mailbox {
    /// Blocks while too many rounds are in flight.
    pub(super) fn announce(&self, round: SentRound) -> Result<()> {
        self.0
            .send(Message::Round(Box::new(round)))
            .map_err(|_| Error::new(ErrorKind::Worker, "the engine has stopped"))
    }

    /// Every stateful operator, after the rounds that have been announced.
    pub(super) fn operators(&self) -> Vec<OperatorStats> {
        let (reply, answer) = bounded(1);
        // If the thread has gone, so has `reply`.
        _ = self.0.send(Message::ListOperators(reply));
        answer.recv().unwrap_or_default()
    }

    pub(super) fn stop(&self) {
        _ = self.0.send(Message::Stop);
    }
}

pub(super) struct Publisher {
    pub(super) outcomes: Outcomes,
    pub(super) store: Store,
    /// The tables that the store keeps. `None` is all of them, in an engine that is open to any statement.
    pub(super) stored: Option<BTreeSet<RelationId>>,
    pub(super) listener: Option<Listener>,
    pub(super) progress: Arc<Progress>,
    pub(super) max_state: Option<u64>,
}

impl Publisher {
    pub(super) fn spawn(self) -> Result<(Mailbox, JoinHandle<()>)> {
        let (sender, messages) = bounded(QUEUED_ROUNDS);
        let thread = thread::Builder::new().name("publisher".to_owned()).spawn(move || self.run(&messages));
        Ok((Mailbox(sender), thread.map_err(|cause| Error::io("start a thread", &cause))?))
    }

    /// It goes on after a failure, so that nobody who sends to it is left waiting.
    fn run(mut self, messages: &Receiver<Message>) {
        loop {
            let outcome = match messages.recv_timeout(WATCH_INTERVAL) {
                Ok(Message::Round(round)) => catch_unwind(AssertUnwindSafe(|| self.publish(*round)))
                    .unwrap_or_else(|panic| Err(panic_error(&*panic))),
                Ok(Message::ListOperators(reply)) => {
                    _ = reply.send(self.outcomes.operators().iter().map(OperatorStats::new).collect());
                    Ok(())
                }
                Err(RecvTimeoutError::Timeout) => self.outcomes.check(),
                Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => return,
            };
            if let Err(error) = outcome {
                self.progress.fail(error);
            }
        }
    }

    fn publish(&mut self, round: SentRound) -> Result<()> {
        self.progress.check()?;
        let mut settled = self.outcomes.next()?;
        let is_new = matches!(round.purpose, Purpose::New(_) | Purpose::Save(_));
        match round.purpose {
            Purpose::New(Some(receipt)) => receipt.wait()?,
            Purpose::Save(reply) => _ = reply.send(take(&mut settled.saved)),
            Purpose::Restore => {
                // A checkpoint's rows had their problems reported when they were new.
                for commit in &mut settled.commits {
                    commit.problems.clear();
                }
            }
            Purpose::New(None) | Purpose::Repeat => {}
        }
        self.check_state()?;

        let mut delivery = delivery_of(settled, round.first_commit, round.unreadable, is_new);
        let tally = Tally::of(&delivery, self.stored.is_none());
        self.store_commits(&mut delivery.commits, round.catalog);
        if let Some(listener) = &self.listener {
            lock(listener)?.receive(delivery)?;
        }

        let latency = is_new.then(|| round.sent_at.elapsed());
        self.progress.advance(tally, round.records, latency);
        self.store.absorb_recent();
        Ok(())
    }

    fn store_commits(&self, commits: &mut [Committed], mut catalog: Option<Catalog>) {
        let is_stored = |id| self.stored.as_ref().is_none_or(|stored| stored.contains(&id));
        for commit in commits {
            let changes = match self.listener {
                Some(_) => commit.changes.iter().filter(|(id, _)| is_stored(*id)).cloned().collect(),
                None => take(&mut commit.changes),
            };
            match catalog.take() {
                Some(catalog) => self.store.publish_with(catalog, commit.number, changes),
                // With no sessions, nobody asks for the number of the commit.
                None if changes.is_empty() && self.stored.is_some() => {}
                None => self.store.publish(commit.number, changes),
            }
        }
    }

    fn check_state(&self) -> Result<()> {
        let Some(limit) = self.max_state else { return Ok(()) };
        let operators = self.outcomes.operators();
        let total: u64 = operators.iter().map(|operator| operator.bytes as u64).sum();
        let largest = operators.iter().max_by_key(|operator| operator.bytes);
        match largest {
            Some(largest) if total > limit => {
                let message = format!(
                    "state has grown to {}, past the limit of {}; the largest operator is the {} of {}, with {} in {} rows",
                    size_text(total),
                    size_text(limit),
                    largest.operator,
                    largest.view_name,
                    size_text(largest.bytes as u64),
                    largest.rows,
                );
                Err(Error::new(ErrorKind::Limit, message)
                    .with_hint("raise --max-state, or see with `explain` what grows"))
            }
            _ => Ok(()),
        }
    }
}

/// Numbers a round's commits, and gives each its unreadable records.
fn delivery_of(settled: Settled, first_commit: u64, unreadable: Vec<(Step, Problem)>, is_new: bool) -> Delivery {
    let mut unreadable = unreadable.into_iter().peekable();
    let mut commits = Vec::with_capacity(settled.commits.len());
    for (commit, number) in settled.commits.into_iter().zip(first_commit..) {
        let mut problems = Vec::new();
        while let Some((_, problem)) = unreadable.next_if(|(step, _)| *step < commit.end) {
            problems.push(problem);
        }
        problems.extend(commit.problems);
        commits.push(Committed { number, changes: commit.changes, problems });
    }
    Delivery { commits, unreadable: unreadable.map(|(_, problem)| problem).collect(), end: settled.round.end, is_new }
}
