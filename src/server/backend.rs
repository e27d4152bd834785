//! Running one client's commands, in transactions as PostgreSQL has them.
//!
//! Outside `BEGIN`, the statements of one request are one transaction. A statement that is alone needs none.

use pgwire::messages::response::{NoticeResponse, TransactionStatus};

use super::block::{Block, shown_columns};
use super::command::{Command, Sequel};
use super::cursor::{Cursor, change_columns};
use super::failure::{Answer, Failure, notice, state, warnings_of};
use super::memory::{Account, Hold};
use super::security::Access;
use super::settings::{Settings, State};
use crate::engine::{Executed, Signature};
use crate::sql::{ConnectionCommand, CopyOptions, Parsed};
use crate::value::Spelling;
use crate::{DataType, Engine, Field, Outcome, Value};

/// A transaction keeps its reads too, but only those larger than this count towards the memory of its client.
const SMALL_READ_BYTES: usize = 1024;

pub(super) struct Backend {
    pub(super) engine: Engine,
    pub(super) settings: Settings,
    /// The settings as the engine knows them, and how they spell values.
    applied: Option<State>,
    pub(super) spelling: Spelling,
    /// Whether they have changed since the client was last told.
    pub(super) has_news: bool,
    /// As they were at each savepoint.
    pub(super) saved_settings: Vec<State>,
    pub(super) block: Block,
    /// Whether this request has changed the catalog.
    has_defined: bool,
    account: Account,
    /// For the writes of the open transaction.
    pub(super) written: Hold,
    /// To be sent before the next reply.
    pub(super) notices: Vec<NoticeResponse>,
}

pub(super) enum Response {
    Empty,
    Done(String),
    Rows(Cursor),
    CopyIn { table: String, columns: Vec<Field>, options: CopyOptions },
    CopyOut(Cursor, CopyOptions),
}

/// The parameters of one run of a statement.
#[derive(Clone, Copy, Default)]
pub(super) struct Arguments<'a> {
    pub(super) declared: &'a [DataType],
    pub(super) values: &'a [Value],
    /// Their size in the client's message.
    pub(super) bytes: usize,
}

impl Backend {
    pub(super) fn new(engine: Engine, settings: Settings, account: Account) -> Self {
        let mut backend = Self {
            written: account.empty_hold(),
            engine: if settings.access == Access::ReadOnly { engine.restricted_session() } else { engine },
            settings,
            applied: None,
            spelling: Spelling::default(),
            has_news: false,
            saved_settings: Vec::new(),
            block: Block::Outside,
            has_defined: false,
            account,
            notices: Vec::new(),
        };
        backend.apply_settings();
        backend
    }

    /// Passes the settings on to the engine, if they have changed.
    pub(super) fn apply_settings(&mut self) {
        if self.applied.as_ref() == Some(&self.settings.state) {
            return;
        }
        self.applied = Some(self.settings.state.clone());
        self.has_news = true;
        self.spelling = self.settings.spelling();
        self.engine.set_dialect(self.settings.dialect());
        self.engine.set_client(self.settings.client(), self.settings.is_read_only());
    }

    pub(super) fn status(&self) -> TransactionStatus {
        match self.block {
            Block::Outside => TransactionStatus::Idle,
            Block::Fresh | Block::Open => TransactionStatus::Transaction,
            Block::Failed => TransactionStatus::Error,
        }
    }

    /// The types of a command's parameters, and the columns of its result.
    pub(super) fn describe(&self, command: &Command, declared: &[DataType]) -> Answer<Signature> {
        self.check_not_failed(command)?;
        let columns = match command {
            Command::Sql(statement) => return self.describe_sql(statement, declared),
            Command::Declare(declaration) => {
                return Ok(Signature { columns: Vec::new(), ..self.describe_sql(&declaration.query, declared)? });
            }
            Command::Connection(ConnectionCommand::Show(name)) => shown_columns(name),
            _ => Vec::new(),
        };
        Ok(Signature { parameters: Vec::new(), columns, is_stream: None, has_oid_arrays: false })
    }

