//! What a SQL worker does with its commands.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;

use timely::dataflow::operators::Concat;
use timely::worker::Worker;

use super::builder::{Builder, Handles, MachineHandle};
use super::chunk::Chunk;
use super::dataflow::render;
use super::groups::Groups;
use super::outlet::Outlet;
use super::protocol::{Command, Feed, Installation, OperatorSizes, Reply, SavedState, Watch, Watched};
use super::records::RecordLayout;
use crate::expr::Functions;
use crate::operators::{Context, Grain, Inlet, Rounds};
use crate::plan::RelationId;
use crate::plan::physical::OperatorKind;
use crate::runtime::{Diff, Program, Round, Step};
use crate::value::{Column, Row, Value};

pub(super) struct SqlProgram {
    functions: Functions,
    is_first_worker: bool,
    rounds: Rounds,
    dataflows: BTreeMap<RelationId, Dataflow>,
    grains_are_stale: bool,
    /// Whether the next reply must list the operators anew.
    operators_changed: bool,
    finds_groups: bool,
    /// The end of the round after which some relations' state is to be saved.
    saves: Option<(Step, Vec<RelationId>)>,
}

struct Dataflow {
    installation: Installation,
    /// Higher than those of the relations that it reads.
    index: usize,
    grain: Grain,
    /// Where records come in, for any stream and for a source table.
    records: Option<Inlet<Chunk>>,
    record_layout: RecordLayout,
    outlet: Rc<RefCell<Outlet>>,
    handles: Handles,
}

impl Dataflow {
    fn build(worker: &mut Worker, installation: Installation, rounds: &Rounds, functions: &Functions) -> Self {
        let Installation { name, visible, plan, .. } = &installation;
        let index = worker.next_dataflow_index();
        let grain = Grain::default();
        let context = Context { rounds: rounds.clone(), grain: grain.clone() };
        let is_source = matches!(plan.operators[0].kind, OperatorKind::Records { .. });
        let is_stream = plan.output().is_stream;

        let (records, outlet, handles) = worker.dataflow_named(name, |scope| {
            let takes_records = is_source || is_stream;
            let (inlet, records) = takes_records.then(|| Inlet::new(scope, rounds.end())).unzip();
            let mut builder = Builder::new(scope, context, plan, functions, Some(name));
            let mut rows = render(&mut builder, records.as_ref());
            // What is inserted into a view joins its own events.
            if !is_source && let Some(records) = records {
                rows = rows.concat(records);
            }
            (inlet, Outlet::new(rows, *visible, is_stream, rounds.end()), builder.finish())
        });
        Self { record_layout: RecordLayout::of(&installation), installation, index, grain, records, outlet, handles }
    }

    /// Rows of this table, as a view that reads it takes them. Their `ROWTIME` is not kept.
    fn seed_chunks(&self, step: Step, rows: &[(Row, Diff)]) -> Vec<Chunk> {
        let types = self.installation.plan.output().types();
        let (visible, hidden) = types.split_at(self.installation.visible);
        let mut chunks = Chunk::of_table(step, visible, rows);
        for chunk in &mut chunks {
            for data_type in hidden {
                chunk.batch.push_column(Column::repeat(data_type, &Value::Null, chunk.len()));
            }
        }
        chunks
    }
}

impl SqlProgram {
    pub(super) fn new(functions: Functions) -> Self {
        Self {
            functions,
            is_first_worker: false,
            rounds: Rounds::default(),
            dataflows: BTreeMap::new(),
            grains_are_stale: false,
            operators_changed: false,
            finds_groups: false,
            saves: None,
        }
    }

