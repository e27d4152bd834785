//! The results that users hold.

use std::borrow::Cow;
use std::fmt;
use std::hash::BuildHasher;
use std::iter::repeat_n;
use std::sync::Arc;

use foldhash::quality::FixedState;
use serde::de::DeserializeOwned;

use super::stored_rows::{Found, owned};
use super::table::Table;
use crate::Result;
use crate::operators::in_weighed_batches;
use crate::plan::Relation;
use crate::render::ChangeList;
use crate::runtime::{Diff, Problem, contain};
use crate::value::{Batch, DataType, Field, Row, RowDeserializer, RowReader, Value};

/// An event starts with this many values that put it in order. See `render::unpack_changes`.
const EVENT_ORDER_VALUES: usize = 2;

/// How much of a result is unpacked at a time.
const BATCH_ROWS: usize = 16_384;
const BATCH_BYTES: usize = 16 << 20;

/// Packed rows with their copies. A whole table is shared with the store, not copied.
#[derive(Clone)]
pub(super) enum Packed {
    Listed(Arc<ChangeList>),
    Table(Table),
}

impl Packed {
    fn iter(&self) -> impl Iterator<Item = Found<'_>> + Send {
        // The others are boxed, so that the iterator over a short list stays small.
        let (listed, others): (&[_], Option<Box<dyn Iterator<Item = _> + Send>>) = match self {
            Self::Listed(rows) => match rows.in_memory() {
                Some(rows) => (rows, None),
                None => (&[], Some(Box::new(rows.iter().map(owned)))),
            },
            Self::Table(table) => (&[], Some(Box::new(table.iter()))),
        };
        listed.iter().map(|(row, diff)| (row.bytes().into(), *diff)).chain(others.into_iter().flatten())
    }

    fn into_rows(self) -> Box<dyn Iterator<Item = (Row, Diff)> + Send + Sync> {
        match self {
            Self::Listed(rows) => Box::new(Arc::unwrap_or_clone(rows).into_changes()),
            Self::Table(table) => Box::new(table.into_rows()),
        }
    }

    /// Keeps the first `len` distinct rows, and returns how many that is.
    pub(super) fn truncate(&mut self, len: usize) -> usize {
        let mut kept = match self {
            Self::Listed(rows) => Arc::unwrap_or_clone(std::mem::take(rows)),
            Self::Table(table) => table.clone().into_rows().take(len).collect::<Vec<_>>().into(),
        };
        kept.truncate(len);
        let len = kept.len();
        *self = Self::Listed(Arc::new(kept));
        len
    }
}

/// The items, and then the error of a read from disk that has failed.
pub(super) fn until_failure<T>(items: impl Iterator<Item = T>) -> impl Iterator<Item = Result<T>> {
    let mut items = Some(items);
    std::iter::from_fn(move || contain(|| items.as_mut()?.next()).inspect_err(|_| items = None).transpose())
}

fn unpack(row: &[u8], columns: &[Field]) -> Vec<Value> {
    RowReader::new(row).values(columns.iter().map(|column| &column.data_type))
}

fn unpack_change(row: &[u8], relation: &Relation) -> Vec<Value> {
    let mut reader = RowReader::new(row);
    if relation.is_stream() {
        reader.packed_values(EVENT_ORDER_VALUES);
    }
    reader.values(relation.visible_columns().iter().map(|column| &column.data_type))
}

/// The result of a query.
///
/// ```
/// # let mut engine = millpond::Engine::builder().workers(1).build()?;
/// # engine.execute("CREATE TABLE stock (item VARCHAR PRIMARY KEY, count INT); INSERT INTO stock VALUES ('tea', 5);")?;
/// let rows = engine.query("SELECT item, count FROM stock", ())?;
/// assert_eq!(rows.columns()[0].name, "item");
/// assert_eq!(rows.iter().next(), Some(vec!["tea".into(), 5.into()]));
/// assert_eq!(rows.deserialize::<(String, i32)>()?, [("tea".to_owned(), 5)]);
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone)]
pub struct Rows {
    columns: Arc<[Field]>,
    packed: Packed,
    len: usize,
}

