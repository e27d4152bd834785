//! The calls on millpond's own files that can fail halfway.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

/// A trait, so that tests can make any one call fail.
pub(crate) trait Disk: Send + Sync {
    fn read(&self, file: &mut File, bytes: &mut [u8]) -> io::Result<()> {
        file.read_exact(bytes)
    }

    fn write(&self, file: &mut File, bytes: &[u8]) -> io::Result<()> {
        file.write_all(bytes)
    }

    /// Makes a file's contents, or a directory's entries, durable.
    fn sync(&self, file: &File, _path: &Path) -> io::Result<()> {
        if file.metadata()?.is_dir() { file.sync_all() } else { file.sync_data() }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }
}

pub(crate) struct RealDisk;

impl Disk for RealDisk {}
