//! `WITH RECURSIVE`. Inside it, rows stay packed between differential's operators.

use differential_dataflow::AsCollection;
use timely::order::Product;

use super::builder::Builder;
use super::chunk::{pack_with, unpacker};
use super::join::wanted;
use super::{Chunk, Chunks};
use crate::operators::join::Joined;
use crate::operators::{Iteration, MAX_ITERATIONS, Update, enter, iterate, map_containers};
use crate::plan::{Join, Node, Plan};
use crate::runtime::{Diff, Step};
use crate::value::Row;

/// What a recursive step reads.
struct Inputs<'a, 'inner> {
    so_far: Iteration<'inner, Row>,
    constants: Vec<(&'a Plan, Iteration<'inner, Row>)>,
}

impl<'scope, 'plan> Builder<'scope, 'plan> {
    pub(super) fn recursive(&mut self, plan: &'plan Plan) -> Chunks<'scope> {
        let Node::Recursive { id, base, step, all } = &*plan.node else { unreachable!("the caller has matched this") };
        let base = pack_with(self.table(base), Chunk::pack);
        let constants = constant_parts(step, *id).into_iter();
        let constants: Vec<_> = constants.map(|plan| (plan, pack_with(self.table(plan), Chunk::pack))).collect();

        let (reporter, types) = (self.reporter(&plan.columns), plan.types());
        let unsettled = move |row: &Row, step, diff: Diff| {
            let message = format!(
                "the recursion does not settle within the limit of {MAX_ITERATIONS} rounds: \
                 bound it with WHERE, or use UNION in place of UNION ALL if the data has cycles"
            );
            reporter.failure(message, &row.values(&types), step, diff.signum());
        };
        let context = self.context_of(plan);
        let result = iterate(
            &context,
            base,
            *all,
            |so_far| {
                let entered = constants.into_iter().map(|(plan, rows)| (plan, enter(&context, rows, so_far.scope())));
                self.recursive_step(step, &Inputs { constants: entered.collect(), so_far })
            },
            unsettled,
        );
        map_containers(result.inner, "Unpack", unpacker(plan.types()))
    }

    fn recursive_step<'inner>(&self, plan: &Plan, inputs: &Inputs<'_, 'inner>) -> Iteration<'inner, Row> {
        if let Some((_, rows)) = inputs.constants.iter().find(|(constant, _)| std::ptr::eq(*constant, plan)) {
            return rows.clone();
        }
        match &*plan.node {
            Node::RecursiveRows { .. } => inputs.so_far.clone(),
            Node::Project { input, .. } | Node::Filter { input, .. } | Node::Explode { input, .. } => {
                let (types, mut transform) = (input.types(), self.stateless(plan));
                map_rounds(self.recursive_step(input, inputs), move |rows| {
                    packed(transform(Chunk::unpack(&types, &rows)))
                })
            }
            Node::Union { inputs: parts } => {
                let parts = parts.iter().map(|part| self.recursive_step(part, inputs));
                differential_dataflow::collection::concatenate(inputs.so_far.scope(), parts)
            }
            Node::Distinct { input } => self.recursive_step(input, inputs).distinct_core(),
            Node::Join(join) => self.recursive_join(plan, join, inputs),
            _ => unreachable!("the planner refuses other nodes in a recursive step"),
        }
    }

    fn recursive_join<'inner>(&self, plan: &Plan, join: &Join, inputs: &Inputs<'_, 'inner>) -> Iteration<'inner, Row> {
        let [lefts, rights] = [(false, &join.left), (true, &join.right)].map(|(is_right, side)| {
            let (types, packer) = (side.types(), self.packer(join, is_right));
            map_rounds(self.recursive_step(side, inputs), move |rows| {
                packer.pack(&Chunk::unpack(&types, &rows), None, |value, _, _| value)
            })
        });
        let (wanted, mut results) = (wanted(join.kind), Vec::new());
        if wanted.pairs {
            results.push(
                lefts.clone().join_map(rights.clone(), |key, left, right| {
                    (key.clone(), Joined::Pair(left.clone(), right.clone()))
                }),
            );
        }
        if wanted.left_alone || wanted.left_matched {
            let matched = lefts.clone().semijoin(rights.map(|(key, _)| key).distinct_core::<Diff>());
            if wanted.left_alone {
                results.push(lefts.concat(matched.clone().negate()).map(|(key, left)| (key, Joined::LeftAlone(left))));
            }
            if wanted.left_matched {
                results.push(matched.map(|(key, left)| (key, Joined::LeftMatched(left))));
            }
        }
        let mut unpack = self.result_reader(plan, join);
        map_rounds(differential_dataflow::collection::concatenate(inputs.so_far.scope(), results), move |rows| {
            packed(unpack(rows))
        })
    }
}

/// The largest parts of a recursive step that do not read the recursion's own rows.
fn constant_parts(step: &Plan, id: u32) -> Vec<&Plan> {
    if step.descendants().any(|plan| *plan.node == Node::RecursiveRows { id }) {
        step.inputs().into_iter().flat_map(|input| constant_parts(input, id)).collect()
    } else {
        vec![step]
    }
}

fn packed(chunks: Vec<Chunk>) -> Vec<Update<Row>> {
    chunks.iter().flat_map(Chunk::pack).collect()
}

/// Applies a transformation that knows only steps to the updates of each round of the recursion.
fn map_rounds<'inner, A: Clone + 'static, B: Clone + 'static>(
    input: Iteration<'inner, A>,
    transform: impl FnMut(Vec<Update<A>>) -> Vec<Update<B>> + 'static,
) -> Iteration<'inner, B> {
    let mut transform: Box<dyn FnMut(_) -> Vec<Update<B>>> = Box::new(transform);
    let map = move |mut updates: Vec<(A, Product<Step, u64>, Diff)>| {
        updates.sort_by_key(|update| update.1.inner);
        let mut mapped = Vec::new();
        for same_round in updates.chunk_by(|a, b| a.1.inner == b.1.inner) {
            let round = same_round[0].1.inner;
            let outputs =
                transform(same_round.iter().map(|(data, time, diff)| (data.clone(), time.outer, *diff)).collect());
            mapped.extend(outputs.into_iter().map(|(data, step, diff)| (data, Product::new(step, round), diff)));
        }
        mapped
    };
    map_containers(input.inner, "Map", map).as_collection()
}
