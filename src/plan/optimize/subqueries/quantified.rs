//! `IN` and `ANY`, as two questions for `EXISTS`: is the comparison true of some row, and is it NULL for some row?

use super::{aggregate, exists, keep_left_and};
use crate::error::Result;
use crate::expr::{Expr, ExprKind, Function, TableCall};
use crate::plan::optimize::Context;
use crate::plan::scalar::{as_binary, columns_in, equal, has_outer, mirrored, null_of, test, truth};
use crate::plan::{Node, Plan};
use crate::value::{DataType, Value};

/// The left columns, and the comparison's three-valued `OR` over the subquery's rows. If a filter demands that it be
/// true, or that it be false, NULL need not be told from the other value.
pub(super) fn any(left: Plan, right: Plan, comparison: &Expr, demands: &[Expr], context: Context<'_>) -> Result<Plan> {
    let width = left.width();
    let comparison = seen_from_subquery(comparison.clone(), width);
    let [matched, unknown] = [width, width + 1].map(|column| Expr::column(column, DataType::Boolean));
    if demands.contains(&matched) {
        return exists(left, where_true(right, &comparison), context);
    }
    let left = exists(left, where_true(right.clone(), &comparison), context)?;
    let left = exists(left, where_null(right, &comparison), context)?;
    let result = if demands.contains(&test(Function::Not, vec![matched.clone()])) {
        test(Function::Or, vec![matched, unknown])
    } else {
        test(Function::Case, vec![matched, truth(true), unknown, null_of(&DataType::Boolean), truth(false)])
    };
    Ok(keep_left_and(left, width, [result]))
}

/// The comparison as a filter inside the subquery, where the first `width` columns are those of the outer row.
fn seen_from_subquery(mut comparison: Expr, width: usize) -> Expr {
    comparison.rewrite(&mut |part| match part.kind {
        ExprKind::Column(column) if column < width => part.kind = ExprKind::Outer { depth: 0, column },
        ExprKind::Column(column) => part.kind = ExprKind::Column(column - width),
        ExprKind::Outer { depth, column } => part.kind = ExprKind::Outer { depth: depth + 1, column },
        _ => {}
    });
    comparison
}

/// A comparison of a value of the outer row with one of the subquery's row, in that order, if nothing else in the
/// subquery reads an outer row.
fn as_simple<'a>(comparison: &'a Expr, subquery: &Plan) -> Option<(Function, &'a Expr, &'a Expr)> {
    let (function, a, b) = as_binary(comparison)?;
    let orders = [(function.clone(), a, b), (mirrored(function)?, b, a)];
    if subquery.descendants().any(|plan| plan.node.expressions().into_iter().any(has_outer)) {
        return None;
    }
    orders.into_iter().find(|(_, outer, inner)| columns_in([*outer]).is_empty() && !has_outer(inner))
}

/// A subquery that has a row if the comparison is true of some row of `right`.
fn where_true(right: Plan, comparison: &Expr) -> Plan {
    let Some((function, outer, inner)) = as_simple(comparison, &right) else {
        return right.filter(comparison.clone());
    };
    // A value is below some other if it is below the highest.
    let extreme = match function {
        Function::Less | Function::LessOrEqual => "MAX",
        Function::Greater | Function::GreaterOrEqual => "MIN",
        _ => return right.filter(comparison.clone()),
    };
    let extreme = right.aggregate(Vec::new(), vec![aggregate(extreme, Some(inner.clone()))]);
    let comparison = test(function, vec![outer.clone(), extreme.column(0)]);
    extreme.filter(comparison)
}

/// A subquery that has a row if the comparison is NULL for some row of `right`.
fn where_null(right: Plan, comparison: &Expr) -> Plan {
    let is_null = |expr: &Expr| test(Function::IsNull, vec![expr.clone()]);
    let Some((_, outer, inner)) = as_simple(comparison, &right) else {
        return right.filter(is_null(comparison));
    };
    // Every row makes the comparison NULL for an outer value that is NULL, and a NULL does so for the others too.
    // With a row for each of those cases, the join has a key and need not compare every pair.
    let data_type = DataType::array(DataType::Boolean);
    let cases = |cases: &[bool]| {
        Expr::literal(Value::Array(cases.iter().map(|&case| case.into()).collect()), data_type.clone())
    };
    let array =
        Expr::call(Function::Case, vec![is_null(inner), cases(&[true, false]), cases(&[true])], data_type.clone());
    let width = right.width();
    let cases = Plan::new(Node::Explode { input: right, calls: vec![TableCall { array }], index: None });
    let cases = cases.select([width]).named(["unknown_for_null"]);
    let applies = equal(cases.column(0), is_null(outer), false);
    cases.filter(applies)
}
