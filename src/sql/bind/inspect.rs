//! Statements about the catalog: `SHOW`, `DESCRIBE` and `EXPLAIN`.

use std::sync::Arc;

use super::output::{Output, top};
use super::read::known_count;
use super::{Binder, bind_again};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Node, Plan, Relation, TopN};
use crate::sql::index::Index;
use crate::sql::syntax::ast::{self, Explained, Listing, Name};
use crate::sql::{Entry, Properties, Query, Statement};
use crate::value::{DataType, Field, SortOrder, Value};

impl<'a> Binder<'a> {
    pub(super) fn show(&self, listing: Listing) -> Statement {
        let catalog = self.catalog;
        let relations = catalog.entries().filter(|entry| entry.is_listed());
        let pair = |name: &str, value: &str| [name.into(), value.into()];
        let failure = |entry: &Entry| Value::from(catalog.failures().get(&entry.relation.id).map(Error::message));
        match listing {
            Listing::Relations(kind) => {
                let wanted = relations.filter(|entry| kind.is_none_or(|kind| kind == entry.relation.kind));
                let rows = wanted.map(|entry| summary(entry, failure(entry)));
                table(["name", "kind", "origin", "topic", "key_format", "value_format", "failure"], rows)
            }
            Listing::Queries => {
                let views = catalog.entries().filter(|entry| !entry.is_source() && !entry.is_part);
                let row = |view: &Arc<Entry>| [view.relation.name.as_str().into(), (&*view.text).into(), failure(view)];
                table(["name", "query", "failure"], views.map(row))
            }
            Listing::Indexes => {
                let row = |index: Index<'_>| {
                    let table = &index.table.relation;
                    let columns: Vec<&str> = index.columns.iter().map(|&at| table.columns[at].name.as_str()).collect();
                    let kind = if index.is_unique { "UNIQUE" } else { "INDEX" };
                    [index.name, &table.name, &columns.join(", "), kind].map(Value::from)
                };
                table(["name", "table", "columns", "kind"], catalog.indexes().map(row))
            }
            Listing::Topics => {
                let row = |entry: &Arc<Entry>| Some(pair(entry.properties.text("KAFKA_TOPIC")?, &entry.relation.name));
                table(["topic", "relation"], relations.filter_map(row))
            }
            Listing::Types => {
                let rows = catalog.environment.types.iter().map(|(name, data_type)| pair(name, &data_type.to_string()));
                table(["name", "type"], rows)
            }
            Listing::Functions => {
                let functions = self.functions.list().into_iter();
                let rows = functions.map(|info| [info.name.into(), info.kind.into(), info.description.into()]);
                table(["name", "kind", "description"], rows)
            }
            Listing::Variables => {
                table(["name", "value"], catalog.environment.variables.iter().map(|(name, value)| pair(name, value)))
            }
            Listing::Properties => {
                table(["name", "value"], catalog.environment.settings.iter().map(|(name, value)| pair(name, value)))
            }
        }
    }

    pub(super) fn describe(&self, name: &Name) -> Result<Statement> {
        let relation = &self.entry(name)?.relation;
        let key = relation.key.as_deref().unwrap_or_default();
        Ok(description(relation.visible_columns(), key, key_marker(relation)))
    }

    pub(super) fn describe_query(&mut self, query: &'a ast::Query) -> Result<Statement> {
        Ok(description(self.sorted_query(query)?.columns(), &[], ""))
    }

    pub(super) fn describe_function(&self, name: &Name) -> Result<Statement> {
        let functions = self.functions.list();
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
            Explained::View(name) => {
                let view = self.entry(name)?;
                view.sorted_part.and_then(|part| self.catalog.by_id(part)).into_iter().chain([view]).cloned().collect()
            }
            Explained::Statement(_) if analyze => {
                let error = self.unsupported(self.span, "EXPLAIN ANALYZE of a statement");
                return Err(error.with_hint("make it a view, and give EXPLAIN ANALYZE the view's name"));
            }
            Explained::Statement(statement) => match self.statement(statement)? {
                Statement::Define { dropped, mut created } => {
                    catalog.apply(&Statement::Define { dropped: dropped.clone(), created: created.clone() });
                    for reader in dropped.iter().rev().filter(|old| !old.is_part) {
                        if !created.is_empty() && catalog.get(&reader.relation.name).is_none() {
                            let statement = bind_again(reader, &catalog, reader.bind_options())?;
                            catalog.apply(&statement);
                            if let Statement::Define { created: rebuilt, .. } = statement {
                                created.extend(rebuilt);
                            }
                        }
                    }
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
        let offset = known_count(&query.offset).unwrap_or(0);
        let limit = known_count(&query.limit);
        let mut plan = query.plan;
        if offset > 0 || limit.is_some() {
            plan = Plan::new(Node::TopN(TopN { offset, ..top(plan, &query.order, limit) }));
        }
        self.query_entry("query".to_owned(), Output::new(plan, query.visible).into_table(), Properties::default())
    }
}

fn summary(entry: &Entry, failure: Value) -> [Value; 7] {
    let kind = if entry.relation.is_stream() { "stream" } else { "table" };
    let origin = if entry.is_source() { "source" } else { "view" };
    let option = |name| entry.properties.text(name).into();
    [
        entry.relation.name.as_str().into(),
        kind.into(),
        origin.into(),
        option("KAFKA_TOPIC"),
        option("KEY_FORMAT"),
        option("VALUE_FORMAT"),
        failure,
    ]
}

pub(super) fn key_marker(relation: &Relation) -> &'static str {
    if relation.is_stream() { "KEY" } else { "PRIMARY KEY" }
}

fn description(columns: &[Field], key: &[usize], marker: &str) -> Statement {
    let row = |(at, field): (usize, &Field)| {
        let marker = if key.contains(&at) { marker.into() } else { Value::Null };
        [field.name.as_str().into(), field.data_type.to_string().into(), marker]
    };
    table(["column", "type", "key"], columns.iter().enumerate().map(row))
}

/// A query that gives these rows of text, in this order.
fn table<const N: usize>(names: [&str; N], rows: impl Iterator<Item = [Value; N]>) -> Statement {
    let mut columns = names.map(|name| Field::new(name, DataType::Varchar)).to_vec();
    columns.push(Field::new("position", DataType::BigInt));
    let mut numbered = Vec::new();
    for (row, position) in rows.zip(0..) {
        let mut row = Vec::from(row);
        row.push(Value::Int(position));
        numbered.push(row);
    }
    let plan = Plan::values(columns, numbered);
    let order = vec![(N, SortOrder::default())];
    Statement::Select(Query { plan, visible: N, order, offset: None, limit: None, history: None })
}
