//! Writing and reading dates and times in a pattern.

use jiff::tz::TimeZone;

use crate::expr::eval::kernel;
use crate::expr::registry::{Body, Definition, Setting, prepared, scalar};
use crate::expr::{Expr, Outcome};
use crate::value::time::{MILLIS_PER_DAY, Pattern, day_of, time_of_day, time_zone};

type Compile = fn(&str) -> Outcome<Pattern>;

pub(super) fn definitions() -> Vec<Definition> {
    let instant = || reads(Pattern::java, Pattern::parse_timestamp);
    let days = || reads(Pattern::java, |pattern, text, _| pattern.parse_local(text).map(day_of));
    let time = reads(Pattern::java, |pattern, text, _| pattern.parse_local(text).map(time_of_day));
    let date = || formats(|pattern| Pattern::java(pattern)?.only_of_date(), MILLIS_PER_DAY);
    vec![
        scalar("FORMAT_TIMESTAMP DATE_FORMAT", "Writes a time in a Java pattern, in UTC or in the zone given.")
            .with("(time TIMESTAMP, pattern VARCHAR, zone VARCHAR?) -> VARCHAR", formats(Pattern::java, 1))
            .with("(milliseconds BIGINT, pattern VARCHAR, zone VARCHAR?) -> VARCHAR", formats(Pattern::java, 1)),
        scalar(
            "PARSE_TIMESTAMP",
            "Reads a time in a Java pattern. It is in UTC, unless the text or the call names a zone.",
        )
        .with("(text VARCHAR, pattern VARCHAR, zone VARCHAR?) -> TIMESTAMP", instant()),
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
            .with("(milliseconds BIGINT, pattern VARCHAR, zone VARCHAR?) -> VARCHAR", formats(Pattern::java, 1))
            .with("(time TIMESTAMP, pattern VARCHAR, zone VARCHAR?) -> VARCHAR", formats(Pattern::java, 1)),
        scalar("STRINGTOTIMESTAMP", "`PARSE_TIMESTAMP`, giving milliseconds since 1970.")
            .with("(text VARCHAR, pattern VARCHAR, zone VARCHAR?) -> BIGINT", instant()),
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
    ]
}

/// The pattern and the zone, which follow the first argument.
fn settings(arguments: &[Expr], compile: Compile) -> Outcome<(Setting<Pattern>, Setting<TimeZone>)> {
    let pattern = Setting::new(arguments, 1, compile)?;
    let zone = Setting::new(arguments, 2, time_zone)?.or(arguments, TimeZone::UTC);
    Ok((pattern, zone))
}

/// Writes a first argument that counts units of so many milliseconds.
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

fn reads(compile: Compile, read: fn(&Pattern, &str, &TimeZone) -> Outcome<i64>) -> Body {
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
