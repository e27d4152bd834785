//! Moving, truncating and subtracting dates and times, in units that are given by name.

use super::lists;
use super::time_parts::timestamp_of;
use super::time_values::makes;
use crate::expr::eval::{Args, kernel};
use crate::expr::registry::{Body, Definition, Setting, expands, prepared, rows, scalar};
use crate::expr::{Expr, Function, Outcome};
use crate::value::time::{
    Day, MICROS_PER_DAY, NANOS_PER_MICRO, Unit, day_of, floor_to_width, is_infinite, midnight_of, time_of_day,
};
use crate::value::{Dialect, Interval, Value};

/// Buckets are counted from 2000-01-03, a Monday, so that weeks begin on one. Those of months start in that January.
const BUCKET_ORIGIN: i64 = 10_959 * MICROS_PER_DAY;

pub(super) fn definitions() -> Vec<Definition> {
    const ON_TIMESTAMP: &str = "(unit VARCHAR, amount BIGINT, time TIMESTAMP) -> TIMESTAMP";
    const ON_DATE: &str = "(unit VARCHAR, amount BIGINT, date DATE) -> DATE";
    const ON_TIME: &str = "(unit VARCHAR, amount BIGINT, time TIME) -> TIME";
    const BETWEEN: &str = "(unit VARCHAR, start TIMESTAMP, end TIMESTAMP) -> BIGINT";
    const BY_INTERVAL: &str = "(time ANY, by INTERVAL) -> ANY";
    let operator = |function: Function| {
        expands(move |arguments, functions| functions.dialect().operator(function.clone(), arguments))
    };
    let truncate = in_unit(|unit, args| unit.truncate(timestamp_of(args, 1)));
    let truncate_in_zone = expands(|mut arguments, functions| {
        let zone = arguments.remove(2);
        arguments[1] = functions.call("TIMEZONE", vec![zone.clone(), arguments[1].clone()])?;
        let local = functions.call("DATE_TRUNC", arguments)?;
        functions.in_dialect(Dialect::Standard).call("TIMEZONE", vec![zone, local])
    });
    let in_units = in_unit(|unit, args| bucket(amount_of(unit, args.int(1))?, timestamp_of(args, 2), BUCKET_ORIGIN));
    let in_width = makes(|args| {
        bucket(args.interval(0), timestamp_of(args, 1), args.optional(2, Args::int).unwrap_or(BUCKET_ORIGIN))
    });
    vec![
        scalar("TIMESTAMPADD", "Adds some units to a timestamp.").with(ON_TIMESTAMP, move_timestamp(1)),
        scalar("TIMESTAMPSUB", "Subtracts some units from a timestamp.").with(ON_TIMESTAMP, move_timestamp(-1)),
        scalar("DATEADD", "Adds some units to a date's midnight, and gives the day in which that falls.")
            .with(ON_DATE, move_date(1))
            .with(ON_TIMESTAMP, move_timestamp(1)),
        scalar("DATESUB", "Subtracts some units from a date's midnight, and gives the day in which that falls.")
            .with(ON_DATE, move_date(-1))
            .with(ON_TIMESTAMP, move_timestamp(-1)),
        scalar("TIMEADD", "Adds some units to a time of day, wrapping at midnight.").with(ON_TIME, move_time(1)),
        scalar("TIMESUB", "Subtracts some units from a time of day, wrapping at midnight.")
            .with(ON_TIME, move_time(-1)),
        scalar("DATE_ADD", "The same as `time + by`.").with(BY_INTERVAL, operator(Function::Add)),
        scalar("DATE_TRUNC DATETRUNC", "The start of the unit that holds a time. Weeks start on Monday.")
            .with("(unit VARCHAR, time TIMESTAMP) -> TIMESTAMP", truncate.clone())
            .with("(unit VARCHAR, milliseconds BIGINT) -> TIMESTAMP", truncate)
            .with("(unit VARCHAR, time TIMESTAMPTZ, zone VARCHAR) -> TIMESTAMPTZ", truncate_in_zone)
            .with("(unit VARCHAR, length INTERVAL) -> INTERVAL", rows(truncate_interval)),
        scalar(
            "TIME_BUCKET DATE_BIN",
            "The start of the span that holds a time. Spans are counted from the origin, which by default is \
             2000-01-03, or that January for months.",
        )
        .with("(width INTERVAL, time TIMESTAMP, origin TIMESTAMP?) -> TIMESTAMP", in_width.clone())
        .with("(width INTERVAL, milliseconds BIGINT, origin TIMESTAMP?) -> TIMESTAMP", in_width)
        .with("(unit VARCHAR, amount BIGINT, time TIMESTAMP) -> TIMESTAMP", in_units.clone())
        .with("(unit VARCHAR, amount BIGINT, milliseconds BIGINT) -> TIMESTAMP", in_units),
        scalar("TIMESTAMP_SERIES", "The times from start as far as end, in steps of some units.")
            .with("(unit VARCHAR, amount BIGINT, start TIMESTAMP, end TIMESTAMP) -> ARRAY<TIMESTAMP>", rows(series)),
        scalar("DATE_DIFF DATEDIFF", "How many of the unit's boundaries lie between two times.")
            .with(BETWEEN, in_unit(|unit, args| unit.boundaries(finite(args.int(1))?, finite(args.int(2))?))),
        scalar("TIMESTAMPDIFF DATE_SUB", "How many whole units pass between two times. With an interval, `time - by`.")
            .with(BETWEEN, in_unit(|unit, args| unit.elapsed(finite(args.int(1))?, finite(args.int(2))?)))
            .with(BY_INTERVAL, operator(Function::Subtract)),
    ]
}

