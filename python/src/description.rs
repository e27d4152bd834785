//! What the catalog says of a table, a view or a stream.

use millpond::RelationInfo;
use pyo3::prelude::*;

use crate::values::to_columns;

#[pyclass(frozen)]
pub(crate) struct Description(pub(crate) RelationInfo);

#[pymethods]
impl Description {
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn is_stream(&self) -> bool {
        self.0.is_stream
    }

    #[getter]
    fn is_view(&self) -> bool {
        self.0.is_view
    }

    #[getter]
    fn columns(&self) -> Vec<(String, String)> {
        to_columns(&self.0.columns)
    }

    #[getter]
    fn key(&self) -> &[String] {
        &self.0.key
    }
}
