//! The records of a source table that has no key.

use serde::{Deserialize, Serialize};

use super::routing::{by_key, route_to};
use super::state::KeyMap;
use super::{Data, Update};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Write<K, V> {
    Row((K, V)),
    /// Deletes every row that one worker holds.
    Clear {
        worker: u32,
        peers: u32,
    },
}

impl<K: Data, V> Write<K, V> {
    /// The writes that empty a table.
    pub(crate) fn clear(peers: usize) -> impl Iterator<Item = Self> {
        (0..peers as u32).map(move |worker| Self::Clear { worker, peers: peers as u32 })
    }

    #[inline]
    pub(crate) fn route(&self) -> u64 {
        match self {
            Self::Row(row) => by_key(row),
            Self::Clear { worker, peers } => route_to(*worker, *peers),
        }
    }

    pub(super) fn key(&self) -> Option<&K> {
        if let Self::Row((key, _)) = self { Some(key) } else { None }
    }

    /// Each write's hash in `rows`.
    pub(super) fn hashes<T>(writes: &[Update<Self>], rows: &KeyMap<K, T>) -> Vec<u32> {
        // That of a clearing is never used. It keeps the hashes in step with the writes.
        writes.iter().map(|(write, ..)| write.key().map_or(0, |key| rows.hash(key))).collect()
    }
}

/// Within a step, negative diffs apply first. Other records keep their order.
pub(super) fn negative_diffs_first<D>(updates: &mut [Update<D>]) {
    for of_step in updates.chunk_by_mut(|a, b| a.1 == b.1).filter(|of_step| of_step.len() > 1) {
        of_step.sort_by_key(|(_, _, diff)| *diff >= 0);
    }
}
