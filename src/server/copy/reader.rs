//! Rows from the data of `COPY … FROM STDIN`.

use super::format::{CopyFormat, END_MARKER};
use crate::server::failure::{Answer, Failure, state};
use crate::server::values::from_text;
use crate::server::wire::MAX_MESSAGE_BYTES;
use crate::{Field, Value};

/// Takes the client's messages, which can end anywhere.
pub(in crate::server) struct CopyReader<'a> {
    format: CopyFormat,
    columns: &'a [Field],
    has_header: bool,
    /// What has come since the last line that was read.
    pending: Vec<u8>,
    /// How much of that is known to hold no line's end.
    searched: usize,
    lines: u64,
    has_ended: bool,
}

impl<'a> CopyReader<'a> {
    pub(in crate::server) fn new(format: CopyFormat, columns: &'a [Field], has_header: bool) -> Self {
        Self { format, columns, has_header, pending: Vec::new(), searched: 0, lines: 0, has_ended: false }
    }

    /// Some of the rows that are complete once these bytes have come. [`Self::finish`] gives the rest.
    pub(in crate::server) fn read(&mut self, bytes: &[u8]) -> Answer<Vec<Vec<Value>>> {
        self.pending.extend_from_slice(bytes);
        // A search starts at the beginning of the line, so a long one is searched again only when it has doubled.
        if self.pending.len() <= MAX_MESSAGE_BYTES.min(2 * self.searched) {
            return Ok(Vec::new());
        }
        let mut data = std::mem::take(&mut self.pending);
        let end = self.format.whole_lines(&data);
        let rows = self.rows(&data[..end])?;
        data.drain(..end);
        if data.len() > MAX_MESSAGE_BYTES {
            let message = format!("line {} is longer than {MAX_MESSAGE_BYTES} bytes", self.lines + 1);
            return Err(Failure::new(state::PROGRAM_LIMIT_EXCEEDED, message));
        }
        self.searched = data.len();
        self.pending = data;
        Ok(rows)
    }

    /// The last rows, of which the very last needs no line end.
    pub(in crate::server) fn finish(mut self) -> Answer<Vec<Vec<Value>>> {
        let data = std::mem::take(&mut self.pending);
        if self.format.ends_inside_escape(&data) {
            return Err(Failure::new(state::BAD_COPY_FILE_FORMAT, "the data ends inside an escape"));
        }
        self.rows(&data)
    }

    fn rows(&mut self, mut data: &[u8]) -> Answer<Vec<Vec<Value>>> {
        let mut rows = Vec::new();
        while !data.is_empty() {
            let (line, rest) = data.split_at(self.format.first_line(data));
            data = rest;
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            self.lines += 1;
            self.has_ended |= line == END_MARKER;
            let is_header = self.has_header && self.lines == 1;
            if !is_header && !self.has_ended {
                rows.push(self.row(line)?);
            }
        }
        Ok(rows)
    }

    fn row(&self, line: &[u8]) -> Answer<Vec<Value>> {
        let width = self.columns.len();
        let place = || format!("COPY, line {}", self.lines);
        let fields = self.format.fields(line, width + 1).map_err(|failure| failure.within(place()))?;
        if fields.len() != width {
            let how = if fields.len() < width { "fewer" } else { "more" };
            let message = format!("line {} has {how} fields than the {width} columns", self.lines);
            return Err(Failure::new(state::BAD_COPY_FILE_FORMAT, message));
        }
        let mut row = Vec::with_capacity(width);
        for (field, column) in fields.iter().zip(self.columns) {
            let value = match field {
                Some(text) => from_text(text, &column.data_type, &self.format.spelling),
                None => Ok(Value::Null),
            };
            row.push(value.map_err(|failure| failure.within(format!("{}, column {}", place(), column.name)))?);
        }
        Ok(row)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DataType;
    use crate::sql::CopyOptions;
    use crate::value::{Notation, Spelling};

    #[test]
    fn any_text_reads_back_wherever_messages_end() {
        let mut rng = fastrand::Rng::with_seed(9);
        let columns = ["a", "b"].map(|name| Field::new(name, DataType::Varchar));
        let pieces = ["\\", "N", ".", "\"", ",", "\t", "\r", "\n", "é", "x", "1", " "];
        for csv in [false, true].repeat(100) {
            let format = || {
                CopyFormat::new(&CopyOptions { csv, ..CopyOptions::default() }, Spelling::of(Notation::Postgres))
                    .unwrap()
            };
            let columns = &columns[..rng.usize(1..=2)];
            let mut value = || {
                let text: String = (0..rng.usize(..4)).filter_map(|_| rng.choice(pieces)).collect();
                if rng.u8(..6) == 0 { Value::Null } else { text.into() }
            };
            let rows: Vec<Vec<Value>> = (0..20).map(|_| columns.iter().map(|_| value()).collect()).collect();
            let data: Vec<u8> = rows.iter().flat_map(|row| format().line(row, columns)).collect();
            let mut reader = CopyReader::new(format(), columns, false);
            let mut read: Vec<_> = data.chunks(rng.usize(1..9)).flat_map(|piece| reader.read(piece).unwrap()).collect();
            read.extend(reader.finish().unwrap());
            assert_eq!(read, rows);
        }
    }
}
