//! `GROUP BY`, with or without a window: the first stages, and the machine that merges what they send.

use differential_dataflow::AsCollection;
use differential_dataflow::collection::concatenate;

use super::aggregator::{CallAggregator, Payload};
use super::builder::{Builder, Setup};
use super::chunk::{Chunk, Chunks, map_chunks, pack_with};
use super::combine::{Combiner, row_packer};
use super::counts::Counts;
use super::live_values::LiveValues;
use super::scalars::{call_inputs, sort_key_bytes};
use super::windows::{lifetime, with_times};
use crate::expr::{AggregateCall, Strategy};
use crate::operators::group::Reduce;
use crate::operators::window::{FixedWindows, Lifetime, Sessions, Span};
use crate::operators::{Collection, Grain, Update, by_key};
use crate::plan::Windowing;
use crate::plan::physical::{Aggregate, AggregateMachine, DirectStage, Operator, SpreadMachine, SpreadStage};
use crate::value::{Batch, Column, DataType, Row, RowWriter, SortOrder, Values};

/// The input of a `CallAggregator`: a group's key, and a payload.
type Contributions<'scope> = Collection<'scope, (Row, Row)>;

pub(super) fn render<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    aggregate: &Aggregate,
    rows: Chunks<'scope>,
) -> Chunks<'scope> {
    let input = builder.plan.input(operator, 0);
    let stages = Stages { builder, operator, aggregate, input, rows };
    match &aggregate.machine {
        AggregateMachine::Groups => stages.groups(),
        AggregateMachine::FixedWindows(windowing) => stages.fixed_windows(windowing),
        AggregateMachine::Sessions { gap, windowing } => stages.sessions(*gap, windowing),
    }
}

/// An aggregate that is being built, and the rows that it reads.
struct Stages<'a, 'scope, 'plan> {
    builder: &'a mut Builder<'scope, 'plan>,
    operator: &'a Operator,
    aggregate: &'a Aggregate,
    input: &'a Operator,
    rows: Chunks<'scope>,
}

