//! The messages of the extended protocol.

use std::rc::Rc;

use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete, PortalSuspended,
    TARGET_TYPE_BYTE_STATEMENT,
};

use super::backend::{Arguments, Response};
use super::command::{Command, Sequel};
use super::failure::{Answer, Failure, state};
use super::prepared::{Portal, Prepared};
use super::session::Session;
use super::values::{Formats, Oid, declared_type, wire_type};
use crate::engine::Signature;
use crate::sql::ConnectionCommand;
use crate::{DataType, Field};

/// What a statement or a portal is taken to hold besides its text and its values.
const OVERHEAD_BYTES: usize = 1024;
/// Each can be a push query, with a thread of its own.
const MAX_PORTALS: usize = 64;

/// What a client declares for a parameter whose type it leaves to the server.
const UNSPECIFIED_OID: Oid = 0;

impl Session<'_> {
    pub(super) fn parse(&mut self, Parse { name, query, type_oids, .. }: Parse) -> Answer<()> {
        let name = name.unwrap_or_default();
        if !name.is_empty() && self.statements.contains_key(&name) {
            let message = format!("prepared statement \"{name}\" already exists");
            return Err(Failure::new(state::DUPLICATE_PREPARED_STATEMENT, message));
        }
        self.statements.remove(&name);
        let hold = self.account.hold(OVERHEAD_BYTES + name.len() + query.len())?;
        let Ok([command]) = <[Command; 1]>::try_from(Command::parse(&query)?) else {
            return Err(Failure::new(state::SYNTAX_ERROR, "a prepared statement cannot hold several commands"));
        };
        let declared: Vec<DataType> = type_oids.iter().map(|oid| declared_type(*oid)).collect();
        let Signature { parameters: mut types, mut columns, has_oid_arrays, .. } =
            self.backend.describe(&command, &declared)?;
        if let Command::Connection(ConnectionCommand::Fetch { name, is_silent: false, .. }) = &command {
            (columns, _) = self.describe_cursor(name)?;
        }
        // A client may declare parameters that the text never uses.
        types.resize(types.len().max(declared.len()), DataType::Varchar);
        let mut parameters = Vec::new();
        for (index, data_type) in types.into_iter().enumerate() {
            let oid = match type_oids.get(index) {
                None | Some(&UNSPECIFIED_OID) => wire_type(&data_type, has_oid_arrays),
                Some(&declared) => declared,
            };
            parameters.push((oid, data_type));
        }
        let statement = Prepared { command, declared, parameters, columns, has_oid_arrays, _hold: hold };
        self.statements.insert(name, Rc::new(statement));
        self.wire.send(ParseComplete::new())
    }

    pub(super) fn bind(&mut self, bind: Bind) -> Answer<()> {
        let statement = self.statement(bind.statement_name)?;
        let given = bind.parameters.len();
        let needed = statement.parameters.len();
        if given != needed {
            let message = format!("the statement has {needed} parameters, but was given {given}");
            return Err(Failure::new(state::PROTOCOL_VIOLATION, message));
        }
        let name = bind.portal_name.unwrap_or_default();
        self.portals.remove(&name);
        if self.portals.len() >= MAX_PORTALS {
            return Err(Failure::new(state::PROGRAM_LIMIT_EXCEEDED, format!("{MAX_PORTALS} portals are already open")));
        }
        let bytes = bind.parameters.iter().flatten().map(|bytes| bytes.len()).sum();
        let hold = self.account.hold(OVERHEAD_BYTES + name.len() + bytes)?;
        let parameter_formats = Formats::new(bind.parameter_format_codes, needed)?;
        let values = parameter_formats.decode(&bind.parameters, &statement.parameters, &self.backend.spelling)?;
        let formats = Formats::new(bind.result_column_format_codes, statement.columns.len())?;
        let formats = formats.with_oid_arrays(statement.has_oid_arrays);
        self.portals.insert(name, Portal { statement, values, bytes, formats, response: None, _hold: hold });
        self.begin_statement();
        self.wire.send(BindComplete::new())
    }

    pub(super) fn describe(&mut self, Describe { target_type, name, .. }: Describe) -> Answer<()> {
        if target_type == TARGET_TYPE_BYTE_STATEMENT {
            let statement = self.statement(name)?;
            self.wire.send(ParameterDescription::new(statement.parameters.iter().map(|(oid, _)| *oid).collect()))?;
            return self.describe_rows(&statement.columns, &Formats::TEXT.with_oid_arrays(statement.has_oid_arrays));
        }
        // In PostgreSQL a cursor is a portal too.
        if let Some(Ok((columns, formats))) = name.as_deref().map(|name| self.describe_cursor(name)) {
            return self.describe_rows(&columns, &formats);
        }
        let (name, mut portal) = self.take_portal(name)?;
        // The values can widen a query's types, so only running it tells them for sure.
        let Prepared { command, columns, .. } = &*portal.statement.clone();
        if portal.response.is_none() && !columns.is_empty() && !command.is_write() {
            portal.response = Some(self.start(&portal, Sequel::Unknown)?);
        }
        let columns = if let Some(Response::Rows(cursor)) = &portal.response { &cursor.columns } else { columns };
        self.describe_rows(columns, &portal.formats)?;
        self.portals.insert(name, portal);
        Ok(())
    }

    fn describe_rows(&mut self, columns: &[Field], formats: &Formats) -> Answer<()> {
        if columns.is_empty() { self.wire.send(NoData::new()) } else { self.reply(formats.row_description(columns)?) }
    }

    pub(super) fn execute_portal(&mut self, Execute { name, max_rows, .. }: Execute) -> Answer<()> {
        let (name, mut portal) = self.take_portal(name)?;
        let mut response = match portal.response.take() {
            Some(response) => self.backend.check_not_failed(&portal.statement.command).map(|()| response)?,
            None => {
                // A write that is known to be alone never has to be run again.
                let is_last = self.wire.is_sync_next(portal.statement.command.is_write())?;
                let sequel = if is_last { Sequel::Nothing } else { Sequel::Unknown };
                let response = self.start(&portal, sequel)?;
                portal.statement.check_columns(&response)?;
                response
            }
        };
        let limit = u64::try_from(max_rows).ok().filter(|limit| *limit > 0);
        let is_complete = self.send_response(&mut response, &portal.formats, limit)?;
        if !is_complete {
            self.wire.send(PortalSuspended::new())?;
            self.begin_statement();
        }
        // Rows can be asked for again after their end, but a write must not run twice.
        if matches!(response, Response::Rows(_)) {
            self.portals.insert(name, Portal { response: Some(response), ..portal });
        }
        Ok(())
    }

    pub(super) fn close(&mut self, Close { target_type, name, .. }: Close) -> Answer<()> {
        let name = name.unwrap_or_default();
        if target_type == TARGET_TYPE_BYTE_STATEMENT {
            self.statements.remove(&name);
        } else {
            self.portals.remove(&name);
        }
        self.wire.send(CloseComplete::new())
    }

    fn start(&mut self, portal: &Portal, sequel: Sequel) -> Answer<Response> {
        let arguments = Arguments { declared: &portal.statement.declared, values: &portal.values, bytes: portal.bytes };
        self.execute(&portal.statement.command, arguments, sequel)
    }

    fn statement(&self, name: Option<String>) -> Answer<Rc<Prepared>> {
        let name = name.unwrap_or_default();
        let missing =
            || Failure::new(state::INVALID_SQL_STATEMENT_NAME, format!("prepared statement \"{name}\" does not exist"));
        self.statements.get(&name).cloned().ok_or_else(missing)
    }

    fn take_portal(&mut self, name: Option<String>) -> Answer<(String, Portal)> {
        let name = name.unwrap_or_default();
        let missing = || Failure::new(state::INVALID_CURSOR_NAME, format!("portal \"{name}\" does not exist"));
        self.portals.remove_entry(&name).ok_or_else(missing)
    }
}
