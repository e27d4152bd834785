//! What the operators of one dataflow are built with, on one worker.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::AsCollection;
use timely::dataflow::Stream;

use super::ambient::Site;
use super::chunk::{Chunk, Chunks, Transform, map_chunks};
use super::groups::Groups;
use super::keyed::table::SharedTable;
use super::protocol::SavedRows;
use super::saved::SavedInput;
use super::saving::{SaveRows, StateChanges};
use super::scalars::{Reporter, Scalars};
use crate::expr::{Expr, Functions, Strategy};
use crate::operators::{
    Alarm, Collection, Context, Ended, Inlet, Machine, Meter, Running, Scope, Update, WorkMeter, map_containers,
};
use crate::plan::physical::{Operator, OperatorId, StateId};
use crate::plan::{PhysicalPlan, RelationId};
use crate::runtime::{Round, Step};
use crate::spill::Account;
use crate::value::{Batch, DataType, Field, Row};

pub(super) struct Builder<'scope, 'plan> {
    pub(super) scope: Scope<'scope>,
    pub(super) plan: &'plan PhysicalPlan,
    pub(super) functions: &'plan Functions,
    pub(super) context: Context,
    /// The keyed tables that it reads, if they run on the same workers.
    pub(super) tables: BTreeMap<RelationId, SharedTable>,
    /// The relation's name, or `None` for a pull query.
    name: Option<&'plan str>,
    /// The rows of each relation that is read, in the order of `handles.imports`.
    imported: Vec<Chunks<'scope>>,
    handles: Handles,
    /// How many reporters it has made.
    sites: Cell<usize>,
}

/// A key and a value from a checkpoint.
type Restored = Update<(Row, Row)>;

/// What the worker needs to drive and to inspect a dataflow.
#[derive(Default)]
pub(super) struct Handles {
    pub(super) imports: Vec<Import>,
    pub(super) operators: Vec<OperatorHandle>,
    pub(super) saved: Vec<SavedHandle>,
    /// Where a changelog takes the rows that its predecessor ended at, and their types.
    pub(super) previous: Option<(Inlet<Chunk>, Vec<DataType>)>,
    /// The operators whose ends some machine waits for.
    pub(super) ends: Vec<(OperatorId, Ended)>,
    /// A keyed table's own machine.
    pub(super) table: Option<SharedTable>,
    restores: Vec<(StateId, Inlet<Restored>)>,
    constants: Vec<Constant>,
    alarms: Vec<Alarm>,
}

/// Another relation that the dataflow reads.
pub(super) struct Import {
    pub(super) relation: RelationId,
    pub(super) inlet: Rc<Inlet<Chunk>>,
    pub(super) observes_steps: bool,
}

/// An operator, as the statistics see it.
#[derive(Default)]
pub(super) struct OperatorHandle {
    pub(super) name: &'static str,
    pub(super) strategy: Option<Strategy>,
    /// `None` if it holds no state.
    pub(super) meter: Option<Meter>,
    /// `None` if it cannot spill.
    pub(super) account: Option<Account>,
    pub(super) work: WorkMeter,
    pub(super) groups: Option<Groups>,
}

/// A machine whose state goes into checkpoints.
pub(super) struct SavedHandle {
    pub(super) id: StateId,
    pub(super) machine: Rc<RefCell<dyn SaveRows>>,
    pub(super) changes: StateChanges,
}

struct Constant {
    inlet: Inlet<Chunk>,
    unsent: Option<Batch>,
}

/// How a machine runs, and how it is listed.
pub(super) struct Setup {
    pub(super) name: &'static str,
    pub(super) context: Context,
    pub(super) strategy: Option<Strategy>,
    /// For showing its largest groups.
    pub(super) key_types: Vec<DataType>,
    pub(super) saved: Option<StateId>,
}

impl Setup {
    pub(super) fn with_strategy(self, strategy: Strategy) -> Self {
        Self { strategy: Some(strategy), ..self }
    }

    pub(super) fn keyed_by<'a>(self, keys: impl IntoIterator<Item = &'a Expr>) -> Self {
        Self { key_types: keys.into_iter().map(|key| key.data_type.clone()).collect(), ..self }
    }
}

