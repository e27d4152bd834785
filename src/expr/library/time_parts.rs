//! The year, the hour and the other parts of a time or an interval. An infinite time has none.

use crate::error::{Error, ErrorKind, Result};
use crate::expr::eval::Args;
use crate::expr::registry::{Body, Definition, columns, computes, expands, maps, scalar, variant};
use crate::expr::{Expr, Function, Functions};
use crate::value::time::{
    Day, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MILLI, MICROS_PER_MINUTE, MICROS_PER_SECOND, is_infinite,
    time_of_day,
};
use crate::value::{DAYS_PER_MONTH, DataType, Decimal, Interval, quoted_text};

pub(super) fn definitions() -> Vec<Definition> {
    let spelled = |name, description, pattern: &'static str| {
        let body = expands(move |mut arguments, functions| {
            arguments.push(Expr::text(pattern));
            functions.call("FORMAT_TIMESTAMP", arguments)
        });
        scalar(name, description).with("(time TIMESTAMP) -> VARCHAR", body)
    };
    let last_day = |time| Day::first_of_month(Day::of_timestamp(time).month_number() + 1).number() - 1;
    let mut definitions = parts();
    definitions.extend([
        scalar(
            "EPOCH",
            "The seconds since 1970 began, or since midnight, or in an interval whose years have 365¼ days.",
        )
        .with("(time TIMESTAMP) -> DOUBLE", maps(seconds))
        .with("(milliseconds BIGINT) -> DOUBLE", maps(|millis: i64| millis as f64 / 1e3))
        .with("(time TIME) -> DOUBLE", maps(seconds))
        .with("(length INTERVAL) -> DOUBLE", computes(|args| seconds_in(args.interval(0)))),
        scalar(
            "DATE_PART DATEPART",
            "The part that one of the functions above gives, by name. The same as `EXTRACT`. Seconds and milliseconds \
             have their fraction, and the epoch is a `DOUBLE`.",
        )
        .with("(unit VARCHAR, time ANY) -> DECIMAL", expands(exact_part)),
        spelled("DAYNAME", "The name of the day of the week.", "EEEE"),
        spelled("MONTHNAME", "The name of the month.", "MMMM"),
        scalar("LAST_DAY", "The last day of the month.").with("(time TIMESTAMP) -> DATE", of_finite(last_day)),
    ]);
    definitions
}

pub(super) fn variants() -> Vec<Definition> {
    let whole_part = expands(|mut arguments, functions| functions.call(&part_name(&arguments.remove(0))?, arguments));
    vec![variant("DATE_PART").with("(unit VARCHAR, time ANY) -> BIGINT", whole_part)]
}

fn parts() -> Vec<Definition> {
    let or_interval = |definition: Definition, part: fn(i64) -> i64| {
        definition.with("(length INTERVAL) -> BIGINT", computes(move |args| part(args.interval(0).months().into())))
    };
    vec![
        or_interval(
            of_date("MILLENNIUM", "The millennium. The third began in 2001.", |date| {
                (date.year() + 999).div_euclid(1000)
            }),
            |months| months / 12_000,
        ),
        or_interval(
            of_date("CENTURY", "The century. The 21st began in 2001.", |date| (date.year() + 99).div_euclid(100)),
            |months| months / 1200,
        ),
        or_interval(of_date("DECADE", "The year divided by ten.", |date| date.year() / 10), |months| months / 120),
        or_interval(of_date("YEAR", "The year.", Day::year), |months| months / 12),
        of_date("ISOYEAR", "The year that the ISO week belongs to.", |date| date.iso_week().0),
        or_interval(of_date("QUARTER", "The quarter, from 1 to 4.", Day::quarter), |months| months % 12 / 3 + 1),
        or_interval(of_date("MONTH", "The month, from 1 to 12.", Day::month), |months| months % 12),
        of_date("WEEK WEEKOFYEAR", "The ISO week, from 1 to 53.", |date| date.iso_week().1),
        of_date("DAY DAYOFMONTH", "The day of the month.", Day::of_month)
            .with("(length INTERVAL) -> BIGINT", computes(|args| i64::from(args.interval(0).days()))),
        of_date("DAYOFYEAR DOY", "The day of the year, from 1.", Day::of_year),
        of_date("DAYOFWEEK DOW WEEKDAY", "The day of the week, from 0 for Sunday.", Day::since_sunday),
        of_date("ISODOW", "The day of the week, from 1 for Monday.", Day::of_week),
        of_time("HOUR", "The hour, from 0 to 23.", |micros| micros / MICROS_PER_HOUR),
        of_time("MINUTE", "The minute of the hour.", |micros| micros / MICROS_PER_MINUTE % 60),
        of_time("SECOND", "The whole seconds of the minute.", |micros| micros / MICROS_PER_SECOND % 60),
        of_time("MILLISECOND", "The whole milliseconds of the minute.", |micros| {
            micros % MICROS_PER_MINUTE / MICROS_PER_MILLI
        }),
        of_time("MICROSECOND", "The microseconds of the minute.", |micros| micros % MICROS_PER_MINUTE),
    ]
}

