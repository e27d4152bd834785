//! Telling statements apart, and those that write, show, explain and assert.

use super::ast::{Explained, Listing, Name, Statement};
use super::lexer::TokenKind;
use super::parser::Parser;
use super::{ConnectionCommand, Source};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::RelationKind;

const VERBS: &str = "SELECT CREATE INSERT UPDATE DELETE DROP ALTER BEGIN COMMIT ROLLBACK SHOW DESCRIBE EXPLAIN DEFINE \
    UNDEFINE SET UNSET ASSERT COPY TRUNCATE";
const REFUSED: &str = "PRINT PAUSE RESUME RUN MERGE GRANT REVOKE PREPARE EXECUTE CALL VACUUM \
    ANALYZE LISTEN PRAGMA ATTACH USE PIVOT UNPIVOT REFRESH";

const LISTINGS: &str = "STREAMS TABLES RELATIONS QUERIES TOPICS TYPES FUNCTIONS VARIABLES PROPERTIES";

/// Shorter words are close to too many keywords for a suggestion to help.
const MIN_MISSPELT_BYTES: usize = 4;

/// The error for `SHOW name` where there is no connection that has such a setting.
pub(crate) fn unknown_listing(source: &Source, name: &Name) -> Error {
    let found = source.slice(name.span);
    let message = format!("expected {}, found {found}", listings_in_words());
    source.error(ErrorKind::Syntax, name.span, message).suggest(found, LISTINGS.split(' '))
}

fn listings_in_words() -> String {
    format!("one of {}", LISTINGS.replace(' ', ", "))
}

