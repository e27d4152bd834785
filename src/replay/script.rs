//! A whole script, bound before anything runs, and compared with what a state directory knows of it.

use std::sync::Arc;

use super::Replay;
use crate::engine::{Amendment, Recovery, query_view};
use crate::plan::RelationKind;
use crate::sql::{self, BindOptions, Catalog, Entry, Parsed, Properties, Statement};
use crate::value::same_name;
use crate::{Error, ErrorKind, Result};

/// The mark that says how many of the script's statements have run.
const BOOKMARK: &str = "script";

pub(super) struct Script {
    /// What is not installed yet.
    pub(super) amendment: Amendment,
    /// Every relation, and the view of every query, in order of declaration.
    pub(super) entries: Vec<Arc<Entry>>,
    /// The statements that are not definitions.
    pub(super) actions: Vec<Action>,
    /// How many of them an earlier process has run.
    pub(super) done: usize,
    /// Whether the workers will run views that are not among the entries, before they are dropped.
    pub(super) outlives_views: bool,
}

pub(super) struct Action {
    pub(super) parsed: Parsed,
    pub(super) statement: Statement,
    /// Of the text of all the actions so far.
    checksum: u32,
}

impl Script {
    pub(super) fn bind(replay: &Replay, recovery: Option<&Recovery>) -> Result<Self> {
        let origin = replay.origin.as_ref().map(|path| path.display().to_string());
        let catalog =
            recovery.map_or_else(|| Catalog::new(replay.engine.functions.clone()), |found| found.catalog.clone());
        let mut stored = Stored::new(recovery);
        let mut script = Self {
            amendment: Amendment::new(catalog),
            entries: Vec::new(),
            actions: Vec::new(),
            done: 0,
            outlives_views: false,
        };
        let infer = |name: &str, _: RelationKind, properties: &Properties| replay.infer(name, properties);
        let started = recovery.is_some_and(Recovery::has_records);
        let options = BindOptions { endless: replay.is_endless(), started, infer: Some(&infer), parameters: &[] };
        for parsed in sql::parse(&replay.script, origin.as_deref())? {
            let statement = match stored.take(&parsed) {
                Some(statement) => statement,
                None => stored.check_new(&parsed, script.amendment.bind(&parsed, options))?,
            };
            script.add(parsed, statement)?;
        }
        script.entries.extend(stored.unclaimed_views());
        script.entries.extend(script.amendment.catalog.entries().cloned());
        script.entries.sort_by_key(|entry| entry.relation.id);
        script.check_dropped()?;
        script.outlives_views = script.amendment.drops_any() || recovery.is_some_and(Recovery::has_dropped_views);
        script.done = script.count_done(recovery)?;
        Ok(script)
    }

    fn add(&mut self, parsed: Parsed, statement: Statement) -> Result<()> {
        self.entries.extend(query_view(&statement).cloned());
        match statement {
            Statement::Define { .. } | Statement::Set(_) => {}
            Statement::CopyIn { .. } | Statement::CopyOut { .. } => {
                let error = Error::new(ErrorKind::Unsupported, "COPY is for a server's clients");
                return Err(parsed.locate(error.with_hint("in a script, use --input and --output")));
            }
            statement => {
                let mut checksum =
                    crc32fast::Hasher::new_with_initial(self.actions.last().map_or(0, |last| last.checksum));
                if is_write(&statement) {
                    checksum.update(parsed.canonical().as_bytes());
                }
                self.actions.push(Action { parsed, statement, checksum: checksum.finalize() });
            }
        }
        Ok(())
    }

    /// Definitions come first, so a statement cannot use what a later one drops.
    fn check_dropped(&self) -> Result<()> {
        for Action { parsed, statement, .. } in &self.actions {
            let mut used = tables_read(statement);
            used.extend(query_view(statement).into_iter().flat_map(|view| view.reads.clone()));
            used.extend(target(statement).map(|entry| entry.relation.id));
            if used.into_iter().any(|id| self.entry(id).is_none()) {
                let error =
                    Error::new(ErrorKind::Invalid, "the statement uses a stream or table that the script drops");
                return Err(
                    parsed.locate(error.with_hint("every CREATE and DROP takes effect before any other statement"))
                );
            }
        }
        Ok(())
    }

    pub(super) fn entry(&self, id: u32) -> Option<&Arc<Entry>> {
        self.entries.binary_search_by_key(&id, |entry| entry.relation.id).ok().map(|index| &self.entries[index])
    }

    /// A relation or a push query.
    pub(super) fn find(&self, name: &str) -> Result<&Arc<Entry>> {
        let mut queries = self.push_queries().map(|(view, _)| view);
        self.amendment
            .catalog
            .find(name)
            .or_else(|error| queries.find(|view| same_name(&view.relation.name, name)).ok_or(error))
    }

