//! What one holder of state has in memory and on disk.

use std::fs::File;
use std::iter::Sum;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::file::SpillFile;
use super::memory::Memory;
use crate::Error;

/// Less than this is not worth spilling in the middle of some work.
const LEAST_WORTH_SPILLING: usize = 1 << 20;

/// Clones share it.
#[derive(Clone)]
pub(crate) struct Account(Arc<Balances>);

pub(super) struct Balances {
    memory: Memory,
    file: Arc<SpillFile>,
    resident: AtomicU64,
    pinned: AtomicU64,
    /// What its holder counts as its own, though it is `Stored`.
    absent: AtomicU64,
    /// How much of that has been read back since it was last overloaded, and how much may be.
    loaded: AtomicU64,
    most_loaded: usize,
    counters: Counters,
}

/// The use of the disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Traffic {
    pub(crate) disk_bytes: u64,
    pub(crate) reads: u64,
    pub(crate) read_bytes: u64,
}

#[derive(Default)]
pub(super) struct Counters {
    disk_bytes: AtomicU64,
    reads: AtomicU64,
    read_bytes: AtomicU64,
}

impl Account {
    /// With a file of its own, which is made when it is first needed.
    pub(crate) fn open(memory: &Memory) -> Self {
        Self::with_file(memory, Arc::new(SpillFile::new(memory.clone())))
    }

    /// With an empty file that outlives the process.
    pub(crate) fn writing(file: File, memory: &Memory) -> Self {
        Self::with_file(memory, Arc::new(SpillFile::named(memory.clone(), file, false)))
    }

    /// With such a file of an earlier process.
    pub(crate) fn reading(file: File, memory: &Memory) -> Self {
        Self::with_file(memory, Arc::new(SpillFile::named(memory.clone(), file, true)))
    }

    /// From now on, blocks that are dropped stay in its file.
    pub(crate) fn keep_blocks(&self) {
        self.0.file.keep();
    }

    /// Another that shares its file.
    pub(crate) fn sibling(&self) -> Self {
        Self::with_file(self.memory(), self.0.file.clone())
    }

    fn with_file(memory: &Memory, file: Arc<SpillFile>) -> Self {
        Self(Arc::new(Balances {
            memory: memory.clone(),
            file,
            resident: 0.into(),
            pinned: 0.into(),
            absent: 0.into(),
            loaded: 0.into(),
            most_loaded: memory.part(32).max(LEAST_WORTH_SPILLING),
            counters: Counters::default(),
        }))
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.0.memory
    }

    /// Says how many bytes the holder counts now.
    pub(crate) fn hold(&self, bytes: usize) {
        let resident = (bytes as u64).saturating_sub(self.0.absent.load(Relaxed));
        self.memory().change_held(self.0.resident.swap(resident, Relaxed), resident);
        if resident < self.0.pinned.load(Relaxed) {
            self.pin();
        }
    }

    /// Says that it has gained so much in the work in hand, which leaves the rest of that work less room.
    pub(crate) fn grow(&self, bytes: usize) {
        self.0.resident.fetch_add(bytes as u64, Relaxed);
        self.memory().change_held(0, bytes as u64);
    }

    /// Says that none of what it holds now can spill.
    pub(crate) fn pin(&self) {
        let pinned = self.0.resident.load(Relaxed);
        self.memory().change_pinned(self.0.pinned.swap(pinned, Relaxed), pinned);
    }

    /// Whether it has gained nothing since it was pinned.
    pub(crate) fn is_pinned(&self) -> bool {
        self.0.resident.load(Relaxed) <= self.0.pinned.load(Relaxed)
    }

    /// Whether its holder should fail, since what cannot spill is too much. Only one does, until that one has gone.
    pub(crate) fn is_to_blame(&self) -> bool {
        if !self.memory().is_exhausted() || self.resident() < LEAST_WORTH_SPILLING {
            return false;
        }
        let mut blamed = self.memory().blamed();
        let is_first = blamed.strong_count() == 0;
        if is_first {
            *blamed = Arc::downgrade(&self.0);
        }
        is_first
    }

