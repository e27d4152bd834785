//! All of a replay's outputs, as the engine's listener.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::open::OpenOutput;
use super::pool::{Failure, WriterPool};
use super::position::Position;
use super::problems::Problems;
use super::sink::SinkOutput;
use crate::connect::Marks;
use crate::engine::{Committed, Delivery, Failed, Listen, Standpoint};
use crate::plan::RelationId;
use crate::replay::assertions::Assertions;
use crate::runtime::{Problem, Step};
use crate::{Error, ErrorKind, Result, Sink};

pub(in crate::replay) struct Outputs {
    pool: WriterPool,
    /// The name that sinks know this history of commits by.
    run: String,
    problems: Problems,
    pub(in crate::replay) assertions: Assertions,
    limits: Limits,
    /// The names of the relations that are written, in lower case.
    names: BTreeSet<String>,
    held: Held,
    /// Rounds that would be rolled back if a failing expression in the open commit stood.
    in_doubt: Vec<Delivery>,
    stopped_at: Option<Step>,
    is_finished: bool,
}

/// The bytes that outputs hold, by lineage.
pub(super) type Held = Vec<(RelationId, Arc<AtomicU64>)>;

/// The `LIMIT`s of push queries.
pub(super) struct Limits {
    /// How many more changes each may give.
    pub(super) left: BTreeMap<RelationId, u64>,
    /// Raised once they all have reached their limits. There is none if anything else is written.
    pub(super) satisfied: Option<Arc<AtomicBool>>,
}

impl Outputs {
    pub(super) fn new(
        pool: WriterPool,
        run: String,
        problems: Problems,
        assertions: Assertions,
        limits: Limits,
        names: BTreeSet<String>,
        held: Held,
    ) -> Self {
        Self {
            pool,
            run,
            problems,
            assertions,
            limits,
            names,
            held,
            in_doubt: Vec::new(),
            stopped_at: None,
            is_finished: false,
        }
    }

    pub(in crate::replay) fn add_sink(&mut self, sink: Box<dyn Sink>, standpoint: Standpoint<'_>) -> Result<()> {
        if self.is_finished {
            return Err(Error::new(ErrorKind::Usage, "the outputs have stopped, so no sink can be added"));
        }
        let relation = standpoint.entry.relation.clone();
        let output = SinkOutput::open_at(sink, standpoint, &self.run)?;
        self.names.insert(relation.name.to_lowercase());
        self.pool.spawn(vec![OpenOutput::new(Box::new(output), Position::default(), vec![relation])])
    }

    /// Until all that it has received is written.
    pub(in crate::replay) fn wait(&self) -> Result<()> {
        self.pool.wait()?;
        self.pool.failure().check()
    }

    /// The step to roll the state back to, if a failing expression has stopped the run. No sink has had more.
    pub(in crate::replay) fn stopped_at(&self) -> Option<Step> {
        self.stopped_at
    }

    /// Tells of the views that have failed again while the state was recovered.
    pub(in crate::replay) fn tell_of_failures(&mut self, failed: &[Failed]) -> Result<()> {
        self.warn(&failure_warnings(failed, &self.names))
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
        if delivery.is_new {
            self.warn(&failure_warnings(&delivery.failed, &self.names))?;
        }

        let is_in_doubt = self.problems.may_roll_back() && (verdict.is_err() || delivery.has_open_errors);
        self.in_doubt.push(delivery);
        if is_in_doubt && verdict.is_ok() {
            return Ok(());
        }
        if is_in_doubt {
            self.stopped_at = Some(self.in_doubt[0].steps.start);
        }
        for delivery in self.in_doubt.drain(..) {
            self.pool.write(delivery, !is_in_doubt)?;
        }
        verdict
    }

    fn held_bytes(&self) -> Result<BTreeMap<RelationId, u64>> {
        if !self.held.is_empty() {
            self.pool.wait()?;
        }
        let mut held = BTreeMap::new();
        for (lineage, bytes) in &self.held {
            *held.entry(*lineage).or_default() += bytes.load(Ordering::Relaxed);
        }
        Ok(held)
    }

    fn warn(&mut self, warnings: &[String]) -> Result<()> {
        if self.is_finished { Ok(()) } else { self.pool.observer.warn(warnings) }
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

/// One for each cause.
fn failure_warnings(failed: &[Failed], written: &BTreeSet<String>) -> Vec<String> {
    let warning = |of_cause: &[Failed]| {
        let names = of_cause.iter().map(|failed| failed.relation.name.as_str());
        let stopped: Vec<&str> = names.filter(|name| written.contains(&name.to_lowercase())).collect();
        match of_cause[0].error.message() {
            cause if stopped.is_empty() => cause.to_owned(),
            cause => format!("{cause}; the outputs of {} have stopped", stopped.join(", ")),
        }
    };
    failed.chunk_by(|a, b| a.error.message() == b.error.message()).map(warning).collect()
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
