//! The letters of Java's `DateTimeFormatter`.

use std::iter::Peekable;
use std::str::Chars;

use super::item::{
    ERAS, FULL_NAME, HALVES, Item, OffsetStyle, Part, QUARTERS, SHORT_NAME, SHORT_QUARTERS, WEEKDAYS, push_literal,
};
use crate::value::MAX_NESTING;
use crate::value::time::MONTH_NAMES;

type Letters<'a> = Peekable<Chars<'a>>;

pub(super) fn items(source: &str) -> Result<Vec<Item>, String> {
    section(&mut source.chars().peekable(), 0)
}

/// The items up to the end, or to the `]` that closes an optional section.
fn section(letters: &mut Letters, depth: usize) -> Result<Vec<Item>, String> {
    let mut items = Vec::new();
    while let Some(character) = letters.next() {
        match character {
            '[' if depth == MAX_NESTING => return Err("it nests too deeply".to_owned()),
            '[' => items.push(Item::Optional(section(letters, depth + 1)?)),
            ']' if depth == 0 => return Err("a ] has no [".to_owned()),
            ']' => break,
            '\'' => quoted(letters, &mut items)?,
            'p' => {
                let width = run_length('p', letters);
                let letter = letters.next().filter(char::is_ascii_alphabetic).ok_or("p must come before a letter")?;
                let padded = field(letter, run_length(letter, letters))?;
                items.push(Item::Padded(width, Box::new(padded)));
            }
            _ if character.is_ascii_alphabetic() => items.push(field(character, run_length(character, letters))?),
            _ => push_literal(&mut items, character),
        }
    }
    Ok(items)
}

/// Takes the repeats of a letter that has just been read, and counts it with them.
fn run_length(letter: char, letters: &mut Letters) -> usize {
    let mut length = 1;
    while letters.next_if_eq(&letter).is_some() {
        length += 1;
    }
    length
}

/// Reads on from an opening quote. Two quotes stand for one, inside quotes or not.
fn quoted(letters: &mut Letters, items: &mut Vec<Item>) -> Result<(), String> {
    if letters.next_if_eq(&'\'').is_some() {
        push_literal(items, '\'');
        return Ok(());
    }
    loop {
        match letters.next().ok_or("a quote is not closed")? {
            '\'' if letters.next_if_eq(&'\'').is_none() => return Ok(()),
            character => push_literal(items, character),
        }
    }
}

fn field(letter: char, count: usize) -> Result<Item, String> {
    let number = |part, most| Item::number(part, count, most);
    let year = |part| if count == 2 { Item::ShortYear { part, digits: 2, base: 2000 } } else { number(part, 4) };
    let letters = match count {
        ..=3 => SHORT_NAME,
        4 => FULL_NAME,
        _ => 1,
    };
    let name = |part, names| Item::Name { part, names, letters };
    Ok(match (letter, count) {
        ('G', 1..=5) => name(Part::Era, ERAS),
        ('u', 1..=10) => year(Part::Year),
        ('y', 1..=10) => year(Part::YearOfEra),
        ('Y', 1..=10) => year(Part::UsWeekYear),
        ('Q' | 'q', 1..=2) => number(Part::Quarter, 1),
        ('Q' | 'q', 3) => name(Part::Quarter, SHORT_QUARTERS),
        ('Q' | 'q', 4..=5) => name(Part::Quarter, QUARTERS),
        ('M' | 'L', 1..=2) => number(Part::Month, 2),
        ('M' | 'L', 3..=5) => name(Part::Month, MONTH_NAMES),
        ('w', 1..=2) => number(Part::UsWeek, 2),
        ('W', 1) => number(Part::UsWeekOfMonth, 1),
        ('d', 1..=2) => number(Part::Day, 2),
        ('D', 1..=3) => number(Part::DayOfYear, 3),
        ('F', 1) => number(Part::WeekdayInMonth, 1),
        ('e' | 'c', 1..=2) => number(Part::UsWeekday, 1),
        ('E' | 'e' | 'c', 1..=5) => name(Part::Weekday, WEEKDAYS),
        ('a', 1) => name(Part::Half, HALVES),
        ('H', 1..=2) => number(Part::Hour, 2),
        ('k', 1..=2) => number(Part::ClockHour, 2),
        ('K', 1..=2) => number(Part::HourOfHalf, 2),
        ('h', 1..=2) => number(Part::ClockHourOfHalf, 2),
        ('m', 1..=2) => number(Part::Minute, 2),
        ('s', 1..=2) => number(Part::Second, 2),
        ('S', 1..=9) => Item::Fraction { width: count, fewest: count, most: count },
        ('n', 1..=18) => number(Part::Nano, 9),
        ('A', 1..=18) => number(Part::MilliOfDay, 8),
        ('N', 1..=18) => number(Part::NanoOfDay, 14),
        ('V', 2) | ('z' | 'v', 4) => Item::Zone { is_id: true },
        ('z', 1..=3) | ('v', 1) => Item::Zone { is_id: false },
        ('X' | 'x' | 'Z', 1..=5) | ('O', 1 | 4) => Item::Offset(offset_style(letter, count)),
        _ if "GuyYQqMLwWdDFecEaHkKhmsSnANVzvXxZO".contains(letter) => {
            return Err(format!("{letter} cannot stand {count} times in a row"));
        }
        _ => return Err(format!("the letter {letter} has no meaning; put plain text in single quotes")),
    })
}

fn offset_style(letter: char, count: usize) -> OffsetStyle {
    let plain = OffsetStyle { prefix: "", separator: "", hour_digits: 2, always_minutes: true, zero: None };
    let named = OffsetStyle { prefix: "GMT", separator: ":", zero: Some("GMT"), ..plain };
    match (letter, count) {
        ('O', 1) => OffsetStyle { hour_digits: 1, always_minutes: false, ..named },
        ('O' | 'Z', 4) => named,
        ('Z', 1..=3) => plain,
        _ => OffsetStyle {
            separator: if count == 3 || count == 5 { ":" } else { "" },
            always_minutes: count > 1,
            zero: if letter == 'x' { None } else { Some("Z") },
            ..plain
        },
    }
}
