//! Aggregates, and the strategy that each one gets.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;

use super::accumulators::{Count, FloatSum, Greatest, IntSum};
use super::aggregators::{Keeping, Merging, Reducing};
use super::graph::NodeId;
use super::reduce::{Windowing, combined, reduce};
use super::table::Keys;
use super::{Accumulator, Data, Float, Graph, Table};
use crate::operators::group::{Aggregator, Extreme, Ranks, Reduce, Top};
use crate::operators::{Size, by_value};

/// Values in groups, ready for an aggregate. Each aggregate gives a table with one row for each group that is not empty.
///
/// ```
/// # use millpond::typed::{Dataflow, Float};
/// let (mut flow, (readings, total)) = Dataflow::build(2, |graph| {
///     let (input, readings) = graph.table::<u8, Float>();
///     (input, readings.group_by(|_, _| ()).sum_f64(|reading| reading.0).view())
/// })?;
/// readings.upsert(1, Float(1e20));
/// readings.upsert(2, Float(1.0));
/// readings.delete(1);
/// flow.commit()?;
/// assert_eq!(total.get(&()), Some(Float(1.0)));
/// # Ok::<(), millpond::Error>(())
/// ```
pub struct Grouped<'graph, K, V> {
    graph: &'graph Graph,
    node: NodeId,
    append_only: bool,
    multiset: bool,
    /// Set only in a window, whose distinct values must go when it closes.
    distinct: bool,
    pub(super) windowing: Option<Arc<Windowing<K>>>,
    values: PhantomData<fn() -> V>,
}

impl<K, V> Clone for Grouped<'_, K, V> {
    fn clone(&self) -> Self {
        self.with(self.node)
    }
}

impl<'graph, K, V> Grouped<'graph, K, V> {
    pub(super) fn new(graph: &'graph Graph, node: NodeId, append_only: bool) -> Self {
        Self { graph, node, append_only, multiset: false, distinct: false, windowing: None, values: PhantomData }
    }

    fn with<T>(&self, node: NodeId) -> Grouped<'graph, K, T> {
        let Self { graph, append_only, multiset, distinct, .. } = *self;
        Grouped { graph, node, append_only, multiset, distinct, windowing: self.windowing.clone(), values: PhantomData }
    }
}

impl<'graph, K: Data, V: Data> Grouped<'graph, K, V> {
    /// Forces the multiset strategy, which keeps every live value, for comparison with a cheaper one.
    pub fn multiset(self) -> Self {
        Self { multiset: true, ..self }
    }

    /// Takes each group's distinct values of `value`, so that `count` gives their number.
    pub fn distinct<T: Data>(self, value: impl Fn(&V) -> T + Send + Sync + 'static) -> Grouped<'graph, K, T> {
        let values = self.values(value);
        match values.windowing {
            Some(_) => Grouped { distinct: true, ..values },
            None => values.with(Table::<K, T>::new(values.graph, values.node).distinct().node),
        }
    }

    /// The number of rows.
    pub fn count(self) -> Table<'graph, K, i64> {
        self.aggregate::<Count>()
    }

