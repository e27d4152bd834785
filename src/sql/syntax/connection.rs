//! Transactions, settings, and the other statements that concern a client's connection.

use super::ConnectionCommand;
use super::ast::{Body, Name, Query, Select, SelectItem, Statement};
use super::lexer::TokenKind;
use super::parser::Parser;
use crate::error::Result;

/// PostgreSQL's functions that describe a connection.
const IDENTITY_FUNCTIONS: [&str; 5] = ["version", "current_schema", "current_database", "current_user", "session_user"];

impl Statement {
    pub(super) fn connection_command(&self) -> Option<ConnectionCommand> {
        match self {
            Self::Connection(command) => Some(command.clone()),
            Self::Setting { for_connection, .. } => for_connection.clone(),
            Self::ShowSetting(name) => Some(ConnectionCommand::Show(name.text.clone())),
            Self::Identity { function, .. } => Some(ConnectionCommand::Identity(function.clone())),
            _ => None,
        }
    }
}

impl Parser<'_> {
    pub(super) fn begin(&mut self) -> Result<Statement> {
        const DEFAULT_MODES: &[&str] = &[
            "ISOLATION LEVEL READ COMMITTED",
            "ISOLATION LEVEL READ UNCOMMITTED",
            "READ WRITE",
            "NOT DEFERRABLE",
            "DEFERRABLE",
        ];
        self.eat_any(&["TRANSACTION", "WORK"]);
        let mut read_only = false;
        let mut repeatable_read = false;
        while self.kind() != TokenKind::End {
            if self.eat("READ ONLY") {
                read_only = true;
            } else if self.eat_any(&["ISOLATION LEVEL REPEATABLE READ", "ISOLATION LEVEL SERIALIZABLE"]) {
                repeatable_read = true;
            } else if !self.eat_any(DEFAULT_MODES) && !self.eat(",") {
                break;
            }
        }
        Ok(Statement::Connection(ConnectionCommand::Begin { read_only, repeatable_read }))
    }

    pub(super) fn end_transaction(&mut self, command: ConnectionCommand) -> Result<Statement> {
        self.eat_any(&["TRANSACTION", "WORK"]);
        self.refuse(&["TO SAVEPOINT"])?;
        Ok(Statement::Connection(command))
    }

    /// PostgreSQL's settings have bare names. A name in quotes is one of ksqlDB's properties, which are the engine's.
    pub(super) fn set(&mut self) -> Result<Statement> {
        // `SESSION` and `LOCAL` can also be names.
        let has_scope = self.is_any(0, "SESSION LOCAL") && self.peek(1).kind == TokenKind::Word && !self.is(1, "TO");
        if has_scope {
            self.advance();
        }
        let is_bare = self.kind() == TokenKind::Word;
        let is_time_zone = self.eat("TIME ZONE");
        let name = if is_time_zone { "timezone".to_owned() } else { self.setting_name()? };
        if !is_time_zone && !self.eat("TO") {
            self.expect("=")?;
        }

        let start = self.span();
        let is_text = self.kind() == TokenKind::Text;
        self.eat("+");
        let value = self.list(Self::plain_value)?.join(", ");
        if !is_bare {
            return Ok(Statement::Setting { name, value: Some(value), for_connection: None });
        }
        // A connection also takes values such as `Etc/UTC` and `5 s` without quotes.
        let is_loose = !is_text && self.skip_to_next_statement();

        let connection_value = if is_text { Some(value.clone()) } else { bare_value(self.text_since(start)) };
        let command = ConnectionCommand::Set { name: name.clone(), value: connection_value };
        if has_scope || is_time_zone || is_loose {
            return Ok(Statement::Connection(command));
        }
        Ok(Statement::Setting { name, value: Some(value), for_connection: Some(command) })
    }

    pub(super) fn reset(&mut self) -> Result<Statement> {
        let is_bare = self.kind() == TokenKind::Word;
        let name = self.setting_name()?;
        let for_connection = match name.as_str() {
            _ if !is_bare => None,
            "all" => Some(ConnectionCommand::ResetAll),
            _ => Some(ConnectionCommand::Set { name: name.clone(), value: None }),
        };
        Ok(Statement::Setting { name, value: None, for_connection })
    }

    pub(super) fn unset(&mut self) -> Result<Statement> {
        Ok(Statement::Setting { name: self.setting_name()?, value: None, for_connection: None })
    }

    fn setting_name(&mut self) -> Result<String> {
        let mut name = self.plain_value()?;
        while self.eat(".") {
            name = format!("{name}.{}", self.label()?);
        }
        Ok(name.to_lowercase())
    }

    /// What follows `SHOW`, if it can be the name of a setting.
    pub(super) fn shown_setting(&mut self) -> Option<Name> {
        let start = self.span();
        let phrases = [("TIME ZONE", "timezone"), ("TRANSACTION ISOLATION LEVEL", "transaction_isolation")];
        let name = match self.choose(&phrases) {
            Some(name) => name,
            None if self.kind() == TokenKind::Word && self.peek(1).kind == TokenKind::End => self.advance(),
            None => return None,
        };
        Some(Name { text: name.to_lowercase(), span: self.since(start) })
    }

    pub(super) fn deallocate(&mut self) -> Result<Statement> {
        if self.peek(1).kind != TokenKind::End {
            self.eat("PREPARE");
        }
        // The protocol's names of statements have case, and SQL reaches capitals only through quotes.
        let name = match self.kind() {
            TokenKind::Word if self.eat("ALL") => None,
            TokenKind::Quoted => Some(self.label()?.text),
            _ => Some(self.plain_value()?.to_ascii_lowercase()),
        };
        Ok(Statement::Connection(ConnectionCommand::Deallocate(name)))
    }

    pub(super) fn discard(&mut self) -> Result<Statement> {
        self.expect("ALL")?;
        Ok(Statement::Connection(ConnectionCommand::DiscardAll))
    }

    /// `SELECT [pg_catalog.]function[()]`, if that is the whole statement and the function describes the connection.
    pub(super) fn identity_query(&mut self) -> Result<Option<Statement>> {
        let prefix = if self.at("SELECT pg_catalog .") { "SELECT pg_catalog ." } else { "SELECT" };
        let name_at = prefix.split(' ').count();
        let Some(function) = IDENTITY_FUNCTIONS.into_iter().find(|function| self.is(name_at, function)) else {
            return Ok(None);
        };
        let has_parentheses = self.is(name_at + 1, "(") && self.is(name_at + 2, ")");
        let end_at = if has_parentheses { name_at + 3 } else { name_at + 1 };
        let start = self.span();
        if self.peek(end_at).kind != TokenKind::End || !self.eat(prefix) {
            return Ok(None);
        }

        let items = vec![SelectItem::Expr { expr: self.expr()?, alias: None }];
        let select = Select { items, span: start, ..Select::default() };
        let query = Query::of(Body::Select(select.into()), self.since(start));
        Ok(Some(Statement::Identity { function: function.to_owned(), query: query.into() }))
    }
}

/// A value that is not in single quotes stays as it was written, so `SHOW search_path` gives text that can be set again.
fn bare_value(written: &str) -> Option<String> {
    if written.eq_ignore_ascii_case("DEFAULT") { None } else { Some(written.to_owned()) }
}
