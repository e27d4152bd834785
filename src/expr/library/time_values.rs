//! The clock, and dates and times made from numbers.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::time_text::reads;
use crate::expr::eval::{Args, Kernel, kernel};
use crate::expr::registry::{Body, Definition, Setting, columns, compiles, expands, prepared, scalar, variant};
use crate::expr::{Expr, Outcome};
use crate::value::time::{
    DATES, Day, INFINITY, MICROS_PER_MINUTE, MICROS_PER_SECOND, MINUS_INFINITY, Pattern, Repeated, clock_micros,
    day_of, is_in_calendar, postgres_zone, time_zone, to_instant, to_local,
};
use crate::value::write::time::instant_in_zone;
use crate::value::{DataType, Dialect, Notation, Spelling, Value, cast_failure};

pub(super) fn definitions() -> Vec<Definition> {
    let cast =
        |to: DataType| expands(move |mut arguments, functions| functions.dialect().cast(arguments.remove(0), &to));
    let now = |name: &'static str| {
        expands(move |_, functions| {
            functions.call(name, vec![functions.in_dialect(Dialect::Standard).call("NOW", Vec::new())?])
        })
    };
    let clock = columns(|call| {
        let now = Timestamp::now().as_microsecond();
        call.primitives(|_| Ok(Some(now)))
    });
    let shifted = |sign: i64| makes(move |args| args.interval(0).times(sign)?.add_to(args.int(1)));
    vec![
        scalar("NOW CURRENT_TIMESTAMP", "The time on the clock.")
            .with("() -> TIMESTAMPTZ", clock.never_failing())
            .volatile(),
        scalar("LOCALTIMESTAMP", "The date and time on the clock, in UTC.")
            .with("() -> TIMESTAMP", standard_as("NOW", DataType::Timestamp)),
        scalar("CURRENT_DATE TODAY", "The date on the clock, in UTC.")
            .with("() -> DATE", standard_as("NOW", DataType::Date)),
        scalar("CURRENT_TIME LOCALTIME", "The time of day on the clock, in UTC.")
            .with("() -> TIME", standard_as("NOW", DataType::Time)),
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
        scalar("EPOCH_US", "The microseconds since 1970 of a time.")
            .with("(time TIMESTAMP) -> BIGINT", makes(|args| instant(args.int(0)))),
        scalar(
            "TO_TIMESTAMP",
            "The time some seconds after 1970 began, or the time that text is in a pattern of `TO_CHAR`.",
        )
        .with("(seconds DOUBLE) -> TIMESTAMPTZ", makes(|args| of_seconds(args.double(0))))
        .with("(text VARCHAR, pattern VARCHAR) -> TIMESTAMPTZ", reads(Pattern::template, Pattern::parse_timestamp)),
        scalar("FROM_DAYS", "The date some days after 1970-01-01.")
            .with("(days BIGINT) -> DATE", makes(|args| Some(args.int(0)).filter(|days| DATES.contains(days)))),
        scalar("TO_DATE DATE", "A cast to `DATE`, or the date that text is in a pattern of `TO_CHAR`.")
            .with("(value ANY) -> DATE", cast(DataType::Date))
            .with(
                "(text VARCHAR, pattern VARCHAR) -> DATE",
                reads(Pattern::template, |pattern, text, _| pattern.parse_local(text).map(day_of)),
            ),
        scalar("MAKE_DATE", "The date with these parts.")
            .with("(year BIGINT, month BIGINT, day BIGINT) -> DATE", makes(|args| Some(date(args)?.number()))),
        scalar("MAKE_TIME", "The time of day with these parts.")
            .with("(hour BIGINT, minute BIGINT, seconds DOUBLE) -> TIME", makes(|args| time(args, 0))),
        scalar("MAKE_TIMESTAMP", "The time with these parts, or some microseconds after 1970 began.")
            .with(
                "(year BIGINT, month BIGINT, day BIGINT, hour BIGINT, minute BIGINT, seconds DOUBLE) -> TIMESTAMP",
                makes(|args| Some(date(args)?.midnight() + time(args, 3)?)),
            )
            .with("(microseconds BIGINT) -> TIMESTAMP", makes(|args| instant(args.int(0)))),
        scalar("TEXT_TO_INSTANT", "Casts text to an instant, as a client in this time zone would.")
            .with("(zone VARCHAR, text VARCHAR) -> TIMESTAMPTZ", compiles(0, postgres_zone, read_in_zone)),
        scalar("INSTANT_TO_TEXT", "Casts an instant to text, as a client in this time zone would.").with(
            "(zone VARCHAR, time TIMESTAMPTZ) -> VARCHAR",
            compiles(0, postgres_zone, |args, zone| Ok(instant_in_zone(args.int(1), zone))),
        ),
        scalar(
            "TIMEZONE",
            "The same as `time AT TIME ZONE zone`: what the zone's clocks show at an instant, or the instant at which \
             they show a time. As in PostgreSQL, the zone `'+02:00'` is west of Greenwich, and the interval east.",
        )
        .with("(zone VARCHAR, time TIMESTAMPTZ) -> TIMESTAMP", in_zone(|time, zone| Ok(to_local(time, zone))))
        .with(
            "(zone VARCHAR, time TIMESTAMP) -> TIMESTAMPTZ",
            in_zone(|time, zone| to_instant(time, zone, Repeated::Second)),
        )
        .with("(offset INTERVAL, time TIMESTAMPTZ) -> TIMESTAMP", shifted(1))
        .with("(offset INTERVAL, time TIMESTAMP) -> TIMESTAMPTZ", shifted(-1)),
        scalar("CONVERT_TZ", "What clocks in one zone show when those in another show this time.").with(
            "(time TIMESTAMP, from VARCHAR, to VARCHAR) -> TIMESTAMP",
            prepared(convert_zone).returning(|_| DataType::Timestamp),
        ),
    ]
}

