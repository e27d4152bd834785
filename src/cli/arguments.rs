//! The commands. Doc comments here are the text of `--help`.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::{Args, Parser, Subcommand, value_parser};

use super::flags::{Inputs, Language, MAX_WORKERS, Memory, OnError, ReplayOptions};
use super::units;
use crate::Format;

/// Streaming SQL: views that stay current while rows are added, changed and deleted.
#[derive(Parser)]
#[command(
    name = "millpond",
    version,
    after_help = "\
Examples:
  millpond demo
  millpond run -c \"SELECT origin, COUNT(*) FROM 'flights.csv' GROUP BY 1\"
  millpond run sales.sql --input orders=orders.csv --output revenue=revenue.csv
  millpond shell sales.sql"
)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Replay the inputs through a script's views
    Run(Run),
    /// Print each view's plan, with the state that it needs
    Explain(Explain),
    /// Compare each view's aggregates in their cheapest strategy and as multisets
    Study(Study),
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
    pub(super) fn replay(&self) -> Option<(Text<'_>, &ReplayOptions)> {
        match self {
            Self::Run(run) => Some((run.script.text(), &run.options)),
            Self::Shell(live) => Some((live.text(), &live.options)),
            #[cfg(feature = "server")]
            Self::Serve(serve) => Some((serve.live.text(), &serve.live.options)),
            _ => None,
        }
    }
}

#[derive(Args)]
pub(super) struct Script {
    /// The SQL script [default: standard input]
    #[arg(value_name = "SCRIPT")]
    path: Option<PathBuf>,
    /// The SQL itself, in place of a script
    #[arg(short, long, value_name = "SQL", conflicts_with = "path", allow_hyphen_values = true)]
    command: Option<String>,
}

/// Where a command's SQL is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Text<'a> {
    Given(&'a str),
    File(&'a Path),
    StandardInput,
}

impl Script {
    pub(super) fn text(&self) -> Text<'_> {
        match (&self.command, &self.path) {
            (Some(sql), _) => Text::Given(sql),
            (None, Some(path)) if path != Path::new("-") => Text::File(path),
            (None, _) => Text::StandardInput,
        }
    }
}

impl Live {
    pub(super) fn text(&self) -> Text<'_> {
        self.script.as_deref().map_or(Text::Given(""), Text::File)
    }
}

#[derive(Args)]
#[command(after_help = "\
A script that asks for no output prints the views that nothing else reads. A PATH of - is the standard stream.

Examples:
  millpond run -c \"SELECT origin, COUNT(*) FROM 'flights.csv' GROUP BY 1\" --follow
  millpond run sales.sql --input 'orders=2025/*.csv.gz' --output revenue=revenue.parquet
  millpond run sales.sql --input orders=- --format jsonl --changes revenue=-
  millpond run sales.sql --follow --state state --sink revenue=sqlite:shop.db")]
pub(super) struct Run {
    #[command(flatten)]
    pub(super) script: Script,
    #[command(flatten)]
    pub(super) options: ReplayOptions,
}

