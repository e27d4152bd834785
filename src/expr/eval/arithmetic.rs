//! `+`, `-`, `*`, `/` and `%`, checked for overflow and division by zero.

use std::ops::RangeInclusive;

use super::operand::Primitive;
use super::{Args, Kernel, kernel};
use crate::expr::numbers::divide_units;
use crate::expr::{Expr, Function};
use crate::value::time::{DATES, is_infinite};
use crate::value::{DataType, Decimal};

pub(super) fn arithmetic(function: &Function, arguments: &[Expr], result: &DataType) -> Kernel {
    match *result {
        DataType::Double if matches!(arguments[0].data_type, DataType::Decimal { .. }) => {
            let scales = [&arguments[0], &arguments[1]].map(|operand| operand.data_type.scale());
            kernel(move |call| call.checked(|a, b| ratio([a, b], scales), |args| failure(&Function::Divide, args)))
        }
        DataType::Double => double(function),
        DataType::Decimal { precision, scale } => {
            // It matters only to a quotient. `Negate` has no second operand.
            let divisor = &arguments[arguments.len() - 1];
            let shift = (scale + divisor.data_type.scale()) - arguments[0].data_type.scale();
            decimal(function, Decimal::power_of_ten(precision) - 1, shift)
        }
        DataType::Int => integer(function, i32::MIN.into()..=i32::MAX.into()),
        DataType::Date => {
            let sign = if *function == Function::Add { 1 } else { -1 };
            let moved = move |date: i64, days: i64| {
                date.checked_add(days.checked_mul(sign)?).filter(|moved| DATES.contains(moved))
            };
            checked(function, move |date, days| if is_infinite(date) { Some(date) } else { moved(date, days) })
        }
        _ if arguments[0].data_type == DataType::Date => {
            checked(function, |a: i64, b| if is_infinite(a) || is_infinite(b) { None } else { a.checked_sub(b) })
        }
        _ => integer(function, i64::MIN..=i64::MAX),
    }
}

fn integer(function: &Function, range: RangeInclusive<i64>) -> Kernel {
    let range = range.into_inner();
    match function {
        Function::Add => within(function, range, i64::checked_add),
        Function::Subtract => within(function, range, i64::checked_sub),
        Function::Multiply => within(function, range, i64::checked_mul),
        Function::Divide => within(function, range, i64::checked_div),
        Function::Remainder => within(function, range, |a, b| (b != 0).then(|| a.wrapping_rem(b))),
        _ => within(function, range, |a: i64, _| a.checked_neg()),
    }
}

/// `shift` is the power of ten that brings a quotient to the result's scale.
fn decimal(function: &Function, limit: i128, shift: u8) -> Kernel {
    let range = (-limit, limit);
    match function {
        Function::Add => within(function, range, i128::checked_add),
        Function::Subtract => within(function, range, i128::checked_sub),
        Function::Multiply => within(function, range, multiply_units),
        Function::Divide => within(function, range, move |a, b| divide_units(a, b, shift)),
        Function::Remainder => within(function, range, i128::checked_rem),
        _ => within(function, range, |a: i128, _| a.checked_neg()),
    }
}

/// The quotient of two decimals, given as units and scales. Whole units are divided, which rounds only once.
#[inline]
fn ratio([dividend, divisor]: [i128; 2], [dividend_scale, divisor_scale]: [u8; 2]) -> Option<f64> {
    let scaled = |units: i128, zeros: u8| units as f64 * 10_f64.powi(zeros.into());
    let dividend = scaled(dividend, divisor_scale.saturating_sub(dividend_scale));
    (divisor != 0).then(|| dividend / scaled(divisor, dividend_scale.saturating_sub(divisor_scale)) + 0.0)
}

/// Factors nearly always fit 64 bits, and then need no check.
#[inline]
fn multiply_units(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

fn double(function: &Function) -> Kernel {
    match function {
        Function::Add => kernel(|call| call.zip(|a: f64, b| a + b)),
        Function::Subtract => kernel(|call| call.zip(|a: f64, b| a - b)),
        Function::Multiply => kernel(|call| call.zip(|a: f64, b| a * b)),
        Function::Divide => checked(function, |a: f64, b| (b != 0.0).then(|| a / b)),
        Function::Remainder => checked(function, |a: f64, b| (b != 0.0).then(|| a % b)),
        // Unlike `-a`, this never gives a negative zero.
        _ => kernel(|call| call.map(|a: f64| 0.0 - a)),
    }
}

fn within<T: Primitive + PartialOrd + Send + Sync + 'static>(
    function: &Function,
    (low, high): (T, T),
    operate: impl Fn(T, T) -> Option<T> + Send + Sync + 'static,
) -> Kernel {
    // `&` and not `&&`, which would put a branch in the loop.
    checked(function, move |a, b| operate(a, b).filter(|&value| (low <= value) & (value <= high)))
}

fn checked<T: Primitive>(function: &Function, operate: impl Fn(T, T) -> Option<T> + Send + Sync + 'static) -> Kernel {
    let function = function.clone();
    kernel(move |call| call.checked(&operate, |args| failure(&function, args)))
}

fn failure(function: &Function, args: Args) -> String {
    match function.symbol() {
        None => format!("overflow: -({}) does not fit {}", args.value(0), args.result),
        Some("/" | "%") if args.value(1).as_f64() == Some(0.0) => "division by zero".to_owned(),
        Some(symbol) => format!("overflow: {} {symbol} {} does not fit {}", args.value(0), args.value(1), args.result),
    }
}
