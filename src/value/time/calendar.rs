//! The units that dates and times are stored in, and `jiff`'s calendar on those counts.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

pub(crate) const NANOS_PER_MICRO: i64 = 1000;
pub(crate) const MICROS_PER_MILLI: i64 = 1000;
pub(crate) const MICROS_PER_SECOND: i64 = 1000 * MICROS_PER_MILLI;
pub(crate) const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub(crate) const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub(crate) const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;

/// Event times count milliseconds.
pub(crate) const MILLIS_PER_DAY: i64 = MICROS_PER_DAY / MICROS_PER_MILLI;

/// The `DATE` or `TIMESTAMP` that is later than all others.
pub(crate) const INFINITY: i64 = i64::MAX;
pub(crate) const MINUS_INFINITY: i64 = i64::MIN;

const SECONDS_PER_DAY: i64 = MICROS_PER_DAY / MICROS_PER_SECOND;

/// The years that a date may be built in.
const YEARS: RangeInclusive<i64> = -9999..=9999;

/// The days of [`YEARS`], counted from 1970-01-01.
pub(crate) const DATES: RangeInclusive<i64> = -4_371_587..=2_932_896;

pub(crate) const MONTH_NAMES: &[&str] = &[
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

const EPOCH_YEAR: i64 = 1970;

/// The calendar repeats after this many years, weekdays included.
const YEARS_PER_CYCLE: i64 = 400;
const DAYS_PER_CYCLE: i64 = 146_097;

#[inline]
pub(crate) fn is_infinite(date_or_timestamp: i64) -> bool {
    date_or_timestamp == INFINITY || date_or_timestamp == MINUS_INFINITY
}

/// The `DATE` that a `TIMESTAMP` falls on.
#[inline]
pub(crate) fn day_of(timestamp: i64) -> i64 {
    if is_infinite(timestamp) { timestamp } else { timestamp.div_euclid(MICROS_PER_DAY) }
}

/// The `TIME` of a `TIMESTAMP`.
#[inline]
pub(crate) fn time_of_day(timestamp: i64) -> i64 {
    timestamp.rem_euclid(MICROS_PER_DAY)
}

/// The `TIMESTAMP` at which a `DATE` begins. That of an infinite date is infinite.
#[inline]
pub(crate) fn midnight_of(days: i64) -> i64 {
    days.saturating_mul(MICROS_PER_DAY)
}

/// The millisecond that a `TIME` or a `TIMESTAMP` falls in. An infinity stays one.
#[inline]
pub(crate) fn to_millis(micros: i64) -> i64 {
    if is_infinite(micros) { micros } else { micros.div_euclid(MICROS_PER_MILLI) }
}

/// Undoes [`to_millis`]. `None` if no timestamp is that far from 1970.
#[inline]
pub(crate) fn from_millis(millis: i64) -> Option<i64> {
    if is_infinite(millis) { Some(millis) } else { millis.checked_mul(MICROS_PER_MILLI) }
}

/// A `DATE` in the 32 bits that most formats give it. As in DuckDB, the greatest count and its negative are infinite.
pub(crate) fn narrow_date(days: i64) -> Option<i32> {
    match days {
        INFINITY => Some(i32::MAX),
        MINUS_INFINITY => Some(-i32::MAX),
        _ => days.try_into().ok(),
    }
}

/// Undoes [`narrow_date`].
#[inline]
pub(crate) fn widen_date(days: i32) -> i64 {
    match days {
        i32::MAX => INFINITY,
        _ if days <= -i32::MAX => MINUS_INFINITY,
        _ => days.into(),
    }
}

/// Whether a `TIMESTAMP` falls on one of [`DATES`].
#[inline]
pub(crate) fn is_in_calendar(timestamp: i64) -> bool {
    DATES.contains(&timestamp.div_euclid(MICROS_PER_DAY))
}

/// The `TIME` at which a clock shows this. The parts are not checked.
#[inline]
pub(crate) fn clock_micros(hour: i64, minute: i64, second: i64) -> i64 {
    hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE + second * MICROS_PER_SECOND
}

/// The `DATE` with these parts, if [`Day::new`] takes them. This is twice as fast as going through a [`Day`].
#[inline]
pub(crate) fn days_since_epoch(year: i64, month: i64, day: i64) -> Option<i64> {
    // Instants do not quite reach the ends of the first and the last year.
    if year <= *YEARS.start() || year >= *YEARS.end() {
        return days_in_outer_year(year, month, day);
    }
    Date::new(year as i16, month.try_into().ok()?, day.try_into().ok()?).ok().map(days_to)
}

#[cold]
fn days_in_outer_year(year: i64, month: i64, day: i64) -> Option<i64> {
    Day::new(year, month, day).map(Day::number)
}

/// From 1970-01-01. In `jiff`, going by way of an instant is faster than arithmetic on dates, in both directions.
#[inline]
fn days_to(date: Date) -> i64 {
    let midnight = Offset::UTC.to_timestamp(date.at(0, 0, 0, 0)).expect("the date is within the range of instants");
    midnight.as_second() / SECONDS_PER_DAY
}

/// A day of the proleptic Gregorian calendar.
///
/// `jiff` stops at the year 9999, but a column can hold any count, and `YEAR` must not fail on it. So a day is kept as
/// its twin in the cycle that began in 1970, with the number of cycles between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Day {
    twin: Date,
    cycles: i64,
}

