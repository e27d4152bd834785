//! An output that keeps only a hash of what it is given, so that two runs can be compared.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::quality::FixedState;

use super::destination::Output;
use crate::Result;
use crate::engine::Committed;
use crate::plan::Relation;

pub(super) struct Digest {
    pub(super) relation: Arc<Relation>,
    pub(super) sum: Arc<AtomicU64>,
}

impl Output for Digest {
    fn write(&mut self, commits: &[Committed]) -> Result<()> {
        for commit in commits {
            let changes = commit.list_of(&self.relation).into_iter().flat_map(|list| list.iter());
            let hashes = changes.map(|change| FixedState::default().hash_one((commit.number, change)));
            self.sum.fetch_add(hashes.fold(0, u64::wrapping_add), Ordering::Relaxed);
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: bool) -> Result<()> {
        Ok(())
    }
}
