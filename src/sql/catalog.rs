//! The names that statements can use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::history::History;
use super::index::PlainIndex;
use super::syntax::Expanded;
use super::{Entry, Parsed, Setting, Statement};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::Functions;
use crate::plan::{KnownSize, Relation, RelationId, Relations};
use crate::value::{DataType, same_name};

/// Relations, types, variables and functions. Names ignore case. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Catalog {
    entries: Arc<BTreeMap<RelationId, Arc<Entry>>>,
    names: Arc<BTreeMap<Arc<str>, RelationId>>,
    /// Each stream that a standing insert feeds, with that insert.
    feeds: Arc<BTreeSet<(RelationId, RelationId)>>,
    /// Why each view that has failed did so. It is not stored, since a restart tries them again.
    failures: Arc<BTreeMap<RelationId, Error>>,
    /// What the planner is told of sizes. It is not stored either.
    sizes: Arc<BTreeMap<RelationId, KnownSize>>,
    pub(super) functions: Functions,
    pub(super) environment: Environment,
}

/// What statements leave in a catalog besides relations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Environment {
    pub(super) types: Arc<BTreeMap<String, DataType>>,
    pub(super) variables: Arc<BTreeMap<String, String>>,
    pub(super) settings: Arc<BTreeMap<String, String>>,
    #[serde(default)]
    pub(super) indexes: Arc<BTreeMap<String, PlainIndex>>,
    pub(super) history: Arc<History>,
    /// No id is used twice.
    pub(super) next_id: RelationId,
    /// How many push queries have been named.
    pub(super) push_queries: u32,
}

impl Catalog {
    pub(crate) fn new(functions: Functions) -> Self {
        Self { functions, ..Self::default() }
    }

    pub(crate) fn functions(&self) -> &Functions {
        &self.functions
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Entry>> {
        self.by_id(*self.names.get(name.to_lowercase().as_str())?)
    }

    /// Like `get`, with an error that suggests the nearest name.
    pub(crate) fn find(&self, name: &str) -> Result<&Arc<Entry>> {
        self.get(name).ok_or_else(|| unknown_relation(name, self.entries().map(|entry| entry.relation.name.as_str())))
    }

    pub(crate) fn by_id(&self, id: RelationId) -> Option<&Arc<Entry>> {
        self.entries.get(&id)
    }

    /// The definition that has a relation's lineage here.
    pub(crate) fn of_lineage(&self, relation: &Relation) -> Option<&Arc<Entry>> {
        self.get(&relation.name).filter(|entry| entry.relation.lineage == relation.lineage)
    }

    /// For those who follow a relation whose lineage has ended, the error if it was replaced and not dropped.
    pub(crate) fn reshaping_of(&self, old: &Relation) -> Option<Error> {
        self.get(&old.name).filter(|new| new.replaces.is_some())?;
        let message = format!("{} has been replaced, and has other columns or another key now", old.name);
        Some(Error::new(ErrorKind::Conflict, message).with_hint("subscribe again"))
    }

    pub(crate) fn are_sources(&self, relations: &[RelationId]) -> bool {
        relations.iter().all(|&id| self.by_id(id).is_some_and(|entry| entry.is_source()))
    }

    /// Whether a source's column must lose no digit: by its declaration, or as the time of an as-of join.
    pub(crate) fn is_exact(&self, source: &Relation, column: usize) -> bool {
        let is_as_of_time = || self.entries().any(|view| view.as_of_times.contains(&(source.id, column)));
        source.constraints().is_exact(column) || (source.columns[column].data_type.has_clock() && is_as_of_time())
    }

    /// Changes whenever a relation is created.
    pub(crate) fn generation(&self) -> RelationId {
        self.environment.next_id
    }

    /// Leaves the ids below this one to others.
    pub(crate) fn skip_ids_before(&mut self, id: RelationId) {
        self.environment.next_id = self.environment.next_id.max(id);
    }

    pub(crate) fn take_environment_of(&mut self, other: &Self) {
        self.environment = other.environment.clone();
    }

    pub(crate) fn failures(&self) -> &BTreeMap<RelationId, Error> {
        &self.failures
    }

    pub(crate) fn set_failures(&mut self, failures: BTreeMap<RelationId, Error>) {
        self.failures = Arc::new(failures);
    }

    /// The same catalog for planning, with what is known of the sizes of the relations that these views read.
    pub(crate) fn sized_for<'a>(
        &self,
        views: impl Iterator<Item = &'a Arc<Entry>>,
        size: &dyn Fn(&Entry) -> Option<KnownSize>,
    ) -> Self {
        let read: BTreeSet<RelationId> = views.flat_map(|view| &view.reads).copied().collect();
        let sizes = read.into_iter().filter_map(|id| Some((id, size(self.by_id(id)?)?)));
        Self { sizes: Arc::new(sizes.collect()), ..self.clone() }
    }

    /// Gives the error of the first of these that has failed.
    pub(crate) fn check_readable(&self, relations: &[RelationId]) -> Result<()> {
        relations.iter().find_map(|id| self.failures.get(id)).map_or(Ok(()), |failure| Err(failure.clone()))
    }

