//! What a replay does with problems: stop or go on, write them down, and sum them up at the end.

use std::collections::BTreeMap;

use super::resume::Place;
use crate::connect::file::FileWriter;
use crate::engine::Delivery;
use crate::runtime::{Problem, ProblemKind};
use crate::wording::{abridged, count};
use crate::{Error, Result};

pub(super) struct Problems {
    stops: bool,
    rejects: Option<FileWriter>,
    place: Place,
    /// For each kind but the late, how many there were and the first.
    skipped: BTreeMap<ProblemKind, (u64, Problem)>,
    /// For each view, how many records were late and the grace that would have kept them.
    late: BTreeMap<String, (u64, Option<i64>)>,
}

impl Problems {
    pub(super) fn new(stops: bool, rejects: Option<FileWriter>, place: Place) -> Self {
        Self { stops, rejects, place, skipped: BTreeMap::new(), late: BTreeMap::new() }
    }

    /// Notes a round's problems. At one that stops the run, it drops that commit and the later ones.
    pub(super) fn screen(&mut self, delivery: &mut Delivery) -> Result<()> {
        if !self.place.advance(delivery.end) {
            return Ok(());
        }
        for index in 0..delivery.commits.len() {
            let problems = std::mem::take(&mut delivery.commits[index].problems);
            if let Some(fatal) = problems.iter().find(|problem| self.stops && problem.kind != ProblemKind::Late) {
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
        let record = (problem.kind == ProblemKind::Expression && !problem.record.is_empty())
            .then(|| abridged(&problem.record, 200));
        let error =
            Error::from(problem).with_hint("--on-error skip goes on past such records, and --rejects lists them");
        record.into_iter().fold(error, |error, record| error.with_excerpt(format!("  for {record}")))
    }

    fn note(&mut self, problem: Problem) -> Result<()> {
        self.write(&problem)?;
        if problem.kind == ProblemKind::Late {
            let (records, grace) = self.late.entry(problem.location).or_default();
            (*records, *grace) = (*records + 1, problem.grace_needed.max(*grace));
        } else {
            self.skipped.entry(problem.kind).or_insert((0, problem)).0 += 1;
        }
        Ok(())
    }

    fn write(&mut self, Problem { kind, location, message, record, .. }: &Problem) -> Result<()> {
        let Some(rejects) = &mut self.rejects else { return Ok(()) };
        let line =
            serde_json::json!({ "kind": kind.to_string(), "where": location, "message": message, "record": record });
        rejects.write_encoded(format!("{line}\n").as_bytes())
    }

    fn flush(&mut self) -> Result<u64> {
        self.rejects.as_mut().map_or(Ok(0), FileWriter::flush)
    }

    pub(super) fn sync(&mut self) -> Result<Option<(String, String)>> {
        let length = self.flush()?;
        self.rejects.as_mut().map_or(Ok(()), FileWriter::sync)?;
        Ok(self.place.mark(length))
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        self.rejects.take().map_or(Ok(()), FileWriter::finish)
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

/// As SQL, in the largest unit that is exact.
fn duration_text(millis: i64) -> String {
    let units = [("DAY", 86_400_000), ("HOUR", 3_600_000), ("MINUTE", 60_000), ("SECOND", 1000)];
    let (name, unit) =
        units.into_iter().find(|(_, unit)| millis > 0 && millis % unit == 0).unwrap_or(("MILLISECOND", 1));
    format!("{} {name}{}", millis / unit, if millis == unit { "" } else { "S" })
}
