//! One connection from its greeting to its end: the loop over its messages.

use std::net::TcpStream;
use std::sync::Arc;

use pgwire::messages::PgWireFrontendMessage as Incoming;
use pgwire::messages::response::{ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;

use super::backend::Backend;
use super::block::Block;
use super::clients::Clients;
use super::failure::{Answer, without_nul};
use super::memory::Account;
use super::security::Security;
use super::session::Session;
use super::startup::{greet, unexpected};
use super::wire::Wire;
use crate::Engine;
use crate::runtime::Wakeup;

/// Serves a connection until it ends.
pub(super) fn serve(socket: Arc<TcpStream>, engine: Engine, security: &Security, clients: &Clients) {
    let account = Account::new(clients.memory.clone());
    let Ok(mut wire) = Wire::new(socket, &account) else { return };
    if let Err(failure) = greet_and_serve(&mut wire, engine, account, security, clients) {
        _ = wire.send(failure.into_fatal().into_response());
    }
    _ = wire.flush();
    clients.after_request.wake();
}

fn greet_and_serve(
    wire: &mut Wire,
    mut engine: Engine,
    account: Account,
    security: &Security,
    clients: &Clients,
) -> Answer<()> {
    let Some((registration, settings)) = greet(wire, security, clients)? else { return Ok(()) };
    let interruption = registration.interruption.clone();
    engine.cancel_queries_when(move || interruption.check().is_err());
    let backend = Backend::new(engine, settings, account.clone());
    Session::new(wire, backend, account, registration.interruption.clone()).serve_messages(&clients.after_request)
}

impl Session<'_> {
    fn serve_messages(&mut self, after_request: &Wakeup) -> Answer<()> {
        self.ready()?;
        // After an error, the rest of an extended request is ignored.
        let mut is_skipping = false;
        loop {
            let message = self.wire.receive()?;
            let ends_request = matches!(message, Incoming::Sync(_) | Incoming::Query(_));
            let mut result = match message {
                Incoming::Terminate(_) => return Ok(()),
                Incoming::Sync(_) => Ok(()),
                _ if is_skipping => continue,
                message => self.handle(message),
            };
            if result.is_ok() && ends_request {
                result = self.backend.end_request();
            }
            if let Err(failure) = result {
                if failure.is_fatal() {
                    return Err(failure);
                }
                self.backend.fail();
                if self.backend.block == Block::Outside {
                    self.end_cursors(false);
                }
                self.reply(failure.into_response())?;
                is_skipping = true;
            }
            if ends_request {
                is_skipping = false;
                self.ready()?;
                after_request.wake();
            }
        }
    }

    fn handle(&mut self, message: Incoming) -> Answer<()> {
        match message {
            Incoming::Query(query) => self.simple_query(&query.query),
            Incoming::Parse(parse) => self.parse(parse),
            Incoming::Bind(bind) => self.bind(bind),
            Incoming::Describe(describe) => self.describe(describe),
            Incoming::Execute(execute) => self.execute_portal(execute),
            Incoming::Close(close) => self.close(close),
            Incoming::Flush(_) => Ok(self.wire.flush()?),
            // These are what is left of a `COPY` that failed.
            Incoming::CopyData(_) | Incoming::CopyDone(_) | Incoming::CopyFail(_) => Ok(()),
            _ => Err(unexpected()),
        }
    }

    fn ready(&mut self) -> Answer<()> {
        let status = self.backend.status();
        if status == TransactionStatus::Idle {
            self.portals.clear();
            self.end_cursors(true);
        }
        if std::mem::take(&mut self.backend.has_news) {
            let reported = self.backend.settings.reported();
            for (name, value) in reported.iter().filter(|setting| !self.reported.contains(setting)) {
                self.wire.send(ParameterStatus::new((*name).to_owned(), without_nul(value)))?;
            }
            self.reported = reported;
        }
        self.reply(ReadyForQuery::new(status))
    }
}
