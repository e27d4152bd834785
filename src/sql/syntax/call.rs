//! Function calls, with their lambdas, keywords and `OVER` clauses.

use super::Span;
use super::ast::{
    Body, Call, Expr, ExprKind, Frame, FrameBound, FrameUnit, FromItem, Joined, Name, Over, Query, Rows, Select,
    SelectItem,
};
use super::parser::Parser;
use crate::error::Result;
use crate::expr::Function;

impl Parser<'_> {
    pub(super) fn call(&mut self) -> Result<Expr> {
        let name = self.name()?;
        self.expect("(")?;
        match name.text.to_uppercase().as_str() {
            "EXTRACT" => self.extract(name.span),
            "POSITION" => self.position(name.span),
            "TRIM" => self.trim(name.span),
            "OVERLAY" if self.is(1, "PLACING") => Err(self.unsupported(&name.text.to_uppercase())),
            "ARRAY" if self.is_query(0) => self.array_of_query(name.span),
            _ => self.ordinary_call(name),
        }
    }

    /// `ARRAY(query)`, as `(SELECT COALESCE(ARRAY_AGG(item), []) AS array FROM (query) AS items (item))`.
    fn array_of_query(&mut self, start: Span) -> Result<Expr> {
        let query = self.query()?;
        self.expect(")")?;
        let span = self.since(start);
        let name = |text: &str| Name { text: text.to_owned(), span };
        let arguments = vec![self.node(start, ExprKind::Path(vec![name("item")]))];
        let items = self.node(start, ExprKind::Call(Call::plain(name("ARRAY_AGG"), arguments).into()));
        let array = self.named(start, "COALESCE", vec![items, self.operator(start, Function::MakeArray, Vec::new())]);
        let first =
            FromItem { rows: Rows::Query(query), alias: Some(name("items")), columns: vec![name("item")], span };
        let select = Select {
            items: vec![SelectItem::Expr { expr: array, alias: Some(name("array")) }],
            from: vec![Joined { first, joins: Vec::new() }],
            span,
            ..Select::default()
        };
        Ok(self.node(start, ExprKind::Subquery(Query::of(Body::Select(select.into()), span).into())))
    }

    fn ordinary_call(&mut self, name: Name) -> Result<Expr> {
        let distinct = self.eat_or_default("DISTINCT", "ALL");
        let is_empty = self.at(")") || (name.is("COUNT") && !distinct && self.eat("*"));
        let mut arguments = if is_empty { Vec::new() } else { self.arguments(&name)? };
        if name.is("SUBSTRING") && arguments.len() == 1 {
            arguments.extend(self.substring_bounds()?);
        }
        let order = self.order_by()?;
        let ignore_nulls = self.ignores_nulls();
        self.call_clauses(Box::new(Call { distinct, order, ignore_nulls, ..Call::plain(name, arguments) }))
    }

    /// What follows a call's arguments.
    fn call_clauses(&mut self, mut call: Box<Call>) -> Result<Expr> {
        if !self.eat(")") {
            return Err(self.expected("a comma or )"));
        }
        if self.eat("WITHIN GROUP (") {
            call.order = self.order_by()?;
            call.within_group = true;
            self.expect(")")?;
        }
        if self.eat("FILTER (") {
            self.eat("WHERE");
            call.filter = Some(self.expr()?);
            self.expect(")")?;
        }
        call.ignore_nulls |= self.ignores_nulls();
        call.over = self.after("OVER", Self::over)?;
        Ok(self.node(call.name.span, ExprKind::Call(call)))
    }

    fn ignores_nulls(&mut self) -> bool {
        self.eat_or_default("IGNORE NULLS", "RESPECT NULLS")
    }

    fn arguments(&mut self, function: &Name) -> Result<Vec<Expr>> {
        /// Their second argument is a lambda, so `x -> y` there is no field of a struct.
        const OVER_ELEMENTS: [&str; 4] = ["TRANSFORM", "FILTER", "APPLY", "REDUCE"];
        let name = function.text.to_uppercase();
        let stem = name.strip_prefix("LIST_").or(name.strip_prefix("ARRAY_"));
        let takes_arrow = stem.is_some_and(|stem| OVER_ELEMENTS.contains(&stem));
        let mut position = 0;
        self.list(|parser| {
            position += 1;
            parser.argument(if takes_arrow && position == 2 { "=> ->" } else { "=>" })
        })
    }

    /// An expression or a lambda. `arrows` are those that may follow a lambda's parameters.
    fn argument(&mut self, arrows: &str) -> Result<Expr> {
        let start = self.span();
        let parameters = if self.at("LAMBDA") && self.is_name(1) && self.is_any(2, ": ,") {
            self.advance();
            let parameters = self.list(Self::name)?;
            self.expect(":")?;
            parameters
        } else if self.is_lambda(arrows) {
            let parameters = if self.at("(") { self.parenthesized(Self::name)? } else { vec![self.name()?] };
            self.advance();
            parameters
        } else if self.is(1, ":=") {
            return Err(self.unsupported("an argument given by name"));
        } else {
            return self.expr();
        };
        let body = self.expr()?;
        Ok(self.node(start, ExprKind::Lambda(parameters, body)))
    }

    /// Whether `x =>` or `(x, y) =>` comes next.
    fn is_lambda(&self, arrows: &str) -> bool {
        if !self.at("(") {
            return self.is_any(1, arrows);
        }
        let mut last = 1;
        while self.is_name(last) && self.is(last + 1, ",") {
            last += 2;
        }
        self.is(last + 1, ")") && self.is_any(last + 2, arrows)
    }

    /// `[FROM start] [FOR length]`.
    fn substring_bounds(&mut self) -> Result<Vec<Expr>> {
        let start = self.after("FROM", Self::expr)?;
        let length = self.after("FOR", Self::expr)?;
        Ok(match (start, length) {
            (None, None) => Vec::new(),
            (Some(start), None) => vec![start],
            (Some(start), Some(length)) => vec![start, length],
            (None, Some(length)) => vec![self.node(length.span, ExprKind::Number("1".to_owned())), length],
        })
    }

    fn extract(&mut self, start: Span) -> Result<Expr> {
        let unit = self.label_or_string()?.text;
        let unit = self.node(start, ExprKind::Text(unit));
        self.expect("FROM")?;
        let value = self.expr()?;
        self.expect(")")?;
        Ok(self.named(start, "DATE_PART", vec![unit, value]))
    }

    fn position(&mut self, start: Span) -> Result<Expr> {
        let needle = self.operand()?;
        self.expect("IN")?;
        let text = self.expr()?;
        self.expect(")")?;
        Ok(self.named(start, "STRPOS", vec![text, needle]))
    }

    /// `TRIM([BOTH | LEADING | TRAILING] [characters] FROM text)`, or `TRIM(text [, characters])`.
    fn trim(&mut self, start: Span) -> Result<Expr> {
        let sides = [("BOTH", "TRIM"), ("LEADING", "LTRIM"), ("TRAILING", "RTRIM")];
        let name = self.choose(&sides).unwrap_or("TRIM");
        let mut arguments = if self.at("FROM") { Vec::new() } else { self.list(Self::expr)? };
        if let Some(text) = self.after("FROM", Self::expr)? {
            arguments.insert(0, text);
        }
        self.expect(")")?;
        Ok(self.named(start, name, arguments))
    }

    pub(super) fn over(&mut self) -> Result<Over> {
        if !self.eat("(") {
            return Ok(Over { base: Some(self.name()?), ..Over::default() });
        }
        let base = if self.is_name(0) && !self.is_any(0, "ROWS RANGE GROUPS") { Some(self.name()?) } else { None };
        let partition = self.after("PARTITION BY", |parser| parser.list(Self::expr))?.unwrap_or_default();
        let over = Over { base, partition, order: self.order_by()?, frame: self.frame()? };
        self.expect(")")?;
        Ok(over)
    }

    fn frame(&mut self) -> Result<Option<Frame>> {
        let units = [("ROWS", FrameUnit::Rows), ("RANGE", FrameUnit::Range), ("GROUPS", FrameUnit::Groups)];
        let Some(unit) = self.choose(&units) else { return Ok(None) };
        let has_end = self.eat("BETWEEN");
        let start = self.frame_bound("PRECEDING")?;
        let mut end = FrameBound::CurrentRow;
        if has_end {
            self.expect("AND")?;
            end = self.frame_bound("FOLLOWING")?;
        }
        self.refuse(&["EXCLUDE"])?;
        Ok(Some(Frame { unit, start, end }))
    }

    fn frame_bound(&mut self, unbounded_side: &str) -> Result<FrameBound> {
        if self.eat("UNBOUNDED") {
            self.expect(unbounded_side)?;
            return Ok(FrameBound::Unbounded);
        }
        if self.eat("CURRENT ROW") {
            return Ok(FrameBound::CurrentRow);
        }
        let distance = self.operand()?;
        if self.eat("PRECEDING") {
            Ok(FrameBound::Preceding(distance))
        } else if self.eat("FOLLOWING") {
            Ok(FrameBound::Following(distance))
        } else {
            Err(self.expected("PRECEDING or FOLLOWING"))
        }
    }
}
