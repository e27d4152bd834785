//! Setting an engine up.

use std::fmt;
use std::path::PathBuf;

use super::api::Engine;
use super::settings::Settings;
use super::shared::Shared;
use super::views::Demand;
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
        Self(Settings { functions, ..self.0 })
    }

    /// Sets the dialect of every script and session that does not `SET` its own. The default is the standard one.
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self(Settings { functions: self.0.functions.in_dialect(dialect), ..self.0 })
    }

    /// Fails the engine, naming the largest operator, once the operators' state passes this many bytes.
    pub fn max_state(self, bytes: u64) -> Self {
        Self(Settings { max_state: Some(bytes), ..self.0 })
    }

    /// Makes every commit durable in this directory, and starts from what it already holds.
    pub fn state(self, directory: impl Into<PathBuf>) -> Self {
        Self(Settings { state: Some(directory.into()), ..self.0 })
    }

    /// Writes a checkpoint after this many commits. By default one is written when the log has outgrown the state.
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
    pub fn build(self) -> Result<Engine> {
        let shared = Shared::start(&self.0, self.0.recovery()?, Demand::everything(), None)?;
        shared.writer()?.open_to_sessions()?;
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
