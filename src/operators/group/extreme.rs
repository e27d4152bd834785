//! `MIN` and `MAX` of values that can be retracted.

use std::marker::PhantomData;

use super::{Aggregator, SaveAggregator};
use crate::operators::state::Extremes;
use crate::operators::{Data, Size, add_copies};
use crate::runtime::Diff;
use crate::spill::Account;

/// The greatest of a group's live values: the multiset strategy for `MAX`, and for `MIN` over a reversed order.
///
/// A greatest value is the greatest of those of any parts. So the values of a group can be spread over all workers,
/// with a second stage that sees one from each, and a hot key leaves no worker idle.
pub(crate) struct Extreme<V> {
    size: Size,
    values: PhantomData<V>,
}

impl<V> Default for Extreme<V> {
    fn default() -> Self {
        Self { size: Size::default(), values: PhantomData }
    }
}

/// A group's live values, and how many there are.
pub(crate) struct Live<V> {
    values: Extremes<V>,
    count: Diff,
}

impl<V: Data> Live<V> {
    #[inline]
    fn size(&self) -> Size {
        Size { rows: self.count.max(0) as usize, bytes: self.values.bytes() }
    }
}

impl<V: Data> Aggregator for Extreme<V> {
    type Input = V;
    type State = Live<V>;
    type Output = V;

    fn create(&mut self) -> Live<V> {
        Live { values: Extremes::default(), count: 0 }
    }

    #[inline]
    fn add(&mut self, live: &mut Live<V>, value: V, diff: Diff) {
        self.size -= live.size();
        live.count = add_copies(live.count, diff);
        live.values.update(value, diff);
        self.size += live.size();
    }

    fn output(&mut self, live: &mut Live<V>) -> Option<V> {
        self.size -= live.size();
        let greatest = live.values.greatest().cloned();
        self.size += live.size();
        greatest
    }

    fn merge(&mut self, live: &mut Live<V>, other: Live<V>) {
        for (value, diff) in other.values.updates() {
            self.add(live, value, diff);
        }
        self.destroy(other);
    }

    fn destroy(&mut self, live: Live<V>) {
        self.size -= live.size();
    }

    fn rows(&self, live: &Live<V>) -> usize {
        live.size().rows
    }

    fn size(&self) -> Size {
        self.size
    }

    fn stays(&mut self, live: &mut Live<V>, account: &Account) -> bool {
        let is_large = live.values.is_large();
        if is_large {
            self.size -= live.size();
            live.values.spill(account);
            self.size += live.size();
        }
        is_large
    }

    fn inputs(&self, live: &Live<V>) -> Vec<(V, Diff)> {
        live.values.updates().collect()
    }
}

impl<V: Data> SaveAggregator for Extreme<V> {
    fn save(&self, live: &Live<V>, save: &mut dyn FnMut(V, Diff)) {
        for (value, diff) in live.values.updates() {
            save(value, diff);
        }
    }

    fn values(&self, live: &Live<V>) -> usize {
        live.values.len()
    }

    fn save_output(greatest: &V) -> V {
        greatest.clone()
    }
}
