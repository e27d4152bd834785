//! Setting an engine up.

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;

use super::api::Engine;
use super::demand::Demand;
use super::settings::Settings;
use super::shared::Shared;
use super::writer::Writer;
use crate::expr::Functions;
use crate::{Cluster, Dialect, Result};

/// The settings of an [`Engine`].
///
/// ```
/// use millpond::Engine;
///
/// let folder = tempfile::tempdir().unwrap();
/// let mut engine = Engine::builder().workers(2).state(folder.path()).build()?;
/// engine.execute("CREATE TABLE stock (item VARCHAR PRIMARY KEY, count INT); INSERT INTO stock VALUES ('tea', 3);")?;
/// engine.commit()?;
/// drop(engine);
///
/// let mut engine = Engine::builder().state(folder.path()).build()?;
/// assert_eq!(engine.query("SELECT count FROM stock", ())?.deserialize::<(i32,)>()?, [(3,)]);
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct EngineBuilder(pub(crate) Settings);

impl Engine {
    /// The default settings.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }
}

impl EngineBuilder {
    /// Sets the number of worker threads, from 1 to 1,024. The default is the machine's cores.
    pub fn workers(self, workers: usize) -> Self {
        Self(Settings { workers: Some(workers), ..self.0 })
    }

    /// Sets the functions that SQL may call, in order to add your own.
    pub fn functions(self, functions: Functions) -> Self {
        let functions = match self.0.functions.chosen_dialect() {
            Some(dialect) => functions.in_dialect(dialect),
            None => functions,
        };
        Self(Settings { functions: functions.at(self.0.functions.fixed_time()), ..self.0 })
    }

    /// Sets the dialect of every script and session that does not `SET` its own. The default is the standard one.
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self(Settings { functions: self.0.functions.in_dialect(dialect), ..self.0 })
    }

    /// Stops the clock at this time, so that `NOW()` and views' random values are the same in every run.
    pub fn now(self, time: SystemTime) -> Self {
        let micros = match time.duration_since(UNIX_EPOCH) {
            Ok(after) => i64::try_from(after.as_micros()).unwrap_or(i64::MAX),
            Err(before) => i64::try_from(before.duration().as_micros()).map_or(i64::MIN, |micros| -micros),
        };
        let micros = micros.clamp(Timestamp::MIN.as_microsecond(), Timestamp::MAX.as_microsecond());
        Self(Settings { functions: self.0.functions.at(Some(micros)), ..self.0 })
    }

    /// Lets the clock close windows once their sources have had no record for this long.
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        Self(Settings { idle_timeout: Some(timeout), ..self.0 })
    }

    /// Accepts that this relation, and those that read it, lose their history if it has been edited or has failed.
    pub fn rebuild(mut self, name: &str) -> Self {
        self.0.rebuilt.insert(name.to_lowercase());
        self
    }

    /// Limits the process's memory to this many bytes, past which state spills to disk. The default is 80% of the
    /// machine's or the container's.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.0.memory_options.limit = Some(bytes);
        self
    }

    /// Sets where state spills to. The default is the state directory, or else the system's temporary one.
    pub fn temp_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.0.memory_options.folder = Some(directory.into());
        self
    }

    /// Sets a function that has the program's allocator give freed memory back to the system. It is called while the
    /// process is close to its limit. Without it, what such an allocator keeps leaves less room for state.
    pub fn release_memory_with(mut self, release: fn()) -> Self {
        self.0.memory_options.release = Some(release);
        self
    }

    /// Limits all state to this many bytes, in memory and on disk: operators, tables and push queries. Past it, the
    /// largest view fails. If a source is larger than any view, writes that add rows are refused.
    pub fn max_state(self, bytes: u64) -> Self {
        Self(Settings { max_state: Some(bytes), ..self.0 })
    }

    /// Makes every commit durable in this directory, and starts from what it already holds.
    pub fn state(self, directory: impl Into<PathBuf>) -> Self {
        Self(Settings { state: Some(directory.into()), ..self.0 })
    }

    /// Writes a checkpoint after this many commits. By default one is written for every 24 MiB of log.
    pub fn checkpoint_every(self, commits: u64) -> Self {
        Self(Settings { checkpoint_every: Some(commits), ..self.0 })
    }

    /// Spreads the workers over several processes, each with the same number of them.
    ///
    /// Process 0 goes on to [`build`](Self::build), and the others to [`follow`](Self::follow).
    pub fn cluster(self, cluster: Cluster) -> Self {
        Self(Settings { cluster: Some(cluster), ..self.0 })
    }

    /// Computes for process 0 of the cluster, until that stops or any process is lost.
    pub fn follow(self) -> Result<()> {
        self.0.follow()
    }

    /// Starts the workers, and recovers any durable state.
    ///
    /// Large state may go on loading behind the engine. Queries are answered meanwhile, and all else waits.
    pub fn build(self) -> Result<Engine> {
        let recovery = self.0.recovery()?;
        // A source's file may have grown, and the first query is to see all of it.
        let mut stored = recovery.iter().flat_map(|recovery| &recovery.catalog().created);
        let has_files = stored.any(|planned| planned.entry.properties.text("PATH").is_some());
        let rebuilt = self.0.rebuilt.clone();
        let opening = Box::new(move |writer: &mut Writer| writer.open_to_sessions(&rebuilt));
        let shared = Shared::start(&self.0, recovery, Demand::everything(), None, !has_files, opening)?;
        shared.start_ticker()?;
        Ok(Engine::new(shared, None))
    }
}

impl fmt::Debug for EngineBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EngineBuilder")
            .field("workers", &self.0.workers)
            .field("state", &self.0.state)
            .finish_non_exhaustive()
    }
}
