//! The types of `+`, `-`, `*`, `/` and `%`.

use super::{Literals, common_type, type_error};
use crate::error::Result;
use crate::expr::numbers::{decimal_type, digits_of};
use crate::expr::{Expr, Function};
use crate::value::{DataType, Decimal};

/// A quotient keeps at least this many digits after the point.
const MIN_QUOTIENT_SCALE: u8 = 6;

pub(super) fn arithmetic(function: Function, left: Expr, right: Expr) -> Result<Expr> {
    use DataType::*;
    use Function::{Add, Subtract};
    match (&function, &left.data_type, &right.data_type) {
        (Add, Varchar, Varchar | Null) | (Add, Null, Varchar) => {
            let texts = vec![left.converted(&Varchar), right.converted(&Varchar)];
            Ok(Expr::call(Function::Named("||".to_owned()), texts, Varchar))
        }
        (Add | Subtract, Date, Int | BigInt | Null) => Ok(Expr::call(function, vec![left, right], Date)),
        (Add, Int | BigInt, Date) => Ok(Expr::call(function, vec![right, left], Date)),
        (Subtract, Date, Date) => Ok(Expr::call(function, vec![left, right], BigInt)),
        (Subtract, Timestamp | Date, Timestamp | Date) => {
            Err(type_error("there is no type for the difference of two timestamps")
                .with_hint("DATE_DIFF('second', earlier, later) gives it as a number"))
        }
        _ => numeric(function, left, right),
    }
}

fn numeric(function: Function, mut left: Expr, mut right: Expr) -> Result<Expr> {
    // Text beside a number is read as one, except under `+`, where it could as well mean joining.
    if function != Function::Add && left.data_type.is_numeric() != right.data_type.is_numeric() {
        left = left.adapt(&right.data_type, Literals::Text)?;
        right = right.adapt(&left.data_type, Literals::Text)?;
    }
    let common = match common_type(&left.data_type, &right.data_type) {
        Some(DataType::Null) => DataType::Int,
        Some(common) if common.is_numeric() => common,
        _ => {
            let symbol = function.symbol().unwrap_or_default();
            let message = format!("cannot compute {} {symbol} {}", left.data_type, right.data_type);
            return Err(type_error(message).with_hint("add a CAST"));
        }
    };
    if matches!(common, DataType::Decimal { .. }) {
        return decimal(function, left, right, &common);
    }
    Ok(Expr::call(function, vec![left.converted(&common), right.converted(&common)], common))
}

/// Products and quotients take operands at their own scales. The others take them at the result's.
fn decimal(function: Function, left: Expr, right: Expr, common: &DataType) -> Result<Expr> {
    let digits = |expr: &Expr| digits_of(&expr.data_type).map_or((1, 0), |(all, scale)| (all - scale, scale));
    let (left_whole, left_scale) = digits(&left);
    let (right_whole, right_scale) = digits(&right);
    let own = [decimal_type(left_whole, left_scale), decimal_type(right_whole, right_scale)];
    let shared = [common.clone(), common.clone()];
    let quotient_scale = MIN_QUOTIENT_SCALE.max(left_scale + right_whole + right_scale + 1);
    let (operands, result) = match function {
        Function::Multiply if left_scale + right_scale > Decimal::MAX_PRECISION => {
            return Err(type_error("this product has more than 38 digits after the point")
                .with_hint("cast a factor to DOUBLE, or to a DECIMAL with a smaller scale"));
        }
        Function::Multiply => (own, decimal_type(left_whole + right_whole + 1, left_scale + right_scale)),
        // A double keeps more of such a quotient than a decimal with its scale cut short.
        Function::Divide if left_whole + right_scale + quotient_scale > Decimal::MAX_PRECISION => {
            ([DataType::Double, DataType::Double], DataType::Double)
        }
        Function::Divide => (own, decimal_type(left_whole + right_scale, quotient_scale)),
        Function::Remainder => (shared, decimal_type(left_whole.min(right_whole), common.scale())),
        _ => (shared, decimal_type(left_whole.max(right_whole) + 1, common.scale())),
    };
    Ok(Expr::call(function, vec![left.converted(&operands[0]), right.converted(&operands[1])], result))
}
