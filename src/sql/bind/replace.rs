//! `DROP`, `CREATE OR REPLACE` and `ALTER`, and what they do to the views downstream.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::read::reads_stream;
use super::{Binder, bind};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Definition, JoinTiming, Node, Relation, RelationKind};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, Name};
use crate::sql::syntax::parse_expanded;
use crate::sql::{BindOptions, Catalog, Entry, Statement};

impl<'a> Binder<'a> {
    pub(super) fn drop(
        &self,
        names: &[Name],
        kind: Option<RelationKind>,
        if_exists: bool,
        cascade: bool,
    ) -> Result<Statement> {
        let mut named = BTreeSet::new();
        for name in names {
            if if_exists && self.catalog.get(&name.text).is_none() {
                continue;
            }
            let entry = self.entry(name)?;
            self.check_kind(entry, kind, name.span)?;
            named.insert(entry.relation.id);
            named.extend(entry.sorted_part);
        }
        let dropped = self.catalog.downstream(named.clone());
        // A standing insert goes with its target.
        let is_unnamed =
            |entry: &&Arc<Entry>| !entry.is_part && !named.contains(&entry.feeds.unwrap_or(entry.relation.id));
        if !cascade && let Some(reader) = dropped.iter().find(is_unnamed) {
            let verb = if reader.feeds.is_some() { "TERMINATE" } else { "drop" };
            let name = &reader.relation.name;
            let error = self.invalid(names[0].span, format!("{name} depends on this"));
            return Err(error.with_hint(format!("{verb} {name} first, or add CASCADE")));
        }
        Ok(Statement::Define { dropped: dropped.into_iter().rev().collect(), created: Vec::new() })
    }

    /// Checks that a relation is what a statement calls it. With no kind, that is a view.
    pub(super) fn check_kind(&self, entry: &Entry, kind: Option<RelationKind>, span: Span) -> Result<()> {
        let (is, is_not) = match kind {
            None if entry.is_source() => ("a source", "a view"),
            Some(RelationKind::Stream) if !entry.relation.is_stream() => ("a table", "a stream"),
            Some(RelationKind::Table) if entry.relation.is_stream() => ("a stream", "a table"),
            _ => return Ok(()),
        };
        Err(self.invalid(span, format!("{} is {is}, not {is_not}", entry.relation.name)))
    }

    /// Ends standing inserts. A view's query ends only with the view.
    pub(super) fn terminate(&self, name: &Name) -> Result<Statement> {
        let inserts = self.catalog.entries().filter(|entry| entry.feeds.is_some());
        let dropped: Vec<_> =
            inserts.filter(|entry| name.is("ALL") || name.is(&entry.relation.name)).cloned().collect();
        if dropped.is_empty() && !name.is("ALL") {
            let error = self.invalid(name.span, format!("there is no standing INSERT called {name}"));
            return Err(error.with_hint("SHOW QUERIES lists them, and DROP ends a view"));
        }
        Ok(Statement::Define { dropped, created: Vec::new() })
    }

    pub(super) fn add_columns(
        &mut self,
        name: &Name,
        kind: RelationKind,
        added: &'a [ast::ColumnDefinition],
        checks: &'a [ast::Check],
    ) -> Result<Statement> {
        let old = self.entry(name)?;
        self.check_kind(old, Some(kind), name.span)?;
        if !old.is_source() {
            return Err(self.invalid(name.span, format!("{name} is a view")).with_hint("use CREATE OR REPLACE"));
        }
        let mut columns = old.relation.visible_columns().to_vec();
        let old_names = columns.iter().map(|column| (column.name.as_str(), name.span));
        let new_names = added.iter().map(|column| (column.name.text.as_str(), column.name.span));
        self.check_distinct_names(old_names.chain(new_names))?;
        for column in added {
            columns.push(self.declared_column(column, None)?);
        }
        let mut relation = Relation {
            id: self.catalog.environment.next_id,
            visible: columns.len(),
            columns,
            ..Relation::clone(&old.relation)
        };
        if let Definition::Source { constraints, .. } = &mut relation.definition {
            self.add_constraints(constraints, name, &relation.columns, (added, checks))?;
        }
        let entry = Entry { read_only: old.read_only, ..self.source_entry(relation, old.properties.clone()) };
        self.replace(old, vec![entry], name.span)
    }

