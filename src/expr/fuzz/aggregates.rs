//! An aggregate's result depends only on its live rows: not on its strategy, their order, or how they were divided.

use fastrand::Rng;

use super::values::{parameters, type_for, types, value};
use super::{for_seeds, pick, vary_by};
use crate::expr::aggregate::Accumulators;
use crate::expr::{AggregateCall, Evaluator, Expr, Functions, Outcome, Strategy};
use crate::value::{Batch, DataType, Row, RowWriter, SortOrder, Value};

/// A call of the signature, and packed inputs for it.
fn draw(rng: &mut Rng, name: &str, signature: &str) -> (AggregateCall, Vec<Row>) {
    let generic = pick(rng, &types()[1..]);
    // The first column is there to order by.
    let mut types = vec![DataType::Int];
    let argument = |parameter: &str| match parameter.split(' ').next() {
        Some("count") => Expr::integer(rng.i64(1..4)),
        Some("fraction") => Expr::literal(pick(rng, &[0.0, 0.3, 0.9, 1.0]), DataType::Double),
        Some("ignore_nulls") => Expr::boolean(rng.bool()),
        Some("separator") => Expr::text("/"),
        _ => {
            types.push(type_for(rng, parameter, &generic));
            Expr::column(types.len() - 1, types[types.len() - 1].clone())
        }
    };
    let arguments =
        parameters(&mut Rng::with_seed(signature.len() as u64), signature).into_iter().map(argument).collect();
    let mut call = Functions::new().aggregate(name, arguments).unwrap();
    call.distinct |= rng.u8(..4) == 0;
    if call.follows_event_order() && rng.bool() {
        call.order.push((Expr::column(0, DataType::Int), SortOrder::default()));
    }
    let rows: Vec<Vec<_>> =
        (0..pick(rng, &[0, 3, 60])).map(|_| types.iter().map(|of| value(rng, of)).collect()).collect();
    let batch = Batch::from_values(&types, &rows);
    let evaluate = |(input, _): &(Expr, _)| Evaluator::new(input, &Functions::new()).eval(&batch, &mut Vec::new());
    let inputs = Batch::new(call.inputs().iter().map(evaluate).collect(), rows.len());
    (call, inputs.pack())
}

fn states(call: &AggregateCall, strategy: Strategy, groups: usize) -> Box<dyn Accumulators> {
    let mut states = AggregateCall { strategy, ..call.clone() }.accumulators(&Functions::new());
    for _ in 0..groups {
        states.push();
    }
    states
}

fn result(call: &AggregateCall, states: &mut dyn Accumulators) -> Outcome<Value> {
    let mut writer = RowWriter::default();
    states.result(0, &mut writer)?;
    Ok(writer.finish().reader().value(&call.data_type))
}

fn afresh(call: &AggregateCall, rows: &[Row]) -> Outcome<Value> {
    let mut states = states(call, Strategy::Multiset, 1);
    for row in rows {
        states.add(0, &mut row.reader(), 1);
    }
    result(call, &mut *states)
}

fn for_every_call(check: impl Fn(&mut Rng, &AggregateCall, Vec<Row>)) {
    for function in Functions::new().list().iter().filter(|function| function.kind == "AGGREGATE") {
        for signature in &function.signatures {
            for_seeds(4, |rng| {
                vary_by(rng, signature);
                let (call, rows) = draw(rng, &function.name, signature);
                check(rng, &call, rows);
            });
        }
    }
}

#[test]
fn states_that_are_saved_and_merged_give_the_same_result() {
    for_every_call(|rng, call, mut rows| {
        let expected = afresh(call, &rows);
        let mut states = states(call, call.cheapest_strategy(true), 3);
        rng.shuffle(&mut rows);
        for row in &rows {
            states.add(rng.usize(..3), &mut row.reader(), 1);
        }

        let mut writer = RowWriter::default();
        states.save(1, &mut writer);
        states.save(2, &mut writer);
        let saved = writer.finish();
        let mut reader = saved.reader();
        states.merge(0, &mut reader);
        states.merge(0, &mut reader);
        assert_eq!(result(call, &mut *states), expected, "{call:?}");
    });
}

#[test]
fn retracting_rows_gives_the_result_of_those_that_remain() {
    for_every_call(|rng, call, mut rows| {
        let mut states = states(call, call.cheapest_strategy(false), 1);
        for row in &rows {
            states.add(0, &mut row.reader(), 1);
        }
        while !rows.is_empty() {
            // Within a step, a row may be retracted before it is inserted.
            let passing = pick(rng, &rows);
            states.add(0, &mut passing.reader(), -2);
            for _ in 0..rng.usize(1..=rows.len().min(20)) {
                states.add(0, &mut rows.swap_remove(rng.usize(..rows.len())).reader(), -1);
            }
            states.add(0, &mut passing.reader(), 2);
            assert_eq!(result(call, &mut *states), afresh(call, &rows), "{call:?}");
        }
        assert_eq!(states.size().rows, 0, "{call:?}");
    });
}
