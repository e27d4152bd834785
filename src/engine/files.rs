//! Sources that name a `PATH` in a session's own statements.
//!
//! Such a file is read once, and as late as can be, so that views that are created first see all of it.

use std::fs::File;

use super::feeder::{Fed, Feeder, Until};
use super::writer::Writer;
use crate::connect::file::{DecodePool, FileInput, infer_columns};
use crate::format::Options;
use crate::operators::consolidate;
use crate::runtime::{Rejected, contain};
use crate::sequence::{Merge, Next, Opener, WrittenRows, source_schema};
use crate::spill::Reservation;
use crate::sql::{Catalog, Entry, Properties};
use crate::store::{CANCEL_CHECK, Guard, Snapshot};
use crate::value::Field;
use crate::{Error, ErrorKind, Result};

fn file_of(properties: &Properties) -> Option<FileInput> {
    properties.text("PATH").map(FileInput::path)
}

pub(super) fn infer_from_path(source: &str, properties: &Properties) -> Result<Option<Vec<Field>>> {
    let Some(file) = file_of(properties) else { return Ok(None) };
    infer_columns(&file, &Options::parse(properties.iter())?.of_source(source)).map(Some)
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

/// Reads the files that are still unread, and commits them. No other session writes meanwhile.
pub(super) fn read_unread(writer: &mut Writer, threads: usize) -> Result<()> {
    let sources = writer.take_unread_files();
    if sources.is_empty() {
        return Ok(());
    }
    let opener =
        Opener { pool: DecodePool::new(threads), follow: false, marks: writer.marks(), memory: writer.memory() };
    let mut inputs = Vec::new();
    for source in &sources {
        if let Some(file) = file_of(&source.properties) {
            inputs.push(opener.file(source, &file, source_schema(source, writer.views().catalog())?)?);
        }
    }

    let fed = Feeder::new(Merge::new(inputs, true), None).feed(&mut *writer, Until::Ended, &mut |_| Ok(false))?;
    writer.settle()?;
    match fed {
        Fed::Unreadable(problem) => Err(problem.into()),
        Fed::All | Fed::Paused | Fed::Stopped => Ok(()),
    }
}

/// Reads a table's file into one snapshot, which nothing else sees.
pub(super) fn read_into(tables: &mut Snapshot, table: &Entry, threads: usize, guard: &Guard) -> Result<()> {
    let Some(file) = file_of(&table.properties) else { return Ok(()) };
    let opener = Opener { pool: DecodePool::new(threads), follow: false, marks: None, memory: tables.memory().clone() };
    let mut reader = opener.file(table, &file, source_schema(table, tables.catalog())?)?.reader;
    let mut reservation = Reservation::new(tables.memory());
    let mut rows = Vec::new();
    let mut bytes = 0;
    loop {
        guard.check(bytes)?;
        let batch = match reader.next(CANCEL_CHECK)? {
            Next::Batch(batch) => batch,
            Next::End => break,
            _ => continue,
        };
        for records in &batch.parts {
            if let Some(Rejected { line, message, .. }) = records.rejected.first() {
                return Err(Error::new(ErrorKind::Data, message).at(format!("{}:{line}", batch.origin)));
            }
            reservation.grow(WrittenRows::cost_of(records))?;
            bytes += records.bytes();
            rows.extend(records.batch.pack().into_iter().enumerate().map(|(number, row)| (row, records.diff(number))));
        }
    }

    contain(|| consolidate(&mut rows))?;
    if rows.iter().any(|(_, copies)| *copies < 0) {
        return Err(Error::new(ErrorKind::Data, "the file removes rows that it has not added").at(&*file.name()));
    }
    tables.apply(table.relation.id, &rows);
    Ok(())
}
