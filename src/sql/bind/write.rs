//! `UPDATE`, `DELETE` and `COPY … FROM`, and the checks that every write makes of its target.

use std::sync::Arc;

use super::Binder;
use super::read::reads_stream;
use super::stage::{Place, Stage};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::Expr;
use crate::plan::{Plan, ROWTIME};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, Name};
use crate::sql::{CopyOptions, Entry, Statement};
use crate::value::{DataType, Value};

impl<'a> Binder<'a> {
    /// A value for one of the target's columns, as a literal if it is constant.
    pub(super) fn stored_value(&mut self, tree: &'a ast::Expr, target: &Entry, column: usize) -> Result<Expr> {
        if self.is_bare_word(tree, "DEFAULT") {
            return Ok(default_of(target, column));
        }
        let value = self.expr_like(tree, &column_type(target, column))?;
        let value = self.assigned(value, target, column, tree.span)?;
        match value.evaluate_constant(&self.functions) {
            Ok(constant) if !value.is_volatile() => Ok(Expr::literal(constant, value.data_type)),
            Err(error) if error.kind() == ErrorKind::Expression => Err(self.source.locate(error, tree.span)),
            _ => Ok(value),
        }
    }

    pub(super) fn assigned(&self, value: Expr, target: &Entry, column: usize, span: Span) -> Result<Expr> {
        let name = target.relation.columns.get(column).map_or(ROWTIME, |field| &field.name);
        let explained = |error: Error| self.error(error.kind(), span, format!("for {name}: {}", error.message()));
        let is_exact = column < target.relation.visible && self.catalog.is_exact(&target.relation, column);
        let value = self.at(span, self.localized(value, &column_type(target, column)))?;
        let assigned = self.in_dialect(value, |functions, value| {
            functions.dialect().assign(value, &column_type(target, column), is_exact).map_err(explained)
        });
        self.at(span, assigned)
    }

    /// The named columns, or all the visible ones. `ROWTIME` comes after those.
    pub(super) fn target_columns(&self, target: &Entry, names: &[Name]) -> Result<Vec<usize>> {
        if names.is_empty() {
            return Ok((0..target.relation.visible).collect());
        }
        self.check_distinct(names)?;
        let column = |name: &Name| match self.visible_column(target, name) {
            Err(_) if name.is(ROWTIME) => Ok(target.relation.visible),
            found => found,
        };
        names.iter().map(column).collect()
    }

    pub(super) fn visible_column(&self, target: &Entry, name: &Name) -> Result<usize> {
        self.column_called(&name.text, name.span, target.relation.visible_columns(), &target.synonyms)
    }

    pub(super) fn check_writable(&self, target: &Entry, span: Span) -> Result<()> {
        if !target.is_source() {
            let error =
                self.invalid(span, format!("{} is a view, so only its query decides its rows", target.relation.name));
            return Err(error.with_hint("write to the streams and tables that it reads"));
        }
        self.check_not_read_only(target, span)
    }

    pub(super) fn check_not_read_only(&self, target: &Entry, span: Span) -> Result<()> {
        if let Some(table) = target.postgres_table() {
            let error = self.invalid(span, format!("{} follows a database, so it is read-only", target.relation.name));
            return Err(error.with_hint(format!("write to {table} there")));
        }
        if target.read_only {
            let message = format!("{} was made by CREATE SOURCE, so it is read-only", target.relation.name);
            return Err(self.invalid(span, message));
        }
        Ok(())
    }

    /// A table's rows need their whole key. A stream's events may lack it.
    pub(super) fn check_key_given(&self, target: &Entry, columns: &[usize], span: Span) -> Result<()> {
        let relation = &target.relation;
        let is_missing = |column| !columns.contains(&column) && relation.constraints().default_of(column).is_none();
        if !relation.is_stream()
            && let Some(&missing) = relation.key.iter().flatten().find(|&&column| is_missing(column))
        {
            return Err(self.invalid(span, format!("the key column {} needs a value", relation.columns[missing].name)));
        }
        Ok(())
    }