fn finite(time: i64) -> Option<i64> {
    if is_infinite(time) { None } else { Some(time) }
}

fn amount_of(unit: Unit, amount: i64) -> Option<Interval> {
    Interval::of_one(unit).map_or(Some(Interval::of_micros(amount / NANOS_PER_MICRO)), |one| one.times(amount))
}

/// The start of the span that holds a time. `None` unless the width is positive, and all months or none.
fn bucket(width: Interval, time: i64, origin: i64) -> Option<i64> {
    if is_infinite(time) {
        return Some(time);
    }
    if let Some(length) = width.fixed_length() {
        return floor_to_width(time, origin, length);
    }
    if width.days() != 0 || width.micros() != 0 {
        return None;
    }
    let month = |time| Day::of_timestamp(time).month_number();
    Some(Day::first_of_month(floor_to_width(month(time), month(origin), width.months().into())?).midnight())
}

fn truncate_interval(args: Args) -> Outcome<Option<Interval>> {
    let [months, days, micros] = args.interval(1).parts();
    let whole = |amount: i128, length: i64| amount - amount % i128::from(length);
    Ok(match Unit::named(args.text(0))? {
        Unit::Nanosecond => Interval::of_parts(months, days, micros),
        Unit::Micros(length) => Interval::of_parts(months, days, whole(micros, length)),
        Unit::Days(length) => Interval::of_parts(months, whole(days, length), 0),
        Unit::Months(length) => Interval::of_parts(whole(months, length), 0, 0),
    })
}

fn series(args: Args) -> Outcome<Value> {
    let step = amount_of(Unit::named(args.text(0))?, args.int(1)).ok_or("the step is too long")?;
    lists::times(args.int(2), args.int(3), step, args.result.element())
}

/// A function whose first argument names a unit. `None` is out of range.
fn in_unit(f: impl Fn(Unit, Args) -> Option<i64> + Copy + Send + Sync + 'static) -> Body {
    prepared(move |arguments: &[Expr]| {
        let unit = Setting::new(arguments, 0, Unit::named)?;
        Ok(kernel(move |call| {
            let mut last = None;
            call.primitives(|args| match f(*unit.get(args, &mut last)?, args) {
                None => Err(format!("overflow: the arguments give no {}", args.result)),
                result => Ok(result),
            })
        }))
    })
}

fn move_timestamp(sign: i64) -> Body {
    in_unit(move |unit, args| unit.add(args.int(2), args.int(1).checked_mul(sign)?))
}

fn move_date(sign: i64) -> Body {
    in_unit(move |unit, args| unit.add(midnight_of(args.int(2)), args.int(1).checked_mul(sign)?).map(day_of))
}

fn move_time(sign: i64) -> Body {
    in_unit(move |unit, args| unit.add(args.int(2), args.int(1).checked_mul(sign)?).map(time_of_day))
}
