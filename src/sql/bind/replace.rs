//! `DROP` and `CREATE OR REPLACE`, and the views downstream that go with them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Binder, bind};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Relation, RelationKind};
use crate::sql::syntax::ast::Name;
use crate::sql::syntax::{Span, parse_expanded};
use crate::sql::{BindOptions, Catalog, Entry, Statement};

impl Binder<'_> {
    pub(super) fn drop(
        &self,
        names: &[Name],
        kind: Option<RelationKind>,
        if_exists: bool,
        cascade: bool,
    ) -> Result<Statement> {
        let mut named = BTreeSet::new();
        for name in names {
            let is_spared = self.options.spared.contains(&name.text.to_lowercase());
            if is_spared || (if_exists && self.catalog.get(&name.text).is_none()) {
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

    /// Creates a relation, in place of any `old` one. A view's part comes before it.
    ///
    /// All that is downstream of the old one is dropped with it, for a `DdlBatch` to bind again.
    pub(super) fn define(&self, old: Option<&Entry>, new: Vec<Entry>, span: Span) -> Result<Statement> {
        let mut dropped = Vec::new();
        if let Some(old) = old {
            if !self.options.replaces {
                self.check_kind(old, Some(new[0].relation.kind), span)?;
            }
            // If there is a part, it says all about the view.
            let first = old.sorted_part.and_then(|part| self.catalog.by_id(part)).map_or(old, Arc::as_ref);
            let is_whole = self.catalog.check_readable(&[old.relation.id]).is_ok();
            if is_whole && is_same(first, &new[0]) && old.relation.columns == new[new.len() - 1].relation.columns {
                return Ok(Statement::NO_CHANGE);
            }
            dropped = self.catalog.downstream([first.relation.id]);
            if dropped.iter().any(|entry| new[0].reads.contains(&entry.relation.id)) {
                return Err(self.invalid(span, format!("{} would read itself", old.relation.name)));
            }
            dropped.reverse();
        }
        Ok(Statement::Define { dropped, created: new.into_iter().map(|entry| self.linked(entry)).collect() })
    }

    /// With what it inherits from the installed relation of its name.
    pub(super) fn linked(&self, mut entry: Entry) -> Arc<Entry> {
        if let Some(predecessors) = self.options.predecessors {
            predecessors.link(&mut entry);
        }
        Arc::new(entry)
    }
}

/// Binds a view from its own statement again, now that something which it reads has been replaced.
pub(in crate::sql) fn bind_again(view: &Entry, catalog: &Catalog, options: BindOptions<'_>) -> Result<Statement> {
    let name = &view.relation.name;
    let bound = parse_expanded(&view.text).and_then(|parsed| bind(&parsed[0], catalog, options));
    let cause = match bound.map(|bound| bound.statement) {
        Ok(statement @ Statement::Define { .. }) => return Ok(statement),
        Ok(_) => "it would no longer read a stream".to_owned(),
        Err(error) => error.message().to_owned(),
    };
    Err(Error::new(ErrorKind::Invalid, format!("{name} would no longer be valid: {cause}")))
}

fn is_same(old: &Entry, new: &Entry) -> bool {
    let Relation { id, lineage, origin, .. } = *old.relation;
    Relation { id, lineage, origin, ..Relation::clone(&new.relation) } == *old.relation
        && new.properties == old.properties
        && new.read_only == old.read_only
        && new.order == old.order
        && new.feeds == old.feeds
}
