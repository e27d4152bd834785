//! Sources that name a `PATH` in a session's own statements.
//!
//! Such a file is read once, and as late as can be, so that views that are created first see all of it.

use std::fs::File;
use std::sync::Arc;

use super::feeder::{Fed, Feeder, Until};
use super::writer::Writer;
use crate::connect::file::{DecodePool, FileInput, infer_columns};
use crate::format::Options;
use crate::operators::consolidate;
use crate::runtime::{Records, Rejected, contain};
use crate::sequence::{Merge, Next, Opener, WrittenRows, source_schema};
use crate::spill::Reservation;
use crate::sql::{Catalog, Entry, Properties};
use crate::store::{CANCEL_CHECK, Guard, Snapshot};
use crate::value::Field;
use crate::{Error, ErrorKind, Result};

pub(super) fn file_of(properties: &Properties) -> Option<FileInput> {
    properties.text("PATH").map(FileInput::path)
}

pub(super) fn infer_from(file: &FileInput, source: &str, properties: &Properties) -> Result<Vec<Field>> {
    infer_columns(file, &Options::parse(properties.iter())?.of_source(source))
}

/// Finds bad options and missing files while the statement that names them can still fail.
pub(super) fn check_source(source: &Entry, catalog: &Catalog) -> Result<()> {
    source_schema(source, catalog)?;
    let Some(file) = file_of(&source.properties) else { return Ok(()) };
    for path in file.paths()? {
        File::open(&path).map_err(|cause| Error::io(format_args!("read {}", path.display()), cause))?;
    }
    Ok(())
}

/// Opens a source's file where the state directory has left it, if there is one.
pub(super) fn opener(writer: &Writer, threads: usize, follow: bool) -> Opener {
    Opener { pool: DecodePool::new(threads), follow, marks: writer.marks(), memory: writer.memory() }
}

/// Reads the files that are still unread, commits them, and gives their warnings. No other session writes meanwhile.
pub(super) fn read_unread(writer: &mut Writer, threads: usize) -> Result<Vec<String>> {
    let sources = writer.take_unread_files();
    if sources.is_empty() {
        return Ok(Vec::new());
    }
    let opener = opener(writer, threads, false);
    let mut inputs = Vec::new();
    for source in &sources {
        if let Some(file) = file_of(&source.properties) {
            inputs.push(opener.file(source, &file, source_schema(source, writer.views().catalog())?)?);
        }
    }

    let mut feeder = Feeder::new(Merge::new(inputs, true), None);
    let fed = feeder.feed(&mut *writer, Until::Ended, &mut |_| Ok(false))?;
    writer.settle()?;
    match fed {
        Fed::Unreadable(problem) => Err(problem.into()),
        Fed::All | Fed::Paused | Fed::Stopped => {
            Ok([feeder.merge().take_notices(), feeder.merge().warnings()].concat())
        }
    }
}

/// Reads a table's file into one snapshot, which nothing else sees. Gives its warnings.
pub(super) fn read_into(tables: &mut Snapshot, table: &Entry, threads: usize, guard: &Guard) -> Result<Vec<String>> {
    let Some(file) = file_of(&table.properties) else { return Ok(Vec::new()) };
    let mut reservation = Reservation::new(tables.memory());
    let mut rows = Vec::new();
    let warnings = WholeFile { file: &file, source: table, tables, threads, guard }.read(&mut |records| {
        reservation.grow(WrittenRows::cost_of(&records))?;
        rows.extend(records.batch.pack().into_iter().enumerate().map(|(number, row)| (row, records.diff(number))));
        Ok(())
    })?;

    contain(|| consolidate(&mut rows))?;
    if rows.iter().any(|(_, copies)| *copies < 0) {
        return Err(Error::new(ErrorKind::Data, "the file removes rows that it has not added").at(&*file.name()));
    }
    tables.apply(table.relation.id, &rows);
    Ok(warnings)
}

/// A file that one statement reads from its start to its end. No position in it is kept.
pub(super) struct WholeFile<'a> {
    pub(super) file: &'a FileInput,
    pub(super) source: &'a Entry,
    pub(super) tables: &'a Snapshot,
    pub(super) threads: usize,
    pub(super) guard: &'a Guard,
}

impl WholeFile<'_> {
    /// Gives its warnings, and fails at a record that cannot be read.
    pub(super) fn read(self, take: &mut dyn FnMut(Arc<Records>) -> Result<()>) -> Result<Vec<String>> {
        let Self { file, source, tables, threads, guard } = self;
        let pool = DecodePool::new(threads);
        let opener = Opener { pool, follow: false, marks: None, memory: tables.memory().clone() };
        let mut reader = opener.file(source, file, source_schema(source, tables.catalog())?)?.reader;
        let mut bytes = 0;
        loop {
            guard.check(bytes)?;
            let batch = match reader.next(CANCEL_CHECK)? {
                Next::Batch(batch) => batch,
                Next::End => return Ok([reader.take_notices(), reader.warnings()].concat()),
                _ => continue,
            };
            for records in batch.parts {
                if let Some(Rejected { line, message, .. }) = records.rejected.first() {
                    return Err(Error::new(ErrorKind::Data, message).at(format!("{}:{line}", batch.origin)));
                }
                bytes += records.bytes();
                take(records)?;
            }
        }
    }
}
