//! How each machine's input is laid out in a checkpoint.
//!
//! A machine saves a compacted form of its own input, as pairs of packed rows. Restoring sends those through the
//! machine again in silent steps, on any number of workers, and everything downstream is rebuilt from that.
//!
//! These layouts are part of the stored format. A change to one needs a new fingerprint, and a migration.

use std::convert::Infallible;

use super::protocol::SavedRows;
use crate::operators::Write;
use crate::operators::join::{Event, Side};
use crate::operators::window::Span;
use crate::plan::physical::{Operator, OperatorKind, TableLayout};
use crate::runtime::Diff;
use crate::value::{Batch, Row, RowReader, RowWriter, Value};

/// A machine's input, as a key and a value.
pub(super) trait SavedInput {
    fn store(self) -> (Row, Row);
    fn load(key: Row, value: Row) -> Self;
}

/// Some of a machine's saved entries: those of a key whose values begin with some bytes.
pub(super) trait SavedSlot {
    fn store(self) -> (Row, Row);
}

impl SavedSlot for Infallible {
    fn store(self) -> (Row, Row) {
        match self {}
    }
}

impl SavedSlot for Row {
    fn store(self) -> (Row, Row) {
        (self, Row::EMPTY)
    }
}

/// A session.
impl SavedSlot for (Row, Span) {
    fn store(self) -> (Row, Row) {
        let (key, span) = self;
        (key, prefixed(&[span.start, span.end], &[]))
    }
}

/// A value that begins with some integers.
fn prefixed(numbers: &[i64], rest: &[&Row]) -> Row {
    let mut writer = RowWriter::default();
    for number in numbers {
        writer.int(*number);
    }
    for row in rest {
        writer.packed(row.bytes());
    }
    writer.finish()
}

/// The integers that a value begins with, and the rest of it.
fn unprefixed<const N: usize>(row: &Row) -> ([i64; N], &[u8]) {
    let mut reader = row.reader();
    let numbers = std::array::from_fn(|_| reader.int().unwrap_or_default());
    (numbers, reader.rest())
}

impl SavedInput for (Row, Row) {
    fn store(self) -> (Row, Row) {
        self
    }

    fn load(key: Row, value: Row) -> Self {
        (key, value)
    }
}

/// A row of a table with no key.
impl SavedInput for Write<Row, Option<Box<str>>> {
    fn store(self) -> (Row, Row) {
        let Write::Row((row, _)) = self else { unreachable!("only rows are saved") };
        (row, Row::EMPTY)
    }

    fn load(row: Row, _: Row) -> Self {
        Write::Row((row, None))
    }
}

/// What a keyed table has for a key. With no versions, that is stored as just the value.
#[derive(Clone, Copy, Default)]
pub(super) struct StoredRow<'a> {
    pub(super) version: Option<&'a [u8]>,
    /// `None` if the key has been deleted.
    pub(super) value: Option<&'a [u8]>,
}

impl<'a> StoredRow<'a> {
    #[inline(always)]
    pub(super) fn read(stored: &'a [u8], has_versions: bool) -> Self {
        if !has_versions {
            return Self { version: None, value: Some(stored) };
        }
        let mut reader = RowReader::new(stored);
        let is_live = reader.int() != Some(0);
        let version_len = reader.int().unwrap_or_default() as usize;
        let (version, value) = reader.rest().split_at(version_len);
        Self { version: (!version.is_empty()).then_some(version), value: is_live.then_some(value) }
    }

    /// As a table with versions stores it: whether there is a value, the length of the version, and then both.
    pub(super) fn with_version(self, writer: &mut RowWriter) -> &[u8] {
        writer.clear();
        writer.int(self.value.is_some().into());
        writer.int(self.version.unwrap_or_default().len() as i64);
        writer.packed(self.version.unwrap_or_default());
        writer.packed(self.value.unwrap_or_default());
        writer.written()
    }
}

/// A row of a top-N: the length of its sort key, the sort key, and the row.
impl SavedInput for (Row, (Row, Row)) {
    fn store(self) -> (Row, Row) {
        let (key, (sort_key, row)) = self;
        (key, prefixed(&[sort_key.bytes().len() as i64], &[&sort_key, &row]))
    }

