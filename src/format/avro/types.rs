//! The columns that a schema declares.

use super::schema::{AvroType, TypeId, WriterSchema};
use crate::format::Options;
use crate::format::debezium::{Envelope, type_named, with_variable_decimals};
use crate::value::{DataType, Decimal, Field, distinct_names, find_field};

/// How many types a schema may expand to, since each mention of a named record repeats all of it.
const MAX_TYPES: usize = 100_000;

/// How many records may stand one within another.
pub(super) const MAX_RECORD_DEPTH: usize = 32;

#[cfg(feature = "kafka")]
pub(crate) fn avro_columns(schema: &str, options: &Options) -> crate::Result<Vec<Field>> {
    // As in ksqlDB, a topic has one kind of timestamp.
    let plain = |scalar: &DataType| if scalar.is_timestamp() { DataType::Timestamp } else { scalar.clone() };
    let columns = crate::format::infer::without_reserved(columns(&WriterSchema::parse(schema)?, options));
    Ok(columns.into_iter().map(|field| Field::new(field.name, field.data_type.map_scalars(&plain))).collect())
}

/// The columns of the records that a schema describes, or of a change event's row. Any other is one called `ROWVAL`.
pub(super) fn columns(schema: &WriterSchema, options: &Options) -> Vec<Field> {
    let mut expansion = Expansion { schema, open_records: Vec::new(), types: 0 };
    let mut data_type = expansion.data_type(schema.root);
    if options.debezium_options.envelope == Some(Envelope::Events) {
        let DataType::Struct(envelope) = &data_type else { return Vec::new() };
        match find_field(envelope, "after").map(|after| envelope[after].data_type.clone()) {
            Some(row @ DataType::Struct(_)) => data_type = row,
            // MongoDB's documents are strings, whose fields no schema has.
            _ => return Vec::new(),
        }
    }
    let DataType::Struct(fields) = data_type else { return vec![Field::new("ROWVAL", data_type)] };
    let names = distinct_names(fields.iter().map(|field| field.name.clone()));
    let fields = names.into_iter().zip(fields.iter()).map(|(name, field)| Field::new(name, field.data_type.clone()));
    if options.debezium { fields.map(with_variable_decimals).collect() } else { fields.collect() }
}

struct Expansion<'a> {
    schema: &'a WriterSchema,
    /// The records around the type in hand.
    open_records: Vec<TypeId>,
    types: usize,
}

impl Expansion<'_> {
    /// What no type can hold, such as a record within itself or a union of several types, is JSON in a `VARCHAR`.
    fn data_type(&mut self, id: TypeId) -> DataType {
        self.types += 1;
        if let Some(named) = self.schema.connect_name(id).and_then(type_named) {
            return named;
        }
        match self.schema.get(id) {
            AvroType::Boolean => DataType::Boolean,
            AvroType::Int => DataType::Int,
            AvroType::Long => DataType::BigInt,
            AvroType::Float | AvroType::Double => DataType::Double,
            AvroType::Bytes(_) => DataType::Bytes,
            AvroType::Decimal { precision, scale, .. } if *precision <= Decimal::MAX_PRECISION.into() => {
                DataType::Decimal { precision: *precision as u8, scale: *scale as u8 }
            }
            AvroType::Date => DataType::Date,
            AvroType::Time(_) => DataType::Time,
            AvroType::Timestamp(_) => DataType::TimestampTz,
            AvroType::LocalTimestamp(_) => DataType::Timestamp,
            AvroType::Duration => DataType::Interval,
            AvroType::UuidString | AvroType::UuidBytes(_) => DataType::Uuid,
            AvroType::Spelled(data_type) => data_type.clone(),
            AvroType::Array(item) => DataType::array(self.data_type(*item)),
            AvroType::Map(value) => DataType::map(DataType::Varchar, self.data_type(*value)),
            AvroType::Union(branches) if let Some(only) = self.schema.sole_branch(branches) => self.data_type(only),
            AvroType::Record(fields) if self.may_open(id) => {
                self.open_records.push(id);
                let fields = fields.iter().map(|(name, field)| Field::new(name, self.data_type(*field))).collect();
                self.open_records.pop();
                DataType::Struct(fields)
            }
            _ => DataType::Varchar,
        }
    }

    fn may_open(&self, record: TypeId) -> bool {
        self.types < MAX_TYPES && self.open_records.len() < MAX_RECORD_DEPTH && !self.open_records.contains(&record)
    }
}
