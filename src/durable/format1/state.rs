//! Where the times are in the rows that each of format 1's operators saved.

use super::micros::{Converter, convert_row, has_times};
use crate::expr::aggregate::{Accumulators, Upkeep};
use crate::expr::{AggregateCall, Expr, Functions, Strategy};
use crate::plan::physical::{
    Aggregate, AggregateMachine, Join, Operator, OperatorKind, PhysicalPlan, SpreadMachine, SpreadStage, TopN,
};
use crate::render::SavedState;
use crate::value::{DataType, Row, RowReader, SortOrder, Value};

/// The first value of an aggregate's saved row says whether running states follow, or a closed window's results.
const STATES: i64 = 1;
const RESULTS: i64 = -1;

pub(super) fn convert_state(state: &mut SavedState, plan: &PhysicalPlan, functions: &Functions) {
    for operator in &plan.operators {
        if operator.saved == Some(state.id) {
            convert_operator(state, operator, plan, functions);
        }
        let OperatorKind::Aggregate(aggregate) = &operator.kind else { continue };
        if let Some(stage) = aggregate.spread.iter().find(|stage| stage.saved == Some(state.id)) {
            convert_spread_stage(state, aggregate, stage);
        }
    }
}

fn convert_operator(state: &mut SavedState, operator: &Operator, plan: &PhysicalPlan, functions: &Functions) {
    let types = operator.types();
    let types_at = |columns: &[usize]| -> Vec<DataType> { columns.iter().map(|&at| types[at].clone()).collect() };
    match &operator.kind {
        OperatorKind::Upsert { layout, version } => {
            let value_types = types_at(&layout.value);
            convert_entries(state, &types_at(&layout.key), |value| match version {
                Some(version) => versioned_row(value, &types[*version], &value_types),
                None => convert_row(value, &value_types),
            });
        }
        OperatorKind::CountCopies { layout } => convert_entries(state, &types_at(&layout.key), Row::clone),
        OperatorKind::History | OperatorKind::Distinct => {
            convert_entries(state, &plan.input(operator, 0).types(), Row::clone);
        }
        OperatorKind::TopN(top) => {
            let row_types = plan.input(operator, 0).types();
            convert_entries(state, &types_of(&top.group), |value| ranked_row(value, top, &row_types));
        }
        OperatorKind::Join(join) => convert_interval_join(state, join, [0, 1].map(|side| plan.input(operator, side))),
        OperatorKind::Aggregate(aggregate) => convert_aggregate(state, aggregate, functions),
        _ => unreachable!("format 1 saved no other operator"),
    }
}

fn convert_entries(state: &mut SavedState, key_types: &[DataType], mut convert_value: impl FnMut(&Row) -> Row) {
    for ((key, value), _) in &mut state.entries {
        *key = convert_row(key, key_types);
        *value = convert_value(value);
    }
}

fn types_of<'a>(expressions: impl IntoIterator<Item = &'a Expr>) -> Vec<DataType> {
    expressions.into_iter().map(|expr| expr.data_type.clone()).collect()
}

/// Whether the key has a row, the version with its length before it, and the row.
fn versioned_row(stored: &Row, version_type: &DataType, row_types: &[DataType]) -> Row {
    let mut row = Converter::new(stored.bytes());
    let is_live = row.int() != Some(0);
    with_length(&mut row, |version| {
        if !version.reader.rest().is_empty() {
            version.value(version_type);
        }
    });
    if is_live {
        row.values(row_types);
    }
    row.finish()
}

/// The sort key with its length before it, and the row.
fn ranked_row(stored: &Row, top: &TopN, row_types: &[DataType]) -> Row {
    let mut row = Converter::new(stored.bytes());
    with_length(&mut row, |sort_key| {
        for (key, order) in &top.order {
            sort_key.sort_key(&key.data_type, *order);
        }
    });
    row.values(row_types);
    row.finish()
}

/// Converts a piece that comes after its length in bytes.
fn with_length(row: &mut Converter<'_>, convert: impl FnOnce(&mut Converter<'_>)) {
    let length = row.reader.int().unwrap_or_default();
    let (piece, rest) = row.reader.rest().split_at(length as usize);
    let mut piece = Converter::new(piece);
    convert(&mut piece);
    let piece = piece.finish();
    row.writer.int(piece.bytes().len() as i64);
    row.writer.packed(piece.bytes());
    row.reader = RowReader::new(rest);
}

