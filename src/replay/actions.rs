//! A script's statements other than definitions, and how many of them an earlier process has run.

use std::sync::Arc;

use crate::durable::Recovery;
use crate::plan::{RelationId, Reshape};
use crate::setting::{INPUT, OUTPUT};
use crate::sql::{Catalog, Entry, Parsed, Statement};
use crate::{Error, ErrorKind, Result};

/// The mark that says how many of the script's writes have run, and has a checksum of their text.
const BOOKMARK: &str = "script";

pub(super) struct Action {
    pub(super) parsed: Parsed,
    pub(super) statement: Statement,
    /// For one that may make a step, the mark for when the script has run as far as this.
    pub(super) bookmark: Option<(String, String)>,
    /// Whether a `ROLLBACK` undoes it.
    pub(super) is_undone: bool,
}

impl Action {
    /// Whether it may make a step.
    pub(super) fn is_write(&self) -> bool {
        self.bookmark.is_some()
    }

    /// Whether it needs the inputs to have been replayed.
    pub(super) fn is_read(&self) -> bool {
        match &self.statement {
            Statement::Select(_)
            | Statement::InsertQuery { .. }
            | Statement::Upsert { .. }
            | Statement::Returning { .. } => !self.statement.tables_read().is_empty(),
            Statement::Update { .. } | Statement::Delete { .. } | Statement::Assert { .. } => true,
            Statement::Explain { analyze, .. } => *analyze,
            _ => false,
        }
    }

    /// A query's view stands for what it reads, because it goes with that.
    pub(super) fn relations_used(&self) -> Vec<RelationId> {
        let mut used = self.statement.tables_read();
        used.extend(self.target().map(|target| target.relation.id));
        if let Statement::Assert { target, .. } | Statement::Push { view: target, .. } = &self.statement {
            used.push(target.relation.id);
        }
        used
    }

    /// Whether it asks about a relation, and not for its rows.
    pub(super) fn inspects(&self, name: &str) -> bool {
        matches!(self.parsed.command(), "DESCRIBE" | "EXPLAIN") && self.parsed.mentions(name)
    }

    /// The relation that it writes to.
    pub(super) fn target(&self) -> Option<&Entry> {
        self.statement.target().map(Arc::as_ref)
    }
}

/// The actions of a script while it is being bound.
#[derive(Default)]
pub(super) struct Actions {
    list: Vec<Action>,
    writes: usize,
    /// Of the text of all the writes so far: with their variables replaced, and as format 1 had it, without.
    checksums: [crc32fast::Hasher; 2],
    /// The stored bookmark, until the write that it stands for has come.
    awaited: Option<String>,
    done: usize,
    /// The first error of a statement before that. It is none if the statement has run already.
    excused: Option<Error>,
}

impl Actions {
    pub(super) fn new(recovery: Option<&Recovery>) -> Self {
        Self { awaited: recovery.and_then(|recovery| recovery.marks().get(BOOKMARK)).cloned(), ..Self::default() }
    }

    pub(super) fn add(
        &mut self,
        parsed: Parsed,
        bound: Result<Statement>,
        is_undone: bool,
        catalog: &Catalog,
    ) -> Result<()> {
        let is_write = parsed.writes_rows() || parsed.command() == "COMMIT";
        let statement = match bound {
            Ok(Statement::Define { dropped, created }) => {
                if let (Some(old), [new]) = (dropped.last(), created.as_slice()) {
                    self.follow_altered(old, new);
                }
                return Ok(());
            }
            Ok(Statement::Set(_)) => return Ok(()),
            Ok(Statement::CopyIn { .. } | Statement::CopyOut { .. }) => {
                let error = Error::new(ErrorKind::Unsupported, "COPY is for a server's clients");
                return Err(parsed.locate(error.with_hint(format!("in a script, use {INPUT} and {OUTPUT}"))));
            }
            Ok(Statement::Savepoint(..)) => {
                return Err(parsed.locate(Error::new(ErrorKind::Unsupported, "a script cannot have savepoints")));
            }
            Ok(Statement::Wait(_)) => {
                let error = Error::new(ErrorKind::Unsupported, "WAIT FOR is for the sessions of a running engine");
                return Err(
                    parsed.locate(error.with_hint("a script's queries see all that the database had at its start"))
                );
            }
            Ok(statement) => statement,
            // Its table may have been altered since.
            Err(error) if self.awaited.is_some() && (is_write || matches!(parsed.command(), "SELECT" | "ASSERT")) => {
                self.excused.get_or_insert(error);
                Statement::NO_CHANGE
            }
            Err(error) => return Err(error),
        };
        let bookmark = if is_write { Some((BOOKMARK.to_owned(), self.count_write(&parsed, catalog)?)) } else { None };
        self.list.push(Action { parsed, statement, bookmark, is_undone });
        Ok(())
    }

    /// With the number of them that have run. A script with no writes at all may open any state.
    pub(super) fn finish(self) -> Result<(Vec<Action>, usize)> {
        match (self.awaited, self.excused) {
            (Some(_), Some(error)) => Err(error),
            (Some(_), None) if self.writes > 0 => Err(Error::new(
                ErrorKind::State,
                "the script's writes are not those that have already run on this state",
            )
            .with_hint("put them back and add new ones after them, or start again with a new state directory")),
            _ => Ok((self.list, self.done)),
        }
    }

    /// Gives its bookmark.
    fn count_write(&mut self, parsed: &Parsed, catalog: &Catalog) -> Result<String> {
        self.writes += 1;
        let written = parsed.canonical();
        let expanded = if written.contains("${") { catalog.canonical(parsed)? } else { written.clone() };
        self.checksums[0].update(expanded.as_bytes());
        self.checksums[1].update(written.as_bytes());
        let marks = self.checksums.clone().map(|checksum| format!("{} {:08x}", self.writes, checksum.finalize()));
        if self.awaited.take_if(|awaited| marks.contains(awaited)).is_some() {
            self.done = self.list.len() + 1;
        }
        let [mark, _] = marks;
        Ok(mark)
    }

    /// Definitions come first, so the values for a source that is altered further down go to it as it is then.
    fn follow_altered(&mut self, old: &Entry, new: &Arc<Entry>) {
        let (old, relation) = (&old.relation, &new.relation);
        if !new.is_source() || relation.kind != old.kind || !relation.can_hold_rows_of(old) {
            return;
        }
        let reshape = Reshape::new(&old.columns[..=old.visible], relation, relation.visible + 1);
        for action in &mut self.list {
            if let Statement::Insert { target, rows } = &mut action.statement
                && target.relation.id == old.id
            {
                *target = new.clone();
                for row in rows {
                    *row = reshape.applied_to(row);
                }
            }
        }
    }
}
