//! Typed scalar expressions, evaluated a column at a time, and the functions that SQL can call.
//!
//! The binder builds an [`Expr`] with the constructors in `typing` and `registry`, which check the arguments and
//! insert casts. An [`Evaluator`] then picks one kernel for each call, and runs the kernels over batches.

pub(crate) mod aggregate;
mod ambient;
mod convert;
mod display;
mod eval;
#[cfg(test)]
mod fuzz;
mod json_layout;
mod library;
mod numbers;
mod properties;
mod registry;
mod tree;
mod typing;

pub(crate) use aggregate::{AggregateCall, AggregateFunction, Strategy};
pub(crate) use ambient::{Ambient, derive, fresh_seed, seed_bytes};
pub(crate) use convert::parse_event_time;
pub(crate) use eval::Evaluator;
pub(crate) use library::OPEN_END;
pub use registry::{Functions, InvertibleAggregate};
pub(crate) use tree::{Expr, ExprKind, Function, TableCall};
pub(crate) use typing::common_type;

/// The result of an operation on one row. The error says why it failed.
type Outcome<T> = Result<T, String>;
