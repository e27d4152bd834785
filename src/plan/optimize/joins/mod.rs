//! Plans joins: which terms filter an input, which are keys, and in what order inner joins are made.

pub(super) mod alternatives;
pub(super) mod conditions;
mod early;
mod estimate;
pub(super) mod inequalities;
mod keys;
mod order;
pub(super) mod pairs;
pub(super) mod reduction;
mod region;
mod semi;

use std::ops::Range;

pub(super) use keys::take_terms;
use keys::{LEFT, RIGHT};

use super::Context;
use super::predicates::{filtered, implied_for, reads_only, rejects_nulls, terms_of, transferred};
use super::pushdown::{self, Rows, divide, divide_unchanged};
use crate::expr::{Expr, Function};
use crate::plan::scalar::{all_of, is_free, renumbered, test, truth};
use crate::plan::{Interval, Join, JoinKind, JoinTiming, Node, Plan};
use crate::value::DataType;

/// The join, filtered by the terms.
pub(super) fn push(mut join: Join, mut terms: Vec<Expr>, context: Context<'_>) -> Plan {
    if let Some(mark) = take_demand_on_mark(&join, &mut terms) {
        join.kind = if mark { JoinKind::Semi } else { JoinKind::Anti };
        return pushdown::push(Plan::new(Node::Join(join)).extend([truth(mark)]), terms, context);
    }
    if matches!(join.timing, JoinTiming::Always | JoinTiming::Lookup) {
        join.kind = without_needless_padding(&join, &terms);
        if join.kind == JoinKind::Inner && context.rewrites.order_joins {
            return region::plan(join, terms, context);
        }
    }
    push_into_sides(join, terms, context)
}

/// If a term demands that a mark join's mark be true, or that it be false, removes the term and tells which.
fn take_demand_on_mark(join: &Join, terms: &mut Vec<Expr>) -> Option<bool> {
    if join.kind != JoinKind::Mark {
        return None;
    }
    let marked = Expr::column(join.left.width(), DataType::Boolean);
    let unmarked = test(Function::Not, vec![marked.clone()]);
    let position = terms.iter().position(|term| *term == marked || *term == unmarked)?;
    Some(terms.remove(position) == marked)
}

/// The join's kind, without the padded rows that the terms would drop anyway.
fn without_needless_padding(join: &Join, terms: &[Expr]) -> JoinKind {
    if !join.kind.shows_right() {
        return join.kind;
    }
    let [left, right] = keys::sides(join);
    let survives = |padded| !terms.iter().any(|term| rejects_nulls(term, padded));
    match (join.kind.preserves_left() && survives(&right), join.kind.preserves_right() && survives(&left)) {
        (true, true) => JoinKind::Full,
        (true, false) => JoinKind::Left,
        (false, true) => JoinKind::Right,
        (false, false) => JoinKind::Inner,
    }
}

/// Plans a join whose sides stay where they are.
fn push_into_sides(mut join: Join, terms: Vec<Expr>, context: Context<'_>) -> Plan {
    let mut sides = Sides::of(&join);
    let above = sides.take_filters(&mut join, terms);
    let condition = sides.take_conditions(&mut join);
    join.condition = all_of(keys::extract(&mut join, condition));
    sides.infer_from_keys(&join);
    let [left, right] = sides.terms;
    join.left = pushdown::push(join.left, left, context);
    join.right = pushdown::push(join.right, right, context);
    filtered(semi::lowered(join, context.relations), above)
}

/// The terms that filter a join's sides.
struct Sides {
    columns: [Range<usize>; 2],
    terms: [Vec<Expr>; 2],
    /// False where events can be late: one that was filtered out first would never be found to be.
    may_filter: bool,
}

impl Sides {
    fn of(join: &Join) -> Self {
        let may_filter = !matches!(join.timing, JoinTiming::Within(Interval { grace: Some(_), .. }));
        Self { columns: keys::sides(join), terms: Default::default(), may_filter }
    }

    /// Takes the terms that read only this side, and returns the others.
    fn take(&mut self, side: usize, terms: Vec<Expr>, rows: Rows) -> Vec<Expr> {
        let columns = &self.columns[side];
        let localize = |term: &Expr| {
            if !self.may_filter || !reads_only(term, columns) {
                return None;
            }
            Some(renumbered(term.clone(), |column| column - columns.start))
        };
        let (own, rest) = divide(terms, rows, localize);
        self.terms[side].extend(own);
        rest
    }

    /// Takes what it can of a filter on the join's output, and returns the terms that must stay above it.
    fn take_filters(&mut self, join: &mut Join, mut terms: Vec<Expr>) -> Vec<Expr> {
        if !join.kind.preserves_right() {
            let keeps_all =
                matches!(join.kind, JoinKind::Left | JoinKind::Mark) && !matches!(join.timing, JoinTiming::Within(_));
            let rows = if keeps_all { Rows::KeepsAll } else { Rows::MayDrop };
            terms = self.take(LEFT, terms, rows);
        }
        // Without its newest match, a left row of an as-of join would meet an older one.
        if !matches!(join.kind, JoinKind::Inner | JoinKind::Right) || matches!(join.timing, JoinTiming::AsOf { .. }) {
            return terms;
        }
        let can_join = |term: &Expr| join.kind == JoinKind::Inner && reads_only(term, &(0..self.columns[RIGHT].end));
        let (joining, above) = divide_unchanged(terms, Rows::MayDrop, can_join);
        join.condition = all_of(join.condition.take().into_iter().chain(joining).collect());
        self.take(RIGHT, above, Rows::MayDrop)
    }

    /// Takes what the condition demands of each side whose unmatched rows are dropped, and returns the rest of it.
    fn take_conditions(&mut self, join: &mut Join) -> Vec<Expr> {
        let mut terms = join.condition.take().map_or_else(Vec::new, terms_of);
        let drops_left = matches!(join.kind, JoinKind::Inner | JoinKind::Right | JoinKind::Semi);
        let drops_right = !join.kind.preserves_right();
        for (side, drops_unmatched) in [(RIGHT, drops_right), (LEFT, drops_left)] {
            if !drops_unmatched {
                continue;
            }
            terms = self.take(side, terms, Rows::MayDrop);
            let implied = terms.iter().filter_map(|term| implied_for(term, &self.columns[side])).collect();
            self.take(side, implied, Rows::MayDrop);
        }
        terms
    }

    /// A bound on a left key holds for the right rows that matter.
    fn infer_from_keys(&mut self, join: &Join) {
        if join.kind.preserves_right() {
            return;
        }
        let [left, right] = &mut self.terms;
        for key in join.keys.iter().filter(|key| is_free(&key.left)) {
            right.extend(left.iter().filter_map(|term| transferred(term, &key.left, &key.right)));
        }
    }
}
