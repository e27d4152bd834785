//! One input's place in the merge: the batches that it has loaded, and how far they have been sequenced.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::pieces::{Piece, Pieces, Role};
use super::{Consumed, Input, InputBatch, Sequencer};
use crate::plan::RelationId;
use crate::render::{Feed, Numbering};
use crate::runtime::{NO_TIME, Problem, ProblemKind, Records, Step};

/// A feed goes to one worker, so a long run of rows is split.
const FEED_ROWS: usize = 8192;

pub(super) struct Lane {
    pub(super) input: Input,
    pub(super) supply: Supply,
    pieces: Pieces,
    loaded: VecDeque<Loaded>,
    /// The last batch that was used up, until its position has been asked for.
    finished: Option<InputBatch>,
    /// How many records have been sequenced.
    pub(super) records: u64,
}

/// How far a reader has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Supply {
    /// It is giving what existed at the start.
    Existing,
    CaughtUp,
    Ended,
}

/// A batch that has been read, and is not used up yet.
struct Loaded {
    batch: InputBatch,
    parts: Vec<Part>,
    /// The part that was taken from last, until the position has been asked for.
    moved: Option<usize>,
}

/// A batch's records for one source.
struct Part {
    relation: RelationId,
    records: Arc<Records>,
    /// Rows that have numbers, but are in no feed yet. The next row is its end.
    numbered: Range<usize>,
    numbering: Numbering,
    rejected: usize,
}

impl Lane {
    pub(super) fn new(input: Input) -> Self {
        Self {
            input,
            supply: Supply::Existing,
            pieces: Pieces::default(),
            loaded: VecDeque::new(),
            finished: None,
            records: 0,
        }
    }

    pub(super) fn push(&mut self, batch: InputBatch) {
        if let Some(records) = batch.parts.iter().find(|records| !records.batch.is_empty()) {
            self.input.timed = !records.times.is_empty();
        }
        self.pieces.push_batch(&batch.parts);
        let parts = batch.parts.iter().zip(&self.input.sources).map(|(records, source)| Part {
            relation: source.id,
            records: records.clone(),
            numbered: 0..0,
            numbering: Numbering::Consecutive { first: 0 },
            rejected: 0,
        });
        self.loaded.push_back(Loaded { parts: parts.collect(), batch, moved: None });
    }

    /// Notes that the reader has given all that exists, so that a transaction at its end is whole.
    pub(super) fn pause(&mut self, supply: Supply) {
        self.supply = supply;
        self.pieces.release();
    }

    /// The event time of the next step, or `NO_TIME`. `None` if more must be read first.
    #[inline]
    pub(super) fn head(&mut self) -> Option<i64> {
        let piece = *self.pieces.front()?;
        if piece.rows == 0 {
            return Some(NO_TIME);
        }
        Some(self.loaded[0].parts[piece.part].times().first().copied().unwrap_or(NO_TIME))
    }

    /// Sequences the next piece or step, and at most `limit` steps, none of the others later than `until`.
    /// If `strict`, it stops before a step that holds or follows an unreadable record, and gives that.
    #[inline]
    pub(super) fn take(
        &mut self,
        sequencer: &mut Sequencer,
        until: i64,
        limit: usize,
        strict: bool,
    ) -> Option<Problem> {
        let piece = self.pieces.front()?;
        match piece.role {
            Role::Singles => {
                let loaded = &mut self.loaded[0];
                let count = loaded.parts[0].take_singles(sequencer, piece.rows.min(limit), until);
                loaded.moved = Some(0);
                self.records += count as u64;
                piece.rows -= count;
                if piece.rows == 0 {
                    self.pieces.pop();
                }
            }
            Role::Opens | Role::Continues => return self.take_step(sequencer, strict),
            Role::Rejected if strict => return Some(self.loaded[0].problem(piece.part)),
            Role::Rejected | Role::BatchEnd => {
                let piece = self.pieces.pop()?;
                self.pass_mark(piece, sequencer);
            }
        }
        None
    }

    fn take_step(&mut self, sequencer: &mut Sequencer, strict: bool) -> Option<Problem> {
        let pieces = self.pieces.first_step();
        if strict && let Some(at) = pieces.clone().position(|piece| piece.role == Role::Rejected) {
            let batch = pieces.clone().take(at).filter(|piece| piece.role == Role::BatchEnd).count();
            return pieces.clone().nth(at).map(|piece| self.loaded[batch].problem(piece.part));
        }
        let count = pieces.len();
        let rows = pieces.map(|piece| piece.rows).sum();
        let step = sequencer.step(rows);
        let mut record = step;
        for _ in 0..count {
            match self.pieces.pop()? {
                piece if piece.rows == 0 => self.pass_mark(piece, sequencer),
                Piece { part, rows, .. } => {
                    self.loaded[0].parts[part].take_together(sequencer, rows, step, record);
                    self.loaded[0].moved = Some(part);
                    record += rows as u64;
                }
            }
        }
        self.records += rows as u64;
        None
    }

