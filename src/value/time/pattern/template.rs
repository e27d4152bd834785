//! The keywords of PostgreSQL's `to_char` and `to_timestamp`.

use super::item::{ERAS, FULL_NAME, HALVES, Item, OffsetStyle, Part, SHORT_NAME, WEEKDAYS, push_literal};
use crate::value::name::strip_word;
use crate::value::time::MONTH_NAMES;

/// Each comes before any that it begins with.
const KEYWORDS: &str = "A.M. P.M. AM PM A.D. B.C. AD BC CC DAY DDD DD DY D FF1 FF2 FF3 FF4 FF5 FF6 HH24 HH12 HH IDDD ID \
    IW IYYY IYY IY I J MI MM MONTH MON MS OF Q RM SSSSS SSSS SS TZH:TZM TZHTZM TZH TZM TZ US WW W Y,YYY YYYY YYY YY Y FX TM";

const DOTTED_HALVES: &[&str] = &["A.M.", "P.M."];
const DOTTED_ERAS: &[&str] = &["B.C.", "A.D."];
const ROMAN_MONTHS: &[&str] = &["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];

/// Full names are filled with spaces to the length of the longest.
const LONGEST_NAME: usize = "September".len();
const LONGEST_ROMAN: usize = "VIII".len();

pub(super) fn items(source: &str) -> Result<Vec<Item>, String> {
    let mut items = Vec::new();
    let mut rest = source;
    while let Some(character) = rest.chars().next() {
        let unfilled = strip_word(rest, "FM");
        let from_keyword = unfilled.unwrap_or(rest);
        if let Some(keyword) = KEYWORDS.split(' ').find(|keyword| starts_with_keyword(from_keyword, keyword)) {
            let (written, after) = from_keyword.split_at(keyword.len());
            let (item, after) = with_suffix(field(keyword, written, unfilled.is_none())?, after);
            items.push(item);
            rest = after;
            continue;
        }
        rest = unfilled.unwrap_or(&rest[character.len_utf8()..]);
        match character {
            _ if unfilled.is_some() => {}
            '"' => rest = quoted(rest, &mut items),
            _ if character.is_ascii() && !character.is_ascii_alphanumeric() => items.push(Item::Separator(character)),
            _ => push_literal(&mut items, character),
        }
    }
    Ok(items)
}

/// A keyword is all in capitals or all in small letters. A name may also begin with a capital.
fn starts_with_keyword(text: &str, keyword: &str) -> bool {
    let is_name =
        ["Day", "Dy", "Month", "Mon"].iter().any(|name| name.eq_ignore_ascii_case(keyword) && text.starts_with(name));
    is_name || text.starts_with(keyword) || text.starts_with(&keyword.to_ascii_lowercase())
}

/// Takes the text up to a closing quote, and gives the rest.
fn quoted<'a>(text: &'a str, items: &mut Vec<Item>) -> &'a str {
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => push_literal(items, characters.next().unwrap_or(character)),
            _ => push_literal(items, character),
        }
    }
    characters.as_str()
}

/// Takes a `TH` or `th` after a number.
fn with_suffix(item: Item, text: &str) -> (Item, &str) {
    match (&item, text.split_at_checked(2)) {
        (Item::Number { .. } | Item::ShortYear { .. }, Some((suffix @ ("TH" | "th"), rest))) => {
            (in_case_of(suffix, Item::Ordinal(item.into())), rest)
        }
        _ => (item, text),
    }
}

/// An item in the case that its keyword was written in.
fn in_case_of(written: &str, item: Item) -> Item {
    match (written.contains(char::is_uppercase), written.contains(char::is_lowercase)) {
        (true, true) => item,
        (capitals, _) => Item::Recased { capitals, item: item.into() },
    }
}

fn field(keyword: &str, written: &str, is_filled: bool) -> Result<Item, String> {
    let number = |part, most| Item::Number { part, width: if is_filled { most } else { 1 }, fewest: 1, most };
    let short_year = |part, digits, base| Item::ShortYear { part, digits, base };
    let name = |part, names, letters| in_case_of(written, Item::Name { part, names, letters });
    let filled = |width, item: Item| if is_filled { Item::Filled(width, item.into()) } else { item };
    let fraction = |width| Item::Fraction { width, fewest: 1, most: width };
    let offset = |separator, always_minutes| {
        Item::Offset(OffsetStyle { prefix: "", separator, hour_digits: 2, always_minutes, zero: None })
    };
    Ok(match keyword {
        "AD" | "BC" => name(Part::Era, ERAS, FULL_NAME),
        "A.D." | "B.C." => name(Part::Era, DOTTED_ERAS, FULL_NAME),
        "CC" => number(Part::Century, 2),
        "YYYY" => number(Part::YearOfEra, 4),
        "YYY" => short_year(Part::YearOfEra, 3, 1520),
        "YY" => short_year(Part::YearOfEra, 2, 1970),
        "Y" => short_year(Part::YearOfEra, 1, 2000),
        "IYYY" => number(Part::IsoWeekYear, 4),
        "IYY" => short_year(Part::IsoWeekYear, 3, 1520),
        "IY" => short_year(Part::IsoWeekYear, 2, 1970),
        "I" => short_year(Part::IsoWeekYear, 1, 2000),
        "Q" => number(Part::Quarter, 1),
        "MONTH" => filled(LONGEST_NAME, name(Part::Month, MONTH_NAMES, FULL_NAME)),
        "MON" => name(Part::Month, MONTH_NAMES, SHORT_NAME),
        "MM" => number(Part::Month, 2),
        "RM" => filled(LONGEST_ROMAN, name(Part::Month, ROMAN_MONTHS, FULL_NAME)),
        "WW" => number(Part::WeekOfYear, 2),
        "IW" => number(Part::IsoWeek, 2),
        "W" => number(Part::WeekdayInMonth, 1),
        "DAY" => filled(LONGEST_NAME, name(Part::Weekday, WEEKDAYS, FULL_NAME)),
        "DY" => name(Part::Weekday, WEEKDAYS, SHORT_NAME),
        "DDD" => number(Part::DayOfYear, 3),
        "DD" => number(Part::Day, 2),
        "D" => number(Part::UsWeekday, 1),
        "ID" => number(Part::Weekday, 1),
        "J" => Item::Number { part: Part::JulianDay, width: 1, fewest: 1, most: 7 },
        "AM" | "PM" => name(Part::Half, HALVES, FULL_NAME),
        "A.M." | "P.M." => name(Part::Half, DOTTED_HALVES, FULL_NAME),
        "HH24" => number(Part::Hour, 2),
        "HH12" | "HH" => number(Part::ClockHourOfHalf, 2),
        "MI" => number(Part::Minute, 2),
        "SS" => number(Part::Second, 2),
        "SSSSS" | "SSSS" => Item::Number { part: Part::SecondOfDay, width: 1, fewest: 1, most: 5 },
        "FF1" => fraction(1),
        "FF2" => fraction(2),
        "FF3" | "MS" => fraction(3),
        "FF4" => fraction(4),
        "FF5" => fraction(5),
        "FF6" | "US" => fraction(6),
        "OF" | "TZH" => offset(":", false),
        "TZH:TZM" => offset(":", true),
        "TZHTZM" => offset("", true),
        "TZ" => in_case_of(written, Item::Zone { is_id: false }),
        _ => return Err(format!("{keyword} is not supported")),
    })
}
