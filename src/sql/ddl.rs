//! Statements that change the catalog, gathered so that they are planned and installed together.

use std::sync::Arc;

use super::change::{Applied, ScriptQuery};
use super::{BindOptions, Bound, Catalog, CatalogChange, Digest, Entry, Parsed, Planned, Setting, Statement, bind};
use crate::plan::{Planner, RelationId};
use crate::{Error, ErrorKind, Result};

/// Where statements come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Issuer {
    /// A script, which may be run again on the same state.
    Script,
    Session,
}

pub(crate) struct DdlBatch {
    issuer: Issuer,
    /// As it is after the statements so far.
    catalog: Catalog,
    dropped: Vec<RelationId>,
    created: Vec<(Arc<Entry>, Option<ScriptQuery>)>,
    applied: Vec<Applied>,
    has_effect: bool,
}

impl DdlBatch {
    pub(crate) fn new(catalog: Catalog, issuer: Issuer) -> Self {
        Self { issuer, catalog, dropped: Vec::new(), created: Vec::new(), applied: Vec::new(), has_effect: false }
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Binds a statement of any kind, and takes in whatever it defines.
    pub(crate) fn bind(&mut self, parsed: &Parsed, options: BindOptions<'_>) -> Result<Statement> {
        let Bound { statement, parameters } = bind(parsed, &self.catalog, options)?;
        if !parameters.is_empty() {
            let error = Error::new(ErrorKind::Invalid, "a script has no values for parameters such as $1");
            return Err(parsed.locate(error));
        }

        match &statement {
            Statement::Define { dropped, created } if dropped.is_empty() && created.is_empty() => return Ok(statement),
            Statement::Define { dropped, created } => {
                for entry in dropped {
                    self.drop(entry.relation.id);
                }
                self.created.extend(created.iter().map(|entry| (entry.clone(), None)));
                self.note_applied(
                    parsed,
                    created.iter().find(|entry| !entry.is_part).map(|entry| entry.relation.name.as_str()),
                );
            }
            Statement::Set(Setting::Nothing | Setting::Dialect(_)) => return Ok(statement),
            Statement::Set(Setting::Type(name, Some(_))) => self.note_applied(parsed, Some(name)),
            Statement::Set(_) => self.note_applied(parsed, None),
            other => match ScriptQuery::of(parsed, other) {
                Some((view, query)) => self.created.push((view, Some(query))),
                None => return Ok(statement),
            },
        }
        self.catalog.apply(&statement);
        self.has_effect = true;
        Ok(statement)
    }

    /// Plans what was created, against the catalog as it is at the end. `None` if no statement changed anything.
    pub(crate) fn plan(&self, planner: Planner) -> Result<Option<CatalogChange>> {
        if !self.has_effect {
            return Ok(None);
        }
        let mut created = Vec::with_capacity(self.created.len());
        for (entry, query) in &self.created {
            created.push(Planned { query: query.clone(), ..Planned::new(entry.clone(), &self.catalog, planner)? });
        }
        let environment = self.catalog.environment.clone();
        Ok(Some(CatalogChange { dropped: self.dropped.clone(), created, environment, applied: self.applied.clone() }))
    }

    fn drop(&mut self, id: RelationId) {
        self.created.retain(|(entry, query)| query.is_none() || !entry.reads.contains(&id));
        match self.created.iter().position(|(entry, _)| entry.relation.id == id) {
            Some(index) => _ = self.created.remove(index),
            None => self.dropped.push(id),
        }
    }

    /// A session's definition is remembered too, because its author may add it to the script afterwards.
    fn note_applied(&mut self, parsed: &Parsed, defined: Option<&str>) {
        let defines = match (self.issuer, defined) {
            (Issuer::Script, _) => None,
            (Issuer::Session, Some(name)) => Some(name.to_lowercase()),
            (Issuer::Session, None) => return,
        };
        self.applied.push(Applied { digest: Digest::of(parsed), defines });
    }
}
