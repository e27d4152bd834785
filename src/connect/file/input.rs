//! What to read: a file, a glob, a folder or a pipe.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::pattern::{Partition, Pattern};
use super::pipe::{NamedPipe, Pipe};
use super::rotation::sort_files;
use super::stamp::Stamp;
use crate::format::Format;
use crate::spill::Memory;
use crate::{Error, ErrorKind, Result};

/// What a value takes in a text file, with its punctuation.
const USUAL_VALUE_BYTES: u64 = 8;

#[derive(Clone)]
pub(crate) struct FileInput {
    pub(super) origin: Origin,
    /// For where neither `FILE_FORMAT` nor the extension says.
    pub(super) format: Option<Format>,
    /// Whether a later run will read on, so that a last line with no line end may be unfinished.
    pub(super) may_grow: bool,
}

/// A file or a pipe.
#[derive(Clone)]
pub(super) enum Origin {
    Path(PathBuf),
    Pipe(Pipe),
}

impl FileInput {
    /// A file, a glob, a folder, or `-` for standard input.
    pub(crate) fn path(path: impl Into<PathBuf>) -> Self {
        let path: PathBuf = path.into();
        if path == Path::new("-") {
            return Self::reader("standard input", io::stdin());
        }
        if path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
            return Self::reader(path.display().to_string(), NamedPipe::new(path));
        }
        Self { origin: Origin::Path(path), format: None, may_grow: false }
    }

    /// Bytes that can be read only once. Clones share them.
    pub(crate) fn reader(name: impl Into<String>, reader: impl Read + Send + 'static) -> Self {
        Self { origin: Origin::Pipe(Pipe::new(name.into(), reader)), format: None, may_grow: false }
    }

    pub(crate) fn with_format(self, format: Option<Format>) -> Self {
        Self { format, ..self }
    }

    pub(crate) fn growing(self, may_grow: bool) -> Self {
        Self { may_grow, ..self }
    }

    /// `None` for a pipe.
    pub(super) fn pattern(&self) -> Result<Option<Pattern>> {
        self.origin.path().map(Pattern::of).transpose()
    }

    /// The files, in the order in which they are read. A pipe has none.
    pub(crate) fn paths(&self) -> Result<Vec<PathBuf>> {
        let Some(pattern) = self.pattern()? else { return Ok(Vec::new()) };
        let mut paths = pattern.files()?;
        sort_files(&mut paths, |path| (pattern.name_of(path), true));
        Ok(paths)
    }

    /// What stays the same while its files do, and how long they have all been left alone.
    /// `None` for a pipe, and if there is no file with anything in it.
    pub(crate) fn version(&self) -> Result<Option<(String, Duration)>> {
        let metadata = self.paths()?.into_iter().filter_map(|path| path.metadata().ok());
        let stamps: Vec<Stamp> = metadata.map(|metadata| Stamp::of(&metadata)).filter(|stamp| stamp.len > 0).collect();
        let Some(age) = stamps.iter().map(Stamp::age).min() else { return Ok(None) };
        let digest = Sha256::digest(serde_json::json!(stamps).to_string());
        Ok(Some((BASE64_STANDARD.encode(digest), age)))
    }

    /// About how many records of so many columns it has. `None` for a pipe, and if it has nothing yet.
    pub(crate) fn estimated_rows(&self, columns: usize) -> Option<u64> {
        let len = |path: &PathBuf| path.metadata().map_or(0, |metadata| metadata.len());
        // A named pipe has no length, and must not be opened twice.
        let paths: Vec<PathBuf> = self.paths().ok()?.into_iter().filter(|path| len(path) > 0).collect();
        let bytes: u64 = paths.iter().map(len).sum();

        // The first of many Parquet files stands for them all.
        #[cfg(feature = "parquet")]
        if let Some(rows) = std::fs::File::open(paths.first()?).ok().and_then(crate::format::parquet::parquet_rows) {
            return Some((rows as f64 * bytes as f64 / len(&paths[0]) as f64) as u64);
        }
        (bytes > 0).then(|| bytes.div_ceil(USUAL_VALUE_BYTES * columns.max(1) as u64))
    }

    /// What can be read as this can, after this has been. A pipe is copied to a temporary file the first time.
    pub(crate) fn again(&self, memory: &Memory) -> Result<Self> {
        let Origin::Pipe(pipe) = &self.origin else { return Ok(self.clone()) };
        let copy = pipe.again(|| memory.temporary_file());
        let copy = copy.map_err(|cause| Error::io(format_args!("keep a copy of {}", pipe.name), cause))?;
        Ok(Self { origin: Origin::Pipe(copy), ..self.clone() })
    }

    pub(crate) fn is_pipe(&self) -> bool {
        self.origin.path().is_none()
    }

    pub(crate) fn name(&self) -> Arc<str> {
        self.origin.name()
    }

    /// Each file or pipe to read, in order. A glob must match something.
    pub(super) fn origins(&self) -> Result<Vec<Origin>> {
        if self.is_pipe() {
            return Ok(vec![self.origin.clone()]);
        }
        let origins: Vec<Origin> = self.paths()?.into_iter().map(Origin::Path).collect();
        if origins.is_empty() { Err(self.no_match()) } else { Ok(origins) }
    }

    pub(super) fn no_match(&self) -> Error {
        Error::new(ErrorKind::Io, format!("no file matches {}", self.name()))
    }
}

impl Origin {
    pub(super) fn name(&self) -> Arc<str> {
        match self {
            Self::Path(path) => path.display().to_string().into(),
            Self::Pipe(pipe) => Arc::clone(&pipe.name),
        }
    }

    pub(super) fn path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    /// The `name=value` folders that it is in.
    pub(super) fn partitions(&self, pattern: Option<&Pattern>) -> Vec<Partition> {
        pattern.zip(self.path()).map(|(pattern, path)| pattern.partitions(path)).unwrap_or_default()
    }

    /// The same origin, to be read without using it up.
    pub(super) fn for_sampling(self) -> Self {
        if let Self::Pipe(pipe) = self { Self::Pipe(pipe.for_sampling()) } else { self }
    }
}
