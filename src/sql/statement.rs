//! Statements with their names resolved and their types checked.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::index::PlainIndex;
use super::predecessors::Predecessors;
use super::{Catalog, Client, Entry, Properties};
use crate::expr::Expr;
use crate::plan::{Plan, RelationId};
use crate::value::{DataType, Dialect, Field, SortOrder, Value};

/// What a statement asks of the engine. Once it has succeeded, `Catalog::apply` records its effect.
#[derive(Clone)]
pub(crate) enum Statement {
    /// `CREATE`, `ALTER`, `DROP`, or a standing `INSERT INTO … SELECT`. Remove the dropped, then install the created,
    /// each in order. Both are empty where `IF [NOT] EXISTS` leaves nothing to do.
    Define {
        dropped: Vec<Arc<Entry>>,
        created: Vec<Arc<Entry>>,
    },
    /// Changes only the catalog.
    Set(Setting),
    /// `INSERT … VALUES`. Each row has constants for the visible columns, then for `ROWTIME`, which is NULL if it is
    /// not given. All but parameters and clock or random functions are literals.
    Insert {
        target: Arc<Entry>,
        rows: Vec<Vec<Expr>>,
    },
    /// `INSERT … SELECT` from tables, which runs once. Its rows are laid out like those of `Insert`.
    InsertQuery {
        target: Arc<Entry>,
        query: Query,
    },
    /// The plan gives the visible columns of each row that matches, and then their new values.
    Update {
        target: Arc<Entry>,
        rows: Plan,
    },
    /// The plan gives the visible columns of each row that matches.
    Delete {
        target: Arc<Entry>,
        rows: Plan,
    },
    /// `ON CONFLICT`, around an `Insert` or an `InsertQuery`.
    Upsert {
        insert: Box<Statement>,
        conflict: Arc<OnConflict>,
    },
    /// `RETURNING`, around any of those.
    Returning {
        write: Box<Statement>,
        returning: Returning,
    },
    Savepoint(Savepoint, String),
    Begin {
        read_only: bool,
        /// Whether all its reads are of one commit.
        repeatable_read: bool,
    },
    Commit,
    Rollback,
    /// `WAIT FOR`, with the constant that gives the position in the followed database's log, if there is one.
    Wait(Option<Expr>),
    /// A pull query. `SHOW` and `DESCRIBE` are pull queries over constants.
    Select(Query),
    /// A push query, as a view named `query_N`. It ends after `limit` changes.
    Push {
        view: Arc<Entry>,
        limit: Option<u64>,
    },
    /// The views to explain. A query's own view has not been installed, and is never `analyze`d.
    Explain {
        views: Vec<Arc<Entry>>,
        /// As the views know it, which for a `CREATE` is as it would be afterwards.
        catalog: Catalog,
        analyze: bool,
    },
    /// `ASSERT VALUES`: the relation's next change has these values, in columns that count a stream's `ROWTIME`.
    /// With `tombstone`, it deletes the key that has them.
    Assert {
        target: Arc<Entry>,
        values: Vec<(usize, Value)>,
        tombstone: bool,
    },
    /// `COPY … FROM STDIN`, into these visible columns.
    #[cfg_attr(not(feature = "server"), expect(dead_code))]
    CopyIn {
        target: Arc<Entry>,
        columns: Vec<usize>,
        options: CopyOptions,
    },
    /// `COPY … TO STDOUT` of a `Select` or a `Push`.
    #[cfg_attr(not(feature = "server"), expect(dead_code))]
    CopyOut {
        query: Box<Statement>,
        options: CopyOptions,
    },
}

impl Statement {
    /// A definition that leaves all as it is.
    pub(crate) const NO_CHANGE: Self = Self::Define { dropped: Vec::new(), created: Vec::new() };