/// ksqlDB has one kind of timestamp, which is an instant.
pub(super) fn variants() -> Vec<Definition> {
    let to_zone = expands(|mut arguments, functions| {
        functions.call("CONVERT_TZ", vec![arguments.remove(1), Expr::text("UTC"), arguments.remove(0)])
    });
    vec![
        variant("NOW").with("() -> TIMESTAMP", standard_as("NOW", DataType::Timestamp)),
        variant("TO_TIMESTAMP").with("(seconds DOUBLE) -> TIMESTAMP", standard_as("TO_TIMESTAMP", DataType::Timestamp)),
        variant("TIMEZONE").with("(zone VARCHAR, time TIMESTAMP) -> TIMESTAMP", to_zone),
    ]
}

/// The result of a standard function, as another type.
fn standard_as(name: &'static str, to: DataType) -> Body {
    expands(move |arguments, functions| functions.in_dialect(Dialect::Standard).call(name, arguments)?.cast(&to))
}

/// A function that fails, naming its arguments, where `make` gives nothing.
pub(super) fn makes(make: impl Fn(Args) -> Option<i64> + Send + Sync + 'static) -> Body {
    columns(move |call| call.primitives(|args| make(args).map(Some).ok_or_else(|| no_result(args))))
}

pub(super) fn no_result(args: Args) -> String {
    let parts: Vec<_> = args.values().map(|part| part.to_string()).collect();
    format!("there is no {} for {}", args.result, parts.join(", "))
}

fn int(n: i64) -> Option<i64> {
    i32::try_from(n).ok().map(i64::from)
}

fn micros_of(seconds: f64) -> Option<i64> {
    if seconds.is_finite() { Some((seconds * MICROS_PER_SECOND as f64).round_ties_even() as i64) } else { None }
}

fn of_seconds(seconds: f64) -> Option<i64> {
    match seconds {
        f64::INFINITY => Some(INFINITY),
        f64::NEG_INFINITY => Some(MINUS_INFINITY),
        _ => instant(micros_of(seconds)?),
    }
}

fn instant(micros: i64) -> Option<i64> {
    if is_in_calendar(micros) { Some(micros) } else { None }
}

fn date(args: Args) -> Option<Day> {
    Day::new(args.int(0), args.int(1), args.int(2))
}

/// The time of day in three arguments from `at` on.
fn time(args: Args, at: usize) -> Option<i64> {
    let hour = args.int(at);
    let minute = args.int(at + 1);
    let micros = micros_of(args.double(at + 2))?;
    let is_valid = (0..24).contains(&hour) && (0..60).contains(&minute) && (0..MICROS_PER_MINUTE).contains(&micros);
    if is_valid { Some(clock_micros(hour, minute, 0) + micros) } else { None }
}

fn in_zone(convert: fn(i64, &TimeZone) -> Outcome<i64>) -> Body {
    prepared(move |arguments| {
        let zone = Setting::new(arguments, 0, postgres_zone)?;
        Ok(kernel(move |call| {
            let mut last = None;
            call.primitives(|args| convert(args.int(1), zone.get(args, &mut last)?).map(Some))
        }))
    })
}

fn read_in_zone(args: Args, zone: &TimeZone) -> Outcome<Value> {
    let spelling = Spelling { zone: Some(zone.clone()), ..Spelling::of(Notation::Standard) };
    let instant = spelling.read(args.text(1), &DataType::TimestampTz);
    instant.map_err(|misfit| format!("{}{misfit}", cast_failure(&args.value(1), &DataType::TimestampTz)))
}

fn convert_zone(arguments: &[Expr]) -> Outcome<Kernel> {
    let from = Setting::new(arguments, 1, time_zone)?;
    let to = Setting::new(arguments, 2, time_zone)?;
    Ok(kernel(move |call| {
        let mut last_from = None;
        let mut last_to = None;
        call.primitives(|args| {
            let instant = to_instant(args.int(0), from.get(args, &mut last_from)?, Repeated::First)?;
            Ok(Some(to_local(instant, to.get(args, &mut last_to)?)))
        })
    }))
}
