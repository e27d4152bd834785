//! Intervals: `1 year 2 mons 3 days 04:05:06`, `2h 30m ago`, `1-2 3 4:05`, and ISO 8601's `P1Y2M3DT4H`.

use super::digits::Digits;
use crate::value::interval::DAYS_PER_MONTH;
use crate::value::time::{MICROS_PER_DAY, NANOS_PER_MICRO, Unit};
use crate::value::{Interval, Misfit};

/// Amounts are counted in billionths, so that fractions are exact.
const PLACES: u8 = 9;
const ONE: i128 = 10_i128.pow(PLACES as u32);

pub(crate) fn read_interval(text: &str) -> Result<Interval, Misfit> {
    let lower = text.to_ascii_lowercase();
    let mut total = Total::default();
    let sign = match lower.strip_prefix(['-', '+']).unwrap_or(&lower).strip_prefix('p') {
        Some(designated) => total.add_iso(designated).map(|()| if lower.starts_with('-') { -1 } else { 1 }),
        None => total.add_words(&lower),
    };
    let sign = sign.ok_or_else(|| Misfit::because("write it like '1 day 2 hours' or '01:30:00'"))?;
    let Total { months, days, billionths_of_micros } = total;
    let micros = (billionths_of_micros + billionths_of_micros.signum() * ONE / 2) / ONE;
    Interval::of_parts(sign * months, sign * days, sign * micros).ok_or_else(Misfit::out_of_range)
}

#[derive(Default)]
struct Total {
    months: i128,
    days: i128,
    billionths_of_micros: i128,
}

impl Total {
    /// A fraction of a month becomes days, and one of a day becomes microseconds.
    fn add(&mut self, amount: i128, unit: Unit) -> Option<()> {
        match unit {
            Unit::Nanosecond => self.add(amount / i128::from(NANOS_PER_MICRO), Unit::MICROSECOND),
            Unit::Micros(length) => {
                self.billionths_of_micros =
                    self.billionths_of_micros.checked_add(amount.checked_mul(length.into())?)?;
                // The bound leaves room to round.
                (self.billionths_of_micros.unsigned_abs() < 1 << 120).then_some(())
            }
            Unit::Days(length) => {
                let days = amount.checked_mul(length.into())?;
                self.days = self.days.checked_add(days / ONE)?;
                self.add(days % ONE, Unit::Micros(MICROS_PER_DAY))
            }
            Unit::Months(length) => {
                let months = amount.checked_mul(length.into())?;
                self.months = self.months.checked_add(months / ONE)?;
                if unit == Unit::MONTH {
                    return self.add(months % ONE, Unit::Days(DAYS_PER_MONTH));
                }
                // A fraction of a year is rounded to months.
                self.months += months % ONE * 2 / ONE;
                Some(())
            }
        }
    }

    /// Gives the sign of the whole, which `ago` turns round.
    fn add_words(&mut self, text: &str) -> Option<i128> {
        let (text, sign) = text.strip_suffix("ago").map_or((text, 1), |text| (text, -1));
        let is_gap = |character: char| character.is_whitespace() || character == ',';
        let mut rest = text.strip_prefix('@').unwrap_or(text).trim_matches(is_gap);
        if rest.is_empty() {
            return None;
        }
        while !rest.is_empty() {
            let (amount, after) =
                split_while(rest, |character| character.is_ascii_digit() || "+-.:".contains(character));
            let (unit, after) = split_while(after.trim_start(), char::is_alphabetic);
            rest = after.trim_start_matches(is_gap);
            match (unit, amount.get(1..)?.contains('-')) {
                ("", _) if amount.contains(':') => {
                    self.add_separated(amount, ':', &[Unit::HOUR, Unit::MINUTE, Unit::SECOND])?
                }
                ("", true) => self.add_separated(amount, '-', &[Unit::YEAR, Unit::MONTH])?,
                // A bare number is days before a time, and seconds at the end.
                ("", _) if rest.is_empty() => self.add(number(amount)?, Unit::SECOND)?,
                ("", _) if rest.split(is_gap).next()?.contains(':') => self.add(number(amount)?, Unit::DAY)?,
                _ => self.add(number(amount)?, Unit::named(unit).ok()?)?,
            }
        }
        Some(sign)
    }

    /// Amounts such as `-4:05:06`, which share one sign.
    fn add_separated(&mut self, text: &str, separator: char, mut units: &[Unit]) -> Option<()> {
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let amounts: Vec<&str> = text.strip_prefix(['-', '+']).unwrap_or(text).split(separator).collect();
        // `1:30.5` is minutes and seconds.
        if amounts.len() == 2 && amounts[1].contains('.') {
            units = &units[1..];
        }
        for (at, amount) in amounts.into_iter().enumerate() {
            let amount = number(amount).filter(|amount| *amount >= 0 && (at == 0 || *amount < 60 * ONE))?;
            self.add(sign * amount, *units.get(at)?)?;
        }
        Some(())
    }

    /// What follows the `P`.
    fn add_iso(&mut self, mut rest: &str) -> Option<()> {
        let mut is_time = false;
        loop {
            if let Some(time) = rest.strip_prefix('t') {
                is_time = true;
                rest = time;
            }
            let (amount, after) = split_while(rest, |character| !character.is_alphabetic());
            let (designator, after) = after.split_at_checked(1)?;
            let unit = if designator == "m" && !is_time { Unit::MONTH } else { Unit::named(designator).ok()? };
            self.add(number(amount)?, unit)?;
            if after.is_empty() {
                return Some(());
            }
            rest = after;
        }
    }
}

fn number(text: &str) -> Option<i128> {
    Some(Digits::parse(text).ok()?.at_scale(PLACES).ok()?.units)
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|character| !belongs(character)).unwrap_or(text.len()))
}
