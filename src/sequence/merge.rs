//! The order of sources: tables with no event time, then all that have one by time, then streams with none.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::mem::{replace, take};
use std::time::Duration;

use super::lane::{Lane, Supply};
use super::{Input, LogReader, LookupOrder, Next, Sequencer};
use crate::connect::mark_name;
use crate::plan::RelationId;
use crate::runtime::{NO_TIME, Problem};
use crate::sql::Catalog;
use crate::{Error, Result};

const PROBE_WAIT: Duration = Duration::from_millis(100);

/// Takes steps from several inputs.
pub(crate) struct Merge {
    /// Tables before streams, and then in order of declaration, which is how ties are broken.
    lanes: Vec<Lane>,
    turns: BinaryHeap<Reverse<Turn>>,
    /// Lanes that have nothing now, and hold nobody up.
    quiet: Vec<usize>,
    /// Whether all that existed at the start has been taken.
    is_live: bool,
    /// Whether an unreadable record stops the merge.
    strict: bool,
    /// The lane of the last step that was too large.
    divided: usize,
    pub(crate) lookups: LookupOrder,
}

/// The least goes next. A lane that must read more has `NO_TIME`, since its next step could be the earliest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    group: Group,
    time: i64,
    lane: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    UntimedTables,
    Timed,
    UntimedStreams,
}

/// Why [`Merge::fill`] returned.
#[derive(Debug, PartialEq)]
pub(crate) enum Filled {
    /// The round is full, or the commit that was asked for has ended.
    Full,
    /// The next step is too large for memory. It can be taken only [in portions](Merge::fill_portions).
    LargeStep,
    /// An input has to be waited for.
    Pending,
    /// Every input has given all that it has, and more may come.
    CaughtUp,
    /// The next record cannot be read.
    Unreadable(Problem),
    Ended,
}

impl Merge {
    pub(crate) fn new(mut inputs: Vec<Input>, strict: bool) -> Self {
        inputs.sort_by_key(|input| input.sources.iter().map(|source| (source.is_stream(), source.origin)).min());
        let mut merge = Self {
            lanes: inputs.into_iter().map(Lane::new).collect(),
            turns: BinaryHeap::new(),
            quiet: Vec::new(),
            is_live: false,
            strict,
            divided: 0,
            lookups: LookupOrder::default(),
        };
        merge.turns = (0..merge.lanes.len()).map(|lane| Reverse(merge.turn(lane, NO_TIME))).collect();
        merge
    }

    /// Whether a source has an input with event times.
    pub(crate) fn is_timed(&self, source: RelationId) -> bool {
        self.inputs().any(|input| input.timed && input.sources.iter().any(|fed| fed.id == source))
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.lanes.iter().map(|lane| &lane.input)
    }

    /// The sources that may get more records.
    pub(crate) fn open_sources(&self) -> BTreeSet<RelationId> {
        let open = self.lanes.iter().filter(|lane| !lane.is_used_up());
        open.flat_map(|lane| &lane.input.sources).map(|source| source.id).collect()
    }

