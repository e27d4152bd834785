//! A whole script, bound and planned before anything runs, and compared with what a state directory knows of it.

use std::collections::HashMap;
use std::sync::Arc;

use super::options::Options;
use crate::connect::file::infer_columns;
use crate::durable::Recovery;
use crate::plan::{RelationId, RelationKind};
use crate::sql::{
    self, BindOptions, Catalog, CatalogChange, DdlBatch, Digest, Entry, Issuer, Parsed, Planned, Properties, Setting,
    Statement,
};
use crate::value::{Dialect, Field, same_name};
use crate::{Error, ErrorKind, Result, format};

/// The mark that says how many of the script's writes have run.
const BOOKMARK: &str = "script";

pub(super) struct Script {
    /// As it is after the script.
    pub(super) catalog: Catalog,
    /// What it has `SET` by its end.
    pub(super) dialect: Option<Dialect>,
    /// What is not installed yet.
    pub(super) change: Option<CatalogChange>,
    /// What is stored, with that change.
    whole: CatalogChange,
    /// The statements that are not definitions.
    pub(super) actions: Vec<Action>,
    /// How many of them an earlier process has run.
    pub(super) done: usize,
    /// Whether the workers will run views that are not among the relations, before they are dropped.
    pub(super) outlives_views: bool,
}

pub(super) struct Action {
    pub(super) parsed: Parsed,
    pub(super) statement: Statement,
    /// For one that may make a step, the mark for when the script has run as far as this.
    pub(super) bookmark: Option<(String, String)>,
}

impl Script {
    pub(super) fn bind(options: &Options, recovery: Option<&Recovery>) -> Result<Self> {
        let mut whole = recovery.map(|recovery| recovery.catalog().clone()).unwrap_or_default();
        let mut stored = StoredStatements::of(&whole);
        let mut batch = DdlBatch::new(whole.to_catalog(options.engine.functions.clone()), Issuer::Script);
        let infer = |name: &str, _: RelationKind, properties: &Properties| infer(options, name, properties);
        let started = recovery.is_some_and(|recovery| recovery.sequence().records > 0);
        let mut binding =
            BindOptions { endless: options.is_endless(), started, infer: Some(&infer), ..BindOptions::default() };

        let origin = options.origin.as_ref().map(|path| path.display().to_string());
        let mut actions = Actions::default();
        for parsed in sql::parse(&options.script, origin.as_deref())? {
            let statement = match stored.take(&parsed) {
                Some(Stored::Definition) => continue,
                Some(Stored::Query(statement)) => *statement,
                None => refuse_redefinition(&whole, &parsed, batch.bind(&parsed, binding))?,
            };
            if let Statement::Set(Setting::Dialect(dialect)) = statement {
                binding.dialect = dialect;
            }
            actions.add(parsed, statement)?;
        }

        let change = batch.plan(options.engine.planner())?;
        if let Some(change) = &change {
            whole.absorb(change);
        }
        let drops_any = change.as_ref().is_some_and(|change| !change.dropped.is_empty());
        let script = Self {
            catalog: batch.catalog().clone(),
            dialect: binding.dialect,
            change,
            whole,
            done: actions.count_done(recovery)?,
            actions: actions.list,
            outlives_views: drops_any || recovery.is_some_and(Recovery::has_dropped_views),
        };
        script.check_dropped()?;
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

    pub(super) fn has_assertions(&self) -> bool {
        self.actions.iter().any(|action| matches!(action.statement, Statement::Assert { .. }))
    }

    /// Definitions come first, so a statement cannot use what a later one drops.
    fn check_dropped(&self) -> Result<()> {
        for action in &self.actions {
            if action.relations_used().into_iter().any(|id| self.entry(id).is_none()) {
                let error =
                    Error::new(ErrorKind::Invalid, "the statement uses a stream or table that the script drops");
                let error = error.with_hint("every CREATE and DROP takes effect before any other statement");
                return Err(action.parsed.locate(error));
            }
        }
        Ok(())
    }
}

impl Action {
    /// Whether it may make a step.
    pub(super) fn is_write(&self) -> bool {
        self.bookmark.is_some()
    }

    /// Whether it needs the inputs to have been replayed.
    pub(super) fn is_read(&self) -> bool {
        match &self.statement {
            Statement::Select(_) | Statement::InsertQuery { .. } => !self.tables_read().is_empty(),
            Statement::Update { .. } | Statement::Delete { .. } | Statement::Assert { .. } => true,
            Statement::Explain { analyze, .. } => *analyze,
            _ => false,
        }
    }

    pub(super) fn tables_read(&self) -> Vec<RelationId> {
        match &self.statement {
            Statement::Select(query) | Statement::InsertQuery { query, .. } => query.plan.relations_read(),
            Statement::Update { rows, .. } | Statement::Delete { rows, .. } => rows.relations_read(),
            _ => Vec::new(),
        }
    }

