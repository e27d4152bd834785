//! What the server needs of a session, to keep PostgreSQL's rules.

use std::sync::Arc;
use std::time::Duration;

use super::api::Engine;
use super::statement::Statement;
use super::stats::{OperatorStats, Stats};
use super::transaction::Read;
use crate::Result;
use crate::runtime::Problem;
use crate::sql::{Client, Savepoint};
use crate::store::Rows;
use crate::value::{DataType, Value};

impl Engine {
    /// Says who its statements are from, and whether they may write.
    pub(crate) fn set_client(&mut self, client: Client, forbids_writes: bool) {
        self.0.client = Some(Arc::new(client));
        self.0.forbids_writes = forbids_writes;
    }

    /// For each call of `set_config` since the last time: the name, the value, and whether it is local.
    pub(crate) fn take_setting_changes(&mut self) -> Vec<[Value; 3]> {
        std::mem::take(&mut self.0.setting_changes)
    }

    /// Gives the number of savepoints that there are afterwards.
    pub(crate) fn savepoint(&mut self, action: Savepoint, name: &str) -> Result<usize> {
        self.0.savepoint(action, name)
    }

    pub(crate) fn begin(&mut self, read_only: bool, repeatable_read: bool) {
        self.0.begin(read_only, repeatable_read);
    }

    /// Begins a transaction for one statement that adds rows in pieces, and that nothing can conflict with.
    pub(crate) fn begin_loading(&mut self) {
        self.0.begin(false, false);
        if let Some(transaction) = &mut self.0.transaction {
            transaction.is_unchecked = true;
        }
    }

    /// With the `earlier` operators, if the workers are too busy to say in time.
    pub(crate) fn stats_within(&self, wait: Duration, earlier: Vec<OperatorStats>) -> Stats {
        self.0.shared.stats_within(wait, earlier)
    }

    pub(crate) fn has_uncommitted_effects(&self) -> bool {
        self.0.transaction.as_ref().is_some_and(|transaction| transaction.has_effects())
    }

    /// Those of the commits that this session has written to since it last asked.
    pub(crate) fn take_problems(&mut self) -> Vec<Problem> {
        self.0.take_problems()
    }

    /// Gives what the user should know of its definitions.
    pub(crate) fn commit_transaction(&mut self) -> Result<Vec<String>> {
        self.0.commit_transaction(None)
    }

    /// Answers a pull query through the cache of plans. `None` for any statement that a snapshot cannot answer.
    pub(crate) fn query_typed(&mut self, sql: &str, declared: &[DataType], values: &[Value]) -> Result<Option<Rows>> {
        let tables = self.0.tables(&[])?;
        let Ok(prepared) = tables.prepare_typed(sql, declared) else { return Ok(None) };
        self.0.read(Read::Prepared(prepared, values.to_vec()), tables).map(Some)
    }

    /// Whether a statement would miss something that the open transaction has done, until that has committed.
    pub(crate) fn needs_commit(&mut self, statement: &Statement, declared: &[DataType]) -> bool {
        // Most statements of a long request read nothing, and need not be bound twice.
        let may_read = || {
            statement.is_read()
                || ["UPDATE", "DELETE"].contains(&statement.command())
                || ["SELECT", "CONFLICT"].iter().any(|word| statement.0.mentions(word))
        };
        if !self.has_uncommitted_effects() || !may_read() {
            return false;
        }
        let Ok(bound) = self.0.bind(&statement.0, declared) else { return false };
        bound.statement.is_of_workers() || self.0.would_be_stale(&bound.statement.tables_read())
    }
}
