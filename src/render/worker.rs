//! What a SQL worker does with its commands.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};
use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;

use timely::worker::Worker;

use super::change_list::ChangeList;
use super::chunk::Chunk;
use super::installed::{Dataflow, Dataflows};
use super::protocol::{Command, Feed, Installation, OperatorDelta, Reply, SavedState, Saving, Watch};
use super::reach::Reach;
use crate::expr::Functions;
use crate::operators::{Pool, Rounds};
use crate::plan::RelationId;
use crate::runtime::{Program, Round, Step};
use crate::spill::Memory;

pub(super) struct SqlProgram {
    functions: Functions,
    is_first_worker: bool,
    rounds: Rounds,
    pool: Pool,
    dataflows: Dataflows,
    reach: Reach,
    /// For each of the rounds, the dataflows that it reaches.
    reached: VecDeque<BTreeSet<RelationId>>,
    /// Whether a command has changed the dataflows since the last round.
    is_changed: bool,
    /// Whether the next reply must list the operators anew.
    operators_changed: bool,
    finds_groups: bool,
    /// The end of the round after which state is to be saved.
    saves: Option<(Step, Saving)>,
    is_recording: bool,
    /// The relations that have been added or removed since the last reply, while it is recording.
    cleared: Vec<RelationId>,
}

impl SqlProgram {
    pub(super) fn new(functions: Functions, memory: &Memory) -> Self {
        memory.add_spiller(std::thread::current());
        Self {
            functions,
            is_first_worker: false,
            rounds: Rounds::default(),
            pool: Pool::new(memory),
            dataflows: Dataflows::new(),
            reach: Reach::default(),
            reached: VecDeque::new(),
            is_changed: false,
            operators_changed: false,
            finds_groups: false,
            saves: None,
            is_recording: false,
            cleared: Vec::new(),
        }
    }

    fn install(&mut self, worker: &mut Worker, installation: Installation) {
        let id = installation.id;
        // What the log adds to a view that has failed this time has failed with it.
        let needed = installation.plan.reads().map(|(relation, _)| relation).chain(installation.feeds);
        if needed.into_iter().any(|relation| !self.dataflows.contains_key(&relation)) {
            return;
        }
        let fuse = installation.fuse.clone();
        let build =
            || Dataflow::build(worker, installation, &self.dataflows, &self.rounds, &self.pool, &self.functions);
        let dataflow = match fuse {
            Some(fuse) => fuse.protect(build),
            None => build(),
        };
        for import in &dataflow.handles.imports {
            self.dataflows[&import.relation].outlet.borrow_mut().readers.push((id, import.inlet.clone()));
        }
        if let Some(target) = dataflow.installation.feeds
            && let Some(Dataflow { records: Some(records), feeders, .. }) = self.dataflows.get_mut(&target)
        {
            let inlet = Rc::new(records.branch());
            feeders.insert(id, inlet.clone());
            dataflow.outlet.borrow_mut().readers.push((target, inlet));
        }
        if self.is_recording {
            self.cleared.push(id);
            dataflow.start_recording();
        }
        self.dataflows.insert(id, dataflow);
    }

    fn remove(&mut self, worker: &mut Worker, relation: RelationId) {
        let Some(removed) = self.dataflows.remove(&relation) else { return };
        worker.drop_dataflow(removed.index);
        self.cleared.extend(self.is_recording.then_some(relation));
        for read in removed.upstream().filter_map(|(read, _)| self.dataflows.get(&read)) {
            read.outlet.borrow_mut().readers.retain(|(reader, _)| *reader != relation);
        }
        if let Some(target) = removed.installation.feeds.and_then(|target| self.dataflows.get_mut(&target)) {
            target.feeders.remove(&relation);
        }
    }

    fn end(&self, without_records: &BTreeSet<RelationId>) {
        let mut dataflows: Vec<_> = self.dataflows.iter().collect();
        dataflows.sort_by_key(|(_, dataflow)| dataflow.index);
        let mut ended = BTreeSet::new();
        for (id, dataflow) in dataflows {
            if dataflow.note_ends(without_records.contains(id), &|read| ended.contains(&read)) {
                ended.insert(*id);
            }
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

    fn begin(&mut self, round: &Arc<Round>, feeds: Vec<Feed>, fed: Vec<RelationId>) {
        if take(&mut self.is_changed) {
            self.settle_grains();
            self.reach = Reach::new(&self.dataflows);
        }
        self.rounds.begin(round.clone());
        for feed in feeds {
            self.feed(round.start, feed);
        }

        let reached = self.reach.of(round, fed, &self.dataflows);
        for id in &reached {
            for (read, inlet) in self.dataflows[id].upstream().filter(|(read, _)| !reached.contains(read)) {
                if let Some(asleep) = self.dataflows.get(&read) {
                    asleep.outlet.borrow_mut().skip(inlet, round.end);
                }
            }
            if let Some(dataflow) = self.dataflows.get_mut(id) {
                dataflow.advance(round);
            }
        }
        self.reached.push_back(reached);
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

    fn save(&self, relations: &[RelationId]) -> Vec<OperatorDelta> {
        let account = self.pool.new_account();
        let mut state = Vec::new();
        for (&relation, dataflow) in relations.iter().filter_map(|id| self.dataflows.get_key_value(id)) {
            for saved in &dataflow.handles.saved {
                let mut changes = ChangeList::default();
                saved.machine.borrow_mut().save(&mut |entry, diff| changes.push((entry, diff), &account));
                state.push(OperatorDelta { relation, id: saved.id, changes });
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
            self.is_changed = true;
            self.operators_changed = true;
        }
        match command {
            Command::Install(installation) => self.install(worker, installation),
            Command::Remove(relation) => {
                self.remove(worker, relation);
                self.pool.prune();
            }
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
            Command::End(relations) => self.end(&relations),
            Command::FindLargestGroups => self.finds_groups = true,
            Command::Record => {
                self.is_recording = true;
                self.dataflows.values().for_each(Dataflow::start_recording);
            }
            Command::Round { round, feeds, fed, saves } => {
                self.saves = saves.map(|saving| (round.end, saving));
                self.begin(&round, feeds, fed);
            }
        }
    }

    fn poll(&mut self) -> Option<Reply> {
        let Some(round) = self.rounds.oldest() else {
            self.pool.make_room();
            return None;
        };
        // The newest views are the likeliest to be behind.
        let is_behind = |id| self.dataflows[id].outlet.borrow().frontier < round.end;
        if self.reached.front()?.iter().rev().any(is_behind) {
            return None;
        }

        let mut reply = Reply { round: self.is_first_worker.then(|| round.clone()), ..Reply::default() };
        reply.problems = self.rounds.settle();
        self.pool.bring_back();
        let finds_groups = take(&mut self.finds_groups);
        for id in self.reached.pop_front()? {
            self.dataflows[&id].report(&round, finds_groups, &mut reply);
            if self.is_recording {
                self.dataflows[&id].take_recorded(false, &mut reply.delta);
            }
        }
        if take(&mut self.operators_changed) {
            reply.operators = Some(self.dataflows.values().flat_map(Dataflow::operators).collect());
        }
        match self.saves.take_if(|(end, _)| *end == round.end) {
            Some((_, Saving::Relations(relations))) => reply.saved = self.save(&relations),
            Some((_, Saving::Changes)) => {
                self.dataflows.values().for_each(|dataflow| dataflow.take_recorded(true, &mut reply.delta))
            }
            None => {}
        }
        reply.delta.cleared = take(&mut self.cleared);
        Some(reply)
    }
}
