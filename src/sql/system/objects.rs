//! Streams and tables as PostgreSQL would have them, with an oid for each, and for each index and constraint.

use crate::plan::Rule;
use crate::sql::syntax::{ast, parse_expanded};
use crate::sql::{Catalog, Entry};
use crate::value::Field;
use crate::wording::quote_name_if_needed;
use crate::{ErrorKind, Value};

/// Where PostgreSQL's own numbering of users' objects starts.
const FIRST_TABLE_OID: i64 = 16_384;
/// The other objects are numbered in order, from where no table's oid reaches.
const FIRST_PART_OID: i64 = 1 << 30;

pub(super) struct Table<'a> {
    pub(super) oid: i64,
    pub(super) entry: &'a Entry,
    pub(super) columns: Vec<Column<'a>>,
    pub(super) indexes: Vec<Index>,
    pub(super) constraints: Vec<Constraint>,
}

pub(super) struct Column<'a> {
    /// Counted from 1.
    pub(super) number: i64,
    pub(super) field: &'a Field,
    pub(super) is_required: bool,
    pub(super) default: Option<String>,
}

pub(super) struct Index {
    pub(super) oid: i64,
    pub(super) name: String,
    pub(super) columns: Vec<usize>,
    pub(super) kind: Option<ConstraintKind>,
}

pub(super) struct Constraint {
    pub(super) oid: i64,
    pub(super) name: String,
    pub(super) kind: ConstraintKind,
    pub(super) columns: Vec<usize>,
    /// That of its index, or 0.
    pub(super) index: i64,
    pub(super) definition: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ConstraintKind {
    PrimaryKey,
    Unique,
    Check,
}

impl ConstraintKind {
    pub(super) fn letter(self) -> &'static str {
        match self {
            Self::PrimaryKey => "p",
            Self::Unique => "u",
            Self::Check => "c",
        }
    }

    pub(super) fn words(self) -> &'static str {
        match self {
            Self::PrimaryKey => "PRIMARY KEY",
            Self::Unique => "UNIQUE",
            Self::Check => "CHECK",
        }
    }
}

pub(super) fn tables_of(catalog: &Catalog) -> Vec<Table<'_>> {
    let mut oids = FIRST_PART_OID..;
    let mut next_oid = || oids.next().unwrap_or_default();
    catalog.entries().filter(|entry| entry.is_listed()).map(|entry| Table::new(entry, catalog, &mut next_oid)).collect()
}

impl<'a> Table<'a> {
    fn new(entry: &'a Entry, catalog: &Catalog, next_oid: &mut dyn FnMut() -> i64) -> Self {
        let relation = &entry.relation;
        // A stream's key is not unique, and PostgreSQL's views have none.
        let key = if entry.is_source() && !relation.is_stream() { relation.key.as_deref() } else { None };
        let rules = &relation.constraints().rules;
        let column = |(at, field)| Column {
            number: at as i64 + 1,
            field,
            is_required: key.is_some_and(|key| key.contains(&at))
                || rules.iter().any(|rule| rule.breach.kind() == ErrorKind::NotNull && rule.columns() == [at]),
            default: relation.constraints().default_of(at).map(|default| default.display(&[])),
        };
        let columns = relation.visible_columns().iter().enumerate().map(column).collect();

        let mut indexes = Vec::new();
        if let Some(key) = key {
            let name = format!("{}_pkey", relation.name);
            indexes.push(Index {
                oid: next_oid(),
                name,
                columns: key.to_vec(),
                kind: Some(ConstraintKind::PrimaryKey),
            });
        }
        for index in catalog.indexes_of(entry) {
            let kind = index.is_unique.then_some(ConstraintKind::Unique);
            indexes.push(Index { oid: next_oid(), name: index.name.to_owned(), columns: index.columns, kind });
        }

        let oid = FIRST_TABLE_OID + i64::from(relation.id);
        let mut table = Self { oid, entry, columns, indexes, constraints: Vec::new() };
        table.constraints = table.indexes.iter().filter_map(|index| table.key_constraint(index, next_oid())).collect();
        let checks = rules.iter().filter(|rule| rule.breach.kind() == ErrorKind::Check).enumerate();
        let checks: Vec<_> = checks.map(|(number, rule)| table.check(rule, number, next_oid())).collect();
        table.constraints.extend(checks);
        table
    }

    pub(super) fn name(&self) -> &'a str {
        &self.entry.relation.name
    }

    /// A view's query, as it was written.
    pub(super) fn query(&self) -> Option<String> {
        let expanded = parse_expanded(&self.entry.text).ok()?.first()?.expand(|_| None).ok()?;
        let ast::Statement::Create(create) = &expanded.tree.root else { return None };
        Some(format!(" {};", expanded.source.slice(create.query.as_ref()?.span)))
    }

    /// Each ready for SQL.
    pub(super) fn column_names(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|&column| quote_name_if_needed(&self.columns[column].field.name)).collect()
    }

    pub(super) fn index_definition(&self, index: &Index) -> String {
        let unique = if index.kind.is_some() { "UNIQUE " } else { "" };
        let columns = self.column_names(&index.columns).join(", ");
        format!(
            "CREATE {unique}INDEX {} ON public.{} USING btree ({columns})",
            quote_name_if_needed(&index.name),
            quote_name_if_needed(self.name())
        )
    }

    fn key_constraint(&self, index: &Index, oid: i64) -> Option<Constraint> {
        let kind = index.kind?;
        let definition = format!("{} ({})", kind.words(), self.column_names(&index.columns).join(", "));
        Some(Constraint {
            oid,
            name: index.name.clone(),
            kind,
            columns: index.columns.clone(),
            index: index.oid,
            definition,
        })
    }

    fn check(&self, rule: &Rule, number: usize, oid: i64) -> Constraint {
        let (name, definition) = rule.as_written();
        let name = match (name, number) {
            (Some(name), _) => name.to_owned(),
            (None, 0) => format!("{}_check", self.name()),
            (None, _) => format!("{}_check{number}", self.name()),
        };
        let mut columns = rule.columns();
        columns.sort_unstable();
        columns.dedup();
        Constraint { oid, name, kind: ConstraintKind::Check, columns, index: 0, definition: definition.to_owned() }
    }
}

/// The numbers that PostgreSQL has for some columns.
pub(super) fn column_numbers(columns: &[usize]) -> Value {
    Value::Array(columns.iter().map(|&column| Value::Int(column as i64 + 1)).collect())
}
