//! Where topic records come from or go.

use std::sync::Arc;

use crate::Result;
#[cfg(feature = "avro")]
use crate::setting::SCHEMA_REGISTRY;
#[cfg(feature = "avro")]
use crate::{Error, ErrorKind};

#[derive(Clone)]
pub(crate) enum Wire {
    /// A dump, in which everything is text, and Avro is JSON.
    Dump,
    /// Kafka, where `KAFKA` numbers are big-endian, and Avro has the schema registry's header.
    Broker(Option<Arc<dyn SchemaRegistry>>),
}

pub(crate) trait SchemaRegistry: Send + Sync {
    /// The text of the Avro schema with this id.
    fn schema(&self, id: u32) -> Result<String>;

    /// A subject's newest schema, if there is such a subject.
    fn newest(&self, subject: &str) -> Result<Option<String>>;

    /// Registers an Avro schema, and gives its id.
    fn register(&self, subject: &str, schema: &str) -> Result<u32>;
}

impl Wire {
    /// The registry that Avro needs on a broker.
    #[cfg(feature = "avro")]
    pub(super) fn registry(&self) -> Result<Arc<dyn SchemaRegistry>> {
        match self {
            Self::Broker(Some(registry)) => Ok(Arc::clone(registry)),
            _ => Err(Error::new(ErrorKind::Usage, "Avro records on Kafka need a schema registry")
                .with_hint(format!("give one with {SCHEMA_REGISTRY}"))),
        }
    }
}