impl Handles {
    /// Sends what is still to be sent, and lets the round settle.
    pub(super) fn advance(&mut self, round: &Round) {
        for Constant { inlet, unsent } in &mut self.constants {
            if let Some(rows) = unsent.take() {
                let diffs = vec![1; rows.len()];
                inlet.send(round.start, vec![Chunk::at(round.start, rows, diffs)]);
            }
            inlet.advance(round.end);
        }
        for (_, restore) in &self.restores {
            restore.advance(round.end);
        }
        if let Some((inlet, _)) = &self.previous {
            inlet.advance(round.end);
        }
    }

    pub(super) fn restore(&self, step: Step, id: StateId, entries: SavedRows) {
        let updates: Vec<_> = entries.into_iter().map(|(entry, diff)| (entry, step, diff)).collect();
        let mut restores = self.restores.iter().filter(|(own, _)| *own == id).map(|(_, restore)| restore);
        let last = restores.next_back().expect("state is checked against the plans");
        restores.for_each(|restore| restore.send(step, updates.clone()));
        last.send(step, updates);
    }

    /// When the clock next changes the dataflow's rows.
    pub(super) fn alarm(&self) -> Option<i64> {
        self.alarms.iter().filter_map(|alarm| alarm.get()).min()
    }
}

impl<'scope, 'plan> Builder<'scope, 'plan> {
    pub(super) fn new(
        scope: Scope<'scope>,
        context: Context,
        plan: &'plan PhysicalPlan,
        functions: &'plan Functions,
        name: Option<&'plan str>,
    ) -> Self {
        // What is left over from the last dataflow is none of this one's.
        WorkMeter::take();
        Self {
            scope,
            plan,
            functions,
            context,
            tables: BTreeMap::new(),
            name,
            imported: Vec::new(),
            handles: Handles::default(),
            sites: Cell::new(0),
        }
    }

    pub(super) fn finish(self) -> Handles {
        self.handles
    }

    pub(super) fn name(&self) -> &str {
        self.name.unwrap_or_default()
    }

