//! Grouping by values that can be equal without being the same, such as `'1 day'` and `'24 hours'`.
//!
//! Operators compare bytes. So such a value is grouped by its comparison key, and the least one stands for the group.

use crate::error::Result;
use crate::expr::{Expr, Functions};
use crate::plan::{Aggregate, Node, Plan};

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
    let group: Vec<Expr> = (0..input.width()).map(|column| input.column(column)).collect();
    if !group.iter().any(Expr::has_loose_equality) {
        return Ok(input.distinct());
    }
    let columns = input.columns.clone();
    let plan = aggregate_by_value(Aggregate { input, group, calls: Vec::new(), windowing: None })?;
    Ok(plan.named(columns.iter().map(|column| &column.name)))
}
