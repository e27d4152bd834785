//! What the operating system knows of the process and its memory.

use std::sync::OnceLock;

use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// The machine's memory, or the container's if that is less. `None` if the system does not say.
pub(super) fn capacity() -> Option<u64> {
    static CAPACITY: OnceLock<Option<u64>> = OnceLock::new();
    *CAPACITY.get_or_init(|| {
        let mut system = System::new().ok()?;
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        let of_machine = system.total_memory();
        let of_container = own_process(&mut system).and_then(Process::cgroup_limits).map(|limits| limits.total_memory);
        of_container.into_iter().chain([of_machine]).filter(|bytes| *bytes > 0).min()
    })
}

/// Tells one start of the machine from another. Files that were not synced are whole only within one.
pub(crate) fn boot_time() -> Option<u64> {
    System::boot_time().ok().filter(|seconds| *seconds > 0)
}

pub(super) fn resident_bytes() -> Option<u64> {
    own_process(&mut System::new().ok()?).map(Process::memory)
}

fn own_process(system: &mut System) -> Option<&Process> {
    let id = sysinfo::get_current_pid().ok()?;
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, only_memory);
    system.process(id)
}
