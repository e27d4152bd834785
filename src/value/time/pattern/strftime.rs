//! The `%` codes of `strftime`.

use super::item::{FULL_NAME, HALVES, Item, OffsetStyle, Part, SHORT_NAME, WEEKDAYS, push_literal};
use crate::value::time::MONTH_NAMES;

pub(super) fn items(source: &str) -> Result<Vec<Item>, String> {
    let mut compiled = Vec::new();
    let mut characters = source.chars().peekable();
    while let Some(character) = characters.next() {
        if character != '%' || characters.next_if_eq(&'%').is_some() {
            push_literal(&mut compiled, character);
            continue;
        }
        let is_padded = characters.next_if_eq(&'-').is_none();
        match characters.next().ok_or("it ends with %")? {
            'c' => compiled.extend(items("%F %T")?),
            'F' | 'x' => compiled.extend(items("%Y-%m-%d")?),
            'T' | 'X' => compiled.extend(items("%H:%M:%S")?),
            code => compiled.push(field(code, is_padded)?),
        }
    }
    Ok(compiled)
}

fn field(code: char, is_padded: bool) -> Result<Item, String> {
    let number = |part, most| Item::Number { part, width: if is_padded { most } else { 1 }, fewest: 1, most };
    let name = |part, names, letters| Item::Name { part, names, letters };
    let fraction = |width| Item::Fraction { width, fewest: 1, most: width };
    Ok(match code {
        'Y' => number(Part::Year, 4),
        'y' => Item::ShortYear { part: Part::Year, digits: 2, base: 1969 },
        'G' => number(Part::IsoWeekYear, 4),
        'V' => number(Part::IsoWeek, 2),
        'm' => number(Part::Month, 2),
        'b' | 'h' => name(Part::Month, MONTH_NAMES, SHORT_NAME),
        'B' => name(Part::Month, MONTH_NAMES, FULL_NAME),
        'd' => number(Part::Day, 2),
        'j' => number(Part::DayOfYear, 3),
        'a' => name(Part::Weekday, WEEKDAYS, SHORT_NAME),
        'A' => name(Part::Weekday, WEEKDAYS, FULL_NAME),
        'u' => number(Part::Weekday, 1),
        'w' => number(Part::WeekdayFromZero, 1),
        'p' => name(Part::Half, HALVES, FULL_NAME),
        'H' => number(Part::Hour, 2),
        'I' => number(Part::ClockHourOfHalf, 2),
        'M' => number(Part::Minute, 2),
        'S' => number(Part::Second, 2),
        'g' => fraction(3),
        'f' => fraction(6),
        'n' => fraction(9),
        'z' => {
            Item::Offset(OffsetStyle { prefix: "", separator: ":", hour_digits: 2, always_minutes: false, zero: None })
        }
        'Z' => Item::Zone { is_id: false },
        _ => return Err(format!("%{} is not supported", code.escape_debug())),
    })
}
