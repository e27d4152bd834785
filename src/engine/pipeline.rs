//! The rounds in flight: sent to the workers, and not yet published.

use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::bounded;

use super::mailbox::{Mailbox, Purpose, SentRound};
use super::progress::Progress;
use super::roster::Redefinition;
use crate::plan::RelationId;
use crate::render::{Compute, OperatorDelta, Saving};
use crate::sequence::Sequenced;
use crate::{Error, ErrorKind, Result};

pub(super) struct Pipeline {
    compute: Compute,
    publisher: Mailbox,
    progress: Arc<Progress>,
    rounds_sent: u64,
    /// What the publisher learns with the next round.
    redefinitions: Vec<Redefinition>,
    failures: Vec<(RelationId, Error)>,
}

impl Pipeline {
    pub(super) fn new(compute: Compute, publisher: Mailbox, progress: Arc<Progress>) -> Self {
        Self { compute, publisher, progress, rounds_sent: 0, redefinitions: Vec::new(), failures: Vec::new() }
    }

    /// For the commands that come between rounds.
    pub(super) fn compute(&self) -> &Compute {
        &self.compute
    }

    pub(super) fn progress(&self) -> &Progress {
        &self.progress
    }

    pub(super) fn redefine(&mut self, redefinition: Redefinition) {
        self.redefinitions.push(redefinition);
    }

    pub(super) fn fail(&mut self, causes: Vec<(RelationId, Error)>) {
        self.failures.extend(causes);
    }

    /// It blocks only while too many rounds are in flight.
    pub(super) fn send(&mut self, sequenced: Sequenced, purpose: Purpose) -> Result<()> {
        self.send_and_save(sequenced, purpose, None)
    }

    fn send_and_save(&mut self, sequenced: Sequenced, purpose: Purpose, saves: Option<Saving>) -> Result<()> {
        let Sequenced { round, feeds, first_commit, records, unreadable } = sequenced;
        let timed = if round.ticks.is_empty() { Vec::new() } else { feeds.clone() };
        let redefinitions = std::mem::take(&mut self.redefinitions);
        let sent = SentRound {
            purpose,
            first_commit,
            records,
            unreadable,
            feeds: timed,
            sent_at: Instant::now(),
            redefinitions,
            failures: std::mem::take(&mut self.failures),
        };

        self.compute.submit(round, feeds, saves).map_err(|error| self.progress.fail(error))?;
        self.rounds_sent += 1;
        self.progress.add_pending(records);
        self.publisher.announce(sent).map_err(|error| self.progress.fail(error))?;
        self.progress.check()
    }

    /// Waits until every round that was sent is published.
    pub(super) fn drain(&self) -> Result<()> {
        self.progress.wait_for_rounds(self.rounds_sent)
    }

    pub(super) fn is_drained(&self) -> bool {
        self.progress.rounds() == self.rounds_sent
    }

    /// Saves state after an empty round, which must follow a commit. Gives that of any relations that were named.
    pub(super) fn save(&mut self, empty: Sequenced, saving: Saving) -> Result<Vec<OperatorDelta>> {
        let (reply, saved) = bounded(1);
        self.send_and_save(empty, Purpose::Save(reply), Some(saving))?;
        self.drain()?;
        saved.try_recv().map_err(|_| Error::new(ErrorKind::Worker, "the workers saved no state"))
    }
}
