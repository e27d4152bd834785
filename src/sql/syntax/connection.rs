//! Transactions, settings, and the other statements that concern a client's connection.

use super::ConnectionCommand;
use super::ast::{Name, Statement};
use super::lexer::TokenKind;
use super::parser::Parser;
use crate::error::Result;

impl Statement {
    pub(super) fn connection_command(&self) -> Option<ConnectionCommand> {
        match self {
            Self::Connection(command) => Some(command.clone()),
            Self::Setting { for_connection, .. } => for_connection.clone(),
            Self::ShowSetting(name) => Some(ConnectionCommand::Show(name.text.clone())),
            _ => None,
        }
    }
}

impl Parser<'_> {
    pub(super) fn begin(&mut self) -> Result<Statement> {
        self.eat_any(&["TRANSACTION", "WORK"]);
        let modes = self.modes("");
        let read_only = modes.iter().any(|(_, value)| value == "on");
        let repeatable_read = modes.iter().any(|(_, value)| value == "repeatable read" || value == "serializable");
        Ok(Statement::Connection(ConnectionCommand::Begin { read_only, repeatable_read, modes }))
    }

    /// A transaction's modes, as the settings that stand for them, whose names start with the `prefix`.
    fn modes(&mut self, prefix: &str) -> Vec<(String, String)> {
        const MODES: [(&str, (&str, &str)); 6] = [
            ("ISOLATION LEVEL READ UNCOMMITTED", ("isolation", "read uncommitted")),
            ("ISOLATION LEVEL READ COMMITTED", ("isolation", "read committed")),
            ("ISOLATION LEVEL REPEATABLE READ", ("isolation", "repeatable read")),
            ("ISOLATION LEVEL SERIALIZABLE", ("isolation", "serializable")),
            ("READ ONLY", ("read_only", "on")),
            ("READ WRITE", ("read_only", "off")),
        ];
        let mut modes = Vec::new();
        loop {
            match self.choose(&MODES) {
                Some((name, value)) => modes.push((format!("{prefix}transaction_{name}"), value.to_owned())),
                None if self.eat_any(&["NOT DEFERRABLE", "DEFERRABLE", ","]) => {}
                None => return modes,
            }
        }
    }

    pub(super) fn commit(&mut self) -> Result<Statement> {
        self.eat_any(&["TRANSACTION", "WORK"]);
        Ok(Statement::Connection(ConnectionCommand::Commit))
    }

    pub(super) fn rollback(&mut self) -> Result<Statement> {
        self.eat_any(&["TRANSACTION", "WORK"]);
        let savepoint = self.after("TO", Self::savepoint_name)?;
        Ok(Statement::Connection(savepoint.map_or(ConnectionCommand::Rollback, ConnectionCommand::RollbackTo)))
    }

    pub(super) fn savepoint_name(&mut self) -> Result<String> {
        if self.peek(1).kind != TokenKind::End {
            self.eat("SAVEPOINT");
        }
        self.folded_name()
    }

    /// The protocol's names have case, and SQL reaches capitals only through quotes.
    pub(super) fn folded_name(&mut self) -> Result<String> {
        let is_quoted = self.kind() == TokenKind::Quoted;
        self.label().map(|name| if is_quoted { name.text } else { name.text.to_ascii_lowercase() })
    }

    pub(super) fn unlisten(&mut self) -> Result<Statement> {
        if !self.eat("*") {
            self.label()?;
        }
        Ok(Statement::Connection(ConnectionCommand::Nothing("UNLISTEN")))
    }

    /// PostgreSQL's settings have bare names. A name in quotes is one of ksqlDB's properties, which are the engine's.
    pub(super) fn set(&mut self) -> Result<Statement> {
        if self.eat("SESSION AUTHORIZATION DEFAULT") {
            return Ok(Statement::Connection(ConnectionCommand::Nothing("SET")));
        }
        if self.eat("SESSION CHARACTERISTICS AS TRANSACTION") {
            return Ok(Statement::Connection(ConnectionCommand::SetModes(self.modes("default_"))));
        }
        if self.at("TRANSACTION") && self.is_any(1, "ISOLATION READ DEFERRABLE NOT") {
            self.advance();
            return Ok(Statement::Connection(ConnectionCommand::SetModes(self.modes(""))));
        }
        // `SESSION` and `LOCAL` can also be names.
        let has_scope = self.is_any(0, "SESSION LOCAL") && self.peek(1).kind == TokenKind::Word && !self.is(1, "TO");
        let is_local = has_scope && self.advance().eq_ignore_ascii_case("LOCAL");
        let is_bare = self.kind() == TokenKind::Word;
        let is_time_zone = self.eat("TIME ZONE");
        let name = if is_time_zone { "timezone".to_owned() } else { self.setting_name()? };
        if !is_time_zone && !self.eat("TO") {
            self.expect("=")?;
        }

        if is_time_zone && self.eat("LOCAL") {
            return Ok(Statement::Connection(ConnectionCommand::Set { name, value: None, is_local }));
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
        let command = ConnectionCommand::Set { name: name.clone(), value: connection_value, is_local };
        if has_scope || is_time_zone || is_loose {
            return Ok(Statement::Connection(command));
        }
        Ok(Statement::Setting { name, value: Some(value), for_connection: Some(command) })
    }

    pub(super) fn reset(&mut self) -> Result<Statement> {
        let is_bare = self.kind() == TokenKind::Word;
        let name = if self.eat("TIME ZONE") { "timezone".to_owned() } else { self.setting_name()? };
        let for_connection = match name.as_str() {
            _ if !is_bare => None,
            "all" => Some(ConnectionCommand::ResetAll),
            _ => Some(ConnectionCommand::Set { name: name.clone(), value: None, is_local: false }),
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
            Some(name) => name.to_owned(),
            None if self.kind() == TokenKind::Word && (self.peek(1).kind == TokenKind::End || self.is(1, ".")) => {
                self.setting_name().ok()?
            }
            None if self.kind() == TokenKind::Quoted => self.label().ok()?.text,
            None => return None,
        };
        Some(Name { text: name.to_lowercase(), span: self.since(start) })
    }

    pub(super) fn deallocate(&mut self) -> Result<Statement> {
        if self.peek(1).kind != TokenKind::End {
            self.eat("PREPARE");
        }
        let name = match self.kind() {
            TokenKind::Word if self.eat("ALL") => None,
            TokenKind::Word | TokenKind::Quoted => Some(self.folded_name()?),
            _ => Some(self.plain_value()?),
        };
        Ok(Statement::Connection(ConnectionCommand::Deallocate(name)))
    }

    pub(super) fn discard(&mut self) -> Result<Statement> {
        if self.eat_any(&["PLANS", "SEQUENCES", "TEMPORARY", "TEMP"]) {
            return Ok(Statement::Connection(ConnectionCommand::Nothing("DISCARD")));
        }
        self.expect("ALL")?;
        Ok(Statement::Connection(ConnectionCommand::DiscardAll))
    }
}

/// A value that is not in single quotes stays as it was written, so `SHOW search_path` gives text that can be set again.
fn bare_value(written: &str) -> Option<String> {
    if written.eq_ignore_ascii_case("DEFAULT") { None } else { Some(written.to_owned()) }
}
