//! A merge of state files that falls behind the writes.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, RwLock};
use std::thread;

use super::tables;
use crate::engine::Settings;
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

fn state_bytes(directory: &Path) -> u64 {
    let files = fs::read_dir(directory).unwrap().flatten();
    let state_files = files.filter(|file| file.file_name().to_string_lossy().starts_with("state-"));
    state_files.map(|file| file.metadata().unwrap().len()).sum()
}

fn rewrite(engine: &mut Engine, turn: i64) {
    engine.insert_all("t", (0..5000).map(|id| (id, format!("{turn:0200}")))).unwrap();
    engine.commit().unwrap();
}

/// Has a merge start when two thirds of the state are dead, lets `then` kill more while that is held up, and ends the
/// run. Gives the size of the state files, in copies of the table.
fn copies_left_after(then: impl FnOnce(&mut Engine)) -> u64 {
    let folder = tempfile::tempdir().unwrap();
    let settings = Engine::builder().workers(1).state(folder.path()).checkpoint_every(1);
    let disk = Arc::new(GatedDisk::default());
    let mut engine = EngineBuilder(Settings { disk: Some(disk.clone()), ..settings.0.clone() }).build().unwrap();
    let closed = disk.0.write().unwrap();

    engine.execute("CREATE TABLE t (id BIGINT PRIMARY KEY, text VARCHAR)").unwrap();
    rewrite(&mut engine, 0);
    let one_copy = state_bytes(folder.path());
    rewrite(&mut engine, 1);
    rewrite(&mut engine, 2);
    then(&mut engine);
    let expected = tables(&mut engine);

    drop(closed);
    drop(engine);
    let left = state_bytes(folder.path());
    assert_eq!(tables(&mut settings.build().unwrap()), expected);
    left / one_copy
}

#[test]
fn the_end_of_a_run_counts_what_has_died_since_a_merge_began() {
    assert!(copies_left_after(|engine| (3..9).for_each(|turn| rewrite(engine, turn))) <= 4);
    assert_eq!(copies_left_after(|engine| drop(engine.execute("DROP TABLE t").unwrap())), 0);
}
