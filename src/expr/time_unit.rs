//! Units of time, and arithmetic in them.

use crate::expr::Outcome;
use crate::value::quoted_text;
use crate::value::time::{
    Day, MILLIS_PER_DAY, MILLIS_PER_HOUR, MILLIS_PER_MINUTE, MILLIS_PER_SECOND, NANOS_PER_MILLI, is_in_calendar,
    time_of_day,
};

/// Buckets are counted from 2000-01-03, a Monday, so that weeks begin on one. Those of months start in that January.
const BUCKET_ORIGIN: i64 = 10_959 * MILLIS_PER_DAY;
const BUCKET_ORIGIN_MONTH: i64 = 2000 * 12;

/// From the Monday before 1970-01-01 to that day.
const WEEK_SHIFT: i64 = 3 * MILLIS_PER_DAY;
const MILLIS_PER_WEEK: i64 = 7 * MILLIS_PER_DAY;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unit {
    /// So many of them make a millisecond.
    Fraction(i64),
    Millis(i64),
    Months(i64),
}

impl Unit {
    /// The unit with this name, in the singular or plural.
    pub(super) fn named(name: &str) -> Outcome<Self> {
        let lower = name.to_ascii_lowercase();
        // `ms` is no plural.
        let singular = lower.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(&lower);
        Ok(match singular {
            "nanosecond" | "ns" => Self::Fraction(NANOS_PER_MILLI),
            "microsecond" | "us" => Self::Fraction(1000),
            "millisecond" | "msec" | "ms" => Self::Millis(1),
            "second" | "sec" | "s" => Self::Millis(MILLIS_PER_SECOND),
            "minute" | "min" | "m" => Self::Millis(MILLIS_PER_MINUTE),
            "hour" | "hr" | "h" => Self::Millis(MILLIS_PER_HOUR),
            "day" | "d" => Self::Millis(MILLIS_PER_DAY),
            "week" | "w" => Self::Millis(MILLIS_PER_WEEK),
            "month" | "mon" => Self::Months(1),
            "quarter" => Self::Months(3),
            "year" | "yr" | "y" => Self::Months(12),
            "decade" => Self::Months(120),
            "century" | "centurie" => Self::Months(1200),
            "millennium" | "millennia" => Self::Months(12_000),
            _ => return Err(format!("{} is not a unit of time, such as 'second' or 'month'", quoted_text(name))),
        })
    }

    /// Moves an instant. A day past the end of the new month becomes its last. `None` outside the calendar.
    #[inline]
    pub(super) fn add(self, millis: i64, amount: i64) -> Option<i64> {
        let moved = match self {
            Self::Fraction(parts) => millis.checked_add(amount / parts)?,
            Self::Millis(length) => millis.checked_add(amount.checked_mul(length)?)?,
            Self::Months(length) => {
                let from = Day::of_millis(millis);
                let month = from.month_number().checked_add(amount.checked_mul(length)?)?;
                day_in_month(month, from.of_month())? + time_of_day(millis)
            }
        };
        if is_in_calendar(moved) { Some(moved) } else { None }
    }

    /// The start of the unit that holds an instant. Weeks start on Monday.
    #[inline]
    pub(super) fn truncate(self, millis: i64) -> i64 {
        match self {
            Self::Fraction(_) => millis,
            Self::Millis(MILLIS_PER_WEEK) => {
                let since_monday = millis.saturating_add(WEEK_SHIFT).rem_euclid(MILLIS_PER_WEEK);
                millis.saturating_sub(since_monday)
            }
            Self::Millis(length) => millis.saturating_sub(millis.rem_euclid(length)),
            Self::Months(length) => {
                let month = Day::of_millis(millis).month_number();
                Day::first_of_month(month - month.rem_euclid(length)).millis()
            }
        }
    }

    /// The start of the span of `amount` units that holds an instant. `None` unless that is a millisecond or more.
    pub(super) fn bucket(self, millis: i64, amount: i64) -> Option<i64> {
        match self {
            Self::Fraction(parts) => floor(millis, BUCKET_ORIGIN, amount / parts),
            Self::Millis(length) => floor(millis, BUCKET_ORIGIN, amount.checked_mul(length)?),
            Self::Months(length) => {
                let month = Day::of_millis(millis).month_number();
                day_in_month(floor(month, BUCKET_ORIGIN_MONTH, amount.checked_mul(length)?)?, 1)
            }
        }
    }

    /// How many of the unit's boundaries lie between two instants. Weeks are whole runs of seven days.
    pub(super) fn boundaries(self, from: i64, to: i64) -> Option<i64> {
        match self {
            Self::Fraction(parts) => to.checked_sub(from)?.checked_mul(parts),
            Self::Millis(MILLIS_PER_WEEK) => Some(Self::Millis(MILLIS_PER_DAY).boundaries(from, to)? / 7),
            Self::Millis(length) => to.div_euclid(length).checked_sub(from.div_euclid(length)),
            Self::Months(length) => {
                let number = |millis| Day::of_millis(millis).month_number().div_euclid(length);
                Some(number(to) - number(from))
            }
        }
    }

    /// How many whole units pass between two instants.
    pub(super) fn elapsed(self, from: i64, to: i64) -> Option<i64> {
        match self {
            _ if to < from => self.elapsed(to, from)?.checked_neg(),
            Self::Fraction(_) => self.boundaries(from, to),
            Self::Millis(length) => Some(to.checked_sub(from)? / length),
            Self::Months(length) => {
                let months = Self::Months(1).boundaries(from, to)?;
                let is_last_whole = Self::Months(1).add(from, months)? <= to;
                Some(if is_last_whole { months } else { months - 1 } / length)
            }
        }
    }
}

/// The midnight of a day in a month that is counted from the year 0. `None` outside the calendar.
#[inline]
fn day_in_month(month_number: i64, day: i64) -> Option<i64> {
    Day::or_last_of_month(month_number.div_euclid(12), month_number.rem_euclid(12) + 1, day).map(Day::millis)
}

/// The last number up to `n` that is a whole number of widths from `origin`.
fn floor(n: i64, origin: i64, width: i64) -> Option<i64> {
    if width <= 0 {
        return None;
    }
    n.checked_sub(n.checked_sub(origin)?.rem_euclid(width))
}