/// An event's time, its side, whether it has a match, and those of its columns that are not keys.
fn convert_interval_join(state: &mut SavedState, join: &Join, [left, right]: [&Operator; 2]) {
    let held_types = |input: &Operator, keys: Vec<&Expr>| -> Vec<DataType> {
        let is_key = |column| keys.iter().any(|key| key.as_column() == Some(column));
        let columns = input.types().into_iter().enumerate();
        columns.filter(|(column, _)| !is_key(*column)).map(|(_, data_type)| data_type).collect()
    };
    let left_types = held_types(left, join.keys.iter().map(|key| &key.left).collect());
    let right_types = held_types(right, join.keys.iter().map(|key| &key.right).collect());
    convert_entries(state, &types_of(join.keys.iter().map(|key| &key.left)), |stored| {
        let mut event = Converter::new(stored.bytes());
        let [_time, is_right, _is_matched] = std::array::from_fn(|_| event.int());
        event.values(if is_right == Some(0) { &left_types } else { &right_types });
        event.finish()
    });
}

fn convert_spread_stage(state: &mut SavedState, aggregate: &Aggregate, stage: &SpreadStage) {
    let group_types = types_of(&aggregate.group);
    let inputs = aggregate.calls[stage.call].inputs();
    for ((key, value), _) in &mut state.entries {
        let mut new_key = Converter::new(key.bytes());
        let mut new_value = Converter::new(value.bytes());
        new_key.values(&group_types);
        match stage.machine {
            SpreadMachine::DistinctValues(_) => convert_inputs(&mut new_key, &inputs),
            SpreadMachine::LiveValues(order) => new_value.sort_key(&inputs[0].0.data_type, order),
        }
        (*key, *value) = (new_key.finish(), new_value.finish());
    }
}

fn convert_aggregate(state: &mut SavedState, aggregate: &Aggregate, functions: &Functions) {
    let calls = aggregate.direct_calls().iter().map(|&call| CallState::of(&aggregate.calls[call], functions));
    let mut calls: Vec<CallState> = calls.collect();
    convert_entries(state, &types_of(&aggregate.group), |stored| {
        let mut row = Converter::new(stored.bytes());
        if let AggregateMachine::Sessions { .. } = aggregate.machine {
            let [_start, _end] = std::array::from_fn(|_| row.int());
        }
        match row.int() {
            Some(STATES) => {
                let _rows = row.int();
                for call in &mut calls {
                    call.convert(&mut row);
                }
            }
            Some(RESULTS) => row.values(aggregate.calls.iter().map(|call| &call.data_type)),
            _ => {}
        }
        row.finish()
    });
}

/// How a call's running state is saved.
enum CallState {
    /// It holds no time. Only its own accumulators know where it ends.
    Timeless(Box<dyn Accumulators>),
    /// The least or greatest so far.
    Value(DataType),
    /// Inputs, each after its count, and then NULL.
    Inputs(Vec<(Expr, Option<SortOrder>)>),
}

impl CallState {
    fn of(call: &AggregateCall, functions: &Functions) -> Self {
        let inputs = call.inputs();
        if call.strategy == Strategy::Invertible || !inputs.iter().any(|(input, _)| has_times(&input.data_type)) {
            let mut accumulators = call.accumulators(functions);
            accumulators.push();
            return Self::Timeless(accumulators);
        }
        let under_retraction = AggregateCall { strategy: Strategy::Multiset, ..call.clone() };
        match (call.strategy, under_retraction.upkeep()) {
            (Strategy::AppendOnly, Upkeep::Last(_)) => Self::Value(call.data_type.clone()),
            _ => Self::Inputs(inputs),
        }
    }

    fn convert(&mut self, row: &mut Converter<'_>) {
        match self {
            Self::Timeless(accumulators) => {
                let start = row.reader.rest();
                accumulators.merge(0, &mut row.reader);
                accumulators.reset(0);
                row.writer.packed(&start[..start.len() - row.reader.rest().len()]);
            }
            Self::Value(data_type) => row.value(data_type),
            Self::Inputs(inputs) => {
                while row.int().is_some() {
                    convert_inputs(row, inputs);
                }
            }
        }
    }
}

/// An input with an order is the `BYTES` of its sort key.
fn convert_inputs(row: &mut Converter<'_>, inputs: &[(Expr, Option<SortOrder>)]) {
    for (input, order) in inputs {
        let Some(order) = order else {
            row.value(&input.data_type);
            continue;
        };
        let Value::Bytes(bytes) = row.reader.value(&DataType::Bytes) else { unreachable!("a sort key is never NULL") };
        let mut key = Converter::new(&bytes);
        key.sort_key(&input.data_type, *order);
        row.writer.value(&Value::Bytes(key.finish().bytes().to_vec()));
    }
}
