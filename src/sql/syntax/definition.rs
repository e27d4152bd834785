//! `CREATE`, `ALTER` and `DROP`.

use super::ast::{ColumnDefinition, Create, Name, Property, Statement};
use super::lexer::TokenKind;
use super::parser::Parser;
use crate::error::{ErrorKind, Result};
use crate::plan::RelationKind;

const CONSTRAINTS: &[&str] =
    &["NOT NULL", "DEFAULT", "UNIQUE", "CHECK", "REFERENCES", "GENERATED", "COLLATE", "HEADERS", "HEADER"];

impl Parser<'_> {
    pub(super) fn create(&mut self) -> Result<Statement> {
        let or_replace = self.eat("OR REPLACE");
        if self.eat("TYPE") {
            let if_not_exists = self.eat("IF NOT EXISTS");
            let name = self.name()?;
            self.expect("AS")?;
            return Ok(Statement::CreateType { name, definition: self.data_type()?, if_not_exists });
        }
        let read_only = self.eat("SOURCE");
        let kind = self.relation_kind("CREATE")?;
        let if_not_exists = self.eat("IF NOT EXISTS");
        let mut create = Create { or_replace, if_not_exists, read_only, ..self.declaration(kind)? };
        if kind.is_none() || self.at("AS") {
            self.expect("AS")?;
            create.query = Some(self.query()?);
        }
        Ok(Statement::Create(create))
    }

    /// `STREAM`, `TABLE`, or `VIEW`, which is either.
    fn relation_kind(&mut self, verb: &str) -> Result<Option<RelationKind>> {
        const OTHERS: &str =
            "CONNECTOR SINK INDEX UNIQUE SCHEMA DATABASE FUNCTION MACRO SEQUENCE TRIGGER TEMP TEMPORARY";
        let kinds = [
            ("STREAM", Some(RelationKind::Stream)),
            ("TABLE", Some(RelationKind::Table)),
            ("VIEW", None),
            ("MATERIALIZED VIEW", None),
        ];
        match self.choose(&kinds) {
            Some(kind) => Ok(kind),
            None if self.is_any(0, OTHERS) => Err(self.unsupported(&format!("{verb} {}", self.text(0).to_uppercase()))),
            None => Err(self.expected_among("STREAM, TABLE, VIEW or TYPE", "STREAM TABLE VIEW MATERIALIZED TYPE")),
        }
    }

    /// A name, its columns and its options.
    pub(super) fn declaration(&mut self, kind: Option<RelationKind>) -> Result<Create> {
        let name = self.relation_name()?;
        let mut key = Vec::new();
        let mut columns = Vec::new();
        if self.at("(") {
            let elements = self.parenthesized(|parser| parser.element(kind, &mut key))?;
            columns = elements.into_iter().flatten().collect();
        }
        let options = self.options()?;
        Ok(Create {
            name,
            kind,
            or_replace: false,
            if_not_exists: false,
            read_only: false,
            columns,
            key,
            options,
            query: None,
        })
    }

    /// A column, or `PRIMARY KEY (…)`. Either may add to the key.
    fn element(&mut self, kind: Option<RelationKind>, key: &mut Vec<Name>) -> Result<Option<ColumnDefinition>> {
        if self.at("CONSTRAINT") && self.is(2, "PRIMARY") {
            self.advance();
            self.advance();
        }
        if self.at("PRIMARY KEY") {
            self.key_marker(kind)?;
            key.extend(self.parenthesized(Self::label)?);
            return Ok(None);
        }
        self.refuse(&["FOREIGN KEY"])?;
        if self.at("WATERMARK FOR") || (self.is_any(0, "UNIQUE CHECK") && self.is(1, "(")) {
            return Err(self.unsupported(&self.text(0).to_uppercase()));
        }
        let column = self.column_definition()?;
        if self.key_marker(kind)? {
            key.push(column.name.clone());
        }
        self.refuse(CONSTRAINTS)?;
        Ok(Some(column))
    }

    fn column_definition(&mut self) -> Result<ColumnDefinition> {
        let name = self.label()?;
        let data_type = if self.is_any(0, ", ) KEY PRIMARY") { None } else { Some(self.data_type()?) };
        self.eat("NULL");
        self.refuse(CONSTRAINTS)?;
        Ok(ColumnDefinition { name, data_type })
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

    /// `WITH (name = value, …)`, if it comes next.
    pub(super) fn options(&mut self) -> Result<Vec<Property>> {
        Ok(self.after("WITH (", |parser| parser.list_until(")", Self::property))?.unwrap_or_default())
    }

    fn property(&mut self) -> Result<Property> {
        let span = self.span();
        let name = self.label_or_string()?;
        self.expect("=")?;
        Ok(Property { name, value: self.plain_value()?, span: self.since(span) })
    }

    /// Text, a number or a word, as text.
    pub(super) fn plain_value(&mut self) -> Result<String> {
        match self.kind() {
            TokenKind::Text => self.string(),
            TokenKind::Number => Ok(self.advance().to_owned()),
            TokenKind::Word | TokenKind::Quoted => Ok(self.label()?.text),
            _ if self.at("-") && self.peek(1).kind == TokenKind::Number => Ok(self.negative_number()),
            _ => Err(self.expected("a value")),
        }
    }

    pub(super) fn alter(&mut self) -> Result<Statement> {
        let kind = self.relation_kind("ALTER")?.ok_or_else(|| self.unsupported("ALTER VIEW"))?;
        let name = self.relation_name()?;
        let columns = self.list(|parser| {
            if !parser.eat("ADD") {
                return Err(parser.unsupported("ALTER with anything but ADD COLUMN"));
            }
            parser.eat("COLUMN");
            parser.column_definition()
        })?;
        Ok(Statement::AddColumns { name, kind, columns })
    }

    pub(super) fn drop(&mut self) -> Result<Statement> {
        if self.eat("TYPE") {
            return Ok(Statement::DropType { if_exists: self.eat("IF EXISTS"), name: self.name()? });
        }
        let kind = self.relation_kind("DROP")?;
        let if_exists = self.eat("IF EXISTS");
        let names = self.list(Self::relation_name)?;
        self.eat("DELETE TOPIC");
        let cascade = self.eat_or_default("CASCADE", "RESTRICT");
        Ok(Statement::Drop { names, kind, if_exists, cascade })
    }
}
