//! The calendar, time zones and date patterns. Nothing here reads the machine's zone.

mod calendar;
mod pattern;
mod zone;

pub(crate) use calendar::{
    DATES, Day, MILLIS_PER_DAY, MILLIS_PER_HOUR, MILLIS_PER_MINUTE, MILLIS_PER_SECOND, MONTH_NAMES, NANOS_PER_MILLI,
    clock_millis, day_of, days_since_epoch, is_in_calendar, midnight_of, time_of_day,
};
pub(crate) use pattern::Pattern;
pub(super) use zone::{offset_millis, read_offset};
pub(crate) use zone::{time_zone, to_instant, to_local};
