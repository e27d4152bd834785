//! Exact numbers from their digits. Nothing here goes through a double.

use crate::value::write::scalar::with_point;
use crate::value::{Decimal, Misfit};

/// A number as JSON and SQL spell it, such as `-1.50` or `15e-1`.
pub(in crate::value) struct Digits<'a> {
    is_negative: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: i64,
}

/// A number in units of some power of ten.
pub(super) struct Scaled {
    pub(super) units: i128,
    /// False if digits were rounded off.
    pub(super) is_exact: bool,
}

impl<'a> Digits<'a> {
    pub(in crate::value) fn parse(text: &'a str) -> Result<Self, Misfit> {
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().map_err(|_| Misfit::default())?),
            None => (text, 0),
        };
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let number = Self { is_negative: mantissa.starts_with('-'), whole, fraction, exponent: exponent.into() };
        if number.all().next().is_none() || !number.all().all(|digit| digit.is_ascii_digit()) {
            return Err(Misfit::default());
        }
        Ok(number)
    }

    fn all(&self) -> impl Iterator<Item = u8> {
        self.whole.bytes().chain(self.fraction.bytes())
    }

    /// The number in units of 10<sup>-scale</sup>, with halves rounded away from zero.
    pub(super) fn at_scale(&self, scale: u8) -> Result<Scaled, Misfit> {
        // How many digits are still to come before the point, once it has moved by the exponent and the scale.
        let mut wanted = self.whole.len() as i64 + self.exponent + i64::from(scale);
        let mut units: i128 = 0;
        let mut is_exact = true;
        for digit in self.all().map(|digit| i128::from(digit - b'0')) {
            let next = match wanted {
                1.. => units.checked_mul(10).and_then(|units| units.checked_add(digit)),
                0 => units.checked_add(i128::from(digit >= 5)),
                _ => Some(units),
            };
            units = next.ok_or_else(Misfit::out_of_range)?;
            is_exact &= wanted > 0 || digit == 0;
            wanted -= 1;
        }
        if wanted > 0 && units != 0 {
            let factor = u32::try_from(wanted).ok().and_then(|zeros| 10_i128.checked_pow(zeros));
            units = factor.and_then(|factor| units.checked_mul(factor)).ok_or_else(Misfit::out_of_range)?;
        }
        Ok(Scaled { units: if self.is_negative { -units } else { units }, is_exact })
    }

    /// Appends the number with no exponent, and with as many places as it was written with. `None` if that is long.
    pub(in crate::value) fn write_plain(&self, out: &mut Vec<u8>) -> Option<()> {
        /// Every double has a smaller one.
        const MAX_EXPONENT: i64 = 400;
        if self.exponent.abs() > MAX_EXPONENT {
            return None;
        }
        let scale = self.fraction.len() as i64 - self.exponent;
        let mut digits: String = self.all().skip_while(|&digit| digit == b'0').map(char::from).collect();
        if !digits.is_empty() && scale < 0 {
            digits += &"0".repeat(scale.unsigned_abs() as usize);
        }
        with_point(self.is_negative && !digits.is_empty(), &digits, scale.max(0) as usize, out);
        Some(())
    }

    /// The number, which must have no fraction.
    pub(super) fn to_integer(&self) -> Result<i64, Misfit> {
        let Scaled { units, is_exact } = self.at_scale(0)?;
        if !is_exact {
            return Err(Misfit::because("it is not a whole number"));
        }
        units.try_into().map_err(|_| Misfit::out_of_range())
    }

    /// The number at the scale that it was written with. Places that no decimal has room for are rounded off.
    pub(super) fn to_decimal(&self) -> Result<Decimal, Misfit> {
        let room = i64::from(Decimal::MAX_PRECISION);
        let significant = self.all().skip_while(|&digit| digit == b'0').count() as i64;
        let written_scale = self.fraction.len() as i64 - self.exponent;
        let surplus = (significant - room).max(0);
        let scale = (written_scale - surplus).clamp(0, room) as u8;
        let decimal = Decimal::new(self.at_scale(scale)?.units, scale);
        if decimal.fits(Decimal::MAX_PRECISION) { Ok(decimal) } else { Err(Misfit::out_of_range()) }
    }
}

/// Reads `-1.50` or `15e-1`, at the scale that it was written with if that fits.
pub(crate) fn parse_decimal(text: &str) -> Option<Decimal> {
    Digits::parse(text).ok()?.to_decimal().ok()
}

/// The shortest decimal that reads back as `x`.
pub(crate) fn decimal_of_double(x: f64) -> Option<Decimal> {
    parse_decimal(ryu::Buffer::new().format(x))
}
