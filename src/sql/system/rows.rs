//! The rows of `pg_catalog`, and the maps that its functions look things up in.

use super::Client;
use super::objects::{Column, ConstraintKind, Index, Table, column_numbers, tables_of};
use super::schema::{Cells, RELATIONS, Schema, SystemRelation, cells};
use crate::sql::Catalog;
use crate::value::postgres::{SCALARS, modifier_of, oid_of, size_of_type};
use crate::value::{DataType, Field, Value};
use crate::wording::quote_name_if_needed;

// The oids of access methods.
const HEAP: i64 = 2;
const BTREE: i64 = 403;
const FIRST_SYSTEM_OID: i64 = 11_000;

/// What the functions that read and write a type's values are called, after the type's name.
const CONVERSIONS: [&str; 4] = ["in", "out", "recv", "send"];

/// The name of the user and of the database, where there is no client to say.
const DEFAULT_NAME: &str = "millpond";

pub(in crate::sql) struct System<'a> {
    pub(super) tables: Vec<Table<'a>>,
    client: Option<&'a Client>,
}

impl<'a> System<'a> {
    pub(in crate::sql) fn new(catalog: &'a Catalog, client: Option<&'a Client>) -> Self {
        Self { tables: tables_of(catalog), client }
    }

    pub(super) fn user(&self) -> &str {
        self.client.map_or(DEFAULT_NAME, |client| &client.user)
    }

    pub(super) fn database(&self) -> &str {
        self.client.map_or(DEFAULT_NAME, |client| &client.database)
    }

    pub(in crate::sql) fn rows(&self, relation: &SystemRelation) -> Vec<Vec<Value>> {
        let rows = match relation.schema {
            Schema::Information => self.information(relation.name),
            Schema::PgCatalog | Schema::Public => self.of_pg_catalog(relation.name),
        };
        rows.into_iter().map(|cells| relation.row(cells)).collect()
    }

    pub(in crate::sql) fn has_constant(name: &str) -> bool {
        let is_map = ["settings", "definitions", "index_columns", "class_schemas"].contains(&name);
        is_map || name.starts_with("the_") || name.ends_with("_names") || name.ends_with("_oids")
    }

