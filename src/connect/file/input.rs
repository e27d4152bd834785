//! What to read: a file, the files that match a pattern, or a pipe.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::pipe::{NamedPipe, Pipe};
use crate::format::Format;
use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(crate) struct FileInput {
    origin: Origin,
    /// For where neither `FILE_FORMAT` nor the extension says.
    pub(super) format: Option<Format>,
}

/// A file or a pipe.
#[derive(Clone)]
pub(super) enum Origin {
    Path(PathBuf),
    Pipe(Pipe),
}

impl FileInput {
    /// A file, a glob, or `-` for standard input.
    pub(crate) fn path(path: impl Into<PathBuf>) -> Self {
        let path: PathBuf = path.into();
        if path == Path::new("-") {
            return Self::reader("standard input", io::stdin());
        }
        if path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
            return Self::reader(path.display().to_string(), NamedPipe::new(path));
        }
        Self { origin: Origin::Path(path), format: None }
    }

    /// Bytes that can be read only once. Clones share them.
    pub(crate) fn reader(name: impl Into<String>, reader: impl Read + Send + 'static) -> Self {
        Self { origin: Origin::Pipe(Pipe::new(name.into(), reader)), format: None }
    }

    pub(crate) fn with_format(self, format: Option<Format>) -> Self {
        Self { format, ..self }
    }

    /// The files, in name order. A pipe has none.
    pub(crate) fn paths(&self) -> Result<Vec<PathBuf>> {
        let Origin::Path(path) = &self.origin else { return Ok(Vec::new()) };
        match path.to_str() {
            Some(pattern) if pattern.contains(['*', '?', '[']) && !path.exists() => matching_files(pattern),
            _ => Ok(vec![path.clone()]),
        }
    }

    pub(super) fn name(&self) -> Arc<str> {
        self.origin.name()
    }

    /// Each file or pipe to read, in order.
    pub(super) fn origins(&self) -> Result<Vec<Origin>> {
        match &self.origin {
            Origin::Pipe(_) => Ok(vec![self.origin.clone()]),
            Origin::Path(_) => Ok(self.paths()?.into_iter().map(Origin::Path).collect()),
        }
    }

    /// The same, where a glob must match something.
    pub(super) fn some_origins(&self) -> Result<Vec<Origin>> {
        let origins = self.origins()?;
        if origins.is_empty() {
            return Err(Error::new(ErrorKind::Io, format!("no file matches {}", self.name())));
        }
        Ok(origins)
    }
}

/// The files that match a glob, in name order.
fn matching_files(pattern: &str) -> Result<Vec<PathBuf>> {
    // The folder that a script lies in may have brackets in its name.
    let folder = Path::new(pattern).ancestors().find(|folder| folder.is_dir()).and_then(Path::to_str).unwrap_or("");
    let escaped = glob::Pattern::escape(folder) + &pattern[folder.len()..];
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = glob::glob_with(&escaped, options)
        .map_err(|cause| Error::new(ErrorKind::Usage, format!("{pattern} is not a valid glob: {}", cause.msg)))?;

    let mut paths = Vec::new();
    for found in matches {
        let path = found.map_err(|cause| Error::io(format!("read {}", cause.path().display()), cause.error()))?;
        if path.is_file() {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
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

    /// The same origin, to be read without using it up.
    pub(super) fn for_sampling(self) -> Self {
        if let Self::Pipe(pipe) = self { Self::Pipe(pipe.for_sampling()) } else { self }
    }
}
