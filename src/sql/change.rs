//! The net effect of DDL, with its plans. An engine installs it, and a state directory stores it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::catalog::Environment;
use super::{Catalog, Entry, Parsed, Query, Statement};
use crate::Result;
use crate::expr::Functions;
use crate::plan::{Definition, PhysicalPlan, Planner, RelationId};

/// What some statements did to a catalog. A whole catalog is the change from an empty one.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct CatalogChange {
    /// Each before the relations that it reads. A query's view goes with those, and is not listed.
    pub(crate) dropped: Vec<RelationId>,
    /// In order of id, and so each after the relations that it reads.
    pub(crate) created: Vec<Planned>,
    /// As it is afterwards.
    pub(super) environment: Environment,
    pub(super) applied: Vec<Applied>,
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
    digest: Digest,
    form: QueryForm,
}

#[derive(Clone, Serialize, Deserialize)]
enum QueryForm {
    Push { limit: Option<u64> },
    Pull(Query),
}

/// A statement that has taken effect, and that a script therefore does not run again.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Applied {
    pub(super) digest: Digest,
    /// For a session's statement, the name that it defined, in lower case. It is forgotten once that name is gone.
    pub(super) defines: Option<String>,
}

/// Stands for a statement's text, whatever its layout, its comments and the case of its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Digest([u8; 16]);

impl Digest {
    pub(crate) fn of(statement: &Parsed) -> Self {
        let hash = Sha256::digest(statement.canonical());
        Self(std::array::from_fn(|index| hash[index]))
    }
}

impl CatalogChange {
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
        self.environment = later.environment.clone();
        for applied in &later.applied {
            // A script may hold the same statement twice, and each is skipped once.
            if applied.defines.is_none() || !self.applied.contains(applied) {
                self.applied.push(applied.clone());
            }
        }
    }

    /// Like `absorb`, for a whole catalog. It also forgets the sessions' statements whose relations and types have gone.
    pub(crate) fn advance(&mut self, later: &Self) {
        let drops_any = !later.dropped.is_empty() || later.environment.types.len() < self.environment.types.len();
        self.absorb(later);
        if !drops_any {
            return;
        }
        let relations = self.created.iter().map(|planned| planned.entry.relation.name.to_lowercase());
        let names: BTreeSet<String> = relations.chain(self.environment.types.keys().cloned()).collect();
        self.applied.retain(|applied| applied.defines.as_ref().is_none_or(|name| names.contains(name)));
    }

    /// The catalog that a whole one stands for.
    pub(crate) fn to_catalog(&self, functions: Functions) -> Catalog {
        let mut catalog = Catalog::new(functions);
        self.apply_to(&mut catalog);
        catalog
    }

    /// The definitions and settings that have taken effect.
    pub(crate) fn applied(&self) -> impl Iterator<Item = Digest> {
        self.applied.iter().map(|applied| applied.digest)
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
                let force_multiset = entry.properties.text("STRATEGY").is_some();
                planner.view(bound, force_multiset, catalog, catalog.functions())?
            }
        };
        Ok(Self { entry, plan: Arc::new(plan), query: None })
    }

    pub(crate) fn id(&self) -> RelationId {
        self.entry.relation.id
    }

    /// The query whose view this is, as it was bound, with the digest of its text.
    pub(crate) fn query_statement(&self) -> Option<(Digest, Statement)> {
        let ScriptQuery { digest, form } = self.query.as_ref()?;
        let statement = match form {
            QueryForm::Push { limit } => Statement::Push { view: self.entry.clone(), limit: *limit },
            QueryForm::Pull(query) => Statement::Select(query.clone()),
        };
        Some((*digest, statement))
    }
}

impl ScriptQuery {
    /// The view that a statement needs to have installed, if it is a query that has one.
    pub(super) fn of(parsed: &Parsed, statement: &Statement) -> Option<(Arc<Entry>, Self)> {
        let (view, form) = match statement {
            Statement::Push { view, limit } => (view, QueryForm::Push { limit: *limit }),
            Statement::Select(query) => (query.history.as_ref()?, QueryForm::Pull(query.clone())),
            _ => return None,
        };
        Some((view.clone(), Self { digest: Digest::of(parsed), form }))
    }
}
