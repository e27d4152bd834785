//! Writes a time in a pattern.

use std::iter::repeat_n;

use jiff::tz::TimeZone;

use super::item::{Item, NANO_DIGITS, OffsetStyle, Part, cut};
use crate::value::time::calendar::{
    Day, MILLIS_PER_HOUR, MILLIS_PER_MINUTE, MILLIS_PER_SECOND, NANOS_PER_MILLI, time_of_day,
};
use crate::value::time::zone::{nearest_instant, to_local};

pub(super) fn write(items: &[Item], millis: i64, zone: &TimeZone, text: &mut String) {
    let local = to_local(millis, zone);
    ZonedTime { millis, zone, local, date: Day::of_millis(local) }.write_all(items, text);
}

struct ZonedTime<'a> {
    millis: i64,
    zone: &'a TimeZone,
    local: i64,
    date: Day,
}

impl ZonedTime<'_> {
    fn write_all(&self, items: &[Item], text: &mut String) {
        for item in items {
            self.write(item, text);
        }
    }

    fn write(&self, item: &Item, text: &mut String) {
        let value = |part: Part| part.of(self.date, time_of_day(self.local));
        let offset_minutes = (self.local - self.millis) / MILLIS_PER_MINUTE;
        match item {
            Item::Literal(literal) => text.push_str(literal),
            Item::Number { part, width, .. } => write_number(value(*part), *width, text),
            Item::ShortYear { part, .. } => write_number(value(*part).rem_euclid(100), 2, text),
            Item::Fraction { width, .. } => {
                write_number(value(Part::Nano) / 10_i64.pow((NANO_DIGITS - width) as u32), *width, text)
            }
            Item::Name { part, names, letters } => text.push_str(cut(names[value(*part) as usize - 1], *letters)),
            Item::Offset(style) => style.write(offset_minutes, text),
            Item::Zone { is_id } => match self.zone.iana_name() {
                Some(id) if *is_id => text.push_str(id),
                Some(_) => text.push_str(self.zone.to_offset_info(nearest_instant(self.millis)).abbreviation()),
                None => OffsetStyle::ISO.write(offset_minutes, text),
            },
            Item::Optional(items) => self.write_all(items, text),
            Item::Padded(width, item) => {
                let start = text.len();
                self.write(item, text);
                text.insert_str(start, &" ".repeat(width.saturating_sub(text.len() - start)));
            }
        }
    }
}

impl Part {
    /// Its value on a date, at some milliseconds after midnight.
    fn of(self, date: Day, time: i64) -> i64 {
        let hour = time / MILLIS_PER_HOUR;
        // A week belongs to the year of its Saturday.
        let saturday = || date.plus_days(6 - date.since_sunday());
        match self {
            Self::Era => 1 + i64::from(date.year() > 0),
            Self::Year => date.year(),
            Self::YearOfEra => date.year().max(1 - date.year()),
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
            Self::IsoWeek => date.iso_week().1,
            Self::IsoWeekYear => date.iso_week().0,
            Self::Half => 1 + hour / 12,
            Self::Hour => hour,
            Self::ClockHour => (hour + 23) % 24 + 1,
            Self::HourOfHalf => hour % 12,
            Self::ClockHourOfHalf => (hour + 11) % 12 + 1,
            Self::Minute => time / MILLIS_PER_MINUTE % 60,
            Self::Second => time / MILLIS_PER_SECOND % 60,
            Self::Nano => time % MILLIS_PER_SECOND * NANOS_PER_MILLI,
            Self::MilliOfDay => time,
            Self::NanoOfDay => time * NANOS_PER_MILLI,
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
