//! The names that statements can use.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::{Properties, Setting, Statement};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::Functions;
use crate::plan::{Definition, Relation, RelationId, Relations};
use crate::value::{DataType, same_name};

/// Relations, types, variables and functions. Names ignore case. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Catalog {
    entries: OrdMap<RelationId, Arc<Entry>>,
    names: OrdMap<String, RelationId>,
    /// Each stream that a standing insert feeds, with that insert.
    feeds: OrdSet<(RelationId, RelationId)>,
    pub(super) types: OrdMap<String, DataType>,
    pub(super) variables: OrdMap<String, String>,
    pub(super) settings: OrdMap<String, String>,
    pub(super) functions: Functions,
    pub(super) next_id: RelationId,
    pub(super) push_queries: u32,
}

/// A relation with all that its statement said about it.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    /// A view's plan is as it was bound: the engine optimises it.
    pub(crate) relation: Arc<Relation>,
    /// `KEY_FORMAT`, `VALUE_FORMAT` and their delimiters are filled in from `FORMAT` or a view's first source.
    pub(crate) properties: Properties,
    pub(crate) topic: TopicLayout,
    /// The relations that its plan reads.
    pub(crate) reads: Vec<RelationId>,
    /// For a standing `INSERT INTO`, the stream that also gets this view's events. Such a view is no output itself.
    pub(crate) feeds: Option<RelationId>,
    /// Whether its columns came from its input.
    pub(crate) inferred: bool,
    /// `CREATE SOURCE …`: statements may not write to it.
    pub(crate) read_only: bool,
    /// For `EMIT FINAL` rows, the column with the window's end and what to add to it for the window's last instant.
    pub(super) last_instant: Option<(usize, i64)>,
    /// Further names that ksqlDB has for columns: `s_id` for a joined `s.id`, and `windowstart` whatever its alias.
    pub(super) synonyms: Vec<(String, usize)>,
    /// The statement that made it.
    pub(crate) text: Arc<str>,
}

/// Where the visible columns go in a topic record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TopicLayout {
    pub(crate) key: Vec<usize>,
    pub(crate) value: Vec<usize>,
    /// The columns that hold a window's start and end. They are also in `value` if the query selected them.
    pub(crate) window: Option<(usize, usize)>,
}

impl Entry {
    pub(crate) fn is_source(&self) -> bool {
        matches!(self.relation.definition, Definition::Source { .. })
    }

    /// `KAFKA_TOPIC`, else the relation's name.
    pub(crate) fn topic_name(&self) -> &str {
        self.properties.text("KAFKA_TOPIC").unwrap_or(&self.relation.name)
    }

    /// The visible column with this name.
    pub(crate) fn column_named(&self, name: &str) -> Option<usize> {
        let own = self.relation.visible_columns().iter().position(|field| same_name(&field.name, name));
        own.or_else(|| Some(self.synonyms.iter().find(|(synonym, _)| same_name(synonym, name))?.1))
    }

    /// The column that `WITH (TIMESTAMP='…')` names.
    pub(crate) fn time_column(&self) -> Option<usize> {
        self.column_named(self.properties.text("TIMESTAMP")?)
    }
}

impl Catalog {
    pub(crate) fn new(functions: Functions) -> Self {
        Self { functions, ..Self::default() }
    }

    pub(crate) fn functions(&self) -> &Functions {
        &self.functions
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Entry>> {
        self.by_id(*self.names.get(&name.to_lowercase())?)
    }

    /// Like `get`, with an error that suggests the nearest name.
    pub(crate) fn find(&self, name: &str) -> Result<&Arc<Entry>> {
        self.get(name).ok_or_else(|| {
            Error::new(ErrorKind::UnknownRelation, format!("there is no stream or table called {name}"))
                .suggest(name, self.entries().map(|entry| entry.relation.name.as_str()))
        })
    }

    pub(crate) fn by_id(&self, id: RelationId) -> Option<&Arc<Entry>> {
        self.entries.get(&id)
    }

    /// Another session may have dropped what a statement was bound to.
    pub(crate) fn check_has(&self, relations: &[RelationId]) -> Result<()> {
        if relations.iter().all(|id| self.entries.contains_key(id)) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::UnknownRelation, "the statement reads a stream or table that has been dropped"))
    }

    /// Sources, views and standing inserts, in order of declaration. The views of queries are not among them.
    pub(crate) fn entries(&self) -> impl DoubleEndedIterator<Item = &Arc<Entry>> {
        self.entries.values()
    }

    /// These relations, and all whose changes can reach them.
    pub(super) fn upstream(&self, mut pending: Vec<RelationId>) -> BTreeSet<RelationId> {
        let mut reached = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if reached.insert(id) {
                pending.extend(self.entries[&id].reads.iter().copied().chain(self.feeders(id)));
            }
        }
        reached
    }

    /// These relations, and all that cannot exist without them, in order of declaration.
    pub(super) fn downstream(&self, ids: impl IntoIterator<Item = RelationId>) -> Vec<Arc<Entry>> {
        let mut reached = BTreeSet::from_iter(ids);
        let is_reached = |entry: &&Arc<Entry>| {
            let needs =
                entry.reads.iter().chain(&entry.feeds).chain([&entry.relation.id]).any(|id| reached.contains(id));
            reached.extend(needs.then_some(entry.relation.id));
            needs
        };
        self.entries().filter(is_reached).cloned().collect()
    }

    /// Records the effect of a statement that was bound against this catalog, and has succeeded.
    pub(crate) fn apply(&mut self, statement: &Statement) {
        match statement {
            Statement::Define { dropped, created } => {
                dropped.iter().for_each(|entry| self.remove(entry));
                created.iter().for_each(|entry| self.insert(entry.clone()));
            }
            Statement::Set(Setting::Type(name, value)) => assign(&mut self.types, name, value),
            Statement::Set(Setting::Variable(name, value)) => assign(&mut self.variables, name, value),
            Statement::Set(Setting::Property(name, value)) => assign(&mut self.settings, name, value),
            Statement::Select(query) if query.history.is_some() => self.next_id += 1,
            Statement::Push { .. } => {
                self.next_id += 1;
                self.push_queries += 1;
            }
            Statement::CopyOut { query, .. } => self.apply(query),
            _ => {}
        }
    }

    fn insert(&mut self, entry: Arc<Entry>) {
        let id = entry.relation.id;
        self.next_id = self.next_id.max(id + 1);
        self.names.insert(entry.relation.name.to_lowercase(), id);
        self.feeds.extend(entry.feeds.map(|stream| (stream, id)));
        self.entries.insert(id, entry);
    }

    fn remove(&mut self, entry: &Entry) {
        self.names.remove(&entry.relation.name.to_lowercase());
        entry.feeds.and_then(|stream| self.feeds.remove(&(stream, entry.relation.id)));
        self.entries.remove(&entry.relation.id);
    }
}

impl Relations for Catalog {
    fn relation(&self, id: RelationId) -> &Relation {
        &self.entries[&id].relation
    }

    fn feeders(&self, stream: RelationId) -> Vec<RelationId> {
        self.feeds.range((stream, 0)..=(stream, RelationId::MAX)).map(|(_, insert)| *insert).collect()
    }
}

fn assign<T: Clone>(map: &mut OrdMap<String, T>, name: &str, value: &Option<T>) {
    match value {
        Some(value) => map.insert(name.to_lowercase(), value.clone()),
        None => map.remove(&name.to_lowercase()),
    };
}

/// A name as SQL that stands for it, whatever it holds.
pub(crate) fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
