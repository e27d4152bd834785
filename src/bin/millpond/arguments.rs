//! The command line. Doc comments here are the text of `--help`.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use millpond::{Dialect, Format};

use crate::units;

/// The library's own limit, repeated here so that more is a mistake in the flags.
const MAX_WORKERS: i64 = 1024;

/// Streaming SQL: views that stay current while rows are added, changed and deleted.
#[derive(Parser)]
#[command(
    name = "millpond",
    version,
    after_help = "\
Examples:
  millpond demo
  millpond run sales.sql --input orders=orders.csv --output revenue=revenue.csv
  millpond shell sales.sql"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Replay the inputs through a script's views
    Run(Run),
    /// Print each view's plan, with the state that it needs
    Explain(Explain),
    /// Keep only each key's newest record of a changelog
    Compact(Compact),
    /// Write the changelog that turns one table into another
    Diff(Diff),
    /// Run scripts that hold ASSERT statements
    Test(Test),
    /// Run statements at a prompt
    #[command(after_help = "\
Examples:
  millpond shell
  millpond shell sales.sql --input orders=orders.csv --follow")]
    Shell(Live),
    /// Keep views live, and answer PostgreSQL clients
    #[cfg(feature = "server")]
    Serve(Serve),
    /// Remove the slot and the publication that following has made in a PostgreSQL database
    #[cfg(feature = "postgres")]
    Detach(Detach),
    /// Replay a week of real flights, and watch views follow their changes
    Demo(Demo),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(millpond completions bash)")]
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// The script and the flags of a command that starts a replay.
    pub fn replay(&self) -> Option<(Option<&Path>, &ReplayOptions)> {
        match self {
            Self::Run(run) => Some((Some(&run.script), &run.options)),
            Self::Shell(live) => Some((live.script.as_deref(), &live.options)),
            #[cfg(feature = "server")]
            Self::Serve(serve) => Some((serve.live.script.as_deref(), &serve.live.options)),
            _ => None,
        }
    }
}

#[derive(Args)]
#[command(after_help = "\
A script that asks for no output prints the views that nothing else reads. A PATH of - is the standard stream.

Examples:
  millpond run sales.sql --input 'orders=2025/*.csv.gz' --output revenue=revenue.parquet
  millpond run sales.sql --input orders=- --format jsonl --changes revenue=-
  millpond run sales.sql --follow --state state --sink revenue=sqlite:shop.db")]
pub struct Run {
    /// The SQL script
    pub script: PathBuf,
    #[command(flatten)]
    pub options: ReplayOptions,
}

