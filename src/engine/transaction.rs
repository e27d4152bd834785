//! Statements that become one step, or none.
//!
//! A transaction holds no lock. It notes what it reads and writes. If other steps have been taken by the time that it
//! commits, its statements are run on the tables as they then are, and it fails unless every one gives what it gave.

use std::borrow::Cow;
use std::sync::Arc;

use super::draft::Draft;
use super::overlay::check_unique;
use super::records::converted;
use super::write::Write;
use crate::expr::Ambient;
use crate::plan::{Relation, RelationId};
use crate::sequence::{Written, WrittenRow};
use crate::spill::Reservation;
use crate::sql::{Catalog, DdlBatch, Entry, Parsed, Query, Savepoint};
use crate::store::{Prepared, Rows, Snapshot};
use crate::value::{Dialect, Row, Value};
use crate::{Error, ErrorKind, Result};

/// Past this many reads no more are noted, and any other session's commit is taken for a conflict.
const MAX_READS: usize = 10_000;

#[derive(Default)]
pub(super) struct Transaction {
    pub(super) read_only: bool,
    pub(super) repeatable_read: bool,
    /// Nothing that it does depends on what others do: it is a script's, or one statement that only adds rows.
    pub(super) is_unchecked: bool,
    pub(super) is_aborted: bool,
    /// Only the end of its closure may end it.
    pub(super) is_scoped: bool,
    pub(super) definitions: Option<Definitions>,
    actions: Vec<Action>,
    reads: usize,
    /// The oldest commit that it has seen.
    first_commit: Option<u64>,
    /// The commit that it sees from its first write on, or from its first read if its reads are repeatable.
    pinned: Option<Snapshot>,
    /// That with so many of the actions, if a statement has needed it.
    draft: Option<(Draft, usize)>,
    savepoints: Vec<Saved>,
}

/// A transaction as it was at a savepoint.
struct Saved {
    name: String,
    actions: usize,
    definitions: Option<Definitions>,
}

/// The DDL of a transaction.
#[derive(Clone)]
pub(super) struct Definitions {
    pub(super) batch: DdlBatch,
    /// Each with its dialect and its first id, so that it can be bound again in the same way.
    pub(super) statements: Vec<(Parsed, Option<Dialect>, RelationId)>,
}

pub(super) enum Read {
    Prepared(Prepared, Vec<Value>),
    Bound(Box<Query>, Vec<Value>),
}

enum Action {
    Read {
        read: Read,
        ambient: Ambient,
        digest: u64,
    },
    /// A write that read has its statement too.
    Write {
        written: Written,
        statement: Option<(Write, Ambient)>,
    },
    Define {
        catalog: Catalog,
        created: Vec<Arc<Entry>>,
    },
}

impl Read {
    pub(super) fn tables(&self) -> Vec<RelationId> {
        match self {
            Self::Prepared(prepared, _) => prepared.reads().to_vec(),
            Self::Bound(query, _) => query.plan.relations_read(),
        }
    }

    pub(super) fn run(&self, tables: &Snapshot) -> Result<Rows> {
        match self {
            Self::Prepared(prepared, values) => tables.run(prepared, values),
            Self::Bound(query, values) => tables.select(query, values),
        }
    }
}

impl Transaction {
    pub(super) fn has_effects(&self) -> bool {
        self.actions.iter().any(|action| !matches!(action, Action::Read { .. }))
    }

    /// The catalog that its statements are bound to, if that is not the latest.
    pub(super) fn catalog(&self) -> Option<&Catalog> {
        self.definitions.as_ref().map(|own| own.batch.catalog()).or(self.pinned.as_ref().map(Snapshot::catalog))
    }

    pub(super) fn is_pinned(&self) -> bool {
        self.pinned.is_some()
    }

    pub(super) fn pin(&mut self, tables: Snapshot) {
        self.first_commit.get_or_insert(tables.commit());
        self.pinned = Some(tables);
    }

