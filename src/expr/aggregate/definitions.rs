//! The built-in aggregates' entries in the registry.

use std::cmp::Ordering;

use super::bits::Bits;
use super::documents::Gathered;
use super::extreme::{Best, LiveBest};
use super::intervals::IntervalSum;
use super::moments::{Deviations, Paired, Spread};
use super::ordered::{Output, Selection};
use super::quantile::{
    Interpolation, Quantile, between_decimals, between_doubles, between_integers, between_intervals,
};
use super::recipe::{Class, Order, Recipe};
use super::sum::{Count, DecimalTotal, IntTotal, Sum};
use super::tally::{Histogram, Mode};
use super::{AggregateCall, Fold, Strategy};
use crate::error::Result;
use crate::expr::json_layout::Layout;
use crate::expr::registry::{Body, Definition, aggregate, delegates};
use crate::expr::{Expr, Function, Functions};
use crate::operators::ExactSum;
use crate::runtime::Diff;
use crate::value::{DataType, Decimal, SortOrder, Value};

pub(in crate::expr) fn totals() -> Vec<Definition> {
    let integers = |averages| Recipe::invertible(move |_| Sum::<IntTotal>::new(averages, 0));
    let doubles = |averages| Recipe::invertible(move |_| Sum::<ExactSum>::new(averages, 0));
    let decimals = |averages| {
        Recipe::invertible(move |call| Sum::<DecimalTotal>::new(averages, call.arguments[0].data_type.scale()))
    };
    let widest = |x: &[Expr]| DataType::Decimal { precision: Decimal::MAX_PRECISION, scale: x[0].data_type.scale() };
    let bits = |of_booleans, is_set: fn(Diff, Diff) -> bool| Recipe::invertible(move |_| Bits { of_booleans, is_set });
    let count_distinct =
        delegates(|values, functions| Ok(AggregateCall { distinct: true, ..functions.aggregate("COUNT", values)? }));
    let count_if = delegates(|mut condition, functions| {
        condition.push(Expr::boolean(false));
        functions.aggregate("COUNT", vec![functions.call("NULLIF", condition)?])
    });
    vec![
        aggregate("COUNT", "The rows in which no argument is NULL. `COUNT(*)` and `COUNT()` count all rows.")
            .with("(value ANY?...) -> BIGINT", Recipe::invertible(|call| Count { inputs: call.arguments.len() })),
        aggregate("COUNT_DISTINCT APPROX_COUNT_DISTINCT", "The same as `COUNT(DISTINCT …)`, and so exact.")
            .with("(value ANY) -> BIGINT", count_distinct),
        aggregate("COUNT_IF COUNTIF", "`COUNT` of the rows in which the condition is true.")
            .with("(condition BOOLEAN) -> BIGINT", count_if),
        aggregate("SUM", "The exact sum. A sum of doubles is rounded once, at the end.")
            .with("(x BIGINT) -> BIGINT", integers(false))
            .with("(x DECIMAL) -> DECIMAL", Body::from(decimals(false)).returning(widest))
            .with("(x DOUBLE) -> DOUBLE", doubles(false))
            .with("(length INTERVAL) -> INTERVAL", Recipe::invertible(|_| IntervalSum { averages: false })),
        aggregate("AVG MEAN", "The mean.")
            .with("(x BIGINT) -> DOUBLE", integers(true))
            .with("(x DECIMAL) -> DOUBLE", decimals(true))
            .with("(x DOUBLE) -> DOUBLE", doubles(true))
            .with("(length INTERVAL) -> INTERVAL", Recipe::invertible(|_| IntervalSum { averages: true })),
        aggregate("MIN", "The least value.").with("(value T) -> T", extreme(Ordering::Less)),
        aggregate("MAX", "The greatest value.").with("(value T) -> T", extreme(Ordering::Greater)),
        aggregate("BOOL_AND EVERY", "Whether all values are true.")
            .with("(value BOOLEAN) -> BOOLEAN", bits(true, |ones, all| ones == all)),
        aggregate("BOOL_OR", "Whether any value is true.")
            .with("(value BOOLEAN) -> BOOLEAN", bits(true, |ones, _| ones > 0)),
        aggregate("BIT_AND", "The bits that all values have.")
            .with("(x BIGINT) -> BIGINT", bits(false, |ones, all| ones == all)),
        aggregate("BIT_OR", "The bits that any value has.")
            .with("(x BIGINT) -> BIGINT", bits(false, |ones, _| ones > 0)),
        aggregate("BIT_XOR", "The bits that an odd number of values have.")
            .with("(x BIGINT) -> BIGINT", bits(false, |ones, _| ones % 2 != 0)),
    ]
}

