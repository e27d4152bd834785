//! What a worker does when it runs out of work.
//!
//! Waking a core can take longer than a small commit does. So a worker lingers for a moment before it sleeps, and
//! meanwhile offers its core to any thread that wants it.

use std::thread;
use std::time::{Duration, Instant};

use timely::worker::Worker;

const LINGER: Duration = Duration::from_micros(100);

/// On a busy core a yield loses a whole time slice, where a sleeper would be woken at once. So one that is this slow
/// puts a pause to lingering.
const SLOW_YIELD: Duration = Duration::from_micros(500);
const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Idling {
    last_work: Instant,
    paused_until: Instant,
}

impl Idling {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self { last_work: now, paused_until: now }
    }

    /// Runs the operators that have work, after a command.
    pub(super) fn step(&mut self, worker: &mut Worker) {
        worker.step_or_park(Some(Duration::ZERO));
        self.last_work = Instant::now();
    }

    /// Runs the operators that have work. If none has, it may sleep until the thread is woken.
    pub(super) fn step_or_wait(&mut self, worker: &mut Worker) {
        let start = Instant::now();
        let lingers = (self.paused_until..self.last_work + LINGER).contains(&start);
        worker.step_or_park(lingers.then_some(Duration::ZERO));

        // Timely keeps a step's activations until the next step.
        let has_worked = worker.activations().borrow().empty_for() == Some(Duration::ZERO);
        if has_worked {
            self.last_work = Instant::now();
        } else if lingers {
            thread::yield_now();
            if start.elapsed() > SLOW_YIELD {
                self.paused_until = Instant::now() + PAUSE;
            }
        }
    }
}
