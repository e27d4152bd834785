//! The one loop that reads inputs: it takes their steps, and decides when to commit and when to stop.

use std::ops::DerefMut;
use std::time::{Duration, Instant};

use super::shared::Shared;
use super::writer::Writer;
use crate::Result;
use crate::runtime::Problem;
use crate::sequence::{Filled, Merge, Sequencer};

pub(crate) const DEFAULT_COMMIT_INTERVAL: Duration = Duration::from_millis(100);

/// The longest wait for an input, and so the longest that a request to stop goes unseen.
const INPUT_WAIT: Duration = Duration::from_millis(20);
/// How long the commit in hand may take to fill after a request to stop.
const STOP_WAIT: Duration = Duration::from_millis(500);
/// How long whole commits wait for a slow input to fill their round.
const ROUND_WAIT: Duration = Duration::from_millis(100);
/// How often a follower with nothing to do notes how far its outputs have come.
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Feeder {
    merge: Merge,
    /// How long a step may wait for its commit. Only inputs that are followed have such a limit.
    commit_interval: Option<Duration>,
    /// Whether that limit waits until the inputs have caught up.
    pub(crate) holds_commit: bool,
    /// The open commit, and when it was first seen to have steps.
    open_since: Option<(u64, Instant)>,
    stopping_since: Option<Instant>,
    last_round: Instant,
    last_flush: Instant,
    last_acknowledgement: Instant,
}

/// How far to read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Until {
    /// All that exists now.
    CaughtUp,
    /// The same, but no further than this many steps in all.
    Steps(u64),
    Ended,
}

/// Why feeding has ended.
pub(crate) enum Fed {
    /// It has come as far as was asked.
    All,
    /// It has taken its steps, and there may be more.
    Paused,
    Stopped,
    Unreadable(Problem),
}

/// The way to the writer. Through [`Shared`], sessions get their turns between rounds. One who holds it keeps them out.
pub(super) trait WriterAccess {
    fn access(&mut self) -> Result<impl DerefMut<Target = Writer>>;
}

impl WriterAccess for &Shared {
    fn access(&mut self) -> Result<impl DerefMut<Target = Writer>> {
        self.writer()
    }
}

impl WriterAccess for &mut Writer {
    fn access(&mut self) -> Result<impl DerefMut<Target = Writer>> {
        Ok(&mut **self)
    }
}

/// What follows a turn at the writer.
enum Next {
    Turn,
    Wait(Duration),
    End(Fed),
}

impl Feeder {
    pub(crate) fn new(merge: Merge, commit_interval: Option<Duration>) -> Self {
        let now = Instant::now();
        Self {
            merge,
            commit_interval,
            holds_commit: false,
            open_since: None,
            stopping_since: None,
            last_round: now,
            last_flush: now,
            last_acknowledgement: now,
        }
    }

    pub(crate) fn merge(&self) -> &Merge {
        &self.merge
    }

    /// `should_stop` is asked before each turn, with the inputs as they then stand.
    pub(super) fn feed(
        &mut self,
        mut writer: impl WriterAccess,
        until: Until,
        should_stop: &mut dyn FnMut(&Merge) -> Result<bool>,
    ) -> Result<Fed> {
        loop {
            let is_stopping = should_stop(&self.merge)?;
            let next = self.turn(&mut *writer.access()?, until, is_stopping)?;
            match next {
                Next::Turn => {}
                Next::Wait(timeout) => self.merge.wait(timeout)?,
                Next::End(fed) => return Ok(fed),
            }
        }
    }

    fn turn(&mut self, writer: &mut Writer, until: Until, is_stopping: bool) -> Result<Next> {
        if is_stopping && self.may_stop(writer.sequencer()) {
            return Ok(Next::End(Fed::Stopped));
        }

        if let Until::Steps(steps) = until {
            if writer.sequencer().steps_taken() >= steps {
                return Ok(Next::End(Fed::Paused));
            }
            writer.end_round_at(steps);
        }

        let filled = writer.fill(&mut self.merge, is_stopping)?;
        let now = Instant::now();
        self.note_open_commit(writer.sequencer(), &filled, now);
        let time_to_commit = self.time_to_commit(now);
        match filled {
            Filled::Unreadable(problem) => return Ok(Next::End(Fed::Unreadable(problem))),
            Filled::Ended => return Ok(Next::End(Fed::All)),
            Filled::CaughtUp if until != Until::Ended => return Ok(Next::End(Fed::All)),
            _ if time_to_commit == Some(Duration::ZERO) => writer.end_commit()?,
            Filled::CaughtUp if time_to_commit.is_some() && self.merge.commits_at_once() => writer.end_commit()?,
            _ => self.send_what_is_due(writer, &filled, now)?,
        }
        if now - self.last_acknowledgement >= FLUSH_INTERVAL {
            self.acknowledge(writer)?;
        }

        if filled == Filled::Full {
            return Ok(Next::Turn);
        }
        Ok(Next::Wait(time_to_commit.map_or(INPUT_WAIT, |left| left.min(INPUT_WAIT))))
    }

    /// Tells the logs among the inputs how far they are durable. An open commit could still be rolled back.
    pub(super) fn acknowledge(&mut self, writer: &mut Writer) -> Result<()> {
        if !self.merge.awaits_acknowledgement() || writer.sequencer().has_open_steps() {
            return Ok(());
        }
        self.last_acknowledgement = Instant::now();
        writer.flush()?;
        self.merge.acknowledge()
    }

    /// A replay finishes the commit in hand first, so that its commits are those of an unbroken run. Following has no
    /// such commits to keep to.
    fn may_stop(&mut self, sequencer: &Sequencer) -> bool {
        let is_following = self.commit_interval.is_some();
        let waited = self.stopping_since.get_or_insert_with(Instant::now).elapsed();
        is_following || !sequencer.has_open_steps() || waited >= STOP_WAIT
    }

    fn note_open_commit(&mut self, sequencer: &Sequencer, filled: &Filled, now: Instant) {
        // Commit 0 waits for the first records, if there are any.
        let awaits_first_records = !sequencer.has_records() && *filled != Filled::CaughtUp;
        let commit = sequencer.open_commit();
        if !sequencer.has_open_steps() || awaits_first_records {
            self.open_since = None;
        } else if self.open_since.is_none_or(|(known, _)| known != commit) {
            self.open_since = Some((commit, now));
        }
    }

    /// How much longer the open commit may stay open, if there is a limit.
    fn time_to_commit(&self, now: Instant) -> Option<Duration> {
        if self.holds_commit {
            return None;
        }
        let (_, since) = self.open_since?;
        Some(self.commit_interval?.saturating_sub(now - since))
    }

    fn send_what_is_due(&mut self, writer: &mut Writer, filled: &Filled, now: Instant) -> Result<()> {
        let is_idle = *filled == Filled::CaughtUp && self.open_since.is_none();
        if *filled == Filled::Full {
            // The writer has sent it.
            self.last_round = now;
        } else if is_idle && now - self.last_flush >= FLUSH_INTERVAL {
            self.last_flush = now;
            writer.flush()?;
        } else if *filled == Filled::CaughtUp || now - self.last_round >= ROUND_WAIT {
            self.last_round = now;
            writer.submit()?;
        }
        Ok(())
    }
}
