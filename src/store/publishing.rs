//! The engine's side of reading: where commits are published.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arc_swap::ArcSwap;
use foldhash::HashMap;

use super::Speaker;
use super::merger::{Merge, Merger};
use super::prepared::Schema;
use super::rows::Packed;
use super::subscription::{Sender, channel};
use super::table::Table;
use super::tables::Tables;
use super::version::Version;
use super::{Changes, Guard, Reader, Snapshot, Subscription};
use crate::durable::CachedTables;
use crate::expr::Functions;
use crate::plan::{Relation, RelationId};
use crate::render::ChangeList;
use crate::runtime::contain;
use crate::spill::{Account, Memory};
use crate::sql::Catalog;
use crate::{Error, Result};

/// The latest commit's tables, and the subscribers to later ones. Clones share both.
#[derive(Clone)]
pub(crate) struct Store {
    reader: Reader,
    /// Its lock also puts writers in order. Readers never take it.
    subscribers: Arc<Mutex<Subscribers>>,
    merger: Arc<Mutex<Merger>>,
    account: Account,
}

#[derive(Default)]
struct Subscribers {
    /// By lineage.
    by_relation: HashMap<RelationId, Vec<Sender>>,
    is_closed: bool,
    /// Why the store was closed, if it was not in good order.
    failure: Option<Error>,
}

impl Store {
    pub(crate) fn new(functions: Functions, memory: &Memory) -> Self {
        let account = Account::open(memory);
        let version = Version::new(0, Schema::new(Catalog::new(functions)), Tables::default(), account.clone());
        let latest = Arc::new(ArcSwap::from_pointee(version));
        let reader = Reader { latest, cached: Arc::default(), guard: Guard::default(), speaker: Speaker::default() };
        Self { reader, subscribers: Arc::default(), merger: Arc::default(), account }
    }

    pub(crate) fn reader(&self, guard: &Guard, speaker: Speaker) -> Reader {
        Reader { guard: guard.clone(), speaker, ..self.reader.clone() }
    }

    /// The latest commit that has been published.
    pub(crate) fn snapshot(&self) -> Snapshot {
        self.reader.snapshot_of(self.reader.latest.load_full())
    }

    /// What readers see, which is another while it shows cached tables.
    pub(crate) fn shown(&self) -> Snapshot {
        self.reader.snapshot()
    }

    /// Readers see these, and nothing that is published, until [`Self::show_published`].
    pub(crate) fn show_cached(&self, CachedTables { commit, catalog, tables: cached }: CachedTables) {
        let mut tables = Tables::default();
        for (id, runs, len) in cached {
            if let Some(entry) = catalog.by_id(id) {
                tables.insert(id, Table::on_disk(&entry.relation, runs, len));
            }
        }
        let version = Version::new(commit, Schema::new(catalog).without_indexes(), tables, self.account.sibling());
        self.reader.cached.store(Some(Arc::new(version)));
    }

    pub(crate) fn shows_cached(&self) -> bool {
        self.reader.cached.load().is_some()
    }

    pub(crate) fn show_published(&self) {
        self.reader.cached.store(None);
    }

    /// Shows a commit in all tables at once, then queues it for subscribers.
    ///
    /// A new catalog comes with it, so that a new view is never seen empty, and so do the new tables to keep. One that
    /// has the lineage of an old one starts from its rows.
    pub(crate) fn publish(
        &self,
        commit: u64,
        redefined: Option<(Catalog, Vec<Arc<Relation>>)>,
        changes: Vec<(RelationId, ChangeList)>,
    ) {
        let mut subscribers = self.lock();
        self.replace_version(|version| {
            if let Some((catalog, tables)) = redefined {
                replace_catalog(version, &mut subscribers, catalog, &tables);
            }
            version.commit = commit;
            for (id, rows) in &changes {
                rows.parts().for_each(|part| version.change(*id, |table| table.apply(&part)));
            }
        });
        let version = self.reader.latest.load();
        for (id, rows) in changes {
            if let Some(entry) = version.schema.catalog.by_id(id) {
                subscribers.send(entry.relation.lineage, commit, rows);
            }
        }
    }

    /// Shows which views have failed, and ends the subscriptions to them. It frees the rows of those that are `freed`.
    pub(crate) fn show_failures(&self, failures: &BTreeMap<RelationId, Error>, freed: &[Arc<Relation>]) {
        self.update(|version, subscribers| {
            let mut catalog = version.schema.catalog.clone();
            catalog.set_failures(failures.clone());
            for table in freed {
                version.tables.remove(table.id);
            }
            subscribers.end_failed(&catalog);
            version.set_schema(Schema::new(catalog));
        });
    }

    /// Shows a catalog's types, indexes, variables and settings, which need no commit.
    pub(crate) fn show_environment(&self, of: &Catalog) -> Result<()> {
        let show = |version: &mut Version, _: &mut Subscribers| {
            let mut catalog = version.schema.catalog.clone();
            catalog.take_environment_of(of);
            version.set_schema(Schema::new(catalog));
        };
        contain(|| self.update(show))
    }

