//! A round's updates for one machine, when they are too many to hold.

use std::cmp::Ordering;
use std::iter::Peekable;

use serde::{Deserialize, Serialize};
use timely::ExchangeData;

use super::state::Runs;
use super::{Division, Position, Update, weight};
use crate::runtime::Diff;
use crate::spill::Account;

/// They are on disk, in the order in which the machine is to take them.
pub(super) struct Backlog<D> {
    runs: Runs<Queued<D>>,
    arrivals: u64,
}

/// A backlog that is being taken.
pub(super) struct Draining<D: 'static>(Peekable<Box<dyn Iterator<Item = Queued<D>>>>);

#[derive(Clone, Serialize, Deserialize)]
struct Queued<D> {
    position: Position,
    /// It keeps the order of those that share a position, and keeps equal ones apart.
    arrival: u64,
    data: D,
    diff: Diff,
}

impl<D> Default for Backlog<D> {
    fn default() -> Self {
        Self { runs: Runs::without_index(), arrivals: 0 }
    }
}

impl<D: ExchangeData + Clone + Sync> Backlog<D> {
    /// `part` says where in its step an update goes.
    pub(super) fn add(
        &mut self,
        updates: impl Iterator<Item = Update<D>>,
        part: &dyn Fn(&D) -> u64,
        account: &Account,
    ) {
        let queue = |((data, step, diff), arrival)| (Queued { position: (step, part(&data)), arrival, data, diff }, 1);
        let mut queued: Vec<_> = updates.zip(self.arrivals..).map(queue).collect();
        self.arrivals += queued.len() as u64;
        queued.sort_unstable();
        self.runs.add(queued.into_iter(), account);
    }

    pub(super) fn drain(self) -> Draining<D> {
        let queued: Box<dyn Iterator<Item = _>> = Box::new(self.runs.into_entries().map(|(queued, _)| queued));
        Draining(queued.peekable())
    }
}

impl<D: ExchangeData> Draining<D> {
    /// That of the next update.
    pub(super) fn position(&mut self) -> Option<Position> {
        self.0.peek().map(|queued| queued.position)
    }

    /// About so many bytes of the next updates, and as many more as cannot be parted from them.
    pub(super) fn take(&mut self, bytes: usize, division: Division) -> Vec<Update<D>> {
        let mut updates = Vec::new();
        let mut taken = 0;
        let mut last = None;
        while let Some(Queued { position, data, diff, .. }) =
            self.0.next_if(|next| taken <= bytes || (division != Division::Anywhere && Some(next.position) == last))
        {
            updates.push((data, position.0, diff));
            taken += weight(&updates[updates.len() - 1..]);
            last = Some(position);
        }
        updates
    }
}

impl<D> Ord for Queued<D> {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.position, self.arrival).cmp(&(other.position, other.arrival))
    }
}

impl<D> PartialOrd for Queued<D> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<D> PartialEq for Queued<D> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<D> Eq for Queued<D> {}
