//! Signs, powers, logarithms, angles and bits.

use crate::expr::eval::Args;
use crate::expr::registry::{Body, Definition, columns, computes, expands, maps, rows, scalar};
use crate::expr::{Expr, Function, Outcome};
use crate::value::time::is_infinite;
use crate::value::{DataType, quoted_text};

const OF_INTEGERS: &str = "(a BIGINT, b BIGINT) -> BIGINT";
const EARTH_RADIUS_KM: f64 = 6371.0;
const EARTH_RADIUS_MILES: f64 = 3959.0;

pub(super) fn definitions() -> Vec<Definition> {
    let real = |names, description, f: fn(f64) -> f64| scalar(names, description).with("(x DOUBLE) -> DOUBLE", maps(f));
    let test =
        |names, description, f: fn(f64) -> bool| scalar(names, description).with("(x DOUBLE) -> BOOLEAN", maps(f));
    let bitwise = |symbol, description, f: fn(i64, i64) -> Option<i64>| {
        scalar(symbol, description).with(OF_INTEGERS, integers(f))
    };
    vec![
        scalar("ABS", "The number without its sign.")
            .with("(x INT) -> INT", absolute(i32::MIN.into()))
            .with("(x BIGINT) -> BIGINT", absolute(i64::MIN))
            .with("(x DECIMAL) -> DECIMAL", maps(i128::wrapping_abs).returning(|x| x[0].data_type.clone()))
            .with("(x DOUBLE) -> DOUBLE", maps(f64::abs)),
        scalar("SIGN", "-1, 0 or 1, as the number is below, at or above zero.")
            .with("(x DOUBLE) -> INT", maps(|x: f64| i64::from(x > 0.0) - i64::from(x < 0.0))),
        scalar("MOD", "The remainder of a division, with the dividend's sign. The same as `%`.").with(
            "(dividend ANY, divisor ANY) -> ANY",
            expands(|arguments, _| Expr::operator(Function::Remainder, arguments)),
        ),
        scalar("DIV", "The quotient without its fraction.")
            .with(OF_INTEGERS, expands(|arguments, _| Expr::operator(Function::Divide, arguments))),
        scalar("GCD", "The greatest common divisor.").with(OF_INTEGERS, integers(|a, b| gcd(a, b).try_into().ok())),
        scalar("LCM", "The least common multiple.").with(OF_INTEGERS, integers(lcm)),
        scalar("POWER POW", "The base raised to the exponent.")
            .with("(base DOUBLE, exponent DOUBLE) -> DOUBLE", pairs(f64::powf)),
        real("SQRT", "The square root. NaN below zero.", f64::sqrt),
        real("CBRT", "The cube root.", f64::cbrt),
        real("EXP", "e raised to x.", f64::exp),
        real("LN", "The natural logarithm. NaN below zero.", f64::ln),
        real("LOG", "The logarithm to a base, which is 10 if none is given.", f64::log10)
            .with("(base DOUBLE, x DOUBLE) -> DOUBLE", pairs(logarithm)),
        real("LOG10", "The logarithm to base 10.", f64::log10),
        real("LOG2", "The logarithm to base 2.", f64::log2),
        scalar("PI", "The number π.")
            .with("() -> DOUBLE", expands(|_, _| Ok(Expr::literal(std::f64::consts::PI, DataType::Double)))),
        real("SIN", "The sine of an angle in radians.", f64::sin),
        real("COS", "The cosine of an angle in radians.", f64::cos),
        real("TAN", "The tangent of an angle in radians.", f64::tan),
        real("COT", "The cotangent of an angle in radians.", |x| 1.0 / (x + 0.0).tan()),
        real("ASIN", "The inverse sine, in radians.", f64::asin),
        real("ACOS", "The inverse cosine, in radians.", f64::acos),
        real("ATAN", "The inverse tangent, in radians.", f64::atan),
        scalar("ATAN2", "The angle of the point (x, y), in radians.")
            .with("(y DOUBLE, x DOUBLE) -> DOUBLE", pairs(f64::atan2)),
        real("SINH", "The hyperbolic sine.", f64::sinh),
        real("COSH", "The hyperbolic cosine.", f64::cosh),
        real("TANH", "The hyperbolic tangent.", f64::tanh),
        real("DEGREES", "Radians as degrees.", f64::to_degrees),
        real("RADIANS", "Degrees as radians.", f64::to_radians),
        test("ISNAN", "Whether x is NaN.", f64::is_nan),
        test("ISINF", "Whether x is an infinity.", f64::is_infinite)
            .with("(time TIMESTAMP) -> BOOLEAN", maps(is_infinite)),
        test("ISFINITE", "Whether x is neither NaN nor an infinity.", f64::is_finite)
            .with("(time TIMESTAMP) -> BOOLEAN", maps(|time| !is_infinite(time))),
        scalar("GEO_DISTANCE", "The great-circle distance between two places, in `'km'` (the default) or `'miles'`.")
            .with(
                "(lat1 DOUBLE, lon1 DOUBLE, lat2 DOUBLE, lon2 DOUBLE, measure VARCHAR?) -> DOUBLE",
                rows(distance).seeing_nulls(),
            ),
        bitwise("&", "The bits that both have.", |a, b| Some(a & b)),
        bitwise("|", "The bits that either has.", |a, b| Some(a | b)),
        bitwise("XOR", "The bits that one has and the other does not.", |a, b| Some(a ^ b)),
        bitwise("<<", "The bits moved up.", shift_left),
        bitwise(">>", "The bits moved down.", shift_right),
        scalar("BIT_COUNT", "How many of the 64 bits are set.")
            .with("(x BIGINT) -> INT", computes(|args| i64::from(args.int(0).count_ones()))),
    ]
}

