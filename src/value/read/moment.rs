//! The grammar of dates and times.
//!
//! Each dialect tries the fast path for ISO 8601 in [`strict`], then `jiff` for the rest of that standard, and last
//! the [`Scanner`], for what is not ISO 8601.

use jiff::civil;
use jiff::fmt::temporal::Pieces;

use super::strict;
use crate::value::Dialect;
use crate::value::name::strip_word;
use crate::value::time::{
    MILLIS_PER_DAY, MONTH_NAMES, NANOS_PER_MILLI, clock_millis, day_of, days_since_epoch, midnight_of, offset_millis,
    read_offset, time_of_day, time_zone, to_instant,
};

/// A date, perhaps with a time of day.
pub(super) struct Moment {
    date: WrittenDate,
    /// From the date's midnight in UTC. An offset can take it into the day before or after.
    since_midnight: Option<i64>,
}

/// The day that a date is under each order of day and month. The two are the same if its spelling leaves no doubt.
#[derive(Clone, Copy)]
struct WrittenDate {
    day_first: Option<i64>,
    month_first: Option<i64>,
}

impl WrittenDate {
    fn certain(days: Option<i64>) -> Self {
        Self { day_first: days, month_first: days }
    }
}

impl Moment {
    pub(super) fn parse(text: &str, dialect: Dialect) -> Option<Self> {
        if let Some(days) = strict::date(text.as_bytes()) {
            return Some(Self { date: WrittenDate::certain(Some(days)), since_midnight: None });
        }
        if let Some(timestamp) = strict::timestamp(text.as_bytes()) {
            let date = WrittenDate::certain(Some(day_of(timestamp)));
            return Some(Self { date, since_midnight: Some(time_of_day(timestamp)) });
        }
        if (dialect == Dialect::Postgres || has_common_iso_shape(text))
            && let Some(moment) = Self::parse_iso(text)
        {
            return Some(moment);
        }
        match dialect {
            Dialect::Ksql => Scanner(text).partial_timestamp(),
            _ => Scanner(text).written_timestamp(),
        }
    }

    fn parse_iso(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let date = pieces.date();
        let days = days_since_epoch(date.year().into(), date.month().into(), date.day().into());
        let offset = pieces.to_numeric_offset().map_or(0, offset_millis);
        // `jiff` allows offsets of more than a day.
        if offset.abs() >= MILLIS_PER_DAY {
            return None;
        }
        let since_midnight = pieces.time().map(|time| millis_of(time) - offset);
        Some(Self { date: WrittenDate::certain(days), since_midnight })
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

    pub(super) fn timestamp(&self, day_first: Option<bool>) -> Option<i64> {
        Some(midnight_of(self.day(day_first)?) + self.since_midnight.unwrap_or(0))
    }
}

/// A time of day. An offset is subtracted, and the result wraps at midnight.
pub(super) fn parse_time(text: &str, dialect: Dialect) -> Option<i64> {
    if let Some(millis) = strict::time(text.as_bytes()) {
        return Some(millis);
    }
    match dialect {
        Dialect::Ksql => Scanner(text).partial_time(),
        // PostgreSQL drops the offset of a `time`.
        Dialect::Postgres if let Ok(time) = text.parse() => Some(millis_of(time)),
        _ => Scanner(text).written_clock().map(time_of_day),
    }
}

/// Whether a date in a file has a time of day. `None` if the text is no date.
pub(crate) fn has_clock(text: &str) -> Option<bool> {
    let moment = Moment::parse(text, Dialect::File).filter(Moment::exists)?;
    Some(moment.since_midnight.is_some())
}

/// Whether the day comes before the month, if a date in a file can be read in only one way.
pub(crate) fn shows_day_first(text: &str) -> Option<bool> {
    match Moment::parse(text, Dialect::File)?.date {
        WrittenDate { day_first: Some(_), month_first: None } => Some(true),
        WrittenDate { day_first: None, month_first: Some(_) } => Some(false),
        _ => None,
    }
}

/// Whether the text starts like `2024-03-04T13:`, and has no leap second or zone in brackets.
///
/// ISO 8601 has terser forms, such as `20240304T13`, but only PostgreSQL takes those for times.
fn has_common_iso_shape(text: &str) -> bool {
    match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _, _, _, _, b':', rest @ ..] => {
            !matches!(rest, [_, _, b':', b'6', ..] | [.., b']'])
        }
        _ => false,
    }
}

