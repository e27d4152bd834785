//! Temporal filters.

use super::builder::Builder;
use super::chunk::{Chunk, Chunks, pack_with};
use crate::expr::{Evaluator, Expr, Function, Functions};
use crate::operators::{Cut, Temporal, Update, by_value};
use crate::plan::ClockTest;
use crate::plan::physical::Operator;
use crate::value::{Batch, Column, DataType, PackedRows, Row, Value};

pub(super) fn render<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    test: &ClockTest,
    rows: Chunks<'scope>,
) -> Chunks<'scope> {
    let input = builder.plan.input(operator, 0);
    let value = builder.scalars(input, [&test.value]);
    let rows = pack_with(rows, move |chunk| {
        let values = value.eval(chunk);
        let mut packed_values = PackedRows::new(&values);
        let mut rows = PackedRows::new(chunk.batch.columns());
        chunk.updates(|_, row| {
            let value = if values[0].is_null(row) { Row::EMPTY } else { packed_values.get(row) };
            (value, rows.get(row))
        })
    });

    let types = input.types();
    let filters = test.filters;
    let unpack = move |updates: Vec<Update<(Row, Option<bool>)>>| {
        let mut batch = Batch::unpack(&types, updates.iter().map(|((row, _), ..)| row));
        if !filters {
            let truths = updates.iter().map(|((_, truth), ..)| Value::from(*truth));
            batch.push_column(Column::from_values(&DataType::Boolean, truths));
        }
        vec![Chunk::of_updates(batch, &updates)]
    };
    let machine = Temporal::new(cut(test, builder.functions), filters, builder.alarm());
    builder.run_saved(builder.setup("temporal filter", operator), rows, by_value, machine, unpack)
}

fn cut(test: &ClockTest, functions: &Functions) -> Cut {
    let mut bound = test.bound.clone();
    bound.set_clock(&Expr::column(0, DataType::TimestampTz));
    let bound = Evaluator::new(&bound, functions);
    let is_bound_low = matches!(test.comparison, Function::Greater | Function::LessOrEqual);
    let at = move |now| {
        let clock = Column::repeat(&DataType::TimestampTz, &Value::TimestampTz(now), 1);
        let bound = bound.eval(&Batch::new(vec![clock], 1), &mut Vec::new()).get(0);
        if bound.is_null() {
            return None;
        }
        let packed = Row::from_values([&bound]);
        // No packed value starts with another, so none lies between these two.
        Some(if is_bound_low { Row::from_bytes(&[packed.bytes(), &[0]].concat()) } else { packed })
    };
    Cut { at: Box::new(at), lag: test.lag, holds_above: test.holds_above() }
}
