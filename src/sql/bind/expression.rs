//! Scalar expressions.

use super::Binder;
use super::parameter::room_for;
use super::slot::{Slot, Test};
use crate::error::Result;
use crate::expr::{Expr, Function, parse_event_time};
use crate::plan::ROWTIME;
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, ExprKind as Tree, Name};
use crate::value::{DataType, Value};

type QualifiedName = (Option<String>, String);

impl<'a> Binder<'a> {
    pub(super) fn expr(&mut self, tree: &'a ast::Expr) -> Result<Expr> {
        // Chains of operators are the deepest trees, so they stay out of the large stack frame of `other_expr`.
        match &*tree.kind {
            Tree::Operator(function, operands) => self.operator(function, operands, tree.span),
            _ => self.other_expr(tree).map_err(|error| self.source.locate(error, tree.span)),
        }
    }

    fn other_expr(&mut self, tree: &'a ast::Expr) -> Result<Expr> {
        let span = tree.span;
        match &*tree.kind {
            Tree::Null => Ok(Expr::null()),
            Tree::Boolean(truth) => Ok(Expr::boolean(*truth)),
            Tree::Number(digits) => Expr::number(digits),
            Tree::Text(text) => Ok(Expr::text(text)),
            Tree::Bytes(bytes) => Ok(Expr::literal(bytes.clone(), DataType::Bytes)),
            Tree::Parameter(index) => self.parameter(*index, &DataType::Varchar, span),
            Tree::Path(_) | Tree::Field(..) => self.named_expr(tree).map(|(expr, _)| expr),
            Tree::Operator(..) => self.expr(tree),
            Tree::Call(call) => self.call(call, span),
            Tree::Cast { value, to, lenient } => self.cast(value, to, *lenient),
            Tree::Between { value, low, high } => self.between(value, low, high),
            Tree::Case { subject, branches, otherwise } => self.case(subject.as_ref(), branches, otherwise.as_ref()),
            Tree::Struct(fields) => self.structure(fields),
            Tree::Subquery(query) => self.subquery(query, Test::Value, span),
            Tree::Exists(query) => self.subquery(query, Test::Exists, span),
            Tree::Any { value, comparison, query } => self.any(value, comparison, query, span),
            Tree::AnyElement { value, comparison, array } => self.any_element(value, comparison, array),
            Tree::Row(items) => self.tuple(items),
            Tree::Lambda(..) => {
                Err(self.invalid(span, "a lambda can only be an argument of a function like TRANSFORM"))
            }
        }
    }

    /// Like `expr`, where a parameter of unknown type would be of this one.
    pub(super) fn expr_like(&mut self, tree: &'a ast::Expr, data_type: &DataType) -> Result<Expr> {
        match *tree.kind {
            Tree::Parameter(index) => self.parameter(index, data_type, tree.span),
            _ => self.expr(tree),
        }
    }

    pub(super) fn exprs(&mut self, trees: &'a [ast::Expr]) -> Result<Vec<Expr>> {
        trees.iter().map(|tree| self.expr(tree)).collect()
    }

    pub(super) fn predicate(&mut self, tree: &'a ast::Expr) -> Result<Expr> {
        let expr = self.expr_like(tree, &DataType::Boolean)?;
        self.at(tree.span, expr.coerce(&DataType::Boolean))
    }

    /// The value of a bound expression that must be known now.
    pub(super) fn constant(&self, expr: &Expr, span: Span) -> Result<Value> {
        self.at(span, expr.evaluate_constant(&self.functions))
    }

    /// An expression, with its qualifier and name if it is a column or a field.
    pub(super) fn named_expr(&mut self, tree: &'a ast::Expr) -> Result<(Expr, Option<QualifiedName>)> {
        let named = match &*tree.kind {
            Tree::Path(path) => self.resolve(path, tree.span)?,
            Tree::Field(owner, field) => {
                let owner = self.expr(owner)?;
                if owner.data_type.is_json() {
                    return Ok((self.member(owner, field)?, None));
                }
                self.field_of(owner, field)?
            }
            _ => return Ok((self.expr(tree)?, None)),
        };
        Ok((named.expr, Some((named.qualifier, named.name))))
    }

    /// `json->name`, in which the name is a column if there is one, and else a key.
    fn member(&mut self, json: Expr, name: &Name) -> Result<Expr> {
        let key = self
            .resolve(std::slice::from_ref(name), name.span)
            .map_or_else(|_| Expr::text(&name.text), |column| column.expr);
        self.functions.built_in().call("->", vec![json, key])
    }

    fn operator(&mut self, function: &Function, operands: &'a [ast::Expr], span: Span) -> Result<Expr> {
        let result = match (function, operands) {
            (Function::Named(name), _) => self.operator_call(name, operands),
            (Function::And | Function::Or | Function::Not, _) => self.logic(function, operands),
            (Function::Add | Function::Subtract | Function::Multiply | Function::Divide, [left, right]) => {
                let operands = self.arithmetic_operands(function, [left, right])?;
                let shifted = self.shift_in_zone(function, &operands).transpose();
                shifted.unwrap_or_else(|| self.apply(function.clone(), operands))
            }
            (Function::Subscript, [collection, index]) => self.subscript(collection, index),
            (_, [first, others @ ..]) if matches!(*first.kind, Tree::Row(_)) && !others.is_empty() => {
                self.row_comparison(function, first, others)
            }
            _ => self.plain_operator(function, operands),
        };
        self.at(span, result)
    }

