//! Rounds' changes and problems, dealt out to the commits that they belong to.

use std::collections::BTreeMap;
use std::mem::take;

use super::protocol::{Order, SortedChanges};
use crate::operators::{Accumulated, Update, concatenated, consolidate_runs};
use crate::plan::RelationId;
use crate::runtime::{Diff, Problem, ProblemKind, Round, Step, net_problems};
use crate::value::Row;

pub(crate) struct SettledCommit {
    /// One past its last step.
    pub(crate) end: Step,
    /// For each watched relation that changed, by id: a table's retractions and then its insertions, each sorted, or
    /// a stream's events in order. See `unpack_changes`.
    pub(crate) changes: Vec<(RelationId, Vec<(Row, Diff)>)>,
    pub(crate) problems: Vec<Problem>,
}

impl SettledCommit {
    /// One for each commit that ends in the round.
    pub(super) fn all_empty(round: &Round) -> Vec<Self> {
        round.commit_ends.iter().map(|&end| Self { end, changes: Vec::new(), problems: Vec::new() }).collect()
    }
}

/// What the commit that is still open has so far.
#[derive(Default)]
pub(crate) struct OpenCommit {
    changes: BTreeMap<RelationId, OpenChanges>,
    problems: Vec<Update<Problem>>,
}

impl OpenCommit {
    pub(crate) fn changes(&self) -> impl Iterator<Item = (RelationId, &[(Row, Diff)])> {
        self.changes.iter().map(|(id, open)| (*id, open.rows.changes.as_slice()))
    }

    /// Whether anything but a late record has gone wrong in it, which a later step may still undo.
    pub(crate) fn has_errors(&self) -> bool {
        self.problems.iter().any(|(problem, ..)| problem.kind != ProblemKind::Late)
    }

    /// Drops the changes of a view, and the problems at its `location`.
    pub(crate) fn discard(&mut self, view: RelationId, location: &str) {
        self.changes.remove(&view);
        self.problems.retain(|(problem, ..)| problem.location != location);
    }

    /// Gives each commit its own of a relation's changes, from each worker, and keeps the rest.
    pub(super) fn deal_changes(
        &mut self,
        relation: RelationId,
        order: Order,
        parts: impl Iterator<Item = SortedChanges>,
        commits: &mut [SettledCommit],
    ) {
        let mut open = self.changes.remove(&relation).unwrap_or_default();
        let mut changes = merged(parts);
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
        if !open.rows.changes.is_empty() {
            self.changes.insert(relation, open);
        }
    }

    pub(super) fn deal_problems(&mut self, problems: Vec<Update<Problem>>, commits: &mut [SettledCommit]) {
        self.problems.extend(problems);
        if commits.is_empty() || self.problems.is_empty() {
            return;
        }
        self.problems.sort_by_key(|(_, step, _)| *step);
        let mut problems = take(&mut self.problems).into_iter().peekable();
        for commit in commits {
            let own = std::iter::from_fn(|| problems.next_if(|(_, step, _)| *step < commit.end));
            commit.problems = net_problems(own.collect());
        }
        self.problems = problems.collect();
    }
}

/// A relation's changes in the commit that is still open.
#[derive(Default)]
struct OpenChanges {
    rows: Accumulated<Row>,
    /// Whether they are of several rounds, and so may still cancel.
    is_mixed: bool,
}

impl OpenChanges {
    /// Takes the rows out of `sorted`.
    fn add(&mut self, order: Order, sorted: &mut [((Step, Row), Diff)]) {
        match order {
            Order::Events => {
                for ((_, event), copies) in sorted {
                    self.rows.changes.extend(std::iter::repeat_n((take(event), 1), copies.unsigned_abs() as usize));
                }
            }
            Order::ByCommit if !self.rows.changes.is_empty() => {
                self.is_mixed = true;
                self.rows.extend(sorted.iter_mut().map(|((_, row), diff)| (take(row), *diff)));
            }
            Order::ByStep | Order::ByCommit => {
                self.rows.changes.reserve(sorted.len());
                for of_step in sorted.chunk_by_mut(|((a, _), _), ((b, _), _)| a == b) {
                    for wants_insertions in [false, true] {
                        let wanted = of_step.iter_mut().filter(|(_, diff)| (*diff > 0) == wants_insertions);
                        self.rows.changes.extend(wanted.map(|((_, row), diff)| (take(row), *diff)));
                    }
                }
            }
        }
    }

    fn close(mut self) -> Vec<(Row, Diff)> {
        if self.is_mixed {
            self.rows.consolidate();
            self.rows.changes.sort_by_key(|(_, diff)| *diff > 0);
        }
        self.rows.changes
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
