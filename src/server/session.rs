//! What a connection holds between messages, and how it runs commands and sends their results.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use pgwire::messages::copy::{CopyData, CopyDone, CopyInResponse, CopyOutResponse};
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};
use pgwire::messages::{Message, PgWireFrontendMessage as Incoming};

use super::backend::{Arguments, Backend, Response};
use super::command::{Command, Sequel};
use super::copy::{CopyFormat, CopyReader};
use super::cursor::Cursor;
use super::failure::{Answer, Failure, state};
use super::interruption::Interruption;
use super::memory::Account;
use super::prepared::{Portal, Prepared};
use super::startup::unexpected;
use super::values::{Formats, column_count};
use super::wire::Wire;
use crate::{ConnectionCommand, CopyOptions, Field, Value};

/// How soon a push query that has no rows notices a cancellation or a closed connection.
const IDLE_CHECK: Duration = Duration::from_millis(50);

/// The code for `COPY`'s text and CSV formats, as a whole and for each column.
const COPY_AS_TEXT: i8 = 0;

pub(super) struct Session<'a> {
    pub(super) wire: &'a mut Wire,
    pub(super) backend: Backend,
    pub(super) account: Account,
    pub(super) statements: HashMap<String, Rc<Prepared>>,
    pub(super) portals: HashMap<String, Portal>,
    interruption: Arc<Interruption>,
}

impl<'a> Session<'a> {
    pub(super) fn new(wire: &'a mut Wire, backend: Backend, account: Account, interruption: Arc<Interruption>) -> Self {
        Self { wire, backend, account, statements: HashMap::new(), portals: HashMap::new(), interruption }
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
            if let Response::Rows(cursor) = &response {
                self.reply(Formats::TEXT.row_description(&cursor.columns)?)?;
            }
            self.send_response(&mut response, &Formats::TEXT, None)?;
        }
        Ok(())
    }

    /// Starts the time in which a cancellation counts.
    pub(super) fn begin_statement(&mut self) {
        self.interruption.forget_request();
        self.restart_timeout();
    }

    fn restart_timeout(&mut self) {
        self.interruption.time_out_after(self.backend.settings.statement_timeout);
    }

    pub(super) fn execute(&mut self, command: &Command, arguments: Arguments<'_>, sequel: Sequel) -> Answer<Response> {
        let response = self.backend.execute(command, arguments, sequel);
        if response.is_err() {
            // The engine knows that a query was cancelled, but not why.
            self.interruption.check()?;
        }
        let response = response?;
        match command {
            Command::Connection(ConnectionCommand::Deallocate(Some(name))) => _ = self.statements.remove(name),
            Command::Connection(ConnectionCommand::Deallocate(None) | ConnectionCommand::DiscardAll) => {
                self.statements.clear()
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
                let count = self.send_rows(cursor, limit, |row, columns| formats.data_row(row, columns))?;
                if Some(count) == limit {
                    return Ok(false);
                }
                format!("SELECT {count}")
            }
            Response::CopyIn { table, columns, options } => format!("COPY {}", self.copy_in(table, columns, options)?),
            Response::CopyOut(cursor, options) => format!("COPY {}", self.copy_out(cursor, options)?),
        };
        self.reply(CommandComplete::new(tag))?;
        Ok(true)
    }

    fn send_rows<M: Message>(
        &mut self,
        cursor: &mut Cursor,
        limit: Option<u64>,
        encode: impl Fn(&[Value], &[Field]) -> M,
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
                    self.wire.send(encode(&row, &cursor.columns))?;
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

    fn copy_out(&mut self, cursor: &mut Cursor, options: &CopyOptions) -> Answer<u64> {
        let format = CopyFormat::new(options)?;
        self.reply(CopyOutResponse::new(
            COPY_AS_TEXT,
            column_count(&cursor.columns)?,
            vec![COPY_AS_TEXT.into(); cursor.columns.len()],
        ))?;
        if options.header {
            self.wire.send(CopyData::new(format.header(&cursor.columns).into()))?;
        }
        let count = self.send_rows(cursor, None, |row, columns| CopyData::new(format.line(row, columns).into()))?;
        self.wire.send(CopyDone::new())?;
        Ok(count)
    }

    fn copy_in(&mut self, table: &str, columns: &[Field], options: &CopyOptions) -> Answer<u64> {
        let mut reader = CopyReader::new(CopyFormat::new(options)?, columns, options.header);
        self.reply(CopyInResponse::new(
            COPY_AS_TEXT,
            column_count(columns)?,
            vec![COPY_AS_TEXT.into(); columns.len()],
        ))?;
        let mut count = 0;
        loop {
            let message = self.wire.receive()?;
            self.interruption.check()?;
            match message {
                Incoming::CopyData(CopyData { data, .. }) => {
                    count += self.backend.insert(table, columns, reader.read(&data)?, data.len())?;
                }
                Incoming::CopyDone(_) => return Ok(count + self.backend.insert(table, columns, reader.finish()?, 0)?),
                Incoming::CopyFail(failed) => {
                    return Err(Failure::new(state::QUERY_CANCELED, format!("COPY failed: {}", failed.message)));
                }
                // Drivers send these before they know that the statement is a `COPY`.
                Incoming::Flush(_) | Incoming::Sync(_) => {}
                _ => return Err(unexpected()),
            }
        }
    }
}