impl<'scope> Stages<'_, 'scope, '_> {
    fn groups(mut self) -> Chunks<'scope> {
        let mut contributions = self.first_stages();
        if self.aggregate.group.is_empty() {
            contributions.push(self.presence());
        }
        let contributions = concatenate(self.builder.scope, contributions);
        let machine = Reduce::new(CallAggregator::new(self.aggregate, self.builder.functions));
        self.builder.run_saved(self.setup("aggregate"), contributions, by_key, machine, self.result_unpacker())
    }

    fn fixed_windows(mut self, windowing: &Windowing) -> Chunks<'scope> {
        let columns_before_end = self.aggregate.group.len() - 1;
        let window_end = move |key: &Row| {
            let mut reader = key.reader();
            reader.packed_values(columns_before_end);
            reader.int().unwrap_or_default()
        };
        let contributions = concatenate(self.builder.scope, self.first_stages());
        let aggregator = CallAggregator::new(self.aggregate, self.builder.functions);
        let machine = FixedWindows::new(aggregator, window_end, self.lifetime(windowing));
        self.builder.run_saved(self.setup("windowed aggregate"), contributions, by_key, machine, self.result_unpacker())
    }

    fn sessions(self, gap: i64, windowing: &Windowing) -> Chunks<'scope> {
        let group_width = self.aggregate.group.len();
        let time = self.builder.scalars(self.input, [&windowing.time]);
        let inputs = self.input_columns(&self.aggregate.calls);
        let events = pack_with(self.rows.clone(), move |chunk| {
            let (chunk, times) = with_times(chunk, &time);
            let chunk = inputs(&chunk);
            let mut pack_row = row_packer(0, group_width, &chunk);
            chunk.updates(|_, row| {
                let (key, inputs) = pack_row(row);
                (key, (Span { start: times[row], end: times[row] }, inputs))
            })
        });

        let reporter = self.builder.reporter(self.operator.columns[..group_width].into());
        let late = move |key: &Row, time, step, grace_needed| {
            reporter.late("its session had closed", time, grace_needed, &reporter.values_of(key), step);
        };
        let mut unpack = self.result_unpacker();
        let unpack_with_bounds = move |sessions: Vec<Update<((Row, Span), Row)>>| {
            let mut writer = RowWriter::default();
            let keyed = sessions.into_iter().map(|(((key, span), result), step, diff)| {
                writer.packed(key.bytes());
                writer.int(span.start);
                writer.int(span.end);
                ((writer.finish(), result), step, diff)
            });
            unpack(keyed.collect())
        };

        // Whether an event is late depends on the sessions before its step, so only the output may combine steps.
        let mut setup = self.setup("session aggregate");
        let output_grain = std::mem::replace(&mut setup.context.grain, Grain::steps());
        let aggregator = CallAggregator::new(self.aggregate, self.builder.functions);
        let machine = Sessions::new(aggregator, gap, self.lifetime(windowing), output_grain, late);
        self.builder.run_saved(setup, events, by_key, machine, unpack_with_bounds)
    }

    fn setup(&self, name: &'static str) -> Setup {
        self.builder.setup(name, self.operator).with_strategy(self.aggregate.strategy()).keyed_by(&self.aggregate.group)
    }

    /// A checkpoint needs the rows of closed windows, since nothing else could give them again.
    fn lifetime(&self, windowing: &Windowing) -> Lifetime {
        let keep_closed = self.operator.saved.is_some();
        Lifetime { emit_final: windowing.emit_final, keep_closed, ..lifetime(&windowing.window) }
    }

    /// The direct stage sends part 0 of the calls, and the spread stages the parts from 1 on.
    fn first_stages(&mut self) -> Vec<Contributions<'scope>> {
        let mut contributions = Vec::new();
        for (stage, part) in self.aggregate.spread.iter().zip(1..) {
            contributions.push(match &stage.machine {
                SpreadMachine::DistinctValues(plain) => self.distinct_values(stage, part, plain),
                SpreadMachine::LiveValues(order) => self.live_values(stage, part, *order),
            });
        }
        if let Some(stage) = &self.aggregate.direct {
            contributions.push(self.direct(stage));
        }
        contributions
    }

    fn direct(&self, stage: &DirectStage) -> Contributions<'scope> {
        let calls: Vec<AggregateCall> = stage.calls.iter().map(|&call| self.aggregate.calls[call].clone()).collect();
        let inputs = self.input_columns(&calls);
        let group_width = self.aggregate.group.len();
        if stage.folds {
            let mut combiner = self.combiner(0, &calls);
            return pack_with(self.rows.clone(), move |chunk| combiner.combine(&inputs(chunk)));
        }
        pack_with(self.rows.clone(), move |chunk| {
            let chunk = inputs(chunk);
            let mut pack_row = row_packer(0, group_width, &chunk);
            chunk.updates(|_, row| pack_row(row))
        })
    }

    fn distinct_values(&mut self, stage: &SpreadStage, part: usize, plain: &AggregateCall) -> Contributions<'scope> {
        let call = &self.aggregate.calls[stage.call];
        let mut types: Vec<DataType> = self.aggregate.group.iter().map(|expr| expr.data_type.clone()).collect();
        for (input, order) in call.inputs() {
            types.push(if order.is_some() { DataType::Bytes } else { input.data_type });
        }
        let mut combiner = self.combiner(part, std::slice::from_ref(plain));
        let rows = self.filtered_inputs(call);
        let setup = self.spread_setup("distinct values", stage);
        let counts = Counts::distinct(types, &setup);
        counts.render(self.builder, setup, rows, move |chunk| combiner.combine(&chunk)).as_collection()
    }

    fn live_values(&mut self, stage: &SpreadStage, part: usize, order: SortOrder) -> Contributions<'scope> {
        let call = &self.aggregate.calls[stage.call];
        let (value, _) = &call.inputs()[0];
        let rows = self.filtered_inputs(call);
        let setup = self.spread_setup("live values", stage);
        let stage = LiveValues { part, group_width: self.aggregate.group.len(), order };
        stage.render(self.builder, setup, &value.data_type, rows)
    }

    fn spread_setup(&self, name: &'static str, stage: &SpreadStage) -> Setup {
        Setup { saved: stage.saved, ..self.setup(name).with_strategy(Strategy::Multiset) }
    }

    /// Keeps the one row of an aggregate with no `GROUP BY`, even on empty input.
    fn presence(&mut self) -> Contributions<'scope> {
        pack_with(self.builder.constant(Batch::new(Vec::new(), 1)), |chunk| {
            chunk.updates(|writer, _| {
                Payload::Presence.write(writer);
                (Row::EMPTY, writer.finish())
            })
        })
    }

    fn combiner(&self, part: usize, calls: &[AggregateCall]) -> Combiner {
        let context = self.builder.context_of(self.operator);
        Combiner::new(part, self.aggregate.group.len(), calls, self.builder.functions, context)
    }

    /// Computes the grouping columns, and then what each call takes from a row.
    fn input_columns(&self, calls: &[AggregateCall]) -> impl Fn(&Chunk) -> Chunk + use<> {
        let mut inputs: Vec<_> = self.aggregate.group.iter().map(|expr| (expr.clone(), None)).collect();
        inputs.extend(calls.iter().flat_map(call_inputs));
        let scalars = self.builder.scalars(self.input, inputs.iter().map(|(input, _)| input));
        move |chunk| {
            let mut columns = scalars.eval(chunk);
            for (column, (_, order)) in columns.iter_mut().zip(&inputs) {
                if let Some(order) = order {
                    *column = sort_keys(column, *order);
                }
            }
            chunk.with(Batch::new(columns, chunk.len()))
        }
    }

    /// The grouping columns and one call's inputs, of the rows that meet its filter.
    fn filtered_inputs(&self, call: &AggregateCall) -> Chunks<'scope> {
        let filter = call.filter.as_ref().map(|filter| self.builder.scalars(self.input, [filter]));
        let inputs = self.input_columns(&[AggregateCall { filter: None, ..call.clone() }]);
        map_chunks(self.rows.clone(), "Inputs", move |chunk| match &filter {
            Some(filter) => vec![inputs(&filter.filter(&chunk))],
            None => vec![inputs(&chunk)],
        })
    }

    /// Turns keys and results into the operator's columns, and failed results into problems.
    fn result_unpacker(&self) -> impl FnMut(Vec<Update<(Row, Row)>>) -> Vec<Chunk> + use<> {
        let calls = self.aggregate.calls.len();
        let mut key_types = self.operator.types();
        let mut result_types = key_types.split_off(key_types.len() - calls);
        result_types.push(DataType::Varchar);
        let reporter = self.builder.reporter(self.operator.columns[..key_types.len()].into());
        move |updates| {
            let keys = Batch::unpack(&key_types, updates.iter().map(|((key, _), ..)| key));
            let results = Batch::unpack(&result_types, updates.iter().map(|((_, results), ..)| results));
            let mut chunk = Chunk::of_updates(keys, &updates);

            let failures = results.column(calls);
            for row in (0..chunk.len()).filter(|&row| !failures.is_null(row)) {
                reporter.failure_in(failures.get(row).to_string(), &chunk, row);
            }
            for column in &results.columns()[..calls] {
                chunk.batch.push_column(column.clone());
            }
            vec![chunk]
        }
    }
}

/// A column as `BYTES` that sort in `order`.
fn sort_keys(column: &Column, order: SortOrder) -> Column {
    let mut writer = RowWriter::default();
    let keys = (0..column.len()).map(|row| sort_key_bytes(&mut writer, column, row, order));
    Column::new(DataType::Bytes, Values::Boxed(keys.collect()), Vec::new())
}
