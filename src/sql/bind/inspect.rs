//! Statements about the catalog: `SHOW`, `DESCRIBE`, `EXPLAIN` and `ASSERT`.

use std::sync::Arc;

use super::Binder;
use super::query::{Output, top};
use super::read::known_count;
use super::scope::Scope;
use crate::error::{ErrorKind, Result};
use crate::plan::{Node, Plan, TopN};
use crate::sql::syntax::ast::{self, Explained, Listing, Name};
use crate::sql::{Entry, Properties, Query, Setting, Statement};
use crate::value::{DataType, Field, SortOrder, Value, same_name};

impl<'a> Binder<'a> {
    pub(super) fn show(&self, listing: Listing) -> Statement {
        let catalog = self.catalog;
        let relations = || catalog.entries().filter(|entry| entry.feeds.is_none());
        let pair = |(name, value): (&String, &String)| [name.as_str().into(), value.as_str().into()];
        match listing {
            Listing::Relations(kind) => {
                let wanted = relations().filter(|entry| kind.is_none_or(|kind| kind == entry.relation.kind));
                table(
                    ["name", "kind", "origin", "topic", "key_format", "value_format"],
                    wanted.map(|entry| summary(entry)),
                )
            }
            Listing::Queries => {
                let views = catalog.entries().filter(|entry| !entry.is_source());
                table(["name", "query"], views.map(|view| [view.relation.name.as_str().into(), (*view.text).into()]))
            }
            Listing::Topics => {
                let topic = |entry: &Arc<Entry>| {
                    Some([entry.properties.text("KAFKA_TOPIC")?.into(), entry.relation.name.as_str().into()])
                };
                table(["topic", "relation"], relations().filter_map(topic))
            }
            Listing::Types => table(
                ["name", "type"],
                catalog.types.iter().map(|(name, data_type)| pair((name, &data_type.to_string()))),
            ),
            Listing::Functions => {
                let functions = catalog.functions.list().into_iter();
                table(
                    ["name", "kind", "description"],
                    functions.map(|f| [f.name.into(), f.kind.into(), f.description.into()]),
                )
            }
            Listing::Variables => table(["name", "value"], catalog.variables.iter().map(pair)),
            Listing::Properties => table(["name", "value"], catalog.settings.iter().map(pair)),
        }
    }

    pub(super) fn describe(&self, name: &Name) -> Result<Statement> {
        let relation = &self.entry(name)?.relation;
        let marker = if relation.is_stream() { "KEY" } else { "PRIMARY KEY" };
        Ok(description(relation.visible_columns(), relation.key.as_deref().unwrap_or_default(), marker))
    }

    pub(super) fn describe_query(&mut self, query: &'a ast::Query) -> Result<Statement> {
        Ok(description(self.sorted_query(query)?.columns(), &[], ""))
    }

    pub(super) fn describe_function(&self, name: &Name) -> Result<Statement> {
        let functions = self.catalog.functions.list();
        let Some(function) = functions.iter().find(|function| name.is(&function.name)) else {
            let error =
                self.error(ErrorKind::UnknownFunction, name.span, format!("there is no function called {name}"));
            return Err(error.suggest(&name.text, functions.iter().map(|function| function.name.as_str())));
        };
        let row = |signature: &String| [signature.as_str(), function.kind, &function.description].map(Value::from);
        Ok(table(["signature", "kind", "description"], function.signatures.iter().map(row)))
    }

    pub(super) fn explain(&mut self, subject: &'a Explained, analyze: bool) -> Result<Statement> {
        let mut catalog = self.catalog.clone();
        let views = match subject {
            Explained::Everything => self.catalog.entries().filter(|entry| !entry.is_source()).cloned().collect(),
            Explained::View(name) => vec![self.entry(name)?.clone()],
            Explained::Statement(_) if analyze => {
                let error = self.unsupported(self.span, "EXPLAIN ANALYZE of a statement");
                return Err(error.with_hint("make it a view, and give EXPLAIN ANALYZE the view's name"));
            }
            Explained::Statement(statement) => match self.statement(statement)? {
                Statement::Define { dropped, created } => {
                    catalog.apply(&Statement::Define { dropped, created: created.clone() });
                    created
                }
                Statement::Push { view, .. } | Statement::Select(Query { history: Some(view), .. }) => vec![view],
                Statement::Select(query) => vec![self.explained_query(query)?.into()],
                _ => return Err(self.unsupported(self.span, "EXPLAIN of anything but a query or a view")),
            },
        };
        Ok(Statement::Explain { views, catalog, analyze })
    }

