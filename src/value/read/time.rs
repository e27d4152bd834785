//! Dates, times and timestamps, under a source's formats. [`Moment`] has the grammar.

use super::digits::Digits;
use super::hints::{advice, epoch_unit_for, patterns_for};
use super::moment::{Clock, Moment};
use super::{Spelling, TimeFormat, strict};
use crate::value::time::{
    DATES, INFINITY, MICROS_PER_MILLI, MILLIS_PER_DAY, MINUS_INFINITY, NANOS_PER_MICRO, Repeated, day_of,
    days_since_epoch, from_millis, is_in_calendar, is_infinite, narrow_date, time_of_day,
};
use crate::value::{DataType, Misfit, Notation, Value};

const DATE_FORMAT: &str = "DATE_FORMAT";
const TIMESTAMP_FORMAT: &str = "TIMESTAMP_FORMAT";

impl TimeFormat {
    /// The timestamp that `text` is in this format.
    pub(crate) fn read(&self, text: &str) -> Result<i64, Misfit> {
        self.read_with_loss(text).map(|(time, _)| time)
    }

    /// Also tells whether digits finer than a microsecond were dropped.
    fn read_with_loss(&self, text: &str) -> Result<(i64, bool), Misfit> {
        /// A count may have a fraction, of which this many places are read.
        const PLACES: u8 = 9;
        match *self {
            Self::Pattern(ref pattern) => pattern.parse_with_loss(text).map_err(Misfit::because),
            Self::Epoch(nanos_per_unit) => {
                let count = Digits::parse(text)?.at_scale(PLACES)?.units;
                let scaled_nanos = count.checked_mul(nanos_per_unit.into()).ok_or_else(Misfit::out_of_range)?;
                let scaled_micro = 10_i128.pow(PLACES.into()) * i128::from(NANOS_PER_MICRO);
                let micros = scaled_nanos.div_euclid(scaled_micro).try_into().map_err(|_| Misfit::out_of_range())?;
                Ok((micros, scaled_nanos % scaled_micro != 0))
            }
        }
    }
}

impl Spelling {
    /// Reads a `TIMESTAMP` or a `TIMESTAMPTZ`.
    pub(crate) fn read_timestamp(&self, text: &str, data_type: &DataType) -> Result<i64, Misfit> {
        if let Some(special) = self.special_time(text) {
            return Ok(special);
        }
        let Some(format) = &self.timestamp_format else {
            if self.notation.is_lenient()
                && let Some(millis) = whole_number(text)
            {
                return timestamp_of_millis(millis);
            }
            return self
                .read_moment(text, TIMESTAMP_FORMAT, |moment, order| self.timestamp_of(moment, order, data_type));
        };
        // The format may be meant for another column, so plain spellings stay readable.
        match (format.read_with_loss(text), whole_number(text)) {
            (Ok((time, is_finer)), _) => self.note_finer_digits(is_finer).map(|()| time),
            (Err(_), Some(millis)) if self.notation == Notation::Topic => timestamp_of_millis(millis),
            (Err(misfit), _) => {
                let Some(moment) = Moment::parse(text, self.notation) else { return Err(misfit) };
                self.note_finer_digits(moment.is_finer())?;
                self.timestamp_of(&moment, None, data_type).ok_or(misfit)
            }
        }
    }

    fn timestamp_of(&self, moment: &Moment, day_first: Option<bool>, data_type: &DataType) -> Option<i64> {
        match (self.notation.is_like_postgres(), data_type) {
            (true, DataType::Timestamp) => moment.local(day_first),
            (true, _) => moment.instant(day_first, self.zone.as_ref(), Repeated::Second),
            (false, _) => moment.instant(day_first, None, Repeated::First),
        }
    }

    /// The timestamp that a word stands for.
    fn special_time(&self, text: &str) -> Option<i64> {
        if text.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        match text.to_ascii_lowercase().as_str() {
            "infinity" | "+infinity" => Some(INFINITY),
            "-infinity" => Some(MINUS_INFINITY),
            "epoch" if self.notation.is_like_postgres() => Some(0),
            _ => None,
        }
    }

    pub(super) fn read_date(&self, text: &str) -> Result<i64, Misfit> {
        if let Some(special) = self.special_time(text) {
            return Ok(day_of(special));
        }
        if !self.notation.is_lenient() {
            // A cast drops a time of day.
            return self.read_moment(text, DATE_FORMAT, Moment::day);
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
            Ok(days) if self.notation == Notation::Topic && narrow_date(days).is_some() => Ok(days),
            Ok(number) => compact_date(number, text.len()).ok_or_else(|| number_is_no_date(text)),
            Err(_) => whole_day(
                self.read_moment(text, DATE_FORMAT, |moment, order| moment.instant(order, None, Repeated::First))?,
            ),
        }
    }

