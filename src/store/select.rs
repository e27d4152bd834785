//! A pull query's `ORDER BY`, `OFFSET` and `LIMIT`.

use std::sync::Arc;

use super::constant::evaluate;
use super::execution::{Context, Execution, Needed};
use super::prepared::Schema;
use super::rows::Rows;
use crate::expr::{Expr, Functions};
use crate::operators::state::Sorter;
use crate::render::ChangeList;
use crate::runtime::{Diff, contain};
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
        contain(|| self.rows(context, parameters))?
    }

    fn rows(&self, context: Context<'_>, parameters: &[Value]) -> Result<Rows> {
        let functions = context.functions;
        let offset = count("OFFSET", self.offset.as_ref(), parameters, functions)?.unwrap_or(0);
        let limit = count("LIMIT", self.limit.as_ref(), parameters, functions)?.unwrap_or(usize::MAX);
        let enough = offset.saturating_add(limit);
        let is_cut = offset != 0 || limit != usize::MAX;

        let rows = if !self.order.is_empty() {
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
        let has_hidden_columns = self.columns.len() < self.types.len();
        if !is_cut && !has_hidden_columns {
            return Ok(Rows::new(self.columns.clone(), rows));
        }

        let visible: Vec<usize> = (0..self.columns.len()).collect();
        let mut writer = RowWriter::default();
        let shown = |(row, copies): (Row, Diff)| match has_hidden_columns {
            true => (writer.select(row.bytes(), &visible), copies),
            false => (row, copies),
        };
        let rows = cut(rows.into_changes(), offset, limit).map(shown);
        Ok(Rows::new(self.columns.clone(), ChangeList::of(rows, context.account)))
    }

    /// At least the first `enough` rows, in order.
    fn sorted(&self, rows: ChangeList, enough: usize) -> ChangeList {
        let without_key = |((_, row), copies)| (row, copies);
        if let Some(account) = rows.account() {
            let mut sorter = Sorter::new(account);
            rows.parts().for_each(|part| sorter.extend(self.with_sort_keys(part.into_owned()).into_iter()));
            return ChangeList::of(sorter.into_entries().take(enough).map(without_key), account);
        }
        let mut keyed = self.with_sort_keys(rows.into_changes().collect());
        if enough < keyed.len() {
            keyed.select_nth_unstable(enough);
            keyed.truncate(enough);
        }
        keyed.sort_unstable();
        keyed.into_iter().map(without_key).collect::<Vec<_>>().into()
    }

    fn with_sort_keys(&self, rows: Vec<(Row, Diff)>) -> Vec<((Row, Row), Diff)> {
        let needed = self.order.iter().map(|(column, _)| column + 1).max().unwrap_or(0);
        let batch = Batch::unpack(&self.types[..needed], rows.iter().map(|(row, _)| row));
        let mut writer = RowWriter::default();
        let with_key = |(index, (row, copies))| {
            for &(column, order) in &self.order {
                writer.sort_key(batch.column(column), index, order);
            }
            ((writer.finish(), row), copies)
        };
        rows.into_iter().enumerate().map(with_key).collect()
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
fn cut(
    rows: impl Iterator<Item = (Row, Diff)>,
    mut offset: usize,
    mut limit: usize,
) -> impl Iterator<Item = (Row, Diff)> {
    let rows = rows.map_while(move |(row, copies)| {
        if limit == 0 {
            return None;
        }
        let skipped = offset.min(copies as usize);
        let kept = limit.min(copies as usize - skipped);
        offset -= skipped;
        limit -= kept;
        Some((row, kept as Diff))
    });
    rows.filter(|(_, copies)| *copies > 0)
}
