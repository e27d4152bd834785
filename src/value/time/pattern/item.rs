//! What a pattern compiles to.

/// The lengths that a name is cut to.
pub(super) const SHORT_NAME: usize = 3;
pub(super) const FULL_NAME: usize = usize::MAX;

/// The digits of a fraction of a second in nanoseconds.
pub(super) const NANO_DIGITS: usize = 9;

/// The Julian day of 1970-01-01.
pub(super) const JULIAN_EPOCH: i64 = 2_440_588;

pub(super) const WEEKDAYS: &[&str] = &["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
pub(super) const HALVES: &[&str] = &["AM", "PM"];
pub(super) const ERAS: &[&str] = &["BC", "AD"];
pub(super) const SHORT_QUARTERS: &[&str] = &["Q1", "Q2", "Q3", "Q4"];
pub(super) const QUARTERS: &[&str] = &["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"];

#[derive(Clone, Debug)]
pub(super) enum Item {
    Literal(String),
    /// Written with at least `width` digits. Read with `fewest` to `most`.
    Number {
        part: Part,
        width: usize,
        fewest: usize,
        most: usize,
    },
    /// A space or a sign of punctuation. Reading takes any such character, or none.
    Separator(char),
    /// The last digits of a year. Reading gives the first year from `base` that ends in them.
    ShortYear {
        part: Part,
        digits: usize,
        base: i64,
    },
    /// A fraction of a second, written with `width` digits.
    Fraction {
        width: usize,
        fewest: usize,
        most: usize,
    },
    /// The name of a part's value, cut to `letters`. The first name is that of the value 1.
    Name {
        part: Part,
        names: &'static [&'static str],
        letters: usize,
    },
    Offset(OffsetStyle),
    /// `Europe/London`, or else `BST`.
    Zone {
        is_id: bool,
    },
    /// What reading may skip.
    Optional(Vec<Item>),
    /// An item with spaces before it, up to a width.
    Padded(usize, Box<Item>),
    /// An item with spaces after it, up to a width.
    Filled(usize, Box<Item>),
    /// An item in capitals, or else in small letters.
    Recased {
        capitals: bool,
        item: Box<Item>,
    },
    /// A number, and then its `st`, `nd`, `rd` or `th`.
    Ordinal(Box<Item>),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct OffsetStyle {
    pub(super) prefix: &'static str,
    pub(super) separator: &'static str,
    pub(super) hour_digits: usize,
    pub(super) always_minutes: bool,
    /// What stands for no offset, in place of digits.
    pub(super) zero: Option<&'static str>,
}

/// A number that a time has. Those of the date come first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Part {
    /// 1 before the year 1, and 2 from then on.
    Era,
    Year,
    YearOfEra,
    Century,
    Quarter,
    Month,
    Day,
    DayOfYear,
    /// Monday is 1.
    Weekday,
    /// Sunday is 1. Weeks begin then, and the first of a year is the one with January 1.
    UsWeekday,
    UsWeek,
    UsWeekYear,
    UsWeekOfMonth,
    /// Sunday is 0.
    WeekdayFromZero,
    /// Which of the month's days of that name it is.
    WeekdayInMonth,
    /// Weeks counted from January 1, whatever its weekday.
    WeekOfYear,
    JulianDay,
    IsoWeek,
    IsoWeekYear,
    /// 1 before noon, and 2 from then on.
    Half,
    Hour,
    /// 1 to 24.
    ClockHour,
    /// 0 to 11.
    HourOfHalf,
    /// 1 to 12.
    ClockHourOfHalf,
    Minute,
    Second,
    Nano,
    SecondOfDay,
    MilliOfDay,
    NanoOfDay,
}

pub(super) const PARTS: usize = Part::NanoOfDay as usize + 1;

impl Part {
    fn is_of_date(self) -> bool {
        self < Self::Half
    }
}

impl Item {
    pub(super) fn number(part: Part, width: usize, most: usize) -> Self {
        Self::Number { part, width, fewest: width, most: most.max(width) }
    }

    pub(super) fn shows_only(&self, of_date: bool) -> bool {
        match self {
            Self::Number { part, .. } | Self::ShortYear { part, .. } | Self::Name { part, .. } => {
                part.is_of_date() == of_date
            }
            Self::Fraction { .. } => !of_date,
            Self::Padded(_, item) | Self::Filled(_, item) | Self::Recased { item, .. } | Self::Ordinal(item) => {
                item.shows_only(of_date)
            }
            Self::Optional(items) => items.iter().all(|item| item.shows_only(of_date)),
            Self::Literal(_) | Self::Separator(_) | Self::Offset(_) | Self::Zone { .. } => true,
        }
    }
}

pub(super) fn push_literal(items: &mut Vec<Item>, character: char) {
    match items.last_mut() {
        Some(Item::Literal(text)) => text.push(character),
        _ => items.push(Item::Literal(character.into())),
    }
}

/// A name cut to some letters. All the names are ASCII.
pub(super) fn cut(name: &str, letters: usize) -> &str {
    &name[..letters.min(name.len())]
}