    fn plain_operator(&mut self, function: &Function, operands: &'a [ast::Expr]) -> Result<Expr> {
        use Function::{Equal, Greater, GreaterOrEqual, In, Less, LessOrEqual, NotEqual, Same};
        let trees: Vec<&ast::Expr> = operands.iter().collect();
        let mut operands = self.alike(&trees)?;
        if matches!(function, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual | Same | In) {
            read_instants(&trees, &mut operands);
        }
        self.apply(function.clone(), operands)
    }

    fn logic(&mut self, function: &Function, operands: &'a [ast::Expr]) -> Result<Expr> {
        Expr::operator(function.clone(), operands.iter().map(|operand| self.predicate(operand)).collect::<Result<_>>()?)
    }

    fn subscript(&mut self, tree: &'a ast::Expr, index: &'a ast::Expr) -> Result<Expr> {
        let collection = self.expr(tree)?;
        let key = if let DataType::Map(key, _) = &collection.data_type { key } else { &DataType::BigInt };
        let mut index = self.expr_like(index, key)?;
        if self.is_vector(tree, &collection) {
            index = Expr::operator(Function::Add, vec![index, Expr::integer(1)])?;
        }
        Expr::operator(Function::Subscript, vec![collection, index])
    }

    fn any_element(&mut self, value: &'a ast::Expr, comparison: &Function, array: &'a ast::Expr) -> Result<Expr> {
        let (value, array) = if self.is_untyped(value) {
            let array = self.expr(array)?;
            (self.expr_like(value, array.data_type.element())?, array)
        } else {
            let value = self.expr(value)?;
            let array = self.expr_like(array, &DataType::array(room_for(&value.data_type)))?;
            (value, array)
        };
        // As in PostgreSQL, text there is an array's.
        let array =
            if array.as_text().is_some() { array.cast(&DataType::array(room_for(&value.data_type)))? } else { array };
        let symbol = Expr::text(comparison.symbol().unwrap_or_default());
        self.in_dialect(vec![value, symbol, array], |functions, arguments| functions.call("ANY?", arguments))
    }

    fn between(&mut self, value: &'a ast::Expr, low: &'a ast::Expr, high: &'a ast::Expr) -> Result<Expr> {
        let mut bounds = self.alike(&[value, low, high])?;
        read_instants(&[value], &mut bounds);
        let subject = bounds.remove(0);
        let mut tests = Vec::new();
        for (test, bound) in [Function::GreaterOrEqual, Function::LessOrEqual].into_iter().zip(bounds) {
            let subject = self.copy(&subject, value.span)?;
            tests.push(self.apply(test, vec![subject, bound])?);
        }
        Expr::operator(Function::And, tests)
    }

    fn case(
        &mut self,
        subject: Option<&'a ast::Expr>,
        branches: &'a [(ast::Expr, ast::Expr)],
        otherwise: Option<&'a ast::Expr>,
    ) -> Result<Expr> {
        let subject = subject.map(|subject| self.expr(subject)).transpose()?;
        let mut conditions = Vec::new();
        for (when, _) in branches {
            conditions.push(self.case_condition(subject.as_ref(), when)?);
        }
        let result_trees: Vec<&ast::Expr> = branches.iter().map(|(_, then)| then).chain(otherwise).collect();
        let mut results = self.alike(&result_trees)?;
        let else_result = results.split_off(branches.len()).pop().unwrap_or_else(Expr::null);

        let mut arguments = Vec::new();
        for (condition, result) in conditions.into_iter().zip(results) {
            arguments.extend([condition, result]);
        }
        arguments.push(else_result);
        self.apply(Function::Case, arguments)
    }

    fn case_condition(&mut self, subject: Option<&Expr>, when: &'a ast::Expr) -> Result<Expr> {
        let Some(subject) = subject else { return self.predicate(when) };
        let sides = vec![self.copy(subject, when.span)?, self.expr_like(when, &subject.data_type)?];
        self.at(when.span, self.apply(Function::Equal, sides))
    }

    fn structure(&mut self, fields: &'a [(Name, ast::Expr)]) -> Result<Expr> {
        self.check_distinct(fields.iter().map(|(name, _)| name))?;
        let mut named = Vec::new();
        for (name, value) in fields {
            let spelling = *self.field_spellings.entry(name.text.to_lowercase()).or_insert(&name.text);
            named.push((spelling.to_owned(), self.expr(value)?));
        }
        Expr::make_struct(named)
    }

    /// `(a, b)` as a value, as in `COUNT(DISTINCT (a, b))`.
    fn tuple(&mut self, items: &'a [ast::Expr]) -> Result<Expr> {
        let names = (1..).map(|number| format!("f{number}"));
        Expr::make_struct(names.zip(self.exprs(items)?).collect())
    }
}

/// Beside an event time, text is an instant: `ROWTIME > '2018'` means the year, and not the number.
fn read_instants(trees: &[&ast::Expr], operands: &mut [Expr]) {
    let is_time = |name: &Name| name.is(ROWTIME) || Slot::window_bound(name).is_some();
    let is_event_time = |(tree, operand): (&&ast::Expr, &Expr)| {
        operand.data_type == DataType::BigInt
            && matches!(&*tree.kind, Tree::Path(path) if path.last().is_some_and(is_time))
    };
    if !trees.iter().zip(&*operands).any(is_event_time) {
        return;
    }
    for operand in operands {
        if let Some(Value::Text(text)) = operand.as_literal()
            && let Some(millis) = parse_event_time(text)
        {
            *operand = Expr::literal(millis, DataType::BigInt);
        }
    }
}
