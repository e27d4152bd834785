//! `NOT NULL`, `DEFAULT` and `CHECK`.

use super::Binder;
use super::scope::{NamedColumn, Scope};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Expr, Function};
use crate::plan::{Constraints, Rule};
use crate::sql::syntax::ast;
use crate::value::Field;

impl<'a> Binder<'a> {
    /// Adds what some declarations demand of a source with these columns.
    pub(super) fn add_constraints(
        &mut self,
        constraints: &mut Constraints,
        source: &ast::Name,
        columns: &[Field],
        (definitions, checks): (&'a [ast::ColumnDefinition], &'a [ast::Check]),
    ) -> Result<()> {
        // Rows are checked where they are decoded, which is before any function that a program has added is at hand.
        self.functions = self.functions.built_in();
        for definition in definitions {
            let at = self.column_called(&definition.name.text, definition.name.span, columns, &[])?;
            if definition.data_type.as_ref().is_some_and(ast::Type::has_numeric) && !self.options.is_format_1 {
                constraints.exact.push(at);
            }
            if definition.not_null {
                let is_null = Expr::operator(Function::IsNull, vec![Expr::column(at, columns[at].data_type.clone())])?;
                let condition = Expr::operator(Function::Not, vec![is_null])?;
                let message = format!("the column {} is NOT NULL, and has no value", columns[at].name);
                constraints.rules.push(Rule { condition, breach: Error::new(ErrorKind::NotNull, message) });
            }
            if let Some(default) = &definition.default {
                let value = self.default_value(default, &columns[at], constraints.is_exact(at))?;
                constraints.defaults.push((at, value));
            }
        }

        let named = |(at, field): (usize, &Field)| {
            NamedColumn::new(Some(&source.text), &field.name, Expr::column(at, field.data_type.clone()))
        };
        let scope =
            Scope { columns: columns.iter().enumerate().map(named).collect(), qualifiers: vec![source.text.clone()] };
        for check in checks {
            constraints.rules.push(self.rule(check, &scope)?);
        }
        Ok(())
    }

    fn default_value(&mut self, tree: &'a ast::Expr, column: &Field, is_exact: bool) -> Result<Expr> {
        let value = self.in_scope(&Scope::default(), |binder| {
            let value = binder.expr(tree)?;
            binder.forbid_slots(&value, "a DEFAULT")?;
            Ok(value)
        })?;
        let value =
            self.in_dialect(value, |functions, value| functions.dialect().assign(value, &column.data_type, is_exact));
        let value = self.at(tree.span, value)?;
        // One that fails would do so on every row.
        self.constant(&value, tree.span)?;
        Ok(value.fold_constants(&self.functions))
    }

    fn rule(&mut self, check: &'a ast::Check, scope: &Scope) -> Result<Rule> {
        let span = check.condition.span;
        let condition = self.join_condition(scope, &check.condition, "a CHECK")?;
        if condition.is_volatile() || !self.parameters.is_empty() {
            return Err(self.unsupported(span, "a clock, a random function or a parameter in a CHECK"));
        }
        let text = self.source.slice(span).split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Rule::check(condition, check.name.as_ref().map(|name| name.text.as_str()), &text))
    }
}