    fn describe_sql(&self, statement: &Parsed, declared: &[DataType]) -> Answer<Signature> {
        let mut signature = self.engine.describe(statement, declared)?;
        // A `COPY` sends its rows as data, which has no description.
        if statement.command() == "COPY" {
            signature.columns.clear();
        }
        if signature.is_stream == Some(false) && !signature.columns.is_empty() {
            signature.columns.extend(change_columns());
        }
        Ok(signature)
    }

    /// The `sequel` is what follows before [`end_request`](Self::end_request).
    pub(super) fn execute(&mut self, command: &Command, arguments: Arguments<'_>, sequel: Sequel) -> Answer<Response> {
        self.check_not_failed(command)?;
        match command {
            Command::Empty => Ok(Response::Empty),
            Command::Sql(statement) => self.run(statement, arguments, sequel),
            Command::Connection(command) => self.run_on_connection(command),
            Command::Declare(_) => Ok(Response::Done("DECLARE CURSOR".to_owned())),
        }
    }

    /// Makes what a request did visible, unless it is part of a transaction block.
    pub(super) fn end_request(&mut self) -> Answer<()> {
        self.commit_implicit_transaction()?;
        if self.block == Block::Outside {
            self.settings.commit();
            self.apply_settings();
        }
        self.read_new_files()
    }

    /// A new source's file is read as late as can be, so that views made in the same request see all of it.
    fn read_new_files(&mut self) -> Answer<()> {
        if !self.engine.in_transaction() && std::mem::take(&mut self.has_defined) {
            self.engine.read_files()?;
        }
        Ok(())
    }

    /// Commits what was done outside any `BEGIN`, or in one that has just ended.
    fn commit_implicit_transaction(&mut self) -> Answer<()> {
        if matches!(self.block, Block::Outside) && self.engine.in_transaction() {
            self.written.release();
            let notices = self.engine.commit_transaction()?;
            self.notices.extend(notices.iter().map(|text| notice(text)));
            self.notices.extend(warnings_of(&self.engine.take_problems()));
        }
        Ok(())
    }

    /// Undoes the open transaction after an error, unless the client may yet go back to a savepoint.
    pub(super) fn fail(&mut self) {
        if self.saved_settings.is_empty() {
            self.roll_back();
        }
        if !matches!(self.block, Block::Outside) {
            self.block = Block::Failed;
        }
    }

    /// Adds rows, which took `bytes` to send, to the open transaction.
    pub(super) fn insert(
        &mut self,
        table: &str,
        columns: &[Field],
        rows: Vec<Vec<Value>>,
        bytes: usize,
    ) -> Answer<u64> {
        if !self.engine.in_transaction() {
            self.engine.begin_loading();
        }
        self.written.grow(bytes)?;
        let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
        Ok(self.engine.insert_values(table, &names, rows)?)
    }

