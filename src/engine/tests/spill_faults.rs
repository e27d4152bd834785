//! Every read and write of a spill file fails in turn. No answer is wrong, and no acknowledged commit is lost.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{on_disk, tables};
use crate::spill::Disk;
use crate::{Engine, EngineBuilder, ErrorKind, Result};

const SCRIPT: &str = "
    CREATE TABLE t (id BIGINT PRIMARY KEY, g VARCHAR, v BIGINT);
    CREATE TABLE most AS SELECT a.g, MAX(a.v) AS v FROM t a JOIN t b ON a.g = b.g GROUP BY a.g;
";
const COMMITS: i64 = 3;

/// Spoils one call on a file that has no name.
struct FlakyDisk {
    calls: AtomicUsize,
    spoiled: usize,
}

impl FlakyDisk {
    fn spoils(&self, file: &File) -> bool {
        file.metadata().unwrap().nlink() == 0 && self.calls.fetch_add(1, Ordering::Relaxed) == self.spoiled
    }
}

impl Disk for FlakyDisk {
    /// Every other one seems to succeed, with a wrong byte.
    fn read(&self, file: &mut File, bytes: &mut [u8]) -> io::Result<()> {
        file.read_exact(bytes)?;
        match self.spoils(file) {
            true if self.spoiled.is_multiple_of(2) => return Err(io::Error::other("a bad sector")),
            true => bytes[bytes.len() / 2] ^= 1,
            false => {}
        }
        Ok(())
    }

    fn write(&self, file: &mut File, bytes: &[u8]) -> io::Result<()> {
        if self.spoils(file) {
            return file.write_all(&bytes[..bytes.len() / 2]).and(Err(io::ErrorKind::StorageFull.into()));
        }
        file.write_all(bytes)
    }

    fn sync(&self, _: &File, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

fn commit(engine: &mut Engine, number: i64) -> Result<()> {
    engine.insert_all("t", (number..number + 4).map(|id| (id, format!("group {}", id % 2), id * number)))?;
    engine.commit().map(drop)
}

/// Checks the view after each commit, and counts in `acknowledged` the definitions and then each of those.
fn work(settings: EngineBuilder, expected: &[Vec<String>], acknowledged: &mut usize) -> Result<()> {
    let mut engine = settings.build()?;
    engine.execute(&format!("BEGIN; {SCRIPT} COMMIT;"))?;
    for number in 1..=COMMITS {
        commit(&mut engine, number)?;
        *acknowledged += 1;
        for row in engine.query("SELECT * FROM most", ())?.try_into_iter() {
            assert!(expected[*acknowledged].contains(&format!("most: {:?}", row?)));
        }
    }
    Ok(())
}

#[test]
fn no_fault_of_a_spill_file_gives_a_wrong_answer_or_loses_a_commit() {
    let mut plain = Engine::builder().workers(1).build().unwrap();
    plain.execute(SCRIPT).unwrap();
    let mut expected = vec![Vec::new()];
    for number in 1..=COMMITS {
        commit(&mut plain, number).unwrap();
        expected.push(tables(&mut plain));
    }

    let mut failures = 0;
    for spoiled in 0.. {
        let folder = tempfile::tempdir().unwrap();
        let settings = Engine::builder().workers(1).state(folder.path()).checkpoint_every(2);
        let disk = Arc::new(FlakyDisk { calls: 0.into(), spoiled });
        let flaky = on_disk(&settings, disk.clone()).memory_limit(1);
        let mut acknowledged = 0;
        if let Err(error) = work(flaky, &expected, &mut acknowledged) {
            assert!(error.kind() == ErrorKind::Io && error.message().contains("temporary file"), "{spoiled}: {error}");
            failures += 1;
        }

        let mut engine = settings.build().unwrap();
        engine.commit().unwrap();
        let recovered = tables(&mut engine);
        assert!(expected[acknowledged..].iter().take(2).any(|tables| *tables == recovered), "{spoiled}: {recovered:?}");
        if disk.calls.load(Ordering::Relaxed) <= spoiled {
            return assert!(failures > 40 && failures > spoiled / 2, "{failures} of {spoiled}");
        }
    }
}
