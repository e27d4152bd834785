//! Joins in event time: `WITHIN` and `ASOF`.

use super::Binder;
use super::input::{Input, Marks};
use super::join_key::{Across, reads_left_side, reads_right_side};
use super::pair::Pair;
use super::row::joined_by;
use crate::error::Result;
use crate::expr::{Expr, ExprKind, Function};
use crate::plan::{Interval, Join, JoinKey, JoinKind, JoinTiming, Node, Plan, ROWTIME};
use crate::runtime::StreamTime;
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, Constraint};
use crate::value::Dialect;
use crate::value::SortOrder;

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
            grace: self.grace(within.grace, pair.kind != JoinKind::Inner)?,
            stream_time: StreamTime::default(),
        }))
    }

    /// What holds rows back until the input ends would hold them for ever if it has no end.
    pub(super) fn grace(&self, given: Option<i64>, holds_back: bool) -> Result<Option<i64>> {
        if given.is_some() || !holds_back || !self.options.endless {
            return Ok(given);
        }
        if self.options.is_stored || self.functions.dialect() == Dialect::Ksqldb {
            return Ok(Some(0));
        }
        let message = "EMIT FINAL and an outer join WITHIN need a GRACE PERIOD where the input has no end";
        Err(self.invalid(self.span, message).with_hint("say how late a record may be, as in GRACE PERIOD 1 MINUTE"))
    }

    pub(super) fn as_of_join(&mut self, mut pair: Pair, join: &'a ast::Join) -> Result<Input> {
        if !matches!(join.kind, JoinKind::Inner | JoinKind::Left) || join.within.is_some() {
            return Err(self.unsupported(join.span, "an ASOF join that is RIGHT or FULL, or has WITHIN,"));
        }
        let tests = self.as_of_tests(&mut pair, join)?;
        let width = pair.left.plan.width();
        let Some((at, nearest)) = tests.iter().enumerate().find_map(|(at, test)| Some((at, Nearest::of(test, width)?)))
        else {
            return Err(self.invalid(join.span, "an ASOF join must compare a pair of times").with_hint(AS_OF_FORM));
        };
        let key = if pair.left.plan.is_stream() { None } else { pair.left.key.clone() };
        pair.left.plan = pair.left.plan.collect();
        if let Some(event) = pair.left.event.take() {
            pair.scope.override_hidden(ROWTIME, event.time());
        }

        // Each other test is part of the key, or filters the right side.
        let mut right = pair.right.plan.clone().collect();
        let mut keys = Vec::new();
        for test in tests[..at].iter().chain(&tests[at + 1..]) {
            match Across::of(test, width) {
                Some(across) if matches!(across.function, Function::Equal | Function::Same) => keys.push(JoinKey {
                    left: across.left.clone(),
                    right: on_right(across.right, width),
                    nulls_match: *across.function == Function::Same,
                }),
                _ if !reads_left_side(test, width) => right = right.filter(on_right(test, width)),
                _ if !reads_right_side(test, width) => {
                    keys.push(JoinKey { left: test.clone(), right: Expr::boolean(true), nulls_match: false })
                }
                _ => return self.nearest_by_row(pair, joined_by(Function::And, tests.clone())?, &nearest),
            }
            self.check_height(&right, join.span)?;
        }
        let Nearest { left_time, right_time, strict, forward } = nearest;
        let timing = JoinTiming::AsOf { left_time, right_time, strict, forward };
        let plan =
            Plan::new(Node::Join(Join { left: pair.left.plan, right, kind: join.kind, keys, condition: None, timing }));
        self.check_height(&plan, join.span)?;
        Ok(Input { plan, scope: pair.scope, event: None, marks: Marks { key, ..Marks::default() } })
    }

    /// The nearest of the right rows that meet a condition on both sides. They have to be found for each left row.
    fn nearest_by_row(&mut self, pair: Pair, condition: Expr, nearest: &Nearest) -> Result<Input> {
        let greatest = SortOrder { descending: true, nulls_first: true };
        let mut order = vec![(nearest.right_time.clone(), SortOrder { descending: !nearest.forward, ..greatest })];
        order.extend((0..pair.right.plan.width()).map(|column| (pair.right.plan.column(column), greatest)));
        self.in_scope(&pair.scope.clone(), |binder| binder.join_by_row(pair, condition, Some(order)))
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
}

/// The comparison of an `ASOF` join that decides which row is nearest.
struct Nearest {
    left_time: Expr,
    /// Over the right side's own columns.
    right_time: Expr,
    strict: bool,
    forward: bool,
}

impl Nearest {
    fn of(test: &Expr, left_width: usize) -> Option<Self> {
        let Across { function, left, right, is_reversed } = Across::of(test, left_width)?;
        let (strict, is_less) = match function {
            Function::Less => (true, true),
            Function::LessOrEqual => (false, true),
            Function::Greater => (true, false),
            Function::GreaterOrEqual => (false, false),
            _ => return None,
        };
        Some(Self {
            left_time: left.clone(),
            right_time: on_right(right, left_width),
            strict,
            forward: is_less != is_reversed,
        })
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
