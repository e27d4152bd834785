//! The relations as the publisher knows them: which have failed, and which readers have not been shown yet.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use foldhash::HashMap;

use super::delivery::Failed;
use super::demand::Demand;
use crate::operators::state::Sorter;
use crate::plan::{Relation, RelationId};
use crate::render::ChangeList;
use crate::runtime::Diff;
use crate::setting::CHANGES;
use crate::spill::Account;
use crate::sql::{Catalog, Entry, Planned};
use crate::store::Snapshot;
use crate::value::{Row, RowWriter, Value};
use crate::{Error, ErrorKind, Result};

pub(super) type Changes = Vec<(RelationId, ChangeList)>;

/// A change to the catalog, which comes with the first round after it.
pub(super) struct Redefinition {
    /// As readers will see it.
    pub(super) catalog: Catalog,
    pub(super) created: Vec<Planned>,
}

pub(super) struct Roster {
    demand: Arc<Demand>,
    /// What the workers run now.
    pub(super) catalog: Catalog,
    /// What has been created since the last commit. `None` if readers have this catalog.
    unpublished: Option<Vec<Arc<Entry>>>,
    /// For each view that is written by key, how many rows have each key with a NULL in it.
    null_keys: BTreeMap<RelationId, HashMap<Row, Diff>>,
}

impl Roster {
    pub(super) fn new(demand: Arc<Demand>, catalog: Catalog) -> Self {
        Self { demand, catalog, unpublished: None, null_keys: BTreeMap::new() }
    }

    pub(super) fn has_failed(&self, id: RelationId) -> bool {
        self.catalog.failures().contains_key(&id)
    }

    /// What has been created since the last commit.
    pub(super) fn unpublished(&self) -> Vec<RelationId> {
        self.unpublished.iter().flatten().map(|entry| entry.relation.id).collect()
    }

    /// The catalog of a redefinition, with the failures that outlast it.
    pub(super) fn catalog_after(&self, Redefinition { catalog, created }: &Redefinition) -> Catalog {
        let mut failures = self.catalog.failures().clone();
        failures.retain(|&id, _| catalog.by_id(id).is_some() && created.iter().all(|planned| planned.id() != id));
        let mut catalog = catalog.clone();
        catalog.set_failures(failures);
        catalog
    }

    pub(super) fn adopt(&mut self, redefinition: &Redefinition) {
        self.catalog = self.catalog_after(redefinition);
        self.null_keys.retain(|&id, _| self.catalog.by_id(id).is_some());
        let unpublished = self.unpublished.get_or_insert_default();
        unpublished.retain(|entry| self.catalog.by_id(entry.relation.id).is_some());
        for Planned { entry, .. } in &redefinition.created {
            if !entry.is_source() && !entry.relation.is_stream() && self.demand.needs_key_of(&entry.relation) {
                self.null_keys.insert(entry.relation.id, HashMap::default());
            }
            unpublished.push(entry.clone());
        }
    }

    /// Marks views as failed, with all that they feed. Gives those that had not failed before.
    pub(super) fn fail(&mut self, causes: Vec<(RelationId, Error)>) -> Vec<Failed> {
        let mut failures = self.catalog.failures().clone();
        let mut failed = Vec::new();
        let mut pending: Vec<(RelationId, Error)> = Vec::new();
        for (id, cause) in causes.into_iter().rev() {
            pending.extend(
                self.catalog.by_id(id).map(|view| (id, cause.of(format_args!("{} has failed", view.relation.name)))),
            );
        }
        // The log may add a view to one that had not failed when it was written.
        for view in self.unpublished.iter().flatten() {
            pending.extend(
                view.reads.iter().find_map(|id| failures.get(id)).map(|cause| (view.relation.id, cause.clone())),
            );
        }

        while let Some((id, error)) = pending.pop() {
            if failures.contains_key(&id) {
                continue;
            }
            let Some(view) = self.catalog.by_id(id) else { continue };
            let spoiled = BTreeSet::from_iter(view.feeds.into_iter().chain([id]));
            let readers = self.catalog.entries().filter(|reader| reader.reads_any(&spoiled));
            pending.extend(readers.map(|reader| (reader.relation.id, error.clone())));
            failures.insert(id, error.clone());
            failed.push(Failed { relation: view.relation.clone(), error: error.clone() });
            // The stream that an insert feeds goes on, but its outputs would lack events.
            let target = view.feeds.and_then(|stream| self.catalog.by_id(stream));
            failed.extend(target.map(|stream| Failed { relation: stream.relation.clone(), error }));
        }
        if !failed.is_empty() {
            self.catalog.set_failures(failures);
        }
        failed
    }

