//! The public face of a replay.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::demand::{LaterViews, Needs};
use super::event::{Event, Observer, Report};
use super::options::{OnError, Options};
use super::output::Requests;
use super::output::{Layout, Target};
use super::run::Run;
use super::running::Running;
use super::script::Script;
use super::supplies::Supply;
use crate::connect::file::FileInput;
use crate::engine::{explain_dot, explain_text};
use crate::plan::Planner;
use crate::sql::Planned;
use crate::{Engine, EngineBuilder, Error, ErrorKind, Format, Result, Sink, Source, Stats};

/// A script, with the inputs to replay through its views and the outputs to keep.
///
/// The script's definitions are set up first, so every view sees every record. Its other statements run in order,
/// and the inputs are replayed just before the first one that reads. A path of `-` is the standard stream.
///
/// ```
/// use millpond::Replay;
///
/// let folder = tempfile::tempdir().unwrap();
/// let totals = folder.path().join("totals.csv");
/// let report = Replay::new(
///     "CREATE STREAM sales (shop VARCHAR, cents INT);
///      CREATE TABLE totals AS SELECT shop, SUM(cents) AS cents FROM sales GROUP BY shop;",
/// )
/// .input_reader("sales", "sales.csv", "shop,cents\nnorth,5\nsouth,7\nnorth,1\n".as_bytes())
/// .output("totals", &totals)
/// .run()?;
///
/// assert_eq!(report.stats.records, 3);
/// assert_eq!(std::fs::read_to_string(totals).unwrap(), "shop,cents\nnorth,6\nsouth,7\n");
/// # Ok::<(), millpond::Error>(())
/// ```
#[must_use]
pub struct Replay(pub(super) Options);

impl Replay {
    /// A replay of this script.
    pub fn new(script: impl Into<String>) -> Self {
        Self(Options { script: script.into(), ..Options::default() })
    }

    /// A replay of the script in a file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| Error::io(format_args!("read {}", path.display()), cause))?;
        Ok(Self::from_bytes(&bytes).map_err(|error| error.at(path.display().to_string()))?.origin(path))
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (script, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed {
            return Err(Error::new(ErrorKind::Syntax, "the script is not UTF-8 text"));
        }
        Ok(Self::new(script))
    }

    /// Names the script's file. Errors point to it, and `WITH (PATH='…')` is relative to it.
    pub fn origin(self, path: impl Into<PathBuf>) -> Self {
        Self(Options { origin: Some(path.into()), ..self.0 })
    }

    /// Sets the workers, the functions, the limit on state, the cluster, and the state directory.
    ///
    /// With a state directory, the same replay run again goes on from the last commit.
    pub fn engine(self, engine: EngineBuilder) -> Self {
        let mut engine = engine.0;
        // The processes of a cluster check that they all have the same script.
        if let Some(cluster) = engine.cluster.take() {
            engine.cluster = Some(cluster.script(&self.0.script));
        }
        Self(Options { engine, ..self.0 })
    }

    /// Feeds a source from a file or a glob, in place of its `PATH`. The extension gives the format.
    ///
    /// If the script does not declare the source, it is a table with no key, and with the file's columns.
    pub fn input(self, source: &str, path: impl Into<PathBuf>) -> Self {
        self.supply(source, Supply::Path(path.into()))
    }

    /// Feeds a source from bytes. `file_name` gives their format, and names them in errors.
    pub fn input_reader(self, source: &str, file_name: &str, bytes: impl Read + Send + 'static) -> Self {
        self.supply(source, Supply::File(FileInput::reader(file_name, bytes)))
    }

    /// Feeds a source from a system of your own.
    pub fn source(self, name: &str, source: impl Source + 'static) -> Self {
        self.sources(&[name], source)
    }

    /// Feeds several sources from one system of your own, whose [transactions](crate::SourceTransaction) may span them.
    pub fn sources(mut self, names: &[&str], source: impl Source + 'static) -> Self {
        let number = self.0.supplies.add_custom(Box::new(source));
        for name in names {
            self.0.supplies.add(name, Supply::Custom(number));
        }
        self
    }

    /// Feeds each source that has a `POSTGRES_TABLE` from the database at `postgres://…`.
    ///
    /// It reads one snapshot of them all. To [follow](Self::follow), or with a state directory, it makes a replication
    /// slot and a publication there, and goes on from that snapshot with a step for each transaction.
    #[cfg(feature = "postgres")]
    pub fn postgres(self, url: &str) -> Self {
        Self(Options { postgres: Some(url.to_owned()), ..self.0 })
    }

    /// Feeds the sources that have no other input from one file of topic records.
    pub fn dump(self, path: impl Into<PathBuf>) -> Self {
        Self(Options { dump: Some(path.into()), ..self.0 })
    }

    /// Writes a table's final rows, sorted, or a stream's events. The file appears whole or not at all.
    pub fn output(self, name: &str, path: impl Into<PathBuf>) -> Self {
        self.target(name, Target::File(Layout::Rows, path.into()))
    }

    /// Writes each commit's changes: the columns, then `__commit` and `__diff`.
    pub fn changes(self, name: &str, path: impl Into<PathBuf>) -> Self {
        self.target(name, Target::File(Layout::Changes, path.into()))
    }

    /// Writes a record for each key that a commit changed: the columns, then `__commit` and `__deleted`.
    pub fn upserts(self, name: &str, path: impl Into<PathBuf>) -> Self {
        self.target(name, Target::File(Layout::Upserts, path.into()))
    }

    /// Keeps a table of the view's name equal to it, in the database at `sqlite:FILE` or `postgres://…`.
    pub fn database(self, name: &str, url: &str) -> Self {
        self.target(name, Target::Database(url.to_owned()))
    }

