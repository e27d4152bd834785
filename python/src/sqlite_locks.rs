//! Locks that keep our SQLite apart from the other copies of it in a Python process, such as the `sqlite3` module's.
//!
//! SQLite takes POSIX locks, which belong to the process. So another copy would not see ours, and would delete the
//! write-ahead log of a sink that is still writing. Linux's open file description locks do conflict within a process,
//! and SQLite lets its system calls be replaced.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};
use std::mem::{self, MaybeUninit};
use std::os::fd::RawFd;
use std::sync::Mutex;

use libc::{F_GETLK, F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW, F_SETLK, F_SETLKW, F_UNLCK, F_WRLCK, flock};
use libsqlite3_sys::{sqlite3_syscall_ptr, sqlite3_vfs_find};

use crate::owned::lock;

/// A device and an inode.
type FileId = (libc::dev_t, libc::ino_t);

/// SQLite expects its descriptors of one file to share their locks, so the first that locks does so for all.
static LOCKERS: Mutex<BTreeMap<FileId, RawFd>> = Mutex::new(BTreeMap::new());

/// Closing a descriptor would release the other copies' locks on its file, so it waits here until there are none.
static UNCLOSED: Mutex<Vec<RawFd>> = Mutex::new(Vec::new());

/// It must come before any database is opened.
pub(crate) fn install() {
    replace(c"fcntl", fcntl as *const ());
    replace(c"close", close as *const ());
}

fn replace(name: &CStr, function: *const ()) {
    // SAFETY: a VFS is static, and SQLite casts the function back to the type of the call that it replaces.
    unsafe {
        let vfs = sqlite3_vfs_find(c"unix".as_ptr());
        if let Some(set_system_call) = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall) {
            set_system_call(vfs, name.as_ptr(), mem::transmute::<*const (), sqlite3_syscall_ptr>(function));
        }
    }
}

/// SQLite calls it as a variadic function, which on 64-bit Linux passes these arguments in the same registers.
unsafe extern "C" fn fcntl(descriptor: RawFd, command: c_int, argument: *mut flock) -> c_int {
    let own_command = match command {
        F_GETLK => F_OFD_GETLK,
        F_SETLK => F_OFD_SETLK,
        F_SETLKW => F_OFD_SETLKW,
        // SAFETY: it is the caller's own call.
        _ => return unsafe { libc::fcntl(descriptor, command, argument) },
    };
    let Some(file) = file_id(descriptor) else { return -1 };
    let locker = *lock(&LOCKERS).entry(file).or_insert(descriptor);
    // SAFETY: with these commands, the argument is the caller's `flock`.
    unsafe {
        (*argument).l_pid = 0;
        libc::fcntl(locker, own_command, argument)
    }
}

/// As with POSIX locks, all of ours on the file go.
unsafe extern "C" fn close(descriptor: RawFd) -> c_int {
    if let Some(locker) = file_id(descriptor).and_then(|file| lock(&LOCKERS).remove(&file)) {
        on_whole_file(locker, F_OFD_SETLK, F_UNLCK);
    }
    let mut unclosed = lock(&UNCLOSED);
    unclosed.push(descriptor);
    for free in unclosed.extract_if(.., |descriptor| !is_locked(*descriptor)) {
        // SAFETY: SQLite has given it up.
        unsafe { libc::close(free) };
    }
    0
}

fn is_locked(descriptor: RawFd) -> bool {
    on_whole_file(descriptor, F_OFD_GETLK, F_WRLCK).is_some_and(|found| c_int::from(found.l_type) != F_UNLCK)
}

fn on_whole_file(descriptor: RawFd, command: c_int, lock_type: c_int) -> Option<flock> {
    let mut range = flock { l_type: lock_type as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: the commands of locks take an `flock`.
    (unsafe { libc::fcntl(descriptor, command, &raw mut range) } == 0).then_some(range)
}

fn file_id(descriptor: RawFd) -> Option<FileId> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: if it succeeds, it has filled the status in.
    let status = unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init())? };
    Some((status.st_dev, status.st_ino))
}
