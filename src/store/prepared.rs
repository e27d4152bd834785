//! Pull queries that are planned once and run many times.

use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;

use super::execution::Execution;
use super::table::select_columns;
use super::{Rows, Snapshot, constant};
use crate::expr::Expr;
use crate::runtime::Diff;
use crate::sql::{self, BindOptions, Catalog, Query, Statement};
use crate::value::{Batch, DataType, Field, Row, RowWriter, SortOrder, Value};
use crate::{Error, ErrorKind, Result};

const MAX_CACHED_QUERIES: usize = 1024;
const MAX_PLANS_PER_TEXT: usize = 8;
const MAX_CACHED_TEXT: usize = 4096;

/// A pull query, planned by [`Snapshot::prepare`] and run by [`Snapshot::run`].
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
    parameters: Vec<DataType>,
    select: Select,
}

impl Prepared {
    /// The types of `$1`, `$2` and so on.
    pub fn parameters(&self) -> &[DataType] {
        &self.0.parameters
    }

    /// The names and types of the result's columns.
    pub fn columns(&self) -> &[Field] {
        &self.0.select.columns
    }

    pub(super) fn text(&self) -> &str {
        &self.0.text
    }

    pub(super) fn declared(&self) -> &[DataType] {
        &self.0.declared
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
    identity: Arc<()>,
    /// By text, with a plan for each list of declared parameter types.
    queries: RwLock<HashMap<String, Vec<Prepared>>>,
}

impl Schema {
    pub(super) fn new(catalog: Catalog) -> Self {
        Self { catalog, identity: Arc::new(()), queries: RwLock::default() }
    }

    pub(super) fn prepare(&self, text: &str, declared: &[DataType]) -> Result<Prepared> {
        if let Some(prepared) = self.cached(text, declared) {
            return Ok(prepared);
        }
        let prepared = self.plan(text, declared)?;
        if text.len() <= MAX_CACHED_TEXT {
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

    fn cached(&self, text: &str, declared: &[DataType]) -> Option<Prepared> {
        let queries = self.queries.read().unwrap_or_else(PoisonError::into_inner);
        queries.get(text)?.iter().find(|prepared| prepared.declared() == declared).cloned()
    }

    fn plan(&self, text: &str, declared: &[DataType]) -> Result<Prepared> {
        let statements = sql::parse(text, None)?;
        let [parsed] = statements.as_slice() else {
            return Err(Error::new(ErrorKind::Usage, format!("expected one query, found {}", statements.len())));
        };
        let options = BindOptions { endless: true, started: true, parameters: declared, ..Default::default() };
        let bound = sql::bind(parsed, &self.catalog, options)?;
        let refusal = |message: &str, hint: &str| parsed.locate(Error::new(ErrorKind::Usage, message).with_hint(hint));
        let query = match &bound.statement {
            Statement::Select(query) if query.history.is_none() => query,
            Statement::Select(_) => {
                let hint = "query a table that is made from the stream, or add EMIT CHANGES to see events as they come";
                return Err(refusal("a stream's past events are not kept", hint));
            }
            _ => return Err(refusal("a snapshot answers only pull queries", "run this statement on the engine")),
        };
        let select = Select::new(query, &self.catalog)?;
        let (text, schema, declared) = (text.to_owned(), self.identity.clone(), declared.to_vec());
        Ok(Prepared(Arc::new(Planned { text, schema, declared, parameters: bound.parameters, select })))
    }
}

/// A plan, with the order and the part of its rows that is wanted.
pub(super) struct Select {
    execution: Execution,
    columns: Arc<[Field]>,
    /// The columns, and after them those that are only sorted by.
    types: Vec<DataType>,
    order: Vec<(usize, SortOrder)>,
    offset: Option<Expr>,
    limit: Option<Expr>,
}

impl Select {
    pub(super) fn new(query: &Query, catalog: &Catalog) -> Result<Self> {
        Ok(Self {
            execution: Execution::new(query.plan.clone(), catalog)?,
            columns: query.columns().into(),
            types: query.plan.types(),
            order: query.order.clone(),
            offset: query.offset.clone(),
            limit: query.limit.clone(),
        })
    }

    pub(super) fn run(&self, snapshot: &Snapshot, parameters: &[Value]) -> Result<Rows> {
        let offset = count("OFFSET", self.offset.as_ref(), snapshot, parameters)?.unwrap_or(0);
        let limit = count("LIMIT", self.limit.as_ref(), snapshot, parameters)?.unwrap_or(usize::MAX);
        let enough = offset.saturating_add(limit);
        let is_cut = (offset, limit) != (0, usize::MAX);
        let mut rows = match self.execution.whole_table() {
            _ if !self.order.is_empty() => self.sorted(self.execution.run(snapshot, parameters, usize::MAX)?, enough),
            Some(id) if !is_cut => return Ok(Rows::of_table(self.columns.clone(), snapshot.table(id)?.clone())),
            _ => self.execution.run(snapshot, parameters, enough)?,
        };
        if is_cut {
            cut(&mut rows, offset, limit);
        }
        if self.columns.len() < self.types.len() {
            let (mut writer, visible) = (RowWriter::default(), Vec::from_iter(0..self.columns.len()));
            rows.iter_mut().for_each(|(row, _)| *row = select_columns(&mut writer, row.bytes(), &visible));
        }
        Ok(Rows::new(self.columns.clone(), rows))
    }

    /// At least the first `enough` rows, in order.
    fn sorted(&self, rows: Vec<(Row, Diff)>, enough: usize) -> Vec<(Row, Diff)> {
        let needed = self.order.iter().map(|(column, _)| column + 1).max().unwrap_or(0);
        let batch = Batch::unpack(&self.types[..needed], rows.iter().map(|(row, _)| row));
        let mut writer = RowWriter::default();
        let with_key = |(index, row)| {
            self.order.iter().for_each(|&(column, order)| writer.sort_key(batch.column(column), index, order));
            (writer.finish(), row)
        };
        let mut keyed: Vec<(Row, (Row, Diff))> = rows.into_iter().enumerate().map(with_key).collect();
        if enough < keyed.len() {
            keyed.select_nth_unstable(enough);
            keyed.truncate(enough);
        }
        keyed.sort_unstable();
        keyed.into_iter().map(|(_, row)| row).collect()
    }
}

fn count(clause: &str, expr: Option<&Expr>, snapshot: &Snapshot, parameters: &[Value]) -> Result<Option<usize>> {
    let Some(expr) = expr else { return Ok(None) };
    let count = constant::evaluate(expr, parameters, snapshot.functions())?.as_i64().map(usize::try_from);
    count.transpose().map_err(|_| Error::new(ErrorKind::Invalid, format!("{clause} must not be negative")))
}

/// Keeps `limit` rows after the first `offset`, counting copies.
fn cut(rows: &mut Vec<(Row, Diff)>, mut offset: usize, mut limit: usize) {
    rows.retain_mut(|(_, copies)| {
        let skipped = offset.min(*copies as usize);
        let kept = limit.min(*copies as usize - skipped);
        (offset, limit, *copies) = (offset - skipped, limit - kept, kept as Diff);
        kept > 0
    });
    rows.shrink_to_fit();
}
