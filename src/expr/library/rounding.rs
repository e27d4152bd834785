//! Rounding in its four directions.

use crate::expr::eval::Args;
use crate::expr::numbers::{decimal_type, digits_of};
use crate::expr::registry::{Body, Definition, columns, expands, maps, scalar, variant};
use crate::expr::{Expr, Outcome};
use crate::value::{DataType, Decimal, Value, decimal_of_double, truncate_double};

#[derive(Clone, Copy)]
enum Direction {
    Down,
    Up,
    /// Halves go away from zero.
    Nearest,
    /// Halves go up.
    NearestOrUp,
    TowardZero,
}

pub(super) fn definitions() -> Vec<Definition> {
    // A whole number becomes a decimal, so that dividing the result keeps its fraction.
    let whole = |definition: Definition, direction, f: fn(f64) -> f64| {
        definition
            .with("(x BIGINT) -> DECIMAL", expands(|mut x, _| x.remove(0).cast_to_numeric(false)))
            .with("(x DECIMAL) -> DECIMAL", exact(direction).returning(no_scale).rounding())
            .with("(x DOUBLE) -> DOUBLE", maps(move |x| f(x) + 0.0))
    };
    let to_places = |names: &'static str, description, direction, f| {
        let as_decimal = expands(move |mut arguments, functions| {
            arguments[0] = arguments[0].clone().cast_to_numeric(false)?;
            functions.call(names.split(' ').next().unwrap_or(names), arguments)
        });
        whole(scalar(names, description), direction, f)
            .with("(x BIGINT, places BIGINT) -> DECIMAL", as_decimal)
            .with("(x DECIMAL, places BIGINT) -> DECIMAL", exact(direction).returning(given_scale).rounding())
            .with("(x DOUBLE, places BIGINT) -> DOUBLE", doubles(direction))
    };
    vec![
        whole(scalar("FLOOR", "The largest whole number that is not above x."), Direction::Down, f64::floor),
        whole(scalar("CEIL CEILING", "The smallest whole number that is not below x."), Direction::Up, f64::ceil),
        to_places(
            "ROUND",
            "Rounds to some places after the point, or before it if negative. Halves go away from zero.",
            Direction::Nearest,
            f64::round,
        ),
        to_places(
            "TRUNC TRUNCATE",
            "Cuts off the digits past some places after the point, or before it if negative.",
            Direction::TowardZero,
            f64::trunc,
        ),
    ]
}

/// In ksqlDB an integer stays one, a decimal keeps its scale, and a double that is rounded becomes a `BIGINT`.
pub(super) fn variants() -> Vec<Definition> {
    let bound = |name, direction| {
        variant(name)
            .with("(x INT) -> INT", unchanged())
            .with("(x BIGINT) -> BIGINT", unchanged())
            .with("(x DECIMAL) -> DECIMAL", exact(direction).returning(same_scale).rounding())
    };
    let to_places = |name, direction, f: fn(f64) -> f64| {
        variant(name)
            .with("(x BIGINT, places BIGINT?) -> BIGINT", integers(direction))
            .with("(x DECIMAL) -> DECIMAL", exact(direction).returning(no_scale).rounding())
            .with("(x DECIMAL, places BIGINT) -> DECIMAL", exact(direction).returning(same_scale).rounding())
            .with("(x DOUBLE) -> BIGINT", columns(move |call| call.checked(|x, _| truncate_double(f(x)), overflow)))
            .with("(x DOUBLE, places BIGINT) -> DOUBLE", doubles(direction))
    };
    let nearest = |x: f64| if x - x.floor() >= 0.5 { x.ceil() } else { x.floor() };
    vec![
        bound("FLOOR", Direction::Down),
        bound("CEIL", Direction::Up),
        to_places("ROUND", Direction::NearestOrUp, nearest),
        to_places("TRUNC", Direction::TowardZero, f64::trunc),
    ]
}

impl Direction {
    /// The units of `number` rounded to `places`, still at its own scale.
    fn round(self, number: Decimal, places: i64) -> Option<i128> {
        let units = number.units();
        let dropped = i64::from(number.scale()).saturating_sub(places);
        let step = match u8::try_from(dropped.max(0)) {
            Ok(dropped @ ..=Decimal::MAX_PRECISION) => Decimal::power_of_ten(dropped),
            _ => return Some(0),
        };
        let excess = units.rem_euclid(step);
        let goes_up = match self {
            Self::Down => false,
            Self::Up => excess > 0,
            Self::Nearest if units < 0 => excess > step - excess,
            Self::Nearest | Self::NearestOrUp => excess >= step - excess,
            Self::TowardZero => excess > 0 && units < 0,
        };
        units.checked_sub(excess)?.checked_add(if goes_up { step } else { 0 })
    }
}

fn unchanged() -> Body {
    expands(|mut arguments, _| Ok(arguments.remove(0)))
}

fn places(args: Args) -> i64 {
    args.optional(1, Args::int).unwrap_or(0)
}

fn overflow(args: Args) -> String {
    format!("overflow: {} does not fit {} when it is rounded", args.value(0), args.result)
}

fn or_overflow<T>(rounded: Option<T>, args: Args) -> Outcome<Option<T>> {
    rounded.map(Some).ok_or_else(|| overflow(args))
}

fn integers(direction: Direction) -> Body {
    columns(move |call| {
        call.primitives(|args| {
            let rounded = direction.round(Decimal::from_integer(args.int(0)), places(args));
            or_overflow(rounded.and_then(|units| i64::try_from(units).ok()), args)
        })
    })
}

fn exact(direction: Direction) -> Body {
    columns(move |call| {
        call.primitives(|args| {
            let number = args.decimal(0);
            let rounded = direction.round(number, places(args)).map(|units| Decimal::new(units, number.scale()));
            let rescaled = rounded.and_then(|rounded| rounded.rounded_to(Decimal::MAX_PRECISION, args.result.scale()));
            or_overflow(rescaled.map(Decimal::units), args)
        })
    })
}

/// Rounds the digits that people see, so that 2.675 is 2.68 although the double is a little below it.
fn doubles(direction: Direction) -> Body {
    let round = move |x: f64, places: i64| {
        if places >= Decimal::MAX_PRECISION.into() {
            return None;
        }
        let digits = decimal_of_double(x)?;
        Some(Decimal::new(direction.round(digits, places)?, digits.scale()).to_f64())
    };
    // A double that no decimal can hold stays as it is.
    let rounded = move |args: Args| round(args.double(0), args.int(1)).unwrap_or(args.double(0));
    columns(move |call| call.primitives(|args| Ok(Some(rounded(args))))).never_failing()
}

/// Rounding may carry into one more digit.
fn same_scale(arguments: &[Expr]) -> DataType {
    let (precision, scale) = digits_of(&arguments[0].data_type).unwrap_or_default();
    decimal_type(precision - scale + 1, scale)
}

fn no_scale(arguments: &[Expr]) -> DataType {
    let (precision, scale) = digits_of(&arguments[0].data_type).unwrap_or_default();
    decimal_type(precision - scale + 1, 0)
}

/// As many places as a constant asks for.
fn given_scale(arguments: &[Expr]) -> DataType {
    let Some(places) = arguments[1].as_literal().and_then(Value::as_i64) else { return same_scale(arguments) };
    let (precision, scale) = digits_of(&arguments[0].data_type).unwrap_or_default();
    let whole = precision - scale + 1;
    let most = scale.max(Decimal::MAX_PRECISION.saturating_sub(whole));
    decimal_type(whole, places.clamp(0, most.into()) as u8)
}
