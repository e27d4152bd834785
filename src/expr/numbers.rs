//! Exact decimal arithmetic, and the types of its results.

use num_bigint::BigInt;
use num_traits::ToPrimitive;

use crate::value::{DataType, Decimal};

/// `dividend` × 10<sup>shift</sup> ÷ `divisor`, with halves rounded away from zero.
pub(super) fn divide_units(dividend: i128, divisor: i128, shift: u8) -> Option<i128> {
    if divisor == 0 {
        return None;
    }
    let sign = dividend.signum() * divisor.signum();
    let dividend = dividend.unsigned_abs();
    let divisor = divisor.unsigned_abs();
    // Adding half the divisor rounds. Big integers serve only where 128 bits are too few.
    let narrow = 10_u128.checked_pow(shift.into()).and_then(|factor| dividend.checked_mul(factor));
    let quotient = match narrow.and_then(|shifted| shifted.checked_add(divisor / 2)) {
        Some(shifted) => i128::try_from(shifted / divisor).ok(),
        None => ((BigInt::from(dividend) * BigInt::from(10).pow(shift.into()) + divisor / 2) / divisor).to_i128(),
    };
    Some(quotient? * sign)
}

/// The precision and scale of an exact numeric type.
pub(super) fn digits_of(data_type: &DataType) -> Option<(u8, u8)> {
    match data_type {
        DataType::Int => Some((10, 0)),
        DataType::BigInt => Some((19, 0)),
        DataType::Decimal { precision, scale } => Some((*precision, *scale)),
        _ => None,
    }
}

/// The decimal type with these digits before and after the point, or as many before it as there is room for.
pub(super) fn decimal_type(whole: u8, scale: u8) -> DataType {
    DataType::Decimal { precision: (whole + scale).clamp(1, Decimal::MAX_PRECISION), scale }
}
