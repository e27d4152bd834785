//! Subqueries in expressions. Each is a slot until an `Apply` puts its value beside the rows that ask for it.

use super::correlation::for_each_outer;
use super::slot::{Slot, Test};
use super::stage::{Grouped, Place, Stage};
use super::{Binder, Purpose};
use crate::error::Result;
use crate::expr::{Expr, Function};
use crate::plan::{ApplyKind, Node, Plan};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast;

impl<'a> Binder<'a> {
    pub(super) fn subquery(&mut self, query: &'a ast::Query, test: Test, span: Span) -> Result<Expr> {
        let plan = self.inner_query(query)?.into_table().plan;
        if test == Test::Value && plan.width() != 1 {
            return Err(self.invalid(span, format!("this subquery must give one column, not {}", plan.width())));
        }
        Ok(self.slot(Slot::Subquery(plan, test), span))
    }

    pub(super) fn any(
        &mut self,
        value: &'a ast::Expr,
        comparison: &Function,
        query: &'a ast::Query,
        span: Span,
    ) -> Result<Expr> {
        let plan = self.inner_query(query)?.into_table().plan;
        let columns: Vec<Expr> = (0..plan.width()).map(|column| plan.column(column)).collect();
        let values = self.row(value, &columns)?;
        self.forbid_variables(&values, span)?;
        Ok(self.slot(Slot::Subquery(plan, Test::Any(comparison.clone(), values)), span))
    }

    pub(super) fn add_subquery(&mut self, stage: &mut Stage, mut right: Plan, test: Test, place: Place) -> Result<()> {
        if let Some(grouped) = &stage.grouped {
            self.regroup(&mut right, grouped, place.span)?;
        }
        let kind = match test {
            Test::Value => ApplyKind::Scalar,
            Test::Exists => ApplyKind::Exists,
            Test::Any(comparison, mut values) => {
                for value in &mut values {
                    self.realize(stage, value, place)?;
                }
                // The comparison reads the left row's columns, and then the subquery's.
                let others = right.types().into_iter().zip(stage.plan.width()..);
                let others = others.map(|(data_type, column)| Expr::column(column, data_type)).collect();
                ApplyKind::Any(self.compare_rows(comparison, values, others, place.span)?)
            }
        };
        stage.push(|left| self.left_of_apply(left, &right).apply(right, kind));
        self.check_height(&stage.plan, place.span)
    }

    /// A stream's subquery on a table is a lookup. One on other streams is answered from both histories, like their
    /// join, unless the result has to go on being a stream.
    pub(super) fn left_of_apply(&self, left: Plan, right: &Plan) -> Plan {
        let read: Vec<&Plan> = right.descendants().filter(|plan| matches!(*plan.node, Node::Get { .. })).collect();
        let stays_stream = self.purpose == Purpose::Stream || self.frames.last().is_some_and(|frame| frame.is_windowed);
        let reads_only_streams = !read.is_empty() && read.iter().all(|plan| plan.is_stream());
        if reads_only_streams && !stays_stream { left.collect() } else { left }
    }

    /// Points a subquery's references to this query at the grouping columns.
    fn regroup(&self, subquery: &mut Plan, grouped: &Grouped, span: Span) -> Result<()> {
        let mut missing = None;
        for_each_outer(subquery, &mut |depth, column| {
            if *depth == 0 {
                match grouped.expressions.iter().position(|group| group.as_column() == Some(*column)) {
                    Some(position) => *column = position,
                    None => missing = Some(*column),
                }
            }
        });
        match missing {
            Some(column) => Err(self.not_grouped(grouped, column, span)),
            None => Ok(()),
        }
    }
}
