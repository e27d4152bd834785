//! Writes a time in a pattern.

use std::iter::repeat_n;

use jiff::tz::TimeZone;

use super::item::{Item, JULIAN_EPOCH, NANO_DIGITS, OffsetStyle, Part, cut};
use crate::value::Interval;
use crate::value::time::calendar::{
    Day, MICROS_PER_HOUR, MICROS_PER_MILLI, MICROS_PER_MINUTE, MICROS_PER_SECOND, NANOS_PER_MICRO, is_infinite,
    time_of_day,
};
use crate::value::time::zone::{nearest_instant, to_local};

pub(super) fn write(items: &[Item], instant: i64, zone: Option<&TimeZone>, text: &mut String) {
    if is_infinite(instant) {
        text.push_str(if instant < 0 { "-infinity" } else { "infinity" });
        return;
    }
    let local = zone.map_or(instant, |zone| to_local(instant, zone));
    let date = Day::of_timestamp(local);
    let value = |part: Part| Some(part.of(date, time_of_day(local)));
    Writer { value: &value, instant, zone, offset_minutes: (local - instant) / MICROS_PER_MINUTE }
        .write_all(items, text);
}

pub(super) fn write_interval(items: &[Item], interval: Interval, text: &mut String) -> Option<()> {
    let value = |part: Part| part.of_interval(interval);
    Writer { value: &value, instant: 0, zone: None, offset_minutes: 0 }.write_all(items, text)
}

struct Writer<'a> {
    /// `None` for a part that there is not.
    value: &'a dyn Fn(Part) -> Option<i64>,
    instant: i64,
    zone: Option<&'a TimeZone>,
    offset_minutes: i64,
}

impl Writer<'_> {
    fn write_all(&self, items: &[Item], text: &mut String) -> Option<()> {
        items.iter().try_for_each(|item| self.write(item, text))
    }

    fn write(&self, item: &Item, text: &mut String) -> Option<()> {
        let value = self.value;
        let start = text.len();
        match item {
            Item::Literal(literal) => text.push_str(literal),
            Item::Separator(character) => text.push(*character),
            Item::Number { part, width, .. } => write_number(value(*part)?, *width, text),
            Item::ShortYear { part, digits, .. } => {
                write_number(value(*part)?.rem_euclid(10_i64.pow(*digits as u32)), *digits, text);
            }
            Item::Fraction { width, .. } => {
                write_number(value(Part::Nano)? / 10_i64.pow((NANO_DIGITS - width) as u32), *width, text);
            }
            Item::Name { part, names, letters } => {
                let index = usize::try_from(value(*part)? - 1).ok()?;
                text.push_str(cut(names.get(index)?, *letters));
            }
            Item::Offset(style) => style.write(self.offset_minutes, text),
            Item::Zone { is_id } => self.write_zone(*is_id, text),
            Item::Optional(items) => self.write_all(items, text)?,
            Item::Padded(width, item) => {
                self.write(item, text)?;
                text.insert_str(start, &" ".repeat(width.saturating_sub(text.len() - start)));
            }
            Item::Filled(width, item) => {
                self.write(item, text)?;
                text.extend(repeat_n(' ', width.saturating_sub(text.len() - start)));
            }
            Item::Recased { capitals, item } => {
                self.write(item, text)?;
                let recase = if *capitals { str::make_ascii_uppercase } else { str::make_ascii_lowercase };
                recase(&mut text[start..]);
            }
            Item::Ordinal(item) => {
                self.write(item, text)?;
                text.push_str(ordinal_suffix(&text.as_bytes()[start..]));
            }
        }
        Some(())
    }

    fn write_zone(&self, is_id: bool, text: &mut String) {
        let Some(zone) = self.zone else { return };
        match zone.iana_name() {
            Some(id) if is_id => text.push_str(id),
            Some(_) => text.push_str(zone.to_offset_info(nearest_instant(self.instant)).abbreviation()),
            None => OffsetStyle::ISO.write(self.offset_minutes, text),
        }
    }
}

