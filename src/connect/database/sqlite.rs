//! SQLite's connection, its types, and its way to write many rows.

use std::path::{Path, PathBuf};

use rusqlite::types::ValueRef;
use rusqlite::{ErrorCode, OpenFlags, OptionalExtension, Statement, params_from_iter};

use super::mirror::{Connection, Database};
use super::table::{Dialect, MARK, Table, cell_text, list, quote};
use crate::connect::retry::{Attempt, Failure};
use crate::value::{Batch, Column, Values};
use crate::{DataType, Decimal, Error, ErrorKind, Result, Value};

/// The decimal digits that survive in a double.
const EXACT_DIGITS: u8 = 15;

const CACHE_KIB: i64 = 64 << 10;

pub(super) struct Sqlite {
    path: PathBuf,
}

impl Sqlite {
    pub(super) fn new(path: &Path) -> Result<Self> {
        // SQLite would take either for a database that vanishes with the run.
        if path.as_os_str().is_empty() || path.as_os_str() == ":memory:" {
            return Err(Error::new(ErrorKind::Usage, "a SQLite sink needs a file, as in sqlite:views.db"));
        }
        Ok(Self { path: path.to_owned() })
    }
}

impl Database for Sqlite {
    type Connection = rusqlite::Connection;

    const DIALECT: Dialect =
        Dialect { column_type, key_constraint: "PRIMARY KEY", max_name_bytes: usize::MAX, reserved_columns: &[] };

    fn describe(&self) -> String {
        self.path.display().to_string()
    }

    fn connect(&self) -> Attempt<Self::Connection> {
        // A path that starts with `file:` would be read as a URI.
        let path = Path::new(".").join(&self.path);
        let connection = rusqlite::Connection::open_with_flags(path, OpenFlags::default())?;
        // A write-ahead log lets others read while commits land. The mode lasts, so only a new file is given it.
        if connection.pragma_query_value(None, "page_count", |row| row.get::<_, i64>(0))? == 0 {
            connection.pragma_update(None, "journal_mode", "WAL")?;
        }
        // A positive size would count pages.
        connection.pragma_update(None, "cache_size", -CACHE_KIB)?;
        Ok(connection)
    }
}

/// Never `INTEGER`: as a primary key, it would turn NULL into a row number.
fn column_type(data_type: &DataType) -> String {
    match data_type {
        DataType::Boolean | DataType::Int | DataType::BigInt | DataType::Double => data_type.to_string(),
        DataType::Decimal { precision, .. } if *precision <= EXACT_DIGITS => data_type.to_string(),
        // Any numeric type would round the long values, which are stored as text.
        DataType::Decimal { .. } => String::new(),
        DataType::Bytes => "BLOB".to_owned(),
        _ => "TEXT".to_owned(),
    }
}

impl Connection for rusqlite::Connection {
    fn begin(&mut self, _table: &str, _creating: bool) -> Attempt<()> {
        Ok(self.execute_batch("BEGIN IMMEDIATE")?)
    }

    fn run(&mut self, sql: &str, parameters: &[&str]) -> Attempt<Option<Vec<String>>> {
        let mut statement = self.prepare_cached(sql)?;
        let width = statement.column_count();
        let texts = |row: &rusqlite::Row| (0..width).map(|index| row.get(index)).collect();
        Ok(statement.query_row(params_from_iter(parameters), texts).optional()?)
    }

    fn is_marked(&mut self, name: &str) -> Attempt<Option<bool>> {
        let query = "SELECT coalesce(sql, '') FROM sqlite_schema WHERE name = $1 COLLATE NOCASE AND type <> 'trigger'";
        Ok(self.run(query, &[name])?.map(|row| row[0].contains(MARK)))
    }

    fn delete(&mut self, table: &Table, batch: &Batch, rows: &[usize]) -> Attempt<()> {
        let matches: Vec<String> = table.key.iter().map(|&index| format!("{} IS ?", table.columns[index])).collect();
        let sql = format!("DELETE FROM {} WHERE {}", quote(&table.name), matches.join(" AND "));
        let mut statement = self.prepare_cached(&sql)?;
        execute_for_each(&mut statement, &batch.select(table.key.iter().copied()), rows)
    }

    fn insert(&mut self, table: &Table, batch: &Batch, rows: &[usize], replacing: bool) -> Attempt<()> {
        if replacing {
            // To a SQLite key every NULL differs from every other, so these rows would meet no conflict.
            let has_null_key = |row: &usize| table.key.iter().any(|&index| batch.column(index).is_null(*row));
            let null_keyed: Vec<usize> = rows.iter().copied().filter(has_null_key).collect();
            self.delete(table, batch, &null_keyed)?;
        }
        let values = format!("VALUES ({})", list(table.columns.iter().map(|_| "?")));
        let mut statement = self.prepare_cached(&table.insert_sql(&values, replacing))?;
        execute_for_each(&mut statement, batch, rows)
    }
}

fn execute_for_each(statement: &mut Statement, batch: &Batch, rows: &[usize]) -> Attempt<()> {
    for &row in rows {
        for (index, column) in batch.columns().iter().enumerate() {
            match native(column, row) {
                Some(value) => statement.raw_bind_parameter(index + 1, value)?,
                None => statement.raw_bind_parameter(index + 1, cell_text(column, row))?,
            }
        }
        statement.raw_execute()?;
    }
    Ok(())
}

/// The value, if SQLite has a type that holds it exactly.
fn native(column: &Column, row: usize) -> Option<ValueRef<'_>> {
    Some(match column.values() {
        _ if column.is_null(row) => ValueRef::Null,
        Values::Boolean(values) => ValueRef::Integer(values[row].into()),
        Values::Int(values) if column.data_type().is_integer() => ValueRef::Integer(values[row]),
        // SQLite would turn NaN into NULL.
        Values::Double(values) if !values[row].is_nan() => ValueRef::Real(values[row]),
        Values::Decimal(values) if fits_double(values[row]) => {
            ValueRef::Real(Decimal::new(values[row], column.data_type().scale()).to_f64())
        }
        Values::Text(values) => ValueRef::Text(values.get(row).as_bytes()),
        Values::Boxed(values) if let Value::Bytes(bytes) = &values[row] => ValueRef::Blob(bytes),
        _ => return None,
    })
}

/// Whether a decimal has few enough digits, not counting the zeros at its end.
fn fits_double(mut units: i128) -> bool {
    while !Decimal::new(units, 0).fits(EXACT_DIGITS) {
        if units % 10 != 0 {
            return false;
        }
        units /= 10;
    }
    true
}

impl From<rusqlite::Error> for Failure {
    fn from(cause: rusqlite::Error) -> Self {
        let is_busy = matches!(cause.sqlite_error_code(), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked));
        Self::new(Error::new(ErrorKind::Io, cause.to_string()).with_source(cause), is_busy)
    }
}