    /// The tables with all that it has done. `None` until it is pinned.
    pub(super) fn draft(&mut self) -> Option<&Draft> {
        let pinned = self.pinned.as_ref()?;
        let (draft, applied) = self.draft.get_or_insert_with(|| (Draft::new(pinned.clone()), 0));
        for action in &self.actions[*applied..] {
            action.apply_to(draft);
        }
        *applied = self.actions.len();
        Some(draft)
    }

    pub(super) fn read(&mut self, read: Read, tables: &Snapshot) -> Result<Rows> {
        if self.read_only || self.is_unchecked {
            return tables.check().and_then(|()| read.run(tables));
        }
        let ambient = tables.catalog().functions().ambient();
        let rows = read.run(&tables.under(ambient))?;
        if !read.tables().is_empty() {
            self.first_commit.get_or_insert(tables.commit());
            self.reads += 1;
            if self.reads <= MAX_READS {
                self.actions.push(Action::Read { read, ambient, digest: rows.digest()? });
            }
        }
        Ok(rows)
    }

    /// Adds rows that depend on no table.
    pub(super) fn add_rows(&mut self, written: Written) {
        self.actions.push(Action::Write { written, statement: None });
    }

    /// Gives the number of rows that it affects.
    pub(super) fn write(&mut self, write: Write, tables: &Snapshot, reservation: &mut Reservation) -> Result<u64> {
        let ambient = tables.catalog().functions().ambient();
        let (written, count) = write.evaluate(&tables.under(ambient), reservation)?;
        self.actions.push(Action::Write { written, statement: Some((write, ambient)) });
        Ok(count)
    }

    /// Has a duplicate fail the statement that writes it, and not only the commit.
    pub(super) fn check_last_write(&mut self) -> Result<()> {
        let written = match self.actions.last() {
            Some(Action::Write { written, .. }) if written.relation.has_unique() => written.clone(),
            _ => return Ok(()),
        };
        self.draft().map_or(Ok(()), |draft| check_unique(draft.tables(), &written))
    }

    pub(super) fn last_write(&self) -> Option<&Written> {
        if let Action::Write { written, .. } = self.actions.last()? { Some(written) } else { None }
    }

    /// Gives the number of savepoints that there are afterwards. Where several have the name, the latest is meant.
    pub(super) fn savepoint(&mut self, action: Savepoint, name: &str) -> Result<usize> {
        let missing = || Error::new(ErrorKind::Usage, format!("there is no savepoint called {name}"));
        let found = || self.savepoints.iter().rposition(|saved| saved.name == name).ok_or_else(missing);
        match action {
            Savepoint::Make => {
                let definitions = self.definitions.clone();
                self.savepoints.push(Saved { name: name.to_owned(), actions: self.actions.len(), definitions });
            }
            Savepoint::Release => self.savepoints.truncate(found()?),
            Savepoint::RollBackTo => self.roll_back_to(found()?),
        }
        Ok(self.savepoints.len())
    }

    fn roll_back_to(&mut self, savepoint: usize) {
        self.savepoints.truncate(savepoint + 1);
        let saved = &self.savepoints[savepoint];
        // What it had read before it changed anything more can still be checked, and may have been acted on.
        let reads =
            self.actions[saved.actions..].iter().take_while(|action| matches!(action, Action::Read { .. })).count();
        self.actions.truncate(saved.actions + reads);
        self.definitions.clone_from(&saved.definitions);
        self.draft.take_if(|(_, applied)| *applied > self.actions.len());
        self.is_aborted = false;
    }

    pub(super) fn note_defined(&mut self, catalog: Catalog, created: Vec<Arc<Entry>>) {
        self.actions.push(Action::Define { catalog, created });
    }

    /// What has to be looked at to validate it, if it has seen a commit before this one, or any that is unsettled.
    pub(super) fn tables_to_check(&self, settled_commit: Option<u64>) -> Option<Vec<RelationId>> {
        if self.is_unchecked || self.first_commit == settled_commit {
            return None;
        }
        let of_action = |action: &Action| match action {
            Action::Read { read, .. } => read.tables(),
            Action::Write { written, statement } => {
                let mut tables = statement.as_ref().and_then(|(write, _)| write.reads()).unwrap_or_default();
                if replaced_key(&written.relation).is_some() {
                    tables.push(written.relation.id);
                }
                tables
            }
            Action::Define { .. } => Vec::new(),
        };
        Some(self.actions.iter().flat_map(of_action).collect()).filter(|tables: &Vec<_>| !tables.is_empty())
    }

