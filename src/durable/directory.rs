//! The files of a state directory, and the order in which they replace one another.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{PacedDisk, create_private_directory, private_file, sync_directory};
use super::frame::{HEADER_BYTES, Header};
use crate::spill::{Disk, Memory, MemoryOptions};
use crate::{Error, ErrorKind, Result};

const CHECKPOINT: &str = "checkpoint";
const UNFINISHED_CHECKPOINT: &str = "checkpoint.new";
const LOG_PREFIX: &str = "log-";
const STATE_PREFIX: &str = "state-";
const CACHE: &str = "cache";
const UNFINISHED_CACHE: &str = "cache.new";
const CACHE_PREFIX: &str = "cache-";

/// A directory that this process has locked.
pub(super) struct Directory {
    pub(super) path: PathBuf,
    disk: Arc<dyn Disk>,
    lock: File,
}

/// A file that is being written.
pub(super) struct OpenFile {
    pub(super) path: PathBuf,
    file: File,
    disk: Arc<dyn Disk>,
}

impl OpenFile {
    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.disk.write(&mut self.file, bytes)
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        self.disk.sync(&self.file, &self.path)
    }
}

impl Directory {
    /// The lock goes with the process, however that ends.
    pub(super) fn lock(path: &Path, disk: Arc<dyn Disk>) -> Result<Self> {
        let failure = |cause: io::Error| Error::io(format_args!("use {} as a state directory", path.display()), cause);
        create_private_directory(path).map_err(failure)?;
        let lock = private_file().create(true).append(true).open(path.join("lock")).map_err(failure)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.to_owned(), disk, lock }),
            Err(TryLockError::Error(cause)) => Err(failure(cause)),
            Err(TryLockError::WouldBlock) => {
                Err(Error::new(ErrorKind::State, format!("another millpond is using {}", path.display()))
                    .with_hint("stop it first, or give this one a state directory of its own"))
            }
        }
    }

    pub(super) fn checkpoint_path(&self) -> PathBuf {
        self.path.join(CHECKPOINT)
    }

    pub(super) fn log_path(&self, generation: u64) -> PathBuf {
        self.path.join(format!("{LOG_PREFIX}{generation}"))
    }

    pub(super) fn state_path(&self, number: u64) -> PathBuf {
        self.path.join(format!("{STATE_PREFIX}{number}"))
    }

    /// For a file in it that is read and written as spilled state is, but does not count as that.
    pub(super) fn memory(&self) -> Memory {
        let options = MemoryOptions { folder: Some(self.path.clone()), ..MemoryOptions::default() };
        Memory::new(options, Arc::new(PacedDisk::new(self.disk.clone())))
    }

    /// A new directory can have an empty first log and no checkpoint. Any other log means that the checkpoint was lost.
    pub(super) fn is_new(&self) -> bool {
        let is_empty = |log: u64| fs::metadata(self.log_path(log)).map_or(0, |metadata| metadata.len()) <= HEADER_BYTES;
        let logs = self.numbers(LOG_PREFIX).unwrap_or_default();
        !self.checkpoint_path().exists() && logs.into_iter().all(|log| log == 0 && is_empty(log))
    }

    /// Begins the log of a generation. It comes before its checkpoint, so that a checkpoint with no log can only be damage.
    pub(super) fn create_log(&self, generation: u64) -> io::Result<OpenFile> {
        self.create(self.log_path(generation), generation)
    }

    pub(super) fn create_state(&self, number: u64) -> io::Result<OpenFile> {
        self.create(self.state_path(number), number)
    }

    /// Opens a file to go on writing after its first `length` bytes.
    pub(super) fn reopen(&self, path: PathBuf, length: u64) -> io::Result<OpenFile> {
        let mut file = File::options().write(true).open(&path)?;
        file.set_len(length)?;
        file.seek(SeekFrom::End(0))?;
        Ok(OpenFile { path, file, disk: self.disk.clone() })
    }

    /// Cuts off a torn last write, and makes the rest durable: the process that wrote it may have died before its
    /// sync, and its commits are about to be published.
    pub(super) fn resume_log(&self, generation: u64, length: u64) -> io::Result<OpenFile> {
        let log = self.reopen(self.log_path(generation), length)?;
        log.sync()?;
        self.sync()?;
        Ok(log)
    }

    /// Makes a generation the current one, given its log and a way to write its checkpoint.
    ///
    /// One rename does that. Until then the directory opens as it was, so a kill at any moment harms nothing.
    pub(super) fn switch_to(
        &self,
        generation: u64,
        log: &OpenFile,
        write_checkpoint: impl FnOnce(&mut OpenFile) -> io::Result<()>,
    ) -> io::Result<()> {
        log.sync()?;
        let mut checkpoint = self.create(self.path.join(UNFINISHED_CHECKPOINT), generation)?;
        write_checkpoint(&mut checkpoint)?;
        checkpoint.sync()?;
        self.sync()?;
        self.disk.rename(&checkpoint.path, &self.checkpoint_path())?;
        self.sync()
    }

    /// Removes what belongs to any other generation than this, whose state files have these numbers.
    pub(super) fn remove_leftovers(&self, generation: u64, numbers: impl Iterator<Item = u64>) -> io::Result<()> {
        for log in self.numbers(LOG_PREFIX)?.into_iter().filter(|log| *log != generation) {
            fs::remove_file(self.log_path(log))?;
        }
        for &number in self.numbers(STATE_PREFIX)?.difference(&numbers.collect()) {
            fs::remove_file(self.state_path(number))?;
        }
        remove_if_there(&self.path.join(UNFINISHED_CHECKPOINT))
    }

    /// Makes the directory's own name durable.
    pub(super) fn sync_parent(&self) -> io::Result<()> {
        sync_directory(&*self.disk, &self.path.join(".."))
    }

    fn sync(&self) -> io::Result<()> {
        sync_directory(&*self.disk, &self.path)
    }

    fn create(&self, path: PathBuf, generation: u64) -> io::Result<OpenFile> {
        let mut file = OpenFile {
            file: private_file().write(true).create(true).truncate(true).open(&path)?,
            path,
            disk: self.disk.clone(),
        };
        file.write(&Header::current(generation).to_bytes())?;
        Ok(file)
    }

    /// The numbers of the files whose names are this and then a number.
    fn numbers(&self, prefix: &str) -> io::Result<BTreeSet<u64>> {
        let mut numbers = BTreeSet::new();
        for file in fs::read_dir(&self.path)? {
            numbers.extend(file?.file_name().to_str().and_then(|name| name.strip_prefix(prefix)?.parse::<u64>().ok()));
        }
        Ok(numbers)
    }
}

