//! What retraction costs: every aggregate strategy, and differential's stock `reduce`, on identical input.
//!
//! `cargo bench --bench study` measures. With `UPDATE_DOCS=1` it also rewrites the figures and charts of
//! `docs/study.md`.

#![allow(clippy::print_stdout)]

mod allocator;
mod chart;
mod codecs;
mod contender;
mod group_size;
mod report;
mod state_bytes;
mod stock;
mod workload;

use std::time::{Duration, Instant};

use contender::{Contender, Strategy};
use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use report::{Point, Sweep};
use workload::{Retractions, Setting, Workload};

/// A contender is loaded afresh once its groups have grown by this share.
const MOST_GROWTH: f64 = 0.25;

const BASE: Setting = Setting {
    groups: 1000,
    group_size: 1000,
    retractions: Retractions::Random { percent: 50 },
    commit_size: 1000,
    workers: 2,
};

fn sweeps() -> Vec<(Sweep, Vec<(String, Setting)>)> {
    let sizes = [10, 1000, 100_000, 1_000_000];
    let by_size = |setting: Setting, total: Option<usize>| {
        let of_size =
            |size: usize| Setting { group_size: size, groups: total.map_or(1, |total| total / size), ..setting };
        sizes.map(|size| (size.to_string(), of_size(size))).to_vec()
    };
    let shares = [0, 10, 25, 50].map(|percent| (format!("{percent}%"), Retractions::Random { percent }));
    let shares = shares.into_iter().chain([("50%, the maximum".to_owned(), Retractions::Maximum)]);
    vec![
        (
            Sweep::new("stream", "A stream of a million values, by group size", "values in a group"),
            by_size(Setting { retractions: Retractions::Impossible, ..BASE }, Some(1_000_000)),
        ),
        (
            Sweep::new(
                "table",
                "A table of a million values, half of its changes retractions, by group size",
                "values in a group",
            ),
            by_size(BASE, Some(1_000_000)),
        ),
        (
            Sweep::new(
                "one-group",
                "A table that is one group, half of its changes retractions",
                "values in the group",
            ),
            by_size(BASE, None),
        ),
        (
            Sweep::new("retractions", "A thousand groups of a thousand, by share of retractions", "retractions"),
            shares.map(|(label, retractions)| (label, Setting { retractions, ..BASE })).collect(),
        ),
        (
            Sweep::new("commits", "A thousand groups of a thousand, by commit size", "updates in a commit"),
            [1, 100, 10_000].map(|commit_size| (commit_size.to_string(), Setting { commit_size, ..BASE })).to_vec(),
        ),
        (
            Sweep::new("workers", "A thousand groups of a thousand in commits of 10,000, by workers", "workers"),
            [1, 2].map(|workers| (workers.to_string(), Setting { workers, commit_size: 10_000, ..BASE })).to_vec(),
        ),
    ]
}

/// One strategy in one setting, loaded and ready for timed commits.
struct Trial {
    workload: Workload,
    contender: Box<dyn Contender>,
    state_bytes: usize,
}

impl Trial {
    fn load(strategy: Strategy, setting: Setting) -> Self {
        let (workload, first_values) = Workload::new(setting);
        let before = allocator::live_bytes();
        let mut contender = strategy.start(setting);
        first_values.chunks(50_000).for_each(|updates| contender.commit(updates));
        let state_bytes = contender.state_bytes().unwrap_or_else(|| allocator::live_bytes().saturating_sub(before));
        Self { workload, contender, state_bytes }
    }
}

fn measure(criterion: &mut Criterion, sweep: &mut Sweep, settings: &[(String, Setting)]) {
    let mut group = criterion.benchmark_group(sweep.name);
    group.sampling_mode(SamplingMode::Flat);
    for (label, setting) in settings {
        group.throughput(Throughput::Elements(setting.commit_size as u64));
        for strategy in Strategy::ALL.into_iter().filter(|strategy| strategy.can_take(setting.retractions)) {
            let (mut trial, mut latencies) = (None::<Trial>, Vec::new());
            group.bench_function(BenchmarkId::new(strategy.name(), label), |bencher| {
                trial.get_or_insert_with(|| Trial::load(strategy, *setting));
                bencher.iter_custom(|commits| {
                    let first = latencies.len();
                    for _ in 0..commits {
                        trial.take_if(|trial| trial.workload.growth() > MOST_GROWTH);
                        let trial = trial.get_or_insert_with(|| Trial::load(strategy, *setting));
                        let (updates, start) = (trial.workload.next_commit(), Instant::now());
                        trial.contender.commit(&updates);
                        latencies.push(start.elapsed());
                    }
                    latencies[first..].iter().sum()
                });
            });
            if let Some(trial) = trial {
                sweep.points.push(Point::new(
                    strategy.name(),
                    label,
                    setting.commit_size,
                    latencies,
                    trial.state_bytes,
                ));
            }
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(1001)
        .warm_up_time(Duration::from_millis(20))
        .measurement_time(Duration::from_millis(200))
        .configure_from_args();
    let tables = [state_bytes::measure()?, codecs::measure(&mut criterion)?];
    println!("{}", tables.join("\n"));
    let mut measured = Vec::new();
    for (mut sweep, settings) in sweeps() {
        measure(&mut criterion, &mut sweep, &settings);
        measured.push(sweep);
    }
    criterion.final_summary();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        report::write(&group_size::measure(), &measured, &tables)?;
    }
    Ok(())
}
