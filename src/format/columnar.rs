//! Records from columns that have types of their own, as those of Arrow, Parquet and Avro do.

use std::ops::Range;

use arrow_array::Array;

use crate::format::draft::{Draft, Fault, stand_in};
use crate::format::schema::SourceSchema;
use crate::value::arrow::{dropped_nanos, drops_nanos, from_array};
use crate::value::time::{MICROS_PER_DAY, MICROS_PER_MILLI, MILLIS_PER_DAY, from_millis};
use crate::value::write::time::with_nanos;
use crate::value::{Column, DataType, Decimal, Notation, UNTYPED, Value, Values, distinct_names, to_text};
use crate::{Error, ErrorKind};

/// Which of a file's columns, given by their names, fills each slot.
pub(super) fn columns_of_slots(
    schema: &SourceSchema,
    names: impl Iterator<Item = String>,
) -> crate::Result<Vec<Option<usize>>> {
    let mut names: Vec<String> = names.collect();
    if schema.spelling().inferred {
        names = distinct_names(names);
    }
    let unclear = |message| Error::new(ErrorKind::Data, message);
    let columns = schema.match_members(names.iter().zip(0..)).map_err(unclear)?;
    for &column in columns.iter().flatten() {
        if names[..column].contains(&names[column]) {
            return Err(unclear(format!("the input has the column {} twice", names[column]))
                .with_hint("declare no columns, and the second gets a number after its name"));
        }
    }
    Ok(columns)
}

/// Whether a file's column of the type `from` must be looked at. Where nothing keeps the values, the file's own type
/// may vouch for them.
#[cfg(any(feature = "avro", feature = "parquet"))]
pub(super) fn must_read(from: &DataType, slot: &super::schema::Slot) -> bool {
    slot.built || !always_fits(from, &slot.data_type)
}

/// An array of the type `from` as a column for a slot. Times with finer digits than a column holds become text, so
/// that they are kept, dropped with a warning or refused, just as in a text file.
pub(super) fn column_for(
    schema: &SourceSchema,
    slot: usize,
    array: &dyn Array,
    from: &DataType,
) -> Result<Column, String> {
    let column = from_array(array, from)?;
    let to = &schema.slots[slot].data_type;
    if (to.has_clock() || *to == DataType::Varchar)
        && let Some(dropped) = dropped_nanos(array)
    {
        let text =
            |(row, nanos)| if column.is_null(row) { Value::Null } else { with_nanos(&column.get(row), nanos).into() };
        return Ok(Column::from_values(&DataType::Varchar, dropped.into_iter().enumerate().map(text)));
    }
    if from.is_nested() && drops_nanos(array) {
        _ = schema.spelling().note_finer_digits(true);
    }
    Ok(column)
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
    if *from == DataType::Null || (from == to && always_fits(from, to)) {
        return Some(column.clone());
    }
    let retyped = |values| Some(Column::new(to.clone(), values, column.nulls().to_vec()));
    let fits = match (column.values(), to) {
        _ if always_fits(from, to) => true,
        (Values::Int(values), DataType::Double) if from.is_integer() => {
            return retyped(Values::Double(values.iter().map(|&n| n as f64).collect()));
        }
        (Values::Int(values), DataType::Int) => !from.has_clock() && values.iter().all(|&n| i32::try_from(n).is_ok()),
        (Values::Int(values), DataType::Time) if from.is_integer() => {
            let micros =
                values.iter().map(|millis| (0..MILLIS_PER_DAY).contains(millis).then(|| millis * MICROS_PER_MILLI));
            return retyped(Values::Int(micros.collect::<Option<_>>()?));
        }
        (Values::Int(values), DataType::Time) => {
            from == to && values.iter().all(|time| (0..MICROS_PER_DAY).contains(time))
        }
        (Values::Int(values), _)
            if from.is_integer() && to.is_timestamp() && schema.spelling().timestamp_format.is_none() =>
        {
            return retyped(Values::Int(values.iter().map(|&millis| from_millis(millis)).collect::<Option<_>>()?));
        }
        (Values::Decimal(units), DataType::BigInt) if from.scale() == 0 => {
            return retyped(Values::Int(units.iter().map(|&n| i64::try_from(n).ok()).collect::<Option<_>>()?));
        }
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
    let spelling = schema.spelling_of(slot);
    // A file's type does not vouch for a time being within the day.
    let trusted = if *from == DataType::Time { UNTYPED } else { from };
    let fit = |row| {
        spelling.fit(column.get(row), trusted, to).unwrap_or_else(|misfit| {
            let found = to_text(&column.get(row), from, Notation::File);
            stand_in(schema, slot, row, &found, &misfit, faults)
        })
    };
    Column::from_values(to, (0..column.len()).map(fit))
}

/// Whether every value of one type is, as it is stored, a value of the other.
fn always_fits(from: &DataType, to: &DataType) -> bool {
    use DataType::{BigInt, Date, Decimal, Int, Time, Timestamp, TimestampTz};
    match (from, to) {
        (Int | Date, BigInt) | (Timestamp | TimestampTz, Timestamp | TimestampTz) => true,
        (Time, Time) => false,
        (Decimal { precision: has, scale }, Decimal { precision: holds, scale: same }) => has <= holds && scale == same,
        _ => from == to,
    }
}
