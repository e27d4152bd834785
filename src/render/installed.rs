//! One relation's dataflow on one worker.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use timely::dataflow::operators::Concat;
use timely::worker::Worker;

use super::builder::{Builder, Handles, OperatorHandle, SavedHandle};
use super::chunk::Chunk;
use super::dataflow::render;
use super::groups::Groups;
use super::outlet::Outlet;
use super::protocol::{Installation, Measure, OperatorDelta, OperatorSizes, Reply, StateDelta, Watched};
use super::records::RecordLayout;
use crate::expr::Functions;
use crate::operators::{Context, Fuse, Grain, Inlet, Pool, Rounds, measure};
use crate::plan::RelationId;
use crate::plan::physical::OperatorKind;
use crate::runtime::{Diff, Round, Step};
use crate::spill::Account;
use crate::value::{Column, Row, Value};

pub(super) type Dataflows = BTreeMap<RelationId, Dataflow>;

pub(super) struct Dataflow {
    pub(super) installation: Installation,
    /// Higher than those of the relations that it reads.
    pub(super) index: usize,
    pub(super) grain: Grain,
    /// Where records come in, for any stream and for a source table.
    pub(super) records: Option<Inlet<Chunk>>,
    /// The views whose events a standing `INSERT INTO` adds to those records, each with its way in.
    pub(super) feeders: BTreeMap<RelationId, Rc<Inlet<Chunk>>>,
    pub(super) record_layout: RecordLayout,
    pub(super) outlet: Rc<RefCell<Outlet>>,
    pub(super) handles: Handles,
    has_had_round: bool,
}

impl Dataflow {
    pub(super) fn build(
        worker: &mut Worker,
        installation: Installation,
        others: &Dataflows,
        rounds: &Rounds,
        pool: &Pool,
        functions: &Functions,
    ) -> Self {
        let Installation { name, visible, plan, .. } = &installation;
        let index = worker.next_dataflow_index();
        let grain = Grain::default();
        let context = Context::new(rounds, grain.clone(), pool, Some(name));
        let is_source = matches!(plan.operators[0].kind, OperatorKind::Records { .. });
        let is_stream = plan.output().is_stream;

        let (records, outlet, handles) = worker.dataflow_named(name, |scope| {
            let takes_records = is_source || is_stream;
            let (inlet, records) = takes_records.then(|| Inlet::new(scope, rounds.end())).unzip();
            let mut builder = Builder::new(scope, context.clone(), plan, functions, Some(name));
            builder
                .tables
                .extend(plan.reads().filter_map(|(read, _)| Some((read, others[&read].handles.table.clone()?))));
            let mut rows = render(&mut builder, records.as_ref());
            // What is inserted into a view joins its own events.
            if !is_source && let Some(records) = records {
                rows = rows.concat(records);
            }
            (inlet, Outlet::new(rows, *visible, is_stream, context), builder.finish())
        });
        let record_layout = RecordLayout::of(&installation);
        Self {
            installation,
            index,
            grain,
            records,
            feeders: BTreeMap::new(),
            record_layout,
            outlet,
            handles,
            has_had_round: false,
        }
    }

    /// Rows of this table, as a view that reads it takes them. Their `ROWTIME` is not kept.
    pub(super) fn seed_chunks(&self, step: Step, rows: &[(Row, Diff)]) -> Vec<Chunk> {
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

    /// The relations whose changes it takes in, each with its way in.
    pub(super) fn upstream(&self) -> impl Iterator<Item = (RelationId, &Rc<Inlet<Chunk>>)> {
        let imports = self.handles.imports.iter().map(|import| (import.relation, &import.inlet));
        imports.chain(self.feeders.iter().map(|(&feeder, inlet)| (feeder, inlet)))
    }

    /// The relations that take in its changes.
    pub(super) fn downstream(&self) -> Vec<RelationId> {
        self.outlet.borrow().readers.iter().map(|(reader, _)| *reader).collect()
    }

    /// Tells its machines which of their inputs will never change again, and gives whether its own rows will not.
    pub(super) fn note_ends(&self, records_have_ended: bool, has_ended: &dyn Fn(RelationId) -> bool) -> bool {
        // Its constant rows come with its first round.
        if !self.has_had_round {
            return false;
        }
        let records_have_ended = self.records.is_none() || (records_have_ended && self.feeders.is_empty());
        let plan = &self.installation.plan;
        let ends = plan.ends(records_have_ended, has_ended);
        for (_, ended) in self.handles.ends.iter().filter(|(operator, _)| ends[*operator]) {
            ended.set();
        }
        ends[plan.output_id()] && records_have_ended
    }

    /// Lets a round settle, once it has been given its feeds.
    pub(super) fn advance(&mut self, round: &Round) {
        if let Some(records) = &self.records {
            records.advance(round.end);
        }
        self.handles.advance(round);
        self.has_had_round = true;
        self.outlet.borrow_mut().busy_until = round.end;
    }

    pub(super) fn start_recording(&self) {
        for SavedHandle { machine, changes, .. } in &self.handles.saved {
            machine.borrow_mut().record_to(changes.clone());
        }
    }

    /// Adds the changes to its saved state, if they are many or `all` are needed.
    pub(super) fn take_recorded(&self, all: bool, delta: &mut StateDelta) {
        let Installation { id: relation, fuse, .. } = &self.installation;
        for SavedHandle { id, machine, changes } in &self.handles.saved {
            if !fuse.as_ref().is_some_and(Fuse::has_blown) {
                machine.borrow_mut().record_pending(all);
                delta.changes.extend(changes.take(all).map(|changes| OperatorDelta {
                    relation: *relation,
                    id: *id,
                    changes,
                }));
            }
        }
    }

    /// Its operators, with nothing measured yet.
    pub(super) fn operators(&self) -> impl Iterator<Item = OperatorSizes> {
        self.handles.operators.iter().map(|operator| OperatorSizes {
            view: self.installation.id,
            view_name: self.installation.name.clone(),
            operator: operator.name.to_owned(),
            strategy: operator.strategy,
            is_stateful: operator.meter.is_some(),
            ..OperatorSizes::default()
        })
    }

    /// Adds what has come of a round that it has settled.
    pub(super) fn report(&self, round: &Round, finds_groups: bool, reply: &mut Reply) {
        let relation = self.installation.id;
        let mut outlet = self.outlet.borrow_mut();
        if outlet.order().is_some() || outlet.is_tapped {
            let (changes, tapped) = outlet.take(round);
            reply.changes.extend(outlet.order().map(|order| Watched { relation, order, changes }));
            if !tapped.is_empty() {
                reply.tapped.push((relation, tapped));
            }
        }
        if let Some(failure) = self.installation.fuse.as_ref().and_then(|fuse| fuse.failure_before(round.end)) {
            reply.failures.push((relation, failure.clone()));
        }
        // A table's machine is its last operator.
        if let Some(table) = &self.handles.table
            && let Some(OperatorHandle { meter: Some(meter), account: Some(account), .. }) =
                self.handles.operators.last()
        {
            measure(table.settle(round), account, meter);
        }
        reply.alarm = reply.alarm.into_iter().chain(self.handles.alarm()).min();

        let measure_of = |operator: &OperatorHandle| Measure {
            size: operator.meter.as_ref().map(|meter| meter.get()).unwrap_or_default(),
            traffic: operator.account.as_ref().map(Account::traffic).unwrap_or_default(),
            work: operator.work.get(),
            largest_groups: if finds_groups { operator.groups.as_ref().map(Groups::largest) } else { None },
        };
        reply.measures.push((relation, self.handles.operators.iter().map(measure_of).collect()));
    }
}
