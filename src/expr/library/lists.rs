//! Arrays made from numbers, times and parts of others, and aggregates of an array's elements.

use std::ops::Range;

use super::limits::{array, check_count};
use super::same_as;
use super::substrings::characters;
use crate::expr::eval::{Args, Kernel, kernel};
use crate::expr::registry::{Definition, expands, prepared, rows, scalar, slices, variant};
use crate::expr::{AggregateCall, Evaluator, Expr, Function, Functions, Outcome};
use crate::value::time::is_infinite;
use crate::value::{Batch, Column, DataType, Interval, RowWriter, Value};

const SLICE: &str = "(list ARRAY<T>, from BIGINT, to BIGINT) -> ARRAY<T>";
const INT_SERIES: &str = "(start INT, end INT, step INT?) -> ARRAY<INT>";
const BIG_SERIES: &str = "(start BIGINT, end BIGINT, step BIGINT?) -> ARRAY<BIGINT>";

/// The last position of a slice whose end is left open.
pub(crate) const OPEN_END: i64 = i64::MAX;

pub(super) fn definitions() -> Vec<Definition> {
    let operator = |function: Function| {
        expands(move |arguments, functions| functions.dialect().operator(function.clone(), arguments))
    };
    let aggregated = |names, description, aggregate: &'static str| {
        let body = expands(move |list, functions| {
            functions.call("LIST_AGGREGATE", [list, vec![Expr::text(aggregate)]].concat())
        });
        scalar(names, description).with("(list ARRAY<T>) -> ANY", body)
    };
    let slice = |definition: Definition| {
        definition
            .with(
                SLICE,
                rows(|args| Ok(Value::Array(args.items(0)[sliced(args, args.items(0).len())].to_vec())))
                    .never_failing(),
            )
            .with(
                "(text VARCHAR, from BIGINT, to BIGINT) -> VARCHAR",
                slices(|args| Some(characters(args.text(0), |length| sliced(args, length)))),
            )
    };
    vec![
        scalar("LIST_VALUE LIST_PACK", "An array of the arguments.")
            .with("(item ANY?...) -> ANY", operator(Function::MakeArray)),
        scalar("LIST_EXTRACT LIST_ELEMENT ARRAY_EXTRACT", "The same as `list[position]`.")
            .with("(list ARRAY<T>, position BIGINT) -> T", operator(Function::Subscript)),
        slice(scalar(
            "LIST_SLICE ARRAY_SLICE",
            "The part from one position to another, both included, as far as it goes. Negative positions count from the \
             end. The same as `list[from:to]`.",
        )),
        slice(scalar("[:]", "")),
        scalar("SLICE", "The elements from one position to another, both included. NULL if they are not in the array.")
            .with(SLICE, rows(|args| Ok(slice_within(args))).seeing_nulls()),
        scalar("GENERATE_SERIES", "The numbers or times from start to end, both included. The default step is 1.")
            .with(INT_SERIES, rows(series))
            .with(BIG_SERIES, rows(series))
            .with(
                "(start TIMESTAMP, end TIMESTAMP, step INTERVAL) -> ARRAY<TIMESTAMP>",
                rows(|args| times(args.int(0), args.int(1), args.interval(2), args.result.element())),
            ),
        scalar("RANGE", "The numbers from start, or from 0, up to but not including the end.")
            .with("(end BIGINT) -> ARRAY<BIGINT>", rows(|args| range(0, args.int(0).into(), 1)))
            .with(BIG_SERIES, rows(|args| range(args.int(0).into(), args.int(1).into(), step(args, 1)))),
        scalar("LIST_AGGREGATE LIST_AGGR ARRAY_AGGREGATE", "A built-in aggregate of the elements, by its name.").with(
            "(list ARRAY<T>, aggregate VARCHAR) -> ANY",
            prepared(aggregate_elements)
                .returning(|arguments| aggregate_call(arguments).map_or(DataType::Null, |call| call.data_type)),
        ),
        aggregated("LIST_SUM", "The `SUM` of the elements.", "SUM"),
        aggregated("LIST_AVG", "The `AVG` of the elements.", "AVG"),
        aggregated("LIST_COUNT", "The `COUNT` of the elements.", "COUNT"),
    ]
}

