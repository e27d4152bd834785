//! Writing and reading dates and times in a pattern.

use jiff::tz::TimeZone;

use super::number_text;
use crate::expr::eval::{Args, kernel};
use crate::expr::registry::{Body, Definition, Setting, compiles, prepared, scalar};
use crate::expr::{Expr, Outcome};
use crate::value::time::{
    MICROS_PER_DAY, MICROS_PER_MILLI, Pattern, day_of, is_infinite, time_of_day, time_zone, to_millis,
};
use crate::value::{DataType, Interval, Value};

type Compile = fn(&str) -> Outcome<Pattern>;

pub(super) fn definitions() -> Vec<Definition> {
    let days = || reads(Pattern::java, |pattern, text, _| pattern.parse_local(text).map(day_of));
    let time = reads(Pattern::java, |pattern, text, _| pattern.parse_local(text).map(time_of_day));
    let date = || formats(|pattern| Pattern::java(pattern)?.only_of_date(), MICROS_PER_DAY);
    vec![
        scalar("FORMAT_TIMESTAMP DATE_FORMAT", "Writes a time in a Java pattern, in UTC or in the zone given.")
            .with("(time TIMESTAMP, pattern VARCHAR, zone VARCHAR?) -> VARCHAR", formats(Pattern::java, 1))
            .with(
                "(milliseconds BIGINT, pattern VARCHAR, zone VARCHAR?) -> VARCHAR",
                formats(Pattern::java, MICROS_PER_MILLI),
            ),
        scalar(
            "PARSE_TIMESTAMP",
            "Reads a time in a Java pattern. It is in UTC, unless the text or the call names a zone.",
        )
        .with(
            "(text VARCHAR, pattern VARCHAR, zone VARCHAR?) -> TIMESTAMP",
            reads(Pattern::java, Pattern::parse_timestamp),
        ),
        scalar("FORMAT_DATE", "Writes a date in a Java pattern.")
            .with("(date DATE, pattern VARCHAR) -> VARCHAR", date()),
        scalar("PARSE_DATE", "Reads a date in a Java pattern.").with("(text VARCHAR, pattern VARCHAR) -> DATE", days()),
        scalar("FORMAT_TIME", "Writes a time of day in a Java pattern.").with(
            "(time TIME, pattern VARCHAR) -> VARCHAR",
            formats(|pattern| Pattern::java(pattern)?.only_of_time(), 1),
        ),
        scalar("PARSE_TIME", "Reads a time of day in a Java pattern.")
            .with("(text VARCHAR, pattern VARCHAR) -> TIME", time),
        scalar("TIMESTAMPTOSTRING", "`FORMAT_TIMESTAMP` for milliseconds since 1970.")
            .with(
                "(milliseconds BIGINT, pattern VARCHAR, zone VARCHAR?) -> VARCHAR",
                formats(Pattern::java, MICROS_PER_MILLI),
            )
            .with("(time TIMESTAMP, pattern VARCHAR, zone VARCHAR?) -> VARCHAR", formats(Pattern::java, 1)),
        scalar("STRINGTOTIMESTAMP", "`PARSE_TIMESTAMP`, giving milliseconds since 1970.").with(
            "(text VARCHAR, pattern VARCHAR, zone VARCHAR?) -> BIGINT",
            reads(Pattern::java, |pattern, text, zone| pattern.parse_timestamp(text, zone).map(to_millis)),
        ),
        scalar("DATETOSTRING", "`FORMAT_DATE` for days since 1970.")
            .with("(days INT, pattern VARCHAR) -> VARCHAR", date()),
        scalar("STRINGTODATE", "`PARSE_DATE`, giving days since 1970.")
            .with("(text VARCHAR, pattern VARCHAR) -> INT", days()),
        scalar("STRFTIME", "Writes a time with `%` codes, such as `'%Y-%m-%d %H:%M'`.")
            .with("(time TIMESTAMP, pattern VARCHAR, zone VARCHAR?) -> VARCHAR", formats(Pattern::strftime, 1)),
        scalar("STRPTIME", "Reads a time with `%` codes.").with(
            "(text VARCHAR, pattern VARCHAR, zone VARCHAR?) -> TIMESTAMP",
            reads(Pattern::strftime, Pattern::parse_timestamp),
        ),
        scalar("TRY_STRPTIME", "The same, but NULL for text that does not fit.").with(
            "(text VARCHAR, pattern VARCHAR) -> TIMESTAMP",
            compiles(1, Pattern::strftime, |args, pattern| {
                Ok(pattern.parse_timestamp(args.text(0), &TimeZone::UTC).ok().map(Value::Timestamp))
            }),
        ),
        scalar(
            "TO_CHAR",
            "Writes a time or a number in one of PostgreSQL's patterns, such as `'Mon DD, YYYY'` or `'FM9,990.00'`.",
        )
        .with("(time TIMESTAMP, pattern VARCHAR) -> VARCHAR", compiles(1, Pattern::template, write_timestamp))
        .with(
            "(time TIME, pattern VARCHAR) -> VARCHAR",
            compiles(1, Pattern::template, |args, pattern| write_interval(Interval::of_micros(args.int(0)), pattern)),
        )
        .with(
            "(length INTERVAL, pattern VARCHAR) -> VARCHAR",
            compiles(1, Pattern::template, |args, pattern| write_interval(args.interval(0), pattern)),
        )
        .with("(x BIGINT, pattern VARCHAR) -> VARCHAR", number_text::body())
        .with("(x DECIMAL, pattern VARCHAR) -> VARCHAR", number_text::body())
        .with("(x DOUBLE, pattern VARCHAR) -> VARCHAR", number_text::body()),
    ]
}

