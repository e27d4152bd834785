//! `VALUES`.

use super::Binder;
use super::input::Input;
use super::output::Output;
use super::scope::Scope;
use super::stage::{Place, Stage};
use crate::error::Result;
use crate::expr::{Expr, common_type};
use crate::plan::Plan;
use crate::sql::syntax::Span;
use crate::sql::syntax::ast;
use crate::value::{DataType, Field};
use crate::wording::count;

impl<'a> Binder<'a> {
    pub(super) fn values(&mut self, trees: &'a [Vec<ast::Expr>], span: Span) -> Result<Output> {
        let width = trees[0].len();
        let plan = self.in_scope(&Scope::default(), |binder| {
            let mut types = vec![DataType::Null; width];
            let rows = trees.iter().map(|row| binder.values_row(row, &mut types)).collect::<Result<Vec<_>>>()?;
            binder.values_plan(rows, &types, span)
        })?;
        let own_names = (0..width).map(|column| format!("col{column}"));
        if !self.names_like_postgres() {
            return Ok(Output::new(plan.named(own_names), width));
        }
        let plan = plan.named((1..=width).map(|number| format!("column{number}")));
        Ok(Output { synonyms: own_names.zip(0..).collect(), ..Output::new(plan, width) })
    }

    /// Binds one row, and widens `types` to hold it.
    fn values_row(&mut self, row: &'a [ast::Expr], types: &mut [DataType]) -> Result<Vec<Expr>> {
        self.check_row_length(row, types.len())?;
        let mut exprs = Vec::new();
        for (tree, data_type) in row.iter().zip(types) {
            let mut expr = self.expr_like(tree, data_type)?;
            match common_type(data_type, &expr.data_type) {
                Some(common) => *data_type = common,
                None => expr = self.at(tree.span, self.coerce(expr, data_type))?,
            }
            exprs.push(expr);
        }
        Ok(exprs)
    }

    pub(super) fn check_row_length(&self, row: &[ast::Expr], expected: usize) -> Result<()> {
        if row.len() == expected {
            return Ok(());
        }
        let span = row.first().zip(row.last()).map_or(self.span, |(first, last)| first.span.to(last.span));
        Err(self.invalid(span, format!("expected {}, found {}", count(expected as u64, "value"), row.len())))
    }

    /// A constant table, and a projection for each row that is not constant.
    pub(super) fn values_plan(&mut self, rows: Vec<Vec<Expr>>, types: &[DataType], span: Span) -> Result<Plan> {
        let mut constants = Vec::new();
        let mut plans = Vec::new();
        for given in rows {
            let mut row = Vec::new();
            for (expr, data_type) in given.into_iter().zip(types) {
                row.push(expr.cast(data_type)?.fold_constants(&self.functions));
            }
            if let Some(values) = row.iter().map(|expr| expr.as_literal().cloned()).collect() {
                constants.push(values);
                continue;
            }
            let mut stage = Stage::new(Input::unit().plan);
            for expr in &mut row {
                self.realize(&mut stage, expr, Place::new("VALUES", span))?;
            }
            plans.push(stage.plan.project(row));
        }
        if !constants.is_empty() {
            let columns = types.iter().map(|data_type| Field::new("", data_type.clone())).collect();
            plans.push(Plan::values(columns, constants));
        }
        Ok(if plans.len() == 1 { plans.remove(0) } else { Plan::union(plans) })
    }
}