    /// Fails unless it would have done the same on the `current` tables.
    pub(super) fn validate(&self, current: Snapshot) -> Result<()> {
        let Some(pinned) = self.pinned.clone().filter(|_| self.reads <= MAX_READS) else {
            return Err(conflict("has read more than can be checked, and another session has committed since"));
        };
        let (mut then, mut now) = (Draft::new(pinned), Draft::new(current));
        for (number, action) in self.actions.iter().enumerate() {
            match action.is_repeatable(then.tables(), now.tables()) {
                Ok(true) => {}
                Err(error) if matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::Limit) => return Err(error),
                _ => return Err(conflict("read or changed rows that another session has changed since")),
            }
            if number + 1 < self.actions.len() {
                action.apply_to(&mut then);
                action.apply_to(&mut now);
            }
        }
        Ok(())
    }

    /// Its writes, for the sources as its own definitions leave them.
    pub(super) fn into_writes(self) -> Result<Vec<Written>> {
        let mut writes: Vec<Written> = Vec::new();
        for action in self.actions {
            match action {
                Action::Read { .. } => {}
                Action::Write { written, .. } => writes.push(written),
                Action::Define { catalog, .. } => {
                    let follow = |written: Written| match catalog.get(&written.relation.name) {
                        Some(same) if same.relation.id == written.relation.id => Some(Ok(written)),
                        Some(new)
                            if new.is_source()
                                && (new.relation.is_stream() || new.relation.can_hold_rows_of(&written.relation)) =>
                        {
                            Some(converted(written, new, &catalog))
                        }
                        Some(new) => {
                            let message = format!(
                                "the new definition of {} would lose the rows written to it",
                                new.relation.name
                            );
                            Some(Err(
                                Error::new(ErrorKind::Invalid, message).with_hint("to accept the loss, DROP it first")
                            ))
                        }
                        None => None,
                    };
                    writes = writes.into_iter().filter_map(follow).collect::<Result<_>>()?;
                }
            }
        }
        Ok(writes)
    }
}

impl Action {
    fn apply_to(&self, draft: &mut Draft) {
        match self {
            Self::Read { .. } => {}
            Self::Write { written, .. } => draft.write(written),
            Self::Define { catalog, created } => draft.define(catalog, created),
        }
    }

    fn is_repeatable(&self, then: &Snapshot, now: &Snapshot) -> Result<bool> {
        match self {
            Self::Read { read, ambient, digest } => Ok(read.run(&now.under(*ambient))?.digest()? == *digest),
            Self::Write { written, statement } => {
                if let Some((write, ambient)) = statement {
                    let (again, _) = write.evaluate(&now.under(*ambient), &mut Reservation::new(now.memory()))?;
                    let effect = |row: Cow<'_, WrittenRow>| (Row::from_values(&row.values), row.diff);
                    if !again.rows.iter().map(effect).eq(written.rows.iter().map(effect)) {
                        return Ok(false);
                    }
                }
                let table = &written.relation;
                let Some(key) = replaced_key(table) else { return Ok(true) };
                let mut keys =
                    written.rows.iter().map(|row| Row::from_values(key.iter().map(|&column| &row.values[column])));
                Ok(keys.all(|key| then.rows(table.id, key.clone()).eq(now.rows(table.id, key))))
            }
            Self::Define { .. } => Ok(true),
        }
    }
}

/// The key by which a write replaces rows. A stream's key replaces nothing.
fn replaced_key(source: &Relation) -> Option<&[usize]> {
    if source.is_stream() { None } else { source.key.as_deref() }
}

pub(super) fn conflict(what: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("could not serialize access: the transaction {what}"))
        .with_hint("nothing of it was kept: run it again")
}
