//! Joins whose right side is worked out for each left row.

use super::Binder;
use super::correlation::for_each_outer;
use super::input::{Input, Marks};
use super::output::top;
use super::pair::Pair;
use super::slot::{Slot, Test, slot_of};
use super::stage::{Place, Stage};
use crate::error::Result;
use crate::expr::{Expr, ExprKind};
use crate::plan::{ApplyKind, JoinKind, Node, Plan, ROWTIME, TopN};
use crate::sql::syntax::ast::{self, Constraint};
use crate::value::SortOrder;

impl<'a> Binder<'a> {
    /// A join with `LATERAL (query)` or a function.
    pub(super) fn lateral_join(
        &mut self,
        left: Input,
        item: &'a ast::FromItem,
        kind: JoinKind,
        constraint: &'a Constraint,
    ) -> Result<Input> {
        let on = match (constraint, kind) {
            (Constraint::On(tree), JoinKind::Inner | JoinKind::Left) => Some(tree),
            (Constraint::None, JoinKind::Inner) => None,
            _ => {
                let error = self.unsupported(item.span, "this kind of lateral join");
                return Err(error.with_hint("use CROSS JOIN, or [LEFT] JOIN … ON"));
            }
        };
        if kind == JoinKind::Inner
            && let ast::Rows::Function(name, arguments) = &item.rows
        {
            let rows = self.explode(left, item, name, arguments)?;
            let Some(tree) = on else { return Ok(rows) };
            return self.in_scope(&rows.scope.clone(), |binder| {
                let condition = binder.predicate(tree)?;
                binder.filtered(rows, condition, tree.span)
            });
        }
        let right = self.in_scope(&left.scope, |binder| binder.item(item))?;
        let pair = self.pair(left, right, kind, false, item.span)?;
        self.in_scope(&pair.scope.clone(), |binder| {
            let condition = on.map(|tree| binder.predicate(tree)).transpose()?;
            binder.apply_to_rows(pair, condition, None)
        })
    }

    /// A join that no machine serves: a left join whose condition has subqueries, or one that keeps only the `first`
    /// match in some order.
    pub(super) fn join_by_row(
        &mut self,
        mut pair: Pair,
        condition: Expr,
        first: Option<Vec<(Expr, SortOrder)>>,
    ) -> Result<Input> {
        // The right side moves inside an `Apply`, so the queries around it are one level further out.
        for_each_outer(&mut pair.right.plan, &mut |depth, _| *depth += 1);
        if pair.right.plan.is_stream() {
            pair.left.plan = pair.left.plan.collect();
            pair.left.event = None;
        }
        self.apply_to_rows(pair, Some(condition), first)
    }

    /// The right side's rows that meet the condition, for each left row.
    fn apply_to_rows(
        &mut self,
        pair: Pair,
        condition: Option<Expr>,
        first: Option<Vec<(Expr, SortOrder)>>,
    ) -> Result<Input> {
        let Pair { left, right, mut scope, kind, span, .. } = pair;
        let mut inner = Stage::new(right.plan.collect());
        if let Some(mut condition) = condition {
            self.move_inside_right(&mut condition, left.plan.width());
            self.filter(&mut inner, condition, Place::new("ON", span))?;
        }
        if let Some(order) = first {
            inner.push(|rows| Plan::new(Node::TopN(TopN { order, ..top(rows, &[], Some(1)) })));
        }
        let outer = kind == JoinKind::Left;
        let plan = self.left_of_apply(left.plan, &inner.plan).apply(inner.plan, ApplyKind::Lateral { outer });
        if let Some(event) = left.event {
            scope.override_hidden(ROWTIME, event.time());
        }
        self.check_height(&plan, span)?;
        let key = if plan.is_stream() { left.key } else { None };
        let marks = Marks { key, ..Marks::default() };
        Ok(Input { plan, scope, event: left.event, marks })
    }

    /// Rewrites a condition on both sides, and its subqueries, to stand inside the right side of an `Apply`.
    fn move_inside_right(&mut self, condition: &mut Expr, left_width: usize) {
        let mut rewrite = |node: &mut Expr| match node.kind {
            _ if slot_of(node).is_some() => {}
            ExprKind::Column(column) if column < left_width => node.kind = ExprKind::Outer { depth: 0, column },
            ExprKind::Column(column) => node.kind = ExprKind::Column(column - left_width),
            ExprKind::Outer { depth, column } => node.kind = ExprKind::Outer { depth: depth + 1, column },
            _ => {}
        };
        condition.rewrite(&mut rewrite);
        for (slot, _) in &mut self.frame_mut().slots {
            let Slot::Subquery(plan, test) = slot else { continue };
            for_each_outer(plan, &mut |depth, column| match column.checked_sub(left_width) {
                Some(on_right) if *depth == 0 => *column = on_right,
                _ => *depth += 1,
            });
            if let Test::Any(_, values) = test {
                for value in values {
                    value.rewrite(&mut rewrite);
                }
            }
        }
    }
}
