//! The grammar of dates and times.
//!
//! Each notation tries the fast path for ISO 8601 in [`strict`], then `jiff` for the rest of that standard, and last
//! the [`Scanner`], for what is not ISO 8601.

use jiff::civil;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;

use super::scanner::Scanner;
use super::strict;
use crate::value::time::{
    MICROS_PER_DAY, MICROS_PER_SECOND, NANOS_PER_MICRO, Repeated, clock_micros, day_of, days_since_epoch, midnight_of,
    time_of_day, time_zone, to_instant,
};
use crate::value::{DataType, Notation};

/// A date, perhaps with a time of day.
pub(super) struct Moment {
    pub(super) date: WrittenDate,
    pub(super) clock: Option<Clock>,
}

/// A time of day as it was written.
#[derive(Default)]
pub(super) struct Clock {
    pub(super) micros: i64,
    /// Whether it had digits finer than a microsecond.
    pub(super) is_finer: bool,
    pub(super) zone: Option<TimeZone>,
}

/// The day that a date is under each order of day and month. The two are the same if its spelling leaves no doubt.
#[derive(Clone, Copy)]
pub(super) struct WrittenDate {
    pub(super) day_first: Option<i64>,
    pub(super) month_first: Option<i64>,
}

impl WrittenDate {
    pub(super) fn certain(days: Option<i64>) -> Self {
        Self { day_first: days, month_first: days }
    }
}

impl Moment {
    pub(super) fn parse(text: &str, notation: Notation) -> Option<Self> {
        if let Some(days) = strict::date(text.as_bytes()) {
            return Some(Self { date: WrittenDate::certain(Some(days)), clock: None });
        }
        if let Some(timestamp) = strict::timestamp(text.as_bytes()) {
            let zone = if text.ends_with('Z') { Some(TimeZone::UTC) } else { None };
            let clock = Clock { micros: time_of_day(timestamp), is_finer: false, zone };
            return Some(Self { date: WrittenDate::certain(Some(day_of(timestamp))), clock: Some(clock) });
        }
        if (notation.is_like_postgres() || has_common_iso_shape(text))
            && let Some(moment) = Self::parse_iso(text)
        {
            return Some(moment);
        }
        match notation {
            Notation::Ksql => Scanner::new(text).partial_timestamp(),
            Notation::Standard | Notation::Postgres => Scanner::new(text).postgres_timestamp(),
            Notation::File | Notation::Topic => Scanner::new(text).written_timestamp(),
        }
    }

    fn parse_iso(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let date = pieces.date();
        let days = days_since_epoch(date.year().into(), date.month().into(), date.day().into());
        let zone = match (pieces.to_numeric_offset(), text.split_once('[')) {
            // `jiff` allows offsets of more than a day.
            (Some(offset), _) if i64::from(offset.seconds()).abs() * MICROS_PER_SECOND >= MICROS_PER_DAY => {
                return None;
            }
            (Some(offset), _) => Some(TimeZone::fixed(offset)),
            (None, Some((_, name))) => Some(time_zone(name.strip_suffix(']')?).ok()?),
            (None, None) => None,
        };
        let clock = pieces.time().map(|time| Clock { zone, ..Clock::of(time) });
        Some(Self { date: WrittenDate::certain(days), clock })
    }

    /// Whether the calendar has the day, under either order of day and month.
    pub(super) fn exists(&self) -> bool {
        self.date.day_first.is_some() || self.date.month_first.is_some()
    }

    /// The day as it is written. `None` if there is none, or if `day_first` is unknown and matters.
    pub(super) fn day(&self, day_first: Option<bool>) -> Option<i64> {
        match (day_first, self.date.day_first, self.date.month_first) {
            (Some(true), days, _) | (Some(false), _, days) => days,
            (None, Some(one), Some(other)) if one != other => None,
            (None, one, other) => one.or(other),
        }
    }

    /// The date and the time as they are written, whatever the zone.
    pub(super) fn local(&self, day_first: Option<bool>) -> Option<i64> {
        Some(midnight_of(self.day(day_first)?) + self.clock.as_ref().map_or(0, |clock| clock.micros))
    }

    /// The instant, which is in the `usual` zone, or else in UTC, if no zone is written.
    pub(super) fn instant(&self, day_first: Option<bool>, usual: Option<&TimeZone>, repeated: Repeated) -> Option<i64> {
        let local = self.local(day_first)?;
        match self.clock.as_ref().and_then(|clock| clock.zone.as_ref()).or(usual) {
            Some(zone) => to_instant(local, zone, repeated).ok(),
            None => Some(local),
        }
    }

    pub(super) fn is_finer(&self) -> bool {
        self.clock.as_ref().is_some_and(|clock| clock.is_finer)
    }
}

impl Clock {
    /// A time of day by itself. In a file an offset is subtracted, and the result wraps at midnight.
    pub(super) fn parse(text: &str, notation: Notation) -> Option<Self> {
        if let Some(micros) = strict::time(text.as_bytes()) {
            return Some(Self { micros, ..Self::default() });
        }
        if notation == Notation::Ksql {
            return Scanner::new(text).partial_time();
        }
        if notation.is_like_postgres() {
            let clock = text.parse().ok().map(Self::of).or_else(|| Scanner::new(text).written_clock());
            return clock
                .or_else(|| Moment::parse(text, notation)?.clock)
                .filter(|clock| clock.micros < MICROS_PER_DAY);
        }
        let clock = Scanner::new(text).written_clock().filter(|clock| clock.micros < MICROS_PER_DAY)?;
        let offset = clock.zone.as_ref().unwrap_or(&TimeZone::UTC).to_fixed_offset().ok()?;
        Some(Self { micros: time_of_day(clock.micros - i64::from(offset.seconds()) * MICROS_PER_SECOND), ..clock })
    }

    fn of(time: civil::Time) -> Self {
        let nanos = i64::from(time.subsec_nanosecond());
        let whole_seconds = clock_micros(time.hour().into(), time.minute().into(), time.second().into());
        Self { micros: whole_seconds + nanos / NANOS_PER_MICRO, is_finer: nanos % NANOS_PER_MICRO != 0, zone: None }
    }
}

/// The type that a date has, by whether it has a time of day and an offset. `None` if the text is no date.
pub(crate) fn type_of_date(text: &str, notation: Notation) -> Option<DataType> {
    Some(match Moment::parse(text, notation).filter(Moment::exists)?.clock {
        None => DataType::Date,
        Some(Clock { zone: None, .. }) => DataType::Timestamp,
        Some(_) => DataType::TimestampTz,
    })
}

/// Whether the day comes before the month, if a date in a file can be read in only one way.
pub(crate) fn shows_day_first(text: &str) -> Option<bool> {
    match Moment::parse(text, Notation::File)?.date {
        WrittenDate { day_first: Some(_), month_first: None } => Some(true),
        WrittenDate { day_first: None, month_first: Some(_) } => Some(false),
        _ => None,
    }
}

/// Whether the text starts like `2024-03-04T13:` and has no leap second, or has a year with a sign.
///
/// ISO 8601 has terser forms, such as `20240304T13`, but only PostgreSQL takes those for times.
fn has_common_iso_shape(text: &str) -> bool {
    match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _, _, _, _, b':', rest @ ..] => !matches!(rest, [_, _, b':', b'6', ..]),
        [b'-', _, _, _, _, _, _, b'-', ..] => true,
        _ => false,
    }
}
