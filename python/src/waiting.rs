//! Work that Ctrl-C can stop.
//!
//! Python handles signals only on its main thread, and only while that runs Python. So whatever may take long runs on
//! another thread, and its caller looks for signals meanwhile, with no lock held.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;

const SIGNAL_CHECK: Duration = Duration::from_millis(50);

/// Work that is past the point where it can stop goes on by itself after this.
const STOP_WAIT: Duration = Duration::from_secs(1);

/// Planning recurses as deep as the SQL is nested.
const STACK_BYTES: usize = 16 << 20;

/// Asks some work to stop.
#[derive(Clone, Default)]
pub(crate) struct Flag(pub(crate) Arc<AtomicBool>);

impl Flag {
    pub(crate) fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// If a signal's handler raises an exception, the work's flag is raised too.
pub(crate) fn interruptible<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&Flag) -> T + Send + 'static,
) -> PyResult<T> {
    let stop = Flag::default();
    let own_stop = stop.clone();
    let (sender, mut receiver) = mpsc::channel();
    let thread = thread::Builder::new().name("millpond-call".to_owned()).stack_size(STACK_BYTES);
    let thread = thread.spawn(move || _ = sender.send(work(&own_stop)))?;

    // A receiver may move to another thread, but not be shared with one.
    let mut wait = |timeout| {
        let receiver = &mut receiver;
        py.detach(move || receiver.recv_timeout(timeout))
    };
    loop {
        match wait(SIGNAL_CHECK) {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => resume_unwind(thread.join().expect_err("it has sent nothing")),
        }
        if let Err(interruption) = py.check_signals() {
            stop.raise();
            _ = wait(STOP_WAIT);
            return Err(interruption);
        }
    }
}
