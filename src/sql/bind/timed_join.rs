//! Joins in event time: `WITHIN` and `ASOF`.

use super::Binder;
use super::input::{Input, Marks};
use super::join_key::{Across, reads_left_side};
use super::pair::Pair;
use crate::error::Result;
use crate::expr::{Expr, ExprKind, Function};
use crate::plan::{Interval, Join, JoinKey, JoinKind, JoinTiming, Node, Plan, ROWTIME};
use crate::runtime::StreamTime;
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, Constraint};

const AS_OF_FORM: &str = "write ON a.key = b.key AND a.time >= b.time";

impl<'a> Binder<'a> {
    pub(super) fn within(&self, pair: &Pair, within: ast::Within, span: Span) -> Result<JoinTiming> {
        let (Some(left), Some(right)) = (pair.left.event, pair.right.event) else {
            let error = self.invalid(span, "WITHIN joins two streams, and one of these is a table");
            return Err(error.with_hint("leave it out, or use ASOF JOIN to pick a table's row by time"));
        };
        if !pair.kind.shows_right() {
            return Err(self.unsupported(span, "WITHIN in a semi or anti join"));
        }
        Ok(JoinTiming::Within(Interval {
            left_time: left.time(),
            right_time: on_right(&right.time(), pair.left.plan.width()),
            before: within.before,
            after: within.after,
            grace: self.grace(within.grace, pair.kind != JoinKind::Inner),
            stream_time: StreamTime::default(),
        }))
    }

    /// What holds rows back until the input ends would hold them for ever if it has no end.
    pub(super) fn grace(&self, given: Option<i64>, holds_back: bool) -> Option<i64> {
        if given.is_none() && holds_back && self.options.endless { Some(0) } else { given }
    }

    pub(super) fn as_of_join(&mut self, mut pair: Pair, join: &'a ast::Join) -> Result<Input> {
        if !matches!(join.kind, JoinKind::Inner | JoinKind::Left) || join.within.is_some() {
            return Err(self.unsupported(join.span, "an ASOF join that is RIGHT or FULL, or has WITHIN,"));
        }
        let tests = self.as_of_tests(&mut pair, join)?;
        let key = if pair.left.plan.is_stream() { None } else { pair.left.key };
        let left = pair.left.plan.collect();
        let mut right = pair.right.plan.collect();
        let width = left.width();

        // Each test is part of the key, or compares the times, or filters the right side.
        let mut keys = Vec::new();
        let mut timings = Vec::new();
        for test in &tests {
            match Across::of(test, width) {
                Some(across) if matches!(across.function, Function::Equal | Function::Same) => keys.push(JoinKey {
                    left: across.left.clone(),
                    right: on_right(across.right, width),
                    nulls_match: *across.function == Function::Same,
                }),
                Some(across) => timings.push(JoinTiming::AsOf {
                    left_time: across.left.clone(),
                    right_time: on_right(across.right, width),
                    strict: self.looks_back(&across, join.span)?,
                }),
                None if !reads_left_side(test, width) => right = right.filter(on_right(test, width)),
                None => {
                    return Err(self.unsupported(join.span, "this condition of an ASOF join").with_hint(AS_OF_FORM));
                }
            }
            self.check_height(&right, join.span)?;
        }
        let Ok([timing]) = <[JoinTiming; 1]>::try_from(timings) else {
            let error = self.invalid(join.span, "an ASOF join compares exactly one pair of times");
            return Err(error.with_hint(AS_OF_FORM));
        };
        let plan = Plan::new(Node::Join(Join { left, right, kind: join.kind, keys, condition: None, timing }));
        self.check_height(&plan, join.span)?;
        if let Some(event) = pair.left.event {
            pair.scope.override_hidden(ROWTIME, event.time());
        }
        Ok(Input { plan, scope: pair.scope, event: None, marks: Marks { key, ..Marks::default() } })
    }

    /// The conjuncts of `ON`. The last column of `USING` is the time.
    fn as_of_tests(&mut self, pair: &mut Pair, join: &'a ast::Join) -> Result<Vec<Expr>> {
        if let Constraint::On(tree) = &join.constraint {
            let condition = self.join_condition(&pair.scope, tree, "the ON of an ASOF join")?;
            return Ok(condition.conjuncts().into_iter().cloned().collect());
        }
        let mut tests = Vec::new();
        for sides in self.merge_columns(pair, &join.constraint)?.into_iter().rev() {
            let function = if tests.is_empty() { Function::GreaterOrEqual } else { Function::Equal };
            tests.push(self.at(join.span, Expr::operator(function, sides.into()))?);
        }
        Ok(tests)
    }

    /// Checks that a comparison puts the right row first, and tells whether it does so strictly.
    fn looks_back(&self, test: &Across<'_>, span: Span) -> Result<bool> {
        match (test.function, test.is_reversed) {
            (Function::Greater, false) | (Function::Less, true) => Ok(true),
            (Function::GreaterOrEqual, false) | (Function::LessOrEqual, true) => Ok(false),
            _ => Err(self.unsupported(span, "an ASOF join that does not look back in time").with_hint(AS_OF_FORM)),
        }
    }
}

/// An expression of the right side, over that side's own columns.
fn on_right(expr: &Expr, left_width: usize) -> Expr {
    let mut expr = expr.clone();
    expr.rewrite(&mut |node| {
        if let ExprKind::Column(column) = &mut node.kind {
            *column -= left_width;
        }
    });
    expr
}
