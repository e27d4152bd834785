//! Why a connection's running statement should stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::failure::{Answer, Failure, state};

#[derive(Default)]
pub(super) struct Interruption {
    is_requested: AtomicBool,
    deadline: Mutex<Option<Instant>>,
}

impl Interruption {
    pub(super) fn request(&self) {
        self.is_requested.store(true, Ordering::Relaxed);
    }

    pub(super) fn forget_request(&self) {
        self.is_requested.store(false, Ordering::Relaxed);
    }

    pub(super) fn time_out_after(&self, timeout: Option<Duration>) {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        *self.deadline.lock().unwrap_or_else(PoisonError::into_inner) = deadline;
    }

    pub(super) fn check(&self) -> Answer<()> {
        let deadline = *self.deadline.lock().unwrap_or_else(PoisonError::into_inner);
        let cause = if self.is_requested.load(Ordering::Relaxed) {
            "user request"
        } else if deadline.is_some_and(|deadline| Instant::now() > deadline) {
            "statement timeout"
        } else {
            return Ok(());
        };
        Err(Failure::new(state::QUERY_CANCELED, format!("canceling statement due to {cause}")))
    }
}
