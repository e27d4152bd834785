//! Running one client's commands, in transactions as PostgreSQL has them.
//!
//! Outside `BEGIN`, the statements of one request are one transaction. A statement that is alone needs none.

use pgwire::messages::response::{NoticeResponse, TransactionStatus};

use super::command::{Command, Sequel};
use super::cursor::{Cursor, change_columns};
use super::failure::{Answer, Failure, notice, state, warning, warnings_of};
use super::memory::{Account, Hold};
use super::settings::Settings;
use crate::{ConnectionCommand, CopyOptions, DataType, Engine, Field, Outcome, Statement, Value};

/// A transaction keeps its reads too, but only those larger than this count towards the memory of its client.
const SMALL_READ_BYTES: usize = 1024;

pub(super) struct Backend {
    engine: Engine,
    pub(super) settings: Settings,
    block: Block,
    /// Whether this request has changed the catalog.
    has_defined: bool,
    account: Account,
    /// For the writes of the open transaction.
    written: Hold,
    /// To be sent before the next reply.
    pub(super) notices: Vec<NoticeResponse>,
}

/// Where the client stands with `BEGIN`.
enum Block {
    Outside,
    Open { read_only: bool },
    Failed,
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
    pub(super) fn new(mut engine: Engine, settings: Settings, account: Account) -> Self {
        engine.set_dialect(settings.dialect);
        Self {
            written: account.empty_hold(),
            engine,
            settings,
            block: Block::Outside,
            has_defined: false,
            account,
            notices: Vec::new(),
        }
    }

    pub(super) fn status(&self) -> TransactionStatus {
        match self.block {
            Block::Outside => TransactionStatus::Idle,
            Block::Open { .. } => TransactionStatus::Transaction,
            Block::Failed => TransactionStatus::Error,
        }
    }

    /// The types of a command's parameters, and the columns of its result.
    pub(super) fn describe(&self, command: &Command, declared: &[DataType]) -> Answer<(Vec<DataType>, Vec<Field>)> {
        self.check_not_failed(command)?;
        let columns = match command {
            Command::Sql(statement) => return self.describe_sql(statement, declared),
            Command::Connection(ConnectionCommand::Show(name) | ConnectionCommand::Identity(name)) => text_column(name),
            Command::Catalog(query) => query.columns(),
            _ => Vec::new(),
        };
        Ok((Vec::new(), columns))
    }

    fn describe_sql(&self, statement: &Statement, declared: &[DataType]) -> Answer<(Vec<DataType>, Vec<Field>)> {
        let signature = self.engine.describe(statement, declared)?;
        // A `COPY` sends its rows as data, which has no description.
        let mut columns = if statement.command() == "COPY" { Vec::new() } else { signature.columns };
        if signature.is_stream == Some(false) && !columns.is_empty() {
            columns.extend(change_columns());
        }
        Ok((signature.parameters, columns))
    }

    /// The `sequel` is what follows before [`end_request`](Self::end_request).
    pub(super) fn execute(&mut self, command: &Command, arguments: Arguments<'_>, sequel: Sequel) -> Answer<Response> {
        self.check_not_failed(command)?;
        match command {
            Command::Empty => Ok(Response::Empty),
            Command::Sql(statement) => self.run(statement, arguments, sequel),
            Command::Connection(command) => self.run_on_connection(command),
            Command::Catalog(query) => Ok(Response::Rows(query.answer(self.engine.relations(), &self.settings))),
        }
    }

    fn run_on_connection(&mut self, command: &ConnectionCommand) -> Answer<Response> {
        let tag = match command {
            ConnectionCommand::Show(name) if name == "dialect" => {
                return Ok(single_text(name, &self.engine.dialect().to_string()));
            }
            ConnectionCommand::Show(name) => return Ok(single_text(name, self.settings.get(name))),
            ConnectionCommand::Identity(function) => return Ok(single_text(function, &self.identity(function))),
            &ConnectionCommand::Begin { read_only, repeatable_read } => {
                self.begin_block(read_only, repeatable_read);
                "BEGIN"
            }
            ConnectionCommand::Commit if !matches!(self.block, Block::Failed) => {
                self.leave_block();
                self.end_request()?;
                "COMMIT"
            }
            ConnectionCommand::Commit | ConnectionCommand::Rollback => {
                self.leave_block();
                self.roll_back();
                "ROLLBACK"
            }
            ConnectionCommand::Set { name, value } => {
                let exists = self.settings.set(name, value.as_deref())?;
                if !exists {
                    self.notices.push(notice(&format!("{name} has no effect in millpond")));
                }
                "SET"
            }
            ConnectionCommand::ResetAll => {
                self.settings.reset();
                "RESET"
            }
            // Prepared statements are the session's, which drops them.
            ConnectionCommand::DiscardAll => {
                self.settings.reset();
                "DISCARD ALL"
            }
            ConnectionCommand::Deallocate(Some(_)) => "DEALLOCATE",
            ConnectionCommand::Deallocate(None) => "DEALLOCATE ALL",
        };
        self.engine.set_dialect(self.settings.dialect);
        Ok(Response::Done(tag.to_owned()))
    }

