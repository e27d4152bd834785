//! Which tables a cache holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::plan::RelationId;
use crate::sql::Catalog;

/// The tables that readers have.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(super) tables: BTreeMap<RelationId, Listed>,
    has_failures: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Listed {
    /// A table that replaces one of its lineage goes on from its rows.
    pub(super) lineage: RelationId,
    /// The columns that are repeated in front of each row.
    pub(super) sorted_by: Vec<usize>,
}

impl Listing {
    pub(crate) fn of(catalog: &Catalog, is_kept: impl Fn(RelationId) -> bool) -> Self {
        let relations = catalog.entries().map(|entry| &entry.relation);
        let tables = relations
            .filter(|relation| !relation.is_stream() && is_kept(relation.id))
            .map(|table| (table.id, Listed { lineage: table.lineage, sorted_by: table.displaced_key().to_vec() }));
        Self { tables: tables.collect(), has_failures: !catalog.failures().is_empty() }
    }

    pub(super) fn has_lineage(&self, lineage: RelationId) -> bool {
        self.tables.values().any(|table| table.lineage == lineage)
    }
}
