//! Making a state directory's files private and durable.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::spill::Disk;

/// So much of a large file may be written and not synced. A sync of the log may have to wait for all that is.
pub(super) const MOST_UNSYNCED_BYTES: u64 = 4 << 20;

/// For one file, which it syncs as it is written.
pub(super) struct PacedDisk {
    disk: Arc<dyn Disk>,
    unsynced_bytes: AtomicU64,
}

impl PacedDisk {
    pub(super) fn new(disk: Arc<dyn Disk>) -> Self {
        Self { disk, unsynced_bytes: 0.into() }
    }
}

impl Disk for PacedDisk {
    fn read(&self, file: &mut File, bytes: &mut [u8]) -> io::Result<()> {
        self.disk.read(file, bytes)
    }

    fn write(&self, file: &mut File, bytes: &[u8]) -> io::Result<()> {
        self.disk.write(file, bytes)?;
        if self.unsynced_bytes.fetch_add(bytes.len() as u64, Relaxed) < MOST_UNSYNCED_BYTES {
            return Ok(());
        }
        self.unsynced_bytes.store(0, Relaxed);
        file.sync_data()
    }
}

/// Windows cannot open a directory, and needs no such call.
pub(super) fn sync_directory(disk: &dyn Disk, directory: &Path) -> io::Result<()> {
    if cfg!(unix) { disk.sync(&File::open(directory)?, directory) } else { Ok(()) }
}

/// The options for a file that only its owner can read.
pub(super) fn private_file() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Makes a directory if there is none, and takes away what others may do with millpond's files in it.
///
/// The directory itself is closed to them only if it holds nothing else, since it may be one that is shared.
pub(super) fn create_private_directory(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;

        let is_own = |path: &std::path::PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            match name.split_once('-') {
                Some((kind, number)) => {
                    ["log", "state", "cache", "spool", "events"].contains(&kind)
                        && u64::from_str_radix(number, 16).is_ok()
                }
                None => ["lock", "checkpoint", "checkpoint.new", "cache", "cache.new"].contains(&&*name),
            }
        };
        let files = fs::read_dir(path)?.map(|file| Ok(file?.path())).collect::<io::Result<Vec<_>>>()?;
        let directory = files.iter().all(is_own).then(|| path.to_owned());
        for own in files.into_iter().filter(is_own).chain(directory) {
            // What belongs to someone else, such as a mounted volume, stays as that owner has set it.
            _ = fs::metadata(&own).and_then(|metadata| {
                fs::set_permissions(&own, PermissionsExt::from_mode(metadata.permissions().mode() & 0o700))
            });
        }
    }
    Ok(())
}
