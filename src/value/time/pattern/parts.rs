//! The parts that a text gave, and the time that they make.

use std::ops::RangeInclusive;

use jiff::tz::{Offset, TimeZone};

use super::Style;
use super::item::{JULIAN_EPOCH, PARTS, Part};
use crate::value::time::calendar::{
    DATES, Day, MICROS_PER_DAY, MICROS_PER_MILLI, MICROS_PER_SECOND, NANOS_PER_MICRO, clock_micros,
};
use crate::value::time::zone::{Repeated, to_instant};

#[derive(Clone)]
pub(super) struct Parts {
    pub(super) style: Style,
    pub(super) values: [Option<i64>; PARTS],
    pub(super) offset: Option<Offset>,
    pub(super) zone: Option<TimeZone>,
}

impl Parts {
    pub(super) fn new(style: Style) -> Self {
        Self { style, values: [None; PARTS], offset: None, zone: None }
    }

    /// Whether it has digits finer than a microsecond.
    pub(super) fn is_finer(&self) -> bool {
        self.get(Part::Nano).or(self.get(Part::NanoOfDay)).is_some_and(|nanos| nanos % NANOS_PER_MICRO != 0)
    }

    pub(super) fn instant(&self, default: &TimeZone) -> Result<i64, String> {
        let fixed = self.offset.map(TimeZone::fixed);
        let repeated = if self.style == Style::Java { Repeated::First } else { Repeated::Second };
        to_instant(self.local()?, fixed.as_ref().or(self.zone.as_ref()).unwrap_or(default), repeated)
    }

    pub(super) fn local(&self) -> Result<i64, String> {
        let date = self.date().ok_or("the calendar has no such day")?;
        Ok(date.midnight() + self.time().ok_or("a day has no such time")?)
    }

    fn get(&self, part: Part) -> Option<i64> {
        self.values[part as usize]
    }

    /// The part's value, or the start of its range if it was not given. `None` if it is outside the range.
    fn within(&self, part: Part, range: RangeInclusive<i64>) -> Option<i64> {
        let value = self.get(part).unwrap_or(*range.start());
        if range.contains(&value) { Some(value) } else { None }
    }

    fn has(&self, part: Part) -> bool {
        self.get(part).is_some()
    }

    fn year(&self) -> Option<i64> {
        let is_before_christ = self.get(Part::Era) == Some(1);
        let of_era = self.get(Part::YearOfEra).map(|year| if is_before_christ { 1 - year } else { year });
        self.get(Part::Year).or(of_era).or(self.get(Part::UsWeekYear)).or(self.get(Part::IsoWeekYear))
    }

    /// Monday is 1 and Sunday is 7.
    fn weekday(&self) -> Option<i64> {
        let from_us = self.get(Part::UsWeekday).map(|day| (day + 5) % 7 + 1);
        let from_zero = self.get(Part::WeekdayFromZero).map(|day| (day + 6) % 7 + 1);
        self.get(Part::Weekday).or(from_us).or(from_zero)
    }

    /// A day of the month decides, if there is one. Then come the day of the year, and the week.
    fn date(&self) -> Option<Day> {
        if let Some(julian_day) = self.get(Part::JulianDay) {
            let days = julian_day - JULIAN_EPOCH;
            return if DATES.contains(&days) { Some(Day::of_number(days)) } else { None };
        }
        let default_year = match self.style {
            Style::Java => 1970,
            Style::Strftime => 1900,
            Style::Template => 0,
        };
        let new_year = Day::new(self.year().unwrap_or(default_year), 1, 1)?;
        if self.has(Part::Day) {
            return self.date_in_month(new_year.year());
        }
        if self.has(Part::DayOfYear) {
            let date = new_year.plus_days(self.within(Part::DayOfYear, 1..=366)? - 1);
            return if date.year() == new_year.year() { Some(date) } else { None };
        }
        if self.has(Part::UsWeek) {
            let weeks = self.within(Part::UsWeek, 1..=53)? - 1;
            let since_sunday = self.weekday().map_or(0, |weekday| weekday % 7);
            return Some(new_year.plus_days(7 * weeks + since_sunday - new_year.since_sunday()));
        }
        if self.has(Part::WeekOfYear) {
            return Some(new_year.plus_days(7 * (self.within(Part::WeekOfYear, 1..=53)? - 1)));
        }
        if self.has(Part::IsoWeek) {
            let weeks = self.within(Part::IsoWeek, 1..=53)? - 1;
            // The first ISO week is the one with January 4.
            let fourth = new_year.plus_days(3);
            return Some(fourth.plus_days(7 * weeks + self.weekday().unwrap_or(1) - fourth.of_week()));
        }
        self.date_in_month(new_year.year())
    }

    fn date_in_month(&self, year: i64) -> Option<Day> {
        let first_of_quarter = self.within(Part::Quarter, 1..=4)? * 3 - 2;
        let month = self.get(Part::Month).unwrap_or(first_of_quarter);
        let day = self.within(Part::Day, 1..=31)?;
        if self.style != Style::Java {
            return Day::new(year, month, day);
        }
        // In Java, June 31 is June 30.
        let date = Day::or_last_of_month(year, month, day)?;
        let is_whole = self.year().is_some() && self.has(Part::Day);
        let is_other_weekday = self.weekday().is_some_and(|weekday| weekday != date.of_week());
        if is_whole && is_other_weekday { None } else { Some(date) }
    }

    fn time(&self) -> Option<i64> {
        let whole_day = [
            self.get(Part::SecondOfDay).map(|seconds| seconds * MICROS_PER_SECOND),
            self.get(Part::MilliOfDay).map(|millis| millis.saturating_mul(MICROS_PER_MILLI)),
            self.get(Part::NanoOfDay).map(|nanos| nanos / NANOS_PER_MICRO),
        ];
        if let Some(micros) = whole_day.into_iter().flatten().next() {
            return if micros < MICROS_PER_DAY { Some(micros) } else { None };
        }
        let minute = self.within(Part::Minute, 0..=59)?;
        let second = self.within(Part::Second, 0..=59)?;
        let fraction = self.within(Part::Nano, 0..=999_999_999)? / NANOS_PER_MICRO;
        let micros = clock_micros(self.hour()?, minute, second) + fraction;
        // 24:00 is the end of the day.
        if micros <= MICROS_PER_DAY { Some(micros) } else { None }
    }

    fn hour(&self) -> Option<i64> {
        if self.has(Part::Hour) {
            return self.within(Part::Hour, 0..=24);
        }
        if self.has(Part::ClockHour) {
            return Some(self.within(Part::ClockHour, 0..=24)? % 24);
        }
        let of_half = self.within(Part::ClockHourOfHalf, 0..=12)?.max(self.within(Part::HourOfHalf, 0..=11)?);
        Some(of_half % 12 + 12 * (self.within(Part::Half, 1..=2)? - 1))
    }
}