impl Rows {
    /// Each row comes with its copies.
    pub(crate) fn new(columns: impl Into<Arc<[Field]>>, rows: impl Into<ChangeList>) -> Self {
        let packed = Packed::Listed(Arc::new(rows.into()));
        let len = packed.iter().fold(0, |len: usize, (_, copies)| len.saturating_add(copies as usize));
        Self { columns: columns.into(), packed, len }
    }

    pub(crate) fn from_values(columns: Vec<Field>, rows: Vec<Vec<Value>>) -> Self {
        Self::new(columns, rows.iter().map(|values| (Row::from_values(values), 1)).collect::<Vec<_>>())
    }

    pub(crate) fn from_batch(columns: Vec<Field>, batch: &Batch) -> Self {
        Self::new(columns, batch.pack().into_iter().map(|row| (row, 1)).collect::<Vec<_>>())
    }

    pub(super) fn of_table(columns: Arc<[Field]>, table: Table) -> Self {
        Self { columns, len: table.len(), packed: Packed::Table(table) }
    }

    /// The rows, still packed, with their copies.
    pub(super) fn packed(&self) -> impl Iterator<Item = (Row, Diff)> + Send + use<> {
        self.packed.clone().into_rows()
    }

    /// The rows as columns, a few at a time.
    pub(super) fn batches(&self) -> impl Iterator<Item = Result<Batch>> + Send + use<> {
        let types: Vec<DataType> = self.columns.iter().map(|column| column.data_type.clone()).collect();
        let each_copy = self.packed().flat_map(|(row, copies)| repeat_n(row, copies as usize));
        let portions = in_weighed_batches(each_copy, BATCH_ROWS, BATCH_BYTES, |row| row.bytes().len());
        until_failure(portions.map(move |rows| Batch::unpack(&types, &rows)))
    }

    /// Stands for the rows, in any order.
    pub(crate) fn digest(&self) -> Result<u64> {
        contain(|| {
            self.packed.iter().fold(0, |sum: u64, entry| sum.wrapping_add(FixedState::default().hash_one(entry)))
        })
    }

    /// The names and types of the columns.
    pub fn columns(&self) -> &[Field] {
        &self.columns
    }

    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// About how many bytes dropping this result would free. Rows that it shares with a snapshot do not count.
    pub fn memory_size(&self) -> usize {
        match &self.packed {
            Packed::Listed(rows) => rows.memory_bytes(),
            Packed::Table(_) => 0,
        }
    }

    /// Each row's values, in the order of [`columns`](Self::columns).
    ///
    /// A result that has spilled is read from disk as it goes, and this unwinds if the disk fails.
    /// [`try_into_iter`](Self::try_into_iter) and [`deserialize`](Self::deserialize) give an error instead.
    pub fn iter(&self) -> impl Iterator<Item = Vec<Value>> + Send {
        self.iter_from(0)
    }

    /// The same, without unpacking the first so many.
    pub(crate) fn iter_from(&self, skipped: usize) -> impl Iterator<Item = Vec<Value>> + Send {
        let mut entries = self.packed.iter();
        let mut row = Cow::default();
        let mut copies_left = -Diff::try_from(skipped).unwrap_or(Diff::MAX);
        std::iter::from_fn(move || {
            while copies_left <= 0 {
                let (next, copies) = entries.next()?;
                row = next;
                copies_left += copies;
            }
            copies_left -= 1;
            Some(unpack(&row, &self.columns))
        })
    }

    /// Each row's values, and then the error if one could not be read back from disk.
    pub fn try_into_iter(self) -> impl Iterator<Item = Result<Vec<Value>>> + Send + Sync {
        until_failure(self.into_iter())
    }

