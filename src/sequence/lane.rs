//! One input's place in the merge: the batches that it has loaded, and how far they have been sequenced.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::pieces::{Piece, Pieces, Role};
use super::written::FEED_ROWS;
use super::{Consumed, Input, InputBatch, LookupOrder, Portion, Sequencer, SourceTimes, too_far_ahead};
use crate::connect::Marks;
use crate::plan::Relation;
use crate::render::{Feed, Numbering};
use crate::runtime::{NO_TIME, Problem, ProblemKind, Records, Step};
use crate::sql::Catalog;
use crate::value::Value;
use crate::{Error, Result};

pub(super) struct Lane {
    pub(super) input: Input,
    pub(super) supply: Supply,
    /// For each of its sources, the latest event time that is no bad record.
    limits: Vec<i64>,
    pieces: Pieces,
    loaded: VecDeque<Loaded>,
    /// The marks of the batches that have been used up, until they are asked for.
    moved: Marks,
    /// Whether the last batch has said that its step goes on.
    has_open_batch: bool,
    /// For a log, the marks that have moved since it was last told.
    unacknowledged: Marks,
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
    source: Arc<Relation>,
    records: Arc<Records>,
    /// Rows that have numbers, but are in no feed yet. The next row is its end.
    numbered: Range<usize>,
    numbering: Numbering,
    rejected: usize,
}

impl Lane {
    pub(super) fn new(input: Input) -> Self {
        Self {
            limits: vec![i64::MAX; input.sources.len()],
            input,
            supply: Supply::Existing,
            pieces: Pieces::default(),
            loaded: VecDeque::new(),
            moved: Marks::new(),
            has_open_batch: false,
            unacknowledged: Marks::new(),
            records: 0,
        }
    }

    pub(super) fn with_limits_of(self, other: &Self) -> Self {
        Self { limits: other.limits.clone(), ..self }
    }

    pub(super) fn set_limits(&mut self, times: &SourceTimes) {
        self.limits = self.input.sources.iter().map(|source| times.limit(source.origin)).collect();
    }

