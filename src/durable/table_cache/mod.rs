//! A copy of the readers' tables, from which a restart answers queries while it loads its state.
//!
//! Each commit is appended to a tail before it is shown, and a thread sorts full tails into runs. Nothing rests on it:
//! every start builds a new one, and one that is damaged or behind is passed over.

mod contents;
mod listing;
mod manifest;
mod sorting;
mod tail;

use std::io;
use std::sync::Arc;

pub(crate) use listing::Listing;
pub(crate) use manifest::CachedTables;
use manifest::Manifest;
use sorting::{Request, Sorting};
use tail::TailWriter;

use super::directory::{Directory, write_failure};
use crate::Result;
use crate::plan::RelationId;
use crate::runtime::Diff;
use crate::spill::Memory;
use crate::value::Row;

/// A longer tail is sorted.
const MOST_TAIL_BYTES: usize = 16 << 20;

pub(crate) struct TableCache {
    directory: Arc<Directory>,
    run: String,
    memory: Memory,
    /// The files before this one are an earlier process's.
    first_number: u64,
    has_begun: bool,
    /// `None` before it has begun, and after a failure.
    writing: Option<Writing>,
    /// Whether it has taken the place of the earlier one.
    is_current: bool,
}

struct Writing {
    tail: TailWriter,
    sorting: Sorting,
}

impl TableCache {
    pub(super) fn new(directory: Arc<Directory>, run: String, memory: Memory) -> io::Result<Self> {
        // A cache's tails end at the first number that has no file.
        let first_number = directory.cache_numbers()?.last().map_or(0, |last| last + 2);
        Ok(Self { directory, run, memory, first_number, has_begun: false, writing: None, is_current: false })
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Until then it ignores what it is given. It starts with no tables.
    pub(crate) fn begin(&mut self) -> Result<()> {
        self.has_begun = true;
        let manifest = Manifest::new(self.run.clone(), self.first_number);
        let writing = TailWriter::create(&self.directory, manifest.first_tail).and_then(|tail| {
            Ok(Writing { tail, sorting: Sorting::start(self.directory.clone(), manifest, &self.memory)? })
        });
        let Ok(writing) = writing else { return self.give_up() };
        self.writing = Some(writing);
        if self.is_current { self.announce() } else { Ok(()) }
    }

    pub(crate) fn list(&mut self, listing: &Listing) {
        if let Some(writing) = &mut self.writing {
            writing.tail.list(listing);
        }
    }

    /// It passes over a relation that is not listed.
    pub(crate) fn add(&mut self, table: RelationId, changes: &[(Row, Diff)]) -> Result<()> {
        self.write(|writing, _| writing.tail.add(table, changes))
    }

    /// Must come before anybody is shown what has been listed and added.
    pub(crate) fn commit(&mut self, number: u64) -> Result<()> {
        self.write(|writing, directory| {
            writing.tail.commit(number)?;
            if writing.tail.length < MOST_TAIL_BYTES {
                return Ok(());
            }
            writing.tail = TailWriter::create(directory, writing.tail.number + 1)?;
            writing.sorting.ask(Request::SortUntil(writing.tail.number))
        })
    }

    /// Removes the earlier cache. That must be once this one has every commit of the log, and before any other is shown.
    pub(crate) fn take_over(&mut self) -> Result<()> {
        self.remove(self.first_number)?;
        self.is_current = true;
        self.announce()
    }

    fn announce(&mut self) -> Result<()> {
        self.write(|writing, _| writing.sorting.ask(Request::Announce))
    }

    /// A failure costs only the cache, unless that cannot even be removed.
    fn write(&mut self, write: impl FnOnce(&mut Writing, &Directory) -> io::Result<()>) -> Result<()> {
        match self.writing.as_mut().map(|writing| write(writing, &self.directory)) {
            Some(Err(_)) => self.give_up(),
            _ => Ok(()),
        }
    }

    fn give_up(&mut self) -> Result<()> {
        self.writing = None;
        self.remove(u64::MAX)
    }

    fn remove(&self, end: u64) -> Result<()> {
        self.directory.remove_cache(end).map_err(|cause| write_failure(&self.directory.path, cause))
    }
}

impl Drop for TableCache {
    fn drop(&mut self) {
        if let Some(Writing { tail, sorting }) = &mut self.writing
            && self.is_current
        {
            _ = sorting.ask(Request::SortUntil(tail.number + 1)).and_then(|()| sorting.ask(Request::Close));
        }
    }
}
