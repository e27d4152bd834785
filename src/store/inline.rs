//! Views as their own queries, so that a transaction sees in them what it has written to their tables.

use std::collections::BTreeSet;

use crate::plan::{Definition, Node, Plan, RelationId, Relations, with_deep_stack};
use crate::sql::Catalog;
use crate::{Error, ErrorKind, Result};

/// Views that read others more than once can make a plan exponential in their number.
const MAX_INLINED: usize = 1000;

/// Puts the plan of each of these views in place of its rows.
pub(super) fn inline(mut plan: Plan, views: &BTreeSet<RelationId>, catalog: &Catalog) -> Result<Plan> {
    let mut inlined = 0;
    let mut recursions = last_recursion(&plan);
    while plan.relations_read().iter().any(|id| views.contains(id)) {
        let replace = |part: &mut Plan| {
            let Node::Get { relation, columns } = &*part.node else { return };
            let Definition::View(query) = &catalog.relation(*relation).definition else { return };
            if views.contains(relation) && inlined < MAX_INLINED {
                inlined += 1;
                *part = renumbered(query.clone(), recursions).select(columns.clone());
                recursions = recursions.max(last_recursion(part));
            }
        };
        with_deep_stack(|| plan.for_each_mut(replace))?;
        if inlined >= MAX_INLINED {
            let message = "too many views lie between this query and what the transaction has changed";
            return Err(Error::new(ErrorKind::Limit, message).with_hint("COMMIT first"));
        }
    }
    Ok(plan)
}

fn last_recursion(plan: &Plan) -> u32 {
    let ids = plan
        .descendants()
        .filter_map(|part| if let Node::Recursive { id, .. } = *part.node { Some(id + 1) } else { None });
    ids.max().unwrap_or(0)
}

/// Each statement numbers its recursions from the start.
fn renumbered(mut plan: Plan, first: u32) -> Plan {
    plan.for_each_mut(|part| {
        if let Node::Recursive { id, .. } | Node::RecursiveRows { id } = &mut *part.node {
            *id += first;
        }
    });
    plan
}
