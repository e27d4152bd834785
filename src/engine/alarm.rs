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
    /// Whether there has been news since the last wait, and whether the thread waits for some.
    has_news: bool,
    awaits_news: bool,
}

/// When to look for sources that have gone quiet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Look {
    At(Instant),
    /// The clock can close no window until there is news.
    AfterNews,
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

    /// Tells of new records or new views, after which the clock may have windows to close.
    pub(super) fn note_news(&self) {
        let mut state = self.lock();
        state.has_news = true;
        if state.awaits_news {
            self.changed.notify_one();
        }
    }

    /// Waits until it rings, or else until it is time to `look`, and says whether it has rung. `None` once it is stopped.
    pub(super) fn wait(&self, is_clock_running: bool, look: Look) -> Option<bool> {
        let mut state = self.lock();
        state.awaits_news = look == Look::AfterNews;
        while !state.is_stopped {
            let due = if is_clock_running { state.due } else { None };
            let micros = due.map(|due| due - Timestamp::now().as_microsecond());
            let to_ring = micros.map(|micros| Duration::from_micros(micros.max(0) as u64).min(LONGEST_SLEEP));
            let to_look = match look {
                Look::At(time) => Some(time.saturating_duration_since(Instant::now())),
                Look::AfterNews if state.has_news => Some(Duration::ZERO),
                Look::AfterNews | Look::Never => None,
            };
            match to_ring.into_iter().chain(to_look).min() {
                Some(Duration::ZERO) => {
                    state.has_news = false;
                    state.awaits_news = false;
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
