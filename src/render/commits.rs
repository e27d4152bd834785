//! Rounds' changes and problems, dealt out to the commits that they belong to.

use std::collections::BTreeMap;
use std::mem::take;

use super::change_list::ChangeList;
use super::protocol::Order;
use super::sorted_changes::{Change, SortedChanges};
use crate::operators::Update;
use crate::operators::state::Sorter;
use crate::plan::RelationId;
use crate::runtime::{Problem, ProblemKind, Round, Step, net_problems};
use crate::spill::Account;
use crate::value::Row;

pub(crate) struct SettledCommit {
    /// One past its last step.
    pub(crate) end: Step,
    /// For each watched relation that changed, by id: a table's retractions and then its insertions, each sorted, or
    /// a stream's events in order. See `unpack_changes`.
    pub(crate) changes: Vec<(RelationId, ChangeList)>,
    pub(crate) problems: Vec<Problem>,
}

impl SettledCommit {
    /// One for each commit that ends in the round.
    pub(super) fn all_empty(round: &Round) -> Vec<Self> {
        round.commit_ends.iter().map(|&end| Self { end, changes: Vec::new(), problems: Vec::new() }).collect()
    }
}

/// What the commit that is still open has so far.
pub(crate) struct OpenCommit {
    changes: BTreeMap<RelationId, OpenChanges>,
    problems: Vec<Update<Problem>>,
    account: Account,
}

impl OpenCommit {
    pub(super) fn new(account: Account) -> Self {
        Self { changes: BTreeMap::new(), problems: Vec::new(), account }
    }

    /// What each relation's changes take, in memory and on disk.
    pub(crate) fn bytes(&self) -> impl Iterator<Item = (RelationId, usize)> {
        self.changes.iter().map(|(id, open)| (*id, open.listed.bytes() + open.mixed.as_ref().map_or(0, Sorter::bytes)))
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
        parts: Vec<SortedChanges>,
        commits: &mut [SettledCommit],
    ) {
        let mut open = self.changes.remove(&relation).unwrap_or_default();
        let mut commits = commits.iter_mut().peekable();
        let close = |open: &mut OpenChanges, commit: &mut SettledCommit| {
            let whole = take(open).close(&self.account);
            if !whole.is_empty() {
                commit.changes.push((relation, whole));
            }
        };
        for mut batch in SortedChanges::merged(parts, order == Order::ByStep) {
            let mut rest = &mut batch[..];
            while let Some(&((first, _), _)) = rest.first() {
                while let Some(commit) = commits.next_if(|commit| commit.end <= first) {
                    close(&mut open, commit);
                }
                let end = commits.peek().map_or(Step::MAX, |commit| commit.end);
                let count = rest.iter().take_while(|((step, _), _)| *step < end).count();
                let (own, later) = rest.split_at_mut(count);
                open.add(order, own, &self.account);
                rest = later;
            }
        }
        match commits.next() {
            Some(commit) => close(&mut open, commit),
            None if open.is_empty() => {}
            None => _ = self.changes.insert(relation, open),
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
    listed: ChangeList,
    /// A table's changes are here instead once they are of several rounds, and so may still cancel.
    mixed: Option<Sorter<Row>>,
}

impl OpenChanges {
    fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.mixed.is_none()
    }

    /// Takes the rows out of `sorted`.
    fn add(&mut self, order: Order, sorted: &mut [Change], account: &Account) {
        if order == Order::ByCommit && !self.is_empty() {
            let mixed = self.mixed.get_or_insert_with(|| Sorter::new(account));
            let earlier = take(&mut self.listed).into_changes();
            return mixed.extend(earlier.chain(sorted.iter_mut().map(|((_, row), diff)| (take(row), *diff))));
        }
        // The first changes are a round's at most, and are not worth weighing.
        if !self.listed.is_empty() {
            self.listed.spill_if_large(account);
        }
        if order == Order::Events {
            for ((_, event), copies) in sorted {
                self.listed.extend(std::iter::repeat_n((take(event), 1), copies.unsigned_abs() as usize));
            }
            return;
        }
        self.listed.reserve(sorted.len());
        for of_step in sorted.chunk_by_mut(|((a, _), _), ((b, _), _)| a == b) {
            for wants_insertions in [false, true] {
                let wanted = of_step.iter_mut().filter(|(_, diff)| (*diff > 0) == wants_insertions);
                self.listed.extend(wanted.map(|((_, row), diff)| (take(row), *diff)));
            }
        }
    }

    fn close(self, account: &Account) -> ChangeList {
        self.mixed.map_or(self.listed, |mixed| ChangeList::of_sorted(mixed.into_entries(), account))
    }
}
