//! Intervals, and the operators that have one or a time on either side.

use super::documents;
use super::time_values::{makes, no_result};
use crate::expr::eval::Args;
use crate::expr::registry::{Body, Definition, computes, expands, rows, scalar};
use crate::expr::{Expr, Function};
use crate::value::time::{MICROS_PER_DAY, Unit, is_infinite, midnight_of, time_of_day};
use crate::value::{DAYS_PER_MONTH, DataType, Interval, Json};

pub(super) fn definitions() -> Vec<Definition> {
    const REWRITE: &str = "(length INTERVAL) -> INTERVAL";
    const OF_TIMESTAMPS: &str = "(later TIMESTAMP, earlier TIMESTAMP) -> INTERVAL";
    let moves = |symbol, sign: i64| {
        scalar(symbol, "")
            .with(
                "(time TIMESTAMP, by INTERVAL) -> TIMESTAMP",
                makes(move |args| args.interval(1).times(sign)?.add_to(args.int(0))),
            )
            .with(
                "(time TIME, by INTERVAL) -> TIME",
                computes(move |args| time_of_day(args.int(0) + sign * time_of_day(args.interval(1).micros()))),
            )
            .with(
                "(a INTERVAL, b INTERVAL) -> INTERVAL",
                gives(move |args| args.interval(0).plus(args.interval(1).times(sign)?)),
            )
    };
    let at_time = |args: Args| {
        Some(midnight_of(args.int(0)))
            .map(|midnight| if is_infinite(midnight) { midnight } else { midnight + args.int(1) })
    };
    let since = expands(|mut arguments, functions| {
        arguments.insert(0, functions.call("CURRENT_DATE", Vec::new())?);
        functions.call("AGE", arguments)
    });
    let so_many = |name, description, unit: Unit| {
        let one = Expr::literal(Interval::of_one(unit), DataType::Interval);
        let body = expands(move |amount, _| Expr::operator(Function::Multiply, [vec![one.clone()], amount].concat()));
        scalar(name, description)
            .with("(amount BIGINT) -> INTERVAL", body.clone())
            .with("(amount DOUBLE) -> INTERVAL", body)
    };
    vec![
        moves("+", 1).with("(date DATE, time TIME) -> TIMESTAMP", makes(at_time)),
        moves("-", -1)
            .with(OF_TIMESTAMPS, gives(|args| Interval::between(args.int(1), args.int(0))))
            .with(
                "(later TIME, earlier TIME) -> INTERVAL",
                gives(|args| Some(Interval::of_micros(args.int(0) - args.int(1)))),
            )
            .with("(json JSONB, key VARCHAR) -> JSONB", rows(documents::without_key)),
        scalar("*", "")
            .with("(length INTERVAL, factor BIGINT) -> INTERVAL", gives(|args| args.interval(0).times(args.int(1))))
            .with(
                "(length INTERVAL, factor DOUBLE) -> INTERVAL",
                gives(|args| Interval::scaled(args.interval(0).parts(), |part| part * args.double(1))),
            ),
        scalar("/", "").with(
            "(length INTERVAL, divisor DOUBLE) -> INTERVAL",
            gives(|args| Interval::scaled(args.interval(0).parts(), |part| part / args.double(1))),
        ),
        scalar("AGE", "The years, months, days and time from one time to a later one, or to the start of today.")
            .with(OF_TIMESTAMPS, gives(|args| Interval::age(args.int(1), args.int(0))))
            .with("(earlier TIMESTAMP) -> INTERVAL", since),
        scalar("JUSTIFY_HOURS", "The same length, with each 24 hours as a day.")
            .with(REWRITE, gives(|args| justified(args.interval(0), [false, true]))),
        scalar("JUSTIFY_DAYS", "The same length, with each 30 days as a month.")
            .with(REWRITE, gives(|args| justified(args.interval(0), [true, false]))),
        scalar("JUSTIFY_INTERVAL", "Both of those.")
            .with(REWRITE, gives(|args| justified(args.interval(0), [true, true]))),
        so_many("TO_YEARS", "So many years.", Unit::YEAR),
        so_many("TO_MONTHS", "So many months.", Unit::MONTH),
        so_many("TO_DAYS", "So many days.", Unit::DAY),
        so_many("TO_HOURS", "So many hours.", Unit::HOUR),
        so_many("TO_MINUTES", "So many minutes.", Unit::MINUTE),
        so_many("TO_SECONDS", "So many seconds.", Unit::SECOND),
        scalar(
            "SORT_KEY",
            "What comparisons go by: an interval's microseconds, with 30 days to a month, or a document's rank.",
        )
        .with("(length INTERVAL) -> BIGINT", computes(|args| args.interval(0).length()))
        .with("(json JSONB) -> BYTES", rows(|args| Ok(Json::checked(args.text(0)).sort_key())).never_failing()),
    ]
}

/// A function that fails, naming its arguments, where `make` gives no interval.
fn gives(make: impl Fn(Args) -> Option<Interval> + Send + Sync + 'static) -> Body {
    rows(move |args| make(args).ok_or_else(|| no_result(args)))
}

/// Carries days into months, microseconds into days, or both. What is carried together ends with one sign.
fn justified(interval: Interval, [into_months, into_days]: [bool; 2]) -> Option<Interval> {
    let per_day = i128::from(MICROS_PER_DAY);
    let per_month = i128::from(DAYS_PER_MONTH);
    let [mut months, mut days, mut micros] = interval.parts();
    if into_months {
        days += std::mem::take(&mut months) * per_month;
    }
    if into_days {
        micros += days * per_day;
        days = micros / per_day;
        micros %= per_day;
    }
    if into_months {
        months = days / per_month;
        days %= per_month;
    }
    Interval::of_parts(months, days, micros)
}
