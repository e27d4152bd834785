//! Expressions that need an operator of their own.
//!
//! Every expression of a query is first bound over the columns of `FROM`. An aggregate, a window function, a subquery
//! or an `EXPLODE` becomes a *slot*: a column number beyond any real one, which stands in until its operator is added.

use crate::expr::{AggregateCall, Expr, Function, TableCall};
use crate::plan::{OverCall, Plan};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::Name;
use crate::value::{DataType, SortOrder};

/// No plan has this many columns.
const FIRST_SLOT: usize = 1 << 30;

pub(super) const WINDOW_START: &str = "windowstart";

pub(super) const WINDOW_END: &str = "windowend";

/// An expression with its place in the text.
pub(super) type Spanned = (Expr, Span);

#[derive(Clone, PartialEq)]
pub(super) enum Slot {
    Aggregate(AggregateCall),
    /// `GROUPING(…)`.
    Grouping(Vec<Expr>),
    WindowStart,
    WindowEnd,
    Over(OverWindow, OverCall),
    Table(TableCall),
    Subquery(Plan, Test),
}

#[derive(Clone, PartialEq)]
pub(super) struct OverWindow {
    pub(super) partition: Vec<Expr>,
    pub(super) order: Vec<(Expr, SortOrder)>,
}

/// What is asked of a subquery.
#[derive(Clone, PartialEq)]
pub(super) enum Test {
    Value,
    Exists,
    Any(Function, Vec<Expr>),
}

impl Slot {
    /// The bound that a name stands for, with its usual spelling.
    pub(super) fn window_bound(name: &Name) -> Option<(Self, &'static str)> {
        if name.is(WINDOW_START) {
            Some((Self::WindowStart, WINDOW_START))
        } else if name.is(WINDOW_END) {
            Some((Self::WindowEnd, WINDOW_END))
        } else {
            None
        }
    }

    pub(super) fn is_window_bound(&self) -> bool {
        matches!(self, Self::WindowStart | Self::WindowEnd)
    }

    pub(super) fn data_type(&self) -> DataType {
        match self {
            Self::Aggregate(call) => call.data_type.clone(),
            Self::Grouping(_) | Self::WindowStart | Self::WindowEnd => DataType::BigInt,
            Self::Over(_, call) => call.data_type(),
            Self::Table(TableCall { array: Expr { data_type: DataType::Array(element), .. } }) => (**element).clone(),
            Self::Table(_) => DataType::Null,
            Self::Subquery(plan, Test::Value) => plan.columns[0].data_type.clone(),
            Self::Subquery(..) => DataType::Boolean,
        }
    }

    pub(super) fn description(&self) -> &'static str {
        match self {
            Self::Aggregate(_) => "an aggregate",
            Self::Grouping(_) => "GROUPING",
            Self::WindowStart | Self::WindowEnd => "a window's bound",
            Self::Over(..) => "a window function",
            Self::Table(_) => "a table function",
            Self::Subquery(..) => "a subquery",
        }
    }
}

/// The slot that this node stands for.
pub(super) fn slot_of(expr: &Expr) -> Option<usize> {
    expr.as_column()?.checked_sub(FIRST_SLOT)
}

/// The column that stands for a slot.
pub(super) fn slot_column(slot: usize, data_type: DataType) -> Expr {
    Expr::column(FIRST_SLOT + slot, data_type)
}

pub(super) fn reads_input(expr: &Expr) -> bool {
    expr.contains(|node| node.as_column().is_some_and(|column| column < FIRST_SLOT))
}
