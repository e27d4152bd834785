//! Turns each `Apply` into joins.
//!
//! [`lift`] rewrites a subquery so that only its last filter and projection read the outer row. That filter then
//! serves as the condition of a mark join for `EXISTS`, or of a left join for a value. A stream joins by lookup.

mod domain;
mod lift;
mod lift_join;
mod quantified;

use lift::{Lifted, Lifter};

use super::Context;
use super::predicates::terms_of;
use crate::error::Result;
use crate::expr::{AggregateCall, AggregateFunction, Expr, ExprKind, Function, Strategy};
use crate::plan::scalar::{Columns, coalesce, only_if, renumbered, test, truth};
use crate::plan::{Apply, ApplyKind, JoinKind, Node, Plan, TopN};
use crate::value::DataType;

/// The depth that marks the columns of the row that is being joined, to tell them from those of queries further out.
const OWN: usize = usize::MAX;

pub(super) fn decorrelate(plan: Plan, context: Context<'_>) -> Result<Plan> {
    decorrelate_under(plan, &[], context)
}

/// `demands` are the terms of a filter right above `plan`.
fn decorrelate_under(mut plan: Plan, demands: &[Expr], context: Context<'_>) -> Result<Plan> {
    let terms = match &*plan.node {
        Node::Filter { predicate, .. } => [terms_of(predicate.clone()), demands.to_vec()].concat(),
        _ => Vec::new(),
    };
    for input in plan.inputs_mut() {
        *input = decorrelate_under(input.take(), &terms, context)?;
    }
    let Node::Apply(Apply { left, right, kind }) = &mut *plan.node else { return Ok(plan) };
    let (left, right) = (left.take(), right.take());
    let mut joined = match kind {
        ApplyKind::Scalar => scalar(left, right, context)?,
        ApplyKind::Lateral { outer } => lateral(left, right, *outer, context)?,
        ApplyKind::Exists => exists(left, right, context)?,
        ApplyKind::Any(comparison) => quantified::any(left, right, comparison, demands, context)?,
    };
    joined.check_size()?;
    joined.columns = plan.columns;
    Ok(joined)
}

/// The left columns, and whether the subquery has a row.
fn exists(left: Plan, right: Plan, context: Context<'_>) -> Result<Plan> {
    let (mut lifter, right) = prepare(&left, without_shaping(right), context);
    let width = left.width();
    if has_one_row_or_none(&right) {
        let (joined, is_present) = beside(left, right, &mut lifter)?;
        return Ok(keep_left_and(joined, width, [is_present]));
    }
    let (marked, _) = lifter.lift(right)?.join_to(left, JoinKind::Mark, |column| column);
    Ok(marked)
}

/// Drops what makes no difference to whether there is a row.
fn without_shaping(plan: Plan) -> Plan {
    match *plan.node {
        Node::Project { input, .. } | Node::Distinct { input } => without_shaping(input),
        Node::TopN(TopN { input, offset: 0, limit: None | Some(1..), .. }) => without_shaping(input),
        _ => plan,
    }
}

/// The left columns, and the subquery's value.
fn scalar(left: Plan, right: Plan, context: Context<'_>) -> Result<Plan> {
    let (mut lifter, right) = prepare(&left, right, context);
    let width = left.width();
    if has_one_row_or_none(&right) {
        let (joined, is_present) = beside(left, right, &mut lifter)?;
        let value = only_if(is_present, joined.column(width));
        return Ok(keep_left_and(joined, width, [value]));
    }
    let lifted = lifter.lift(right)?;
    let is_single = lifted.plan.is_unique_on(&lifted.equated_columns(), context.relations);
    let mut lifted = if is_single { lifted } else { only_value(lifted, &lifter) };
    lifted.outputs.truncate(1);
    Ok(padded_join(left, lifted))
}

/// The left columns and the subquery's, for each of its rows.
fn lateral(left: Plan, right: Plan, is_outer: bool, context: Context<'_>) -> Result<Plan> {
    let (mut lifter, right) = prepare(&left, right, context);
    let (width, right_width) = (left.width(), right.width());
    if has_one_row_or_none(&right) {
        let (joined, is_present) = beside(left, right, &mut lifter)?;
        let values: Vec<Expr> = (width..width + right_width).map(|column| joined.column(column)).collect();
        if is_outer {
            let padded = values.into_iter().map(|value| only_if(is_present.clone(), value));
            return Ok(keep_left_and(joined, width, padded));
        }
        return Ok(keep_left_and(joined.filter(is_present), width, values));
    }
    let lifted = lifter.lift(right)?;
    if is_outer {
        return Ok(padded_join(left, lifted));
    }
    let (joined, values) = lifted.join_to(left, JoinKind::Inner, |column| column);
    Ok(keep_left_and(joined, width, values))
}

