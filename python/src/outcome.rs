//! What came of a statement or a write.

use millpond::{Commit, Problem};
use pyo3::prelude::*;

use crate::database::Shared;
use crate::rows::{Piece, Rows};
use crate::subscription::Subscription;

/// A kind, a location, a message and a record.
type ProblemParts = (String, String, String, String);

#[pyclass(frozen, get_all)]
#[derive(Default)]
pub(crate) struct Outcome {
    rows: Option<Py<Rows>>,
    subscription: Option<Py<Subscription>>,
    /// How many rows it wrote.
    count: Option<u64>,
    commit: Option<u64>,
    problems: Vec<ProblemParts>,
}

impl Outcome {
    pub(crate) fn of_write(count: Option<u64>, commit: Option<Commit>) -> Self {
        let Some(Commit { number, problems, .. }) = commit else { return Self { count, ..Self::default() } };
        let parts = |Problem { kind, location, message, record, .. }| (kind.to_string(), location, message, record);
        Self { count, commit: Some(number), problems: problems.into_iter().map(parts).collect(), ..Self::default() }
    }

    /// It has the result of the last statement, and counts the rows of all.
    pub(crate) fn of_statements(
        py: Python<'_>,
        outcomes: Vec<millpond::Outcome>,
        commit: Option<Commit>,
        shared: &Shared,
    ) -> PyResult<Self> {
        let mut whole = Self::of_write(None, commit);
        for outcome in outcomes {
            whole.rows = None;
            whole.subscription = None;
            match outcome {
                millpond::Outcome::Rows(rows) => whole.rows = Some(Py::new(py, Rows::new(vec![Piece::Rows(rows)]))?),
                millpond::Outcome::Subscription(subscription) => {
                    whole.subscription = Some(Py::new(py, Subscription::new(subscription, shared))?);
                }
                millpond::Outcome::Done { rows, notices, .. } => {
                    whole.count = rows.into_iter().chain(whole.count).reduce(u64::saturating_add);
                    shared.notices.warn(notices);
                }
                _ => {}
            }
        }
        Ok(whole)
    }
}
