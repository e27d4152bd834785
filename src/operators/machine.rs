//! What a stateful operator is to the dataflow that runs it.

use std::any::Any;

use timely::ExchangeData;

use super::{Emitter, Grain, Size, Updates};
use crate::runtime::{Round, Step};
use crate::spill::{Portable, Pressure};

/// A step, and a part of it.
pub(crate) type Position = (Step, u64);

/// Where a machine's updates may be cut, when it is short of memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Division {
    /// Only between steps.
    ByStep,
    /// Also between the routes of one step.
    ByKey,
    /// Between any two. It takes them up in [`Machine::catch_up`], as far as its moment allows.
    Anywhere,
}

/// The state of an operator on one worker.
pub(crate) trait Machine: 'static {
    type Input: ExchangeData + Clone + Sync;
    type Output: Clone + Portable;

    const DIVISION: Division = Division::ByKey;

    fn begin_round(&mut self, _moment: Moment<'_>) {}

    /// Takes some of a round's updates, in order of steps, after those of any earlier call. They end where it allows.
    ///
    /// A machine that can emit far more than it takes stops once `output` is backed up, and is called again with the rest.
    fn apply(&mut self, moment: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>);

    /// Takes the rest of the round from wherever else it has input. False if it has paused, as in [`Self::apply`].
    fn catch_up(&mut self, _moment: Moment<'_>, _output: &mut Emitter<Self::Output>) -> bool {
        true
    }

    /// Follows the round's last updates, even if there were none.
    fn end_round(&mut self, _moment: Moment<'_>, _output: &mut Emitter<Self::Output>) {}

    fn size(&self) -> Size;

    /// Gives up memory. It may be called whenever the machine is not at work, also while it has paused.
    fn spill(&mut self, _pressure: Pressure<'_>) {}

    /// For one that can be divided anywhere, which part of its step an update is in. Lower ones come first.
    fn part_of(_input: &Self::Input) -> u64 {
        0
    }

    /// How many rows one update stands for, in the statistics.
    fn rows_in(_input: &Self::Input) -> usize {
        1
    }

    fn rows_out(_output: &Self::Output) -> usize {
        1
    }

    /// Visits each key with the number of rows that stand behind it, in a machine that has groups.
    fn visit_groups(&mut self, _visit: &mut dyn FnMut(&dyn Any, usize)) {}
}

/// The round that a machine is in, and how finely it tells steps apart.
#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    pub(crate) round: &'a Round,
    pub(super) by_step: bool,
    /// If the round comes in slices, the position of the first update that has not been given yet.
    pub(crate) until: Option<Position>,
}

impl Moment<'_> {
    /// The step that `step`'s updates are moved to.
    pub(crate) fn of(&self, step: Step) -> Step {
        if self.by_step { step } else { self.round.commit_steps(step).end - 1 }
    }

    /// The same for many steps, of which neighbours are mostly in one commit.
    pub(crate) fn move_all(&self, steps: &mut [Step]) {
        if self.by_step {
            return;
        }
        let mut commit = 0..0;
        for step in steps {
            if !commit.contains(step) {
                commit = self.round.commit_steps(*step);
            }
            *step = commit.end - 1;
        }
    }

    /// The same round, for a machine whose output has another grain than its input.
    pub(crate) fn at_grain(self, grain: &Grain) -> Self {
        Self { by_step: grain.is_steps(), ..self }
    }

    /// Whether the step only sets up state, and so must cause no event.
    pub(crate) fn is_silent(&self, step: Step) -> bool {
        self.round.silent == Some(step)
    }
}
