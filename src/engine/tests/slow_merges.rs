//! A merge of state files that falls behind the writes.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock};
use std::thread;

use super::{copy_of, files, on_disk, tables};
use crate::spill::Disk;
use crate::{Engine, EngineBuilder};

/// While it is locked for writing, no merge can write.
#[derive(Default)]
struct GatedDisk(RwLock<()>);

impl Disk for GatedDisk {
    fn write(&self, file: &mut File, bytes: &[u8]) -> io::Result<()> {
        if thread::current().name() == Some("merge") {
            drop(self.0.read());
        }
        file.write_all(bytes)
    }
}

fn settings_for(directory: &Path) -> EngineBuilder {
    Engine::builder().workers(1).state(directory).checkpoint_every(1)
}

fn state_bytes(directory: &Path) -> u64 {
    let is_state = |file: &PathBuf| file.file_name().unwrap().to_string_lossy().starts_with("state-");
    files(directory).into_iter().filter(is_state).map(|file| file.metadata().unwrap().len()).sum()
}

fn rewrite(engine: &mut Engine, turns: Range<i64>) {
    for turn in turns {
        engine.insert_all("t", (0..5000).map(|id| (id, format!("{turn:0200}")))).unwrap();
        engine.commit().unwrap();
    }
}

/// Has a merge start when two thirds of the state are dead, and holds it up until `meanwhile` has run. Then it drops
/// the engine. Gives the bytes that the table took at first.
fn run_with_slow_merge(directory: &Path, meanwhile: impl FnOnce(&mut Engine)) -> u64 {
    let disk = Arc::new(GatedDisk::default());
    let mut engine = on_disk(&settings_for(directory), disk.clone()).build().unwrap();
    let _closed = disk.0.write().unwrap();

    engine.execute("CREATE TABLE t (id BIGINT PRIMARY KEY, text VARCHAR)").unwrap();
    rewrite(&mut engine, 0..1);
    let table_bytes = state_bytes(directory);
    rewrite(&mut engine, 1..3);
    meanwhile(&mut engine);
    table_bytes
}

#[test]
fn a_dropped_engine_waits_for_a_merge_that_has_fallen_behind() {
    let folder = tempfile::tempdir().unwrap();
    let mut expected = Vec::new();
    let table_bytes = run_with_slow_merge(folder.path(), |engine| {
        rewrite(engine, 3..9);
        expected = tables(engine);
    });
    assert!(state_bytes(folder.path()) < 2 * table_bytes);
    assert_eq!(tables(&mut settings_for(folder.path()).build().unwrap()), expected);
}

#[test]
fn a_table_that_is_dropped_during_a_merge_counts_as_dead() {
    let folder = tempfile::tempdir().unwrap();
    run_with_slow_merge(folder.path(), |engine| drop(engine.execute("DROP TABLE t").unwrap()));
    assert!(state_bytes(folder.path()) < 100);
}

#[test]
fn state_does_not_pile_up_if_every_process_is_killed() {
    let folder = tempfile::tempdir().unwrap();
    let mut killed = None;
    let table_bytes = run_with_slow_merge(folder.path(), |engine| {
        rewrite(engine, 3..9);
        killed = Some(copy_of(folder.path()));
    });
    let killed = killed.unwrap();
    assert!(state_bytes(killed.path()) > 8 * table_bytes);

    let mut engine = settings_for(killed.path()).build().unwrap();
    rewrite(&mut engine, 9..10);
    let killed_again = copy_of(killed.path());
    let mut restarted = settings_for(killed_again.path()).build().unwrap();
    // It returns once the state has loaded, and so the files that the checkpoint does not name are gone.
    restarted.commit().unwrap();
    assert_eq!(tables(&mut restarted), tables(&mut engine));
    assert!(state_bytes(killed_again.path()) < 2 * table_bytes);
}
