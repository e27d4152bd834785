//! Reads a time in a pattern, ignoring case.

use jiff::tz::Offset;
use std::cmp::Reverse;

use super::Style;
use super::item::{Item, NANO_DIGITS, OffsetStyle, Part, cut};
use super::parts::Parts;
use crate::value::name::strip_word;
use crate::value::time::zone::{abbreviated_zone, read_zone_offset, time_zone};

pub(super) fn read(items: &[Item], style: Style, text: &str) -> Result<Parts, String> {
    let mut reader = Reader { rest: text, parts: Parts::new(style) };
    if reader.items(items).is_some() && (reader.rest.is_empty() || reader.is_loose()) {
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
    /// PostgreSQL skips spaces, and stops where either the text or the pattern ends.
    fn is_loose(&self) -> bool {
        self.parts.style == Style::Template
    }

    fn items(&mut self, items: &[Item]) -> Option<()> {
        for (at, item) in items.iter().enumerate() {
            if self.is_loose() && !matches!(item, Item::Literal(_) | Item::Separator(_)) {
                self.rest = self.rest.trim_start();
            }
            if self.is_loose() && self.rest.is_empty() {
                break;
            }
            self.item(item, &items[at + 1..])?;
        }
        Some(())
    }

    fn item(&mut self, item: &Item, following: &[Item]) -> Option<()> {
        match *item {
            Item::Literal(ref literal) => self.expect(literal),
            Item::Separator(_) => {
                // A sign before an offset belongs to that.
                let is_sign = self.rest.starts_with(['+', '-']) && matches!(following, [Item::Offset(_), ..]);
                if !is_sign && let Some(rest) = self.rest.strip_prefix(|next: char| !next.is_alphanumeric()) {
                    self.rest = rest;
                }
                Some(())
            }
            Item::Number { part, fewest, most, .. } => {
                let sign = if part == Part::Year && self.eat("-") { -1 } else { 1 };
                let (number, _) = self.digits(fewest, most, following)?;
                self.set(part, sign * number)
            }
            Item::ShortYear { part, digits, base } => {
                let stands_alone = self.is_loose() && matches!(following, [] | [Item::Separator(_), ..]);
                let (fewest, most) = if stands_alone { (1, "yyyy".len()) } else { (digits, digits) };
                let (number, length) = self.digits(fewest, most, following)?;
                let span = 10_i64.pow(digits as u32);
                self.set(part, if length > digits { number } else { base + (number - base).rem_euclid(span) })
            }
            Item::Fraction { fewest, most, .. } => {
                let (number, digits) = self.digits(fewest, most, following)?;
                self.set(Part::Nano, number * 10_i64.pow((NANO_DIGITS - digits) as u32))
            }
            Item::Name { part, names, letters } => {
                let found = (0..names.len()).filter(|&at| strip_word(self.rest, cut(names[at], letters)).is_some());
                // `I` begins `IV`, so the longest counts.
                let at = found.min_by_key(|&at| Reverse(cut(names[at], letters).len()))?;
                self.expect(cut(names[at], letters))?;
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
            Item::Filled(_, ref item) | Item::Recased { ref item, .. } => self.item(item, following),
            Item::Ordinal(ref item) => {
                self.item(item, &[])?;
                ["st", "nd", "rd", "th"].into_iter().find_map(|suffix| self.expect(suffix))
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
        Item::ShortYear { digits, .. } => Some(digits),
        _ => None,
    }
}
