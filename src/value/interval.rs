use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::time::{Day, MICROS_PER_DAY, MICROS_PER_SECOND, Unit, is_infinite, time_of_day};

/// What a month is worth where an interval needs a length.
pub(crate) const DAYS_PER_MONTH: i64 = 30;

/// A length of time in months, days and microseconds. They are kept apart because the calendar decides how long a
/// month is. Intervals sort as if each month had 30 days.
///
/// ```
/// use millpond::Interval;
///
/// let interval = Interval::new(14, 3, 90_000_000).unwrap();
/// assert_eq!(interval.to_string(), "1 year 2 mons 3 days 00:01:30");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Interval {
    months: i32,
    days: i32,
    micros: i64,
}

impl Interval {
    /// `None` if the whole is longer than 292,000 years or so.
    pub fn new(months: i32, days: i32, micros: i64) -> Option<Self> {
        Self::of_parts(months.into(), days.into(), micros.into())
    }

    /// Like [`Self::new`], for parts that may themselves be too great.
    pub(crate) fn of_parts(months: i128, days: i128, micros: i128) -> Option<Self> {
        let interval =
            Self { months: months.try_into().ok()?, days: days.try_into().ok()?, micros: micros.try_into().ok()? };
        i64::try_from(interval.wide_length()).ok()?;
        Some(interval)
    }

    pub(crate) fn of_micros(micros: i64) -> Self {
        Self { months: 0, days: 0, micros }
    }

    /// One of a unit, unless that is less than a microsecond.
    pub(crate) fn of_one(unit: Unit) -> Option<Self> {
        match unit {
            Unit::Nanosecond => None,
            Unit::Micros(micros) => Some(Self::of_micros(micros)),
            Unit::Days(days) => Self::of_parts(0, days.into(), 0),
            Unit::Months(months) => Self::of_parts(months.into(), 0, 0),
        }
    }

    /// From one finite timestamp to another, in days and what is left.
    pub(crate) fn between(earlier: i64, later: i64) -> Option<Self> {
        if is_infinite(earlier) || is_infinite(later) {
            return None;
        }
        let micros = later.checked_sub(earlier)?;
        Self::of_parts(0, (micros / MICROS_PER_DAY).into(), (micros % MICROS_PER_DAY).into())
    }

    /// From one finite timestamp to another, as people give an age: in months, days and what is left.
    pub(crate) fn age(earlier: i64, later: i64) -> Option<Self> {
        if is_infinite(earlier) || is_infinite(later) {
            return None;
        }
        if later < earlier {
            return Self::age(later, earlier)?.times(-1);
        }
        let from = Day::of_timestamp(earlier);
        let to = Day::of_timestamp(later);
        let mut months = to.month_number() - from.month_number();
        let mut days = to.of_month() - from.of_month();
        let mut micros = time_of_day(later) - time_of_day(earlier);
        if micros < 0 {
            micros += MICROS_PER_DAY;
            days -= 1;
        }
        if days < 0 {
            days += from.month_length();
            months -= 1;
        }
        Self::of_parts(months.into(), days.into(), micros.into())
    }

    /// The months, of which twelve are a year.
    pub fn months(self) -> i32 {
        self.months
    }

    /// The days, besides the months.
    pub fn days(self) -> i32 {
        self.days
    }

    /// The microseconds, besides the months and days.
    pub fn micros(self) -> i64 {
        self.micros
    }

    /// The whole in microseconds, with 30 days to a month. SQL's `=` compares this.
    pub(crate) fn length(self) -> i64 {
        self.wide_length() as i64
    }

    /// The whole in microseconds, unless the calendar decides it.
    pub(crate) fn fixed_length(self) -> Option<i64> {
        if self.months == 0 { Some(self.length()) } else { None }
    }

    fn wide_length(self) -> i128 {
        let days = i128::from(self.months) * i128::from(DAYS_PER_MONTH) + i128::from(self.days);
        days * i128::from(MICROS_PER_DAY) + i128::from(self.micros)
    }

    /// The months, days and microseconds, wide enough to add and multiply.
    pub(crate) fn parts(self) -> [i128; 3] {
        [self.months.into(), self.days.into(), self.micros.into()]
    }

    pub(crate) fn plus(self, other: Self) -> Option<Self> {
        let [months, days, micros] = self.parts();
        let [more_months, more_days, more_micros] = other.parts();
        Self::of_parts(months + more_months, days + more_days, micros + more_micros)
    }

    pub(crate) fn times(self, factor: i64) -> Option<Self> {
        let [months, days, micros] = self.parts().map(|part| part * i128::from(factor));
        Self::of_parts(months, days, micros)
    }

    /// The interval of these parts after `scale`. As in PostgreSQL, a fraction of a month becomes days, and one of a
    /// day becomes microseconds.
    pub(crate) fn scaled(parts: [i128; 3], scale: impl Fn(f64) -> f64) -> Option<Self> {
        const SECONDS_PER_DAY: f64 = (MICROS_PER_DAY / MICROS_PER_SECOND) as f64;
        let to_six_places = |x: f64| (x * 1e6).round_ties_even() / 1e6;
        let [months, days, micros] = parts.map(|part| scale(part as f64));
        if !(months + days + micros).is_finite() {
            return None;
        }
        let spare_days = to_six_places(months.fract() * DAYS_PER_MONTH as f64);
        let spare_seconds = to_six_places((days.fract() + spare_days.fract()) * SECONDS_PER_DAY);
        let days = days.trunc() + spare_days.trunc() + (spare_seconds / SECONDS_PER_DAY).trunc();
        let micros = micros + spare_seconds % SECONDS_PER_DAY * MICROS_PER_SECOND as f64;
        Self::of_parts(months as i128, days as i128, micros.round_ties_even() as i128)
    }

    /// Moves a timestamp by the months, then the days, then the rest. `None` outside the calendar.
    #[inline]
    pub(crate) fn add_to(self, mut timestamp: i64) -> Option<i64> {
        if self.months != 0 {
            timestamp = Unit::MONTH.add(timestamp, self.months.into())?;
        }
        let micros = i64::from(self.days).checked_mul(MICROS_PER_DAY)?.checked_add(self.micros)?;
        Unit::MICROSECOND.add(timestamp, micros)
    }

    /// One number that sorts by length, and keeps all the parts.
    pub(super) fn to_packed(self) -> i128 {
        i128::from(self.length()) << 64 | i128::from(self.months as u32) << 32 | i128::from(self.days as u32)
    }

    pub(super) fn from_packed(packed: i128) -> Self {
        let whole_days = Self { months: (packed >> 32) as i32, days: packed as i32, micros: 0 };
        Self { micros: ((packed >> 64) - whole_days.wide_length()) as i64, ..whole_days }
    }
}

impl Ord for Interval {
    fn cmp(&self, other: &Self) -> Ordering {
        self.to_packed().cmp(&other.to_packed())
    }
}

impl PartialOrd for Interval {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
