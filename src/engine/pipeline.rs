//! The rounds in flight: sent to the workers, and not yet published.

use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::bounded;

use super::progress::Progress;
use super::publisher::{Mailbox, Purpose, SentRound};
use crate::render::{Compute, Feed, SavedState};
use crate::runtime::Round;
use crate::sequence::{Resumption, Sequenced};
use crate::sql::Catalog;
use crate::{Error, ErrorKind, Result};

pub(super) struct Pipeline {
    compute: Compute,
    publisher: Mailbox,
    progress: Arc<Progress>,
    rounds_sent: u64,
    /// A catalog that readers see with the next commit.
    unpublished: Option<Catalog>,
}

impl Pipeline {
    pub(super) fn new(compute: Compute, publisher: Mailbox, progress: Arc<Progress>) -> Self {
        Self { compute, publisher, progress, rounds_sent: 0, unpublished: None }
    }

    /// For the commands that come between rounds.
    pub(super) fn compute(&self) -> &Compute {
        &self.compute
    }

    pub(super) fn progress(&self) -> &Progress {
        &self.progress
    }

    pub(super) fn publish_with_next_commit(&mut self, catalog: Catalog) {
        self.unpublished = Some(catalog);
    }

    /// It blocks only while too many rounds are in flight.
    pub(super) fn send(&mut self, sequenced: Sequenced, purpose: Purpose) -> Result<()> {
        let Sequenced { round, feeds, first_commit, records, unreadable } = sequenced;
        let catalog = if round.commit_ends.is_empty() { None } else { self.unpublished.take() };
        let saves = matches!(purpose, Purpose::Save(_));
        let sent = SentRound { purpose, first_commit, records, unreadable, sent_at: Instant::now(), catalog };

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

    /// The operators' state after an empty round, which must follow a commit.
    pub(super) fn save(&mut self, empty: Sequenced) -> Result<Vec<SavedState>> {
        let (reply, saved) = bounded(1);
        self.send(empty, Purpose::Save(reply))?;
        self.drain()?;
        saved.try_recv().map_err(|_| Error::new(ErrorKind::Worker, "the workers saved no state"))
    }

    /// Loads a checkpoint as one silent step, which stands for its last commit.
    pub(super) fn restore(&mut self, state: Vec<SavedState>, saved_at: &Resumption) -> Result<()> {
        let Some(last_commit) = saved_at.commit.checked_sub(1) else { return Ok(()) };
        let times = || saved_at.stream_times.clone();
        let round = Round { end: 1, commit_ends: vec![1], silent: Some(0), times_before: times(), ..Round::default() };
        let feeds = state.into_iter().map(Feed::Restore).collect();
        self.send(Sequenced { round, feeds, first_commit: last_commit, ..Sequenced::default() }, Purpose::Restore)?;

        // Stored events are ordered by the numbers of their records, so the numbering goes on where it was.
        let skipped = Round { start: 1, end: saved_at.next_step, times_before: times(), ..Round::default() };
        self.send(Sequenced { round: skipped, ..Sequenced::default() }, Purpose::Restore)
    }

    pub(super) fn state_bytes(&self) -> u64 {
        self.publisher.operators().iter().map(|operator| operator.state_bytes).sum()
    }
}
