//! Moves predicates towards the sources, and plans joins and top-N from those that reach them.
//!
//! Nothing moves below a window: the rows that it dropped would no longer be reported as late.

use super::predicates::{bound_on, filtered, reads_only, terms_of};
use super::{Context, in_place_of, joins};
use crate::expr::{Expr, Function, Strategy};
use crate::plan::scalar::{as_equality, columns_in, has_outer, inlined, is_free, needs_guard, size};
use crate::plan::{Aggregate, Apply, ApplyKind, Node, Over, OverCall, Plan, Ranking, TopN};

/// The most expression nodes that are made by copying terms into every input of a union.
const COPYING_LIMIT: usize = 100_000;

pub(super) fn push_down(plan: Plan, context: Context<'_>) -> Plan {
    push(plan, Vec::new(), context)
}

/// `plan`, filtered by the terms.
pub(super) fn push(plan: Plan, terms: Vec<Expr>, context: Context<'_>) -> Plan {
    in_place_of(plan, |plan| match *plan.node {
        Node::Filter { input, predicate } => {
            push(input, terms_of(predicate).into_iter().chain(terms).collect(), context)
        }
        Node::Join(join) => joins::push(join, terms, context),
        Node::Over(over) => push_into_over(over, terms, context),
        Node::TopN(TopN { input, offset: 0, limit: None, ranking: None, .. }) => push(input, terms, context),
        _ => push_through(plan, terms, context),
    })
}

/// What an operator does with its input's rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rows {
    KeepsAll,
    MayDrop,
}

/// Divides terms into those that move below an operator, as `translate` gives them, and those that stay above it.
pub(super) fn divide(
    terms: Vec<Expr>,
    rows: Rows,
    translate: impl Fn(&Expr) -> Option<Expr>,
) -> (Vec<Expr>, Vec<Expr>) {
    let mut below = Vec::new();
    let mut above = Vec::new();
    for term in terms {
        // A term that can fail must see no more rows below than above, so it may not pass one that could guard it.
        let keeps_guards = || above.is_empty() || may_be_join_key(&term);
        let may_move =
            is_free(&term) || (rows == Rows::KeepsAll && keeps_guards() && !term.is_volatile() && !has_outer(&term));
        if may_move && let Some(moved) = translate(&term) {
            below.extend(terms_of(moved));
        } else {
            above.push(term);
        }
    }
    (below, above)
}

/// The same, for an operator below which the terms that `can_move` read just as they do above it.
pub(super) fn divide_unchanged(
    terms: Vec<Expr>,
    rows: Rows,
    can_move: impl Fn(&Expr) -> bool,
) -> (Vec<Expr>, Vec<Expr>) {
    divide(terms, rows, |term| if can_move(term) { Some(term.clone()) } else { None })
}

fn may_be_join_key(term: &Expr) -> bool {
    as_equality(term).is_some_and(|(a, b, _)| !columns_in([a]).is_empty() && !columns_in([b]).is_empty())
        && !needs_guard(term)
}

fn push_through(mut plan: Plan, terms: Vec<Expr>, context: Context<'_>) -> Plan {
    let (below, above) = divide_at(&plan.node, terms);
    let is_apply = matches!(*plan.node, Node::Apply(_));
    for (position, input) in plan.inputs_mut().into_iter().enumerate() {
        let is_subquery = is_apply && position == 1;
        let terms = if is_subquery { Vec::new() } else { below.clone() };
        *input = push(input.take(), terms, context);
    }
    filtered(plan, above)
}

