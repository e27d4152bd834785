//! Results on their way out: as an Arrow stream, as dicts, or as text.

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatchIterator, RecordBatchReader};
use millpond::{Changes, DataType, Field, Result, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::data::ROWS_AT_ONCE;
use crate::durations::{schema_with_durations, with_durations};
use crate::errors::{exception, misuse};
use crate::owned::Owned;
use crate::values::{to_columns, to_dict};

/// A row, and its diff if it is a change.
type Entry = (Vec<Value>, Option<i64>);
type Entries = Box<dyn Iterator<Item = Result<Entry>> + Send>;
type Reader = Box<dyn RecordBatchReader + Send>;

#[derive(Clone)]
pub(crate) enum Piece {
    Rows(millpond::Rows),
    Changes(Changes),
}

impl Piece {
    fn columns(&self) -> &[Field] {
        match self {
            Self::Rows(rows) => rows.columns(),
            Self::Changes(changes) => changes.columns(),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Rows(rows) => rows.len(),
            Self::Changes(changes) => changes.iter().count(),
        }
    }

    fn to_arrow(&self) -> Reader {
        match self {
            Self::Rows(rows) => Box::new(rows.to_arrow()),
            Self::Changes(changes) => Box::new(changes.to_arrow()),
        }
    }

    fn into_entries(self) -> Entries {
        match self {
            Self::Rows(rows) => Box::new(rows.try_into_iter().map(|row| Ok((row?, None)))),
            Self::Changes(changes) => Box::new(changes.into_iter().map(|(row, diff)| Ok((row, Some(diff))))),
        }
    }
}

/// A result, or some changes.
#[pyclass(frozen)]
pub(crate) struct Rows {
    columns: Vec<Field>,
    /// At least one, and all with those columns.
    pieces: Owned<Vec<Piece>>,
}

impl Rows {
    pub(crate) fn new(pieces: Vec<Piece>) -> Self {
        Self { columns: pieces[0].columns().to_vec(), pieces: Owned::new(pieces) }
    }

    /// The lock is held only for a copy, so the GIL can be kept.
    fn pieces(&self) -> PyResult<Vec<Piece>> {
        self.pieces.with(|pieces| Ok(pieces.clone())).map_err(exception)
    }

    fn entries(&self) -> PyResult<Entries> {
        Ok(Box::new(self.pieces()?.into_iter().flat_map(Piece::into_entries)))
    }

    fn reader(&self) -> PyResult<Reader> {
        let readers: Vec<Reader> = self.pieces()?.iter().map(Piece::to_arrow).collect();
        let schema = readers[0].schema();
        Ok(Box::new(RecordBatchIterator::new(readers.into_iter().flatten(), schema)))
    }
}

#[pymethods]
impl Rows {
    fn columns(&self) -> Vec<(String, String)> {
        to_columns(&self.columns)
    }

    fn count(&self, py: Python<'_>) -> PyResult<usize> {
        let pieces = self.pieces()?;
        Ok(py.detach(|| pieces.iter().map(Piece::len).sum()))
    }

    fn followed_by(&self, later: &Self) -> PyResult<Self> {
        if self.columns != later.columns {
            return Err(exception(misuse("the columns have changed between two commits")));
        }
        Ok(Self::new([self.pieces()?, later.pieces()?].concat()))
    }

    /// Up to so many rows as dicts, each with its diff if they are changes.
    fn first<'py>(&self, py: Python<'py>, count: usize) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.entries()?.take(count).map(|entry| to_item(py, entry, &self.columns)).collect()
    }

    fn iterate(&self) -> PyResult<RowIterator> {
        Ok(RowIterator { columns: self.columns.clone(), entries: Owned::new(self.entries()?) })
    }

    /// So many rows as an aligned table.
    fn text(&self, count: usize) -> PyResult<String> {
        let mut columns = self.columns.clone();
        let mut rows = Vec::new();
        for entry in self.entries()?.take(count) {
            let (mut row, diff) = entry.map_err(exception)?;
            row.extend(diff.map(Value::Int));
            if row.len() > columns.len() {
                columns.push(Field::new("__diff", DataType::BigInt));
            }
            rows.push(row);
        }
        Ok(millpond::cli::show::table(&columns, rows))
    }

    /// Whether all its intervals can be durations.
    fn fits_durations(&self, py: Python<'_>) -> PyResult<bool> {
        let mut reader = self.reader()?;
        let has_none = schema_with_durations(&reader.schema()) == *reader.schema();
        Ok(has_none || py.detach(move || reader.all(|batch| batch.and_then(with_durations).is_ok())))
    }

    fn arrow_stream<'py>(&self, py: Python<'py>, durations: bool) -> PyResult<Bound<'py, PyCapsule>> {
        let mut reader = self.reader()?;
        if durations {
            let schema = schema_with_durations(&reader.schema());
            let batches = reader.map(|batch| batch.and_then(with_durations));
            reader = Box::new(RecordBatchIterator::new(batches, schema.into()));
        }
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(reader), c"arrow_array_stream")
    }
}

#[pyclass(frozen)]
pub(crate) struct RowIterator {
    columns: Vec<Field>,
    entries: Owned<Entries>,
}

#[pymethods]
impl RowIterator {
    /// None, at the end.
    fn next_rows<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let entries = py.detach(|| self.entries.with(|entries| Ok(entries.take(ROWS_AT_ONCE).collect::<Vec<_>>())));
        entries.map_err(exception)?.into_iter().map(|entry| to_item(py, entry, &self.columns)).collect()
    }
}

fn to_item<'py>(py: Python<'py>, entry: Result<Entry>, columns: &[Field]) -> PyResult<Bound<'py, PyAny>> {
    let (row, diff) = entry.map_err(exception)?;
    let row = to_dict(py, row, columns)?;
    match diff {
        Some(diff) => (row, diff).into_bound_py_any(py),
        None => Ok(row.into_any()),
    }
}
