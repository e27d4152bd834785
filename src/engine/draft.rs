//! The tables as a transaction sees them: one commit, with the transaction's own writes and definitions laid over it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::overlay::Overlay;
use crate::plan::{RelationId, Reshape};
use crate::sequence::Written;
use crate::sql::{Catalog, Entry};
use crate::store::Snapshot;
use crate::value::Row;

pub(super) struct Draft {
    overlay: Overlay,
    /// The relations that it has written to or created.
    changed: BTreeSet<RelationId>,
    created: BTreeSet<RelationId>,
    /// The views downstream of those that are worked out by each query, because they read only tables.
    inlined: BTreeSet<RelationId>,
}

impl Draft {
    pub(super) fn new(tables: Snapshot) -> Self {
        Self {
            overlay: Overlay::new(tables, 0),
            changed: BTreeSet::new(),
            created: BTreeSet::new(),
            inlined: BTreeSet::new(),
        }
    }

    pub(super) fn tables(&self) -> &Snapshot {
        self.overlay.tables()
    }

    pub(super) fn write(&mut self, written: &Written) {
        self.overlay.apply(written);
        if self.changed.insert(written.relation.id) {
            self.inline_views(None);
        }
    }

    pub(super) fn define(&mut self, catalog: &Catalog, created: &[Arc<Entry>]) {
        let tables = self.overlay.tables_mut();
        for table in created.iter().filter(|entry| entry.is_source() && !entry.relation.is_stream()) {
            let table = &table.relation;
            let old = tables
                .catalog()
                .get(&table.name)
                .filter(|old| old.is_source() && table.can_hold_rows_of(&old.relation));
            let rows = old.map(|old| {
                let rows: Vec<_> = tables.rows(old.relation.id, Row::EMPTY).collect();
                Reshape::between(&old.relation, table).rows(&rows, catalog.functions())
            });
            tables.add_table(table);
            tables.apply(table.id, &rows.unwrap_or_default());
        }
        self.created.extend(created.iter().map(|entry| entry.relation.id));
        self.changed.extend(&self.created);
        self.inline_views(Some(catalog));
    }

    /// Of these relations and those behind them, one whose rows only a commit can bring up to date.
    pub(super) fn stale_behind(&self, reads: &[RelationId]) -> Option<&Arc<Entry>> {
        let catalog = self.tables().catalog();
        let known = reads.iter().copied().filter(|&id| catalog.by_id(id).is_some()).collect();
        let behind = catalog.upstream(known).into_iter().filter_map(|id| catalog.by_id(id));
        let is_affected = |entry: &Entry| !self.changed.is_disjoint(&catalog.upstream(vec![entry.relation.id]));
        behind.filter(|entry| !entry.relation.is_stream()).find(|entry| match entry.is_source() {
            true => self.is_new(entry) && (entry.properties.text("PATH").is_some() || entry.postgres_table().is_some()),
            false => !self.inlined.contains(&entry.relation.id) && is_affected(entry),
        })
    }

    pub(super) fn is_new(&self, entry: &Entry) -> bool {
        self.created.contains(&entry.relation.id)
    }

    fn inline_views(&mut self, new_catalog: Option<&Catalog>) {
        let catalog = new_catalog.unwrap_or(self.overlay.tables().catalog());
        let is_table = |id: &RelationId| catalog.by_id(*id).is_some_and(|entry| !entry.relation.is_stream());
        let views = catalog.downstream(self.changed.iter().copied()).into_iter().filter(|entry| !entry.is_source());
        let whole = views.filter(|view| catalog.check_readable(&[view.relation.id]).is_ok());
        let over_tables = whole.filter(|view| !view.relation.is_stream() && view.reads.iter().all(is_table));
        let inlined: BTreeSet<RelationId> = over_tables.map(|view| view.relation.id).collect();
        // The plans that are cached serve for as long as nothing is inlined.
        if new_catalog.is_some() || inlined != self.inlined {
            let catalog = catalog.clone();
            self.inlined.clone_from(&inlined);
            self.overlay.tables_mut().redefine(catalog, inlined);
        }
    }
}
