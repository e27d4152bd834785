//! The aggregates of a plan, each with how it is kept.

use super::columns::Columns;
use super::outline::outline;
use crate::Result;
use crate::expr::Strategy;
use crate::plan::physical::{Operator, OperatorKind};
use crate::plan::{OverCall, PhysicalPlan, Relations};

/// An aggregate's call, or a top-N.
pub(crate) struct KeptAggregate {
    pub(crate) call: String,
    pub(crate) strategy: Strategy,
    /// What takes back rows of its input.
    pub(crate) retracted_by: Option<String>,
}

pub(crate) fn aggregates_of(plan: &PhysicalPlan, relations: &dyn Relations) -> Result<Vec<KeptAggregate>> {
    Ok(outline(plan, relations)?.into_iter().flat_map(|item| item.aggregates).collect())
}

pub(super) fn of_operator(operator: &Operator, columns: &Columns) -> Vec<KeptAggregate> {
    let retracted_by = &operator.input_properties.retracted_by;
    let kept = |call: &str, strategy| KeptAggregate {
        call: without_echo(call).to_owned(),
        strategy,
        retracted_by: retracted_by.clone(),
    };
    let last = |calls: usize| &columns.definitions[columns.definitions.len() - calls..];
    match &operator.kind {
        OperatorKind::Aggregate(aggregate) => {
            let calls = aggregate.calls.iter().zip(last(aggregate.calls.len()));
            calls.map(|(call, text)| kept(text, call.strategy)).collect()
        }
        OperatorKind::Over(over) => {
            let of_call = |(call, text): (&OverCall, &String)| match call {
                OverCall::Aggregate { call, .. } => Some(kept(text, call.strategy)),
                _ => None,
            };
            over.calls.iter().zip(last(over.calls.len())).filter_map(of_call).collect()
        }
        OperatorKind::TopN(top) => vec![kept("top-N", top.strategy)],
        _ => Vec::new(),
    }
}

/// A column with no alias is named after its call.
fn without_echo(definition: &str) -> &str {
    match definition.split_once(" AS ") {
        Some((call, name)) if call.eq_ignore_ascii_case(name) => call,
        _ => definition,
    }
}