    /// All the columns of another relation. However often it is read, it comes in once.
    pub(super) fn import(&mut self, relation: RelationId, observes_steps: bool) -> Chunks<'scope> {
        if let Some(index) = self.handles.imports.iter().position(|import| import.relation == relation) {
            self.handles.imports[index].observes_steps |= observes_steps;
            return self.imported[index].clone();
        }
        let (inlet, chunks) = Inlet::new(self.scope, self.context.rounds.end());
        self.handles.imports.push(Import { relation, inlet: Rc::new(inlet), observes_steps });
        self.imported.push(chunks.clone());
        chunks
    }

    /// Rows that appear once, on the first worker, at the start of the next round.
    pub(super) fn constant(&mut self, rows: Batch) -> Chunks<'scope> {
        let (inlet, chunks) = Inlet::new(self.scope, self.context.rounds.end());
        let unsent = (self.scope.index() == 0).then_some(rows);
        self.handles.constants.push(Constant { inlet, unsent });
        chunks
    }

    pub(super) fn previous_rows(&mut self, types: Vec<DataType>) -> Chunks<'scope> {
        let (inlet, chunks) = Inlet::new(self.scope, self.context.rounds.end());
        self.handles.previous = Some((inlet, types));
        chunks
    }

    pub(super) fn share(&mut self, table: SharedTable) {
        self.handles.table = Some(table);
    }

    /// What tells a machine that one of an operator's inputs has ended.
    pub(super) fn end_of(&mut self, operator: &Operator, input: usize) -> Ended {
        let ended = Ended::default();
        self.handles.ends.push((operator.inputs[input], ended.clone()));
        ended
    }

    pub(super) fn alarm(&mut self) -> Alarm {
        let alarm = Alarm::default();
        self.handles.alarms.push(alarm.clone());
        alarm
    }

    /// Lists state that no machine holds, and gives its meter.
    pub(super) fn meter(&mut self, name: &'static str) -> Meter {
        let meter = Meter::default();
        let work = WorkMeter::take();
        self.handles.operators.push(OperatorHandle { name, meter: Some(meter.clone()), work, ..Default::default() });
        meter
    }

    /// Runs and lists an operator that holds no state.
    pub(super) fn map(
        &mut self,
        name: &'static str,
        input: Chunks<'scope>,
        mut transform: Transform,
    ) -> Chunks<'scope> {
        let work = WorkMeter::current();
        let output = map_chunks(input, name, move |chunk| {
            let rows_in = chunk.len();
            let chunks = transform(chunk);
            work.count(rows_in, chunks.iter().map(Chunk::len).sum());
            chunks
        });
        self.handles.operators.push(OperatorHandle { name, work: WorkMeter::take(), ..Default::default() });
        output
    }

    pub(super) fn context_of(&self, operator: &Operator) -> Context {
        if operator.by_step { self.context.by_step() } else { self.context.clone() }.for_another()
    }

    pub(super) fn setup(&self, name: &'static str, operator: &Operator) -> Setup {
        Setup { name, context: self.context_of(operator), strategy: None, key_types: Vec::new(), saved: operator.saved }
    }

    /// For problems with rows of these columns.
    pub(super) fn reporter(&self, columns: Arc<[Field]>) -> Reporter {
        let number = self.sites.replace(self.sites.get() + 1);
        let site = self.name.map(|name| Site { view: name.to_owned(), number, worker: self.scope.index() });
        Reporter::new(site, self.context.rounds.clone(), columns)
    }

    /// Expressions over the rows of `input`.
    pub(super) fn scalars<'a>(&self, input: &Operator, expressions: impl IntoIterator<Item = &'a Expr>) -> Scalars {
        Scalars::new(expressions, self.functions, self.reporter(input.columns.clone()))
    }

    /// Runs a machine whose state a restart rebuilds from its input.
    pub(super) fn run<M: Machine, T: 'static>(
        &mut self,
        setup: Setup,
        input: Collection<'scope, M::Input>,
        route: impl Fn(&M::Input) -> u64 + 'static,
        machine: M,
        finish: impl FnMut(Vec<Update<M::Output>>) -> Vec<T> + 'static,
    ) -> Stream<'scope, Step, Vec<T>> {
        let running = setup.context.run(setup.name, input, route, machine, finish);
        self.list(setup, running)
    }

    /// Runs a machine that can save its state, and does if the plan says so.
    pub(super) fn run_saved<M: Machine<Input: SavedInput> + SaveRows, T: 'static>(
        &mut self,
        setup: Setup,
        mut input: Collection<'scope, M::Input>,
        route: impl Fn(&M::Input) -> u64 + 'static,
        machine: M,
        finish: impl FnMut(Vec<Update<M::Output>>) -> Vec<T> + 'static,
    ) -> Stream<'scope, Step, Vec<T>> {
        if let Some(entries) = self.restored(&setup) {
            let load = |((key, value), step, diff)| (M::Input::load(key, value), step, diff);
            let restored = map_containers(entries, "Restore", move |entries| entries.into_iter().map(load).collect());
            input = input.concat(restored.as_collection());
        }
        self.run_saving(setup, input, route, machine, finish)
    }

    /// The entries that a machine has saved, as a restart sends them back, if the plan says that it saves any.
    pub(super) fn restored(&mut self, setup: &Setup) -> Option<Stream<'scope, Step, Vec<Restored>>> {
        let id = setup.saved?;
        let (inlet, entries) = Inlet::new(self.scope, self.context.rounds.end());
        self.handles.restores.push((id, inlet));
        Some(entries)
    }

    /// Runs a machine whose input has what is [restored](Self::restored) among it.
    pub(super) fn run_saving<M: Machine + SaveRows, T: 'static>(
        &mut self,
        setup: Setup,
        input: Collection<'scope, M::Input>,
        route: impl Fn(&M::Input) -> u64 + 'static,
        machine: M,
        finish: impl FnMut(Vec<Update<M::Output>>) -> Vec<T> + 'static,
    ) -> Stream<'scope, Step, Vec<T>> {
        let running = setup.context.run(setup.name, input, route, machine, finish);
        if let Some(id) = setup.saved {
            let changes = StateChanges::new(self.context.pool.new_account());
            self.handles.saved.push(SavedHandle { id, machine: running.machine.clone(), changes });
        }
        self.list(setup, running)
    }

    fn list<M: Machine, T>(&mut self, setup: Setup, running: Running<'scope, M, T>) -> Stream<'scope, Step, Vec<T>> {
        let Setup { name, strategy, key_types, context, .. } = setup;
        let groups = Some(Groups::of(running.machine, key_types));
        self.handles.operators.push(OperatorHandle {
            name,
            strategy,
            meter: Some(running.meter),
            account: Some(context.account),
            work: running.work,
            groups,
        });
        running.output
    }
}