impl Parser<'_> {
    pub(super) fn whole_statement(&mut self) -> Result<Statement> {
        let statement = self.statement()?;
        if self.kind() == TokenKind::End { Ok(statement) } else { Err(self.trailing()) }
    }

    /// Takes the remaining tokens, and tells whether there were any. It stops where a semicolon seems to be missing.
    pub(super) fn skip_to_next_statement(&mut self) -> bool {
        let start = self.span();
        while self.kind() != TokenKind::End && !self.is_any(0, VERBS) {
            self.advance();
        }
        self.span() != start
    }

    /// The error for tokens after a statement. A misspelt keyword may have been taken for an alias.
    fn trailing(&self) -> Error {
        const KEYWORDS: [&str; 9] = ["FROM", "WHERE", "GROUP", "ORDER", "HAVING", "LIMIT", "JOIN", "WINDOW", "EMIT"];
        let mut error = self.expected("the end of the statement");
        if self.is_any(0, VERBS) {
            return error.with_hint("end the statement before it with a semicolon");
        }
        for word in [self.text(0), self.previous_text()] {
            let is_keyword = KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word));
            if word.len() >= MIN_MISSPELT_BYTES && !is_keyword {
                error = error.suggest(word, KEYWORDS);
            }
        }
        error
    }

    fn statement(&mut self) -> Result<Statement> {
        if self.at("(") || self.is_any(0, "SELECT WITH VALUES FROM") {
            return self.query().map(Statement::Query);
        }
        let rule: fn(&mut Self) -> Result<Statement> = match self.text(0).to_uppercase().as_str() {
            "CREATE" => Self::create,
            "ALTER" => Self::alter,
            "DROP" => Self::drop,
            "TERMINATE" => |parser| parser.label().map(Statement::Terminate),
            "INSERT" => Self::insert,
            "UPDATE" => Self::update,
            "DELETE" => Self::delete,
            "TRUNCATE" => Self::truncate,
            "BEGIN" | "START" => Self::begin,
            "COMMIT" | "END" => Self::commit,
            "ROLLBACK" | "ABORT" => Self::rollback,
            "SAVEPOINT" => |parser| Ok(Statement::Connection(ConnectionCommand::Savepoint(parser.folded_name()?))),
            "RELEASE" => |parser| Ok(Statement::Connection(ConnectionCommand::Release(parser.savepoint_name()?))),
            "DECLARE" => Self::declare,
            "FETCH" => |parser| parser.fetch_rows(false),
            "MOVE" => |parser| parser.fetch_rows(true),
            "CLOSE" => Self::close,
            "UNLISTEN" => Self::unlisten,
            "SHOW" | "LIST" => Self::show,
            "DESCRIBE" => Self::describe,
            "EXPLAIN" => |parser| parser.nested(Self::explain),
            "DEFINE" => Self::define,
            "UNDEFINE" => |parser| Ok(Statement::Variable { name: parser.label()?, value: None }),
            "SET" => Self::set,
            "UNSET" => Self::unset,
            "RESET" => Self::reset,
            "DEALLOCATE" => Self::deallocate,
            "DISCARD" => Self::discard,
            "ASSERT" => Self::assert,
            "COPY" => Self::copy,
            "WAIT" => Self::wait,
            verb if self.is_any(0, REFUSED) => return Err(self.unsupported(verb)),
            _ => return Err(self.expected_among("a statement", VERBS)),
        };
        self.advance();
        rule(self)
    }

    fn wait(&mut self) -> Result<Statement> {
        self.expect("FOR")?;
        match self.choose(&[("POSTGRES", false), ("LSN", true)]) {
            Some(true) => Ok(Statement::Wait(Some(self.expr()?))),
            Some(false) => Ok(Statement::Wait(None)),
            None => Err(self.expected("POSTGRES or LSN")),
        }
    }

    fn listing(&mut self) -> Option<Listing> {
        let listing = self.choose(&[
            ("STREAMS", Listing::Relations(Some(RelationKind::Stream))),
            ("TABLES", Listing::Relations(Some(RelationKind::Table))),
            ("ALL TOPICS", Listing::Topics),
            ("ALL TABLES", Listing::Relations(None)),
            ("RELATIONS", Listing::Relations(None)),
            ("QUERIES", Listing::Queries),
            ("VIEWS", Listing::Queries),
            ("INDEXES", Listing::Indexes),
            ("TOPICS", Listing::Topics),
            ("TYPES", Listing::Types),
            ("FUNCTIONS", Listing::Functions),
            ("VARIABLES", Listing::Variables),
            ("PROPERTIES", Listing::Properties),
        ])?;
        self.eat("EXTENDED");
        Some(listing)
    }

    fn show(&mut self) -> Result<Statement> {
        self.refuse(&["CONNECTORS"])?;
        if let Some(listing) = self.listing() {
            return Ok(Statement::Show(listing));
        }
        match self.shown_setting() {
            Some(name) => Ok(Statement::ShowSetting(name)),
            None => Err(self.expected_among(&listings_in_words(), LISTINGS)),
        }
    }

    fn describe(&mut self) -> Result<Statement> {
        if self.is_query(0) {
            return self.query().map(Statement::DescribeQuery);
        }
        if self.is_any(0, "STREAMS TABLES") {
            return self.show();
        }
        // A word that stands alone is a relation's name, even if it is one of these keywords.
        if self.peek(1).kind != TokenKind::End {
            self.refuse(&["CONNECTOR"])?;
            if self.eat("FUNCTION") {
                return self.label().map(Statement::DescribeFunction);
            }
            self.eat("EXTENDED");
        }
        let name = self.relation_name()?;
        self.eat("EXTENDED");
        Ok(Statement::Describe(name))
    }

    fn explain(&mut self) -> Result<Statement> {
        let analyze = self.eat("ANALYZE");
        let subject = match (self.kind(), self.peek(1).kind) {
            (TokenKind::End, _) => Explained::Everything,
            (_, TokenKind::End) => Explained::View(self.name()?),
            _ => Explained::Statement(self.statement()?.into()),
        };
        Ok(Statement::Explain { subject, analyze })
    }

    fn define(&mut self) -> Result<Statement> {
        let name = self.label()?;
        self.expect("=")?;
        Ok(Statement::Variable { name, value: Some(self.string()?) })
    }

    fn assert(&mut self) -> Result<Statement> {
        if let Some(kind) = self.choose(&[("STREAM", RelationKind::Stream), ("TABLE", RelationKind::Table)]) {
            return self.declaration(Some(kind)).map(Statement::AssertRelation);
        }
        self.refuse(&["TOPIC", "SCHEMA", "NOT EXISTS"])?;
        let tombstone = self.choose(&[("VALUES", false), ("NULL VALUES", true)]);
        let tombstone = tombstone.ok_or_else(|| self.expected("VALUES, NULL VALUES, STREAM or TABLE"))?;
        let target = self.relation_name()?;
        let columns = self.column_names()?;
        self.expect(if tombstone { "KEY" } else { "VALUES" })?;
        Ok(Statement::AssertValues { target, columns, values: self.parenthesized(Self::expr)?, tombstone })
    }
}
