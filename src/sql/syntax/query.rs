//! Queries: `WITH`, set operations and the clauses of `SELECT`.

use super::Span;
use super::ast::{Body, CommonTable, Emit, Expr, ExprKind, Name, OrderItem, Over, Query, Select, SelectItem, SetStep};
use super::lexer::TokenKind;
use super::parser::Parser;
use crate::error::Result;
use crate::plan::SetOperator;
use crate::value::SortOrder;

impl Parser<'_> {
    /// Whether a query begins at this token. One in parentheses is told from an expression by what follows it.
    pub(super) fn is_query(&self, ahead: usize) -> bool {
        if !self.is(ahead, "(") {
            let is_from_first = self.is(ahead, "FROM") && !self.is_any(ahead + 1, ", )");
            return self.is_any(ahead, "SELECT WITH")
                || is_from_first
                || (self.is(ahead, "VALUES") && self.is(ahead + 1, "("));
        }
        // The leading parentheses that are still open, and those that the query itself has opened.
        let mut unclosed = (ahead..).take_while(|&at| self.is(at, "(")).count();
        let mut inner = 0;
        let mut at = ahead + unclosed;
        if !self.is_query(at) {
            return false;
        }
        while unclosed > 0 {
            match self.text(at) {
                _ if self.peek(at).kind == TokenKind::End => return false,
                "(" => inner += 1,
                ")" if inner > 0 => inner -= 1,
                ")" if self.is_any(at + 1, ") UNION INTERSECT EXCEPT ORDER LIMIT") => unclosed -= 1,
                ")" => return false,
                _ => {}
            }
            at += 1;
        }
        true
    }

    pub(super) fn query_in_parentheses(&mut self) -> Result<Box<Query>> {
        self.expect("(")?;
        let query = self.query()?;
        self.expect(")")?;
        Ok(query)
    }

    pub(super) fn query(&mut self) -> Result<Box<Query>> {
        let span = self.span();
        let with = self.after("WITH", Self::common_tables)?.unwrap_or_default();
        let body = self.unions()?;
        self.query_clauses(with, body, span)
    }

    fn query_clauses(&mut self, with: Vec<CommonTable>, body: Body, span: Span) -> Result<Box<Query>> {
        let mut query = Box::new(Query::of(body, span));
        query.with = with;
        // `EMIT` may stand before, between or after the other clauses.
        query.emit = self.emit()?;
        query.order = self.order_by()?;
        query.emit = query.emit.or(self.emit()?);
        self.limits(&mut query)?;
        query.emit = query.emit.or(self.emit()?);
        self.refuse(&["FOR UPDATE", "FOR SHARE", "INTO"])?;
        query.span = self.since(span);
        Ok(query)
    }

    fn common_tables(&mut self) -> Result<Vec<CommonTable>> {
        let may_recur = self.eat("RECURSIVE");
        self.list(|parser| {
            let name = parser.name()?;
            let columns = parser.column_names()?;
            parser.expect("AS")?;
            parser.eat_any(&["MATERIALIZED", "NOT MATERIALIZED"]);
            let earlier = parser.relations.len();
            let query = parser.nested(Self::query_in_parentheses)?;
            let recursive = may_recur && parser.relations[earlier..].iter().any(|read| name.is(read));
            Ok(CommonTable { name, columns, recursive, query })
        })
    }

    fn emit(&mut self) -> Result<Option<(Emit, Span)>> {
        let start = self.span();
        if !self.eat("EMIT") {
            return Ok(None);
        }
        match self.choose(&[("CHANGES", Emit::Changes), ("FINAL", Emit::Final)]) {
            Some(emit) => Ok(Some((emit, self.since(start)))),
            None => Err(self.expected_among("CHANGES or FINAL", "CHANGES FINAL")),
        }
    }

    fn limits(&mut self, query: &mut Query) -> Result<()> {
        loop {
            if query.limit.is_none() && self.eat("LIMIT") {
                query.limit = if self.eat("ALL") { None } else { Some(self.expr()?) };
            } else if query.limit.is_none() && self.eat_any(&["FETCH FIRST", "FETCH NEXT"]) {
                return self.fetch(query);
            } else if query.offset.is_none() && self.eat("OFFSET") {
                query.offset = Some(self.expr()?);
                self.eat_any(&["ROW", "ROWS"]);
            } else {
                return Ok(());
            }
        }
    }

    /// What follows `FETCH FIRST`.
    fn fetch(&mut self, query: &mut Query) -> Result<()> {
        let count = if self.is_any(0, "ROW ROWS") {
            self.node(self.span(), ExprKind::Number("1".to_owned()))
        } else {
            self.expr()?
        };
        query.limit = Some(count);
        self.eat_any(&["ROW", "ROWS"]);
        if !self.at("WITH TIES") {
            return self.expect("ONLY");
        }
        if query.order.is_empty() || query.offset.is_some() {
            return Err(self.unsupported("WITH TIES after OFFSET or without ORDER BY"));
        }
        query.with_ties = true;
        self.expect("WITH TIES")
    }

    pub(super) fn order_by(&mut self) -> Result<Vec<OrderItem>> {
        if self.eat("ORDER BY") { self.clause_list(Self::order_item) } else { Ok(Vec::new()) }
    }

    fn order_item(&mut self) -> Result<OrderItem> {
        let expr = self.expr()?;
        let descending = self.eat_or_default("DESC", "ASC");
        let nulls_first = self.eat_or_default("NULLS FIRST", "NULLS LAST");
        Ok(OrderItem { expr, order: SortOrder { descending, nulls_first } })
    }

    fn unions(&mut self) -> Result<Body> {
        self.set_chain(&[("UNION", None), ("EXCEPT", Some(SetOperator::Except))], Self::intersections)
    }

    /// `INTERSECT` binds more tightly than the other set operations.
    fn intersections(&mut self) -> Result<Body> {
        self.set_chain(&[("INTERSECT", Some(SetOperator::Intersect))], Self::term)
    }

    fn set_chain(
        &mut self,
        operators: &[(&str, Option<SetOperator>)],
        operand: fn(&mut Self) -> Result<Body>,
    ) -> Result<Body> {
        let first = operand(self)?;
        let mut steps = Vec::new();
        loop {
            let span = self.span();
            let Some(operator) = self.choose(operators) else { break };
            let all = self.eat_or_default("ALL", "DISTINCT");
            self.refuse(&["BY NAME"])?;
            steps.push(SetStep { operator, all, span, body: operand(self)? });
        }
        Ok(if steps.is_empty() { first } else { Body::Chain(first.into(), steps) })
    }

    fn term(&mut self) -> Result<Body> {
        if self.at("(") {
            self.nested(Self::query_in_parentheses).map(Body::Nested)
        } else if self.eat("VALUES") {
            self.list(|parser| parser.parenthesized(Self::expr)).map(Body::Values)
        } else if self.is_any(0, "SELECT FROM") {
            self.select().map(Body::Select)
        } else {
            Err(self.expected_among("a query", "SELECT VALUES"))
        }
    }

    fn select(&mut self) -> Result<Box<Select>> {
        let mut select = Box::<Select>::default();
        select.span = self.span();
        select.from = self.after("FROM", |parser| parser.list(Self::joined))?.unwrap_or_default();
        if self.eat("SELECT") {
            if self.eat("DISTINCT ON") {
                select.distinct_on = self.parenthesized(Self::expr)?;
            } else {
                select.distinct = self.eat_or_default("DISTINCT", "ALL");
            }
            select.items = self.clause_list(Self::select_item)?;
        } else {
            select.items = vec![SelectItem::Star { qualifier: None, except: Vec::new(), span: select.span }];
        }
        if select.from.is_empty() && self.eat("FROM") {
            select.from = self.list(Self::joined)?;
        }
        while self.select_clause(&mut select)? {}
        Ok(select)
    }

    /// Takes one clause, if there is one. They may come in any order, since ksqlDB's differs from the standard's.
    fn select_clause(&mut self, select: &mut Select) -> Result<bool> {
        if select.window.is_none() && self.at("WINDOW") && !self.is(2, "AS") {
            select.window = Some(self.time_window()?);
        } else if select.named_windows.is_empty() && self.eat("WINDOW") {
            select.named_windows = self.list(Self::named_window)?;
        } else if select.filter.is_none() && self.eat("WHERE") {
            select.filter = Some(self.expr()?);
        } else if select.group.is_none() && self.eat("GROUP") {
            select.group = Some(self.group_by()?);
        } else if select.partition.is_empty() && self.eat("PARTITION BY") {
            select.partition = self.list(Self::expr)?.into_iter().flat_map(Expr::into_row).collect();
        } else if select.having.is_none() && self.eat("HAVING") {
            select.having = Some(self.expr()?);
        } else if select.qualify.is_none() && self.eat("QUALIFY") {
            select.qualify = Some(self.expr()?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn named_window(&mut self) -> Result<(Name, Over)> {
        let name = self.name()?;
        self.expect("AS")?;
        Ok((name, self.over()?))
    }

    pub(super) fn select_item(&mut self) -> Result<SelectItem> {
        if self.is_schema() && self.is(3, ".") && self.is(4, "*") {
            self.schema();
        }
        if self.at("*") || (self.is(1, ".") && self.is(2, "*")) {
            return self.star();
        }
        let expr = self.expr()?;
        if self.eat("-> *") {
            Ok(SelectItem::Fields(expr))
        } else {
            Ok(SelectItem::Expr { expr, alias: self.alias()? })
        }
    }

    fn star(&mut self) -> Result<SelectItem> {
        let start = self.span();
        let qualifier = if self.at("*") { None } else { Some(self.name()?) };
        self.eat(".");
        self.advance();
        let mut except = Vec::new();
        if self.eat("EXCLUDE") {
            except = if self.at("(") { self.parenthesized(Self::label)? } else { vec![self.label()?] };
        }
        self.refuse(&["REPLACE", "RENAME"])?;
        Ok(SelectItem::Star { qualifier, except, span: self.since(start) })
    }
}
