//! Collections whose rows come and go.

use std::marker::PhantomData;
use std::sync::Arc;

use super::event::Origin;
use super::graph::NodeId;
use super::{Data, Graph, Grouped, Stream, View};
use crate::operators::{Changelog, Distinct, by_value};
use crate::{Error, ErrorKind};

type TimeOf<K, V> = dyn Fn(&K, &V) -> i64 + Send + Sync;

/// A multiset of keys and values, whose rows come and go.
///
/// ```
/// # use millpond::typed::Dataflow;
/// let (mut flow, (stock, sold_out)) = Dataflow::build(2, |graph| {
///     let (input, stock) = graph.table::<String, u32>();
///     (input, stock.filter(|_, left| *left == 0).changelog().events())
/// })?;
/// stock.upsert("tea".into(), 0);
/// stock.upsert("tea".into(), 12);
/// flow.commit()?;
/// assert_eq!(sold_out.take(), [("tea".into(), Some(0)), ("tea".into(), None)]);
/// # Ok::<(), millpond::Error>(())
/// ```
pub struct Table<'graph, K, V> {
    pub(super) graph: &'graph Graph,
    pub(super) node: NodeId,
    pub(super) keys: Keys,
    rows: PhantomData<fn() -> (K, V)>,
}

/// What is known of how many rows a table has for a key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keys {
    Unique,
    /// It is made to have several.
    Repeated,
    Unknown,
}

impl<K, V> Clone for Table<'_, K, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, V> Copy for Table<'_, K, V> {}

impl<'graph, K, V> Table<'graph, K, V> {
    pub(super) fn new(graph: &'graph Graph, node: NodeId) -> Self {
        Self { graph, node, keys: Keys::Unknown, rows: PhantomData }
    }

    pub(super) fn having(self, keys: Keys) -> Self {
        Self { keys, ..self }
    }
}

impl<'graph, K: Data, V: Data> Table<'graph, K, V> {
    /// Gives each row a new key and value.
    pub fn map<K2: Data, V2: Data>(
        self,
        map: impl Fn(K, V) -> (K2, V2) + Send + Sync + 'static,
    ) -> Table<'graph, K2, V2> {
        self.flat_map(move |key, value| [map(key, value)])
    }

    /// Keeps the rows that pass. A row that stops passing is retracted.
    pub fn filter(self, keep: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        let kept = self.flat_map(move |key, value| keep(&key, &value).then_some((key, value)));
        if self.keys == Keys::Unique { kept.having(Keys::Unique) } else { kept }
    }

    /// Turns each row into any number of rows.
    pub fn flat_map<K2: Data, V2: Data, I: IntoIterator<Item = (K2, V2)>>(
        self,
        map: impl Fn(K, V) -> I + Send + Sync + 'static,
    ) -> Table<'graph, K2, V2> {
        Table::new(self.graph, self.graph.flat_map(self.node, false, move |(key, value), _| map(key, value)))
    }

    /// The rows of both tables, with the copies of both.
    pub fn union(self, other: Self) -> Self {
        Self::new(self.graph, self.graph.union([self.node, other.node], false))
    }

    /// One copy of each row.
    pub fn distinct(self) -> Self {
        let input = self.node;
        let node = self.graph.add(&[input], false, move |site| {
            site.run_routed(site.read(input, |row: (K, V), _| row), by_value, Distinct::default(), |row, _| Some(row))
        });
        Self::new(self.graph, node)
    }

    /// Groups the values for an aggregate.
    pub fn group_by<G: Data>(self, group: impl Fn(&K, &V) -> G + Send + Sync + 'static) -> Grouped<'graph, G, V> {
        Grouped::new(self.graph, self.map(move |key, value| (group(&key, &value), value)).node, false)
    }

    /// One event for each key that a step changed: its new value, or `None` if it was deleted. The event has its
    /// step's time.
    ///
    /// The table must have at most one row for each key, or the commit fails. For one with several, first [`map`](Self::map)
    /// what tells them apart into the key.
    pub fn changelog(self) -> Stream<'graph, K, Option<V>> {
        self.changes(None)
    }

    /// The changelog, with a time from each row: for instance the last instant of a window that has closed.
    pub fn timed_changelog(self, time: impl Fn(&K, &V) -> i64 + Send + Sync + 'static) -> Stream<'graph, K, Option<V>> {
        self.changes(Some(Arc::new(time)))
    }

    fn changes(self, time: Option<Arc<TimeOf<K, V>>>) -> Stream<'graph, K, Option<V>> {
        self.require_unique_keys();
        let input = self.node;
        let node = self.graph.add(&[input], true, move |site| {
            let time_of_row = time.clone();
            let rounds = site.context.rounds.clone();
            let rows = site.read(input, |row: (K, V), _| row);
            site.run(rows, Changelog::new(None), move |(key, value, is_deleted), step| {
                let time = match &time_of_row {
                    Some(time_of_row) => Some(time_of_row(&key, &value)),
                    None => rounds.at(step).and_then(|round| round.time_of(step)),
                };
                let value = if is_deleted { None } else { Some(value) };
                Some((key, value, Origin::of_step(step, time)))
            })
        });
        Stream::new(self.graph, node)
    }

    /// An event stands for its key's one row, so any other would be lost.
    fn require_unique_keys(self) {
        const NEED: &str = "a changelog needs a table with one row for each key";
        const CURE: &str = "map what tells the rows apart into the key";
        match self.keys {
            Keys::Unique => {}
            Keys::Repeated => self.graph.refuse(format!("{NEED}, and `top` gives several: {CURE}")),
            Keys::Unknown => {
                let refusal = |key: &K, rows| {
                    Error::new(ErrorKind::Invalid, format!("{NEED}, but {key:?} has {rows}")).with_hint(CURE)
                };
                self.graph.check_counts(self.node, true, |(key, _): (K, V)| key, 0..=1, refusal);
            }
        }
    }

    /// Keeps the rows where the program can read them.
    pub fn view(self) -> View<K, V> {
        let view = View(Arc::default());
        self.graph.sinks.borrow_mut().push((self.node, view.0.clone()));
        view
    }
}
