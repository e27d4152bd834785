//! The updates that wait for a machine, and how they are dealt to it.

use std::collections::{BTreeMap, VecDeque};
use std::mem::take;
use std::rc::Rc;

use super::backlog::{Backlog, Draining};
use super::{Context, Division, Emitter, Machine, Moment, Update, Updates, weight};
use crate::runtime::{Round, Step};

/// Up to so many rows are usual, and are not weighed.
const USUAL_ROWS: usize = 1 << 16;

/// A slice of a round may take this part of the memory for state, by itself and by what it makes the machine hold.
const SLICE_PARTS: u64 = 32;
const LEAST_SLICE_BYTES: usize = 64 << 10;

/// The updates of a machine's first slice once it has spilled, and the fewest of any.
const FIRST_SLICE_LEN: usize = 1024;
const LEAST_SLICE_LEN: usize = 64;

type Route<D> = Rc<dyn Fn(&D) -> u64>;

pub(super) struct Inbox<M: Machine> {
    context: Context,
    route: Route<M::Input>,
    /// Each in order of steps.
    containers: Vec<Vec<Update<M::Input>>>,
    rows: usize,
    /// About how much they are. Unless the dataflow has a budget, the usual ones are left out.
    bytes: usize,
    weighs_all: bool,
    /// By the end of their round.
    backlogs: BTreeMap<Step, Backlog<M::Input>>,
    stage: Stage<M::Input>,
    slice_len: usize,
}

enum Stage<D: 'static> {
    BetweenRounds,
    /// With what is left of the round, in memory and on disk.
    Feeding(VecDeque<Updates<D>>, Option<Draining<D>>),
    /// The machine has finished, but some of its output still waits.
    Sending,
}

