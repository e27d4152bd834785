//! The options of reading.

use jiff::tz::TimeZone;

use crate::value::name::{find_name, find_numbered, match_members};
use crate::value::time::{MICROS_PER_DAY, MICROS_PER_MILLI, MICROS_PER_SECOND, NANOS_PER_MICRO, Pattern};
use crate::value::{Decimal, Field, Misfit, Notation, Notes, excerpt};

/// How one input spells its values. A source fills this in from its options, and then from its first records.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spelling {
    pub(crate) notation: Notation,
    /// The text that stands for NULL, besides an empty field.
    pub(crate) null: String,
    pub(crate) decimal_comma: Option<bool>,
    /// Whether the day comes before the month in a date such as `03/04/2024`.
    pub(crate) day_first: Option<bool>,
    pub(crate) timestamp_format: Option<TimeFormat>,
    pub(crate) date_format: Option<TimeFormat>,
    /// That of an instant which is written with none, in PostgreSQL's notations. `None` is UTC.
    pub(crate) zone: Option<TimeZone>,
    /// Whether the types were inferred. Inference passes over words such as `NA`, so they are NULL here too.
    pub(crate) inferred: bool,
    /// Whether no digit may be lost, as in a `NUMERIC` with no scale or in a time that tells rows apart.
    pub(crate) is_exact: bool,
    /// Where warnings go, if anyone will read them.
    pub(crate) notes: Option<Notes>,
}

impl Spelling {
    /// A notation with no options. It allocates nothing, so one can be made for each value.
    #[inline]
    pub(crate) fn of(notation: Notation) -> Self {
        Self { notation, ..Self::default() }
    }

    /// Which of the fields a record's key names. Inference gives each spelling of a key a field of its own.
    pub(crate) fn find_key<'a>(&self, fields: impl Iterator<Item = &'a str> + Clone, key: &str) -> Option<usize> {
        let field = find_name(fields.clone(), key)?;
        if self.inferred && fields.clone().nth(field) != Some(key) {
            return find_numbered(fields, key).or(Some(field));
        }
        Some(field)
    }

    /// The member of an object that fills each field of a struct.
    pub(in crate::value) fn members_of<Member>(
        &self,
        fields: &[Field],
        members: impl Iterator<Item = (impl AsRef<str>, Member)>,
    ) -> Result<Vec<Option<Member>>, Misfit> {
        let names = fields.iter().map(|field| field.name.as_str());
        let find = |key: &str| {
            let field = self.find_key(names.clone(), key);
            if field.is_none() {
                self.note_undeclared(key);
            }
            field
        };
        match_members(names.clone(), members, find).map_err(Misfit::because)
    }

    /// Warns of a field that inference did not meet, since nobody chose to leave it out.
    pub(crate) fn note_undeclared(&self, name: &str) {
        if self.inferred {
            self.warn(name, || format!("the field {} is not in the first records, and was not read", excerpt(name)));
        }
    }

    /// The same options, for a column in which no digit may be lost.
    pub(crate) fn exact(&self) -> Self {
        Self { is_exact: true, ..self.clone() }
    }

    /// Warns that a number is rounded, or refuses it.
    pub(in crate::value) fn note_rounding(&self, number: Option<Decimal>) -> Result<(), Misfit> {
        if self.is_exact {
            return Err(needs_declaration("it would be rounded", number));
        }
        self.warn("rounding", || "some numbers had more places than their DECIMAL, and were rounded".to_owned());
        Ok(())
    }

    /// The misfit of a number that is too great for its `DECIMAL`.
    pub(in crate::value) fn overflow(&self, number: Option<Decimal>) -> Misfit {
        if self.is_exact { needs_declaration("it is out of range", number) } else { Misfit::out_of_range() }
    }

    /// Warns that a time has lost digits, or refuses it.
    pub(crate) fn note_finer_digits(&self, is_finer: bool) -> Result<(), Misfit> {
        if is_finer && self.is_exact {
            return Err(Misfit::because(
                "it has digits finer than a microsecond, and dropping them could confuse two rows; \
                 declare the column as VARCHAR, or as BIGINT if it is written as a count",
            ));
        }
        if is_finer {
            self.warn("finer digits", || {
                "some times had digits finer than a microsecond, which were dropped".to_owned()
            });
        }
        Ok(())
    }

    pub(super) fn warn(&self, subject: &str, warning: impl FnOnce() -> String) {
        if let Some(notes) = &self.notes {
            notes.warn(subject, warning);
        }
    }
}

/// Names the `DECIMAL` that would hold a number.
fn needs_declaration(reason: &str, number: Option<Decimal>) -> Misfit {
    Misfit::because(match number {
        Some(number) => format!(
            "{reason}; write DECIMAL({}, {}) in place of NUMERIC",
            Decimal::MAX_PRECISION,
            number.trimmed().scale()
        ),
        None => format!("{reason}; write DOUBLE in place of NUMERIC"),
    })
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
            "epoch_days" => MICROS_PER_DAY * NANOS_PER_MICRO,
            "epoch_seconds" => MICROS_PER_SECOND * NANOS_PER_MICRO,
            "epoch_millis" => MICROS_PER_MILLI * NANOS_PER_MICRO,
            "epoch_micros" => NANOS_PER_MICRO,
            "epoch_nanos" => 1,
            _ => return Pattern::java(format).map(|pattern| Self::Pattern(pattern.with_posix_century())),
        };
        Ok(Self::Epoch(nanos))
    }
}
