//! `COPY`.

use super::ast::{Body, Expr, ExprKind, FromItem, Joined, Name, Query, Rows, Select, SelectItem, Statement};
use super::lexer::TokenKind;
use super::parser::Parser;
use crate::error::{ErrorKind, Result};
use crate::sql::CopyOptions;

impl Parser<'_> {
    pub(super) fn copy(&mut self) -> Result<Statement> {
        let query = if self.at("(") {
            self.query_in_parentheses()?
        } else {
            let target = self.relation_name()?;
            let columns = self.column_names()?;
            if self.eat("FROM") {
                return Ok(Statement::CopyIn { target, columns, options: self.copy_options("STDIN")? });
            }
            select_from(target, columns)
        };
        self.expect("TO")?;
        Ok(Statement::CopyOut { query, options: self.copy_options("STDOUT")? })
    }

    /// The stream, then options in either of PostgreSQL's spellings: `WITH (FORMAT csv, HEADER)` or `CSV HEADER`.
    fn copy_options(&mut self, stream: &str) -> Result<CopyOptions> {
        if !self.eat(stream) {
            return Err(self.unsupported(&format!("COPY with anything but {stream}")));
        }
        let mut options = CopyOptions::default();
        self.eat("WITH");
        if self.at("(") {
            self.parenthesized(|parser| parser.copy_option(&mut options))?;
        }
        while self.kind() == TokenKind::Word {
            self.copy_option(&mut options)?;
        }
        if options.binary && (options.csv || options.header || options.delimiter.is_some() || options.null.is_some()) {
            return Err(self.error(ErrorKind::Syntax, self.span(), "the binary format takes no other option"));
        }
        Ok(options)
    }

    fn copy_option(&mut self, options: &mut CopyOptions) -> Result<()> {
        if self.eat_any(&["FORMAT CSV", "FORMAT 'CSV'", "CSV"]) {
            options.csv = true;
        } else if self.eat_any(&["FORMAT TEXT", "FORMAT 'TEXT'"]) {
            options.csv = false;
        } else if self.eat_any(&["FORMAT BINARY", "FORMAT 'BINARY'", "BINARY"]) {
            options.binary = true;
        } else if self.eat("HEADER") {
            let switches = [("TRUE", true), ("ON", true), ("FALSE", false), ("OFF", false)];
            options.header = self.choose(&switches).unwrap_or(true);
        } else if self.eat_any(&["NULL AS", "NULL"]) {
            options.null = Some(self.string()?);
        } else if self.eat_any(&["DELIMITER AS", "DELIMITER"]) {
            options.delimiter = Some(self.character()?);
        } else {
            let option = if self.at("FORMAT") { format!("FORMAT {}", self.text(1)) } else { self.text(0).to_owned() };
            return Err(self.unsupported(&format!("COPY's option {option}")));
        }
        Ok(())
    }

    fn character(&mut self) -> Result<char> {
        let span = self.span();
        self.string()?.parse().map_err(|_| self.error(ErrorKind::Invalid, span, "expected one character"))
    }
}

/// `SELECT columns FROM relation`, or `SELECT *` if there are none.
fn select_from(relation: Name, columns: Vec<Name>) -> Box<Query> {
    let span = relation.span;
    let item = |name: Name| SelectItem::Expr {
        expr: Expr { span: name.span, kind: ExprKind::Path(vec![name]).into() },
        alias: None,
    };
    let mut items: Vec<SelectItem> = columns.into_iter().map(item).collect();
    if items.is_empty() {
        items.push(SelectItem::Star { qualifier: None, except: Vec::new(), span });
    }
    let first = FromItem { rows: Rows::Named(relation), alias: None, columns: Vec::new(), span };
    let select = Select { items, from: vec![Joined { first, joins: Vec::new() }], span, ..Select::default() };
    Box::new(Query::of(Body::Select(select.into()), span))
}
