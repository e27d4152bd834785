//! Kafka topics as sources and sinks.
//!
//! Partitions are assigned by hand and no offset is committed to the broker: positions belong to the durable state, which
//! keeps them with the results that they gave. Output goes through transactions.

mod admin;
mod client;
mod consumer;
mod landmarks;
mod ledger;
mod messages;
mod producer;
mod properties;
mod reader;
mod registry;
mod sink;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub(crate) use self::reader::{PartitionReader, Polled, TopicStart};
use self::registry::Registry;
pub(crate) use self::sink::TopicTarget;
use crate::format::{Options, SchemaRegistry, Wire, avro_columns};
use crate::{Error, ErrorKind, Field, Result};

/// How to reach a Kafka cluster and its schema registry. Nothing is contacted until a replay starts.
///
/// ```
/// let kafka = millpond::Kafka::new("localhost:9092")
///     .property("security.protocol", "SASL_SSL")
///     .property("sasl.password", "secret")
///     .schema_registry("http://localhost:8081");
/// assert!(!format!("{kafka:?}").contains("secret"));
/// ```
#[derive(Clone)]
pub struct Kafka {
    brokers: String,
    properties: BTreeMap<String, String>,
    registry_url: Option<String>,
}

impl Kafka {
    /// A cluster, by the `HOST:PORT` of one or more of its brokers, separated by commas.
    pub fn new(brokers: impl Into<String>) -> Self {
        Self { brokers: brokers.into(), properties: BTreeMap::new(), registry_url: None }
    }

    /// Sets one of librdkafka's client properties, such as those of SASL and TLS.
    pub fn property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(name.into(), value.into());
        self
    }

    /// Sets the client properties in a file of `name=value` lines.
    pub fn properties_file(mut self, path: impl AsRef<Path>) -> Result<Self> {
        self.properties.extend(properties::read(path.as_ref())?);
        Ok(self)
    }

    /// Sets the schema registry that Avro topics need. The URL may hold a user and a password.
    pub fn schema_registry(mut self, url: impl Into<String>) -> Self {
        self.registry_url = Some(url.into());
        self
    }

    pub(crate) fn wire(&self) -> Result<Wire> {
        let Some(registry) = self.registry()? else { return Ok(Wire::Broker(None)) };
        Ok(Wire::Broker(Some(Arc::new(registry))))
    }

    /// The columns in a schema of an Avro topic's values: the one with this id, or else the newest.
    pub(crate) fn columns(&self, topic: &str, id: Option<u32>, options: &Options) -> Result<Vec<Field>> {
        let missing = |message| Error::new(ErrorKind::Invalid, message).with_hint("declare the columns");
        let Some(registry) = self.registry()? else {
            return Err(missing(format!("the columns of {topic} need a schema registry")));
        };
        if let Some(id) = id {
            return avro_columns(&registry.schema(id)?, options);
        }
        let subject = format!("{topic}-value");
        match registry.newest(&subject)? {
            Some(schema) => avro_columns(&schema, options),
            None => Err(missing(format!("the schema registry has no subject {subject}"))),
        }
    }

    fn registry(&self) -> Result<Option<Registry>> {
        let Some(url) = self.registry_url.as_deref().or(self.setting(properties::REGISTRY_URL)) else {
            return Ok(None);
        };
        Ok(Some(Registry::new(url, self.setting(properties::REGISTRY_USER))?))
    }

    fn setting(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }
}

impl fmt::Debug for Kafka {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kafka").field("brokers", &self.brokers).finish_non_exhaustive()
    }
}
