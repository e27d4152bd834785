//! How a machine's state goes into checkpoints.

use std::convert::Infallible;

use super::Machine;
use crate::runtime::Diff;

/// A machine that notes what has changed and records it later does so once it has noted this much, so that little is
/// left to do at a checkpoint.
pub(crate) const MOST_PENDING: usize = 1 << 14;

/// A machine's saved state is a compacted input: updates that, applied in silent steps, rebuild it on any number of workers.
pub(crate) trait Save: Machine {
    /// What names some of those updates, for a machine that replaces them.
    type Slot;

    /// Gives all of them.
    fn save(&mut self, save: &mut dyn FnMut(Self::Input, Diff));

    /// From now on, the recorder hears how they change.
    fn record_to(&mut self, recorder: Recorder<Self::Input, Self::Slot>);

    /// Records the changes that it has only noted so far, if they are many or `all` are needed.
    fn record_pending(&mut self, _all: bool) {}
}

/// A change to saved state.
pub(crate) enum Recorded<I, S> {
    Add(I, Diff),
    /// Takes away all that the slot has had so far.
    Forget(S),
}

/// Without a state directory it is off, and nothing is made for it.
pub(crate) struct Recorder<I, S = Infallible>(Option<Record<I, S>>);

type Record<I, S> = Box<dyn FnMut(Recorded<I, S>)>;

impl<I, S> Default for Recorder<I, S> {
    fn default() -> Self {
        Self(None)
    }
}

impl<I, S> Recorder<I, S> {
    pub(crate) fn new(record: impl FnMut(Recorded<I, S>) + 'static) -> Self {
        Self(Some(Box::new(record)))
    }

    #[inline(always)]
    pub(crate) fn is_on(&self) -> bool {
        self.0.is_some()
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, input: impl FnOnce() -> I, diff: Diff) {
        if let Some(record) = &mut self.0 {
            record(Recorded::Add(input(), diff));
        }
    }

    /// Leaves a slot with this one update.
    pub(crate) fn replace(&mut self, slot: S, input: I) {
        self.forget(|| slot);
        self.add(|| input, 1);
    }

    #[inline(always)]
    pub(crate) fn forget(&mut self, slot: impl FnOnce() -> S) {
        if let Some(record) = &mut self.0 {
            record(Recorded::Forget(slot()));
        }
    }
}
