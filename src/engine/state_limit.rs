//! The limit on all state: what counts towards it, and who is to blame when it is passed.

use std::collections::BTreeMap;

use crate::operators::Budget;
use crate::plan::RelationId;
use crate::render::{ChangeList, Outcomes};
use crate::setting::MAX_STATE;
use crate::sql::Catalog;
use crate::store::Snapshot;
use crate::wording::size_text;
use crate::{Error, ErrorKind};

/// Within a round a view also holds the rows that are on their way, so it is stopped there only this far past the limit.
const ALLOWANCE: u64 = 64 << 20;

/// A row is stored behind a copy of its key at worst, and takes more room in a tree than it does on disk.
const TABLE_TO_CHANGES: u64 = 4;

pub(super) struct StateLimit {
    bytes: u64,
    /// For each table, no fewer bytes than readers have of it. They are counted only when that could matter.
    tables: BTreeMap<RelationId, u64>,
}

/// Where state is.
pub(super) struct Holdings<'a> {
    /// Only the relations that are here, and have not failed, count.
    pub(super) catalog: &'a Catalog,
    pub(super) outcomes: &'a Outcomes,
    pub(super) tables: Snapshot,
    /// The relations whose first commit is still to come. What readers and outputs have of them is about to go.
    pub(super) fresh: Vec<RelationId>,
    /// The bytes that outputs hold of each lineage.
    pub(super) outputs: BTreeMap<RelationId, u64>,
    pub(super) queries: Vec<u64>,
}

pub(super) struct Excess {
    /// The relation that holds the most. `None` if a push query holds more.
    pub(super) largest: Option<RelationId>,
    /// Those that hold anything.
    pub(super) holders: Vec<RelationId>,
    pub(super) error: Error,
}

impl StateLimit {
    pub(super) fn new(bytes: u64) -> Self {
        Self { bytes, tables: BTreeMap::new() }
    }

    pub(super) fn budget(&self) -> Budget {
        let message = format!("its state has grown past the limit of {}", size_text(self.bytes));
        Budget { bytes: self.bytes.saturating_add(ALLOWANCE), excess: too_large(message) }
    }

    /// Notes changes to a table that readers have.
    pub(super) fn note(&mut self, table: RelationId, changes: &ChangeList) {
        *self.tables.entry(table).or_default() += TABLE_TO_CHANGES * changes.bytes() as u64;
    }

    pub(super) fn count_again(&mut self, catalog: &Catalog, tables: &Snapshot) {
        let ids = catalog.entries().map(|entry| entry.relation.id);
        self.tables = ids.map(|id| (id, tables.table_bytes(id) as u64)).collect();
    }

    pub(super) fn excess(&mut self, holdings: &Holdings<'_>) -> Option<Excess> {
        self.estimated_excess(holdings)?;
        self.count_again(holdings.catalog, &holdings.tables);
        self.estimated_excess(holdings)
    }

    fn estimated_excess(
        &self,
        Holdings { catalog, outcomes, outputs, queries, fresh, .. }: &Holdings<'_>,
    ) -> Option<Excess> {
        let mut rows = self.tables.clone();
        rows.retain(|id, _| !fresh.contains(id));
        for (id, bytes) in outcomes.open.bytes() {
            *rows.entry(id).or_default() += bytes as u64;
        }
        let mut held: BTreeMap<RelationId, u64> = BTreeMap::new();
        for relation in
            catalog.entries().map(|entry| &entry.relation).filter(|own| !catalog.failures().contains_key(&own.id))
        {
            let own_rows = rows.entry(relation.id).or_default();
            *own_rows += outputs.get(&relation.lineage).filter(|_| !fresh.contains(&relation.id)).unwrap_or(&0);
            held.insert(relation.id, *own_rows);
        }
        for operator in outcomes.operators() {
            held.entry(operator.view).and_modify(|bytes| *bytes += operator.bytes as u64);
        }
        let total: u64 = held.values().chain(queries).sum();
        if total <= self.bytes {
            return None;
        }

        let most_of_a_query = queries.iter().copied().max().unwrap_or(0);
        let largest = held
            .iter()
            .max_by_key(|(_, bytes)| **bytes)
            .filter(|(_, bytes)| **bytes > most_of_a_query)
            .map(|(id, _)| *id);
        let operators = outcomes.operators().iter().filter(|operator| Some(operator.view) == largest);
        let culprit = match (largest.and_then(|id| catalog.by_id(id)), operators.max_by_key(|operator| operator.bytes))
        {
            (_, Some(operator)) if 2 * operator.bytes as u64 >= rows[&operator.view] => format!(
                "the largest operator is the {} of {}, with {} in {} rows",
                operator.operator,
                operator.view_name,
                size_text(operator.bytes as u64),
                operator.rows,
            ),
            (Some(entry), _) => {
                format!("the rows of {} take {}", entry.relation.name, size_text(rows[&entry.relation.id]))
            }
            (None, _) => format!("a push query holds {}", size_text(most_of_a_query)),
        };
        let message =
            format!("state has grown to {}, past the limit of {}; {culprit}", size_text(total), size_text(self.bytes));
        let holders = held.into_iter().filter(|(_, bytes)| *bytes > 0).map(|(id, _)| id).collect();
        Some(Excess { largest, holders, error: too_large(message) })
    }
}

fn too_large(message: String) -> Error {
    Error::new(ErrorKind::Limit, message).with_hint(format!("raise {MAX_STATE}, or see with `explain` what grows"))
}
