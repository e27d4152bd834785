//! The PostgreSQL settings that drivers read and set, and how transactions undo them.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::tz::{Offset, TimeZone};

use super::failure::{Answer, Failure, state};
use super::security::Access;
use crate::sql::Client;
use crate::value::read::read_boolean;
use crate::value::time::postgres_zone;
use crate::value::{Notation, Spelling};
use crate::{Dialect, Error};

const VERSION: &str = concat!("16.0 (millpond ", env!("CARGO_PKG_VERSION"), ")");

/// Settings that cannot be changed.
const FIXED: [(&str, &str); 14] = [
    ("server_version", VERSION),
    ("server_version_num", "160000"),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("integer_datetimes", "on"),
    ("standard_conforming_strings", "on"),
    ("bytea_output", "hex"),
    ("default_table_access_method", "heap"),
    ("is_superuser", "off"),
    ("in_hot_standby", "off"),
    ("max_identifier_length", "63"),
    ("max_index_keys", "32"),
];

/// Settings that a client can change, with their defaults. Those after `application_name` have no effect.
const CHANGEABLE: [(&str, &str); 14] = [
    ("dialect", ""),
    ("statement_timeout", "0"),
    ("TimeZone", "UTC"),
    ("default_transaction_isolation", "read committed"),
    ("default_transaction_read_only", "off"),
    (ISOLATION, ""),
    (READ_ONLY, ""),
    ("application_name", ""),
    ("client_min_messages", "notice"),
    ("default_transaction_deferrable", "off"),
    ("extra_float_digits", "1"),
    ("jit", "off"),
    ("lock_timeout", "0"),
    ("search_path", "public"),
];

/// Those of one transaction. Unless it sets them, they are as those with `default_` before their names.
pub(super) const ISOLATION: &str = "transaction_isolation";
pub(super) const READ_ONLY: &str = "transaction_read_only";

/// A client is told of these when it connects, and whenever they change.
const REPORTED: [&str; 12] = [
    "application_name",
    "client_encoding",
    "DateStyle",
    "default_transaction_read_only",
    "in_hot_standby",
    "integer_datetimes",
    "IntervalStyle",
    "is_superuser",
    "server_encoding",
    "server_version",
    "standard_conforming_strings",
    "TimeZone",
];

const ISOLATION_LEVELS: [&str; 4] = ["read uncommitted", "read committed", "repeatable read", "serializable"];

/// The most bytes in a value, and the most settings of a client's own, such as `app.tenant`.
const MAX_VALUE_BYTES: usize = 8192;
const MAX_CHANGED: usize = 256;

/// The settings that differ from their defaults.
type Values = BTreeMap<String, String>;

pub(super) struct Settings {
    user: String,
    database: String,
    process: i32,
    pub(super) access: Access,
    /// What it has connected with, and what `RESET` goes back to.
    initial: Values,
    /// As they were when the last transaction ended.
    committed: Values,
    pub(super) state: State,
}

/// What a savepoint keeps.
#[derive(Clone, PartialEq)]
pub(super) struct State {
    current: Values,
    /// The same without what is `LOCAL`.
    lasting: Values,
}

fn find(among: &[(&'static str, &'static str)], name: &str) -> Option<(&'static str, &'static str)> {
    among.iter().copied().find(|(known, _)| known.eq_ignore_ascii_case(name))
}

impl Settings {
    pub(super) fn new(startup: &BTreeMap<String, String>, process: i32, access: Access) -> Answer<Self> {
        let user = startup.get("user").cloned().unwrap_or_default();
        let database = startup.get("database").unwrap_or(&user).clone();
        let state = State { current: Values::new(), lasting: Values::new() };
        let mut settings =
            Self { user, database, process, access, initial: Values::new(), committed: Values::new(), state };

        let options = options_in(startup.get("options").map_or("", String::as_str))?;
        for (name, value) in options.iter().map(|(name, value)| (name, value)).chain(startup) {
            // Drivers ask for their machine's encoding here, and then follow what is reported.
            if find(&FIXED, name).is_none() {
                settings.set(name, Some(value), false)?;
            }
        }
        settings.commit();
        settings.initial = settings.committed.clone();
        Ok(settings)
    }