    /// The rows as a type of your own.
    ///
    /// A struct or a map takes columns by name, ignoring case, and a tuple takes them by position. A result of one
    /// column can also be read as that column's type. NULL needs an `Option`. A column can be read as any type that it
    /// can be written from, such as those of `chrono`, `jiff`, `time`, `uuid`, `rust_decimal` and `serde_json`.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let mut deserializer = RowDeserializer::new(&self.columns);
        let each_copy = self.packed.iter().flat_map(|(row, copies)| repeat_n(row, copies as usize));
        contain(|| each_copy.map(|row| deserializer.read(|| unpack(&row, &self.columns))).collect())?
    }
}

impl IntoIterator for Rows {
    type Item = Vec<Value>;
    type IntoIter = Box<dyn Iterator<Item = Vec<Value>> + Send + Sync>;

    fn into_iter(self) -> Self::IntoIter {
        let Self { columns, packed, .. } = self;
        let each_copy = move |(row, copies): (Row, Diff)| repeat_n(unpack(row.bytes(), &columns), copies as usize);
        Box::new(packed.into_rows().flat_map(each_copy))
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// What one commit did to one stream or table.
///
/// Each row has a diff: how many copies of it came, or went if it is negative. A table's retractions come before its
/// insertions. A stream's events are in order, and each has a diff of 1.
#[derive(Clone)]
pub struct Changes {
    relation: Arc<Relation>,
    commit: u64,
    pub(super) packed: Packed,
    pub(super) problems: Vec<Problem>,
}

impl Changes {
    pub(super) fn new(relation: Arc<Relation>, commit: u64, packed: Packed) -> Self {
        Self { relation, commit, packed, problems: Vec::new() }
    }

    /// The columns and then a table's diffs, a few rows at a time.
    #[cfg(feature = "arrow")]
    pub(super) fn batches(&self) -> impl Iterator<Item = Result<Batch>> + Send + use<> {
        let relation = self.relation.clone();
        let unpack = move |changes: Vec<(Row, Diff)>| {
            let mut batch = crate::render::unpack_changes(&relation, &changes).select(0..relation.visible);
            if !relation.is_stream() {
                batch.push_column(crate::value::Column::big_ints(changes.iter().map(|(_, diff)| *diff).collect()));
            }
            batch
        };
        let changes = self.packed.clone().into_rows();
        until_failure(in_weighed_batches(changes, BATCH_ROWS, BATCH_BYTES, |(row, _)| row.bytes().len()).map(unpack))
    }

    /// The name of the stream or table.
    pub fn name(&self) -> &str {
        &self.relation.name
    }

    /// The number of the commit.
    pub fn commit(&self) -> u64 {
        self.commit
    }

    /// The names and types of the columns.
    pub fn columns(&self) -> &[Field] {
        self.relation.visible_columns()
    }

    /// Whether these are a stream's events, and not changes to a table.
    pub fn is_stream(&self) -> bool {
        self.relation.is_stream()
    }

    /// For a push query, the failing expressions and late records that it met in this commit.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// Each row's values, with its diff.
    pub fn iter(&self) -> impl Iterator<Item = (Vec<Value>, i64)> + Send {
        self.packed.iter().map(|(row, diff)| (unpack_change(&row, &self.relation), diff))
    }

    /// Each row as a type of your own, with its diff. See [`Rows::deserialize`].
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<Vec<(T, i64)>> {
        let mut deserializer = RowDeserializer::new(self.columns());
        let read = |(row, diff): Found<'_>| Ok((deserializer.read(|| unpack_change(&row, &self.relation))?, diff));
        contain(|| self.packed.iter().map(read).collect())?
    }
}

impl IntoIterator for Changes {
    type Item = (Vec<Value>, i64);
    type IntoIter = Box<dyn Iterator<Item = Self::Item> + Send + Sync>;

    fn into_iter(self) -> Self::IntoIter {
        let Self { relation, packed, .. } = self;
        Box::new(packed.into_rows().map(move |(row, diff)| (unpack_change(row.bytes(), &relation), diff)))
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at commit {}: ", self.name(), self.commit)?;
        f.debug_list().entries(self.iter()).finish()
    }
}
