//! What a stateful operator is to the dataflow that runs it.

use std::any::Any;

use timely::ExchangeData;

use super::{Grain, Size, Update, Updates};
use crate::runtime::{Diff, Round, Step};

/// Updates are passed on in containers of this many, which fit in the processor's cache.
const CONTAINER_UPDATES: usize = 8192;

/// How many containers a machine may emit before it pauses, however little input it has.
const LEAST_ALLOWANCE: usize = 16;

/// The state of an operator on one worker.
pub(crate) trait Machine: 'static {
    type Input: ExchangeData + Clone;
    type Output: Clone + 'static;

    fn begin_round(&mut self, _moment: Moment<'_>) {}

    /// Takes some of a round's updates: whole steps, in order, after those of any earlier call.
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

    /// How many rows one update stands for, in the statistics.
    fn rows_in(_input: &Self::Input) -> usize {
        1
    }

    fn rows_out(_output: &Self::Output) -> usize {
        1
    }

    /// Visits each key with the number of rows that stand behind it, in a machine that has groups.
    fn visit_groups(&self, _visit: &mut dyn FnMut(&dyn Any, usize)) {}
}

/// A machine whose state can go into a checkpoint.
pub(crate) trait Save: Machine {
    /// Gives a compacted input: updates that, applied in one silent step, rebuild the state on any number of workers.
    fn save(&self, save: &mut dyn FnMut(Self::Input, Diff));
}

/// The round that a machine is in, and how finely it tells steps apart.
#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    pub(crate) round: &'a Round,
    pub(super) by_step: bool,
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

/// Collects a machine's output, and sends it on a container at a time.
pub(crate) struct Emitter<D> {
    open: Vec<Update<D>>,
    send: Box<dyn FnMut(Vec<Update<D>>)>,
    /// How many more containers may pile up before the operators downstream get a turn.
    allowance: usize,
}

impl<D> Emitter<D> {
    pub(super) fn new(send: Box<dyn FnMut(Vec<Update<D>>)>) -> Self {
        Self { open: Vec::new(), send, allowance: 0 }
    }

    /// The allowance grows with the input, because a machine hashes what is left of that after every pause.
    pub(super) fn allow_for(&mut self, input_updates: usize) {
        self.allowance = LEAST_ALLOWANCE + 2 * input_updates / CONTAINER_UPDATES;
    }

    /// Whether the machine should pause, so that the operators downstream can take what it has emitted.
    #[inline(always)]
    pub(crate) fn is_backed_up(&self) -> bool {
        self.allowance == 0
    }

    #[inline(always)]
    pub(crate) fn emit(&mut self, data: D, step: Step, diff: Diff) {
        if self.open.len() == CONTAINER_UPDATES {
            self.flush(CONTAINER_UPDATES);
        }
        self.open.push((data, step, diff));
    }

    /// For data that stands for many rows, and is a container by itself.
    pub(crate) fn emit_alone(&mut self, data: D, step: Step) {
        self.emit(data, step, 1);
        self.flush(0);
    }

    /// Sends the open container on, if it holds anything, and opens one with this capacity.
    #[cold]
    pub(super) fn flush(&mut self, next_capacity: usize) {
        if !self.open.is_empty() {
            self.allowance = self.allowance.saturating_sub(1);
            let container = std::mem::replace(&mut self.open, Vec::with_capacity(next_capacity));
            (self.send)(container);
        }
    }
}
