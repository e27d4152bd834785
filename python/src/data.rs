//! The three forms in which rows are given: a frame, a file, or a list.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_pyarrow::FromPyArrow;
use millpond::arrow_schema::{ArrowError, SchemaRef};
use millpond::{Error, ErrorKind, Field, Input, Result, Value};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::errors::{exception_of_write, misuse};
use crate::owned::lock;
use crate::values::{to_columns, to_value};
use crate::waiting::{Flag, interruptible};

/// So many rows are converted between two looks for a signal.
pub(crate) const ROWS_AT_ONCE: usize = 4096;

pub(crate) enum Data {
    Batches(Vec<RecordBatch>),
    File(Input),
    Rows(Vec<Value>),
}

impl Data {
    pub(crate) fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(frame) = object.cast::<Frame>() {
            return frame.get().gather(object.py()).map(Self::Batches);
        }
        if let Ok(file) = object.cast::<File>() {
            return Ok(Self::File(file.get().0.clone()));
        }
        let mut rows = Vec::new();
        for row in object.cast::<PyList>()? {
            rows.push(to_value(&row)?);
            if rows.len() % ROWS_AT_ONCE == 0 {
                // Other threads get a turn too.
                object.py().detach(|| ());
                object.py().check_signals()?;
            }
        }
        Ok(Self::Rows(rows))
    }
}

#[pyclass(frozen)]
pub(crate) struct File(pub(crate) Input);

#[pymethods]
impl File {
    #[new]
    fn new(path: PathBuf, follow: bool, skip_unreadable: bool) -> Self {
        Self(Input::new(path).follow(follow).skip_unreadable(skip_unreadable))
    }
}

type Reader = Box<dyn RecordBatchReader + Send>;

/// An Arrow stream, which can be read once.
#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
pub(crate) struct Frame {
    pub(crate) schema: SchemaRef,
    reader: Arc<Mutex<Option<Reader>>>,
}

#[pymethods]
impl Frame {
    #[new]
    fn new(exporter: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self::of(Box::new(RecordBatchStreamReader::from_pyarrow_bound(exporter)?)))
    }

    fn columns(&self) -> PyResult<Vec<(String, String)>> {
        Field::all_of_arrow(&self.schema).map(|fields| to_columns(&fields)).map_err(exception_of_write)
    }

    /// One that no longer depends on its exporter.
    fn buffered(&self, py: Python<'_>) -> PyResult<Self> {
        let batches = self.gather(py)?.into_iter().map(Ok);
        Ok(Self::of(Box::new(RecordBatchIterator::new(batches, self.schema.clone()))))
    }
}

impl Frame {
    fn of(reader: Reader) -> Self {
        Self { schema: reader.schema(), reader: Arc::new(Mutex::new(Some(reader))) }
    }

    /// The first batch is empty, so that a frame with no rows has its columns checked too.
    pub(crate) fn batches(&self) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let reader = lock(&self.reader).take().ok_or_else(|| misuse("the frame has been read already"))?;
        let empty = RecordBatch::new_empty(self.schema.clone());
        let unreadable = |cause: ArrowError| Error::new(ErrorKind::Data, format!("cannot read the frame: {cause}"));
        Ok([Ok(empty)].into_iter().chain(reader.map(move |batch| batch.map_err(unreadable))))
    }

    /// A write takes them only when they are all there, so that a stream which fails leaves no half of it.
    fn gather(&self, py: Python<'_>) -> PyResult<Vec<RecordBatch>> {
        let frame = self.clone();
        interruptible(py, move |stop| frame.read_all(stop))?.map_err(exception_of_write)
    }

    pub(crate) fn read_all(&self, stop: &Flag) -> Result<Vec<RecordBatch>> {
        let unless_stopped = |batch| match stop.is_raised() {
            true => Err(Error::new(ErrorKind::Cancelled, "the write was cancelled")),
            false => batch,
        };
        self.batches()?.map(unless_stopped).collect()
    }
}
