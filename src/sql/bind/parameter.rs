//! The types of `$n` parameters, which come from where they stand.

use super::{Binder, text_if_untyped};
use crate::error::Result;
use crate::expr::{Expr, ExprKind, Function, common_type};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, ExprKind as Tree};
use crate::value::{DataType, Decimal};

/// A parameter that stands beside a decimal keeps this many digits after the point, so that it is not rounded to it.
const PARAMETER_SCALE: u8 = 12;

/// The type of a parameter that stands beside a value of this one.
pub(super) fn room_for(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Decimal { scale, .. } => {
            DataType::Decimal { precision: Decimal::MAX_PRECISION, scale: PARAMETER_SCALE.max(*scale) }
        }
        other => text_if_untyped(other.clone()),
    }
}

impl<'a> Binder<'a> {
    pub(super) fn parameter(&mut self, index: usize, guess: &DataType, span: Span) -> Result<Expr> {
        if self.is_view() {
            return Err(self.unsupported(span, "a parameter in a view"));
        }
        if self.parameters.len() <= index {
            self.parameters.resize(index + 1, DataType::Null);
        }
        if self.parameters[index] == DataType::Null {
            self.parameters[index] = text_if_untyped(guess.clone());
        }
        Ok(Expr { kind: ExprKind::Parameter(index), data_type: self.parameters[index].clone() })
    }

    /// Whether this is a parameter whose type is not known yet.
    pub(super) fn is_untyped(&self, tree: &ast::Expr) -> bool {
        let Tree::Parameter(index) = *tree.kind else { return false };
        self.parameters.get(index).is_none_or(|known| *known == DataType::Null)
    }

    /// Binds expressions that stand side by side. A parameter among them takes the type of the others.
    pub(super) fn alike(&mut self, trees: &[&'a ast::Expr]) -> Result<Vec<Expr>> {
        let mut exprs = Vec::with_capacity(trees.len());
        for tree in trees {
            exprs.push(if self.is_untyped(tree) { Expr::null() } else { self.expr(tree)? });
        }
        self.type_parameters(trees, &mut exprs)?;
        Ok(exprs)
    }

    /// Like `alike`, except that beside a time or an interval a parameter is what arithmetic needs there.
    pub(super) fn arithmetic_operands(&mut self, function: &Function, trees: [&'a ast::Expr; 2]) -> Result<Vec<Expr>> {
        let Some(at) = trees.iter().position(|tree| self.is_untyped(tree)) else { return self.alike(&trees) };
        let other = self.expr(trees[1 - at])?;
        let guess = match (function, &other.data_type) {
            (Function::Multiply | Function::Divide, DataType::Interval) => DataType::Double,
            (_, DataType::Interval) if at == 0 => DataType::Timestamp,
            (Function::Add, DataType::Date) => DataType::Int,
            (Function::Add, time) if time.is_temporal() => DataType::Interval,
            (_, other) => room_for(other),
        };
        let mut operands = vec![other];
        operands.insert(at, self.expr_like(trees[at], &guess)?);
        Ok(operands)
    }

    fn type_parameters(&mut self, trees: &[&'a ast::Expr], exprs: &mut [Expr]) -> Result<()> {
        let mut guess = DataType::Null;
        for expr in exprs.iter() {
            if let Some(common) = common_type(&guess, &expr.data_type) {
                guess = common;
            }
        }
        let guess = room_for(&guess);
        for (tree, expr) in trees.iter().zip(exprs) {
            if matches!(*tree.kind, Tree::Parameter(_)) {
                *expr = self.expr_like(tree, &guess)?;
            }
        }
        Ok(())
    }

    /// Gives each parameter of unknown type the first type that the function takes there.
    pub(super) fn guess_parameters(
        &mut self,
        function: &str,
        trees: &'a [ast::Expr],
        arguments: &mut [Expr],
    ) -> Result<()> {
        for (at, tree) in trees.iter().enumerate() {
            if matches!(*tree.kind, Tree::Parameter(_)) {
                let guess = self.first_fitting_type(function, arguments, at);
                arguments[at] = self.expr_like(tree, &guess)?;
            }
        }
        Ok(())
    }

    /// Tries the types of the other arguments, then the common types, then arrays of the arguments' types.
    fn first_fitting_type(&self, function: &str, arguments: &[Expr], at: usize) -> DataType {
        use DataType::{BigInt, Boolean, Double, Int, Interval, Jsonb, Null, Timestamp, Varchar};
        let types = || arguments.iter().map(|argument| argument.data_type.clone());
        let neighbours = types().filter(|data_type| *data_type != Null);
        let common = [Varchar, BigInt, Int, Double, Timestamp, Boolean, Interval, Jsonb, DataType::array(Varchar)];
        for guess in neighbours.chain(common).chain(types().map(DataType::array)) {
            let mut trial = arguments.to_vec();
            trial[at] = Expr { kind: ExprKind::Parameter(0), data_type: guess.clone() };
            if self.functions.call(function, trial).is_ok() {
                return guess;
            }
        }
        Varchar
    }
}