    pub(crate) fn records(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.records).sum()
    }

    /// The bytes that have been read, and how many there are if every input knows.
    pub(crate) fn progress(&self) -> (u64, Option<u64>) {
        let progress = || self.inputs().map(|input| input.reader.progress());
        (progress().map(|(read, _)| read).sum(), progress().map(|(_, all)| all).sum())
    }

    /// Of the inputs that know.
    pub(crate) fn unread_bytes(&self) -> u64 {
        let progress = self.inputs().map(|input| input.reader.progress());
        progress.filter_map(|(read, all)| all?.checked_sub(read)).sum()
    }

    /// Whether every input ends without giving another record, readable or not. What it does give is lost.
    pub(crate) fn is_exhausted(&mut self) -> Result<bool> {
        let mut probe = Sequencer::new(1, None);
        let mut filled = Filled::Pending;
        while filled == Filled::Pending {
            self.wait(PROBE_WAIT)?;
            filled = self.fill(&mut probe, false)?;
        }
        Ok(filled == Filled::Ended && !probe.has_records() && probe.finish_round().unreadable.is_empty())
    }

    /// The marks that have moved since the last call, each with its name. Unless they `are_stored`, only logs need any.
    pub(crate) fn take_positions(&mut self, are_stored: bool) -> Vec<(String, String)> {
        let mut positions = Vec::new();
        for lane in &mut self.lanes {
            if are_stored || lane.input.reader.as_log().is_some() {
                let marks = lane.take_marks().into_iter();
                positions.extend(marks.map(|(part, mark)| (mark_name(&lane.input.name, &part), mark)));
            }
        }
        positions
    }

    pub(crate) fn awaits_acknowledgement(&self) -> bool {
        self.lanes.iter().any(Lane::awaits_acknowledgement)
    }

    /// Tells the logs that all whose positions have been taken is committed and durable.
    pub(crate) fn acknowledge(&mut self) -> Result<()> {
        self.lanes.iter_mut().try_for_each(Lane::acknowledge)
    }

    pub(crate) fn commits_at_once(&mut self) -> bool {
        self.logs().any(|log| log.commits_at_once())
    }

    /// Has the logs follow the catalog, in which sessions may have created, altered or dropped their sources.
    pub(crate) fn revise(&mut self, catalog: &Catalog) -> Result<()> {
        self.lanes.iter_mut().try_for_each(|lane| lane.revise(catalog))
    }

    /// The sources that can be fed no longer, and why.
    pub(crate) fn take_failures(&mut self) -> Vec<(RelationId, Error)> {
        self.logs().flat_map(LogReader::take_failures).collect()
    }

    fn logs(&mut self) -> impl Iterator<Item = &mut dyn LogReader> {
        self.lanes.iter_mut().filter_map(|lane| lane.input.reader.as_log())
    }

    pub(crate) fn take_notices(&self) -> Vec<String> {
        self.inputs().flat_map(|input| input.reader.take_notices()).collect()
    }

    /// All that the readers have to say of the records so far. Unlike a notice, each is given again at every call.
    pub(crate) fn warnings(&self) -> Vec<String> {
        self.inputs().flat_map(|input| input.reader.warnings()).collect()
    }

    /// Adds steps to the round, without waiting for any input. With `one_commit`, it stops when a commit ends.
    pub(crate) fn fill(&mut self, sequencer: &mut Sequencer, one_commit: bool) -> Result<Filled> {
        sequencer.read_clock();
        for lane in &mut self.lanes {
            lane.set_limits(sequencer.times());
        }
        let filled = self.take_turns(sequencer, one_commit);
        for lane in &mut self.lanes {
            lane.flush(sequencer);
        }
        filled
    }

    /// After [`Filled::LargeStep`]: the sources of the step, and the error for where it cannot be divided.
    pub(crate) fn large_step(&mut self) -> Option<(Vec<RelationId>, Error)> {
        let lane = &mut self.lanes[self.divided];
        let refusal = lane.large_step()?.clone();
        Some((lane.input.sources.iter().map(|source| source.id).collect(), refusal))
    }

    /// Adds portions of that step, until the round is full or the step has ended. No other input gets a turn.
    pub(crate) fn fill_portions(&mut self, sequencer: &mut Sequencer) -> Result<()> {
        while sequencer.is_dividing() && sequencer.room() > 0 {
            let lane = &mut self.lanes[self.divided];
            if lane.head().is_none() {
                self.read(self.divided, Duration::ZERO)?;
            } else if let Some(problem) = lane.take(sequencer, &mut self.lookups, i64::MAX, 1, self.strict)? {
                return Err(problem.into());
            }
        }
        self.lanes[self.divided].flush(sequencer);
        Ok(())
    }

    /// Waits for the input that holds the others up, or else for any to grow.
    pub(crate) fn wait(&mut self, timeout: Duration) -> Result<()> {
        match self.turns.peek() {
            Some(&Reverse(Turn { lane, .. })) if !self.is_live && self.lanes[lane].head().is_none() => {
                if self.read(lane, timeout)? == Read::Nothing {
                    self.turns.pop();
                    self.set_aside(lane);
                }
            }
            Some(_) => {}
            None => {
                let share = timeout / self.quiet.len().max(1) as u32;
                self.poll_quiet(share)?;
            }
        }
        Ok(())
    }

    fn take_turns(&mut self, sequencer: &mut Sequencer, one_commit: bool) -> Result<Filled> {
        let last_commit = one_commit.then(|| sequencer.open_commit());
        loop {
            let Some(Reverse(mut turn)) = self.turns.pop() else {
                // No lane has more of what existed at the start, so later records are taken as they come.
                self.is_live = true;
                self.poll_quiet(Duration::ZERO)?;
                if !self.turns.is_empty() {
                    continue;
                }
                return Ok(if self.quiet.is_empty() { Filled::Ended } else { Filled::CaughtUp });
            };

            while let Some(time) = self.lanes[turn.lane].head() {
                turn = self.turn(turn.lane, time);
                // Swapping with the top of the heap costs half of a push and a pop.
                if let Some(mut rival) = self.turns.peek_mut()
                    && rival.0 < turn
                {
                    turn = replace(&mut rival.0, turn);
                    continue;
                }
                if let Some(stop) = self.take_turn(turn, sequencer, last_commit)? {
                    self.turns.push(Reverse(turn));
                    return Ok(stop);
                }
            }
            if !self.refill(turn.lane)? {
                return Ok(Filled::Pending);
            }
        }
    }

    /// Takes steps from the lane that goes before all others, unless there is a reason to stop, which it gives.
    #[inline]
    fn take_turn(&mut self, turn: Turn, sequencer: &mut Sequencer, last_commit: Option<u64>) -> Result<Option<Filled>> {
        let room = match last_commit {
            Some(commit) if sequencer.open_commit() > commit => 0,
            Some(_) => sequencer.room().min(sequencer.steps_to_commit() as usize),
            None => sequencer.room(),
        };
        if room == 0 {
            return Ok(Some(Filled::Full));
        }
        if self.lanes[turn.lane].large_step().is_some() {
            self.divided = turn.lane;
            return Ok(Some(Filled::LargeStep));
        }
        let until = self.until(turn);
        let problem = self.lanes[turn.lane].take(sequencer, &mut self.lookups, until, room, self.strict)?;
        Ok(problem.map(Filled::Unreadable))
    }

    /// Reads on in a lane that has run dry. False if the merge must wait for it.
    fn refill(&mut self, lane: usize) -> Result<bool> {
        // Once live, a lane gives a batch at a time, so that a busy one starves no other.
        let read = if self.is_live { Read::Nothing } else { self.read(lane, Duration::ZERO)? };
        match read {
            Read::Nothing => self.set_aside(lane),
            Read::Something | Read::Pending => self.turns.push(Reverse(self.turn(lane, NO_TIME))),
        }
        Ok(read != Read::Pending)
    }

    /// For a lane that has nothing now.
    fn set_aside(&mut self, lane: usize) {
        if self.lanes[lane].supply != Supply::Ended {
            self.quiet.push(lane);
        }
    }

    fn poll_quiet(&mut self, wait: Duration) -> Result<()> {
        for lane in take(&mut self.quiet) {
            let wait = if self.turns.is_empty() { wait } else { Duration::ZERO };
            match self.read(lane, wait)? {
                Read::Something => self.turns.push(Reverse(self.turn(lane, NO_TIME))),
                Read::Pending | Read::Nothing => self.set_aside(lane),
            }
        }
        Ok(())
    }

    fn read(&mut self, lane: usize, wait: Duration) -> Result<Read> {
        match self.lanes[lane].supply {
            Supply::Ended => return Ok(Read::Nothing),
            Supply::CaughtUp if !self.is_live => return Ok(Read::Nothing),
            Supply::CaughtUp | Supply::Existing => {}
        }
        match self.lanes[lane].input.reader.next(wait)? {
            Next::Pending => return Ok(Read::Pending),
            Next::Batch(batch) => {
                self.lanes[lane].push(batch);
                return Ok(Read::Something);
            }
            Next::Sibling(input) => {
                self.quiet.push(self.lanes.len());
                // A topic's new partition feeds the same source.
                let sibling = Lane::new(input).with_limits_of(&self.lanes[lane]);
                self.lanes.push(sibling);
                return Ok(Read::Something);
            }
            Next::CaughtUp => self.lanes[lane].pause(Supply::CaughtUp),
            Next::End => self.lanes[lane].pause(Supply::Ended),
        }
        Ok(if self.lanes[lane].head().is_some() { Read::Something } else { Read::Nothing })
    }

    #[inline]
    fn turn(&self, lane: usize, time: i64) -> Turn {
        let input = &self.lanes[lane].input;
        let group = match input.timed {
            true => Group::Timed,
            false if input.sources.iter().all(|source| source.is_stream()) => Group::UntimedStreams,
            false => Group::UntimedTables,
        };
        Turn { group, time, lane }
    }

    /// The latest time at which a lane still goes before every other.
    #[inline]
    fn until(&self, turn: Turn) -> i64 {
        match self.turns.peek() {
            Some(Reverse(rival)) if rival.group == Group::Timed && turn.group == Group::Timed => {
                rival.time.saturating_sub(i64::from(rival.lane < turn.lane))
            }
            _ => i64::MAX,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Read {
    Something,
    Pending,
    /// The input has ended or caught up, and all of it has been taken.
    Nothing,
}
