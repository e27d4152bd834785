//! Reads a time in a pattern, ignoring case.

use std::ops::RangeInclusive;

use jiff::tz::{Offset, TimeZone};

use super::item::{Item, NANO_DIGITS, OffsetStyle, PARTS, Part, cut};
use crate::value::name::strip_word;
use crate::value::time::calendar::{Day, MILLIS_PER_DAY, NANOS_PER_MILLI, clock_millis};
use crate::value::time::zone::{abbreviated_zone, read_zone_offset, time_zone, to_instant};

/// What a text said.
#[derive(Clone, Default)]
pub(super) struct Parts {
    values: [Option<i64>; PARTS],
    offset: Option<Offset>,
    zone: Option<TimeZone>,
}

pub(super) fn read(items: &[Item], text: &str) -> Result<Parts, String> {
    let mut reader = Reader { rest: text, parts: Parts::default() };
    if reader.items(items).is_some() && reader.rest.is_empty() {
        return Ok(reader.parts);
    }
    let matched = &text[..text.len() - reader.rest.len()];
    Err(format!("they differ at character {}", matched.chars().count() + 1))
}

#[derive(Clone)]
struct Reader<'a> {
    rest: &'a str,
    parts: Parts,
}

impl Reader<'_> {
    fn items(&mut self, items: &[Item]) -> Option<()> {
        for (at, item) in items.iter().enumerate() {
            self.item(item, &items[at + 1..])?;
        }
        Some(())
    }

    fn item(&mut self, item: &Item, following: &[Item]) -> Option<()> {
        match *item {
            Item::Literal(ref literal) => self.expect(literal),
            Item::Number { part, fewest, most, .. } => {
                let sign = if part == Part::Year && self.eat("-") { -1 } else { 1 };
                let (number, _) = self.digits(fewest, most, following)?;
                self.set(part, sign * number)
            }
            Item::ShortYear { part, base } => {
                let (number, _) = self.digits(2, 2, following)?;
                self.set(part, base + (number - base).rem_euclid(100))
            }
            Item::Fraction { fewest, most, .. } => {
                let (number, digits) = self.digits(fewest, most, following)?;
                self.set(Part::Nano, number * 10_i64.pow((NANO_DIGITS - digits) as u32))
            }
            Item::Name { part, names, letters } => {
                let at = names.iter().position(|name| self.eat(cut(name, letters)))?;
                self.set(part, at as i64 + 1)
            }
            Item::Offset(style) => self.offset(style),
            Item::Zone { .. } => self.zone(),
            Item::Optional(ref items) => {
                let mut attempt = self.clone();
                if attempt.items(items).is_some() {
                    *self = attempt;
                }
                Some(())
            }
            Item::Padded(_, ref item) => {
                self.rest = self.rest.trim_start_matches(' ');
                self.item(item, following)
            }
        }
    }

    fn expect(&mut self, wanted: &str) -> Option<()> {
        self.rest = strip_word(self.rest, wanted)?;
        Some(())
    }

    fn eat(&mut self, wanted: &str) -> bool {
        self.expect(wanted).is_some()
    }

    /// A number and its length. It leaves enough digits for the fixed-width numbers straight after it, as in `Hmm`.
    fn digits(&mut self, fewest: usize, most: usize, following: &[Item]) -> Option<(i64, usize)> {
        /// No longer run of numbers makes sense, and the limit keeps reading linear.
        const LOOKAHEAD: usize = 64;
        let available = self.rest.bytes().take(LOOKAHEAD).take_while(u8::is_ascii_digit).count();
        let reserved: usize = following.iter().take(LOOKAHEAD).map_while(fixed_width).sum();
        let length = available.saturating_sub(reserved).clamp(fewest, most);
        if length > available {
            return None;
        }
        let number = self.rest[..length].parse().ok()?;
        self.rest = &self.rest[length..];
        Some((number, length))
    }

    /// A part may be given twice, but only with one value.
    fn set(&mut self, part: Part, value: i64) -> Option<()> {
        let first = *self.parts.values[part as usize].get_or_insert(value);
        if first == value { Some(()) } else { None }
    }

    fn offset(&mut self, style: OffsetStyle) -> Option<()> {
        self.expect(style.prefix)?;
        if let Some((offset, rest)) = read_zone_offset(self.rest) {
            self.rest = rest;
            self.parts.offset = Some(offset);
            return Some(());
        }
        // A bare `GMT` is no offset, and so is `Z`.
        if style.prefix.is_empty() {
            self.expect("Z")?;
        }
        self.parts.offset = Some(Offset::UTC);
        Some(())
    }

    /// The longest start of the text that names a zone.
    fn zone(&mut self) -> Option<()> {
        const LONGEST_NAME: usize = 40;
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"/_+-:".contains(byte);
        let longest = self.rest.bytes().take(LONGEST_NAME).take_while(is_in_name).count();
        let named = |name| abbreviated_zone(name).or_else(|| time_zone(name).ok());
        let (length, zone) = (1..=longest).rev().find_map(|length| Some((length, named(&self.rest[..length])?)))?;
        self.parts.zone = Some(zone);
        self.rest = &self.rest[length..];
        Some(())
    }
}

fn fixed_width(item: &Item) -> Option<usize> {
    match *item {
        Item::Number { fewest, most, .. } | Item::Fraction { fewest, most, .. } if fewest == most => Some(most),
        Item::ShortYear { .. } => Some(2),
        _ => None,
    }
}

impl Parts {
    pub(super) fn instant(&self, default: &TimeZone) -> Result<i64, String> {
        let fixed = self.offset.map(TimeZone::fixed);
        to_instant(self.local()?, fixed.as_ref().or(self.zone.as_ref()).unwrap_or(default))
    }

    pub(super) fn local(&self) -> Result<i64, String> {
        let date = self.date().ok_or("the calendar has no such day")?;
        Ok(date.millis() + self.time().ok_or("a day has no such time")?)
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
        let new_year = Day::new(self.year().unwrap_or(1970), 1, 1)?;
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
        // As in Java, June 31 is June 30.
        let date = Day::or_last_of_month(year, month, self.within(Part::Day, 1..=31)?)?;
        let is_whole = self.year().is_some() && self.has(Part::Day);
        let is_other_weekday = self.weekday().is_some_and(|weekday| weekday != date.of_week());
        if is_whole && is_other_weekday { None } else { Some(date) }
    }

    fn time(&self) -> Option<i64> {
        let from_nanos = self.get(Part::NanoOfDay).map(|nanos| nanos / NANOS_PER_MILLI);
        if let Some(millis) = self.get(Part::MilliOfDay).or(from_nanos) {
            return if millis < MILLIS_PER_DAY { Some(millis) } else { None };
        }
        let minute = self.within(Part::Minute, 0..=59)?;
        let second = self.within(Part::Second, 0..=59)?;
        let fraction = self.within(Part::Nano, 0..=999_999_999)? / NANOS_PER_MILLI;
        let millis = clock_millis(self.hour()?, minute, second) + fraction;
        // 24:00 is the end of the day.
        if millis <= MILLIS_PER_DAY { Some(millis) } else { None }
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
