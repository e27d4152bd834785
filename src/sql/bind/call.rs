//! Calls of scalar, table and aggregate functions.

use super::Binder;
use super::over::is_window_function;
use super::slot::{Slot, reads_input};
use crate::error::{ErrorKind, Result};
use crate::expr::{AggregateCall, Expr, ExprKind};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, ExprKind as Tree, Name};
use crate::value::{DataType, SortOrder};
use crate::wording::count;

impl<'a> Binder<'a> {
    pub(super) fn call(&mut self, call: &'a ast::Call, span: Span) -> Result<Expr> {
        let name = call.name.text.as_str();
        if let Some(over) = &call.over {
            return self.window_function(call, over, span);
        }
        if call.ignore_nulls {
            return Err(self.cannot_ignore_nulls(span));
        }
        if self.functions.is_aggregate(name) {
            return self.aggregate(call, span);
        }
        self.check_plain(call)?;
        if let Some(called) = self.macro_named(name) {
            self.call_macro(called, &call.arguments, span)
        } else if call.name.is("set_config") && !self.functions.has(name) {
            self.set_config(&call.arguments, span)
        } else if self.functions.is_table_function(name) {
            self.table_call(call, span)
        } else if call.name.is("GROUPING") || call.name.is("GROUPING_ID") {
            let arguments = self.exprs(&call.arguments)?;
            Ok(self.slot(Slot::Grouping(arguments), span))
        } else {
            self.scalar_call(name, &call.arguments)
        }
    }

    /// Refuses what only aggregates and window functions take, and a window function with no window.
    fn check_plain(&self, call: &ast::Call) -> Result<()> {
        if is_window_function(&call.name) {
            return Err(self.invalid(call.name.span, format!("{} needs an OVER clause", call.name)));
        }
        self.check_no_aggregate_clauses(call)
    }

    pub(super) fn check_no_aggregate_clauses(&self, call: &ast::Call) -> Result<()> {
        if call.distinct || call.filter.is_some() || !call.order.is_empty() {
            let message = format!("{} is not an aggregate, so it takes no DISTINCT, FILTER or ORDER BY", call.name);
            return Err(self.invalid(call.name.span, message));
        }
        Ok(())
    }

    fn table_call(&mut self, call: &'a ast::Call, span: Span) -> Result<Expr> {
        let arguments = self.exprs(&call.arguments)?;
        self.forbid_variables(&arguments, span)?;
        let call = self.functions.table_call(&call.name.text, arguments)?;
        Ok(self.slot(Slot::Table(call), span))
    }

    pub(super) fn scalar_call(&mut self, name: &str, trees: &'a [ast::Expr]) -> Result<Expr> {
        let mut arguments = self.arguments(name, trees)?;
        if let Some(local) = self.call_in_zone(name, &mut arguments)? {
            return Ok(local);
        }
        self.in_dialect(arguments, |functions, arguments| functions.call(name, arguments))
    }

    /// A call that an operator or a form with its own syntax stands for. No function that a user adds can hide it.
    pub(super) fn operator_call(&mut self, name: &str, trees: &'a [ast::Expr]) -> Result<Expr> {
        let mut arguments = self.arguments(name, trees)?;
        if let Some(local) = self.call_in_zone(name, &mut arguments)? {
            return Ok(local);
        }
        // Names ignore case here and keep their spelling, but a client writes its patterns for names in lower case.
        if name == "REGEXP_MATCHES" && trees.len() == 2 && self.is_system_column(&trees[0], &["relname"]) {
            arguments.push(Expr::text("i"));
        }
        if let ("->" | "->>", [owner @ Expr { data_type: DataType::Struct(_), .. }, _]) = (name, &mut arguments[..]) {
            *owner = owner.clone().cast(&DataType::Json)?;
        }
        self.in_dialect(arguments, |functions, arguments| functions.built_in().call(name, arguments))
    }

    fn arguments(&mut self, function: &str, trees: &'a [ast::Expr]) -> Result<Vec<Expr>> {
        let mut arguments = Vec::with_capacity(trees.len());
        for tree in trees {
            let may_be_unit = arguments.is_empty() && self.functions.takes_unit(function, trees.len());
            arguments.push(match &*tree.kind {
                Tree::Path(path) if may_be_unit && path.len() == 1 => Expr::text(&path[0].text),
                Tree::Lambda(parameters, body) => self.lambda(function, parameters, body, &arguments)?,
                Tree::Parameter(_) if self.is_untyped(tree) => Expr::null(),
                _ => self.expr(tree)?,
            });
        }
        if trees.iter().any(|tree| self.is_untyped(tree)) {
            self.guess_parameters(function, trees, &mut arguments)?;
        }
        Ok(arguments)
    }

