//! Calls of aggregate functions, as plain data.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::expr::Expr;
use crate::value::{DataType, SortOrder};

/// An aggregate function, by its name: in capitals if it is built in, and else in small letters.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct AggregateFunction(pub(crate) String);

/// A typed call of an aggregate function. `COUNT(*)` has no arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct AggregateCall {
    pub(crate) function: AggregateFunction,
    /// Constant arguments, such as `TOPK`'s count, are literals here.
    pub(crate) arguments: Vec<Expr>,
    pub(crate) distinct: bool,
    /// `FILTER (WHERE …)`.
    pub(crate) filter: Option<Expr>,
    /// The order in which values are taken: the call's own `ORDER BY`, or the order of a stream's events.
    pub(crate) order: Vec<(Expr, SortOrder)>,
    pub(crate) data_type: DataType,
    /// The planner's choice. `Multiset` is correct for every call.
    pub(crate) strategy: Strategy,
}

/// How an aggregate is kept current.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Strategy {
    /// One accumulator, from which a retraction subtracts.
    Invertible,
    /// Only what the result needs, because nothing is ever retracted.
    AppendOnly,
    /// All live values.
    Multiset,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Invertible => "invertible",
            Self::AppendOnly => "append-only",
            Self::Multiset => "multiset",
        })
    }
}

impl AggregateCall {
    /// Every expression that the call reads.
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.arguments.iter().chain(&self.filter).chain(self.order.iter().map(|(expr, _)| expr))
    }

    pub(crate) fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.arguments.iter_mut().chain(&mut self.filter).chain(self.order.iter_mut().map(|(expr, _)| expr))
    }
}