#[derive(Args)]
pub(super) struct Live {
    /// A SQL script to run first
    pub(super) script: Option<PathBuf>,
    #[command(flatten)]
    pub(super) options: ReplayOptions,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  millpond explain sales.sql
  millpond explain sales.sql --dot | dot -Tsvg > sales.svg")]
pub(super) struct Explain {
    #[command(flatten)]
    pub(super) script: Script,
    /// Draw the dataflow in Graphviz's language
    #[arg(long)]
    pub(super) dot: bool,
    /// Plan for input that has no end
    #[arg(long)]
    pub(super) keep_open: bool,
    #[command(flatten)]
    pub(super) language: Language,
    #[command(flatten)]
    pub(super) inputs: Inputs,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  millpond study sales.sql --input orders=orders.csv
  millpond study -c \"SELECT origin, MAX(dep_delay) FROM 'flights.csv' GROUP BY 1\"
  millpond study sales.sql --workers 1,2,4 --commit-every 10,1000 --json study.json --svg state.svg")]
pub(super) struct Study {
    #[command(flatten)]
    pub(super) script: Script,
    /// Study this view [default: all that have an aggregate]
    #[arg(long, value_name = "NAME")]
    pub(super) view: Vec<String>,
    /// The numbers of worker threads to try [default: the machine's cores]
    #[arg(long, value_name = "N,…", value_delimiter = ',', value_parser = value_parser!(u16).range(1..=MAX_WORKERS))]
    pub(super) workers: Vec<u16>,
    /// The numbers of steps in a commit to try [default: a power of ten that gives at least 100 commits]
    #[arg(long, value_name = "N,…", value_delimiter = ',', value_parser = value_parser!(u64).range(1..))]
    pub(super) commit_every: Vec<u64>,
    /// How often to time each strategy [default: 3]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub(super) turns: Option<u16>,
    /// Write all that was measured as JSON. With -, it takes the place of the tables
    #[arg(long, value_name = "FILE")]
    pub(super) json: Option<PathBuf>,
    /// Draw each view's state over time
    #[arg(long, value_name = "FILE")]
    pub(super) svg: Option<PathBuf>,
    /// More input may follow, so reaching its end closes no window
    #[arg(long)]
    pub(super) keep_open: bool,
    /// What to do about an unreadable record or a failing expression
    #[arg(long, value_name = "ACTION", default_value = "stop")]
    pub(super) on_error: OnError,
    /// Stop the clock at this time [default: the time of the start]
    #[arg(long, value_name = "TIME", value_parser = units::instant)]
    pub(super) now: Option<SystemTime>,
    #[command(flatten)]
    pub(super) language: Language,
    #[command(flatten)]
    pub(super) memory: Memory,
    #[command(flatten)]
    pub(super) inputs: Inputs,
}

#[cfg(feature = "server")]
#[derive(Args)]
#[command(after_help = "\
Examples:
  millpond serve sales.sql --state state
  psql -h 127.0.0.1 -p 5433 -c 'COPY (SELECT * FROM revenue EMIT CHANGES) TO STDOUT'
  millpond serve --listen 0.0.0.0:5433 --password-file secret --tls-cert cert.pem --tls-key key.pem")]
pub(super) struct Serve {
    /// Where to listen. Any address but loopback needs a password
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:5433")]
    pub(super) listen: String,
    /// Require the password in this file's first line [default: $MILLPOND_PASSWORD, if it is set]
    #[arg(long, value_name = "FILE")]
    pub(super) password_file: Option<PathBuf>,
    /// Also let in clients with the password in this file, who can only read [default: $MILLPOND_READ_ONLY_PASSWORD]
    #[arg(long, value_name = "FILE")]
    pub(super) read_only_password_file: Option<PathBuf>,
    /// Require TLS, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub(super) tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(super) tls_key: Option<PathBuf>,
    /// Serve Prometheus metrics over HTTP here
    #[arg(long, value_name = "ADDR")]
    pub(super) metrics: Option<String>,
    /// Let clients' SQL name this machine's files, other hosts, and the followed database's tables
    #[arg(long)]
    pub(super) allow_external: bool,
    /// Refuse clients past this many [default: 500]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub(super) max_connections: Option<u16>,
    /// Fail a client's query once it holds about this much [default: 2GiB]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    pub(super) max_query_memory: Option<u64>,
    #[command(flatten)]
    pub(super) live: Live,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  millpond compact orders.csv --key id
  millpond compact orders.jsonl --key shop,id --version updated_at --drop-tombstones")]
pub(super) struct Compact {
    /// The changelog: a file, a glob or -
    pub(super) log: PathBuf,
    #[command(flatten)]
    pub(super) table: Table,
    /// Keep the record with the highest value in this column, not the last one
    #[arg(long, value_name = "COLUMN")]
    pub(super) version: Option<String>,
    /// Leave out deleted keys, which gives the table itself
    #[arg(long)]
    pub(super) drop_tombstones: bool,
}

#[derive(Args)]
#[command(after_help = "Example:\n  millpond diff monday.csv tuesday.csv --key id")]
pub(super) struct Diff {
    /// The table before
    pub(super) old: PathBuf,
    /// The table after
    pub(super) new: PathBuf,
    #[command(flatten)]
    pub(super) table: Table,
}

#[derive(Args)]
pub(super) struct Table {
    /// The columns that identify a row
    #[arg(long, value_name = "A,B", value_delimiter = ',', required = true)]
    pub(super) key: Vec<String>,
    /// The format of - and of files whose extension does not say: csv, tsv, jsonl, json, parquet or avro
    #[arg(long, value_parser = units::parsed::<Format>)]
    pub(super) format: Option<Format>,
    /// Where to write
    #[arg(long, value_name = "PATH", default_value = "-")]
    pub(super) output: PathBuf,
    #[command(flatten)]
    pub(super) memory: Memory,
}

#[derive(Args)]
#[command(after_help = "\
A file is one test, unless lines of the form `--@test: NAME` divide it into several. A test that should fail says so
with `--@expected.message: TEXT`.

Example:
  millpond test tests/")]
pub(super) struct Test {
    /// Scripts, or directories to search for *.sql
    #[arg(value_name = "PATH", required = true)]
    pub(super) paths: Vec<PathBuf>,
    /// Worker threads
    #[arg(long, value_name = "N", default_value = "1", value_parser = value_parser!(u16).range(1..=MAX_WORKERS))]
    pub(super) workers: u16,
    #[command(flatten)]
    pub(super) language: Language,
}

#[derive(Args)]
#[command(
    after_help = "Examples:\n  millpond demo\n  millpond demo --save flights && millpond shell flights/flights.sql"
)]
pub(super) struct Demo {
    /// Write the demo's script and data to a new directory, and run nothing
    #[arg(long, value_name = "DIR")]
    pub(super) save: Option<PathBuf>,
}

#[cfg(feature = "postgres")]
#[derive(Args)]
#[command(after_help = "Example:\n  millpond detach --postgres postgres://app@db/shop --state state")]
pub(super) struct Detach {
    /// The database
    #[arg(long, value_name = "URL")]
    pub(super) postgres: String,
    /// Remove those of this state directory [default: the publications of runs with no state that were killed]
    #[arg(long, value_name = "DIR")]
    pub(super) state: Option<PathBuf>,
}
