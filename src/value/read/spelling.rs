//! The options of reading.

use crate::value::time::{MILLIS_PER_DAY, MILLIS_PER_SECOND, NANOS_PER_MILLI, Pattern};
use crate::value::{Dialect, Notes, excerpt};

/// How one input spells its values. A source fills this in from its options, and then from its first records.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spelling {
    pub(crate) dialect: Dialect,
    /// The text that stands for NULL, besides an empty field.
    pub(crate) null: String,
    pub(crate) decimal_comma: Option<bool>,
    /// Whether the day comes before the month in a date such as `03/04/2024`.
    pub(crate) day_first: Option<bool>,
    pub(crate) timestamp_format: Option<TimeFormat>,
    pub(crate) date_format: Option<TimeFormat>,
    /// Whether the types were inferred. Inference passes over words such as `NA`, so they are NULL here too.
    pub(crate) inferred: bool,
    /// Where warnings go, if anyone will read them.
    pub(crate) notes: Option<Notes>,
}

impl Spelling {
    /// A dialect with no options. It allocates nothing, so one can be made for each value.
    #[inline]
    pub(crate) fn of(dialect: Dialect) -> Self {
        Self { dialect, ..Self::default() }
    }

    /// Warns of a field that inference did not meet, since nobody chose to leave it out.
    pub(crate) fn note_undeclared(&self, name: &str) {
        if self.inferred {
            self.warn(name, || format!("the field {} is not in the first records, and was not read", excerpt(name)));
        }
    }

    pub(in crate::value) fn note_rounding(&self) {
        self.warn("rounding", || "some numbers had more places than their DECIMAL, and were rounded".to_owned());
    }

    pub(super) fn warn(&self, subject: &str, warning: impl FnOnce() -> String) {
        if let Some(notes) = &self.notes {
            notes.warn(subject, warning);
        }
    }
}

/// The value of `TIMESTAMP_FORMAT` or `DATE_FORMAT`.
#[derive(Clone, Debug)]
pub(crate) enum TimeFormat {
    Pattern(Pattern),
    /// A count since 1970, in units of this many nanoseconds.
    Epoch(i64),
}

impl TimeFormat {
    pub(crate) fn new(format: &str) -> Result<Self, String> {
        let nanos = match format.to_ascii_lowercase().as_str() {
            "epoch_days" => MILLIS_PER_DAY * NANOS_PER_MILLI,
            "epoch_seconds" => MILLIS_PER_SECOND * NANOS_PER_MILLI,
            "epoch_millis" => NANOS_PER_MILLI,
            "epoch_micros" => 1000,
            "epoch_nanos" => 1,
            _ => return Pattern::java(format).map(Self::Pattern),
        };
        Ok(Self::Epoch(nanos))
    }
}
