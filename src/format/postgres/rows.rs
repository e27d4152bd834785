//! A table's rows and changes as the records of its source.

use super::escapes::unescape;
use crate::format::SourceSchema;
use crate::runtime::{Diff, NO_TIME, Records, TRUNCATE};
use crate::value::read::strict;
use crate::value::{Batch, ColumnBuilder, Misfit, Notation, Spelling, UNTYPED, Value, Values, excerpt};
use crate::{DataType, Decimal, Error, ErrorKind, Result};

/// About the most that is gathered before it is passed on.
const MAX_ROWS: usize = 16_384;
const MAX_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cell<'a> {
    Null,
    /// A large value that an update has left as it was.
    Unchanged,
    Text(&'a [u8]),
}

/// After an error it is of no more use. The row is in the database, so it cannot just be left out.
pub(crate) struct TableRows {
    schema: SourceSchema,
    spelling: Spelling,
    columns: Vec<ColumnBuilder>,
    records: Records,
    bytes: usize,
}

impl TableRows {
    pub(crate) fn new(schema: &SourceSchema) -> Self {
        let spelling = Spelling::of(Notation::Postgres).exact();
        Self { columns: builders(schema), schema: schema.clone(), spelling, records: Records::default(), bytes: 0 }
    }

    pub(crate) fn reads(&self, column: usize) -> bool {
        self.schema.is_built(column)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.records.lines.len() >= MAX_ROWS || self.bytes >= MAX_BYTES
    }

    pub(crate) fn is_half_full(&self) -> bool {
        self.records.lines.len() >= MAX_ROWS / 2 || self.bytes >= MAX_BYTES / 2
    }

