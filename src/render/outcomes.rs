//! The workers' replies, merged into commits.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use crossbeam_channel::Receiver;

use super::commits::{OpenCommit, SettledCommit};
use super::groups::largest_overall;
use super::protocol::{OperatorDelta, OperatorSizes, Reply, StateDelta, Watched};
use crate::error::{Error, ErrorKind, Result};
use crate::operators::{Size, Update};
use crate::plan::RelationId;
use crate::runtime::{Problem, ProblemKind, Replies, Round, Step, contain};
use crate::spill::{Account, Memory};
use crate::value::Row;

/// What came of one round.
pub(crate) struct Settled {
    pub(crate) round: Arc<Round>,
    /// One for each commit that ends in the round.
    pub(crate) commits: Vec<SettledCommit>,
    /// The updates of the relations that are tapped, with all their columns.
    pub(crate) tapped: BTreeMap<RelationId, Vec<Update<Row>>>,
    /// The views that have failed, whose changes are not to be trusted.
    pub(crate) failures: Vec<(RelationId, Error)>,
    /// For each view that has left records out for being late, by its location.
    pub(crate) late: BTreeMap<String, Late>,
    /// When the clock next changes a view.
    pub(crate) alarm: Option<i64>,
    /// The state after the round, if that was asked for. An operator's may be in several pieces.
    pub(crate) saved: Vec<OperatorDelta>,
    pub(crate) delta: StateDelta,
}

impl Settled {
    /// Takes over what has come of an earlier round in which no commit ended, as if it had happened at its own start.
    pub(crate) fn absorb(&mut self, earlier: Self) {
        self.failures.splice(0..0, earlier.failures);
        for (relation, updates) in earlier.tapped {
            let moved = updates.into_iter().map(|(row, _, diff)| (row, self.round.start, diff));
            self.tapped.entry(relation).or_default().extend(moved);
        }
    }
}

/// The first of a view's late records in a round, and how many there were.
pub(crate) struct Late {
    pub(crate) step: Step,
    pub(crate) problem: Problem,
    pub(crate) records: u64,
}

/// Receives what comes of each round, in order.
pub(crate) struct Outcomes {
    replies: Replies<Reply>,
    pub(crate) open: OpenCommit,
    operators: Vec<OperatorSizes>,
}

impl Outcomes {
    pub(super) fn new(replies: Replies<Reply>, memory: &Memory) -> Self {
        Self { replies, open: OpenCommit::new(Account::open(memory)), operators: Vec::new() }
    }

    /// The operators, as of the last round that `next` returned.
    pub(crate) fn operators(&self) -> &[OperatorSizes] {
        &self.operators
    }

    /// Fails if a worker has panicked or been lost.
    pub(crate) fn check(&self) -> Result<()> {
        self.replies.check()
    }

    /// As [`Replies::failures`].
    pub(crate) fn failures(&self) -> Receiver<()> {
        self.replies.failures()
    }

    /// Waits for the oldest round that was submitted.
    pub(crate) fn next(&mut self) -> Result<Settled> {
        let mut replies = self.replies.next()?;
        self.measure(&mut replies);

        let round = replies[0].round.take().unwrap_or_default();
        let mut commits = SettledCommit::all_empty(&round);
        let mut failures: Vec<_> = replies.iter_mut().flat_map(|reply| take(&mut reply.failures)).collect();
        // Every worker lists the same relations, in the same order.
        for index in 0..replies[0].changes.len() {
            let Watched { relation, order, .. } = replies[0].changes[index];
            let parts = replies.iter_mut().map(|reply| take(&mut reply.changes[index].changes)).collect();
            match contain(|| self.open.deal_changes(relation, order, parts, &mut commits)) {
                Err(of_disk) if of_disk.kind() == ErrorKind::Io => return Err(of_disk),
                Err(overflow) => failures.push((relation, overflow)),
                Ok(()) => {}
            }
        }
        let problems: Vec<_> = replies.iter_mut().flat_map(|reply| take(&mut reply.problems)).collect();
        let late = late_by_view(&problems);
        self.open.deal_problems(problems, &mut commits);

        let mut tapped: BTreeMap<RelationId, Vec<_>> = BTreeMap::new();
        for (relation, updates) in replies.iter_mut().flat_map(|reply| take(&mut reply.tapped)) {
            tapped.entry(relation).or_default().extend(updates);
        }
        let alarm = replies.iter().filter_map(|reply| reply.alarm).min();
        let changes = replies.iter_mut().flat_map(|reply| take(&mut reply.delta.changes)).collect();
        let delta = StateDelta { cleared: take(&mut replies[0].delta.cleared), changes };
        let saved = replies.into_iter().flat_map(|reply| reply.saved).collect();
        Ok(Settled { round, commits, tapped, failures, late, alarm, saved, delta })
    }

    fn measure(&mut self, replies: &mut [Reply]) {
        if let Some(operators) = replies[0].operators.take() {
            self.replace_operators(operators);
        }
        for (position, (view, _)) in replies[0].measures.iter().enumerate() {
            let first = self.operators.partition_point(|operator| operator.view < *view);
            let of_view = self.operators[first..].iter_mut().take_while(|operator| operator.view == *view);
            for (index, operator) in of_view.enumerate() {
                let measures = || replies.iter().map(|reply| &reply.measures[position].1[index]);
                if measures().any(|measure| measure.largest_groups.is_some()) {
                    let candidates = measures().flat_map(|measure| measure.largest_groups.iter().flatten().cloned());
                    operator.largest_groups = largest_overall(candidates);
                }
                let size: Size = measures().map(|measure| measure.size).sum();
                operator.rows = size.rows;
                operator.bytes = size.bytes;
                operator.peak_bytes = operator.peak_bytes.max(size.bytes);
                operator.traffic = measures().map(|measure| measure.traffic).sum();
                operator.work = measures().map(|measure| measure.work).sum();
            }
        }
    }

    /// The operators of views that are still there keep their peaks. Both lists are in order of view.
    fn replace_operators(&mut self, mut operators: Vec<OperatorSizes>) {
        for of_view in operators.chunk_by_mut(|a, b| a.view == b.view) {
            let view = of_view[0].view;
            let first = self.operators.partition_point(|old| old.view < view);
            let earlier = self.operators[first..].iter().take_while(|old| old.view == view);
            for (new, old) in of_view.iter_mut().zip(earlier) {
                new.peak_bytes = old.peak_bytes;
            }
        }
        self.operators = operators;
    }
}

fn late_by_view(problems: &[Update<Problem>]) -> BTreeMap<String, Late> {
    let mut views: BTreeMap<String, Late> = BTreeMap::new();
    for (problem, step, _) in problems.iter().filter(|(problem, ..)| problem.kind == ProblemKind::Late) {
        match views.get_mut(&problem.location) {
            Some(late) if late.step <= *step => late.records += 1,
            Some(late) => *late = Late { step: *step, problem: problem.clone(), records: late.records + 1 },
            None => {
                _ = views.insert(problem.location.clone(), Late { step: *step, problem: problem.clone(), records: 1 })
            }
        }
    }
    views
}