impl<M: Machine> Inbox<M> {
    pub(super) fn new(context: Context, route: Route<M::Input>, weighs_all: bool) -> Self {
        Self {
            context,
            route,
            containers: Vec::new(),
            rows: 0,
            bytes: 0,
            weighs_all,
            backlogs: BTreeMap::new(),
            stage: Stage::BetweenRounds,
            slice_len: FIRST_SLICE_LEN,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn clear(&mut self) {
        *self = Self::new(self.context.clone(), self.route.clone(), self.weighs_all);
    }

    /// `rows` is how many they stand for.
    pub(super) fn add(&mut self, updates: Vec<Update<M::Input>>, rows: usize) {
        self.count(&updates, rows);
        self.containers.push(in_step_order(updates));
        if self.rows > USUAL_ROWS && self.context.pool.may_spill() && self.context.account.has_outgrown(self.bytes) {
            let mut next = self.containers.iter().filter_map(|updates| Some(updates.first()?.1)).min();
            // Another worker's updates may come before their round does.
            while let Some(round) = next.and_then(|step| self.context.rounds.at(step)) {
                self.add_to_backlog(&round);
                next = Some(round.end);
            }
        }
    }

    fn count(&mut self, updates: &[Update<M::Input>], rows: usize) {
        self.rows += rows;
        if self.weighs_all || self.rows > USUAL_ROWS {
            self.bytes += weight(updates);
        }
    }

    fn add_to_backlog(&mut self, round: &Round) {
        let due = self.take_due(round);
        if !due.is_empty() {
            let backlog = self.backlogs.entry(round.end).or_default();
            backlog.add(due.into_iter().flatten(), &|input| part_of::<M>(input, &*self.route), &self.context.account);
        }
    }

    /// Takes out the updates before a round's end, at the machine's grain.
    fn take_due(&mut self, round: &Round) -> VecDeque<Updates<M::Input>> {
        let mut due = take_due(&mut self.containers, round.end);
        self.rows = 0;
        self.bytes = 0;
        for updates in take(&mut self.containers) {
            self.count(&updates, updates.iter().map(|(input, ..)| M::rows_in(input)).sum());
            self.containers.push(updates);
        }

        let moment = self.context.moment(round);
        if !moment.by_step {
            due.iter_mut().for_each(|container| move_to_commit_ends(container, moment));
        }
        into_runs(due)
    }

    /// Takes a machine through a round. False if it has paused, for its output to be taken away or for room to be made.
    pub(super) fn feed(&mut self, machine: &mut M, round: &Round, output: &mut Emitter<M::Output>) -> bool {
        let moment = self.context.moment(round);
        if let Stage::BetweenRounds = self.stage {
            machine.begin_round(moment);
            self.stage = self.first_stage(round);
        }
        let waiting = if let Stage::Feeding(runs, _) = &self.stage { runs.iter().map(Updates::len).sum() } else { 0 };
        if !output.begin_turn(waiting) {
            return false;
        }
        if let Stage::Feeding(..) = self.stage {
            if !self.apply(machine, moment, output) {
                return false;
            }
            machine.end_round(moment, output);
        }
        output.flush(0);
        self.stage = if output.has_sent_all() { Stage::BetweenRounds } else { Stage::Sending };
        output.has_sent_all()
    }

    fn first_stage(&mut self, round: &Round) -> Stage<M::Input> {
        if self.backlogs.contains_key(&round.end) {
            self.add_to_backlog(round);
            return Stage::Feeding(VecDeque::new(), self.backlogs.remove(&round.end).map(Backlog::drain));
        }
        let runs = self.take_due(round);
        if M::DIVISION == Division::ByKey && self.context.account.has_spilled() {
            return Stage::Feeding(slices(runs.into_iter().flatten().collect(), self.slice_len, &*self.route), None);
        }
        Stage::Feeding(runs, None)
    }

    /// True once the machine has had all of the round.
    fn apply(&mut self, machine: &mut M, moment: Moment<'_>, output: &mut Emitter<M::Output>) -> bool {
        let Stage::Feeding(runs, backlog) = &mut self.stage else { return true };
        let account = &self.context.account;
        let slice_bytes = account.memory().part(SLICE_PARTS).max(LEAST_SLICE_BYTES);
        while let Some(run) = runs.front_mut() {
            // What a slice brings back from disk can be written out again before the next.
            let before =
                (M::DIVISION == Division::ByKey && account.has_spilled()).then(|| (run.len(), account.resident()));
            machine.apply(moment, run, output);
            if run.len() > 0 {
                return false;
            }
            runs.pop_front();
            if let Some((len, bytes)) = before {
                account.hold(machine.size().bytes);
                let fitting = len.saturating_mul(slice_bytes) / account.resident().saturating_sub(bytes).max(1);
                self.slice_len = fitting.min(2 * self.slice_len.max(len)).clamp(LEAST_SLICE_LEN, USUAL_ROWS);
                if !runs.is_empty() {
                    return false;
                }
            }
        }

        let until = backlog.as_mut().and_then(Draining::position);
        if !machine.catch_up(Moment { until, ..moment }, output) {
            return false;
        }
        let (Some(backlog), Some(_)) = (backlog, until) else { return true };
        let updates = backlog.take(slice_bytes, M::DIVISION);
        *runs = match M::DIVISION {
            Division::ByKey => slices(updates, self.slice_len, &*self.route),
            _ => [updates.into_iter()].into(),
        };
        false
    }
}

/// Where in its step an update goes, if the step has to be divided.
fn part_of<M: Machine>(input: &M::Input, route: &dyn Fn(&M::Input) -> u64) -> u64 {
    if M::DIVISION == Division::ByKey { route(input) } else { M::part_of(input) }
}

/// Cuts sorted updates into slices of about `len`, between steps or between the routes of one.
fn slices<D>(mut updates: Vec<Update<D>>, len: usize, route: &dyn Fn(&D) -> u64) -> VecDeque<Updates<D>> {
    let mut lens = vec![0];
    for of_step in updates.chunk_by_mut(|a, b| a.1 == b.1) {
        let is_divided = of_step.len() > len;
        if is_divided {
            of_step.sort_by_cached_key(|(data, ..)| route(data));
        }
        for inseparable in of_step.chunk_by(|a, b| !is_divided || route(&a.0) == route(&b.0)) {
            match lens.last_mut() {
                Some(last) if *last < len => *last += inseparable.len(),
                _ => lens.push(inseparable.len()),
            }
        }
    }
    let mut updates = updates.into_iter();
    lens.into_iter()
        .filter(|len| *len > 0)
        .map(|len| updates.by_ref().take(len).collect::<Vec<_>>().into_iter())
        .collect()
}

fn in_step_order<D>(mut updates: Vec<Update<D>>) -> Vec<Update<D>> {
    if !updates.is_sorted_by_key(|update| update.1) {
        // Stable, because the order of a source's records within a step matters.
        updates.sort_by_key(|update| update.1);
    }
    updates
}

/// Takes the updates before `end` out of sorted containers. None of those returned is empty.
fn take_due<D>(containers: &mut Vec<Vec<Update<D>>>, end: Step) -> Vec<Vec<Update<D>>> {
    let mut due = Vec::new();
    for mut container in take(containers) {
        if container.is_empty() {
            continue;
        }
        let due_len = container.partition_point(|update| update.1 < end);
        if due_len == 0 {
            containers.push(container);
            continue;
        }
        if due_len < container.len() {
            containers.push(container.split_off(due_len));
        }
        due.push(container);
    }
    due
}

/// Moves each of some sorted updates to its commit's last step, which is looked up once for each commit.
fn move_to_commit_ends<D>(updates: &mut [Update<D>], moment: Moment<'_>) {
    let mut last = moment.of(updates[0].1);
    for (_, step, _) in updates {
        if *step > last {
            last = moment.of(*step);
        }
        *step = last;
    }
}

/// Merges sorted containers into sorted runs that share no step. Containers mostly cover separate ranges of steps,
/// and then nothing is copied.
fn into_runs<D>(mut containers: Vec<Vec<Update<D>>>) -> VecDeque<Updates<D>> {
    let first_step = |container: &Vec<Update<D>>| container[0].1;
    let last_step = |container: &Vec<Update<D>>| container[container.len() - 1].1;
    containers.sort_by_key(first_step);

    let mut runs = VecDeque::new();
    let mut containers = containers.into_iter().peekable();
    while let Some(mut run) = containers.next() {
        let mut last = last_step(&run);
        let mut overlapping = Vec::new();
        while let Some(container) = containers.next_if(|container| first_step(container) <= last) {
            last = last.max(last_step(&container));
            overlapping.push(container);
        }
        if !overlapping.is_empty() {
            run.reserve_exact(overlapping.iter().map(Vec::len).sum());
            for container in &mut overlapping {
                run.append(container);
            }
            run = in_step_order(run);
        }
        runs.push_back(run.into_iter());
    }
    runs
}
