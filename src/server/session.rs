//! What a connection holds between messages, and how it runs commands and sends their results.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use pgwire::messages::Message;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use super::backend::{Arguments, Backend, Response};
use super::block::Block;
use super::command::{Command, Sequel};
use super::cursor::Cursor;
use super::declared::Declared;
use super::failure::Answer;
use super::interruption::Interruption;
use super::memory::Account;
use super::prepared::{Portal, Prepared};
use super::values::Formats;
use super::wire::Wire;
use crate::sql::ConnectionCommand;
use crate::{Field, Value};

/// How soon a push query that has no rows notices a cancellation or a closed connection.
const IDLE_CHECK: Duration = Duration::from_millis(50);

pub(super) struct Session<'a> {
    pub(super) wire: &'a mut Wire,
    pub(super) backend: Backend,
    pub(super) account: Account,
    pub(super) statements: HashMap<String, Rc<Prepared>>,
    pub(super) portals: HashMap<String, Portal>,
    pub(super) cursors: HashMap<String, Declared>,
    /// The settings as the client has been told of them.
    pub(super) reported: Vec<(&'static str, String)>,
    pub(super) interruption: Arc<Interruption>,
}

impl<'a> Session<'a> {
    pub(super) fn new(wire: &'a mut Wire, backend: Backend, account: Account, interruption: Arc<Interruption>) -> Self {
        let reported = backend.settings.reported();
        Self {
            wire,
            backend,
            account,
            statements: HashMap::new(),
            portals: HashMap::new(),
            cursors: HashMap::new(),
            reported,
            interruption,
        }
    }

    /// Sends a message after the notices that led up to it.
    pub(super) fn reply(&mut self, message: impl Message) -> Answer<()> {
        for notice in self.backend.notices.drain(..) {
            self.wire.send(notice)?;
        }
        self.wire.send(message)
    }

    pub(super) fn simple_query(&mut self, text: &str) -> Answer<()> {
        let commands = Command::parse(text)?;
        // A cancellation that came while the connection was idle was meant for an earlier statement.
        self.interruption.forget_request();
        for (command, sequel) in commands.iter().zip(Sequel::of_each(&commands)) {
            self.restart_timeout();
            self.interruption.check()?;
            let mut response = self.execute(command, Arguments::default(), sequel)?;
            let formats = match command {
                Command::Connection(ConnectionCommand::Fetch { name, .. }) => self.describe_cursor(name)?.1,
                _ => Formats::TEXT,
            };
            if let Response::Rows(cursor) = &response {
                self.reply(formats.row_description(&cursor.columns)?)?;
            }
            self.send_response(&mut response, &formats, None)?;
        }
        Ok(())
    }

    /// Starts the time in which a cancellation counts.
    pub(super) fn begin_statement(&mut self) {
        self.interruption.forget_request();
        self.restart_timeout();
    }

    fn restart_timeout(&mut self) {
        self.interruption.time_out_after(self.backend.settings.statement_timeout());
    }

    pub(super) fn execute(&mut self, command: &Command, arguments: Arguments<'_>, sequel: Sequel) -> Answer<Response> {
        let response = self.carry_out(command, arguments, sequel);
        if response.is_err() {
            // The engine knows that a query was cancelled, but not why.
            self.interruption.check()?;
        }
        response
    }

    fn carry_out(&mut self, command: &Command, arguments: Arguments<'_>, sequel: Sequel) -> Answer<Response> {
        let has_failed = self.backend.block == Block::Failed;
        let response = self.backend.execute(command, arguments, sequel)?;
        let command = match command {
            Command::Connection(command) => command,
            Command::Declare(declaration) => return self.declare(declaration, arguments, sequel).map(|()| response),
            Command::Empty | Command::Sql(_) => return Ok(response),
        };
        match command {
            ConnectionCommand::Fetch { name, movement, is_silent } => return self.fetch(name, *movement, *is_silent),
            ConnectionCommand::Close(name) => self.close_cursors(name.as_deref())?,
            ConnectionCommand::Commit => self.end_cursors(!has_failed),
            ConnectionCommand::Rollback => self.end_cursors(false),
            ConnectionCommand::Deallocate(Some(name)) => _ = self.statements.remove(name),
            ConnectionCommand::Deallocate(None) => self.statements.clear(),
            ConnectionCommand::DiscardAll => {
                self.statements.clear();
                self.cursors.clear();
            }
            _ => {}
        }
        Ok(response)
    }

    /// Sends a response, but at most `limit` of its rows. Returns whether that completed it.
    pub(super) fn send_response(
        &mut self,
        response: &mut Response,
        formats: &Formats,
        limit: Option<u64>,
    ) -> Answer<bool> {
        let tag = match response {
            Response::Empty => {
                self.reply(EmptyQueryResponse::new())?;
                return Ok(true);
            }
            Response::Done(tag) => std::mem::take(tag),
            Response::Rows(cursor) => {
                let spelling = self.backend.spelling.clone();
                let count = self.read_rows(cursor, limit, |wire, row, columns| {
                    wire.send(formats.data_row(row, columns, &spelling))
                })?;
                if Some(count) == limit {
                    return Ok(false);
                }
                if cursor.tag == "SHOW" { cursor.tag.to_owned() } else { format!("{} {count}", cursor.tag) }
            }
            Response::CopyIn { table, columns, options } => format!("COPY {}", self.copy_in(table, columns, options)?),
            Response::CopyOut(cursor, options) => format!("COPY {}", self.copy_out(cursor, options)?),
        };
        self.reply(CommandComplete::new(tag))?;
        Ok(true)
    }

    /// Gives their number.
    pub(super) fn skip_rows(&mut self, cursor: &mut Cursor) -> Answer<u64> {
        self.read_rows(cursor, None, |_, _, _| Ok(()))
    }

    pub(super) fn read_rows(
        &mut self,
        cursor: &mut Cursor,
        limit: Option<u64>,
        mut send: impl FnMut(&mut Wire, &[Value], &[Field]) -> Answer<()>,
    ) -> Answer<u64> {
        let mut count = 0;
        let mut wait = Duration::ZERO;
        while Some(count) != limit {
            self.interruption.check()?;
            // A push query knows that it was cancelled, but not why.
            let next = cursor.next(wait).or_else(|failure| self.interruption.check().and(Err(failure)))?;
            for notice in cursor.notices.drain(..) {
                self.wire.send(notice)?;
            }
            match next {
                Poll::Ready(Some(row)) => {
                    send(self.wire, &row, &cursor.columns)?;
                    count += 1;
                    wait = Duration::ZERO;
                }
                Poll::Ready(None) => break,
                // The client gets what has been buffered before this thread starts to wait.
                Poll::Pending if wait.is_zero() => {
                    self.wire.flush()?;
                    wait = IDLE_CHECK;
                }
                Poll::Pending => self.wire.check_open()?,
            }
        }
        Ok(count)
    }
}
