//! Arithmetic in units of time. [`crate::value::time`] has the calendar, zones and patterns.

mod unit;

pub(super) use unit::Unit;

use super::convert::CASTS;
use crate::value::Spelling;
pub(super) use crate::value::time::DATES;
pub(crate) use crate::value::time::time_zone;
#[cfg(test)]
pub(super) use crate::value::time::{Day, MILLIS_PER_DAY, Pattern};

/// The timestamp that a cast makes of some text.
pub(crate) fn parse_timestamp(text: &str) -> Option<i64> {
    Spelling::of(CASTS.dialect()).read_timestamp(text).ok()
}