fn write_timestamp(args: Args, pattern: &Pattern) -> Outcome<Option<String>> {
    let mut text = String::new();
    match args.data_type(0) {
        _ if is_infinite(args.int(0)) => return Ok(None),
        DataType::TimestampTz => pattern.write(args.int(0), &TimeZone::UTC, &mut text),
        _ => pattern.write_local(args.int(0), &mut text),
    }
    Ok(Some(text))
}

fn write_interval(interval: Interval, pattern: &Pattern) -> Outcome<String> {
    let mut text = String::new();
    pattern.write_interval(interval, &mut text).ok_or("the pattern shows a part of a date that this does not have")?;
    Ok(text)
}

/// The pattern and the zone, which follow the first argument.
fn settings(arguments: &[Expr], compile: Compile) -> Outcome<(Setting<Pattern>, Setting<TimeZone>)> {
    let pattern = Setting::new(arguments, 1, compile)?;
    let zone = Setting::new(arguments, 2, time_zone)?.or(arguments, TimeZone::UTC);
    Ok((pattern, zone))
}

/// Writes a first argument that counts units of so many microseconds.
fn formats(compile: Compile, unit: i64) -> Body {
    prepared(move |arguments| {
        let (pattern, zone) = settings(arguments, compile)?;
        Ok(kernel(move |call| {
            let mut last_pattern = None;
            let mut last_zone = None;
            call.texts(|args, text| {
                let pattern = pattern.get(args, &mut last_pattern)?;
                let zone = zone.get(args, &mut last_zone)?;
                pattern.write(args.int(0).saturating_mul(unit), zone, text);
                Ok(Some(()))
            })
        }))
    })
}

pub(super) fn reads(compile: Compile, read: fn(&Pattern, &str, &TimeZone) -> Outcome<i64>) -> Body {
    prepared(move |arguments| {
        let (pattern, zone) = settings(arguments, compile)?;
        Ok(kernel(move |call| {
            let mut last_pattern = None;
            let mut last_zone = None;
            call.primitives(|args| {
                read(pattern.get(args, &mut last_pattern)?, args.text(0), zone.get(args, &mut last_zone)?).map(Some)
            })
        }))
    })
}
