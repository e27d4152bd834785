//! Invertible aggregates: the trait, and those that are built in.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Data, Float};
use crate::operators::{ExactSum, add_copies};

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
