//! No expression panics, and a row's result depends neither on its batch nor on what is constant.

use fastrand::Rng;

use super::values::{parameters, type_for, types, value};
use super::{for_seeds, pick, vary_by};
use crate::expr::convert::conform;
use crate::expr::{Evaluator, Expr, ExprKind, Function, Functions};
use crate::value::{Batch, DataType, Dialect, Value};

const ROWS: usize = 6;

fn batch(rng: &mut Rng, types: &[DataType]) -> Batch {
    let rows: Vec<Vec<_>> = (0..ROWS).map(|_| types.iter().map(|of| value(rng, of)).collect()).collect();
    Batch::from_values(types, &rows)
}

/// Each row's value, and whether it failed.
fn results(expr: &Expr, batch: &Batch) -> Vec<(Value, bool)> {
    let mut failures = Vec::new();
    let column = Evaluator::new(expr, &Functions::new()).eval(batch, &mut failures);
    assert_eq!((column.len(), column.data_type()), (batch.len(), &expr.data_type));
    (0..batch.len()).map(|row| (column.get(row), failures.iter().any(|failure| failure.row == row))).collect()
}

fn check(rng: &mut Rng, expr: &Expr, batch: &Batch) {
    let together = results(expr, batch);
    let row = rng.usize(..ROWS);
    let context = format!("{} on {:?}", expr.display(&[]), batch.row_values(row));
    for (value, failed) in &together {
        assert_eq!(conform(value.clone(), &expr.data_type).as_ref(), Ok(value), "{context}");
        assert!(!failed || expr.can_fail(), "{context} claims that it cannot fail");
    }
    let mut with_constants = expr.clone();
    with_constants.rewrite(&mut |part| {
        if let Some(at) = part.as_column()
            && rng.bool()
        {
            part.kind = ExprKind::Literal(batch.column(at).get(row));
        }
    });
    if !expr.is_volatile() {
        assert_eq!(results(expr, &batch.slice(row..row + 1))[0], together[row], "{context}, alone");
        assert_eq!(results(&with_constants, batch)[row], together[row], "{context}, with constants");
    }
    assert_eq!(results(expr, &batch.slice(0..0)), []);
}

#[test]
fn every_function_takes_edge_values() {
    let functions = Functions::new();
    let list = functions.list();
    let callable = list.iter().filter(|function| function.kind != "AGGREGATE");
    for (function, signature) in callable.flat_map(|f| f.signatures.iter().map(move |signature| (f, signature))) {
        for_seeds(4, |rng| {
            vary_by(rng, signature);
            let generic = pick(rng, &types());
            let types: Vec<_> = parameters(rng, signature).iter().map(|one| type_for(rng, one, &generic)).collect();
            let columns = types.iter().enumerate().map(|(at, of)| Expr::column(at, of.clone())).collect();
            let call = match function.kind {
                "TABLE" => functions.table_call(&function.name, columns).map(|call| call.array),
                _ => functions.call(&function.name, columns),
            };
            let batch = batch(rng, &types);
            match call {
                Ok(call) => check(rng, &call, &batch),
                Err(error) => {
                    assert!(["ANY", "=>", "MAP<", "ARRAY<ARRAY"].iter().any(|open| signature.contains(open)), "{error}")
                }
            }
        });
    }
}

/// Some well-typed operator applied to expressions of `pool`, if the draw allows one.
fn operator(rng: &mut Rng, pool: &[Expr]) -> Option<Expr> {
    use Function::*;
    let first = pick(rng, pool);
    let of_type = |wanted: &DataType| pool.iter().filter(|expr| expr.data_type == *wanted).cloned().collect::<Vec<_>>();
    let alike = of_type(&first.data_type);
    let truths = of_type(&DataType::Boolean);
    let second = if rng.bool() { pick(rng, pool) } else { pick(rng, &alike) };
    let binary = [Equal, NotEqual, Less, GreaterOrEqual, Same, Like, Coalesce, Subscript, MakeArray, MakeMap];
    let (function, arguments) = match rng.u8(..9) {
        0 => return first.cast(&pick(rng, &types())).ok(),
        1 => (pick(rng, &[Not, IsNull, Negate]), vec![first]),
        2 => (pick(rng, &[And, Or]), (0..3).map(|_| pick(rng, &truths)).collect()),
        3 => (Case, vec![pick(rng, &truths), first, pick(rng, &truths), second, pick(rng, &alike)]),
        4 => {
            let list =
                (0..rng.usize(..10)).map(|_| Expr::literal(value(rng, &first.data_type), first.data_type.clone()));
            (In, [first.clone(), second].into_iter().chain(list).collect())
        }
        5 | 6 => (pick(rng, &[Add, Subtract, Multiply, Divide, Remainder]), vec![first, second]),
        _ => (pick(rng, &binary), vec![first, second]),
    };
    Expr::operator(function, arguments).ok()
}

#[test]
fn nested_operators_take_edge_values() {
    for_seeds(60, |rng| {
        let batch = batch(rng, &types());
        let mut pool: Vec<_> = types().into_iter().enumerate().map(|(at, of)| Expr::column(at, of)).collect();
        for _ in 0..60 {
            if let Some(expr) = operator(rng, &pool) {
                check(rng, &expr, &batch);
                pool.push(expr);
            }
        }
    });
}

#[test]
fn casts_of_columns_agree_with_casts_of_values() {
    for_seeds(3, |rng| {
        for (from, to) in types().into_iter().flat_map(|from| types().into_iter().map(move |to| (from.clone(), to))) {
            let Ok(cast) = Expr::column(0, from.clone()).cast(&to) else { continue };
            let batch = batch(rng, std::slice::from_ref(&from));
            for (row, result) in results(&cast, &batch).into_iter().enumerate() {
                let input = batch.column(0).get(row);
                let expected = Dialect::Standard
                    .cast_value(&input, &from, &to)
                    .map_or((Value::Null, true), |value| (value, false));
                assert_eq!(result, expected, "{input:?} from {from} to {to}");
            }
        }
    });
}