/// Adding zero drops the sign of `-0.0`, because SQL has one zero and these functions would tell the two apart.
fn pairs(f: fn(f64, f64) -> f64) -> Body {
    columns(move |call| call.zip(|a: f64, b| f(a + 0.0, b + 0.0))).never_failing()
}

fn integers(f: fn(i64, i64) -> Option<i64>) -> Body {
    let overflow = |args: Args| format!("overflow: the result for {} and {} is no BIGINT", args.int(0), args.int(1));
    columns(move |call| call.checked(f, overflow))
}

fn shift_left(bits: i64, places: i64) -> Option<i64> {
    let moved = bits.checked_shl(places.try_into().ok()?)?;
    let has_lost_bits = moved >> places != bits;
    if has_lost_bits { None } else { Some(moved) }
}

fn shift_right(bits: i64, places: i64) -> Option<i64> {
    if places < 0 { None } else { Some(bits >> places.min((i64::BITS - 1).into())) }
}

fn gcd(a: i64, b: i64) -> u64 {
    let mut dividend = a.unsigned_abs();
    let mut divisor = b.unsigned_abs();
    while divisor != 0 {
        let remainder = dividend % divisor;
        dividend = divisor;
        divisor = remainder;
    }
    dividend
}

fn lcm(a: i64, b: i64) -> Option<i64> {
    (a.unsigned_abs() / gcd(a, b).max(1)).checked_mul(b.unsigned_abs())?.try_into().ok()
}

/// The lowest value of an integer type has no opposite in it.
fn absolute(lowest: i64) -> Body {
    let overflow = |args: Args| format!("overflow: ABS({}) does not fit {}", args.int(0), args.result);
    columns(move |call| call.checked(|n: i64, _| if n > lowest { Some(n.abs()) } else { None }, overflow))
}

/// The usual bases have functions of their own, which are exact on their powers.
fn logarithm(base: f64, x: f64) -> f64 {
    match base {
        10.0 => x.log10(),
        2.0 => x.log2(),
        _ if base <= 0.0 || base == 1.0 => f64::NAN,
        _ => x.ln() / base.ln(),
    }
}

fn distance(args: Args) -> Outcome<Option<f64>> {
    if !(0..4).all(|at| args.has(at)) {
        return Ok(None);
    }
    let radius = match args.optional(4, Args::text).unwrap_or("km").to_lowercase().as_str() {
        "km" | "kilometer" | "kilometers" | "kilometre" | "kilometres" => EARTH_RADIUS_KM,
        "mi" | "mile" | "miles" => EARTH_RADIUS_MILES,
        other => return Err(format!("distances are in 'km' or 'miles', not {}", quoted_text(other))),
    };
    let [lat1, lon1, lat2, lon2] = [0, 1, 2, 3].map(|at| args.double(at));
    if lat1.abs().max(lat2.abs()) > 90.0 || lon1.abs().max(lon2.abs()) > 180.0 {
        return Err("latitudes run from -90 to 90, and longitudes from -180 to 180".to_owned());
    }
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let central = haversine(lat2 - lat1) + lat1.to_radians().cos() * lat2.to_radians().cos() * haversine(lon2 - lon1);
    Ok(Some(2.0 * radius * central.sqrt().clamp(0.0, 1.0).asin()))
}
