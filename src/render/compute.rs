//! The driver's handle on the workers.

use std::collections::BTreeSet;
use std::sync::Arc;

use timely::worker::Worker;

use super::outcomes::Outcomes;
use super::protocol::{Command, Feed, Installation, Numbering, Reply, SavedState, Saving, Watch};
use super::wire::prepare_to_receive;
use super::worker::SqlProgram;
use crate::error::Result;
use crate::expr::Functions;
use crate::operators::in_batches;
use crate::plan::RelationId;
use crate::runtime::{self, Cluster, Replies, Round, Step, Workers};
use crate::spill::Memory;

/// Seeds and restored state are dealt to the workers in pieces of this many rows.
const PIECE_ROWS: usize = 8192;

/// Sends commands to the workers, and does not wait for them. Dropping it stops the workers.
pub(crate) struct Compute {
    workers: Workers<Command>,
    /// The worker that was dealt the last feed.
    last_worker: usize,
}

impl Compute {
    pub(crate) fn start(workers: usize, functions: Functions, memory: &Memory) -> Result<(Self, Outcomes)> {
        runtime::start(workers, program(functions, memory))
            .map(|(workers, replies)| Self::new(workers, replies, memory))
    }

    /// Starts as process 0 of a cluster. Every process has this many workers.
    pub(crate) fn lead(
        cluster: &Cluster,
        workers: usize,
        functions: Functions,
        memory: &Memory,
    ) -> Result<(Self, Outcomes)> {
        let own_memory = memory.clone();
        runtime::lead(cluster, workers, program(functions, memory), move || prepare_to_receive(&own_memory))
            .map(|(workers, replies)| Self::new(workers, replies, memory))
    }

    /// Works as another process of a cluster, until process 0 stops or any process is lost.
    pub(crate) fn follow(cluster: &Cluster, workers: usize, functions: Functions, memory: &Memory) -> Result<()> {
        runtime::follow(cluster, workers, program(functions, memory))
    }

    fn new(workers: Workers<Command>, replies: Replies<Reply>, memory: &Memory) -> (Self, Outcomes) {
        (Self { workers, last_worker: 0 }, Outcomes::new(replies, memory))
    }

    /// Adds a relation, between commits. Its constant rows appear at the next round's first step.
    pub(crate) fn install(&self, installation: Installation) -> Result<()> {
        self.broadcast(&Command::Install(installation))
    }

    /// Removes a relation that nothing reads, and frees its state.
    pub(crate) fn remove(&self, relation: RelationId) -> Result<()> {
        self.broadcast(&Command::Remove(relation))
    }

    /// Takes effect with the next round, which must begin a commit.
    pub(crate) fn watch(&self, relation: RelationId, watch: Watch) -> Result<()> {
        self.broadcast(&Command::Watch(relation, watch))
    }

    /// Has each later round's outcome hold a relation's updates, or no longer. The next round must begin a commit.
    pub(crate) fn tap(&self, relation: RelationId, is_tapped: bool) -> Result<()> {
        self.broadcast(&Command::Tap(relation, is_tapped))
    }

    /// Promises that these relations get no more records, and that no view is added.
    ///
    /// Joins and tables then let go of the rows that only a later change could have needed.
    pub(crate) fn end(&self, relations: BTreeSet<RelationId>) -> Result<()> {
        self.broadcast(&Command::End(relations))
    }

    /// Makes the next round's outcome name each operator's largest groups, which takes a look at all of them.
    pub(crate) fn find_largest_groups(&self) -> Result<()> {
        self.broadcast(&Command::FindLargestGroups)
    }

    /// Has each later round's outcome say how saved state has changed, from what it is now.
    pub(crate) fn record(&self) -> Result<()> {
        self.broadcast(&Command::Record)
    }

    /// Begins a round. One relation's records must come in order.
    pub(crate) fn submit(&mut self, round: Round, feeds: Vec<Feed>, saves: Option<Saving>) -> Result<()> {
        let round = Arc::new(round);
        let mut fed: Vec<RelationId> = feeds.iter().map(Feed::relation).collect();
        fed.dedup();
        let shares = self.deal(feeds);
        let command = |feeds| Command::Round { round: round.clone(), feeds, fed: fed.clone(), saves: saves.clone() };
        self.workers.send(shares.into_iter().map(command))
    }

    fn broadcast(&self, command: &Command) -> Result<()> {
        self.workers.send(std::iter::repeat(command).cloned())
    }

    /// Shares the feeds out in turn. The records of one step keep their order only if they pass through one worker,
    /// so a feed that goes on with a step follows the feed that began it.
    fn deal(&mut self, feeds: Vec<Feed>) -> Vec<Vec<Feed>> {
        let mut shares = vec![Vec::new(); self.workers.len()];
        // For each relation, its last step so far and the worker that has that.
        let mut last_steps = foldhash::HashMap::<RelationId, (Step, usize)>::default();
        for feed in feeds.into_iter().flat_map(into_pieces) {
            let mut worker = (self.last_worker + 1) % shares.len();
            if let Some((relation, first, last)) = steps_of(&feed) {
                if let Some(&(step, holder)) = last_steps.get(&relation)
                    && step == first
                {
                    worker = holder;
                }
                last_steps.insert(relation, (last, worker));
            }
            self.last_worker = worker;
            shares[worker].push(feed);
        }
        shares
    }
}

fn program(functions: Functions, memory: &Memory) -> impl Fn(&mut Worker) -> SqlProgram + use<> {
    let memory = memory.clone();
    move |_| SqlProgram::new(functions.clone(), &memory)
}

/// The relation of some records, with their first step and their last.
fn steps_of(feed: &Feed) -> Option<(RelationId, Step, Step)> {
    let Feed::Records { relation, rows, numbering, .. } = feed else { return None };
    match numbering {
        Numbering::Consecutive { first } => Some((*relation, *first, first + rows.len().checked_sub(1)? as Step)),
        Numbering::Listed { steps, .. } => Some((*relation, *steps.first()?, *steps.last()?)),
    }
}

fn into_pieces(feed: Feed) -> Vec<Feed> {
    match feed {
        Feed::Seed { view, table, rows } => pieces(rows).map(|rows| Feed::Seed { view, table, rows }).collect(),
        Feed::Restore(SavedState { relation, id, entries }) => {
            pieces(entries).map(|entries| Feed::Restore(SavedState { relation, id, entries })).collect()
        }
        Feed::Previous { view, rows } => pieces(rows).map(|rows| Feed::Previous { view, rows }).collect(),
        records => vec![records],
    }
}

fn pieces<T>(items: Vec<T>) -> impl Iterator<Item = Vec<T>> {
    in_batches(items.into_iter(), PIECE_ROWS)
}
