//! Collections that only grow.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use super::event::{Event, Origin};
use super::graph::NodeId;
use super::output::Appender;
use super::table::Keys;
use super::{Data, Events, Graph, Grouped, Table, lock};

/// Each `flat_map` appends its item's position to an event's index, in this many bits.
const INDEX_BITS: u32 = 21;

/// Events in order, each with a key and a value. None is ever retracted.
///
/// ```
/// # use millpond::typed::Dataflow;
/// let (mut flow, (lines, words)) = Dataflow::build(2, |graph| {
///     let (input, lines) = graph.stream::<(), String>();
///     let words = lines.flat_map(|(), line| line.split(' ').map(|word| (word.to_owned(), ())).collect::<Vec<_>>());
///     (input, words.group_by(|word, ()| word.clone()).count().view())
/// })?;
/// lines.push((), "to be or not to be".to_owned());
/// flow.commit()?;
/// assert_eq!(words.get(&"be".to_owned()), Some(2));
/// # Ok::<(), millpond::Error>(())
/// ```
pub struct Stream<'graph, K, V> {
    pub(super) graph: &'graph Graph,
    pub(super) node: NodeId,
    events: PhantomData<fn() -> (K, V)>,
}

impl<K, V> Clone for Stream<'_, K, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, V> Copy for Stream<'_, K, V> {}

impl<'graph, K: Data, V: Data> Stream<'graph, K, V> {
    pub(super) fn new(graph: &'graph Graph, node: NodeId) -> Self {
        Self { graph, node, events: PhantomData }
    }

    /// Gives each event a new key and value.
    pub fn map<K2: Data, V2: Data>(
        self,
        map: impl Fn(K, V) -> (K2, V2) + Send + Sync + 'static,
    ) -> Stream<'graph, K2, V2> {
        let node = self.graph.flat_map(self.node, true, move |(key, value, origin): Event<K, V>, _| {
            let (key, value) = map(key, value);
            [(key, value, origin)]
        });
        Stream::new(self.graph, node)
    }

    /// Keeps the events that pass.
    pub fn filter(self, keep: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        let passing = move |event: Event<K, V>, _| {
            let (key, value, _) = &event;
            if keep(key, value) { Some(event) } else { None }
        };
        Self::new(self.graph, self.graph.flat_map(self.node, true, passing))
    }

    /// Turns each event into any number of events, in that order.
    pub fn flat_map<K2: Data, V2: Data, I: IntoIterator<Item = (K2, V2)>>(
        self,
        map: impl Fn(K, V) -> I + Send + Sync + 'static,
    ) -> Stream<'graph, K2, V2> {
        let node = self.graph.flat_map(self.node, true, move |(key, value, origin): Event<K, V>, _| {
            let first = origin.index.saturating_mul(1 << INDEX_BITS);
            map(key, value).into_iter().zip(0..).map(move |((key, value), position)| {
                (key, value, Origin { index: first.saturating_add(position), ..origin })
            })
        });
        Stream::new(self.graph, node)
    }

    /// The events of both streams.
    pub fn union(self, other: Self) -> Self {
        Self::new(self.graph, self.graph.union([self.node, other.node], true))
    }

    /// Groups the values for an aggregate.
    pub fn group_by<G: Data>(self, group: impl Fn(&K, &V) -> G + Send + Sync + 'static) -> Grouped<'graph, G, V> {
        let node =
            self.graph.flat_map(self.node, true, move |(key, value, _): Event<K, V>, _| [(group(&key, &value), value)]);
        Grouped::new(self.graph, node, true)
    }

    /// Every event so far, as the rows of a table.
    pub fn collect(self) -> Table<'graph, K, V> {
        Table::new(self.graph, self.graph.flat_map(self.node, true, |(key, value, _): Event<K, V>, _| [(key, value)]))
    }

    /// Each key's latest value.
    pub fn latest(self) -> Table<'graph, K, V> {
        self.numbered().max(Clone::clone).map(|key, (_, value)| (key, value)).having(Keys::Unique)
    }

    /// Each key's earliest value.
    pub fn earliest(self) -> Table<'graph, K, V> {
        self.numbered().min(Clone::clone).map(|key, (_, value)| (key, value)).having(Keys::Unique)
    }

    fn numbered(self) -> Grouped<'graph, K, (Origin, V)> {
        let number = |(key, value, origin): Event<K, V>, _| [(key, (origin, value))];
        Grouped::new(self.graph, self.graph.flat_map(self.node, true, number), true)
    }

    /// Hands each event, in order, to a sink that can only append. It runs within [`super::Dataflow::commit`].
    ///
    /// A table has no such method, because the sink would keep the rows that the table retracts:
    ///
    /// ```compile_fail
    /// # use millpond::typed::Dataflow;
    /// Dataflow::build(1, |graph| graph.table::<u8, u8>().1.for_each(|_, _| ()));
    /// ```
    pub fn for_each(self, append: impl FnMut(K, V) + Send + 'static) {
        let sink = Appender(Mutex::new(Box::new(append)));
        self.graph.sinks.borrow_mut().push((self.node, Arc::new(sink)));
    }

    /// Gathers the events for the program to take.
    pub fn events(self) -> Events<K, V> {
        let events = Arc::new(Mutex::new(Vec::new()));
        let shared = events.clone();
        self.for_each(move |key, value| lock(&shared).push((key, value)));
        Events(events)
    }
}

impl<'graph, K: Data, V: Data> Stream<'graph, K, Option<V>> {
    /// The table that this is the changelog of: `Some` sets a key's value, and `None` deletes the key.
    pub fn into_table(self) -> Table<'graph, K, V> {
        self.latest().flat_map(|key, value| value.map(|value| (key, value))).having(Keys::Unique)
    }
}