    pub(super) fn push(&mut self, batch: InputBatch) {
        let is_any = matches!(batch.portion, Portion::Any);
        if let Some(records) = batch.parts.iter().find(|records| !records.batch.is_empty())
            && (is_any || self.input.sources.iter().any(|source| source.is_stream()))
        {
            self.input.timed = !records.times.is_empty();
        }
        if !is_any && !self.has_open_batch {
            self.pieces.release();
        }
        self.has_open_batch = matches!(batch.portion, Portion::Open);
        self.pieces.push_batch(&batch.parts, !is_any);
        if !is_any && !self.has_open_batch {
            self.pieces.release();
        }
        let parts = batch.parts.iter().zip(&self.input.sources).map(|(records, source)| Part {
            source: source.clone(),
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

    /// Whether the input has ended, and all of it has been sequenced.
    pub(super) fn is_used_up(&self) -> bool {
        self.supply == Supply::Ended && self.pieces.is_empty()
    }

    /// The error for where it cannot be divided, if the next step is too large for memory.
    #[inline]
    pub(super) fn large_step(&mut self) -> Option<&Error> {
        match &self.loaded.front()?.batch.portion {
            Portion::First(refusal) if self.pieces.front()?.rows > 0 => Some(refusal),
            _ => None,
        }
    }

    /// The event time of the next step, or `NO_TIME`. `None` if more must be read first.
    #[inline]
    pub(super) fn head(&mut self) -> Option<i64> {
        let piece = *self.pieces.front()?;
        if piece.rows == 0 {
            return Some(NO_TIME);
        }
        // A record that will be refused holds up none behind it.
        let time = self.loaded[0].parts[piece.part].times().first();
        Some(time.copied().filter(|&time| time <= self.limits[piece.part]).unwrap_or(NO_TIME))
    }

    /// Sequences the next piece or step, and at most `limit` steps, none of the others later than `until`.
    /// If `strict`, it stops before a step that holds or follows an unreadable record, and gives that.
    #[inline]
    pub(super) fn take(
        &mut self,
        sequencer: &mut Sequencer,
        lookups: &mut LookupOrder,
        until: i64,
        limit: usize,
        strict: bool,
    ) -> Result<Option<Problem>> {
        let Some(piece) = self.pieces.front() else { return Ok(None) };
        let loaded = &mut self.loaded[0];
        match piece.role {
            Role::Singles => {
                let (part, origin) = (&mut loaded.parts[0], &loaded.batch.origin);
                let next = part.numbered.end;
                if let Some(problem) = part.too_far_ahead(next, self.limits[0], origin) {
                    if strict {
                        return Ok(Some(problem));
                    }
                    part.skip(sequencer, problem, origin);
                } else {
                    let mut count = part.singles(piece.rows.min(limit), until.min(self.limits[0]));
                    match lookups.screen(&part.source, &part.records, next..next + count) {
                        Some(row) if row == next => return Err(part.out_of_order(row, lookups, origin)),
                        Some(row) => count = row - next,
                        None => {}
                    }
                    part.take_singles(sequencer, count);
                    self.records += count as u64;
                }
                piece.rows -= part.numbered.end - next;
                loaded.moved = Some(0);
                if piece.rows == 0 {
                    self.pieces.pop();
                }
            }
            Role::Opens | Role::Continues => {
                let problem = self.screen_step(lookups, strict)?;
                if problem.is_some() {
                    return Ok(problem);
                }
                self.take_step(sequencer);
            }
            Role::Rejected if strict => return Ok(Some(loaded.problem(piece.part))),
            Role::Rejected | Role::BatchEnd => {
                if let Some(piece) = self.pieces.pop() {
                    self.pass_mark(piece, sequencer);
                }
            }
        }
        Ok(None)
    }

    /// Looks for a reason to stop before the next step.
    fn screen_step(&self, lookups: &mut LookupOrder, strict: bool) -> Result<Option<Problem>> {
        let mut batch = 0;
        let mut passed: SmallVec<[usize; 8]> = smallvec![0; self.limits.len()];
        for piece in self.pieces.first_step() {
            let loaded = &self.loaded[batch];
            match piece.role {
                Role::BatchEnd => {
                    batch += 1;
                    passed.fill(0);
                }
                Role::Rejected if strict => return Ok(Some(loaded.problem(piece.part))),
                Role::Rejected => {}
                _ => {
                    let (part, origin) = (&loaded.parts[piece.part], &loaded.batch.origin);
                    let first = part.numbered.end + passed[piece.part];
                    let rows = first..first + piece.rows;
                    passed[piece.part] += piece.rows;
                    match rows.clone().find_map(|row| part.too_far_ahead(row, self.limits[piece.part], origin)) {
                        Some(problem) if strict => return Ok(Some(problem)),
                        Some(_) => {}
                        None => {
                            if let Some(row) = lookups.screen(&part.source, &part.records, rows) {
                                return Err(part.out_of_order(row, lookups, origin));
                            }
                        }
                    }
                }
            }
        }
        Ok(None)
    }

    fn take_step(&mut self, sequencer: &mut Sequencer) {
        let pieces = self.pieces.first_step();
        let count = pieces.len();
        let rows = pieces.map(|piece| piece.rows).sum();
        let step = match self.loaded[0].batch.portion {
            Portion::Any | Portion::Whole | Portion::Open => sequencer.step(rows),
            Portion::First(_) | Portion::Middle => sequencer.portion(rows),
            Portion::Last => sequencer.last_portion(rows),
        };
        let mut record = step;
        for _ in 0..count {
            match self.pieces.pop() {
                Some(Piece { part, rows: rows @ 1.., .. }) => {
                    let Loaded { parts, batch, moved } = &mut self.loaded[0];
                    parts[part].take_together(
                        sequencer,
                        step,
                        record..record + rows as u64,
                        self.limits[part],
                        &batch.origin,
                    );
                    *moved = Some(part);
                    record += rows as u64;
                }
                Some(mark) => self.pass_mark(mark, sequencer),
                None => {}
            }
        }
        self.records += rows as u64;
    }

    fn pass_mark(&mut self, piece: Piece, sequencer: &mut Sequencer) {
        if piece.role == Role::BatchEnd {
            self.flush(sequencer);
            if let Some(loaded) = self.loaded.pop_front() {
                self.moved.extend((loaded.batch.position)(Consumed::All));
            }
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

    /// The input's marks that have moved since the last call.
    pub(super) fn take_marks(&mut self) -> Marks {
        let mut marks = std::mem::take(&mut self.moved);
        if let Some(loaded) = self.loaded.front_mut()
            && let Some(part) = loaded.moved.take()
        {
            let Part { numbered, rejected, .. } = &loaded.parts[part];
            marks.extend((loaded.batch.position)(Consumed::Some { part, rows: numbered.end, rejected: *rejected }));
        }
        if let Some(log) = self.input.reader.as_log()
            && !marks.is_empty()
        {
            log.note_sequenced(&marks);
            self.unacknowledged.extend(marks.clone());
        }
        marks
    }

    pub(super) fn awaits_acknowledgement(&self) -> bool {
        !self.unacknowledged.is_empty()
    }

    pub(super) fn acknowledge(&mut self) -> Result<()> {
        match self.input.reader.as_log() {
            Some(log) if !self.unacknowledged.is_empty() => log.acknowledge(&std::mem::take(&mut self.unacknowledged)),
            _ => Ok(()),
        }
    }

    /// Lets a log feed other sources, if the catalog has others for it. Its marks must just have been taken.
    pub(super) fn revise(&mut self, catalog: &Catalog) -> Result<()> {
        let Some(log) = self.input.reader.as_log() else { return Ok(()) };
        if let Some(sources) = log.revise(catalog)? {
            self.limits = vec![i64::MAX; sources.len()];
            self.input.sources = sources;
            self.pieces = Pieces::default();
            self.loaded.clear();
            self.has_open_batch = false;
        }
        Ok(())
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

    fn location(&self, row: usize, origin: &str) -> String {
        format!("{origin}:{}", self.records.lines.get(row).copied().unwrap_or_default())
    }

    #[inline]
    fn too_far_ahead(&self, row: usize, limit: i64, origin: &str) -> Option<Problem> {
        let time = self.records.times.get(row).filter(|&&time| time > limit)?;
        let record = Value::Struct(self.records.batch.row_values(row)).to_string();
        Some(Problem::new(
            ProblemKind::Unreadable,
            self.location(row, origin),
            too_far_ahead(&self.source, *time),
            record,
        ))
    }

    fn out_of_order(&self, row: usize, lookups: &LookupOrder, origin: &str) -> Error {
        lookups.refusal(&self.source, self.records.times[row]).at(self.location(row, origin))
    }

    /// Leaves the next row out.
    fn skip(&mut self, sequencer: &mut Sequencer, problem: Problem, origin: &Arc<str>) {
        self.flush(sequencer, origin);
        sequencer.reject(problem);
        self.numbered = self.numbered.end + 1..self.numbered.end + 1;
    }

    /// Counts the first row and those after it that are no later than `until`, at most `limit` in all.
    #[inline]
    fn singles(&self, limit: usize, until: i64) -> usize {
        match self.times().get(1..limit) {
            Some(rest) if until < i64::MAX => 1 + rest.iter().take_while(|&&time| time <= until).count(),
            _ => limit,
        }
    }

    #[inline]
    fn take_singles(&mut self, sequencer: &mut Sequencer, count: usize) {
        let times = self.times();
        let step = sequencer.single_steps(count);
        sequencer.tick(self.source.origin, (step..).zip(times.iter().copied().take(count)));
        match self.numbering {
            _ if self.numbered.is_empty() => self.numbering = Numbering::Consecutive { first: step },
            Numbering::Consecutive { first } if first + self.numbered.len() as u64 == step => {}
            _ => self.list(step..step + count as u64, step..step + count as u64),
        }
        self.numbered.end += count;
    }

    /// Gives the next rows these numbers in one step, and leaves out any that is later than `limit`.
    fn take_together(
        &mut self,
        sequencer: &mut Sequencer,
        step: Step,
        records: Range<u64>,
        limit: i64,
        origin: &Arc<str>,
    ) {
        let mut record = records.start;
        while record < records.end {
            if let Some(problem) = self.too_far_ahead(self.numbered.end, limit, origin) {
                self.skip(sequencer, problem, origin);
                record += 1;
                continue;
            }
            let rows = self.singles((records.end - record) as usize, limit);
            sequencer.tick(self.source.origin, self.times().iter().take(rows).map(|&time| (step, time)));
            self.list(std::iter::repeat_n(step, rows), record..record + rows as u64);
            self.numbered.end += rows;
            record += rows as u64;
        }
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
                relation: self.source.id,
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
