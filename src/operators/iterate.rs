//! Recursion, on differential's own operators.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;

use differential_dataflow::operators::iterate::Variable;
use differential_dataflow::{AsCollection, VecCollection};
use timely::dataflow::Scope;
use timely::order::Product;

use super::pool::{Holder, Member};
use super::state::heap_bytes;
use super::{
    Collection, Context, Data, Emitter, Machine, Meter, Moment, Protection, Size, Updates, by_value, consolidate,
    map_containers,
};
use crate::error::{Error, ErrorKind};
use crate::runtime::{Diff, Step, abort};

/// A recursion that has not settled after this many iterations is cut off.
pub(crate) const MAX_ITERATIONS: u64 = 10_000;

/// A recursion that keeps duplicates is cut off before their number can overflow.
pub(crate) const MAX_COPIES: Diff = 1 << 40;

/// One whose rows keep multiplying would fill the memory long before that. It is stopped once an iteration adds this
/// many on one worker. Without duplicates it may yet run out of new rows, so it gets further.
const RUNAWAY_ROWS: usize = 1 << 19;
const RUNAWAY_DISTINCT_ROWS: usize = 1 << 23;

/// Rows keep multiplying if they have more than doubled in this many iterations, twice running.
const DOUBLING_ITERATIONS: usize = 6;

/// A collection inside a recursion, where time is a step and an iteration.
pub(crate) type Iteration<'scope, D> = VecCollection<'scope, Product<Step, u64>, D, Diff>;

/// The least collection that holds `base` and what `derive` makes of it.
/// Changes past the limits go to `unsettled` instead. What it keeps is added to the `meter`.
pub(crate) fn iterate<'scope, D: Data>(
    context: &Context,
    base: Collection<'scope, D>,
    keep_duplicates: bool,
    meter: &Meter,
    derive: impl for<'inner> FnOnce(Iteration<'inner, D>) -> Iteration<'inner, D>,
    mut unsettled: impl FnMut(&D, Step, Diff) + 'static,
) -> Collection<'scope, D> {
    let outer = base.scope();
    let result = outer.iterative::<u64, _, _>(|inner| {
        let (variable, so_far) = Variable::new(inner, Product::new(0, 1));
        let all = derive(so_far).concat(enter(context, base, inner));
        let next = if keep_duplicates { all.consolidate() } else { weighed(context, all, meter).distinct_core() };
        let next = weighed(context, next, meter);
        let limit = if keep_duplicates { RUNAWAY_ROWS } else { RUNAWAY_DISTINCT_ROWS };
        let mut growth = Growth::default();
        let rounds = context.rounds.clone();
        let next = map_containers(next.inner, "Limit", move |mut updates: Vec<(D, Product<Step, u64>, Diff)>| {
            growth.begin(rounds.oldest().map_or(0, |round| round.start));
            for (_, time, _) in &updates {
                growth.count(time.inner as usize, limit);
            }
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

/// Adds to a meter the rows that one of differential's operators is about to keep. That can only be an estimate.
///
/// They cannot spill, so the dataflow fails if they are too many.
pub(crate) fn weighed<'inner, D: Data>(
    context: &Context,
    rows: Iteration<'inner, D>,
    meter: &Meter,
) -> Iteration<'inner, D> {
    let meter = meter.clone();
    let mut protection = Protection::new();
    let context = context.for_another();
    let kept = Rc::new(RefCell::new(Kept(Size::default())));
    context.pool.add(Member {
        name: context.describe("recursion"),
        holder: Rc::downgrade(&kept) as _,
        account: context.account.clone(),
        meter: Meter::default(),
        fuse: protection.fuse(),
    });
    let weigh = move |updates: Vec<(D, Product<Step, u64>, Diff)>| {
        let mut held = kept.borrow().0;
        let mut total = meter.get();
        total -= held;
        for update @ (row, _, diff) in &updates {
            let sign = diff.signum() as isize;
            let bytes = size_of_val(update) + heap_bytes(row);
            held.rows = held.rows.saturating_add_signed(sign);
            held.bytes = held.bytes.saturating_add_signed(sign * bytes as isize);
        }
        total += held;
        meter.set(total);
        kept.replace(Kept(held));
        context.account.hold(held.bytes);
        if let Some((_, time, _)) = updates.first() {
            protection.hold(time.outer, || held.bytes);
            context.pool.relieve(time.outer);
        }
        updates
    };
    map_containers(rows.inner, "Weigh", weigh).as_collection()
}

struct Kept(Size);

impl Holder for Kept {
    fn size(&self) -> Size {
        self.0
    }
}

/// How many changes each iteration has made in the worker's oldest unsettled round.
#[derive(Default)]
struct Growth {
    round_start: Step,
    changes: Vec<usize>,
}

impl Growth {
    /// Starts again from zero if the round is a new one.
    fn begin(&mut self, round_start: Step) {
        if round_start != self.round_start {
            *self = Self { round_start, changes: Vec::new() };
        }
    }

    /// Counts one change, and aborts the dataflow if the recursion is running away.
    fn count(&mut self, iteration: usize, limit: usize) {
        if self.changes.len() <= iteration {
            self.changes.resize(iteration + 1, 0);
        }
        self.changes[iteration] += 1;
        if self.changes[iteration] > limit && self.keeps_multiplying(iteration) {
            let message = format!(
                "the recursion does not settle: its rows keep multiplying, \
                 past the limit of {limit} in iteration {iteration}"
            );
            let hint = "bound its depth, or stop it at rows that a path has visited";
            abort(Error::new(ErrorKind::Limit, message).with_hint(hint));
        }
    }

    fn keeps_multiplying(&self, iteration: usize) -> bool {
        let Some(first) = iteration.checked_sub(2 * DOUBLING_ITERATIONS) else { return false };
        let middle = first + DOUBLING_ITERATIONS;
        self.changes[middle] > 2 * self.changes[first] && self.changes[iteration] > 2 * self.changes[middle]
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
pub(crate) fn align<'scope, D: Data>(context: &Context, input: Collection<'scope, D>) -> Collection<'scope, D> {
    let running =
        context.for_another().run("Consolidate", input, by_value, Consolidate(PhantomData), |updates| updates);
    running.output.as_collection()
}

struct Consolidate<D>(PhantomData<D>);

impl<D: Data> Machine for Consolidate<D> {
    type Input = D;
    type Output = D;

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<D>, output: &mut Emitter<D>) {
        let mut updates = updates.map(|(row, step, diff)| ((row, step), diff)).collect();
        consolidate(&mut updates);
        for ((row, step), diff) in updates {
            output.emit(row, step, diff);
        }
    }

    fn size(&self) -> Size {
        Size::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::panic_error;

    /// The error, if a recursion whose iterations make these many changes is stopped.
    fn stopped(changes_in: fn(usize) -> usize) -> Option<Error> {
        let run = || {
            let mut growth = Growth::default();
            for iteration in 0..16 {
                for _ in 0..changes_in(iteration) {
                    growth.count(iteration, 1000);
                }
            }
        };
        std::panic::catch_unwind(run).err().map(|panic| panic_error(&*panic))
    }

    #[test]
    fn only_rows_that_keep_multiplying_are_stopped() {
        assert!(stopped(|iteration| 1 << iteration).is_some_and(|error| error.kind() == ErrorKind::Limit));
        assert_eq!(stopped(|_| 5000), None);
        assert_eq!(stopped(|iteration| if iteration < 15 { 10 } else { 5000 }), None);
    }
}
