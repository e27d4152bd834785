//! When the clock next changes some view, for the thread that waits until then.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

/// The machine's clock may be set while the thread sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Alarm {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// In microseconds.
    due: Option<i64>,
    is_stopped: bool,
}

impl Alarm {
    /// Brings it forward to this time.
    pub(super) fn set(&self, due: Option<i64>) {
        let Some(due) = due else { return };
        let mut state = self.lock();
        if state.due.is_none_or(|set| due < set) {
            state.due = Some(due);
            self.changed.notify_one();
        }
    }

    /// Waits until it rings, or else until `look`, and says whether it has rung. `None` once it is stopped.
    pub(super) fn wait(&self, is_clock_running: bool, look: Option<Instant>) -> Option<bool> {
        let mut state = self.lock();
        while !state.is_stopped {
            let due = if is_clock_running { state.due } else { None };
            let micros = due.map(|due| due - Timestamp::now().as_microsecond());
            let to_ring = micros.map(|micros| Duration::from_micros(micros.max(0) as u64).min(LONGEST_SLEEP));
            let to_look = look.map(|look| look.saturating_duration_since(Instant::now()));
            match to_ring.into_iter().chain(to_look).min() {
                Some(Duration::ZERO) => return Some(state.due.take_if(|_| to_ring == Some(Duration::ZERO)).is_some()),
                Some(time) => state = self.changed.wait_timeout(state, time).unwrap_or_else(PoisonError::into_inner).0,
                None => state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
            }
        }
        None
    }

    pub(super) fn stop(&self) {
        self.lock().is_stopped = true;
        self.changed.notify_one();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
