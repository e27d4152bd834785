//! `CREATE`, `ALTER` and `DROP`.

use super::ast::{Alter, Create, Property, Statement};
use super::constraint::Elements;
use super::lexer::TokenKind;
use super::parser::Parser;
use crate::error::Result;
use crate::plan::RelationKind;

impl Parser<'_> {
    pub(super) fn create(&mut self) -> Result<Statement> {
        if self.is_any(0, "INDEX UNIQUE") {
            return self.create_index();
        }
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
        const OTHERS: &str = "CONNECTOR SINK INDEX SCHEMA DATABASE FUNCTION MACRO SEQUENCE TRIGGER TEMP TEMPORARY";
        let kinds = [
            ("STREAM", Some(RelationKind::Stream)),
            ("TABLE", Some(RelationKind::Table)),
            ("VIEW", None),
            ("MATERIALIZED VIEW", None),
        ];
        match self.choose(&kinds) {
            Some(kind) => Ok(kind),
            None if self.is_any(0, OTHERS) => Err(self.unsupported(&format!("{verb} {}", self.text(0).to_uppercase()))),
            None => {
                Err(self
                    .expected_among("STREAM, TABLE, VIEW, INDEX or TYPE", "STREAM TABLE VIEW MATERIALIZED INDEX TYPE"))
            }
        }
    }

    /// A name, its columns and its options.
    pub(super) fn declaration(&mut self, kind: Option<RelationKind>) -> Result<Create> {
        let name = self.relation_name()?;
        let mut elements = Elements::default();
        if self.at("(") {
            self.parenthesized(|parser| parser.element(kind, &mut elements))?;
        }
        let Elements { columns, key, checks, unique } = elements;
        let options = self.options()?;
        Ok(Create {
            name,
            kind,
            or_replace: false,
            if_not_exists: false,
            read_only: false,
            columns,
            key,
            checks,
            unique,
            options,
            query: None,
        })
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
        let mut elements = Elements::default();
        let mut retyped = Vec::new();
        self.list(|parser| {
            if parser.eat("ALTER") {
                parser.eat("COLUMN");
                let column = parser.name()?;
                if !parser.eat_any(&["TYPE", "SET DATA TYPE"]) {
                    return Err(parser.unsupported("ALTER COLUMN with anything but TYPE"));
                }
                retyped.push((column, parser.data_type()?));
                return Ok(());
            }
            if !parser.eat("ADD") {
                return Err(parser.unsupported("ALTER with anything but ADD or ALTER COLUMN"));
            }
            parser.eat("COLUMN");
            parser.element(Some(kind), &mut elements)
        })?;
        let Elements { columns, key, checks, unique } = elements;
        if !key.is_empty() {
            return Err(self.unsupported("adding to a key"));
        }
        Ok(Statement::Alter(Alter { name, kind, added: columns, checks, unique, retyped }))
    }

    pub(super) fn drop(&mut self) -> Result<Statement> {
        if self.eat("INDEX") {
            return self.drop_index();
        }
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
