//! Which of Arrow's types stands for which of ours.

use std::sync::Arc;

use arrow_schema::extension::{self, ExtensionType};
use arrow_schema::{DataType as ArrowType, Field as ArrowField, Fields, IntervalUnit, TimeUnit};

use crate::value::{DataType, Decimal, Field, MAX_NESTING};

pub(super) const UUID_BYTES: i32 = 16;

/// The digits of the greatest unsigned 64-bit integer.
pub(crate) const UINT_64_DIGITS: u8 = 20;

/// Who gets the arrays.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Consumer {
    /// It expects the usual kinds of array, and so gets batches that their 32-bit offsets reach.
    Program,
    /// It gets the large kinds, which no batch can overflow, and only the types that files have.
    #[cfg_attr(not(any(feature = "avro", feature = "parquet")), expect(dead_code))]
    FileWriter,
}

/// The Arrow fields that hold values of these. The parts of lists and maps have the names that Parquet asks for.
pub(crate) fn arrow_fields(fields: &[Field], consumer: Consumer) -> Fields {
    fields.iter().map(|field| arrow_field(&field.name, &field.data_type, consumer)).collect()
}

fn arrow_field(name: &str, data_type: &DataType, consumer: Consumer) -> ArrowField {
    let field = ArrowField::new(name, arrow_type(data_type, consumer), true);
    match data_type {
        DataType::Uuid => field.with_extension_type(extension::Uuid),
        DataType::Json | DataType::Jsonb => field.with_extension_type(extension::Json::default()),
        _ => field,
    }
}

fn arrow_type(data_type: &DataType, consumer: Consumer) -> ArrowType {
    let is_program = consumer == Consumer::Program;
    let part = |name, data_type| arrow_field(name, data_type, consumer);
    match data_type {
        DataType::Boolean => ArrowType::Boolean,
        DataType::Int => ArrowType::Int32,
        DataType::BigInt => ArrowType::Int64,
        DataType::Double => ArrowType::Float64,
        DataType::Decimal { precision, scale } => ArrowType::Decimal128(*precision, *scale as i8),
        DataType::Null if is_program => ArrowType::Null,
        DataType::Varchar | DataType::Json | DataType::Jsonb if is_program => ArrowType::Utf8,
        DataType::Varchar | DataType::Json | DataType::Jsonb | DataType::Null => ArrowType::LargeUtf8,
        DataType::Interval if is_program => ArrowType::Interval(IntervalUnit::MonthDayNano),
        // The intervals of Parquet and Avro have no sign and no microseconds.
        DataType::Interval => ArrowType::LargeUtf8,
        DataType::Uuid => ArrowType::FixedSizeBinary(UUID_BYTES),
        DataType::Bytes if is_program => ArrowType::Binary,
        DataType::Bytes => ArrowType::LargeBinary,
        DataType::Date => ArrowType::Date32,
        DataType::Time => ArrowType::Time64(TimeUnit::Microsecond),
        DataType::Timestamp => ArrowType::Timestamp(TimeUnit::Microsecond, None),
        DataType::TimestampTz => ArrowType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        DataType::Array(item) if is_program => ArrowType::List(Arc::new(part("item", item))),
        DataType::Array(item) => ArrowType::LargeList(Arc::new(part("element", item))),
        DataType::Map(key, value) => {
            let pair = vec![part("key", key).with_nullable(false), part("value", value)];
            ArrowType::Map(Arc::new(ArrowField::new_struct("key_value", pair, false)), false)
        }
        DataType::Struct(fields) => ArrowType::Struct(arrow_fields(fields, consumer)),
    }
}

/// The type that holds the values of an Arrow field as they are.
pub(crate) fn type_of(field: &ArrowField) -> Result<DataType, String> {
    type_within(field, 0)
}

fn type_within(field: &ArrowField, depth: usize) -> Result<DataType, String> {
    use ArrowType as A;
    if depth > MAX_NESTING {
        return Err(format!("its type is nested more than {MAX_NESTING} deep"));
    }
    let part = |field: &ArrowField| type_within(field, depth + 1);
    let extension = field.extension_type_name();
    Ok(match field.data_type() {
        A::Null => DataType::Null,
        A::Boolean => DataType::Boolean,
        A::Int8 | A::Int16 | A::Int32 | A::UInt8 | A::UInt16 => DataType::Int,
        A::Int64 | A::UInt32 => DataType::BigInt,
        A::UInt64 => DataType::Decimal { precision: UINT_64_DIGITS, scale: 0 },
        A::Float16 | A::Float32 | A::Float64 => DataType::Double,
        &(A::Decimal32(precision, scale)
        | A::Decimal64(precision, scale)
        | A::Decimal128(precision, scale)
        | A::Decimal256(precision, scale))
            if (0..=Decimal::MAX_PRECISION as i8).contains(&scale) =>
        {
            DataType::Decimal { precision: precision.min(Decimal::MAX_PRECISION), scale: scale as u8 }
        }
        A::Utf8 | A::LargeUtf8 | A::Utf8View if extension == Some(extension::Json::NAME) => DataType::Json,
        A::Utf8 | A::LargeUtf8 | A::Utf8View => DataType::Varchar,
        A::FixedSizeBinary(UUID_BYTES) if extension == Some(extension::Uuid::NAME) => DataType::Uuid,
        A::Binary | A::LargeBinary | A::BinaryView | A::FixedSizeBinary(_) => DataType::Bytes,
        A::Date32 | A::Date64 => DataType::Date,
        A::Time32(_) | A::Time64(_) => DataType::Time,
        A::Timestamp(_, None) => DataType::Timestamp,
        A::Timestamp(_, Some(_)) => DataType::TimestampTz,
        A::Duration(_) | A::Interval(_) => DataType::Interval,
        A::Dictionary(_, values) => part(&field.clone().with_data_type(ArrowType::clone(values)))?,
        A::List(item) | A::LargeList(item) | A::FixedSizeList(item, _) | A::ListView(item) | A::LargeListView(item) => {
            DataType::array(part(item)?)
        }
        A::Map(entry, _) => match entry.data_type() {
            A::Struct(pair) if pair.len() == 2 => DataType::map(part(&pair[0])?, part(&pair[1])?),
            other => return Err(unsupported(other)),
        },
        A::Struct(fields) => {
            let fields = fields.iter().map(|field| Ok(Field::new(field.name(), part(field)?)));
            DataType::Struct(fields.collect::<Result<_, String>>()?)
        }
        other => return Err(unsupported(other)),
    })
}

pub(super) fn unsupported(data_type: &ArrowType) -> String {
    format!("a column has the unsupported type {data_type}")
}
