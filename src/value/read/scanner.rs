//! Dates and times that are not ISO 8601.

use jiff::tz::TimeZone;

use super::moment::{Clock, Moment, WrittenDate};
use super::strict;
use crate::value::name::strip_word;
use crate::value::time::{
    MICROS_PER_DAY, MONTH_NAMES, clock_micros, days_since_epoch, postgres_zone, read_offset, time_zone,
};

enum DatePart {
    Year(i64),
    MonthName(i64),
    Number(i64),
}

pub(super) struct Scanner<'a> {
    /// The text that is still to be read.
    rest: &'a str,
    is_before_christ: bool,
    /// Whether a zone may be an abbreviation. In a file `CST` could be any of several.
    takes_abbreviations: bool,
}

/// What people write: `4 March 2024 1:05 PM`, `04.03.2024`, `Mon, 04 Mar 2024 13:05:00 GMT`.
impl Scanner<'_> {
    pub(super) fn written_timestamp(mut self) -> Option<Moment> {
        let date = self.written_date()?;
        if self.rest.is_empty() {
            return Some(Moment { date, clock: None });
        }
        self.rest = self.rest.strip_prefix(['T', 't', ' ', ','])?;
        Some(Moment { date, clock: Some(self.written_clock()?) })
    }

    /// The same, perhaps with `BC` at its end, or with a zone and no time, which JDBC sends for a date.
    pub(super) fn postgres_timestamp(mut self) -> Option<Moment> {
        if let Some(rest) = self.rest.strip_suffix(" BC") {
            self.rest = rest;
            self.is_before_christ = true;
        }
        self.takes_abbreviations = true;
        let Some((date, offset)) = self.rest.rsplit_once(' ').filter(|(date, _)| !date.contains(':')) else {
            return self.written_timestamp();
        };
        let Some((offset, "")) = read_offset(offset) else { return self.written_timestamp() };
        let date = Self { rest: date, ..self }.written_timestamp()?.date;
        Some(Moment { date, clock: Some(Clock { zone: Some(TimeZone::fixed(offset)), ..Clock::default() }) })
    }

    fn written_date(&mut self) -> Option<WrittenDate> {
        use DatePart::{MonthName, Number, Year};
        let is_separator = |character| matches!(character, '-' | '/' | '.' | ' ' | ',');
        // A weekday of three letters, as in e-mail and HTTP.
        if let Some(after_weekday) = self.rest.get(3..).and_then(|rest| rest.strip_prefix(", ")) {
            self.rest = after_weekday;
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
            4 if self.is_before_christ => digits.parse().ok().map(|year: i64| DatePart::Year(1 - year)),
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

    /// The rest, as a time of day up to `24:00`, and perhaps a zone.
    pub(super) fn written_clock(mut self) -> Option<Clock> {
        self.skip_spaces();
        let hour = self.number_below(25)?;
        self.expect(":")?;
        let minute = self.number_below(60)?;
        let second = self.optional_number(":", 0)?;
        let fraction = if self.eat(".") || self.eat(",") { self.fraction()? } else { Clock::default() };
        let micros = clock_micros(self.with_half_of_day(hour)?, minute, second) + fraction.micros;
        self.skip_spaces();
        let zone = if self.rest.is_empty() { None } else { Some(self.written_zone()?) };
        if micros <= MICROS_PER_DAY { Some(Clock { micros, zone, ..fraction }) } else { None }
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

    /// The rest, as an offset from UTC or the name of a zone.
    fn written_zone(mut self) -> Option<TimeZone> {
        let name = self.rest;
        let names_utc = ["z", "utc", "gmt"].into_iter().any(|word| self.eat(word));
        match read_offset(self.rest) {
            Some((offset, "")) => Some(TimeZone::fixed(offset)),
            _ if names_utc && self.rest.is_empty() => Some(TimeZone::UTC),
            _ if self.takes_abbreviations || name.contains('/') => postgres_zone(name).ok(),
            _ => None,
        }
    }
}

/// What ksqlDB casts: any beginning of `2024-05-17T09:30:00.250`, and then any zone.
impl Scanner<'_> {
    pub(super) fn partial_timestamp(mut self) -> Option<Moment> {
        let DatePart::Year(year) = self.date_part()? else { return None };
        let month = self.optional_number("-", 1)?;
        let day = self.optional_number("-", 1)?;
        let days = days_since_epoch(year, month, day)?;

        let is_separated = self.eat("T") || self.eat(" ");
        let has_clock = is_separated && self.rest.starts_with(|character: char| character.is_ascii_digit());
        let mut clock = if has_clock { Some(self.partial_clock()?) } else { None };
        self.skip_spaces();
        if !self.rest.is_empty() {
            clock.get_or_insert_default().zone =
                Some(if self.rest == "z" { TimeZone::UTC } else { time_zone(self.rest).ok()? });
        }
        Some(Moment { date: WrittenDate::certain(Some(days)), clock })
    }

    /// By itself, a time needs its minutes.
    pub(super) fn partial_time(mut self) -> Option<Clock> {
        let has_minutes = self.rest.contains(':');
        let clock = self.partial_clock()?;
        if has_minutes && self.rest.is_empty() && clock.micros < MICROS_PER_DAY { Some(clock) } else { None }
    }

    /// Up to `24:00`, which is the end of the day.
    fn partial_clock(&mut self) -> Option<Clock> {
        let hour = self.number_below(25)?;
        let minute = self.optional_number(":", 0)?;
        let second = self.optional_number(":", 0)?;
        let fraction = if self.eat(".") { self.fraction().unwrap_or_default() } else { Clock::default() };
        let micros = clock_micros(hour, minute, second) + fraction.micros;
        if micros <= MICROS_PER_DAY { Some(Clock { micros, ..fraction }) } else { None }
    }
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { rest: text, is_before_christ: false, takes_abbreviations: false }
    }

    /// The digits after a point, as that much after midnight.
    fn fraction(&mut self) -> Option<Clock> {
        let digits = self.digits().as_bytes();
        Some(Clock { micros: strict::fraction_micros(digits)?, is_finer: strict::is_finer(digits), zone: None })
    }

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
        self.rest = self.rest.trim_start();
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|character| !is_wanted(character)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    fn expect(&mut self, word: &str) -> Option<()> {
        self.rest = strip_word(self.rest, word)?;
        Some(())
    }

    fn eat(&mut self, word: &str) -> bool {
        self.expect(word).is_some()
    }
}
