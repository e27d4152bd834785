//! PostgreSQL's types, and ours.

use std::mem::discriminant;

use pgwire::api::Type;

use crate::{DataType, Decimal};

/// Identifies one of PostgreSQL's types.
pub(in crate::server) type Oid = u32;

/// What PostgreSQL says for a size that varies, and for no modifier.
const UNSPECIFIED: i16 = -1;

/// A `numeric`, whose values bring their own scale.
pub(super) const ANY_DECIMAL: DataType = DataType::Decimal { precision: Decimal::MAX_PRECISION, scale: 0 };

/// PostgreSQL's scalar types, each with the type of its arrays, and with ours. The first for one of ours is its own.
static SCALARS: [(Type, Type, DataType); 20] = [
    (Type::BOOL, Type::BOOL_ARRAY, DataType::Boolean),
    (Type::INT4, Type::INT4_ARRAY, DataType::Int),
    (Type::INT2, Type::INT2_ARRAY, DataType::Int),
    (Type::INT8, Type::INT8_ARRAY, DataType::BigInt),
    (Type::FLOAT8, Type::FLOAT8_ARRAY, DataType::Double),
    (Type::FLOAT4, Type::FLOAT4_ARRAY, DataType::Double),
    (Type::NUMERIC, Type::NUMERIC_ARRAY, ANY_DECIMAL),
    (Type::TEXT, Type::TEXT_ARRAY, DataType::Varchar),
    (Type::VARCHAR, Type::VARCHAR_ARRAY, DataType::Varchar),
    (Type::BPCHAR, Type::BPCHAR_ARRAY, DataType::Varchar),
    (Type::NAME, Type::NAME_ARRAY, DataType::Varchar),
    (Type::UUID, Type::UUID_ARRAY, DataType::Uuid),
    (Type::JSON, Type::JSON_ARRAY, DataType::Json),
    (Type::JSONB, Type::JSONB_ARRAY, DataType::Jsonb),
    (Type::BYTEA, Type::BYTEA_ARRAY, DataType::Bytes),
    (Type::DATE, Type::DATE_ARRAY, DataType::Date),
    (Type::TIME, Type::TIME_ARRAY, DataType::Time),
    (Type::TIMESTAMP, Type::TIMESTAMP_ARRAY, DataType::Timestamp),
    (Type::TIMESTAMPTZ, Type::TIMESTAMPTZ_ARRAY, DataType::TimestampTz),
    (Type::INTERVAL, Type::INTERVAL_ARRAY, DataType::Interval),
];

/// Maps, structs and arrays of anything nested travel as `jsonb`.
pub(super) fn is_json(data_type: &DataType) -> bool {
    data_type.is_nested() && data_type.scalar_element().is_none()
}

pub(in crate::server) fn oid_of(data_type: &DataType) -> Oid {
    let element = data_type.scalar_element();
    let scalar = match element.unwrap_or(data_type) {
        DataType::Null => &DataType::Varchar,
        scalar => scalar,
    };
    match SCALARS.iter().find(|(_, _, ours)| discriminant(ours) == discriminant(scalar)) {
        Some((_, array, _)) if element.is_some() => array.oid(),
        Some((scalar, _, _)) => scalar.oid(),
        None => Type::JSONB.oid(),
    }
}

/// Our type for one of PostgreSQL's.
pub(super) fn type_of(oid: Oid) -> Option<DataType> {
    for (scalar, array, ours) in &SCALARS {
        if oid == scalar.oid() {
            return Some(ours.clone());
        }
        if oid == array.oid() {
            return Some(DataType::array(ours.clone()));
        }
    }
    None
}

/// The bytes that each value takes in PostgreSQL.
pub(super) fn size_of_type(data_type: &DataType) -> i16 {
    match data_type {
        DataType::Boolean => 1,
        DataType::Int | DataType::Date => 4,
        DataType::BigInt | DataType::Double | DataType::Time | DataType::Timestamp | DataType::TimestampTz => 8,
        DataType::Interval | DataType::Uuid => 16,
        _ => UNSPECIFIED,
    }
}

/// The precision and scale of a `numeric`, as PostgreSQL packs them: above the size of a value's header.
pub(super) fn modifier_of(data_type: &DataType) -> i32 {
    const HEADER_BYTES: i32 = 4;
    match *data_type {
        DataType::Decimal { precision, scale } => (i32::from(precision) << 16 | i32::from(scale)) + HEADER_BYTES,
        _ => UNSPECIFIED.into(),
    }
}

/// The type to plan a parameter with, or `Null` to infer it. A `numeric` does not say its scale, drivers call
/// any string `text`, a document may be meant for a nested column, and a UUID for one of text.
pub(in crate::server) fn declared_type(oid: Oid) -> DataType {
    let says_little = |data_type: &DataType| {
        [ANY_DECIMAL, DataType::Varchar, DataType::Uuid].contains(data_type) || data_type.is_json()
    };
    type_of(oid).filter(|known| !says_little(known.scalar_element().unwrap_or(known))).unwrap_or(DataType::Null)
}
