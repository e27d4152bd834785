//! The order of sources: tables with no event time, then all that have one by time, then streams with none.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::mem::{replace, take};
use std::time::Duration;

use super::lane::{Lane, Supply};
use super::{Input, InputBatch, Next, Sequencer};
use crate::Result;
use crate::plan::RelationId;
use crate::runtime::NO_TIME;
use crate::runtime::Problem;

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
    disorder: BTreeMap<RelationId, u64>,
    latest: BTreeMap<(usize, RelationId), i64>,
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
        inputs.sort_by_key(|input| input.sources.iter().map(|source| (source.is_stream(), source.id)).min());
        let mut merge = Self {
            lanes: inputs.into_iter().map(Lane::new).collect(),
            turns: BinaryHeap::new(),
            quiet: Vec::new(),
            is_live: false,
            strict,
            disorder: BTreeMap::new(),
            latest: BTreeMap::new(),
        };
        merge.turns = (0..merge.lanes.len()).map(|lane| Reverse(merge.turn(lane, NO_TIME))).collect();
        merge
    }

    /// Counts this source's records that are earlier than one before them.
    pub(crate) fn count_disorder(&mut self, source: RelationId) {
        self.disorder.insert(source, 0);
    }

    pub(crate) fn disorder(&self, source: RelationId) -> u64 {
        self.disorder.get(&source).copied().unwrap_or(0)
    }

    /// Whether a source has an input with event times.
    pub(crate) fn is_timed(&self, source: RelationId) -> bool {
        self.inputs().any(|input| input.timed && input.sources.iter().any(|fed| fed.id == source))
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.lanes.iter().map(|lane| &lane.input)
    }

    pub(crate) fn records(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.records).sum()
    }

    /// The inputs that have moved since the last call, each with its name and its position.
    pub(crate) fn positions(&mut self) -> impl Iterator<Item = (String, String)> {
        self.lanes.iter_mut().filter_map(|lane| lane.position().map(|position| (lane.input.name.clone(), position)))
    }

    /// Adds steps to the round, without waiting for any input. With `one_commit`, it stops when a commit ends.
    pub(crate) fn fill(&mut self, sequencer: &mut Sequencer, one_commit: bool) -> Result<Filled> {
        let filled = self.take_turns(sequencer, one_commit);
        self.lanes.iter_mut().for_each(|lane| lane.flush(sequencer));
        filled
    }

    /// Waits for the input that holds the others up, or else for any to grow.
    pub(crate) fn wait(&mut self, timeout: Duration) -> Result<()> {
        match self.turns.peek() {
            Some(&Reverse(Turn { lane, .. })) if !self.is_live && self.lanes[lane].head().is_none() => {
                if self.read(lane, timeout)? == Read::Nothing {
                    self.turns.pop();
                    self.rest(lane);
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
        let commit = sequencer.open_commit();
        let limit = |sequencer: &Sequencer| match one_commit {
            true if sequencer.open_commit() > commit => 0,
            true => sequencer.room().min(sequencer.steps_to_commit() as usize),
            false => sequencer.room(),
        };
        loop {
            let Some(Reverse(mut turn)) = self.turns.pop() else {
                self.is_live = true;
                self.poll_quiet(Duration::ZERO)?;
                match (self.turns.is_empty(), self.quiet.is_empty()) {
                    (false, _) => continue,
                    (true, false) => return Ok(Filled::CaughtUp),
                    (true, true) => return Ok(Filled::Ended),
                }
            };
            while let Some(time) = self.lanes[turn.lane].head() {
                turn = self.turn(turn.lane, time);
                if let Some(mut rival) = self.turns.peek_mut()
                    && rival.0 < turn
                {
                    turn = replace(&mut rival.0, turn);
                    continue;
                }
                let (until, limit) = (self.until(turn), limit(sequencer));
                let stop = match limit {
                    0 => Some(Filled::Full),
                    _ => self.lanes[turn.lane].take(sequencer, until, limit, self.strict).map(Filled::Unreadable),
                };
                if let Some(stop) = stop {
                    self.turns.push(Reverse(turn));
                    return Ok(stop);
                }
            }
            if !self.refill(turn.lane)? {
                return Ok(Filled::Pending);
            }
        }
    }

    /// Reads on in a lane that has run dry. False if the merge must wait for it.
    fn refill(&mut self, lane: usize) -> Result<bool> {
        // Once live, a lane gives a chunk at a time, so that a busy one starves no other.
        let read = if self.is_live { Read::Nothing } else { self.read(lane, Duration::ZERO)? };
        match read {
            Read::Nothing => self.rest(lane),
            Read::Something | Read::Pending => self.turns.push(Reverse(self.turn(lane, NO_TIME))),
        }
        Ok(read != Read::Pending)
    }

    fn rest(&mut self, lane: usize) {
        if self.lanes[lane].supply != Supply::Ended {
            self.quiet.push(lane);
        }
    }

    fn poll_quiet(&mut self, wait: Duration) -> Result<()> {
        for lane in take(&mut self.quiet) {
            let wait = if self.turns.is_empty() { wait } else { Duration::ZERO };
            match self.read(lane, wait)? {
                Read::Something => self.turns.push(Reverse(self.turn(lane, NO_TIME))),
                Read::Pending | Read::Nothing => self.rest(lane),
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
            Next::Batch(chunk) => {
                self.note_disorder(lane, &chunk);
                self.lanes[lane].push(chunk);
                return Ok(Read::Something);
            }
            Next::Sibling(input) => {
                self.quiet.push(self.lanes.len());
                self.lanes.push(Lane::new(input));
                return Ok(Read::Something);
            }
            Next::CaughtUp => self.lanes[lane].pause(Supply::CaughtUp),
            Next::End => self.lanes[lane].pause(Supply::Ended),
        }
        Ok(if self.lanes[lane].head().is_some() { Read::Something } else { Read::Nothing })
    }

    fn note_disorder(&mut self, lane: usize, chunk: &InputBatch) {
        for (source, records) in self.lanes[lane].input.sources.iter().zip(&chunk.parts) {
            let Some(count) = self.disorder.get_mut(&source.id) else { continue };
            let latest = self.latest.entry((lane, source.id)).or_insert(NO_TIME);
            for &time in &records.times {
                *count += u64::from(time < *latest && time != NO_TIME);
                *latest = time.max(*latest);
            }
        }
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