/// The files of the cache of tables.
impl Directory {
    pub(super) fn cache_manifest_path(&self) -> PathBuf {
        self.path.join(CACHE)
    }

    pub(super) fn cache_path(&self, number: u64) -> PathBuf {
        self.path.join(format!("{CACHE_PREFIX}{number}"))
    }

    pub(super) fn cache_numbers(&self) -> io::Result<BTreeSet<u64>> {
        self.numbers(CACHE_PREFIX)
    }

    pub(super) fn create_cache_tail(&self, number: u64) -> io::Result<OpenFile> {
        self.create(self.cache_path(number), number)
    }

    /// The file of runs, which has no header.
    pub(super) fn create_cache_runs(&self, number: u64) -> io::Result<File> {
        private_file().read(true).write(true).create_new(true).open(self.cache_path(number))
    }

    pub(super) fn replace_cache_manifest(&self, frames: &[u8]) -> io::Result<()> {
        let mut manifest = self.create(self.path.join(UNFINISHED_CACHE), 0)?;
        manifest.write(frames)?;
        self.disk.rename(&manifest.path, &self.cache_manifest_path())
    }

    /// Removes the manifest, and the files with numbers below `end`.
    pub(super) fn remove_cache(&self, end: u64) -> io::Result<()> {
        remove_if_there(&self.cache_manifest_path())?;
        remove_if_there(&self.path.join(UNFINISHED_CACHE))?;
        self.cache_numbers()?.range(..end).try_for_each(|&number| fs::remove_file(self.cache_path(number)))
    }
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

impl Drop for Directory {
    /// Closing is not enough while a child process that is just being started shares the file.
    fn drop(&mut self) {
        _ = self.lock.unlock();
    }
}

pub(super) fn write_failure(path: &Path, cause: io::Error) -> Error {
    Error::io(format_args!("write {}", path.display()), cause)
        .with_hint("every commit so far is safe: mend the cause, and run the same command again")
}

/// A name for a history of commits, which no other run has.
pub(crate) fn new_run() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| Error::io("get random bytes", io::Error::other(cause.to_string())))?;
    Ok(uuid::Builder::from_random_bytes(bytes).into_uuid().simple().to_string())
}
