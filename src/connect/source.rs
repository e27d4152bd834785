//! The interface of a source of the user's own.

use std::time::Duration;

use crate::{Error, ErrorKind, Result, Value};

/// Records from a system of your own.
///
/// ```
/// use std::time::Duration;
/// use millpond::{Fetched, Result, Source, SourceRecord};
///
/// /// The numbers below 100.
/// struct Counter(i64);
///
/// impl Source for Counter {
///     fn fetch(&mut self, _wait: Duration) -> Result<Fetched> {
///         let records: Vec<_> = (self.0..100).take(10).map(|n| SourceRecord::new(vec![n.into()])).collect();
///         self.0 += 10;
///         Ok(if records.is_empty() { Fetched::End } else { Fetched::Records(records) })
///     }
///
///     fn resume(&mut self, records: u64) -> Result<()> {
///         self.0 = records as i64;
///         Ok(())
///     }
/// }
///
/// let mut counter = Counter(0);
/// counter.resume(100)?;
/// assert!(matches!(counter.fetch(Duration::ZERO)?, Fetched::End));
/// # Ok::<(), millpond::Error>(())
/// ```
pub trait Source: Send {
    /// The next records, in order. It should not block for much longer than `wait`.
    fn fetch(&mut self, wait: Duration) -> Result<Fetched>;

    /// Skips the first `records`, which an earlier run with the same durable state has consumed.
    ///
    /// It is called before the first [`fetch`](Self::fetch). Unless it is implemented, such a run is refused.
    fn resume(&mut self, records: u64) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, format!("the source cannot go on after record {records}"))
            .with_hint("implement Source::resume, or run without durable state"))
    }
}

/// What a [`Source`] has to give.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fetched {
    /// Some records. Each is a step.
    Records(Vec<SourceRecord>),
    /// Nothing yet, but more may come.
    Idle,
    /// Nothing more will come.
    End,
}

/// One record of a [`Source`].
#[derive(Clone, Debug, PartialEq)]
pub struct SourceRecord {
    pub(crate) values: Vec<Value>,
    pub(crate) deleted: bool,
    pub(crate) time: Option<i64>,
}

impl SourceRecord {
    /// An event, a new row or an upsert, with a value for each declared column.
    pub fn new(values: Vec<Value>) -> Self {
        Self { values, deleted: false, time: None }
    }

    /// The removal of a table's row. In a keyed table, columns outside the key may be NULL.
    pub fn deletion(values: Vec<Value>) -> Self {
        Self { values, deleted: true, time: None }
    }

    /// Sets the event time, in epoch milliseconds. A source's `TIMESTAMP` column overrides it.
    pub fn at(mut self, time: i64) -> Self {
        self.time = Some(time);
        self
    }
}
