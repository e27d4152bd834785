//! A temporary file, whose room is handed out in extents and used again.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::memory::Memory;
use super::space::Space;
use crate::runtime::abort;
use crate::setting::TEMP_DIR;
use crate::{Error, ErrorKind};

/// Free room goes back to the file system once it is more than this, and more than half of what is in use.
const KEPT_FREE_BYTES: u64 = 4 << 20;

pub(super) struct SpillFile {
    memory: Memory,
    contents: Mutex<Contents>,
    failure: OnceLock<Error>,
}

#[derive(Default)]
struct Contents {
    file: Option<File>,
    space: Space,
    /// About how much free room still takes up the disk.
    unreturned: u64,
    /// Whether it is to stay as it is, also once its blocks are dropped.
    is_kept: bool,
}

impl SpillFile {
    pub(super) fn new(memory: Memory) -> Self {
        Self { memory, contents: Mutex::default(), failure: OnceLock::new() }
    }

    /// In a file that has a name. It is empty, unless it `is_kept`.
    pub(super) fn named(memory: Memory, file: File, is_kept: bool) -> Self {
        Self {
            contents: Mutex::new(Contents { file: Some(file), is_kept, ..Contents::default() }),
            ..Self::new(memory)
        }
    }

    pub(super) fn keep(&self) {
        self.lock().is_kept = true;
    }

    pub(super) fn failure(&self) -> Option<&Error> {
        self.failure.get()
    }

    /// Gives where the bytes start. There must be some.
    pub(super) fn write(&self, bytes: &[u8]) -> u64 {
        let mut contents = self.lock();
        let start = contents.space.take(bytes.len() as u64);
        contents.unreturned = contents.unreturned.saturating_sub(bytes.len() as u64);
        let written = self.at(&mut contents, start).and_then(|file| self.memory.disk().write(file, bytes));
        drop(contents);
        written.map_or_else(|cause| self.fail(self.memory.failure("write", cause)), |()| start)
    }

    pub(super) fn read(&self, start: u64, bytes: &mut [u8]) {
        let read = self.at(&mut self.lock(), start).and_then(|file| self.memory.disk().read(file, bytes));
        if let Err(cause) = read {
            self.fail(self.memory.failure("read", cause));
        }
    }

    pub(super) fn fail_as_damaged(&self) -> ! {
        let message = format!("a temporary file in {} is damaged", self.memory.folder().display());
        self.fail(
            Error::new(ErrorKind::Io, message).with_hint(format!("check the disk, or name another with {TEMP_DIR}")),
        )
    }

    pub(super) fn free(&self, extent: Range<u64>) {
        let mut contents = self.lock();
        if contents.is_kept {
            return;
        }
        contents.unreturned += extent.end - extent.start;
        contents.space.free(extent);
        if contents.unreturned > KEPT_FREE_BYTES.max(contents.space.used() / 2) {
            contents.return_free_room();
        }
    }

    fn at<'a>(&self, contents: &'a mut Contents, position: u64) -> io::Result<&'a mut File> {
        let file = match &mut contents.file {
            Some(file) => file,
            none => none.insert(self.memory.temporary_file()?),
        };
        file.seek(SeekFrom::Start(position))?;
        Ok(file)
    }

    fn fail(&self, error: Error) -> ! {
        self.failure.get_or_init(|| error.clone());
        abort(error)
    }

    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Contents {
    /// A file system that cannot do this keeps the room, which is still used again.
    fn return_free_room(&mut self) {
        self.unreturned = 0;
        let Some(file) = &self.file else { return };
        _ = file.set_len(self.space.end());
        #[cfg(target_os = "linux")]
        for gap in self.space.gaps().filter(|gap| gap.end - gap.start >= 2 * super::UNIT as u64) {
            use rustix::fs::{FallocateFlags, fallocate};
            _ = fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, gap.start, gap.end - gap.start);
        }
    }
}
