//! Lines from fields, and fields from lines.

use std::borrow::Cow;

use crate::format::csv;
use crate::format::postgres::escapes::{ends_inside_escape, find_unescaped, unescape, write_escaped};
use crate::server::failure::{Answer, Failure, state};
use crate::server::values::{put_text, utf8};
use crate::sql::CopyOptions;
use crate::value::Spelling;
use crate::{Field, Value};

/// A line of only this ends the data.
pub(super) const END_MARKER: &[u8] = br"\.";

/// A field without its quotes or escapes. `None` is NULL.
pub(super) type FieldText<'a> = Option<Cow<'a, [u8]>>;

pub(in crate::server) struct CopyFormat {
    is_csv: bool,
    delimiter: u8,
    null: Vec<u8>,
    pub(super) spelling: Spelling,
}

impl CopyFormat {
    pub(in crate::server) fn new(options: &CopyOptions, spelling: Spelling) -> Answer<Self> {
        let delimiter = options.delimiter.unwrap_or(if options.csv { ',' } else { '\t' });
        let is_taken = delimiter.is_ascii_alphanumeric() || "\0\r\n\"\\".contains(delimiter);
        if !delimiter.is_ascii() || is_taken {
            let message = format!("{delimiter:?} cannot be COPY's delimiter");
            return Err(Failure::new(state::INVALID_PARAMETER_VALUE, message));
        }
        let null = options.null.as_deref().unwrap_or(if options.csv { "" } else { r"\N" });
        Ok(Self { is_csv: options.csv, delimiter: delimiter as u8, null: null.into(), spelling })
    }

    pub(in crate::server) fn header(&self, columns: &[Field]) -> Vec<u8> {
        let names: Vec<Value> = columns.iter().map(|column| column.name.as_str().into()).collect();
        self.line(&names, columns)
    }

    pub(in crate::server) fn line(&self, row: &[Value], columns: &[Field]) -> Vec<u8> {
        let mut line = Vec::new();
        let mut text = Vec::new();
        for (index, (value, column)) in row.iter().zip(columns).enumerate() {
            if index > 0 {
                line.push(self.delimiter);
            }
            if value.is_null() {
                line.extend_from_slice(&self.null);
                continue;
            }
            text.clear();
            put_text(value, &column.data_type, &self.spelling, &mut text);
            self.write_field(&text, &mut line);
        }
        line.push(b'\n');
        line
    }

    fn write_field(&self, text: &[u8], line: &mut Vec<u8>) {
        if !self.is_csv {
            write_escaped(text, self.delimiter, line);
        } else if text == self.null || text == END_MARKER {
            csv::write_quoted(text, line);
        } else {
            csv::write_field(text, self.delimiter, line);
        }
    }

    /// The length of the first line of `data`, with its line end. It is all of it, if no line ends there.
    pub(super) fn first_line(&self, data: &[u8]) -> usize {
        if self.is_csv {
            return csv::Dialect::new(self.delimiter).first_record(data);
        }
        find_unescaped(b'\n', data).map_or(data.len(), |newline| newline + 1)
    }

    /// The length of the lines at the start of `data` that have ended.
    pub(super) fn whole_lines(&self, data: &[u8]) -> usize {
        if self.is_csv {
            return csv::Dialect::new(self.delimiter).whole_records(data);
        }
        let mut end = 0;
        while let Some(newline) = find_unescaped(b'\n', &data[end..]) {
            end += newline + 1;
        }
        end
    }

    /// The fields of a line that has no line end. It stops at `most`, so that bare delimiters cannot fill the memory.
    pub(super) fn fields<'a>(&self, line: &'a [u8], most: usize) -> Answer<Vec<FieldText<'a>>> {
        if self.is_csv { self.csv_fields(utf8(line)?, most) } else { Ok(self.escaped_fields(line, most)) }
    }

    pub(super) fn ends_inside_escape(&self, data: &[u8]) -> bool {
        !self.is_csv && ends_inside_escape(data)
    }

    fn csv_fields<'a>(&self, line: &'a str, most: usize) -> Answer<Vec<FieldText<'a>>> {
        let dialect = csv::Dialect::new(self.delimiter);
        let Some(cells) = dialect.split_first(line, most) else {
            let message = "a quoted field is never closed, or text follows its closing quote";
            return Err(Failure::new(state::BAD_COPY_FILE_FORMAT, message));
        };
        let field = |cell: &'a str| match dialect.unquote(cell).unwrap_or_default() {
            _ if cell.as_bytes() == self.null => None,
            Cow::Borrowed(text) => Some(Cow::Borrowed(text.as_bytes())),
            Cow::Owned(text) => Some(Cow::Owned(text.into_bytes())),
        };
        Ok(cells.into_iter().map(field).collect())
    }

    fn escaped_fields<'a>(&self, mut rest: &'a [u8], most: usize) -> Vec<FieldText<'a>> {
        let field = |raw: &[u8]| if raw == self.null { None } else { Some(Cow::Owned(unescape(raw))) };
        let mut fields = Vec::new();
        while fields.len() + 1 < most
            && let Some(end) = find_unescaped(self.delimiter, rest)
        {
            fields.push(field(&rest[..end]));
            rest = &rest[end + 1..];
        }
        fields.push(field(rest));
        fields
    }
}
