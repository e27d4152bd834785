//! `INSERT`: of values, of a query's rows once, or of a stream's events from now on.

use std::sync::Arc;

use super::output::Output;
use super::scope::{Event, Scope};
use super::write::default_of;
use super::{Binder, Purpose};
use crate::error::{ErrorKind, Result};
use crate::expr::{Expr, Function};
use crate::plan::{Plan, Rule};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, Body, Name};
use crate::sql::{Entry, Query, Statement};
use crate::value::{DataType, SortOrder};
use crate::wording::count;

impl<'a> Binder<'a> {
    pub(super) fn insert(
        &mut self,
        name: &Name,
        names: &[Name],
        options: &[ast::Property],
        rows: &'a ast::Query,
    ) -> Result<Statement> {
        let target = self.entry(name)?;
        let is_all_defaults = matches!(&rows.body, Body::Values(values) if values[0].is_empty());
        let columns = if is_all_defaults { Vec::new() } else { self.target_columns(target, names)? };
        if let Body::Values(values) = &rows.body
            && rows.with.is_empty()
            && rows.order.is_empty()
            && rows.limit.is_none()
            && rows.offset.is_none()
        {
            self.check_writable(target, name.span)?;
            self.check_key_given(target, &columns, name.span)?;
            let no_columns = Scope::default();
            return self.in_scope(&no_columns, |binder| binder.insert_values(target, &columns, values, rows.span));
        }

        let mut query = self.pull_query(rows)?;
        if query.history.is_some() {
            return self.standing_insert(name, names, options, rows);
        }
        self.check_writable(target, name.span)?;
        self.check_key_given(target, &columns, name.span)?;
        let mut exprs = self.laid_out(target, &columns, &query.plan, query.visible, rows.span)?;
        query.visible = exprs.len();
        // The columns to sort by move to after the target's.
        for (column, _) in &mut query.order {
            exprs.push(query.plan.column(*column));
            *column = exprs.len() - 1;
        }
        Ok(Statement::InsertQuery { target: target.clone(), query: Query { plan: query.plan.project(exprs), ..query } })
    }

    fn insert_values(
        &mut self,
        target: &Arc<Entry>,
        columns: &[usize],
        trees: &'a [Vec<ast::Expr>],
        span: Span,
    ) -> Result<Statement> {
        let defaults = default_row(target);
        let mut rows = Vec::with_capacity(trees.len());
        for trees in trees {
            self.check_row_length(trees, columns.len())?;
            let mut row = defaults.clone();
            for (tree, &column) in trees.iter().zip(columns) {
                row[column] = self.stored_value(tree, target, column)?;
            }
            rows.push(row);
        }
        if self.frame().slots.is_empty() {
            return Ok(Statement::Insert { target: target.clone(), rows });
        }
        // Subqueries need a plan, whose rows keep their order by a number.
        for (row, number) in rows.iter_mut().zip(0_i64..) {
            row.push(Expr::literal(number, DataType::BigInt));
        }
        let types: Vec<DataType> = rows[0].iter().map(|expr| expr.data_type.clone()).collect();
        let plan = self.values_plan(rows, &types, span)?;
        self.forbid_streams(&plan, span)?;
        let order = vec![(defaults.len(), SortOrder::default())];
        let query = Query { plan, visible: defaults.len(), order, offset: None, limit: None, history: None };
        Ok(Statement::InsertQuery { target: target.clone(), query })
    }

    /// The target's visible columns and `ROWTIME`, taken from the first columns of a plan.
    fn laid_out(&self, target: &Entry, columns: &[usize], plan: &Plan, given: usize, span: Span) -> Result<Vec<Expr>> {
        if given != columns.len() {
            let message = format!("expected {}, found {given}", count(columns.len() as u64, "column"));
            return Err(self.invalid(span, message));
        }
        let mut row = default_row(target);
        for (from, &to) in columns.iter().enumerate() {
            row[to] = self.assigned(plan.column(from), target, to, span)?;
        }
        Ok(row)
    }

    fn standing_insert(
        &mut self,
        name: &Name,
        names: &[Name],
        options: &[ast::Property],
        query: &'a ast::Query,
    ) -> Result<Statement> {
        let target = self.entry(name)?;
        self.check_not_read_only(target, name.span)?;
        self.purpose = Purpose::Stream;
        let output = self.inner_query(query)?;
        if !target.relation.is_stream() || !output.plan.is_stream() {
            let message = "an INSERT that reads a stream is a standing query, from a stream to a stream";
            return Err(self.invalid(query.span, message).with_hint("to keep a table current, use CREATE TABLE … AS"));
        }
        if self.catalog.upstream(output.plan.relations_read()).contains(&target.relation.id) {
            return Err(self.invalid(name.span, format!("the events of {name} would come back to it")));
        }

        let columns = match same_names(target, &output) {
            Some(columns) if names.is_empty() => columns,
            _ => self.target_columns(target, names)?,
        };
        let plan = self.as_events_of(target, &columns, output, query.span)?;

        let properties = self.properties(options, true)?;
        let name = match properties.text("QUERY_ID").or(self.options.name) {
            Some(name) => name.to_owned(),
            None => format!("INSERTQUERY_{}", self.catalog.environment.next_id),
        };
        let old = self.catalog.get(&name);
        if old.is_some_and(|old| old.feeds.is_none() || !self.options.replaces) {
            return Err(self.error(ErrorKind::AlreadyExists, self.span, format!("{name} exists already")));
        }
        let view = self.view_entry(name, Output::new(plan, target.relation.visible), properties)?;
        self.define(old.map(|entry| &**entry), vec![Entry { feeds: Some(target.relation.id), ..view }], self.span)
    }

    /// A stream with the target's columns, and with the event time that the target would give it.
    fn as_events_of(&self, target: &Entry, columns: &[usize], output: Output, span: Span) -> Result<Plan> {
        let Output { plan, visible: given, .. } = output;
        let visible = target.relation.visible;
        let event = Event::at(given);
        let mut row = self.laid_out(target, columns, &plan, given, span)?;
        let sets_time = columns.contains(&visible);
        if !sets_time {
            row[visible] = plan.column(event.time);
        }
        row.extend([plan.column(event.record), plan.column(event.index)]);
        let mut plan = plan.project(row);
        // An event that breaks a constraint is a problem, and goes no further.
        for Rule { condition, breach } in &target.relation.constraints().rules {
            let is_broken = Expr::operator(Function::Not, vec![condition.clone()])?;
            plan = plan.filter(Expr::operator(
                Function::Case,
                vec![is_broken, Expr::fail(breach.message(), DataType::Boolean), Expr::boolean(true)],
            )?);
        }
        if let Some(column) = target.time_column() {
            plan = self.retimed(plan, visible, column, &target.properties)?;
        }
        Ok(plan.named(target.relation.columns.iter().map(|column| &column.name)))
    }
}

/// The default of each visible column, and a NULL for `ROWTIME`.
fn default_row(target: &Entry) -> Vec<Expr> {
    (0..=target.relation.visible).map(|column| default_of(target, column)).collect()
}

/// Where each selected column goes, if all have the names of the target's. ksqlDB lets the key stand anywhere.
fn same_names(target: &Entry, output: &Output) -> Option<Vec<usize>> {
    let columns: Vec<usize> =
        output.columns().iter().map(|field| target.column_named(&field.name)).collect::<Option<_>>()?;
    let has_all = (0..target.relation.visible).all(|column| columns.contains(&column));
    if has_all { Some(columns) } else { None }
}
