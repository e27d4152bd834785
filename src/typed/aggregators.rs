//! Accumulators, and the aggregators that keep them in each strategy.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Data, Float};
use crate::operators::group::Aggregator;
use crate::operators::state::Bag;
use crate::operators::{ExactSum, Size, add_copies};
use crate::runtime::Diff;

/// An invertible aggregate of your own: one accumulator for each group, from which a retraction subtracts.
///
/// The result must not depend on the order of calls, since workers accumulate apart and then merge.
///
/// ```
/// # use millpond::typed::{Accumulator, Dataflow};
/// #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
/// struct Squares(i64);
///
/// impl Accumulator<i64> for Squares {
///     type Output = i64;
///     fn add(&mut self, value: &i64, copies: i64) {
///         self.0 += value * value * copies;
///     }
///     fn merge(&mut self, other: Self) {
///         self.0 += other.0;
///     }
///     fn result(&self) -> i64 {
///         self.0
///     }
/// }
///
/// let (mut flow, (numbers, squares)) = Dataflow::build(2, |graph| {
///     let (input, numbers) = graph.multiset::<(), i64>();
///     (input, numbers.group_by(|_, _| ()).aggregate::<Squares>().view())
/// })?;
/// numbers.update((), 3, 2);
/// numbers.update((), 4, 1);
/// numbers.update((), 3, -1);
/// flow.commit()?;
/// assert_eq!(squares.get(&()), Some(25));
/// # Ok::<(), millpond::Error>(())
/// ```
pub trait Accumulator<V>: Clone + Default + Send + Sync + Serialize + DeserializeOwned + 'static {
    /// A group's result.
    type Output: Data;

    /// Adds copies of a value, or takes them out if `copies` is negative.
    fn add(&mut self, value: &V, copies: i64);

    /// Adds all that another accumulator holds.
    fn merge(&mut self, other: Self);

    /// The result of a group that is not empty.
    fn result(&self) -> Self::Output;
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct IntSum(i128);

impl Accumulator<i64> for IntSum {
    type Output = i128;

    fn add(&mut self, value: &i64, copies: i64) {
        self.merge(Self(i128::from(*value) * i128::from(copies)));
    }

    fn merge(&mut self, other: Self) {
        self.0 = self.0.wrapping_add(other.0);
    }

    fn result(&self) -> i128 {
        self.0
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Count(i64);

impl<V> Accumulator<V> for Count {
    type Output = i64;

    fn add(&mut self, _: &V, copies: i64) {
        self.0 = add_copies(self.0, copies);
    }

    fn merge(&mut self, other: Self) {
        self.0 = add_copies(self.0, other.0);
    }

    fn result(&self) -> i64 {
        self.0
    }
}

/// An exact sum, or with `AVERAGES` its mean.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct FloatSum<const AVERAGES: bool> {
    sum: ExactSum,
    count: i64,
}

impl<const AVERAGES: bool> Accumulator<Float> for FloatSum<AVERAGES> {
    type Output = Float;

    fn add(&mut self, value: &Float, copies: i64) {
        self.sum.add(value.0, copies);
        self.count = add_copies(self.count, copies);
    }

    fn merge(&mut self, other: Self) {
        self.sum.merge(&other.sum);
        self.count = add_copies(self.count, other.count);
    }

    fn result(&self) -> Float {
        let sum = self.sum.value();
        Float(if AVERAGES { sum / self.count as f64 } else { sum })
    }
}

/// The append-only strategy. It cannot take a value out, so it is only for streams.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Greatest<V>(Option<V>);

impl<V> Default for Greatest<V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<V: Data> Accumulator<V> for Greatest<V> {
    type Output = Option<V>;

    fn add(&mut self, value: &V, _: i64) {
        if self.0.as_ref() < Some(value) {
            self.0 = Some(value.clone());
        }
    }

    fn merge(&mut self, other: Self) {
        self.0 = self.0.take().max(other.0);
    }

    fn result(&self) -> Option<V> {
        self.0.clone()
    }
}

/// Merges accumulators, each with the number of rows in it.
pub(super) struct Merging<V, A>(PhantomData<(V, A)>);

impl<V, A> Default for Merging<V, A> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<V: Data, A: Accumulator<V>> Aggregator for Merging<V, A> {
    type Input = (Diff, A);
    type State = (Diff, A);
    type Output = A::Output;

    fn create(&mut self) -> (Diff, A) {
        (0, A::default())
    }

    fn add(&mut self, state: &mut (Diff, A), input: (Diff, A), _: Diff) {
        self.merge(state, input);
    }

    fn output(&mut self, (rows, accumulator): &mut (Diff, A)) -> Option<A::Output> {
        if *rows == 0 { None } else { Some(accumulator.result()) }
    }

    fn merge(&mut self, (rows, accumulator): &mut (Diff, A), (more_rows, other): (Diff, A)) {
        *rows = add_copies(*rows, more_rows);
        accumulator.merge(other);
    }

    fn destroy(&mut self, _: (Diff, A)) {}

    fn size(&self) -> Size {
        Size::default()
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
    accumulator: A,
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
        Kept { values: Bag::default(), size: Size::default(), accumulator: A::default() }
    }

    fn add(&mut self, group: &mut Self::State, value: V, diff: Diff) {
        let before = group.size;
        group.values.update(value.clone(), diff, (), &mut group.size);
        // A size's rows are the different values, so they tell whether this one has just come or gone.
        let copies = if self.distinct { group.size.rows as Diff - before.rows as Diff } else { diff };
        group.accumulator.add(&value, copies);
        self.size += group.size;
        self.size -= before;
    }

    fn output(&mut self, group: &mut Self::State) -> Option<A::Output> {
        if group.values.is_empty() { None } else { Some(group.accumulator.result()) }
    }

    fn merge(&mut self, group: &mut Self::State, other: Self::State) {
        other.values.for_each(|value, copies| self.add(group, value.clone(), copies));
        self.destroy(other);
    }

    fn destroy(&mut self, group: Self::State) {
        self.size -= group.size;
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
    /// How many different values all groups hold.
    pub(super) values: usize,
}

impl<V: Data, O: Data> Aggregator for Reducing<V, O> {
    type Input = V;
    type State = BTreeMap<V, Diff>;
    type Output = O;

    fn create(&mut self) -> Self::State {
        BTreeMap::new()
    }

    fn add(&mut self, values: &mut Self::State, value: V, diff: Diff) {
        self.values -= values.len();
        let mut entry = match values.entry(value) {
            Entry::Vacant(vacant) => vacant.insert_entry(0),
            Entry::Occupied(occupied) => occupied,
        };
        // Only a window is distinct here, and its events are never retracted.
        *entry.get_mut() = if self.distinct { 1 } else { entry.get() + diff };
        if *entry.get() == 0 {
            entry.remove();
        }
        self.values += values.len();
    }

    fn output(&mut self, values: &mut Self::State) -> Option<O> {
        if values.is_empty() { None } else { Some((self.reducer)(values)) }
    }

    fn merge(&mut self, values: &mut Self::State, other: Self::State) {
        self.values -= other.len();
        for (value, copies) in other {
            self.add(values, value, copies);
        }
    }

    fn destroy(&mut self, values: Self::State) {
        self.values -= values.len();
    }

    fn size(&self) -> Size {
        // The trees are taken to be half full.
        Size { rows: self.values, bytes: self.values * size_of::<(V, Diff)>() * 2 }
    }
}
