//! `RETURNING` and `ON CONFLICT`, whose expressions read the rows that a statement writes.

use std::sync::Arc;

use super::Binder;
use super::scope::{NamedColumn, Scope};
use crate::error::Result;
use crate::expr::Expr;
use crate::sql::syntax::ast::{self, ConflictTarget, Name};
use crate::sql::{Entry, OnConflict, Returning, Statement};
use crate::value::Field;

impl<'a> Binder<'a> {
    pub(super) fn returning(&mut self, tree: &'a ast::Statement, trees: &'a [ast::SelectItem]) -> Result<Statement> {
        let write = self.statement(tree)?;
        let Some((target, name)) = write.target().zip(tree.target_alias()) else {
            return Err(self.unsupported(self.span, "RETURNING in a standing INSERT"));
        };
        let scope = scope_of(target, &[&name.text]);
        let (items, names) = self.in_scope(&scope, |binder| {
            let items = binder.items(trees, None)?;
            items.iter().try_for_each(|item| binder.forbid_slots(&item.expr, "RETURNING"))?;
            let (names, _) = binder.name_items(&items)?;
            Ok((items, names))
        })?;
        let columns =
            items.iter().zip(names).map(|(item, name)| Field::new(name, item.expr.data_type.clone())).collect();
        let returning = Returning { columns, values: items.into_iter().map(|item| item.expr).collect() };
        Ok(Statement::Returning { write: write.into(), returning })
    }

    /// `name` is what the statement calls its target.
    pub(super) fn on_conflict(
        &mut self,
        insert: Statement,
        name: &Name,
        tree: &'a ast::OnConflict,
    ) -> Result<Statement> {
        let Some(target) = insert.target().filter(|target| !target.relation.is_stream()).cloned() else {
            return Err(self.invalid(tree.span, "the events of a stream cannot conflict"));
        };
        let keys = self.conflicting_keys(&target, tree)?;
        let Some(assignments) = &tree.update else {
            return Ok(Statement::Upsert {
                insert: insert.into(),
                conflict: Arc::new(OnConflict { keys, update: None }),
            });
        };

        self.check_distinct(assignments.iter().map(|(column, _)| column))?;
        let update = self.in_scope(&scope_of(&target, &[&name.text, "excluded"]), |binder| {
            let columns = target.relation.visible_columns().iter().enumerate();
            let mut row: Vec<Expr> = columns.map(|(at, field)| Expr::column(at, field.data_type.clone())).collect();
            for (column, value) in assignments {
                let column = binder.visible_column(&target, column)?;
                row[column] = binder.stored_value(value, &target, column)?;
            }
            let filter = tree.filter.as_ref().map_or(Ok(Expr::boolean(true)), |filter| binder.predicate(filter))?;
            row.iter().chain([&filter]).try_for_each(|expr| binder.forbid_slots(expr, "ON CONFLICT"))?;
            Ok((row, filter))
        })?;
        Ok(Statement::Upsert { insert: insert.into(), conflict: Arc::new(OnConflict { keys, update: Some(update) }) })
    }

    fn conflicting_keys(&self, target: &Entry, tree: &ast::OnConflict) -> Result<Vec<Vec<usize>>> {
        let table = &target.relation;
        let primary = table.key.iter().map(|key| (format!("{}_pkey", table.name), key));
        let unique = table.constraints().unique.iter().map(|unique| (unique.name.clone(), &unique.columns));
        let mut keys = primary.chain(unique);
        let found = match &tree.target {
            ConflictTarget::Any if tree.update.is_some() => {
                return Err(self.invalid(tree.span, "DO UPDATE needs the columns or the constraint that conflicts"));
            }
            ConflictTarget::Any => return Ok(keys.map(|(_, key)| key.clone()).collect()),
            ConflictTarget::Constraint(name) => keys.find(|(own, _)| name.is(own)),
            ConflictTarget::Columns(names) => {
                let columns = self.columns_called(names, table.visible_columns())?;
                keys.find(|(_, key)| key.len() == columns.len() && key.iter().all(|column| columns.contains(column)))
            }
        };
        let message = || format!("{} has no such PRIMARY KEY or UNIQUE constraint", table.name);
        found.map(|(_, key)| vec![key.clone()]).ok_or_else(|| self.invalid(tree.span, message()))
    }
}

/// The target's columns under each of some names, one after another. Only the first needs no qualifier.
fn scope_of(target: &Entry, names: &[&str]) -> Scope {
    let mut columns = Vec::new();
    for (copy, name) in names.iter().enumerate() {
        for field in target.relation.visible_columns() {
            let column =
                NamedColumn::new(Some(name), &field.name, Expr::column(columns.len(), field.data_type.clone()));
            columns.push(NamedColumn { needs_qualifier: copy > 0, ..column });
        }
    }
    Scope { columns, qualifiers: names.iter().map(|&name| name.to_owned()).collect() }
}
