//! Keeping the state directory's cache of tables in step with what readers are shown.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::roster::Changes;
use crate::Result;
use crate::durable::{Listing, TableCache};
use crate::operators::in_batches;
use crate::plan::Relation;
use crate::render::bytes_of;
use crate::sql::Catalog;
use crate::store::Snapshot;
use crate::value::Row;

/// Smaller tables load in a moment, and get no cache. Under a low limit on memory, this part of it is the least.
const LEAST_CACHED_BYTES: usize = 32 << 20;
const LEAST_CACHED_PARTS: u64 = 8;

/// How many rows are copied at a time.
const BATCH_ROWS: usize = 1024;

/// Clones share it.
#[derive(Clone)]
pub(super) struct Caching(Arc<Mutex<TableCache>>);

impl Caching {
    pub(super) fn new(cache: TableCache) -> Self {
        Self(Arc::new(Mutex::new(cache)))
    }

    /// For a commit that is about to follow the one that is `shown`, with what `Store::publish` gets.
    pub(super) fn note_commit(
        &self,
        shown: &Snapshot,
        number: u64,
        redefined: Option<&(Catalog, Vec<Arc<Relation>>)>,
        changes: &Changes,
    ) -> Result<()> {
        let mut cache = self.lock();
        if !cache.has_begun() {
            if !is_worth_caching(shown, changes) {
                return Ok(());
            }
            begin(&mut cache, shown)?;
        }
        let is_kept =
            |id| shown.has_table(id) || redefined.is_some_and(|(_, new)| new.iter().any(|table| table.id == id));
        if let Some((catalog, _)) = redefined {
            cache.list(&Listing::of(catalog, is_kept));
        }
        for (id, rows) in changes.iter().filter(|(id, _)| is_kept(*id)) {
            rows.parts().try_for_each(|part| cache.add(*id, &part))?;
        }
        cache.commit(number)
    }

    /// For tables that have changed without a commit, since views have failed.
    pub(super) fn note_failures(&self, shown: &Snapshot) -> Result<()> {
        let mut cache = self.lock();
        cache.list(&listing_of(shown));
        cache.commit(shown.commit())
    }

    /// As [`TableCache::take_over`].
    pub(super) fn take_over(&self) -> Result<()> {
        self.lock().take_over()
    }

    fn lock(&self) -> MutexGuard<'_, TableCache> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_worth_caching(shown: &Snapshot, changes: &Changes) -> bool {
    let least = shown.memory().part(LEAST_CACHED_PARTS).min(LEAST_CACHED_BYTES);
    let mut bytes = shown.bytes();
    let has_grown_enough = |part: usize| {
        bytes += part;
        bytes >= least
    };
    changes.iter().flat_map(|(_, rows)| rows.parts()).map(|part| bytes_of(&part)).any(has_grown_enough)
}

fn begin(cache: &mut TableCache, shown: &Snapshot) -> Result<()> {
    cache.begin()?;
    cache.list(&listing_of(shown));
    for table in shown.catalog().entries().map(|entry| entry.relation.id) {
        in_batches(shown.rows(table, Row::EMPTY), BATCH_ROWS).try_for_each(|rows| cache.add(table, &rows))?;
    }
    shown.check()
}

fn listing_of(shown: &Snapshot) -> Listing {
    Listing::of(shown.catalog(), |id| shown.has_table(id))
}