    pub(super) fn check_not_failed(&self, command: &Command) -> Answer<()> {
        let is_allowed = matches!(
            command,
            Command::Empty
                | Command::Connection(
                    ConnectionCommand::Commit | ConnectionCommand::Rollback | ConnectionCommand::RollbackTo(_)
                )
        );
        if matches!(self.block, Block::Failed) && !is_allowed {
            let message = "current transaction is aborted, commands ignored until end of transaction block";
            return Err(Failure::new(state::IN_FAILED_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    pub(super) fn roll_back(&mut self) {
        self.engine.rollback();
        self.written.release();
        self.settings.roll_back();
        self.apply_settings();
    }

    fn run(&mut self, statement: &Parsed, arguments: Arguments<'_>, sequel: Sequel) -> Answer<Response> {
        let is_write = !statement.is_read();
        if is_write && self.settings.is_read_only() {
            let reason = match self.settings.access {
                Access::ReadOnly => "the read-only password allows no writes",
                Access::Full => "a READ ONLY transaction cannot write",
            };
            return Err(Failure::new(state::READ_ONLY_SQL_TRANSACTION, reason));
        }
        self.has_defined |= ["CREATE", "ALTER"].iter().any(|verb| statement.command().starts_with(verb));
        if self.block == Block::Fresh {
            self.block = Block::Open;
        }
        self.commit_if_needed_by(statement, arguments, sequel)?;
        let needs_transaction = if is_write { sequel != Sequel::Nothing } else { sequel == Sequel::Writes };
        if needs_transaction && !self.engine.in_transaction() {
            self.engine.begin(false, false);
        }
        let bytes = statement.text().len() + arguments.bytes;
        let is_kept = self.engine.in_transaction() && !self.settings.is_read_only();
        if is_kept && (is_write || bytes > SMALL_READ_BYTES) {
            self.written.grow(bytes)?;
        }

        // The engine takes what a snapshot cannot: it runs a push query, and explains any other refusal.
        let rows = match statement.command() {
            "SELECT" => self.engine.query_typed(statement.text(), arguments.declared, arguments.values)?,
            _ => None,
        };
        let outcome = match rows {
            Some(rows) => Executed::Other(Outcome::Rows(rows)),
            None => self.run_and_configure(statement, arguments.values)?,
        };
        let has_written = match outcome {
            Executed::Other(Outcome::Done { .. }) => true,
            Executed::Other(Outcome::Rows(_)) => is_write,
            _ => false,
        };
        if has_written && !self.engine.in_transaction() {
            self.notices.extend(warnings_of(&self.engine.commit()?.problems));
        } else if sequel == Sequel::Nothing && !matches!(outcome, Executed::CopyIn { .. }) {
            self.end_request()?;
        }
        Ok(match self.respond(outcome)? {
            Response::Rows(cursor) if is_write => Response::Rows(cursor.tagged(counted_tag(statement.command()))),
            response => response,
        })
    }

    /// Also makes the changes that the statement's calls of `set_config` ask for.
    fn run_and_configure(&mut self, statement: &Parsed, values: &[Value]) -> Answer<Executed> {
        let outcome = self.engine.run_for_client(statement, values);
        let changes = self.engine.take_setting_changes();
        let outcome = outcome?;
        for [name, value, is_local] in changes {
            self.set(
                &name.as_str().unwrap_or_default().to_lowercase(),
                value.as_str(),
                is_local == Value::Boolean(true),
            )?;
        }
        self.apply_settings();
        Ok(outcome)
    }

    /// A view over a stream shows a request's writes only once they have committed, which is then for good.
    fn commit_if_needed_by(&mut self, statement: &Parsed, arguments: Arguments<'_>, sequel: Sequel) -> Answer<()> {
        if !matches!(self.block, Block::Outside) || !self.engine.needs_commit(statement, arguments.declared) {
            return Ok(());
        }
        if sequel == Sequel::Writes || !statement.is_read() {
            let message =
                "this statement cannot see what the same query has written before it, until that is committed";
            return Err(Failure::new(state::FEATURE_NOT_SUPPORTED, message).with_hint("put COMMIT before it"));
        }
        self.commit_implicit_transaction()
    }

    fn respond(&mut self, executed: Executed) -> Answer<Response> {
        Ok(match executed {
            Executed::Other(Outcome::Done { tag, rows, notices, .. }) => {
                self.notices.extend(notices.iter().map(|text| notice(text)));
                Response::Done(rows.map_or(tag.to_owned(), |rows| format!("{} {rows}", counted_tag(tag))))
            }
            Executed::Other(Outcome::Rows(rows)) => Response::Rows(Cursor::pull(rows, &self.account)?),
            Executed::Other(Outcome::Subscription(subscription)) => Response::Rows(Cursor::push(subscription)),
            Executed::CopyIn { table, columns, options } => Response::CopyIn { table, columns, options },
            Executed::CopyOut { of, options } => match self.respond(Executed::Other(of))? {
                Response::Rows(cursor) => Response::CopyOut(cursor, options),
                other => other,
            },
        })
    }
}

/// What stands before the count of rows in a command's tag. The zero is where PostgreSQL once gave the new row's oid.
fn counted_tag(command: &'static str) -> &'static str {
    if command == "INSERT" { "INSERT 0" } else { command }
}
