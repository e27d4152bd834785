//! The trait that every aggregate implements, and the states of one call for many groups.

use crate::expr::Outcome;
use crate::operators::Size;
use crate::operators::state::{MOST_FROZEN_ROWS, prefetch_all};
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{Column, Row, RowReader, RowWriter};

/// States can be most of a view's memory, so their vector grows by only a quarter at a time.
const GROWTH_DIVISOR: usize = 4;
const MIN_GROWTH: usize = 4;

/// One aggregate function, for one call's types. No result may depend on the order of `add`s and `merge`s.
pub(super) trait Fold: Sized + 'static {
    type State: Default;

    /// Reads exactly one row's inputs. Within a step, a retraction may come before its insertion.
    fn add(&self, state: &mut Self::State, inputs: &mut RowReader<'_>, diff: Diff);

    /// Adds each row of `inputs` to the state that `groups` names.
    fn add_columns(&self, states: &mut [Self::State], groups: &[u32], inputs: &[Column], diffs: &[Diff]) {
        add_packed(self, states, groups, inputs, diffs);
    }

    fn save(&self, state: &Self::State, writer: &mut RowWriter);

    /// Reads exactly what `save` wrote.
    fn merge(&self, state: &mut Self::State, saved: &mut RowReader<'_>);

    /// Writes one value, or nothing if it fails.
    fn result(&self, state: &mut Self::State, writer: &mut RowWriter) -> Outcome<()>;

    /// The values that the state holds and the bytes that it owns, without a scan.
    fn size(&self, _state: &Self::State) -> Size {
        Size::default()
    }

    /// Writes out what it can of a state that holds many values.
    fn spill(&self, _state: &mut Self::State, _account: &Account) {}

    fn accumulators(self) -> Box<dyn Accumulators> {
        Box::new(States { fold: self, states: Vec::new(), owned: Size::default() })
    }
}

/// Folds columns by way of packed rows, for types that have no loop of their own.
pub(super) fn add_packed<F: Fold>(
    fold: &F,
    states: &mut [F::State],
    groups: &[u32],
    inputs: &[Column],
    diffs: &[Diff],
) {
    let mut writer = RowWriter::default();
    for (row, (&group, &diff)) in groups.iter().zip(diffs).enumerate() {
        fold.add(&mut states[group as usize], &mut writer.pack(inputs, row).reader(), diff);
    }
}

/// The states of one call for many groups, which are known by number.
pub(crate) trait Accumulators {
    /// Makes room for one more group.
    fn push(&mut self);

    /// Empties a group, so that its number can be used again.
    fn reset(&mut self, group: usize);

    /// Keeps only these groups, each with its position among them as its number.
    fn retain(&mut self, groups: &[usize]);

    /// How many values a group holds.
    fn values(&self, group: usize) -> usize;

    /// Writes out what it can of a group that holds many values, and gives whether it is one.
    fn spill_if_large(&mut self, group: usize, account: &Account) -> bool;

    /// Starts to load a group's state.
    fn fetch(&self, group: usize);

    fn add(&mut self, group: usize, inputs: &mut RowReader<'_>, diff: Diff);

    /// Replaces all groups by `count` new ones, made of these rows.
    fn fold_columns(&mut self, count: usize, groups: &[u32], inputs: &[Column], diffs: &[Diff]);

    fn save(&self, group: usize, writer: &mut RowWriter);

    fn merge(&mut self, group: usize, saved: &mut RowReader<'_>);

    /// Writes one value, or nothing if it fails.
    fn result(&mut self, group: usize, writer: &mut RowWriter) -> Outcome<()>;

    fn size(&self) -> Size;
}

struct States<F: Fold> {
    fold: F,
    states: Vec<F::State>,
    /// The sum of what the states own, kept current so that it needs no scan.
    owned: Size,
}

impl<F: Fold> States<F> {
    #[inline]
    fn change<T>(&mut self, group: usize, change: impl FnOnce(&F, &mut F::State) -> T) -> T {
        let state = &mut self.states[group];
        self.owned -= self.fold.size(state);
        let result = change(&self.fold, state);
        self.owned += self.fold.size(state);
        result
    }
}

impl<F: Fold> Accumulators for States<F> {
    fn push(&mut self) {
        if self.states.len() == self.states.capacity() {
            self.states.reserve_exact((self.states.len() / GROWTH_DIVISOR).max(MIN_GROWTH));
        }
        self.states.push(F::State::default());
        self.owned += self.fold.size(&self.states[self.states.len() - 1]);
    }

    fn reset(&mut self, group: usize) {
        self.change(group, |_, state| *state = F::State::default());
    }

    fn retain(&mut self, groups: &[usize]) {
        self.states = groups.iter().map(|&group| std::mem::take(&mut self.states[group])).collect();
        self.owned = self.states.iter().map(|state| self.fold.size(state)).sum();
    }

    fn values(&self, group: usize) -> usize {
        self.fold.size(&self.states[group]).rows
    }

    fn spill_if_large(&mut self, group: usize, account: &Account) -> bool {
        let is_large = self.values(group) > MOST_FROZEN_ROWS;
        if is_large {
            self.change(group, |fold, state| fold.spill(state, account));
        }
        is_large
    }

    fn fetch(&self, group: usize) {
        prefetch_all(&self.states[group..=group]);
    }

    fn add(&mut self, group: usize, inputs: &mut RowReader<'_>, diff: Diff) {
        self.change(group, |fold, state| fold.add(state, inputs, diff));
    }

    fn fold_columns(&mut self, count: usize, groups: &[u32], inputs: &[Column], diffs: &[Diff]) {
        self.states.clear();
        self.states.resize_with(count, F::State::default);
        self.fold.add_columns(&mut self.states, groups, inputs, diffs);
        self.owned = self.states.iter().map(|state| self.fold.size(state)).sum();
    }

    fn save(&self, group: usize, writer: &mut RowWriter) {
        self.fold.save(&self.states[group], writer);
    }

    fn merge(&mut self, group: usize, saved: &mut RowReader<'_>) {
        self.change(group, |fold, state| fold.merge(state, saved));
    }

    fn result(&mut self, group: usize, writer: &mut RowWriter) -> Outcome<()> {
        self.change(group, |fold, state| fold.result(state, writer))
    }

    fn size(&self) -> Size {
        Size { rows: self.owned.rows, bytes: self.owned.bytes + self.states.capacity() * size_of::<F::State>() }
    }
}

/// Reads one packed value. `None` if it is NULL.
#[inline]
pub(super) fn read_present<'a>(inputs: &mut RowReader<'a>) -> Option<&'a [u8]> {
    let is_null = inputs.is_null();
    let value = inputs.packed();
    if is_null { None } else { Some(value) }
}

/// Saves a multiset: each count and its row, and then NULL.
pub(super) fn save_counted<'a>(entries: impl Iterator<Item = (&'a Row, Diff)>, writer: &mut RowWriter) {
    for (row, copies) in entries {
        save_one(row, copies, writer);
    }
    writer.null();
}

pub(super) fn save_one(row: &Row, copies: Diff, writer: &mut RowWriter) {
    writer.int(copies);
    writer.packed(row.bytes());
}

/// Adds to a state the rows that [`save_counted`] wrote.
pub(super) fn merge_counted<F: Fold>(fold: &F, state: &mut F::State, saved: &mut RowReader<'_>) {
    while let Some(copies) = saved.int() {
        fold.add(state, saved, copies);
    }
}

/// Calls `add` with the state, the value and the diff of each row that is not NULL.
#[inline]
pub(super) fn for_each_present<S, T: Copy>(
    states: &mut [S],
    groups: &[u32],
    (values, nulls): (&[T], &[bool]),
    diffs: &[Diff],
    mut add: impl FnMut(&mut S, T, Diff),
) {
    for (row, ((&group, &value), &diff)) in groups.iter().zip(values).zip(diffs).enumerate() {
        if nulls.get(row) != Some(&true) {
            add(&mut states[group as usize], value, diff);
        }
    }
}
