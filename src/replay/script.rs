//! A whole script, bound and planned before anything runs, and compared with what a state directory knows of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::actions::{Action, Actions};
use super::options::{Options, Trial};
use super::standing::standing_of;
use super::undeclared::Undeclared;
use crate::connect::file::infer_columns;
use crate::durable::Recovery;
use crate::engine::{Settings, Succession, Upstream, no_upstream};
use crate::plan::{KnownSize, Planner, RelationId, Strategies};
use crate::sql::{
    self, BindOptions, Catalog, CatalogChange, DdlBatch, Entry, Inferred, Lacking, Planned, Properties, ScriptBinder,
    Setting, Statement,
};
use crate::value::{Dialect, Field, same_name};
use crate::{Error, ErrorKind, Result, format};

pub(super) struct Script {
    /// As it is after the script.
    pub(super) catalog: Catalog,
    /// What it has `SET` by its end.
    pub(super) dialect: Option<Dialect>,
    /// What is not installed yet.
    pub(super) change: Option<CatalogChange>,
    /// What is stored, with that change.
    whole: CatalogChange,
    places: BTreeMap<String, usize>,
    /// The statements that are not definitions.
    pub(super) actions: Vec<Action>,
    /// How many of them an earlier process has run.
    pub(super) done: usize,
    /// Whether the workers will run views that are not among the relations, before they are dropped.
    pub(super) outlives_views: bool,
}

impl Script {
    /// With no state, for one who only asks about it.
    pub(super) fn bind_alone(options: &Options) -> Result<Self> {
        #[cfg(feature = "postgres")]
        if let Some(url) = &options.postgres {
            let database = crate::connect::postgres::Database::new(url, Default::default())?;
            return Self::bind(options, Some(&database), None);
        }
        Self::bind(options, None, None)
    }

    pub(super) fn bind(
        options: &Options,
        upstream: Option<&dyn Upstream>,
        recovery: Option<&Recovery>,
    ) -> Result<Self> {
        let mut whole = recovery.map(|recovery| recovery.catalog().clone()).unwrap_or_default();
        let origin = options.origin.as_ref().map(|path| path.display().to_string());
        let statements = sql::parse(&options.script, origin.as_deref())?;
        let Settings { functions, rebuilt, .. } = &options.engine;
        let mut binder = ScriptBinder::new(&statements, &whole, functions, rebuilt.clone())?;
        let infer = |name: &str, lacking: Lacking, properties: &Properties| match properties.postgres_table() {
            Some(table) => upstream.ok_or_else(no_upstream)?.infer(table, lacking).map(Some),
            None => Ok(infer(options, name, properties)?.map(Inferred::from)),
        };
        let mut binding = BindOptions { endless: options.is_endless(), infer: Some(&infer), ..BindOptions::default() };

        let mut actions = Actions::new(recovery);
        let undeclared = Undeclared::new(options, &statements);
        let implied_inputs = undeclared.declare_inputs(&mut binder)?;
        for (number, parsed) in statements.iter().enumerate() {
            binder.enter(number);
            undeclared.declare_files(&mut binder, parsed)?;
            let standing = standing_of(options, &statements, number, &binder, binding)?;
            let bound = binder.bind(number, parsed, BindOptions { standing, ..binding });
            if let Ok(Statement::Set(Setting::Dialect(dialect))) = bound {
                binding.dialect = dialect;
            }
            actions.add(parsed.clone(), bound, binder.is_undone(number), binder.catalog())?;
        }
        let (actions, done) = actions.finish()?;

        let places = binder.places();
        let batch = binder.finish();
        let planner = Planner { strategies: strategies(options, &batch), ..options.engine.planner(options.is_live) };
        let change = batch.plan(planner, &|source| size_of_file(options, source))?;
        if let Some(change) = &change {
            // The engine would refuse it too, but only once the state has been loaded and the outputs opened.
            let begun = recovery.map_or(&[][..], |recovery| &recovery.sequence().begun);
            Succession::of(change, &whole, &BTreeMap::new(), begun, Some(rebuilt))?;
            whole.absorb(change);
        }
        let drops_any = change.as_ref().is_some_and(|change| !change.dropped.is_empty());
        let mut script = Self {
            catalog: batch.catalog().clone(),
            dialect: binding.dialect,
            change,
            whole,
            done,
            places,
            actions,
            outlives_views: drops_any || recovery.is_some_and(Recovery::has_dropped_views),
        };
        script.check_dropped()?;
        for name in rebuilt {
            script.find(name)?;
        }
        for name in &implied_inputs {
            script.check_is_meant(name, options)?;
        }
        if let Some(Trial::View { name, .. }) = &options.trial {
            script.keep_only(script.find(name)?.relation.id);
        }
        Ok(script)
    }

    /// Every relation, and the view of every query, in order of declaration. The stored ones that the script no longer
    /// has are among them, since they still run.
    pub(super) fn relations(&self) -> &[Planned] {
        &self.whole.created
    }

