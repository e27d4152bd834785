//! The replays of a study.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::comparison::{Comparison, Measurement, StateSample};
use super::subject::Subject;
use crate::engine::Latencies;
use crate::replay::options::{Options, Trial};
use crate::replay::output::Target;
use crate::replay::paths::check_paths;
use crate::replay::run::Run;
use crate::replay::script::Script;
use crate::{Error, ErrorKind, Report, Result};

/// About how many commits are run alone, for their latency and the state after them.
const SAMPLED_COMMITS: u64 = 200;

#[derive(Clone, Copy)]
pub(super) struct Setting {
    pub(super) workers: usize,
    pub(super) commit_size: u64,
}

/// Makes any number of replays of one script and its inputs.
pub(super) struct Trials {
    options: Options,
    pub(super) script: Script,
}

/// What came of one replay of a view.
struct Finished {
    answer: Answer,
    commits: u64,
    time: Duration,
}

#[derive(Clone, Copy, PartialEq)]
struct Answer {
    records: u64,
    digest: u64,
}

/// The commits that have been run alone.
#[derive(Default)]
struct Samples {
    latencies: Option<Latencies>,
    state: Vec<StateSample>,
}

impl Trials {
    pub(super) fn new(mut options: Options, reports: &[PathBuf]) -> Result<Self> {
        let has_outputs = !options.targets.is_empty() || options.dump_out.is_some() || options.rejects.is_some();
        if has_outputs || options.follow || options.engine.state.is_some() || options.engine.cluster.is_some() {
            let message = "a study repeats its replay, which can have no outputs, state or cluster, and cannot follow";
            return Err(Error::new(ErrorKind::Usage, message));
        }
        // With the clock, random values are the same in every replay too.
        options.engine.functions = options.engine.functions.at(Some(options.engine.functions.now()));
        options.trial = Some(Trial::WholeScript);

        let script = Script::bind_alone(&options)?;
        // A pipe must be known by now, to be kept for every replay.
        for source in script.sources() {
            options.file_of(&source.relation.name, &source.properties);
        }
        if let Some(dump) = &options.dump {
            options.supplies.file_at(dump.clone());
        }
        check_paths(&options, reports)?;
        Ok(Self { options, script })
    }

    /// Runs the whole script once, which finds its errors and warnings, and warms the files. Gives its records.
    pub(super) fn rehearse(&self) -> Result<u64> {
        let mut run = Run::prepare(self.options_for(Trial::WholeScript)?)?;
        let outcome = run.play();
        let report = finish(run, outcome)?;
        self.options.observer.warn(&report.warnings)?;
        Ok(report.stats.records)
    }

    pub(super) fn compare(&self, subject: &Subject, setting: Setting, turns: usize) -> Result<Comparison> {
        let mut times = [Vec::new(), Vec::new()];
        let mut replays = Vec::new();
        for turn in 0..turns {
            // Neither always goes first.
            for is_multiset in [turn % 2 == 1, turn % 2 == 0] {
                let finished = self.replay(subject, setting, is_multiset, &mut Run::play)?;
                times[usize::from(is_multiset)].push(finished.time);
                replays.push(finished);
            }
        }
        let Finished { answer, commits, .. } = replays[0];
        replays.iter().try_for_each(|other| check_same(subject, answer, other.answer))?;

        let mut measure = |is_multiset: bool| -> Result<Measurement> {
            let mut samples = Samples::default();
            let mut sample = |run: &mut Run| samples.take_all(run, &subject.relation, commits / SAMPLED_COMMITS);
            let sampled = self.replay(subject, setting, is_multiset, &mut |run| run.play_with(&mut sample))?;
            check_same(subject, answer, sampled.answer)?;

            let times = &mut times[usize::from(is_multiset)];
            times.sort();
            Ok(Measurement {
                records_per_second: answer.records as f64 / times[times.len() / 2].as_secs_f64(),
                commit_latency_ms: samples.latencies.as_ref().map(Latencies::summary),
                peak_state_bytes: samples.state.iter().map(|sample| sample.bytes).max().unwrap_or(0),
                state: samples.state,
            })
        };
        Ok(Comparison {
            view: subject.view.clone(),
            workers: setting.workers,
            commit_size: setting.commit_size,
            records: answer.records,
            aggregates: subject.aggregates.clone(),
            source_tables: subject.source_tables.clone(),
            cheapest: measure(false)?,
            multiset: measure(true)?,
        })
    }

