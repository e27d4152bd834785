//! Picks the kernel for each call.

use super::{Kernel, Lambda, Node, arithmetic, cast, compare, draw, kernel, like, nested};
use crate::expr::{Expr, ExprKind, Function, Functions};
use crate::value::{Column, DataType, Value};

pub(super) fn node(expr: &Expr, functions: &Functions) -> Node {
    let data_type = expr.data_type.clone();
    match &expr.kind {
        ExprKind::Literal(value) => Node::Constant(Column::from_values(&data_type, [value.clone()])),
        ExprKind::Column(at) => Node::Column(*at, data_type),
        ExprKind::Variable(at) => Node::Variable(*at),
        // The kernel finds the lambda itself among `lambdas`. This only keeps its place.
        ExprKind::Lambda { .. } => node(&Expr::boolean(true), functions),
        ExprKind::Parameter(at) => node(&Expr::fail(&format!("${} has no value", at + 1), data_type), functions),
        ExprKind::Outer { .. } => node(&Expr::fail("an outer column is not in scope", data_type), functions),
        ExprKind::Call { function, arguments } => call(function, arguments, data_type, functions),
    }
}

fn call(function: &Function, mut arguments: &[Expr], result: DataType, functions: &Functions) -> Node {
    use Function::*;
    let nodes = |arguments: &[Expr]| arguments.iter().map(|argument| node(argument, functions)).collect();
    let kernel = match function {
        And | Or => return Node::Logic { decisive: *function == Or, arguments: nodes(arguments) },
        Case => return Node::Case(nodes(arguments), result),
        Coalesce => return Node::Coalesce(nodes(arguments), result),
        Cast(_) if cast::changes_nothing(&arguments[0].data_type, &result) => return node(&arguments[0], functions),
        Cast(dialect) => cast::cast(*dialect, &arguments[0].data_type, &result),
        TryCast(dialect) => cast::try_cast(*dialect, &arguments[0].data_type, &result),
        Fit => cast::fit(),
        Draw => draw::draw(),
        Fail => kernel(|call| call.values(&mut |args| Err(args.text(0).to_owned()))),
        Not => kernel(|call| call.map(|truth: bool| !truth)),
        Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => compare::comparison(function),
        Same => compare::same(),
        IsNull => compare::is_null(),
        In => {
            let (lookup, needed) = compare::membership(arguments);
            arguments = needed;
            lookup
        }
        Like => like(arguments, false),
        Add | Subtract | Multiply | Divide | Remainder | Negate => arithmetic::arithmetic(function, arguments, &result),
        Field(at) => nested::field(*at),
        Subscript => nested::subscript(&arguments[0].data_type),
        MakeArray => nested::constructor(|args| Ok(Value::Array(args.values().collect()))),
        MakeStruct => nested::constructor(|args| Ok(Value::Struct(args.values().collect()))),
        MakeMap => nested::constructor(nested::make_map),
        Named(name) => functions.kernel(name, arguments).unwrap_or_else(failing),
    };
    let lambdas = arguments.iter().filter_map(|argument| lambda(argument, functions)).collect();
    Node::Call { kernel, arguments: nodes(arguments), lambdas, result }
}

/// For a pattern that became a constant only after planning, and is malformed.
fn failing(message: String) -> Kernel {
    kernel(move |call| call.values(&mut |_| Err(message.clone())))
}

fn lambda(expr: &Expr, functions: &Functions) -> Option<Lambda> {
    let ExprKind::Lambda { parameters, body } = &expr.kind else { return None };
    let mut reads = Vec::new();
    body.visit(&mut |part| {
        if let Some(column) = part.as_column() {
            reads.push(column);
        }
    });
    Some(Lambda { parameters: parameters.clone(), body: node(body, functions), result: body.data_type.clone(), reads })
}
