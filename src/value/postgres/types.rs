//! PostgreSQL's types, and ours.

use std::mem::discriminant;

use crate::{DataType, Decimal};

/// Identifies one of PostgreSQL's types.
pub(crate) type Oid = u32;

/// What PostgreSQL says for a size that varies, and for no modifier.
const UNSPECIFIED: i16 = -1;

/// A type's modifier counts from the size of a value's header.
const HEADER_BYTES: i32 = 4;

/// A `numeric`, whose values bring their own scale.
pub(crate) const ANY_DECIMAL: DataType = DataType::Decimal { precision: Decimal::MAX_PRECISION, scale: 0 };

pub(crate) const OID: Oid = 26;
pub(crate) const OID_ARRAY: Oid = 1028;
pub(crate) const JSON: Oid = 114;
/// The type of a literal that nothing has given one.
pub(crate) const UNKNOWN: Oid = 705;
pub(crate) const NUMERIC: Oid = 1700;
pub(crate) const JSONB: Oid = 3802;

/// One of PostgreSQL's scalar types.
pub(crate) struct Scalar {
    pub(crate) oid: Oid,
    pub(crate) array_oid: Oid,
    /// As `pg_type` has it.
    pub(crate) name: &'static str,
    pub(crate) sql_name: &'static str,
    /// The bytes that each value takes there.
    pub(crate) size: i16,
    ours: DataType,
}

const fn scalar(
    oid: Oid,
    array_oid: Oid,
    name: &'static str,
    sql_name: &'static str,
    size: i16,
    ours: DataType,
) -> Scalar {
    Scalar { oid, array_oid, name, sql_name, size, ours }
}

/// The first for one of our types is its own.
pub(crate) static SCALARS: [Scalar; 22] = [
    scalar(16, 1000, "bool", "boolean", 1, DataType::Boolean),
    scalar(23, 1007, "int4", "integer", 4, DataType::Int),
    scalar(21, 1005, "int2", "smallint", 2, DataType::Int),
    scalar(20, 1016, "int8", "bigint", 8, DataType::BigInt),
    scalar(OID, OID_ARRAY, "oid", "oid", 4, DataType::BigInt),
    scalar(701, 1022, "float8", "double precision", 8, DataType::Double),
    scalar(700, 1021, "float4", "real", 4, DataType::Double),
    scalar(NUMERIC, 1231, "numeric", "numeric", UNSPECIFIED, ANY_DECIMAL),
    scalar(25, 1009, "text", "text", UNSPECIFIED, DataType::Varchar),
    scalar(1043, 1015, "varchar", "character varying", UNSPECIFIED, DataType::Varchar),
    scalar(1042, 1014, "bpchar", "character", UNSPECIFIED, DataType::Varchar),
    scalar(19, 1003, "name", "name", 64, DataType::Varchar),
    scalar(18, 1002, "char", "\"char\"", 1, DataType::Varchar),
    scalar(2950, 2951, "uuid", "uuid", 16, DataType::Uuid),
    scalar(JSON, 199, "json", "json", UNSPECIFIED, DataType::Json),
    scalar(JSONB, 3807, "jsonb", "jsonb", UNSPECIFIED, DataType::Jsonb),
    scalar(17, 1001, "bytea", "bytea", UNSPECIFIED, DataType::Bytes),
    scalar(1082, 1182, "date", "date", 4, DataType::Date),
    scalar(1083, 1183, "time", "time without time zone", 8, DataType::Time),
    scalar(1114, 1115, "timestamp", "timestamp without time zone", 8, DataType::Timestamp),
    scalar(1184, 1185, "timestamptz", "timestamp with time zone", 8, DataType::TimestampTz),
    scalar(1186, 1187, "interval", "interval", 16, DataType::Interval),
];

impl Scalar {
    /// Its letter in `pg_type.typcategory`.
    pub(crate) fn category(&self) -> &'static str {
        match &self.ours {
            DataType::Boolean => "B",
            DataType::Varchar => "S",
            DataType::Interval => "T",
            ours if ours.is_numeric() => "N",
            ours if ours.is_temporal() => "D",
            _ => "U",
        }
    }

    /// How the names of the functions that read and write its values start. The oldest types have no underscore there.
    pub(crate) fn conversion_stem(&self) -> String {
        let is_old = ["B", "S", "N"].contains(&self.category()) && self.oid != NUMERIC || self.ours == DataType::Bytes;
        if is_old { self.name.to_owned() } else { format!("{}_", self.name) }
    }
}

/// With whether the oid is that of its arrays.
pub(crate) fn scalar_of(oid: Oid) -> Option<(&'static Scalar, bool)> {
    SCALARS.iter().find(|scalar| oid == scalar.oid || oid == scalar.array_oid).map(|scalar| (scalar, oid != scalar.oid))
}

/// Maps, structs and arrays of anything nested travel as `jsonb`.
pub(crate) fn is_json(data_type: &DataType) -> bool {
    data_type.is_nested() && data_type.scalar_element().is_none()
}

pub(crate) fn oid_of(data_type: &DataType) -> Oid {
    let element = data_type.scalar_element();
    let scalar = match element.unwrap_or(data_type) {
        DataType::Null => &DataType::Varchar,
        scalar => scalar,
    };
    match SCALARS.iter().find(|known| discriminant(&known.ours) == discriminant(scalar)) {
        Some(known) if element.is_some() => known.array_oid,
        Some(known) => known.oid,
        None => JSONB,
    }
}

/// Our type for one of PostgreSQL's.
pub(crate) fn type_of(oid: Oid) -> Option<DataType> {
    let (Scalar { ours, .. }, is_array) = scalar_of(oid)?;
    Some(if is_array { DataType::array(ours.clone()) } else { ours.clone() })
}

/// The bytes that each value takes in PostgreSQL.
pub(crate) fn size_of_type(data_type: &DataType) -> i16 {
    match scalar_of(oid_of(data_type)) {
        Some((scalar, false)) => scalar.size,
        _ => UNSPECIFIED,
    }
}

/// The precision and scale of a `numeric`, as PostgreSQL packs them.
pub(crate) fn modifier_of(data_type: &DataType) -> i32 {
    match *data_type {
        DataType::Decimal { precision, scale } => (i32::from(precision) << 16 | i32::from(scale)) + HEADER_BYTES,
        _ => UNSPECIFIED.into(),
    }
}

/// From a `numeric`'s modifier, if it has one that a `DECIMAL` can match.
pub(crate) fn precision_and_scale(modifier: i32) -> Option<(u8, u8)> {
    let packed = u32::try_from(modifier - HEADER_BYTES).ok()?;
    let precision = u8::try_from(packed >> 16).ok()?;
    let scale = u8::try_from(packed & 0xffff).ok()?;
    (scale <= precision && precision <= Decimal::MAX_PRECISION).then_some((precision, scale))
}

/// The type to plan a parameter with, or `Null` to infer it. A `numeric` does not say its scale, drivers call
/// any string `text`, a document may be meant for a nested column, and a UUID for one of text.
pub(crate) fn declared_type(oid: Oid) -> DataType {
    let says_little = |data_type: &DataType| {
        [ANY_DECIMAL, DataType::Varchar, DataType::Uuid].contains(data_type) || data_type.is_json()
    };
    type_of(oid).filter(|known| !says_little(known.scalar_element().unwrap_or(known))).unwrap_or(DataType::Null)
}