/// An argument that is a timestamp, or a `BIGINT` of milliseconds such as `ROWTIME` or a window's bound.
#[inline]
pub(super) fn timestamp_of(args: Args, at: usize) -> i64 {
    if args.data_type(at).is_integer() { args.int(at).saturating_mul(MICROS_PER_MILLI) } else { args.int(at) }
}

fn of_finite(part: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Body {
    columns(move |call| {
        let unit = if call.args(0).data_type(0).is_integer() { MICROS_PER_MILLI } else { 1 };
        call.map_or_null(|count: i64| Some(count.saturating_mul(unit)).filter(|&time| !is_infinite(time)).map(&part))
    })
    .never_failing()
}

fn of_instant(names: &str, description: &str, part: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Definition {
    let body = of_finite(part);
    scalar(names, description)
        .with("(time TIMESTAMP) -> BIGINT", body.clone())
        .with("(milliseconds BIGINT) -> BIGINT", body)
}

fn of_date(names: &str, description: &str, part: impl Fn(Day) -> i64 + Send + Sync + 'static) -> Definition {
    of_instant(names, description, move |time| part(Day::of_timestamp(time)))
}

fn of_time(names: &str, description: &str, part: impl Fn(i64) -> i64 + Copy + Send + Sync + 'static) -> Definition {
    of_instant(names, description, move |time| part(time_of_day(time)))
        .with("(time TIME) -> BIGINT", maps(part))
        .with("(length INTERVAL) -> BIGINT", computes(move |args| part(args.interval(0).micros())))
}

fn seconds(micros: i64) -> f64 {
    if is_infinite(micros) { f64::INFINITY.copysign(micros as f64) } else { micros as f64 / MICROS_PER_SECOND as f64 }
}

fn seconds_in(interval: Interval) -> f64 {
    const MICROS_PER_YEAR: i64 = 365 * MICROS_PER_DAY + MICROS_PER_DAY / 4;
    let surplus_per_year = MICROS_PER_YEAR - 12 * DAYS_PER_MONTH * MICROS_PER_DAY;
    let micros = i128::from(interval.length()) + i128::from(interval.months() / 12) * i128::from(surplus_per_year);
    micros as f64 / MICROS_PER_SECOND as f64
}

/// The function that gives the part that `EXTRACT` asks for.
fn part_name(unit: &Expr) -> Result<String> {
    let invalid = |message: String| Error::new(ErrorKind::Invalid, message);
    let unit = unit.as_text().ok_or_else(|| invalid("the part of a time to extract must be a constant".to_owned()))?;
    let name = unit.to_uppercase();
    let name = name.strip_suffix('S').unwrap_or(&name);
    if name != "EPOCH" && !parts().iter().any(|part| part.is_called(name)) {
        return Err(invalid(format!("{} is not a part of a time, such as 'year' or 'dow'", quoted_text(unit))));
    }
    Ok(name.to_owned())
}

/// A decimal, so that dividing it keeps the fraction.
fn exact_part(mut arguments: Vec<Expr>, functions: &Functions) -> Result<Expr> {
    let name = part_name(&arguments.remove(0))?;
    let places = match name.as_str() {
        "EPOCH" => return functions.call("EPOCH", arguments),
        "SECOND" => 6,
        "MILLISECOND" => 3,
        _ => return functions.call(&name, arguments)?.cast_to_numeric(false),
    };
    let micros = functions.call("MICROSECOND", arguments)?;
    let in_unit = Expr::operator(Function::Multiply, vec![micros, Expr::decimal(Decimal::new(1, places))])?;
    in_unit.cast(&DataType::Decimal { precision: 8, scale: places })
}
