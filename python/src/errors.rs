//! The library's errors as Python's exceptions.

use millpond::{Error, ErrorKind};
use pyo3::prelude::*;

pub(crate) fn exception(error: Error) -> PyErr {
    raise(class_of(error.kind()), &error)
}

/// The same for a write of rows, where there is no SQL that could be at fault.
pub(crate) fn exception_of_write(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::Type | ErrorKind::UnknownColumn => raise("DataError", &error),
        _ => exception(error),
    }
}

fn class_of(kind: ErrorKind) -> &'static str {
    use ErrorKind as K;
    match kind {
        K::Syntax | K::UnknownRelation | K::UnknownColumn | K::UnknownFunction => "SqlError",
        K::AlreadyExists | K::Type | K::Invalid | K::Unsupported => "SqlError",
        K::Data | K::NotNull | K::Check | K::Unique | K::Expression | K::Assertion => "DataError",
        K::Conflict => "ConflictError",
        K::Limit | K::Lagged => "LimitError",
        K::Io | K::ClosedOutput | K::State => "StorageError",
        K::Usage | K::Aborted | K::ReadOnly | K::Cancelled => "UsageError",
        _ => "Error",
    }
}

fn raise(class: &str, error: &Error) -> PyErr {
    let kind = format!("{:?}", error.kind());
    let arguments = (error.to_string(), kind, error.location(), error.hint());
    Python::attach(|py| {
        let made = py.import("millpond._errors").and_then(|module| module.call_method1(class, arguments));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

pub(crate) fn misuse(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}
