//! Grouping by values that can be equal without being the same, such as `'1 day'` and `'24 hours'`.
//!
//! Operators compare bytes. So such a value is grouped by its comparison key, and the least one stands for the group.

use crate::error::Result;
use crate::expr::{Expr, Function, Functions};
use crate::plan::{Aggregate, Node, Plan, SetOperator};

/// The aggregate, with the columns that it would have had.
pub(super) fn aggregate_by_value(mut aggregate: Aggregate) -> Result<Plan> {
    let loose: Vec<usize> =
        (0..aggregate.group.len()).filter(|&key| aggregate.group[key].has_loose_equality()).collect();
    for &key in &loose {
        let value = aggregate.group[key].clone();
        aggregate.calls.push(Functions::default().aggregate("MIN", vec![value.clone()])?);
        aggregate.group[key] = value.comparison_key();
    }
    let plan = Plan::new(Node::Aggregate(aggregate));
    if loose.is_empty() {
        return Ok(plan);
    }
    let width = plan.width() - loose.len();
    let mut columns: Vec<Expr> = (0..width).map(|column| plan.column(column)).collect();
    for (&key, least) in loose.iter().zip(width..) {
        columns[key] = plan.column(least);
    }
    Ok(plan.project(columns))
}

pub(super) fn distinct_by_value(input: Plan) -> Result<Plan> {
    if !has_loose_equality(&input) {
        return Ok(input.distinct());
    }
    let group = all_columns(&input);
    let columns = input.columns.clone();
    let plan = aggregate_by_value(Aggregate { input, group, calls: Vec::new(), windowing: None })?;
    Ok(plan.named(columns.iter().map(|column| &column.name)))
}

/// `INTERSECT` or `EXCEPT`, as the groups of both sides' rows.
pub(super) fn set_operation_by_value(left: Plan, right: Plan, operator: SetOperator) -> Result<Plan> {
    let columns = left.columns.clone();
    let width = left.width();
    let tagged = |side: Plan, is_left| {
        let columns = [all_columns(&side), vec![Expr::boolean(is_left)]].concat();
        side.project(columns)
    };
    let input = Plan::union(vec![tagged(left, true), tagged(right, false)]);
    let of_tags = |name| Functions::default().aggregate(name, vec![input.column(width)]);
    let calls = vec![of_tags("BOOL_OR")?, of_tags("BOOL_AND")?];
    let group = (0..width).map(|column| input.column(column)).collect();
    let groups = aggregate_by_value(Aggregate { input, group, calls, windowing: None })?;

    let (some_are_left, all_are_left) = (groups.column(width), groups.column(width + 1));
    let is_kept = match operator {
        SetOperator::Intersect => Expr::operator(Function::NotEqual, vec![some_are_left, all_are_left])?,
        SetOperator::Except => all_are_left,
    };
    Ok(groups.filter(is_kept).select(0..width).named(columns.iter().map(|column| &column.name)))
}

pub(super) fn has_loose_equality(plan: &Plan) -> bool {
    all_columns(plan).iter().any(Expr::has_loose_equality)
}

fn all_columns(plan: &Plan) -> Vec<Expr> {
    (0..plan.width()).map(|column| plan.column(column)).collect()
}
