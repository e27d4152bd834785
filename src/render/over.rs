//! Window functions.

use super::builder::Builder;
use super::chunk::{Chunk, Chunks, pack_with};
use super::scalars::{SortKeys, call_inputs, sort_key_bytes};
use super::sliding::Sliding;
use crate::expr::{Expr, Functions, Strategy};
use crate::operators::over::{self, Distance, Pick, Place, Results, Shared, VaryingShift, WindowFunction};
use crate::operators::{Update, by_key};
use crate::plan::physical::{Operator, Over};
use crate::plan::{Frame, OverCall, Ranking};
use crate::value::{Batch, Row, RowWriter, SortOrder, Value};

pub(super) fn render<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    over: &Over,
    rows: Chunks<'scope>,
) -> Chunks<'scope> {
    let mut arguments = Arguments::new(over);
    let functions = over.calls.iter().map(|call| arguments.function(call, builder.functions)).collect();
    let rows = pack_with(rows, packer(builder, builder.plan.input(operator, 0), over, arguments.values));
    let setup = builder.setup("window functions", operator).with_strategy(Strategy::Multiset);
    builder.run(setup, rows, by_key, over::Over::new(functions), unpacker(builder, operator))
}

/// Packs each row's partition, and with it the row's sort key, the row, and the functions' arguments.
fn packer(
    builder: &Builder<'_, '_>,
    input: &Operator,
    over: &Over,
    arguments: Vec<Argument>,
) -> impl Fn(&Chunk) -> Vec<Update<(Row, over::Item)>> + use<> {
    let partition = builder.scalars(input, &over.partition);
    let sort_keys = SortKeys::new(&over.order, builder.functions, builder.reporter(input.columns.clone()));
    let values = builder.scalars(input, arguments.iter().map(|(value, _)| value));
    move |chunk| {
        let partition = partition.eval(chunk);
        let sort_key = sort_keys.packer(chunk);
        let values = values.eval(chunk);
        let mut inner_writer = RowWriter::default();
        chunk.updates(|writer, row| {
            for (column, (_, order)) in values.iter().zip(&arguments) {
                match order {
                    Some(order) => writer.value(&sort_key_bytes(&mut inner_writer, column, row, *order)),
                    None => writer.cell(column, row),
                }
            }
            let values = writer.finish();
            let item = (sort_key(writer, row), writer.pack(chunk.batch.columns(), row), values);
            (writer.pack(&partition, row), item)
        })
    }
}

fn unpacker(
    builder: &Builder<'_, '_>,
    operator: &Operator,
) -> impl Fn(Vec<Update<(Row, Results)>>) -> Vec<Chunk> + use<> {
    let input = builder.plan.input(operator, 0);
    let types = input.types();
    let added = operator.columns[types.len()..].to_vec();
    let added_types = operator.types().split_off(types.len());
    let reporter = builder.reporter(input.columns.clone());
    move |updates| {
        let rows = Batch::unpack(&types, updates.iter().map(|((row, _), ..)| row));
        let mut chunk = Chunk::of_updates(rows, &updates);
        for (row, ((_, results), ..)) in updates.iter().enumerate() {
            if let Some((call, why)) = results.failure.as_deref() {
                reporter.failure_in(format!("{why}, in {}", added[*call].name), &chunk, row);
            }
        }

        let results = Batch::unpack(&added_types, updates.iter().map(|((_, results), ..)| &results.values));
        for column in results.columns() {
            chunk.batch.push_column(column.clone());
        }
        vec![chunk]
    }
}

/// A value that functions take from each row. One with an order is taken as the `BYTES` of its sort key.
type Argument = (Expr, Option<SortOrder>);

/// Collects the arguments of all the functions.
struct Arguments {
    values: Vec<Argument>,
    descending: bool,
}

impl Arguments {
    /// The sort key comes first if a frame measures distances along it.
    fn new(over: &Over) -> Self {
        let measures = over.calls.iter().any(|call| match call {
            OverCall::Nth { frame: Frame::Range { start, end }, .. }
            | OverCall::Aggregate { frame: Frame::Range { start, end }, .. } => {
                start.iter().chain(end).any(|bound| !matches!(distance(bound), Distance::Peers))
            }
            _ => false,
        });
        let mut arguments = Self { values: Vec::new(), descending: false };
        if let Some((key, order)) = over.order.first() {
            arguments.descending = order.descending;
            if measures {
                arguments.add(key);
            }
        }
        arguments
    }

    /// Returns its position.
    fn add(&mut self, value: &Expr) -> usize {
        self.values.push((value.clone(), None));
        self.values.len() - 1
    }

    fn function(&mut self, call: &OverCall, functions: &Functions) -> Box<dyn WindowFunction> {
        match call {
            OverCall::Rank(Ranking::RowNumber) => Box::new(Place::RowNumber),
            OverCall::Rank(Ranking::Rank) => Box::new(Place::Rank),
            OverCall::Rank(Ranking::DenseRank) => Box::new(Place::DenseRank),
            OverCall::PercentRank => Box::new(Place::PercentRank),
            OverCall::CumeDist => Box::new(Place::CumeDist),
            OverCall::Ntile(tiles) => Box::new(Place::Ntile(*tiles)),
            OverCall::Shift { value, offset, default } => match offset.as_literal().and_then(Value::as_i64) {
                Some(offset) => {
                    let frame = over::Frame::Rows { start: Some(offset), end: Some(offset) };
                    Box::new(Pick { frame, nth: 1, value: self.add(value), default: Some(self.add(default)) })
                }
                None => {
                    let [first_argument, ..] = [value, offset, default].map(|argument| self.add(argument));
                    Box::new(VaryingShift::new(first_argument))
                }
            },
            OverCall::Nth { value, nth, frame } => {
                let frame = self.frame(frame);
                shared_if_whole(frame, Pick { frame, nth: *nth, value: self.add(value), default: None })
            }
            OverCall::Aggregate { call, frame } => {
                let frame = self.frame(frame);
                let first_argument = self.values.len();
                self.values.extend(call_inputs(call));
                let sliding = Sliding::new(call.accumulators(functions), frame, first_argument, call.filter.is_some());
                shared_if_whole(frame, sliding)
            }
        }
    }

    fn frame(&self, frame: &Frame) -> over::Frame {
        match frame {
            Frame::Rows { start, end } => over::Frame::Rows { start: *start, end: *end },
            Frame::Groups { start, end } => over::Frame::Groups { start: *start, end: *end },
            Frame::Range { start, end } => over::Frame::Range {
                start: start.as_ref().map(distance),
                end: end.as_ref().map(distance),
                descending: self.descending,
            },
        }
    }
}

fn distance(bound: &Value) -> Distance {
    match *bound {
        Value::Int(units) if units != 0 => Distance::Int(units.into()),
        Value::Decimal(decimal) => Distance::Decimal(decimal.units()),
        Value::Double(units) => Distance::Double(units),
        _ => Distance::Peers,
    }
}

/// Over the whole partition every row has the same value, which need be worked out only once.
fn shared_if_whole(frame: over::Frame, function: impl WindowFunction + 'static) -> Box<dyn WindowFunction> {
    if frame.is_whole() { Box::new(Shared::new(Box::new(function))) } else { Box::new(function) }
}
