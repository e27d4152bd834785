//! Records that were not fully used, and how a commit's are netted.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Diff, Step};
use crate::{Error, ErrorKind};

/// A problem with a row of very many copies is reported no more often than this.
const MAX_REPEATS: Diff = 10_000;

/// Why a record was not fully used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ProblemKind {
    /// The record could not be read or applied, and was left out.
    Unreadable,
    /// An expression failed on it, and gave NULL.
    Expression,
    /// It came after its window or its interval had closed, and was left out there.
    Late,
    /// A view has failed, and has no rows until it is replaced.
    FailedView,
}

impl fmt::Display for ProblemKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unreadable => "unreadable",
            Self::Expression => "expression",
            Self::Late => "late",
            Self::FailedView => "failed view",
        })
    }
}

/// A record that was not fully used. Problems are reported with their commit, and do not stop the engine.
///
/// ```
/// let mut engine = millpond::Engine::builder().workers(1).build()?;
/// engine.execute("CREATE TABLE stock (item VARCHAR PRIMARY KEY, count INT); INSERT INTO stock VALUES ('tea', 5);")?;
/// engine.execute("CREATE TABLE shares AS SELECT item, 100 / count AS share FROM stock")?;
/// engine.insert("stock", &("jam", 0))?;
/// assert_eq!(engine.commit()?.problems[0].kind, millpond::ProblemKind::Expression);
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// The class of the problem.
    pub kind: ProblemKind,
    /// The place in an input, such as `orders.csv:12`, or the view.
    pub location: String,
    /// What is wrong, and what would cure it.
    pub message: String,
    /// The record as it was read, or the values that the operator saw.
    pub record: String,
    /// For a late record, the shortest grace period that would have kept it, in milliseconds.
    pub grace_needed: Option<i64>,
}

impl Problem {
    pub(crate) fn new(
        kind: ProblemKind,
        location: impl Into<String>,
        message: impl Into<String>,
        record: impl Into<String>,
    ) -> Self {
        Self { kind, location: location.into(), message: message.into(), record: record.into(), grace_needed: None }
    }
}

/// A commit's problems that are new and still there at its end, in the order of their steps.
pub(crate) fn net_problems(mut updates: Vec<(Problem, Step, Diff)>) -> Vec<Problem> {
    updates.sort_unstable();
    let mut standing = Vec::new();
    for history in updates.chunk_by(|(first, ..), (second, ..)| first == second) {
        // Retractions cancel the oldest copies, so those that are left are found from the newest step back.
        let mut copies_left: Diff = history.iter().map(|(_, _, diff)| diff).sum();
        for (problem, step, diff) in history.iter().rev() {
            let copies = copies_left.min(*diff).max(0);
            standing.extend(std::iter::repeat_n((*step, problem), copies.min(MAX_REPEATS) as usize));
            copies_left -= copies;
        }
    }
    standing.sort_unstable();
    standing.into_iter().map(|(_, problem)| problem.clone()).collect()
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.location, self.message)
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        let kind = if problem.kind == ProblemKind::Expression { ErrorKind::Expression } else { ErrorKind::Data };
        Error::new(kind, problem.message).at(problem.location)
    }
}
