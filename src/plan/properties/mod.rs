//! What is known of a plan's output before it runs. Each property holds for a bound plan and for an optimised one.

mod dependencies;
mod growth;
mod key;
mod retraction;
mod size;
mod stream_time;

use std::collections::{HashMap, HashSet};

pub(super) use growth::Growth;
pub(super) use retraction::Retractions;
pub(super) use stream_time::StreamTimes;

use super::{Definition, Plan, RelationId, Relations};

/// Works a property out for every relation that `plan` depends on, each once and after its own inputs. A long chain
/// of views therefore costs no stack, and a lattice of them no repeated work.
fn of_upstream<T>(
    plan: &Plan,
    relations: &dyn Relations,
    property: impl Fn(RelationId, &HashMap<RelationId, T>) -> T,
) -> HashMap<RelationId, T> {
    let mut known = HashMap::new();
    let mut entered = HashSet::new();
    // Each relation is here twice: first to be entered, and again under its inputs, to be worked out after them.
    let mut pending: Vec<(RelationId, bool)> = plan.relations_read().into_iter().map(|id| (id, false)).collect();
    while let Some((id, inputs_known)) = pending.pop() {
        if inputs_known {
            known.insert(id, property(id, &known));
        } else if entered.insert(id) {
            let mut inputs = relations.feeders(id);
            if let Definition::View(plan) = &relations.relation(id).definition {
                inputs.extend(plan.relations_read());
            }
            pending.push((id, true));
            pending.extend(inputs.into_iter().map(|input| (input, false)));
        }
    }
    known
}
