//! An aggregate for each key, whatever its strategy.

use std::any::Any;

use super::{Aggregator, Groups, Inputs, SaveAggregator};
use crate::operators::{Data, Emitter, MOST_PENDING, Machine, Moment, Recorder, Save, Size, Updates};
use crate::runtime::Diff;
use crate::spill::Pressure;

/// One row for each group that is not empty.
pub(crate) struct Reduce<K, A: Aggregator> {
    pub(crate) aggregator: A,
    pub(crate) groups: Groups<K, A>,
    recorder: Recorder<(K, A::Input), K>,
    unrecorded: Inputs<K, A>,
}

impl<K, A: Aggregator> Reduce<K, A> {
    pub(crate) fn new(aggregator: A) -> Self {
        Self { aggregator, groups: Groups::default(), recorder: Recorder::default(), unrecorded: Vec::new() }
    }
}

impl<K: Data, A: Aggregator> Machine for Reduce<K, A> {
    type Input = (K, A::Input);
    type Output = (K, A::Output);

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
        if self.recorder.is_on() {
            self.unrecorded.extend(updates.as_slice().iter().map(|(input, _, diff)| (input.clone(), *diff)));
        }
        let hashes = self.groups.thaw(&mut self.aggregator, updates.as_slice().iter().map(|((key, _), ..)| key));
        let mut current = updates.as_slice().first().map_or(0, |update| update.1);
        for (index, (update, step, diff)) in updates.enumerate() {
            if step != current {
                self.groups.show(&mut self.aggregator, current, output);
                current = step;
            }
            let hash = self.groups.fetch(&self.aggregator, &hashes, index);
            self.groups.add_hashed(&mut self.aggregator, hash, update, diff);
        }
        self.groups.show(&mut self.aggregator, current, output);
    }

    fn size(&self) -> Size {
        [self.groups.size(), self.aggregator.size()].into_iter().sum()
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.groups.spill(&mut self.aggregator, pressure);
    }

    fn visit_groups(&mut self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        self.groups.for_each(&mut self.aggregator, |key, state, aggregator| visit(key, aggregator.rows(state)));
    }
}

impl<K: Data, A: SaveAggregator> Save for Reduce<K, A> {
    type Slot = K;

    fn save(&mut self, save: &mut dyn FnMut(Self::Input, Diff)) {
        self.groups.save(&mut self.aggregator, save);
    }

    fn record_to(&mut self, recorder: Recorder<Self::Input, Self::Slot>) {
        self.recorder = recorder;
    }

    fn record_pending(&mut self, all: bool) {
        if all || self.unrecorded.len() >= MOST_PENDING {
            self.groups.record(&mut self.aggregator, std::mem::take(&mut self.unrecorded), &mut self.recorder);
        }
    }
}
