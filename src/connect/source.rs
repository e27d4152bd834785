//! The interface of a source of the user's own.

use std::time::Duration;

use serde::Serialize;

use crate::value::to_untyped;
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

    /// Goes on after the [transaction](SourceTransaction) that has this position.
    ///
    /// It is called instead of [`resume`](Self::resume) if the last thing that the earlier run consumed was a transaction.
    fn seek(&mut self, position: &str) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, format!("the source cannot go on after the position {position}"))
            .with_hint("implement Source::seek, or run without durable state"))
    }

    /// Learns that no transaction up to the one with this position will be asked for again.
    ///
    /// Those are in a commit, which is durable if there is a state directory. It is called about once a second, and at
    /// the end.
    fn acknowledge(&mut self, _position: &str) -> Result<()> {
        Ok(())
    }
}

/// What a [`Source`] has to give.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fetched {
    /// Some records. Each is a step.
    Records(Vec<SourceRecord>),
    /// Some transactions. Each is a step.
    Transactions(Vec<SourceTransaction>),
    /// Nothing yet, but more may come.
    Idle,
    /// Nothing more will come.
    End,
}

/// Records that take effect together and in order, in any of the streams and tables that their [`Source`] feeds.
///
/// ```
/// use std::time::Duration;
/// use millpond::{Fetched, Replay, Result, Source, SourceRecord, SourceTransaction};
///
/// /// Moves a coin from one table to the other, three times.
/// struct Transfers(i64);
///
/// impl Source for Transfers {
///     fn fetch(&mut self, _wait: Duration) -> Result<Fetched> {
///         self.0 += 1;
///         let balance = |table, coins: i64| SourceRecord::new(vec![1.into(), coins.into()]).of(table);
///         let records = vec![balance("savings", 3 - self.0), balance("wallets", self.0)];
///         let transfer = SourceTransaction::new(records, self.0.to_string());
///         Ok(if self.0 <= 3 { Fetched::Transactions(vec![transfer]) } else { Fetched::End })
///     }
/// }
///
/// let script = "CREATE TABLE savings (id INT PRIMARY KEY, coins INT);
///               CREATE TABLE wallets (id INT PRIMARY KEY, coins INT);";
/// let (mut engine, _running) = Replay::new(script).sources(&["savings", "wallets"], Transfers(0)).start()?;
/// assert_eq!(engine.query("SELECT coins FROM wallets", ())?.deserialize::<i32>()?, [3]);
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct SourceTransaction {
    pub(crate) records: Vec<SourceRecord>,
    pub(crate) position: String,
}

impl SourceTransaction {
    /// The `position` is in the source's own words, and must not be empty. It is stored with the step. A transaction
    /// with no records only moves the position.
    pub fn new(records: Vec<SourceRecord>, position: impl Into<String>) -> Self {
        Self { records, position: position.into() }
    }
}

/// One record of a [`Source`].
#[derive(Clone, Debug, PartialEq)]
pub struct SourceRecord {
    /// An array, or a map by column names. It is not fitted yet.
    pub(crate) record: Value,
    pub(crate) effect: Effect,
    pub(crate) time: Option<i64>,
    pub(crate) target: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    Insertion,
    Deletion,
    /// The record has only the key.
    DeletionOfKey,
    Truncation,
}

impl SourceRecord {
    /// An event, a new row or an upsert, from a type of your own. It is read as by [`Engine::insert`](crate::Engine::insert).
    pub fn insert<T: Serialize + ?Sized>(record: &T) -> Result<Self> {
        Ok(Self::with(to_untyped(record)?, Effect::Insertion))
    }

    /// The removal of a key, or in a table with no key of one copy of a row. It is read as by
    /// [`Engine::delete`](crate::Engine::delete).
    pub fn delete<T: Serialize + ?Sized>(key: &T) -> Result<Self> {
        Ok(Self::with(to_untyped(key)?, Effect::DeletionOfKey))
    }

    /// An event, a new row or an upsert, with a value for each declared column.
    pub fn new(values: Vec<Value>) -> Self {
        Self::with(Value::Array(values), Effect::Insertion)
    }

    /// The removal of a table's row. In a keyed table, columns outside the key may be NULL.
    pub fn deletion(values: Vec<Value>) -> Self {
        Self::with(Value::Array(values), Effect::Deletion)
    }

    /// The removal of all of a table's rows. A table that one transaction empties and fills passes on only the difference.
    pub fn truncation() -> Self {
        Self::with(Value::Null, Effect::Truncation)
    }

    /// Names its stream or table, which it must if its source feeds [several](crate::Replay::sources).
    pub fn of(mut self, name: impl Into<String>) -> Self {
        self.target = Some(name.into());
        self
    }

    /// Sets the event time, in epoch milliseconds. A source's `TIMESTAMP` column overrides it.
    pub fn at(mut self, time: i64) -> Self {
        self.time = Some(time);
        self
    }

    fn with(record: Value, effect: Effect) -> Self {
        Self { record, effect, time: None, target: None }
    }
}
