//! `DECLARE`, `FETCH`, `MOVE` and `CLOSE`.

use super::ast::Statement;
use super::lexer::TokenKind;
use super::parser::Parser;
use super::{ConnectionCommand, Movement};
use crate::error::Result;

impl Parser<'_> {
    pub(super) fn declare(&mut self) -> Result<Statement> {
        let name = self.folded_name()?;
        let is_binary = self.eat("BINARY");
        self.eat_any(&["INSENSITIVE", "ASENSITIVE"]);
        self.eat("NO SCROLL");
        self.refuse(&["SCROLL"])?;
        self.expect("CURSOR")?;
        let is_held = self.eat_or_default("WITH HOLD", "WITHOUT HOLD");
        self.expect("FOR")?;
        let start = self.span();
        self.query()?;
        let query = self.text_since(start).to_owned();
        Ok(Statement::Connection(ConnectionCommand::Declare { name, query, is_binary, is_held }))
    }

    pub(super) fn fetch_rows(&mut self, is_silent: bool) -> Result<Statement> {
        let movement = if self.peek(1).kind == TokenKind::End { Movement::Forward(1) } else { self.movement()? };
        self.eat_any(&["FROM", "IN"]);
        Ok(Statement::Connection(ConnectionCommand::Fetch { name: self.folded_name()?, movement, is_silent }))
    }

    pub(super) fn close(&mut self) -> Result<Statement> {
        let name = if self.eat("ALL") { None } else { Some(self.folded_name()?) };
        Ok(Statement::Connection(ConnectionCommand::Close(name)))
    }

    fn movement(&mut self) -> Result<Movement> {
        self.refuse(&["BACKWARD", "PRIOR", "LAST"])?;
        if self.eat("FIRST") {
            return Ok(Movement::Absolute(1));
        }
        if self.eat("ABSOLUTE") {
            return self.row_count().map(Movement::Absolute);
        }
        if self.eat("RELATIVE") {
            return self.row_count().map(Movement::Relative);
        }
        self.eat_any(&["FORWARD", "NEXT"]);
        if self.eat("ALL") {
            return Ok(Movement::ToEnd);
        }
        let has_count = self.kind() == TokenKind::Number || self.is_any(0, "+ -");
        Ok(Movement::Forward(if has_count { self.row_count()? } else { 1 }))
    }

    fn row_count(&mut self) -> Result<i64> {
        let sign = if self.eat_or_default("-", "+") { -1 } else { 1 };
        Ok(sign * i64::try_from(self.whole_number()?).unwrap_or(i64::MAX))
    }
}
