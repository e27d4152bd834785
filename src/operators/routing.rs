//! Which worker an update goes to.

use std::hash::Hash;
use std::mem::take;

use foldhash::fast::FixedState;
use timely::communication::Push;
use timely::dataflow::channels::Message;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::progress::Stamp;

use super::Update;
use super::state::spread_hash;

/// Any number would do, as long as all workers have the same.
pub(crate) const ROUTE_SEED: u64 = 0x6d69_6c6c;

/// Splits each container into one for each worker. Timely's own exchange would send a message every few kilobytes.
pub(super) struct Router<F>(pub(super) F);

impl<D, F: Fn(&D) -> u64> Distributor<Vec<Update<D>>> for Router<F> {
    fn partition<T: Clone, P: Push<Message<T, Vec<Update<D>>>>>(
        &mut self,
        updates: &mut Vec<Update<D>>,
        stamp: &Stamp<T>,
        workers: &mut [P],
    ) {
        let share = updates.len() / workers.len();
        // An eighth to spare, so that an uneven split seldom makes a part grow.
        let mut parts: Vec<_> = workers.iter().map(|_| Vec::with_capacity(share + share / 8)).collect();
        for update in take(updates) {
            let route = (self.0)(&update.0);
            parts[worker_of(route, workers.len())].push(update);
        }
        for (part, worker) in parts.iter_mut().zip(workers) {
            if !part.is_empty() {
                Message::push_at(part, stamp.clone(), worker);
            }
        }
    }

    fn flush<T: Clone, P: Push<Message<T, Vec<Update<D>>>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}

/// A hash that is the same on every worker, and unrelated to the one that their tables use.
#[inline(always)]
fn route_hash<T: Hash>(value: &T) -> u64 {
    spread_hash(&FixedState::with_seed(ROUTE_SEED), value)
}

/// Scales a route's upper half to the number of workers, which takes no division.
#[inline(always)]
pub(crate) fn worker_of(route: u64, peers: usize) -> usize {
    (((route >> 32) * peers as u64) >> 32) as usize
}

/// The route that leads to one of `peers` workers: the inverse of [`worker_of`].
pub(crate) fn route_to(worker: u32, peers: u32) -> u64 {
    (u64::from(worker) << 32).div_ceil(peers.into()) << 32
}

/// Routes an update by its key.
#[inline]
pub(crate) fn by_key<K: Hash, V>((key, _): &(K, V)) -> u64 {
    route_hash(key)
}

/// Routes an update by all of it.
#[inline]
pub(crate) fn by_value<D: Hash>(data: &D) -> u64 {
    route_hash(data)
}
