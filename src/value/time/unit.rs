//! Units of time, and arithmetic in them.

use super::calendar::{
    Day, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MILLI, MICROS_PER_MINUTE, MICROS_PER_SECOND, NANOS_PER_MICRO,
    is_in_calendar, is_infinite, time_of_day,
};
use crate::value::quoted_text;

/// From the Monday before 1970-01-01 to that day.
const WEEK_SHIFT: i64 = 3 * MICROS_PER_DAY;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unit {
    Nanosecond,
    Micros(i64),
    Days(i64),
    Months(i64),
}

impl Unit {
    pub(crate) const MICROSECOND: Self = Self::Micros(1);
    pub(crate) const SECOND: Self = Self::Micros(MICROS_PER_SECOND);
    pub(crate) const MINUTE: Self = Self::Micros(MICROS_PER_MINUTE);
    pub(crate) const HOUR: Self = Self::Micros(MICROS_PER_HOUR);
    pub(crate) const DAY: Self = Self::Days(1);
    pub(crate) const WEEK: Self = Self::Days(7);
    pub(crate) const MONTH: Self = Self::Months(1);
    pub(crate) const YEAR: Self = Self::Months(12);

    /// The unit with this name, in the singular or plural.
    pub(crate) fn named(name: &str) -> Result<Self, String> {
        let lower = name.to_ascii_lowercase();
        // `ms` is no plural.
        let singular = lower.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(&lower);
        Ok(match singular {
            "nanosecond" | "ns" => Self::Nanosecond,
            "microsecond" | "usec" | "us" | "µ" => Self::MICROSECOND,
            "millisecond" | "msec" | "ms" => Self::Micros(MICROS_PER_MILLI),
            "second" | "sec" | "s" => Self::SECOND,
            "minute" | "min" | "m" => Self::MINUTE,
            "hour" | "hr" | "h" => Self::HOUR,
            "day" | "d" => Self::DAY,
            "week" | "w" => Self::WEEK,
            "month" | "mon" | "mo" => Self::MONTH,
            "quarter" => Self::Months(3),
            "year" | "yr" | "y" => Self::YEAR,
            "decade" => Self::Months(120),
            "century" | "centurie" => Self::Months(1200),
            "millennium" | "millennia" => Self::Months(12_000),
            _ => return Err(format!("{} is not a unit of time, such as 'second' or 'month'", quoted_text(name))),
        })
    }

    /// Its microseconds, if it always has the same whole number of them.
    pub(crate) fn length(self) -> Option<i64> {
        match self {
            Self::Micros(micros) => Some(micros),
            Self::Days(days) => Some(days * MICROS_PER_DAY),
            Self::Nanosecond | Self::Months(_) => None,
        }
    }

    /// Moves a timestamp. A day past the end of the new month becomes its last. `None` outside the calendar.
    #[inline]
    pub(crate) fn add(self, time: i64, amount: i64) -> Option<i64> {
        let moved = match self {
            _ if is_infinite(time) => return Some(time),
            Self::Nanosecond => time.checked_add(amount / NANOS_PER_MICRO)?,
            Self::Micros(_) | Self::Days(_) => time.checked_add(amount.checked_mul(self.length()?)?)?,
            Self::Months(length) => {
                let from = Day::of_timestamp(time);
                let month = from.month_number().checked_add(amount.checked_mul(length)?)?;
                let day = Day::or_last_of_month(month.div_euclid(12), month.rem_euclid(12) + 1, from.of_month())?;
                day.midnight() + time_of_day(time)
            }
        };
        if is_in_calendar(moved) { Some(moved) } else { None }
    }

    /// The start of the unit that holds a timestamp. Weeks start on Monday.
    #[inline]
    pub(crate) fn truncate(self, time: i64) -> Option<i64> {
        match self {
            _ if is_infinite(time) => Some(time),
            Self::Nanosecond => Some(time),
            Self::WEEK => floor_to_width(time, -WEEK_SHIFT, self.length()?),
            Self::Micros(_) | Self::Days(_) => time.checked_sub(time.rem_euclid(self.length()?)),
            Self::Months(length) => {
                let month = Day::of_timestamp(time).month_number();
                Some(Day::first_of_month(month - month.rem_euclid(length)).midnight())
            }
        }
    }

    /// How many of the unit's boundaries lie between two timestamps. Weeks are whole runs of seven days.
    pub(crate) fn boundaries(self, from: i64, to: i64) -> Option<i64> {
        match self {
            Self::Nanosecond => to.checked_sub(from)?.checked_mul(NANOS_PER_MICRO),
            Self::WEEK => Some(Self::DAY.boundaries(from, to)? / 7),
            Self::Micros(_) | Self::Days(_) => {
                to.div_euclid(self.length()?).checked_sub(from.div_euclid(self.length()?))
            }
            Self::Months(length) => {
                let number = |time| Day::of_timestamp(time).month_number().div_euclid(length);
                Some(number(to) - number(from))
            }
        }
    }

    /// How many whole units pass between two timestamps.
    pub(crate) fn elapsed(self, from: i64, to: i64) -> Option<i64> {
        match self {
            _ if to < from => self.elapsed(to, from)?.checked_neg(),
            Self::Nanosecond => self.boundaries(from, to),
            Self::Micros(_) | Self::Days(_) => Some(to.checked_sub(from)? / self.length()?),
            Self::Months(length) => {
                let months = Self::MONTH.boundaries(from, to)?;
                let is_last_whole = Self::MONTH.add(from, months)? <= to;
                Some(if is_last_whole { months } else { months - 1 } / length)
            }
        }
    }
}

/// The last number up to `n` that is a whole number of widths from `origin`.
pub(crate) fn floor_to_width(n: i64, origin: i64, width: i64) -> Option<i64> {
    if width <= 0 {
        return None;
    }
    n.checked_sub(n.checked_sub(origin)?.rem_euclid(width))
}
