//! Replays that run to their end, once or as a study.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use millpond::cli::show;
use millpond::study::Study;
use millpond::{Event, Replay};
use pyo3::prelude::*;

use crate::errors::exception;
use crate::job::Job;
use crate::owned::lock;
use crate::rows::{Piece, Rows};
use crate::waiting::{Flag, interruptible};

/// What a replay tells while it runs.
#[derive(Default)]
struct Heard {
    warnings: Vec<String>,
    /// A pull query has no name.
    results: Vec<(Option<String>, Vec<Piece>)>,
    /// The place among those of each result that may have more pieces.
    unfinished: HashMap<Option<String>, usize>,
}

impl Heard {
    fn listening_to(replay: Replay) -> (Replay, Arc<Mutex<Self>>) {
        let heard = Arc::new(Mutex::new(Self::default()));
        let listener = heard.clone();
        let hear = move |event: Event<'_>| {
            lock(&listener).hear(event);
            Ok(())
        };
        (replay.on_event(hear), heard)
    }

    fn hear(&mut self, event: Event<'_>) {
        match event {
            Event::Warning(warning) => self.warnings.push(warning.to_owned()),
            Event::Rows { name, rows, more, .. } => {
                let name = name.map(str::to_owned);
                let place = self.unfinished.remove(&name).unwrap_or_else(|| {
                    self.results.push((name.clone(), Vec::new()));
                    self.results.len() - 1
                });
                self.results[place].1.push(Piece::Rows(rows.clone()));
                if more {
                    self.unfinished.insert(name, place);
                }
            }
            _ => {}
        }
    }
}

/// The results with their names, the statistics as JSON, and the warnings.
type Report = (Vec<(Option<String>, Rows)>, String, Vec<String>);

#[pyfunction]
pub(crate) fn run(py: Python<'_>, job: Job) -> PyResult<Report> {
    let run = |stop: &Flag| {
        let (replay, heard) = Heard::listening_to(job.replay(stop)?);
        let report = replay.run()?;
        let Heard { mut warnings, results, .. } = std::mem::take(&mut *lock(&heard));
        warnings.extend(report.warnings);
        let results = results.into_iter().map(|(name, pieces)| (name, Rows::new(pieces)));
        Ok((results.collect(), serde_json::json!(report.stats).to_string(), warnings))
    };
    interruptible(py, run)?.map_err(exception)
}

/// Gives the comparisons as JSON, as tables and as a chart, and the warnings.
#[pyfunction]
pub(crate) fn study(
    py: Python<'_>,
    job: Job,
    views: Vec<String>,
    workers: Vec<usize>,
    commit_sizes: Vec<u64>,
    turns: usize,
) -> PyResult<(String, String, String, Vec<String>)> {
    let run = move |stop: &Flag| {
        let (replay, heard) = Heard::listening_to(job.replay(stop)?);
        let study = Study::new(replay).workers(workers).commit_sizes(commit_sizes).turns(turns);
        let comparisons = views.into_iter().fold(study, Study::view).run()?;
        let json = serde_json::json!(comparisons).to_string();
        let warnings = std::mem::take(&mut lock(&heard).warnings);
        Ok((json, show::study_tables(&comparisons), show::study_chart(&comparisons)?, warnings))
    };
    interruptible(py, run)?.map_err(exception)
}
