//! `CREATE`, and the columns and options of a source.

use std::collections::HashSet;

use super::Binder;
use super::scope::Event;
use crate::error::{ErrorKind, Result};
use crate::plan::{Constraints, Definition, Relation, RelationKind, event_columns};
use crate::sql::entry::Reading;
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, Name};
use crate::sql::{Entry, Inferred, Lacking, Properties, Statement, TopicLayout};
use crate::value::{DataType, Field, find_field, same_name};

impl<'a> Binder<'a> {
    pub(super) fn create(&mut self, create: &'a ast::Create) -> Result<Statement> {
        let name = &create.name;
        let existing = self.catalog.get(&name.text);
        if existing.is_some() && !create.or_replace && !self.options.replaces {
            if create.if_not_exists {
                return Ok(Statement::NO_CHANGE);
            }
            let error = self.error(ErrorKind::AlreadyExists, name.span, format!("{name} exists already"));
            return Err(error.with_hint("use CREATE OR REPLACE, or IF NOT EXISTS"));
        }
        let entries = match &create.query {
            Some(query) => self.view(create, query)?,
            None => vec![self.declared_source(create)?],
        };
        self.define(existing.map(|entry| &**entry), entries, name.span)
    }

    fn declared_source(&mut self, create: &'a ast::Create) -> Result<Entry> {
        let kind = create.kind.unwrap_or(RelationKind::Table);
        let properties = self.source_properties(&create.options)?;
        self.check_postgres_table(create, &properties)?;
        let found = self.infer(create, &properties)?;
        let inferred = found.is_some() && lacks_columns(create);
        let columns = self.source_columns(create, found.as_ref())?;
        let key = match found {
            // Without all of the input's key, the table has none.
            Some(Inferred { key, .. }) if create.key.is_empty() => {
                key.iter().map(|name| find_field(&columns, name)).collect::<Option<_>>().unwrap_or_default()
            }
            _ => self.columns_called(&create.key, &columns)?,
        };
        let key = Some(key).filter(|key| !key.is_empty());

        // Only to check it: whoever reads the source finds the column through its properties.
        self.time_column(&properties, &create.options, &columns, &[])?;
        let version = self.option_column("VERSION", &properties, &create.options, &columns, &[])?;
        if let Some((_, span)) = version
            && (kind == RelationKind::Stream || key.is_none())
        {
            return Err(self.invalid(span, "only a table with a PRIMARY KEY can have a VERSION"));
        }

        if let Some(option) = create.options.iter().find(|option| option.name.is("SNAPSHOT"))
            && properties.flag("SNAPSHOT") == Some(true)
            && (kind == RelationKind::Stream || properties.flag("SORT") == Some(true))
        {
            return Err(self.invalid(option.span, "only a table's file can be a SNAPSHOT, which has no order to SORT"));
        }

        let version = version.map(|(column, _)| column);
        let mut constraints = Constraints::default();
        if kind == RelationKind::Table {
            let identifying = key.iter().flatten().copied().chain(version);
            constraints.exact.extend(identifying.filter(|&column| columns[column].data_type.has_clock()));
        }
        self.add_constraints(&mut constraints, &create.name, &columns, (&create.columns, &create.checks))?;

        let id = self.catalog.environment.next_id;
        let mut relation = Relation {
            id,
            lineage: id,
            origin: id,
            name: create.name.text.clone(),
            kind,
            visible: columns.len(),
            columns,
            key,
            key_may_repeat: false,
            definition: Definition::Source { version, constraints },
        };
        self.add_unique(&mut relation, &create.unique)?;
        let takes_all_columns = inferred && declares_only_key(create);
        Ok(Entry {
            inferred,
            takes_all_columns,
            read_only: create.read_only || properties.postgres_table().is_some(),
            ..self.source_entry(relation, properties)
        })
    }

    /// A source's options, with the formats that `SET` has made the defaults.
    fn source_properties(&self, options: &[ast::Property]) -> Result<Properties> {
        let mut properties = self.properties(options, false)?;
        properties.resolve_formats(None);
        for (setting, option) in [("key", "KEY_FORMAT"), ("value", "VALUE_FORMAT")] {
            let default = self.catalog.environment.settings.get(&format!("ksql.persistence.default.format.{setting}"));
            properties.fill(option, default.map(|format| format.to_uppercase()).as_deref());
        }
        Ok(properties)
    }

    pub(super) fn columns_called(&self, names: &[Name], columns: &[Field]) -> Result<Vec<usize>> {
        self.check_distinct(names)?;
        names.iter().map(|name| self.column_called(&name.text, name.span, columns, &[])).collect()
    }

    /// Adds the hidden columns to a relation that has only its visible ones.
    pub(super) fn source_entry(&self, mut relation: Relation, properties: Properties) -> Entry {
        // A table's rows have only the first of them, their time.
        let hidden = if relation.is_stream() { Event::WIDTH } else { 1 };
        relation.columns.extend(event_columns().into_iter().take(hidden));
        let key = relation.key.clone().unwrap_or_default();
        let value = (0..relation.visible).filter(|column| !key.contains(column)).collect();
        Entry { topic: TopicLayout { key, value, ..TopicLayout::default() }, ..self.entry_of(relation, properties) }
    }

