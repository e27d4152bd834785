//! Statements that change the catalog, gathered so that they are planned and installed together.

use std::sync::Arc;

use super::bind::bind_again;
use super::catalog::Environment;
use super::change::ScriptQuery;
use super::history::{Act, Digest, History, Issuer, StandingInsert};
use super::predecessors::Predecessors;
use super::syntax::Expanded;
use super::{BindOptions, Bound, Catalog, CatalogChange, Entry, Parsed, Planned, Statement, bind};
use crate::plan::{KnownSize, Planner, RelationId};
use crate::value::same_name;
use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(crate) struct DdlBatch {
    issuer: Issuer,
    /// As it is after the statements so far.
    pub(super) catalog: Catalog,
    pub(super) predecessors: Predecessors,
    first_environment: Environment,
    dropped: Vec<RelationId>,
    created: Vec<(Arc<Entry>, Option<ScriptQuery>)>,
    /// Views that do not fit what has replaced a relation that they read, and why. A script may yet define them anew.
    stranded: Vec<(Arc<Entry>, Option<Error>)>,
}

impl DdlBatch {
    pub(crate) fn new(catalog: Catalog, issuer: Issuer) -> Self {
        // In format 1 a replaced relation started afresh.
        let installed = if issuer == Issuer::Format1 { Catalog::default() } else { catalog.clone() };
        Self {
            issuer,
            predecessors: Predecessors { catalog: installed, rebuilt: None },
            first_environment: catalog.environment.clone(),
            catalog,
            dropped: Vec::new(),
            created: Vec::new(),
            stranded: Vec::new(),
        }
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(crate) fn skip_ids_before(&mut self, id: RelationId) {
        self.catalog.skip_ids_before(id);
        self.first_environment.next_id = self.first_environment.next_id.max(id);
    }

    /// Gives the next statement the ids that it had in another batch.
    pub(crate) fn reuse_ids_from(&mut self, id: RelationId) {
        self.catalog.environment.next_id = id;
    }

    pub(crate) fn dropped(&self) -> &[RelationId] {
        &self.dropped
    }

    pub(crate) fn created(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.created.iter().map(|(entry, _)| entry)
    }

    /// Binds a statement of any kind, and takes in whatever it defines. After an error the batch is of no more use.
    pub(crate) fn bind(&mut self, parsed: &Parsed, options: BindOptions<'_>) -> Result<Statement> {
        let statement = self.peek(parsed, options)?;
        let expanded = self.catalog.expand(parsed)?;
        self.apply(&statement);
        self.created.extend(
            ScriptQuery::of(&statement, || Digest::of_query(&expanded, options.standing))
                .map(|(view, query)| (view, Some(query))),
        );

        if matches!(statement, Statement::Define { .. } | Statement::Set(_)) {
            self.bind_stranded(parsed, options);
        }
        if self.issuer != Issuer::Script {
            self.check_none_stranded()?;
            self.note(&expanded, &statement);
        }
        Ok(statement)
    }

    /// What a statement would do.
    pub(super) fn peek(&self, parsed: &Parsed, options: BindOptions<'_>) -> Result<Statement> {
        let options = BindOptions { predecessors: Some(&self.predecessors), ..options };
        let Bound { statement, parameters, .. } = bind(parsed, &self.catalog, options)?;
        if !parameters.is_empty() {
            let error = Error::new(ErrorKind::Invalid, "a script has no values for parameters such as $1");
            return Err(parsed.locate(error));
        }
        Ok(statement)
    }

    /// Plans what was created, against the catalog as it is at the end. `None` if no statement changed anything.
    pub(crate) fn plan(
        &self,
        planner: Planner,
        size: &dyn Fn(&Entry) -> Option<KnownSize>,
    ) -> Result<Option<CatalogChange>> {
        self.check_none_stranded()?;
        let catalog = self.catalog.sized_for(self.created(), size);
        let mut created = Vec::with_capacity(self.created.len());
        for (entry, query) in &self.created {
            created.push(Planned { query: query.clone(), ..Planned::new(entry.clone(), &catalog, planner)? });
        }
        let environment = self.catalog.environment.clone();
        let change = CatalogChange { dropped: self.dropped.clone(), created, environment };
        Ok((change.has_relations() || change.environment != self.first_environment).then_some(change))
    }

    pub(super) fn history(&mut self) -> &mut History {
        Arc::make_mut(&mut self.catalog.environment.history)
    }

    /// Lets a stranded view go, and says whether there was one of this name.
    pub(super) fn abandon(&mut self, name: &str) -> bool {
        self.stranded.extract_if(.., |(view, _)| same_name(&view.relation.name, name)).count() > 0
    }

    pub(super) fn apply(&mut self, statement: &Statement) {
        self.catalog.apply(statement);
        let Statement::Define { dropped, created } = statement else { return };
        for entry in dropped {
            self.remove(entry.relation.id);
            if !created.is_empty() && !entry.is_part {
                self.stranded.push((entry.clone(), None));
            } else if created.is_empty()
                && let Some(installed) = self.predecessors.catalog.get(&entry.relation.name)
            {
                self.predecessors.catalog.remove(installed.relation.id);
            }
        }
        self.stranded.sort_by_key(|(view, _)| view.relation.id);
        for entry in created {
            self.abandon(&entry.relation.name);
            self.created.push((entry.clone(), None));
        }
    }

    fn remove(&mut self, id: RelationId) {
        self.created.retain(|(entry, query)| query.is_none() || !entry.reads.contains(&id));
        match self.created.iter().position(|(entry, _)| entry.relation.id == id) {
            Some(index) => _ = self.created.remove(index),
            None => self.dropped.push(id),
        }
    }

    /// Binds the stranded views again from their own statements, each after all that it reads.
    fn bind_stranded(&mut self, cause: &Parsed, options: BindOptions<'_>) {
        for (view, earlier) in std::mem::take(&mut self.stranded) {
            let options = if self.issuer == Issuer::Format1 { options } else { view.bind_options() };
            match bind_again(&view, &self.catalog, BindOptions { predecessors: Some(&self.predecessors), ..options }) {
                Ok(statement) => self.apply(&statement),
                Err(error) => self.stranded.push((view, earlier.or(Some(cause.locate(error))))),
            }
        }
    }

    fn check_none_stranded(&self) -> Result<()> {
        self.stranded.iter().find_map(|(_, error)| error.clone()).map_or(Ok(()), Err)
    }

    fn note(&mut self, expanded: &Expanded, statement: &Statement) {
        let issuer = self.issuer;
        if statement.is_no_change() {
            return;
        }
        for (subject, act) in Act::all_of(expanded) {
            self.history().note(subject, act, issuer);
        }
        if issuer == Issuer::Format1
            && let Some(insert) = statement.standing_insert()
        {
            let name = insert.relation.name.clone();
            self.history().inserts.push(StandingInsert { digest: Digest::of(expanded), name, issuer });
        }
    }
}
