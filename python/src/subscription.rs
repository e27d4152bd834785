//! A subscription whose waiting and taking are apart, so that a wait which is given up loses nothing.

use std::sync::Mutex;
use std::task::Poll;
use std::time::Duration;

use millpond::{Changes, Result};
use pyo3::prelude::*;

use crate::database::Shared;
use crate::errors::exception;
use crate::owned::{Owned, lock};
use crate::rows::{Piece, Rows};

#[pyclass(frozen)]
pub(crate) struct Subscription {
    shared: Shared,
    subscription: Owned<millpond::Subscription>,
    /// What has come and has not been taken.
    next: Mutex<Poll<Option<Result<Changes>>>>,
}

impl Subscription {
    pub(crate) fn new(subscription: millpond::Subscription, shared: &Shared) -> Self {
        Self { shared: shared.clone(), subscription: Owned::new(subscription), next: Mutex::new(Poll::Pending) }
    }
}

#[pymethods]
impl Subscription {
    fn set_capacity(&self, py: Python<'_>, bytes: usize) -> PyResult<()> {
        let set = |subscription: &mut millpond::Subscription| {
            subscription.set_capacity(bytes);
            Ok(())
        };
        py.detach(|| self.subscription.with(set)).map_err(exception)
    }

    /// Gives whether a commit or the end has come.
    fn wait(&self, py: Python<'_>, seconds: f64) -> PyResult<bool> {
        self.shared.home.check().map_err(exception)?;
        let timeout = Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let receive = |subscription: &mut millpond::Subscription| {
            if lock(&self.next).is_pending() {
                let next = subscription.next_timeout(timeout);
                *lock(&self.next) = next;
            }
            Ok(())
        };
        if py.detach(|| self.subscription.with(receive)).is_err() {
            *lock(&self.next) = Poll::Ready(None);
        }
        Ok(lock(&self.next).is_ready())
    }

    fn has_ended(&self) -> bool {
        matches!(*lock(&self.next), Poll::Ready(None))
    }

    /// The commit that has come, with its number, unless another thread has taken it.
    fn take(&self) -> PyResult<Option<(u64, Rows)>> {
        let next = match &mut *lock(&self.next) {
            Poll::Pending | Poll::Ready(None) => return Ok(None),
            next => std::mem::replace(next, Poll::Pending),
        };
        match next {
            Poll::Ready(Some(Ok(changes))) => {
                changes.problems().iter().for_each(|problem| self.shared.notices.add_problem(problem));
                Ok(Some((changes.commit(), Rows::new(vec![Piece::Changes(changes)]))))
            }
            // Closing cancels push queries, which is no failure of theirs.
            Poll::Ready(Some(Err(error))) if !self.shared.is_closed() => Err(exception(error)),
            _ => Ok(None),
        }
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| drop(self.subscription.take()));
    }
}
