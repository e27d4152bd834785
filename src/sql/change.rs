//! The net effect of DDL, with its plans. An engine installs it, and a state directory stores it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::catalog::Environment;
use super::history::Digest;
use super::{Catalog, Entry, Query, Statement};
use crate::Result;
use crate::expr::Functions;
use crate::plan::{Definition, PhysicalPlan, Planner, RelationId, Strategies};

/// What some statements did to a catalog. A whole catalog is the change from an empty one.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct CatalogChange {
    /// Each before the relations that it reads. A query's view goes with those, and is not listed.
    pub(crate) dropped: Vec<RelationId>,
    /// In order of id, and so each after the relations that it reads.
    pub(crate) created: Vec<Planned>,
    /// As it is afterwards.
    pub(super) environment: Environment,
}

/// A relation, and how it is computed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Planned {
    pub(crate) entry: Arc<Entry>,
    pub(crate) plan: Arc<PhysicalPlan>,
    /// Set for the view of a script's query, which is in no catalog.
    pub(crate) query: Option<ScriptQuery>,
}

/// A query that has a view, kept so that a script that is run again goes on with that view.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ScriptQuery {
    pub(super) digest: Digest,
    form: QueryForm,
}

#[derive(Clone, Serialize, Deserialize)]
enum QueryForm {
    Push { limit: Option<u64> },
    Pull(Query),
}

impl CatalogChange {
    /// Installs these relations, which must be in order, and leaves the rest of a catalog as it is.
    pub(crate) fn creating(created: Vec<Planned>, catalog: &Catalog) -> Self {
        Self { dropped: Vec::new(), created, environment: catalog.environment.clone() }
    }

    /// Installs these relations anew, as they are. They must be in order, and include all that reads them.
    pub(crate) fn restarting(relations: Vec<Planned>, catalog: &Catalog) -> Self {
        let dropped = relations.iter().rev().map(Planned::id).collect();
        let successor = |planned: Planned| {
            let entry = Entry { replaces: Some(planned.id()), ..Entry::clone(&planned.entry) };
            Planned { entry: Arc::new(entry), ..planned }
        };
        Self { dropped, ..Self::creating(relations.into_iter().map(successor).collect(), catalog) }
    }

    /// Whether it changes more than types, variables and settings.
    pub(crate) fn has_relations(&self) -> bool {
        !self.dropped.is_empty() || !self.created.is_empty()
    }

    pub(crate) fn apply_to(&self, catalog: &mut Catalog) {
        for &id in &self.dropped {
            catalog.remove(id);
        }
        for planned in self.created.iter().filter(|planned| planned.query.is_none()) {
            catalog.insert(planned.entry.clone());
        }
        catalog.environment = self.environment.clone();
    }

    /// Becomes the net effect of itself and a later change. What came and went leaves no trace.
    pub(crate) fn absorb(&mut self, later: &Self) {
        if !later.dropped.is_empty() {
            let mut dropped: BTreeSet<RelationId> = later.dropped.iter().copied().collect();
            self.created.retain(|planned| planned.query.is_none() || !planned.entry.reads_any(&dropped));
            self.created.retain(|planned| !dropped.remove(&planned.id()));
            self.dropped.extend(later.dropped.iter().filter(|id| dropped.contains(id)));
        }
        self.created.extend_from_slice(&later.created);
        // A transaction takes its ids before it commits.
        self.created.sort_by_key(Planned::id);
        self.environment = later.environment.clone();
    }

    /// The catalog that a whole one stands for.
    pub(crate) fn to_catalog(&self, functions: Functions) -> Catalog {
        let mut catalog = Catalog::new(functions);
        self.apply_to(&mut catalog);
        catalog
    }

    /// The same with the views of a script's queries, which readers get too, since plans on streams name them.
    pub(crate) fn readers_catalog(&self, functions: Functions) -> Catalog {
        let mut catalog = self.to_catalog(functions);
        for planned in self.created.iter().filter(|planned| planned.query.is_some()) {
            catalog.insert(planned.entry.clone());
        }
        catalog
    }

    pub(crate) fn get(&self, id: RelationId) -> Option<&Planned> {
        let index = self.created.binary_search_by_key(&id, Planned::id).ok()?;
        Some(&self.created[index])
    }
}

impl Planned {
    /// Plans a relation against a catalog that has all that it reads. A source keeps every column.
    pub(crate) fn new(entry: Arc<Entry>, catalog: &Catalog, planner: Planner) -> Result<Self> {
        let relation = &entry.relation;
        let plan = match &relation.definition {
            Definition::Source { .. } => planner.source(relation, (0..relation.columns.len()).collect()),
            Definition::View(bound) => {
                let force_multiset = match planner.strategies {
                    Strategies::AsDeclared => entry.properties.text("STRATEGY").is_some(),
                    Strategies::Cheapest => false,
                    Strategies::MultisetIn(view) => view == relation.id,
                };
                planner.view(bound, force_multiset, catalog, catalog.functions())?
            }
        };
        Ok(Self { entry, plan: Arc::new(plan), query: None })
    }

    pub(crate) fn id(&self) -> RelationId {
        self.entry.relation.id
    }

    /// The query whose view this is, as it was bound.
    pub(super) fn query_statement(&self) -> Option<Statement> {
        Some(match &self.query.as_ref()?.form {
            QueryForm::Push { limit } => Statement::Push { view: self.entry.clone(), limit: *limit },
            QueryForm::Pull(query) => Statement::Select(query.clone()),
        })
    }
}

impl ScriptQuery {
    /// The view that a statement needs to have installed, if it is a query that has one.
    pub(super) fn of(statement: &Statement, digest: impl FnOnce() -> Digest) -> Option<(Arc<Entry>, Self)> {
        let (view, form) = match statement {
            Statement::Push { view, limit } => (view, QueryForm::Push { limit: *limit }),
            Statement::Select(query) => (query.history.as_ref()?, QueryForm::Pull(query.clone())),
            _ => return None,
        };
        Some((view.clone(), Self { digest: digest(), form }))
    }
}
