//! Date patterns, in the letters of Java's `DateTimeFormatter` or of C's `strftime`. Names are English.

mod item;
mod java;
mod read;
mod strftime;
mod write;

use jiff::tz::TimeZone;

use self::item::Item;
use crate::value::quoted_text;

/// A compiled pattern such as `yyyy-MM-dd'T'HH:mm:ssXXX`.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    source: String,
    items: Vec<Item>,
}

impl Pattern {
    /// Compiles a pattern in Java's letters.
    pub(crate) fn java(source: &str) -> Result<Self, String> {
        Self::compiled(source, java::items(source))
    }

    pub(crate) fn strftime(source: &str) -> Result<Self, String> {
        Self::compiled(source, strftime::items(source))
    }

    fn compiled(source: &str, items: Result<Vec<Item>, String>) -> Result<Self, String> {
        let items = items.map_err(|why| format!("{} is not a date pattern: {why}", quoted_text(source)))?;
        Ok(Self { source: source.to_owned(), items })
    }

    /// The instant that `text` names, in `zone` unless it names its own. Missing parts are those of 1970-01-01.
    pub(crate) fn parse_timestamp(&self, text: &str, zone: &TimeZone) -> Result<i64, String> {
        read::read(&self.items, text).and_then(|parts| parts.instant(zone)).map_err(|why| self.mismatch(text, &why))
    }

    /// What the clock in `text` shows, whatever its zone.
    pub(crate) fn parse_local(&self, text: &str) -> Result<i64, String> {
        read::read(&self.items, text).and_then(|parts| parts.local()).map_err(|why| self.mismatch(text, &why))
    }

    /// Appends an instant as it is in `zone`.
    pub(crate) fn write(&self, millis: i64, zone: &TimeZone, text: &mut String) {
        write::write(&self.items, millis, zone, text);
    }

    /// Refuses a pattern that shows a time of day.
    pub(crate) fn only_of_date(self) -> Result<Self, String> {
        self.only(true)
    }

    /// Refuses a pattern that shows a date.
    pub(crate) fn only_of_time(self) -> Result<Self, String> {
        self.only(false)
    }

    fn only(self, of_date: bool) -> Result<Self, String> {
        if self.items.iter().all(|item| item.shows_only(of_date)) {
            return Ok(self);
        }
        let kind = if of_date { "DATE" } else { "TIME" };
        Err(format!("the pattern {} shows a part that a {kind} does not have", quoted_text(&self.source)))
    }

    fn mismatch(&self, text: &str, why: &str) -> String {
        format!("{} does not fit the pattern {}: {why}", quoted_text(text), quoted_text(&self.source))
    }
}
