//! Expressions as plain data.

use serde::{Deserialize, Serialize};

use crate::value::{DataType, Dialect, Value};

/// A typed expression over the columns of one row. Its arguments already have the types that its function takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Expr {
    pub(crate) kind: ExprKind,
    pub(crate) data_type: DataType,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum ExprKind {
    Literal(Value),
    /// A column of the input, by position.
    Column(usize),
    /// A column of the left input of the `depth`th enclosing `Apply`, counted from 0. None is left after planning.
    Outer {
        depth: usize,
        column: usize,
    },
    /// `$1` is parameter 0. It is replaced by a literal before evaluation.
    Parameter(usize),
    /// A parameter of an enclosing lambda. The outermost lambda's parameters are numbered first.
    Variable(usize),
    /// An argument of a function such as `TRANSFORM`. Its `data_type` is that of the body.
    Lambda {
        parameters: Vec<DataType>,
        body: Box<Expr>,
    },
    Call {
        function: Function,
        arguments: Vec<Expr>,
    },
}

/// Operators, forms with a syntax of their own, and functions of the registry.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Function {
    /// Any number of arguments, so that a long chain is flat.
    And,
    /// Any number of arguments.
    Or,
    Not,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// `IS NOT DISTINCT FROM`.
    Same,
    IsNull,
    /// The value, then the list.
    In,
    /// The text, the pattern, and perhaps the escape character.
    Like,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Negate,
    /// Conditions and results in turn, then the `ELSE` result.
    Case,
    Coalesce,
    /// To the expression's own type.
    Cast(Dialect),
    /// A cast that gives NULL where it would fail.
    TryCast(Dialect),
    /// A conversion of a number that fails where a cast would round.
    Fit,
    /// Fails on every row that reaches it, with its argument as the message.
    Fail,
    /// A random value that follows from some `BYTES` and the call's number. Plans do not hold it.
    Draw,
    /// A struct's field, by position.
    Field(usize),
    /// An array's element or a map's value.
    Subscript,
    MakeArray,
    /// Keys and values in turn.
    MakeMap,
    /// The fields, in the order of the expression's type.
    MakeStruct,
    /// A function of the registry, by its name: in capitals if it is built in, and else in small letters.
    Named(String),
}

/// A call of a table function such as `EXPLODE`, which gives any number of values for each row.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TableCall {
    /// Gives those values as an array.
    pub(crate) array: Expr,
}

impl Expr {
    pub(crate) fn literal(value: impl Into<Value>, data_type: DataType) -> Self {
        Self { kind: ExprKind::Literal(value.into()), data_type }
    }

    pub(crate) fn column(index: usize, data_type: DataType) -> Self {
        Self { kind: ExprKind::Column(index), data_type }
    }

    /// A call whose types the caller vouches for.
    pub(crate) fn call(function: Function, arguments: Vec<Expr>, data_type: DataType) -> Self {
        Self { kind: ExprKind::Call { function, arguments }, data_type }
    }

    pub(crate) fn as_column(&self) -> Option<usize> {
        if let ExprKind::Column(index) = self.kind { Some(index) } else { None }
    }

    pub(crate) fn as_literal(&self) -> Option<&Value> {
        if let ExprKind::Literal(value) = &self.kind { Some(value) } else { None }
    }

    pub(crate) fn children(&self) -> &[Expr] {
        match &self.kind {
            ExprKind::Call { arguments, .. } => arguments,
            ExprKind::Lambda { body, .. } => std::slice::from_ref(body),
            _ => &[],
        }
    }

    pub(crate) fn children_mut(&mut self) -> &mut [Expr] {
        match &mut self.kind {
            ExprKind::Call { arguments, .. } => arguments,
            ExprKind::Lambda { body, .. } => std::slice::from_mut(body),
            _ => &mut [],
        }
    }

    /// The terms that must all be true for this to be, in the order in which they are evaluated.
    pub(crate) fn conjuncts(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Call { function: Function::And, arguments } => {
                arguments.iter().flat_map(Expr::conjuncts).collect()
            }
            _ => vec![self],
        }
    }

    /// Replaces each parameter with its value.
    pub(crate) fn fill_parameters(&mut self, parameters: &[Value]) {
        self.rewrite(&mut |node| {
            if let ExprKind::Parameter(index) = node.kind {
                node.kind = ExprKind::Literal(parameters.get(index).cloned().unwrap_or_default());
            }
        });
    }

    /// Whether any node passes the test.
    pub(crate) fn contains(&self, test: impl Fn(&Expr) -> bool) -> bool {
        let mut found = false;
        self.visit(&mut |node| found |= test(node));
        found
    }

    /// Visits every node, children first.
    pub(crate) fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a Expr)) {
        for child in self.children() {
            child.visit(visitor);
        }
        visitor(self);
    }

    /// Rewrites every node, children first.
    pub(crate) fn rewrite(&mut self, rewriter: &mut dyn FnMut(&mut Expr)) {
        for child in self.children_mut() {
            child.rewrite(rewriter);
        }
        rewriter(self);
    }
}
