//! Moving, truncating and subtracting dates and times.

use super::limits::array;
use crate::error::Result;
use crate::expr::eval::{Args, kernel};
use crate::expr::registry::{Body, Definition, Setting, prepared, rows, scalar};
use crate::expr::time_unit::Unit;
use crate::expr::{Expr, Functions, Outcome};
use crate::value::time::{MILLIS_PER_DAY, day_of, time_of_day};
use crate::value::{DataType, Value};

pub(super) fn definitions() -> Vec<Definition> {
    const ON_TIMESTAMP: &str = "(unit VARCHAR, amount BIGINT, time TIMESTAMP) -> TIMESTAMP";
    const ON_DATE: &str = "(unit VARCHAR, amount BIGINT, date DATE) -> DATE";
    const ON_TIME: &str = "(unit VARCHAR, amount BIGINT, time TIME) -> TIME";
    const BETWEEN: &str = "(unit VARCHAR, start TIMESTAMP, end TIMESTAMP) -> BIGINT";
    let truncate = in_unit(|unit, args| Some(unit.truncate(args.int(1))));
    let bucket = in_unit(|unit, args| unit.bucket(args.int(2), args.int(1)));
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
        scalar("DATE_TRUNC DATETRUNC", "The start of the unit that holds a time. Weeks start on Monday.")
            .with("(unit VARCHAR, time TIMESTAMP) -> TIMESTAMP", truncate.clone())
            .with("(unit VARCHAR, milliseconds BIGINT) -> TIMESTAMP", truncate),
        scalar(
            "TIME_BUCKET",
            "The start of the span of some units that holds a time. Spans are counted from \
             2000-01-03, or from that January for months.",
        )
        .with("(unit VARCHAR, amount BIGINT, time TIMESTAMP) -> TIMESTAMP", bucket.clone())
        .with("(unit VARCHAR, amount BIGINT, milliseconds BIGINT) -> TIMESTAMP", bucket),
        scalar(
            "TIMESTAMP_SERIES",
            "The times from start as far as end, in steps of some units. \
             `GENERATE_SERIES(start, end, interval)` is the same.",
        )
        .with("(unit VARCHAR, amount BIGINT, start TIMESTAMP, end TIMESTAMP) -> ARRAY<TIMESTAMP>", rows(series)),
        scalar("DATE_DIFF DATEDIFF", "How many of the unit's boundaries lie between two times.")
            .with(BETWEEN, in_unit(|unit, args| unit.boundaries(args.int(1), args.int(2)))),
        scalar("TIMESTAMPDIFF DATE_SUB", "How many whole units pass between two times.")
            .with(BETWEEN, in_unit(|unit, args| unit.elapsed(args.int(1), args.int(2)))),
    ]
}

impl Expr {
    /// `self + INTERVAL amount unit`. A date becomes a timestamp.
    pub(crate) fn add_interval(self, amount: Expr, unit: &str, functions: &Functions) -> Result<Self> {
        let arguments = |time| vec![Expr::text(unit), amount, time];
        let moved = match self.data_type {
            DataType::Time => functions.call("TIMEADD", arguments(self)),
            // Times such as ROWTIME are epoch milliseconds, and stay so.
            DataType::BigInt => {
                functions.call("TIMESTAMPADD", arguments(self.converted(&DataType::Timestamp)))?.cast(&DataType::BigInt)
            }
            _ => functions.call("TIMESTAMPADD", arguments(self.coerce(&DataType::Timestamp)?)),
        }?;
        // As a literal it can be compared with a column of dates, which then needs no cast.
        let is_constant = moved.children().iter().all(|argument| argument.as_literal().is_some());
        Ok(if is_constant { moved.fold_constants(functions) } else { moved })
    }
}

fn series(args: Args) -> Outcome<Value> {
    let unit = Unit::named(args.text(0))?;
    let amount = args.int(1);
    let end = args.int(3);
    if amount == 0 {
        return Err("the step is zero".to_owned());
    }
    // A step of less than a millisecond goes nowhere, and must end the series.
    let next = |&time: &i64| unit.add(time, amount).filter(|&next| next != time);
    let is_within = |&time: &i64| if amount < 0 { time >= end } else { time <= end };
    array(std::iter::successors(Some(args.int(2)), next).take_while(is_within).map(Value::Timestamp))
}

/// A function whose first argument names a unit. `None` is out of range.
fn in_unit(f: impl Fn(Unit, Args) -> Option<i64> + Copy + Send + Sync + 'static) -> Body {
    prepared(move |arguments| {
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
    in_unit(move |unit, args| {
        let moved = unit.add(args.int(2).checked_mul(MILLIS_PER_DAY)?, args.int(1).checked_mul(sign)?)?;
        Some(day_of(moved))
    })
}

fn move_time(sign: i64) -> Body {
    in_unit(move |unit, args| unit.add(args.int(2), args.int(1).checked_mul(sign)?).map(time_of_day))
}