    /// Finishes what publishing has put off. Nobody waits for this but the next commit.
    pub(crate) fn tidy(&self) {
        self.absorb_recent();
        let mut merger = self.merger();
        if merger.is_idle()
            && let Some(merge) = Merge::due_in(&self.reader.latest.load())
        {
            let store = self.clone();
            merger.start(merge, move |merge| {
                store.update(|version, _| merge.apply_to(version));
                Merge::due_in(&store.reader.latest.load())
            });
        }
    }

    fn absorb_recent(&self) {
        let version = self.reader.latest.load_full();
        let changed: Vec<_> = version.tables.iter().filter(|(_, table)| table.has_recent()).map(|(id, _)| id).collect();
        if changed.is_empty() {
            return;
        }
        self.update(|version, _| {
            for id in changed {
                version.change(id, Table::absorb_recent);
            }
        });
    }

    /// A subscription to later commits, which starts with the present rows of a table that is kept.
    pub(crate) fn subscribe(&self, relation: &Arc<Relation>) -> Subscription {
        let (sender, subscription) = channel(relation);
        let mut subscribers = self.lock();
        let version = self.reader.latest.load();
        if let Err(failure) = version.schema.catalog.check_readable(&[relation.id]) {
            sender.fail(failure);
        } else if let Some(table) = version.tables.get(relation.id) {
            sender.send(Changes::new(relation.clone(), version.commit, Packed::Table(table.clone())), 0);
        }
        if let Some(error) = &subscribers.failure {
            sender.fail(error.clone());
        }
        // If the store is closed, the sender is dropped here, which ends the subscription.
        if !subscribers.is_closed {
            let senders = subscribers.by_relation.entry(relation.lineage).or_default();
            senders.retain(Sender::is_open);
            senders.push(sender);
        }
        subscription
    }

    /// Whether anyone still listens to a lineage.
    pub(crate) fn has_subscribers(&self, id: RelationId) -> bool {
        self.lock().by_relation.get(&id).is_some_and(|senders| senders.iter().any(Sender::is_open))
    }

    /// Ends every subscription, present and future, with the failure if there is one.
    pub(crate) fn close(&self, failure: Option<Error>) {
        self.merger().stop();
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

    fn merger(&self) -> MutexGuard<'_, Merger> {
        self.merger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, change: impl FnOnce(&mut Version, &mut Subscribers)) {
        let mut subscribers = self.lock();
        self.replace_version(|version| change(version, &mut subscribers));
    }

    /// The caller holds the lock.
    fn replace_version(&self, change: impl FnOnce(&mut Version)) {
        let mut version = Version::clone(&self.reader.latest.load());
        change(&mut version);
        self.account.hold(version.memory_bytes);
        self.reader.latest.store(Arc::new(version));
    }
}

fn replace_catalog(version: &mut Version, subscribers: &mut Subscribers, catalog: Catalog, tables: &[Arc<Relation>]) {
    let old = version.schema.clone();
    for table in tables {
        let inherited = old.catalog.of_lineage(table).and_then(|old| version.tables.get(old.relation.id));
        version.tables.insert(table.id, inherited.cloned().unwrap_or_else(|| Table::new(table)));
    }
    for relation in old.catalog.entries().map(|entry| &entry.relation).filter(|old| catalog.by_id(old.id).is_none()) {
        version.tables.remove(relation.id);
        if catalog.of_lineage(relation).is_none() {
            subscribers.end(relation.lineage, catalog.reshaping_of(relation));
        }
    }
    subscribers.end_failed(&catalog);
    version.set_schema(Schema::new(catalog));
}

impl Subscribers {
    fn end(&mut self, lineage: RelationId, failure: Option<Error>) {
        for sender in self.by_relation.remove(&lineage).unwrap_or_default() {
            if let Some(failure) = &failure {
                sender.fail(failure.clone());
            }
        }
    }

    fn end_failed(&mut self, catalog: &Catalog) {
        for (&id, failure) in catalog.failures() {
            if let Some(view) = catalog.by_id(id) {
                self.end(view.relation.lineage, Some(failure.clone()));
            }
        }
    }

    fn send(&mut self, id: RelationId, commit: u64, rows: ChangeList) {
        if rows.is_empty() {
            return;
        }
        let Some(senders) = self.by_relation.get_mut(&id) else { return };
        senders.retain(Sender::is_open);
        let Some(first) = senders.first() else {
            self.by_relation.remove(&id);
            return;
        };
        let bytes = rows.bytes();
        let changes = Changes::new(first.relation.clone(), commit, Packed::Listed(Arc::new(rows)));
        for sender in senders {
            sender.send(changes.clone(), bytes);
        }
    }
}
