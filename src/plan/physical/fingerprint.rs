//! What each saved operator's rows mean, in a line of text.
//!
//! Packed rows carry no types. So a checkpoint holds the fingerprint that each piece of state was saved under, and the
//! state is given only to an operator that has the same. Whoever changes how an operator lays out its saved rows must
//! change its fingerprint too.

use serde::{Deserialize, Serialize};

use super::{Aggregate, AggregateMachine, Operator, OperatorKind, PhysicalPlan, SpreadMachine, SpreadStage, StateId};
use crate::expr::{AggregateCall, Expr};
use crate::plan::text::direction;
use crate::value::{DataType, SortOrder};

/// An operator, or a stage of an aggregate, whose state is saved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SavedOperator {
    pub(crate) id: StateId,
    /// Its kind, and the types of its keys and values.
    pub(crate) fingerprint: String,
}

impl PhysicalPlan {
    pub(crate) fn saved_operators(&self) -> Vec<SavedOperator> {
        self.operators.iter().flat_map(|operator| self.saved_by(operator)).collect()
    }

    /// The state that one operator saves. An aggregate's stages each have their own.
    pub(crate) fn saved_by(&self, operator: &Operator) -> Vec<SavedOperator> {
        let mut saved = Vec::new();
        if let OperatorKind::Aggregate(aggregate) = &operator.kind {
            for stage in &aggregate.spread {
                if let Some(id) = stage.saved {
                    saved.push(SavedOperator { id, fingerprint: of_spread_stage(aggregate, stage) });
                }
            }
        }
        if let Some(id) = operator.saved {
            saved.push(SavedOperator { id, fingerprint: self.fingerprint(operator) });
        }
        saved
    }

    fn fingerprint(&self, operator: &Operator) -> String {
        let input_types = |index| types(self.input(operator, index).types());
        let column_types = |columns: &[usize]| types(columns.iter().map(|&at| operator.columns[at].data_type.clone()));
        match &operator.kind {
            OperatorKind::Upsert { layout, version: None } => {
                fingerprint("upsert", column_types(&layout.key), column_types(&layout.value))
            }
            OperatorKind::Upsert { layout, version: Some(version) } => {
                let value = [column_types(&[*version]), column_types(&layout.value)].concat();
                fingerprint("versioned upsert", column_types(&layout.key), value)
            }
            OperatorKind::CountCopies { layout } => {
                fingerprint("multiset table", column_types(&layout.key), Vec::new())
            }
            OperatorKind::History => fingerprint("history", input_types(0), Vec::new()),
            OperatorKind::Clock(test) => {
                fingerprint("temporal filter", expression_types([&test.value]), input_types(0))
            }
            OperatorKind::Distinct => fingerprint("distinct", input_types(0), Vec::new()),
            OperatorKind::TopN(top) => {
                let sort_keys = top.order.iter().map(|(key, order)| ordered(key, Some(*order)));
                let value = sort_keys.chain(input_types(0)).collect();
                fingerprint(&format!("{} top-n", top.strategy), expression_types(&top.group), value)
            }
            OperatorKind::Join(join) => {
                let key = expression_types(join.keys.iter().map(|key| &key.left));
                let sides = [0, 1].map(|side| format!("({})", input_types(side).join(", ")));
                fingerprint("interval join", key, sides.into())
            }
            OperatorKind::Aggregate(aggregate) => of_last_stage(aggregate),
            _ => unreachable!("no other operator is saved"),
        }
    }
}

/// The last stage saves only the states of the direct calls. The spread stages feed the others again.
fn of_last_stage(aggregate: &Aggregate) -> String {
    let kind = match aggregate.machine {
        AggregateMachine::Groups => "aggregate",
        AggregateMachine::FixedWindows(_) => "windowed aggregate",
        AggregateMachine::Sessions { .. } => "session aggregate",
    };
    let states = aggregate.direct_calls().iter().map(|&call| of_call(&aggregate.calls[call]));
    fingerprint(kind, expression_types(&aggregate.group), states.collect())
}

fn of_spread_stage(aggregate: &Aggregate, stage: &SpreadStage) -> String {
    let key = expression_types(&aggregate.group);
    let inputs = call_inputs(&aggregate.calls[stage.call]);
    match stage.machine {
        SpreadMachine::DistinctValues(_) => fingerprint("distinct values", [key, inputs].concat(), Vec::new()),
        SpreadMachine::LiveValues(order) => fingerprint(&format!("live values{}", direction(order)), key, inputs),
    }
}

fn of_call(call: &AggregateCall) -> String {
    let distinct = if call.distinct { "DISTINCT " } else { "" };
    format!("{} {}({distinct}{})", call.strategy, call.function.0, call_inputs(call).join(", "))
}

fn call_inputs(call: &AggregateCall) -> Vec<String> {
    call.inputs().iter().map(|(input, order)| ordered(input, *order)).collect()
}

/// A value that is packed as a sort key has other bytes in each order.
fn ordered(value: &Expr, order: Option<SortOrder>) -> String {
    format!("{}{}", value.data_type, order.map(direction).unwrap_or_default())
}

fn expression_types<'a>(expressions: impl IntoIterator<Item = &'a Expr>) -> Vec<String> {
    types(expressions.into_iter().map(|expr| expr.data_type.clone()))
}

fn types(types: impl IntoIterator<Item = DataType>) -> Vec<String> {
    types.into_iter().map(|data_type| data_type.to_string()).collect()
}

fn fingerprint(kind: &str, key: Vec<String>, value: Vec<String>) -> String {
    format!("{kind}, key ({}), value ({})", key.join(", "), value.join(", "))
}
