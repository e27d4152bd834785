//! Waking a parked thread when there is something for it to look at.

use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};

/// Clones wake the same thread.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wakeup(Arc<OnceLock<Thread>>);

impl Wakeup {
    /// Makes the calling thread the one to wake. It must look once before it parks, for what has happened already.
    pub(crate) fn listen(&self) {
        self.0.get_or_init(thread::current);
    }

    pub(crate) fn wake(&self) {
        if let Some(thread) = self.0.get() {
            thread.unpark();
        }
    }
}