    /// Makes what a request did visible, unless it is part of a transaction block.
    pub(super) fn end_request(&mut self) -> Answer<()> {
        self.commit_implicit_transaction()?;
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

    /// Undoes the open transaction after an error.
    pub(super) fn fail(&mut self) {
        self.roll_back();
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

    fn check_not_failed(&self, command: &Command) -> Answer<()> {
        let is_allowed = matches!(
            command,
            Command::Empty | Command::Connection(ConnectionCommand::Commit | ConnectionCommand::Rollback)
        );
        if matches!(self.block, Block::Failed) && !is_allowed {
            let message = "current transaction is aborted, commands ignored until end of transaction block";
            return Err(Failure::new(state::IN_FAILED_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    fn check_writable(&self) -> Answer<()> {
        if matches!(self.block, Block::Open { read_only: true }) {
            return Err(Failure::new(state::READ_ONLY_SQL_TRANSACTION, "a READ ONLY transaction cannot write"));
        }
        Ok(())
    }

    /// What the request has done so far becomes part of the block.
    fn begin_block(&mut self, read_only: bool, repeatable_read: bool) {
        if !matches!(self.block, Block::Outside) {
            self.notices.push(warning("there is already a transaction in progress"));
            return;
        }
        self.block = Block::Open { read_only };
        if !self.engine.has_uncommitted_effects() {
            self.engine.begin(read_only, repeatable_read);
        }
    }

    fn leave_block(&mut self) {
        if matches!(self.block, Block::Outside) {
            self.notices.push(warning("there is no transaction in progress"));
        }
        self.block = Block::Outside;
    }

    fn roll_back(&mut self) {
        self.engine.rollback();
        self.written.release();
    }

    fn run(&mut self, statement: &Statement, arguments: Arguments<'_>, sequel: Sequel) -> Answer<Response> {
        let is_write = !statement.is_read();
        if is_write {
            self.check_writable()?;
            self.has_defined |= ["CREATE", "ALTER"].iter().any(|verb| statement.command().starts_with(verb));
        }
        self.commit_if_needed_by(statement, arguments, sequel)?;
        let needs_transaction = if is_write { sequel != Sequel::Nothing } else { sequel == Sequel::Writes };
        if needs_transaction && !self.engine.in_transaction() {
            self.engine.begin(false, false);
        }
        let bytes = statement.text().len() + arguments.bytes;
        let is_kept = self.engine.in_transaction() && !matches!(self.block, Block::Open { read_only: true });
        if is_kept && (is_write || bytes > SMALL_READ_BYTES) {
            self.written.grow(bytes)?;
        }

        // The engine takes what a snapshot cannot: it runs a push query, and explains any other refusal.
        let rows = match statement.command() {
            "SELECT" => self.engine.query_typed(statement.text(), arguments.declared, arguments.values)?,
            _ => None,
        };
        let outcome = match rows {
            Some(rows) => Outcome::Rows(rows),
            None => self.engine.run(statement, arguments.values)?,
        };
        if matches!(outcome, Outcome::Done { .. }) && !self.engine.in_transaction() {
            self.notices.extend(warnings_of(&self.engine.commit()?.problems));
        } else if sequel == Sequel::Nothing && !matches!(outcome, Outcome::CopyIn { .. }) {
            self.end_request()?;
        }
        self.respond(outcome)
    }

    /// A view over a stream shows a request's writes only once they have committed, which is then for good.
    fn commit_if_needed_by(&mut self, statement: &Statement, arguments: Arguments<'_>, sequel: Sequel) -> Answer<()> {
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

    fn respond(&mut self, outcome: Outcome) -> Answer<Response> {
        Ok(match outcome {
            Outcome::Done { tag, rows, notices, .. } => {
                self.notices.extend(notices.iter().map(|text| notice(text)));
                Response::Done(match (tag, rows) {
                    // The zero stands where PostgreSQL once gave the new row's object id.
                    ("INSERT", rows) => format!("INSERT 0 {}", rows.unwrap_or(0)),
                    (tag, Some(rows)) => format!("{tag} {rows}"),
                    (tag, None) => tag.to_owned(),
                })
            }
            Outcome::Rows(rows) => Response::Rows(Cursor::pull(rows, &self.account)?),
            Outcome::Subscription(subscription) => Response::Rows(Cursor::push(subscription)),
            Outcome::CopyIn { table, columns, options, .. } => Response::CopyIn { table, columns, options },
            Outcome::CopyOut { of, options, .. } => match self.respond(*of)? {
                Response::Rows(cursor) => Response::CopyOut(cursor, options),
                other => other,
            },
        })
    }

    fn identity(&self, function: &str) -> String {
        match function {
            "version" => format!("PostgreSQL {}", self.settings.get("server_version")),
            "current_schema" => "public".to_owned(),
            "current_database" => self.settings.database.clone(),
            _ => self.settings.user.clone(),
        }
    }
}

fn single_text(column: &str, text: &str) -> Response {
    Response::Rows(Cursor::listed(text_column(column), vec![vec![text.into()]]))
}

fn text_column(name: &str) -> Vec<Field> {
    vec![Field::new(name, DataType::Varchar)]
}
