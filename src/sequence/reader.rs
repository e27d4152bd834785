//! What the merge needs of a file, a partition or any other source of records.

use std::sync::Arc;
use std::time::Duration;

use crate::connect::Marks;
use crate::plan::Relation;
use crate::runtime::Records;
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

    /// One that moves these marks however little of it is taken.
    pub(super) fn of(origin: Arc<str>, records: Records, marks: Marks) -> Self {
        Self { origin, parts: vec![Arc::new(records)], ..Self::moving(marks) }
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
