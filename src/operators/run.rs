//! The one timely operator that runs every stateful machine.

use std::cell::RefCell;
use std::mem::take;
use std::rc::Rc;

use timely::dataflow::Stream;
use timely::dataflow::channels::pact::{DistributorPact, Pipeline};
use timely::dataflow::operators::Operator;
use timely::order::Product;
use timely::progress::Timestamp;

use super::inbox::Inbox;
use super::pool::{Member, measure};
use super::routing::Router;
use super::{Collection, Context, Emitter, Machine, Meter, Protection, Update, WorkMeter, weight};
use crate::runtime::Step;

/// A machine that has been added to a dataflow.
pub(crate) struct Running<'scope, M, T> {
    pub(crate) output: Stream<'scope, Step, Vec<T>>,
    pub(crate) machine: Rc<RefCell<M>>,
    pub(crate) meter: Meter,
    pub(crate) work: WorkMeter,
}

impl Context {
    /// Runs a machine on every worker. Updates with the same `route` go to the same one. `finish` takes each container
    /// of output while it is still in the cache, and before more piles up behind it.
    pub(crate) fn run<'scope, M: Machine, T: 'static>(
        &self,
        name: &str,
        input: Collection<'scope, M::Input>,
        route: impl Fn(&M::Input) -> u64 + 'static,
        machine: M,
        mut finish: impl FnMut(Vec<Update<M::Output>>) -> Vec<T> + 'static,
    ) -> Running<'scope, M, T> {
        let machine = Rc::new(RefCell::new(machine));
        let meter = Meter::default();
        let work = WorkMeter::take();
        let mut protection = Protection::new();
        self.pool.add(Member {
            name: self.describe(name),
            holder: Rc::downgrade(&machine) as _,
            account: self.account.clone(),
            meter: meter.clone(),
            fuse: protection.fuse(),
        });

        // The emitter outlives timely's output handle, so its containers wait here until the handle is at hand.
        let outbox: Rc<RefCell<Vec<Vec<T>>>> = Rc::default();
        let mut emitter = Emitter::new(
            self.pool.may_spill().then(|| self.account.clone()),
            Box::new({
                let outbox = outbox.clone();
                let work = work.clone();
                move |updates| {
                    work.count(0, updates.iter().map(|(output, ..)| M::rows_out(output)).sum());
                    outbox.borrow_mut().push(finish(updates));
                }
            }),
        );

        let context = self.clone();
        let own_machine = machine.clone();
        let own_meter = meter.clone();
        let own_work = work.clone();
        let scope = input.scope();
        let route = Rc::new(route);
        let mut inbox = Inbox::<M>::new(self.clone(), route.clone(), protection.has_budget());
        let pact = DistributorPact(move |_| Router(move |input: &M::Input| route(input)));
        let output = input.inner.unary_frontier(pact, name, move |mut capability, info| {
            capability.downgrade(&context.rounds.end());
            let activator = scope.activator_for(info.address);
            move |(input, frontier), output| {
                let _stopwatch = own_work.start();
                input.for_each(|_, updates| {
                    let rows = updates.iter().map(|(input, ..)| M::rows_in(input)).sum();
                    own_work.count(rows, 0);
                    context.rounds.add_weight(|| weight(updates));
                    context.account.memory().add_flow(|| size_of_val(updates.as_slice()) + weight(updates));
                    inbox.add(take(updates), rows);
                });
                if protection.has_failed_before(capability.time() + 1) {
                    inbox.clear();
                }
                protection.hold(*capability.time(), || own_meter.get().bytes + inbox.bytes());

                // A round is due once no more of its updates can arrive.
                while let Some(round) = context.rounds.at(*capability.time())
                    && !frontier.less_than(&round.end)
                {
                    // The rounds since its last one may not have reached the dataflow.
                    capability.downgrade(&round.start.max(*capability.time()));
                    let is_finished = protection.run(round.end - 1, || {
                        let machine = &mut *own_machine.borrow_mut();
                        let is_finished = inbox.feed(machine, &round, &mut emitter);
                        emitter.flush(0);
                        measure(machine.size(), &context.account, &own_meter);
                        is_finished
                    });
                    context.pool.relieve(round.start);

                    let mut containers = outbox.take();
                    let filled = containers.iter_mut().filter(|items| !items.is_empty());
                    output.session(&capability).give_containers(filled);
                    protection.hold(round.start, || own_meter.get().bytes + inbox.bytes());
                    if is_finished == Some(false) {
                        // The operators downstream get their turn, and then this one goes on.
                        activator.activate();
                        return;
                    }
                    capability.downgrade(&round.end);
                }
            }
        });
        Running { output, machine, meter, work }
    }
}

/// A time of a dataflow, or of a recursion in one.
pub(crate) trait StepTime: Timestamp {
    fn step(&self) -> Step;
}

impl StepTime for Step {
    fn step(&self) -> Step {
        *self
    }
}

impl StepTime for Product<Step, u64> {
    fn step(&self) -> Step {
        self.outer
    }
}

/// Transforms a stream a container at a time, where timely's `map` would cut it into small ones.
pub(crate) fn map_containers<'scope, T: StepTime, A: 'static, B: 'static>(
    input: Stream<'scope, T, Vec<A>>,
    name: &str,
    logic: impl FnMut(Vec<A>) -> Vec<B> + 'static,
) -> Stream<'scope, T, Vec<B>> {
    // Boxed, so that timely's operator is compiled once for each pair of types and not for each closure.
    fn build<'scope, T: StepTime, A: 'static, B: 'static>(
        input: Stream<'scope, T, Vec<A>>,
        name: &str,
        mut logic: Box<dyn FnMut(Vec<A>) -> Vec<B>>,
    ) -> Stream<'scope, T, Vec<B>> {
        input.unary(Pipeline, name, |_, _| {
            let protection = Protection::new();
            let work = WorkMeter::current();
            move |input, output| {
                input.for_each(|capability, items| {
                    let _stopwatch = work.start();
                    let step = capability.stamp().iter().map(T::step).min().unwrap_or_default();
                    let items = take(items);
                    let mut mapped = protection.run(step, || logic(items)).unwrap_or_default();
                    if !mapped.is_empty() {
                        output.session(&capability).give_container(&mut mapped);
                    }
                });
            }
        })
    }
    build(input, name, Box::new(logic))
}