fn millis_of(time: civil::Time) -> i64 {
    let whole_seconds = clock_millis(time.hour().into(), time.minute().into(), time.second().into());
    whole_seconds + i64::from(time.subsec_nanosecond()) / NANOS_PER_MILLI
}

enum DatePart {
    Year(i64),
    MonthName(i64),
    Number(i64),
}

/// The text that is still to be read.
struct Scanner<'a>(&'a str);

/// What people write: `4 March 2024 1:05 PM`, `04.03.2024`, `Mon, 04 Mar 2024 13:05:00 GMT`.
impl Scanner<'_> {
    fn written_timestamp(mut self) -> Option<Moment> {
        let date = self.written_date()?;
        if self.0.is_empty() {
            return Some(Moment { date, since_midnight: None });
        }
        let clock = self.0.strip_prefix(['T', 't', ' ', ','])?;
        Some(Moment { date, since_midnight: Some(Scanner(clock).written_clock()?) })
    }

    fn written_date(&mut self) -> Option<WrittenDate> {
        use DatePart::{MonthName, Number, Year};
        let is_separator = |character| matches!(character, '-' | '/' | '.' | ' ' | ',');
        // A weekday of three letters, as in e-mail and HTTP.
        if let Some(after_weekday) = self.0.get(3..).and_then(|rest| rest.strip_prefix(", ")) {
            self.0 = after_weekday;
        }
        let first = self.date_part()?;
        let separator = self.take_while(is_separator);
        let second = self.date_part()?;
        self.take_while(is_separator);
        let third = self.date_part()?;

        let days = match (first, second, third) {
            (Year(year), Number(month) | MonthName(month), Number(day))
            | (Number(day), MonthName(month), Year(year))
            | (MonthName(month), Number(day), Year(year)) => days_since_epoch(year, month, day),
            // Those who write points put the day first.
            (Number(day), Number(month), Year(year)) if separator.starts_with('.') => {
                days_since_epoch(year, month, day)
            }
            (Number(one), Number(other), Year(year)) => {
                let day_first = days_since_epoch(year, other, one);
                let month_first = days_since_epoch(year, one, other);
                return Some(WrittenDate { day_first, month_first });
            }
            _ => return None,
        };
        Some(WrittenDate::certain(days))
    }

    fn date_part(&mut self) -> Option<DatePart> {
        let digits = self.digits();
        match digits.len() {
            4 => digits.parse().ok().map(DatePart::Year),
            1 | 2 => digits.parse().ok().map(DatePart::Number),
            0 => self.month_name().map(DatePart::MonthName),
            _ => None,
        }
    }

    /// Three letters or more of a month's name.
    fn month_name(&mut self) -> Option<i64> {
        let word = self.take_while(|character| character.is_ascii_alphabetic());
        if word.len() < 3 {
            return None;
        }
        let index = MONTH_NAMES.iter().position(|name| strip_word(name, word).is_some())?;
        Some(index as i64 + 1)
    }

    /// The rest, as a time of day less its offset from UTC.
    fn written_clock(mut self) -> Option<i64> {
        self.skip_spaces();
        let hour = self.number_below(24)?;
        self.expect(":")?;
        let minute = self.number_below(60)?;
        let second = self.optional_number(":", 0)?;
        let has_fraction = self.eat(".") || self.eat(",");
        let fraction = if has_fraction { strict::fraction_millis(self.digits().as_bytes())? } else { 0 };
        let hour = self.with_half_of_day(hour)?;
        Some(clock_millis(hour, minute, second) + fraction - self.written_offset()?)
    }

    /// The hour from 0 to 23, once any `AM` or `PM` is read.
    fn with_half_of_day(&mut self, hour: i64) -> Option<i64> {
        self.skip_spaces();
        let is_morning = self.eat("am");
        if !is_morning && !self.eat("pm") {
            return Some(hour);
        }
        match hour {
            1..=12 if is_morning => Some(hour % 12),
            1..=12 => Some(hour % 12 + 12),
            _ => None,
        }
    }

    /// The rest, as an offset from UTC. Nothing is none.
    fn written_offset(mut self) -> Option<i64> {
        self.skip_spaces();
        for name in ["z", "utc", "gmt"] {
            if self.eat(name) {
                break;
            }
        }
        match read_offset(self.0) {
            Some((offset, "")) => Some(offset_millis(offset)),
            _ if self.0.is_empty() => Some(0),
            _ => None,
        }
    }
}

