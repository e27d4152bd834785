//! All that a replay was asked to do.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::event::Observer;
use super::output::Target;
use super::supplies::{Supplies, beside};
use crate::connect::file::FileInput;
#[cfg(feature = "postgres")]
use crate::connect::postgres::{Database, Mode};
use crate::durable::Recovery;
use crate::engine::{DEFAULT_COMMIT_INTERVAL, Settings};
use crate::sql::{Entry, Properties};
use crate::{Error, ErrorKind, Format, Result, Sink};

/// What a replay does about an unreadable record or a failing expression. A late record never stops it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnError {
    /// Fails, before the commit that has the problem is written.
    #[default]
    Stop,
    /// Goes on, and counts it.
    Skip,
}

#[derive(Default)]
pub(super) struct Options {
    pub(super) script: String,
    /// The script's file.
    pub(super) origin: Option<PathBuf>,
    pub(super) engine: Settings,

    pub(super) supplies: Supplies,
    pub(super) dump: Option<PathBuf>,
    #[cfg(feature = "kafka")]
    pub(super) kafka: Option<crate::Kafka>,
    /// The URL of the database that feeds each `POSTGRES_TABLE`.
    #[cfg(feature = "postgres")]
    pub(super) postgres: Option<String>,
    /// It is made from that, once the state directory is known.
    #[cfg(feature = "postgres")]
    pub(super) database: Option<Arc<Database>>,
    pub(super) format: Option<Format>,

    pub(super) targets: Vec<(String, Target)>,
    pub(super) dump_out: Option<PathBuf>,
    pub(super) rejects: Option<PathBuf>,
    pub(super) stats: Option<PathBuf>,
    pub(super) spreadsheet_safe: bool,
    pub(super) observer: Observer,

    pub(super) commit_every: Option<u64>,
    pub(super) commit_interval: Option<Duration>,
    pub(super) follow: bool,
    pub(super) keep_open: bool,
    pub(super) close: bool,
    pub(super) on_error: OnError,
    pub(super) stop: Option<Arc<AtomicBool>>,
    /// Whether sessions get the engine afterwards.
    pub(super) is_live: bool,

    /// Whether a last `SELECT` is kept current while following, even if all its inputs are declared.
    pub(super) has_live_result: bool,
    pub(super) screen: Option<Screen>,
    /// Set for the replays of a study.
    pub(super) trial: Option<Trial>,
}

/// Makes what shows a table in place, if that is the only result of a replay that follows its inputs.
pub(crate) type Screen = Box<dyn FnOnce(&Entry) -> Box<dyn Sink> + Send>;

/// What one replay of a study runs. Each `SELECT` is a view there.
#[derive(Clone)]
pub(super) enum Trial {
    WholeScript,
    /// One view and what it needs.
    View {
        name: String,
        is_multiset: bool,
    },
}

impl Options {
    pub(super) fn check(&self) -> Result<()> {
        if self.commit_every == Some(0) {
            return Err(Error::new(ErrorKind::Usage, "a commit must have at least one step"));
        }
        if self.close && (self.keep_open || self.follow) {
            return Err(Error::new(ErrorKind::Usage, "the input cannot be both closed and kept open"));
        }
        Ok(())
    }

    /// Gives the engine the database that it is to follow, if there is one. Nothing is contacted yet.
    #[cfg_attr(not(feature = "postgres"), expect(unused_variables))]
    pub(super) fn attach_upstream(&mut self, recovery: Option<&Recovery>) -> Result<()> {
        #[cfg(feature = "postgres")]
        if let Some(url) = &self.postgres {
            let state = recovery.map(|recovery| recovery.run().to_owned());
            let database = Arc::new(Database::new(url, Mode { follow: self.follow, state })?);
            self.engine.upstream = Some(database.clone());
            self.database = Some(database);
        }
        Ok(())
    }

    /// Whether more input may always follow.
    pub(super) fn is_endless(&self) -> bool {
        self.keep_open || self.follow || self.is_live || self.is_resumable()
    }

    /// How long a step may wait for its commit. Only following has such a limit.
    pub(super) fn commit_wait(&self) -> Option<Duration> {
        self.follow.then(|| self.commit_interval.unwrap_or(DEFAULT_COMMIT_INTERVAL))
    }

    /// The file that feeds a source, if one does.
    pub(super) fn file_of(&self, source: &str, properties: &Properties) -> Option<FileInput> {
        self.supplies.file_of(source, properties, self.origin.as_deref()).map(|file| self.to_be_read(file))
    }

    /// The file at a path that the script gives.
    pub(super) fn file_named(&self, path: &str) -> FileInput {
        self.to_be_read(self.supplies.file_at(beside(self.origin.as_deref(), path)))
    }

    fn to_be_read(&self, file: FileInput) -> FileInput {
        file.with_format(self.format).growing(self.is_resumable())
    }

    /// Whether a later run may read on in the files.
    pub(super) fn is_resumable(&self) -> bool {
        self.engine.state.is_some() && !self.close
    }

    /// Whether views with a `KAFKA_TOPIC` are written there.
    pub(super) fn writes_to_kafka(&self) -> bool {
        #[cfg(feature = "kafka")]
        return self.kafka.is_some() && self.trial.is_none();
        #[cfg(not(feature = "kafka"))]
        false
    }
}
