//! The rows of `information_schema`.

use super::System;
use super::objects::{Column, Constraint, ConstraintKind, Table};
use super::schema::{Cells, Schema, cells};
use crate::value::DataType;
use crate::value::postgres::{oid_of, scalar_of};

/// The digits after the point that every time has.
const TIME_PRECISION: i64 = 6;

impl System<'_> {
    /// Those that it does not name are empty.
    pub(super) fn information(&self, relation: &str) -> Vec<Cells> {
        let constraints = self.tables.iter().flat_map(|table| table.constraints.iter().map(move |own| (table, own)));
        let views = self.tables.iter().filter(|table| !table.entry.is_source());
        let rows: Vec<Cells> = match relation {
            "columns" => self.columns().map(|(table, column)| column_of(table, column)).collect(),
            "constraint_column_usage" => constraints.flat_map(|(table, own)| usages(table, own)).collect(),
            "key_column_usage" => {
                let keys = constraints.filter(|(_, own)| own.kind != ConstraintKind::Check);
                keys.flat_map(|(table, own)| usages(table, own)).collect()
            }
            "schemata" => {
                Schema::ALL.map(|schema| cells!(schema_name: schema.name(), schema_owner: self.user())).into()
            }
            "table_constraints" => constraints.map(|(table, own)| constraint_of(table, own)).collect(),
            "tables" => self.tables.iter().map(table_of).collect(),
            "views" => views.map(|view| cells!(table_name: view.name(), view_definition: view.query())).collect(),
            _ => Vec::new(),
        };
        let name = self.database();
        let catalogs = cells!(catalog_name: name, table_catalog: name, constraint_catalog: name, udt_catalog: name);
        rows.into_iter().map(|row| [row, catalogs.clone()].concat()).collect()
    }
}

fn table_of(table: &Table) -> Cells {
    let kind = if table.entry.is_source() { "BASE TABLE" } else { "VIEW" };
    cells!(table_name: table.name(), table_type: kind, is_insertable_into: yes_or_no(is_writable(table)))
}

fn column_of(table: &Table, column: &Column) -> Cells {
    let data_type = &column.field.data_type;
    let (standard_name, own_name) = match scalar_of(oid_of(data_type)) {
        Some((scalar, true)) => ("ARRAY", format!("_{}", scalar.name)),
        Some((scalar, false)) => (scalar.sql_name, scalar.name.to_owned()),
        None => ("USER-DEFINED", String::new()),
    };
    let digits = match *data_type {
        DataType::Int => cells!(numeric_precision: i32::BITS, numeric_precision_radix: 2, numeric_scale: 0),
        DataType::BigInt => cells!(numeric_precision: i64::BITS, numeric_precision_radix: 2, numeric_scale: 0),
        DataType::Double => cells!(numeric_precision: f64::MANTISSA_DIGITS, numeric_precision_radix: 2),
        DataType::Decimal { precision, scale } => {
            cells!(numeric_precision: u32::from(precision), numeric_precision_radix: 10, numeric_scale: u32::from(scale))
        }
        DataType::Date => cells!(datetime_precision: 0),
        DataType::Time | DataType::Timestamp | DataType::TimestampTz | DataType::Interval => {
            cells!(datetime_precision: TIME_PRECISION)
        }
        _ => Vec::new(),
    };
    let own = cells!(
        table_name: table.name(),
        column_name: column.field.name.as_str(),
        ordinal_position: column.number,
        column_default: column.default.as_deref(),
        is_nullable: yes_or_no(!column.is_required),
        data_type: standard_name,
        udt_name: own_name,
        is_updatable: yes_or_no(is_writable(table)),
    );
    [own, digits].concat()
}

fn constraint_of(table: &Table, constraint: &Constraint) -> Cells {
    cells!(constraint_name: constraint.name.as_str(), table_name: table.name(), constraint_type: constraint.kind.words())
}

fn usages(table: &Table, constraint: &Constraint) -> Vec<Cells> {
    let usage = |(&column, position): (&usize, i64)| {
        let own = cells!(column_name: table.columns[column].field.name.as_str(), ordinal_position: position);
        [constraint_of(table, constraint), own].concat()
    };
    constraint.columns.iter().zip(1..).map(usage).collect()
}

fn is_writable(table: &Table) -> bool {
    table.entry.is_source() && !table.entry.read_only
}

fn yes_or_no(truth: bool) -> &'static str {
    if truth { "YES" } else { "NO" }
}
