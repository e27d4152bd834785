//! The interface of a sink, and the view and the commits that it is given.

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::operators::in_batches;
use crate::plan::Relation;
use crate::render::{ChangeList, unpack_changes, upserts};
use crate::runtime::Diff;
use crate::value::{Batch, Row, RowDeserializer};
use crate::{Error, ErrorKind, Field, Result, Value};

/// How many changes are unpacked at a time.
const BATCH_ROWS: usize = 16_384;

/// A system that is kept equal to a view, a commit at a time.
///
/// A sink that stores the run and the commit's number together with each commit's changes, and reports them when it is
/// opened, gets every commit exactly once, even across a crash.
///
/// ```
/// use std::collections::BTreeMap;
/// use millpond::{Result, Sink, SinkCommit, Value};
///
/// /// Each row of a view, with its number of copies.
/// #[derive(Default)]
/// struct Mirror(BTreeMap<Vec<Value>, i64>);
///
/// impl Sink for Mirror {
///     fn write(&mut self, commit: &SinkCommit) -> Result<()> {
///         for (row, diff) in commit.changes() {
///             *self.0.entry(row).or_default() += diff;
///         }
///         self.0.retain(|_, copies| *copies > 0);
///         Ok(())
///     }
/// }
/// ```
pub trait Sink: Send {
    /// Prepares for a view, before any input is read. Gives the last commit of [this run](SinkView::run) that the sink
    /// holds. After `None`, which is the default, the first write is a [snapshot](SinkCommit::is_snapshot).
    ///
    /// It is called again if the view is replaced by one with other columns or another key, and a snapshot then follows.
    fn open(&mut self, view: &SinkView) -> Result<Option<u64>> {
        let _ = view;
        Ok(None)
    }

    /// Applies a commit, wholly or not at all. Numbers rise, and a commit that changes nothing may be left out.
    fn write(&mut self, commit: &SinkCommit) -> Result<()>;
}

/// The view that a [`Sink`] is given.
#[derive(Clone, Debug)]
pub struct SinkView {
    relation: Arc<Relation>,
    run: Arc<str>,
    missing_key: Arc<[String]>,
}

impl SinkView {
    pub(crate) fn new(relation: Arc<Relation>, run: &str) -> Self {
        Self { relation, run: run.into(), missing_key: Arc::default() }
    }

    /// For a view with no key, names the columns that would give it one if they were selected.
    pub(crate) fn with_missing_key(self, columns: Vec<String>) -> Self {
        Self { missing_key: columns.into(), ..self }
    }

    /// The name, spelled as it was declared.
    pub fn name(&self) -> &str {
        &self.relation.name
    }

    /// The columns.
    pub fn columns(&self) -> &[Field] {
        self.relation.visible_columns()
    }

    /// Whether it is a stream, whose changes are events that are never taken back.
    pub fn is_stream(&self) -> bool {
        self.relation.is_stream()
    }

    /// The positions of the columns that identify a table's row. With an empty key there is at most one row.
    /// A stream has none, nor has a table that may hold a row twice.
    pub fn key(&self) -> Option<&[usize]> {
        if self.is_stream() { None } else { self.relation.key.as_deref() }
    }

    /// Names the history that commits are numbered in. It is new for each run, unless durable state is resumed.
    pub fn run(&self) -> &str {
        &self.run
    }

    /// The key, or a refusal that says how to get one. `holder` is what needs it.
    #[cfg_attr(not(any(feature = "kafka", feature = "postgres", feature = "sqlite")), allow(dead_code))]
    pub(super) fn require_key(&self, holder: &str) -> Result<&[usize]> {
        if let Some(key) = self.key() {
            return Ok(key);
        }
        let name = self.name();
        if self.is_stream() {
            let message = format!("{name} is a stream, and {holder} needs a table with a key");
            let hint = "make a table of it with GROUP BY, or write its events to a file";
            return Err(Error::new(ErrorKind::Invalid, message).with_hint(hint));
        }
        let hint = if self.missing_key.is_empty() {
            "give its tables a PRIMARY KEY and select it, or GROUP BY the columns that identify a row".to_owned()
        } else {
            format!("select {} as well", self.missing_key.join(", "))
        };
        Err(Error::new(ErrorKind::Invalid, format!("{name} has no key, which {holder} needs")).with_hint(hint))
    }
}

