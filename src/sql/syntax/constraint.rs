//! The columns of a declaration, and their constraints.

use super::ast::{Check, ColumnDefinition, IndexKey, Name};
use super::parser::Parser;
use crate::error::{ErrorKind, Result};
use crate::plan::RelationKind;

const UNSUPPORTED: &[&str] = &["REFERENCES", "GENERATED", "COLLATE", "HEADERS", "HEADER"];

#[derive(Default)]
pub(super) struct Elements {
    pub(super) columns: Vec<ColumnDefinition>,
    pub(super) key: Vec<Name>,
    pub(super) checks: Vec<Check>,
    pub(super) unique: Vec<IndexKey>,
}

impl Parser<'_> {
    /// A column, `PRIMARY KEY (…)`, `UNIQUE (…)` or `CHECK (…)`.
    pub(super) fn element(&mut self, kind: Option<RelationKind>, elements: &mut Elements) -> Result<()> {
        let is_named = self.at("CONSTRAINT") && self.is_any(2, "PRIMARY CHECK UNIQUE FOREIGN");
        let name = if is_named { self.constraint_name()? } else { None };
        self.refuse(&["FOREIGN KEY"])?;
        if self.at("WATERMARK FOR") {
            return Err(self.unsupported(&self.text(0).to_uppercase()));
        }
        if self.at("PRIMARY KEY") {
            self.key_marker(kind)?;
            elements.key.extend(self.parenthesized(Self::label)?);
        } else if self.at("UNIQUE (") || self.at("UNIQUE NULLS") {
            self.expect("UNIQUE")?;
            self.distinct_nulls()?;
            elements.unique.push(IndexKey { name, columns: self.parenthesized(Self::label)?, is_unique: true });
        } else if self.at("CHECK (") {
            elements.checks.push(self.check(name)?);
        } else {
            self.column_definition(kind, elements)?;
        }
        Ok(())
    }

    fn column_definition(&mut self, kind: Option<RelationKind>, elements: &mut Elements) -> Result<()> {
        let name = self.label()?;
        let has_no_type = self.is_any(0, ", ) KEY PRIMARY UNIQUE DEFAULT") || self.at("NOT NULL") || self.at("CHECK (");
        let data_type = if has_no_type { None } else { Some(self.data_type()?) };
        let mut column = ColumnDefinition { name, data_type, not_null: false, default: None };
        loop {
            let name = self.constraint_name()?;
            self.refuse(UNSUPPORTED)?;
            if self.key_marker(kind)? {
                elements.key.push(column.name.clone());
            } else if self.eat("NOT NULL") {
                column.not_null = true;
            } else if column.default.is_none() && self.eat("DEFAULT") {
                column.default = Some(self.operand()?);
            } else if self.eat("UNIQUE") {
                self.distinct_nulls()?;
                elements.unique.push(IndexKey { name, columns: vec![column.name.clone()], is_unique: true });
            } else if self.at("CHECK") {
                elements.checks.push(self.check(name)?);
            } else if !self.eat("NULL") {
                elements.columns.push(column);
                return Ok(());
            }
        }
    }

    fn constraint_name(&mut self) -> Result<Option<Name>> {
        self.after("CONSTRAINT", Self::label)
    }

    fn check(&mut self, name: Option<Name>) -> Result<Check> {
        self.expect("CHECK (")?;
        let condition = self.expr()?;
        self.expect(")")?;
        Ok(Check { name, condition })
    }

    /// Takes `KEY` or `PRIMARY KEY`, and checks that it suits the relation.
    fn key_marker(&mut self, kind: Option<RelationKind>) -> Result<bool> {
        let start = self.span();
        let is_primary = self.eat("PRIMARY KEY");
        if !is_primary && !self.eat("KEY") {
            return Ok(false);
        }
        let invalid = |message| self.error(ErrorKind::Invalid, self.since(start), message);
        match kind {
            Some(RelationKind::Stream) if is_primary => {
                let hint = "write KEY, or declare a TABLE if later records replace earlier ones";
                Err(invalid("a stream has no primary key").with_hint(hint))
            }
            Some(RelationKind::Table) if !is_primary => {
                Err(invalid("a table's key is a primary key").with_hint("write PRIMARY KEY"))
            }
            _ => Ok(true),
        }
    }
}