    pub(super) fn forbid_streams(&self, plan: &Plan, span: Span) -> Result<()> {
        if reads_stream(plan) {
            let error = self.invalid(span, "this statement cannot read a stream, which keeps no events");
            return Err(error.with_hint("gather them first, with CREATE TABLE … AS"));
        }
        Ok(())
    }

    pub(super) fn update(
        &mut self,
        name: &Name,
        alias: Option<&Name>,
        assignments: &'a [(Name, ast::Expr)],
        filter: Option<&'a ast::Expr>,
    ) -> Result<Statement> {
        self.check_distinct(assignments.iter().map(|(column, _)| column))?;
        let (target, rows) = self.matching_rows(name, alias, filter, |binder, target, stage| {
            let mut row: Vec<Expr> = (0..target.relation.visible).map(|column| stage.plan.column(column)).collect();
            for (column, tree) in assignments {
                let column = binder.visible_column(target, column)?;
                row[column] = binder.stored_value(tree, target, column)?;
                binder.realize(stage, &mut row[column], Place::new("SET", tree.span))?;
            }
            Ok(row)
        })?;
        Ok(Statement::Update { target, rows })
    }

    pub(super) fn delete(
        &mut self,
        name: &Name,
        alias: Option<&Name>,
        filter: Option<&'a ast::Expr>,
    ) -> Result<Statement> {
        let (target, rows) = self.matching_rows(name, alias, filter, |_, _, _| Ok(Vec::new()))?;
        Ok(Statement::Delete { target, rows })
    }

    /// The rows of a source table that pass a filter, and after their columns some more.
    fn matching_rows(
        &mut self,
        name: &Name,
        alias: Option<&Name>,
        filter: Option<&'a ast::Expr>,
        more: impl FnOnce(&mut Self, &Entry, &mut Stage) -> Result<Vec<Expr>>,
    ) -> Result<(Arc<Entry>, Plan)> {
        let target = self.entry(name)?;
        self.check_writable(target, name.span)?;
        if target.relation.is_stream() {
            let error =
                self.invalid(name.span, format!("{name} is a stream, and its events cannot be changed or deleted"));
            return Err(error.with_hint("declare it as a TABLE, or insert a compensating event"));
        }
        let rows = self.scan_as(target, alias.unwrap_or(name));
        let mut columns: Vec<Expr> = (0..target.relation.visible).map(|column| rows.plan.column(column)).collect();
        let mut stage = Stage::new(rows.plan);
        let more_columns = self.in_scope(&rows.scope, |binder| {
            if let Some(tree) = filter {
                let predicate = binder.predicate(tree)?;
                binder.filter(&mut stage, predicate, Place::new("WHERE", tree.span))?;
            }
            more(binder, target, &mut stage)
        })?;
        columns.extend(more_columns);
        self.forbid_streams(&stage.plan, self.span)?;
        Ok((target.clone(), stage.plan.project(columns)))
    }

    pub(super) fn copy_in(&self, name: &Name, names: &[Name], options: &CopyOptions) -> Result<Statement> {
        let target = self.entry(name)?;
        self.check_writable(target, name.span)?;
        // Unlike `INSERT`, it cannot name `ROWTIME`.
        for name in names {
            self.visible_column(target, name)?;
        }
        let columns = self.target_columns(target, names)?;
        self.check_key_given(target, &columns, name.span)?;
        Ok(Statement::CopyIn { target: target.clone(), columns, options: options.clone() })
    }
}

pub(super) fn column_type(target: &Entry, column: usize) -> DataType {
    target.relation.visible_columns().get(column).map_or(DataType::BigInt, |field| field.data_type.clone())
}

/// What a column holds if a statement gives it no value.
pub(super) fn default_of(target: &Entry, column: usize) -> Expr {
    let default = target.relation.constraints().default_of(column).cloned();
    default.unwrap_or_else(|| Expr::literal(Value::Null, column_type(target, column)))
}
