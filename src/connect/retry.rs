//! Bounded retries, for systems that come back.

use std::thread;
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// How long a system that has never answered is tried. It is short, because the address is probably wrong.
pub(super) const FIRST_CONTACT: Duration = Duration::from_secs(5);
/// How long a system that was lost is tried. It covers a restart or a failover.
pub(super) const OUTAGE: Duration = Duration::from_secs(60);

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub(super) type Attempt<T> = Result<T, Failure>;

/// An error, and whether trying again could cure it.
#[derive(Debug)]
pub(super) struct Failure {
    pub(super) error: Error,
    pub(super) is_transient: bool,
}

impl Failure {
    pub(super) fn new(error: Error, is_transient: bool) -> Self {
        Self { error, is_transient }
    }

    /// Puts what it was a failure of in front of the message.
    #[cfg(feature = "postgres")]
    pub(super) fn of(self, what: impl std::fmt::Display) -> Self {
        Self { error: self.error.of(what), ..self }
    }

    /// The error, unless it is transient and has been failing for less than `patience`.
    pub(super) fn tolerate(self, failing_for: Duration, patience: Duration) -> Result<()> {
        if !self.is_transient {
            return Err(self.error);
        }
        if failing_for < patience {
            return Ok(());
        }
        Err(self.error.noting(format_args!("gave up after {} s", patience.as_secs())))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(error, false)
    }
}

/// The pauses between tries, which double.
pub(super) struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(FIRST_PAUSE)
    }
}

impl Backoff {
    pub(super) fn next_pause(&mut self) -> Duration {
        let pause = self.0;
        self.0 = LONGEST_PAUSE.min(pause * 2);
        pause
    }
}

/// Repeats `attempt` until it succeeds, fails for good, or has been failing for `patience`.
pub(super) fn retry<T>(patience: Duration, mut attempt: impl FnMut() -> Attempt<T>) -> Result<T> {
    let mut failing_since = None;
    let mut backoff = Backoff::default();
    loop {
        match attempt() {
            Ok(value) => return Ok(value),
            Err(failure) => {
                let first_failure = failing_since.get_or_insert_with(Instant::now);
                failure.tolerate(first_failure.elapsed(), patience)?;
            }
        }
        thread::sleep(backoff.next_pause());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn failure(is_transient: bool) -> Failure {
        Failure::new(Error::new(ErrorKind::Io, "down"), is_transient)
    }

    #[test]
    fn only_transient_failures_are_retried() {
        let mut outcomes = [Err(failure(true)), Ok(7), Err(failure(false)), Ok(8)].into_iter();
        assert_eq!(retry(OUTAGE, || outcomes.next().unwrap()), Ok(7));
        assert_eq!(retry(OUTAGE, || outcomes.next().unwrap()).unwrap_err().message(), "down");
    }

    #[test]
    fn patience_runs_out() {
        let error = retry::<()>(Duration::from_millis(1), || Err(failure(true))).unwrap_err();
        assert_eq!(error.message(), "down (gave up after 0 s)");
    }
}
