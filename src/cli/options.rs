//! From the flags that `run`, `shell` and `serve` share to the library's builders.

use std::io::{self, IsTerminal, Read};
use std::time::Duration;

use super::arguments::Text;
use super::flags::{Clock, Inputs, Language, Membership, Memory, OnError, Outputs, Progress, ReplayOptions, Resources};
use super::printer::Printer;
use super::terminal;
use crate::{Cluster, Engine, EngineBuilder, Error, ErrorKind, Replay, Result};

impl ReplayOptions {
    pub(super) fn replay(&self, script: Text<'_>) -> Result<Replay> {
        let mut engine = self.clock.add_to(self.resources.add_to(self.language.engine()));
        if let Some(cluster) = self.membership.cluster()? {
            engine = engine.cluster(cluster);
        }
        let replay = self.inputs.add_to(script.replay()?.engine(engine))?;
        Ok(self.progress.add_to(self.outputs.add_to(replay)))
    }

    pub(super) fn printer(&self) -> Printer {
        Printer::new(self.inputs.format, &self.outputs)
    }
}

impl Text<'_> {
    pub(super) fn replay(self) -> Result<Replay> {
        match self {
            Self::Given(sql) => Ok(Replay::new(sql)),
            Self::File(path) => Replay::from_file(path),
            Self::StandardInput if io::stdin().is_terminal() => {
                let error = Error::new(ErrorKind::Usage, "there is no script");
                Err(error.with_hint("name its file, give its SQL with -c, or pipe it in"))
            }
            Self::StandardInput => {
                let mut bytes = Vec::new();
                io::stdin().read_to_end(&mut bytes).map_err(|cause| Error::io("read standard input", cause))?;
                Ok(Replay::from_bytes(&bytes)?.without_standard_input())
            }
        }
    }
}

impl From<OnError> for crate::OnError {
    fn from(flag: OnError) -> Self {
        match flag {
            OnError::Stop => Self::Stop,
            OnError::Skip => Self::Skip,
        }
    }
}

impl Language {
    pub(super) fn engine(&self) -> EngineBuilder {
        match self.dialect {
            Some(dialect) => Engine::builder().dialect(dialect),
            None => Engine::builder(),
        }
    }
}

impl Inputs {
    pub(super) fn add_to(&self, mut replay: Replay) -> Result<Replay> {
        for (name, path) in &self.input {
            replay = replay.input(name, path);
        }
        if let Some(path) = &self.dump {
            replay = replay.dump(path);
        }
        if let Some(format) = self.format {
            replay = replay.format(format);
        }
        #[cfg(feature = "postgres")]
        if let Some(url) = &self.postgres {
            replay = replay.postgres(url);
        }
        match &self.brokers {
            Some(brokers) => self.add_kafka(replay, brokers),
            None => Ok(replay),
        }
    }

    #[cfg(feature = "kafka")]
    fn add_kafka(&self, replay: Replay, brokers: &str) -> Result<Replay> {
        let mut kafka = crate::Kafka::new(brokers);
        if let Some(url) = &self.schema_registry {
            kafka = kafka.schema_registry(url);
        }
        if let Some(path) = &self.kafka_config {
            kafka = kafka.properties_file(path)?;
        }
        Ok(replay.kafka(kafka))
    }

    #[cfg(not(feature = "kafka"))]
    fn add_kafka(&self, _: Replay, _: &str) -> Result<Replay> {
        let message = "--brokers needs a build of millpond with the feature `kafka`: install it with --features kafka";
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

impl Outputs {
    fn add_to(&self, mut replay: Replay) -> Replay {
        for (name, path) in &self.output {
            replay = replay.output(name, path);
        }
        for (name, path) in &self.changes {
            replay = replay.changes(name, path);
        }
        for (name, path) in &self.upserts {
            replay = replay.upserts(name, path);
        }
        for (name, url) in &self.sink {
            replay = replay.database(name, url);
        }
        if let Some(path) = &self.dump_out {
            replay = replay.dump_out(path);
        }
        if let Some(path) = &self.rejects {
            replay = replay.rejects(path);
        }
        if let Some(path) = &self.stats {
            replay = replay.stats(path);
        }
        replay.spreadsheet_safe(self.spreadsheet_safe)
    }
}

impl Progress {
    fn add_to(&self, mut replay: Replay) -> Replay {
        if let Some(steps) = self.commit_every {
            replay = replay.commit_every(steps);
        }
        if let Some(interval) = self.commit_interval {
            replay = replay.commit_interval(interval);
        }
        replay.follow(self.follow).keep_open(self.keep_open).close(self.close).on_error(self.on_error.into())
    }
}

impl Resources {
    fn add_to(&self, mut engine: EngineBuilder) -> EngineBuilder {
        if let Some(workers) = self.workers {
            engine = engine.workers(workers.into());
        }
        if let Some(directory) = &self.state {
            engine = engine.state(directory);
        }
        if let Some(commits) = self.checkpoint_every {
            engine = engine.checkpoint_every(commits);
        }
        if let Some(bytes) = self.max_state {
            engine = engine.max_state(bytes);
        }
        self.rebuild.iter().fold(self.memory.add_to(engine), |engine, name| engine.rebuild(name))
    }
}

impl Memory {
    pub(super) fn add_to(&self, mut engine: EngineBuilder) -> EngineBuilder {
        if let Some(bytes) = self.memory_limit {
            engine = engine.memory_limit(bytes);
        }
        if let Some(directory) = &self.temp_dir {
            engine = engine.temp_dir(directory);
        }
        engine.release_memory_with(|| mimalloc::collect(true))
    }
}

impl Clock {
    fn add_to(&self, mut engine: EngineBuilder) -> EngineBuilder {
        if let Some(time) = self.now {
            engine = engine.now(time);
        }
        if let Some(timeout) = self.idle_timeout {
            engine = engine.idle_timeout(timeout);
        }
        engine
    }
}

impl Membership {
    /// Whether this process only computes for another.
    pub(super) fn is_follower(&self) -> bool {
        self.process.is_some_and(|process| process > 0)
    }

    fn cluster(&self) -> Result<Option<Cluster>> {
        let (Some(hosts), Some(process)) = (&self.hosts, self.process) else { return Ok(None) };
        let hosts = terminal::read_file(hosts)?;
        let hosts = hosts.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let mut cluster = Cluster::new(hosts, process);
        if let Some(secret) = terminal::read_secret(self.secret_file.as_deref(), "MILLPOND_CLUSTER_SECRET")? {
            cluster = cluster.secret(secret);
        }
        if let Some(seconds) = self.cluster_timeout {
            cluster = cluster.timeout(Duration::from_secs(seconds.into()));
        }
        Ok(Some(cluster))
    }
}
