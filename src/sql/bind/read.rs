//! Pull and push queries.

use std::iter::repeat;
use std::sync::Arc;

use super::output::{Output, top};
use super::scope::Scope;
use super::{Binder, Purpose};
use crate::error::Result;
use crate::expr::Expr;
use crate::plan::{Node, Plan};
use crate::sql::entry::SORT_COLUMN;
use crate::sql::syntax::ast;
use crate::sql::{Entry, Properties, Query, Standing, Statement};
use crate::value::DataType;

impl<'a> Binder<'a> {
    pub(super) fn read(&mut self, query: &'a ast::Query) -> Result<Statement> {
        match (query.emit, self.options.standing) {
            (Some(_), _) => self.push_query(query),
            (None, Some(standing)) => self.standing_query(query, standing),
            (None, None) => self.pull_query(query).map(Statement::Select),
        }
    }

    pub(super) fn wait(&mut self, position: Option<&'a ast::Expr>) -> Result<Statement> {
        let Some(tree) = position else { return Ok(Statement::Wait(None)) };
        let position = self.in_scope(&Scope::default(), |binder| binder.expr_like(tree, &DataType::Varchar))?;
        if !matches!(*tree.kind, ast::ExprKind::Text(_) | ast::ExprKind::Parameter(_)) {
            return Err(self.invalid(tree.span, "a position is a constant text, such as '0/16B3748'"));
        }
        Ok(Statement::Wait(Some(position)))
    }

    /// As in ksqlDB, `LIMIT` counts changes. With `ORDER BY` it keeps the first rows instead.
    fn push_query(&mut self, query: &'a ast::Query) -> Result<Statement> {
        self.purpose = Purpose::Push;
        let mut limit = None;
        let output = if query.order.is_empty() && query.offset.is_none() {
            let output = self.sorted_query(query)?.unsorted();
            limit = self.constant_count(query.limit.as_ref())?;
            output
        } else {
            self.inner_query(query)?
        };
        Ok(Statement::Push { view: self.push_view(output)?, limit })
    }

    /// A push query whose rows are always those that the pull query would give.
    fn standing_query(&mut self, query: &'a ast::Query, standing: Standing) -> Result<Statement> {
        self.purpose = Purpose::Push;
        let output = self.sorted_query(query)?;
        let order = output.full_order();
        let mut output = self.limited(output, query)?;
        if output.order.is_empty() && output.plan.is_stream() {
            return Ok(Statement::Push { view: self.push_view(output.unsorted())?, limit: None });
        }
        if standing == Standing::Listed {
            return Ok(Statement::Push { view: self.push_view(output.into_table())?, limit: None });
        }

        let width = output.plan.width();
        let shown = output.columns().iter().map(|field| field.name.clone());
        let names: Vec<String> = shown.chain(repeat(SORT_COLUMN.to_owned())).take(width).collect();
        output = Output::new(output.plan.collect().named(&names), width);
        let view = Entry { order, ..Arc::unwrap_or_clone(self.push_view(output)?) };
        Ok(Statement::Push { view: Arc::new(view), limit: None })
    }

    fn push_view(&self, output: Output) -> Result<Arc<Entry>> {
        self.query_view(format!("query_{}", self.catalog.environment.push_queries + 1), output)
    }

    /// It has this name, unless it goes on from a stored view.
    fn query_view(&self, name: String, output: Output) -> Result<Arc<Entry>> {
        match self.options.name {
            Some(stored) => Ok(self.linked(self.view_entry(stored.to_owned(), output, Properties::default())?)),
            None => self.view_entry(name, output, Properties::default()).map(Arc::new),
        }
    }

    pub(super) fn pull_query(&mut self, tree: &'a ast::Query) -> Result<Query> {
        let mut output = self.sorted_query(tree)?;
        let offset = tree.offset.as_ref().map(|offset| self.count(offset)).transpose()?;
        let mut limit = tree.limit.as_ref().map(|limit| self.count(limit)).transpose()?;
        if tree.with_ties {
            // Only an operator can tell how many rows tie with the last.
            output = self.limited(output, tree)?;
            limit = None;
        }
        let order = output.full_order();
        let mut query = Query { plan: output.plan, visible: output.visible, order, offset, limit, history: None };
        if reads_stream(&query.plan) {
            self.gather(&mut query, tree)?;
        }
        Ok(query)
    }

    /// Streams keep no events, so a query on them reads a view that gathers its answer as they pass.
    fn gather(&self, query: &mut Query, tree: &ast::Query) -> Result<()> {
        if self.parameters.iter().any(|parameter| *parameter != DataType::Null) {
            return Err(self.unsupported(tree.span, "a parameter in a query on a stream"));
        }
        let plan = match known_count(&query.limit) {
            Some(limit) => {
                let reach = limit + known_count(&query.offset).unwrap_or(0);
                Plan::new(Node::TopN(top(query.plan.clone(), &query.order, Some(reach))))
            }
            None => query.plan.clone().collect(),
        };
        let name = format!("select_{}", self.catalog.environment.next_id);
        let width = plan.width();
        let view = self.query_view(name, Output::new(plan, width))?;
        query.plan = Plan::get(&view.relation);
        query.history = Some(view);
        Ok(())
    }
}

pub(super) fn reads_stream(plan: &Plan) -> bool {
    plan.descendants().any(|plan| plan.is_stream() && matches!(*plan.node, Node::Get { .. }))
}

/// A `LIMIT` or an `OFFSET` that is no parameter.
pub(super) fn known_count(count: &Option<Expr>) -> Option<u64> {
    Some(count.as_ref()?.as_literal()?.as_i64()?.unsigned_abs())
}
