//! `CAST` on columns. The common casts have loops of their own.

use super::operand::Primitive;
use super::{Kernel, kernel};
use crate::value::time::{day_of, is_infinite, midnight_of, to_millis};
use crate::value::{DataType, Decimal, Dialect, Spelling, cast_failure, quoted};

/// Whether the cast leaves every stored value as it is.
pub(in crate::expr) fn changes_nothing(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Decimal { precision: from, scale }, DataType::Decimal { precision, .. }) => {
            *scale == to.scale() && from <= precision
        }
        (DataType::Array(from), DataType::Array(to)) => changes_nothing(from, to),
        _ => from == to || (from, to) == (&DataType::Int, &DataType::BigInt),
    }
}

pub(super) fn cast(dialect: Dialect, from: &DataType, to: &DataType) -> Kernel {
    use DataType::{BigInt, Boolean, Date, Double, Int, Time, Timestamp, TimestampTz, Varchar};
    let from_scale = from.scale();
    match (from, to) {
        (Int | BigInt, Double) => kernel(|call| call.map(|n: i64| n as f64)),
        (Boolean, Int | BigInt) => kernel(|call| call.map(|truth: bool| i64::from(truth))),
        (DataType::Decimal { .. }, Double) => kernel(move |call| call.map(|n| Decimal::new(n, from_scale).to_f64())),
        (BigInt, Int) => checked(narrow),
        (Double, BigInt) => checked(move |x| dialect.double_to_integer(x)),
        (Double, Int) => checked(move |x| narrow(dialect.double_to_integer(x)?)),
        (Int | BigInt, &DataType::Decimal { precision, scale }) => {
            let widen = rescaler(scale, precision);
            checked(move |n: i64| widen(n.into()))
        }
        (DataType::Decimal { .. }, &DataType::Decimal { precision, scale }) if scale >= from_scale => {
            checked(rescaler(scale - from_scale, precision))
        }
        (Date, Timestamp | TimestampTz) => kernel(|call| call.map(midnight_of)),
        (Timestamp | TimestampTz, Date) => kernel(|call| call.map(day_of)),
        (Timestamp | TimestampTz, Timestamp | TimestampTz) => kernel(|call| call.map(|time: i64| time)),
        (Timestamp | TimestampTz, BigInt) => {
            checked(|time| if is_infinite(time) { None } else { Some(to_millis(time)) })
        }
        (Int | BigInt, Varchar) => kernel(|call| {
            call.texts(|args, text| {
                text.push_str(itoa::Buffer::new().format(args.int(0)));
                Ok(Some(()))
            })
        }),
        (Varchar, Int | BigInt | Double | Date | Time | Timestamp | TimestampTz | DataType::Decimal { .. }) => {
            kernel(move |call| {
                let spelling = Spelling::of(dialect.notation());
                call.values(&mut |args| {
                    spelling.read(args.text(0), args.result).map_err(|_| cast_failure(&args.value(0), args.result))
                })
            })
        }
        _ => {
            let from = from.clone();
            kernel(move |call| call.values(&mut |args| dialect.cast_value(&args.value(0), &from, args.result)))
        }
    }
}

/// The same cast, with its failures forgotten. They leave NULLs.
pub(super) fn try_cast(dialect: Dialect, from: &DataType, to: &DataType) -> Kernel {
    let cast = cast(dialect, from, to);
    kernel(move |call| call.without_failures(|call| (cast.run)(call)))
}

/// Converts as a file's value would be, except that nothing may be rounded.
pub(super) fn fit() -> Kernel {
    kernel(|call| {
        let spelling = Spelling::of(Dialect::Standard.notation()).exact();
        call.values(&mut |args| {
            let fitted = spelling.fit(args.value(0).into_owned(), args.data_type(0), args.result);
            fitted.map_err(|misfit| format!("{} does not fit {}{misfit}", quoted(&args.value(0)), args.result))
        })
    })
}

#[inline]
fn narrow(n: i64) -> Option<i64> {
    i32::try_from(n).ok().map(i64::from)
}

/// Appends `zeros` to units that then have at most `precision` digits.
fn rescaler(zeros: u8, precision: u8) -> impl Fn(i128) -> Option<i128> {
    let factor = Decimal::power_of_ten(zeros);
    let limit = Decimal::power_of_ten(precision - zeros).unsigned_abs();
    move |units| if units.unsigned_abs() < limit { Some(units * factor) } else { None }
}

/// A kernel that fails where `convert` gives nothing.
fn checked<A: Primitive, O: Primitive>(convert: impl Fn(A) -> Option<O> + Send + Sync + 'static) -> Kernel {
    kernel(move |call| call.checked(|value, _| convert(value), |args| cast_failure(&args.value(0), args.result)))
}
