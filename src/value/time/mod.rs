//! The calendar, time zones and date patterns. Nothing here reads the machine's zone.

mod calendar;
mod pattern;
mod unit;
mod zone;

pub(crate) use calendar::{
    DATES, Day, INFINITY, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MILLI, MICROS_PER_MINUTE, MICROS_PER_SECOND,
    MILLIS_PER_DAY, MINUS_INFINITY, MONTH_NAMES, NANOS_PER_MICRO, clock_micros, day_of, days_since_epoch, from_millis,
    is_in_calendar, is_infinite, midnight_of, narrow_date, time_of_day, to_millis, widen_date,
};
pub(crate) use pattern::Pattern;
pub(crate) use unit::{Unit, floor_to_width};
pub(super) use zone::read_offset;
pub(crate) use zone::{Repeated, postgres_zone, time_zone, to_instant, to_local};
