//! How each machine's input is laid out in a checkpoint.
//!
//! A machine saves a compacted form of its own input, as pairs of packed rows. Restoring sends those through the
//! machine again in a silent step, on any number of workers, and everything downstream is rebuilt from that.
//!
//! These layouts are part of the stored format. A change to one needs a new fingerprint, and a migration.

use crate::operators::Write;
use crate::operators::join::{Event, Side};
use crate::operators::window::Span;
use crate::value::{Row, RowWriter};

/// A machine's input, as a key and a value.
pub(super) trait SavedInput {
    fn store(self) -> (Row, Row);
    fn load(key: Row, value: Row) -> Self;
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

impl SavedInput for Row {
    fn store(self) -> (Row, Row) {
        (self, Row::EMPTY)
    }

    fn load(key: Row, _: Row) -> Self {
        key
    }
}

impl SavedInput for (Row, Row) {
    fn store(self) -> (Row, Row) {
        self
    }

    fn load(key: Row, value: Row) -> Self {
        (key, value)
    }
}

/// A row of a keyed table.
impl SavedInput for Write<Row, Option<Row>> {
    fn store(self) -> (Row, Row) {
        let Write::Row((key, Some(value))) = self else { unreachable!("only rows are saved") };
        (key, value)
    }

    fn load(key: Row, value: Row) -> Self {
        Write::Row((key, Some(value)))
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

/// A key of a versioned table: whether it has a row, the length of its version, the version, and the row.
impl SavedInput for Write<Row, (Option<Row>, Option<Row>)> {
    fn store(self) -> (Row, Row) {
        let Write::Row((key, (version, value))) = self else { unreachable!("only rows are saved") };
        let is_live = value.is_some();
        let version = version.unwrap_or_default();
        (key, prefixed(&[is_live.into(), version.bytes().len() as i64], &[&version, &value.unwrap_or_default()]))
    }

    fn load(key: Row, stored: Row) -> Self {
        let ([is_live, version_len], rest) = unprefixed(&stored);
        let (version, value) = rest.split_at(version_len as usize);
        let version = (!version.is_empty()).then(|| Row::from_bytes(version));
        Write::Row((key, (version, (is_live != 0).then(|| Row::from_bytes(value)))))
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
