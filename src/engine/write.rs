//! What `INSERT`, `UPDATE` and `DELETE` come to: rows for a source.

use std::sync::Arc;

use jiff::Timestamp;

use super::Snapshot;
use crate::format::SourceSchema;
use crate::plan::{Plan, Relation, RelationId};
use crate::runtime::NO_TIME;
use crate::runtime::{Diff, TOMBSTONE};
use crate::sequence::{Written, WrittenRow, source_schema};
use crate::sql::{Entry, Query};
use crate::value::Value;
use crate::{Error, ErrorKind, Result};

/// One writing statement. Those that read are kept as plans, since a transaction may have to run them again.
#[derive(Clone)]
pub(super) enum Write {
    Rows(Written),
    Query { maker: Arc<RowMaker>, query: Box<Query>, parameters: Vec<Value> },
    Update { maker: Arc<RowMaker>, rows: Plan, parameters: Vec<Value> },
    Delete { maker: Arc<RowMaker>, rows: Plan, parameters: Vec<Value> },
}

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
                let rows: Vec<_> = rows.iter().map(|row| maker.timed_insertion(row)).collect::<Result<_>>()?;
                let count = rows.len() as u64;
                Ok((maker.written(rows), count))
            }
            Self::Update { maker, rows, parameters } => maker.updates(matches(tables, rows, parameters)?),
            Self::Delete { maker, rows, parameters } => {
                let rows = matches(tables, rows, parameters)?;
                let count = total(&rows);
                Ok((maker.written(rows.into_iter().map(|(row, copies)| maker.removal(row, copies)).collect()), count))
            }
        }
    }
}

fn matches(tables: &Snapshot, plan: &Plan, parameters: &[Value]) -> Result<Vec<(Vec<Value>, Diff)>> {
    let (types, mut rows) = (plan.types(), tables.evaluate(plan.clone(), parameters)?);
    rows.sort_unstable();
    Ok(rows.into_iter().map(|(row, copies)| (row.values(&types), copies)).collect())
}

fn total(rows: &[(Vec<Value>, Diff)]) -> u64 {
    rows.iter().map(|(_, copies)| copies.unsigned_abs()).sum()
}

/// Gives one source's rows their diffs and event times.
pub(crate) struct RowMaker {
    pub(crate) relation: Arc<Relation>,
    schema: SourceSchema,
}

impl RowMaker {
    pub(crate) fn new(entry: &Entry) -> Result<Self> {
        Ok(Self { relation: entry.relation.clone(), schema: source_schema(entry)? })
    }

    pub(super) fn written(&self, rows: Vec<WrittenRow>) -> Written {
        Written { relation: self.relation.clone(), rows }
    }

    /// A record with the time that it has itself, or else `given`, or else none.
    pub(crate) fn record(&self, values: Vec<Value>, deleted: bool, given: Option<i64>) -> Result<WrittenRow> {
        if !deleted {
            let time = self.schema.time_of(&values, given)?.unwrap_or(NO_TIME);
            return Ok(WrittenRow { values, diff: 1, time });
        }
        if self.relation.is_stream() {
            let message = format!("nothing can be deleted from the stream {}", self.relation.name);
            return Err(
                Error::new(ErrorKind::Invalid, message).with_hint("declare a table, or send a compensating event")
            );
        }
        // A deletion needs no more than its key, so it may lack the time column.
        let time = self.schema.time_of(&values, given).unwrap_or(given).unwrap_or(NO_TIME);
        Ok(WrittenRow { values, diff: self.removal_diff(1), time })
    }

    /// A statement's record, which has the clock's time if it has no other.
    pub(super) fn stamped(&self, values: Vec<Value>, deleted: bool, given: Option<i64>) -> Result<WrittenRow> {
        let mut row = self.record(values, deleted, given)?;
        if row.time == NO_TIME {
            row.time = Timestamp::now().as_millisecond();
        }
        Ok(row)
    }

    /// From the visible columns and then `ROWTIME`.
    pub(super) fn timed_insertion(&self, mut values: Vec<Value>) -> Result<WrittenRow> {
        let given = values.pop().and_then(|time| time.as_i64());
        self.stamped(values, false, given)
    }

    fn removal(&self, values: Vec<Value>, copies: Diff) -> WrittenRow {
        let time = self.schema.time_of(&values, None).ok().flatten();
        let time = time.unwrap_or_else(|| Timestamp::now().as_millisecond());
        WrittenRow { values, diff: self.removal_diff(copies), time }
    }

    fn removal_diff(&self, copies: Diff) -> Diff {
        if self.relation.key.is_some() { TOMBSTONE } else { -copies }
    }

    /// All removals go first, so that rows may swap their keys.
    fn updates(&self, rows: Vec<(Vec<Value>, Diff)>) -> Result<(Written, u64)> {
        let (count, mut removals, mut insertions) = (total(&rows), Vec::new(), Vec::new());
        for (mut old, copies) in rows {
            let new = old.split_off(self.relation.visible);
            if self.relation.key.as_ref().is_none_or(|key| key.iter().any(|&column| old[column] != new[column])) {
                removals.push(self.removal(old, copies));
            }
            insertions.push(WrittenRow { diff: copies, ..self.stamped(new, false, None)? });
        }
        removals.append(&mut insertions);
        Ok((self.written(removals), count))
    }
}
