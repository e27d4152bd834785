//! Recursion, on differential's own operators.

use std::mem::take;

use differential_dataflow::consolidation::consolidate_updates;
use differential_dataflow::operators::iterate::Variable;
use differential_dataflow::{AsCollection, VecCollection};
use timely::dataflow::Scope;
use timely::order::Product;

use super::{Collection, Context, Data, Emitter, Machine, Moment, Size, Updates, by_value, map_containers};
use crate::error::{Error, ErrorKind};
use crate::runtime::{Diff, Step, abort};

/// A recursion that has not settled after this many rounds is cut off.
pub(crate) const MAX_ITERATIONS: u64 = 10_000;

/// A recursion that keeps duplicates is cut off before their number can overflow.
const MAX_COPIES: Diff = 1 << 40;

/// One whose rows keep multiplying would fill the memory long before that. It is stopped once a round adds this many
/// on one worker. Without duplicates it may yet run out of new rows, so it gets further.
const RUNAWAY_ROWS: usize = 1 << 19;
const RUNAWAY_DISTINCT_ROWS: usize = 1 << 23;

/// Rows keep multiplying if they have more than doubled in this many rounds, twice running.
const DOUBLING_ROUNDS: usize = 6;

/// A collection inside a recursion, where time is a step and a round.
pub(crate) type Iteration<'scope, D> = VecCollection<'scope, Product<Step, u64>, D, Diff>;

/// The least collection that holds `base` and what `derive` makes of it.
/// Changes past the limits go to `unsettled` instead.
pub(crate) fn iterate<'scope, D: Data>(
    context: &Context,
    base: Collection<'scope, D>,
    keep_duplicates: bool,
    derive: impl for<'inner> FnOnce(Iteration<'inner, D>) -> Iteration<'inner, D>,
    mut unsettled: impl FnMut(&D, Step, Diff) + 'static,
) -> Collection<'scope, D> {
    let outer = base.scope();
    let result = outer.iterative::<u64, _, _>(|inner| {
        let (variable, so_far) = Variable::new(inner, Product::new(0, 1));
        let all = derive(so_far).concat(enter(context, base, inner));
        let next = if keep_duplicates { all.consolidate() } else { all.distinct_core() };
        let limit = if keep_duplicates { RUNAWAY_ROWS } else { RUNAWAY_DISTINCT_ROWS };
        let (mut growth, rounds) = (Growth::default(), context.rounds.clone());
        let next = map_containers(next.inner, "Limit", move |mut updates: Vec<(D, Product<Step, u64>, Diff)>| {
            growth.begin(rounds.oldest().map_or(0, |round| round.start));
            updates.iter().for_each(|update| growth.count(update.1.inner as usize, limit));
            updates.retain(|(row, time, diff)| {
                let within_limits = time.inner < MAX_ITERATIONS && diff.abs() < MAX_COPIES;
                if !within_limits {
                    unsettled(row, time.outer, *diff);
                }
                within_limits
            });
            updates
        });
        variable.set(next.clone().as_collection());
        next.as_collection().leave(outer)
    });
    align(context, result)
}

/// How many changes each round of a recursion has made, since the worker last settled its input.
#[derive(Default)]
struct Growth {
    since: Step,
    changes: Vec<usize>,
}

impl Growth {
    fn begin(&mut self, since: Step) {
        if since != self.since {
            *self = Self { since, changes: Vec::new() };
        }
    }

    fn count(&mut self, round: usize, limit: usize) {
        self.changes.resize(self.changes.len().max(round + 1), 0);
        self.changes[round] += 1;
        let has_multiplied = |span: usize| {
            let ago = |spans: usize| Some(self.changes[round.checked_sub(spans * DOUBLING_ROUNDS)?]);
            ago(span).zip(ago(span + 1)).is_some_and(|(later, earlier)| later > 2 * earlier)
        };
        if self.changes[round] > limit && has_multiplied(0) && has_multiplied(1) {
            let message = format!(
                "the recursion does not settle: its rows keep multiplying, past the limit of {limit} in round {round}"
            );
            abort(
                Error::new(ErrorKind::Limit, message)
                    .with_hint("bound its depth, or stop it at rows that a path has visited"),
            );
        }
    }
}

/// Brings a collection into a recursion.
pub(crate) fn enter<'inner, D: Data>(
    context: &Context,
    input: Collection<'_, D>,
    inner: Scope<'inner, Product<Step, u64>>,
) -> Iteration<'inner, D> {
    align(context, input).enter(inner)
}

/// Consolidates at the context's grain, and sends each round's updates under that round's own timestamp.
fn align<'scope, D: Data>(context: &Context, input: Collection<'scope, D>) -> Collection<'scope, D> {
    context
        .run("Consolidate", input, by_value, Consolidate(std::marker::PhantomData), |updates| updates)
        .output
        .as_collection()
}

struct Consolidate<D>(std::marker::PhantomData<D>);

impl<D: Data> Machine for Consolidate<D> {
    type Input = D;
    type Output = D;

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<D>, output: &mut Emitter<D>) {
        let mut updates = take(updates).collect();
        consolidate_updates(&mut updates);
        updates.into_iter().for_each(|(row, step, diff)| output.emit(row, step, diff));
    }

    fn size(&self) -> Size {
        Size::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::panic_error;

    /// The error, if a recursion whose rounds make these many changes is stopped.
    fn stopped(changes_in: fn(usize) -> usize) -> Option<Error> {
        let run = || {
            let mut growth = Growth::default();
            (0..16).for_each(|round| (0..changes_in(round)).for_each(|_| growth.count(round, 1000)));
        };
        std::panic::catch_unwind(run).err().map(|panic| panic_error(&*panic))
    }

    #[test]
    fn only_rows_that_keep_multiplying_are_stopped() {
        assert!(stopped(|round| 1 << round).is_some_and(|error| error.kind() == ErrorKind::Limit));
        assert_eq!(stopped(|_| 5000), None);
        assert_eq!(stopped(|round| if round < 15 { 10 } else { 5000 }), None);
    }
}
