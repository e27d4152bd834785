//! Comparisons of rows, such as `(a, b) < (1, 2)`.

use super::Binder;
use crate::error::{ErrorKind, Result};
use crate::expr::{Expr, Function};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, ExprKind as Tree};
use crate::value::DataType;
use crate::wording::count;

impl<'a> Binder<'a> {
    /// The items of `(a, b)`, or else the expression alone. A parameter takes the type at its position in `like`.
    pub(super) fn row(&mut self, tree: &'a ast::Expr, like: &[Expr]) -> Result<Vec<Expr>> {
        let items = if let Tree::Row(items) = &*tree.kind { items } else { std::slice::from_ref(tree) };
        let types = like.iter().map(|expr| &expr.data_type).chain(std::iter::repeat(&DataType::Null));
        items.iter().zip(types).map(|(item, data_type)| self.expr_like(item, data_type)).collect()
    }

    /// `(a, b) < (x, y)`, or `(a, b) IN ((x, y), …)`.
    pub(super) fn row_comparison(
        &mut self,
        function: &Function,
        first: &'a ast::Expr,
        others: &'a [ast::Expr],
    ) -> Result<Expr> {
        let comparison = if *function == Function::In { &Function::Equal } else { function };
        let left = self.row(first, &[])?;
        let mut tests = Vec::new();
        for other in others {
            let right = self.row(other, &left)?;
            let left = left.iter().map(|item| self.copy(item, first.span)).collect::<Result<_>>()?;
            tests.push(self.compare_rows(comparison.clone(), left, right, other.span)?);
        }
        joined_by(Function::Or, tests)
    }

    pub(super) fn compare_rows(&mut self, by: Function, left: Vec<Expr>, right: Vec<Expr>, span: Span) -> Result<Expr> {
        if left.len() != right.len() {
            let message = format!("cannot compare {} with {}", count(left.len() as u64, "value"), right.len());
            return Err(self.error(ErrorKind::Type, span, message));
        }
        let pairs: Vec<[Expr; 2]> = left.into_iter().zip(right).map(Into::into).collect();
        let each = |joiner| {
            let tests = pairs.iter().map(|pair| self.apply(by.clone(), pair.to_vec()));
            joined_by(joiner, tests.collect::<Result<_>>()?)
        };
        let result = match by {
            Function::Equal | Function::Same => each(Function::And),
            Function::NotEqual => each(Function::Or),
            Function::Less | Function::LessOrEqual => self.order_rows(Function::Less, by, &pairs, span),
            Function::Greater | Function::GreaterOrEqual => self.order_rows(Function::Greater, by, &pairs, span),
            _ => Err(self.invalid(span, "a list in parentheses can only be compared with another")),
        };
        self.at(span, result)
    }

    /// The first pair that differs decides.
    fn order_rows(&mut self, strict: Function, last: Function, pairs: &[[Expr; 2]], span: Span) -> Result<Expr> {
        let mut ways = Vec::new();
        for decisive in 0..pairs.len() {
            let decision = if decisive + 1 == pairs.len() { &last } else { &strict };
            let mut tests = Vec::new();
            for (at, [a, b]) in pairs[..=decisive].iter().enumerate() {
                let test = if at == decisive { decision.clone() } else { Function::Equal };
                let sides = vec![self.copy(a, span)?, self.copy(b, span)?];
                tests.push(self.apply(test, sides)?);
            }
            ways.push(joined_by(Function::And, tests)?);
        }
        joined_by(Function::Or, ways)
    }
}

/// `AND` or `OR` of one or more conditions.
pub(super) fn joined_by(function: Function, mut conditions: Vec<Expr>) -> Result<Expr> {
    if conditions.len() == 1 { Ok(conditions.remove(0)) } else { Expr::operator(function, conditions) }
}
