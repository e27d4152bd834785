//! One session of an engine. Whatever it writes outside a transaction is committed before the call returns.

use std::sync::Arc;

use millpond::{Commit, Engine, Result, Value};
use pyo3::prelude::*;

use crate::data::{Data, File, Frame};
use crate::database::Shared;
use crate::description::Description;
use crate::errors::{exception, exception_of_write, misuse};
use crate::feed::Feed;
use crate::outcome::Outcome;
use crate::owned::{Close, Owned};
use crate::rows::{Piece, Rows};
use crate::subscription::Subscription;
use crate::values::to_value;
use crate::waiting::{Flag, interruptible};

/// A write of more rows than this is worth a thread.
const MOST_QUICK_ROWS: usize = 1000;

#[pyclass(frozen, skip_from_py_object)]
#[derive(Clone)]
pub(crate) struct Session {
    shared: Shared,
    engine: Arc<Owned<Engine>>,
}

impl Session {
    pub(crate) fn new(engine: Engine, shared: &Shared) -> Result<Self> {
        Ok(Self { shared: shared.clone(), engine: shared.own(engine)? })
    }

    /// Does some work and commits it, also if it fails: a script keeps the statements before its error.
    fn perform<T>(
        &self,
        engine: &mut Engine,
        stop: &Flag,
        work: impl FnOnce(&mut Engine) -> Result<T>,
    ) -> Result<(T, Option<Commit>)> {
        let shared = self.shared.clone();
        let stop = stop.clone();
        engine.cancel_queries_when(move || stop.is_raised() || shared.is_closed());

        let value = work(engine);
        let commit = (engine.has_written() && !engine.in_transaction()).then(|| engine.commit());
        self.shared.notices.warn(engine.take_warnings());
        Ok((value?, commit.transpose()?))
    }

    /// For what may take long.
    fn slowly<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Engine) -> Result<T> + Send + 'static,
    ) -> PyResult<Result<(T, Option<Commit>)>> {
        let session = self.clone();
        interruptible(py, move |stop| session.engine.with(|engine| session.perform(engine, stop, work)))
    }

    /// For what takes less than the start of a thread, unless interrupted work still has the session.
    fn quickly<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Engine) -> Result<T> + Send + 'static,
    ) -> PyResult<Result<(T, Option<Commit>)>> {
        let mut work = Some(work);
        let perform = |engine: &mut Engine| Some(self.perform(engine, &Flag::default(), work.take()?));
        match (py.detach(|| self.engine.try_with(perform)).flatten(), work) {
            (Some(outcome), _) => Ok(outcome),
            (None, work) => self.slowly(py, work.expect("it has not been done")),
        }
    }

    fn statements(
        &self,
        py: Python<'_>,
        run: impl FnOnce(&mut Engine) -> Result<Vec<millpond::Outcome>> + Send + 'static,
    ) -> PyResult<Outcome> {
        let (outcomes, commit) = self.slowly(py, run)?.map_err(exception)?;
        Outcome::of_statements(py, outcomes, commit, &self.shared)
    }

    fn ask<T: Send + 'static>(
        &self,
        py: Python<'_>,
        question: impl FnOnce(&mut Engine) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        Ok(self.quickly(py, question)?.map_err(exception)?.0)
    }
}

#[pymethods]
impl Session {
    fn sibling(&self, py: Python<'_>) -> PyResult<Self> {
        Self::new(self.ask(py, |engine| Ok(engine.session()))?, &self.shared).map_err(exception)
    }

    fn in_transaction(&self, py: Python<'_>) -> PyResult<bool> {
        self.ask(py, |engine| Ok(engine.in_transaction()))
    }

    fn run(&self, py: Python<'_>, sql: String, parameters: Vec<Bound<'_, PyAny>>) -> PyResult<Outcome> {
        let parameters = parameters.iter().map(to_value).collect::<PyResult<Vec<Value>>>()?;
        self.statements(py, move |engine| Ok(vec![engine.run(&sql, parameters)?]))
    }

    fn run_script(&self, py: Python<'_>, sql: String) -> PyResult<Outcome> {
        self.statements(py, move |engine| engine.execute(&sql))
    }

