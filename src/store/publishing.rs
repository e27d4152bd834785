//! The engine's side of reading: where commits are published.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arc_swap::ArcSwap;
use foldhash::HashMap;

use super::prepared::Schema;
use super::rows::Packed;
use super::snapshot::Version;
use super::subscription::{Sender, channel};
use super::table::Table;
use super::tables::Tables;
use super::{Changes, Guard, Reader, Snapshot, Subscription};
use crate::Error;
use crate::expr::Functions;
use crate::plan::{Relation, RelationId};
use crate::runtime::Diff;
use crate::sql::Catalog;
use crate::value::{Dialect, Row};

/// The latest commit's tables, and the subscribers to later ones. Clones share both.
#[derive(Clone)]
pub(crate) struct Store {
    reader: Reader,
    /// Its lock also puts writers in order. Readers never take it.
    subscribers: Arc<Mutex<Subscribers>>,
}

#[derive(Default)]
struct Subscribers {
    by_relation: HashMap<RelationId, Vec<Sender>>,
    is_closed: bool,
    /// Why the store was closed, if it was not in good order.
    failure: Option<Error>,
}

impl Store {
    pub(crate) fn new(functions: Functions) -> Self {
        let schema = Arc::new(Schema::new(Catalog::new(functions)));
        let version = Version { commit: 0, schema, tables: Tables::default() };
        let reader =
            Reader { latest: Arc::new(ArcSwap::from_pointee(version)), guard: Guard::default(), dialect: None };
        Self { reader, subscribers: Arc::default() }
    }

    pub(crate) fn reader(&self, guard: &Guard, dialect: Option<Dialect>) -> Reader {
        Reader { latest: self.reader.latest.clone(), guard: guard.clone(), dialect }
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        self.reader.snapshot()
    }

    /// Starts to keep a table's rows. It is empty until changes are published for it.
    pub(crate) fn keep(&self, table: &Relation) {
        self.update(|version, _| {
            if version.tables.get(table.id).is_none() {
                version.tables.insert(table.id, Table::new(table));
            }
        });
    }

    /// Shows a commit in all tables at once, then queues it for subscribers.
    pub(crate) fn publish(&self, commit: u64, changes: Vec<(RelationId, Vec<(Row, Diff)>)>) {
        self.publish_all(None, commit, changes);
    }

    /// Shows a catalog together with a commit, so that a new view is never seen empty.
    pub(crate) fn publish_with(&self, catalog: Catalog, commit: u64, changes: Vec<(RelationId, Vec<(Row, Diff)>)>) {
        self.publish_all(Some(catalog), commit, changes);
    }

    fn publish_all(&self, catalog: Option<Catalog>, commit: u64, changes: Vec<(RelationId, Vec<(Row, Diff)>)>) {
        let mut subscribers = self.lock();
        self.replace_version(|version| {
            if let Some(catalog) = catalog {
                replace_catalog(version, &mut subscribers, catalog);
            }
            version.commit = commit;
            for (id, rows) in changes.iter().filter(|(_, rows)| !rows.is_empty()) {
                if let Some(table) = version.tables.get_mut(*id) {
                    table.apply(rows);
                }
            }
        });
        for (id, rows) in changes {
            subscribers.send(id, commit, rows);
        }
    }

    /// Finishes what publishing has put off. Nobody waits for this but the next commit.
    pub(crate) fn absorb_recent(&self) {
        let version = self.reader.latest.load_full();
        let changed: Vec<_> = version.tables.iter().filter(|(_, table)| table.has_recent()).map(|(id, _)| id).collect();
        if changed.is_empty() {
            return;
        }
        self.update(|version, _| {
            for id in changed {
                if let Some(table) = version.tables.get_mut(id) {
                    table.absorb_recent();
                }
            }
        });
    }

    /// A subscription to later commits, which starts with the present rows of a table that is kept.
    pub(crate) fn subscribe(&self, relation: &Arc<Relation>) -> Subscription {
        let (sender, subscription) = channel(relation);
        let mut subscribers = self.lock();
        let version = self.reader.latest.load();
        if let Some(table) = version.tables.get(relation.id) {
            sender.send(Changes::new(relation.clone(), version.commit, Packed::Table(table.clone())), 0);
        }
        if let Some(error) = &subscribers.failure {
            sender.fail(error.clone());
        }
        // If the store is closed, the sender is dropped here, which ends the subscription.
        if !subscribers.is_closed {
            let senders = subscribers.by_relation.entry(relation.id).or_default();
            senders.retain(Sender::is_open);
            senders.push(sender);
        }
        subscription
    }

    /// Whether anyone still listens to a relation.
    pub(crate) fn has_subscribers(&self, id: RelationId) -> bool {
        self.lock().by_relation.get(&id).is_some_and(|senders| senders.iter().any(Sender::is_open))
    }

    /// Frees the rows and ends the subscriptions of a relation that is in no catalog, such as a push query's view.
    pub(crate) fn forget(&self, id: RelationId) {
        self.update(|version, subscribers| forget(version, subscribers, id));
    }

    /// Ends every subscription, present and future, with the failure if there is one.
    pub(crate) fn close(&self, failure: Option<Error>) {
        let mut subscribers = self.lock();
        for sender in subscribers.by_relation.drain().flat_map(|(_, senders)| senders) {
            if let Some(error) = &failure {
                sender.fail(error.clone());
            }
        }
        if !subscribers.is_closed {
            subscribers.is_closed = true;
            subscribers.failure = failure;
        }
    }

    fn lock(&self) -> MutexGuard<'_, Subscribers> {
        self.subscribers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, change: impl FnOnce(&mut Version, &mut Subscribers)) {
        let mut subscribers = self.lock();
        self.replace_version(|version| change(version, &mut subscribers));
    }

    /// The caller holds the lock.
    fn replace_version(&self, change: impl FnOnce(&mut Version)) {
        let mut version = Version::clone(&self.reader.latest.load());
        change(&mut version);
        self.reader.latest.store(Arc::new(version));
    }
}

fn replace_catalog(version: &mut Version, subscribers: &mut Subscribers, catalog: Catalog) {
    let old = std::mem::replace(&mut version.schema, Arc::new(Schema::new(catalog.clone())));
    for entry in old.catalog.entries() {
        let id = entry.relation.id;
        if catalog.by_id(id).is_none() {
            forget(version, subscribers, id);
        }
    }
}

fn forget(version: &mut Version, subscribers: &mut Subscribers, id: RelationId) {
    version.tables.remove(id);
    subscribers.by_relation.remove(&id);
}

impl Subscribers {
    fn send(&mut self, id: RelationId, commit: u64, rows: Vec<(Row, Diff)>) {
        if rows.is_empty() {
            return;
        }
        let Some(senders) = self.by_relation.get_mut(&id) else { return };
        senders.retain(Sender::is_open);
        let Some(first) = senders.first() else {
            self.by_relation.remove(&id);
            return;
        };
        let changes = Changes::new(first.relation.clone(), commit, Packed::Listed(Arc::new(rows)));
        let bytes = changes.packed.bytes();
        for sender in senders {
            sender.send(changes.clone(), bytes);
        }
    }
}
