//! Numbering steps, and cutting them into commits and rounds.

use std::mem::take;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::times::SourceTimes;
use super::written::{Piece, Written, WrittenFeeds, WrittenRows};
use crate::expr::fresh_seed;
use crate::render::Feed;
use crate::runtime::{Lull, Problem, Round, SourceId, Step};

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
    /// Whether a step is being taken in portions. No commit may end meanwhile.
    is_dividing: bool,
    commit_every: u64,
    /// How many steps and records there have been, and how many records were in earlier rounds.
    steps: u64,
    records: u64,
    sent_records: u64,
    /// How many more steps fit in the round.
    room: u64,
    usual_round_steps: u64,
    round_steps: u64,
    round_feeds: usize,
    /// Both of those are multiplied by this.
    stretch: u64,
    times: SourceTimes,
    /// The latest of each set of sources.
    lulls: Vec<Lull>,
    /// The time on a clock that stands still.
    fixed_time: Option<i64>,
    /// The time of the last round that had a step, and how many steps there had been then.
    now: i64,
    timed_steps: Option<u64>,
    /// Whether rows have left a view for good as time passed, so that it must not run backwards.
    pub(crate) is_clock_monotonic: bool,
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
    /// The sources that have had a record.
    #[serde(default)]
    pub(crate) begun: Vec<SourceId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) lulls: Vec<Lull>,
    /// The clock of the round before.
    #[serde(default)]
    pub(crate) now: i64,
}

impl Resumption {
    /// A round with no steps yet, at the times that it stands at.
    pub(crate) fn blank_round(&self) -> Round {
        Round { times_before: self.stream_times.clone(), lulls: self.lulls.clone(), now: self.now, ..Round::default() }
    }

    /// Whether a checkpoint could have been taken here: at the very start, or a round after a commit.
    pub(crate) fn is_after_commit(&self) -> bool {
        let is_start = self.next_step == 0 && self.commit == 0;
        is_start || ((1..self.next_step).contains(&self.commit) && self.next_step <= i64::MAX as Step)
    }
}

