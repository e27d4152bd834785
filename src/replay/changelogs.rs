//! Two jobs on changelogs, each a small script for the engine.

use std::path::{Path, PathBuf};

use super::builder::Replay;
use super::supplies::Supply;
use crate::connect::file::{FileInput, infer_columns, infer_columns_as_text};
use crate::expr::common_type;
use crate::format::Options;
use crate::value::same_name;
use crate::wording::quote_name;
use crate::wording::quote_text;
use crate::{DataType, EngineBuilder, Error, ErrorKind, Field, Format, Result};

/// Nothing is summed here, so a row of totals is a row like any other.
const AS_IT_IS: &str = "SKIP_LAST=0";

/// Reduces a changelog to each key's newest record. A key that was deleted keeps a tombstone, with `__deleted`.
#[derive(Clone, Debug)]
#[must_use]
pub(crate) struct Compaction {
    log: PathBuf,
    key: Vec<String>,
    version: Option<String>,
    drop_tombstones: bool,
    format: Option<Format>,
    engine: EngineBuilder,
}

impl Compaction {
    /// For the log in a file, with the names of its key's columns.
    pub(crate) fn new(log: impl Into<PathBuf>, key: &[&str]) -> Self {
        Self {
            log: log.into(),
            key: owned(key),
            version: None,
            drop_tombstones: false,
            format: None,
            engine: EngineBuilder::default(),
        }
    }

    /// Keeps the record with the highest value in this column, wherever it stands.
    pub(crate) fn version(self, column: impl Into<String>) -> Self {
        Self { version: Some(column.into()), ..self }
    }

    /// Leaves deleted keys out, and `__deleted` with them, so that the result is the table itself.
    pub(crate) fn drop_tombstones(self, drop_tombstones: bool) -> Self {
        Self { drop_tombstones, ..self }
    }

    /// Sets the format where no extension gives one. The default is the log's.
    pub(crate) fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Sets the engine that does the work, for its limit on memory and the like.
    pub(crate) fn engine(self, engine: EngineBuilder) -> Self {
        Self { engine, ..self }
    }

    /// Writes the result to a file, or to standard output for `-`.
    pub(crate) fn write_to(&self, path: impl Into<PathBuf>) -> Result<()> {
        let format = self.format.or(Format::of_path(&self.log));
        let log = FileInput::path(self.log.clone()).with_format(format);
        let mut columns = infer_columns_as_text(&log, &Options::default())?;
        if let Some(version) = &self.version {
            // Versions are compared, so they need their own type.
            let typed = infer_columns(&log, &Options::parse([("HEADER", "true")])?)?;
            let index = position(&columns, version)?;
            columns[index].data_type = typed[position(&typed, version)?].data_type.clone();
        }
        let table = declare_table("log", &columns, &self.key)?;
        let version = self.version.as_ref().map(|version| format!(", VERSION={}", quote_text(version)));
        let table = format!("{table} WITH ({AS_IT_IS}{})", version.unwrap_or_default());

        let replay = if self.drop_tombstones {
            Replay::new(table).output("log", path)
        } else {
            let script = format!("{table}; {}", self.tombstones(&columns));
            Replay::new(script).supply("seen", Supply::Echo).output("result", path)
        };
        run(with_file(replay, "log", &self.log, log).engine(self.engine.clone()), format)
    }

    /// The table's rows, and a tombstone for each other key that the log names.
    fn tombstones(&self, columns: &[Field]) -> String {
        let is_key = |field: &Field| self.key.iter().any(|key| same_name(key, &field.name));
        let is_version = |field: &Field| self.version.as_ref().is_some_and(|version| same_name(version, &field.name));
        let last = columns.iter().map(|field| match quote_name(&field.name) {
            name if is_key(field) => name,
            name if is_version(field) => format!("MAX({name}) AS {name}"),
            name => format!("CAST(NULL AS {}) AS {name}", type_text(&field.data_type)),
        });
        let last = list(last);
        let key = list(self.key.iter().map(|key| quote_name(key)));
        format!(
            "CREATE STREAM seen ({});
             CREATE TABLE named AS SELECT {last} FROM seen GROUP BY {key};
             CREATE TABLE result AS SELECT *, FALSE AS __deleted FROM log UNION ALL {};",
            declare_columns(columns),
            gone("named", "log", &self.key),
        )
    }
}

/// The changelog, with `__deleted`, that turns one table into another.
#[derive(Clone, Debug)]
#[must_use]
pub(crate) struct Difference {
    old: PathBuf,
    new: PathBuf,
    key: Vec<String>,
    format: Option<Format>,
    engine: EngineBuilder,
}

