//! An aggregate for each key, whatever its strategy.

use std::any::Any;

use timely::ExchangeData;

use crate::operators::state::{KeyMap, heap_bytes};
use crate::operators::{Data, Emitter, Machine, Moment, Save, Size, Updates};
use crate::runtime::{Diff, Step};

/// How a group's state is made, changed and read. The three strategies differ only in this.
pub(crate) trait Aggregator: 'static {
    type Input: ExchangeData + Clone;
    type State;
    type Output: Clone + Eq + 'static;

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
}

/// An aggregator whose states can go into a checkpoint.
pub(crate) trait SaveAggregator: Aggregator {
    /// Gives inputs that add up to the state.
    fn save(&self, state: &Self::State, save: &mut dyn FnMut(Self::Input, Diff));

    /// An input that makes a new state give `output`, for a window whose working state is gone.
    fn save_output(&self, output: &Self::Output) -> Self::Input;
}

/// Each group's state and the result that it last showed.
pub(crate) struct Groups<K, A: Aggregator> {
    groups: KeyMap<K, Group<A>>,
    /// The entries that have changed since they were last shown.
    touched: Vec<usize>,
    /// What the shown results own.
    shown_bytes: usize,
}

struct Group<A: Aggregator> {
    state: A::State,
    shown: Option<A::Output>,
    is_touched: bool,
}

impl<K, A: Aggregator> Default for Groups<K, A> {
    fn default() -> Self {
        Self { groups: KeyMap::default(), touched: Vec::new(), shown_bytes: 0 }
    }
}

impl<K: Data, A: Aggregator> Groups<K, A> {
    #[inline]
    fn add_hashed(&mut self, aggregator: &mut A, hash: u32, (key, input): (K, A::Input), diff: Diff) {
        let create = || Group { state: aggregator.create(), shown: None, is_touched: false };
        let entry = self.groups.find_or_insert(hash, key, create);
        let group = &mut self.groups[entry];
        aggregator.add(&mut group.state, input, diff);
        if !group.is_touched {
            group.is_touched = true;
            self.touched.push(entry);
        }
    }

    pub(crate) fn add(&mut self, aggregator: &mut A, update: (K, A::Input), diff: Diff) {
        self.add_hashed(aggregator, self.groups.hash(&update.0), update, diff);
    }

    pub(crate) fn is_touched(&self) -> bool {
        !self.touched.is_empty()
    }

    /// Emits the changes of the groups touched since the last call, and forgets those that emptied.
    pub(crate) fn show(&mut self, aggregator: &mut A, step: Step, output: &mut Emitter<(K, A::Output)>) {
        // Only the groups that have emptied stay in the list, which saves a second one.
        self.touched.retain(|&entry| {
            let (key, group) = self.groups.entry_mut(entry);
            let new = aggregator.output(&mut group.state);
            if new != group.shown {
                if let Some(new) = &new {
                    self.shown_bytes += heap_bytes(new);
                    output.emit((key.clone(), new.clone()), step, 1);
                }
                if let Some(old) = std::mem::replace(&mut group.shown, new) {
                    self.shown_bytes -= heap_bytes(&old);
                    output.emit((key.clone(), old), step, -1);
                }
            }
            group.is_touched = false;
            group.shown.is_none()
        });
        // From the last, because a removal moves the last entry.
        self.touched.sort_unstable();
        while let Some(emptied) = self.touched.pop() {
            let (_, group) = self.groups.remove(emptied);
            aggregator.destroy(group.state);
        }
    }

    /// Frees every group, and gives its last result.
    pub(crate) fn close(self, aggregator: &mut A) -> Vec<(K, A::Output)> {
        let last_result = |(key, mut group): (K, Group<A>)| {
            let result = if group.is_touched { aggregator.output(&mut group.state) } else { group.shown };
            aggregator.destroy(group.state);
            Some((key, result?))
        };
        self.groups.into_entries().filter_map(last_result).collect()
    }

    /// Without what the aggregator counts.
    pub(crate) fn size(&self) -> Size {
        let touched_bytes = self.touched.capacity() * size_of::<usize>();
        Size { rows: self.groups.len(), bytes: self.groups.bytes() + self.shown_bytes + touched_bytes }
    }

    pub(crate) fn states(&self) -> impl Iterator<Item = (&K, &A::State)> {
        self.groups.entries().map(|(key, group)| (key, &group.state))
    }
}

impl<K: Data, A: SaveAggregator> Groups<K, A> {
    pub(crate) fn save(&self, aggregator: &A, save: &mut dyn FnMut((K, A::Input), Diff)) {
        for (key, state) in self.states() {
            aggregator.save(state, &mut |input, diff| save((key.clone(), input), diff));
        }
    }
}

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
        let hashes = self.groups.groups.hashes(updates.as_slice().iter().map(|((key, _), ..)| key));
        let mut current = updates.as_slice().first().map_or(0, |update| update.1);
        for (index, (update, step, diff)) in updates.enumerate() {
            if step != current {
                self.groups.show(&mut self.aggregator, current, output);
                current = step;
            }
            let hash = self.groups.groups.fetch(&hashes, index);
            if let Some(upcoming) = self.groups.groups.upcoming(&hashes, index) {
                self.aggregator.fetch(&upcoming.state);
            }
            self.groups.add_hashed(&mut self.aggregator, hash, update, diff);
        }
        self.groups.show(&mut self.aggregator, current, output);
    }

    fn size(&self) -> Size {
        [self.groups.size(), self.aggregator.size()].into_iter().sum()
    }

    fn visit_groups(&self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        for (key, state) in self.groups.states() {
            visit(key, self.aggregator.rows(state));
        }
    }
}

impl<K: Data, A: SaveAggregator> Save for Reduce<K, A> {
    fn save(&self, save: &mut dyn FnMut(Self::Input, Diff)) {
        self.groups.save(&self.aggregator, save);
    }
}