    pub(super) fn entry(&self, id: RelationId) -> Option<&Entry> {
        self.whole.get(id).map(|planned| &*planned.entry)
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Entry> {
        self.relations().iter().map(|planned| &*planned.entry).filter(|entry| entry.is_source())
    }

    /// Where a relation stands among the script's, which an edit does not change. Others come after those.
    pub(super) fn place_of(&self, entry: &Entry) -> usize {
        self.places.get(&entry.relation.name.to_lowercase()).copied().unwrap_or(usize::MAX)
    }

    /// The source that has the records of this origin now.
    pub(super) fn source_of(&self, origin: RelationId) -> RelationId {
        self.sources().find(|source| source.relation.origin == origin).map_or(origin, |source| source.relation.id)
    }

    /// A relation or a push query.
    pub(super) fn find(&self, name: &str) -> Result<&Arc<Entry>> {
        let mut queries = self.push_queries().map(|(view, _)| view);
        self.catalog.find(name).or_else(|error| queries.find(|view| same_name(&view.relation.name, name)).ok_or(error))
    }

    /// Each with its `LIMIT`.
    pub(super) fn push_queries(&self) -> impl Iterator<Item = (&Arc<Entry>, Option<u64>)> {
        self.actions.iter().filter_map(|action| match &action.statement {
            Statement::Push { view, limit } => Some((view, *limit)),
            _ => None,
        })
    }

    pub(super) fn has_writes_left(&self) -> bool {
        self.actions[self.done..].iter().any(Action::is_write)
    }

    pub(super) fn has_actions_left(&self) -> bool {
        self.actions[self.done..].iter().any(|action| action.is_read() || action.is_write())
    }

    pub(super) fn has_assertions(&self) -> bool {
        self.actions.iter().any(|action| matches!(action.statement, Statement::Assert { .. }))
    }

    /// An input that nothing declares or uses is a misspelling, unless it is there for sessions to come.
    fn check_is_meant(&self, input: &str, options: &Options) -> Result<()> {
        let Some(id) = self.catalog.get(input).map(|entry| entry.relation.id) else { return Ok(()) };
        let is_used = self.relations().iter().any(|planned| planned.entry.reads.contains(&id))
            || self.actions.iter().any(|action| action.relations_used().contains(&id) || action.inspects(input))
            || options.targets.iter().any(|(name, _)| same_name(name, input));
        let declared =
            self.catalog.entries().filter(|entry| !entry.is_implied).map(|entry| entry.relation.name.as_str());
        let error = sql::unknown_relation(input, declared);
        if is_used || (options.is_live && error.hint().is_none()) { Ok(()) } else { Err(error) }
    }

    /// Leaves out all that neither this view nor a write needs.
    fn keep_only(&mut self, view: RelationId) {
        self.actions.retain(|action| match &action.statement {
            Statement::Push { view: own, .. } => own.relation.id == view,
            Statement::Select(_) | Statement::Assert { .. } | Statement::Explain { .. } => false,
            _ => true,
        });
        let mut needed: BTreeSet<RelationId> = self.actions.iter().flat_map(Action::relations_used).collect();
        needed.insert(view);
        // A query's view is in no catalog.
        let entries = needed.iter().filter_map(|&id| self.entry(id));
        let listed = entries.flat_map(|entry| entry.reads.iter().copied().chain([entry.relation.id]));
        needed.extend(self.catalog.upstream(listed.filter(|&id| self.catalog.by_id(id).is_some()).collect()));
        for change in self.change.iter_mut().chain([&mut self.whole]) {
            change.created.retain(|planned| needed.contains(&planned.id()));
        }
    }

    /// Definitions come first, so a statement cannot use what a later one drops.
    fn check_dropped(&mut self) -> Result<()> {
        for (index, action) in self.actions.iter_mut().enumerate() {
            let is_needed = index >= self.done || matches!(action.statement, Statement::Push { .. });
            if action.relations_used().into_iter().all(|id| self.whole.get(id).is_some()) {
                continue;
            }
            if !is_needed || (action.is_undone && action.is_write()) {
                action.statement = Statement::NO_CHANGE;
            } else {
                let error =
                    Error::new(ErrorKind::Invalid, "the statement uses a stream or table that the script drops");
                let error = error.with_hint("every CREATE and DROP takes effect before any other statement");
                return Err(action.parsed.locate(error));
            }
        }
        Ok(())
    }
}

fn strategies(options: &Options, batch: &DdlBatch) -> Strategies {
    match &options.trial {
        None => Strategies::AsDeclared,
        Some(Trial::View { name, is_multiset: true }) => {
            let view = batch.created().find(|entry| entry.relation.name == *name);
            view.map_or(Strategies::Cheapest, |view| Strategies::MultisetIn(view.relation.id))
        }
        Some(_) => Strategies::Cheapest,
    }
}

/// The columns of a source that declares none.
fn infer(options: &Options, source: &str, properties: &Properties) -> Result<Option<Vec<Field>>> {
    if let Some(file) = options.file_of(source, properties) {
        return infer_columns(&file, &format::Options::parse(properties.iter())?.of_source(source)).map(Some);
    }
    #[cfg(feature = "kafka")]
    if let Some(kafka) = &options.kafka {
        return super::kafka::infer(kafka, properties);
    }
    Ok(None)
}

fn size_of_file(options: &Options, source: &Entry) -> Option<KnownSize> {
    if !source.is_source() {
        return None;
    }
    let file = options.file_of(&source.relation.name, &source.properties)?;
    let is_final = !options.is_endless() && options.engine.state.is_none();
    Some(KnownSize { rows: file.estimated_rows(source.relation.visible)?, is_final })
}
