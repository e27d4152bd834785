//! What `INSERT`, `UPDATE` and `DELETE` come to: rows for a source.

use std::sync::Arc;

use foldhash::HashSet;

use super::conflict::resolve;
use super::records::RecordMaker;
use super::replacement::difference;
use crate::plan::{Plan, Relation, RelationId, duplicate_key};
use crate::runtime::{Diff, Records, contain};
use crate::sequence::{Written, WrittenRow};
use crate::spill::Reservation;
use crate::sql::{OnConflict, Query};
use crate::store::Snapshot;
use crate::value::{DataType, Row, Value};
use crate::{Error, ErrorKind, Result};

/// One writing statement. Those that read are kept as plans, since a transaction checks them again when it commits.
#[derive(Clone)]
pub(super) enum Write {
    Rows(Written),
    Query { maker: Arc<RecordMaker>, query: Box<Query>, parameters: Vec<Value> },
    Update { maker: Arc<RecordMaker>, rows: Plan, parameters: Vec<Value> },
    Delete { maker: Arc<RecordMaker>, rows: Plan, parameters: Vec<Value> },
    Upsert { maker: Arc<RecordMaker>, insert: Box<Write>, conflict: Arc<OnConflict>, parameters: Vec<Value> },
    Replace { maker: Arc<RecordMaker>, snapshot: Vec<Arc<Records>> },
}

/// The rows that a statement's `WHERE` finds, with their copies, in a fixed order.
struct Matches {
    rows: Vec<(Row, Diff)>,
    types: Vec<DataType>,
}

impl Write {
    /// One that makes these the rows of their table.
    pub(super) fn replacement(maker: &Arc<RecordMaker>, snapshot: Written) -> Result<Self> {
        let table = &maker.relation;
        let why = if table.is_stream() {
            "it is a stream, which only grows"
        } else if table.version().is_some() {
            "its VERSION decides which rows it has"
        } else if snapshot.rows.diffs().any(|diff| diff != 1) {
            "the new rows have a __deleted or a __diff, and so are changes"
        } else {
            return Ok(Self::Replace { maker: maker.clone(), snapshot: snapshot.into_columns() });
        };
        Err(Error::new(ErrorKind::Invalid, format!("the rows of {} cannot be replaced: {why}", table.name)))
    }

    /// The tables that it reads, if its rows depend on any query.
    pub(super) fn reads(&self) -> Option<Vec<RelationId>> {
        match self {
            Self::Rows(_) => None,
            Self::Query { query, .. } => Some(query.plan.relations_read()),
            Self::Update { rows, .. } | Self::Delete { rows, .. } => Some(rows.relations_read()),
            Self::Replace { maker, .. } => Some(vec![maker.relation.id]),
            Self::Upsert { maker, insert, .. } => {
                Some([insert.reads().unwrap_or_default(), vec![maker.relation.id]].concat())
            }
        }
    }

    /// Its rows, and how many the statement is said to have affected.
    pub(super) fn evaluate(&self, tables: &Snapshot, reservation: &mut Reservation) -> Result<(Written, u64)> {
        match self {
            Self::Rows(written) => Ok((written.clone(), written.rows.len() as u64)),
            Self::Query { maker, query, parameters } => {
                let rows = tables.select(query, parameters)?;
                let count = rows.len() as u64;
                let insertions = rows.try_into_iter().map(|row| maker.timed_insertion(row?));
                Ok((maker.gathered(insertions, reservation)?, count))
            }
            Self::Update { maker, rows, parameters } => {
                let matches = Matches::find(tables, rows, parameters, reservation)?;
                check_keys(&maker.relation, &matches, tables)?;
                Ok((maker.gathered(updates(maker, &matches), reservation)?, matches.count()))
            }
            Self::Delete { maker, rows, parameters } => {
                let matches = Matches::find(tables, rows, parameters, reservation)?;
                let deletions = matches.iter().map(|(row, copies)| maker.deletion(row, copies));
                Ok((maker.gathered(deletions, reservation)?, matches.count()))
            }
            Self::Replace { maker, snapshot } => difference(maker, snapshot, tables, reservation),
            Self::Upsert { maker, insert, conflict, parameters } => {
                let (proposed, _) = insert.evaluate(tables, reservation)?;
                let rows = resolve(proposed.rows.into_values(), conflict, maker, parameters, tables)?;
                let count = rows.iter().filter(|row| row.diff > 0).count() as u64;
                Ok((maker.gathered(rows.into_iter().map(Ok), reservation)?, count))
            }
        }
    }
}

impl Matches {
    fn find(tables: &Snapshot, plan: &Plan, parameters: &[Value], reservation: &mut Reservation) -> Result<Self> {
        let found = tables.evaluate(plan.clone(), parameters)?;
        reservation.grow(found.bytes() + found.len() * size_of::<(Row, Diff)>())?;
        let mut rows: Vec<_> = contain(|| found.into_changes().collect())?;
        rows.sort_unstable();
        Ok(Self { rows, types: plan.types() })
    }

    fn count(&self) -> u64 {
        self.rows.iter().map(|(_, copies)| copies.unsigned_abs()).sum()
    }

    fn iter(&self) -> impl Iterator<Item = (Vec<Value>, Diff)> {
        self.rows.iter().map(|(row, copies)| (row.values(&self.types), *copies))
    }
}

/// Refuses to give two rows one key. Each match has a row's old values and then its new ones.
fn check_keys(table: &Relation, matches: &Matches, tables: &Snapshot) -> Result<()> {
    let Some(key) = &table.key else { return Ok(()) };
    let key_of = |row: &[Value]| Row::from_values(key.iter().map(|&column| &row[column]));
    let moves = matches.iter().map(|(row, _)| (key_of(&row), key_of(&row[table.visible..]), row));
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
fn updates(maker: &RecordMaker, matches: &Matches) -> impl Iterator<Item = Result<WrittenRow>> {
    let versions = || {
        matches.iter().map(|(mut old, copies)| {
            let new = old.split_off(maker.relation.visible);
            (old, new, copies)
        })
    };
    let deletions = versions().filter_map(|(old, new, copies)| {
        let keeps_key = maker.relation.key.as_ref().is_some_and(|key| key.iter().all(|&at| old[at] == new[at]));
        (!keeps_key).then(|| maker.deletion(old, copies))
    });
    deletions.chain(versions().map(|(_, new, copies)| Ok(WrittenRow { diff: copies, ..maker.insertion(new)? })))
}
