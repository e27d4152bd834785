//! What the operators of one dataflow share on one worker.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::iter::Sum;
use std::ops::{AddAssign, SubAssign};
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Moment, Pool, Update};
use crate::runtime::{Diff, Problem, Round, Step};
use crate::spill::Account;

/// The rounds that a worker has begun and not yet settled, and the problems found in them.
#[derive(Clone, Default)]
pub(crate) struct Rounds(Rc<Unsettled>);

#[derive(Default)]
struct Unsettled {
    rounds: RefCell<VecDeque<Arc<Round>>>,
    problems: RefCell<Vec<Update<Problem>>>,
    end: Cell<Step>,
    /// The bytes that machines have been sent, if they are counted.
    weight: Cell<Option<usize>>,
}

impl Rounds {
    /// For a dataflow of one round, in which a machine keeps about all that it is sent.
    pub(crate) fn weighing() -> Self {
        Self(Rc::new(Unsettled { weight: Cell::new(Some(0)), ..Unsettled::default() }))
    }

    /// For a dataflow that is the only one of its worker, and whose first round starts at this step.
    pub(crate) fn starting_at(step: Step) -> Self {
        Self(Rc::new(Unsettled { end: Cell::new(step), ..Unsettled::default() }))
    }

    /// About how many bytes machines have been sent, or zero if they are not counted.
    pub(crate) fn weight(&self) -> usize {
        self.0.weight.get().unwrap_or(0)
    }

    /// `bytes` is a pass over the updates, so it is called only if they are counted.
    pub(super) fn add_weight(&self, bytes: impl FnOnce() -> usize) {
        if let Some(weight) = self.0.weight.get() {
            self.0.weight.set(Some(weight + bytes()));
        }
    }

    pub(crate) fn begin(&self, round: Arc<Round>) {
        self.0.end.set(round.end);
        self.0.rounds.borrow_mut().push_back(round);
    }

    /// Where the next round will start.
    pub(crate) fn end(&self) -> Step {
        self.0.end.get()
    }

    pub(crate) fn oldest(&self) -> Option<Arc<Round>> {
        self.0.rounds.borrow().front().cloned()
    }

    /// The first round that ends after `step`.
    pub(crate) fn at(&self, step: Step) -> Option<Arc<Round>> {
        self.0.rounds.borrow().iter().find(|round| step < round.end).cloned()
    }

    /// Forgets the oldest round, and returns its problems.
    pub(crate) fn settle(&self) -> Vec<Update<Problem>> {
        let end = self.0.rounds.borrow_mut().pop_front().map_or(0, |round| round.end);
        self.0.problems.borrow_mut().extract_if(.., |problem| problem.1 < end).collect()
    }

    /// A problem with a table's row carries the row's diff, so that it goes away with the row.
    pub(crate) fn report(&self, problem: Problem, step: Step, diff: Diff) {
        self.0.problems.borrow_mut().push((problem, step, diff));
    }
}

/// Whether anything downstream of an operator observes single steps. If not, the operator moves its updates to
/// their commit's last step, where they combine. It may change between commits.
#[derive(Clone, Default)]
pub(crate) struct Grain(Rc<Cell<bool>>);

impl Grain {
    pub(crate) fn steps() -> Self {
        Self(Rc::new(Cell::new(true)))
    }

    pub(crate) fn is_steps(&self) -> bool {
        self.0.get()
    }

    pub(crate) fn set_steps(&self, steps: bool) {
        self.0.set(steps);
    }
}

/// Whether some input will never change again. It is set only between rounds.
#[derive(Clone, Default)]
pub(crate) struct Ended(Rc<Cell<bool>>);

impl Ended {
    pub(crate) fn at_once() -> Self {
        Self(Rc::new(Cell::new(true)))
    }

    pub(crate) fn get(&self) -> bool {
        self.0.get()
    }

    pub(crate) fn set(&self) {
        self.0.set(true);
    }
}

/// How much an operator holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Size {
    pub(crate) rows: usize,
    pub(crate) bytes: usize,
}

impl AddAssign for Size {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.bytes += other.bytes;
    }
}

impl SubAssign for Size {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        self.rows -= other.rows;
        self.bytes -= other.bytes;
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        let mut total = Self::default();
        for size in sizes {
            total += size;
        }
        total
    }
}

/// An operator's size after its latest round.
pub(crate) type Meter = Rc<Cell<Size>>;

/// Where and how an operator runs.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) rounds: Rounds,
    pub(crate) grain: Grain,
    pub(crate) pool: Pool,
    pub(crate) account: Account,
    /// The relation that it is of, if that has a name.
    relation: Option<Rc<str>>,
}

impl Context {
    pub(crate) fn new(rounds: &Rounds, grain: Grain, pool: &Pool, relation: Option<&str>) -> Self {
        let relation = relation.map(Rc::from);
        Self { rounds: rounds.clone(), grain, pool: pool.clone(), account: pool.new_account(), relation }
    }

    /// The same, with an account of its own.
    pub(crate) fn for_another(&self) -> Self {
        Self { account: self.pool.new_account(), ..self.clone() }
    }

    /// The same, for an operator that must keep steps apart.
    pub(crate) fn by_step(&self) -> Self {
        Self { grain: Grain::steps(), ..self.clone() }
    }

    pub(super) fn moment<'a>(&self, round: &'a Round) -> Moment<'a> {
        Moment { round, by_step: self.grain.is_steps(), until: None }
    }

    /// An operator, as messages name it.
    pub(super) fn describe(&self, operator: &str) -> String {
        match &self.relation {
            Some(relation) => format!("the {operator} of {relation}"),
            None => format!("one {operator}"),
        }
    }
}
