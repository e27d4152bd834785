//! `millpond._native`: the library's public API as Python objects. `millpond/_native.pyi` has their signatures.
//!
//! What is convenience is written in Python. Here is what needs Rust: values and frames crossing over, letting go of
//! the GIL, and stopping at Ctrl-C. No thread of the engine ever runs Python, and no Python runs under its locks.

mod data;
mod database;
mod description;
mod durations;
mod errors;
mod feed;
mod job;
mod notices;
mod outcome;
mod owned;
mod replays;
mod rows;
mod server;
mod session;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod sqlite_locks;
mod subscription;
mod values;
mod waiting;

use pyo3::prelude::*;

/// As in the command: rows are freed by other threads than made them, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        data::{File, Frame},
        database::Database,
        description::Description,
        feed::{Feed, Follower},
        outcome::Outcome,
        replays::{run, study},
        rows::{RowIterator, Rows},
        server::Server,
        session::Session,
        subscription::Subscription,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_: &Bound<'_, PyModule>) -> PyResult<()> {
        millpond::cli::name_settings_for_python();
        #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
        crate::sqlite_locks::install();
        Ok(())
    }

    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| millpond::cli::main(arguments))
    }
}