impl Day {
    /// `None` if the calendar has no such day, or its year has more than four digits.
    #[inline]
    pub(crate) fn new(year: i64, month: i64, day: i64) -> Option<Self> {
        if !YEARS.contains(&year) {
            return None;
        }
        Self::in_any_year(year, month.try_into().ok()?, day.try_into().ok()?)
    }

    /// Like [`Self::new`], but a day past the end of the month becomes its last.
    #[inline]
    pub(crate) fn or_last_of_month(year: i64, month: i64, day: i64) -> Option<Self> {
        let first = Self::new(year, month, 1)?;
        Self::new(year, month, day.min(first.month_length()))
    }

    #[inline]
    fn in_any_year(year: i64, month: i8, day: i8) -> Option<Self> {
        let years = year - EPOCH_YEAR;
        let twin_year = EPOCH_YEAR + years.rem_euclid(YEARS_PER_CYCLE);
        let twin = Date::new(twin_year as i16, month, day).ok()?;
        Some(Self { twin, cycles: years.div_euclid(YEARS_PER_CYCLE) })
    }

    /// The day that is so many after 1970-01-01.
    #[inline]
    pub(crate) fn of_number(days: i64) -> Self {
        let seconds = days.rem_euclid(DAYS_PER_CYCLE) * SECONDS_PER_DAY;
        let midnight = Timestamp::from_second(seconds).expect("the cycle is within the range of instants");
        Self { twin: Offset::UTC.to_datetime(midnight).date(), cycles: days.div_euclid(DAYS_PER_CYCLE) }
    }

    #[inline]
    pub(crate) fn of_timestamp(timestamp: i64) -> Self {
        Self::of_number(timestamp.div_euclid(MICROS_PER_DAY))
    }

    /// The first day of a month that is counted as [`Self::month_number`] does.
    #[inline]
    pub(crate) fn first_of_month(number: i64) -> Self {
        let month = number.rem_euclid(12) as i8 + 1;
        Self::in_any_year(number.div_euclid(12), month, 1).expect("every month has a first day")
    }

    /// Days since 1970-01-01.
    #[inline]
    pub(crate) fn number(self) -> i64 {
        self.cycles * DAYS_PER_CYCLE + days_to(self.twin)
    }

    #[inline]
    pub(crate) fn midnight(self) -> i64 {
        midnight_of(self.number())
    }

    #[inline]
    pub(crate) fn year(self) -> i64 {
        self.cycles * YEARS_PER_CYCLE + i64::from(self.twin.year())
    }

    /// From 1.
    #[inline]
    pub(crate) fn quarter(self) -> i64 {
        (self.month() - 1) / 3 + 1
    }

    /// From 1.
    #[inline]
    pub(crate) fn month(self) -> i64 {
        self.twin.month().into()
    }

    /// Months since January of the year 0.
    #[inline]
    pub(crate) fn month_number(self) -> i64 {
        self.year() * 12 + self.month() - 1
    }

    #[inline]
    pub(crate) fn month_length(self) -> i64 {
        self.twin.days_in_month().into()
    }

    /// From 1.
    #[inline]
    pub(crate) fn of_month(self) -> i64 {
        self.twin.day().into()
    }

    /// From 1.
    #[inline]
    pub(crate) fn of_year(self) -> i64 {
        self.twin.day_of_year().into()
    }

    /// Monday is 1 and Sunday is 7.
    #[inline]
    pub(crate) fn of_week(self) -> i64 {
        self.twin.weekday().to_monday_one_offset().into()
    }

    /// Sunday is 0 and Saturday is 6.
    #[inline]
    pub(crate) fn since_sunday(self) -> i64 {
        self.twin.weekday().to_sunday_zero_offset().into()
    }

    /// The ISO 8601 year and week.
    pub(crate) fn iso_week(self) -> (i64, i64) {
        let week = self.twin.iso_week_date();
        (self.cycles * YEARS_PER_CYCLE + i64::from(week.year()), week.week().into())
    }

    pub(crate) fn plus_days(self, days: i64) -> Self {
        Self::of_number(self.number() + days)
    }
}
