//! The options of a `WITH (…)` clause.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};

/// Checked options, by their names in capitals.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Properties(BTreeMap<String, String>);

/// What an option's value may be.
enum Domain {
    Text,
    /// A column's name, which may be in quotes of its own.
    Column,
    Flag,
    Count,
    /// Kept in capitals.
    OneOf(&'static [&'static str]),
    /// One character, `TAB` or `SPACE`. Kept as the character.
    Character,
}

const TOPIC_FORMATS: &[&str] = &["JSON", "JSON_SR", "DELIMITED", "KAFKA", "AVRO", "NONE"];

/// The options of any relation.
const SHARED: &[(&str, Domain)] = &[
    ("FORMAT", Domain::OneOf(TOPIC_FORMATS)),
    ("KAFKA_TOPIC", Domain::Text),
    ("KEY_DELIMITER", Domain::Character),
    ("KEY_FORMAT", Domain::OneOf(TOPIC_FORMATS)),
    ("KEY_SCHEMA_FULL_NAME", Domain::Text),
    ("KEY_SCHEMA_ID", Domain::Count),
    ("PARTITIONS", Domain::Count),
    ("REPLICAS", Domain::Count),
    ("RETENTION_MS", Domain::Text),
    ("TIMESTAMP", Domain::Column),
    ("TIMESTAMP_FORMAT", Domain::Text),
    ("VALUE_AVRO_SCHEMA_FULL_NAME", Domain::Text),
    ("VALUE_DELIMITER", Domain::Character),
    ("VALUE_FORMAT", Domain::OneOf(TOPIC_FORMATS)),
    ("VALUE_SCHEMA_FULL_NAME", Domain::Text),
    ("VALUE_SCHEMA_ID", Domain::Count),
    ("WRAP_SINGLE_VALUE", Domain::Flag),
];

const OF_SOURCES: &[(&str, Domain)] = &[
    ("ALLOW_FUTURE", Domain::Flag),
    ("BYTES_ENCODING", Domain::Text),
    ("DATE_FORMAT", Domain::Text),
    ("DECIMAL_ENCODING", Domain::Text),
    ("DECIMAL_SEPARATOR", Domain::Character),
    ("DELIMITER", Domain::Character),
    ("ENCODING", Domain::Text),
    ("ENVELOPE", Domain::OneOf(&["DEBEZIUM", "DEBEZIUM_FLAT", "NONE"])),
    ("ESCAPE", Domain::Text),
    ("FILE_FORMAT", Domain::Text),
    ("HEADER", Domain::Flag),
    ("NULL", Domain::Text),
    ("PATH", Domain::Text),
    ("POSTGRES_TABLE", Domain::Text),
    ("QUOTE", Domain::Text),
    ("ROTATED", Domain::Flag),
    ("ROW_NAMES", Domain::Flag),
    ("SKIP", Domain::Count),
    ("SKIP_LAST", Domain::Count),
    ("SNAPSHOT", Domain::Flag),
    ("SORT", Domain::Flag),
    ("SOURCE_TABLE", Domain::Text),
    ("TIME_UNIT", Domain::Text),
    ("VERSION", Domain::Column),
];

const OF_VIEWS: &[(&str, Domain)] = &[("QUERY_ID", Domain::Text), ("STRATEGY", Domain::OneOf(&["MULTISET"]))];

impl Properties {
    /// An option's value. Formats and other choices are in capitals, and a delimiter is the character itself.
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(crate) fn postgres_table(&self) -> Option<&str> {
        self.text("POSTGRES_TABLE")
    }

    pub(crate) fn flag(&self, name: &str) -> Option<bool> {
        self.text(name).map(|value| value == "true")
    }

    #[cfg(feature = "kafka")]
    pub(crate) fn count(&self, name: &str) -> Option<u32> {
        self.text(name)?.parse().ok()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Checks and adds one option of a source, or of a view.
    pub(crate) fn set(&mut self, name: &str, value: &str, of_view: bool) -> Result<()> {
        let (own, others) = if of_view { (OF_VIEWS, OF_SOURCES) } else { (OF_SOURCES, OF_VIEWS) };
        let is_named = |option: &&(&str, Domain)| option.0.eq_ignore_ascii_case(name);
        let Some((known, domain)) = SHARED.iter().chain(own).find(is_named) else {
            if let Some((known, _)) = others.iter().find(is_named) {
                let owner = if of_view { "a source" } else { "a view" };
                return Err(Error::new(ErrorKind::Invalid, format!("only {owner} takes the option {known}")));
            }
            let error = Error::new(ErrorKind::Unsupported, format!("the option {name} is not supported"));
            return Err(error.suggest(name, SHARED.iter().chain(own).map(|option| option.0)));
        };
        match self.0.insert((*known).to_owned(), domain.check(known, value)?) {
            Some(_) => Err(Error::new(ErrorKind::Invalid, format!("the option {known} is given twice"))),
            None => Ok(()),
        }
    }

    /// Fills in the formats of keys and values: from `FORMAT`, else from a view's first source.
    pub(super) fn resolve_formats(&mut self, source: Option<&Properties>) {
        let both = self.text("FORMAT").map(str::to_owned);
        for (format, delimiter) in [("KEY_FORMAT", "KEY_DELIMITER"), ("VALUE_FORMAT", "VALUE_DELIMITER")] {
            let inherited = |name| source.and_then(|source| source.text(name));
            // A view may well have a key where its source has none.
            self.fill(format, both.as_deref().or(inherited(format).filter(|format| *format != "NONE")));
            if self.text(format) == inherited(format) {
                self.fill(delimiter, inherited(delimiter));
            }
        }
    }

    /// Sets an option that has no value yet.
    pub(super) fn fill(&mut self, name: &str, value: Option<&str>) {
        if let Some(value) = value {
            self.0.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
    }
}

impl Domain {
    fn check(&self, name: &str, value: &str) -> Result<String> {
        let capitals = value.to_uppercase();
        let expected = match self {
            Self::Text => return Ok(value.to_owned()),
            Self::Column => return Ok(value.trim_matches(['`', '"']).to_owned()),
            Self::Flag if matches!(capitals.as_str(), "TRUE" | "FALSE") => return Ok(value.to_lowercase()),
            Self::Flag => "true or false".to_owned(),
            Self::Count if value.parse::<u32>().is_ok() => return Ok(value.to_owned()),
            Self::Count => "a whole number".to_owned(),
            Self::OneOf(choices) if choices.contains(&capitals.as_str()) => return Ok(capitals),
            Self::OneOf(choices) => choices.join(" or "),
            Self::Character => match capitals.as_str() {
                "TAB" | "\\T" => return Ok("\t".to_owned()),
                "SPACE" => return Ok(" ".to_owned()),
                _ if value.chars().count() == 1 => return Ok(value.to_owned()),
                _ => "one character, TAB or SPACE".to_owned(),
            },
        };
        let error = Error::new(ErrorKind::Invalid, format!("{name} must be {expected}, not '{value}'"));
        if name == "FORMAT" {
            return Err(error.with_hint("that is for topics: a file's is FILE_FORMAT"));
        }
        Err(error)
    }
}
