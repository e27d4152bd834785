//! What an aggregate is to the machines that keep its groups.

use timely::ExchangeData;

use crate::operators::{Data, Size};
use crate::runtime::Diff;
use crate::spill::Account;

/// How a group's state is made, changed and read. The three strategies differ only in this.
pub(crate) trait Aggregator: 'static {
    type Input: ExchangeData + Clone + Sync;
    type State;
    type Output: Data;

    fn create(&mut self) -> Self::State;

    /// Starts to load what a state stands for, which will soon be added to.
    fn fetch(&self, _state: &Self::State) {}

    fn add(&mut self, state: &mut Self::State, input: Self::Input, diff: Diff);

    /// The group's result, or `None` if the group is empty.
    fn output(&mut self, state: &mut Self::State) -> Option<Self::Output>;

    /// Joins two groups, as when an event bridges two sessions.
    fn merge(&mut self, state: &mut Self::State, other: Self::State);

    fn destroy(&mut self, state: Self::State);

    /// How many rows the group is made of, if that is known.
    fn rows(&self, _state: &Self::State) -> usize {
        0
    }

    /// What all states own, and the values that they hold.
    fn size(&self) -> Size;

    /// Gives whether a state stays in memory when others are frozen. One that is large writes out what it can.
    fn stays(&mut self, _state: &mut Self::State, _account: &Account) -> bool {
        true
    }

    /// Inputs that add up to all of a state that does not stay.
    fn inputs(&self, _state: &Self::State) -> Vec<(Self::Input, Diff)> {
        Vec::new()
    }

    /// Frees the room of the states that have been destroyed. These are all the others.
    fn shrink(&mut self, _states: Vec<&mut Self::State>) {}
}

/// An aggregator whose states can go into a checkpoint.
pub(crate) trait SaveAggregator: Aggregator {
    /// Gives inputs that add up to the state.
    fn save(&self, state: &Self::State, save: &mut dyn FnMut(Self::Input, Diff));

    /// Whether an input is among those that `save` stands for.
    fn is_saved(&self, _input: &Self::Input) -> bool {
        true
    }

    /// How many values a state holds, which is what it costs to save.
    fn values(&self, state: &Self::State) -> usize;

    /// An input that makes a new state give `output`, for a window whose working state is gone.
    fn save_output(output: &Self::Output) -> Self::Input;
}

/// The state that some [`Aggregator::inputs`] stand for.
pub(crate) fn state_of<A: Aggregator>(aggregator: &mut A, inputs: Vec<(A::Input, Diff)>) -> A::State {
    let mut state = aggregator.create();
    for (input, diff) in inputs {
        aggregator.add(&mut state, input, diff);
    }
    state
}

/// [`SaveAggregator::save_output`], for a machine whose aggregator need not have it.
pub(crate) type SaveOutput<A> = fn(&<A as Aggregator>::Output) -> <A as Aggregator>::Input;