    fn pass_mark(&mut self, piece: Piece, sequencer: &mut Sequencer) {
        if piece.role == Role::BatchEnd {
            self.flush(sequencer);
            self.finished = self.loaded.pop_front().map(|loaded| loaded.batch);
        } else {
            let loaded = &mut self.loaded[0];
            sequencer.reject(loaded.problem(piece.part));
            loaded.parts[piece.part].rejected += 1;
            loaded.moved = Some(piece.part);
        }
    }

    /// Puts the rows that have been numbered in the round.
    pub(super) fn flush(&mut self, sequencer: &mut Sequencer) {
        if let Some(loaded) = self.loaded.front_mut() {
            for part in &mut loaded.parts {
                part.flush(sequencer, &loaded.batch.origin);
            }
        }
    }

    /// Where a later process would go on from, if that has changed since the last call.
    pub(super) fn position(&mut self) -> Option<String> {
        let finished = self.finished.take();
        if let Some(loaded) = self.loaded.front_mut()
            && let Some(part) = loaded.moved.take()
        {
            let Part { numbered, rejected, .. } = &loaded.parts[part];
            return Some((loaded.batch.position)(Consumed::Some { part, rows: numbered.end, rejected: *rejected }));
        }
        finished.map(|batch| (batch.position)(Consumed::All))
    }
}

impl Loaded {
    /// A part's next rejected record.
    fn problem(&self, part: usize) -> Problem {
        let part = &self.parts[part];
        let rejected = &part.records.rejected[part.rejected];
        let location = format!("{}:{}", self.batch.origin, rejected.line);
        Problem::new(ProblemKind::Unreadable, location, &rejected.message, &rejected.record)
    }
}

impl Part {
    /// The event times of the rows that are left.
    #[inline]
    fn times(&self) -> &[i64] {
        self.records.times.get(self.numbered.end..).unwrap_or_default()
    }

    /// Numbers the first row and those after it that are no later than `until`, at most `limit` in all.
    #[inline]
    fn take_singles(&mut self, sequencer: &mut Sequencer, limit: usize, until: i64) -> usize {
        let times = self.times();
        let count = match times.get(1..limit) {
            Some(rest) if until < i64::MAX => 1 + rest.iter().take_while(|&&time| time <= until).count(),
            _ => limit,
        };
        let step = sequencer.single_steps(count);
        sequencer.tick(self.relation, (step..).zip(times.iter().copied().take(count)));
        match self.numbering {
            _ if self.numbered.is_empty() => self.numbering = Numbering::Consecutive { first: step },
            Numbering::Consecutive { first } if first + self.numbered.len() as u64 == step => {}
            _ => self.list(step..step + count as u64, step..step + count as u64),
        }
        self.numbered.end += count;
        count
    }

    fn take_together(&mut self, sequencer: &mut Sequencer, rows: usize, step: Step, record: u64) {
        sequencer.tick(self.relation, self.times().iter().take(rows).map(|&time| (step, time)));
        self.list(std::iter::repeat_n(step, rows), record..record + rows as u64);
        self.numbered.end += rows;
    }

    /// Adds rows whose steps do not follow on, and so must be listed with those before them.
    #[inline]
    fn list(&mut self, new_steps: impl Iterator<Item = Step>, new_records: Range<u64>) {
        if let Numbering::Consecutive { first } = self.numbering {
            let mut records = Vec::with_capacity(self.records.batch.len() - self.numbered.start);
            let mut steps = Vec::with_capacity(records.capacity());
            records.extend(first..first + self.numbered.len() as u64);
            steps.extend_from_slice(&records);
            self.numbering = Numbering::Listed { steps, records };
        }
        if let Numbering::Listed { steps, records } = &mut self.numbering {
            steps.extend(new_steps);
            records.extend(new_records);
        }
    }

    fn flush(&mut self, sequencer: &mut Sequencer, origin: &Arc<str>) {
        let Range { start, end } = self.numbered;
        let count = end - start;
        // Feeds of equal size, so that no worker gets a scrap.
        let feeds = count.div_ceil(FEED_ROWS).max(1);
        let size = count.div_ceil(feeds).max(1);
        for from in (0..count).step_by(size) {
            let to = (from + size).min(count);
            let numbering = match &self.numbering {
                Numbering::Consecutive { first } => Numbering::Consecutive { first: first + from as u64 },
                Numbering::Listed { steps, records } => {
                    Numbering::Listed { steps: steps[from..to].to_vec(), records: records[from..to].to_vec() }
                }
            };
            sequencer.feed(Feed::Records {
                relation: self.relation,
                records: self.records.clone(),
                rows: start + from..start + to,
                numbering,
                origin: origin.clone(),
            });
        }
        self.numbered = end..end;
        self.numbering = Numbering::Consecutive { first: 0 };
    }
}
