//! The groups of flags that several commands share. Doc comments here are the text of `--help`.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use clap::{Args, ValueEnum, value_parser};

use super::units;
use crate::{Dialect, Format};

pub(super) const MAX_WORKERS: i64 = crate::runtime::MAX_WORKERS as i64;

#[derive(Args)]
pub(super) struct Language {
    /// Whose casts and functions to use where they differ: standard or ksqldb [default: standard]
    #[arg(long, value_name = "NAME", value_parser = units::parsed::<Dialect>)]
    pub(super) dialect: Option<Dialect>,
}

#[derive(Args)]
pub(super) struct ReplayOptions {
    #[command(flatten)]
    pub(super) language: Language,
    #[command(flatten)]
    pub(super) inputs: Inputs,
    #[command(flatten)]
    pub(super) outputs: Outputs,
    #[command(flatten)]
    pub(super) progress: Progress,
    #[command(flatten)]
    pub(super) resources: Resources,
    #[command(flatten)]
    pub(super) clock: Clock,
    #[command(flatten)]
    pub(super) membership: Membership,
}

#[derive(Args)]
#[command(next_help_heading = "Inputs")]
pub(super) struct Inputs {
    /// Feed a source from a file, a glob, a folder or -, in place of its WITH (PATH='…'). It needs no CREATE
    #[arg(long, value_name = "NAME=PATH", value_parser = units::named)]
    pub(super) input: Vec<(String, String)>,
    /// Feed the sources from one file of topic records, as `kcat -J` prints them
    #[arg(long, value_name = "FILE")]
    pub(super) dump: Option<PathBuf>,
    /// The format of - and of files whose extension does not say: csv, tsv, jsonl, json, parquet or avro
    #[arg(long, value_parser = units::parsed::<Format>)]
    pub(super) format: Option<Format>,
    /// Feed each source that has a POSTGRES_TABLE from this database: postgres://…
    #[cfg(feature = "postgres")]
    #[arg(long, value_name = "URL")]
    pub(super) postgres: Option<String>,
    /// Read and write each KAFKA_TOPIC on these brokers
    #[arg(long, value_name = "HOST:PORT")]
    pub(super) brokers: Option<String>,
    /// The schema registry, for topics in Avro
    #[arg(long, value_name = "URL", requires = "brokers")]
    pub(super) schema_registry: Option<String>,
    /// A file of Kafka client properties, such as those for TLS and SASL
    #[arg(long, value_name = "FILE", requires = "brokers")]
    pub(super) kafka_config: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Outputs")]
pub(super) struct Outputs {
    /// Write a table's final rows, or a stream's events
    #[arg(long, value_name = "NAME=PATH", value_parser = units::named)]
    pub(super) output: Vec<(String, String)>,
    /// Write a view's changelog, with __commit and __diff
    #[arg(long, value_name = "NAME=PATH", value_parser = units::named)]
    pub(super) changes: Vec<(String, String)>,
    /// Write a record for each key that a commit changed, with __commit and __deleted
    #[arg(long, value_name = "NAME=PATH", value_parser = units::named)]
    pub(super) upserts: Vec<(String, String)>,
    /// Write every view's output as topic records
    #[arg(long, value_name = "FILE")]
    pub(super) dump_out: Option<PathBuf>,
    /// Keep a database table equal to a view: sqlite:FILE or postgres://…
    #[arg(long, value_name = "NAME=URL", value_parser = units::named)]
    pub(super) sink: Vec<(String, String)>,
    /// In CSV and TSV, guard text that a spreadsheet would take for a formula
    #[arg(long)]
    pub(super) spreadsheet_safe: bool,
    /// On a terminal, show only the ends of a result that has more rows than this. With 0, all are shown
    #[arg(long, value_name = "N", default_value = "40")]
    pub(super) max_rows: usize,
    /// Write each unreadable record, failing expression and late record as a JSON line
    #[arg(long, value_name = "FILE")]
    pub(super) rejects: Option<PathBuf>,
    /// Write counts, commit latency and each operator's state as JSON
    #[arg(long, value_name = "FILE")]
    pub(super) stats: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Commits and the end of input")]
pub(super) struct Progress {
    /// Commit after every N steps
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub(super) commit_every: Option<u64>,
    /// Wait for more at the end of files, topics and a database's log
    #[arg(long)]
    pub(super) follow: bool,
    /// When following, commit pending steps within this time, such as 250ms or 2s [default: 100ms]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub(super) commit_interval: Option<Duration>,
    /// More input may follow, so reaching its end closes no window
    #[arg(long)]
    pub(super) keep_open: bool,
    /// With --state, treat the end of the input as final, and close every window
    #[arg(long, conflicts_with_all = ["keep_open", "follow"])]
    pub(super) close: bool,
    /// What to do about an unreadable record or a failing expression
    #[arg(long, value_name = "ACTION", default_value = "stop")]
    pub(super) on_error: OnError,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum OnError {
    Stop,
    Skip,
}

#[derive(Args)]
#[command(next_help_heading = "Workers and state")]
pub(super) struct Resources {
    /// Worker threads [default: the machine's cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=MAX_WORKERS))]
    pub(super) workers: Option<u16>,
    /// Keep durable state here, so that the same command goes on from its last commit
    #[arg(long, value_name = "DIR")]
    pub(super) state: Option<PathBuf>,
    /// Write a checkpoint after every N commits
    #[arg(long, value_name = "N", requires = "state", value_parser = value_parser!(u64).range(1..))]
    pub(super) checkpoint_every: Option<u64>,
    /// Accept that this edited or failed relation, and those that read it, lose their history
    #[arg(long, value_name = "NAME", requires = "state")]
    pub(super) rebuild: Vec<String>,
    #[command(flatten)]
    pub(super) memory: Memory,
    /// Fail the largest view when all state, in memory and on disk, passes this size
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    pub(super) max_state: Option<u64>,
}

#[derive(Args)]
pub(super) struct Memory {
    /// Spill state to disk past this size, such as 500MB or 2GiB [default: 80% of the machine's or container's memory]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    pub(super) memory_limit: Option<u64>,
    /// Where to spill [default: the state directory, or else the system's temporary one]
    #[arg(long, value_name = "DIR")]
    pub(super) temp_dir: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "The clock")]
pub(super) struct Clock {
    /// Stop the clock at this time, such as 2025-06-01T12:00:00Z, so that a replay can be repeated
    #[arg(long, value_name = "TIME", value_parser = units::instant)]
    pub(super) now: Option<SystemTime>,
    /// Let the clock close windows once their sources have been quiet for this long, such as 30s
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub(super) idle_timeout: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct Membership {
    /// Spread the work over the processes in this file, which has a HOST:PORT on each line
    #[arg(long, value_name = "FILE", requires = "process")]
    pub(super) hosts: Option<PathBuf>,
    /// This process's place among the hosts. Process 0 reads and writes, and the others only compute
    #[arg(long, value_name = "N", requires = "hosts")]
    pub(super) process: Option<usize>,
    /// The secret that the processes share, in this file's first line [default: $MILLPOND_CLUSTER_SECRET]
    #[arg(long, value_name = "FILE", requires = "hosts")]
    pub(super) secret_file: Option<PathBuf>,
    /// How long to wait for the other processes at the start [default: 30]
    #[arg(long, value_name = "SECONDS", requires = "hosts", value_parser = value_parser!(u32).range(1..))]
    pub(super) cluster_timeout: Option<u32>,
}
