//! Telling of late records as they come, with the record that made them late.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::render::{Feed, Late, Numbering, location_of};
use crate::runtime::{Round, SourceId, Step, Tick};
use crate::sequence::time_text;
use crate::sql::{Catalog, Planned};
use crate::wording::{abridged, count};

/// A view's late records are told of no more often than this.
const INTERVAL: Duration = Duration::from_secs(10);
const QUOTED_CHARS: usize = 200;

#[derive(Default)]
pub(super) struct LateLog {
    /// By location.
    views: BTreeMap<String, View>,
    /// The highest event time of each source, and where its record is.
    movers: BTreeMap<SourceId, (i64, String)>,
}

#[derive(Default)]
struct View {
    sources: Vec<SourceId>,
    told_at: Option<Instant>,
    /// How many records have been late since, and what to say of the first.
    untold: Option<(u64, String)>,
}

impl LateLog {
    pub(super) fn add_view(&mut self, view: &Planned) {
        let times = view.plan.operators.iter().filter_map(|operator| operator.closing_time());
        let sources: Vec<SourceId> = times.flat_map(|time| time.sources).collect();
        if !sources.is_empty() {
            self.views.insert(location_of(&view.entry.relation.name), View { sources, ..View::default() });
        }
    }

    pub(super) fn note(&mut self, round: &Round, feeds: &[Feed], late: BTreeMap<String, Late>, catalog: &Catalog) {
        let mover = |tick: &Tick| (tick.event_time, place_of(tick, feeds, catalog).unwrap_or_default());
        for (location, Late { step, problem, records }) in late {
            let Some(view) = self.views.get_mut(&location) else { continue };
            let (untold, _) = view.untold.get_or_insert_with(|| {
                let in_round = highest(round, step, |source| view.sources.contains(&source)).map(mover);
                let earlier = view.sources.iter().filter_map(|source| self.movers.get(source)).cloned();
                let cause = match in_round.into_iter().chain(earlier).max_by_key(|(time, _)| *time) {
                    Some((time, place)) => format!("; the highest event time, {}, is that of {place}", time_text(time)),
                    None => String::new(),
                };
                (0, format!("{}: {}{cause}", abridged(&problem.record, QUOTED_CHARS), problem.message))
            });
            *untold += records;
        }

        let mut latest: BTreeMap<SourceId, &Tick> = BTreeMap::new();
        for run in round.ticks.chunk_by(|a, b| a.source == b.source) {
            let first = run.iter().rev().max_by_key(|tick| tick.event_time).unwrap_or(&run[0]);
            let known = latest.entry(first.source).or_insert(first);
            if first.event_time > known.event_time {
                *known = first;
            }
        }
        for (source, tick) in latest {
            if self.movers.get(&source).is_none_or(|(time, _)| tick.event_time > *time) {
                self.movers.insert(source, mover(tick));
            }
        }
    }

    /// When what has been held back is to be told.
    pub(super) fn next_due(&self) -> Option<Instant> {
        let waiting = self.views.values().filter(|view| view.untold.is_some());
        waiting.map(|view| view.told_at.map_or_else(Instant::now, |told| told + INTERVAL)).min()
    }

    /// What is due to be told.
    pub(super) fn take_warnings(&mut self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (location, view) in &mut self.views {
            if let Some((records, first)) =
                view.untold.take_if(|_| view.told_at.is_none_or(|at| at.elapsed() >= INTERVAL))
            {
                view.told_at = Some(Instant::now());
                warnings.push(format!(
                    "{location} is leaving out {}, the first of them {first}",
                    count(records, "late record")
                ));
            }
        }
        warnings
    }
}

/// The first record with the highest time up to a step.
fn highest(round: &Round, step: Step, is_wanted: impl Fn(SourceId) -> bool) -> Option<&Tick> {
    round
        .ticks
        .iter()
        .rev()
        .filter(|tick| tick.step <= step && is_wanted(tick.source))
        .max_by_key(|tick| tick.event_time)
}

fn place_of(tick: &Tick, feeds: &[Feed], catalog: &Catalog) -> Option<String> {
    feeds.iter().find_map(|feed| {
        let Feed::Records { relation, records, rows, numbering, origin } = feed else { return None };
        let source = &catalog.by_id(*relation).filter(|source| source.relation.origin == tick.source)?.relation;
        let mut of_step = match numbering {
            Numbering::Consecutive { first } => tick.step.checked_sub(*first).map(|at| at as usize..at as usize + 1)?,
            Numbering::Listed { steps, .. } => {
                steps.partition_point(|&step| step < tick.step)..steps.partition_point(|&step| step <= tick.step)
            }
        };
        let row = rows.start
            + of_step.find(|&at| at < rows.len() && records.times.get(rows.start + at) == Some(&tick.event_time))?;
        Some(match **origin == source.name {
            true => format!("a record that was written to {origin}"),
            false => format!("the record at {origin}:{}", records.lines.get(row)?),
        })
    })
}
