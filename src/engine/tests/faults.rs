//! Every write, sync and rename of a state directory fails in turn, and no acknowledged commit is lost.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::{copy_of, files, on_disk, tables};
use crate::spill::Disk;
use crate::{Engine, EngineBuilder, ErrorKind, Result};

const TRANSFERS: i64 = 5;

/// Fails from its `n`th call on, and knows what a power cut would leave.
struct FailingDisk {
    calls_left: Mutex<usize>,
    synced: Mutex<HashMap<PathBuf, u64>>,
}

impl FailingDisk {
    /// What the directory holds already is durable.
    fn new(directory: &Path, calls: usize) -> Arc<Self> {
        let synced = files(directory).into_iter().map(|path| (path.clone(), fs::metadata(path).unwrap().len()));
        Arc::new(Self { calls_left: calls.into(), synced: Mutex::new(synced.collect()) })
    }

    fn call(&self) -> io::Result<()> {
        let mut left = self.calls_left.lock().unwrap();
        *left = left.checked_sub(1).ok_or(io::ErrorKind::StorageFull)?;
        Ok(())
    }

    fn cut_power(&self, directory: &Path) {
        for path in files(directory) {
            let length = self.synced.lock().unwrap().get(&path).copied().unwrap_or(0);
            File::options().write(true).open(path).unwrap().set_len(length).unwrap();
        }
    }
}

impl Disk for FailingDisk {
    fn write(&self, file: &mut File, bytes: &[u8]) -> io::Result<()> {
        let outcome = self.call();
        file.write_all(if outcome.is_ok() { bytes } else { &bytes[..bytes.len() / 2] }).and(outcome)
    }

    fn sync(&self, file: &File, path: &Path) -> io::Result<()> {
        self.call()?;
        self.synced.lock().unwrap().insert(path.to_owned(), file.metadata()?.len());
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call()?;
        let mut synced = self.synced.lock().unwrap();
        let length = synced.remove(from).unwrap_or(0);
        synced.insert(to.to_owned(), length);
        fs::rename(from, to)
    }
}

/// Counts in `acknowledged` the definition, and then each transfer.
fn work(settings: EngineBuilder, acknowledged: &mut i64) -> Result<()> {
    let mut engine = settings.build()?;
    engine.execute("CREATE TABLE entries (id BIGINT PRIMARY KEY, cents BIGINT);")?;
    *acknowledged = 0;
    for transfer in 1..=TRANSFERS {
        engine.insert_all("entries", [(transfer, 7), (-transfer, -7)])?;
        engine.commit()?;
        *acknowledged = transfer;
    }
    Ok(())
}

fn recovered_transfers(settings: EngineBuilder) -> i64 {
    let mut engine = settings.build().unwrap();
    if engine.relations().is_empty() {
        return -1;
    }
    let rows = engine.query("SELECT COUNT(*), COALESCE(SUM(cents), 0) FROM entries", ()).unwrap();
    let (entries, balance): (i64, i64) = rows.deserialize().unwrap()[0];
    assert_eq!(balance, 0);
    engine.insert("entries", &(0, 0)).and_then(|()| engine.commit()).unwrap();
    entries / 2
}

#[test]
fn no_fault_loses_an_acknowledged_commit() {
    for (calls, cuts_power) in (0..).flat_map(|calls| [(calls, false), (calls, true)]) {
        let folder = tempfile::tempdir().unwrap();
        let settings = Engine::builder().workers(1).state(folder.path()).checkpoint_every(3);
        let disk = FailingDisk::new(folder.path(), calls);
        let mut acknowledged = -1;
        let outcome = work(on_disk(&settings, disk.clone()), &mut acknowledged);
        if cuts_power {
            disk.cut_power(folder.path());
        }
        let recovered = recovered_transfers(settings);
        assert!((acknowledged..=acknowledged + 1).contains(&recovered), "{calls} calls: {acknowledged}, {recovered}");
        match outcome {
            Err(error) => assert_eq!(error.kind(), ErrorKind::Io, "{error}"),
            Ok(()) if cuts_power => return assert!(calls > 30),
            Ok(()) => {}
        }
    }
}

/// A copy of a directory in format 1, which has a checkpoint, and a log with definitions and rows.
fn first_format() -> tempfile::TempDir {
    copy_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/integration/engine/format1/session/state"))
}

#[test]
fn no_fault_harms_a_migration() {
    let settings_for = |folder: &Path| Engine::builder().workers(1).state(folder);
    let expected = tables(&mut settings_for(first_format().path()).build().unwrap());
    assert!(expected.len() > 20);

    for (calls, cuts_power) in (0..).flat_map(|calls| [(calls, false), (calls, true)]) {
        let folder = first_format();
        let settings = settings_for(folder.path());
        let disk = FailingDisk::new(folder.path(), calls);
        let outcome = on_disk(&settings, disk.clone()).build().map(drop);
        if cuts_power {
            disk.cut_power(folder.path());
        }
        assert_eq!(tables(&mut settings.build().unwrap()), expected, "{calls} calls");
        assert_eq!(
            files(folder.path()).len(),
            4,
            "{calls} calls leave more than a lock, a checkpoint, its state and a log"
        );
        match outcome {
            Err(error) => assert_eq!(error.kind(), ErrorKind::Io, "{error}"),
            Ok(()) if cuts_power => return assert!(calls > 6),
            Ok(()) => {}
        }
    }
}
