//! `ALTER`: a source gains columns or constraints, or wider types for those that it has.

use super::Binder;
use crate::error::{ErrorKind, Result};
use crate::plan::{Definition, Relation, is_widening};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, Name};
use crate::sql::{Entry, Statement};

impl<'a> Binder<'a> {
    pub(super) fn alter(&mut self, alter: &'a ast::Alter) -> Result<Statement> {
        let ast::Alter { name, kind, added, checks, unique, retyped } = alter;
        let old = self.entry(name)?;
        self.check_kind(old, Some(*kind), name.span)?;
        if !old.is_source() {
            return Err(self.invalid(name.span, format!("{name} is a view")).with_hint("use CREATE OR REPLACE"));
        }
        let mut relation = self.to_alter(old);

        let old_names = relation.columns.iter().map(|column| (column.name.as_str(), name.span));
        let new_names = added.iter().map(|column| (column.name.text.as_str(), column.name.span));
        self.check_distinct_names(old_names.chain(new_names))?;
        for column in added {
            relation.columns.push(self.declared_column(column, None)?);
        }
        relation.visible = relation.columns.len();
        for (column, data_type) in retyped {
            self.widen_column(&mut relation, column, data_type)?;
        }
        if let Definition::Source { constraints, .. } = &mut relation.definition {
            self.add_constraints(constraints, name, &relation.columns, (added, checks))?;
        }
        self.add_unique(&mut relation, unique)?;
        self.altered(old, relation, name.span)
    }

    /// A source's next definition, so far the same, with only its visible columns.
    pub(super) fn to_alter(&self, old: &Entry) -> Relation {
        let mut relation = Relation::clone(&old.relation);
        relation.renumber(self.catalog.environment.next_id);
        relation.columns.truncate(relation.visible);
        relation
    }

    pub(super) fn altered(&self, old: &Entry, relation: Relation, span: Span) -> Result<Statement> {
        let entry = Entry { read_only: old.read_only, ..self.source_entry(relation, old.properties.clone()) };
        self.define(Some(old), vec![entry], span)
    }

    fn widen_column(&self, source: &mut Relation, name: &Name, written: &ast::Type) -> Result<()> {
        let column = self.column_called(&name.text, name.span, &source.columns, &[])?;
        let (old, new) = (&source.columns[column].data_type, self.data_type(written)?);
        if !is_widening(old, &new, source.version() != Some(column)) {
            let error = self.error(ErrorKind::Type, name.span, format!("{new} cannot hold every {old}"));
            return Err(error.with_hint("a column can only be widened: CAST it in a view"));
        }
        if let Definition::Source { constraints, .. } = &mut source.definition {
            self.at(name.span, constraints.widen(column, &new))?;
            if written.has_numeric() {
                constraints.exact.push(column);
            }
        }
        source.columns[column].data_type = new;
        Ok(())
    }
}