    /// A name with a dot is of a client's own.
    pub(super) fn exists(name: &str) -> bool {
        find(&FIXED, name).or(find(&CHANGEABLE, name)).is_some() || name.contains('.')
    }

    pub(super) fn reported(&self) -> Vec<(&'static str, String)> {
        REPORTED.map(|name| (name, self.get(name).unwrap_or_default().to_owned())).into()
    }

    /// Its name as PostgreSQL spells it.
    pub(super) fn spelling_of(name: &str) -> &str {
        find(&FIXED, name).or(find(&CHANGEABLE, name)).map_or(name, |(known, _)| known)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let name = Self::spelling_of(name);
        match self.state.current.get(name) {
            _ if self.access == Access::ReadOnly && name.ends_with(READ_ONLY) => Some("on"),
            Some(value) => Some(value),
            None if [ISOLATION, READ_ONLY].contains(&name) => self.get(&format!("default_{name}")),
            None => find(&FIXED, name).or(find(&CHANGEABLE, name)).map(|(_, default)| default),
        }
    }

    /// Sets one, or with no value resets it. Returns whether there is such a setting.
    pub(super) fn set(&mut self, name: &str, value: Option<&str>, is_local: bool) -> Answer<bool> {
        if let Some((name, fixed)) = find(&FIXED, name) {
            if value.is_some_and(|value| !means(value, fixed)) {
                return Err(Failure::new(state::FEATURE_NOT_SUPPORTED, format!("{name} is always {fixed}")));
            }
            return Ok(true);
        }
        if !Self::exists(name) {
            return Ok(false);
        }
        let name = Self::spelling_of(&name.to_lowercase()).to_owned();
        let value = match value {
            Some(value) => Some(checked(&name, value)?),
            None => self.initial.get(&name).cloned(),
        };
        if self.state.current.len() >= MAX_CHANGED && !self.state.current.contains_key(&name) {
            return Err(Failure::new(
                state::PROGRAM_LIMIT_EXCEEDED,
                format!("{MAX_CHANGED} settings have been set already"),
            ));
        }

        let is_lasting = !is_local && ![ISOLATION, READ_ONLY].contains(&name.as_str());
        let State { current, lasting } = &mut self.state;
        for values in [current].into_iter().chain(is_lasting.then_some(lasting)) {
            match &value {
                Some(value) => values.insert(name.clone(), value.clone()),
                None => values.remove(&name),
            };
        }
        Ok(true)
    }

    /// All but those of the open transaction.
    pub(super) fn reset(&mut self) {
        let modes = self.state.current.extract_if(.., |name, _| [ISOLATION, READ_ONLY].contains(&name.as_str()));
        let current = modes.chain(self.initial.clone()).collect();
        self.state = State { current, lasting: self.initial.clone() };
    }

    pub(super) fn commit(&mut self) {
        if self.state.current != self.committed || self.state.lasting != self.committed {
            self.committed.clone_from(&self.state.lasting);
            self.state.current.clone_from(&self.committed);
        }
    }

    pub(super) fn roll_back(&mut self) {
        self.state = State { current: self.committed.clone(), lasting: self.committed.clone() };
    }

    pub(super) fn statement_timeout(&self) -> Option<Duration> {
        duration(self.state.current.get("statement_timeout")?).ok().filter(|timeout| !timeout.is_zero())
    }

    /// `None` for the server's own.
    pub(super) fn dialect(&self) -> Option<Dialect> {
        self.state.current.get("dialect")?.parse().ok()
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.get(READ_ONLY) == Some("on")
    }

    pub(super) fn has_repeatable_reads(&self) -> bool {
        self.get(ISOLATION).is_some_and(|level| !level.starts_with("read "))
    }

    /// How the client's text spells values.
    pub(super) fn spelling(&self) -> Spelling {
        Spelling { zone: self.zone().and_then(|name| postgres_zone(name).ok()), ..Spelling::of(Notation::Postgres) }
    }

    /// What its statements can know of it.
    pub(super) fn client(&self) -> Client {
        let known = FIXED.iter().chain(&CHANGEABLE).map(|(name, _)| *name);
        let names = known.chain(self.state.current.keys().map(String::as_str));
        Client {
            user: self.user.clone(),
            database: self.database.clone(),
            process: self.process,
            settings: names.filter_map(|name| Some((name.to_owned(), self.get(name)?.to_owned()))).collect(),
            zone: self.zone().map(str::to_owned),
        }
    }

