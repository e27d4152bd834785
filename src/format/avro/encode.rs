//! From types to Avro's schemas, and from batches to its bytes. Every field is a union with null, which comes first.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_avro::schema::SCHEMA_METADATA_KEY;
use arrow_avro::writer::format::AvroBinaryFormat;
use arrow_avro::writer::{EncodedRows, Encoder, WriterBuilder};
use arrow_schema::{Schema, SchemaRef};
use serde_json::{Value as Json, json};

use super::COLUMN_NAME;
use crate::error::AnyError;
use crate::value::arrow::{Consumer, MapKeys, arrow_fields, to_record_batch};
use crate::value::{Batch, DataType, Field};
use crate::{Error, ErrorKind, Result};

/// The unit of times and timestamps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precision {
    /// For topics, which also have only one kind of timestamp.
    Millis,
    Micros,
}

/// `name` is the record's full name.
pub(super) fn record_schema(fields: &[Field], precision: Precision, name: &str) -> String {
    SchemaWriter::new(precision, name).record(fields).to_string()
}

/// The schema of a topic's value that stands alone, and is never null.
pub(super) fn bare_schema(data_type: &DataType, name: &str) -> String {
    SchemaWriter::new(Precision::Millis, name).schema(data_type).to_string()
}

/// Writes the datum of each row.
pub(super) struct DatumEncoder {
    encoder: Encoder,
    fields: Vec<Field>,
    arrow_schema: SchemaRef,
}

impl DatumEncoder {
    /// For data of the [`record_schema`].
    pub(super) fn of_records(fields: &[Field], precision: Precision) -> Result<Self> {
        Self::new(fields, precision, false)
    }

    /// For data of a field's [`bare_schema`].
    pub(super) fn of_bare_values(field: &Field) -> Result<Self> {
        Self::new(std::slice::from_ref(field), Precision::Millis, true)
    }

    fn new(fields: &[Field], precision: Precision, is_bare: bool) -> Result<Self> {
        let encoded_fields = encoded_fields(fields, precision);
        let mut avro_schema = SchemaWriter::new(precision, "Datum").record(&encoded_fields);
        if is_bare {
            // A record with a single field has the same bytes as that field, once it is no union.
            let field = &mut avro_schema["fields"][0];
            *field = json!({"name": field["name"], "type": field["type"][1]});
        }
        let metadata = HashMap::from([(SCHEMA_METADATA_KEY.to_owned(), avro_schema.to_string())]);
        let arrow_schema = Schema::new_with_metadata(arrow_fields(&encoded_fields, Consumer::FileWriter), metadata);
        let encoder = WriterBuilder::new(arrow_schema.clone()).build_encoder::<AvroBinaryFormat>().map_err(failure)?;
        Ok(Self { encoder, fields: fields.to_vec(), arrow_schema: Arc::new(arrow_schema) })
    }

    pub(super) fn encode(&mut self, batch: &Batch) -> Result<EncodedRows> {
        let batch = to_record_batch(batch, &self.fields, &self.arrow_schema, MapKeys::Text).map_err(failure)?;
        self.encoder.encode(&batch).map_err(failure)?;
        Ok(self.encoder.flush())
    }
}

/// Fields with the same bytes as these, which the encoder takes whatever their names and values are.
fn encoded_fields(fields: &[Field], precision: Precision) -> Vec<Field> {
    let encoded = |(index, field): (usize, &Field)| {
        Field::new(format!("field{index}"), encoded_type(&field.data_type, precision))
    };
    fields.iter().enumerate().map(encoded).collect()
}

fn encoded_type(data_type: &DataType, precision: Precision) -> DataType {
    match data_type {
        DataType::Int => DataType::BigInt,
        _ if data_type.has_clock() && precision == Precision::Millis => DataType::BigInt,
        DataType::Interval | DataType::Uuid | DataType::Json | DataType::Jsonb => DataType::Varchar,
        DataType::Array(item) => DataType::array(encoded_type(item, precision)),
        DataType::Map(_, value) => DataType::map(DataType::Varchar, encoded_type(value, precision)),
        DataType::Struct(fields) => DataType::Struct(encoded_fields(fields, precision).into()),
        other => other.clone(),
    }
}

struct SchemaWriter<'a> {
    /// Those of the outermost record.
    namespace: &'a str,
    name: &'a str,
    precision: Precision,
    /// How many records there have been, since each needs a name of its own.
    records: usize,
}

impl<'a> SchemaWriter<'a> {
    fn new(precision: Precision, full_name: &'a str) -> Self {
        let (namespace, name) = full_name.rsplit_once('.').unwrap_or(("", full_name));
        Self { namespace, name, precision, records: 0 }
    }

    fn schema(&mut self, data_type: &DataType) -> Json {
        let logical = |plain: &str, name: &str| json!({"type": plain, "logicalType": name});
        match data_type {
            DataType::Boolean => json!("boolean"),
            DataType::Int => json!("int"),
            DataType::BigInt => json!("long"),
            DataType::Double => json!("double"),
            DataType::Decimal { precision, scale } => {
                json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
            }
            DataType::Varchar | DataType::Null => json!("string"),
            DataType::Bytes => json!("bytes"),
            DataType::Date => logical("int", "date"),
            DataType::Time if self.precision == Precision::Millis => logical("int", "time-millis"),
            DataType::Time => logical("long", "time-micros"),
            DataType::Timestamp | DataType::TimestampTz if self.precision == Precision::Millis => {
                logical("long", "timestamp-millis")
            }
            DataType::Timestamp => logical("long", "local-timestamp-micros"),
            DataType::TimestampTz => logical("long", "timestamp-micros"),
            DataType::Uuid => logical("string", "uuid"),
            // Avro has no such types, and a reader that does not know them sees the strings.
            DataType::Interval => logical("string", "interval"),
            DataType::Json | DataType::Jsonb => logical("string", "json"),
            DataType::Array(item) => json!({"type": "array", "items": ["null", self.schema(item)]}),
            DataType::Map(_, value) => json!({"type": "map", "values": ["null", self.schema(value)]}),
            DataType::Struct(fields) => self.record(fields),
        }
    }

    fn record(&mut self, fields: &[Field]) -> Json {
        let record_name = if self.records == 0 { self.name.to_owned() } else { format!("Struct{}", self.records) };
        self.records += 1;

        let mut taken = HashSet::new();
        let mut field_schemas = Vec::new();
        for field in fields {
            let name = avro_name(&field.name, &taken);
            let mut schema = json!({"name": name, "type": ["null", self.schema(&field.data_type)], "default": null});
            if name != field.name {
                schema[COLUMN_NAME] = json!(field.name);
            }
            taken.insert(name);
            field_schemas.push(schema);
        }
        match self.namespace {
            "" => json!({"type": "record", "name": record_name, "fields": field_schemas}),
            namespace => {
                json!({"type": "record", "name": record_name, "namespace": namespace, "fields": field_schemas})
            }
        }
    }
}

/// A name that is not `taken`, has only ASCII letters, digits and underscores, and starts with no digit.
fn avro_name(column_name: &str, taken: &HashSet<String>) -> String {
    let mut name = column_name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    while name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) || taken.contains(&name) {
        name.insert(0, '_');
    }
    name
}

fn failure(cause: impl Into<AnyError>) -> Error {
    Error::caused(ErrorKind::Unsupported, "cannot write Avro", cause)
}
