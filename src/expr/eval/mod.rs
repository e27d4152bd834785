//! Evaluation of expressions over batches.
//!
//! Every node is computed for the whole batch, together with the rows that *reach* it: those that no enclosing
//! `CASE`, `COALESCE`, `AND` or `OR` has already decided. Cheap kernels ignore that and run branch-free. Costly ones
//! skip the other rows, and none reports a failure on them.

mod arithmetic;
mod branches;
mod call;
mod cast;
mod compare;
mod compile;
mod draw;
mod lambda;
mod like;
mod nested;
mod operand;

use std::borrow::Cow;
use std::fmt;

use smallvec::SmallVec;

pub(super) use call::{Args, Call, Kernel, check_size, kernel, marked, record_size};
pub(super) use cast::changes_nothing;
pub(super) use compare::null_if;
pub(super) use like::{check_like, like};
pub(super) use nested::map_of;
use operand::Operand;
pub(super) use operand::Primitive;

use super::{Expr, Functions, Outcome};
use crate::runtime::contain;
use crate::value::{Batch, Column, DataType, Value, Values};

/// A row on which an expression failed, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Failure {
    pub(crate) row: usize,
    pub(crate) message: String,
}

/// An expression that is ready to run.
pub(crate) struct Evaluator {
    root: Node,
    data_type: DataType,
}

impl Evaluator {
    pub(crate) fn new(expr: &Expr, functions: &Functions) -> Self {
        let mut expr = expr.clone();
        functions.pin(&mut expr);
        Self::unfolded(&expr.fold_constants(functions), functions)
    }

    pub(super) fn unfolded(expr: &Expr, functions: &Functions) -> Self {
        Self { root: compile::node(expr, functions), data_type: expr.data_type.clone() }
    }

    /// The value for each row. A part that fails gives NULL, and adds to `failures` in the order of rows.
    pub(crate) fn eval(&self, batch: &Batch, failures: &mut Vec<Failure>) -> Column {
        let known = failures.len();
        let scope = Scope { batch, variables: &[], reach: &[] };
        let column = self.root.eval(scope, failures).into_column(&self.data_type, batch.len());
        failures[known..].sort_by_key(|failure| failure.row);
        column
    }

    /// The value of an expression that reads no column.
    pub(super) fn eval_once(&self) -> Outcome<Value> {
        let mut failures = Vec::new();
        let column = contain(|| self.eval(&Batch::new(Vec::new(), 1), &mut failures));
        let column = column.map_err(|error| error.message().to_owned())?;
        match failures.into_iter().next() {
            Some(failure) => Err(failure.message),
            None => Ok(column.get(0)),
        }
    }
}

impl fmt::Debug for Evaluator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evaluator").field("data_type", &self.data_type).finish_non_exhaustive()
    }
}

/// What a node may read, and which rows need its value.
#[derive(Clone, Copy)]
struct Scope<'a> {
    batch: &'a Batch,
    /// The parameters of the enclosing lambdas.
    variables: &'a [Column],
    /// Empty if every row does.
    reach: &'a [bool],
}

impl Scope<'_> {
    #[inline]
    fn reaches(&self, row: usize) -> bool {
        self.reach.get(row).copied().unwrap_or(true)
    }

    fn reached_rows(&self) -> Vec<bool> {
        if self.reach.is_empty() { vec![true; self.batch.len()] } else { self.reach.to_vec() }
    }
}

enum Node {
    /// A column of one row.
    Constant(Column),
    Column(usize, DataType),
    Variable(usize),
    /// `OR` if one true argument decides it, `AND` if a false one does.
    Logic {
        decisive: bool,
        arguments: Vec<Node>,
    },
    Case(Vec<Node>, DataType),
    Coalesce(Vec<Node>, DataType),
    Call {
        kernel: Kernel,
        arguments: Vec<Node>,
        lambdas: Vec<Lambda>,
        result: DataType,
    },
}

/// A lambda among a call's arguments.
struct Lambda {
    parameters: Vec<DataType>,
    body: Node,
    result: DataType,
    /// The batch's columns that the body reads.
    reads: Vec<usize>,
}

impl Node {
    fn eval<'a>(&'a self, scope: Scope<'a>, failures: &mut Vec<Failure>) -> Operand<'a> {
        let computed = match self {
            Self::Constant(column) => return Operand::constant(Cow::Borrowed(column)),
            Self::Variable(at) => return Operand::rows(Cow::Borrowed(&scope.variables[*at])),
            Self::Column(at, data_type) => {
                let column = scope.batch.column(*at);
                let is_unread = matches!(column.values(), Values::Null(_));
                return if is_unread { Operand::null(data_type) } else { Operand::rows(Cow::Borrowed(column)) };
            }
            Self::Logic { decisive, arguments } => branches::logic(*decisive, arguments, scope, failures),
            Self::Case(arguments, result) => branches::case(arguments, result, scope, failures),
            Self::Coalesce(arguments, result) => branches::coalesce(arguments, result, scope, failures),
            Self::Call { kernel, arguments, lambdas, result } => {
                let arguments: SmallVec<[_; 4]> = arguments.iter().map(|node| node.eval(scope, failures)).collect();
                if kernel.is_strict && arguments.iter().any(Operand::is_all_null) {
                    return Operand::null(result);
                }
                let is_strict = kernel.is_strict;
                (kernel.run)(&mut Call { scope, arguments: &arguments, lambdas, result, is_strict, failures })
            }
        };
        Operand::rows(Cow::Owned(computed))
    }
}
