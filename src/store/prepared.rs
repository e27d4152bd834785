//! Pull queries that are planned once and run many times.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;

use super::select::Select;
use crate::plan::RelationId;
use crate::sql::{self, BindOptions, Catalog, Client, Statement};
use crate::value::{DataType, Dialect, Field};
use crate::{Error, ErrorKind, Result};

/// Who a query is from, as far as that can change what it means.
#[derive(Clone, Default)]
pub(crate) struct Speaker {
    /// That of its session, if it has chosen one.
    pub(crate) dialect: Option<Dialect>,
    pub(crate) client: Option<Arc<Client>>,
}

impl Speaker {
    /// Whether the same plan serves both, unless it reads the connection.
    fn is_like(&self, other: &Self) -> bool {
        self.dialect == other.dialect && self.zone() == other.zone()
    }

    /// `None` if it is no client.
    fn zone(&self) -> Option<&Option<String>> {
        self.client.as_ref().map(|client| &client.zone)
    }
}

/// The bounds of the cache: how many texts, how many plans for each, and how long a text, in bytes.
const MAX_CACHED_QUERIES: usize = 1024;
const MAX_PLANS_PER_TEXT: usize = 8;
const MAX_CACHED_TEXT: usize = 4096;

/// A pull query, planned by [`Snapshot::prepare`](crate::Snapshot::prepare) and run by
/// [`Snapshot::run`](crate::Snapshot::run).
///
/// It holds no rows, and runs on any later snapshot too. It is planned again if a relation has been created or
/// dropped since.
///
/// ```
/// # let mut engine = millpond::Engine::builder().workers(1).build()?;
/// # engine.execute("CREATE TABLE stock (item VARCHAR PRIMARY KEY, count INT); INSERT INTO stock VALUES ('tea', 5);")?;
/// # engine.commit()?;
/// let reader = engine.reader();
/// let count_of = reader.snapshot().prepare("SELECT count FROM stock WHERE item = $1")?;
/// assert_eq!(count_of.parameters(), [millpond::DataType::Varchar]);
/// assert_eq!(reader.snapshot().run(&count_of, ("tea",))?.deserialize::<i32>()?, [5]);
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone)]
pub struct Prepared(Arc<Planned>);

struct Planned {
    text: String,
    /// The identity of the schema that it was planned for.
    schema: Arc<()>,
    declared: Vec<DataType>,
    speaker: Speaker,
    /// Whether others may run the same plan.
    is_shared: bool,
    parameters: Vec<DataType>,
    reads: Vec<RelationId>,
    select: Select,
}

impl Prepared {
    /// The types of `$1`, `$2` and so on.
    pub fn parameters(&self) -> &[DataType] {
        &self.0.parameters
    }

    /// The names and types of the result's columns.
    pub fn columns(&self) -> &[Field] {
        self.0.select.columns()
    }

    pub(crate) fn reads(&self) -> &[RelationId] {
        &self.0.reads
    }

    pub(super) fn text(&self) -> &str {
        &self.0.text
    }

    pub(super) fn declared(&self) -> &[DataType] {
        &self.0.declared
    }

    pub(super) fn speaker(&self) -> &Speaker {
        &self.0.speaker
    }

    pub(super) fn is_for(&self, schema: &Schema) -> bool {
        Arc::ptr_eq(&self.0.schema, &schema.identity)
    }

    pub(super) fn select(&self) -> &Select {
        &self.0.select
    }
}

impl fmt::Debug for Prepared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Prepared").field(&self.text()).finish()
    }
}

/// A catalog, with the queries that were planned against it.
pub(super) struct Schema {
    pub(super) catalog: Catalog,
    /// The views whose rows are out of date in a transaction, and are worked out by each query.
    pub(super) inlined: BTreeSet<RelationId>,
    /// False where the tables lack the catalog's indexes.
    has_indexes: bool,
    /// Stands for the schema in its queries. The schema itself would make a cycle with the cache.
    identity: Arc<()>,
    /// By text, with a plan for each kind of speaker and list of declared parameter types.
    queries: RwLock<HashMap<String, Vec<Prepared>>>,
}