#[derive(Args)]
pub struct Live {
    /// A SQL script to run first
    pub script: Option<PathBuf>,
    #[command(flatten)]
    pub options: ReplayOptions,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  millpond explain sales.sql
  millpond explain sales.sql --dot | dot -Tsvg > sales.svg")]
pub struct Explain {
    /// The SQL script
    pub script: PathBuf,
    /// Draw the dataflow in Graphviz's language
    #[arg(long)]
    pub dot: bool,
    /// Plan for input that has no end
    #[arg(long)]
    pub keep_open: bool,
    #[command(flatten)]
    pub language: Language,
    #[command(flatten)]
    pub inputs: Inputs,
}

#[derive(Args)]
pub struct Language {
    /// Whose casts and functions to use where they differ: standard or ksqldb [default: standard]
    #[arg(long, value_name = "NAME", value_parser = units::parsed::<Dialect>)]
    pub dialect: Option<Dialect>,
}

#[derive(Args)]
pub struct ReplayOptions {
    #[command(flatten)]
    pub language: Language,
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub outputs: Outputs,
    #[command(flatten)]
    pub progress: Progress,
    #[command(flatten)]
    pub resources: Resources,
    #[command(flatten)]
    pub clock: Clock,
    #[command(flatten)]
    pub membership: Membership,
}

#[derive(Args)]
#[command(next_help_heading = "Inputs")]
pub struct Inputs {
    /// Feed a source from a file, a glob, a folder or -, in place of its WITH (PATH='…')
    #[arg(long, value_name = "NAME=PATH", value_parser = units::named)]
    pub input: Vec<(String, String)>,
    /// Feed the sources from one file of topic records, as `kcat -J` prints them
    #[arg(long, value_name = "FILE")]
    pub dump: Option<PathBuf>,
    /// The format of - and of files whose extension does not say: csv, tsv, jsonl, json, parquet or avro
    #[arg(long, value_parser = units::parsed::<Format>)]
    pub format: Option<Format>,
    /// Feed each source that has a POSTGRES_TABLE from this database: postgres://…
    #[cfg(feature = "postgres")]
    #[arg(long, value_name = "URL")]
    pub postgres: Option<String>,
    /// Read and write each KAFKA_TOPIC on these brokers
    #[arg(long, value_name = "HOST:PORT")]
    pub brokers: Option<String>,
    /// The schema registry, for topics in Avro
    #[arg(long, value_name = "URL", requires = "brokers")]
    pub schema_registry: Option<String>,
    /// A file of Kafka client properties, such as those for TLS and SASL
    #[arg(long, value_name = "FILE", requires = "brokers")]
    pub kafka_config: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Outputs")]
pub struct Outputs {
    /// Write a table's final rows, or a stream's events
    #[arg(long, value_name = "NAME=PATH", value_parser = units::named)]
    pub output: Vec<(String, String)>,
    /// Write a view's changelog, with __commit and __diff
    #[arg(long, value_name = "NAME=PATH", value_parser = units::named)]
    pub changes: Vec<(String, String)>,
    /// Write a record for each key that a commit changed, with __commit and __deleted
    #[arg(long, value_name = "NAME=PATH", value_parser = units::named)]
    pub upserts: Vec<(String, String)>,
    /// Write every view's output as topic records
    #[arg(long, value_name = "FILE")]
    pub dump_out: Option<PathBuf>,
    /// Keep a database table equal to a view: sqlite:FILE or postgres://…
    #[arg(long, value_name = "NAME=URL", value_parser = units::named)]
    pub sink: Vec<(String, String)>,
    /// In CSV and TSV, guard text that a spreadsheet would take for a formula
    #[arg(long)]
    pub spreadsheet_safe: bool,
    /// Write each unreadable record, failing expression and late record as a JSON line
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,
    /// Write counts, commit latency and each operator's state as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Commits and the end of input")]
pub struct Progress {
    /// Commit after every N steps
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub commit_every: Option<u64>,
    /// Wait for more at the end of files, topics and a database's log
    #[arg(long)]
    pub follow: bool,
    /// When following, commit pending steps within this time, such as 250ms or 2s [default: 100ms]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub commit_interval: Option<Duration>,
    /// More input may follow, so reaching its end closes no window
    #[arg(long)]
    pub keep_open: bool,
    /// With --state, treat the end of the input as final, and close every window
    #[arg(long, conflicts_with_all = ["keep_open", "follow"])]
    pub close: bool,
    /// What to do about an unreadable record or a failing expression
    #[arg(long, value_name = "ACTION", default_value = "stop")]
    pub on_error: OnError,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum OnError {
    Stop,
    Skip,
}

#[derive(Args)]
#[command(next_help_heading = "Workers and state")]
pub struct Resources {
    /// Worker threads [default: the machine's cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=MAX_WORKERS))]
    pub workers: Option<u16>,
    /// Keep durable state here, so that the same command goes on from its last commit
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// Write a checkpoint after every N commits
    #[arg(long, value_name = "N", requires = "state", value_parser = value_parser!(u64).range(1..))]
    pub checkpoint_every: Option<u64>,
    /// Accept that this edited or failed relation, and those that read it, lose their history
    #[arg(long, value_name = "NAME", requires = "state")]
    pub rebuild: Vec<String>,
    #[command(flatten)]
    pub memory: Memory,
    /// Fail the largest view when all state, in memory and on disk, passes this size
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    pub max_state: Option<u64>,
}

#[derive(Args)]
pub struct Memory {
    /// Spill state to disk past this size, such as 500MB or 2GiB [default: 80% of the machine's or container's memory]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    pub memory_limit: Option<u64>,
    /// Where to spill [default: the state directory, or else the system's temporary one]
    #[arg(long, value_name = "DIR")]
    pub temp_dir: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "The clock")]
pub struct Clock {
    /// Stop the clock at this time, such as 2025-06-01T12:00:00Z, so that a replay can be repeated
    #[arg(long, value_name = "TIME", value_parser = units::instant)]
    pub now: Option<SystemTime>,
    /// Let the clock close windows once their sources have been quiet for this long, such as 30s
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub idle_timeout: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct Membership {
    /// Spread the work over the processes in this file, which has a HOST:PORT on each line
    #[arg(long, value_name = "FILE", requires = "process")]
    pub hosts: Option<PathBuf>,
    /// This process's place among the hosts. Process 0 reads and writes, and the others only compute
    #[arg(long, value_name = "N", requires = "hosts")]
    pub process: Option<usize>,
    /// The secret that the processes share, in this file's first line [default: $MILLPOND_CLUSTER_SECRET]
    #[arg(long, value_name = "FILE", requires = "hosts")]
    pub secret_file: Option<PathBuf>,
    /// How long to wait for the other processes at the start [default: 30]
    #[arg(long, value_name = "SECONDS", requires = "hosts", value_parser = value_parser!(u32).range(1..))]
    pub cluster_timeout: Option<u32>,
}

#[cfg(feature = "server")]
#[derive(Args)]
#[command(after_help = "\
Examples:
  millpond serve sales.sql --state state
  psql -h 127.0.0.1 -p 5433 -c 'COPY (SELECT * FROM revenue EMIT CHANGES) TO STDOUT'
  millpond serve --listen 0.0.0.0:5433 --password-file secret --tls-cert cert.pem --tls-key key.pem")]
pub struct Serve {
    /// Where to listen. Any address but loopback needs a password
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:5433")]
    pub listen: String,
    /// Require the password in this file's first line [default: $MILLPOND_PASSWORD, if it is set]
    #[arg(long, value_name = "FILE")]
    pub password_file: Option<PathBuf>,
    /// Also let in clients with the password in this file, who can only read [default: $MILLPOND_READ_ONLY_PASSWORD]
    #[arg(long, value_name = "FILE")]
    pub read_only_password_file: Option<PathBuf>,
    /// Require TLS, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Serve Prometheus metrics over HTTP here
    #[arg(long, value_name = "ADDR")]
    pub metrics: Option<String>,
    /// Let clients' SQL name this machine's files, other hosts, and the followed database's tables
    #[arg(long)]
    pub allow_external: bool,
    /// Refuse clients past this many [default: 500]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub max_connections: Option<u16>,
    /// Fail a client's query once it holds about this much [default: 2GiB]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    pub max_query_memory: Option<u64>,
    #[command(flatten)]
    pub live: Live,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  millpond compact orders.csv --key id
  millpond compact orders.jsonl --key shop,id --version updated_at --drop-tombstones")]
pub struct Compact {
    /// The changelog: a file, a glob or -
    pub log: PathBuf,
    #[command(flatten)]
    pub table: Table,
    /// Keep the record with the highest value in this column, not the last one
    #[arg(long, value_name = "COLUMN")]
    pub version: Option<String>,
    /// Leave out deleted keys, which gives the table itself
    #[arg(long)]
    pub drop_tombstones: bool,
}

#[derive(Args)]
#[command(after_help = "Example:\n  millpond diff monday.csv tuesday.csv --key id")]
pub struct Diff {
    /// The table before
    pub old: PathBuf,
    /// The table after
    pub new: PathBuf,
    #[command(flatten)]
    pub table: Table,
}

#[derive(Args)]
pub struct Table {
    /// The columns that identify a row
    #[arg(long, value_name = "A,B", value_delimiter = ',', required = true)]
    pub key: Vec<String>,
    /// The format of - and of files whose extension does not say: csv, tsv, jsonl, json, parquet or avro
    #[arg(long, value_parser = units::parsed::<Format>)]
    pub format: Option<Format>,
    /// Where to write
    #[arg(long, value_name = "PATH", default_value = "-")]
    pub output: PathBuf,
    #[command(flatten)]
    pub memory: Memory,
}

#[derive(Args)]
#[command(after_help = "\
A file is one test, unless lines of the form `--@test: NAME` divide it into several. A test that should fail says so
with `--@expected.message: TEXT`.

Example:
  millpond test tests/")]
pub struct Test {
    /// Scripts, or directories to search for *.sql
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    /// Worker threads
    #[arg(long, value_name = "N", default_value = "1", value_parser = value_parser!(u16).range(1..=MAX_WORKERS))]
    pub workers: u16,
    #[command(flatten)]
    pub language: Language,
}

#[derive(Args)]
#[command(
    after_help = "Examples:\n  millpond demo\n  millpond demo --save flights && millpond shell flights/flights.sql"
)]
pub struct Demo {
    /// Write the demo's script and data to a new directory, and run nothing
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
}

#[cfg(feature = "postgres")]
#[derive(Args)]
#[command(after_help = "Example:\n  millpond detach --postgres postgres://app@db/shop --state state")]
pub struct Detach {
    /// The database
    #[arg(long, value_name = "URL")]
    pub postgres: String,
    /// Remove those of this state directory [default: the publications of runs with no state that were killed]
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
}
