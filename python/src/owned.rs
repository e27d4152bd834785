//! What belongs to one process, is used by one thread at a time, and can be closed.

use std::process;
use std::sync::{Mutex, MutexGuard, PoisonError};

use millpond::{Error, Result};

use crate::errors::misuse;

/// The process that has made something. A fork's child has its memory and its locks, but none of its threads.
#[derive(Clone, Copy)]
pub(crate) struct Home(u32);

impl Home {
    pub(crate) fn here() -> Self {
        Self(process::id())
    }

    pub(crate) fn is_here(self) -> bool {
        self.0 == process::id()
    }

    pub(crate) fn check(self) -> Result<()> {
        if self.is_here() {
            return Ok(());
        }
        Err(misuse(
            "a database cannot be used after a fork, since its threads stay in the parent: connect in the child",
        ))
    }
}

pub(crate) struct Owned<T> {
    home: Home,
    /// `None` once it is closed.
    value: Mutex<Option<T>>,
}

impl<T> Owned<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { home: Home::here(), value: Mutex::new(Some(value)) }
    }

    /// It may wait for another thread, so the caller must not hold the GIL.
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        self.home.check()?;
        work(lock(&self.value).as_mut().ok_or_else(closed)?)
    }

    /// `None` if another thread is using it, or if it cannot be used.
    pub(crate) fn try_with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        if self.home.is_here() { self.value.try_lock().ok()?.as_mut().map(work) } else { None }
    }

    /// Closes it. As [`Self::with`], it may wait.
    pub(crate) fn take(&self) -> Option<T> {
        if self.home.is_here() { lock(&self.value).take() } else { None }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.home.is_here() {
            // Dropping it would wait for threads that are not here, and delete the parent's files.
            std::mem::forget(std::mem::take(&mut self.value));
        }
    }
}

/// Any kind of [`Owned`].
pub(crate) trait Close: Send + Sync {
    fn close(&self);
}

impl<T: Send> Close for Owned<T> {
    fn close(&self) {
        self.take();
    }
}

pub(crate) fn closed() -> Error {
    misuse("the database is closed")
}

/// A panic has been raised in Python already, and the library refuses what it has spoiled.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
