//! Window functions.

use super::Binder;
use super::slot::{OverWindow, Slot};
use super::stage::{Place, Stage};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Expr, Function, common_type};
use crate::plan::{Frame, Node, Over, OverCall, Plan, Ranking};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, Name};
use crate::value::{DataType, Value};

/// The functions that exist only over a window, with their arguments.
const WINDOW_FUNCTIONS: &[(&str, &str)] = &[
    ("ROW_NUMBER", ""),
    ("RANK", ""),
    ("DENSE_RANK", ""),
    ("PERCENT_RANK", ""),
    ("CUME_DIST", ""),
    ("NTILE", "buckets"),
    ("LAG", "value [, offset [, default]]"),
    ("LEAD", "value [, offset [, default]]"),
    ("FIRST_VALUE", "value"),
    ("LAST_VALUE", "value"),
    ("NTH_VALUE", "value, n"),
];

/// Positions in a frame, as `OverCall::Nth` counts them.
const FIRST: i64 = 1;
const LAST: i64 = -1;

pub(super) fn is_window_function(name: &Name) -> bool {
    WINDOW_FUNCTIONS.iter().any(|(known, _)| name.is(known))
}

/// The calls that share a window, and so an operator.
struct WindowCalls {
    window: OverWindow,
    slots: Vec<usize>,
    calls: Vec<OverCall>,
}

impl<'a> Binder<'a> {
    pub(super) fn window_function(&mut self, tree: &'a ast::Call, over: &'a ast::Over, span: Span) -> Result<Expr> {
        let layers = self.window_layers(over)?;
        let partition = layers.iter().map(|layer| &layer.partition[..]).find(|partition| !partition.is_empty());
        let order = layers.iter().map(|layer| &layer.order[..]).find(|order| !order.is_empty());
        let partition = self.exprs(partition.unwrap_or_default())?.into_iter().map(Expr::comparison_key).collect();
        let order = self.sort_keys(order.unwrap_or_default())?;
        let mut window = OverWindow {
            partition,
            order: order.into_iter().map(|(key, order)| (key.comparison_key(), order)).collect(),
        };
        let frame = self.window_frame(layers.iter().find_map(|layer| layer.frame.as_ref()), &window)?;
        let mut call = self.over_call(tree, frame, span)?;
        // With no order of its own, a function that counts rows takes them as a sorted subquery gives them.
        let counts_rows =
            matches!(call, OverCall::Rank(Ranking::RowNumber) | OverCall::Ntile(_) | OverCall::Shift { .. });
        if counts_rows && window.order.is_empty() && !self.frame().has_group_by {
            window.order = self.frame().input_order.clone();
        }
        if tree.ignore_nulls {
            call = self.ignoring_nulls(call, &window, span)?;
        }
        let keys = window.partition.iter().chain(window.order.iter().map(|(key, _)| key));
        self.forbid_variables(keys.chain(call.expressions()), span)?;
        Ok(self.slot(Slot::Over(window, call), span))
    }