impl Difference {
    /// For the tables in two files, with the names of their key's columns.
    pub(crate) fn new(old: impl Into<PathBuf>, new: impl Into<PathBuf>, key: &[&str]) -> Self {
        Self { old: old.into(), new: new.into(), key: owned(key), format: None, engine: EngineBuilder::default() }
    }

    /// Sets the format where no extension gives one. The default is the new table's.
    pub(crate) fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Sets the engine that does the work, for its limit on memory and the like.
    pub(crate) fn engine(self, engine: EngineBuilder) -> Self {
        Self { engine, ..self }
    }

    /// Writes the changelog to a file, or to standard output for `-`.
    pub(crate) fn write_to(&self, path: impl Into<PathBuf>) -> Result<()> {
        let format = self.format.or(Format::of_path(&self.new)).or(Format::of_path(&self.old));
        let [old, new] = [&self.old, &self.new].map(|path| FileInput::path(path.clone()).with_format(format));
        let columns = shared_columns(&old, &new)?;
        let script = format!(
            "{} WITH ({AS_IT_IS}); {} WITH ({AS_IT_IS});
             CREATE TABLE changed AS SELECT * FROM after EXCEPT ALL SELECT * FROM before;
             CREATE TABLE result AS SELECT *, FALSE AS __deleted FROM changed UNION ALL {};",
            declare_table("before", &columns, &self.key)?,
            declare_table("after", &columns, &self.key)?,
            gone("before", "after", &self.key),
        );
        let replay = with_file(Replay::new(script), "before", &self.old, old);
        let replay = with_file(replay, "after", &self.new, new);
        run(replay.output("result", path).engine(self.engine.clone()), format)
    }
}

/// The columns of either file. Where only one has types, the other is read with those.
fn shared_columns(old: &FileInput, new: &FileInput) -> Result<Vec<Field>> {
    let mut columns = infer_columns_as_text(new, &Options::default())?;
    for field in infer_columns_as_text(old, &Options::default())? {
        let Some(same) = columns.iter_mut().find(|known| same_name(&known.name, &field.name)) else {
            columns.push(field);
            continue;
        };
        same.data_type = match (&same.data_type, field.data_type) {
            (DataType::Varchar, other) => other,
            (own, DataType::Varchar) => own.clone(),
            (own, other) => common_type(own, &other).unwrap_or(own.clone()),
        };
    }
    Ok(columns)
}

/// Feeds a source from a file whose columns have been inferred, which for a pipe has read some of it.
fn with_file(mut replay: Replay, source: &str, path: &Path, file: FileInput) -> Replay {
    replay.0.supplies.reuse(path, file);
    replay.input(source, path)
}

fn run(mut replay: Replay, format: Option<Format>) -> Result<()> {
    replay.0.format = format;
    replay.run().map(drop)
}

/// A query for the rows of one table whose key is not in another, as tombstones.
fn gone(table: &str, other: &str, key: &[String]) -> String {
    let same = key.iter().map(|name| format!("{table}.{0} IS NOT DISTINCT FROM {other}.{0}", quote_name(name)));
    let same = same.collect::<Vec<_>>().join(" AND ");
    format!("SELECT *, TRUE AS __deleted FROM {table} WHERE NOT EXISTS (SELECT 1 FROM {other} WHERE {same})")
}

fn declare_table(name: &str, columns: &[Field], key: &[String]) -> Result<String> {
    if key.is_empty() {
        return Err(Error::new(ErrorKind::Usage, "the key needs at least one column"));
    }
    for name in key {
        position(columns, name)?;
    }
    Ok(format!(
        "CREATE TABLE {name} ({}, PRIMARY KEY ({}))",
        declare_columns(columns),
        list(key.iter().map(|name| quote_name(name)))
    ))
}

fn declare_columns(columns: &[Field]) -> String {
    list(columns.iter().map(|field| format!("{} {}", quote_name(&field.name), type_text(&field.data_type))))
}

fn type_text(data_type: &DataType) -> String {
    match data_type {
        DataType::Null => "VARCHAR".to_owned(),
        DataType::Array(element) => format!("ARRAY<{}>", type_text(element)),
        DataType::Map(key, value) => format!("MAP<{}, {}>", type_text(key), type_text(value)),
        DataType::Struct(fields) => format!("STRUCT<{}>", declare_columns(fields)),
        other => other.to_string(),
    }
}

fn position(columns: &[Field], name: &str) -> Result<usize> {
    columns.iter().position(|field| same_name(&field.name, name)).ok_or_else(|| {
        Error::new(ErrorKind::UnknownColumn, format!("the input has no column called {name}"))
            .suggest(name, columns.iter().map(|field| field.name.as_str()))
    })
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}