    /// The sum of integers, in a type that they cannot overflow.
    pub fn sum(self, value: impl Fn(&V) -> i64 + Send + Sync + 'static) -> Table<'graph, K, i128> {
        self.aggregate_of::<_, IntSum>(value)
    }

    /// The true sum of floats, rounded once.
    pub fn sum_f64(self, value: impl Fn(&V) -> f64 + Send + Sync + 'static) -> Table<'graph, K, Float> {
        self.aggregate_of::<_, FloatSum<false>>(move |row| Float(value(row)))
    }

    /// The mean, from the true sum.
    pub fn avg(self, value: impl Fn(&V) -> f64 + Send + Sync + 'static) -> Table<'graph, K, Float> {
        self.aggregate_of::<_, FloatSum<true>>(move |row| Float(value(row)))
    }

    /// The least value. See [`Self::max`].
    pub fn min<T: Data>(self, value: impl Fn(&V) -> T + Send + Sync + 'static) -> Table<'graph, K, T> {
        self.max(move |row| Reverse(value(row))).map(|key, Reverse(least)| (key, least)).having(Keys::Unique)
    }

    /// The greatest value. Over a stream only that one is kept, and over a table all live ones.
    pub fn max<T: Data>(self, value: impl Fn(&V) -> T + Send + Sync + 'static) -> Table<'graph, K, T> {
        let mut values = Grouped { distinct: false, ..self.values(value) };
        if values.append_only && !values.multiset {
            let greatest = values.aggregate::<Greatest<T>>();
            return greatest.flat_map(|key, greatest| Some((key, greatest?))).having(Keys::Unique);
        }
        // A first stage spreads the live values over all workers. In a window they stay together, to go when it closes.
        if values.windowing.is_none() {
            let input = values.node;
            values.node = values.graph.add(&[input], false, move |site| {
                let machine = Reduce::new(Extreme::default());
                site.run_routed(site.read(input, |row: (K, T), _| row), by_value, machine, |row, _| Some(row))
            });
        }
        values.keep(Extreme::default)
    }

    /// An invertible aggregate of your own.
    pub fn aggregate<A: Accumulator<V>>(self) -> Table<'graph, K, A::Output> {
        let distinct = self.distinct;
        if self.multiset || distinct {
            return self.keep(move || Keeping::<V, A>::new(distinct));
        }
        let partial = combined::<K, V, A>(self.graph, self.node);
        reduce(self.graph, partial, self.windowing, Merging::<V, A>::default)
    }

    /// A multiset aggregate of your own: `reducer` gets a group's live values in order, each with its copies,
    /// whenever they have changed.
    ///
    /// ```
    /// # use millpond::typed::Dataflow;
    /// let (mut flow, (scores, runner_up)) = Dataflow::build(2, |graph| {
    ///     let (input, scores) = graph.table::<char, u32>();
    ///     (input, scores.group_by(|_, _| ()).reduce(|live| live.keys().nth_back(1).copied()).view())
    /// })?;
    /// for (player, score) in [('a', 3), ('b', 9), ('c', 7)] {
    ///     scores.upsert(player, score);
    /// }
    /// flow.commit()?;
    /// assert_eq!(runner_up.get(&()), Some(Some(7)));
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn reduce<O: Data>(
        self,
        reducer: impl Fn(&BTreeMap<V, i64>) -> O + Send + Sync + 'static,
    ) -> Table<'graph, K, O> {
        let reducer = Arc::new(reducer);
        let distinct = self.distinct;
        self.keep(move || Reducing { reducer: reducer.clone(), distinct, size: Size::default() })
    }

    /// The `count` rows of each group with the greatest `rank`. Of rows that tie, the least are kept.
    pub fn top<R: Data>(self, count: usize, rank: impl Fn(&V) -> R + Send + Sync + 'static) -> Table<'graph, K, V> {
        let graph = self.graph;
        let keys = if count > 1 { Keys::Repeated } else { Keys::Unique };
        let append_only = self.append_only && !self.multiset;
        let ranked = self.values(move |row| (Reverse(rank(row)), row.clone()));
        if ranked.windowing.is_some() {
            let firsts = ranked.reduce(move |live| {
                let rows = live.iter().flat_map(|((_, row), copies)| std::iter::repeat_n(row, *copies as usize));
                rows.take(count).cloned().collect::<Vec<V>>()
            });
            return firsts.flat_map(|key, rows| rows.into_iter().map(move |row| (key.clone(), row))).having(keys);
        }
        let input = ranked.node;
        let ranks = Ranks { offset: 0, last: count as u64, ties: false, dense: false, shown: false };
        let node = graph.add(&[input], false, move |site| {
            let rows = site.read(input, |row: (K, (Reverse<R>, V)), _| row);
            site.run(rows, Top::new(ranks, append_only), |(key, (row, _)), _| Some((key, row)))
        });
        Table::new(graph, node).having(keys)
    }

    fn values<T: Data>(self, value: impl Fn(&V) -> T + Send + Sync + 'static) -> Grouped<'graph, K, T> {
        self.with(self.graph.flat_map(self.node, false, move |(key, row): (K, V), _| [(key, value(&row))]))
    }

    fn aggregate_of<T: Data, A: Accumulator<T>>(
        self,
        value: impl Fn(&V) -> T + Send + Sync + 'static,
    ) -> Table<'graph, K, A::Output> {
        if !self.distinct {
            return self.values(value).aggregate::<A>();
        }
        // Distinct rows may have equal values, which must all count.
        self.values(move |row| (value(row), row.clone())).aggregate::<OfFirst<A>>()
    }

    fn keep<A: Aggregator<Input = V, Output: Data>>(
        self,
        aggregator: impl Fn() -> A + Send + Sync + 'static,
    ) -> Table<'graph, K, A::Output> {
        reduce(self.graph, self.node, self.windowing, aggregator)
    }
}

/// An accumulator of the first of two values.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct OfFirst<A>(A);

impl<T, U, A: Accumulator<T>> Accumulator<(T, U)> for OfFirst<A> {
    type Output = A::Output;

    fn add(&mut self, (first, _): &(T, U), copies: i64) {
        self.0.add(first, copies);
    }

    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }

    fn result(&self) -> A::Output {
        self.0.result()
    }
}
