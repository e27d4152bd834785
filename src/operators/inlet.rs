//! The way into a dataflow.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use timely::dataflow::Stream;
use timely::dataflow::operators::generic::operator::source;
use timely::scheduling::Activator;

use super::Scope;
use crate::runtime::Step;

/// Where data enters a dataflow, from the driver or from another dataflow on the same worker.
///
/// Unlike timely's input handle, it takes data for a later round while an earlier one is still open.
pub(crate) struct Inlet<D> {
    queue: Rc<RefCell<Queue<D>>>,
    frontier: Rc<Cell<Step>>,
    activator: Activator,
}

struct Queue<D> {
    containers: Vec<(Step, Vec<D>)>,
    /// One for each branch.
    frontiers: Vec<Weak<Cell<Step>>>,
}

impl<D: 'static> Inlet<D> {
    /// An inlet whose first round begins at `start`.
    pub(crate) fn new<'scope>(scope: Scope<'scope>, start: Step) -> (Self, Stream<'scope, Step, Vec<D>>) {
        let frontier = Rc::new(Cell::new(start));
        let queue = Rc::new(RefCell::new(Queue { containers: Vec::new(), frontiers: vec![Rc::downgrade(&frontier)] }));
        let shared = queue.clone();
        let mut activator = None;
        let stream = source(scope, "Inlet", |mut capability, info| {
            activator = Some(scope.activator_for(info.address));
            move |output| {
                let queue = &mut *shared.borrow_mut();
                for (round_start, mut container) in queue.containers.drain(..) {
                    output.session(&capability.delayed(&round_start)).give_container(&mut container);
                }
                // A branch that has been dropped holds nothing back.
                queue.frontiers.retain(|frontier| frontier.strong_count() > 0);
                let branches = queue.frontiers.iter().filter_map(Weak::upgrade);
                if let Some(frontier) = branches.map(|frontier| frontier.get()).min() {
                    capability.downgrade(&frontier);
                }
            }
        });
        let activator = activator.expect("timely builds an operator at once");
        (Self { queue, frontier, activator }, stream)
    }

    /// Another way into the same stream, which then waits for both.
    pub(crate) fn branch(&self) -> Self {
        let frontier = Rc::new(Cell::new(self.frontier.get()));
        self.queue.borrow_mut().frontiers.push(Rc::downgrade(&frontier));
        Self { queue: self.queue.clone(), frontier, activator: self.activator.clone() }
    }

    /// Sends data for the round that begins at `round_start`.
    pub(crate) fn send(&self, round_start: Step, container: Vec<D>) {
        if !container.is_empty() {
            self.queue.borrow_mut().containers.push((round_start, container));
            self.activator.activate();
        }
    }

    /// Promises that nothing more comes this way before `frontier`.
    pub(crate) fn advance(&self, frontier: Step) {
        if frontier > self.frontier.get() {
            self.frontier.set(frontier);
            self.activator.activate();
        }
    }
}
