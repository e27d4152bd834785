//! The domain of a subquery: the distinct values of the outer columns that it reads.
//!
//! Joined to its domain, any subquery can be computed for all outer rows at once. Most need less: see `Lifter::keyed`.

use super::{OWN, with_own_columns};
use crate::expr::{Expr, ExprKind};
use crate::plan::scalar::renumbered;
use crate::plan::{JoinKind, JoinTiming, Node, Plan};

pub(super) struct Domain {
    /// The outer columns, in order.
    columns: Vec<usize>,
    pub(super) plan: Plan,
}

impl Domain {
    pub(super) fn of(left: &Plan, columns: Vec<usize>) -> Self {
        let plan = if columns.is_empty() {
            Plan::values(Vec::new(), vec![Vec::new()])
        } else {
            let (origin, positions) = origin(left, columns.clone());
            origin.clone().select(positions).distinct()
        };
        Self { columns, plan }
    }

    pub(super) fn width(&self) -> usize {
        self.columns.len()
    }

    /// Tells where an outer column is in the domain.
    pub(super) fn positions(&self) -> impl Fn(usize) -> usize + use<> {
        let columns = self.columns.clone();
        move |column| columns.partition_point(|&earlier| earlier < column)
    }

    /// References to the outer columns.
    pub(super) fn references(&self) -> impl Iterator<Item = Expr> {
        let types = self.columns.iter().zip(self.plan.types());
        types.map(|(&column, data_type)| Expr { kind: ExprKind::Outer { depth: OWN, column }, data_type })
    }

    /// An operator's expression, for an input that has gained `keys` columns in front. If it reads the outer row,
    /// those must be the domain's.
    pub(super) fn localize(&self, expr: &mut Expr, keys: usize) {
        let shifted = renumbered(expr.clone(), |column| column + keys);
        *expr = with_own_columns(shifted, self.positions());
    }
}

/// Looks below the joins of earlier subqueries. A domain with spare values gives the same answers, and copying those
/// joins would double the plan with every subquery.
fn origin(left: &Plan, mut columns: Vec<usize>) -> (&Plan, Vec<usize>) {
    let mut plan = left;
    let mut found = (left, columns.clone());
    loop {
        match &*plan.node {
            Node::Filter { input, predicate } => {
                plan = input;
                // A copy of such a filter would keep other rows.
                if predicate.is_volatile() {
                    found = (plan, columns.clone());
                }
            }
            Node::Project { input, expressions } => {
                let Some(below) = columns.iter().map(|&column| expressions[column].as_column()).collect() else {
                    break;
                };
                plan = input;
                columns = below;
            }
            Node::Join(join) if columns.iter().all(|&column| column < join.left.width()) => {
                let keeps_left = matches!(join.kind, JoinKind::Left | JoinKind::Mark)
                    || (join.kind == JoinKind::Inner && join.keys.is_empty() && join.condition.is_none());
                if !keeps_left || matches!(join.timing, JoinTiming::Within(_)) {
                    break;
                }
                plan = &join.left;
                found = (plan, columns.clone());
            }
            _ => break,
        }
    }
    found
}