/// The left columns and the subquery's, which are NULL where it has no row.
fn padded_join(left: Plan, mut lifted: Lifted) -> Plan {
    let width = left.width();
    // Padding makes only bare columns NULL. A marker tells where a computed value must be NULL too.
    let marker = lifted.plan.width();
    let mut names: Vec<String> = lifted.plan.columns.iter().map(|column| column.name.clone()).collect();
    names.push("has_match".to_owned());
    lifted.plan = lifted.plan.extend([truth(true)]).named(names);
    let (joined, values) = lifted.join_to(left, JoinKind::Left, |column| column);
    let is_present = joined.column(width + marker);
    let is_padded = |value: &Expr| value.as_column().is_some_and(|column| column >= width);
    let padded = |value| if is_padded(&value) { value } else { only_if(is_present.clone(), value) };
    keep_left_and(joined, width, values.into_iter().map(padded))
}

/// One row for each outer row that has any, with its value, or with a failure if it has several.
fn only_value(lifted: Lifted, lifter: &Lifter<'_>) -> Lifted {
    let keyed = lifter.keyed(lifted, &[]);
    let keys = keyed.key_count();
    let mut lifted = keyed.lifted_with(|plan| {
        let group = (0..keys).map(|key| plan.column(key)).collect();
        let value = plan.column(keys);
        plan.aggregate(group, vec![aggregate("MIN", Some(value)), aggregate("COUNT", None)])
    });
    let value = lifted.outputs[0].clone();
    let count = lifted.outputs[1].clone();
    let data_type = value.data_type.clone();
    let several = test(Function::Greater, vec![count, Expr::literal(1, DataType::BigInt)]);
    let failure = Expr::fail("a subquery that is used as a value gave more than one row", data_type.clone());
    lifted.outputs = vec![Expr::call(Function::Case, vec![several, failure, value], data_type)];
    lifted
}

/// `COUNT(*)`, or an aggregate that gives one of its argument's values.
fn aggregate(name: &str, argument: Option<Expr>) -> AggregateCall {
    AggregateCall {
        function: AggregateFunction(name.to_owned()),
        data_type: argument.as_ref().map_or(DataType::BigInt, |argument| argument.data_type.clone()),
        arguments: argument.into_iter().collect(),
        distinct: false,
        filter: None,
        order: Vec::new(),
        strategy: Strategy::Multiset,
    }
}

/// Whether the plan is an aggregate with no groups, perhaps filtered and projected.
fn has_one_row_or_none(plan: &Plan) -> bool {
    match &*plan.node {
        Node::Project { input, .. } | Node::Filter { input, .. } => has_one_row_or_none(input),
        Node::Aggregate(aggregate) => aggregate.group.is_empty() && aggregate.windowing.is_none(),
        _ => false,
    }
}

/// Sets such a plan's columns beside each left row, and tells whether its row is there.
///
/// The aggregate has a row even for a left row that matches nothing, so what is above it must come after the join.
fn beside(left: Plan, right: Plan, lifter: &mut Lifter<'_>) -> Result<(Plan, Expr)> {
    let width = left.width();
    let local = |expr: Expr| with_own_columns(renumbered(expr, |column| column + width), |column| column);
    Ok(match *right.node {
        Node::Project { input, expressions } => {
            let (joined, is_present) = beside(left, input, lifter)?;
            let values = expressions.into_iter().map(|expr| only_if(is_present.clone(), local(expr)));
            let joined = keep_left_and(joined, width, values.chain([is_present.clone()]));
            let moved = renumbered(is_present, |_| joined.width() - 1);
            (joined, moved)
        }
        Node::Filter { input, predicate } => {
            let (joined, is_present) = beside(left, input, lifter)?;
            let joined = joined.extend([coalesce(only_if(is_present, local(predicate)), truth(false))]);
            let is_present = joined.column(joined.width() - 1);
            (joined, is_present)
        }
        Node::Aggregate(aggregate) => (lifter.aggregate_for(left, aggregate, |column| column)?, truth(true)),
        _ => unreachable!("`has_one_row_or_none` admits no other operator"),
    })
}

/// The first `width` columns, then the values.
fn keep_left_and(joined: Plan, width: usize, values: impl IntoIterator<Item = Expr>) -> Plan {
    let columns = (0..width).map(|column| joined.column(column)).chain(values).collect();
    joined.project(columns)
}

/// Marks the subquery's references to the left row, and brings those to queries further out one level nearer.
fn prepare<'a>(left: &Plan, mut right: Plan, context: Context<'a>) -> (Lifter<'a>, Plan) {
    let mut read = Columns::new();
    right.rewrite_expressions(&mut |part| {
        if let ExprKind::Outer { depth, column } = &mut part.kind {
            *depth = depth.checked_sub(1).unwrap_or(OWN);
            if *depth == OWN {
                read.insert(*column);
            }
        }
    });
    (Lifter::new(left, read.into_iter().collect(), context), right)
}

/// Replaces references to the left row by the columns that hold its values.
fn with_own_columns(mut expr: Expr, position: impl Fn(usize) -> usize) -> Expr {
    expr.rewrite(&mut |part| {
        if let ExprKind::Outer { depth: OWN, column } = part.kind {
            part.kind = ExprKind::Column(position(column));
        }
    });
    expr
}
