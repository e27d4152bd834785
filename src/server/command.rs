//! Who answers each statement of a client's text: the engine, or the connection itself.

use super::catalog::CatalogQuery;
use super::failure::Answer;
use super::settings::Settings;
use crate::{ConnectionCommand, Statement};

pub(super) enum Command {
    Empty,
    Sql(Statement),
    Connection(ConnectionCommand),
    Catalog(CatalogQuery),
}

impl Command {
    /// The commands in a text. There is at least one.
    pub(super) fn parse(text: &str) -> Answer<Vec<Self>> {
        // These use syntax that only PostgreSQL has, so the parser would refuse them.
        if let Some(query) = CatalogQuery::recognise(text) {
            return Ok(vec![Self::Catalog(query)]);
        }
        let statements = Statement::parse(text)?;
        if statements.is_empty() {
            return Ok(vec![Self::Empty]);
        }
        Ok(statements.into_iter().map(Self::of).collect())
    }

    fn of(statement: Statement) -> Self {
        match statement.connection_command() {
            // The engine's error says what can be shown.
            Some(ConnectionCommand::Show(name)) if !Settings::exists(&name) => Self::Sql(statement),
            Some(command) => Self::Connection(command),
            None => Self::Sql(statement),
        }
    }
}