    /// One of the constants that the system's functions are written with. Maps from names have them in lower case.
    pub(in crate::sql) fn constant(&self, name: &str) -> Option<(Value, DataType)> {
        let text = |text: &str| (text.into(), DataType::Varchar);
        Some(match name {
            "the_user" => text(self.user()),
            "the_database" => text(self.database()),
            "the_zone" => text(self.client.and_then(|client| client.zone.as_deref()).unwrap_or("UTC")),
            "the_process" => (self.client.map_or(0, |client| client.process).into(), DataType::Int),
            "settings" => {
                let entries = self.settings().map(|(name, value)| (name.to_lowercase().into(), value.as_str().into()));
                (Value::map(entries.collect()), DataType::map(DataType::Varchar, DataType::Varchar))
            }
            "class_names" => texts_by_oid(self.class_names().map(|(oid, name)| (oid, quote_name_if_needed(name)))),
            "class_oids" => oids_by_name(self.class_names().map(|(oid, name)| (oid, name.to_owned()))),
            "class_schemas" => {
                texts_by_oid(system_classes().map(|(oid, relation)| (oid, relation.schema.name().to_owned())))
            }
            "namespace_names" => texts_by_oid(schema_names()),
            "namespace_oids" => oids_by_name(schema_names()),
            "type_names" => texts_by_oid(type_names(true)),
            "type_oids" => oids_by_name(type_names(true).chain(type_names(false))),
            "proc_names" => texts_by_oid(conversion_names()),
            "proc_oids" => oids_by_name(conversion_names()),
            "definitions" => texts_by_oid(self.tables.iter().flat_map(definitions)),
            "index_columns" => {
                let names =
                    |table: &Table, index: &Index| table.column_names(&index.columns).into_iter().map(Value::from);
                let entries = self
                    .indexes()
                    .map(|(table, index)| (index.oid.into(), Value::Array(names(table, index).collect())));
                (Value::map(entries.collect()), DataType::map(DataType::BigInt, DataType::array(DataType::Varchar)))
            }
            _ => return None,
        })
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = (&Table<'a>, &Column<'a>)> {
        self.tables.iter().flat_map(|table| table.columns.iter().map(move |column| (table, column)))
    }

    /// Those that it does not name are empty.
    fn of_pg_catalog(&self, relation: &str) -> Vec<Cells> {
        let user = self.user();
        let sources = self.tables.iter().filter(|table| table.entry.is_source());
        let views = self.tables.iter().filter(|table| !table.entry.is_source());
        match relation {
            "pg_am" => {
                vec![cells!(oid: HEAP, amname: "heap", amtype: "t"), cells!(oid: BTREE, amname: "btree", amtype: "i")]
            }
            "pg_attrdef" => self.columns().filter_map(|(table, column)| default_of(table, column)).collect(),
            "pg_attribute" => self.attributes(),
            "pg_class" => self.classes(),
            "pg_constraint" => self.tables.iter().flat_map(constraints_of).collect(),
            "pg_database" => vec![cells!(datname: self.database())],
            "pg_index" | "pg_indexes" => self.indexes().map(|(table, index)| index_of(table, index)).collect(),
            "pg_namespace" => schema_names().map(|(oid, name)| cells!(oid: oid, nspname: name)).collect(),
            "pg_roles" | "pg_user" => vec![cells!(rolname: user, usename: user)],
            "pg_settings" => {
                self.settings().map(|(name, value)| cells!(name: name.as_str(), setting: value.as_str())).collect()
            }
            "pg_tables" => sources
                .map(|table| cells!(tablename: table.name(), tableowner: user, hasindexes: !table.indexes.is_empty()))
                .collect(),
            "pg_type" => types(),
            "pg_views" => {
                views.map(|view| cells!(viewname: view.name(), viewowner: user, definition: view.query())).collect()
            }
            _ => Vec::new(),
        }
    }

    fn settings(&self) -> impl Iterator<Item = (&String, &String)> {
        self.client.into_iter().flat_map(|client| &client.settings)
    }

    fn indexes(&self) -> impl Iterator<Item = (&Table<'a>, &Index)> {
        self.tables.iter().flat_map(|table| table.indexes.iter().map(move |index| (table, index)))
    }

    /// Where two have one name, that which a query would mean comes later.
    fn class_names(&self) -> impl Iterator<Item = (i64, &str)> {
        let of_system = system_classes().map(|(oid, relation)| (oid, relation.name));
        let of_indexes = self.indexes().map(|(_, index)| (index.oid, index.name.as_str()));
        of_system.chain(of_indexes).chain(self.tables.iter().map(|table| (table.oid, table.name())))
    }

    fn classes(&self) -> Vec<Cells> {
        let public = Schema::Public.oid();
        let mut rows = Vec::new();
        for (oid, SystemRelation { schema, name, columns, .. }) in system_classes() {
            rows.push(cells!(oid: oid, relname: *name, relnamespace: schema.oid(), relkind: "v", relnatts: columns.len() as i64));
        }
        for table in &self.tables {
            let checks = table.constraints.iter().filter(|constraint| constraint.kind == ConstraintKind::Check);
            let (kind, method) = if table.entry.is_source() { ("r", HEAP) } else { ("v", 0) };
            rows.push(cells!(
                oid: table.oid,
                relname: table.name(),
                relnamespace: public,
                relam: method,
                relhasindex: !table.indexes.is_empty(),
                relkind: kind,
                relnatts: table.columns.len() as i64,
                relchecks: checks.count() as i64,
            ));
        }
        for (_, Index { oid, name, columns, .. }) in self.indexes() {
            let width = columns.len() as i64;
            rows.push(cells!(oid: *oid, relname: name.as_str(), relnamespace: public, relam: BTREE, relkind: "i", relnatts: width));
        }
        rows
    }

    fn attributes(&self) -> Vec<Cells> {
        let mut rows = Vec::new();
        for (oid, relation) in system_classes() {
            rows.extend(relation.columns.iter().zip(1..).map(|(field, number)| attribute(oid, number, field)));
        }
        for (table, column) in self.columns() {
            let own = cells!(attnotnull: column.is_required, atthasdef: column.default.is_some());
            rows.push([attribute(table.oid, column.number, column.field), own].concat());
        }
        for (table, index) in self.indexes() {
            let fields = index.columns.iter().map(|&column| table.columns[column].field);
            rows.extend(fields.zip(1..).map(|(field, number)| attribute(index.oid, number, field)));
        }
        rows
    }
}

fn system_classes() -> impl Iterator<Item = (i64, &'static SystemRelation)> {
    (FIRST_SYSTEM_OID..).zip(RELATIONS.iter())
}

fn schema_names() -> impl Iterator<Item = (i64, String)> {
    Schema::ALL.into_iter().map(|schema| (schema.oid(), schema.name().to_owned()))
}

fn attribute(relation: i64, number: i64, Field { name, data_type }: &Field) -> Cells {
    cells!(
        attrelid: relation,
        attname: name.as_str(),
        atttypid: oid_of(data_type),
        attlen: i64::from(size_of_type(data_type)),
        attnum: number,
        atttypmod: modifier_of(data_type),
        attndims: i64::from(data_type.scalar_element().is_some()),
    )
}

fn default_of(table: &Table, column: &Column) -> Option<Cells> {
    Some(cells!(adrelid: table.oid, adnum: column.number, adbin: column.default.as_deref()?))
}

fn constraints_of<'t>(table: &'t Table) -> impl Iterator<Item = Cells> + 't {
    table.constraints.iter().map(|constraint| {
        cells!(
            oid: constraint.oid,
            conname: constraint.name.as_str(),
            contype: constraint.kind.letter(),
            conrelid: table.oid,
            conindid: constraint.index,
            conkey: column_numbers(&constraint.columns),
            conbin: constraint.definition.strip_prefix("CHECK "),
        )
    })
}

