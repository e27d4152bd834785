//! Builds each operator of a physical plan, in the plan's order.

use timely::dataflow::operators::Concatenate;

use super::builder::Builder;
use super::chunk::{Chunks, map_chunks};
use super::{
    aggregate, changelog, join, keyed, multiset, over, recursion, set, stateless, temporal, top, unique, windows,
};
use crate::plan::physical::{Operator, OperatorKind};
use crate::value::Batch;

/// The rows that the plan gives. A source's plan starts from its `records`.
pub(super) fn render<'scope>(builder: &mut Builder<'scope, '_>, records: Option<&Chunks<'scope>>) -> Chunks<'scope> {
    let plan = builder.plan;
    let mut rendered: Vec<Option<Chunks<'scope>>> = Vec::with_capacity(plan.operators.len());
    for operator in &plan.operators {
        let chunks = match operator.kind {
            // These are built with their recursion, in a scope of its own.
            _ if operator.is_iterated => None,
            OperatorKind::Records { .. } => records.cloned(),
            _ => Some(render_operator(builder, operator, &rendered)),
        };
        rendered.push(chunks);
    }
    rendered.pop().flatten().expect("a plan ends in its output")
}

fn render_operator<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    rendered: &[Option<Chunks<'scope>>],
) -> Chunks<'scope> {
    let chunks_of = |id: usize| rendered[id].clone().expect("an input stands before its reader");
    let input = |index: usize| chunks_of(operator.inputs[index]);
    match &operator.kind {
        OperatorKind::Upsert { layout, version } => keyed::render(builder, operator, layout, *version, input(0)),
        OperatorKind::CountCopies { layout } => multiset::render(builder, operator, layout, input(0)),
        OperatorKind::Unique { constraints } => unique::render(builder, operator, constraints, input(0)),
        OperatorKind::Read { relation, columns } => {
            let columns = columns.clone();
            let all = builder.import(*relation, operator.by_step);
            map_chunks(all, "Read", move |chunk| vec![chunk.with(chunk.batch.select(columns.iter().copied()))])
        }
        OperatorKind::Values { rows } => builder.constant(Batch::from_values(&operator.types(), rows)),
        OperatorKind::Project { .. } => builder.map("project", input(0), stateless::transform(builder, operator)),
        OperatorKind::Filter { .. } => builder.map("filter", input(0), stateless::transform(builder, operator)),
        OperatorKind::Sift { .. } => builder.map("sift", input(0), stateless::transform(builder, operator)),
        OperatorKind::Explode { .. } => builder.map("explode", input(0), stateless::transform(builder, operator)),
        OperatorKind::Clock(test) => temporal::render(builder, operator, test, input(0)),
        OperatorKind::Union => builder.scope.concatenate((0..operator.inputs.len()).map(input)),
        OperatorKind::Collect => input(0),
        OperatorKind::History => set::history(builder, operator, input(0)),
        OperatorKind::Changelog { key, time } => changelog::render(builder, operator, key, time, input(0)),
        OperatorKind::Distinct => set::distinct(builder, operator, input(0)),
        OperatorKind::SetOperation { operator: set_operator, all } => {
            set::set_operation(builder, operator, *set_operator, *all, [input(0), input(1)])
        }
        OperatorKind::Join(join) => join::render(builder, operator, join, [input(0), input(1)]),
        OperatorKind::AssignWindows { time, window } => windows::assign(builder, operator, time, window, input(0)),
        OperatorKind::Aggregate(aggregate) => aggregate::render(builder, operator, aggregate, input(0)),
        OperatorKind::TopN(top) => top::render(builder, operator, top, input(0)),
        OperatorKind::Over(over) => over::render(builder, operator, over, input(0)),
        OperatorKind::Recursive { all } => recursion::render(builder, operator, *all, &chunks_of),
        OperatorKind::Records { .. } | OperatorKind::RowsSoFar => unreachable!("the caller provides these rows"),
    }
}