    /// A pull query as the view that would keep its answer current.
    fn explained_query(&self, query: Query) -> Result<Entry> {
        let plan = match (known_count(&query.offset).unwrap_or(0), known_count(&query.limit)) {
            (0, None) => query.plan,
            (offset, limit) => Plan::new(Node::TopN(TopN { offset, ..top(query.plan, &query.order, limit) })),
        };
        self.query_entry("query".to_owned(), Output::new(plan, query.visible).into_table(), Properties::default())
    }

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
        let (name, entry) = (&expected.name, self.entry(&expected.name)?);
        let failure = |message: String| self.error(ErrorKind::Assertion, name.span, message);
        self.check_kind(entry, expected.kind, name.span).map_err(|error| failure(error.message().to_owned()))?;
        let declared =
            expected.columns.iter().map(|column| self.declared_column(column, None)).collect::<Result<Vec<_>>>()?;
        let is_key = |field: &&Field| expected.key.iter().any(|key| key.is(&field.name));
        let (key, value): (Vec<&Field>, Vec<&Field>) = declared.iter().partition(is_key);
        let agrees = has_columns(entry, &entry.topic.key, &key) && has_columns(entry, &entry.topic.value, &value);
        if !(declared.is_empty() || agrees) {
            return Err(failure(format!("{name} has the columns ({})", declaration(entry))));
        }
        let mut properties = self.properties(&expected.options, !entry.is_source())?;
        properties.resolve_formats(None);
        for (option, wanted) in properties.iter().filter(|(option, _)| *option != "FORMAT") {
            let actual = match option {
                "KAFKA_TOPIC" => Some(entry.topic_name()),
                "KEY_FORMAT" => entry.properties.text(option).or(Some("KAFKA")),
                _ => entry.properties.text(option),
            };
            if !actual.is_some_and(|actual| same_name(actual, wanted)) {
                return Err(failure(format!(
                    "the {option} of {name} is {}, not {wanted}",
                    actual.unwrap_or("not set")
                )));
            }
        }
        Ok(Statement::Set(Setting::Nothing))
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
    let marker = if entry.relation.is_stream() { " KEY" } else { " PRIMARY KEY" };
    let column = |(at, field): (usize, &Field)| {
        format!("{} {}{}", field.name, field.data_type, if entry.topic.key.contains(&at) { marker } else { "" })
    };
    entry.relation.visible_columns().iter().enumerate().map(column).collect::<Vec<_>>().join(", ")
}

fn summary(entry: &Entry) -> [Value; 6] {
    let kind = if entry.relation.is_stream() { "stream" } else { "table" };
    let [topic, key, value] =
        ["KAFKA_TOPIC", "KEY_FORMAT", "VALUE_FORMAT"].map(|option| entry.properties.text(option).into());
    [
        entry.relation.name.as_str().into(),
        kind.into(),
        if entry.is_source() { "source" } else { "view" }.into(),
        topic,
        key,
        value,
    ]
}

fn description(columns: &[Field], key: &[usize], marker: &str) -> Statement {
    let row = |(at, field): (usize, &Field)| {
        [field.name.as_str().into(), field.data_type.to_string().into(), key.contains(&at).then_some(marker).into()]
    };
    table(["column", "type", "key"], columns.iter().enumerate().map(row))
}

/// A query that gives these rows of text, in this order.
fn table<const N: usize>(names: [&str; N], rows: impl Iterator<Item = [Value; N]>) -> Statement {
    let mut columns = names.map(|name| Field::new(name, DataType::Varchar)).to_vec();
    columns.push(Field::new("position", DataType::BigInt));
    let rows = rows.zip(0_i64..).map(|(row, position)| row.into_iter().chain([position.into()]).collect()).collect();
    let (plan, order) = (Plan::values(columns, rows), vec![(N, SortOrder::default())]);
    Statement::Select(Query { plan, visible: N, order, offset: None, limit: None, history: None })
}