impl Sequencer {
    /// Starts with step 0, which does not count towards the size of commit 0.
    pub(crate) fn new(workers: usize, fixed_time: Option<i64>) -> Self {
        let round_steps = (ROUND_STEPS_PER_WORKER * workers.max(2) as u64).min(MAX_ROUND_STEPS);
        let mut sequencer = Self {
            round: Round { silent: Some(0), ..Round::default() },
            feeds: Vec::new(),
            written: WrittenFeeds::default(),
            unreadable: Vec::new(),
            next: 1,
            commit: 0,
            open_steps: 0,
            is_dividing: false,
            commit_every: u64::MAX,
            steps: 0,
            records: 0,
            sent_records: 0,
            room: 0,
            round_steps,
            usual_round_steps: round_steps,
            round_feeds: ROUND_FEEDS_PER_WORKER * workers.max(2),
            stretch: 1,
            times: SourceTimes::default(),
            lulls: Vec::new(),
            fixed_time,
            now: 0,
            timed_steps: None,
            is_clock_monotonic: false,
        };
        sequencer.read_clock();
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

    /// Makes rounds so many times their usual length. No round may have been begun.
    pub(crate) fn stretch_rounds(&mut self, factor: u64) {
        self.stretch = factor;
        self.make_room();
    }

    pub(crate) fn times(&self) -> &SourceTimes {
        &self.times
    }

    pub(crate) fn times_mut(&mut self) -> &mut SourceTimes {
        &mut self.times
    }

    /// The time in microseconds, against which later records are checked.
    pub(crate) fn read_clock(&mut self) -> i64 {
        let now = self.fixed_time.unwrap_or_else(|| Timestamp::now().as_microsecond());
        self.times.set_clock(now);
        now
    }

    pub(crate) fn latest_lull(&self, sources: &[SourceId]) -> Option<&Lull> {
        self.lulls.iter().find(|lull| lull.sources == sources)
    }

    /// The number of the commit that the next step joins.
    pub(crate) fn open_commit(&self) -> u64 {
        self.commit
    }

    /// Whether some step is in no commit yet.
    pub(crate) fn has_open_steps(&self) -> bool {
        self.open_steps > 0 || self.commit == 0 || self.is_dividing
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
        let is_bulky = self.feeds.len() >= self.round_feeds * self.stretch as usize
            || self.next - self.round.start >= 2 * self.round_steps * self.stretch
            || self.unreadable.len() as u64 >= self.round_steps;
        if is_bulky { 0 } else { self.room as usize }
    }

    /// How many steps would fill the open commit.
    pub(crate) fn steps_to_commit(&self) -> u64 {
        self.commit_every - self.open_steps
    }

    /// How many steps will have been taken once so many more commits are full.
    pub(crate) fn steps_after(&self, commits: u64) -> u64 {
        self.steps.saturating_add(self.commit_every.saturating_mul(commits).saturating_sub(self.open_steps))
    }

    /// Has the round end once so many steps have been taken in all.
    pub(crate) fn end_round_at(&mut self, steps: u64) {
        self.room = self.room.min(steps.saturating_sub(self.steps));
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

    /// Lets a step that is too large for memory be taken in portions, which the workers see as steps.
    pub(crate) fn begin_dividing(&mut self) {
        self.is_dividing = true;
    }

    pub(crate) fn is_dividing(&self) -> bool {
        self.is_dividing
    }

    /// As [`Self::step`], but it counts towards no commit.
    pub(super) fn portion(&mut self, records: usize) -> Step {
        self.records += records as u64;
        self.steps += 1;
        self.next += records as u64;
        self.next - records as u64
    }

    pub(super) fn last_portion(&mut self, records: usize) -> Step {
        self.is_dividing = false;
        self.step(records)
    }

    /// Adds what a statement or a transaction wrote, as one step.
    pub(crate) fn write(&mut self, writes: Vec<Written>) {
        let step = self.step(writes.iter().map(|written| written.rows.len()).sum());
        let mut record = step;
        for written in writes {
            let WrittenRows::Values(rows) = written.rows else {
                for piece in written.into_pieces() {
                    record = self.feed_piece(piece, step, record);
                }
                continue;
            };
            if !rows.is_empty() {
                self.tick(written.relation.origin, rows.iter().map(|row| (step, row.time)));
            }
            let first = record;
            record += rows.len() as u64;
            self.written.push(&written.relation, rows, step, first);
        }
    }

    /// Adds a portion of a write that is being divided.
    pub(crate) fn write_portion(&mut self, piece: Piece, is_last: bool) {
        let step = if is_last { self.last_portion(piece.rows.len()) } else { self.portion(piece.rows.len()) };
        self.feed_piece(piece, step, step);
    }

    /// Numbers its rows from `first`, and gives the number after the last.
    fn feed_piece(&mut self, piece: Piece, step: Step, first: u64) -> u64 {
        let times = &piece.records.times[piece.rows.clone()];
        let end = first + times.len() as u64;
        self.tick(piece.relation.origin, times.iter().map(|&time| (step, time)));
        self.feed(piece.into_feed(step, first));
        end
    }

    /// Takes a round of one silent step, in which new relations take in their first rows. It counts towards no commit.
    ///
    /// No round may have been begun, but for step 0, which then serves.
    pub(crate) fn seed(&mut self, feeds: Vec<Feed>) -> Sequenced {
        self.round.silent = Some(self.round.start);
        self.feeds = feeds;
        self.finish_round()
    }

    /// Adds a step in which only time passes. No other step may be in its round.
    pub(crate) fn lull(&mut self, lulls: Vec<Lull>) {
        let step = self.step(0);
        for lull in lulls {
            self.round.lulls.push(Lull { step, ..lull.clone() });
            self.lulls.retain(|earlier| earlier.sources != lull.sources);
            // It lies in no later round, not even in one that stands for a checkpoint.
            self.lulls.push(Lull { step: Step::MAX, ..lull });
        }
    }

    /// Adds the step that ends the input.
    pub(crate) fn close(&mut self) {
        self.round.closing = Some(self.step(0));
    }

    /// Notes that a source has records, and their event times.
    #[inline]
    pub(crate) fn tick(&mut self, source: SourceId, times: impl Iterator<Item = (Step, i64)>) {
        self.times.note(source, times, &mut self.round.ticks);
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
        // Time passes only with a step, so that whatever it changes is in a commit.
        if self.timed_steps.replace(self.steps) != Some(self.steps) {
            let now = self.read_clock();
            self.now = if self.is_clock_monotonic { now.max(self.now) } else { now };
        }
        let seed = self.fixed_time.map_or_else(fresh_seed, |time| [time as u64, 0]);
        let round = Round { end: self.next, now: self.now, seed, ..std::mem::replace(&mut self.round, following) };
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
            stream_times: self.times.highest(),
            begun: self.times.begun(),
            lulls: self.lulls.clone(),
            now: self.now,
        }
    }

    /// Goes on from where an earlier process stood.
    pub(crate) fn resume(&mut self, from: &Resumption) {
        self.next = from.next_step;
        self.commit = from.commit;
        self.open_steps = from.open_steps;
        self.records = from.records;
        self.sent_records = from.records;
        self.times.resume(&from.stream_times, &from.begun);
        self.lulls.clone_from(&from.lulls);
        self.now = from.now;
        self.timed_steps = Some(self.steps);
        self.round = self.blank_round();
        self.make_room();
    }

    fn blank_round(&self) -> Round {
        Round { start: self.next, times_before: self.times.highest(), lulls: self.lulls.clone(), ..Round::default() }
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
        let steps = self.round_steps * self.stretch;
        self.room = match steps.checked_sub(first) {
            Some(rest) => first + rest / self.commit_every * self.commit_every,
            None => steps,
        };
    }
}
