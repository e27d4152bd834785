//! What a replay looks at between rounds: failed outputs, requests to stop, and progress to report.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::event::{Event, Observer};
use super::output::Failure;
use crate::Result;
use crate::sequence::Merge;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Supervisor {
    failure: Failure,
    stop_flags: Vec<Arc<AtomicBool>>,
    observer: Observer,
    last_progress: Instant,
}

impl Supervisor {
    pub(super) fn new(failure: Failure, observer: Observer) -> Self {
        Self { failure, stop_flags: Vec::new(), observer, last_progress: Instant::now() }
    }

    pub(super) fn stop_when(&mut self, flag: Arc<AtomicBool>) {
        self.stop_flags.push(flag);
    }

    pub(super) fn is_asked_to_stop(&self) -> bool {
        self.stop_flags.iter().any(|flag| flag.load(Ordering::Relaxed))
    }

    /// Fails if an output has.
    pub(super) fn check(&self) -> Result<()> {
        self.failure.check()
    }

    /// Has a failure of an output unpark the calling thread.
    pub(super) fn wake_at_failure(&self) {
        self.failure.wakeup.listen();
    }

    /// Passes on what has become of the inputs' files. If nobody listens, that waits for the report.
    pub(super) fn tell_notices(&self, inputs: &Merge) -> Result<()> {
        if self.observer.is_listening() { self.observer.warn(&inputs.take_notices()) } else { Ok(()) }
    }

    /// Reports progress if that is due, and says whether to stop reading.
    pub(super) fn review(&mut self, inputs: &Merge) -> Result<bool> {
        self.check()?;
        if self.last_progress.elapsed() >= PROGRESS_INTERVAL {
            self.last_progress = Instant::now();
            let (bytes, total_bytes) = inputs.progress();
            self.observer.tell(Event::Progress { records: inputs.records(), bytes, total_bytes })?;
        }
        Ok(self.is_asked_to_stop())
    }
}
