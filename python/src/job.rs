//! A script with its inputs, outputs and settings: to run to its end, to study, or to start a database with.

use std::io::Cursor;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use millpond::arrow_schema::DataType;
use millpond::{Engine, EngineBuilder, Error, ErrorKind, OnError, Replay, Result};
use parquet::arrow::ArrowWriter;
use parquet::errors::ParquetError;
use pyo3::prelude::*;

use crate::data::Frame;
use crate::errors::misuse;
use crate::waiting::Flag;

/// As `Job` in `millpond/_job.py`.
#[derive(FromPyObject)]
pub(crate) struct Job {
    script: Script,
    settings: Settings,
    state: Option<PathBuf>,
    inputs: Vec<(String, Input)>,
    postgres: Option<String>,
    outputs: Vec<(String, PathBuf)>,
    changes: Vec<(String, PathBuf)>,
    sinks: Vec<(String, String)>,
    rejects: Option<PathBuf>,
    commit_every: Option<u64>,
    follow: bool,
    close: bool,
    skip_errors: bool,
}

#[derive(FromPyObject)]
enum Script {
    Text(String),
    File(PathBuf),
}

#[derive(FromPyObject)]
enum Input {
    Frame(Frame),
    Path(PathBuf),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    workers: Option<usize>,
    memory_limit: Option<u64>,
    max_state: Option<u64>,
    temp_dir: Option<PathBuf>,
    dialect: Option<String>,
    now: Option<SystemTime>,
    idle_timeout: Option<f64>,
    rebuild: Option<Vec<String>>,
}

impl Settings {
    fn builder(self) -> Result<EngineBuilder> {
        let mut engine = Engine::builder().release_memory_with(|| mimalloc::collect(true));
        if let Some(workers) = self.workers {
            engine = engine.workers(workers);
        }
        if let Some(bytes) = self.memory_limit {
            engine = engine.memory_limit(bytes);
        }
        if let Some(bytes) = self.max_state {
            engine = engine.max_state(bytes);
        }
        if let Some(directory) = self.temp_dir {
            engine = engine.temp_dir(directory);
        }
        if let Some(dialect) = self.dialect {
            engine = engine.dialect(dialect.parse()?);
        }
        if let Some(time) = self.now {
            engine = engine.now(time);
        }
        if let Some(seconds) = self.idle_timeout {
            let timeout = Duration::try_from_secs_f64(seconds);
            engine = engine.idle_timeout(timeout.map_err(|cause| misuse(format!("idle_timeout: {cause}")))?);
        }
        for name in self.rebuild.unwrap_or_default() {
            engine = engine.rebuild(&name);
        }
        Ok(engine)
    }
}

impl Job {
    pub(crate) fn replay(self, stop: &Flag) -> Result<Replay> {
        let mut engine = self.settings.builder()?;
        if let Some(directory) = self.state {
            engine = engine.state(directory);
        }
        let mut replay = match self.script {
            Script::Text(text) => Replay::new(text),
            Script::File(path) => Replay::from_file(path)?,
        };
        for (name, input) in self.inputs {
            replay = match input {
                Input::Path(path) => replay.input(&name, path),
                Input::Frame(frame) => replay.input_reader(&name, &format!("{name}.parquet"), parquet(&frame, stop)?),
            };
        }
        if let Some(url) = self.postgres {
            replay = replay.postgres(&url);
        }
        for (name, path) in self.outputs {
            replay = replay.output(&name, path);
        }
        for (name, path) in self.changes {
            replay = replay.changes(&name, path);
        }
        for (name, url) in self.sinks {
            replay = replay.database(&name, &url);
        }
        if let Some(path) = self.rejects {
            replay = replay.rejects(path);
        }
        if let Some(steps) = self.commit_every {
            replay = replay.commit_every(steps);
        }
        let on_error = if self.skip_errors { OnError::Skip } else { OnError::Stop };
        Ok(replay.engine(engine).follow(self.follow).close(self.close).on_error(on_error).stop_when(stop.0.clone()))
    }
}

/// A replay reads files, and a study reads them many times.
fn parquet(frame: &Frame, stop: &Flag) -> Result<Cursor<Vec<u8>>> {
    let unwritable = |cause: ParquetError| Error::new(ErrorKind::Data, format!("cannot replay the frame: {cause}"));
    // Parquet would make integers of them.
    let mut fields = frame.schema.flattened_fields().into_iter();
    if let Some(field) = fields.find(|field| matches!(field.data_type(), DataType::Duration(_))) {
        let message = format!("{} is a duration, which only db.table() and db.stream() take", field.name());
        return Err(Error::new(ErrorKind::Data, message));
    }
    let mut writer = ArrowWriter::try_new(Vec::new(), frame.schema.clone(), None).map_err(unwritable)?;
    for batch in frame.read_all(stop)? {
        writer.write(&batch).map_err(unwritable)?;
    }
    writer.into_inner().map(Cursor::new).map_err(unwritable)
}
