//! Operators, by precedence climbing. The levels are PostgreSQL's.

use super::Span;
use super::ast::{Expr, ExprKind};
use super::lexer::TokenKind;
use super::parser::Parser;
use crate::error::{ErrorKind, Result};
use crate::expr::{Function, OPEN_END};

/// The most operators between an expression and its deepest operand. `AND` and `OR` chains count as one.
pub(crate) const MAX_HEIGHT: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Lowest,
    Or,
    And,
    Not,
    Is,
    Comparison,
    Membership,
    Other,
    Sum,
    Product,
    Power,
    TimeZone,
    Sign,
    Postfix,
}

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> Result<Expr> {
        self.above(Level::Lowest)
    }

    /// An expression that stops before `IN`, for `POSITION(a IN b)`.
    pub(super) fn operand(&mut self) -> Result<Expr> {
        self.above(Level::Membership)
    }

    /// An expression whose operators all bind more tightly than `floor`.
    fn above(&mut self, floor: Level) -> Result<Expr> {
        let sibling_height = std::mem::take(&mut self.height);
        let mut left = self.prefixed()?;
        while let Some(level) = self.next_level()
            && level > floor
        {
            left = self.infix(left, level)?;
            self.height += 1;
            if self.height > MAX_HEIGHT {
                let message = format!("an expression may chain at most {MAX_HEIGHT} operators other than AND and OR");
                return Err(self.error(ErrorKind::Limit, self.span(), message));
            }
        }
        self.height = self.height.max(sibling_height);
        Ok(left)
    }

    pub(super) fn node(&self, start: Span, kind: ExprKind) -> Expr {
        Expr { kind: Box::new(kind), span: self.since(start) }
    }

    pub(super) fn operator(&self, start: Span, function: Function, arguments: Vec<Expr>) -> Expr {
        self.node(start, ExprKind::Operator(function, arguments))
    }

    /// A form with a syntax of its own that stands for a function.
    pub(super) fn named(&self, start: Span, name: &str, arguments: Vec<Expr>) -> Expr {
        self.operator(start, Function::Named(name.to_owned()), arguments)
    }

    fn negated(&self, negate: bool, expr: Expr) -> Expr {
        if negate { self.operator(expr.span, Function::Not, vec![expr]) } else { expr }
    }

    fn prefixed(&mut self) -> Result<Expr> {
        let start = self.span();
        // The sign is part of a number, so that the lowest BIGINT can be written.
        if self.at("-") && self.peek(1).kind == TokenKind::Number && !self.is(2, "::") {
            let number = self.negative_number();
            return Ok(self.node(start, ExprKind::Number(number)));
        }
        let (floor, function) = if self.eat("NOT") {
            (Level::Not, Some(Function::Not))
        } else if self.eat("-") {
            (Level::Sign, Some(Function::Negate))
        } else if self.eat("+") {
            (Level::Sign, None)
        } else {
            return self.primary();
        };
        let operand = self.nested(|parser| parser.above(floor))?;
        Ok(match function {
            Some(function) => self.operator(start, function, vec![operand]),
            None => operand,
        })
    }

    fn next_level(&self) -> Option<Level> {
        const MEMBERSHIP: &str = "BETWEEN IN LIKE ILIKE SIMILAR";
        if self.kind() == TokenKind::Symbol {
            return match self.text(0) {
                ">" if self.is_shift_right() => Some(Level::Other),
                "=" | "==" | "<>" | "!=" | "<" | "<=" | ">" | ">=" => Some(Level::Comparison),
                "||" | "&" | "|" | "<<" | "~" | "!~" | "~*" | "!~*" => Some(Level::Other),
                "~~" | "!~~" | "~~*" | "!~~*" => Some(Level::Other),
                "->>" | "#>" | "#>>" | "@>" | "<@" | "&&" | "?" | "?|" | "?&" => Some(Level::Other),
                "+" | "-" => Some(Level::Sum),
                "*" | "/" | "//" | "%" => Some(Level::Product),
                "^" | "**" => Some(Level::Power),
                "->" if self.is(1, "*") => None,
                // Before a name it takes a struct's field, and before anything else a part of JSON.
                "->" if !matches!(self.peek(1).kind, TokenKind::Word | TokenKind::Quoted) => Some(Level::Other),
                "->" | "." | "[" | "::" => Some(Level::Postfix),
                _ => None,
            };
        }
        if self.at("OR") {
            Some(Level::Or)
        } else if self.at("AND") {
            Some(Level::And)
        } else if self.is_any(0, "IS ISNULL NOTNULL") {
            Some(Level::Is)
        } else if self.is_any(0, MEMBERSHIP) || (self.at("NOT") && self.is_any(1, MEMBERSHIP)) {
            Some(Level::Membership)
        } else if self.at("AT TIME ZONE") || self.at("COLLATE") || self.at("OVERLAPS (") {
            Some(Level::TimeZone)
        } else {
            None
        }
    }

    /// The lexer gives `>>` as two tokens, because it also closes two types.
    fn is_shift_right(&self) -> bool {
        self.at("> >") && self.span().end == self.peek(1).span.start
    }

    fn infix(&mut self, left: Expr, level: Level) -> Result<Expr> {
        match level {
            Level::Or => self.chain(left, "OR", Function::Or, level),
            Level::And => self.chain(left, "AND", Function::And, level),
            Level::Is => self.test(left),
            Level::Comparison => self.comparison(left),
            Level::Membership => self.membership(left),
            Level::TimeZone if self.at("COLLATE") => self.collation().map(|()| left),
            Level::TimeZone => self.at_time_zone(left),
            Level::Postfix => self.postfix(left),
            _ => self.arithmetic(left, level),
        }
    }

    fn chain(&mut self, first: Expr, word: &str, function: Function, level: Level) -> Result<Expr> {
        let start = first.span;
        let mut operands = vec![first];
        while self.eat(word) {
            operands.push(self.above(level)?);
        }
        Ok(self.operator(start, function, operands))
    }

    fn arithmetic(&mut self, left: Expr, level: Level) -> Result<Expr> {
        let symbol = if self.eat("> >") { ">>" } else { self.advance() };
        let function = match symbol {
            "+" => Function::Add,
            "-" => Function::Subtract,
            "*" => Function::Multiply,
            "/" | "//" => Function::Divide,
            "%" => Function::Remainder,
            "^" | "**" => Function::Named("POWER".to_owned()),
            "~" | "!~" | "~*" | "!~*" => Function::Named("REGEXP_MATCHES".to_owned()),
            "~~" | "!~~" => Function::Like,
            "~~*" | "!~~*" => Function::Named("ILIKE".to_owned()),
            "<@" => Function::Named("@>".to_owned()),
            _ => Function::Named(symbol.to_owned()),
        };
        let start = left.span;
        let mut operands = vec![left, self.above(level)?];
        match symbol {
            "~*" | "!~*" => operands.push(self.node(start, ExprKind::Text("i".to_owned()))),
            "<@" => operands.reverse(),
            _ => {}
        }
        Ok(self.negated(symbol.starts_with('!'), self.operator(start, function, operands)))
    }

    /// `IS [NOT] NULL`, `TRUE`, `FALSE`, `UNKNOWN` or `DISTINCT FROM`.
    fn test(&mut self, value: Expr) -> Result<Expr> {
        let start = value.span;
        if let Some(negate) = self.choose(&[("ISNULL", false), ("NOTNULL", true)]) {
            return Ok(self.negated(negate, self.operator(start, Function::IsNull, vec![value])));
        }
        self.expect("IS")?;
        let negate = self.eat("NOT");
        if self.eat("NULL") || self.eat("UNKNOWN") {
            return Ok(self.negated(negate, self.operator(start, Function::IsNull, vec![value])));
        }
        if self.eat("DISTINCT FROM") {
            let other = self.above(Level::Is)?;
            return Ok(self.negated(!negate, self.operator(start, Function::Same, vec![value, other])));
        }
        if !self.is_any(0, "TRUE FALSE") {
            self.refuse(&["JSON", "NORMALIZED", "OF"])?;
            return Err(self.expected("NULL, TRUE, FALSE or DISTINCT FROM"));
        }
        let truth = self.primary()?;
        Ok(self.negated(negate, self.operator(start, Function::Same, vec![value, truth])))
    }

    fn comparison(&mut self, left: Expr) -> Result<Expr> {
        let (comparison, opposite) = match self.advance() {
            "<" => (Function::Less, Function::GreaterOrEqual),
            "<=" => (Function::LessOrEqual, Function::Greater),
            ">" => (Function::Greater, Function::LessOrEqual),
            ">=" => (Function::GreaterOrEqual, Function::Less),
            "<>" | "!=" => (Function::NotEqual, Function::Equal),
            _ => (Function::Equal, Function::NotEqual),
        };
        if self.eat_any(&["ANY (", "SOME ("]) {
            return self.nested(|parser| parser.any(left, comparison));
        }
        if self.eat("ALL (") {
            // It holds for all if its opposite holds for none.
            let any = self.nested(|parser| parser.any(left, opposite))?;
            return Ok(self.negated(true, any));
        }
        let right = self.above(Level::Comparison)?;
        Ok(self.operator(left.span, comparison, vec![left, right]))
    }

    /// What follows `ANY (`: a query, or an array to look in.
    fn any(&mut self, value: Expr, comparison: Function) -> Result<Expr> {
        let start = value.span;
        if self.is_query(0) {
            let query = self.query()?;
            self.expect(")")?;
            return Ok(self.node(start, ExprKind::Any { value, comparison, query }));
        }
        let array = self.expr()?;
        self.expect(")")?;
        Ok(match *array.kind {
            ExprKind::Operator(Function::MakeArray, mut items)
                if comparison == Function::Equal && !items.is_empty() =>
            {
                items.insert(0, value);
                self.operator(start, Function::In, items)
            }
            _ => self.node(start, ExprKind::AnyElement { value, comparison, array }),
        })
    }

    fn membership(&mut self, value: Expr) -> Result<Expr> {
        let negate = self.eat("NOT");
        let test = if self.eat("BETWEEN") {
            self.between(value)
        } else if self.eat("IN") {
            self.nested(|parser| parser.in_list(value))
        } else {
            self.like(value)
        };
        Ok(self.negated(negate, test?))
    }

    fn between(&mut self, value: Expr) -> Result<Expr> {
        self.refuse(&["SYMMETRIC"])?;
        let low = self.operand()?;
        self.expect("AND")?;
        let high = self.operand()?;
        Ok(self.node(value.span, ExprKind::Between { value, low, high }))
    }

    fn in_list(&mut self, value: Expr) -> Result<Expr> {
        self.expect("(")?;
        if self.is_query(0) {
            return self.any(value, Function::Equal);
        }
        let start = value.span;
        let mut arguments = vec![value];
        arguments.extend(self.list(Self::expr)?);
        self.expect(")")?;
        Ok(self.operator(start, Function::In, arguments))
    }

    fn like(&mut self, value: Expr) -> Result<Expr> {
        let start = value.span;
        let function = match self.choose(&[("ILIKE", "ILIKE"), ("SIMILAR TO", "REGEXP_FULL_MATCH")]) {
            Some(name) => Function::Named(name.to_owned()),
            None => {
                self.expect("LIKE")?;
                Function::Like
            }
        };
        if self.is_any(0, "ANY ALL SOME") && self.is(1, "(") {
            return Err(self.unsupported("LIKE with ANY or ALL"));
        }
        let mut arguments = vec![value, self.operand()?];
        if self.eat("ESCAPE") {
            arguments.push(self.operand()?);
        }
        Ok(self.operator(start, function, arguments))
    }

    /// Text is ordered by its bytes, so only the collations that do the same can be named.
    fn collation(&mut self) -> Result<()> {
        let refusal = self.unsupported("COLLATE");
        self.advance();
        self.schema();
        let name = self.label()?;
        if ["default", "C", "POSIX", "ucs_basic"].iter().any(|bytewise| name.is(bytewise)) {
            Ok(())
        } else {
            Err(refusal)
        }
    }

    fn at_time_zone(&mut self, instant: Expr) -> Result<Expr> {
        self.refuse(&["OVERLAPS"])?;
        self.expect("AT TIME ZONE")?;
        let zone = self.above(Level::TimeZone)?;
        Ok(self.named(instant.span, "TIMEZONE", vec![zone, instant]))
    }

    fn postfix(&mut self, value: Expr) -> Result<Expr> {
        let start = value.span;
        match self.advance() {
            "::" => self.cast(start, value, false),
            "[" => self.nested(|parser| parser.subscript(value)),
            _ => {
                let field = self.label()?;
                Ok(self.node(start, ExprKind::Field(value, field)))
            }
        }
    }

    /// What follows `[`: an index, or a slice whose ends may be left out.
    fn subscript(&mut self, value: Expr) -> Result<Expr> {
        let start = value.span;
        let first = if self.at(":") { self.integer(1) } else { self.expr()? };
        if self.eat("]") {
            return Ok(self.operator(start, Function::Subscript, vec![value, first]));
        }
        if !self.eat(":") {
            return Err(self.expected("]"));
        }
        let last = if self.at("]") { self.integer(OPEN_END) } else { self.expr()? };
        if self.at(":") {
            return Err(self.unsupported("a step in a slice"));
        }
        self.expect("]")?;
        Ok(self.named(start, "[:]", vec![value, first, last]))
    }

    fn integer(&self, n: i64) -> Expr {
        Expr { kind: ExprKind::Number(n.to_string()).into(), span: self.span() }
    }
}
