//! Avro: container files, and the schema registry's wire format.
//!
//! `arrow-avro` encodes and decodes the data (`encode`, `decode`). A record's fields fill a source's columns by name,
//! with NULL for one that its schema lacks, and that is what lets a schema evolve.
//!
//! Some schemas describe what no column type holds, such as a record within itself or a union of several types.
//! `arrow-avro` cannot read all of those, so their data is turned into JSON instead (`transcribe`). So is a topic's
//! record, which comes alone, and would not repay the cost of setting up arrays.

mod container;
mod decode;
mod encode;
mod records;
mod registry;
mod schema;
mod transcribe;
mod types;
mod varint;

pub(crate) use self::container::{ContainerReader, ContainerWriter, container_columns};
pub(super) use self::registry::{RegistryReader, RegistryWriter};
#[cfg(feature = "kafka")]
pub(crate) use self::types::avro_columns;

/// The attribute of a field that holds its column's name, where Avro does not allow that name.
const COLUMN_NAME: &str = "columnName";
