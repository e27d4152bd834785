//! Waiting for what another thread or process does in its own time.

use std::thread;
use std::time::{Duration, Instant};

/// It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn eventually(mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}