    pub(crate) fn resident(&self) -> usize {
        self.0.resident.load(Relaxed) as usize
    }

    pub(crate) fn traffic(&self) -> Traffic {
        self.0.counters.traffic()
    }

    #[inline]
    pub(crate) fn has_spilled(&self) -> bool {
        self.0.counters.disk_bytes.load(Relaxed) > 0
    }

    /// Whether some work in hand should spill the `bytes` that it has made, and that are not counted yet.
    pub(crate) fn lacks_room_for(&self, bytes: usize) -> bool {
        bytes >= LEAST_WORTH_SPILLING && self.memory().excess_with(bytes) > self.memory().part(16)
    }

    /// Whether it has read so much back, in the work in hand, that it should write that out again now.
    #[inline]
    pub(crate) fn is_overloaded(&self) -> bool {
        let loaded = self.0.loaded.load(Relaxed) as usize;
        let is_overloaded = loaded > self.0.most_loaded && self.memory().excess_with(0) > 0;
        if is_overloaded {
            self.0.loaded.store(0, Relaxed);
        }
        is_overloaded
    }

    /// For a holder that spills all or nothing, and only while it is being changed: whether to spill its `bytes` now.
    ///
    /// It leaves room for others in good time, since they cannot ask it to.
    pub(crate) fn has_outgrown(&self, bytes: usize) -> bool {
        let memory = self.memory();
        let is_tight = memory.excess_with(memory.part(8)) > 0;
        bytes > memory.part(if is_tight { 16 } else { 5 })
    }

    /// The first read or write of its file that failed. What was being changed then cannot be trusted.
    pub(crate) fn failure(&self) -> Option<&Error> {
        self.0.file.failure()
    }

    pub(super) fn file(&self) -> &SpillFile {
        &self.0.file
    }

    pub(super) fn note_absent(&self, bytes: usize) {
        self.0.absent.fetch_add(bytes as u64, Relaxed);
    }

    /// They count at once, since a long piece of work may load a great deal.
    pub(super) fn note_loaded(&self, bytes: usize) {
        self.forget_absent(bytes);
        self.0.loaded.fetch_add(bytes as u64, Relaxed);
        self.grow(bytes);
    }

    pub(super) fn forget_absent(&self, bytes: usize) {
        self.0.absent.fetch_sub(bytes as u64, Relaxed);
    }

    pub(super) fn note_written(&self, bytes: usize) {
        for counters in self.all_counters() {
            counters.disk_bytes.fetch_add(bytes as u64, Relaxed);
        }
    }

    pub(super) fn note_freed(&self, bytes: usize) {
        for counters in self.all_counters() {
            counters.disk_bytes.fetch_sub(bytes as u64, Relaxed);
        }
    }

    pub(super) fn note_read(&self, bytes: usize) {
        for counters in self.all_counters() {
            counters.reads.fetch_add(1, Relaxed);
            counters.read_bytes.fetch_add(bytes as u64, Relaxed);
        }
    }

    fn all_counters(&self) -> [&Counters; 2] {
        [&self.0.counters, self.memory().counters()]
    }
}

impl Drop for Balances {
    fn drop(&mut self) {
        self.memory.change_held(*self.resident.get_mut(), 0);
        self.memory.change_pinned(*self.pinned.get_mut(), 0);
    }
}

impl Counters {
    pub(super) fn traffic(&self) -> Traffic {
        Traffic {
            disk_bytes: self.disk_bytes.load(Relaxed),
            reads: self.reads.load(Relaxed),
            read_bytes: self.read_bytes.load(Relaxed),
        }
    }
}

impl Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| Self {
            disk_bytes: total.disk_bytes + part.disk_bytes,
            reads: total.reads + part.reads,
            read_bytes: total.read_bytes + part.read_bytes,
        })
    }
}

#[cfg(test)]
impl Account {
    /// Under a limit that leaves no room for anything.
    pub(crate) fn cramped() -> Self {
        Self::open(&Memory::limited_to(0))
    }
}
