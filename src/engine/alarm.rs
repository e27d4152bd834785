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
    /// Whether a round has come since the last wait, and whether the thread waits for one.
    has_round: bool,
    awaits_round: bool,
}

/// When to look for sources that have gone quiet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Look {
    At(Instant),
    /// The clock can close no window until there is more input.
    AfterRound,
    Never,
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

    /// The same for a round, after which sources may go quiet.
    pub(super) fn note_round(&self, due: Option<i64>) {
        self.set(due);
        let mut state = self.lock();
        state.has_round = true;
        if state.awaits_round {
            self.changed.notify_one();
        }
    }

    /// Waits until it rings, or else until it is time to `look`, and says whether it has rung. `None` once it is stopped.
    pub(super) fn wait(&self, is_clock_running: bool, look: Look) -> Option<bool> {
        let mut state = self.lock();
        state.awaits_round = look == Look::AfterRound;
        while !state.is_stopped {
            let due = if is_clock_running { state.due } else { None };
            let micros = due.map(|due| due - Timestamp::now().as_microsecond());
            let to_ring = micros.map(|micros| Duration::from_micros(micros.max(0) as u64).min(LONGEST_SLEEP));
            let to_look = match look {
                Look::At(time) => Some(time.saturating_duration_since(Instant::now())),
                Look::AfterRound if state.has_round => Some(Duration::ZERO),
                Look::AfterRound | Look::Never => None,
            };
            match to_ring.into_iter().chain(to_look).min() {
                Some(Duration::ZERO) => {
                    state.has_round = false;
                    state.awaits_round = false;
                    return Some(state.due.take_if(|_| to_ring == Some(Duration::ZERO)).is_some());
                }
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
