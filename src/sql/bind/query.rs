//! Whole queries: `WITH`, `ORDER BY` and `LIMIT`.

use super::Binder;
use super::correlation::for_each_outer;
use super::input::Input;
use super::output::{Output, top};
use super::scope::Scope;
use crate::error::{ErrorKind, Result};
use crate::expr::Expr;
use crate::plan::{Node, Plan, Ranking, TopN};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, Body, Emit, ExprKind as Tree, Name};
use crate::value::{DataType, Value};

/// A query that `WITH` has named.
pub(super) struct CommonTable<'a> {
    pub(super) name: &'a Name,
    pub(super) output: Output,
    /// How many queries were around its definition.
    pub(super) level: usize,
}

impl<'a> Binder<'a> {
    /// A query whose rows feed something else, and so have no order.
    pub(super) fn inner_query(&mut self, query: &'a ast::Query) -> Result<Output> {
        let output = self.sorted_query(query)?;
        self.limited(output, query).map(Output::unsorted)
    }

    /// A query in `FROM` or `WITH`. What reads it may follow its order.
    pub(super) fn sorted_subquery(&mut self, query: &'a ast::Query) -> Result<Output> {
        if self.options.is_format_1 {
            return self.inner_query(query);
        }
        let output = self.sorted_query(query)?;
        let output = self.limited(output, query)?;
        Ok(if output.order.is_empty() { output.unsorted() } else { output })
    }

    /// A query without its `LIMIT` and `OFFSET`.
    pub(super) fn sorted_query(&mut self, query: &'a ast::Query) -> Result<Output> {
        self.query_depth += 1;
        let enclosing = self.define_common_tables(&query.with)?;
        let output = match (&query.body, query.emit) {
            (Body::Select(select), emit) => self.select(select, &query.order, emit),
            (_, Some((Emit::Final, span))) => Err(self.invalid(span, "EMIT FINAL belongs to one SELECT with a WINDOW")),
            (Body::Nested(inner), _) if query.order.is_empty() => self.sorted_subquery(inner),
            (body, _) => self.body(body, query.span).and_then(|output| self.sorted(output, &query.order)),
        };
        self.common_tables.truncate(enclosing);
        self.query_depth -= 1;
        output
    }

    pub(super) fn body(&mut self, body: &'a Body, span: Span) -> Result<Output> {
        match body {
            Body::Select(select) => self.select(select, &[], None),
            Body::Values(rows) => self.values(rows, span),
            Body::Nested(query) => self.inner_query(query),
            Body::Chain(first, steps) => self.body(first, span).and_then(|first| self.set_operations(first, steps)),
        }
    }

    /// `ORDER BY` after anything but a plain `SELECT`, where it can read only the result.
    fn sorted(&mut self, output: Output, order: &'a [ast::OrderItem]) -> Result<Output> {
        if order.is_empty() {
            return Ok(output);
        }
        self.select_all(Input::of(output, None), order)
    }

    pub(super) fn limited(&mut self, mut output: Output, query: &'a ast::Query) -> Result<Output> {
        let offset = self.constant_count(query.offset.as_ref())?.unwrap_or(0);
        let limit = self.constant_count(query.limit.as_ref())?;
        if offset > 0 || limit.is_some() {
            let order = if query.with_ties { output.order.clone() } else { output.full_order() };
            if output.plan.is_stream() {
                output.topic_key = None;
            }
            let ranking = if query.with_ties { Some(Ranking::Rank) } else { None };
            output.plan = Plan::new(Node::TopN(TopN { offset, ranking, ..top(output.plan, &order, limit) }));
        }
        self.check_height(&output.plan, query.span)?;
        Ok(output)
    }

    /// A `LIMIT` or an `OFFSET`, as a `BIGINT` literal or parameter.
    pub(super) fn count(&mut self, tree: &'a ast::Expr) -> Result<Expr> {
        let expr = self.in_scope(&Scope::default(), |binder| binder.expr_like(tree, &DataType::BigInt))?;
        if matches!(*tree.kind, Tree::Parameter(_)) && expr.data_type.is_integer() {
            return Ok(expr);
        }
        let expr = self.at(tree.span, expr.coerce(&DataType::BigInt))?;
        match self.constant(&expr, tree.span)? {
            Value::Int(..0) => Err(self.invalid(tree.span, "a count of rows must be zero or more")),
            count => Ok(Expr::literal(count, DataType::BigInt)),
        }
    }

    pub(super) fn constant_count(&mut self, tree: Option<&'a ast::Expr>) -> Result<Option<u64>> {
        let Some(tree) = tree else { return Ok(None) };
        let count = self.count(tree)?;
        Ok(self.constant(&count, tree.span)?.as_i64().map(i64::unsigned_abs))
    }

    /// Returns how many there were before.
    pub(super) fn define_common_tables(&mut self, tables: &'a [ast::CommonTable]) -> Result<usize> {
        let enclosing = self.common_tables.len();
        for table in tables {
            let name = &table.name;
            if self.common_tables[enclosing..].iter().any(|earlier| name.is(&earlier.name.text)) {
                return Err(self.error(ErrorKind::AlreadyExists, name.span, format!("WITH defines {name} twice")));
            }
            let output = if table.recursive {
                self.recursive_table(table)?
            } else {
                let output = self.sorted_subquery(&table.query)?;
                self.renamed(output, &table.columns)?
            };
            self.common_tables.push(CommonTable { name, output, level: self.frames.len() });
        }
        Ok(enclosing)
    }

    pub(super) fn common_table(&mut self, name: &Name) -> Result<Option<Output>> {
        let Some(table) = self.common_tables.iter().rfind(|table| name.is(&table.name.text)) else {
            return Ok(None);
        };

        let mut output = table.output.clone();
        // Its references to outer queries now start from further in.
        let deeper = self.frames.len() - table.level;
        self.spend_on(&output.plan, name.span)?;
        for_each_outer(&mut output.plan, &mut |depth, _| *depth += deeper);
        Ok(Some(if self.in_recursion { output.into_table() } else { output }))
    }
}
