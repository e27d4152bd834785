//! The interface of a sink, and the view and the commits that it is given.

use std::sync::Arc;

use foldhash::HashSet;

use crate::plan::Relation;
use crate::runtime::Diff;
use crate::value::Batch;
use crate::{Error, ErrorKind, Field, Result, Value};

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

/// What one commit changed in a view.
#[derive(Clone, Debug)]
pub struct SinkCommit {
    view: SinkView,
    number: u64,
    is_snapshot: bool,
    /// The visible columns, then `ROWTIME` for a stream.
    batch: Batch,
    diffs: Vec<Diff>,
}

/// The net effect of a commit on one key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Upsert {
    /// The key's new row, or its last one if it is deleted.
    pub row: Vec<Value>,
    /// Whether the key is gone.
    pub deleted: bool,
}

impl SinkCommit {
    pub(crate) fn new(view: &SinkView, number: u64, batch: Batch, diffs: Vec<Diff>) -> Self {
        debug_assert_eq!(batch.len(), diffs.len());
        Self { view: view.clone(), number, is_snapshot: false, batch, diffs }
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
        self.diffs.iter().enumerate().map(|(row, &diff)| (self.row(row), diff))
    }

    /// One entry for each key that changed, deletions first. `None` if the view has no [key](SinkView::key).
    pub fn upserts(&self) -> Option<impl Iterator<Item = Upsert>> {
        let (deleted, written) = self.net_by_key(self.view.key()?);
        Some(deleted.into_iter().chain(written).map(|row| Upsert { row: self.row(row), deleted: self.diffs[row] < 0 }))
    }

    /// The positions in [`Self::batch`] of the rows whose key is gone, and of those that are new.
    pub(super) fn net_by_key(&self, key: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let (mut deleted, written): (Vec<usize>, Vec<usize>) =
            (0..self.diffs.len()).partition(|&row| self.diffs[row] < 0);
        if !deleted.is_empty() {
            let keys = self.batch.select(key.iter().copied());
            let rewritten: HashSet<Vec<Value>> = written.iter().map(|&row| keys.row_values(row)).collect();
            deleted.retain(|&row| !rewritten.contains(&keys.row_values(row)));
        }
        (deleted, written)
    }

    #[cfg_attr(not(any(feature = "kafka", feature = "postgres", feature = "sqlite")), allow(dead_code))]
    pub(super) fn view(&self) -> &SinkView {
        &self.view
    }

    #[cfg_attr(not(any(feature = "kafka", feature = "postgres", feature = "sqlite")), allow(dead_code))]
    pub(super) fn batch(&self) -> &Batch {
        &self.batch
    }

    fn row(&self, row: usize) -> Vec<Value> {
        self.batch.columns()[..self.view.columns().len()].iter().map(|column| column.get(row)).collect()
    }
}
