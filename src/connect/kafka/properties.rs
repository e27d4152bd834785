//! Client properties: the user's, and those that the guarantees rest on.

use std::path::Path;

use rdkafka::config::{ClientConfig, RDKafkaLogLevel};

use super::Kafka;
use crate::{Error, ErrorKind, Result};

pub(super) const REGISTRY_URL: &str = "schema.registry.url";
pub(super) const REGISTRY_USER: &str = "basic.auth.user.info";
/// Properties that are not for librdkafka.
const REGISTRY_PROPERTIES: [&str; 3] = [REGISTRY_URL, REGISTRY_USER, "basic.auth.credentials.source"];

/// In the user's properties it is only the start of each sink's own id.
pub(super) const TRANSACTIONAL_ID: &str = "transactional.id";

const SHARED_DEFAULTS: [(&str, &str); 3] =
    [("client.id", "millpond"), ("reconnect.backoff.max.ms", "1000"), ("socket.keepalive.enable", "true")];

/// The properties of one kind of client.
pub(super) struct Role<'a> {
    /// The user's properties override these.
    pub(super) defaults: &'a [(&'a str, &'a str)],
    /// These override the user's.
    pub(super) fixed: &'a [(&'a str, &'a str)],
}

impl Kafka {
    pub(super) fn config(&self, role: &Role) -> ClientConfig {
        let mut config = ClientConfig::new();
        // Log lines share the queue of errors, where a poll that meets one looks like a poll of an empty queue.
        config.set_log_level(RDKafkaLogLevel::Emerg);
        for (name, value) in SHARED_DEFAULTS.iter().chain(role.defaults) {
            config.set(*name, *value);
        }
        for (name, value) in &self.properties {
            if !REGISTRY_PROPERTIES.contains(&name.as_str()) && name != TRANSACTIONAL_ID {
                config.set(name, value);
            }
        }
        config.set("bootstrap.servers", &self.brokers);
        config.set("allow.auto.create.topics", "false");
        for (name, value) in role.fixed {
            config.set(*name, *value);
        }
        config
    }
}

/// Errors quote no line, since it may hold a password.
pub(super) fn read(path: &Path) -> Result<Vec<(String, String)>> {
    let text = std::fs::read_to_string(path).map_err(|cause| Error::io(format!("read {}", path.display()), cause))?;
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let mut properties = Vec::new();
    for (index, line) in text.trim_start_matches('\u{feff}').lines().map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with(['#', '!']) {
            continue;
        }
        let Some((name, value)) = line.split_once('=').filter(|(name, _)| is_name(name.trim())) else {
            let location = format!("{}:{}", path.display(), index + 1);
            return Err(Error::new(ErrorKind::Usage, "expected name=value").at(location));
        };
        properties.push((name.trim().to_owned(), value.trim().to_owned()));
    }
    Ok(properties)
}