    pub(super) fn read_time(&self, text: &str) -> Result<i64, Misfit> {
        if self.notation == Notation::Topic
            && let Ok(millis @ 0..MILLIS_PER_DAY) = text.parse()
        {
            return Ok(millis * MICROS_PER_MILLI);
        }
        let clock = Clock::parse(text, self.notation).ok_or_else(Misfit::default)?;
        self.note_finer_digits(clock.is_finer)?;
        Ok(clock.micros)
    }

    /// A date, time or timestamp from a number, in a format that tells numbers from text. Unless the same digits
    /// would mean something else as text, they are a count of days or milliseconds.
    pub(in crate::value) fn read_count(&self, digits: &str, data_type: &DataType) -> Result<Value, Misfit> {
        // A count that its own unit refuses is not tried in another.
        let is_refused_count = data_type.is_timestamp() && matches!(self.timestamp_format, Some(TimeFormat::Epoch(_)));
        let misfit = match self.read(digits, data_type) {
            Err(misfit) if self.notation != Notation::Topic && !is_refused_count => misfit,
            outcome => return outcome,
        };
        match (data_type, digits.parse::<i64>()) {
            (DataType::Time, Ok(millis @ 0..MILLIS_PER_DAY)) => Ok(Value::Time(millis * MICROS_PER_MILLI)),
            (DataType::Timestamp | DataType::TimestampTz, _) => {
                Ok(Value::from_i64(timestamp_of_millis(whole_number(digits).ok_or(misfit)?)?, data_type))
            }
            (DataType::Date, Ok(days)) if self.date_format.is_none() => count_of_days(days),
            _ => Err(misfit),
        }
    }

    /// What `pick` takes from the moment in `text`, given the order of day and month.
    fn read_moment(
        &self,
        text: &str,
        option: &str,
        pick: impl FnOnce(&Moment, Option<bool>) -> Option<i64>,
    ) -> Result<i64, Misfit> {
        let with_cure = |misfit: Misfit| match self.notation {
            Notation::File | Notation::Topic => misfit.with_cure(
                advice(option, &patterns_for(text)).unwrap_or_else(|| format!("the option {option} gives its pattern")),
            ),
            _ => misfit,
        };
        let moment = Moment::parse(text, self.notation).ok_or_else(|| with_cure(Misfit::default()))?;
        if !moment.exists() {
            return Err(Misfit::because("the calendar has no such day"));
        }
        self.note_finer_digits(moment.is_finer())?;
        pick(&moment, self.day_first).ok_or_else(|| with_cure(Misfit::because("the day or the month may come first")))
    }
}

/// The date of a timestamp, if nothing is lost.
pub(in crate::value) fn whole_day(timestamp: i64) -> Result<i64, Misfit> {
    if time_of_day(timestamp) != 0 && !is_infinite(timestamp) {
        return Err(Misfit::because("it has a time of day").with_cure("declare a TIMESTAMP"));
    }
    Ok(day_of(timestamp))
}

/// A bare number in a timestamp's place counts milliseconds.
pub(in crate::value) fn timestamp_of_millis(millis: i64) -> Result<i64, Misfit> {
    // A count in a finer unit would pass for a time after the year 9999.
    let is_sensible = |&micros: &i64| is_infinite(micros) || is_in_calendar(micros);
    from_millis(millis).filter(is_sensible).ok_or_else(|| too_great(millis, "milliseconds", TIMESTAMP_FORMAT))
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
        return Err(too_great(days, "days", DATE_FORMAT));
    }
    Ok(Value::Date(days))
}

fn too_great(count: i64, unit: &str, option: &str) -> Misfit {
    let cure = advice(option, epoch_unit_for(&count.to_string()).as_slice());
    Misfit::because(format!("it is too great for a count of {unit}")).with_advice(cure)
}

fn number_is_no_date(number: &str) -> Misfit {
    if let Some(cure) = advice(DATE_FORMAT, &patterns_for(number)) {
        return Misfit::default().with_cure(cure);
    }
    match advice(DATE_FORMAT, epoch_unit_for(number).as_slice()) {
        Some(cure) => Misfit::default().with_cure(format!(
            "if it counts from 1970, {cure}; a spreadsheet's serial numbers must be saved as dates"
        )),
        None => Misfit::default(),
    }
}
