//! Where an output's bytes go, and when they appear there.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use super::compressor::Compressor;
use crate::format::Compression;
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum WriteMode {
    /// The file appears when it is finished, or not at all.
    #[default]
    Whole,
    /// The file grows at each flush.
    Growing,
    /// The file is cut to the length that an earlier run's flush gave, and grows from there.
    Resume { length: u64 },
}

pub(super) struct Output {
    name: String,
    destination: Destination,
    compression: Option<Compression>,
    /// The gzip member or zstd frame in hand. A file may be any number of them.
    compressor: Option<Compressor>,
    length: u64,
    /// What that was when it was last flushed.
    flushed_length: u64,
}

enum Destination {
    /// A file with no name, beside the one that it will replace, so that a kill leaves nothing.
    Temporary(File, PathBuf),
    File(File),
    Stream(Box<dyn Write + Send>),
}

impl Output {
    /// A path of `-` is standard output.
    pub(super) fn create(path: &Path, mode: WriteMode) -> Result<Self> {
        let length = if let WriteMode::Resume { length } = mode { length } else { 0 };
        if path == Path::new("-") {
            let name = "standard output".to_owned();
            let destination = Destination::Stream(Box::new(io::stdout()));
            return Ok(Self { name, destination, compression: None, compressor: None, length, flushed_length: length });
        }
        let compression = Compression::of_path(path);
        if let Some(compression) = compression {
            // A build that lacks the compressor must refuse before the file is touched.
            Compressor::new(compression)?;
        }
        let destination = Destination::open(path, mode)?;
        Ok(Self {
            name: path.display().to_string(),
            destination,
            compression,
            compressor: None,
            length,
            flushed_length: length,
        })
    }

    /// Whether bytes must be held back until the end of a commit.
    pub(super) fn grows_by_commits(&self) -> bool {
        matches!(self.destination, Destination::File(_))
    }

    /// Whether nobody sees any of it before it is finished.
    pub(super) fn appears_whole(&self) -> bool {
        matches!(self.destination, Destination::Temporary(..))
    }

    /// Writes bytes, though a compressor may hold some back until `flush`.
    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let Some(compression) = self.compression else { return self.write_raw(bytes) };
        let compressor = match &mut self.compressor {
            Some(compressor) => compressor,
            None => self.compressor.insert(Compressor::new(compression)?),
        };
        let compressed = compressor.compress(bytes).map_err(|cause| self.failure(cause))?;
        self.write_raw(&compressed)
    }

    /// Gives the length so far.
    pub(super) fn flush(&mut self) -> Result<u64> {
        if !matches!(self.destination, Destination::Temporary(..)) {
            self.end_frame()?;
        }
        self.destination.writer().flush().map_err(|cause| self.failure(cause))?;
        self.flushed_length = self.length;
        Ok(self.length)
    }

    pub(super) fn sync(&mut self) -> Result<()> {
        if let Destination::File(file) = &self.destination {
            file.sync_data().map_err(|cause| self.failure(cause))?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<()> {
        // An empty file is not valid gzip or zstd, so it gets one empty frame.
        if self.length == 0 && self.compressor.is_none() {
            self.compressor = self.compression.map(Compressor::new).transpose()?;
        }
        self.end_frame()?;
        self.flush()?;
        if let Destination::Temporary(temporary, path) = self.destination {
            put_in_place(temporary, &path).map_err(|cause| Error::io(format!("write {}", self.name), cause))?;
        }
        Ok(())
    }

    fn end_frame(&mut self) -> Result<()> {
        let Some(compressor) = self.compressor.take() else { return Ok(()) };
        let rest = compressor.finish().map_err(|cause| self.failure(cause))?;
        self.write_raw(&rest)
    }

    fn write_raw(&mut self, bytes: &[u8]) -> Result<()> {
        if let Err(cause) = self.destination.writer().write_all(bytes) {
            if let Destination::File(file) = &self.destination {
                // Half a commit would mislead a reader. If this fails too, the first error is the one to report.
                let _ = file.set_len(self.flushed_length);
            }
            return Err(self.failure(cause));
        }
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::io(format!("write {}", self.name), cause)
    }
}

impl Destination {
    fn open(path: &Path, mode: WriteMode) -> Result<Self> {
        let existing = path.metadata().ok();
        let length = existing.as_ref().map_or(0, fs::Metadata::len);
        let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|name| path.starts_with(name));
        let destination = match mode {
            // A device or a pipe cannot be replaced or cut.
            _ if is_descriptor || existing.as_ref().is_some_and(|metadata| !metadata.is_file()) => {
                OpenOptions::new().append(true).open(path).map(|file| Self::Stream(Box::new(file)))
            }
            WriteMode::Whole => Self::temporary(path),
            WriteMode::Growing => File::create(path).map(Self::File),
            WriteMode::Resume { length: written } if length < written => {
                let message = format!("{} has {length} bytes, but {written} were written to it", path.display());
                let hint = "restore the file, or start again with a new state directory";
                return Err(Error::new(ErrorKind::State, message).with_hint(hint));
            }
            WriteMode::Resume { length } => open_at(path, length).map(Self::File),
        };
        destination.map_err(|cause| Error::io(format!("write {}", path.display()), cause))
    }

    fn temporary(path: &Path) -> io::Result<Self> {
        // Through a link, so that the link stays one.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        Ok(Self::Temporary(tempfile::tempfile_in(path.parent().unwrap_or(&path))?, path))
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Temporary(file, _) | Self::File(file) => file,
            Self::Stream(stream) => stream,
        }
    }
}

/// Only a rename replaces a file at once, so it has another name for a moment. A kill then is mended by the next run.
fn put_in_place(mut temporary: File, path: &Path) -> io::Result<()> {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let staged = path.with_file_name(format!(".millpond-{:08x}", crc32fast::hash(name)));
    _ = fs::remove_file(&staged);
    let mut create = || {
        // What a new file would get, unless there is one to take after.
        let mut copy = File::create_new(&staged)?;
        let permissions = path.metadata().or_else(|_| copy.metadata())?.permissions();
        temporary.set_permissions(permissions.clone())?;
        fs::remove_file(&staged)?;
        if link(&temporary, &staged).is_err() {
            copy = File::create_new(&staged)?;
            copy.set_permissions(permissions)?;
            temporary.rewind()?;
            io::copy(&mut temporary, &mut copy)?;
        }
        fs::rename(&staged, path)
    };
    create().inspect_err(|_| _ = fs::remove_file(&staged))
}

/// Gives a name to a file that has none, which only some of Linux's file systems can do.
fn link(file: &File, path: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, linkat};
        use std::os::fd::AsRawFd;
        Ok(linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
    #[cfg(not(target_os = "linux"))]
    {
        _ = (file, path);
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Cuts a file to `length`, and opens it to write from there.
fn open_at(path: &Path, length: u64) -> io::Result<File> {
    let mut file = OpenOptions::new().write(true).create(true).truncate(false).open(path)?;
    file.set_len(length)?;
    file.seek(io::SeekFrom::End(0))?;
    Ok(file)
}
