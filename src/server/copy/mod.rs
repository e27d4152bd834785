//! `COPY`: its messages, and its data in CSV or in PostgreSQL's own text and binary formats.

mod binary;
mod format;
mod reader;

use pgwire::messages::PgWireFrontendMessage as Incoming;
use pgwire::messages::copy::{CopyData, CopyDone, CopyInResponse, CopyOutResponse};

use self::binary::{BinaryReader, BinaryWriter};
use self::format::CopyFormat;
use self::reader::CopyReader;
use super::cursor::Cursor;
use super::failure::{Answer, Failure, state};
use super::session::Session;
use super::startup::unexpected;
use super::values::column_count;
use crate::sql::CopyOptions;
use crate::{Field, Value};

impl Session<'_> {
    pub(super) fn copy_out(&mut self, cursor: &mut Cursor, options: &CopyOptions) -> Answer<u64> {
        let spelling = self.backend.spelling.clone();
        let format = CopyFormat::new(options, spelling.clone())?;
        let codes = vec![options.binary.into(); cursor.columns.len()];
        self.reply(CopyOutResponse::new(options.binary.into(), column_count(&cursor.columns)?, codes))?;
        if options.header {
            self.wire.send(CopyData::new(format.header(&cursor.columns).into()))?;
        }

        let mut binary = options.binary.then(BinaryWriter::new);
        let count = self.read_rows(cursor, None, |wire, row, columns| {
            let data = match &mut binary {
                Some(writer) => writer.row(row, columns, &spelling),
                None => format.line(row, columns),
            };
            wire.send(CopyData::new(data.into()))
        })?;
        if let Some(writer) = binary {
            self.wire.send(CopyData::new(writer.finish().into()))?;
        }
        self.wire.send(CopyDone::new())?;
        Ok(count)
    }

    pub(super) fn copy_in(&mut self, table: &str, columns: &[Field], options: &CopyOptions) -> Answer<u64> {
        let spelling = self.backend.spelling.clone();
        let format = CopyFormat::new(options, spelling.clone())?;
        let codes = vec![options.binary.into(); columns.len()];
        self.reply(CopyInResponse::new(options.binary.into(), column_count(columns)?, codes))?;
        if options.binary {
            let mut reader = BinaryReader::new(columns, spelling);
            let count = self.receive_rows(table, columns, |data| reader.read(data))?;
            return reader.finish().map(|()| count);
        }
        let mut reader = CopyReader::new(format, columns, options.header);
        let count = self.receive_rows(table, columns, |data| reader.read(data))?;
        Ok(count + self.backend.insert(table, columns, reader.finish()?, 0)?)
    }

    /// Until the client says that the data has ended. Gives their number.
    fn receive_rows(
        &mut self,
        table: &str,
        columns: &[Field],
        mut read: impl FnMut(&[u8]) -> Answer<Vec<Vec<Value>>>,
    ) -> Answer<u64> {
        let mut count = 0;
        loop {
            let message = self.wire.receive()?;
            self.interruption.check()?;
            match message {
                Incoming::CopyData(CopyData { data, .. }) => {
                    count += self.backend.insert(table, columns, read(&data)?, data.len())?;
                }
                Incoming::CopyDone(_) => return Ok(count),
                Incoming::CopyFail(failed) => {
                    return Err(Failure::new(state::QUERY_CANCELED, format!("COPY failed: {}", failed.message)));
                }
                // Drivers send these before they know that the statement is a `COPY`.
                Incoming::Flush(_) | Incoming::Sync(_) => {}
                _ => return Err(unexpected()),
            }
        }
    }
}