    /// Gives a view's commits to a system of your own.
    pub fn sink(self, name: &str, sink: impl Sink + 'static) -> Self {
        self.target(name, Target::Sink(Box::new(sink)))
    }

    /// Writes every view's output as topic records.
    pub fn dump_out(self, path: impl Into<PathBuf>) -> Self {
        Self(Options { dump_out: Some(path.into()), ..self.0 })
    }

    /// Reads and writes each `KAFKA_TOPIC` on this cluster.
    #[cfg(feature = "kafka")]
    pub fn kafka(self, kafka: crate::Kafka) -> Self {
        Self(Options { kafka: Some(kafka), ..self.0 })
    }

    /// Writes each problem as a line of JSON.
    pub fn rejects(self, path: impl Into<PathBuf>) -> Self {
        Self(Options { rejects: Some(path.into()), ..self.0 })
    }

    /// Sets the format of the standard streams, and of files whose extension gives none. The default is CSV.
    pub fn format(self, format: Format) -> Self {
        Self(Options { format: Some(format), ..self.0 })
    }

    /// Writes CSV in which a spreadsheet takes no text for a formula.
    pub fn spreadsheet_safe(self, spreadsheet_safe: bool) -> Self {
        Self(Options { spreadsheet_safe, ..self.0 })
    }

    /// Commits after every so many steps. The default is 100,000, or 1 in a script that has `ASSERT VALUES`.
    pub fn commit_every(self, steps: u64) -> Self {
        Self(Options { commit_every: Some(steps), ..self.0 })
    }

    /// Waits for more at the end of files and topics, until it is [stopped](Self::stop_when).
    pub fn follow(self, follow: bool) -> Self {
        Self(Options { follow, ..self.0 })
    }

    /// Sets how long a step may wait for its commit while following. The default is 100 ms.
    pub fn commit_interval(self, commit_interval: Duration) -> Self {
        Self(Options { commit_interval: Some(commit_interval), ..self.0 })
    }

    /// Takes it that more input may follow, so that reaching its end closes no window.
    pub fn keep_open(self, keep_open: bool) -> Self {
        Self(Options { keep_open, ..self.0 })
    }

    /// Ends the input even though there is a state directory.
    pub fn close(self, close: bool) -> Self {
        Self(Options { close, ..self.0 })
    }

    /// Sets what happens at an unreadable record or a failing expression.
    pub fn on_error(self, on_error: OnError) -> Self {
        Self(Options { on_error, ..self.0 })
    }

    /// Finishes the commit in hand and stops, once the flag is set.
    ///
    /// Unless it was following, it then writes no [`output`](Self::output), which would be only a part of the answer.
    pub fn stop_when(self, flag: Arc<AtomicBool>) -> Self {
        Self(Options { stop: Some(flag), ..self.0 })
    }

    /// Takes progress, warnings and results, from any thread but one at a time. An error ends the replay.
    pub fn on_event(self, callback: impl FnMut(Event<'_>) -> Result<()> + Send + 'static) -> Self {
        Self(Options { observer: Observer::new(callback), ..self.0 })
    }

    /// Runs to the end. A cluster's processes other than 0 only compute, and report nothing.
    pub fn run(self) -> Result<Report> {
        if self.0.engine.is_follower() {
            self.0.engine.follow()?;
            return Ok(Report { stats: Stats::default(), stopped: false, warnings: Vec::new() });
        }
        let mut run = Run::prepare(self.0)?;
        let outcome = run.play().and_then(|()| run.follow());
        run.finish(outcome)
    }

    /// Runs the script and what exists of the inputs, and gives the engine, which is open to any statement.
    ///
    /// The outputs stay current, and the inputs are followed if that was asked for, until [`Running::finish`].
    /// A failing expression stops nothing, since any session may cause one.
    ///
    /// On a restart with nothing new to run, large state may go on loading behind the engine. Queries are answered
    /// meanwhile, and all else waits.
    pub fn start(self) -> Result<(Engine, Running)> {
        Running::start(Run::prepare(Options { is_live: true, ..self.0 })?)
    }

    /// Each view's plan. No input is read, but to infer its columns.
    pub fn explain(&self) -> Result<String> {
        let script = Script::bind_alone(&self.0)?;
        let later_views = if self.0.engine.state.is_some() { LaterViews::OnRestart } else { LaterViews::Never };
        let demand = Needs::of(&script, &Requests::of(&self.0, &script)?, later_views, false).demand;
        // A source is worth showing only if it leaves rows out.
        let shown = |planned: &Planned| {
            if !planned.entry.is_source() {
                return Some(planned.clone());
            }
            demand.rows.get(&planned.id())?;
            Some(Planned {
                plan: Arc::new(demand.narrowed(&planned.entry.relation, Planner::default())?),
                ..planned.clone()
            })
        };
        explain_text(&script.relations().iter().filter_map(shown).collect::<Vec<_>>(), &script.catalog, &[])
    }

    /// The whole dataflow, in Graphviz's language.
    pub fn explain_dot(&self) -> Result<String> {
        let script = Script::bind_alone(&self.0)?;
        explain_dot(script.relations(), &script.catalog)
    }

    pub(super) fn supply(mut self, source: &str, supply: Supply) -> Self {
        self.0.supplies.add(source, supply);
        self
    }

    fn target(mut self, name: &str, target: Target) -> Self {
        self.0.targets.push((name.to_owned(), target));
        self
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay")
            .field("origin", &self.0.origin)
            .field("state", &self.0.engine.state)
            .finish_non_exhaustive()
    }
}
