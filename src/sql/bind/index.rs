//! Indexes. One that is `UNIQUE` is a constraint, and so part of its table's definition.

use super::Binder;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Definition, Relation, Unique};
use crate::sql::index::PlainIndex;
use crate::sql::syntax::ast::{CreateIndex, IndexKey, Name};
use crate::sql::{Setting, Statement};
use crate::value::same_name;

impl Binder<'_> {
    pub(super) fn create_index(&self, CreateIndex { table, key, if_not_exists }: &CreateIndex) -> Result<Statement> {
        let entry = self.entry(table)?;
        let name = key.name_on(&table.text);
        let columns = self.indexed_columns(&entry.relation, key)?;
        if let Some(existing) = self.catalog.index(&name) {
            let is_same = existing.table.relation.id == entry.relation.id && existing.columns == columns;
            if *if_not_exists || (key.name.is_none() && is_same) {
                return Ok(Statement::NO_CHANGE);
            }
            return Err(self.index_exists(&name, key));
        }

        if key.is_unique {
            let mut relation = self.to_alter(entry);
            self.add_unique(&mut relation, std::slice::from_ref(key))?;
            return self.altered(entry, relation, table.span);
        }
        let columns = columns.iter().map(|&column| entry.relation.columns[column].name.clone()).collect();
        let index = PlainIndex { name: name.clone(), table: entry.relation.name.clone(), columns };
        Ok(Statement::Set(Setting::Index(name, Some(index))))
    }

    pub(super) fn drop_index(&self, name: &Name, if_exists: bool) -> Result<Statement> {
        let Some(index) = self.catalog.index(&name.text) else {
            let error = self.error(ErrorKind::UnknownRelation, name.span, format!("there is no index called {name}"));
            let known = self.catalog.indexes().map(|index| index.name);
            return if if_exists { Ok(Statement::NO_CHANGE) } else { Err(error.suggest(&name.text, known)) };
        };
        if !index.is_unique {
            return Ok(Statement::Set(Setting::Index(name.text.clone(), None)));
        }
        let mut relation = self.to_alter(index.table);
        if let Definition::Source { constraints, .. } = &mut relation.definition {
            constraints.unique.retain(|unique| !name.is(&unique.name));
        }
        self.altered(index.table, relation, name.span)
    }

    pub(super) fn add_unique(&self, table: &mut Relation, keys: &[IndexKey]) -> Result<()> {
        for key in keys {
            let unique = Unique { name: key.name_on(&table.name), columns: self.indexed_columns(table, key)? };
            let span = key.columns[0].span;
            let Definition::Source { constraints, version } = &mut table.definition else {
                return Err(self.unsupported(span, "a constraint on a view"));
            };
            if version.is_some() {
                return Err(
                    self.invalid(span, "a table with a VERSION takes records in any order, so it has no UNIQUE")
                );
            }
            if constraints.unique.contains(&unique) {
                continue;
            }
            // The constraints of a definition that this one replaces go with it.
            let other = self.catalog.index(&unique.name);
            let stays =
                other.is_some_and(|other| !other.is_unique || !same_name(&other.table.relation.name, &table.name));
            if stays || constraints.unique.iter().any(|own| same_name(&own.name, &unique.name)) {
                return Err(self.index_exists(&unique.name, key));
            }
            constraints.unique.push(unique);
        }
        Ok(())
    }

    fn indexed_columns(&self, table: &Relation, key: &IndexKey) -> Result<Vec<usize>> {
        if table.is_stream() {
            let message = format!("{} is a stream, which keeps no rows to index or to compare", table.name);
            return Err(self.invalid(key.columns[0].span, message).with_hint("declare it as a TABLE"));
        }
        self.columns_called(&key.columns, table.visible_columns())
    }

    fn index_exists(&self, name: &str, key: &IndexKey) -> Error {
        let span = key.name.as_ref().unwrap_or(&key.columns[0]).span;
        self.error(ErrorKind::AlreadyExists, span, format!("the index {name} exists already"))
            .with_hint("give this one another name")
    }
}
