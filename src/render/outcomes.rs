//! The workers' replies, merged into commits.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use super::groups::largest_overall;
use super::protocol::{OperatorSizes, Order, Reply, SavedState, SortedChanges, Watched};
use crate::error::Result;
use crate::operators::{Size, Update, concatenated, consolidate, consolidate_runs};
use crate::plan::RelationId;
use crate::runtime::{Diff, Problem, Replies, Round, Step, net_problems};
use crate::value::Row;

/// What came of one round.
pub(crate) struct Settled {
    pub(crate) round: Arc<Round>,
    /// One for each commit that ends in the round.
    pub(crate) commits: Vec<SettledCommit>,
    /// The state after the round, if that was asked for. An operator's may be in several pieces.
    pub(crate) saved: Vec<SavedState>,
}

pub(crate) struct SettledCommit {
    /// One past its last step.
    pub(crate) end: Step,
    /// For each watched relation that changed, by id: a table's retractions and then its insertions, each sorted, or
    /// a stream's events in order. See `unpack_changes`.
    pub(crate) changes: Vec<(RelationId, Vec<(Row, Diff)>)>,
    pub(crate) problems: Vec<Problem>,
}

/// Receives what comes of each round, in order.
pub(crate) struct Outcomes {
    replies: Replies<Reply>,
    /// What the commit that is still open has so far.
    open_changes: BTreeMap<RelationId, OpenChanges>,
    open_problems: Vec<Update<Problem>>,
    operators: Vec<OperatorSizes>,
}

impl Outcomes {
    pub(super) fn new(replies: Replies<Reply>) -> Self {
        Self { replies, open_changes: BTreeMap::new(), open_problems: Vec::new(), operators: Vec::new() }
    }

    /// The stateful operators, as of the last round that `next` returned.
    pub(crate) fn operators(&self) -> &[OperatorSizes] {
        &self.operators
    }

    /// Fails if a worker has panicked or been lost.
    pub(crate) fn check(&self) -> Result<()> {
        self.replies.check()
    }

    /// Waits for the oldest round that was submitted.
    pub(crate) fn next(&mut self) -> Result<Settled> {
        let mut replies = self.replies.next()?;
        self.measure(&mut replies);

        let round = replies[0].round.take().unwrap_or_default();
        let empty_commit = |&end| SettledCommit { end, changes: Vec::new(), problems: Vec::new() };
        let mut commits: Vec<_> = round.commit_ends.iter().map(empty_commit).collect();
        // Every worker lists the same relations, in the same order.
        for index in 0..replies[0].changes.len() {
            let Watched { relation, order, .. } = replies[0].changes[index];
            let changes = merged(replies.iter_mut().map(|reply| take(&mut reply.changes[index].changes)));
            self.deal_changes(relation, order, changes, &mut commits);
        }
        self.open_problems.extend(replies.iter_mut().flat_map(|reply| take(&mut reply.problems)));
        self.deal_problems(&mut commits);

        let saved = replies.into_iter().flat_map(|reply| reply.saved).collect();
        Ok(Settled { round, commits, saved })
    }

    /// Gives each commit its own of a relation's changes, and keeps the rest for the open one.
    fn deal_changes(
        &mut self,
        relation: RelationId,
        order: Order,
        mut changes: SortedChanges,
        commits: &mut [SettledCommit],
    ) {
        let mut open = self.open_changes.remove(&relation).unwrap_or_default();
        let mut rest = &mut changes[..];
        for commit in commits {
            let count = rest.iter().take_while(|((step, _), _)| *step < commit.end).count();
            let (own, later) = rest.split_at_mut(count);
            rest = later;
            open.add(order, own);
            let whole = take(&mut open).close();
            if !whole.is_empty() {
                commit.changes.push((relation, whole));
            }
        }
        open.add(order, rest);
        if !open.changes.is_empty() {
            self.open_changes.insert(relation, open);
        }
    }

    fn deal_problems(&mut self, commits: &mut [SettledCommit]) {
        if commits.is_empty() || self.open_problems.is_empty() {
            return;
        }
        self.open_problems.sort_by_key(|(_, step, _)| *step);
        let mut problems = take(&mut self.open_problems).into_iter().peekable();
        for commit in commits {
            let own = std::iter::from_fn(|| problems.next_if(|(_, step, _)| *step < commit.end));
            commit.problems = net_problems(own.collect());
        }
        self.open_problems = problems.collect();
    }

    fn measure(&mut self, replies: &mut [Reply]) {
        if let Some(operators) = replies[0].operators.take() {
            self.replace_operators(operators);
        }
        for (index, operator) in self.operators.iter_mut().enumerate() {
            if !replies[0].largest_groups.is_empty() {
                let candidates = replies.iter_mut().flat_map(|reply| take(&mut reply.largest_groups[index]));
                operator.largest_groups = largest_overall(candidates);
            }
            let size: Size = replies.iter().map(|reply| reply.sizes[index]).sum();
            operator.rows = size.rows;
            operator.bytes = size.bytes;
            operator.peak_bytes = operator.peak_bytes.max(size.bytes);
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

/// A relation's changes in the commit that is still open.
#[derive(Default)]
struct OpenChanges {
    changes: Vec<(Row, Diff)>,
    /// Whether they are of several rounds, and so may still cancel.
    is_mixed: bool,
    consolidated_len: usize,
}

impl OpenChanges {
    /// Takes the rows out of `sorted`.
    fn add(&mut self, order: Order, sorted: &mut [((Step, Row), Diff)]) {
        match order {
            Order::Events => {
                for ((_, event), copies) in sorted {
                    self.changes.extend(std::iter::repeat_n((take(event), 1), copies.unsigned_abs() as usize));
                }
            }
            Order::ByCommit if !self.changes.is_empty() => {
                self.is_mixed = true;
                self.changes.extend(sorted.iter_mut().map(|((_, row), diff)| (take(row), *diff)));
                // Each time that they have doubled, which bounds both the memory and the work.
                if self.changes.len() > 2 * self.consolidated_len {
                    consolidate(&mut self.changes);
                    self.consolidated_len = self.changes.len();
                }
            }
            Order::ByStep | Order::ByCommit => {
                self.changes.reserve(sorted.len());
                for of_step in sorted.chunk_by_mut(|((a, _), _), ((b, _), _)| a == b) {
                    for wants_insertions in [false, true] {
                        let wanted = of_step.iter_mut().filter(|(_, diff)| (*diff > 0) == wants_insertions);
                        self.changes.extend(wanted.map(|((_, row), diff)| (take(row), *diff)));
                    }
                }
            }
        }
    }

    fn close(mut self) -> Vec<(Row, Diff)> {
        if self.is_mixed {
            consolidate(&mut self.changes);
            self.changes.sort_by_key(|(_, diff)| *diff > 0);
        }
        self.changes
    }
}

/// Merges the workers' sorted changes, and adds up those of one row.
fn merged(parts: impl Iterator<Item = SortedChanges>) -> SortedChanges {
    let parts: Vec<SortedChanges> = parts.filter(|part| !part.is_empty()).collect();
    let has_several = parts.len() > 1;
    let mut all = concatenated(parts.into_iter());
    if has_several {
        consolidate_runs(&mut all);
    }
    all
}
