//! What retraction costs on your own data: each view, with its aggregates in their cheapest strategy and as multisets.
//!
//! ```
//! use millpond::Replay;
//! use millpond::study::Study;
//!
//! let script = "CREATE TABLE largest AS SELECT shop, MAX(cents) AS cents FROM sales GROUP BY shop;";
//! let records: String = (0..5000).map(|cents| format!("north,{cents}\n")).collect();
//! let sales = std::io::Cursor::new(format!("shop,cents\n{records}"));
//! let comparisons = Study::new(Replay::new(script).input_reader("sales", "sales.csv", sales)).run()?;
//!
//! let largest = &comparisons[0];
//! assert_eq!(largest.aggregates[0].strategy, "append-only");
//! assert!(largest.multiset.peak_state_bytes > largest.cheapest.peak_state_bytes);
//! # Ok::<(), millpond::Error>(())
//! ```

mod comparison;
mod subject;
mod trials;

use std::fmt;
use std::path::PathBuf;

pub use comparison::{Aggregate, Comparison, Measurement, StateSample};

use self::subject::Subject;
use self::trials::{Setting, Trials};
use super::builder::Replay;
use crate::{Error, ErrorKind, Result};

const DEFAULT_TURNS: usize = 3;

/// With no commit size given, it is the largest of these that makes so many commits.
const COMMIT_SIZES: [u64; 4] = [10_000, 1000, 100, 10];
const LEAST_COMMITS: u64 = 100;

/// A replay that is run many times, for one view at a time, in both ways by turns.
#[must_use]
pub struct Study {
    replay: Replay,
    views: Vec<String>,
    workers: Vec<usize>,
    commit_sizes: Vec<u64>,
    turns: usize,
    /// The files that its results will go to.
    reports: Vec<PathBuf>,
}

impl Study {
    /// A study of the replay's script and inputs. It may have no outputs and no durable state, and may not follow.
    pub fn new(replay: Replay) -> Self {
        Self {
            replay,
            views: Vec::new(),
            workers: Vec::new(),
            commit_sizes: Vec::new(),
            turns: DEFAULT_TURNS,
            reports: Vec::new(),
        }
    }

    /// Studies this view. By default all are studied that have an aggregate or a top-N, and a `SELECT` counts as one.
    pub fn view(mut self, name: impl Into<String>) -> Self {
        self.views.push(name.into());
        self
    }

    /// Repeats it on each of these numbers of workers. The default is the replay's.
    pub fn workers(self, workers: impl IntoIterator<Item = usize>) -> Self {
        Self { workers: workers.into_iter().collect(), ..self }
    }

    /// Repeats it with each of these numbers of steps in a commit. The default is the replay's, or else a power of ten
    /// up to 10,000 that gives at least a hundred commits.
    pub fn commit_sizes(self, steps: impl IntoIterator<Item = u64>) -> Self {
        Self { commit_sizes: steps.into_iter().collect(), ..self }
    }

    /// Sets how often each strategy is timed. The default is 3.
    pub fn turns(self, turns: usize) -> Self {
        Self { turns, ..self }
    }

    /// Has it refuse at the start if one of these would overwrite an input.
    #[cfg(feature = "cli")]
    pub(crate) fn reporting_to(self, reports: Vec<PathBuf>) -> Self {
        Self { reports, ..self }
    }

    /// Gives a comparison for each view, number of workers and commit size.
    ///
    /// It fails with [`ErrorKind::Assertion`] unless every commit of a view is the same in both strategies.
    pub fn run(self) -> Result<Vec<Comparison>> {
        self.run_telling(&mut |_, _| {})
    }

    /// `progress` gets how many comparisons have been made, and how many there will be.
    pub(crate) fn run_telling(mut self, progress: &mut dyn FnMut(usize, usize)) -> Result<Vec<Comparison>> {
        if self.turns == 0 {
            return Err(Error::new(ErrorKind::Usage, "a study needs at least one turn"));
        }
        if self.workers.is_empty() {
            self.workers.push(self.replay.0.engine.worker_count()?);
        }
        if self.commit_sizes.is_empty() {
            self.commit_sizes.extend(self.replay.0.commit_every);
        }
        let trials = Trials::new(self.replay.0, &self.reports)?;
        let subjects = Subject::all(&trials.script, &self.views)?;
        let records = trials.rehearse()?;
        if self.commit_sizes.is_empty() {
            self.commit_sizes.push(COMMIT_SIZES.into_iter().find(|size| records / size >= LEAST_COMMITS).unwrap_or(1));
        }

        let total = subjects.len() * self.workers.len() * self.commit_sizes.len();
        let mut comparisons = Vec::new();
        for subject in &subjects {
            for &commit_size in &self.commit_sizes {
                for &workers in &self.workers {
                    progress(comparisons.len(), total);
                    comparisons.push(trials.compare(subject, Setting { workers, commit_size }, self.turns)?);
                }
            }
        }
        Ok(comparisons)
    }
}

impl fmt::Debug for Study {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Study").field("replay", &self.replay).field("views", &self.views).finish_non_exhaustive()
    }
}