pub(super) fn variants() -> Vec<Definition> {
    let slice = expands(|mut arguments, functions| {
        if arguments[2].as_literal() == Some(&Value::Int(OPEN_END)) {
            arguments[2] = Expr::null();
        }
        functions.call("SLICE", arguments)
    });
    vec![
        variant("[:]")
            .with(SLICE, slice)
            .with("(text VARCHAR, from BIGINT, to BIGINT) -> VARCHAR", same_as("LIST_SLICE")),
        variant("GENERATE_SERIES").with(INT_SERIES, rows(series_either_way)).with(BIG_SERIES, rows(series_either_way)),
    ]
}

/// What a slice takes of something this long.
fn sliced(args: Args, length: usize) -> Range<usize> {
    let length = length as i64;
    let from_start = |position: i64| if position < 0 { position + length + 1 } else { position };
    let start = (from_start(args.int(1)).max(1) - 1).min(length);
    start as usize..from_start(args.int(2)).clamp(start, length) as usize
}

/// A NULL position stands for that end of the array.
fn slice_within(args: Args) -> Option<Value> {
    let items = args.optional(0, Args::items)?;
    let start = usize::try_from(args.optional(1, Args::int).unwrap_or(1).checked_sub(1)?).ok()?;
    let end = usize::try_from(args.optional(2, Args::int).unwrap_or(items.len() as i64)).ok()?;
    Some(Value::Array(items.get(start..end)?.to_vec()))
}

fn step(args: Args, default: i64) -> i128 {
    args.optional(2, Args::int).unwrap_or(default).into()
}

fn series(args: Args) -> Outcome<Value> {
    let step = step(args, 1);
    if step == 0 {
        return Err("the step is zero".to_owned());
    }
    range(args.int(0).into(), i128::from(args.int(1)) + step.signum(), step)
}

/// In ksqlDB the default step leads to the end, and one that does not is an error.
fn series_either_way(args: Args) -> Outcome<Value> {
    let start = i128::from(args.int(0));
    let end = i128::from(args.int(1));
    let step = step(args, if end < start { -1 } else { 1 });
    if step == 0 || (end - start).signum() == -step.signum() {
        return Err(format!("steps of {step} do not lead from {start} to {end}"));
    }
    range(start, end + step.signum(), step)
}

/// The numbers are wide, so that no sum of two arguments overflows.
fn range(start: i128, end: i128, step: i128) -> Outcome<Value> {
    // The division rounds up. A step of zero, or one that leads away from the end, gives nothing.
    let count = (end - start + step - step.signum()).checked_div(step).unwrap_or(0).max(0);
    check_count(count.try_into().unwrap_or(usize::MAX))?;
    array((0..count).map(|taken| (start + taken * step) as i64))
}

/// The timestamps from `start` as far as `end`.
pub(super) fn times(start: i64, end: i64, step: Interval, data_type: &DataType) -> Outcome<Value> {
    if step.length() == 0 {
        return Err("the step is zero".to_owned());
    }
    if is_infinite(start) || is_infinite(end) {
        return Err("a series of times cannot be infinite".to_owned());
    }
    let is_within = |&time: &i64| if step.length() < 0 { time >= end } else { time <= end };
    let times = std::iter::successors(Some(start), |&time| step.add_to(time)).take_while(is_within);
    array(times.map(|time| Value::from_i64(time, data_type)))
}

/// The call that `LIST_AGGREGATE` makes, on a column of the elements.
fn aggregate_call(arguments: &[Expr]) -> Outcome<AggregateCall> {
    let name = arguments[1].as_text().ok_or("the aggregate's name must be a constant")?;
    let element = Expr::column(0, arguments[0].data_type.element().clone());
    let call = Functions::default().aggregate(name, vec![element]).map_err(|error| error.message().to_owned())?;
    if call.follows_event_order() { Err(format!("{} depends on an order", call.function.0)) } else { Ok(call) }
}

fn aggregate_elements(arguments: &[Expr]) -> Outcome<Kernel> {
    let aggregate = aggregate_call(arguments)?;
    let inputs: Vec<_> =
        aggregate.inputs().iter().map(|(input, _)| Evaluator::new(input, &Functions::default())).collect();
    Ok(kernel(move |call| {
        let mut states = aggregate.accumulators(&Functions::default());
        let mut result = RowWriter::default();
        call.values(&mut |args| {
            let count = args.items(0).len();
            let elements =
                Batch::new(vec![Column::from_values(args.data_type(0).element(), args.items(0).to_vec())], count);
            let inputs: Vec<_> = inputs.iter().map(|input| input.eval(&elements, &mut Vec::new())).collect();
            states.fold_columns(1, &vec![0; count], &inputs, &vec![1; count]);
            states.result(0, &mut result)?;
            Ok(result.finish().reader().value(args.result))
        })
    }))
}