    fn install(&mut self, worker: &mut Worker, installation: Installation) {
        let id = installation.id;
        // What the log adds to a view that has failed this time has failed with it.
        let needed = installation.plan.reads().map(|(relation, _)| relation).chain(installation.feeds);
        if needed.into_iter().any(|relation| !self.dataflows.contains_key(&relation)) {
            return;
        }
        let dataflow = match installation.fuse.clone() {
            Some(fuse) => fuse.protect(|| Dataflow::build(worker, installation, &self.rounds, &self.functions)),
            None => Dataflow::build(worker, installation, &self.rounds, &self.functions),
        };
        for import in &dataflow.handles.imports {
            self.dataflows[&import.relation].outlet.borrow_mut().readers.push((id, import.inlet.clone()));
        }
        if let Some(target) = dataflow.installation.feeds
            && let Some(inlet) = &self.dataflows[&target].records
        {
            dataflow.outlet.borrow_mut().readers.push((id, Rc::new(inlet.branch())));
        }
        self.dataflows.insert(id, dataflow);
    }

    fn remove(&mut self, worker: &mut Worker, relation: RelationId) {
        let Some(removed) = self.dataflows.remove(&relation) else { return };
        worker.drop_dataflow(removed.index);
        for read in removed.handles.imports.iter().filter_map(|import| self.dataflows.get(&import.relation)) {
            read.outlet.borrow_mut().readers.retain(|(reader, _)| *reader != relation);
        }
    }

    /// A relation keeps its steps apart if its watcher or any of its readers observes them.
    fn settle_grains(&mut self) {
        let mut dataflows: Vec<_> = self.dataflows.values().collect();
        for dataflow in &dataflows {
            let outlet = dataflow.outlet.borrow();
            dataflow.grain.set_steps(outlet.watch == Watch::Steps || outlet.is_tapped);
        }
        // Readers go first, so that what they need passes all the way down.
        dataflows.sort_by_key(|dataflow| Reverse(dataflow.index));
        for reader in dataflows {
            for import in &reader.handles.imports {
                if (import.observes_steps || reader.grain.is_steps())
                    && let Some(read) = self.dataflows.get(&import.relation)
                {
                    read.grain.set_steps(true);
                }
            }
        }
    }

    fn begin(&mut self, round: &Arc<Round>, feeds: Vec<Feed>) {
        if take(&mut self.grains_are_stale) {
            self.settle_grains();
        }
        self.rounds.begin(round.clone());
        for feed in feeds {
            self.feed(round.start, feed);
        }
        for dataflow in self.dataflows.values_mut() {
            if let Some(records) = &dataflow.records {
                records.advance(round.end);
            }
            dataflow.handles.advance(round);
        }
    }

    /// A view that has failed is gone, and gets nothing.
    fn feed(&self, start: Step, feed: Feed) -> Option<()> {
        match feed {
            Feed::Records { relation, records, rows, numbering, origin } => {
                let dataflow = self.dataflows.get(&relation)?;
                let chunk = dataflow.record_layout.chunk(&records, rows, numbering, &origin);
                dataflow.records.as_ref()?.send(start, vec![chunk]);
            }
            Feed::Seed { view, table, rows } => {
                // The planner may have found that the view need not read the table at all.
                let imports = &self.dataflows.get(&view)?.handles.imports;
                let import = imports.iter().find(|import| import.relation == table)?;
                import.inlet.send(start, self.dataflows[&table].seed_chunks(start, &rows));
            }
            Feed::Restore(SavedState { relation, id, entries }) => {
                self.dataflows.get(&relation)?.handles.restore(start, id, entries);
            }
            Feed::Previous { view, rows } => {
                let (inlet, types) = self.dataflows.get(&view)?.handles.previous.as_ref()?;
                inlet.send(start, Chunk::of_table(start, types, &rows));
            }
        }
        Some(())
    }

    fn machines(&self) -> impl Iterator<Item = &MachineHandle> {
        self.dataflows.values().flat_map(|dataflow| &dataflow.handles.machines)
    }

    fn operators(&self) -> Vec<OperatorSizes> {
        let mut operators = Vec::new();
        for (&view, dataflow) in &self.dataflows {
            operators.extend(dataflow.handles.machines.iter().map(|machine| OperatorSizes {
                view,
                view_name: dataflow.installation.name.clone(),
                operator: machine.name.to_owned(),
                strategy: machine.strategy,
                ..OperatorSizes::default()
            }));
        }
        operators
    }

