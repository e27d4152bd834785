//! One commit, pinned.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arc_swap::{ArcSwap, ArcSwapOption};
use serde::Serialize;

use super::execution::{Context, Execution, Needed};
use super::prepared::{Schema, Speaker};
use super::rows::until_failure;
use super::select::Select;
use super::table::Table;
use super::version::Version;
use super::{Guard, Prepared, Rows, parameters};
use crate::Result;
use crate::expr::{Ambient, Functions};
use crate::plan::{Plan, Relation, RelationId};
use crate::render::ChangeList;
use crate::runtime::{Diff, contain};
use crate::spill::Memory;
use crate::sql::{Catalog, Entry, Query};
use crate::value::{DataType, Field, Row, Value};

/// Reads an engine's tables from any thread, while the engine goes on writing.
///
/// A commit is visible here by the time that `commit` returns. A reader that outlives its engine goes on showing the
/// last commit.
#[derive(Clone)]
pub struct Reader {
    pub(super) latest: Arc<ArcSwap<Version>>,
    /// What is shown instead while a restart loads its state.
    pub(super) cached: Arc<ArcSwapOption<Version>>,
    pub(super) guard: Guard,
    pub(super) speaker: Speaker,
}

impl Reader {
    /// Pins the latest commit. It never waits.
    pub fn snapshot(&self) -> Snapshot {
        self.snapshot_of(self.cached.load_full().unwrap_or_else(|| self.latest.load_full()))
    }

    pub(super) fn snapshot_of(&self, version: Arc<Version>) -> Snapshot {
        Snapshot { version, guard: self.guard.clone(), speaker: self.speaker.clone(), functions: None }
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}

/// Every table as it stood after one commit.
///
/// Holding it never delays the engine, but keeps in memory the rows that later commits replace.
///
/// ```
/// let mut engine = millpond::Engine::builder().workers(1).build()?;
/// engine.execute("CREATE TABLE stock (item VARCHAR PRIMARY KEY, count INT); INSERT INTO stock VALUES ('tea', 5);")?;
/// engine.commit()?;
/// let before = engine.reader().snapshot();
/// engine.delete("stock", "tea")?;
/// engine.commit()?;
/// assert_eq!(before.query("SELECT * FROM stock", ())?.len(), 1);
/// assert_eq!(engine.reader().snapshot().query("SELECT * FROM stock", ())?.len(), 0);
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone)]
pub struct Snapshot {
    version: Arc<Version>,
    guard: Guard,
    speaker: Speaker,
    /// In place of the catalog's, for a query that must give the same rows if it is run again.
    functions: Option<Functions>,
}

impl Snapshot {
    /// The number of the commit.
    pub fn commit(&self) -> u64 {
        self.version.commit
    }

    /// Runs a pull query. `parameters` gives the values of `$1`, `$2` and so on: a tuple, a slice, or `()` for none.
    ///
    /// Plans are cached by their text. A query that fixes a table's key or the first columns of it, that bounds the
    /// next, or that joins few rows to it by that key, reads only the rows that match. An index serves as another key.
    pub fn query(&self, sql: &str, parameters: impl Serialize) -> Result<Rows> {
        self.run(&self.prepare(sql)?, parameters)
    }

    /// Plans a pull query without running it.
    pub fn prepare(&self, sql: &str) -> Result<Prepared> {
        self.prepare_typed(sql, &[])
    }

    /// Plans a pull query whose first parameters have these types. [`DataType::Null`] leaves one to be inferred.
    pub(crate) fn prepare_typed(&self, sql: &str, types: &[DataType]) -> Result<Prepared> {
        self.version.schema.prepare(sql, types, &self.speaker)
    }

    /// Runs a prepared query, with `parameters` as for [`query`](Self::query).
    pub fn run(&self, prepared: &Prepared, parameters: impl Serialize) -> Result<Rows> {
        if !prepared.is_for(&self.version.schema) {
            return self.run(&self.prepare_again(prepared, prepared.declared())?, parameters);
        }
        let values = parameters::listed(&parameters, prepared.parameters().len())?;
        // A parameter means what the same literal means, which takes another plan if its type is not the inferred one.
        let replanned = match parameters::own_types(&values, prepared.parameters()) {
            Some(types) => Some(self.prepare_again(prepared, &types)?),
            None => None,
        };
        let prepared = replanned.as_ref().unwrap_or(prepared);
        prepared.select().run(self.context(), &parameters::typed(values, prepared.parameters())?)
    }

    /// The streams and tables, in order of declaration.
    pub fn relations(&self) -> Vec<RelationInfo> {
        RelationInfo::all_of(self.catalog())
    }

    /// Runs a query that is already bound. The parameters must have their types.
    pub(crate) fn select(&self, query: &Query, parameters: &[Value]) -> Result<Rows> {
        Select::new(query, &self.version.schema)?.run(self.context(), parameters)
    }

    /// The rows of a plan as it was bound. The parameters must have their types.
    pub(crate) fn evaluate(&self, plan: Plan, parameters: &[Value]) -> Result<ChangeList> {
        Execution::new(plan, &self.version.schema)?.run(self.context(), parameters, Needed::first(usize::MAX))
    }

    /// The rows of a table that start with this key, with their copies. None if the table is not kept.
    ///
    /// They end early if the disk fails. The store then has that failure, and nothing more is committed.
    pub(crate) fn rows(&self, table: RelationId, prefix: Row) -> impl Iterator<Item = (Row, Diff)> {
        let rows = self.version.tables.get(table).map(|table| table.with_prefix(prefix));
        until_failure(rows.into_iter().flatten()).flatten().map(|(row, copies)| (Row::from_bytes(&row), copies))
    }

