//! `WITH RECURSIVE`. Inside it, rows stay packed between differential's operators.

use differential_dataflow::AsCollection;
use differential_dataflow::collection::concatenate;
use timely::order::Product;

use super::builder::Builder;
use super::chunk::{Chunk, Chunks, pack_with, unpacker};
use super::join_parts::JoinParts;
use super::join_side::Hand;
use super::stateless;
use crate::operators::join::Joined;
use crate::operators::{
    Collection, Context, Iteration, MAX_ITERATIONS, Meter, Update, enter, iterate, map_containers, weighed,
};
use crate::plan::physical::{Join, Operator, OperatorId, OperatorKind};
use crate::runtime::{Diff, Step};
use crate::value::Row;

/// `chunks_of` gives the rows of any operator outside the recursion.
pub(super) fn render<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    keeps_duplicates: bool,
    chunks_of: &dyn Fn(OperatorId) -> Chunks<'scope>,
) -> Chunks<'scope> {
    let meter = builder.meter("recursion");
    let packed_rows = |id| pack_with(chunks_of(id), Chunk::pack);
    let reporter = builder.reporter(operator.columns.clone());
    let unsettled = move |row: &Row, step, diff: Diff| {
        let message = format!(
            "the recursion does not settle within the limit of {MAX_ITERATIONS} iterations: \
             bound it with WHERE, or use UNION in place of UNION ALL if the data has cycles"
        );
        reporter.failure(message, &reporter.values_of(row), step, diff.signum());
    };

    let context = builder.context_of(operator);
    let (base, step) = (operator.inputs[0], operator.inputs[1]);
    let result = iterate(
        &context,
        packed_rows(base),
        keeps_duplicates,
        &meter,
        |so_far| {
            RecursiveStep { builder, context: &context, meter: &meter, outside: &packed_rows, so_far }.render(step)
        },
        unsettled,
    );
    map_containers(result.inner, "Unpack", unpacker(operator.types()))
}

/// The step of a recursion while it is being built.
struct RecursiveStep<'a, 'scope, 'plan, 'inner> {
    builder: &'a Builder<'scope, 'plan>,
    context: &'a Context,
    meter: &'a Meter,
    outside: &'a dyn Fn(OperatorId) -> Collection<'scope, Row>,
    so_far: Iteration<'inner, Row>,
}

impl<'inner> RecursiveStep<'_, '_, '_, 'inner> {
    fn render(&self, id: OperatorId) -> Iteration<'inner, Row> {
        let operator = &self.builder.plan.operators[id];
        if !operator.is_iterated {
            return enter(self.context, (self.outside)(id), self.so_far.scope());
        }
        match &operator.kind {
            OperatorKind::RowsSoFar => self.so_far.clone(),
            OperatorKind::Union => {
                concatenate(self.so_far.scope(), operator.inputs.iter().map(|&input| self.render(input)))
            }
            OperatorKind::Distinct => {
                weighed(self.context, self.render(operator.inputs[0]), self.meter).distinct_core()
            }
            OperatorKind::Join(join) => self.join(operator, join),
            _ => {
                let types = self.builder.plan.input(operator, 0).types();
                let mut transform = stateless::transform(self.builder, operator);
                let input = self.render(operator.inputs[0]);
                map_iterations(input, move |rows| packed(transform(Chunk::unpack(&types, &rows))))
            }
        }
    }

    fn join(&self, operator: &Operator, join: &Join) -> Iteration<'inner, Row> {
        let parts = JoinParts { builder: self.builder, operator, join };
        let [lefts, rights] = Hand::BOTH.map(|hand| {
            let types = self.builder.plan.input(operator, hand as usize).types();
            let packer = parts.packer(hand);
            let rows = self.render(operator.inputs[hand as usize]);
            let pack = move |rows: Vec<_>| packer.pack(&Chunk::unpack(&types, &rows), &[], |value, _, _| value);
            weighed(self.context, map_iterations(rows, pack), self.meter)
        });

        let wanted = parts.wanted();
        let mut results = Vec::new();
        if wanted.pairs {
            let pair = |key: &Row, left: &Row, right: &Row| (key.clone(), Joined::Pair(left.clone(), right.clone()));
            results.push(lefts.clone().join_map(rights.clone(), pair));
        }
        if wanted.left_alone || wanted.left_matched {
            let right_keys = rights.map(|(key, _)| key).distinct_core::<Diff>();
            let matched = lefts.clone().semijoin(right_keys);
            if wanted.left_alone {
                let alone = lefts.concat(matched.clone().negate());
                results.push(alone.map(|(key, left)| (key, Joined::LeftAlone(left))));
            }
            if wanted.left_matched {
                results.push(matched.map(|(key, left)| (key, Joined::LeftMatched(left))));
            }
        }

        let mut unpack = parts.result_unpacker();
        map_iterations(concatenate(self.so_far.scope(), results), move |rows| packed(unpack(rows)))
    }
}

fn packed(chunks: Vec<Chunk>) -> Vec<Update<Row>> {
    chunks.iter().flat_map(Chunk::pack).collect()
}

/// Applies a transformation that knows only steps to the updates of each iteration.
fn map_iterations<'inner, A: Clone + 'static, B: Clone + 'static>(
    input: Iteration<'inner, A>,
    transform: impl FnMut(Vec<Update<A>>) -> Vec<Update<B>> + 'static,
) -> Iteration<'inner, B> {
    // Boxed, so that timely's operator is compiled once for each type of data, and not for each closure.
    let mut transform: Box<dyn FnMut(_) -> Vec<Update<B>>> = Box::new(transform);
    let map = move |mut updates: Vec<(A, Product<Step, u64>, Diff)>| {
        updates.sort_by_key(|(_, time, _)| time.inner);
        let mut mapped = Vec::new();
        for of_iteration in updates.chunk_by(|(_, a, _), (_, b, _)| a.inner == b.inner) {
            let iteration = of_iteration[0].1.inner;
            let inputs = of_iteration.iter().map(|(data, time, diff)| (data.clone(), time.outer, *diff));
            for (data, step, diff) in transform(inputs.collect()) {
                mapped.push((data, Product::new(step, iteration), diff));
            }
        }
        mapped
    };
    map_containers(input.inner, "Map", map).as_collection()
}