    fn take_changes(&self, round: &Round, reply: &mut Reply) {
        for (&relation, dataflow) in &self.dataflows {
            let mut outlet = dataflow.outlet.borrow_mut();
            if outlet.order().is_some() || outlet.is_tapped {
                let (changes, tapped) = outlet.take(round);
                reply.changes.extend(outlet.order().map(|order| Watched { relation, order, changes }));
                if !tapped.is_empty() {
                    reply.tapped.push((relation, tapped));
                }
            }
            let fuse = dataflow.installation.fuse.as_ref();
            if let Some(failure) = fuse.and_then(|fuse| fuse.failure_before(round.end)) {
                reply.failures.push((relation, failure.clone()));
            }
        }
    }

    fn save(&self, relations: &[RelationId]) -> Vec<SavedState> {
        let mut state = Vec::new();
        for (&relation, dataflow) in relations.iter().filter_map(|id| self.dataflows.get_key_value(id)) {
            for saved in &dataflow.handles.saved {
                state.push(SavedState { relation, id: saved.id, entries: (saved.save)() });
            }
        }
        state
    }
}

impl Program for SqlProgram {
    type Command = Command;
    type Reply = Reply;

    /// Rounds may overlap, unless one is to be saved. Anything else changes the dataflows, and waits until they are quiet.
    fn is_ready_for(&self, command: &Command) -> bool {
        match command {
            Command::Round { .. } => self.saves.is_none(),
            _ => self.rounds.oldest().is_none(),
        }
    }

    fn handle(&mut self, worker: &mut Worker, command: Command) {
        self.is_first_worker = worker.index() == 0;
        if !matches!(command, Command::Round { .. }) {
            self.grains_are_stale = true;
            self.operators_changed = true;
        }
        match command {
            Command::Install(installation) => self.install(worker, installation),
            Command::Remove(relation) => self.remove(worker, relation),
            Command::Watch(relation, watch) => {
                if let Some(dataflow) = self.dataflows.get(&relation) {
                    dataflow.outlet.borrow_mut().watch = watch;
                }
            }
            Command::Tap(relation, is_tapped) => {
                if let Some(dataflow) = self.dataflows.get(&relation) {
                    dataflow.outlet.borrow_mut().is_tapped = is_tapped;
                }
            }
            Command::FindLargestGroups => self.finds_groups = true,
            Command::Round { round, feeds, saves } => {
                self.saves = (!saves.is_empty()).then_some((round.end, saves));
                self.begin(&round, feeds);
            }
        }
    }

    fn poll(&mut self) -> Option<Reply> {
        let round = self.rounds.oldest()?;
        // The newest views are the likeliest to be behind.
        if self.dataflows.values().rev().any(|dataflow| dataflow.outlet.borrow().frontier < round.end) {
            return None;
        }

        let mut reply = Reply {
            round: self.is_first_worker.then(|| round.clone()),
            changes: Vec::new(),
            tapped: Vec::new(),
            problems: self.rounds.settle(),
            failures: Vec::new(),
            alarm: self.dataflows.values().filter_map(|dataflow| dataflow.handles.alarm()).min(),
            operators: None,
            sizes: self.machines().map(|machine| machine.meter.get()).collect(),
            largest_groups: Vec::new(),
            saved: Vec::new(),
        };
        self.take_changes(&round, &mut reply);
        if take(&mut self.operators_changed) {
            reply.operators = Some(self.operators());
        }
        if take(&mut self.finds_groups) {
            let largest = |machine: &MachineHandle| machine.groups.as_ref().map_or_else(Vec::new, Groups::largest);
            reply.largest_groups = self.machines().map(largest).collect();
        }
        if let Some((_, relations)) = self.saves.take_if(|(end, _)| *end == round.end) {
            reply.saved = self.save(&relations);
        }
        Some(reply)
    }
}
