//! Sinks, which consolidate each commit's diffs for the program to read.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::event::Event;
use super::packet::{Packet, unwrap};
use super::{Data, lock};
use crate::operators::state::SortedMap;
use crate::operators::{Update, consolidate};
use crate::runtime::Diff;

/// One worker's share of a commit's output.
pub(super) type Share = Box<dyn Any + Send>;

pub(super) trait Sink: Send + Sync {
    /// Runs on each worker.
    fn prepare(&self, packets: Vec<Packet>) -> Share;

    /// Runs on the thread that commits.
    fn deliver(&self, shares: Vec<Share>);
}

fn gathered<T: 'static>(shares: Vec<Share>) -> Vec<T> {
    shares.into_iter().flat_map(|share| *share.downcast::<Vec<T>>().expect("a sink has one type")).collect()
}

/// A table's rows as of the last commit, and what that commit changed.
pub struct View<K, V>(pub(super) Arc<Mutex<Rows<K, V>>>);

pub(super) struct Rows<K, V> {
    rows: BTreeMap<K, SortedMap<V, Diff>>,
    /// Sorted by row.
    changes: Vec<((K, V), Diff)>,
}

impl<K, V> Default for Rows<K, V> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), changes: Vec::new() }
    }
}

impl<K: Data, V: Data> Rows<K, V> {
    fn values(&self, key: &K) -> impl Iterator<Item = V> {
        let values = self.rows.get(key).into_iter().flat_map(SortedMap::iter);
        values.flat_map(|(value, copies)| std::iter::repeat_n(value, *copies as usize)).cloned()
    }
}

impl<K: Data, V: Data> View<K, V> {
    /// The key's value, or the least if it has several.
    pub fn get(&self, key: &K) -> Option<V> {
        lock(&self.0).values(key).next()
    }

    /// Every row, sorted, and as often as the table has it.
    pub fn rows(&self) -> Vec<(K, V)> {
        let view = lock(&self.0);
        view.rows.keys().flat_map(|key| view.values(key).map(|value| (key.clone(), value))).collect()
    }

    /// The last commit's `(key, value, diff)`: its retractions and then its insertions, each sorted.
    /// What cancelled out within the commit is not there.
    pub fn changes(&self) -> Vec<(K, V, i64)> {
        let mut changes: Vec<_> =
            lock(&self.0).changes.iter().cloned().map(|((key, value), diff)| (key, value, diff)).collect();
        changes.sort_by_key(|change| change.2 > 0);
        changes
    }

    /// Each key that the last commit changed, with what [`Self::get`] now gives for it. `None` is a tombstone.
    pub fn upserts(&self) -> Vec<(K, Option<V>)> {
        let view = lock(&self.0);
        let keys = view.changes.chunk_by(|a, b| a.0.0 == b.0.0).map(|changes| &changes[0].0.0);
        keys.map(|key| (key.clone(), view.values(key).next())).collect()
    }
}

impl<K: Data, V: Data> Sink for Mutex<Rows<K, V>> {
    fn prepare(&self, packets: Vec<Packet>) -> Share {
        let mut changes: Vec<_> =
            unwrap::<Update<(K, V)>>(packets).into_iter().map(|(row, _, diff)| (row, diff)).collect();
        consolidate(&mut changes);
        Box::new(changes)
    }

    fn deliver(&self, shares: Vec<Share>) {
        let mut changes = gathered::<((K, V), Diff)>(shares);
        // The stable sort merges the workers' sorted runs, and leaves consolidation nothing to sort.
        changes.sort();
        consolidate(&mut changes);
        let view = &mut *lock(self);
        for of_key in changes.chunk_by(|a, b| a.0.0 == b.0.0) {
            let key = &of_key[0].0.0;
            let values = view.rows.entry(key.clone()).or_default();
            for ((_, value), diff) in of_key {
                values.update(value.clone(), *diff);
            }
            if values.is_empty() {
                view.rows.remove(key);
            }
        }
        view.changes = changes;
    }
}

/// A stream's committed events, which gather until they are taken.
pub struct Events<K, V>(pub(super) Arc<Mutex<Vec<(K, V)>>>);

impl<K, V> Events<K, V> {
    /// The events since the last call, in order.
    pub fn take(&self) -> Vec<(K, V)> {
        std::mem::take(&mut lock(&self.0))
    }
}

/// Hands each event to a closure, in order.
pub(super) struct Appender<K, V>(pub(super) Mutex<Box<dyn FnMut(K, V) + Send>>);

impl<K: Data, V: Data> Sink for Appender<K, V> {
    fn prepare(&self, packets: Vec<Packet>) -> Share {
        let in_order = |((key, value, origin), _, copies): Update<Event<K, V>>| {
            ((origin.record, origin.index, key, value), copies)
        };
        let mut events: Vec<_> = unwrap(packets).into_iter().map(in_order).collect();
        events.sort();
        Box::new(events)
    }

    fn deliver(&self, shares: Vec<Share>) {
        let mut events = gathered::<((u64, u64, K, V), Diff)>(shares);
        events.sort();
        let append = &mut *lock(&self.0);
        for ((_, _, key, value), copies) in events {
            for (key, value) in std::iter::repeat_n((key, value), copies as usize) {
                append(key, value);
            }
        }
    }
}
