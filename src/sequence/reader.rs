//! What the merge needs of a file, a partition or any other source of records.

use std::sync::Arc;
use std::time::Duration;

use crate::connect::Marks;
use crate::plan::{Relation, RelationId};
use crate::runtime::Records;
use crate::sql::Catalog;
use crate::{Error, Result};

/// Gives one input's records in order.
pub(crate) trait Reader: Send {
    /// Blocks for about `wait` at most.
    fn next(&mut self, wait: Duration) -> Result<Next>;

    /// The reader that it wraps, which then answers the rest.
    fn inner(&self) -> Option<&dyn Reader> {
        None
    }

    /// The bytes read so far, and how many there are if that is known.
    fn progress(&self) -> (u64, Option<u64>) {
        self.inner().map_or((0, None), Reader::progress)
    }

    /// What the user should know once the input is read.
    fn warnings(&self) -> Vec<String> {
        self.inner().map_or_else(Vec::new, Reader::warnings)
    }

    /// What the user should know at once, and has not been given yet.
    fn take_notices(&self) -> Vec<String> {
        self.inner().map_or_else(Vec::new, Reader::take_notices)
    }

    /// How many of a topic's tombstones a stream has passed over.
    fn skipped_tombstones(&self) -> u64 {
        self.inner().map_or(0, Reader::skipped_tombstones)
    }

    /// The same reader, if its input is a log of transactions.
    fn as_log(&mut self) -> Option<&mut dyn LogReader> {
        None
    }
}

/// Reads a system's log of transactions, and is told what becomes of them.
pub(crate) trait LogReader {
    /// All up to these marks is in a commit, which is durable if there is state.
    fn acknowledge(&mut self, marks: &Marks) -> Result<()>;

    /// Whether steps are committed as soon as no more are at hand, and not only after the commit interval.
    fn commits_at_once(&self) -> bool;

    /// All up to these marks has become steps.
    fn note_sequenced(&mut self, _marks: &Marks) {}

    /// The sources that it feeds from now on, if those are others. It then gives again what has not become steps.
    fn revise(&mut self, _catalog: &Catalog) -> Result<Option<Vec<Arc<Relation>>>> {
        Ok(None)
    }

    /// The sources that it can feed no longer, after all that it has given.
    fn take_failures(&mut self) -> Vec<(RelationId, Error)> {
        Vec::new()
    }
}

pub(crate) enum Next {
    Batch(InputBatch),
    /// More exists, but is not ready.
    Pending,
    /// All that exists has been given, and more may come.
    CaughtUp,
    /// A topic has gained a partition.
    #[cfg_attr(not(feature = "kafka"), expect(dead_code))]
    Sibling(Input),
    End,
}

/// Some records of an input.
pub(crate) struct InputBatch {
    /// The file or partition.
    pub(crate) origin: Arc<str>,
    /// The records of each source that the input feeds. Their lines give the order across sources.
    pub(crate) parts: Vec<Arc<Records>>,
    /// Those of the input's marks that the batch moves. From all of them, a later process can go on.
    pub(crate) position: Position,
    pub(crate) portion: Portion,
}

/// What a batch's records are of their steps.
#[derive(Clone, Debug, Default)]
pub(crate) enum Portion {
    /// Their own `__commit`s say.
    #[default]
    Any,
    /// The same, but a step may have records of several sources, and the last one ends with the batch.
    Whole,
    /// Likewise, but the last one goes on in the next batch.
    Open,
    /// They are some of a step that is too large for memory, and come with the error for where it cannot be divided.
    First(Error),
    Middle,
    Last,
}

impl InputBatch {
    pub(crate) fn new(origin: Arc<str>, parts: Vec<Arc<Records>>, position: Position) -> Self {
        Self { origin, parts, position, portion: Portion::Any }
    }

    /// A batch with no records.
    pub(crate) fn moving(marks: Marks) -> Self {
        Self::new(Arc::default(), Vec::new(), Box::new(move |_| marks.clone()))
    }

    /// Whole transactions. `marks_after` gives the position after the record on a line, which is the last of one.
    pub(crate) fn of_transactions(
        origin: Arc<str>,
        parts: Vec<Records>,
        marks_after: impl Fn(u64) -> Marks + Send + 'static,
    ) -> Self {
        let parts: Vec<_> = parts.into_iter().map(Arc::new).collect();
        let shared = parts.clone();
        let position = move |consumed| match consumed {
            Consumed::Some { part, rows, rejected } => marks_after(shared[part].last_line(rows, rejected).unwrap_or(0)),
            Consumed::All => marks_after(u64::MAX),
        };
        Self { origin, parts, position: Box::new(position), portion: Portion::Whole }
    }

    /// Records for the source at `part`, which move these marks however few of them are taken.
    pub(super) fn of(origin: Arc<str>, part: usize, records: Records, marks: Marks) -> Self {
        let mut parts = vec![Arc::default(); part];
        parts.push(Arc::new(records));
        Self { origin, parts, ..Self::moving(marks) }
    }
}

type Position = Box<dyn Fn(Consumed) -> Marks + Send>;

/// How much of a batch has been sequenced.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Consumed {
    /// Up to the last of these rows and rejected records of one part.
    Some {
        part: usize,
        rows: usize,
        rejected: usize,
    },
    All,
}

/// A reader, with what places it among the others.
pub(crate) struct Input {
    /// The key of its position in durable state.
    pub(crate) name: String,
    /// The source that each part of a batch feeds.
    pub(crate) sources: Vec<Arc<Relation>>,
    /// Whether its records have event times. Its batches have the last word.
    pub(crate) timed: bool,
    pub(crate) reader: Box<dyn Reader>,
}