fn divide_at(node: &Node, terms: Vec<Expr>) -> (Vec<Expr>, Vec<Expr>) {
    let within = |width: usize| move |term: &Expr| reads_only(term, &(0..width));
    match node {
        Node::Project { expressions, .. } => divide(terms, Rows::KeepsAll, |term| inlined(term, expressions)),
        Node::Collect { input } => divide_unchanged(terms, Rows::KeepsAll, within(input.width())),
        Node::Apply(Apply { left, kind: ApplyKind::Lateral { outer: false }, .. }) => {
            divide_unchanged(terms, Rows::MayDrop, within(left.width()))
        }
        Node::Apply(apply) => divide_unchanged(terms, Rows::KeepsAll, within(apply.left.width())),
        Node::Distinct { input } | Node::SetOperation { left: input, .. } => {
            divide_unchanged(terms, Rows::MayDrop, within(input.width()))
        }
        Node::Union { inputs } if inputs.len() * terms.iter().map(size).sum::<usize>() <= COPYING_LIMIT => {
            divide_unchanged(terms, Rows::KeepsAll, |_| true)
        }
        Node::Explode { input, index, .. } => {
            // The index column passes through too, but with another value.
            let reads_index = |term: &Expr| index.is_some_and(|index| columns_in([term]).contains(&index));
            divide_unchanged(terms, Rows::MayDrop, |term| within(input.width())(term) && !reads_index(term))
        }
        Node::Aggregate(Aggregate { group, windowing: None, .. }) if !group.is_empty() => {
            let reads_only_group = within(group.len());
            divide(terms, Rows::MayDrop, |term| if reads_only_group(term) { inlined(term, group) } else { None })
        }
        Node::TopN(TopN { group, .. }) | Node::Over(Over { partition: group, .. }) => {
            // Such a term drops whole groups, which changes nothing in the others.
            let is_shared = |column: &usize| group.iter().any(|expr| expr.as_column() == Some(*column));
            divide_unchanged(terms, Rows::MayDrop, |term| columns_in([term]).iter().all(is_shared))
        }
        _ => (Vec::new(), terms),
    }
}

/// A bound on a rank makes a top-N, which neither ranks nor revises the rows beyond it.
fn push_into_over(mut over: Over, mut terms: Vec<Expr>, context: Context<'_>) -> Plan {
    let width = over.input.width();
    let Some((limit, ranking)) = tightest_limit(&over, &terms) else {
        return push_through(Plan::new(Node::Over(over)), terms, context);
    };
    let top = Plan::new(Node::TopN(TopN {
        input: over.input.take(),
        group: over.partition.clone(),
        order: over.order.clone(),
        offset: 0,
        limit: Some(limit),
        ranking: Some(ranking),
        strategy: Strategy::Multiset,
    }));
    if over.calls.len() > 1 {
        over.input = top.select(0..width);
        return push_through(Plan::new(Node::Over(over)), terms, context);
    }
    terms.retain(|term| !holds_for_ranks_up_to(term, width, limit));
    push_through(top, terms, context)
}

/// The lowest bound that the terms put on one of the ranks, if a top-N can keep just the rows within it.
fn tightest_limit(over: &Over, terms: &[Expr]) -> Option<(u64, Ranking)> {
    if is_limited(&over.input) {
        return None;
    }
    let mut limits = Vec::new();
    for (call, column) in over.calls.iter().zip(over.input.width()..) {
        // A rank depends only on the rows before it, so it can be computed from the top rows. Other functions cannot.
        let OverCall::Rank(ranking) = call else { return None };
        if let Some(limit) = terms.iter().filter_map(|term| highest_rank(term, column)).min() {
            limits.push((limit, *ranking));
        }
    }
    limits.into_iter().min_by_key(|(limit, _)| *limit)
}

/// Whether an earlier pass has put a top-N here already.
fn is_limited(plan: &Plan) -> bool {
    matches!(&*plan.node, Node::Project { input, .. } if matches!(*input.node, Node::TopN(_)))
}

fn highest_rank(term: &Expr, column: usize) -> Option<u64> {
    let highest = match bound_on(term, column)? {
        (Function::Equal | Function::LessOrEqual, bound) => bound,
        (Function::Less, bound) => bound.saturating_sub(1),
        _ => return None,
    };
    Some(u64::try_from(highest).unwrap_or(0))
}

/// Whether a top-N with this limit, which is the tightest of the terms', makes the term needless.
fn holds_for_ranks_up_to(term: &Expr, column: usize, limit: u64) -> bool {
    match bound_on(term, column) {
        Some((Function::Less | Function::LessOrEqual, _)) => true,
        Some((Function::Equal, 1)) => limit <= 1,
        Some((Function::GreaterOrEqual, bound)) => bound <= 1,
        _ => false,
    }
}
