//! Every table at one commit, and which of them spill.

use std::sync::Arc;

use super::prepared::Schema;
use super::table::Table;
use super::tables::Tables;
use crate::plan::RelationId;
use crate::spill::Account;

/// Tables spill a little before operators do, which is when this part of the memory for state is left.
const MARGIN_PARTS: u64 = 16;

/// But they may always keep this part of it.
const KEPT_PARTS: u64 = 4;

/// A table with less than this part of it is not worth a run.
const LEAST_SPILLED_PARTS: u64 = 1024;

/// A clone copies no row.
#[derive(Clone)]
pub(super) struct Version {
    pub(super) commit: u64,
    pub(super) schema: Arc<Schema>,
    pub(super) tables: Tables,
    pub(super) memory_bytes: usize,
    pub(super) account: Account,
    /// Its file is another, so that a query which fills the disk fails alone.
    pub(super) for_results: Account,
}

impl Version {
    pub(super) fn new(commit: u64, schema: Schema, tables: Tables, account: Account) -> Self {
        let for_results = Account::open(account.memory());
        Self { commit, schema: Arc::new(schema), tables, memory_bytes: 0, account, for_results }
    }

    /// Also gives the tables the indexes that its queries will use.
    pub(super) fn set_schema(&mut self, schema: Schema) {
        for entry in schema.catalog.entries() {
            let id = entry.relation.id;
            let keys = schema.indexed_keys(id);
            if self.tables.get(id).is_some_and(|table| !table.has_indexes(&keys))
                && let Some(table) = self.tables.get_mut(id)
            {
                table.set_indexes(&keys, &self.account);
            }
        }
        self.schema = Arc::new(schema);
        self.memory_bytes = self.tables.iter().map(|(_, table)| table.memory_bytes()).sum();
    }

    /// Changes a table, if it is kept, and then spills the largest ones if there is too little room.
    pub(super) fn change(&mut self, id: RelationId, change: impl FnOnce(&mut Table)) {
        self.count(id, change);
        while self.is_too_large()
            && let Some((bytes, largest)) = self.tables.iter().map(|(id, table)| (table.spillable_bytes(), id)).max()
            && bytes > self.account.memory().part(LEAST_SPILLED_PARTS)
        {
            let account = self.account.clone();
            self.count(largest, |table| table.spill(&account));
        }
    }

    /// The same, but it spills nothing.
    pub(super) fn count(&mut self, id: RelationId, change: impl FnOnce(&mut Table)) {
        if let Some(table) = self.tables.get_mut(id) {
            self.memory_bytes -= table.memory_bytes();
            change(table);
            self.memory_bytes += table.memory_bytes();
        }
    }

    fn is_too_large(&self) -> bool {
        let memory = self.account.memory();
        self.account.hold(self.memory_bytes);
        self.memory_bytes > memory.part(KEPT_PARTS) && memory.excess_with(memory.part(MARGIN_PARTS)) > 0
    }
}
