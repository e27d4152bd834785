//! The types of `+`, `-`, `*`, `/` and `%`.

use super::{Literals, common_type, type_error};
use crate::error::{Error, Result};
use crate::expr::numbers::{decimal_type, digits_of};
use crate::expr::{Expr, Function, Functions};
use crate::value::{DataType, Decimal, Dialect};

/// In ksqlDB, a quotient keeps at least this many digits after the point.
const MIN_QUOTIENT_SCALE: u8 = 6;

pub(super) fn arithmetic(dialect: Dialect, function: Function, left: Expr, right: Expr) -> Result<Expr> {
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
        (Add | Subtract, Date, Decimal { scale: 0, .. }) => {
            arithmetic(dialect, function, left, right.converted(&BigInt))
        }
        // Times such as ROWTIME are epoch milliseconds, and stay so.
        (Add | Subtract, BigInt, Interval) => {
            on_times(dialect, &function, left.converted(&Timestamp), right)?.cast(&BigInt)
        }
        (Add, Interval, BigInt | Date | Time | Timestamp | TimestampTz) | (Add, Time, Date) => {
            arithmetic(dialect, function, right, left)
        }
        (Function::Multiply, _, Interval) if left.data_type != Interval => arithmetic(dialect, function, right, left),
        _ if is_of_time(&left.data_type) || is_of_time(&right.data_type) => on_times(dialect, &function, left, right),
        _ => numeric(dialect, function, left, right),
    }
}

fn is_of_time(data_type: &DataType) -> bool {
    data_type.is_temporal() || *data_type == DataType::Interval
}

/// The registry has these under their symbols.
fn on_times(dialect: Dialect, function: &Function, mut left: Expr, mut right: Expr) -> Result<Expr> {
    let mismatch = mismatch(function, &left, &right);
    if left.data_type == DataType::Date && right.as_text().is_some() && *function == Function::Subtract {
        right = dialect.coerce(right, &DataType::Date)?;
        return arithmetic(dialect, Function::Subtract, left, right);
    }
    if left.as_text().is_some() && right.data_type == DataType::Interval {
        left = dialect.coerce(left.clone(), &DataType::Timestamp).unwrap_or(left);
    }
    let functions = Functions::default().in_dialect(dialect);
    let result = functions.call(function.symbol().unwrap_or_default(), vec![left, right]).map_err(|_| mismatch)?;
    // As a literal it can be compared with a column of dates, which then needs no cast.
    let is_constant = result.children().iter().all(|operand| operand.as_literal().is_some());
    Ok(if is_constant { result.fold_constants(&functions) } else { result })
}

fn mismatch(function: &Function, left: &Expr, right: &Expr) -> Error {
    let symbol = function.symbol().unwrap_or_default();
    type_error(format!("cannot compute {} {symbol} {}", left.data_type, right.data_type)).with_hint("add a CAST")
}

fn numeric(dialect: Dialect, function: Function, mut left: Expr, mut right: Expr) -> Result<Expr> {
    // Text beside a number is read as one, except under `+`, where it could as well mean joining.
    if function != Function::Add && left.data_type.is_numeric() != right.data_type.is_numeric() {
        left = dialect.adapt(left, &right.data_type, Literals::Text)?;
        right = dialect.adapt(right, &left.data_type, Literals::Text)?;
    }
    let common = match common_type(&left.data_type, &right.data_type) {
        Some(DataType::Null) => DataType::Int,
        Some(common) if common.is_numeric() => common,
        _ => return Err(mismatch(&function, &left, &right)),
    };
    if matches!(common, DataType::Decimal { .. }) {
        return decimal(dialect, function, left, right, &common);
    }
    Ok(Expr::call(function, vec![left.converted(&common), right.converted(&common)], common))
}

/// Products and quotients take operands at their own scales. The others take them at the result's.
fn decimal(dialect: Dialect, function: Function, left: Expr, right: Expr, common: &DataType) -> Result<Expr> {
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
        Function::Divide if dialect == Dialect::Standard => (own, DataType::Double),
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
