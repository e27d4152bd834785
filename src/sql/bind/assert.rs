//! ksqlDB's `ASSERT`. One about a relation is settled here, and one about values is left to the engine.

use super::Binder;
use super::inspect::key_marker;
use super::scope::Scope;
use crate::error::{ErrorKind, Result};
use crate::sql::syntax::ast::{self, Name};
use crate::sql::{Entry, Setting, Statement};
use crate::value::{Field, same_name};

impl<'a> Binder<'a> {
    pub(super) fn assert_values(
        &mut self,
        name: &Name,
        names: &[Name],
        trees: &'a [ast::Expr],
        tombstone: bool,
    ) -> Result<Statement> {
        let target = self.entry(name)?;
        let columns =
            if tombstone && names.is_empty() { target.topic.key.clone() } else { self.target_columns(target, names)? };
        self.check_row_length(trees, columns.len())?;
        let mut values = Vec::new();
        for (tree, column) in trees.iter().zip(columns) {
            let expr = self.in_scope(&Scope::default(), |binder| binder.stored_value(tree, target, column))?;
            // The rows of a table have no time to compare.
            if column < target.relation.visible || target.relation.is_stream() {
                values.push((column, self.constant(&expr, tree.span)?));
            }
        }
        Ok(Statement::Assert { target: target.clone(), values, tombstone })
    }

    pub(super) fn assert_relation(&self, expected: &ast::Create) -> Result<Statement> {
        let entry = self.entry(&expected.name)?;
        if let Err(error) = self.check_kind(entry, expected.kind, expected.name.span) {
            return Err(self.error(ErrorKind::Assertion, expected.name.span, error.message()));
        }
        if !expected.columns.is_empty() {
            self.assert_columns(entry, expected)?;
        }
        self.assert_options(entry, expected)?;
        Ok(Statement::Set(Setting::Nothing))
    }

    fn assert_columns(&self, entry: &Entry, expected: &ast::Create) -> Result<()> {
        let declared = expected.columns.iter().map(|column| self.declared_column(column, None));
        let declared = declared.collect::<Result<Vec<_>>>()?;
        let is_key = |field: &&Field| expected.key.iter().any(|key| key.is(&field.name));
        let (key, value): (Vec<&Field>, Vec<&Field>) = declared.iter().partition(is_key);
        if has_columns(entry, &entry.topic.key, &key) && has_columns(entry, &entry.topic.value, &value) {
            return Ok(());
        }
        let message = format!("{} has the columns ({})", expected.name, declaration(entry));
        Err(self.error(ErrorKind::Assertion, expected.name.span, message))
    }

    fn assert_options(&self, entry: &Entry, expected: &ast::Create) -> Result<()> {
        let mut properties = self.properties(&expected.options, !entry.is_source())?;
        properties.resolve_formats(None);
        for (option, wanted) in properties.iter() {
            let actual = match option {
                // It has been resolved into the formats of the key and the value.
                "FORMAT" => continue,
                "KAFKA_TOPIC" => Some(entry.topic_name()),
                "KEY_FORMAT" => entry.properties.text(option).or(Some("KAFKA")),
                _ => entry.properties.text(option),
            };
            if !actual.is_some_and(|actual| same_name(actual, wanted)) {
                let message =
                    format!("the {option} of {} is {}, not {wanted}", expected.name, actual.unwrap_or("not set"));
                return Err(self.error(ErrorKind::Assertion, expected.name.span, message));
            }
        }
        Ok(())
    }
}

fn has_columns(entry: &Entry, columns: &[usize], expected: &[&Field]) -> bool {
    let is_same = |(&column, field): (&usize, &&Field)| {
        let data_type = entry.relation.columns[column].data_type.to_string();
        entry.column_named(&field.name) == Some(column) && same_name(&data_type, &field.data_type.to_string())
    };
    columns.len() == expected.len() && columns.iter().zip(expected).all(is_same)
}

fn declaration(entry: &Entry) -> String {
    let mut columns = Vec::new();
    for (at, field) in entry.relation.visible_columns().iter().enumerate() {
        let mut column = format!("{} {}", field.name, field.data_type);
        if entry.topic.key.contains(&at) {
            column = format!("{column} {}", key_marker(&entry.relation));
        }
        columns.push(column);
    }
    columns.join(", ")
}
