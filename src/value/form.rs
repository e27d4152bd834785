//! The forms in which a value can be handed to a user's type, and the search for those that the type takes.
//!
//! Serde does not say what a type expects. `chrono` refuses a `Z` for one of its types and demands it for another, and
//! under `#[serde(flatten)]` not even the kind of value is asked for. So forms are tried until a row is accepted.

use super::time::{MICROS_PER_SECOND, day_of, time_of_day, to_millis};
use super::{DataType, Decimal, Value, rust_time};
use crate::{Error, Result};

/// The most combinations that are tried for the columns of a flattened struct.
const MAX_ATTEMPTS: usize = 20_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// ISO 8601.
    Text(Offset),
    /// The same, with the name of a zone.
    Zoned,
    /// The text of the `time` crate.
    Spaced(Offset),
    Tuple(Offset),
    /// `SystemTime` or `Duration`.
    StdStruct,
    OwnStruct,
    /// A number, or for JSON its text.
    Plain,
}

/// Which timestamps are given one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Offset {
    All,
    Instants,
    None,
}

/// The commonest come first.
const FORMS: [Form; 13] = [
    Form::USUAL,
    Form::Text(Offset::Instants),
    Form::Text(Offset::None),
    Form::Plain,
    Form::Tuple(Offset::Instants),
    Form::Spaced(Offset::Instants),
    Form::StdStruct,
    Form::Zoned,
    Form::Tuple(Offset::All),
    Form::Tuple(Offset::None),
    Form::Spaced(Offset::All),
    Form::Spaced(Offset::None),
    Form::OwnStruct,
];

impl Form {
    pub(super) const USUAL: Self = Self::Text(Offset::All);

    /// A scalar in this form. `None` if that is the value itself, or its usual text.
    pub(super) fn of(self, value: &Value) -> Option<Value> {
        let has_offset =
            |offset| offset == Offset::All || (offset == Offset::Instants && matches!(value, Value::TimestampTz(_)));
        let text = match (self, value) {
            (Self::Tuple(_), Value::Bytes(bytes)) => {
                return Some(Value::Array(bytes.iter().map(|&byte| Value::Int(byte.into())).collect()));
            }
            (Self::Tuple(offset), _) => return rust_time::to_tuple(value, has_offset(offset)),
            (Self::StdStruct, _) => return rust_time::to_std_struct(value),
            (Self::OwnStruct, Value::Interval(interval)) => return Some(rust_time::to_own_struct(*interval)),
            (Self::Plain, Value::Json(text)) => text.clone(),
            (Self::Plain, _) => return plain_number(value),
            (_, Value::Timestamp(time) | Value::TimestampTz(time)) => match self {
                Self::Text(offset) if has_offset(offset) => Value::TimestampTz(*time).to_string(),
                Self::Zoned => format!("{}+00:00[UTC]", Value::Timestamp(*time)),
                Self::Spaced(offset) => {
                    let offset = if has_offset(offset) { " +00:00:00" } else { "" };
                    format!("{} {}{offset}", Value::Date(day_of(*time)), with_fraction(time_of_day(*time)))
                }
                _ => Value::Timestamp(*time).to_string(),
            },
            (Self::Spaced(_), Value::Time(time)) => with_fraction(*time),
            (Self::Spaced(_), Value::Interval(interval)) => seconds(interval.fixed_length()?, 9),
            (Self::Text(Offset::Instants), Value::Interval(interval)) => {
                let sign = if interval.length() < 0 { "-" } else { "" };
                let whole = interval.times(if sign.is_empty() { 1 } else { -1 })?;
                match whole.fixed_length() {
                    Some(length) => format!("{sign}PT{}S", seconds(length, 6)),
                    None => format!("{sign}P{}M{}DT{}S", whole.months(), whole.days(), seconds(whole.micros(), 6)),
                }
            }
            _ => return None,
        };
        Some(Value::Text(text))
    }
}

/// Whether values of this type have more than one form.
fn has_forms(data_type: &DataType) -> bool {
    data_type.is_temporal()
        || data_type.is_json()
        || matches!(data_type, DataType::Interval | DataType::Decimal { .. } | DataType::Bytes)
}

/// A time counts milliseconds. A whole decimal stays one, since it may be too great for an `i64`.
pub(super) fn plain_number(value: &Value) -> Option<Value> {
    match *value {
        Value::Date(days) => Some(Value::Int(days)),
        Value::Time(time) | Value::Timestamp(time) | Value::TimestampTz(time) => Some(Value::Int(to_millis(time))),
        Value::Decimal(decimal) if decimal.trimmed().scale() == 0 => Some(Value::Decimal(decimal.trimmed())),
        Value::Decimal(decimal) => Some(Value::Double(decimal.to_f64())),
        _ => None,
    }
}

fn with_fraction(time: i64) -> String {
    let fraction = if time % MICROS_PER_SECOND == 0 { ".0" } else { "" };
    format!("{}{fraction}", Value::Time(time))
}

fn seconds(micros: i64, places: u8) -> String {
    Decimal::new(i128::from(micros) * Decimal::power_of_ten(places - 6), places).to_string()
}

/// Why a row was not accepted, and at which column. A flattened struct fails only after all have been read.
pub(super) struct Rejection {
    pub(super) error: Error,
    pub(super) column: Option<usize>,
}

type Attempt<'a> = dyn FnMut(&[Form]) -> Result<(), Rejection> + 'a;

/// Changes `forms` until `attempt` succeeds with them.
pub(super) fn search(forms: &mut [Form], types: &[&DataType], attempt: &mut Attempt<'_>) -> Result<()> {
    let mut open: Vec<usize> = (0..types.len()).filter(|&column| types[column].contains(has_forms)).collect();
    let mut outcome = attempt(forms);
    while let Err(Rejection { error, column }) = outcome {
        let Some(column) = column else {
            return if search_together(forms, &open, attempt) { Ok(()) } else { Err(error) };
        };
        let Some(at) = open.iter().position(|&other| other == column) else { return Err(error) };
        open.remove(at);
        let mut outcomes = FORMS.into_iter().map(|form| {
            forms[column] = form;
            attempt(forms)
        });
        let is_past = |outcome: &Result<(), Rejection>| {
            outcome.as_ref().err().is_none_or(|rejection| rejection.column != Some(column))
        };
        outcome = outcomes.find(is_past).ok_or(error)?;
    }
    Ok(())
}

/// Tries one form for all the open columns, then every mix of the first two forms, of the first three, and so on.
fn search_together(forms: &mut [Form], open: &[usize], attempt: &mut Attempt<'_>) -> bool {
    let alike = (0..FORMS.len()).map(|form| vec![form; open.len()]);
    let mixes = (2..=FORMS.len()).flat_map(|base| {
        let digits =
            move |number: usize| (0..open.len() as u32).map(move |place| number / base.saturating_pow(place) % base);
        (0..base.saturating_pow(open.len() as u32)).map(move |number| digits(number).collect::<Vec<_>>())
    });
    alike.chain(mixes).take(MAX_ATTEMPTS).any(|choice| {
        for (&column, form) in open.iter().zip(choice) {
            forms[column] = FORMS[form];
        }
        attempt(forms).is_ok()
    })
}
