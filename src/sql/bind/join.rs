//! Joins: which kind the two sides call for, and the events that they give.

use super::Binder;
use super::from::reads_left;
use super::input::Input;
use super::join_key::{equalities, join_marks};
use super::pair::Pair;
use super::row::joined_by;
use super::scope::{Event, Scope};
use super::slot::Slot;
use super::stage::{Place, Stage};
use crate::error::Result;
use crate::expr::{Expr, Function};
use crate::plan::{JoinKind, JoinTiming, ROWTIME};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, Constraint};
use crate::value::DataType;

impl<'a> Binder<'a> {
    pub(super) fn join(&mut self, left: Input, join: &'a ast::Join) -> Result<Input> {
        if !reads_left(&join.right) {
            let right = self.item(&join.right)?;
            return self.join_rows(left, right, join);
        }
        if join.as_of || join.within.is_some() {
            return Err(self.unsupported(join.span, "ASOF or WITHIN with a lateral subquery or a function"));
        }
        self.lateral_join(left, &join.right, join.kind, &join.constraint)
    }

    pub(super) fn cross_join(&mut self, left: Input, right: Input, span: Span) -> Result<Input> {
        let pair = self.pair(left, right, JoinKind::Inner, true, span)?;
        let timing = self.timing(&pair)?;
        self.finish_join(pair, None, timing)
    }

    fn join_rows(&mut self, left: Input, right: Input, join: &'a ast::Join) -> Result<Input> {
        let mut pair = self.pair(left, right, join.kind, !join.as_of, join.span)?;
        if join.as_of {
            return self.as_of_join(pair, join);
        }
        let timing = match join.within {
            Some(within) => self.within(&pair, within, join.span)?,
            None => self.timing(&pair)?,
        };
        let Constraint::On(tree) = &join.constraint else {
            let mut tests = Vec::new();
            for sides in self.merge_columns(&mut pair, &join.constraint)? {
                tests.push(self.at(join.span, self.apply(Function::Equal, sides.into()))?);
            }
            let condition = if tests.is_empty() { None } else { Some(joined_by(Function::And, tests)?) };
            return self.finish_join(pair, condition, timing);
        };
        self.in_scope(&pair.scope.clone(), |binder| binder.join_on(pair, tree, timing))
    }

    fn join_on(&mut self, pair: Pair, tree: &'a ast::Expr, timing: JoinTiming) -> Result<Input> {
        let condition = self.predicate(tree)?;
        let has_subquery = self.has_slot(&condition, |slot| matches!(slot, Slot::Subquery(..)));
        match (pair.kind, &timing) {
            (JoinKind::Inner, _) if has_subquery => {
                let rows = self.finish_join(pair, None, timing)?;
                self.filtered(rows, condition, tree.span)
            }
            (JoinKind::Left, JoinTiming::Always | JoinTiming::Lookup) if has_subquery => {
                self.join_by_row(pair, condition, None)
            }
            _ => {
                self.forbid_slots(&condition, if has_subquery { "the ON of this kind of join" } else { "ON" })?;
                self.finish_join(pair, Some(condition), timing)
            }
        }
    }

    pub(super) fn filtered(&mut self, rows: Input, condition: Expr, span: Span) -> Result<Input> {
        let was_stream = rows.plan.is_stream();
        let mut stage = Stage::new(rows.plan);
        self.filter(&mut stage, condition, Place::new("ON", span))?;
        Ok(Input { marks: rows.marks.unless_gathered(was_stream, &stage.plan), plan: stage.plan, ..rows })
    }

    fn timing(&self, pair: &Pair) -> Result<JoinTiming> {
        match (pair.left.plan.is_stream(), pair.right.plan.is_stream()) {
            (true, false) if pair.kind.preserves_right() => {
                let error = self.unsupported(pair.span, "an outer join that preserves the table of a lookup");
                Err(error.with_hint(
                    "to join all events so far, first gather them: CREATE TABLE t AS SELECT * FROM the stream",
                ))
            }
            (true, false) => Ok(JoinTiming::Lookup),
            _ => Ok(JoinTiming::Always),
        }
    }

    pub(super) fn finish_join(&self, mut pair: Pair, condition: Option<Expr>, timing: JoinTiming) -> Result<Input> {
        let equal = match &condition {
            Some(condition) => equalities(condition, pair.left.plan.width()),
            None => Vec::new(),
        };
        let marks = join_marks(&pair, &equal)?;
        if !pair.kind.shows_right() {
            pair.scope.columns.truncate(pair.written_first);
        }

        let Pair { left, right, mut scope, kind, span, .. } = pair;
        let has_step = matches!(timing, JoinTiming::Within(_));
        let was_stream = left.plan.is_stream();
        let mut plan = left.plan.join(right.plan, kind, condition, timing);
        let event = match (left.event, right.event) {
            _ if !plan.is_stream() => None,
            (Some(left), Some(right)) => {
                let width = plan.width();
                // A `WITHIN` join's last column is the step that emitted the row.
                let step = if has_step { Some(plan.column(width - 1)) } else { None };
                plan = plan.extend(later_event(left, right, step));
                Some(Event::at(width))
            }
            (left, _) => left,
        };

        if let Some(event) = event {
            scope.override_hidden(ROWTIME, event.time());
        }
        if let Some(key) = &marks.made_key {
            scope.override_hidden(&key.name, key.expr.clone());
        }
        self.check_height(&plan, span)?;
        Ok(Input { marks: marks.unless_gathered(was_stream, &plan), plan, scope, event })
    }

    /// A condition that the join itself evaluates.
    pub(super) fn join_condition(&mut self, scope: &Scope, tree: &'a ast::Expr, place: &str) -> Result<Expr> {
        self.in_scope(scope, |binder| {
            let condition = binder.predicate(tree)?;
            binder.forbid_slots(&condition, place)?;
            Ok(condition)
        })
    }
}

/// The hidden columns of a pair of events, of which an outer join may lack one. `step` is the step that emitted it.
fn later_event(left: Event, right: Event, step: Option<Expr>) -> [Expr; Event::WIDTH] {
    let mut record = later(left.record(), right.record());
    if let Some(step) = step {
        record = later(record, step);
    }
    // Two events of one record, as in a join of a stream with itself, are told apart by both indexes.
    let both = Expr::call(Function::Named("||".to_owned()), vec![left.index(), right.index()], DataType::Varchar);
    let left_is_later = is_later(left.record(), right.record());
    let right_is_later = is_later(right.record(), left.record());
    let branches = vec![left_is_later, left.index(), right_is_later, right.index(), both];
    let index = Expr::call(Function::Case, branches, DataType::Varchar);
    [later(left.time(), right.time()), record, index]
}

fn later(a: Expr, b: Expr) -> Expr {
    Expr::call(Function::Case, vec![is_later(a.clone(), b.clone()), a, b], DataType::BigInt)
}

/// `b IS NULL OR a > b`.
fn is_later(a: Expr, b: Expr) -> Expr {
    let is_missing = Expr::call(Function::IsNull, vec![b.clone()], DataType::Boolean);
    let is_greater = Expr::call(Function::Greater, vec![a, b], DataType::Boolean);
    Expr::call(Function::Or, vec![is_missing, is_greater], DataType::Boolean)
}
