//! A file that is read step by step, or followed on a thread of its own.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use millpond::Result;
use pyo3::prelude::*;

use crate::database::Shared;
use crate::errors::exception;
use crate::outcome::Outcome;
use crate::owned::{Close, Owned, closed};
use crate::waiting::{Flag, interruptible};

#[pyclass(frozen)]
pub(crate) struct Feed {
    shared: Shared,
    feed: Arc<Owned<millpond::Feed>>,
}

impl Feed {
    pub(crate) fn new(feed: millpond::Feed, shared: &Shared) -> Result<Self> {
        Ok(Self { shared: shared.clone(), feed: shared.own(feed)? })
    }
}

#[pymethods]
impl Feed {
    /// With no number of steps, all that there is. `None` if there was nothing.
    fn read(&self, py: Python<'_>, steps: Option<u64>) -> PyResult<Option<Outcome>> {
        let shared = self.shared.clone();
        let feed = self.feed.clone();
        let read = move |stop: &Flag| {
            feed.with(|feed| {
                let records_before = feed.records();
                let commit = feed.read(steps.unwrap_or(u64::MAX), || stop.is_raised() || shared.is_closed());
                shared.notices.warn(feed.take_warnings());
                if shared.is_closed() {
                    return Err(closed());
                }
                Ok(commit?.map(|commit| Outcome::of_write(Some(feed.records() - records_before), Some(commit))))
            })
        };
        interruptible(py, read)?.map_err(exception)
    }

    fn follow(&self, py: Python<'_>) -> PyResult<Follower> {
        let mut feed = py.detach(|| self.feed.take()).ok_or_else(|| exception(closed()))?;
        let stop = Flag::default();
        let own_stop = stop.clone();
        let notices = self.shared.notices.clone();
        let follow = move || {
            if let Err(failure) = feed.follow(|| own_stop.is_raised(), |warning| notices.warn([warning])) {
                notices.fail(failure);
            }
        };
        let thread = Some(thread::Builder::new().name("millpond-follow".to_owned()).spawn(follow)?);
        py.detach(|| self.shared.own(FollowingThread { stop, thread })).map(Follower).map_err(exception)
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.feed.close());
    }
}

struct FollowingThread {
    stop: Flag,
    thread: Option<JoinHandle<()>>,
}

impl Drop for FollowingThread {
    fn drop(&mut self) {
        self.stop.raise();
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}

#[pyclass(frozen)]
pub(crate) struct Follower(Arc<Owned<FollowingThread>>);

#[pymethods]
impl Follower {
    fn close(&self, py: Python<'_>) {
        py.detach(|| self.0.close());
    }
}