    pub(super) fn push_queries(&self) -> impl Iterator<Item = (&Arc<Entry>, Option<u64>)> {
        self.actions.iter().filter_map(|action| match &action.statement {
            Statement::Push { view, limit } => Some((view, *limit)),
            _ => None,
        })
    }

    pub(super) fn has_writes_left(&self) -> bool {
        self.actions[self.done..].iter().any(|action| is_write(&action.statement))
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.entries.iter().filter(|entry| entry.is_source())
    }

    /// The mark for when the script has run as far as this write, the `writes`th.
    pub(super) fn bookmark(action: &Action, writes: usize) -> (String, String) {
        (BOOKMARK.to_owned(), format!("{writes} {:08x}", action.checksum))
    }

    fn count_done(&self, recovery: Option<&Recovery>) -> Result<usize> {
        let Some(mark) = recovery.and_then(|recovery| recovery.marks().get(BOOKMARK)) else { return Ok(0) };
        let mut writes =
            self.actions.iter().enumerate().filter(|(_, action)| is_write(&action.statement)).zip(1..).peekable();
        if writes.peek().is_none() {
            return Ok(0);
        }
        let last = writes.find(|((_, action), writes)| Self::bookmark(action, *writes).1 == *mark);
        last.map(|((index, _), _)| index + 1).ok_or_else(|| {
            Error::new(ErrorKind::State, "the script's writes are not those that have already run on this state")
                .with_hint("put them back and add new ones after them, or start again with a new state directory")
        })
    }
}

/// The definitions in a state directory, each of which stands for one statement with the same text.
struct Stored<'a> {
    statements: Vec<(String, &'a Statement)>,
    catalog: Option<&'a Catalog>,
}

impl<'a> Stored<'a> {
    fn new(recovery: Option<&'a Recovery>) -> Self {
        let statements = recovery.into_iter().flat_map(|recovery| &recovery.statements);
        let statements = statements.map(|(parsed, statement)| (parsed.canonical(), statement)).collect();
        Self { statements, catalog: recovery.map(|recovery| &recovery.catalog) }
    }

    fn take(&mut self, parsed: &Parsed) -> Option<Statement> {
        let text = (!self.statements.is_empty()).then(|| parsed.canonical())?;
        let index = self.statements.iter().position(|(stored, _)| *stored == text)?;
        Some(self.statements.remove(index).1.clone())
    }

    /// Refuses a statement that gives a stored name another meaning.
    fn check_new(&self, parsed: &Parsed, bound: Result<Statement>) -> Result<Statement> {
        let Some(catalog) = self.catalog.filter(|catalog| catalog.entries().next().is_some()) else { return bound };
        let is_stored = |entry: &Arc<Entry>| catalog.by_id(entry.relation.id).is_some();
        let redefines = match &bound {
            Ok(Statement::Define { dropped, created }) => !created.is_empty() && dropped.iter().any(is_stored),
            Ok(_) => false,
            Err(error) => error.kind() == ErrorKind::AlreadyExists,
        };
        if !redefines {
            return bound;
        }
        let error = Error::new(ErrorKind::State, "this definition has changed since the state directory was written");
        Err(parsed.locate(
            error.with_hint("put it back, add the new one under another name, or start with a new state directory"),
        ))
    }

    /// The queries that the script no longer has are still installed.
    fn unclaimed_views(&self) -> impl Iterator<Item = Arc<Entry>> {
        self.statements.iter().filter_map(|(_, statement)| query_view(statement).cloned())
    }
}

/// Whether it may make a step.
pub(super) fn is_write(statement: &Statement) -> bool {
    matches!(
        statement,
        Statement::Insert { .. }
            | Statement::InsertQuery { .. }
            | Statement::Update { .. }
            | Statement::Delete { .. }
            | Statement::Commit
    )
}

/// Whether it needs the inputs to have been replayed.
pub(super) fn is_read(statement: &Statement) -> bool {
    match statement {
        Statement::Select(_) | Statement::InsertQuery { .. } => !tables_read(statement).is_empty(),
        Statement::Update { .. } | Statement::Delete { .. } | Statement::Assert { .. } => true,
        Statement::Explain { analyze, .. } => *analyze,
        _ => false,
    }
}

pub(super) fn tables_read(statement: &Statement) -> Vec<u32> {
    match statement {
        Statement::Select(query) | Statement::InsertQuery { query, .. } => query.plan.relations_read(),
        Statement::Update { rows, .. } | Statement::Delete { rows, .. } => rows.relations_read(),
        _ => Vec::new(),
    }
}

fn target(statement: &Statement) -> Option<&Arc<Entry>> {
    match statement {
        Statement::Insert { target, .. }
        | Statement::InsertQuery { target, .. }
        | Statement::Update { target, .. }
        | Statement::Delete { target, .. }
        | Statement::Assert { target, .. } => Some(target),
        _ => None,
    }
}
