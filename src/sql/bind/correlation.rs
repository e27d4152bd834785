//! The references that a subquery makes to the queries around it.

use crate::expr::ExprKind;
use crate::plan::{Node, Plan};

/// Visits each reference that leaves the plan, with its depth as seen from the plan's top and its column.
pub(super) fn for_each_outer(plan: &mut Plan, visit: &mut dyn FnMut(&mut usize, &mut usize)) {
    let mut pending = vec![(plan, 0)];
    while let Some((plan, level)) = pending.pop() {
        for expr in plan.node.expressions_mut() {
            expr.rewrite(&mut |node| {
                if let ExprKind::Outer { depth, column } = &mut node.kind
                    && let Some(mut beyond) = depth.checked_sub(level)
                {
                    visit(&mut beyond, column);
                    *depth = beyond + level;
                }
            });
        }
        let is_apply = matches!(*plan.node, Node::Apply(_));
        for (side, input) in plan.inputs_mut().into_iter().enumerate() {
            let is_inside_apply = is_apply && side == 1;
            pending.push((input, if is_inside_apply { level + 1 } else { level }));
        }
    }
}
