//! `INSERT`, `UPDATE`, `DELETE` and `TRUNCATE`.

use super::ast::{Body, ConflictTarget, Expr, Name, OnConflict, Query, Statement};
use super::parser::Parser;
use crate::error::Result;

impl Parser<'_> {
    pub(super) fn insert(&mut self) -> Result<Statement> {
        self.expect("INTO")?;
        let target = self.relation_name()?;
        let alias = self.after("AS", Self::label)?;
        let columns = self.column_names()?;
        let options = self.options()?;
        let start = self.span();
        let rows = if self.eat("DEFAULT VALUES") {
            Query::of(Body::Values(vec![Vec::new()]), self.since(start)).into()
        } else {
            self.query()?
        };
        let conflict = if self.at("ON CONFLICT") { Some(self.on_conflict()?.into()) } else { None };
        self.returning(Statement::Insert { target, alias, columns, options, rows, conflict })
    }

    pub(super) fn update(&mut self) -> Result<Statement> {
        let target = self.relation_name()?;
        let alias = self.alias()?;
        let assignments = self.assignments()?;
        if self.at("FROM") {
            return Err(self.unsupported("UPDATE … FROM").with_hint("use subqueries in SET and WHERE"));
        }
        let filter = self.after("WHERE", Self::expr)?;
        self.returning(Statement::Update { target, alias, assignments, filter })
    }

    pub(super) fn delete(&mut self) -> Result<Statement> {
        self.expect("FROM")?;
        let target = self.relation_name()?;
        let alias = self.alias()?;
        self.refuse(&["USING"])?;
        let filter = self.after("WHERE", Self::expr)?;
        self.returning(Statement::Delete { target, alias, filter })
    }

    pub(super) fn truncate(&mut self) -> Result<Statement> {
        self.eat("TABLE");
        Ok(Statement::Delete { target: self.relation_name()?, alias: None, filter: None })
    }

    fn on_conflict(&mut self) -> Result<OnConflict> {
        let start = self.span();
        self.expect("ON CONFLICT")?;
        let span = self.since(start);
        let target = if self.eat("ON CONSTRAINT") {
            ConflictTarget::Constraint(self.label()?)
        } else if self.at("(") {
            ConflictTarget::Columns(self.parenthesized(Self::label)?)
        } else {
            ConflictTarget::Any
        };
        self.expect("DO")?;
        if self.eat("NOTHING") {
            return Ok(OnConflict { target, update: None, filter: None, span });
        }
        self.expect("UPDATE")?;
        let assignments = self.assignments()?;
        Ok(OnConflict { target, update: Some(assignments), filter: self.after("WHERE", Self::expr)?, span })
    }

    fn assignments(&mut self) -> Result<Vec<(Name, Expr)>> {
        self.expect("SET")?;
        self.list(|parser| {
            let column = parser.label()?;
            parser.expect("=")?;
            Ok((column, parser.expr()?))
        })
    }

    fn returning(&mut self, write: Statement) -> Result<Statement> {
        if !self.eat("RETURNING") {
            return Ok(write);
        }
        Ok(Statement::Returning { write: write.into(), items: self.list(Self::select_item)? })
    }
}
