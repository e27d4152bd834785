//! The calls that change a state directory.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// A trait, so that tests can make any one call fail.
pub(crate) trait Disk: Send + Sync {
    fn write(&self, file: &mut File, bytes: &[u8]) -> io::Result<()>;

    /// Makes a file's contents, or a directory's entries, durable.
    fn sync(&self, file: &File, path: &Path) -> io::Result<()>;

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
}

pub(crate) struct RealDisk;

impl Disk for RealDisk {
    fn write(&self, file: &mut File, bytes: &[u8]) -> io::Result<()> {
        file.write_all(bytes)
    }

    fn sync(&self, file: &File, _: &Path) -> io::Result<()> {
        if file.metadata()?.is_dir() { file.sync_all() } else { file.sync_data() }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }
}

/// Windows cannot open a directory, and needs no such call.
pub(super) fn sync_directory(disk: &dyn Disk, directory: &Path) -> io::Result<()> {
    if cfg!(unix) { disk.sync(&File::open(directory)?, directory) } else { Ok(()) }
}
