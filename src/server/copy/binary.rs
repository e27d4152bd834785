//! The binary format of `COPY`.

use bytes::{Buf, BufMut};

use crate::server::failure::{Answer, Failure, state};
use crate::server::values::{Formats, from_binary, oid_of};
use crate::server::wire::MAX_MESSAGE_BYTES;
use crate::value::Spelling;
use crate::{Field, Value};

const SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0";
/// The signature, the flags, and the length of an extension.
const HEADER_BYTES: usize = SIGNATURE.len() + 2 * size_of::<u32>();
/// In place of a row's number of fields.
const TRAILER: i16 = -1;

/// Some clients expect the header in the same message as what follows it.
pub(in crate::server) struct BinaryWriter {
    has_begun: bool,
}

impl BinaryWriter {
    pub(in crate::server) fn new() -> Self {
        Self { has_begun: false }
    }

    pub(in crate::server) fn row(&mut self, row: &[Value], columns: &[Field], spelling: &Spelling) -> Vec<u8> {
        let mut data = self.start(row.len() as i16);
        Formats::all(true).put_fields(row, columns, spelling, &mut data);
        data
    }

    pub(in crate::server) fn finish(mut self) -> Vec<u8> {
        self.start(TRAILER)
    }

    fn start(&mut self, fields: i16) -> Vec<u8> {
        let mut data = Vec::new();
        if !std::mem::replace(&mut self.has_begun, true) {
            data.put_slice(SIGNATURE);
            data.resize(HEADER_BYTES, 0);
        }
        data.put_i16(fields);
        data
    }
}

/// Takes the client's messages, which can end anywhere.
pub(in crate::server) struct BinaryReader<'a> {
    columns: &'a [Field],
    spelling: Spelling,
    /// What has come since the last row that was read.
    pending: Vec<u8>,
    has_begun: bool,
    has_ended: bool,
    rows: u64,
}

impl<'a> BinaryReader<'a> {
    pub(in crate::server) fn new(columns: &'a [Field], spelling: Spelling) -> Self {
        Self { columns, spelling, pending: Vec::new(), has_begun: false, has_ended: false, rows: 0 }
    }

    /// The rows that are complete once these bytes have come.
    pub(in crate::server) fn read(&mut self, bytes: &[u8]) -> Answer<Vec<Vec<Value>>> {
        let mut data = std::mem::take(&mut self.pending);
        data.extend_from_slice(bytes);
        let mut rest = data.as_slice();
        let mut rows = Vec::new();
        if self.has_begun || self.read_header(&mut rest)? {
            while let Some(fields) = self.next_row(&mut rest)? {
                rows.push(self.values(&fields)?);
            }
        }
        if rest.len() > MAX_MESSAGE_BYTES {
            let message = format!("row {} is longer than {MAX_MESSAGE_BYTES} bytes", self.rows + 1);
            return Err(Failure::new(state::PROGRAM_LIMIT_EXCEEDED, message));
        }
        let used = data.len() - rest.len();
        data.drain(..used);
        self.pending = data;
        Ok(rows)
    }

    /// As in PostgreSQL, the trailer may be missing.
    pub(in crate::server) fn finish(self) -> Answer<()> {
        match self.pending.as_slice() {
            [] if self.has_begun => Ok(()),
            _ if self.has_ended => Err(bad_format("data follows the trailer")),
            _ => Err(bad_format("the data ends inside the header or a row")),
        }
    }

    /// Says whether all of it has come.
    fn read_header(&mut self, data: &mut &[u8]) -> Answer<bool> {
        let Some((header, rest)) = data.split_at_checked(HEADER_BYTES) else { return Ok(false) };
        let mut numbers =
            header.strip_prefix(SIGNATURE).ok_or_else(|| bad_format("the data is not in COPY's binary format"))?;
        // The upper flags change the format.
        if numbers.get_u32() >> 16 != 0 {
            return Err(bad_format("the header has flags that are not supported"));
        }
        if let Some(rest) = rest.get(numbers.get_u32() as usize..) {
            *data = rest;
            self.has_begun = true;
        }
        Ok(self.has_begun)
    }

    /// Takes a row's fields, if all have come.
    fn next_row<'d>(&mut self, data: &mut &'d [u8]) -> Answer<Option<Vec<Option<&'d [u8]>>>> {
        let mut rest = *data;
        if self.has_ended {
            return Ok(None);
        }
        let Ok(count) = rest.try_get_i16() else { return Ok(None) };
        if count == TRAILER {
            self.has_ended = true;
            *data = rest;
            return Ok(None);
        }
        if usize::try_from(count) != Ok(self.columns.len()) {
            return Err(bad_format(&format!(
                "row {} has {count} fields, for {} columns",
                self.rows + 1,
                self.columns.len()
            )));
        }
        let field = |_| match usize::try_from(rest.try_get_i32().ok()?) {
            Ok(length) => rest.split_off(..length).map(Some),
            Err(_) => Some(None),
        };
        let fields: Option<Vec<_>> = self.columns.iter().map(field).collect();
        if fields.is_some() {
            *data = rest;
            self.rows += 1;
        }
        Ok(fields)
    }

    fn values(&self, fields: &[Option<&[u8]>]) -> Answer<Vec<Value>> {
        let value = |(field, Field { name, data_type }): (&Option<&[u8]>, &Field)| {
            let Some(bytes) = field else { return Ok(Value::Null) };
            let value = from_binary(bytes, oid_of(data_type), data_type, &self.spelling);
            value.map_err(|failure| failure.within(format!("COPY, row {}, column {name}", self.rows)))
        };
        fields.iter().zip(self.columns).map(value).collect()
    }
}

fn bad_format(message: &str) -> Failure {
    Failure::new(state::BAD_COPY_FILE_FORMAT, message)
}
