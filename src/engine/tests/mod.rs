//! Tests that need settings which the API does not offer.

mod faults;
mod replanning;
mod rewrites;
mod sizes;
mod slow_merges;
#[cfg(unix)]
mod spill_faults;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use tempfile::TempDir;

use super::Settings;
use crate::spill::Disk;
use crate::{Engine, EngineBuilder};

fn on_disk(settings: &EngineBuilder, disk: Arc<dyn Disk>) -> EngineBuilder {
    EngineBuilder(Settings { disk: Some(disk), ..settings.0.clone() })
}

fn files(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|file| file.unwrap().path()).collect()
}

/// If an engine has the directory open, the copy is as a kill would leave it.
fn copy_of(directory: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for file in files(directory) {
        if let Err(cause) = fs::copy(&file, copy.path().join(file.file_name().unwrap())) {
            // The engine may remove an old file meanwhile.
            assert_eq!(cause.kind(), io::ErrorKind::NotFound);
        }
    }
    copy
}

/// The rows of every table, as text.
fn tables(engine: &mut Engine) -> Vec<String> {
    let mut lines = Vec::new();
    for table in engine.relations().into_iter().filter(|relation| !relation.is_stream) {
        let rows = engine.query(&format!("SELECT * FROM {}", table.name), ()).unwrap();
        lines.extend(rows.iter().map(|row| format!("{}: {row:?}", table.name)));
    }
    lines
}
