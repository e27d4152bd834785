//! `WITH RECURSIVE`.

use super::Binder;
use super::output::Output;
use super::query::CommonTable;
use crate::error::{ErrorKind, Result};
use crate::plan::{Node, Plan};
use crate::sql::syntax::ast::{self, Body};
use crate::value::DataType;

impl<'a> Binder<'a> {
    pub(super) fn recursive_table(&mut self, table: &'a ast::CommonTable) -> Result<Output> {
        let query = &*table.query;
        let Some((first, earlier, last)) = last_union(&query.body) else {
            return Err(self.invalid(table.name.span, "a recursive query is: first rows UNION [ALL] further rows"));
        };
        if query.limit.is_some() || query.offset.is_some() {
            return Err(self.unsupported(query.span, "LIMIT or OFFSET in a recursive query"));
        }
        let enclosing = self.define_common_tables(&query.with)?;
        let first = self.body(first, query.span)?;
        let base = self.set_operations(first, earlier)?;
        let base = self.renamed(base.into_table(), &table.columns)?.plan;
        let id = self.recursions;
        self.recursions += 1;
        let step = self.recursive_step(table, &base, id, last)?;
        self.common_tables.truncate(enclosing);
        let visible = base.width();
        Ok(Output::new(Plan::new(Node::Recursive { id, base, step, all: last.all }), visible))
    }

    fn recursive_step(
        &mut self,
        table: &'a ast::CommonTable,
        base: &Plan,
        id: u32,
        last: &'a ast::SetStep,
    ) -> Result<Plan> {
        let name = &table.name;
        if let Some(untyped) = base.columns.iter().find(|column| column.data_type == DataType::Null) {
            let error =
                self.error(ErrorKind::Type, name.span, format!("the column {} of {name} has no type", untyped.name));
            return Err(error.with_hint("write CAST(NULL AS type) before UNION"));
        }
        let output = Output::new(Plan::recursive_rows(id, base.columns.to_vec()), base.width());
        self.common_tables.push(CommonTable { name, output, level: self.frames.len() });
        let was_in_recursion = std::mem::replace(&mut self.in_recursion, true);
        let step = self.body(&last.body, last.span)?.into_table();
        self.in_recursion = was_in_recursion;
        self.check_same_width(base.width(), &step, last.span)?;
        self.check_linear(&step.plan, id, last)?;
        let mut columns = Vec::new();
        for (at, field) in base.columns.iter().enumerate() {
            let hint = format!("the first rows decide the types: cast {} there", field.name);
            let (dialect, column) = (self.functions.dialect(), step.plan.column(at));
            // A fraction that had to be whole would fail only in the middle of the recursion.
            let column = if field.data_type.is_integer()
                && matches!(column.data_type, DataType::Double | DataType::Decimal { .. })
            {
                dialect.coerce(column, &field.data_type)
            } else {
                dialect.assign(column, &field.data_type, false)
            };
            let column = column.map_err(|error| error.with_hint(hint));
            columns.push(self.at(last.span, column)?);
        }
        Ok(step.plan.project(columns))
    }

    /// SQL runs the step on the newest rows alone, and the plan on all. They agree if no rows of it meet each other.
    fn check_linear(&self, step: &Plan, id: u32, last: &ast::SetStep) -> Result<()> {
        let recurs = |plan: &Plan| plan.descendants().any(|plan| *plan.node == Node::RecursiveRows { id });
        for plan in step.descendants() {
            let refused = match &*plan.node {
                Node::Join(join) if recurs(&join.left) && recurs(&join.right) => {
                    "joining a recursive query with itself"
                }
                Node::Distinct { input } if last.all && recurs(input) => {
                    "DISTINCT in the further rows of a recursive UNION ALL"
                }
                _ => continue,
            };
            return Err(self.unsupported(last.span, refused));
        }
        Ok(())
    }
}

/// The first operand, the steps between, and the last step, if that is a union.
fn last_union(body: &Body) -> Option<(&Body, &[ast::SetStep], &ast::SetStep)> {
    let Body::Chain(first, steps) = body else { return None };
    let (last, earlier) = steps.split_last().filter(|(last, _)| last.operator.is_none())?;
    Some((first, earlier, last))
}