    /// For a query that reads a table as it is, or by its key.
    fn look_up(&self, py: Python<'_>, sql: String, key: Vec<Bound<'_, PyAny>>) -> PyResult<Rows> {
        let key = key.iter().map(to_value).collect::<PyResult<Vec<Value>>>()?;
        Ok(Rows::new(vec![Piece::Rows(self.ask(py, move |engine| engine.query(&sql, key))?)]))
    }

    fn create_like(&self, py: Python<'_>, sql: String, file: &File) -> PyResult<Outcome> {
        let input = file.0.clone();
        self.statements(py, move |engine| Ok(vec![engine.create_like(&sql, &input)?]))
    }

    /// `how` is `insert`, `delete` or `replace`.
    fn write(&self, py: Python<'_>, how: String, name: String, data: &Bound<'_, PyAny>) -> PyResult<Outcome> {
        let done = match Data::of(data)? {
            Data::Rows(rows) if rows.len() <= MOST_QUICK_ROWS && how != "replace" => {
                self.quickly(py, move |engine| write_rows(engine, &how, &name, rows))
            }
            Data::Rows(rows) => self.slowly(py, move |engine| write_rows(engine, &how, &name, rows)),
            Data::Batches(batches) => self.slowly(py, move |engine| match how.as_str() {
                "insert" => engine.insert_arrow(&name, batches),
                "delete" => engine.delete_arrow(&name, batches),
                _ => engine.replace_arrow(&name, batches),
            }),
            Data::File(input) => self.slowly(py, move |engine| match how.as_str() {
                "insert" => engine.insert_file(&name, &input),
                "delete" => Err(misuse("keys cannot be deleted by a path: give a list or a frame of them")),
                _ => engine.replace_file(&name, &input),
            }),
        };
        let (count, commit) = done?.map_err(exception_of_write)?;
        Ok(Outcome::of_write(Some(count), commit))
    }

    /// In several steps.
    fn load(&self, py: Python<'_>, name: String, frame: Frame) -> PyResult<Outcome> {
        let done = self.slowly(py, move |engine| {
            let mut failure = None;
            let batches = frame.batches()?.map_while(|batch| batch.map_err(|error| failure = Some(error)).ok());
            let count = engine.load_arrow(&name, batches)?;
            failure.map_or(Ok(count), Err)
        });
        let (count, commit) = done?.map_err(exception_of_write)?;
        Ok(Outcome::of_write(Some(count), commit))
    }

    fn feed(&self, py: Python<'_>, name: String, file: &File) -> PyResult<Feed> {
        let input = file.0.clone();
        let (feed, _) = self.slowly(py, move |engine| engine.feed(&name, &input))?.map_err(exception)?;
        Feed::new(feed, &self.shared).map_err(exception)
    }

    fn subscribe(&self, py: Python<'_>, name: String) -> PyResult<Subscription> {
        Ok(Subscription::new(self.ask(py, move |engine| engine.subscribe(&name))?, &self.shared))
    }

    fn relation(&self, py: Python<'_>, name: String) -> PyResult<Description> {
        self.ask(py, move |engine| engine.relation(&name)).map(Description)
    }

    fn relations(&self, py: Python<'_>) -> PyResult<Vec<Description>> {
        Ok(self.ask(py, |engine| Ok(engine.relations()))?.into_iter().map(Description).collect())
    }

    fn explain(&self, py: Python<'_>, name: Option<String>) -> PyResult<String> {
        self.ask(py, move |engine| engine.explain(name.as_deref()))
    }

    fn explain_dot(&self, py: Python<'_>) -> PyResult<String> {
        self.ask(py, |engine| engine.explain_dot())
    }

    /// As JSON.
    fn stats(&self, py: Python<'_>) -> PyResult<String> {
        let (stats, _) = self.slowly(py, |engine| Ok(engine.stats()))?.map_err(exception)?;
        Ok(serde_json::json!(stats).to_string())
    }

    /// It rolls back a transaction that is open.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let engine = self.engine.clone();
        interruptible(py, move |_| engine.close())
    }
}

fn write_rows(engine: &mut Engine, how: &str, name: &str, rows: Vec<Value>) -> Result<u64> {
    match how {
        "insert" => engine.insert_all(name, rows),
        "delete" => engine.delete_all(name, rows),
        _ => engine.replace(name, rows),
    }
}
