//! Who answers each statement of a client's text: the engine, or the connection itself.

use super::declared::Declaration;
use super::failure::Answer;
use super::settings::Settings;
use crate::sql::{ConnectionCommand, Parsed, parse};

pub(super) enum Command {
    Empty,
    Sql(Parsed),
    Connection(ConnectionCommand),
    Declare(Declaration),
}

/// What comes after a command in its request.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sequel {
    Nothing,
    /// Nothing that could be undone.
    Reads,
    Writes,
    /// The client has not said yet.
    Unknown,
}

impl Sequel {
    /// For each of the commands of one text.
    pub(super) fn of_each(commands: &[Command]) -> Vec<Self> {
        let mut sequels = Vec::with_capacity(commands.len());
        let mut sequel = Self::Nothing;
        for command in commands.iter().rev() {
            sequels.push(sequel);
            sequel = match command {
                Command::Connection(ConnectionCommand::Commit) => Self::Reads,
                Command::Connection(ConnectionCommand::Begin { .. } | ConnectionCommand::Rollback) => Self::Writes,
                _ if command.is_write() || sequel == Self::Writes => Self::Writes,
                _ => Self::Reads,
            };
        }
        sequels.reverse();
        sequels
    }
}

impl Command {
    pub(super) fn is_write(&self) -> bool {
        matches!(self, Self::Sql(statement) if !statement.is_read())
    }

    /// The commands in a text. There is at least one.
    pub(super) fn parse(text: &str) -> Answer<Vec<Self>> {
        let statements = parse(text, None)?;
        if statements.is_empty() {
            return Ok(vec![Self::Empty]);
        }
        statements.into_iter().map(Self::of).collect()
    }

    fn of(statement: Parsed) -> Answer<Self> {
        Ok(match statement.connection_command() {
            // The engine's error says what can be shown.
            Some(ConnectionCommand::Show(name)) if name != "all" && !Settings::exists(&name) => Self::Sql(statement),
            Some(ConnectionCommand::Declare { name, query, is_binary, is_held }) => {
                let query = parse(&query, None)?.pop().unwrap_or(statement);
                Self::Declare(Declaration { name, query, is_binary, is_held })
            }
            Some(command) => Self::Connection(command),
            None => Self::Sql(statement),
        })
    }
}