/// What ksqlDB casts: any beginning of `2024-05-17T09:30:00.250`, and then any zone.
impl Scanner<'_> {
    fn partial_timestamp(mut self) -> Option<Moment> {
        let DatePart::Year(year) = self.date_part()? else { return None };
        let month = self.optional_number("-", 1)?;
        let day = self.optional_number("-", 1)?;
        let days = days_since_epoch(year, month, day)?;

        let is_separated = self.eat("T") || self.eat(" ");
        let has_clock = is_separated && self.0.starts_with(|character: char| character.is_ascii_digit());
        let local = midnight_of(days) + if has_clock { self.partial_clock()? } else { 0 };
        let instant = match self.0.trim_start() {
            "" | "Z" | "z" => local,
            zone => to_instant(local, &time_zone(zone).ok()?).ok()?,
        };
        Some(Moment { date: WrittenDate::certain(Some(days)), since_midnight: Some(instant - midnight_of(days)) })
    }

    /// By itself, a time needs its minutes.
    fn partial_time(mut self) -> Option<i64> {
        let has_minutes = self.0.contains(':');
        let millis = self.partial_clock()?;
        if has_minutes && self.0.is_empty() && millis < MILLIS_PER_DAY { Some(millis) } else { None }
    }

    /// Up to `24:00`, which is the end of the day.
    fn partial_clock(&mut self) -> Option<i64> {
        let hour = self.number_below(25)?;
        let minute = self.optional_number(":", 0)?;
        let second = self.optional_number(":", 0)?;
        let fraction = if self.eat(".") { strict::fraction_millis(self.digits().as_bytes()) } else { None };
        let millis = clock_millis(hour, minute, second) + fraction.unwrap_or(0);
        if millis <= MILLIS_PER_DAY { Some(millis) } else { None }
    }
}

impl<'a> Scanner<'a> {
    /// A number below 60 after `separator`, or `default` if the separator is not there.
    fn optional_number(&mut self, separator: &str, default: i64) -> Option<i64> {
        if self.eat(separator) { self.number_below(60) } else { Some(default) }
    }

    /// A number of one or two digits.
    fn number_below(&mut self, limit: i64) -> Option<i64> {
        let digits = self.digits();
        let number = digits.parse().ok()?;
        if digits.len() <= 2 && number < limit { Some(number) } else { None }
    }

    fn digits(&mut self) -> &'a str {
        self.take_while(|character| character.is_ascii_digit())
    }

    fn skip_spaces(&mut self) {
        self.0 = self.0.trim_start();
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.0.find(|character| !is_wanted(character)).unwrap_or(self.0.len());
        let (taken, rest) = self.0.split_at(end);
        self.0 = rest;
        taken
    }

    fn expect(&mut self, word: &str) -> Option<()> {
        self.0 = strip_word(self.0, word)?;
        Some(())
    }

    fn eat(&mut self, word: &str) -> bool {
        self.expect(word).is_some()
    }
}