    /// A query's view stands for what it reads, because it goes with that.
    fn relations_used(&self) -> Vec<RelationId> {
        let mut used = self.tables_read();
        match &self.statement {
            Statement::Insert { target, .. }
            | Statement::InsertQuery { target, .. }
            | Statement::Update { target, .. }
            | Statement::Delete { target, .. }
            | Statement::Assert { target, .. }
            | Statement::Push { view: target, .. } => used.push(target.relation.id),
            _ => {}
        }
        used
    }
}

/// The actions of a script while it is being bound.
#[derive(Default)]
struct Actions {
    list: Vec<Action>,
    writes: usize,
    /// Of the text of all the writes so far.
    checksum: crc32fast::Hasher,
}

impl Actions {
    fn add(&mut self, parsed: Parsed, statement: Statement) -> Result<()> {
        let bookmark = match statement {
            Statement::Define { .. } | Statement::Set(_) => return Ok(()),
            Statement::CopyIn { .. } | Statement::CopyOut { .. } => {
                let error = Error::new(ErrorKind::Unsupported, "COPY is for a server's clients");
                return Err(parsed.locate(error.with_hint("in a script, use --input and --output")));
            }
            Statement::Insert { .. }
            | Statement::InsertQuery { .. }
            | Statement::Update { .. }
            | Statement::Delete { .. }
            | Statement::Commit => {
                self.writes += 1;
                self.checksum.update(parsed.canonical().as_bytes());
                Some((BOOKMARK.to_owned(), format!("{} {:08x}", self.writes, self.checksum.clone().finalize())))
            }
            _ => None,
        };
        self.list.push(Action { parsed, statement, bookmark });
        Ok(())
    }

    /// How many of them an earlier process has run. A script with no writes at all may open any state.
    fn count_done(&self, recovery: Option<&Recovery>) -> Result<usize> {
        let Some(mark) = recovery.and_then(|recovery| recovery.marks().get(BOOKMARK)) else { return Ok(0) };
        if self.writes == 0 {
            return Ok(0);
        }
        let is_last_done = |action: &Action| action.bookmark.as_ref().is_some_and(|(_, own)| own == mark);
        match self.list.iter().position(is_last_done) {
            Some(index) => Ok(index + 1),
            None => Err(Error::new(
                ErrorKind::State,
                "the script's writes are not those that have already run on this state",
            )
            .with_hint("put them back and add new ones after them, or start again with a new state directory")),
        }
    }
}

/// The statements that have taken effect in a state directory. Each stands for one of the script with the same text.
struct StoredStatements(HashMap<Digest, Vec<Stored>>);

enum Stored {
    Definition,
    /// As it was bound, so that it goes on with its view.
    Query(Box<Statement>),
}

impl StoredStatements {
    fn of(catalog: &CatalogChange) -> Self {
        let mut statements: HashMap<Digest, Vec<Stored>> = HashMap::new();
        for digest in catalog.applied() {
            statements.entry(digest).or_default().push(Stored::Definition);
        }
        // They are taken from the back.
        for (digest, statement) in catalog.created.iter().rev().filter_map(Planned::query_statement) {
            statements.entry(digest).or_default().push(Stored::Query(Box::new(statement)));
        }
        Self(statements)
    }

    fn take(&mut self, parsed: &Parsed) -> Option<Stored> {
        if self.0.is_empty() {
            return None;
        }
        self.0.get_mut(&Digest::of(parsed))?.pop()
    }
}

/// Refuses a statement that gives a stored name another meaning.
fn refuse_redefinition(stored: &CatalogChange, parsed: &Parsed, bound: Result<Statement>) -> Result<Statement> {
    let is_stored = |entry: &Arc<Entry>| stored.get(entry.relation.id).is_some();
    let redefines = match &bound {
        Ok(Statement::Define { dropped, created }) => !created.is_empty() && dropped.iter().any(is_stored),
        Ok(_) => false,
        Err(error) => error.kind() == ErrorKind::AlreadyExists && !stored.created.is_empty(),
    };
    if !redefines {
        return bound;
    }
    let error = Error::new(ErrorKind::State, "this definition has changed since the state directory was written");
    let hint = "put it back, add the new one under another name, or start with a new state directory";
    Err(parsed.locate(error.with_hint(hint)))
}

/// The columns of a source that declares none.
fn infer(options: &Options, source: &str, properties: &Properties) -> Result<Option<Vec<Field>>> {
    if let Some(file) = options.file_of(source, properties) {
        return infer_columns(&file, &format::Options::parse(properties.iter())?).map(Some);
    }
    #[cfg(feature = "kafka")]
    if let Some(kafka) = &options.kafka {
        return super::kafka::infer(kafka, properties);
    }
    Ok(None)
}
