//! What a replay does with problems: stop or go on, write them down, and sum them up at the end.

use std::collections::BTreeMap;

use super::position::Position;
use crate::connect::Marks;
use crate::connect::file::FileWriter;
use crate::engine::Delivery;
use crate::replay::event::{Event, Observer};
use crate::runtime::{Problem, ProblemKind};
use crate::setting::{REJECTS, SKIP_ERRORS};
use crate::wording::{abridged, count, duration_text};
use crate::{Error, Result};

/// How much of a record an error quotes.
const QUOTED_CHARS: usize = 200;

pub(super) struct Problems {
    /// Whether any problem but a late record stops the run.
    stops: bool,
    rejects: Option<FileWriter>,
    position: Position,
    observer: Observer,
    /// For each kind but the late, how many there were and the first.
    skipped: BTreeMap<ProblemKind, (u64, Problem)>,
    /// For each view, how many records were late and the grace that would have kept them.
    late: BTreeMap<String, (u64, Option<i64>)>,
}

impl Problems {
    pub(super) fn new(stops: bool, rejects: Option<FileWriter>, position: Position, observer: Observer) -> Self {
        Self { stops, rejects, position, observer, skipped: BTreeMap::new(), late: BTreeMap::new() }
    }

    /// Whether a run that a problem stops will be rolled back to before it.
    pub(super) fn may_roll_back(&self) -> bool {
        self.stops && !self.position.name().is_empty()
    }

    /// Notes a round's problems. At one that stops the run, it drops that commit and the later ones.
    pub(super) fn screen(&mut self, delivery: &mut Delivery) -> Result<()> {
        if !self.position.advance(delivery.steps.end) {
            return Ok(());
        }
        for index in 0..delivery.commits.len() {
            let problems = std::mem::take(&mut delivery.commits[index].problems);
            if self.stops
                && let Some(fatal) = problems.iter().find(|problem| problem.kind != ProblemKind::Late)
            {
                delivery.commits.truncate(index);
                return Err(self.stop_at(fatal.clone()));
            }
            problems.into_iter().try_for_each(|problem| self.note(problem))?;
        }
        delivery.unreadable.drain(..).try_for_each(|problem| self.note(problem))?;
        self.flush().map(drop)
    }

    pub(super) fn stop_at(&mut self, problem: Problem) -> Error {
        // The problem matters more than a failure to write it down.
        _ = self.write(&problem).and_then(|()| self.flush());
        let excerpt = match problem.kind {
            ProblemKind::Expression if !problem.record.is_empty() => Some(abridged(&problem.record, QUOTED_CHARS)),
            _ => None,
        };
        let error = Error::from(problem)
            .with_hint(format!("{SKIP_ERRORS} goes on past such records, and {REJECTS} lists them"));
        match excerpt {
            Some(record) => error.with_excerpt(format!("  for {record}")),
            None => error,
        }
    }

    fn note(&mut self, problem: Problem) -> Result<()> {
        self.write(&problem)?;
        self.observer.tell(Event::Problem(&problem))?;
        if problem.kind == ProblemKind::Late {
            let (records, grace) = self.late.entry(problem.location).or_default();
            *records += 1;
            *grace = problem.grace_needed.max(*grace);
        } else {
            let (problems, _first) = self.skipped.entry(problem.kind).or_insert((0, problem));
            *problems += 1;
        }
        Ok(())
    }

    fn write(&mut self, Problem { kind, location, message, record, .. }: &Problem) -> Result<()> {
        let Some(rejects) = &mut self.rejects else { return Ok(()) };
        let line =
            serde_json::json!({ "kind": kind.to_string(), "where": location, "message": message, "record": record });
        rejects.write_encoded(format!("{line}\n").as_bytes())
    }

    /// Gives the length of the file, if there is one.
    fn flush(&mut self) -> Result<u64> {
        match &mut self.rejects {
            Some(rejects) => rejects.flush(),
            None => Ok(0),
        }
    }

    pub(super) fn sync(&mut self, marks: &mut Marks) -> Result<()> {
        let length = self.flush()?;
        if let Some(rejects) = &mut self.rejects {
            rejects.sync()?;
        }
        self.position.mark(length, marks);
        Ok(())
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        match self.rejects.take() {
            Some(rejects) => rejects.finish(),
            None => Ok(()),
        }
    }

    pub(super) fn summary(&self) -> Vec<String> {
        let skipped = self.skipped.iter().map(|(kind, (problems, first))| match kind {
            ProblemKind::Expression => {
                format!("{} failed and gave NULL; the first was in {first}", count(*problems, "expression"))
            }
            _ => format!("skipped {}; the first was {first}", count(*problems, "unreadable record")),
        });
        let late = self.late.iter().map(|(view, (records, grace))| {
            let cure = grace.map(|grace| format!("; GRACE PERIOD {} would have kept them all", duration_text(grace)));
            format!("{view} left out {}{}", count(*records, "late record"), cure.unwrap_or_default())
        });
        skipped.chain(late).collect()
    }
}
