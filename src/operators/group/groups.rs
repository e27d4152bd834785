//! Each group's state, and the result that it last showed.

use super::aggregator::{Aggregator, SaveAggregator, state_of};
use crate::operators::state::{Freezer, MOST_FROZEN_ROWS, SpillMap, heap_bytes};
use crate::operators::{Data, Emitter, Recorder, Size};
use crate::runtime::{Diff, Step};
use crate::spill::{Account, Pressure, decode, encode_into};

/// Saving a group with more values than this at once would hold up the commits.
const MOST_SAVED_VALUES: usize = 1 << 16;

pub(crate) struct Groups<K, A: Aggregator> {
    groups: SpillMap<K, Group<A>>,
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

/// A group as it is frozen: inputs that add up to its state, and what it shows.
pub(crate) type FrozenGroup<A> = (Vec<(<A as Aggregator>::Input, Diff)>, Option<<A as Aggregator>::Output>);

/// Inputs with their keys and diffs.
pub(crate) type Inputs<K, A> = Vec<((K, <A as Aggregator>::Input), Diff)>;

struct GroupFreezer<'a, A> {
    aggregator: &'a mut A,
    shown_bytes: &'a mut usize,
}

impl<K, A: Aggregator> Default for Groups<K, A> {
    fn default() -> Self {
        Self { groups: SpillMap::default(), touched: Vec::new(), shown_bytes: 0 }
    }
}

impl<K: Data, A: Aggregator> Groups<K, A> {
    fn with_freezer<'a>(&'a mut self, aggregator: &'a mut A) -> (&'a mut SpillMap<K, Group<A>>, GroupFreezer<'a, A>) {
        (&mut self.groups, GroupFreezer { aggregator, shown_bytes: &mut self.shown_bytes })
    }

    /// As [`SpillMap::thaw`]. Keys must pass through it before they are added to.
    pub(crate) fn thaw<'a>(&mut self, aggregator: &mut A, keys: impl Iterator<Item = &'a K>) -> Vec<u32> {
        let (groups, mut freezer) = self.with_freezer(aggregator);
        groups.thaw(keys, &mut freezer)
    }

    /// As `KeyMap::fetch`.
    #[inline(always)]
    pub(crate) fn fetch(&self, aggregator: &A, hashes: &[u32], index: usize) -> u32 {
        let hash = self.groups.fetch(hashes, index);
        if let Some(upcoming) = self.groups.upcoming(hashes, index) {
            aggregator.fetch(&upcoming.state);
        }
        hash
    }

    #[inline]
    pub(crate) fn add_hashed(&mut self, aggregator: &mut A, hash: u32, (key, input): (K, A::Input), diff: Diff) {
        let create = || Group { state: aggregator.create(), shown: None, is_touched: false };
        let entry = self.groups.find_or_insert(hash, key, create);
        let group = &mut self.groups[entry];
        aggregator.add(&mut group.state, input, diff);
        if !group.is_touched {
            group.is_touched = true;
            self.touched.push(entry);
        }
        let (groups, mut freezer) = self.with_freezer(aggregator);
        groups.relieve(&mut freezer);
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
    pub(crate) fn close(mut self, aggregator: &mut A, mut give: impl FnMut((K, A::Output))) {
        let (groups, mut freezer) = self.with_freezer(aggregator);
        groups.take_all(&mut freezer, |key, mut group, freezer| {
            let shown = if group.is_touched { None } else { group.shown.clone() };
            if let Some(result) = shown.or_else(|| freezer.aggregator.output(&mut group.state)) {
                give((key, result));
            }
            freezer.discard(group);
        });
    }

    /// Without what the aggregator counts.
    pub(crate) fn size(&self) -> Size {
        let bytes = self.shown_bytes + self.touched.capacity() * size_of::<usize>();
        [self.groups.size(), Size { rows: self.groups.total_len(), bytes }].into_iter().sum()
    }

    pub(crate) fn for_each(&mut self, aggregator: &mut A, mut visit: impl FnMut(&K, &A::State, &A)) {
        let (groups, mut freezer) = self.with_freezer(aggregator);
        groups.for_each(&mut freezer, |key, group, freezer| visit(key, &group.state, freezer.aggregator));
    }

    /// Those that are in memory.
    pub(crate) fn states_mut(&mut self) -> impl Iterator<Item = &mut A::State> {
        self.groups.entries_mut().map(|(_, group)| &mut group.state)
    }

    /// For the only groups of their aggregator, when none is touched.
    pub(crate) fn spill(&mut self, aggregator: &mut A, pressure: Pressure<'_>) {
        let (groups, mut freezer) = self.with_freezer(aggregator);
        if groups.spill(pressure, &mut freezer) {
            self.touched = Vec::new();
            aggregator.shrink(self.states_mut().collect());
        }
    }
}

