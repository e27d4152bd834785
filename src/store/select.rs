//! A pull query's `ORDER BY`, `OFFSET` and `LIMIT`.

use std::sync::Arc;

use super::constant::evaluate;
use super::execution::{Context, Execution, Needed};
use super::prepared::Schema;
use super::rows::Rows;
use crate::expr::{Expr, Functions};
use crate::runtime::Diff;
use crate::sql::Query;
use crate::value::{Batch, DataType, Field, Row, RowWriter, SortOrder, Value};
use crate::{Error, ErrorKind, Result};

/// A plan, with the order and the part of its rows that is wanted.
pub(super) struct Select {
    execution: Execution,
    columns: Arc<[Field]>,
    /// The columns, and after them those that are only sorted by.
    types: Vec<DataType>,
    order: Vec<(usize, SortOrder)>,
    /// Whether the rows come in that order, so that reading can stop early.
    is_read_in_order: bool,
    offset: Option<Expr>,
    limit: Option<Expr>,
}

impl Select {
    pub(super) fn new(query: &Query, schema: &Schema) -> Result<Self> {
        let mut execution = Execution::new(query.plan.clone(), schema)?;
        Ok(Self {
            is_read_in_order: !query.order.is_empty() && execution.follow(&query.order),
            execution,
            columns: query.columns().into(),
            types: query.plan.types(),
            order: query.order.clone(),
            offset: query.offset.clone(),
            limit: query.limit.clone(),
        })
    }

    pub(super) fn columns(&self) -> &[Field] {
        &self.columns
    }

    pub(super) fn run(&self, context: Context<'_>, parameters: &[Value]) -> Result<Rows> {
        let functions = context.functions;
        let offset = count("OFFSET", self.offset.as_ref(), parameters, functions)?.unwrap_or(0);
        let limit = count("LIMIT", self.limit.as_ref(), parameters, functions)?.unwrap_or(usize::MAX);
        let enough = offset.saturating_add(limit);
        let is_cut = offset != 0 || limit != usize::MAX;

        let mut rows = if !self.order.is_empty() {
            let leading = |rows| self.sorted(rows, enough);
            let needed = match self.is_read_in_order {
                // One more, in case the first is NULL and belongs last.
                true => Needed::first(enough.saturating_add(1)),
                false if limit < usize::MAX => Needed::left_by(&leading),
                false => Needed::first(usize::MAX),
            };
            self.sorted(self.execution.run(context, parameters, needed)?, enough)
        } else if !is_cut && let Some(id) = self.execution.whole_table() {
            return Ok(Rows::of_table(self.columns.clone(), context.table(id)?.clone()));
        } else {
            self.execution.run(context, parameters, Needed::first(enough))?
        };
        if is_cut {
            cut(&mut rows, offset, limit);
        }

        // Drops the columns that were only sorted by.
        if self.columns.len() < self.types.len() {
            let visible: Vec<usize> = (0..self.columns.len()).collect();
            let mut writer = RowWriter::default();
            for (row, _) in &mut rows {
                *row = writer.select(row.bytes(), &visible);
            }
        }
        Ok(Rows::new(self.columns.clone(), rows))
    }

    /// At least the first `enough` rows, in order.
    fn sorted(&self, rows: Vec<(Row, Diff)>, enough: usize) -> Vec<(Row, Diff)> {
        let needed = self.order.iter().map(|(column, _)| column + 1).max().unwrap_or(0);
        let batch = Batch::unpack(&self.types[..needed], rows.iter().map(|(row, _)| row));
        let mut writer = RowWriter::default();
        let with_key = |(index, row)| {
            for &(column, order) in &self.order {
                writer.sort_key(batch.column(column), index, order);
            }
            (writer.finish(), row)
        };
        let mut keyed: Vec<(Row, (Row, Diff))> = rows.into_iter().enumerate().map(with_key).collect();
        if enough < keyed.len() {
            keyed.select_nth_unstable(enough);
            keyed.truncate(enough);
        }
        keyed.sort_unstable();
        keyed.into_iter().map(|(_, row)| row).collect()
    }
}

/// The number in a `LIMIT` or an `OFFSET`, unless there is none or it is NULL.
fn count(clause: &str, expr: Option<&Expr>, parameters: &[Value], functions: &Functions) -> Result<Option<usize>> {
    let Some(expr) = expr else { return Ok(None) };
    let Some(count) = evaluate(expr, parameters, functions)?.as_i64() else { return Ok(None) };
    match usize::try_from(count) {
        Ok(count) => Ok(Some(count)),
        Err(_) => Err(Error::new(ErrorKind::Invalid, format!("{clause} must not be negative"))),
    }
}

/// Keeps `limit` rows after the first `offset`, counting copies.
fn cut(rows: &mut Vec<(Row, Diff)>, mut offset: usize, mut limit: usize) {
    rows.retain_mut(|(_, copies)| {
        let skipped = offset.min(*copies as usize);
        let kept = limit.min(*copies as usize - skipped);
        offset -= skipped;
        limit -= kept;
        *copies = kept as Diff;
        kept > 0
    });
    rows.shrink_to_fit();
}
