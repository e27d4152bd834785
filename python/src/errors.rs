//! The library's errors as Python's exceptions.

use millpond::{Error, ErrorKind};
use pyo3::prelude::*;

/// What messages call a setting in Rust, and what it is in Python.
const SETTINGS: [(&str, &str); 19] = [
    ("Engine::execute runs a script", "db.sql runs a script, if it is given no parameters"),
    ("Engine::feed", "replay() or follow()"),
    ("EngineBuilder::dialect", "dialect="),
    ("EngineBuilder::max_state", "max_state="),
    ("EngineBuilder::now", "now="),
    ("EngineBuilder::rebuild", "rebuild="),
    ("EngineBuilder::temp_dir", "temp_dir="),
    ("Replay::changes", "run(changes=…)"),
    ("Replay::close", "run(close=True)"),
    ("Replay::follow", "follow=True"),
    ("Replay::input", "inputs="),
    ("Replay::on_error(OnError::Skip)", "on_error=\"skip\""),
    ("Replay::output", "run(outputs=…)"),
    ("Replay::postgres", "postgres="),
    ("Replay::rejects", "rejects="),
    ("Replay::sink", "run(sinks=…)"),
    ("ServerBuilder::allow_external", "allow_external=True"),
    ("millpond::detach", "`millpond detach`"),
    ("with a Replay", "with millpond.run"),
];

pub(crate) fn reworded(text: &str) -> String {
    SETTINGS.iter().fold(text.to_owned(), |text, (rust, python)| text.replace(rust, python))
}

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
    let text = reworded(&error.to_string());
    let kind = format!("{:?}", error.kind());
    let arguments = (text, kind, error.location(), error.hint().map(reworded));
    Python::attach(|py| {
        let made = py.import("millpond._errors").and_then(|module| module.call_method1(class, arguments));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

pub(crate) fn misuse(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}