    /// Swaps one relation for another, and binds the views downstream of it again. A view's part comes before it.
    pub(super) fn replace(&self, old: &Arc<Entry>, new: Vec<Entry>, span: Span) -> Result<Statement> {
        self.check_kind(old, Some(new[0].relation.kind), span)?;
        // If there is a part, it says all about the view.
        let first = old.sorted_part.and_then(|part| self.catalog.by_id(part)).unwrap_or(old);
        if is_same(first, &new[0]) && old.relation.columns == new[new.len() - 1].relation.columns {
            return Ok(Statement::Define { dropped: Vec::new(), created: Vec::new() });
        }

        let affected = self.catalog.downstream([first.relation.id]);
        if affected.iter().any(|entry| new[0].reads.contains(&entry.relation.id)) {
            return Err(self.invalid(span, format!("{} would read itself", old.relation.name)));
        }
        // A view that is itself replaced starts like a new one.
        let is_replaced = |entry: &Arc<Entry>| Arc::ptr_eq(entry, old) || Arc::ptr_eq(entry, first);
        let loses_rows = |entry: &&Arc<Entry>| holds_history(entry) && (entry.is_source() || !is_replaced(entry));
        if self.options.started
            && let Some(loser) = affected.iter().find(loses_rows)
        {
            let error = self.invalid(span, format!("this would lose what {} has gathered", loser.relation.name));
            return Err(error.with_hint("if that is what you want, use DROP … CASCADE and create them again"));
        }

        let mut catalog = self.catalog.clone();
        let dropped: Vec<_> = affected.iter().rev().cloned().collect();
        let mut created = new.into_iter().map(Arc::new).collect::<Vec<_>>();
        catalog.apply(&Statement::Define { dropped: dropped.clone(), created: created.clone() });
        for reader in affected.iter().filter(|entry| !is_replaced(entry) && !entry.is_part) {
            let rebound = self.bind_again(reader, &mut catalog).map_err(|cause| {
                self.invalid(span, format!("{} would no longer be valid: {}", reader.relation.name, cause.message()))
            })?;
            created.extend(rebound);
        }
        Ok(Statement::Define { dropped, created })
    }

    fn bind_again(&self, view: &Entry, catalog: &mut Catalog) -> Result<Vec<Arc<Entry>>> {
        let mut entries = Vec::new();
        let options = BindOptions { dialect: Some(view.dialect), ..self.options };
        for parsed in parse_expanded(&view.text)? {
            let statement = bind(&parsed, catalog, options)?.statement;
            catalog.apply(&statement);
            let Statement::Define { created, .. } = statement else {
                return Err(Error::new(ErrorKind::Invalid, "it would no longer read a stream"));
            };
            entries.extend(created);
        }
        Ok(entries)
    }
}

fn is_same(old: &Entry, new: &Entry) -> bool {
    let same_id = Relation { id: old.relation.id, ..Relation::clone(&new.relation) };
    same_id == *old.relation
        && new.properties == old.properties
        && new.read_only == old.read_only
        && new.order == old.order
}

/// Whether it holds anything that cannot be computed again from the tables that it reads.
fn holds_history(entry: &Entry) -> bool {
    let Definition::View(plan) = &entry.relation.definition else { return !entry.relation.is_stream() };
    plan.descendants().any(|plan| match &*plan.node {
        Node::Join(join) if plan.is_stream() => join.timing != JoinTiming::Lookup,
        _ => !plan.is_stream() && reads_stream(plan),
    })
}