    pub(super) fn entry_of(&self, relation: Relation, properties: Properties) -> Entry {
        let as_of_times = match &relation.definition {
            Definition::View(plan) => plan.as_of_times(self.catalog),
            Definition::Source { .. } => Vec::new(),
        };
        Entry {
            as_of_times,
            relation: relation.into(),
            properties,
            topic: TopicLayout::default(),
            reads: Vec::new(),
            feeds: None,
            inferred: false,
            takes_all_columns: false,
            is_implied: self.options.is_implied,
            read_only: false,
            last_instant: None,
            synonyms: Vec::new(),
            order: Vec::new(),
            sorted_part: None,
            is_part: false,
            replaces: None,
            gained: Vec::new(),
            reading: Reading {
                dialect: self.functions.dialect(),
                endless: self.options.endless,
                is_format_1: self.options.is_format_1,
            },
            text: self.source.slice(self.span).into(),
        }
    }

    fn check_postgres_table(&self, create: &ast::Create, properties: &Properties) -> Result<()> {
        if properties.postgres_table().is_none() {
            return Ok(());
        }
        if create.kind == Some(RelationKind::Stream) {
            let error = self.invalid(create.name.span, "a POSTGRES_TABLE can lose rows, so it cannot be a stream");
            return Err(error.with_hint("declare a table"));
        }
        let applies = |option: &&ast::Property| {
            ["POSTGRES_TABLE", "TIMESTAMP", "ALLOW_FUTURE"].iter().any(|name| option.name.is(name))
        };
        match create.options.iter().find(|option| !applies(option)) {
            Some(option) => Err(self.invalid(option.span, format!("a POSTGRES_TABLE takes no option {}", option.name))),
            None => Ok(()),
        }
    }

    /// What the input has to say, if the statement leaves anything to it.
    fn infer(&self, create: &ast::Create, properties: &Properties) -> Result<Option<Inferred>> {
        let Some(infer) = self.options.infer else { return Ok(None) };
        let lacking = if lacks_columns(create) {
            Lacking::Columns
        } else if create.key.is_empty() && properties.postgres_table().is_some() {
            Lacking::Key
        } else {
            return Ok(None);
        };
        self.at(create.name.span, infer(&create.name.text, lacking, properties))
    }

    /// The declared columns. If those are only the key, or some have no type, the input supplies what is missing.
    fn source_columns(&self, create: &ast::Create, found: Option<&Inferred>) -> Result<Vec<Field>> {
        self.check_distinct(create.columns.iter().map(|column| &column.name))?;
        let found = found.map(|found| found.columns.as_slice());
        let declared = create.columns.iter().map(|column| self.declared_column(column, found));
        let declared = declared.collect::<Result<Vec<Field>>>()?;
        let mut columns = if declares_only_key(create) { found.unwrap_or_default().to_vec() } else { Vec::new() };
        for field in declared {
            match columns.iter_mut().find(|column| same_name(&column.name, &field.name)) {
                Some(column) => *column = field,
                None => columns.push(field),
            }
        }
        if columns.is_empty() {
            let message = format!("{} has no columns, and no input to take them from", create.name);
            return Err(self
                .invalid(create.name.span, message)
                .with_hint("declare them, or give it a file: WITH (PATH='…')"));
        }
        Ok(columns)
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

    pub(super) fn check_distinct<'n>(&self, names: impl IntoIterator<Item = &'n Name>) -> Result<()> {
        self.check_distinct_names(names.into_iter().map(|name| (name.text.as_str(), name.span)))
    }

    pub(super) fn check_distinct_names<'n>(&self, names: impl IntoIterator<Item = (&'n str, Span)>) -> Result<()> {
        let mut seen = HashSet::new();
        for (name, span) in names {
            if !seen.insert(name.to_lowercase()) {
                return Err(self.error(ErrorKind::AlreadyExists, span, format!("the name {name} is used twice")));
            }
        }
        Ok(())
    }

    pub(super) fn column_called(
        &self,
        name: &str,
        span: Span,
        columns: &[Field],
        synonyms: &[(String, usize)],
    ) -> Result<usize> {
        if let Some(column) = columns.iter().position(|column| same_name(&column.name, name)) {
            return Ok(column);
        }
        if let Some((_, column)) = synonyms.iter().find(|(synonym, _)| same_name(synonym, name)) {
            return Ok(*column);
        }
        let error = self.error(ErrorKind::UnknownColumn, span, format!("there is no column called {name}"));
        Err(error.suggest(name, columns.iter().map(|column| column.name.as_str())))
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
        let Some(name) = properties.text(option) else { return Ok(None) };
        let Some(given) = options.iter().find(|given| given.name.is(option)) else { return Ok(None) };
        Ok(Some((self.column_called(name, given.span, columns, synonyms)?, given.span)))
    }

    pub(super) fn time_column(
        &self,
        properties: &Properties,
        options: &[ast::Property],
        columns: &[Field],
        synonyms: &[(String, usize)],
    ) -> Result<Option<(usize, Span)>> {
        use DataType::{BigInt, Date, Int, Timestamp, TimestampTz, Varchar};
        let Some((column, span)) = self.option_column("TIMESTAMP", properties, options, columns, synonyms)? else {
            return Ok(None);
        };
        let data_type = &columns[column].data_type;
        if !matches!(data_type, Int | BigInt | Timestamp | TimestampTz | Date | Varchar) {
            let message = format!("an event time is a TIMESTAMP, DATE, integer or VARCHAR, not {data_type}");
            return Err(self.error(ErrorKind::Type, span, message));
        }
        Ok(Some((column, span)))
    }
}

fn lacks_columns(create: &ast::Create) -> bool {
    declares_only_key(create) || create.columns.iter().any(|column| column.data_type.is_none())
}

fn declares_only_key(create: &ast::Create) -> bool {
    create.columns.iter().all(|column| create.key.iter().any(|key| key.is(&column.name.text)))
}
