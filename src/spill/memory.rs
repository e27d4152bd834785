//! How much state a process may keep in memory.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::Thread;
use std::time::{Duration, Instant};

use super::account::{Balances, Counters, Traffic};
use super::disk::{Disk, RealDisk};
use super::system;
use crate::setting::{MEMORY_LIMIT, TEMP_DIR};
use crate::wording::size_text;
use crate::{Error, ErrorKind};

const DEFAULT_PERCENT: u64 = 80;

/// What is left of the limit for state: this share of it, less the program and the rounds in flight.
const STATE_PERCENT: u64 = 88;
const OVERHEAD_BYTES: u64 = 40 << 20;

/// What cannot spill may take this much whatever the limit, so that a very low one makes all else spill and fails nothing.
const LEAST_PINNED_BYTES: u64 = 32 << 20;

/// Transactions may take this share of the memory for state, and this much whatever the limit.
const RESERVED_PERCENT: u64 = 75;
const LEAST_RESERVED_BYTES: u64 = 128 << 20;

/// Idle workers are asked to spill each time that transactions have grown by this much.
const RESERVED_STEP_BYTES: u64 = 4 << 20;

/// Resident memory is steered to this share of the limit, since it overshoots between two looks.
const AIM_PERCENT: u64 = 90;

/// How often resident memory is looked at, once it could matter.
const WATCH_INTERVAL: Duration = Duration::from_millis(20);

/// Memory comes and goes with each round, so a peak fades only over this many looks.
const REMEMBERED_LOOKS: u64 = 200;

/// Each has a default.
#[derive(Clone, Default)]
pub(crate) struct MemoryOptions {
    pub(crate) limit: Option<u64>,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) release: Option<fn()>,
}

/// Clones share it.
#[derive(Clone)]
pub(crate) struct Memory(Arc<Limit>);

struct Limit {
    bytes: u64,
    folder: PathBuf,
    disk: Arc<dyn Disk>,
    /// Has the allocator give back what it keeps for reuse.
    release: Option<fn()>,
    /// What state may take, if the process needs no more besides than is usual.
    full_budget: u64,
    /// What it may take now.
    budget: AtomicU64,
    held: AtomicU64,
    /// What is still held after all has been spilled that can be.
    pinned: AtomicU64,
    /// What of that which is held is the room of transactions.
    reserved: AtomicU64,
    /// The threads that spill when they are woken.
    spillers: Mutex<Vec<Thread>>,
    /// The holder that has failed for having too much pinned, until it has let go.
    blamed: Mutex<Weak<Balances>>,
    counters: Counters,
    /// What it has cost to use pages where they lie on disk, in the units of those who count it.
    effort: AtomicU64,
    /// The bytes that machines have been sent since anything was first read from disk.
    flow: AtomicU64,
    watch: Mutex<Watch>,
}

struct Watch {
    last_look: Instant,
    /// The most resident memory that the budget has been cut for.
    highest: u64,
    /// The most that there has lately been.
    recent: u64,
}

impl Default for Memory {
    fn default() -> Self {
        Self::new(MemoryOptions::default(), Arc::new(RealDisk))
    }
}

impl Memory {
    pub(crate) fn new(MemoryOptions { limit, folder, release }: MemoryOptions, disk: Arc<dyn Disk>) -> Self {
        let bytes = limit.unwrap_or_else(|| system::capacity().unwrap_or(u64::MAX) / 100 * DEFAULT_PERCENT);
        let share = bytes / 100 * STATE_PERCENT;
        let full_budget = share - OVERHEAD_BYTES.min(share / 2);
        Self(Arc::new(Limit {
            bytes,
            folder: folder.unwrap_or_else(std::env::temp_dir),
            disk,
            release,
            full_budget,
            budget: full_budget.into(),
            held: 0.into(),
            pinned: 0.into(),
            reserved: 0.into(),
            spillers: Mutex::default(),
            blamed: Mutex::default(),
            counters: Counters::default(),
            effort: 0.into(),
            flow: 0.into(),
            watch: Mutex::new(Watch { last_look: Instant::now(), highest: bytes / 100 * AIM_PERCENT, recent: 0 }),
        }))
    }

    pub(crate) fn limit(&self) -> u64 {
        self.0.bytes
    }

    /// The bytes of state that are in memory.
    pub(crate) fn held(&self) -> u64 {
        self.0.held.load(Relaxed)
    }

    /// That of all accounts.
    pub(crate) fn traffic(&self) -> Traffic {
        self.0.counters.traffic()
    }

    /// Adds to what it has cost all holders to use pages on disk, and gives the total before.
    pub(crate) fn add_effort(&self, effort: u64) -> u64 {
        self.0.effort.fetch_add(effort, Relaxed)
    }

    /// `bytes` may take a pass over some updates, so it is called only once rounds could be made longer.
    pub(crate) fn add_flow(&self, bytes: impl FnOnce() -> usize) {
        if self.traffic().reads > 0 {
            self.0.flow.fetch_add(bytes() as u64, Relaxed);
        }
    }

    pub(crate) fn flow(&self) -> u64 {
        self.0.flow.load(Relaxed)
    }

    /// What state may take now.
    pub(crate) fn budget(&self) -> u64 {
        self.0.budget.load(Relaxed)
    }

