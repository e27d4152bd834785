//! All of a replay's outputs, as the engine's listener.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::pool::{Failure, WriterPool};
use super::problems::Problems;
use crate::engine::{Committed, Delivery, Listen};
use crate::plan::RelationId;
use crate::replay::assertions::Assertions;
use crate::runtime::Problem;
use crate::sequence::Marks;
use crate::{Error, Result};

pub(in crate::replay) struct Outputs {
    pool: WriterPool,
    problems: Problems,
    pub(in crate::replay) assertions: Assertions,
    limits: Limits,
    is_finished: bool,
}

/// The `LIMIT`s of push queries.
pub(super) struct Limits {
    /// How many more changes each may give.
    pub(super) left: BTreeMap<RelationId, u64>,
    /// Raised once they all have reached their limits. There is none if anything else is written.
    pub(super) satisfied: Option<Arc<AtomicBool>>,
}

impl Outputs {
    pub(super) fn new(pool: WriterPool, problems: Problems, assertions: Assertions, limits: Limits) -> Self {
        Self { pool, problems, assertions, limits, is_finished: false }
    }

    pub(in crate::replay) fn failure(&self) -> Failure {
        self.pool.failure()
    }

    /// A flag that is raised once nothing more is wanted, if that can happen.
    pub(in crate::replay) fn satisfied(&self) -> Option<Arc<AtomicBool>> {
        self.limits.satisfied.clone()
    }

    pub(in crate::replay) fn pause(&mut self) -> Result<()> {
        self.pool.pause()
    }

    /// Reports the record that stops the run.
    pub(in crate::replay) fn stop_at(&mut self, problem: Problem) -> Error {
        self.problems.stop_at(problem)
    }

    pub(in crate::replay) fn finish(&mut self, is_whole: bool) -> Result<()> {
        self.is_finished = true;
        let rejects = self.problems.finish();
        let others = self.pool.finish(is_whole);
        rejects.and(others)
    }

    pub(in crate::replay) fn summary(&self) -> Vec<String> {
        self.problems.summary()
    }
}

impl Listen for Outputs {
    fn receive(&mut self, mut delivery: Delivery) -> Result<()> {
        if self.is_finished {
            return Ok(());
        }
        // The commits before a problem that stops the run are still written.
        let verdict = self.problems.screen(&mut delivery);
        self.limits.apply(&mut delivery.commits);
        if delivery.is_new {
            self.assertions.receive(&delivery.commits);
        }
        self.pool.write(delivery)?;
        verdict
    }

    fn sync(&mut self) -> Result<Marks> {
        if self.is_finished {
            return Ok(Marks::new());
        }
        let mut marks = self.pool.sync()?;
        self.problems.sync(&mut marks)?;
        Ok(marks)
    }
}

impl Limits {
    fn apply(&mut self, commits: &mut [Committed]) {
        for (id, changes) in commits.iter_mut().flat_map(|commit| &mut commit.changes) {
            if let Some(left) = self.left.get_mut(id) {
                changes.truncate(usize::try_from(*left).unwrap_or(usize::MAX));
                *left -= changes.len() as u64;
            }
        }
        if let Some(satisfied) = &self.satisfied {
            satisfied.store(self.left.values().all(|left| *left == 0), Ordering::Relaxed);
        }
    }
}