    /// Finds what would be wrong with a table after a commit's changes to it, when it has `len` rows before them.
    pub(super) fn check(&mut self, id: RelationId, changes: &ChangeList, len: &mut i128) -> Result<()> {
        // Retractions come first, so what is too much after a part is too much after all.
        changes.parts().try_for_each(|part| self.check_part(id, &part, len))
    }

    /// Has [`Self::check`] look at the keys of a view that has rows already, unless those fail it.
    pub(super) fn watch_keys(&mut self, view: RelationId, shown: &Snapshot) -> Result<()> {
        self.null_keys.insert(view, HashMap::default());
        let checked = shown.rows(view, Row::EMPTY).try_for_each(|row| self.check_part(view, &[row], &mut 0));
        if checked.is_err() {
            self.null_keys.remove(&view);
        }
        checked
    }

    fn check_part(&mut self, id: RelationId, changes: &[(Row, Diff)], len: &mut i128) -> Result<()> {
        *len += changes.iter().map(|(_, diff)| i128::from(*diff)).sum::<i128>();
        if *len > i128::from(Diff::MAX) {
            return Err(Error::new(ErrorKind::Limit, "overflow: it has more than 2^63 rows"));
        }
        let (Some(counts), Some(view)) = (self.null_keys.get_mut(&id), self.catalog.by_id(id)) else { return Ok(()) };
        let null = Row::from_values([&Value::Null]);
        let mut writer = RowWriter::default();
        let mut touched = Vec::new();
        for (row, diff) in changes {
            let parts = || view.relation.key.iter().flatten().map(|&column| packed_column(row, column));
            if parts().any(|part| part == null.bytes()) {
                parts().for_each(|part| writer.packed(part));
                let key = writer.finish();
                *counts.entry(key.clone()).or_default() += diff;
                touched.push(key);
            }
        }
        for key in touched {
            match counts.get(&key) {
                Some(0) => _ = counts.remove(&key),
                Some(2..) => {
                    let message =
                        "two of its rows have the same key, with a NULL in it, and its output is written by key";
                    let hint = format!("join the keys with IS NOT DISTINCT FROM, or write it with {CHANGES}");
                    return Err(Error::new(ErrorKind::Unique, message).with_hint(hint));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// For the next commit, what readers have still to be shown. A table that goes on in the lineage of one that they
    /// have gets its `changes`, which are all its rows, turned into the difference.
    pub(super) fn publish(&mut self, shown: &Snapshot, changes: &mut Changes) -> Option<Vec<Arc<Entry>>> {
        let created = self.unpublished.take()?;
        for table in created.iter().map(|entry| &entry.relation).filter(|table| !self.has_failed(table.id)) {
            let mut old_rows = rows_of_predecessor(table, shown).map(|(row, copies)| (row, -copies)).peekable();
            if old_rows.peek().is_none() {
                continue;
            }
            let at = changes.binary_search_by_key(&table.id, |(id, _)| *id).unwrap_or_else(|at| {
                changes.insert(at, (table.id, ChangeList::default()));
                at
            });
            let account = Account::open(shown.memory());
            let mut difference = Sorter::new(&account);
            take(&mut changes[at].1).parts().for_each(|part| difference.extend(part.iter().cloned()));
            difference.extend(old_rows);
            changes[at].1 = ChangeList::of_sorted(difference.into_entries(), &account);
        }
        Some(created)
    }
}

pub(super) fn rows_of_predecessor<'a>(
    table: &Relation,
    shown: &'a Snapshot,
) -> impl Iterator<Item = (Row, Diff)> + use<'a> {
    let old = shown.catalog().of_lineage(table).map(|old| old.relation.id);
    old.into_iter().flat_map(|old| shown.rows(old, Row::EMPTY))
}

fn packed_column(row: &Row, column: usize) -> &[u8] {
    let mut reader = row.reader();
    reader.packed_values(column);
    reader.packed()
}
