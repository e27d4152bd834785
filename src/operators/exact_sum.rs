//! Sums of doubles that lose no bit.

use num_bigint::BigInt;
use num_traits::ToPrimitive;
use serde::{Deserialize, Serialize};

use crate::operators::add_copies;
use crate::runtime::Diff;
use crate::value::{DataType, RowReader, RowWriter, Value};

/// The exponent of a double's least bit.
const LEAST_EXPONENT: i32 = -1074;

/// The layout of a double: a sign, a biased exponent, and a fraction.
const FRACTION_BITS: u32 = 52;
const FRACTION_MASK: u64 = (1 << FRACTION_BITS) - 1;
const EXPONENT_MASK: u64 = 0x7ff;
const EXPONENT_BIAS: i32 = 1023;

/// How many leading bits of a big sum are rounded to a double. They fit an `i128`, and are far more than a double's 53.
const ROUNDED_BITS: u64 = 120;

/// A sum of doubles with no rounding until it is read, so that it depends on no order and can be retracted from.
///
/// Values of like magnitude add up in 128 bits. What does not fit there spills into a big integer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ExactSum {
    /// Times two to the `exponent`.
    units: i128,
    exponent: i32,
    rest: Option<Box<Rest>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Rest {
    /// Times two to the `LEAST_EXPONENT`.
    #[serde(with = "signed_bytes")]
    units: BigInt,
    nans: Diff,
    infinities: Diff,
    negative_infinities: Diff,
}

impl ExactSum {
    #[inline]
    pub(crate) fn add(&mut self, x: f64, copies: Diff) {
        if !x.is_finite() {
            let rest = self.rest.get_or_insert_default();
            let count = match x {
                f64::INFINITY => &mut rest.infinities,
                f64::NEG_INFINITY => &mut rest.negative_infinities,
                _ => &mut rest.nans,
            };
            *count = add_copies(*count, copies);
            return;
        }

        let biased_exponent = ((x.to_bits() >> FRACTION_BITS) & EXPONENT_MASK) as i32;
        let fraction = x.to_bits() & FRACTION_MASK;
        // A subnormal number has no implied leading one, and the exponent of the least normal number.
        let mantissa = if biased_exponent == 0 { fraction } else { fraction | (1 << FRACTION_BITS) };
        if mantissa == 0 {
            return;
        }
        // Without its trailing zeros, a value leaves more room for others in the 128 bits.
        let zeros = mantissa.trailing_zeros();
        let exponent = LEAST_EXPONENT + biased_exponent.max(1) - 1 + zeros as i32;
        let sign = if x < 0.0 { -1 } else { 1 };
        let units = (mantissa >> zeros) as i64 * sign;
        self.add_units(i128::from(units) * i128::from(copies), exponent);
    }

    #[inline]
    fn add_units(&mut self, units: i128, exponent: i32) {
        let exponent_of_sum = if self.units == 0 { exponent } else { exponent.min(self.exponent) };
        // With two bits to spare in each, the addition cannot overflow.
        let aligned = |units: i128, exponent: i32| {
            let shift = exponent.abs_diff(exponent_of_sum);
            let fits = units == 0 || shift + 2 <= units.unsigned_abs().leading_zeros();
            if fits { Some(units.wrapping_shl(shift)) } else { None }
        };
        if let (Some(old), Some(new)) = (aligned(self.units, self.exponent), aligned(units, exponent)) {
            self.units = old + new;
            self.exponent = exponent_of_sum;
        } else {
            let spilled = self.widened();
            self.rest.get_or_insert_default().units += spilled;
            self.units = units;
            self.exponent = exponent;
        }
    }

    /// The 128 bits, in the units of the big integer.
    fn widened(&self) -> BigInt {
        BigInt::from(self.units) << (self.exponent - LEAST_EXPONENT)
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        if other.units != 0 {
            self.add_units(other.units, other.exponent);
        }
        if let Some(more) = &other.rest {
            let rest = self.rest.get_or_insert_default();
            rest.units += &more.units;
            rest.nans += more.nans;
            rest.infinities += more.infinities;
            rest.negative_infinities += more.negative_infinities;
        }
    }

