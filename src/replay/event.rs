//! What a replay tells its caller.

use std::sync::{Arc, Mutex};

use crate::engine::lock;
use crate::runtime::catch_panic;
use crate::{Problem, Result, Rows, Stats};

/// Something to show while a replay runs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// How far the inputs have been read. It comes ten times a second at most.
    #[non_exhaustive]
    Progress {
        /// Records so far.
        records: u64,
        /// Bytes so far.
        bytes: u64,
        /// Bytes in all, if that is known.
        total_bytes: Option<u64>,
    },
    /// Something that the user should know, and that stops nothing.
    Warning(&'a str),
    /// A record that was not fully used, and that the replay goes on past. The report sums these up.
    Problem(&'a Problem),
    /// A result, or a piece of one. The changes of a table have a last column `__diff`.
    #[non_exhaustive]
    Rows {
        /// The view or the push query. A pull query has no name.
        name: Option<&'a str>,
        /// The rows.
        rows: &'a Rows,
        /// Whether further pieces of this result may follow.
        more: bool,
        /// Whether this is the only result of the run.
        only: bool,
    },
}

/// What came of a replay.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Counts and timings.
    pub stats: Stats,
    /// Whether it was asked to stop before its inputs ended.
    pub stopped: bool,
    /// Records that were skipped or late, and whatever else may make the results other than expected.
    pub warnings: Vec<String>,
}

type Callback = dyn FnMut(Event<'_>) -> Result<()> + Send;

/// The caller's callback, for any thread.
#[derive(Clone, Default)]
pub(super) struct Observer(Option<Arc<Mutex<Callback>>>);

impl Observer {
    pub(super) fn new(callback: impl FnMut(Event<'_>) -> Result<()> + Send + 'static) -> Self {
        Self(Some(Arc::new(Mutex::new(callback))))
    }

    pub(super) fn is_listening(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn tell(&self, event: Event<'_>) -> Result<()> {
        match &self.0 {
            Some(callback) => {
                let mut callback = lock(callback)?;
                catch_panic("the callback", || callback(event))
            }
            None => Ok(()),
        }
    }

    pub(super) fn warn(&self, warnings: &[String]) -> Result<()> {
        warnings.iter().try_for_each(|warning| self.tell(Event::Warning(warning)))
    }
}
