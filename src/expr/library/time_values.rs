//! The clock, and dates and times made from numbers.

use jiff::Timestamp;

use crate::expr::eval::{Args, Kernel, kernel};
use crate::expr::registry::{Body, Definition, Setting, columns, expands, prepared, scalar};
use crate::expr::{Expr, Outcome};
use crate::value::DataType;
use crate::value::time::{
    DATES, Day, MILLIS_PER_MINUTE, MILLIS_PER_SECOND, clock_millis, day_of, is_in_calendar, time_zone, to_instant,
    to_local,
};

pub(super) fn definitions() -> Vec<Definition> {
    let cast = |to: DataType| expands(move |mut arguments, _| arguments.remove(0).cast(&to));
    let now = |name: &'static str| {
        expands(move |_, functions| functions.call(name, vec![functions.call("NOW", Vec::new())?]))
    };
    let now_as = |to: DataType| expands(move |_, functions| functions.call("NOW", Vec::new())?.cast(&to));
    let clock = columns(|call| {
        let now = Timestamp::now().as_millisecond();
        call.primitives(|_| Ok(Some(now)))
    });
    vec![
        scalar("NOW CURRENT_TIMESTAMP LOCALTIMESTAMP", "The time on the clock.")
            .with("() -> TIMESTAMP", clock.never_failing())
            .volatile(),
        scalar("CURRENT_DATE TODAY", "The date on the clock, in UTC.").with("() -> DATE", now_as(DataType::Date)),
        scalar("CURRENT_TIME LOCALTIME", "The time of day on the clock, in UTC.")
            .with("() -> TIME", now_as(DataType::Time)),
        scalar("UNIX_TIMESTAMP", "The milliseconds since 1970 of a time, or of the clock.")
            .with("(time TIMESTAMP) -> BIGINT", cast(DataType::BigInt))
            .with("() -> BIGINT", now("UNIX_TIMESTAMP")),
        scalar("UNIX_DATE", "The days since 1970 of a date, or of the clock.")
            .with("(date DATE) -> INT", makes(|args| int(args.int(0))))
            .with("(time TIMESTAMP) -> INT", makes(|args| int(day_of(args.int(0)))))
            .with("() -> INT", now("UNIX_DATE")),
        scalar("FROM_UNIXTIME", "The time some milliseconds after 1970 began.")
            .with("(milliseconds BIGINT) -> TIMESTAMP", cast(DataType::Timestamp)),
        scalar("EPOCH_MS", "Converts either way between a time and its milliseconds since 1970.")
            .with("(time TIMESTAMP) -> BIGINT", cast(DataType::BigInt))
            .with("(milliseconds BIGINT) -> TIMESTAMP", cast(DataType::Timestamp)),
        scalar("TO_TIMESTAMP", "The time some seconds after 1970 began.")
            .with("(seconds DOUBLE) -> TIMESTAMP", makes(|args| instant(millis_of(args.double(0))?))),
        scalar("FROM_DAYS", "The date some days after 1970-01-01.")
            .with("(days BIGINT) -> DATE", makes(|args| Some(args.int(0)).filter(|days| DATES.contains(days)))),
        scalar("DATE TO_DATE", "The same as a cast to `DATE`.").with("(value ANY) -> DATE", cast(DataType::Date)),
        scalar("MAKE_DATE", "The date with these parts.")
            .with("(year BIGINT, month BIGINT, day BIGINT) -> DATE", makes(|args| Some(date(args)?.number()))),
        scalar("MAKE_TIME", "The time of day with these parts.")
            .with("(hour BIGINT, minute BIGINT, seconds DOUBLE) -> TIME", makes(|args| time(args, 0))),
        scalar("MAKE_TIMESTAMP", "The time with these parts, in UTC.").with(
            "(year BIGINT, month BIGINT, day BIGINT, hour BIGINT, minute BIGINT, seconds DOUBLE) -> TIMESTAMP",
            makes(|args| Some(date(args)?.millis() + time(args, 3)?)),
        ),
        scalar("CONVERT_TZ", "What clocks in one zone show when those in another show this time.")
            .with("(time TIMESTAMP, from VARCHAR, to VARCHAR) -> TIMESTAMP", prepared(convert_zone)),
    ]
}

/// A function that fails, naming its arguments, where `make` gives nothing.
fn makes(make: fn(Args) -> Option<i64>) -> Body {
    let refusal = |args: Args| {
        let parts: Vec<_> = args.values().map(|part| part.to_string()).collect();
        format!("there is no {} for {}", args.result, parts.join(", "))
    };
    columns(move |call| call.primitives(|args| make(args).map(Some).ok_or_else(|| refusal(args))))
}

fn int(n: i64) -> Option<i64> {
    i32::try_from(n).ok().map(i64::from)
}

fn millis_of(seconds: f64) -> Option<i64> {
    if seconds.is_finite() { Some((seconds * MILLIS_PER_SECOND as f64).round() as i64) } else { None }
}

fn instant(millis: i64) -> Option<i64> {
    if is_in_calendar(millis) { Some(millis) } else { None }
}

fn date(args: Args) -> Option<Day> {
    Day::new(args.int(0), args.int(1), args.int(2))
}

/// The time of day in three arguments from `at` on.
fn time(args: Args, at: usize) -> Option<i64> {
    let hour = args.int(at);
    let minute = args.int(at + 1);
    let millis = millis_of(args.double(at + 2))?;
    let is_valid = (0..24).contains(&hour) && (0..60).contains(&minute) && (0..MILLIS_PER_MINUTE).contains(&millis);
    if is_valid { Some(clock_millis(hour, minute, 0) + millis) } else { None }
}

fn convert_zone(arguments: &[Expr]) -> Outcome<Kernel> {
    let from = Setting::new(arguments, 1, time_zone)?;
    let to = Setting::new(arguments, 2, time_zone)?;
    Ok(kernel(move |call| {
        let mut last_from = None;
        let mut last_to = None;
        call.primitives(|args| {
            let instant = to_instant(args.int(0), from.get(args, &mut last_from)?)?;
            Ok(Some(to_local(instant, to.get(args, &mut last_to)?)))
        })
    }))
}