    /// Records with the same `line` are one step.
    pub(crate) fn push<'a>(&mut self, cells: impl Iterator<Item = Cell<'a>>, diff: Diff, line: u64) -> Result<()> {
        for (column, cell) in cells.enumerate() {
            match cell {
                Cell::Text(text) => self.push_text(column, text)?,
                Cell::Null => self.columns[column].push_null(),
                Cell::Unchanged => {
                    let row = self.records.lines.len();
                    self.records.unchanged.resize(row + 1, Vec::new());
                    self.records.unchanged[row].push(column as u32);
                    self.columns[column].push_null();
                }
            }
        }
        self.end_row(diff, line);
        Ok(())
    }

    pub(crate) fn push_truncation(&mut self, line: u64) {
        self.columns.iter_mut().for_each(ColumnBuilder::push_null);
        self.end_row(TRUNCATE, line);
    }

    /// A line of `COPY … TO STDOUT`. A tab in a value is written as a letter there, so every tab ends one.
    pub(crate) fn push_copied(&mut self, line: &[u8]) -> Result<()> {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let has_escapes = memchr::memchr(b'\\', line).is_some();
        let mut ends = memchr::memchr_iter(b'\t', line);
        let mut start = 0;
        for column in 0..self.columns.len() {
            let end = ends.next().unwrap_or(line.len());
            match line.get(start..end) {
                None => return Err(Error::new(ErrorKind::Data, "the server has sent a row with too few values")),
                Some(b"\\N") => self.columns[column].push_null(),
                Some(text) if has_escapes && text.contains(&b'\\') => self.push_text(column, &unescape(text))?,
                Some(text) => self.push_text(column, text)?,
            }
            start = end + 1;
        }
        self.end_row(1, 0);
        Ok(())
    }

    /// The records so far, unless one breaks a constraint or lacks its event time.
    pub(crate) fn take(&mut self) -> Result<Records> {
        let mut records = std::mem::take(&mut self.records);
        let rows = records.lines.len();
        if rows == 0 {
            return Ok(records);
        }
        self.bytes = 0;
        let columns = std::mem::replace(&mut self.columns, builders(&self.schema));
        records.batch = Batch::new(columns.into_iter().map(ColumnBuilder::finish).collect(), rows);
        records.transactions = records.lines.iter().map(|&line| Some(line as i64)).collect();
        if !records.unchanged.is_empty() {
            records.unchanged.resize(rows, Vec::new());
        }

        let breaches = self.schema.enforcer.breaches_among_known(&records.batch, &records.unchanged);
        if let Some((_, breach)) = breaches.into_iter().find(|(row, _)| records.diffs[*row] > 0) {
            return Err(breach);
        }
        records.times = self.event_times(&records)?;
        if records.diffs.iter().all(|&diff| diff == 1) {
            records.diffs.clear();
        }
        Ok(records)
    }

    /// A table has them only if it names their column.
    fn event_times(&self, records: &Records) -> Result<Vec<i64>> {
        if self.schema.options.timestamp.is_none() {
            return Ok(Vec::new());
        }
        let Some(slot) = self.schema.time else { return Ok(Vec::new()) };
        let column = records.batch.column(slot);
        let time = |(row, &diff): (usize, &Diff)| {
            let text = match column.values() {
                Values::Text(texts) if !column.is_null(row) => Some(texts.get(row)),
                _ => None,
            };
            match self.schema.read_time(slot, column.int(row), text) {
                Err(_) if diff <= 0 => Ok(NO_TIME),
                time => time.map_err(|message| Error::new(ErrorKind::Data, message)),
            }
        };
        records.diffs.iter().enumerate().map(time).collect()
    }

    fn end_row(&mut self, diff: Diff, line: u64) {
        self.records.diffs.push(diff);
        self.records.lines.push(line);
    }

    #[inline]
    fn push_text(&mut self, column: usize, text: &[u8]) -> Result<()> {
        self.bytes += text.len();
        let data_type = self.schema.slots[column].built_type();
        let builder = &mut self.columns[column];
        if let Some(value) = usual_value(text, data_type) {
            builder.push(value);
            return Ok(());
        }
        let value = match simdutf8::basic::from_utf8(text) {
            Ok(text) if *data_type == DataType::Varchar => {
                builder.push_text(text);
                return Ok(());
            }
            Ok(text) => {
                self.spelling.read(text, data_type).and_then(|value| self.spelling.fit(value, UNTYPED, data_type))
            }
            Err(_) => Err(Misfit::because("it is not UTF-8")),
        };
        builder.push(value.map_err(|misfit| complaint(&self.schema, column, text, &misfit))?);
        Ok(())
    }
}

/// The spellings that nearly all values have. The others take the long way.
#[inline]
fn usual_value(text: &[u8], data_type: &DataType) -> Option<Value> {
    match *data_type {
        DataType::Null => Some(Value::Null),
        DataType::Int => str::from_utf8(text).ok()?.parse::<i32>().ok().map(Value::from),
        DataType::BigInt => str::from_utf8(text).ok()?.parse().ok().map(Value::Int),
        DataType::Double => strict::double(text).map(Value::Double),
        DataType::Decimal { precision, scale } => {
            let number = Decimal::new(strict::decimal(text, scale)?, scale);
            number.fits(precision).then_some(Value::Decimal(number))
        }
        DataType::Date => strict::date(text).map(Value::Date),
        DataType::Timestamp => strict::timestamp(text).map(Value::Timestamp),
        DataType::TimestampTz => strict::timestamp(text.strip_suffix(b"+00")?).map(Value::TimestampTz),
        _ => None,
    }
}

#[cold]
fn complaint(schema: &SourceSchema, column: usize, text: &[u8], misfit: &Misfit) -> Error {
    let slot = &schema.slots[column];
    let text = excerpt(&String::from_utf8_lossy(text));
    let message = format!("column {}: cannot read {text} as {}{misfit}", slot.name, slot.data_type);
    Error::new(ErrorKind::Data, message).with_hint("declare the column with a wider type; VARCHAR takes any value")
}

fn builders(schema: &SourceSchema) -> Vec<ColumnBuilder> {
    schema.declared().iter().map(|slot| ColumnBuilder::new(slot.built_type())).collect()
}
