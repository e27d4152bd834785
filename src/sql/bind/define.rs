//! `CREATE` for sources and types.

use std::collections::HashSet;

use super::Binder;
use crate::error::{ErrorKind, Result};
use crate::plan::{Definition, Relation, RelationKind, event_columns};
use crate::sql::syntax::ast::{self, Name};
use crate::sql::syntax::{Span, built_in_types};
use crate::sql::{Entry, Properties, Setting, Statement, TopicLayout};
use crate::value::{DataType, Field, MAX_NESTING, same_name};

/// How many types one type may hold, counting those that `CREATE TYPE` named each time that they are used.
const MAX_TYPE_SIZE: usize = 100_000;

impl<'a> Binder<'a> {
    pub(super) fn create(&mut self, create: &'a ast::Create) -> Result<Statement> {
        let name = &create.name;
        let existing = self.catalog.get(&name.text);
        if existing.is_some() && !create.or_replace {
            if create.if_not_exists {
                return Ok(Statement::Define { dropped: Vec::new(), created: Vec::new() });
            }
            let error = self.error(ErrorKind::AlreadyExists, name.span, format!("{name} exists already"));
            return Err(error.with_hint("use CREATE OR REPLACE, or IF NOT EXISTS"));
        }
        let entry = match &create.query {
            Some(query) => self.view(create, query)?,
            None => self.declared_source(create)?,
        };
        match existing {
            Some(old) => self.replace(old, entry, name.span),
            None => Ok(Statement::Define { dropped: Vec::new(), created: vec![entry.into()] }),
        }
    }

    fn declared_source(&self, create: &ast::Create) -> Result<Entry> {
        let kind = create.kind.unwrap_or(RelationKind::Table);
        let mut properties = self.properties(&create.options, false)?;
        properties.resolve_formats(None);
        for (setting, option) in [("key", "KEY_FORMAT"), ("value", "VALUE_FORMAT")] {
            let default = self.catalog.settings.get(&format!("ksql.persistence.default.format.{setting}"));
            properties.fill(option, default.map(|format| format.to_uppercase()).as_deref());
        }
        let (columns, inferred) = self.source_columns(create, kind, &properties)?;
        self.check_distinct_names(create.key.iter().map(|name| (name.text.as_str(), name.span)))?;
        let key = create.key.iter().map(|name| self.column_called(&name.text, name.span, &columns, &[]));
        let key = Some(key.collect::<Result<Vec<_>>>()?).filter(|key| !key.is_empty());
        self.time_column(&properties, &create.options, &columns, &[])?;
        let version = self.option_column("VERSION", &properties, &create.options, &columns, &[])?;
        if let Some((_, span)) = version.filter(|_| kind == RelationKind::Stream || key.is_none()) {
            return Err(self.invalid(span, "only a table with a PRIMARY KEY can have a VERSION"));
        }
        let (id, name, definition) = (
            self.catalog.next_id,
            create.name.text.clone(),
            Definition::Source { version: version.map(|(column, _)| column) },
        );
        let relation = Relation { id, name, kind, visible: columns.len(), columns, key, definition };
        Ok(Entry { inferred, read_only: create.read_only, ..self.source_entry(relation, properties) })
    }

    /// Adds the hidden columns to a relation that has only its visible ones.
    pub(super) fn source_entry(&self, mut relation: Relation, properties: Properties) -> Entry {
        let hidden = if relation.is_stream() { 3 } else { 1 };
        relation.columns.extend(event_columns().into_iter().take(hidden));
        let key = relation.key.clone().unwrap_or_default();
        let value = (0..relation.visible).filter(|column| !key.contains(column)).collect();
        Entry { topic: TopicLayout { key, value, window: None }, ..self.entry_of(relation, properties) }
    }

