//! The PostgreSQL settings that drivers read and set.

use std::collections::BTreeMap;
use std::time::Duration;

use super::failure::{Answer, Failure, state};
use crate::{Dialect, Error};

const VERSION: &str = concat!("16.0 (millpond ", env!("CARGO_PKG_VERSION"), ")");

/// Settings that say how values are written, and cannot be changed. A client is told of them when it connects.
const FIXED: [(&str, &str); 10] = [
    ("server_version", VERSION),
    ("server_version_num", "160000"),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("TimeZone", "UTC"),
    ("integer_datetimes", "on"),
    ("standard_conforming_strings", "on"),
    ("transaction_isolation", "read committed"),
];

/// Settings that a client can change, with their defaults. Only the timeout and the dialect have an effect.
const CHANGEABLE: [(&str, &str); 6] = [
    ("dialect", ""),
    ("statement_timeout", "0"),
    ("application_name", ""),
    ("client_min_messages", "notice"),
    ("extra_float_digits", "1"),
    ("search_path", "public"),
];

pub(super) struct Settings {
    pub(super) user: String,
    pub(super) database: String,
    pub(super) statement_timeout: Option<Duration>,
    /// `None` for the server's own.
    pub(super) dialect: Option<Dialect>,
    changed: BTreeMap<&'static str, String>,
}

fn find(among: &[(&'static str, &'static str)], name: &str) -> Option<(&'static str, &'static str)> {
    among.iter().copied().find(|(known, _)| known.eq_ignore_ascii_case(name))
}

impl Settings {
    pub(super) fn new(startup: &BTreeMap<String, String>) -> Self {
        let user = startup.get("user").cloned().unwrap_or_default();
        let database = startup.get("database").unwrap_or(&user).clone();
        let mut settings = Self { user, database, statement_timeout: None, dialect: None, changed: BTreeMap::new() };
        // Drivers ask for their machine's zone and encoding here, and then follow what is reported.
        for (name, value) in startup {
            _ = settings.set(name, Some(value));
        }
        settings
    }

    pub(super) fn exists(name: &str) -> bool {
        find(&FIXED, name).or(find(&CHANGEABLE, name)).is_some()
    }

    pub(super) fn reported(&self) -> impl Iterator<Item = (&str, &str)> {
        FIXED.into_iter().chain([("application_name", self.get("application_name"))])
    }

    pub(super) fn get(&self, name: &str) -> &str {
        let (name, default) = find(&FIXED, name).or(find(&CHANGEABLE, name)).unwrap_or_default();
        self.changed.get(name).map_or(default, String::as_str)
    }

    /// Sets one, or with no value resets it. Returns whether there is such a setting.
    pub(super) fn set(&mut self, name: &str, value: Option<&str>) -> Answer<bool> {
        if let Some((name, fixed)) = find(&FIXED, name) {
            if value.is_some_and(|value| !means(value, fixed)) {
                return Err(Failure::new(state::FEATURE_NOT_SUPPORTED, format!("{name} is always {fixed}")));
            }
            return Ok(true);
        }
        let Some((name, default)) = find(&CHANGEABLE, name) else { return Ok(false) };
        if name == "dialect" {
            let dialect = value.map(str::parse).transpose();
            self.dialect =
                dialect.map_err(|error: Error| Failure::new(state::INVALID_PARAMETER_VALUE, error.message()))?;
        }
        let value = value.unwrap_or(default);
        if name == "statement_timeout" {
            let timeout = duration(value)?;
            self.statement_timeout = if timeout.is_zero() { None } else { Some(timeout) };
        }
        self.changed.insert(name, value.to_owned());
        Ok(true)
    }

    pub(super) fn reset(&mut self) {
        self.changed.clear();
        self.statement_timeout = None;
        self.dialect = None;
    }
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
