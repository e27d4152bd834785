//! A view on a worker of its own, which is the calling thread. It is how a push query runs.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use timely::WorkerConfig;
use timely::communication::allocator::{Allocator, Thread};
use timely::worker::Worker;

use super::builder::{Builder, Handles};
use super::chunk::Chunk;
use super::commits::{OpenCommit, SettledCommit};
use super::dataflow::render;
use super::outlet::Outlet;
use super::protocol::{Order, Watch};
use crate::Result;
use crate::expr::Functions;
use crate::operators::{Context, Fuse, Grain, Pool, Rounds, Update};
use crate::plan::{PhysicalPlan, Relation, RelationId};
use crate::runtime::{Round, Step};
use crate::spill::Memory;
use crate::value::{Batch, Row};

pub(crate) struct Standalone {
    worker: Worker,
    rounds: Rounds,
    handles: Handles,
    outlet: Rc<RefCell<Outlet>>,
    order: Order,
    fuse: Fuse,
    open: OpenCommit,
}

impl Standalone {
    /// Its first round starts at `start`. It gives every step's changes.
    pub(crate) fn new(
        view: &Relation,
        plan: &PhysicalPlan,
        functions: &Functions,
        fuse: Fuse,
        start: Step,
        memory: &Memory,
    ) -> Self {
        let mut worker = Worker::new(WorkerConfig::default(), Allocator::Thread(Thread::default()), None);
        let rounds = Rounds::starting_at(start);
        let pool = Pool::new(memory);
        let context = Context::new(&rounds, Grain::steps(), &pool, None);
        let (outlet, handles) = fuse.protect(|| {
            worker.dataflow(|scope| {
                let mut builder = Builder::new(scope, context.clone(), plan, functions, Some(&view.name));
                let rows = render(&mut builder, None);
                (Outlet::new(rows, view.visible, view.is_stream(), context), builder.finish())
            })
        });
        outlet.borrow_mut().watch = Watch::Steps;
        let order = if view.is_stream() { Order::Events } else { Order::ByStep };
        Self { worker, rounds, handles, outlet, order, fuse, open: OpenCommit::new(pool.new_account()) }
    }

    /// Begins the next round, unless it has. It is then sent its updates.
    pub(crate) fn begin(&self, round: &Arc<Round>) {
        if self.rounds.oldest().is_none() {
            self.rounds.begin(round.clone());
        }
    }

    /// Gives it some updates of a relation, whose rows `batch` has with all their columns.
    pub(crate) fn send(&mut self, round: &Round, relation: RelationId, batch: Batch, updates: &[Update<Row>]) {
        if let Some(import) = self.handles.imports.iter().find(|import| import.relation == relation) {
            import.inlet.send(round.start, vec![Chunk::of_updates(batch, updates)]);
            // They may be any number, and can spill only once they have reached a machine.
            self.worker.step();
        }
    }

    /// Settles the round. `may_go_on` is asked between pieces of work.
    pub(crate) fn run(&mut self, round: &Arc<Round>, may_go_on: &dyn Fn() -> Result<()>) -> Result<Vec<SettledCommit>> {
        for import in &self.handles.imports {
            import.inlet.advance(round.end);
        }
        self.handles.advance(round);
        while self.outlet.borrow().frontier < round.end {
            may_go_on()?;
            self.check(round)?;
            self.worker.step();
        }

        let (changes, _) = self.outlet.borrow_mut().take(round);
        self.check(round)?;
        let mut commits = SettledCommit::all_empty(round);
        self.open.deal_changes(0, self.order, vec![changes], &mut commits);
        self.open.deal_problems(self.rounds.settle(), &mut commits);
        Ok(commits)
    }

    /// When the clock next changes its rows.
    pub(crate) fn alarm(&self) -> Option<i64> {
        self.handles.alarm()
    }

    fn check(&self, round: &Round) -> Result<()> {
        match self.fuse.failure_before(round.end) {
            Some(failure) => Err(failure.clone()),
            None => Ok(()),
        }
    }
}
