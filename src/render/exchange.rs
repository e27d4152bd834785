//! Chunks on their way between workers. They stay columns.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::chunk::Chunk;
use crate::operators::{Moment, ROUTE_SEED, Scope, Update, route_to, worker_of};
use crate::value::Batch;

/// Some updates of one of a machine's inputs, for one worker.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Parcel {
    route: u64,
    pub(super) input: usize,
    pub(super) chunk: Chunk,
}

impl Parcel {
    pub(super) fn route(&self) -> u64 {
        self.route
    }
}

/// Makes the parcels of one input on one worker.
#[derive(Clone, Copy)]
pub(super) struct Dealer {
    input: usize,
    worker: usize,
    workers: usize,
}

impl Dealer {
    pub(super) fn new(scope: Scope<'_>, input: usize) -> Self {
        Self { input, worker: scope.index(), workers: scope.peers() }
    }

    /// Each worker's route, with the numbers of the rows whose keys are its own. It also gets those that go `to_all`.
    pub(super) fn shares(self, keys: &Batch, to_all: impl Fn(usize) -> bool) -> Vec<(u64, Vec<u32>)> {
        if self.workers == 1 {
            return vec![(self.route(0), (0..keys.len() as u32).collect())];
        }

        // An eighth to spare, so that an uneven split seldom makes a share grow.
        let room = keys.len() / self.workers * 9 / 8;
        let mut shares: Vec<_> = (0..self.workers).map(|to| (self.route(to), Vec::with_capacity(room))).collect();
        for (row, hash) in keys.hashes(ROUTE_SEED).into_iter().enumerate() {
            if to_all(row) {
                shares.iter_mut().for_each(|(_, rows)| rows.push(row as u32));
            } else {
                shares[worker_of(u64::from(hash) << 32, self.workers)].1.push(row as u32);
            }
        }
        shares.retain(|(_, rows)| !rows.is_empty());
        shares
    }

    /// Rows with equal `keys` go to the same worker.
    pub(super) fn by_keys(self, chunk: &Chunk, keys: &Batch) -> Vec<Update<Parcel>> {
        let parcel = |(route, rows): (u64, Vec<u32>)| {
            self.parcel(route, if rows.len() == chunk.len() { chunk.clone() } else { chunk.take(&rows) })
        };
        self.shares(keys, |_| false).into_iter().filter_map(parcel).collect()
    }

    pub(super) fn to_all(self, chunk: &Chunk) -> Vec<Update<Parcel>> {
        (0..self.workers).filter_map(|to| self.parcel(self.route(to), chunk.clone())).collect()
    }

    pub(super) fn to_self(self, chunk: &Chunk) -> Vec<Update<Parcel>> {
        self.parcel(self.route(self.worker), chunk.clone()).into_iter().collect()
    }

    pub(super) fn to_first(self, chunk: &Chunk) -> Vec<Update<Parcel>> {
        self.parcel(self.route(0), chunk.clone()).into_iter().collect()
    }

    fn route(self, worker: usize) -> u64 {
        route_to(worker as u32, self.workers as u32)
    }

    fn parcel(self, route: u64, chunk: Chunk) -> Option<Update<Parcel>> {
        let step = *chunk.steps.first()?;
        Some((Parcel { route, input: self.input, chunk }, step, 1))
    }
}

/// The chunks that one input has had in a round.
#[derive(Default)]
pub(super) struct Arrived(Vec<Chunk>);

impl Arrived {
    pub(super) fn push(&mut self, chunk: Chunk) {
        self.0.push(chunk);
    }

    /// Takes them as one, in order of steps and at the moment's grain. `None` if there are none.
    ///
    /// If more of the round is to come, it leaves the rows that some of that may precede. They are this `part` of a step.
    pub(super) fn take(&mut self, moment: Moment<'_>, part: u64) -> Option<Chunk> {
        let mut chunks = std::mem::take(&mut self.0);
        if chunks.is_empty() {
            return None;
        }
        chunks.sort_by_key(|chunk| (chunk.steps[0], chunk.steps[chunk.len() - 1]));
        let mut all = Chunk::concat(&chunks.iter().collect::<Vec<_>>());
        drop(chunks);

        moment.move_all(Arc::make_mut(&mut all.steps).as_mut_slice());
        let all = all.in_step_order();
        let Some(until) = moment.until else { return Some(all) };
        let is_due = |row: usize| (all.steps[row], part) <= until;
        self.0.extend(Some(all.filter(|row| !is_due(row))).filter(|later| later.len() > 0));
        Some(all.filter(is_due)).filter(|due| due.len() > 0)
    }
}
