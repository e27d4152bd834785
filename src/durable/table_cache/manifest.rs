//! What a cache says of itself, and whether that can be believed.

use std::fs::File;

use serde::{Deserialize, Serialize};

use super::contents::Contents;
use super::listing::Listing;
use crate::durable::bytes::{Cursor, put_json};
use crate::durable::directory::Directory;
use crate::durable::frame::{Frames, put_frame};
use crate::operators::state::{Runs, Sorter};
use crate::plan::RelationId;
use crate::runtime::contain;
use crate::spill::{Account, Memory, boot_time, decode, encode_into};
use crate::sql::Catalog;
use crate::value::Row;

/// No other version reads a cache, so its layout can change freely.
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    version: String,
    run: String,
    boot_time: Option<u64>,
    /// Whether its runs are durable, and have all its commits.
    pub(super) is_closed: bool,
    /// The number of the file of runs, and of the first tail.
    pub(super) runs: u64,
    pub(super) first_tail: u64,
}

/// Every table as readers last saw it.
pub(crate) struct CachedTables {
    pub(crate) commit: u64,
    pub(crate) catalog: Catalog,
    /// Each with its count of rows.
    pub(crate) tables: Vec<(RelationId, Runs<Row>, usize)>,
}

impl Manifest {
    pub(super) fn new(run: String, runs: u64) -> Self {
        Self { version: VERSION.to_owned(), run, boot_time: boot_time(), is_closed: false, runs, first_tail: runs + 1 }
    }

    pub(super) fn to_frame(&self, contents: &Contents) -> Vec<u8> {
        let mut frame = Vec::new();
        put_frame(&mut frame, |out| {
            put_json(out, self);
            encode_into(&contents.layout(), out);
        });
        frame
    }
}

impl CachedTables {
    /// `None` unless the cache is whole, and has every commit that was ever shown. The log ends before `next_commit`.
    pub(in crate::durable) fn read(
        directory: &Directory,
        run: &str,
        next_commit: u64,
        catalog: &Catalog,
        memory: &Memory,
    ) -> Option<Self> {
        let payload = Frames::open(directory.cache_manifest_path()).ok()?.expect_next().ok()?;
        let mut bytes = Cursor(&payload);
        let manifest: Manifest = bytes.json()?;
        // Each commit was written before it was shown, and only a stop of the machine loses what was not synced.
        let is_same_boot = manifest.boot_time.is_some() && manifest.boot_time == boot_time();
        if manifest.version != VERSION || manifest.run != run || !(is_same_boot || manifest.is_closed) {
            return None;
        }

        let account = Account::reading(File::open(directory.cache_path(manifest.runs)).ok()?, &directory.memory());
        let mut contents = contain(|| Contents::laid_out(decode(bytes.0), &account)).ok()?;
        if !manifest.is_closed {
            let numbers = directory.cache_numbers().ok()?;
            let end = (manifest.first_tail + 1..).find(|number| !numbers.contains(number))?;
            let scratch = Account::open(memory);
            let add = |runs: &mut Runs<Row>, changes: Sorter<Row>| runs.add_unmerged(changes.into_entries(), &scratch);
            let tails = manifest.first_tail..end;
            contain(|| contents.take_in(directory, tails, &scratch, || Ok(()), add)).ok()?.ok()?;
        }

        let commit = contents.commit?;
        let is_current = commit + 1 == next_commit || (is_same_boot && commit < next_commit);
        if !is_current || contents.listing != Listing::of(catalog, |_| true) {
            return None;
        }
        let tables = catalog.entries().filter(|entry| !entry.relation.is_stream()).map(|entry| {
            let (runs, len) = contents.tables.remove(&entry.relation.lineage).unwrap_or_default();
            (entry.relation.id, runs, len.max(0) as usize)
        });
        Some(Self { commit, tables: tables.collect(), catalog: catalog.clone() })
    }
}