    fn replay(
        &self,
        subject: &Subject,
        setting: Setting,
        is_multiset: bool,
        play: &mut dyn FnMut(&mut Run) -> Result<()>,
    ) -> Result<Finished> {
        let mut options = self.options_for(Trial::View { name: subject.relation.clone(), is_multiset })?;
        let digest = Arc::new(AtomicU64::new(0));
        options.targets.push((subject.relation.clone(), Target::Digest(digest.clone())));
        options.engine.workers = Some(setting.workers);
        options.commit_every = Some(setting.commit_size);

        let mut run = Run::prepare(options)?;
        let start = Instant::now();
        let outcome = play(&mut run).and_then(|()| run.commit());
        let time = start.elapsed();
        let stats = finish(run, outcome)?.stats;
        let answer = Answer { records: stats.records, digest: digest.load(Ordering::Relaxed) };
        Ok(Finished { answer, commits: stats.commits, time })
    }

    fn options_for(&self, trial: Trial) -> Result<Options> {
        let own = &self.options;
        // Each replay accounts for its memory by itself.
        let engine = own.engine.clone();
        Ok(Options {
            script: own.script.clone(),
            origin: own.origin.clone(),
            supplies: own.supplies.repeated(|file| file.again(engine.memory()))?,
            engine,
            dump: own.dump.clone(),
            #[cfg(feature = "kafka")]
            kafka: own.kafka.clone(),
            #[cfg(feature = "postgres")]
            postgres: own.postgres.clone(),
            format: own.format,
            keep_open: own.keep_open,
            on_error: own.on_error,
            stop: own.stop.clone(),
            trial: Some(trial),
            ..Options::default()
        })
    }
}

impl Samples {
    /// Reads all the inputs. It runs one commit alone, then passes over so many, and so on.
    fn take_all(&mut self, run: &mut Run, relation: &str, passed_over: u64) -> Result<()> {
        // What the script has written before is not to be timed.
        run.read_commits(0)?;
        let written = run.engine().stats().records;
        loop {
            let start = Instant::now();
            let is_whole = run.read_commits(1)?;
            let latency = start.elapsed();
            // A part of a commit counts only if it is all that the inputs have.
            if is_whole || (self.latencies.is_none() && run.engine().stats().records > written) {
                self.latencies.get_or_insert_default().add(latency, 1);
            }
            self.weigh(run, relation);
            if !is_whole {
                return Ok(());
            }
            if !run.read_commits(passed_over)? {
                self.weigh(run, relation);
                return Ok(());
            }
        }
    }

    fn weigh(&mut self, run: &Run, relation: &str) {
        let stats = run.engine().stats();
        let own = stats.operators.iter().filter(|operator| operator.view == relation);
        let sample = StateSample { records: stats.records, bytes: own.map(|operator| operator.state_bytes).sum() };
        if self.state.last().is_none_or(|last| last.records < sample.records) {
            self.state.push(sample);
        }
    }
}

fn finish(run: Run, outcome: Result<()>) -> Result<Report> {
    let report = run.finish(outcome)?;
    if report.stopped {
        return Err(Error::new(ErrorKind::Cancelled, "the study was stopped"));
    }
    Ok(report)
}

fn check_same(subject: &Subject, first: Answer, other: Answer) -> Result<()> {
    if first == other {
        return Ok(());
    }
    let error = Error::new(ErrorKind::Assertion, format!("the answers of {} differ between two replays", subject.view));
    Err(error.with_hint(if first.records == other.records {
        "its inputs must stay as they are, and a function of your own must give the same result each time".to_owned()
    } else {
        format!("its inputs have changed, from {} records to {}", first.records, other.records)
    }))
}