    pub(super) fn entry_of(&self, relation: Relation, properties: Properties) -> Entry {
        let (topic, reads, feeds, inferred, read_only, last_instant, synonyms) = Default::default();
        let (relation, text) = (relation.into(), self.source.slice(self.span).into());
        Entry { relation, properties, topic, reads, feeds, inferred, read_only, last_instant, synonyms, text }
    }

    /// The declared columns. If those are only the key, or some have no type, the input supplies what is missing.
    fn source_columns(
        &self,
        create: &ast::Create,
        kind: RelationKind,
        properties: &Properties,
    ) -> Result<(Vec<Field>, bool)> {
        self.check_distinct_names(create.columns.iter().map(|column| (column.name.text.as_str(), column.name.span)))?;
        let only_key = create.columns.iter().all(|column| create.key.iter().any(|key| key.is(&column.name.text)));
        let infer =
            self.options.infer.filter(|_| only_key || create.columns.iter().any(|column| column.data_type.is_none()));
        let found =
            self.at(create.name.span, infer.map_or(Ok(None), |infer| infer(&create.name.text, kind, properties)))?;
        let declared = create.columns.iter().map(|column| self.declared_column(column, found.as_deref()));
        let declared = declared.collect::<Result<Vec<Field>>>()?;
        let inferred = found.is_some();
        let mut columns = found.filter(|_| only_key).unwrap_or_default();
        for field in declared {
            match columns.iter_mut().find(|column| same_name(&column.name, &field.name)) {
                Some(column) => *column = field,
                None => columns.push(field),
            }
        }
        if columns.is_empty() {
            let error = self
                .invalid(create.name.span, format!("{} has no columns, and no input to take them from", create.name));
            return Err(error.with_hint("declare them, or give it a file: WITH (PATH='…')"));
        }
        Ok((columns, inferred))
    }

    pub(super) fn declared_column(&self, column: &ast::ColumnDefinition, found: Option<&[Field]>) -> Result<Field> {
        let name = &column.name;
        let data_type = match (&column.data_type, found) {
            (Some(data_type), _) => self.data_type(data_type)?,
            (None, Some(found)) => found[self.column_called(&name.text, name.span, found, &[])?].data_type.clone(),
            (None, None) => return Err(self.invalid(name.span, format!("{name} needs a type"))),
        };
        Ok(Field::new(&name.text, data_type))
    }