fn ordinal_suffix(digits: &[u8]) -> &'static str {
    match digits {
        [.., b'1', _] => "th",
        [.., b'1'] => "st",
        [.., b'2'] => "nd",
        [.., b'3'] => "rd",
        _ => "th",
    }
}

impl Part {
    /// Its value on a date, at some microseconds after midnight.
    fn of(self, date: Day, time: i64) -> i64 {
        let hour = time / MICROS_PER_HOUR;
        // A week belongs to the year of its Saturday.
        let saturday = || date.plus_days(6 - date.since_sunday());
        match self {
            Self::Era => 1 + i64::from(date.year() > 0),
            Self::Year => date.year(),
            Self::YearOfEra => date.year().max(1 - date.year()),
            Self::Century => (date.year() + 99).div_euclid(100),
            Self::Quarter => date.quarter(),
            Self::Month => date.month(),
            Self::Day => date.of_month(),
            Self::DayOfYear => date.of_year(),
            Self::Weekday => date.of_week(),
            Self::UsWeekday => date.since_sunday() + 1,
            Self::UsWeek => (saturday().of_year() + 6) / 7,
            Self::UsWeekYear => saturday().year(),
            Self::UsWeekOfMonth => (date.of_month() + 12 - date.since_sunday()) / 7,
            Self::WeekdayFromZero => date.since_sunday(),
            Self::WeekdayInMonth => (date.of_month() + 6) / 7,
            Self::WeekOfYear => (date.of_year() + 6) / 7,
            Self::JulianDay => date.number() + JULIAN_EPOCH,
            Self::IsoWeek => date.iso_week().1,
            Self::IsoWeekYear => date.iso_week().0,
            Self::Half => 1 + hour / 12,
            Self::Hour => hour,
            Self::ClockHour => (hour + 23) % 24 + 1,
            Self::HourOfHalf => hour % 12,
            Self::ClockHourOfHalf => (hour + 11) % 12 + 1,
            Self::Minute => time / MICROS_PER_MINUTE % 60,
            Self::Second => time / MICROS_PER_SECOND % 60,
            Self::Nano => time % MICROS_PER_SECOND * NANOS_PER_MICRO,
            Self::SecondOfDay => time / MICROS_PER_SECOND,
            Self::MilliOfDay => time / MICROS_PER_MILLI,
            Self::NanoOfDay => time.saturating_mul(NANOS_PER_MICRO),
        }
    }

    /// An interval's hours may be any number, and its date is a count of years, months and days.
    fn of_interval(self, interval: Interval) -> Option<i64> {
        match self {
            Self::YearOfEra => Some((interval.months() / 12).into()),
            Self::Month => Some((interval.months() % 12).into()),
            Self::Day => Some(interval.days().into()),
            _ if self < Self::Half => None,
            _ => Some(self.of(Day::of_number(0), interval.micros())),
        }
    }
}

impl OffsetStyle {
    const ISO: Self = Self { prefix: "", separator: ":", hour_digits: 2, always_minutes: true, zero: Some("Z") };

    fn write(&self, minutes: i64, text: &mut String) {
        if minutes == 0
            && let Some(zero) = self.zero
        {
            text.push_str(zero);
            return;
        }
        text.push_str(self.prefix);
        text.push(if minutes < 0 { '-' } else { '+' });
        write_number(minutes.abs() / 60, self.hour_digits, text);
        if self.always_minutes || minutes % 60 != 0 {
            text.push_str(self.separator);
            write_number(minutes.abs() % 60, 2, text);
        }
    }
}

fn write_number(number: i64, width: usize, text: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number.unsigned_abs());
    if number < 0 {
        text.push('-');
    }
    text.extend(repeat_n('0', width.saturating_sub(digits.len())));
    text.push_str(digits);
}
