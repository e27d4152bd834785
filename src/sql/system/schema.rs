//! The names and the columns of the system's relations.

use std::sync::LazyLock;

use crate::value::{DataType, Field, Spelling, Value, same_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Schema {
    PgCatalog,
    Public,
    Information,
}

impl Schema {
    pub(super) const ALL: [Self; 3] = [Self::PgCatalog, Self::Public, Self::Information];

    /// DuckDB's name for the one schema of streams and tables is `main`.
    pub(in crate::sql) fn named(name: &str) -> Option<Self> {
        let name = if same_name(name, "main") { "public" } else { name };
        Self::ALL.into_iter().find(|schema| same_name(schema.name(), name))
    }

    pub(in crate::sql) fn name(self) -> &'static str {
        match self {
            Self::PgCatalog => "pg_catalog",
            Self::Public => "public",
            Self::Information => "information_schema",
        }
    }

    /// Clients know the first two by heart.
    pub(super) fn oid(self) -> i64 {
        match self {
            Self::PgCatalog => 11,
            Self::Public => 2200,
            Self::Information => 13_000,
        }
    }
}

pub(in crate::sql) struct SystemRelation {
    pub(super) schema: Schema,
    pub(super) name: &'static str,
    pub(in crate::sql) columns: Vec<Field>,
    defaults: Vec<Value>,
}

/// Some of a row's values, each with the name of its column.
pub(super) type Cells = Vec<(&'static str, Value)>;

pub(super) static RELATIONS: LazyLock<Vec<SystemRelation>> = LazyLock::new(|| {
    let mut relations: Vec<SystemRelation> = Vec::new();
    for line in include_str!("relations.txt").lines().filter(|line| !line.starts_with('#')) {
        if let Some((schema, name)) = line.split_once('.') {
            let schema = Schema::named(schema).unwrap_or(Schema::PgCatalog);
            relations.push(SystemRelation { schema, name, columns: Vec::new(), defaults: Vec::new() });
        } else if let Some(relation) = relations.last_mut() {
            for (name, rest) in line.split(',').filter_map(|column| column.trim().split_once(' ')) {
                relation.add(name, rest);
            }
        }
    }
    relations
});

pub(in crate::sql) fn find_relation(schema: Schema, name: &str) -> Option<&'static SystemRelation> {
    RELATIONS.iter().find(|relation| relation.schema == schema && same_name(relation.name, name))
}

impl SystemRelation {
    fn add(&mut self, name: &str, rest: &str) {
        let (kind, default) = rest.split_once('=').map_or((rest, None), |(kind, default)| (kind, Some(default)));
        let (data_type, blank) = match kind {
            "oid" => (DataType::BigInt, Value::Int(0)),
            "int" => (DataType::Int, Value::Int(0)),
            "int?" => (DataType::Int, Value::Null),
            "float" => (DataType::Double, Value::Double(0.0)),
            "bool" => (DataType::Boolean, Value::Boolean(false)),
            "timestamptz" => (DataType::TimestampTz, Value::Null),
            "oid[]" => (DataType::array(DataType::BigInt), Value::Null),
            "int[]" => (DataType::array(DataType::Int), Value::Null),
            "text[]" => (DataType::array(DataType::Varchar), Value::Null),
            _ => (DataType::Varchar, Value::Null),
        };
        self.defaults.push(default.and_then(|text| Spelling::default().read(text, &data_type).ok()).unwrap_or(blank));
        self.columns.push(Field::new(name, data_type));
    }

    /// Cells of columns that it lacks are left out, so that relations which show the same objects can share them.
    pub(super) fn row(&self, cells: Cells) -> Vec<Value> {
        let mut row = self.defaults.clone();
        for (name, value) in cells {
            if let Some(column) = self.columns.iter().position(|column| column.name == name) {
                row[column] = value;
            }
        }
        row
    }
}

/// Makes [`Cells`] from `column: value` pairs.
macro_rules! cells {
    ($($column:ident: $value:expr),* $(,)?) => {
        vec![$((stringify!($column), $crate::value::Value::from($value))),*]
    };
}

pub(super) use cells;
