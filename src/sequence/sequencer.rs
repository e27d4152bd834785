//! Numbering steps, and cutting them into commits and rounds.

use std::collections::BTreeMap;
use std::mem::take;

use serde::{Deserialize, Serialize};

use super::written::{Written, WrittenFeeds, net_copies};
use crate::render::Feed;
use crate::runtime::{NO_TIME, Problem, Round, SourceId, Step, Tick};

/// Enough steps that settling a round costs little, and few enough that the rounds in flight stay small.
const ROUND_STEPS_PER_WORKER: u64 = 16_384;
const MAX_ROUND_STEPS: u64 = 1 << 20;
/// Bounds a round of wide records, which come few to a feed.
const ROUND_FEEDS_PER_WORKER: usize = 16;
/// Records may be multiplied this much before rounds are shortened.
const USUAL_FAN_OUT: u64 = 8;

/// Builds the next round.
pub(crate) struct Sequencer {
    round: Round,
    feeds: Vec<Feed>,
    written: WrittenFeeds,
    unreadable: Vec<(Step, Problem)>,
    /// The number of the next record.
    next: Step,
    /// The number of the open commit.
    commit: u64,
    /// How many steps the open commit has.
    open_steps: u64,
    commit_every: u64,
    /// How many steps and records there have been, and how many records were in earlier rounds.
    steps: u64,
    records: u64,
    sent_records: u64,
    /// How many more steps fit in the round.
    room: u64,
    round_steps: u64,
    usual_round_steps: u64,
    round_feeds: usize,
    /// The highest event time of each source whose times an operator reads, or `NO_TIME`.
    clocks: BTreeMap<SourceId, i64>,
}

/// A round, with all that the workers and the outputs need to know of it.
#[derive(Clone, Default)]
pub(crate) struct Sequenced {
    pub(crate) round: Round,
    pub(crate) feeds: Vec<Feed>,
    /// The number of the first commit that ends in the round.
    pub(crate) first_commit: u64,
    pub(crate) records: u64,
    /// Records that took no step, each with the step that came next.
    pub(crate) unreadable: Vec<(Step, Problem)>,
}

/// Where a sequence stands between two rounds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Resumption {
    pub(crate) next_step: Step,
    pub(crate) commit: u64,
    pub(crate) open_steps: u64,
    pub(crate) records: u64,
    pub(crate) stream_times: Vec<(SourceId, i64)>,
}

impl Resumption {
    /// Whether a checkpoint could have been taken here: at the very start, or a round after a commit.
    pub(crate) fn is_after_commit(&self) -> bool {
        let is_start = *self == Self::default();
        is_start || ((1..self.next_step).contains(&self.commit) && self.next_step <= i64::MAX as Step)
    }
}

impl Sequencer {
    /// Starts with step 0, which does not count towards the size of commit 0.
    pub(crate) fn new(workers: usize) -> Self {
        let round_steps = (ROUND_STEPS_PER_WORKER * workers.max(2) as u64).min(MAX_ROUND_STEPS);
        let mut sequencer = Self {
            round: Round { silent: Some(0), ..Round::default() },
            feeds: Vec::new(),
            written: WrittenFeeds::default(),
            unreadable: Vec::new(),
            next: 1,
            commit: 0,
            open_steps: 0,
            commit_every: u64::MAX,
            steps: 0,
            records: 0,
            sent_records: 0,
            room: 0,
            round_steps,
            usual_round_steps: round_steps,
            round_feeds: ROUND_FEEDS_PER_WORKER * workers.max(2),
            clocks: BTreeMap::new(),
        };
        sequencer.make_room();
        sequencer
    }

    pub(crate) fn commit_every(&mut self, steps: u64) {
        self.commit_every = steps;
        if self.open_steps >= steps {
            self.end_commit();
        }
        self.make_room();
    }

    /// Keeps rounds small although each record turns into this many updates.
    pub(crate) fn allow_for_fan_out(&mut self, updates: u64) {
        self.round_steps = (self.usual_round_steps * USUAL_FAN_OUT).div_ceil(updates.max(USUAL_FAN_OUT));
        self.room = self.room.min(self.round_steps);
    }

    /// From now on, rounds carry the event times of this source.
    pub(crate) fn carry_times_of(&mut self, source: SourceId) {
        self.clocks.entry(source).or_insert(NO_TIME);
    }

    /// The number of the commit that the next step joins.
    pub(crate) fn open_commit(&self) -> u64 {
        self.commit
    }

    /// Whether some step is in no commit yet.
    pub(crate) fn has_open_steps(&self) -> bool {
        self.open_steps > 0 || self.commit == 0
    }

    /// Whether there is anything to send to the workers.
    pub(crate) fn has_round(&self) -> bool {
        self.next > self.round.start || !self.unreadable.is_empty()
    }

    /// Whether any step but step 0 has been taken.
    pub(crate) fn has_started(&self) -> bool {
        self.next > 1 || self.round.start > 0
    }

    pub(crate) fn has_records(&self) -> bool {
        self.records > 0
    }

    pub(crate) fn records(&self) -> u64 {
        self.records
    }

    pub(crate) fn has_unsent_commits(&self) -> bool {
        !self.round.commit_ends.is_empty()
    }

    pub(crate) fn steps_taken(&self) -> u64 {
        self.steps
    }

