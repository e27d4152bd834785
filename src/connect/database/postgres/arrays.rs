//! Many rows in one statement: each column travels as one array parameter, which `unnest` turns back into rows.

use bytes::BytesMut;
use postgres::Client;
use postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use crate::connect::database::table::{Table, cell_text, list};
use crate::connect::retry::Attempt;
use crate::value::postgres::write_binary;
use crate::value::{Batch, Column, Values};
use crate::{DataType, Error, ErrorKind, Value};

/// Roughly the most that one statement carries.
const STATEMENT_BYTES: usize = 4 << 20;
/// Roughly what a value takes in a statement, besides its text or bytes.
const VALUE_BYTES: usize = 16;

type Unstorable = Box<dyn std::error::Error + Sync + Send>;

pub(super) fn column_type(data_type: &DataType) -> String {
    match data_type {
        DataType::Boolean
        | DataType::Int
        | DataType::BigInt
        | DataType::Decimal { .. }
        | DataType::Date
        | DataType::Time
        | DataType::Timestamp
        | DataType::TimestampTz
        | DataType::Interval
        | DataType::Uuid
        | DataType::Json
        | DataType::Jsonb => data_type.to_string(),
        DataType::Double => "DOUBLE PRECISION".to_owned(),
        DataType::Bytes => "BYTEA".to_owned(),
        DataType::Null | DataType::Varchar => "TEXT".to_owned(),
        DataType::Array(_) | DataType::Map(..) | DataType::Struct(_) => "JSONB".to_owned(),
    }
}

/// How a column travels. Decimals, documents and nested values go as text, which the query casts.
fn array_type(data_type: &DataType) -> Type {
    match data_type {
        DataType::Boolean => Type::BOOL_ARRAY,
        DataType::Int | DataType::BigInt => Type::INT8_ARRAY,
        DataType::Double => Type::FLOAT8_ARRAY,
        DataType::Date => Type::DATE_ARRAY,
        DataType::Time => Type::TIME_ARRAY,
        DataType::Timestamp => Type::TIMESTAMP_ARRAY,
        DataType::TimestampTz => Type::TIMESTAMPTZ_ARRAY,
        DataType::Interval => Type::INTERVAL_ARRAY,
        DataType::Uuid => Type::UUID_ARRAY,
        DataType::Bytes => Type::BYTEA_ARRAY,
        _ => Type::TEXT_ARRAY,
    }
}

/// The query that gives back the rows of `columns` that [`execute_over`] sends.
pub(super) fn unnested(batch: &Batch, columns: &[usize]) -> String {
    let types = columns.iter().map(|&index| column_type(batch.column(index).data_type()));
    format!("SELECT {}", list(types.zip(1..).map(|(name, parameter)| format!("unnest(${parameter})::{name}"))))
}

/// Runs `sql` on as many rows at a time as fit, with an array parameter for each of `columns`.
pub(super) fn execute_over(
    client: &mut Client,
    sql: &str,
    table: &Table,
    batch: &Batch,
    columns: &[usize],
    mut rows: &[usize],
) -> Attempt<()> {
    let batch = batch.select(columns.iter().copied());
    while !rows.is_empty() {
        let (chunk, rest) = rows.split_at(rows_that_fit(&batch, rows));
        let arrays: Vec<Vec<Cell>> =
            batch.columns().iter().map(|column| chunk.iter().map(|&row| Cell { column, row }).collect()).collect();
        let types = batch.columns().iter().map(|column| array_type(column.data_type()));
        let parameters: Vec<_> = arrays.iter().map(|array| array as &(dyn ToSql + Sync)).zip(types).collect();
        if let Err(cause) = client.execute_typed(sql, &parameters) {
            let names = columns.iter().map(|&index| table.columns[index].as_str());
            return Err(match find_unstorable(names.zip(&arrays)) {
                Some(error) => error.into(),
                None => cause.into(),
            });
        }
        rows = rest;
    }
    Ok(())
}

/// At least one.
fn rows_that_fit(batch: &Batch, rows: &[usize]) -> usize {
    let mut bytes = 0;
    for (index, &row) in rows.iter().enumerate() {
        if bytes >= STATEMENT_BYTES {
            return index;
        }
        bytes += batch.columns().iter().map(|column| Cell { column, row }.size()).sum::<usize>();
    }
    rows.len()
}

/// Names the column of a value that made a statement fail, which the driver knows only as a parameter.
fn find_unstorable<'a>(mut columns: impl Iterator<Item = (&'a str, &'a Vec<Cell<'a>>)>) -> Option<Error> {
    columns.find_map(|(name, cells)| {
        let reason = cells.iter().find_map(|cell| cell.write(&mut BytesMut::new()).err())?;
        Some(Error::new(ErrorKind::Data, format!("PostgreSQL cannot store a value of {name}: {reason}")))
    })
}

#[derive(Debug)]
struct Cell<'a> {
    column: &'a Column,
    row: usize,
}

impl Cell<'_> {
    fn size(&self) -> usize {
        VALUE_BYTES
            + match self.column.values() {
                Values::Text(values) => values.get(self.row).len(),
                Values::Boxed(values) => size_of_value(&values[self.row]),
                _ => 0,
            }
    }

    /// Appends the binary form of an element of [`array_type`].
    fn write(&self, out: &mut BytesMut) -> Result<IsNull, Unstorable> {
        let Self { column, row } = *self;
        match (column.values(), column.data_type()) {
            _ if column.is_null(row) => return Ok(IsNull::Yes),
            (Values::Text(values), _) if values.get(row).contains('\0') => {
                return Err(
                    "it holds the character U+0000; remove that in the view, or select the text as BYTES".into()
                );
            }
            // Taking these from the column saves a copy of each.
            (Values::Text(values), _) => out.extend_from_slice(values.get(row).as_bytes()),
            (Values::Boxed(values), data_type) if !data_type.is_nested() => write_scalar(&values[row], out)?,
            (Values::Boxed(_) | Values::Decimal(_), _) => out.extend_from_slice(cell_text(column, row).as_bytes()),
            _ => write_scalar(&column.get(row), out)?,
        }
        Ok(IsNull::No)
    }
}

fn write_scalar(value: &Value, out: &mut BytesMut) -> Result<(), Unstorable> {
    // The type matters only to an integer, and all of those travel as `int8`.
    if write_binary(value, &DataType::BigInt, out) { Ok(()) } else { Err(format!("{value} is out of range").into()) }
}

fn size_of_value(value: &Value) -> usize {
    VALUE_BYTES
        + match value {
            Value::Text(text) | Value::Json(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::Array(items) | Value::Struct(items) => items.iter().map(size_of_value).sum(),
            Value::Map(entries) => entries.iter().map(|(key, value)| size_of_value(key) + size_of_value(value)).sum(),
            _ => 0,
        }
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Unstorable> {
        self.write(out)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