/// What one commit changed in a view. That may be more than fits in memory, so it is read a row at a time.
#[derive(Clone)]
pub struct SinkCommit {
    view: SinkView,
    number: u64,
    is_snapshot: bool,
    changes: ChangeList,
}

/// Some of a commit's changes.
pub(super) struct Part {
    /// The visible columns, then `ROWTIME` for a stream.
    pub(super) batch: Batch,
    pub(super) diffs: Vec<Diff>,
}

/// The net effect of a commit on one key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Upsert<T = Vec<Value>> {
    /// The key's new row, or its last one if it is deleted.
    pub row: T,
    /// Whether the key is gone.
    pub deleted: bool,
}

impl SinkCommit {
    pub(crate) fn new(view: &SinkView, number: u64, changes: ChangeList) -> Self {
        Self { view: view.clone(), number, is_snapshot: false, changes }
    }

    /// Marks the changes as being all the view's rows.
    pub(crate) fn into_snapshot(self) -> Self {
        Self { is_snapshot: true, ..self }
    }

    /// The commit's number, counted from 0.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Whether the changes are the whole table, and replace whatever the sink held.
    pub fn is_snapshot(&self) -> bool {
        self.is_snapshot
    }

    /// Rows with the number of copies that come, or go if negative: a table's retractions and then its insertions,
    /// or a stream's events in order.
    pub fn changes(&self) -> impl Iterator<Item = (Vec<Value>, i64)> {
        self.parts().flat_map(|part| self.rows_of(part))
    }

    /// One entry for each key that changed, deletions first. `None` if the view has no [key](SinkView::key).
    pub fn upserts(&self) -> Option<impl Iterator<Item = Upsert>> {
        let rows = self.netted_parts(self.view.key()?).flat_map(|part| self.rows_of(part));
        Some(rows.map(|(row, diff)| Upsert { row, deleted: diff < 0 }))
    }

    /// [`changes`](Self::changes), with each row as a type of your own. See [`Rows::deserialize`](crate::Rows::deserialize).
    pub fn changes_as<T: DeserializeOwned>(&self) -> impl Iterator<Item = Result<(T, i64)>> {
        let mut deserializer = RowDeserializer::new(self.view.columns());
        self.changes().map(move |(row, diff)| Ok((deserializer.read(|| row.clone())?, diff)))
    }

    /// [`upserts`](Self::upserts), in the same way.
    pub fn upserts_as<T: DeserializeOwned>(&self) -> Option<impl Iterator<Item = Result<Upsert<T>>>> {
        let mut deserializer = RowDeserializer::new(self.view.columns());
        let read =
            move |Upsert { row, deleted }: Upsert| Ok(Upsert { row: deserializer.read(|| row.clone())?, deleted });
        Some(self.upserts()?.map(read))
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = Part> {
        self.unpacked(self.changes.iter())
    }

    /// The last rows of the keys that are gone, and then the new rows.
    pub(super) fn netted_parts(&self, key: &[usize]) -> impl Iterator<Item = Part> + use<'_> {
        self.unpacked(upserts(&self.changes, key).into_changes())
    }

    #[cfg_attr(not(any(feature = "kafka", feature = "postgres", feature = "sqlite")), allow(dead_code))]
    pub(super) fn view(&self) -> &SinkView {
        &self.view
    }

    fn unpacked(&self, changes: impl Iterator<Item = (Row, Diff)>) -> impl Iterator<Item = Part> {
        in_batches(changes, BATCH_ROWS).map(|changes| Part {
            batch: unpack_changes(&self.view.relation, &changes),
            diffs: changes.iter().map(|(_, diff)| *diff).collect(),
        })
    }

    fn rows_of(&self, Part { batch, diffs }: Part) -> impl Iterator<Item = (Vec<Value>, Diff)> + use<> {
        let visible = batch.select(0..self.view.columns().len());
        diffs.into_iter().enumerate().map(move |(row, diff)| (visible.row_values(row), diff))
    }
}

impl fmt::Debug for SinkCommit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at commit {}: ", self.view.name(), self.number)?;
        f.debug_list().entries(self.changes()).finish()
    }
}
