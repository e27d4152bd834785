//! An aggregate for each key, whatever its strategy.

use std::any::Any;

use super::{Aggregator, Groups, SaveAggregator};
use crate::operators::{Data, Emitter, Machine, Moment, Save, Size, Updates};
use crate::runtime::Diff;
use crate::spill::Pressure;

/// One row for each group that is not empty.
pub(crate) struct Reduce<K, A: Aggregator> {
    pub(crate) aggregator: A,
    pub(crate) groups: Groups<K, A>,
}

impl<K, A: Aggregator> Reduce<K, A> {
    pub(crate) fn new(aggregator: A) -> Self {
        Self { aggregator, groups: Groups::default() }
    }
}

impl<K: Data, A: Aggregator> Machine for Reduce<K, A> {
    type Input = (K, A::Input);
    type Output = (K, A::Output);

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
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
    fn save(&mut self, save: &mut dyn FnMut(Self::Input, Diff)) {
        self.groups.save(&mut self.aggregator, save);
    }
}