    fn load(key: Row, stored: Row) -> Self {
        let ([len], rest) = unprefixed(&stored);
        let (sort_key, row) = rest.split_at(len as usize);
        (key, (Row::from_bytes(sort_key), Row::from_bytes(row)))
    }
}

/// A session: its start, its end, and its aggregates.
impl SavedInput for (Row, (Span, Row)) {
    fn store(self) -> (Row, Row) {
        let (key, (span, state)) = self;
        (key, prefixed(&[span.start, span.end], &[&state]))
    }

    fn load(key: Row, stored: Row) -> Self {
        let ([start, end], state) = unprefixed(&stored);
        (key, (Span { start, end }, Row::from_bytes(state)))
    }
}

/// An event of an interval join: its time, whether it is of the right side, whether it has a match, and its row.
impl SavedInput for (Row, Event<Row, Row>) {
    fn store(self) -> (Row, Row) {
        let (key, Event { time, side, is_matched }) = self;
        let (Side::Left(row) | Side::Right(row)) = &side;
        (key, prefixed(&[time, matches!(side, Side::Right(_)).into(), is_matched.into()], &[row]))
    }

    fn load(key: Row, stored: Row) -> Self {
        let ([time, is_right, is_matched], row) = unprefixed(&stored);
        let row = Row::from_bytes(row);
        let side = if is_right != 0 { Side::Right(row) } else { Side::Left(row) };
        (key, Event { time, side, is_matched: is_matched != 0 })
    }
}

/// A source table's state, for a plan of it with other columns. `convert` is given its rows, and makes the new ones.
///
/// Also gives those of them that are not deleted.
pub(crate) fn convert_table(
    entries: &[((Row, Row), Diff)],
    old: &Operator,
    new: &Operator,
    convert: &dyn Fn(&Batch) -> Batch,
) -> (SavedRows, Batch) {
    let (Some((old_layout, old_version)), Some((new_layout, new_version))) = (layout_of(old), layout_of(new)) else {
        unreachable!("only a source table is converted")
    };
    let types = old.types();
    let mut rows = Vec::with_capacity(entries.len());
    let mut is_live = Vec::with_capacity(entries.len());
    for ((key, stored), _) in entries {
        let StoredRow { version, value } = StoredRow::read(stored.bytes(), old_version.is_some());
        let mut row = vec![Value::Null; types.len()];
        let parts =
            [(Some(key.bytes()), &old_layout.key[..]), (value, &old_layout.value), (version, old_version.as_slice())];
        for (packed, columns) in parts {
            let values = packed
                .into_iter()
                .flat_map(|packed| RowReader::new(packed).values(columns.iter().map(|&at| &types[at])));
            for (&at, value) in columns.iter().zip(values) {
                row[at] = value;
            }
        }
        rows.push(row);
        is_live.push(value.is_some());
    }

    let converted = convert(&Batch::from_values(&types, &rows));
    let packed = |columns: &[usize]| converted.select(columns.iter().copied()).pack();
    let parts = packed(&new_layout.key).into_iter().zip(packed(&new_layout.value)).zip(packed(new_version.as_slice()));
    let mut saved = Vec::with_capacity(entries.len());
    let mut writer = RowWriter::default();
    for (row, ((key, value), version)) in parts.enumerate() {
        let entry = match new_version {
            Some(column) => {
                let version = (!converted.column(column).is_null(row)).then(|| version.bytes());
                let stored = StoredRow { version, value: is_live[row].then(|| value.bytes()) };
                (key, Row::from_bytes(stored.with_version(&mut writer)))
            }
            None => (key, value),
        };
        saved.push((entry, entries[row].1));
    }
    let live_rows: Vec<u32> = (0..entries.len() as u32).filter(|&row| is_live[row as usize]).collect();
    (saved, converted.take(&live_rows))
}

/// With the column of its version.
pub(super) fn layout_of(table: &Operator) -> Option<(&TableLayout, Option<usize>)> {
    match &table.kind {
        OperatorKind::Upsert { layout, version } => Some((layout, *version)),
        OperatorKind::CountCopies { layout } => Some((layout, None)),
        _ => None,
    }
}
