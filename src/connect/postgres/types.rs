//! The types that a table's columns get here.

use postgres_protocol::escape::escape_identifier;
use serde::Deserialize;

use super::connection::{Connection, malformed};
use super::describe::{Column, Description};
use crate::connect::retry::Attempt;
use crate::value::postgres::{precision_and_scale, type_of};
use crate::{DataType, Decimal};

/// The places that a `numeric` with no scale gets, unless its values need more, or more room before the point.
const USUAL_SCALE: u8 = 18;

/// What the values of a `numeric` column need.
#[derive(Deserialize)]
struct Digits {
    whole: u32,
    places: u32,
    /// False if there is a NaN or an infinity.
    are_finite: bool,
}

/// Any type that has no like here arrives as its text. A `numeric` whose type does not bound it is measured.
pub(super) fn infer(connection: &mut Connection, table: &Description, column: &Column) -> Attempt<DataType> {
    let scalar = match scalar_type(column) {
        DataType::Decimal { .. } => match precision_and_scale(column.modifier) {
            Some((precision, scale)) => DataType::Decimal { precision, scale },
            None => measure(connection, table, column)?.data_type(),
        },
        scalar => scalar,
    };
    Ok(with_dimensions(scalar, column))
}

/// Whether a column's text means the same as this type, if it can be read as that at all.
pub(super) fn can_hold(ours: &DataType, column: &Column) -> bool {
    reads_as(&with_dimensions(scalar_type(column), column), ours)
}

fn reads_as(theirs: &DataType, ours: &DataType) -> bool {
    match (theirs, ours) {
        (DataType::Varchar, DataType::Bytes) => false,
        (DataType::Varchar, _) | (_, DataType::Varchar) | (DataType::TimestampTz, DataType::Timestamp) => true,
        (DataType::Array(theirs), DataType::Array(ours)) => reads_as(theirs, ours),
        _ if theirs.is_json() => ours.is_json() || ours.is_nested(),
        _ => (theirs.is_numeric() && ours.is_numeric()) || theirs.widens_to(ours),
    }
}

fn scalar_type(column: &Column) -> DataType {
    match type_of(column.base_oid) {
        Some(known) if !known.is_nested() => known,
        _ => DataType::Varchar,
    }
}

fn with_dimensions(scalar: DataType, column: &Column) -> DataType {
    match column.dimensions {
        0 => scalar,
        1 => DataType::array(scalar),
        _ => DataType::Varchar,
    }
}

fn measure(connection: &mut Connection, table: &Description, column: &Column) -> Attempt<Digits> {
    if !column.is_readable || column.dimensions > 1 {
        return Ok(Digits { whole: 0, places: 0, are_finite: true });
    }
    let name = escape_identifier(&column.name);
    let value = if column.dimensions == 0 { name } else { format!("unnest({name})") };
    let query = format!(
        "SELECT coalesce(length(trunc(max(abs(n)))::text), 0) AS whole, coalesce(max(min_scale(n)), 0) AS places, \
         count(n) = count(scale(n)) AS are_finite FROM (SELECT {value}::numeric AS n FROM {}) numbers",
        table.name
    );
    let patience = connection.patience.take();
    let digits = connection.query_as(&query);
    connection.patience = patience;
    digits?.pop().ok_or_else(malformed)
}

impl Digits {
    fn data_type(&self) -> DataType {
        let precision = Decimal::MAX_PRECISION;
        if !self.are_finite || self.whole + self.places > precision.into() {
            return DataType::Varchar;
        }
        let spare = u32::from(precision) - self.whole - self.places;
        // Later values may be larger or finer, so each end gets a share of the digits that are left.
        let most = self.places + spare / 2;
        let wanted = if self.places > USUAL_SCALE.into() { most } else { USUAL_SCALE.into() };
        DataType::Decimal { precision, scale: wanted.min(most) as u8 }
    }
}
