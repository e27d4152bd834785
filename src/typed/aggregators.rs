//! The aggregators that keep a group's state, in each strategy.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;

use super::{Accumulator, Data};
use crate::operators::group::Aggregator;
use crate::operators::state::{Bag, heap_bytes};
use crate::operators::{Size, add_copies};
use crate::runtime::Diff;

/// An accumulator, with what it owned when it was last weighed.
#[derive(Default)]
pub(super) struct Weighed<A> {
    accumulator: A,
    bytes: u32,
    changes_since: u32,
}

impl<A: Serialize + 'static> Weighed<A> {
    /// Weighing takes a pass over it, so a large one is weighed only after as many changes as pay for that.
    const BYTES_FOR_A_CHANGE: u32 = 64;

    /// Keeps the `total` of all accumulators current.
    fn change(&mut self, total: &mut Size, change: impl FnOnce(&mut A)) {
        change(&mut self.accumulator);
        if !std::mem::needs_drop::<A>() {
            return;
        }
        self.changes_since += 1;
        if self.changes_since >= self.bytes / Self::BYTES_FOR_A_CHANGE {
            *total -= self.size();
            self.bytes = heap_bytes(&self.accumulator).try_into().unwrap_or(u32::MAX);
            self.changes_since = 0;
            *total += self.size();
        }
    }

    fn size(&self) -> Size {
        Size { rows: 0, bytes: self.bytes as usize }
    }
}

/// Merges accumulators, each with the number of rows in it.
pub(super) struct Merging<V, A> {
    size: Size,
    types: PhantomData<(V, A)>,
}

impl<V, A> Default for Merging<V, A> {
    fn default() -> Self {
        Self { size: Size::default(), types: PhantomData }
    }
}

impl<V: Data, A: Accumulator<V>> Aggregator for Merging<V, A> {
    type Input = (Diff, A);
    type State = (Diff, Weighed<A>);
    type Output = A::Output;

    fn create(&mut self) -> Self::State {
        (0, Weighed::default())
    }

    fn add(&mut self, (rows, own): &mut Self::State, (more_rows, other): (Diff, A), _: Diff) {
        *rows = add_copies(*rows, more_rows);
        own.change(&mut self.size, |accumulator| accumulator.merge(other));
    }

    fn output(&mut self, (rows, own): &mut Self::State) -> Option<A::Output> {
        if *rows == 0 { None } else { Some(own.accumulator.result()) }
    }

    fn merge(&mut self, state: &mut Self::State, (rows, other): Self::State) {
        self.size -= other.size();
        self.add(state, (rows, other.accumulator), 1);
    }

    fn destroy(&mut self, (_, own): Self::State) {
        self.size -= own.size();
    }

    fn size(&self) -> Size {
        self.size
    }
}

/// Keeps the live values beside an accumulator, which with `distinct` sees each of them once.
pub(super) struct Keeping<V, A> {
    distinct: bool,
    size: Size,
    types: PhantomData<(V, A)>,
}

/// One group of [`Keeping`].
pub(super) struct Kept<V, A> {
    values: Bag<V>,
    size: Size,
    folded: Weighed<A>,
}

impl<V, A> Keeping<V, A> {
    pub(super) fn new(distinct: bool) -> Self {
        Self { distinct, size: Size::default(), types: PhantomData }
    }
}

impl<V: Data, A: Accumulator<V>> Aggregator for Keeping<V, A> {
    type Input = V;
    type State = Kept<V, A>;
    type Output = A::Output;

    fn create(&mut self) -> Self::State {
        Kept { values: Bag::default(), size: Size::default(), folded: Weighed::default() }
    }

    fn add(&mut self, group: &mut Self::State, value: V, diff: Diff) {
        let before = group.size;
        group.values.update(value.clone(), diff, (), &mut group.size);
        // A size's rows are the different values, so they tell whether this one has just come or gone.
        let copies = if self.distinct { group.size.rows as Diff - before.rows as Diff } else { diff };
        group.folded.change(&mut self.size, |accumulator| accumulator.add(&value, copies));
        self.size += group.size;
        self.size -= before;
    }

    fn output(&mut self, group: &mut Self::State) -> Option<A::Output> {
        if group.values.is_empty() { None } else { Some(group.folded.accumulator.result()) }
    }

    fn merge(&mut self, group: &mut Self::State, other: Self::State) {
        other.values.for_each(|value, copies| self.add(group, value.clone(), copies));
        self.destroy(other);
    }

    fn destroy(&mut self, group: Self::State) {
        self.size -= group.size;
        self.size -= group.folded.size();
    }

    fn size(&self) -> Size {
        self.size
    }
}

/// A function of a group's sorted live values.
pub(super) type Reducer<V, O> = Arc<dyn Fn(&BTreeMap<V, i64>) -> O + Send + Sync>;

/// Keeps the live values in order, and asks a function for the result. With `distinct`, it sees one copy of each.
pub(super) struct Reducing<V, O> {
    pub(super) reducer: Reducer<V, O>,
    pub(super) distinct: bool,
    /// That of the different values of all groups.
    pub(super) size: Size,
}

/// The trees are taken to be half full.
fn size_in_tree<V: Data>(value: &V) -> Size {
    Size { rows: 1, bytes: size_of::<(V, Diff)>() * 2 + heap_bytes(value) }
}

impl<V: Data, O: Data> Aggregator for Reducing<V, O> {
    type Input = V;
    type State = BTreeMap<V, Diff>;
    type Output = O;

    fn create(&mut self) -> Self::State {
        BTreeMap::new()
    }

    fn add(&mut self, values: &mut Self::State, value: V, diff: Diff) {
        let mut entry = match values.entry(value) {
            Entry::Vacant(vacant) => {
                self.size += size_in_tree(vacant.key());
                vacant.insert_entry(0)
            }
            Entry::Occupied(occupied) => occupied,
        };
        // Only a window is distinct here, and its events are never retracted.
        *entry.get_mut() = if self.distinct { 1 } else { add_copies(*entry.get(), diff) };
        if *entry.get() == 0 {
            self.size -= size_in_tree(&entry.remove_entry().0);
        }
    }

    fn output(&mut self, values: &mut Self::State) -> Option<O> {
        if values.is_empty() { None } else { Some((self.reducer)(values)) }
    }

    fn merge(&mut self, values: &mut Self::State, other: Self::State) {
        for (value, copies) in other {
            self.size -= size_in_tree(&value);
            self.add(values, value, copies);
        }
    }

    fn destroy(&mut self, values: Self::State) {
        self.size -= values.keys().map(size_in_tree).sum();
    }

    fn size(&self) -> Size {
        self.size
    }
}