fn extreme(wins: Ordering) -> Recipe {
    let order = SortOrder { descending: wins == Ordering::Less, nulls_first: true };
    Recipe::new(Class::Extreme(order), move |call| match call.strategy {
        Strategy::Multiset => LiveBest { order }.accumulators(),
        _ => Best { wins }.accumulators(),
    })
}

pub(in crate::expr) fn statistics() -> Vec<Definition> {
    let spread = |names, description, statistic: fn(f64, f64) -> Option<f64>| {
        aggregate(names, description).with("(x DOUBLE) -> DOUBLE", Recipe::invertible(move |_| Spread(statistic)))
    };
    let paired = |names, description, statistic: fn(Deviations) -> Option<f64>| {
        aggregate(names, description)
            .with("(y DOUBLE, x DOUBLE) -> DOUBLE", Recipe::invertible(move |_| Paired(statistic)))
    };
    vec![
        spread("VAR_SAMP VARIANCE", "The sample variance. NULL for fewer than two values.", of_sample),
        spread("VAR_POP", "The population variance.", of_population),
        spread("STDDEV_SAMP STDDEV", "The sample standard deviation. NULL for fewer than two values.", |count, xx| {
            of_sample(count, xx).map(f64::sqrt)
        }),
        spread("STDDEV_SAMPLE", "The sample standard deviation, but 0 for fewer than two values.", |count, xx| {
            Some(of_sample(count, xx).map_or(0.0, f64::sqrt))
        }),
        spread("STDDEV_POP", "The population standard deviation.", |count, xx| of_population(count, xx).map(f64::sqrt)),
        paired("COVAR_SAMP", "The sample covariance.", |pairs| of_sample(pairs.count, pairs.xy)),
        paired("COVAR_POP", "The population covariance.", |pairs| of_population(pairs.count, pairs.xy)),
        paired("CORR", "Pearson's correlation. NULL for no pairs, and NaN if either side is constant.", |pairs| {
            (pairs.count > 0.0).then(|| correlation(pairs))
        }),
        paired("CORRELATION", "Pearson's correlation, but NaN for no pairs too.", |pairs| Some(correlation(pairs))),
        paired("REGR_SLOPE", "The slope of the least-squares line.", |pairs| {
            (pairs.count > 0.0).then(|| pairs.xy / pairs.xx)
        }),
        paired("REGR_INTERCEPT", "Where the least-squares line meets x = 0.", |pairs| {
            (pairs.xx > 0.0).then(|| pairs.mean_y - pairs.xy / pairs.xx * pairs.mean_x)
        }),
        aggregate(
            "MEDIAN",
            "The middle value. For an even count, the mean of the middle two numbers, or else the lower value. \
             A decimal keeps its scale.",
        )
        .with("(x BIGINT) -> DOUBLE", quantile(Some(between_integers)))
        .with("(x DECIMAL) -> DECIMAL", of_first_type(quantile(Some(between_decimals))))
        .with("(x DOUBLE) -> DOUBLE", quantile(Some(between_doubles)))
        .with("(length INTERVAL) -> INTERVAL", quantile(Some(between_intervals)))
        .with("(value ANY) -> ANY", of_first_type(quantile(None))),
        aggregate(
            "PERCENTILE_CONT QUANTILE_CONT",
            "The number at a fraction of the way through the values, interpolated.",
        )
        .with("(x BIGINT, fraction DOUBLE) -> DOUBLE", quantile(Some(between_integers)))
        .with("(x DECIMAL, fraction DOUBLE) -> DECIMAL", of_first_type(quantile(Some(between_decimals))))
        .with("(x DOUBLE, fraction DOUBLE) -> DOUBLE", quantile(Some(between_doubles)))
        .with("(length INTERVAL, fraction DOUBLE) -> INTERVAL", quantile(Some(between_intervals))),
        aggregate(
            "PERCENTILE_DISC QUANTILE_DISC QUANTILE",
            "The first value with at least that fraction at or before it.",
        )
        .with("(value T, fraction DOUBLE) -> T", quantile(None)),
        aggregate("MODE", "The commonest value, and the least of them in a tie.")
            .with("(value T) -> T", Recipe::holistic(|_| Mode)),
        aggregate("HISTOGRAM", "How often each value occurs.").with(
            "(value T) -> MAP<T, BIGINT>",
            Recipe::holistic(|call| Histogram(call.arguments[0].data_type.clone())),
        ),
    ]
}

