use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

/// An exact number: a count of units of 10<sup>-scale</sup>. `1.5` and `1.50` are equal.
///
/// ```
/// use millpond::Decimal;
///
/// assert_eq!(Decimal::new(150, 2).to_string(), "1.50");
/// assert_eq!(Decimal::new(150, 2), Decimal::new(15, 1));
/// ```
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
// Without the lower alignment, every `Value` would take 48 bytes instead of 32.
#[repr(Rust, packed(8))]
pub struct Decimal {
    units: i128,
    scale: u8,
}

impl Decimal {
    pub(crate) const MAX_PRECISION: u8 = 38;

    /// The number `units` × 10<sup>-scale</sup>.
    pub fn new(units: i128, scale: u8) -> Self {
        Self { units, scale }
    }

    pub(crate) fn from_integer(n: i64) -> Self {
        Self::new(n.into(), 0)
    }

    /// Ten to a power of at most 38.
    pub(crate) fn power_of_ten(exponent: u8) -> i128 {
        10_i128.pow(exponent.min(Self::MAX_PRECISION).into())
    }

    /// The number without its point.
    pub fn units(self) -> i128 {
        self.units
    }

    /// Digits after the point.
    pub fn scale(self) -> u8 {
        self.scale
    }

    /// Whether it has at most `precision` digits.
    pub(crate) fn fits(self, precision: u8) -> bool {
        10_u128.checked_pow(precision.into()).is_none_or(|limit| self.units.unsigned_abs() < limit)
    }

    /// The same number at another scale, with halves rounded away from zero. `None` if it overflows.
    pub(crate) fn rescale(self, scale: u8) -> Option<Self> {
        let factor = 10_i128.checked_pow(scale.abs_diff(self.scale).into());
        let units = match factor {
            _ if self.units == 0 => 0,
            _ if scale >= self.scale => self.units.checked_mul(factor?)?,
            Some(factor) => {
                let rounds_away = (self.units % factor).abs() >= factor / 2;
                self.units / factor + if rounds_away { self.units.signum() } else { 0 }
            }
            // More digits are dropped than any number has.
            None => 0,
        };
        Some(Self { units, scale })
    }

    /// The nearest value of a `DECIMAL` type. `None` if the number is too great for it.
    pub(crate) fn rounded_to(self, precision: u8, scale: u8) -> Option<Self> {
        self.rescale(scale).filter(|rounded| rounded.fits(precision))
    }

    /// The nearest double.
    pub(crate) fn to_f64(self) -> f64 {
        const MAX_EXACT_SCALE: u8 = 18;
        // Both operands are exact here, so the division rounds once.
        if self.units.unsigned_abs() < 1 << f64::MANTISSA_DIGITS && self.scale <= MAX_EXACT_SCALE {
            return self.units as i64 as f64 / 10_i64.pow(self.scale.into()) as f64;
        }
        // The parser of doubles rounds correctly, however many digits there are.
        format!("{}e-{}", self.units(), self.scale).parse().unwrap_or(f64::NAN)
    }

    /// The same number without trailing zeros.
    pub(crate) fn trimmed(mut self) -> Self {
        while self.scale > 0 && self.units % 10 == 0 {
            self = Self::new(self.units / 10, self.scale - 1);
        }
        self
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        match (self.rescale(scale), other.rescale(scale)) {
            (Some(left), Some(right)) => left.units().cmp(&right.units()),
            // The one that overflowed is the further from zero.
            (None, _) => self.units().cmp(&0),
            (_, None) => 0.cmp(&other.units()),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl Hash for Decimal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let trimmed = self.trimmed();
        (trimmed.units(), trimmed.scale()).hash(state);
    }
}
