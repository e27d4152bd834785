//! What `INSERT`, `UPDATE` and `DELETE` come to: rows for a source.

use std::sync::Arc;

use foldhash::HashSet;

use super::records::RecordMaker;
use crate::Result;
use crate::plan::{Plan, Relation, RelationId, duplicate_key};
use crate::runtime::Diff;
use crate::sequence::{Written, WrittenRow};
use crate::sql::Query;
use crate::store::Snapshot;
use crate::value::{Row, Value};

/// One writing statement. Those that read are kept as plans, since a transaction checks them again when it commits.
#[derive(Clone)]
pub(super) enum Write {
    Rows(Written),
    Query { maker: Arc<RecordMaker>, query: Box<Query>, parameters: Vec<Value> },
    Update { maker: Arc<RecordMaker>, rows: Plan, parameters: Vec<Value> },
    Delete { maker: Arc<RecordMaker>, rows: Plan, parameters: Vec<Value> },
}

/// The rows that a statement's `WHERE` finds, with their copies.
type Matches = Vec<(Vec<Value>, Diff)>;

impl Write {
    /// The tables that it reads, if its rows depend on any query.
    pub(super) fn reads(&self) -> Option<Vec<RelationId>> {
        match self {
            Self::Rows(_) => None,
            Self::Query { query, .. } => Some(query.plan.relations_read()),
            Self::Update { rows, .. } | Self::Delete { rows, .. } => Some(rows.relations_read()),
        }
    }

    /// Its rows, and how many the statement is said to have affected.
    pub(super) fn evaluate(&self, tables: &Snapshot) -> Result<(Written, u64)> {
        match self {
            Self::Rows(written) => Ok((written.clone(), written.rows.len() as u64)),
            Self::Query { maker, query, parameters } => {
                let rows = tables.select(query, parameters)?;
                let insertions = rows.iter().map(|row| maker.timed_insertion(row)).collect::<Result<_>>()?;
                Ok((maker.written(insertions)?, rows.len() as u64))
            }
            Self::Update { maker, rows, parameters } => {
                let (rows, count) = find_matches(tables, rows, parameters)?;
                check_keys(&maker.relation, &rows, tables)?;
                Ok((maker.written(updates(maker, rows)?)?, count))
            }
            Self::Delete { maker, rows, parameters } => {
                let (rows, count) = find_matches(tables, rows, parameters)?;
                let deletions =
                    rows.into_iter().map(|(row, copies)| maker.deletion(row, copies)).collect::<Result<_>>()?;
                Ok((maker.written(deletions)?, count))
            }
        }
    }
}

/// In a fixed order, and with their number.
fn find_matches(tables: &Snapshot, plan: &Plan, parameters: &[Value]) -> Result<(Matches, u64)> {
    let mut rows = tables.evaluate(plan.clone(), parameters)?;
    rows.sort_unstable();
    let count = rows.iter().map(|(_, copies)| copies.unsigned_abs()).sum();
    let types = plan.types();
    Ok((rows.into_iter().map(|(row, copies)| (row.values(&types), copies)).collect(), count))
}

/// Refuses to give two rows one key. Each match has a row's old values and then its new ones.
fn check_keys(table: &Relation, matches: &Matches, tables: &Snapshot) -> Result<()> {
    let Some(key) = &table.key else { return Ok(()) };
    let key_of = |row: &[Value]| Row::from_values(key.iter().map(|&column| &row[column]));
    let moves = matches.iter().map(|(row, _)| (key_of(row), key_of(&row[table.visible..]), row));
    let moves: Vec<_> = moves.filter(|(old, new, _)| old != new).collect();
    let freed: HashSet<&Row> = moves.iter().map(|(old, ..)| old).collect();
    let mut taken = HashSet::default();
    for (_, new, row) in &moves {
        let is_held = !freed.contains(new) && tables.rows(table.id, new.clone()).next().is_some();
        if is_held || !taken.insert(new) {
            return Err(duplicate_key(&table.name, &table.columns, key, &row[table.visible..]));
        }
    }
    Ok(())
}

/// Each match has a row's old values and then its new ones. All deletions go first, so that rows may swap their keys.
fn updates(maker: &RecordMaker, matches: Matches) -> Result<Vec<WrittenRow>> {
    let mut deletions = Vec::new();
    let mut insertions = Vec::new();
    for (mut old, copies) in matches {
        let new = old.split_off(maker.relation.visible);
        let keeps_key = maker.relation.key.as_ref().is_some_and(|key| key.iter().all(|&at| old[at] == new[at]));
        if !keeps_key {
            deletions.push(maker.deletion(old, copies)?);
        }
        insertions.push(WrittenRow { diff: copies, ..maker.insertion(new)? });
    }
    deletions.append(&mut insertions);
    Ok(deletions)
}