    pub(super) fn check_distinct_names<'n>(&self, names: impl IntoIterator<Item = (&'n str, Span)>) -> Result<()> {
        let mut seen = HashSet::new();
        match names.into_iter().find(|(name, _)| !seen.insert(name.to_lowercase())) {
            Some((name, span)) => {
                Err(self.error(ErrorKind::AlreadyExists, span, format!("the name {name} is used twice")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn column_called(
        &self,
        name: &str,
        span: Span,
        columns: &[Field],
        synonyms: &[(String, usize)],
    ) -> Result<usize> {
        let own = columns.iter().position(|column| same_name(&column.name, name));
        own.or_else(|| Some(synonyms.iter().find(|(synonym, _)| same_name(synonym, name))?.1)).ok_or_else(|| {
            let error = self.error(ErrorKind::UnknownColumn, span, format!("there is no column called {name}"));
            error.suggest(name, columns.iter().map(|column| column.name.as_str()))
        })
    }

    pub(super) fn properties(&self, options: &[ast::Property], of_view: bool) -> Result<Properties> {
        let mut properties = Properties::default();
        for option in options {
            self.at(option.span, properties.set(&option.name.text, &option.value, of_view))?;
        }
        Ok(properties)
    }

    /// The column that an option names, and where it does so.
    fn option_column(
        &self,
        option: &str,
        properties: &Properties,
        options: &[ast::Property],
        columns: &[Field],
        synonyms: &[(String, usize)],
    ) -> Result<Option<(usize, Span)>> {
        let (Some(name), Some(given)) = (properties.text(option), options.iter().find(|given| given.name.is(option)))
        else {
            return Ok(None);
        };
        Ok(Some((self.column_called(name, given.span, columns, synonyms)?, given.span)))
    }

    pub(super) fn time_column(
        &self,
        properties: &Properties,
        options: &[ast::Property],
        columns: &[Field],
        synonyms: &[(String, usize)],
    ) -> Result<Option<(usize, Span)>> {
        use DataType::{BigInt, Date, Int, Timestamp, Varchar};
        match self.option_column("TIMESTAMP", properties, options, columns, synonyms)? {
            Some((column, span)) if !matches!(columns[column].data_type, Int | BigInt | Timestamp | Date | Varchar) => {
                let message = format!(
                    "an event time is a TIMESTAMP, DATE, integer or VARCHAR, not {}",
                    columns[column].data_type
                );
                Err(self.error(ErrorKind::Type, span, message))
            }
            found => Ok(found),
        }
    }

    pub(super) fn data_type(&self, tree: &ast::Type) -> Result<DataType> {
        let data_type = self.resolve_type(tree)?;
        let mut pending = vec![(&data_type, 0)];
        for _ in 0..MAX_TYPE_SIZE {
            match pending.pop() {
                None => return Ok(data_type),
                Some((_, depth)) if depth > MAX_NESTING => break,
                Some((DataType::Array(element), depth)) => pending.push((element, depth + 1)),
                Some((DataType::Map(key, value), depth)) => {
                    pending.extend([(&**key, depth + 1), (&**value, depth + 1)])
                }
                Some((DataType::Struct(fields), depth)) => {
                    pending.extend(fields.iter().map(|field| (&field.data_type, depth + 1)))
                }
                Some(_) => {}
            }
        }
        let message = format!("a type may nest at most {MAX_NESTING} levels, and have at most {MAX_TYPE_SIZE} parts");
        Err(self.error(ErrorKind::Limit, self.span, message))
    }

    fn resolve_type(&self, tree: &ast::Type) -> Result<DataType> {
        Ok(match tree {
            ast::Type::Plain(data_type) => data_type.clone(),
            ast::Type::Array(element) => DataType::array(self.resolve_type(element)?),
            ast::Type::Map(key, value) => DataType::map(self.resolve_type(key)?, self.resolve_type(value)?),
            ast::Type::Struct(fields) => {
                self.check_distinct_names(fields.iter().map(|(name, _)| (name.text.as_str(), name.span)))?;
                let fields = fields.iter().map(|(name, tree)| Ok(Field::new(&name.text, self.resolve_type(tree)?)));
                DataType::Struct(fields.collect::<Result<_>>()?)
            }
            ast::Type::Named(name) => self.named_type(name)?.clone(),
        })
    }

    fn named_type(&self, name: &Name) -> Result<&'a DataType> {
        self.catalog.types.get(&name.text.to_lowercase()).ok_or_else(|| {
            let known = built_in_types().chain(self.catalog.types.keys().map(String::as_str));
            self.error(ErrorKind::Type, name.span, format!("there is no type called {name}")).suggest(&name.text, known)
        })
    }

    pub(super) fn create_type(&self, name: &Name, definition: &ast::Type, if_not_exists: bool) -> Result<Statement> {
        let exists =
            self.catalog.types.contains_key(&name.text.to_lowercase()) || built_in_types().any(|known| name.is(known));
        match (exists, if_not_exists) {
            (true, true) => Ok(Statement::Set(Setting::Nothing)),
            (true, false) => {
                Err(self.error(ErrorKind::AlreadyExists, name.span, format!("the type {name} exists already")))
            }
            (false, _) => Ok(Statement::Set(Setting::Type(name.text.clone(), Some(self.data_type(definition)?)))),
        }
    }

    pub(super) fn drop_type(&self, name: &Name, if_exists: bool) -> Result<Statement> {
        if !if_exists {
            self.named_type(name)?;
        }
        Ok(Statement::Set(Setting::Type(name.text.clone(), None)))
    }
}
