//! A view as a database table: its names, and the SQL that every database shares.

use crate::connect::SinkView;
use crate::value::{Column, Notation, to_text};
use crate::{DataType, Error, ErrorKind, Result};

/// A constraint that marks the tables that sinks made. Unlike an entry elsewhere, it goes when its table is dropped.
pub(super) const MARK: &str = "CONSTRAINT kept_by_millpond CHECK (TRUE)";

/// How one database spells a table.
pub(super) struct Dialect {
    pub(super) column_type: fn(&DataType) -> String,
    /// Declares a key that admits NULLs.
    pub(super) key_constraint: &'static str,
    pub(super) max_name_bytes: usize,
    pub(super) reserved_columns: &'static [&'static str],
}

pub(super) struct Table {
    /// Unquoted.
    pub(super) name: String,
    /// Quoted.
    pub(super) columns: Vec<String>,
    pub(super) key: Vec<usize>,
    /// The columns and constraints, as `CREATE TABLE` lists them.
    pub(super) definition: String,
}

impl Table {
    pub(super) fn new(view: &SinkView, dialect: &Dialect) -> Result<Self> {
        let key = view.require_key("a database table")?.to_vec();
        if view.name().len() > dialect.max_name_bytes {
            let message = format!("the database allows a table's name at most {} bytes", dialect.max_name_bytes);
            return Err(Error::new(ErrorKind::Limit, message));
        }

        let names = fit_names(view.columns().iter().map(|field| field.name.as_str()), dialect);
        let columns: Vec<String> = names.iter().map(|name| quote(name)).collect();
        let types = view.columns().iter().map(|field| (dialect.column_type)(&field.data_type));
        let mut parts: Vec<String> = columns.iter().zip(types).map(|(name, kind)| format!("{name} {kind}")).collect();
        if !key.is_empty() {
            parts.push(format!("{} ({})", dialect.key_constraint, list(key.iter().map(|&index| &columns[index]))));
        }
        parts.push(MARK.to_owned());
        Ok(Self { name: view.name().to_owned(), columns, key, definition: list(parts) })
    }

    /// Inserts the rows of the query `rows`. With `replacing`, a row takes the place of one with the same key.
    pub(super) fn insert_sql(&self, rows: &str, replacing: bool) -> String {
        let insert = format!("INSERT INTO {} ({}) {rows}", quote(&self.name), list(&self.columns));
        if !replacing {
            return insert;
        }
        let key = list(self.key.iter().map(|&index| &self.columns[index]));
        let others = self.columns.iter().enumerate().filter(|(index, _)| !self.key.contains(index));
        let updates = list(others.map(|(_, name)| format!("{name} = excluded.{name}")));
        if updates.is_empty() {
            format!("{insert} ON CONFLICT ({key}) DO NOTHING")
        } else {
            format!("{insert} ON CONFLICT ({key}) DO UPDATE SET {updates}")
        }
    }
}

/// Names that the database accepts and tells apart. Any other is cut short and numbered.
fn fit_names<'a>(names: impl Iterator<Item = &'a str>, dialect: &Dialect) -> Vec<String> {
    let mut taken: foldhash::HashSet<String> = dialect.reserved_columns.iter().map(|&name| name.to_owned()).collect();
    // No database takes an empty name.
    taken.insert(String::new());

    let mut fitted = Vec::new();
    for name in names {
        let name = name.replace('\0', "_");
        let with_suffix = |suffix: &str| {
            let end = name.floor_char_boundary(dialect.max_name_bytes - suffix.len());
            format!("{}{suffix}", &name[..end])
        };
        let mut candidate = with_suffix("");
        let mut number = 0_u64;
        while !taken.insert(candidate.to_ascii_lowercase()) {
            number += 1;
            candidate = with_suffix(&format!("_{number}"));
        }
        fitted.push(candidate);
    }
    fitted
}

pub(super) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(super) fn list(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A value that the database has no binary form for: JSON if it is nested, else its text in a file.
pub(super) fn cell_text(column: &Column, row: usize) -> String {
    to_text(&column.get(row), column.data_type(), Notation::File)
}
