//! Records from columns that have types of their own, as those of Parquet and Avro files do.

use std::ops::Range;

use crate::format::draft::{Draft, Fault, stand_in};
use crate::format::schema::{Slot, SourceSchema};
use crate::value::time::MILLIS_PER_DAY;
use crate::value::{Column, DataType, Decimal, Dialect, Values, to_text};

/// Whether a file's column of the type `from` must be looked at. Where nothing keeps the values, the file's own type
/// may vouch for them.
pub(super) fn must_read(from: &DataType, slot: &Slot) -> bool {
    slot.built || !always_fits(from, &slot.data_type)
}

/// A draft of the records that follow the first `numbers.start`. `found` has a column for each slot.
pub(super) fn draft(schema: &SourceSchema, found: &[Column], numbers: Range<u64>) -> Draft {
    let mut draft = Draft { lines: (numbers.start + 1..numbers.end + 1).collect(), ..Draft::default() };
    for (slot, column) in found.iter().enumerate() {
        let fitted = match fit_whole(schema, &schema.slots[slot].data_type, column) {
            Some(fitted) => fitted,
            None => fit_each(schema, slot, column, &mut draft.faults),
        };
        draft.columns.push(if schema.slots[slot].built { fitted } else { Column::unread(column.len()) });
    }
    draft
}

/// The column in the type `to`, if that takes no look at single values beyond a check of their range.
fn fit_whole(schema: &SourceSchema, to: &DataType, column: &Column) -> Option<Column> {
    let from = column.data_type();
    if from == to || *from == DataType::Null {
        return Some(column.clone());
    }
    let retyped = |values| Some(Column::new(to.clone(), values, column.nulls().to_vec()));
    let fits = match (column.values(), to) {
        _ if always_fits(from, to) => true,
        (Values::Int(values), DataType::Double) if from.is_integer() => {
            return retyped(Values::Double(values.iter().map(|&n| n as f64).collect()));
        }
        (Values::Int(values), DataType::Int) => values.iter().all(|&n| i32::try_from(n).is_ok()),
        (Values::Int(values), DataType::Time) => {
            from.is_integer() && values.iter().all(|millis| (0..MILLIS_PER_DAY).contains(millis))
        }
        (Values::Int(_), DataType::Timestamp) => from.is_integer() && schema.spelling().timestamp_format.is_none(),
        (Values::Decimal(values), DataType::Decimal { precision, scale }) => {
            from.scale() == *scale && values.iter().all(|&units| Decimal::new(units, *scale).fits(*precision))
        }
        _ => false,
    };
    if fits { retyped(column.values().clone()) } else { None }
}

/// The column in its slot's type, with NULL and a fault for each value that does not fit.
fn fit_each(schema: &SourceSchema, slot: usize, column: &Column, faults: &mut Vec<Fault>) -> Column {
    let from = column.data_type();
    let to = &schema.slots[slot].data_type;
    let fit = |row| {
        schema.spelling().fit(column.get(row), from, to).unwrap_or_else(|misfit| {
            let found = to_text(&column.get(row), from, Dialect::File);
            stand_in(schema, slot, row, &found, &misfit, faults)
        })
    };
    Column::from_values(to, (0..column.len()).map(fit))
}

/// Whether every value of one type is, as it is stored, a value of the other.
fn always_fits(from: &DataType, to: &DataType) -> bool {
    use DataType::{BigInt, Date, Decimal, Int, Time, Timestamp};
    match (from, to) {
        (Int | Date | Time | Timestamp, BigInt) => true,
        (Decimal { precision: has, scale }, Decimal { precision: holds, scale: same }) => has <= holds && scale == same,
        _ => from == to,
    }
}