fn of_sample(count: f64, deviations: f64) -> Option<f64> {
    (count > 1.0).then(|| deviations / (count - 1.0))
}

fn of_population(count: f64, deviations: f64) -> Option<f64> {
    (count > 0.0).then(|| deviations / count)
}

fn correlation(Deviations { xx, yy, xy, .. }: Deviations) -> f64 {
    // One root is the more exact, where the product fits a double.
    let scale = if (xx * yy).is_normal() { (xx * yy).sqrt() } else { xx.sqrt() * yy.sqrt() };
    (xy / scale).clamp(-1.0, 1.0)
}

fn of_first_type(recipe: Recipe) -> Body {
    Body::from(recipe).returning(|arguments| arguments[0].data_type.clone())
}

fn quantile(interpolation: Option<Interpolation>) -> Recipe {
    let fold = move |call: &AggregateCall| Quantile {
        // `MEDIAN` has no such argument.
        fraction: call.constant(1, Value::as_f64).unwrap_or(0.5),
        descending: call.order.first().is_some_and(|(_, order)| order.descending),
        interpolation,
    };
    Recipe::holistic(fold).constants_from(1)
}

pub(in crate::expr) fn collections() -> Vec<Definition> {
    let by_offset = |definition: Definition, descending| {
        let several = if descending { Output::ReversedArray } else { Output::Array };
        definition
            .with("(value T, ignore_nulls BOOLEAN?) -> T", in_event_order(descending, Output::Value))
            .with("(value T, count BIGINT, ignore_nulls BOOLEAN?) -> ARRAY<T>", in_event_order(descending, several))
    };
    let by_key = |definition: Definition, descending| {
        definition
            .with("(value T, key K) -> T", ranked_by(descending, Output::Value))
            .with("(value T, key K, count BIGINT) -> ARRAY<T>", ranked_by(descending, Output::ArrayOrNull))
    };
    let one = |descending, required| {
        selects(Class::Selective, move |call| Selection { descending, required, ..Selection::new(call, Output::Value) })
            .in_order(Order::Followed)
    };
    let all = |class, output: Output, distinct: bool| {
        let select = move |call: &AggregateCall| Selection {
            distinct: distinct || call.distinct,
            required: 0,
            ..Selection::new(call, output.clone())
        };
        selects(class, select).in_order(Order::Followed)
    };
    let joined = selects(Class::Holistic, |call| {
        Selection::new(call, Output::Joined(call.constant(1, Value::as_str).unwrap_or(",").to_owned()))
    });
    let joined_as_text = delegates(|mut arguments, functions| {
        arguments[0] = functions.dialect().cast(arguments[0].clone(), &DataType::Varchar)?;
        functions.aggregate("STRING_AGG", arguments)
    });
    let gathered = |layout| {
        Recipe::new(Class::Holistic, move |call| Gathered::new(call, layout).accumulators()).in_order(Order::Followed)
    };
    vec![
        by_offset(
            aggregate(
                "LATEST_BY_OFFSET",
                "The value of a stream's last event, or of its last few, oldest first. NULLs are skipped by default.",
            ),
            true,
        ),
        by_offset(
            aggregate(
                "EARLIEST_BY_OFFSET",
                "The value of a stream's first event, or of its first few. NULLs are skipped by default.",
            ),
            false,
        ),
        by_key(
            aggregate(
                "ARG_MAX MAX_BY ARGMAX",
                "The value with the greatest key, or the few with the greatest. The greatest value wins a tie.",
            ),
            true,
        ),
        by_key(
            aggregate(
                "ARG_MIN MIN_BY ARGMIN",
                "The value with the least key, or the few with the least. The least value wins a tie.",
            ),
            false,
        ),
        aggregate("FIRST", "The first value in order, even if it is NULL.").with("(value T) -> T", one(false, 0)),
        aggregate("LAST", "The last value in order, even if it is NULL.").with("(value T) -> T", one(true, 0)),
        aggregate("ANY_VALUE", "The first value in order that is not NULL.").with("(value T) -> T", one(false, 1)),
        aggregate(
            "TOPK",
            "The greatest few values, greatest first. With other columns, structs of `sort_col`, \
             `col0`, `col1` and so on.",
        )
        .with("(value T, count BIGINT) -> ARRAY<T>", top(false))
        .with("(value ANY, other ANY..., count BIGINT) -> ARRAY<ANY>", delegates(top_rows)),
        aggregate("TOPKDISTINCT", "The greatest few different values, greatest first.")
            .with("(value T, count BIGINT) -> ARRAY<T>", top(true)),
        aggregate("COLLECT_LIST", "All values in order, NULLs too.")
            .with("(value T) -> ARRAY<T>", all(Class::Holistic, Output::Array, false)),
        aggregate("COLLECT_SET", "The first occurrence of each value in order, NULL too.")
            .with("(value T) -> ARRAY<T>", all(Class::Selective, Output::Array, true)),
        aggregate("ARRAY_AGG LIST", "`COLLECT_LIST`, but NULL for no rows.")
            .with("(value T) -> ARRAY<T>", all(Class::Holistic, Output::ArrayOrNull, false)),
        aggregate("STRING_AGG LISTAGG GROUP_CONCAT", "The values in order, with commas or the separator between them.")
            .with("(text VARCHAR, separator VARCHAR?) -> VARCHAR", joined.in_order(Order::Followed).constants_from(1))
            .with("(value ANY, separator VARCHAR?) -> VARCHAR", joined_as_text),
        aggregate("JSON_GROUP_ARRAY", "All values in order, as JSON.")
            .with("(value ANY) -> JSON", gathered(Layout::COMPACT)),
        aggregate("JSON_AGG", "The same, with PostgreSQL's spaces.")
            .with("(value ANY) -> JSON", gathered(Layout::SPACED)),
        aggregate("JSONB_AGG", "The same, in normal form.").with("(value ANY) -> JSONB", gathered(Layout::COMPACT)),
        aggregate("JSON_GROUP_OBJECT", "An object of all names and values in order.")
            .with("(name ANY, value ANY) -> JSON", gathered(Layout::COMPACT)),
        aggregate("JSON_OBJECT_AGG", "The same, with PostgreSQL's spaces.")
            .with("(name ANY, value ANY) -> JSON", gathered(Layout::WIDE)),
        aggregate("JSONB_OBJECT_AGG", "The same, in normal form.")
            .with("(name ANY, value ANY) -> JSONB", gathered(Layout::COMPACT)),
    ]
}

