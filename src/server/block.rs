//! Transaction blocks, savepoints and settings: the commands that the connection carries out itself.

use super::backend::{Backend, Response};
use super::cursor::Cursor;
use super::failure::{Answer, Failure, notice, state, warning};
use super::settings::{ISOLATION, READ_ONLY, Settings};
use crate::sql::{ConnectionCommand, Savepoint};
use crate::{DataType, Field};

/// Where the client stands with `BEGIN`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Block {
    Outside,
    /// It has run no statement yet, so its modes can still change.
    Fresh,
    Open,
    Failed,
}

/// The columns of `SHOW`.
pub(super) fn shown_columns(name: &str) -> Vec<Field> {
    let names = if name == "all" { vec!["name", "setting"] } else { vec![Settings::spelling_of(name)] };
    names.into_iter().map(|name| Field::new(name, DataType::Varchar)).collect()
}

impl Backend {
    /// Prepared statements and cursors are the session's, which drops them.
    pub(super) fn run_on_connection(&mut self, command: &ConnectionCommand) -> Answer<Response> {
        let tag = match command {
            ConnectionCommand::Show(name) => return self.show(name),
            ConnectionCommand::Begin { modes, .. } => {
                self.begin_block(modes)?;
                "BEGIN"
            }
            ConnectionCommand::Commit if self.block != Block::Failed => {
                self.leave_block();
                self.end_request()?;
                "COMMIT"
            }
            ConnectionCommand::Commit | ConnectionCommand::Rollback => {
                self.leave_block();
                self.roll_back();
                "ROLLBACK"
            }
            ConnectionCommand::Savepoint(name) => {
                self.check_in_block("SAVEPOINT")?;
                self.written.grow(name.len() + size_of::<Settings>())?;
                self.engine.savepoint(Savepoint::Make, name)?;
                self.saved_settings.push(self.settings.state.clone());
                self.block = Block::Open;
                "SAVEPOINT"
            }
            ConnectionCommand::Release(name) => {
                self.check_in_block("RELEASE SAVEPOINT")?;
                let left = self.engine.savepoint(Savepoint::Release, name).map_err(no_savepoint)?;
                self.saved_settings.truncate(left);
                "RELEASE"
            }
            ConnectionCommand::RollbackTo(name) => {
                self.check_in_block("ROLLBACK TO SAVEPOINT")?;
                let left = self.engine.savepoint(Savepoint::RollBackTo, name).map_err(no_savepoint)?;
                self.saved_settings.truncate(left);
                if let Some(saved) = self.saved_settings.last() {
                    self.settings.state = saved.clone();
                }
                self.block = Block::Open;
                "ROLLBACK"
            }
            ConnectionCommand::Set { name, value, is_local } => {
                self.set(name, value.as_deref(), *is_local)?;
                "SET"
            }
            ConnectionCommand::SetModes(modes) => {
                modes.iter().try_for_each(|(name, value)| self.set(name, Some(value), false))?;
                "SET"
            }
            ConnectionCommand::ResetAll => {
                self.settings.reset();
                "RESET"
            }
            ConnectionCommand::DiscardAll => {
                self.settings.reset();
                "DISCARD ALL"
            }
            ConnectionCommand::Deallocate(Some(_)) => "DEALLOCATE",
            ConnectionCommand::Deallocate(None) => "DEALLOCATE ALL",
            ConnectionCommand::Close(Some(_)) => "CLOSE CURSOR",
            ConnectionCommand::Close(None) => "CLOSE CURSOR ALL",
            ConnectionCommand::Declare { .. } => "DECLARE CURSOR",
            ConnectionCommand::Fetch { .. } => "FETCH",
            ConnectionCommand::Nothing(tag) => tag,
        };
        self.apply_settings();
        Ok(Response::Done(tag.to_owned()))
    }

    pub(super) fn set(&mut self, name: &str, value: Option<&str>, is_local: bool) -> Answer<()> {
        let was_read_only = self.settings.is_read_only();
        let level = self.settings.get(ISOLATION).map(str::to_owned);
        if !self.settings.set(name, value, is_local)? {
            self.notices.push(notice(&format!("{name} has no effect in millpond")));
        }
        if ![ISOLATION, READ_ONLY].contains(&name) {
            return Ok(());
        }
        let is_looser = was_read_only && !self.settings.is_read_only();
        match self.block {
            Block::Fresh => self.begin_in_engine(),
            Block::Open if is_looser || self.settings.get(ISOLATION) != level.as_deref() => {
                return Err(Failure::new(
                    state::ACTIVE_SQL_TRANSACTION,
                    format!("{name} must be set before any query"),
                ));
            }
            _ => {}
        }
        Ok(())
    }

    fn show(&self, name: &str) -> Answer<Response> {
        let rows = match (name, self.settings.get(name)) {
            ("all", _) => self
                .settings
                .client()
                .settings
                .into_iter()
                .map(|(name, value)| vec![name.into(), value.into()])
                .collect(),
            ("dialect", _) => vec![vec![self.engine.dialect().to_string().into()]],
            (_, Some(value)) => vec![vec![value.into()]],
            (_, None) => {
                return Err(Failure::new(state::UNDEFINED_OBJECT, format!("there is no setting called {name}")));
            }
        };
        Ok(Response::Rows(Cursor::listed(shown_columns(name), rows).tagged("SHOW")))
    }

    /// What the request has done so far becomes part of the block.
    fn begin_block(&mut self, modes: &[(String, String)]) -> Answer<()> {
        if self.block != Block::Outside {
            self.notices.push(warning("there is already a transaction in progress"));
            return Ok(());
        }
        // The defaults are fixed now, so that a change to them does not reach this transaction.
        for name in [ISOLATION, READ_ONLY] {
            let default = self.settings.get(name).map(str::to_owned);
            self.settings.set(name, default.as_deref(), true)?;
        }
        for (name, value) in modes {
            self.settings.set(name, Some(value), true)?;
        }
        if self.engine.has_uncommitted_effects() {
            self.block = Block::Open;
        } else {
            self.block = Block::Fresh;
            self.begin_in_engine();
        }
        Ok(())
    }

    fn begin_in_engine(&mut self) {
        self.engine.begin(self.settings.is_read_only(), self.settings.has_repeatable_reads());
    }

    fn leave_block(&mut self) {
        if self.block == Block::Outside {
            self.notices.push(warning("there is no transaction in progress"));
        }
        self.block = Block::Outside;
        self.saved_settings.clear();
    }

    pub(super) fn check_in_block(&self, command: &str) -> Answer<()> {
        if self.block == Block::Outside {
            let message = format!("{command} can only be used in transaction blocks");
            return Err(Failure::new(state::NO_ACTIVE_SQL_TRANSACTION, message));
        }
        Ok(())
    }
}

fn no_savepoint(error: crate::Error) -> Failure {
    Failure::new(state::INVALID_SAVEPOINT_SPECIFICATION, error.message())
}
