//! Numbers in the patterns of PostgreSQL's `to_char`, such as `FM9,990.00`.

use crate::expr::Outcome;
use crate::expr::eval::Args;
use crate::expr::registry::{Body, compiles};
use crate::value::{Decimal, Value, decimal_of_double, quoted_text};
use std::iter::repeat;

pub(super) fn body() -> Body {
    compiles(1, Template::parse, write).rounding()
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    /// `0` shows a zero that `9` would leave blank.
    Digit {
        shows_zero: bool,
    },
    Point,
    Group,
    /// `S`, which before the digits keeps next to them.
    Sign,
    /// `MI`, `PL` or `SG`, which stay in their place: what they show for a negative number, and for any other.
    FixedSign([char; 2]),
    /// `PR`, which puts a negative number in angle brackets.
    Brackets,
    Literal(char),
}

const KEYWORDS: [(&str, Mark); 11] = [
    ("9", Mark::Digit { shows_zero: false }),
    ("0", Mark::Digit { shows_zero: true }),
    (".", Mark::Point),
    ("D", Mark::Point),
    (",", Mark::Group),
    ("G", Mark::Group),
    ("MI", Mark::FixedSign(['-', ' '])),
    ("PL", Mark::FixedSign([' ', '+'])),
    ("SG", Mark::FixedSign(['-', '+'])),
    ("S", Mark::Sign),
    ("PR", Mark::Brackets),
];

#[derive(Clone)]
struct Template {
    marks: Vec<Mark>,
    /// `FM` leaves out blanks, and the zeros at the end of a fraction.
    is_trimmed: bool,
}

impl Template {
    fn parse(source: &str) -> Outcome<Self> {
        let mut template = Self { marks: Vec::new(), is_trimmed: false };
        let mut is_quoted = false;
        let mut rest = source;
        while let Some(character) = rest.chars().next() {
            let comes_next =
                |word: &str| !is_quoted && rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
            let mut length = character.len_utf8();
            if let Some((word, mark)) = KEYWORDS.into_iter().find(|(word, _)| comes_next(word)) {
                template.marks.push(mark);
                length = word.len();
            } else if let Some(word) = ["EEEE", "RN", "TH", "L", "V"].into_iter().find(|word| comes_next(word)) {
                return Err(format!("{word} in the pattern {} is not supported", quoted_text(source)));
            } else if comes_next("FM") {
                template.is_trimmed = true;
                length = "FM".len();
            } else if character == '"' {
                is_quoted = !is_quoted;
            } else {
                template.marks.push(Mark::Literal(character));
            }
            rest = &rest[length..];
        }
        if template.marks.iter().filter(|mark| **mark == Mark::Point).count() > 1 {
            return Err(format!("the pattern {} has two points", quoted_text(source)));
        }
        Ok(template)
    }

    /// For each place of a digit before the point, and for each after it, whether it shows a zero.
    fn places(&self) -> [Vec<bool>; 2] {
        let mut sides = self.marks.split(|mark| *mark == Mark::Point).map(|side| {
            side.iter()
                .filter_map(|mark| if let Mark::Digit { shows_zero } = mark { Some(*shows_zero) } else { None })
                .collect()
        });
        [sides.next().unwrap_or_default(), sides.next().unwrap_or_default()]
    }

    /// What each place of a digit shows, which may be nothing, and whether the rounded number is negative.
    fn digits(&self, number: Option<Decimal>) -> (Vec<Option<char>>, bool) {
        let [whole_places, fraction_places] = self.places();
        let overflow = vec![Some('#'); whole_places.len() + fraction_places.len()];
        let Some(number) = number else { return (overflow, false) };
        let kept_places = fraction_places.len().min(number.scale().into());
        let rounded = number.rescale(kept_places as u8).unwrap_or(number);
        let text = rounded.to_string();
        let unsigned = text.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));

        let mut shown_places = fraction_places.len();
        if self.is_trimmed {
            let forced = fraction_places.iter().rposition(|&shows_zero| shows_zero).map_or(0, |last| last + 1);
            shown_places = forced.max(fraction.trim_end_matches('0').len());
        }
        // A half is `.5`.
        let whole = if whole == "0" && shown_places > 0 { "" } else { whole };
        let Some(blanks) = whole_places.len().checked_sub(whole.len()) else { return (overflow, rounded.units() < 0) };

        let first_zero = whole_places.iter().position(|&shows_zero| shows_zero).unwrap_or(blanks);
        let mut digits: Vec<_> = (0..blanks).map(|place| (place >= first_zero).then_some('0')).collect();
        digits.extend(whole.chars().chain(fraction.chars().chain(repeat('0')).take(shown_places)).map(Some));
        (digits, rounded.units() < 0)
    }

    /// What stands just before the first digit.
    fn leading_sign(&self, is_negative: bool) -> Option<char> {
        let first_digit = self.marks.iter().position(|mark| matches!(mark, Mark::Digit { .. } | Mark::Point))?;
        let shows_minus = |mark: &Mark| matches!(mark, Mark::Sign | Mark::FixedSign(['-', _]));
        let [negative, other] = match self.marks.iter().position(shows_minus) {
            Some(at) if self.marks[at] == Mark::Sign && at < first_digit => ['-', '+'],
            Some(_) => return None,
            None if self.marks.contains(&Mark::Brackets) => ['<', ' '],
            None => ['-', ' '],
        };
        Some(if is_negative { negative } else { other })
    }
}

fn write(args: Args, template: &Template) -> Outcome<String> {
    let number = match *args.value(0) {
        Value::Decimal(decimal) => Some(decimal),
        Value::Double(x) => decimal_of_double(x),
        _ => Some(Decimal::from_integer(args.int(0))),
    };
    let (digits, is_negative) = template.digits(number);
    let mut digits = digits.into_iter();
    let by_sign = |[negative, other]: [char; 2]| if is_negative { negative } else { other };
    let leading_sign = template.leading_sign(is_negative);

    let mut text = String::new();
    let mut has_begun = false;
    for &mark in &template.marks {
        let shown = match mark {
            Mark::Literal(character) => {
                text.push(character);
                continue;
            }
            Mark::Digit { .. } => digits.next().flatten(),
            Mark::Point => Some('.'),
            Mark::Group => has_begun.then_some(','),
            Mark::Sign if leading_sign.is_some() => continue,
            Mark::Sign => Some(by_sign(['-', '+'])),
            Mark::FixedSign(signs) => Some(by_sign(signs)),
            Mark::Brackets => Some(by_sign(['>', ' '])),
        };
        let begins = !has_begun && shown.is_some() && matches!(mark, Mark::Digit { .. } | Mark::Point);
        has_begun |= begins;
        let sign = if begins { leading_sign } else { None };
        text.extend(
            sign.into_iter()
                .chain([shown.unwrap_or(' ')])
                .filter(|&character| character != ' ' || !template.is_trimmed),
        );
    }
    Ok(text)
}
