//! The operands of expressions: names, constructors, `CASE`, `CAST` and subqueries.

use super::Span;
use super::ast::{Expr, ExprKind};
use super::lexer::TokenKind;
use super::parser::Parser;
use crate::error::Result;
use crate::expr::Function;

/// A relation, a column and a field. Any further fields are read as postfix operators.
const MAX_PATH_NAMES: usize = 3;

impl Parser<'_> {
    pub(super) fn primary(&mut self) -> Result<Expr> {
        if let Some(literal) = self.literal()? {
            return Ok(literal);
        }
        // A schema may stand before a function, or before a relation and its column.
        if self.is_schema() && self.is_any(3, "( .") {
            self.schema();
        }
        let rule = if self.at("(") {
            Self::in_parentheses
        } else if self.at("[") || self.at("ARRAY [") {
            Self::array
        } else if self.at("{") || self.at("STRUCT (") {
            Self::structure
        } else if self.at("MAP (") || self.at("MAP {") {
            Self::map
        } else if self.at("CASE") {
            Self::case
        } else if self.at("CAST (") || self.at("TRY_CAST (") {
            Self::cast_call
        } else if self.at("EXISTS (") {
            Self::exists
        } else if self.at("?") {
            return Err(self.expected("an expression").with_hint("parameters are written $1, $2 and so on"));
        } else if !self.is_name(0) {
            return Err(self.expected("an expression"));
        } else if self.is(1, "(") {
            Self::call
        } else {
            return self.path();
        };
        self.nested(rule)
    }

    fn path(&mut self) -> Result<Expr> {
        let start = self.span();
        if self.is_any(0, "CURRENT_TIMESTAMP CURRENT_DATE CURRENT_TIME LOCALTIMESTAMP") {
            let name = self.advance();
            return Ok(self.named(start, name, Vec::new()));
        }
        let mut path = vec![self.name()?];
        while path.len() < MAX_PATH_NAMES && self.eat(".") {
            path.push(self.label()?);
        }
        Ok(self.node(start, ExprKind::Path(path)))
    }

    fn in_parentheses(&mut self) -> Result<Expr> {
        let start = self.span();
        if self.is_query(1) {
            let query = self.query_in_parentheses()?;
            return Ok(self.node(start, ExprKind::Subquery(query)));
        }
        Ok(match <[Expr; 1]>::try_from(self.parenthesized(Self::expr)?) {
            Ok([only]) => Expr { kind: only.kind, span: self.since(start) },
            Err(items) => self.node(start, ExprKind::Row(items)),
        })
    }

    fn exists(&mut self) -> Result<Expr> {
        let start = self.span();
        self.advance();
        let query = self.query_in_parentheses()?;
        Ok(self.node(start, ExprKind::Exists(query)))
    }

    fn array(&mut self) -> Result<Expr> {
        let start = self.span();
        self.eat("ARRAY");
        self.advance();
        let items = self.list_until("]", Self::array_element)?;
        Ok(self.operator(start, Function::MakeArray, items))
    }

    fn array_element(&mut self) -> Result<Expr> {
        let element = self.expr()?;
        if self.at("FOR") {
            return Err(self.unsupported("a list comprehension").with_hint("use LIST_TRANSFORM and LIST_FILTER"));
        }
        Ok(element)
    }

    /// Takes what opens a constructor, and gives what separates its pairs and what closes it: ksqlDB's or DuckDB's.
    fn open_constructor(&mut self) -> (&'static str, &'static str) {
        if self.kind() == TokenKind::Word {
            self.advance();
        }
        if self.advance() == "(" { (":=", ")") } else { (":", "}") }
    }

    fn structure(&mut self) -> Result<Expr> {
        let start = self.span();
        let (separator, close) = self.open_constructor();
        let fields = self.list_until(close, |parser| {
            let name = parser.label_or_string()?;
            parser.expect(separator)?;
            Ok((name, parser.expr()?))
        })?;
        Ok(self.node(start, ExprKind::Struct(fields)))
    }

    fn map(&mut self) -> Result<Expr> {
        let start = self.span();
        let (separator, close) = self.open_constructor();
        let entries = self.list_until(close, |parser| {
            let key = parser.expr()?;
            parser.expect(separator)?;
            Ok([key, parser.expr()?])
        })?;
        Ok(self.operator(start, Function::MakeMap, entries.into_iter().flatten().collect()))
    }

    fn case(&mut self) -> Result<Expr> {
        let start = self.span();
        self.advance();
        let subject = if self.at("WHEN") { None } else { Some(self.expr()?) };
        let mut branches = Vec::new();
        while branches.is_empty() || self.at("WHEN") {
            self.expect("WHEN")?;
            let condition = self.expr()?;
            self.expect("THEN")?;
            branches.push((condition, self.expr()?));
        }
        let otherwise = self.after("ELSE", Self::expr)?;
        self.expect("END")?;
        Ok(self.node(start, ExprKind::Case { subject, branches, otherwise }))
    }

    fn cast_call(&mut self) -> Result<Expr> {
        let start = self.span();
        let lenient = self.eat_or_default("TRY_CAST (", "CAST (");
        let value = self.expr()?;
        self.expect("AS")?;
        let cast = self.cast(start, value, lenient)?;
        self.expect(")")?;
        Ok(Expr { kind: cast.kind, span: self.since(start) })
    }

    /// The type that follows `::` or `CAST(value AS`.
    pub(super) fn cast(&mut self, start: Span, value: Expr, lenient: bool) -> Result<Expr> {
        let to = self.data_type()?;
        Ok(self.node(start, ExprKind::Cast { value, to, lenient }))
    }
}