    /// A window, then the named ones that it extends. Each may name only those before it.
    fn window_layers(&self, over: &'a ast::Over) -> Result<Vec<&'a ast::Over>> {
        let mut layers = vec![over];
        let mut named = self.frame().named_windows;
        while let Some(base) = &layers[layers.len() - 1].base {
            let Some(at) = named.iter().position(|(name, _)| base.is(&name.text)) else {
                let error = self.invalid(base.span, format!("there is no window called {base}"));
                return Err(error.suggest(&base.text, named.iter().map(|(name, _)| name.text.as_str())));
            };
            layers.push(&named[at].1);
            named = &named[..at];
        }
        Ok(layers)
    }

    fn over_call(&mut self, tree: &'a ast::Call, frame: Frame, span: Span) -> Result<OverCall> {
        let Some(&(name, signature)) = WINDOW_FUNCTIONS.iter().find(|(known, _)| tree.name.is(known)) else {
            if !self.functions.is_aggregate(&tree.name.text) {
                return Err(self.not_a_window_function(&tree.name));
            }
            return Ok(OverCall::Aggregate { call: self.aggregate_call(tree, span)?, frame });
        };
        self.check_no_aggregate_clauses(tree)?;
        Ok(match (name, &tree.arguments[..]) {
            ("ROW_NUMBER", []) => OverCall::Rank(Ranking::RowNumber),
            ("RANK", []) => OverCall::Rank(Ranking::Rank),
            ("DENSE_RANK", []) => OverCall::Rank(Ranking::DenseRank),
            ("PERCENT_RANK", []) => OverCall::PercentRank,
            ("CUME_DIST", []) => OverCall::CumeDist,
            ("NTILE", [buckets]) => OverCall::Ntile(self.small_integer(buckets, 1)?.unsigned_abs()),
            ("LAG", [value, rest @ ..]) if rest.len() <= 2 => self.shifted_value(value, rest, -1)?,
            ("LEAD", [value, rest @ ..]) if rest.len() <= 2 => self.shifted_value(value, rest, 1)?,
            ("FIRST_VALUE", [value]) => OverCall::Nth { value: self.expr(value)?, nth: FIRST, frame },
            ("LAST_VALUE", [value]) => OverCall::Nth { value: self.expr(value)?, nth: LAST, frame },
            ("NTH_VALUE", [value, n]) => {
                OverCall::Nth { value: self.expr(value)?, nth: self.small_integer(n, 1)?, frame }
            }
            _ => return Err(self.error(ErrorKind::Type, span, format!("expected {name}({signature})"))),
        })
    }

    /// The first or last value that is not NULL is an ordered aggregate of the frame.
    fn ignoring_nulls(&self, call: OverCall, window: &OverWindow, span: Span) -> Result<OverCall> {
        let is_null = |default: &Expr| default.as_literal() == Some(&Value::Null);
        let is = |offset: &Expr, rows: i64| offset.as_literal() == Some(&Value::Int(rows));
        let (function, value, frame) = match call {
            OverCall::Nth { value, nth: FIRST, frame } => ("FIRST", value, frame),
            OverCall::Nth { value, nth: LAST, frame } => ("LAST", value, frame),
            // `LEAD` is the first of the rows that follow, and `LAG` the last of those before.
            OverCall::Shift { value, offset, default } if is(&offset, 1) && is_null(&default) => {
                ("FIRST", value, Frame::Rows { start: Some(1), end: None })
            }
            OverCall::Shift { value, offset, default } if is(&offset, -1) && is_null(&default) => {
                ("LAST", value, Frame::Rows { start: None, end: Some(-1) })
            }
            _ => return Err(self.cannot_ignore_nulls(span)),
        };
        let is_missing = Expr::operator(Function::IsNull, vec![value.clone()])?;
        let mut call = self.functions.built_in().aggregate(function, vec![value])?;
        call.filter = Some(Expr::operator(Function::Not, vec![is_missing])?);
        call.order = window.order.clone();
        Ok(OverCall::Aggregate { call, frame })
    }

    pub(super) fn cannot_ignore_nulls(&self, span: Span) -> Error {
        self.unsupported(span, "IGNORE NULLS outside FIRST_VALUE, LAST_VALUE, and LAG or LEAD of one argument")
    }

    fn not_a_window_function(&self, name: &Name) -> Error {
        let message = format!("{name} is neither a window function nor an aggregate");
        let error = self.error(ErrorKind::UnknownFunction, name.span, message);
        error.suggest(&name.text, WINDOW_FUNCTIONS.iter().map(|(known, _)| *known))
    }

    /// `LAG` or `LEAD`, whose further arguments are an offset and a default.
    fn shifted_value(&mut self, value: &'a ast::Expr, rest: &'a [ast::Expr], direction: i64) -> Result<OverCall> {
        let rows = match rest.first() {
            Some(rows) => self
                .expr_like(rows, &DataType::BigInt)
                .and_then(|expr| self.at(rows.span, expr.coerce(&DataType::BigInt)))?,
            None => Expr::integer(1),
        };
        let offset = Expr::operator(Function::Multiply, vec![rows, Expr::literal(direction, DataType::BigInt)])?
            .fold_constants(&self.functions);
        let value = self.expr(value)?;
        let default = match rest.get(1) {
            Some(default) => self.expr_like(default, &value.data_type)?,
            None => Expr::null(),
        };
        let common = common_type(&value.data_type, &default.data_type).unwrap_or_else(|| value.data_type.clone());
        Ok(OverCall::Shift { value: value.coerce(&common)?, offset, default: self.coerce(default, &common)? })
    }

    /// A constant that is small enough to add to a row's number.
    pub(super) fn small_integer(&mut self, tree: &'a ast::Expr, least: i32) -> Result<i64> {
        let expr = self.expr(tree)?;
        match self.constant(&expr, tree.span)? {
            Value::Int(n) if (least.into()..=i32::MAX.into()).contains(&n) => Ok(n),
            _ => Err(self.invalid(tree.span, format!("expected a whole number from {least} to {}", i32::MAX))),
        }
    }

    /// Adds an operator for each window that the query's functions use.
    pub(super) fn add_window_functions(&mut self, stage: &mut Stage) -> Result<()> {
        let mut windows: Vec<WindowCalls> = Vec::new();
        for (at, (slot, span)) in self.frame().slots.clone().into_iter().enumerate() {
            let Slot::Over(mut window, mut call) = slot else { continue };
            let keys = window.partition.iter_mut().chain(window.order.iter_mut().map(|(key, _)| key));
            for expr in keys.chain(call.expressions_mut()) {
                self.realize(stage, expr, Place::new("a window function", span))?;
            }
            match windows.iter_mut().find(|known| known.window == window) {
                Some(known) => {
                    known.slots.push(at);
                    known.calls.push(call);
                }
                None => windows.push(WindowCalls { window, slots: vec![at], calls: vec![call] }),
            }
        }
        for WindowCalls { window: OverWindow { partition, order }, slots, calls } in windows {
            stage.push(|input| Plan::new(Node::Over(Over { input, partition, order, calls })));
            stage.fill(&slots);
            self.check_height(&stage.plan, self.frame().slots[slots[0]].1)?;
        }
        Ok(())
    }
}
