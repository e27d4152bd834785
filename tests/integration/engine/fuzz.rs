//! Seeded damage to the files of a state directory.

use std::fs;
use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use millpond::{Engine, ErrorKind, Result};

use super::{Folder, lines, select};
use crate::seeds::for_seeds;

const HEADER_BYTES: usize = 24;
const COMMITS: i64 = 6;

const SCRIPT: &str = "
    CREATE TABLE t (id BIGINT PRIMARY KEY, s VARCHAR, x DOUBLE, d DECIMAL(20, 2), flag BOOLEAN, b BYTES,
        nested MAP<VARCHAR, ARRAY<STRUCT<n INT, s VARCHAR>>>);
    CREATE TABLE bag (n BIGINT);
    CREATE STREAM e (id BIGINT, ts BIGINT) WITH (TIMESTAMP='ts');
    CREATE TABLE windows AS SELECT COUNT(*) AS n FROM e WINDOW TUMBLING (SIZE 2 SECONDS, GRACE PERIOD 1 SECOND);";

/// A directory with a checkpoint and a log, and what the tables held after each commit.
struct Sample {
    folder: Folder,
    histories: Vec<Vec<String>>,
}

impl Sample {
    fn new() -> Self {
        let folder = Folder::with(&[]);
        let mut engine = Engine::builder().workers(1).state(folder.path("")).checkpoint_every(7).build().unwrap();
        engine.execute(SCRIPT).unwrap();
        let mut histories = Vec::new();
        for n in 0..COMMITS {
            let writes = format!(
                "INSERT INTO t VALUES ({n}, 'é{n}', {n}e-1, {n}.25, {n} > 1, TO_BYTES('{n}', 'utf8'),
                    MAP('k' := ARRAY[STRUCT(n := {n}, s := 'x')])), (-1, NULL, NULL, {n}, NULL, NULL, NULL);
                 INSERT INTO bag VALUES ({n}), (0); INSERT INTO e VALUES ({n}, {n}000); DELETE FROM t WHERE id = {n} - 2;"
            );
            engine.execute(&format!("BEGIN; {writes} COMMIT;")).and_then(|_| engine.commit()).unwrap();
            histories.push(contents(&mut engine).unwrap());
        }
        // A late view puts its starting rows in the log.
        engine.execute("CREATE TABLE late AS SELECT s, nested FROM t").unwrap();
        assert!(!select(&mut engine, "SELECT * FROM late").is_empty());
        Self { folder, histories }
    }

    /// Opens a copy in which `harm` has changed one file.
    fn open_harmed(&self, name: &str, harm: impl FnOnce(&mut Vec<u8>)) -> Result<Vec<String>> {
        let copy = Folder::with(&[]);
        for file in ["checkpoint", "log-1"] {
            fs::copy(self.folder.path(file), copy.path(file)).unwrap();
        }
        edit(&copy.path(name), harm);
        let mut engine = Engine::builder().workers(1).state(copy.path("")).build()?;
        contents(&mut engine)
    }
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn contents(engine: &mut Engine) -> Result<Vec<String>> {
    let tables = ["t", "bag", "windows"].map(|table| engine.query(&format!("SELECT * FROM {table} LIMIT 99"), ()));
    Ok(tables.into_iter().collect::<Result<Vec<_>>>()?.iter().flat_map(lines).collect())
}

fn damage(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let at = rng.usize(..bytes.len().max(1)).min(bytes.len());
    let span = at..bytes.len().min(at + rng.usize(1..9));
    match rng.u8(..7) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(span)),
        2 => drop(bytes.splice(at..at, bytes[span].to_vec())),
        3 => bytes[span].fill(rng.choice([0, 0x80, 0xff]).unwrap()),
        _ => bytes[span].iter_mut().take(1).for_each(|byte| *byte ^= 1 << rng.u8(..8)),
    }
}

/// Where each frame lies, with its length and its checksums.
pub(super) fn frames(file: &[u8]) -> Vec<Range<usize>> {
    let frame_at = |start: usize| {
        let length = u64::from_le_bytes(*file[start..].first_chunk()?);
        Some(start..start + 16 + length as usize)
    };
    std::iter::successors(frame_at(HEADER_BYTES), |frame| frame_at(frame.end)).collect()
}

pub(super) fn sealed(payload: &[u8]) -> Vec<u8> {
    let (length, checksum) = ((payload.len() as u64).to_le_bytes(), |bytes| crc32fast::hash(bytes).to_le_bytes());
    [&length[..], &checksum(&length), payload, &checksum(payload)].concat()
}

#[test]
fn damage_is_refused_or_loses_only_the_end_of_the_log() {
    let sample = Sample::new();
    for_seeds(150, |rng| {
        let name = rng.choice(["checkpoint", "log-1"]).unwrap();
        match sample.open_harmed(name, |file| damage(file, rng)) {
            Ok(found) if name == "checkpoint" => assert_eq!(Some(&found), sample.histories.last()),
            Ok(found) => assert!(sample.histories.contains(&found), "{found:?}"),
            Err(error) => assert_eq!(error.kind(), ErrorKind::State, "{error}"),
        }
    });
}

#[test]
fn damage_behind_a_right_checksum_is_read_or_refused() {
    let sample = Sample::new();
    for_seeds(300, |rng| {
        let name = rng.choice(["checkpoint", "log-1", "log-1"]).unwrap();
        let outcome = sample.open_harmed(name, |file| {
            let frame = rng.choice(frames(file)).unwrap();
            let mut payload = file[frame.start + 12..frame.end - 4].to_vec();
            damage(&mut payload, rng);
            file.splice(frame, sealed(&payload));
        });
        if let Err(error) = outcome {
            // A view that cannot use its own state fails alone.
            assert!(error.kind() == ErrorKind::State || error.message().contains("has failed"), "{name}: {error}");
        }
    });
}