    pub(crate) fn tables_read(&self) -> Vec<RelationId> {
        match self {
            Self::Select(query) | Self::InsertQuery { query, .. } => query.plan.relations_read(),
            Self::Update { rows, .. } | Self::Delete { rows, .. } => rows.relations_read(),
            Self::CopyOut { query: inner, .. } | Self::Returning { write: inner, .. } => inner.tables_read(),
            Self::Upsert { insert, .. } => {
                insert.tables_read().into_iter().chain(insert.target().map(|target| target.relation.id)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The source whose rows it writes.
    pub(crate) fn target(&self) -> Option<&Arc<Entry>> {
        match self {
            Self::Insert { target, .. }
            | Self::InsertQuery { target, .. }
            | Self::Update { target, .. }
            | Self::Delete { target, .. } => Some(target),
            Self::Upsert { insert: inner, .. } | Self::Returning { write: inner, .. } => inner.target(),
            _ => None,
        }
    }

    /// Whether it changes rows, definitions, or what all sessions share.
    pub(crate) fn is_write(&self) -> bool {
        match self {
            Self::Set(Setting::Nothing | Setting::Dialect(_)) => false,
            Self::Define { .. } | Self::Set(_) | Self::CopyIn { .. } => true,
            _ => self.target().is_some(),
        }
    }

    /// Whether it looks at what the workers run, which has nothing of an open transaction.
    #[cfg(feature = "server")]
    pub(crate) fn is_of_workers(&self) -> bool {
        match self {
            Self::Push { .. } | Self::Explain { analyze: true, .. } => true,
            Self::CopyOut { query, .. } => query.is_of_workers(),
            _ => false,
        }
    }

    pub(super) fn is_no_change(&self) -> bool {
        matches!(self, Self::Define { dropped, created } if dropped.is_empty() && created.is_empty())
    }

    pub(super) fn standing_insert(&self) -> Option<&Arc<Entry>> {
        let Self::Define { created, .. } = self else { return None };
        created.first().filter(|entry| entry.feeds.is_some())
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Setting {
    /// `CREATE TYPE`, or `DROP TYPE`.
    Type(String, Option<DataType>),
    /// `CREATE INDEX`, or `DROP INDEX`, unless it is `UNIQUE`.
    Index(String, Option<PlainIndex>),
    /// `DEFINE`, or `UNDEFINE`.
    Variable(String, Option<String>),
    /// `SET`, or `UNSET`. The name is in lower case.
    Property(String, Option<String>),
    /// `SET dialect`, or `RESET dialect`. It holds for the script or the session, and is not stored.
    Dialect(Option<Dialect>),
    /// A statement that was settled while it was bound, such as `ASSERT STREAM`.
    Nothing,
}

pub(crate) struct OnConflict {
    /// The columns of each key or `UNIQUE` constraint that counts.
    pub(crate) keys: Vec<Vec<usize>>,
    /// For `DO UPDATE`, the new row and the condition. They read the row that is there, and then the one that was proposed.
    pub(crate) update: Option<(Vec<Expr>, Expr)>,
}

#[derive(Clone)]
pub(crate) struct Returning {
    pub(crate) columns: Vec<Field>,
    /// They read the visible columns of a row as it was written, or deleted.
    pub(crate) values: Vec<Expr>,
}

/// What is done with one.
#[derive(Clone, Copy)]
pub(crate) enum Savepoint {
    Make,
    Release,
    RollBackTo,
}

/// A query that is answered once: evaluate the plan, sort, skip, limit, and show the visible columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Query {
    /// A table that reads only the visible columns of tables.
    pub(crate) plan: Plan,
    /// How many of the plan's columns are shown. The rest are there to sort by.
    pub(crate) visible: usize,
    /// Rows that tie here are ordered by their columns.
    pub(crate) order: Vec<(usize, SortOrder)>,
    /// A `BIGINT` literal or parameter. NULL is no offset.
    pub(crate) offset: Option<Expr>,
    /// A `BIGINT` literal or parameter. NULL is no limit.
    pub(crate) limit: Option<Expr>,
    /// If the query reads streams, the table view that gathers its answer, and that `plan` reads. It has to be
    /// installed before the events come.
    pub(crate) history: Option<Arc<Entry>>,
}

impl Query {
    pub(crate) fn columns(&self) -> &[Field] {
        &self.plan.columns[..self.visible]
    }
}

/// A statement with the types of its `$n` parameters.
#[derive(Clone)]
pub(crate) struct Bound {
    pub(crate) statement: Statement,
    pub(crate) parameters: Vec<DataType>,
    /// Whether it has read the catalog's relations or the connection, so that its plan serves only this once.
    pub(crate) reads_system: bool,
    /// Whether it reads only the catalog and casts to `oid[]`, so that its arrays of `BIGINT` are of oids.
    #[cfg_attr(not(feature = "server"), expect(dead_code))]
    pub(crate) has_oid_arrays: bool,
    /// For each call of `set_config`, the constants that give the name, the value, and whether it is local.
    pub(crate) setting_changes: Vec<[Expr; 3]>,
}

/// The options of `COPY`, with PostgreSQL's meanings.
#[derive(Clone, Debug, Default)]
pub(crate) struct CopyOptions {
    /// CSV, and not PostgreSQL's text format.
    pub(crate) csv: bool,
    pub(crate) binary: bool,
    pub(crate) header: bool,
    pub(crate) delimiter: Option<char>,
    pub(crate) null: Option<String>,
}

/// Finds what a source does not declare, given its name and its options. `None` if it has no input to look at.
pub(crate) type Infer<'a> = &'a dyn Fn(&str, Lacking, &Properties) -> crate::Result<Option<Inferred>>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lacking {
    Columns,
    /// Only a database knows that.
    Key,
}

#[derive(Default)]
pub(crate) struct Inferred {
    pub(crate) columns: Vec<Field>,
    /// Empty if the input has none.
    pub(crate) key: Vec<String>,
}

impl From<Vec<Field>> for Inferred {
    fn from(columns: Vec<Field>) -> Self {
        Self { columns, key: Vec::new() }
    }
}

/// What binding depends on besides the catalog.
#[derive(Clone, Copy, Default)]
pub(crate) struct BindOptions<'a> {
    /// More input may always follow, so `EMIT FINAL` and outer `WITHIN` joins cannot wait for its end.
    pub(crate) endless: bool,
    /// The statement has been accepted before, and must go on as it was.
    pub(crate) is_stored: bool,
    /// Whether a `CREATE` takes the place of whatever has its name, as an edit of a script does.
    pub(crate) replaces: bool,
    /// The name for a standing insert or a query's view, which has none of its own.
    pub(crate) name: Option<&'a str>,
    /// The names that a `DROP` passes over, in lower case.
    pub(crate) spared: &'a [String],
    pub(crate) predecessors: Option<&'a Predecessors>,
    pub(crate) infer: Option<Infer<'a>>,
    /// The types that a client gave for its parameters. Those that are missing or `Null` are inferred.
    pub(crate) parameters: &'a [DataType],
    /// The server's client that has sent it, if one has.
    pub(crate) client: Option<&'a Client>,
    /// What `SET dialect` has chosen. Without one, the engine's holds.
    pub(crate) dialect: Option<Dialect>,
    /// The statement was stored in format 1, which had one kind of timestamp, and in which a subquery had no order.
    pub(crate) is_format_1: bool,
    /// The statement has been made up, for a source that the user did not declare.
    pub(crate) is_implied: bool,
    /// Set if a `SELECT` is to be kept current, and not answered once.
    pub(crate) standing: Option<Standing>,
}

/// Where the result of a standing `SELECT` goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    /// Its changes are listed, in no order.
    Listed,
    /// Its rows are shown in its order, so it keeps the columns that it is sorted by.
    Sorted,
}