    /// All the rows of a table, as insertions. They spill as a query's result does.
    pub(crate) fn as_changes(&self, table: RelationId) -> Result<ChangeList> {
        let changes = contain(|| ChangeList::of(self.rows(table, Row::EMPTY), &self.version.for_results))?;
        self.check().map(|()| changes)
    }

    /// How many rows of a table have this key in the index on these columns. `None` if that is not kept.
    ///
    /// If the disk fails, the same holds as for [`Self::rows`].
    pub(crate) fn count_in_index(&self, table: RelationId, columns: &[usize], key: Row) -> Option<Diff> {
        let rows = self.version.tables.get(table)?.index(columns)?.with_prefix(key);
        Some(until_failure(rows).flatten().map(|(_, copies)| copies).sum())
    }

    /// The first of those rows.
    pub(crate) fn first_in_index(&self, table: RelationId, columns: &[usize], key: Row) -> Option<Row> {
        let rows = self.version.tables.get(table)?.index(columns)?.with_prefix(key);
        until_failure(rows).flatten().next().map(|(row, _)| Row::from_bytes(&row))
    }

    /// With the clock and the chance of its statement, if it is for one.
    pub(crate) fn functions(&self) -> &Functions {
        self.functions.as_ref().unwrap_or(self.catalog().functions())
    }

    /// Fails if the disk has, since what was read of the tables then may not be all.
    pub(crate) fn check(&self) -> Result<()> {
        self.version.account.failure().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    pub(crate) fn memory(&self) -> &Memory {
        self.version.account.memory()
    }

    /// What all the tables take, in memory and on disk.
    pub(crate) fn bytes(&self) -> usize {
        self.version.memory_bytes + self.version.account.traffic().disk_bytes as usize
    }

    pub(crate) fn has_table(&self, table: RelationId) -> bool {
        self.version.tables.get(table).is_some()
    }

    /// The same commit, for queries that run under this guard.
    pub(crate) fn guarded(self, guard: &Guard) -> Self {
        Self { guard: guard.clone(), ..self }
    }

    /// Changes this snapshot alone. The changes are consolidated, and retract any row that they replace.
    pub(crate) fn apply(&mut self, table: RelationId, changes: &[(Row, Diff)]) {
        if let Some(table) = Arc::make_mut(&mut self.version).tables.get_mut(table) {
            table.apply(changes);
        }
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.version.schema.catalog
    }

    /// The same commit, for one statement.
    pub(crate) fn under(&self, ambient: Ambient) -> Self {
        Self { functions: Some(self.catalog().functions().under(ambient)), ..self.clone() }
    }

    /// Gives this snapshot alone another catalog, and has its queries work these views out from their tables.
    ///
    /// If the disk fails while an index is built, the same holds as for [`Self::rows`].
    pub(crate) fn redefine(&mut self, catalog: Catalog, inlined: BTreeSet<RelationId>) {
        _ = contain(|| Arc::make_mut(&mut self.version).set_schema(Schema::new(catalog).inlining(inlined)));
    }

    /// Adds an empty table to this snapshot alone.
    pub(crate) fn add_table(&mut self, table: &Relation) {
        Arc::make_mut(&mut self.version).tables.insert(table.id, Table::new(table));
    }

    /// How many rows a table has, counting copies.
    pub(crate) fn table_len(&self, table: RelationId) -> usize {
        self.version.tables.get(table).map_or(0, Table::len)
    }

    /// What a table takes in memory and on disk, which is slow to find out.
    pub(crate) fn table_bytes(&self, table: RelationId) -> usize {
        self.version.tables.get(table).map_or(0, |table| table.memory_bytes() + table.disk_bytes())
    }

    pub(crate) fn spoken_by(self, speaker: Speaker) -> Self {
        Self { speaker, ..self }
    }

    /// A query keeps the dialect that it was first prepared in.
    fn prepare_again(&self, prepared: &Prepared, types: &[DataType]) -> Result<Prepared> {
        self.version.schema.prepare(prepared.text(), types, prepared.speaker())
    }

    fn context(&self) -> Context<'_> {
        Context {
            catalog: self.catalog(),
            functions: self.functions(),
            tables: &self.version.tables,
            guard: &self.guard,
            account: &self.version.for_results,
        }
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("commit", &self.commit()).finish_non_exhaustive()
    }
}

/// The description of a stream or a table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RelationInfo {
    /// Its name, spelled as it was declared.
    pub name: String,
    /// Whether it is a stream, and not a table.
    pub is_stream: bool,
    /// Whether a query makes it, and not input.
    pub is_view: bool,
    /// Its columns.
    pub columns: Vec<Field>,
    /// The names of its key's columns, if it has any.
    pub key: Vec<String>,
}

impl RelationInfo {
    pub(crate) fn all_of(catalog: &Catalog) -> Vec<Self> {
        catalog.entries().filter(|entry| entry.is_listed()).map(|entry| Self::of(entry)).collect()
    }

    pub(crate) fn of(entry: &Entry) -> Self {
        let relation = &entry.relation;
        Self {
            name: relation.name.clone(),
            is_stream: relation.is_stream(),
            is_view: !entry.is_source(),
            columns: relation.visible_columns().to_vec(),
            key: relation.key_names(),
        }
    }
}