fn selects(class: Class, select: impl Fn(&AggregateCall) -> Selection + Send + Sync + 'static) -> Recipe {
    Recipe::new(class, move |call| select(call).accumulators(call.strategy))
}

/// How many values a call asks for, in an argument from number `from` on.
fn limit(call: &AggregateCall, from: usize) -> usize {
    call.constant(from, Value::as_i64).map_or(1, |count| count as usize)
}

fn in_event_order(descending: bool, output: Output) -> Recipe {
    let select = move |call: &AggregateCall| Selection {
        limit: limit(call, 1),
        descending,
        // This is `ignore_nulls`.
        required: usize::from(call.constant(1, Value::as_bool).unwrap_or(true)),
        ..Selection::new(call, output.clone())
    };
    selects(Class::Selective, select).in_order(Order::Needed).constants_from(1)
}

fn ranked_by(descending: bool, output: Output) -> Recipe {
    let select = move |call: &AggregateCall| Selection {
        limit: limit(call, 2),
        descending,
        // Neither the key nor the value may be NULL.
        required: 2,
        ..Selection::new(call, output.clone())
    };
    selects(Class::Selective, select).constants_from(2)
}

fn top(distinct: bool) -> Recipe {
    let select = move |call: &AggregateCall| Selection {
        limit: limit(call, 1),
        descending: true,
        distinct: distinct || call.distinct,
        ..Selection::new(call, Output::Array)
    };
    selects(Class::Selective, select).constants_from(1)
}

/// `TOPK` with other columns is `TOPK` of structs, which sort by their first field.
fn top_rows(mut arguments: Vec<Expr>, functions: &Functions) -> Result<AggregateCall> {
    let count = arguments.split_off(arguments.len() - 1);
    let is_missing = Expr::operator(Function::IsNull, vec![arguments[0].clone()])?;
    let names = std::iter::once("sort_col".to_owned()).chain((0..).map(|at| format!("col{at}")));
    let row = Expr::make_struct(names.zip(arguments).collect())?;
    let row = Expr::operator(Function::Case, vec![is_missing, Expr::null(), row])?;
    functions.aggregate("TOPK", [vec![row], count].concat())
}