    /// The true sum, rounded once.
    pub(crate) fn value(&self) -> f64 {
        let Some(rest) = &self.rest else { return scaled(self.units, self.exponent) };
        if rest.nans != 0 || (rest.infinities != 0 && rest.negative_infinities != 0) {
            return f64::NAN;
        }
        if rest.infinities != 0 {
            return f64::INFINITY;
        }
        if rest.negative_infinities != 0 {
            return f64::NEG_INFINITY;
        }

        let total = &rest.units + self.widened();
        let dropped = total.bits().saturating_sub(ROUNDED_BITS);
        // A sticky last bit stands for those dropped, so that the one rounding goes the right way.
        let inexact = total.trailing_zeros().is_some_and(|zeros| zeros < dropped);
        let units = (total >> dropped).to_i128().unwrap_or_default() | i128::from(inexact);
        scaled(units, LEAST_EXPONENT + dropped as i32)
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let Some(rest) = &self.rest else { return 0 };
        let words = rest.units.bits().div_ceil(u64::BITS.into()) as usize;
        size_of::<Rest>() + words * size_of::<u64>()
    }

    pub(crate) fn write(&self, writer: &mut RowWriter) {
        writer.decimal(self.units);
        writer.int(self.exponent.into());
        let Some(rest) = &self.rest else { return writer.null() };
        writer.value(&Value::Bytes(rest.units.to_signed_bytes_be()));
        writer.int(rest.nans);
        writer.int(rest.infinities);
        writer.int(rest.negative_infinities);
    }

    pub(crate) fn read(reader: &mut RowReader<'_>) -> Self {
        let units = reader.decimal().unwrap_or_default();
        let exponent = reader.int().unwrap_or_default() as i32;
        let Value::Bytes(bytes) = reader.value(&DataType::Bytes) else { return Self { units, exponent, rest: None } };
        let rest = Rest {
            units: BigInt::from_signed_bytes_be(&bytes),
            nans: reader.int().unwrap_or_default(),
            infinities: reader.int().unwrap_or_default(),
            negative_infinities: reader.int().unwrap_or_default(),
        };
        Self { units, exponent, rest: Some(Box::new(rest)) }
    }
}

/// Only the conversion rounds: scaling is exact, since a sum that is subnormal has few enough bits.
fn scaled(units: i128, exponent: i32) -> f64 {
    if units == 0 {
        return 0.0;
    }
    let power_of_two = |exponent: i32| f64::from_bits(((exponent + EXPONENT_BIAS) as u64) << FRACTION_BITS);
    // In two halves, because the whole power may be outside the range of normal doubles.
    let half = exponent / 2;
    units as f64 * power_of_two(half) * power_of_two(exponent - half)
}

mod signed_bytes {
    use num_bigint::BigInt;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(units: &BigInt, serializer: S) -> Result<S::Ok, S::Error> {
        units.to_signed_bytes_be().serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BigInt, D::Error> {
        Ok(BigInt::from_signed_bytes_be(&Vec::deserialize(deserializer)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(updates: &[(f64, Diff)]) -> f64 {
        let mut sum = ExactSum::default();
        for &(x, copies) in updates {
            sum.add(x, copies);
        }
        let mut writer = RowWriter::default();
        sum.write(&mut writer);
        let mut merged = ExactSum::default();
        merged.merge(&ExactSum::read(&mut writer.finish().reader()));
        merged.value()
    }

    #[test]
    fn retraction_restores_the_sum() {
        for large in [1e20, 1e300, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN] {
            assert_eq!(sum(&[(large, 2), (1.0, 1), (5e-324, 1), (large, -2), (1.0, -1)]), 5e-324);
        }
        assert!(sum(&[(f64::INFINITY, 1), (f64::NEG_INFINITY, 1)]).is_nan());
    }

    #[test]
    fn rounds_once() {
        let half_step = f64::EPSILON / 2.0;
        assert_eq!(sum(&[(1.0, 1), (half_step, 1), (1e-300, 1)]), 1.0 + f64::EPSILON);
        assert_eq!(sum(&[(-1.0, 1), (-half_step, 1), (1e-300, 1)]), -1.0);
        let mut rng = fastrand::Rng::with_seed(1);
        // Clearing bits of the exponent makes subnormal numbers, and pairs of like magnitude, more common.
        let mut double = || f64::from_bits(rng.u64(..) & !((rng.u64(..) & EXPONENT_MASK) << FRACTION_BITS));
        for _ in 0..2000 {
            let (a, b) = (double(), double());
            if a.is_finite() && b.is_finite() {
                assert_eq!(sum(&[(a, 1), (b, 1)]), a + b, "{a:e} + {b:e}");
            }
        }
    }
}