impl Schema {
    pub(super) fn new(catalog: Catalog) -> Self {
        Self {
            catalog,
            inlined: BTreeSet::new(),
            has_indexes: true,
            identity: Arc::new(()),
            queries: RwLock::default(),
        }
    }

    pub(super) fn inlining(self, inlined: BTreeSet<RelationId>) -> Self {
        Self { inlined, ..self }
    }

    pub(super) fn without_indexes(self) -> Self {
        Self { has_indexes: false, ..self }
    }

    /// The columns of each index of a table.
    pub(super) fn indexed_keys(&self, table: RelationId) -> Vec<Vec<usize>> {
        if !self.has_indexes {
            return Vec::new();
        }
        let indexes = self.catalog.by_id(table).into_iter().flat_map(|table| self.catalog.indexes_of(table));
        indexes.map(|index| index.columns).collect()
    }

    pub(super) fn prepare(&self, text: &str, declared: &[DataType], speaker: &Speaker) -> Result<Prepared> {
        if let Some(prepared) = self.cached(text, declared, speaker) {
            return Ok(prepared);
        }
        let prepared = self.plan(text, declared, speaker)?;
        if text.len() <= MAX_CACHED_TEXT && prepared.0.is_shared {
            let mut queries = self.queries.write().unwrap_or_else(PoisonError::into_inner);
            // Only queries with their values written in can fill it, and those seldom come again.
            if queries.len() >= MAX_CACHED_QUERIES {
                queries.clear();
            }
            let plans = queries.entry(text.to_owned()).or_default();
            plans.truncate(MAX_PLANS_PER_TEXT - 1);
            plans.insert(0, prepared.clone());
        }
        Ok(prepared)
    }

    fn cached(&self, text: &str, declared: &[DataType], speaker: &Speaker) -> Option<Prepared> {
        let queries = self.queries.read().unwrap_or_else(PoisonError::into_inner);
        queries
            .get(text)?
            .iter()
            .find(|prepared| prepared.declared() == declared && prepared.speaker().is_like(speaker))
            .cloned()
    }

    fn plan(&self, text: &str, declared: &[DataType], speaker: &Speaker) -> Result<Prepared> {
        let statements = sql::parse(text, None)?;
        let [parsed] = statements.as_slice() else {
            return Err(Error::new(ErrorKind::Usage, format!("expected one query, found {}", statements.len())));
        };
        let options = BindOptions {
            endless: true,
            parameters: declared,
            dialect: speaker.dialect,
            client: speaker.client.as_deref(),
            ..Default::default()
        };
        let bound = sql::bind(parsed, &self.catalog, options)?;
        let refusal = |message: &str, hint: &str| parsed.locate(Error::new(ErrorKind::Usage, message).with_hint(hint));
        let query = match &bound.statement {
            _ if !bound.setting_changes.is_empty() => {
                return Err(refusal("a snapshot has no settings to change", "run this statement on the engine"));
            }
            Statement::Select(query) if query.history.is_none() => query,
            Statement::Select(_) => {
                let hint = "query a table that is made from the stream, or add EMIT CHANGES to see events as they come";
                return Err(refusal("a stream's past events are not kept", hint));
            }
            _ => return Err(refusal("a snapshot answers only pull queries", "run this statement on the engine")),
        };
        let select = Select::new(query, self)?;
        Ok(Prepared(Arc::new(Planned {
            text: text.to_owned(),
            schema: self.identity.clone(),
            declared: declared.to_vec(),
            speaker: speaker.clone(),
            is_shared: !bound.reads_system,
            reads: query.plan.relations_read(),
            parameters: bound.parameters,
            select,
        })))
    }
}