    fn lambda(&mut self, function: &str, names: &'a [Name], body: &'a ast::Expr, earlier: &[Expr]) -> Result<Expr> {
        let types: Vec<DataType> = earlier.iter().map(|argument| argument.data_type.clone()).collect();
        let parameters = self.functions.lambda_parameters(function, earlier.len(), &types)?;
        if parameters.len() != names.len() {
            let message = format!("this lambda must take {}", count(parameters.len() as u64, "parameter"));
            return Err(self.error(ErrorKind::Type, names[0].span.to(body.span), message));
        }
        let enclosing = self.frame().variables.len();
        self.frame_mut().variables.extend(names.iter().zip(parameters.iter().cloned()));
        let body = Box::new(self.expr(body)?);
        self.frame_mut().variables.truncate(enclosing);
        Ok(Expr { data_type: body.data_type.clone(), kind: ExprKind::Lambda { parameters, body } })
    }

    /// What an operator computes for a whole row cannot read the parameters of a lambda around it.
    pub(super) fn forbid_variables<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>, span: Span) -> Result<()> {
        let has_variable = |expr: &Expr| expr.contains(|node| matches!(node.kind, ExprKind::Variable(_)));
        if !self.frame().variables.is_empty() && exprs.into_iter().any(has_variable) {
            return Err(self.invalid(span, "this cannot use the parameters of a lambda"));
        }
        Ok(())
    }

    fn aggregate(&mut self, tree: &'a ast::Call, span: Span) -> Result<Expr> {
        let was_reading_input = std::mem::replace(&mut self.frame_mut().reads_input, true);
        let mut call = self.aggregate_call(tree, span)?;
        self.frame_mut().reads_input = was_reading_input;
        let reads_outer = |expr: &Expr| expr.contains(|node| matches!(node.kind, ExprKind::Outer { .. }));
        if call.arguments.iter().any(reads_outer) && !call.expressions().any(reads_input) {
            return Err(self.unsupported(span, "an aggregate of the outer query inside a subquery"));
        }
        if call.follows_event_order() {
            call.order.extend(self.frame().input_order.iter().cloned());
            call.order.extend(self.event_order(&call, span)?);
        }
        Ok(self.slot(Slot::Aggregate(call), span))
    }

    pub(super) fn aggregate_call(&mut self, tree: &'a ast::Call, span: Span) -> Result<AggregateCall> {
        let mut arguments = self.exprs(&tree.arguments)?;
        let order = self.sort_keys(&tree.order)?;
        // In PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY x), x is also the value.
        let only_sorts = ["STRING_AGG", "LISTAGG", "ARRAY_AGG"].iter().any(|name| tree.name.is(name));
        if tree.within_group && !only_sorts {
            let [(value, _)] = &order[..] else { return Err(self.invalid(span, "WITHIN GROUP takes one key here")) };
            arguments.insert(0, self.copy(value, span)?);
        }
        let filter = tree.filter.as_ref().map(|filter| self.predicate(filter)).transpose()?;
        if tree.distinct && tree.name.is("COUNT") {
            arguments = arguments.into_iter().map(Expr::comparison_key).collect();
        }
        let mut call =
            self.in_dialect(arguments, |functions, arguments| functions.aggregate(&tree.name.text, arguments))?;
        call.distinct |= tree.distinct;
        call.filter = filter;
        call.order.extend(order.into_iter().map(|(key, order)| (key.comparison_key(), order)));
        self.forbid_variables(call.expressions(), span)?;
        Ok(call)
    }

    pub(super) fn sort_keys(&mut self, items: &'a [ast::OrderItem]) -> Result<Vec<(Expr, SortOrder)>> {
        items.iter().map(|item| Ok((self.expr(&item.expr)?, item.order))).collect()
    }

    /// The sort keys that put a stream's events in their order. A table has none.
    fn event_order(&self, call: &AggregateCall, span: Span) -> Result<Vec<(Expr, SortOrder)>> {
        match self.frame().event {
            Some(event) => Ok(vec![(event.record(), SortOrder::default()), (event.index(), SortOrder::default())]),
            None if call.needs_event_order() && call.order.is_empty() => {
                let message = format!("{} needs a stream: the rows of a table have no order", call.function.0);
                Err(self.invalid(span, message).with_hint("use ARG_MAX(value, time) or ARG_MIN(value, time)"))
            }
            None => Ok(Vec::new()),
        }
    }
}
