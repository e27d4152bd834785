//! Lifts references to the outer row above a join.

use super::lift::{Lifted, Lifter, columns_of, reads_own, unsupported};
use crate::error::Result;
use crate::expr::Expr;
use crate::plan::optimize::joins::take_terms;
use crate::plan::scalar::{all_of, coalesce, is_trivial, renumber, renumbered, substituted};
use crate::plan::{Join, JoinKey, JoinKind, JoinTiming, Node, Plan};

impl Lifter<'_> {
    pub(super) fn lift_join(&mut self, mut join: Join) -> Result<Lifted> {
        let is_timeless = matches!(join.timing, JoinTiming::Always | JoinTiming::Lookup);
        let is_plain_inner = join.kind == JoinKind::Inner && join.timing == JoinTiming::Always;
        let right_stands_alone = !self.is_correlated(&join.right) && !join.kind.preserves_right();
        let reads_outer_row =
            join.keys.iter().flat_map(|key| [&key.left, &key.right]).chain(&join.condition).any(reads_own);
        let left = self.lift_for_inlining(join.left.take(), false)?;
        let only_passes_left =
            is_timeless && right_stands_alone && !reads_outer_row && left.outputs.iter().all(is_trivial);
        if is_plain_inner {
            self.lift_inner_join(join, left)
        } else if only_passes_left {
            Ok(lift_left_side(join, left))
        } else if matches!(join.timing, JoinTiming::Lookup | JoinTiming::Within(_)) {
            Err(unsupported("a lookup or a WITHIN join"))
        } else {
            self.join_by_domain(join, left, right_stands_alone)
        }
    }

    /// Makes it a cross product, whose terms are then lifted like those of any filter.
    fn lift_inner_join(&mut self, mut join: Join, mut left: Lifted) -> Result<Lifted> {
        let terms = take_terms(&mut join, left.outputs.len());
        let mut right = self.lift_for_inlining(join.right, false)?;
        let width = left.plan.width();
        for expr in right.terms.iter_mut().chain(&mut right.outputs) {
            renumber(expr, |column| column + width);
        }
        left.plan = left.plan.join(right.plan, JoinKind::Inner, None, JoinTiming::Always);
        left.terms.extend(right.terms);
        left.outputs.extend(right.outputs);
        Ok(left.filter(terms))
    }

    /// Gives each correlated side the domain's columns, and joins on those too.
    fn join_by_domain(&mut self, mut join: Join, left: Lifted, right_stands_alone: bool) -> Result<Lifted> {
        let keys = self.domain.width();
        let left_width = left.outputs.len();
        let right_keys = if right_stands_alone { 0 } else { keys };
        join.left = self.with_domain(left);
        if !right_stands_alone {
            let right = self.lift(join.right)?;
            join.right = self.with_domain(right);
        }
        for (left, right) in join.paired_expressions_mut() {
            self.domain.localize(left, keys);
            self.domain.localize(right, right_keys);
        }
        if let Some(condition) = &mut join.condition {
            renumber(condition, |column| if column < left_width { column } else { column + right_keys });
            self.domain.localize(condition, keys);
        }
        let same = |key| JoinKey { left: join.left.column(key), right: join.right.column(key), nulls_match: true };
        join.keys.extend((0..right_keys).map(same));
        // Keeps one copy of the domain's columns. Where the left side is padded, only the right has their values.
        let kind = join.kind;
        let joined = Plan::new(Node::Join(join));
        let mut columns = columns_of(&joined, 0);
        if kind.shows_right() {
            let right_start = keys + left_width;
            let of_right: Vec<Expr> = columns.drain(right_start..right_start + right_keys).collect();
            if kind.preserves_right() {
                for (key, right) in columns.iter_mut().zip(of_right) {
                    *key = coalesce(key.clone(), right);
                }
            }
        }
        Ok(self.by_domain(joined.project(columns)))
    }
}

/// Joins a right side that stands alone to all the left rows, before they are filtered.
fn lift_left_side(mut join: Join, mut left: Lifted) -> Lifted {
    let width = left.plan.width();
    let terms = take_terms(&mut join, left.outputs.len());
    let right = columns_of(&join.right, 0).into_iter().map(|expr| renumbered(expr, |column| column + width));
    let columns: Vec<Expr> = left.outputs.iter().cloned().chain(right).collect();
    let condition = all_of(terms.into_iter().map(|term| substituted(term, &columns)).collect());
    left.plan = left.plan.join(join.right, join.kind, condition, join.timing);
    left.outputs.extend(columns_of(&left.plan, width));
    left
}
