//! The cursors that `DECLARE` makes.

use std::cell::RefCell;
use std::rc::Rc;

use super::backend::{Arguments, Response};
use super::command::{Command, Sequel};
use super::cursor::Cursor;
use super::failure::{Answer, Failure, state};
use super::session::Session;
use super::values::Formats;
use crate::Field;
use crate::sql::{Movement, Parsed};

/// Each can be a push query, with a thread of its own.
const MAX_CURSORS: usize = 64;

pub(super) struct Declared {
    cursor: Rc<RefCell<Cursor>>,
    is_binary: bool,
    lifetime: Lifetime,
}

#[derive(Clone, Copy, PartialEq)]
enum Lifetime {
    Transaction,
    /// `WITH HOLD`, until its transaction has ended.
    IfCommitted,
    Session,
}

/// A `DECLARE`.
pub(super) struct Declaration {
    pub(super) name: String,
    pub(super) query: Parsed,
    pub(super) is_binary: bool,
    pub(super) is_held: bool,
}

impl Session<'_> {
    pub(super) fn declare(
        &mut self,
        declaration: &Declaration,
        arguments: Arguments<'_>,
        sequel: Sequel,
    ) -> Answer<()> {
        let Declaration { name, query, is_binary, is_held } = declaration;
        if !is_held {
            self.backend.check_in_block("DECLARE CURSOR")?;
        }
        if self.cursors.contains_key(name) {
            return Err(Failure::new(state::DUPLICATE_CURSOR, format!("cursor \"{name}\" already exists")));
        }
        if self.cursors.len() >= MAX_CURSORS {
            return Err(Failure::new(state::PROGRAM_LIMIT_EXCEEDED, format!("{MAX_CURSORS} cursors are already open")));
        }
        if let Response::Rows(cursor) = self.backend.execute(&Command::Sql(query.clone()), arguments, sequel)? {
            let lifetime = if *is_held { Lifetime::IfCommitted } else { Lifetime::Transaction };
            self.cursors
                .insert(name.clone(), Declared { cursor: Rc::new(cursor.into()), is_binary: *is_binary, lifetime });
        }
        Ok(())
    }

    /// `FETCH`, or `MOVE`, which is `silent`.
    pub(super) fn fetch(&mut self, name: &str, movement: Movement, silent: bool) -> Answer<Response> {
        let shared = self.declared(name)?.cursor.clone();
        let position = shared.borrow().position;
        let forward = |rows: i64| {
            u64::try_from(rows)
                .map_err(|_| Failure::new(state::OBJECT_NOT_IN_PREREQUISITE_STATE, "a cursor can only scan forward"))
        };
        let (skipped, taken) = match movement {
            Movement::Forward(rows) => (0, forward(rows)?),
            Movement::ToEnd => (0, u64::MAX),
            Movement::Absolute(row) if silent && row == position as i64 => (0, 0),
            Movement::Absolute(row) => (forward(row.saturating_sub(position as i64 + 1))?, 1),
            Movement::Relative(rows) => (forward(rows.saturating_sub(1))?, 1),
        };
        self.skip_rows(&mut Cursor::part_of(&shared, skipped))?;
        let mut part = Cursor::part_of(&shared, taken);
        Ok(if silent { Response::Done(format!("MOVE {}", self.skip_rows(&mut part)?)) } else { Response::Rows(part) })
    }

    /// With `None`, all of them.
    pub(super) fn close_cursors(&mut self, name: Option<&str>) -> Answer<()> {
        if let Some(name) = name {
            self.declared(name)?;
        }
        self.cursors.retain(|own, _| name.is_some_and(|name| name != own));
        Ok(())
    }

    /// Closes those that do not outlast the transaction which has ended.
    pub(super) fn end_cursors(&mut self, has_committed: bool) {
        self.cursors.retain(|_, declared| {
            if has_committed && declared.lifetime == Lifetime::IfCommitted {
                declared.lifetime = Lifetime::Session;
            }
            declared.lifetime == Lifetime::Session
        });
    }

    /// Its columns, and the formats that the simple protocol sends them in.
    pub(super) fn describe_cursor(&self, name: &str) -> Answer<(Vec<Field>, Formats)> {
        let declared = self.declared(name)?;
        Ok((declared.cursor.borrow().columns.clone(), Formats::all(declared.is_binary)))
    }

    fn declared(&self, name: &str) -> Answer<&Declared> {
        self.cursors
            .get(name)
            .ok_or_else(|| Failure::new(state::INVALID_CURSOR_NAME, format!("cursor \"{name}\" does not exist")))
    }
}