    pub(super) fn expand(&self, parsed: &Parsed) -> Result<Expanded> {
        parsed.expand(|name| self.environment.variables.get(&name.to_lowercase()).map(String::as_str))
    }

    /// A statement's [canonical](Parsed::canonical) text, with its variables replaced.
    pub(crate) fn canonical(&self, parsed: &Parsed) -> Result<String> {
        Ok(self.expand(parsed)?.canonical())
    }

    /// Another session may have dropped what a statement was bound to.
    pub(crate) fn check_has(&self, relations: &[RelationId]) -> Result<()> {
        if relations.iter().all(|id| self.entries.contains_key(id)) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Conflict, "the statement reads a stream or table that has been dropped or replaced"))
    }

    /// Sources, views and standing inserts, in order of declaration. The views of queries are not among them.
    pub(crate) fn entries(&self) -> impl DoubleEndedIterator<Item = &Arc<Entry>> {
        self.entries.values()
    }

    /// These relations, and all whose changes can reach them.
    pub(crate) fn upstream(&self, mut pending: Vec<RelationId>) -> BTreeSet<RelationId> {
        let mut reached = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if reached.insert(id) {
                pending.extend(self.entries[&id].reads.iter().copied().chain(self.feeders(id)));
            }
        }
        reached
    }

    /// These relations, and all that cannot exist without them, in order of declaration.
    pub(crate) fn downstream(&self, ids: impl IntoIterator<Item = RelationId>) -> Vec<Arc<Entry>> {
        let mut reached = BTreeSet::from_iter(ids);
        let mut downstream = Vec::new();
        // A relation is declared after all that it needs, so one pass finds them all.
        for entry in self.entries() {
            let id = entry.relation.id;
            if entry.reads.iter().chain(&entry.feeds).chain([&id]).any(|needed| reached.contains(needed)) {
                reached.insert(id);
                downstream.push(entry.clone());
            }
        }
        downstream
    }

    /// Records the effect of a statement that was bound against this catalog, and has succeeded.
    pub(crate) fn apply(&mut self, statement: &Statement) {
        let environment = &mut self.environment;
        match statement {
            Statement::Define { dropped, created } => {
                if created.is_empty() {
                    let is_dropped = |name: &str| dropped.iter().any(|entry| same_name(&entry.relation.name, name));
                    Arc::make_mut(&mut environment.indexes).retain(|_, index| !is_dropped(&index.table));
                }
                for entry in dropped {
                    self.remove(entry.relation.id);
                }
                for entry in created {
                    self.insert(entry.clone());
                }
            }
            Statement::Set(Setting::Type(name, value)) => assign(&mut environment.types, name, value),
            Statement::Set(Setting::Index(name, value)) => assign(&mut environment.indexes, name, value),
            Statement::Set(Setting::Variable(name, value)) => assign(&mut environment.variables, name, value),
            Statement::Set(Setting::Property(name, value)) => assign(&mut environment.settings, name, value),
            Statement::Select(query) if query.history.is_some() => environment.next_id += 1,
            Statement::Push { view, .. } => {
                environment.next_id += 1;
                environment.push_queries += u32::from(view.replaces.is_none());
            }
            Statement::CopyOut { query, .. } => self.apply(query),
            _ => {}
        }
    }

    pub(crate) fn insert(&mut self, entry: Arc<Entry>) {
        let id = entry.relation.id;
        self.environment.next_id = self.environment.next_id.max(id + 1);
        Arc::make_mut(&mut self.names).insert(entry.relation.name.to_lowercase().into(), id);
        if let Some(stream) = entry.feeds {
            Arc::make_mut(&mut self.feeds).insert((stream, id));
        }
        Arc::make_mut(&mut self.entries).insert(id, entry);
    }

    pub(super) fn remove(&mut self, id: RelationId) {
        let Some(entry) = Arc::make_mut(&mut self.entries).remove(&id) else { return };
        Arc::make_mut(&mut self.names).remove(entry.relation.name.to_lowercase().as_str());
        if let Some(stream) = entry.feeds {
            Arc::make_mut(&mut self.feeds).remove(&(stream, id));
        }
        if self.failures.contains_key(&id) {
            Arc::make_mut(&mut self.failures).remove(&id);
        }
    }
}

impl Relations for Catalog {
    fn relation(&self, id: RelationId) -> &Relation {
        &self.entries[&id].relation
    }

    fn feeders(&self, stream: RelationId) -> Vec<RelationId> {
        self.feeds.range((stream, 0)..=(stream, RelationId::MAX)).map(|(_, insert)| *insert).collect()
    }

    fn size(&self, id: RelationId) -> Option<KnownSize> {
        self.sizes.get(&id).copied()
    }
}

fn assign<T: Clone>(map: &mut Arc<BTreeMap<String, T>>, name: &str, value: &Option<T>) {
    let map = Arc::make_mut(map);
    match value {
        Some(value) => map.insert(name.to_lowercase(), value.clone()),
        None => map.remove(&name.to_lowercase()),
    };
}

pub(crate) fn unknown_relation<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    Error::new(ErrorKind::UnknownRelation, format!("there is no stream or table called {name}")).suggest(name, known)
}