    /// One of so many equal parts of what state may take.
    pub(crate) fn part(&self, parts: u64) -> usize {
        usize::try_from(self.0.full_budget / parts).unwrap_or(usize::MAX)
    }

    /// By how much state, with so many bytes more, would be over its budget.
    pub(crate) fn excess_with(&self, bytes: usize) -> usize {
        (self.held() + bytes as u64).saturating_sub(self.budget()) as usize
    }

    /// Cuts the budget if the process is close to the limit, and lets it recover otherwise.
    ///
    /// Counts miss buffers and what the allocator wastes. Freed memory may be kept for reuse, so only growth tells.
    pub(crate) fn watch(&self) {
        let Limit { bytes, full_budget, budget, .. } = &*self.0;
        let aim = bytes / 100 * AIM_PERCENT;
        if self.held() < full_budget / 8 {
            return;
        }
        let Ok(mut watch) = self.0.watch.try_lock() else { return };
        if watch.last_look.elapsed() < WATCH_INTERVAL {
            return;
        }
        watch.last_look = Instant::now();

        let mut resident = system::resident_bytes();
        if let Some(release) = self.0.release
            && resident > Some(aim)
        {
            release();
            resident = system::resident_bytes();
        }
        let Some(resident) = resident else { return };
        watch.recent = resident.max(watch.recent.saturating_sub(aim / REMEMBERED_LOOKS));
        let old = budget.load(Relaxed);
        let new = if resident > watch.highest {
            old.min(self.held()).saturating_sub(resident - watch.highest)
        } else {
            old + aim.saturating_sub(watch.recent) / 8
        };
        watch.highest = if resident < aim { aim } else { watch.highest.max(resident) };
        budget.store(new.clamp(full_budget / 4, *full_budget), Relaxed);
    }

    pub(crate) fn add_spiller(&self, thread: Thread) {
        self.spillers().push(thread);
    }

    /// Whether what cannot spill is too much.
    pub(super) fn is_exhausted(&self) -> bool {
        self.0.pinned.load(Relaxed) > self.budget().max(LEAST_PINNED_BYTES)
    }

    pub(super) fn reserve(&self, bytes: usize) {
        let before = self.0.reserved.fetch_add(bytes as u64, Relaxed);
        self.change_held(0, bytes as u64);
        if before % RESERVED_STEP_BYTES + bytes as u64 >= RESERVED_STEP_BYTES && self.excess_with(0) > 0 {
            self.spillers().iter().for_each(Thread::unpark);
        }
    }

    pub(super) fn unreserve(&self, bytes: usize) {
        self.0.reserved.fetch_sub(bytes as u64, Relaxed);
        self.change_held(bytes as u64, 0);
    }

    /// Whether transactions have taken too much.
    pub(super) fn is_overbooked(&self) -> bool {
        let room = (self.0.full_budget / 100 * RESERVED_PERCENT).saturating_sub(self.0.pinned.load(Relaxed));
        self.0.reserved.load(Relaxed) > room.max(LEAST_RESERVED_BYTES)
    }

    fn spillers(&self) -> MutexGuard<'_, Vec<Thread>> {
        self.0.spillers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The error for the `holder` of the most that cannot spill.
    pub(crate) fn exhaustion(&self, holder: &str, bytes: usize) -> Error {
        let message = format!(
            "{holder} holds {} that cannot spill to disk, which is too much for the memory limit of {}",
            size_text(bytes as u64),
            size_text(self.0.bytes)
        );
        Error::new(ErrorKind::Limit, message).with_hint(format!("raise {MEMORY_LIMIT}"))
    }

    /// A file with no name, which only its owner can open, and which goes with the process however that ends.
    pub(crate) fn temporary_file(&self) -> io::Result<File> {
        let file = tempfile::tempfile_in(&self.0.folder)?;
        #[cfg(unix)]
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        Ok(file)
    }

    /// For a failure to `action` a temporary file.
    pub(crate) fn failure(&self, action: &str, cause: io::Error) -> Error {
        Error::io(format_args!("{action} a temporary file in {}", self.folder().display()), cause)
            .with_hint(format!("make room there, or name another folder with {TEMP_DIR}"))
    }

    pub(super) fn blamed(&self) -> MutexGuard<'_, Weak<Balances>> {
        self.0.blamed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn folder(&self) -> &Path {
        &self.0.folder
    }

    pub(super) fn disk(&self) -> &dyn Disk {
        &*self.0.disk
    }

    pub(super) fn counters(&self) -> &Counters {
        &self.0.counters
    }

    /// For one holder's change from `old` bytes to `new`.
    pub(super) fn change_held(&self, old: u64, new: u64) {
        self.0.held.fetch_add(new.wrapping_sub(old), Relaxed);
    }

    pub(super) fn change_pinned(&self, old: u64, new: u64) {
        self.0.pinned.fetch_add(new.wrapping_sub(old), Relaxed);
    }
}

#[cfg(test)]
impl Memory {
    pub(crate) fn limited_to(bytes: u64) -> Self {
        Self::new(MemoryOptions { limit: Some(bytes), ..MemoryOptions::default() }, Arc::new(RealDisk))
    }
}