/// For the groups of one window, which are themselves the value of a key.
impl<K: Data, A: Aggregator> Groups<K, A> {
    pub(crate) fn has_spilled(&self) -> bool {
        self.groups.has_spilled()
    }

    /// As [`Freezer::spill_if_large`]. Groups may be touched only if they are not shown before they close.
    pub(crate) fn spill_if_large(&mut self, aggregator: &mut A, account: &Account) -> bool {
        let is_large = self.has_spilled()
            || self.groups.len() > MOST_FROZEN_ROWS
            || self.states_mut().any(|state| aggregator.stays(state, account));
        if is_large {
            self.touched = Vec::new();
            self.groups.entries_mut().for_each(|(_, group)| group.is_touched = false);
            let (groups, mut freezer) = self.with_freezer(aggregator);
            groups.freeze(account, &mut freezer);
        }
        is_large
    }

    pub(crate) fn spill_frozen(&mut self, pressure: Pressure<'_>) {
        self.groups.spill_frozen(pressure);
    }

    /// For ones that are not large.
    pub(crate) fn frozen(&self, aggregator: &A) -> Vec<(K, FrozenGroup<A>)> {
        self.groups.entries().map(|(key, group)| (key.clone(), group.frozen(aggregator))).collect()
    }

    pub(crate) fn of_frozen(frozen: Vec<(K, FrozenGroup<A>)>, aggregator: &mut A) -> Self {
        let mut new = Self::default();
        let (groups, mut freezer) = new.with_freezer(aggregator);
        for (key, group) in frozen {
            let hash = groups.hash(&key);
            groups.insert(hash, key, freezer.group_of(group));
        }
        new
    }

    pub(crate) fn discard(mut self, aggregator: &mut A) {
        self.groups.drain().for_each(|(_, group)| aggregator.destroy(group.state));
    }
}

impl<K: Data, A: SaveAggregator> Groups<K, A> {
    pub(crate) fn save(&mut self, aggregator: &mut A, save: &mut dyn FnMut((K, A::Input), Diff)) {
        self.for_each(aggregator, |key, state, aggregator| {
            aggregator.save(state, &mut |input, diff| save((key.clone(), input), diff));
        });
    }

    /// Records what some inputs have made of their groups.
    ///
    /// A group is mostly saved anew. For one that holds many values the inputs are saved instead, but for often enough
    /// that they never pile up.
    pub(crate) fn record(
        &mut self,
        aggregator: &mut A,
        mut inputs: Inputs<K, A>,
        recorder: &mut Recorder<(K, A::Input), K>,
    ) {
        inputs.retain(|((_, input), _)| aggregator.is_saved(input));
        inputs.sort_unstable_by(|((a, _), _), ((b, _), _)| a.cmp(b));
        let by_key = || inputs.chunk_by(|((a, _), _), ((b, _), _)| a == b).map(|of_key| (&of_key[0].0.0, of_key));
        let hashes = self.thaw(aggregator, by_key().map(|(key, _)| key));
        for ((key, inputs), hash) in by_key().zip(hashes) {
            let state = self.groups.find(hash, key).map(|entry| &self.groups[entry].state);
            let values = state.map_or(0, |state| aggregator.values(state));
            if values > MOST_SAVED_VALUES || fastrand::usize(..=values) > inputs.len() {
                inputs.iter().for_each(|(input, diff)| recorder.add(|| input.clone(), *diff));
                continue;
            }
            recorder.forget(|| key.clone());
            if let Some(state) = state {
                aggregator.save(state, &mut |input, diff| recorder.add(|| (key.clone(), input), diff));
            }
        }
    }
}

impl<A: Aggregator> Group<A> {
    fn frozen(&self, aggregator: &A) -> FrozenGroup<A> {
        (aggregator.inputs(&self.state), self.shown.clone())
    }
}

impl<A: Aggregator> GroupFreezer<'_, A> {
    fn group_of(&mut self, (inputs, shown): FrozenGroup<A>) -> Group<A> {
        *self.shown_bytes += shown.as_ref().map_or(0, heap_bytes);
        Group { state: state_of(self.aggregator, inputs), shown, is_touched: false }
    }
}

impl<A: Aggregator> Freezer<Group<A>> for GroupFreezer<'_, A> {
    fn spill_if_large(&mut self, group: &mut Group<A>, account: &Account) -> bool {
        self.aggregator.stays(&mut group.state, account)
    }

    fn freeze(&mut self, group: &Group<A>, bytes: &mut Vec<u8>) {
        encode_into(&group.frozen(self.aggregator), bytes);
    }

    fn thaw(&mut self, bytes: &[u8]) -> Group<A> {
        self.group_of(decode(bytes))
    }

    fn discard(&mut self, group: Group<A>) {
        *self.shown_bytes -= group.shown.as_ref().map_or(0, heap_bytes);
        self.aggregator.destroy(group.state);
    }

    fn rows(&self) -> usize {
        self.aggregator.size().rows
    }
}
