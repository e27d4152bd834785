//! The inputs that a program writes to.

use super::event::{Event, Origin};
use super::graph::{NodeId, Site};
use super::packet::{Packets, typed};
use super::pending::Writer;
use super::table::Keys;
use super::{Data, Graph, Stream, Table};
use crate::operators::{Collection, CountGuard, Inlet, Upsert, VersionedUpsert, Write, by_key};
use crate::runtime::{NO_TIME, Problem, ProblemKind, StreamTime};

type TimeOf<V> = dyn Fn(&V) -> i64 + Send + Sync;

/// Adds events to a [`Stream`].
pub struct StreamInput<K, V> {
    writer: Writer<Event<K, V>>,
    time: Option<Box<TimeOf<V>>>,
}

impl<K: Data, V: Data> StreamInput<K, V> {
    /// Adds an event to the open commit.
    pub fn push(&self, key: K, value: V) {
        let time = self.time.as_ref().map(|time| time(&value));
        self.writer
            .write(time, 1, move |record| (key, value, Origin { record, index: 0, time: time.unwrap_or(NO_TIME) }));
    }
}

/// Changes a keyed [`Table`], in which the later write of a key wins.
pub struct TableInput<K, V>(Writer<(K, Option<V>)>);

impl<K: Data, V: Data> TableInput<K, V> {
    /// Sets a key's value.
    pub fn upsert(&self, key: K, value: V) {
        self.0.write(None, 1, move |_| (key, Some(value)));
    }

    /// Removes a key, if it is there.
    pub fn delete(&self, key: K) {
        self.0.write(None, 1, move |_| (key, None));
    }
}

type Versioned<V> = (Option<i64>, Option<V>);

/// Changes a keyed [`Table`], in which the highest version of a key wins, and the later of equal ones.
///
/// ```
/// let (mut flow, (prices, view)) = millpond::typed::Dataflow::build(1, |graph| {
///     let (prices, table) = graph.versioned_table::<u32, i64>();
///     (prices, table.view())
/// })?;
/// prices.upsert(7, 2, 350);
/// prices.upsert(7, 1, 300);
/// flow.commit()?;
/// assert_eq!(view.get(&7), Some(350));
/// # Ok::<(), millpond::Error>(())
/// ```
pub struct VersionedInput<K, V>(Writer<(K, Versioned<V>)>);

impl<K: Data, V: Data> VersionedInput<K, V> {
    /// Sets a key's value, unless the key has had a higher version.
    pub fn upsert(&self, key: K, version: i64, value: V) {
        self.0.write(None, 1, move |_| (key, (Some(version), Some(value))));
    }

    /// Removes a key, unless it has had a higher version. With no version, it takes the key's current one.
    pub fn delete(&self, key: K, version: Option<i64>) {
        self.0.write(None, 1, move |_| (key, (version, None)));
    }
}

/// Changes a [`Table`] by raw `(key, value, diff)`.
pub struct MultisetInput<K, V>(Writer<Write<(K, V), ()>>);

impl<K: Data, V: Data> MultisetInput<K, V> {
    /// Adds `diff` copies of a row, or removes them if it is negative. Removing more than there are is reported as
    /// a problem of the commit, and changes nothing.
    pub fn update(&self, key: K, value: V, diff: i64) {
        // Among records, a diff of zero is a deletion.
        if diff != 0 {
            self.0.write(None, diff, move |_| Write::Row(((key, value), ())));
        }
    }
}

impl Graph {
    /// A stream whose events have no time.
    pub fn stream<K: Data, V: Data>(&self) -> (StreamInput<K, V>, Stream<'_, K, V>) {
        let (writer, node) = self.input();
        (StreamInput { writer, time: None }, Stream::new(self, node))
    }

    /// A stream for windows and interval joins. `time` gives an event's time, in milliseconds since 1970.
    pub fn timed_stream<K: Data, V: Data>(
        &self,
        time: impl Fn(&V) -> i64 + Send + Sync + 'static,
    ) -> (StreamInput<K, V>, Stream<'_, K, V>) {
        let (writer, node) = self.input();
        self.set_stream_time(node, StreamTime { sources: vec![writer.source()], ..StreamTime::default() });
        (StreamInput { writer, time: Some(Box::new(time)) }, Stream::new(self, node))
    }

    /// A table with one value for each key.
    pub fn table<K: Data, V: Data>(&self) -> (TableInput<K, V>, Table<'_, K, V>) {
        let (writer, table) =
            self.source(|site, writes| site.run_routed(writes, by_key, Upsert::<K, V>::default(), |row, _| Some(row)));
        (TableInput(writer), table.having(Keys::Unique))
    }

    /// A table with one value for each key, whose updates may arrive out of order.
    pub fn versioned_table<K: Data, V: Data>(&self) -> (VersionedInput<K, V>, Table<'_, K, V>) {
        let (writer, table) = self.source(|site, writes| {
            site.run_routed(writes, by_key, VersionedUpsert::<K, V>::default(), |row, _| Some(row))
        });
        (VersionedInput(writer), table.having(Keys::Unique))
    }

    /// A table with any number of values for each key, and any number of copies of each.
    pub fn multiset<K: Data, V: Data>(&self) -> (MultisetInput<K, V>, Table<'_, K, V>) {
        let (writer, table) = self.source(|site, writes| {
            let rounds = site.context.rounds.clone();
            let reject = move |row: &(K, V), (), step, diff, copies| {
                let message = format!("a diff of {diff} cannot be applied to {copies} copies of the row");
                rounds.report(Problem::new(ProblemKind::Unreadable, "multiset", message, format!("{row:?}")), step, 1);
            };
            site.run_routed(writes, Write::route, CountGuard::new(reject), |row, _| Some(row))
        });
        (MultisetInput(writer), table)
    }

    fn input<D: Send + 'static>(&self) -> (Writer<D>, NodeId) {
        let writer = Writer::new(&self.pending);
        // Inlets are made in the order of the nodes, so each has its input's number.
        let node = self.add(&[], true, |site| {
            let (inlet, packets) = Inlet::new(site.scope, 0);
            site.inlets.push(inlet);
            packets
        });
        (writer, node)
    }

    fn source<D: Clone + Send + 'static, K, V>(
        &self,
        apply: impl for<'scope> Fn(&mut Site<'scope>, Collection<'scope, D>) -> Packets<'scope> + Send + Sync + 'static,
    ) -> (Writer<D>, Table<'_, K, V>) {
        let (writer, writes) = self.input();
        // The order of writes matters, so their steps are kept apart.
        let node = self.add(&[writes], true, move |site| {
            let writes = typed(site.built[writes].clone());
            apply(site, writes)
        });
        (writer, Table::new(self, node))
    }
}
