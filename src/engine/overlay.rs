//! The source tables as they will be once some steps have settled, worked out without waiting for the workers.

use crate::Result;
use crate::plan::{Definition, Relation, duplicate_key};
use crate::runtime::TOMBSTONE;
use crate::sequence::{Written, WrittenRow};
use crate::store::{Guard, Snapshot};
use crate::value::Row;

/// An overlay shares less and less with the store, so it is begun afresh after this many rows.
const MAX_OVERLAID_ROWS: usize = 65_536;

/// Fails if rows that have been written to these tables break a `UNIQUE` constraint there.
pub(super) fn check_unique(tables: &Snapshot, Written { relation, rows }: &Written) -> Result<()> {
    for unique in &relation.constraints().unique {
        for row in rows.iter().filter(|row| row.diff > 0) {
            let values = &row.values;
            let holders =
                unique.key_of(values).and_then(|key| tables.count_in_index(relation.id, &unique.columns, key));
            if holders > Some(1) {
                return Err(duplicate_key(&relation.name, &relation.columns, &unique.columns, values));
            }
        }
    }
    Ok(())
}

/// A snapshot, with later writes applied to its source tables.
#[derive(Clone)]
pub(super) struct Overlay {
    tables: Snapshot,
    /// How many steps it reflects.
    steps: u64,
    rows: usize,
}

impl Overlay {
    /// Of a snapshot that shows all of this many steps.
    pub(super) fn new(tables: Snapshot, steps: u64) -> Self {
        Self { tables, steps, rows: 0 }
    }

    pub(super) fn guarded(self, guard: &Guard) -> Self {
        Self { tables: self.tables.guarded(guard), ..self }
    }

    pub(super) fn tables(&self) -> &Snapshot {
        &self.tables
    }

    pub(super) fn tables_mut(&mut self) -> &mut Snapshot {
        &mut self.tables
    }

    pub(super) fn steps(&self) -> u64 {
        self.steps
    }

    /// The overlay for the next step, once the `writes` that it has had applied are that step, if it can serve on.
    pub(super) fn after_step(self, writes: &[Written]) -> Option<Self> {
        // Only the workers know the version of a deleted key.
        let is_versioned =
            |written: &Written| !matches!(written.relation.definition, Definition::Source { version: None, .. });
        if self.rows >= MAX_OVERLAID_ROWS || writes.iter().any(is_versioned) {
            return None;
        }
        Some(Self { steps: self.steps + 1, ..self })
    }

    pub(super) fn apply(&mut self, Written { relation, rows }: &Written) {
        if relation.is_stream() {
            return;
        }
        self.rows += rows.len();
        for row in rows.iter() {
            match &relation.key {
                Some(key) => self.upsert(relation, key, &row),
                None => self.add_copies(relation, &row),
            }
        }
    }

    /// The overlay after these writes, unless they are so many that it would not serve on.
    pub(super) fn with(mut self, writes: &[Written]) -> Option<Self> {
        if writes.iter().map(|written| written.rows.len()).sum::<usize>() >= MAX_OVERLAID_ROWS {
            return None;
        }
        writes.iter().for_each(|written| self.apply(written));
        Some(self)
    }

    fn upsert(&mut self, table: &Relation, key: &[usize], WrittenRow { values, diff, .. }: &WrittenRow) {
        let key = Row::from_values(key.iter().map(|&column| &values[column]));
        let mut changes = Vec::new();
        if let Some((old, _)) = self.tables.rows(table.id, key).next() {
            if let Definition::Source { version: Some(version), .. } = table.definition {
                let held = &old.values(table.visible_columns().iter().map(|field| &field.data_type))[version];
                if !held.is_null() && *held > values[version] {
                    return;
                }
            }
            changes.push((old, -1));
        }
        if *diff != TOMBSTONE {
            changes.push((Row::from_values(values), 1));
        }
        self.tables.apply(table.id, &changes);
    }

    fn add_copies(&mut self, table: &Relation, WrittenRow { values, diff, .. }: &WrittenRow) {
        let row = Row::from_values(values);
        let held = self.tables.rows(table.id, row.clone()).next().map_or(0, |(_, copies)| copies);
        self.tables.apply(table.id, &[(row, (*diff).max(-held))]);
    }
}
