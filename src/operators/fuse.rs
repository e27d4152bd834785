//! What keeps one dataflow's failure from the others on its workers.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::runtime::{Step, contain};

thread_local! {
    /// That of the dataflow which is being built. Every operator needs it, down to the smallest map.
    static CURRENT: RefCell<Option<Fuse>> = const { RefCell::new(None) };
}

/// Once it has blown, the dataflow's operators drop their input from that round on. Earlier rounds still finish.
///
/// The workers of one process share it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Option<Budget>", into = "Option<Budget>")]
pub(crate) struct Fuse(Arc<Wire>);

#[derive(Debug)]
struct Wire {
    /// `Step::MAX` while it is whole.
    blown_at: AtomicU64,
    cause: OnceLock<Error>,
    budget: Option<Budget>,
    held: AtomicU64,
}

/// The most bytes that a dataflow may hold, also within a round, and the error for more.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Budget {
    pub(crate) bytes: u64,
    pub(crate) excess: Error,
}

impl From<Option<Budget>> for Fuse {
    fn from(budget: Option<Budget>) -> Self {
        Self(Arc::new(Wire { blown_at: Step::MAX.into(), cause: OnceLock::new(), budget, held: 0.into() }))
    }
}

impl From<Fuse> for Option<Budget> {
    fn from(fuse: Fuse) -> Self {
        fuse.0.budget.clone()
    }
}

impl Fuse {
    /// Protects the operators that `build` makes.
    pub(crate) fn protect<T>(&self, build: impl FnOnce() -> T) -> T {
        CURRENT.set(Some(self.clone()));
        let built = build();
        CURRENT.set(None);
        built
    }

    pub(crate) fn blow(&self, step: Step, cause: Error) {
        self.0.cause.get_or_init(|| cause);
        self.0.blown_at.fetch_min(step, Ordering::SeqCst);
    }

    /// Its dataflow's state may then be half changed, and is about to go.
    pub(crate) fn has_blown(&self) -> bool {
        self.failure_before(Step::MAX).is_some()
    }

    /// Why the steps before `end` are not all computed, if they are not.
    pub(crate) fn failure_before(&self, end: Step) -> Option<&Error> {
        if self.0.blown_at.load(Ordering::SeqCst) < end { self.0.cause.get() } else { None }
    }

    /// Zero if it has no budget.
    pub(crate) fn held(&self) -> u64 {
        self.0.held.load(Ordering::Relaxed)
    }
}

/// One operator's end of its dataflow's fuse. In a dataflow with none, a failure ends the worker.
pub(crate) struct Protection {
    fuse: Option<Fuse>,
    held: u64,
}

impl Protection {
    /// For an operator that is being built.
    pub(crate) fn new() -> Self {
        Self { fuse: CURRENT.with_borrow(Clone::clone), held: 0 }
    }

    /// Does some work of the round that has this step. `None` if the dataflow has failed by then, or fails now.
    pub(crate) fn run<T>(&self, step: Step, work: impl FnOnce() -> T) -> Option<T> {
        let Some(fuse) = &self.fuse else { return Some(work()) };
        if self.has_failed_before(step.saturating_add(1)) {
            return None;
        }
        contain(work).map_err(|cause| fuse.blow(step, cause)).ok()
    }

    pub(crate) fn has_failed_before(&self, end: Step) -> bool {
        self.fuse.as_ref().is_some_and(|fuse| fuse.failure_before(end).is_some())
    }

    pub(super) fn fuse(&self) -> Option<Fuse> {
        self.fuse.clone()
    }

    pub(crate) fn has_budget(&self) -> bool {
        self.fuse.as_ref().is_some_and(|fuse| fuse.0.budget.is_some())
    }

    /// Says how much the operator now holds. `bytes` is called only if there is a budget.
    pub(crate) fn hold(&mut self, step: Step, bytes: impl FnOnce() -> usize) {
        let Some(fuse) = &self.fuse else { return };
        let Some(budget) = &fuse.0.budget else { return };
        let before = std::mem::replace(&mut self.held, bytes() as u64);
        let growth = self.held.wrapping_sub(before);
        let total = fuse.0.held.fetch_add(growth, Ordering::Relaxed).wrapping_add(growth);
        if total > budget.bytes && self.held > before {
            fuse.blow(step, budget.excess.clone());
        }
    }
}
