//! Dates, times and timestamps, under a source's formats. [`Moment`] has the grammar.

use jiff::tz::TimeZone;

use super::digits::Digits;
use super::moment::{Moment, parse_time};
use super::{Spelling, TimeFormat, strict};
use crate::value::time::{DATES, MILLIS_PER_DAY, NANOS_PER_MILLI, day_of, days_since_epoch, time_of_day};
use crate::value::{DataType, Dialect, Misfit, Value};

/// The option that gives the pattern of a type, and the end of such a pattern, for messages.
struct FormatOption {
    name: &'static str,
    clock: &'static str,
}

const DATE_FORMAT: FormatOption = FormatOption { name: "DATE_FORMAT", clock: "" };
const TIMESTAMP_FORMAT: FormatOption = FormatOption { name: "TIMESTAMP_FORMAT", clock: " HH:mm:ss" };

impl TimeFormat {
    /// The timestamp that `text` is in this format.
    pub(crate) fn read(&self, text: &str) -> Result<i64, Misfit> {
        /// A count may have a fraction, of which this many places are read.
        const PLACES: u8 = 6;
        match *self {
            Self::Pattern(ref pattern) => pattern.parse_timestamp(text, &TimeZone::UTC).map_err(Misfit::because),
            Self::Epoch(nanos_per_unit) => {
                let count = Digits::parse(text)?.at_scale(PLACES)?.units;
                let scaled_nanos = count.checked_mul(nanos_per_unit.into()).ok_or_else(Misfit::out_of_range)?;
                let millis = scaled_nanos.div_euclid(10_i128.pow(PLACES.into()) * i128::from(NANOS_PER_MILLI));
                millis.try_into().map_err(|_| Misfit::out_of_range())
            }
        }
    }
}

impl Spelling {
    pub(crate) fn read_timestamp(&self, text: &str) -> Result<i64, Misfit> {
        let Some(format) = &self.timestamp_format else {
            if self.dialect.is_lenient()
                && let Some(millis) = whole_number(text)
            {
                return Ok(millis);
            }
            return self.read_moment(text, &TIMESTAMP_FORMAT, Moment::timestamp);
        };
        // The format may be meant for another column, so plain spellings stay readable.
        format.read(text).or_else(|misfit| match whole_number(text) {
            Some(millis) if self.dialect == Dialect::Topic => Ok(millis),
            _ => Moment::parse(text, self.dialect).and_then(|moment| moment.timestamp(None)).ok_or(misfit),
        })
    }

    pub(super) fn read_date(&self, text: &str) -> Result<i64, Misfit> {
        if !self.dialect.is_lenient() {
            // A cast drops a time of day.
            return self.read_moment(text, &DATE_FORMAT, Moment::day);
        }
        if let Some(format) = &self.date_format {
            return format.read(text).map(day_of).or_else(|misfit| strict::date(text.as_bytes()).ok_or(misfit));
        }
        if let Some(format @ TimeFormat::Pattern(_)) = &self.timestamp_format
            && let Ok(timestamp) = format.read(text)
        {
            return Ok(day_of(timestamp));
        }
        match text.parse::<i64>() {
            Ok(days) if self.dialect == Dialect::Topic && i32::try_from(days).is_ok() => Ok(days),
            Ok(number) => compact_date(number, text.len()).ok_or_else(number_is_no_date),
            Err(_) => whole_day(self.read_moment(text, &DATE_FORMAT, Moment::timestamp)?),
        }
    }

    pub(super) fn read_time(&self, text: &str) -> Result<i64, Misfit> {
        match text.parse() {
            Ok(millis @ 0..MILLIS_PER_DAY) if self.dialect == Dialect::Topic => Ok(millis),
            _ => parse_time(text, self.dialect).ok_or_else(Misfit::default),
        }
    }

    /// A date, time or timestamp from a number, in a format that tells numbers from text. Unless the same digits
    /// would mean something else as text, they are a count of days or milliseconds.
    pub(in crate::value) fn read_count(&self, digits: &str, data_type: &DataType) -> Result<Value, Misfit> {
        let misfit = match self.read(digits, data_type) {
            Err(misfit) if self.dialect != Dialect::Topic => misfit,
            outcome => return outcome,
        };
        match (data_type, digits.parse::<i64>()) {
            (DataType::Time, Ok(millis @ 0..MILLIS_PER_DAY)) => Ok(Value::Time(millis)),
            (DataType::Timestamp, _) => whole_number(digits).map(Value::Timestamp).ok_or(misfit),
            (DataType::Date, Ok(days)) if self.date_format.is_none() => count_of_days(days),
            _ => Err(misfit),
        }
    }

    /// What `pick` takes from the moment in `text`, given the order of day and month.
    fn read_moment(
        &self,
        text: &str,
        FormatOption { name, clock }: &FormatOption,
        pick: impl FnOnce(&Moment, Option<bool>) -> Option<i64>,
    ) -> Result<i64, Misfit> {
        let Some(moment) = Moment::parse(text, self.dialect) else {
            let cure = format!("give its pattern, as in WITH ({name}='dd MMM yyyy{clock}')");
            return Err(Misfit::default().with_cure(cure));
        };
        if !moment.exists() {
            return Err(Misfit::because("the calendar has no such day"));
        }
        pick(&moment, self.day_first).ok_or_else(|| {
            Misfit::because("the day or the month may come first")
                .with_cure(format!("add WITH ({name}='d/M/yyyy{clock}') or ({name}='M/d/yyyy{clock}')"))
        })
    }
}

/// The date of a timestamp, if nothing is lost.
pub(in crate::value) fn whole_day(timestamp: i64) -> Result<i64, Misfit> {
    if time_of_day(timestamp) != 0 {
        return Err(Misfit::because("it has a time of day").with_cure("declare a TIMESTAMP"));
    }
    Ok(day_of(timestamp))
}

fn whole_number(text: &str) -> Option<i64> {
    Digits::parse(text).ok()?.to_integer().ok()
}

/// The day that `20240304` stands for.
fn compact_date(number: i64, digits: usize) -> Option<i64> {
    if digits != "yyyyMMdd".len() {
        return None;
    }
    days_since_epoch(number / 10_000, number / 100 % 100, number % 100)
}

fn count_of_days(days: i64) -> Result<Value, Misfit> {
    // Further from 1970 than any date with a four-digit year, a count must be in some other unit.
    if days.unsigned_abs() > DATES.start().unsigned_abs() {
        let misfit = Misfit::because("it is too great for a count of days");
        return Err(misfit.with_cure("see WITH (DATE_FORMAT='epoch_millis')"));
    }
    Ok(Value::Date(days))
}

fn number_is_no_date() -> Misfit {
    Misfit::default().with_cure(
        "for days since 1970, add WITH (DATE_FORMAT='epoch_days'); \
         a spreadsheet's serial numbers must be saved as dates",
    )
}