    /// How many more steps the round takes.
    pub(crate) fn room(&self) -> usize {
        // Wide records, large steps and unreadable records all fill a round without using up its steps.
        let is_bulky = self.feeds.len() >= self.round_feeds
            || self.next - self.round.start >= 2 * self.round_steps
            || self.unreadable.len() as u64 >= self.round_steps;
        if is_bulky { 0 } else { self.room as usize }
    }

    /// How many steps would fill the open commit.
    pub(crate) fn steps_to_commit(&self) -> u64 {
        self.commit_every - self.open_steps
    }

    /// Numbers `count` records that are a step each, and gives the first number.
    pub(crate) fn single_steps(&mut self, count: usize) -> Step {
        self.records += count as u64;
        self.advance(count as u64)
    }

    /// Takes some steps of one number each, cuts the commits that they fill, and gives the first.
    fn advance(&mut self, steps: u64) -> Step {
        let first = self.next;
        let mut left = steps;
        self.steps += steps;
        self.room = self.room.saturating_sub(left);
        while left >= self.steps_to_commit() {
            left -= self.steps_to_commit();
            self.next += self.steps_to_commit();
            self.cut_commit();
        }
        self.next += left;
        self.open_steps += left;
        first
    }

    /// Numbers the records of one step, which may have none, and gives the first number.
    pub(crate) fn step(&mut self, records: usize) -> Step {
        let step = self.next;
        self.next += (records as u64).saturating_sub(1);
        self.records += records as u64;
        self.advance(1);
        step
    }

    /// Adds what a statement or a transaction wrote, as one step.
    pub(crate) fn write(&mut self, mut writes: Vec<Written>) {
        net_copies(&mut writes);
        let step = self.step(writes.iter().map(|written| written.rows.len()).sum());
        let mut record = step;
        for written in writes {
            self.tick(written.relation.id, written.rows.iter().map(|row| (step, row.time)));
            record = self.written.push(written, step, record);
        }
    }

    /// Adds the step in which new views take in their tables' rows. It must be the first of its round.
    pub(crate) fn seed(&mut self, seeds: Vec<Feed>) {
        self.feeds.extend(seeds);
        self.step(0);
    }

    /// Adds the step that ends the input.
    pub(crate) fn close(&mut self) {
        self.round.closing = Some(self.step(0));
    }

    /// Notes the event times of a source's records, if anything reads them.
    #[inline]
    pub(crate) fn tick(&mut self, source: SourceId, times: impl Iterator<Item = (Step, i64)>) {
        let Some(highest) = self.clocks.get_mut(&source) else { return };
        for (step, event_time) in times.filter(|&(_, time)| time != NO_TIME) {
            *highest = event_time.max(*highest);
            self.round.ticks.push(Tick { step, source, event_time });
        }
    }

    /// Adds records that have been numbered.
    pub(crate) fn feed(&mut self, feed: Feed) {
        self.written.drain_into(&mut self.feeds);
        self.feeds.push(feed);
    }

    pub(crate) fn reject(&mut self, problem: Problem) {
        self.unreadable.push((self.next, problem));
    }

    /// Ends the open commit, unless it is empty.
    pub(crate) fn end_commit(&mut self) {
        if self.has_open_steps() {
            self.pad();
            self.cut_commit();
        }
    }

    /// Takes the round, and starts the next.
    pub(crate) fn finish_round(&mut self) -> Sequenced {
        self.pad();
        self.written.drain_into(&mut self.feeds);
        let following = self.blank_round();
        let round = Round { end: self.next, ..std::mem::replace(&mut self.round, following) };
        self.make_room();
        let first_commit = self.commit - round.commit_ends.len() as u64;
        let records = self.records - self.sent_records;
        self.sent_records = self.records;
        Sequenced { round, feeds: take(&mut self.feeds), first_commit, records, unreadable: take(&mut self.unreadable) }
    }

    /// Where the sequence stands. The round must just have been taken.
    pub(crate) fn resumption(&self) -> Resumption {
        Resumption {
            next_step: self.next,
            commit: self.commit,
            open_steps: self.open_steps,
            records: self.records,
            stream_times: self.stream_times(),
        }
    }

    /// Goes on from where an earlier process stood.
    pub(crate) fn resume(&mut self, from: &Resumption) {
        self.next = from.next_step;
        self.commit = from.commit;
        self.open_steps = from.open_steps;
        self.records = from.records;
        self.sent_records = from.records;
        self.clocks.extend(from.stream_times.iter().copied());
        self.round = self.blank_round();
        self.make_room();
    }

    fn blank_round(&self) -> Round {
        Round { start: self.next, times_before: self.stream_times(), ..Round::default() }
    }

    fn stream_times(&self) -> Vec<(SourceId, i64)> {
        self.clocks.iter().filter(|(_, time)| **time != NO_TIME).map(|(source, time)| (*source, *time)).collect()
    }

    fn cut_commit(&mut self) {
        self.round.commit_ends.push(self.next);
        self.commit += 1;
        self.open_steps = 0;
    }

    /// A round must span a number, even if it only ends a commit or reports a problem.
    fn pad(&mut self) {
        self.next = self.next.max(self.round.start + 1);
    }

    /// Rounds end with a commit where they can, so that no worker carries changes over.
    fn make_room(&mut self) {
        let first = self.steps_to_commit();
        self.room = match self.round_steps.checked_sub(first) {
            Some(rest) => first + rest / self.commit_every * self.commit_every,
            None => self.round_steps,
        };
    }
}
