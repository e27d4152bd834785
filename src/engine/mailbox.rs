//! What the publisher is told: each round that is sent to the workers, and why.

use std::time::Instant;

use crossbeam_channel::{Sender, bounded};

use super::roster::Redefinition;
use super::stats::OperatorStats;
use crate::durable::Receipt;
use crate::plan::RelationId;
use crate::render::{Feed, OperatorDelta};
use crate::runtime::{Problem, Step};
use crate::{Error, ErrorKind, Result};

/// A round that is with the workers, and what they do not know of it.
pub(super) struct SentRound {
    pub(super) purpose: Purpose,
    pub(super) first_commit: u64,
    pub(super) records: u64,
    pub(super) unreadable: Vec<(Step, Problem)>,
    /// Its records, if their event times can make others late.
    pub(super) feeds: Vec<Feed>,
    pub(super) sent_at: Instant,
    /// They become visible with the next commit.
    pub(super) redefinitions: Vec<Redefinition>,
    /// The sources that can be fed no longer.
    pub(super) failures: Vec<(RelationId, Error)>,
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
    Save(Sender<Vec<OperatorDelta>>),
    /// It gives new relations some of their first rows, and a trial follows.
    Seed,
    /// It gives new relations the last of their first rows. If any of them fails, the redefinition is void,
    /// and the answer says why.
    Trial(Redefinition, Sender<Result<()>>),
}

pub(super) enum Message {
    Round(Box<SentRound>),
    ListOperators(Sender<Vec<OperatorStats>>),
    /// From now on, the view fails if two of its rows have one key. The answer is whether they do already.
    WatchKeys(RelationId, Sender<Result<()>>),
    Stop,
}

/// The way to the publisher's thread.
#[derive(Clone)]
pub(super) struct Mailbox(pub(super) Sender<Message>);

impl Mailbox {
    /// Blocks while too many rounds are in flight.
    pub(super) fn announce(&self, round: SentRound) -> Result<()> {
        self.0.send(Message::Round(Box::new(round))).map_err(|_| stopped())
    }

    pub(super) fn watch_keys(&self, view: RelationId) -> Result<()> {
        let (reply, answer) = bounded(1);
        _ = self.0.send(Message::WatchKeys(view, reply));
        answer.recv().map_err(|_| stopped())?
    }

    /// Every operator, after the rounds that have been announced.
    pub(super) fn operators(&self) -> Vec<OperatorStats> {
        let (reply, answer) = bounded(1);
        // If the thread has gone, so has `reply`.
        _ = self.0.send(Message::ListOperators(reply));
        answer.recv().unwrap_or_default()
    }

    /// `None` if the rounds before the question take longer.
    #[cfg(feature = "server")]
    pub(super) fn operators_within(&self, wait: std::time::Duration) -> Option<Vec<OperatorStats>> {
        let deadline = Instant::now() + wait;
        let (reply, answer) = bounded(1);
        self.0.send_deadline(Message::ListOperators(reply), deadline).ok()?;
        answer.recv_deadline(deadline).ok()
    }

    pub(super) fn stop(&self) {
        _ = self.0.send(Message::Stop);
    }
}

pub(super) fn stopped() -> Error {
    Error::new(ErrorKind::Worker, "the engine has stopped")
}
