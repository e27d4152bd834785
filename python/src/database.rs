//! A running engine, and all that must be closed for its threads to end.

use std::sync::{Arc, Mutex, Weak};

use millpond::{Engine, Result, Running};
use pyo3::prelude::*;

use crate::errors::exception;
use crate::job::Job;
use crate::notices::Notices;
use crate::owned::{Close, Home, Owned, closed, lock};
use crate::server::{Server, ServerOptions};
use crate::session::Session;
use crate::waiting::{Flag, interruptible};

/// What the parts of one database have in common.
#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) home: Home,
    pub(crate) notices: Notices,
    closing: Flag,
    parts: Arc<Mutex<Vec<Weak<dyn Close>>>>,
}

impl Shared {
    pub(crate) fn is_closed(&self) -> bool {
        self.closing.is_raised()
    }

    /// Has it closed with the database.
    pub(crate) fn own<T: Send + 'static>(&self, part: T) -> Result<Arc<Owned<T>>> {
        let mut parts = lock(&self.parts);
        if self.is_closed() {
            return Err(closed());
        }
        let part = Arc::new(Owned::new(part));
        parts.retain(|part| part.strong_count() > 0);
        parts.push(Arc::downgrade(&part) as Weak<dyn Close>);
        Ok(part)
    }

    fn close(&self) {
        self.closing.raise();
        let parts = std::mem::take(&mut *lock(&self.parts));
        parts.iter().rev().filter_map(Weak::upgrade).for_each(|part| part.close());
    }
}

#[pyclass(frozen)]
pub(crate) struct Database {
    shared: Shared,
    /// It runs nothing, and so is never held for long.
    first_session: Arc<Owned<Engine>>,
    running: Arc<Owned<Running>>,
}

#[pymethods]
impl Database {
    #[new]
    fn new(py: Python<'_>, job: Job) -> PyResult<Self> {
        let notices = Notices::default();
        let shared = Shared { home: Home::here(), notices, closing: Flag::default(), parts: Arc::default() };
        let start = move |stop: &Flag| {
            let notices = shared.notices.clone();
            let replay = job.replay(stop)?.commit_every(u64::MAX).on_event(move |event| {
                notices.hear(event);
                Ok(())
            });
            let (engine, running) = replay.start()?;
            Ok(Self { first_session: shared.own(engine)?, running: Arc::new(Owned::new(running)), shared })
        };
        interruptible(py, start)?.map_err(exception)
    }

    fn session(&self, py: Python<'_>) -> PyResult<Session> {
        let engine = py.detach(|| self.first_session.with(|engine| Ok(engine.session())));
        engine.and_then(|engine| Session::new(engine, &self.shared)).map_err(exception)
    }

    fn is_closed(&self) -> bool {
        self.shared.is_closed() || !self.shared.home.is_here()
    }

    /// Raises what has failed on another thread, once.
    fn check(&self, py: Python<'_>) -> PyResult<()> {
        self.shared.home.check().map_err(exception)?;
        if self.shared.is_closed() {
            return Err(exception(closed()));
        }
        let has_failed = self.running.try_with(|running| running.is_finished());
        if has_failed == Some(true) {
            py.detach(|| self.finish());
        }
        self.shared.notices.take_failure().map_or(Ok(()), |failure| Err(exception(failure)))
    }

    fn take_warnings(&self) -> Vec<String> {
        if self.shared.home.is_here() { self.shared.notices.take_warnings() } else { Vec::new() }
    }

    fn add_sink(&self, py: Python<'_>, name: String, url: String) -> PyResult<()> {
        let running = self.running.clone();
        interruptible(py, move |_| running.with(|running| running.add_database(&name, &url)))?.map_err(exception)
    }

    fn wait_for_sinks(&self, py: Python<'_>) -> PyResult<()> {
        let running = self.running.clone();
        interruptible(py, move |_| running.with(|running| running.wait_for_outputs()))?.map_err(exception)
    }

    fn serve(&self, py: Python<'_>, options: ServerOptions) -> PyResult<Server> {
        py.detach(|| self.first_session.with(|engine| Server::start(options, engine, &self.shared))).map_err(exception)
    }

    /// In a fork's child it does nothing.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        if !self.shared.home.is_here() {
            return Ok(());
        }
        py.detach(|| {
            self.shared.close();
            self.finish();
        });
        self.shared.notices.take_failure().map_or(Ok(()), |failure| Err(exception(failure)))
    }
}

impl Database {
    /// The report is left out, since its problems have been told as they came.
    fn finish(&self) {
        if let Some(Err(failure)) = self.running.take().map(Running::finish) {
            self.shared.notices.fail(failure);
        }
    }
}