    fn zone(&self) -> Option<&str> {
        self.get("TimeZone").filter(|zone| !means(zone, "UTC"))
    }
}

/// A value as it is kept and shown.
fn checked(name: &str, value: &str) -> Answer<String> {
    let invalid = |message: &str| Failure::new(state::INVALID_PARAMETER_VALUE, message);
    if name.len() + value.len() > MAX_VALUE_BYTES {
        return Err(invalid(&format!("a setting has at most {MAX_VALUE_BYTES} bytes")));
    }
    match name {
        "dialect" => _ = value.parse::<Dialect>().map_err(|error: Error| invalid(error.message()))?,
        "statement_timeout" => _ = duration(value)?,
        "TimeZone" => return zone_name(value).map_err(|message| invalid(&message)),
        _ if name.ends_with(ISOLATION) => {
            let level = ISOLATION_LEVELS.into_iter().find(|level| level.eq_ignore_ascii_case(value));
            return level.map(str::to_owned).ok_or_else(|| invalid(&format!("{value} is not an isolation level")));
        }
        _ if name.ends_with(READ_ONLY) => {
            let truth =
                read_boolean(value, Notation::Postgres).ok_or_else(|| invalid(&format!("{name} is on or off")))?;
            return Ok(if truth { "on" } else { "off" }.to_owned());
        }
        _ => {}
    }
    Ok(value.to_owned())
}

/// A bare number is hours east of Greenwich, although an offset in a zone's name is west.
fn zone_name(value: &str) -> Result<String, String> {
    const SECONDS_PER_HOUR: f64 = 3600.0;
    let west =
        value.parse::<f64>().ok().and_then(|hours| Offset::from_seconds((-hours * SECONDS_PER_HOUR) as i32).ok());
    if let Some(west) = west {
        return Ok(format!("UTC{west}"));
    }
    postgres_zone(value).map(|zone: TimeZone| zone.iana_name().unwrap_or(value).to_owned())
}

/// The settings in a client's `options`, such as `-c name=value --other=a\ b`.
fn options_in(text: &str) -> Answer<Vec<(String, String)>> {
    let mut words = vec![String::new()];
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character, words.last_mut()) {
            ('\\', Some(word)) => word.extend(characters.next()),
            (_, Some(word)) if !character.is_whitespace() => word.push(character),
            _ => words.push(String::new()),
        }
    }
    let setting = |word: &String| {
        let assignment = word.strip_prefix("-c").or(word.strip_prefix("--")).unwrap_or(word);
        let (name, value) = assignment.split_once('=').ok_or_else(|| {
            Failure::new(state::SYNTAX_ERROR, format!("the option {word} is not of the form -c name=value"))
        })?;
        Ok((name.replace('-', "_"), value.to_owned()))
    };
    words.iter().filter(|word| !word.is_empty() && *word != "-c").map(setting).collect()
}

/// Whether `value` is a spelling of `fixed`.
fn means(value: &str, fixed: &str) -> bool {
    const SYNONYMS: [(&str, &str); 4] = [("unicode", "UTF8"), ("gmt", "UTC"), ("etc/utc", "UTC"), ("true", "on")];
    let value = normalized(value);
    value == normalized(fixed) || SYNONYMS.contains(&(&value, fixed))
}

/// Only the first item of a list counts: the rest of `DateStyle` orders the fields of dates that are not ISO.
fn normalized(value: &str) -> String {
    let first = value.split(',').next().unwrap_or_default();
    first.replace('-', "").trim().to_lowercase()
}

/// A time with its unit, or else a number of milliseconds.
fn duration(value: &str) -> Answer<Duration> {
    if let Ok(millis) = value.parse() {
        return Ok(Duration::from_millis(millis));
    }
    if let Ok(signed) = value.parse::<jiff::SignedDuration>()
        && let Ok(duration) = signed.try_into()
    {
        return Ok(duration);
    }
    Err(Failure::new(state::INVALID_PARAMETER_VALUE, format!("{value} is not a time such as 500ms or 5s")))
}