fn index_of(table: &Table, index: &Index) -> Cells {
    let zeros = Value::Array(vec![Value::Int(0); index.columns.len()]);
    cells!(
        indexrelid: index.oid,
        indrelid: table.oid,
        indnatts: index.columns.len() as i64,
        indnkeyatts: index.columns.len() as i64,
        indisunique: index.kind.is_some(),
        indisprimary: index.kind == Some(ConstraintKind::PrimaryKey),
        indkey: column_numbers(&index.columns),
        indcollation: zeros.clone(),
        indclass: zeros.clone(),
        indoption: zeros,
        tablename: table.name(),
        indexname: index.name.as_str(),
        indexdef: table.index_definition(index),
    )
}

/// Those of a view, or of a table's indexes and constraints.
fn definitions(table: &Table) -> Vec<(i64, String)> {
    let mut definitions = Vec::from_iter(table.query().map(|query| (table.oid, query)));
    definitions.extend(table.indexes.iter().map(|index| (index.oid, table.index_definition(index))));
    definitions.extend(table.constraints.iter().map(|constraint| (constraint.oid, constraint.definition.clone())));
    definitions
}

fn types() -> Vec<Cells> {
    // Each type's conversions are numbered after it, and all arrays share theirs, as if they were the type 0.
    let conversions = |oid: u32| {
        let [input, output, receive, send] = std::array::from_fn(|which| conversion_oid(oid, which));
        cells!(typinput: input, typoutput: output, typreceive: receive, typsend: send, typdelim: ",")
    };
    let mut rows = Vec::new();
    for scalar in &SCALARS {
        let own =
            cells!(oid: scalar.oid, typname: scalar.name, typlen: i64::from(scalar.size), typarray: scalar.array_oid);
        rows.push([own, cells!(typcategory: scalar.category()), conversions(scalar.oid)].concat());
        let array =
            cells!(oid: scalar.array_oid, typname: format!("_{}", scalar.name), typlen: -1, typelem: scalar.oid);
        rows.push([array, cells!(typcategory: "A"), conversions(0)].concat());
    }
    rows
}

/// As SQL has them, or else as `pg_type` does.
fn type_names(are_standard: bool) -> impl Iterator<Item = (i64, String)> {
    SCALARS.iter().flat_map(move |scalar| {
        let name = if are_standard { scalar.sql_name } else { scalar.name };
        [(scalar.oid.into(), name.to_owned()), (scalar.array_oid.into(), format!("{name}[]"))]
    })
}

fn conversion_oid(type_oid: u32, which: usize) -> i64 {
    1 + i64::from(type_oid) * CONVERSIONS.len() as i64 + which as i64
}

fn conversion_names() -> impl Iterator<Item = (i64, String)> {
    let stems = SCALARS.iter().map(|scalar| (scalar.oid, scalar.conversion_stem())).chain([(0, "array_".to_owned())]);
    stems.flat_map(|(oid, stem)| {
        CONVERSIONS
            .iter()
            .enumerate()
            .map(move |(which, suffix)| (conversion_oid(oid, which), format!("{stem}{suffix}")))
    })
}

fn texts_by_oid(entries: impl Iterator<Item = (i64, String)>) -> (Value, DataType) {
    let entries = entries.map(|(oid, text)| (oid.into(), text.into()));
    (Value::map(entries.collect()), DataType::map(DataType::BigInt, DataType::Varchar))
}

fn oids_by_name(entries: impl Iterator<Item = (i64, String)>) -> (Value, DataType) {
    let entries = entries.map(|(oid, name)| (name.to_lowercase().into(), oid.into()));
    (Value::map(entries.collect()), DataType::map(DataType::Varchar, DataType::BigInt))
}
