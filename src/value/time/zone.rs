//! Time zones, from the database that is built into the program.

use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};
use jiff::{SignedDuration, Timestamp};

use super::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, is_infinite};
use crate::value::quoted_text;

/// The greatest offset that Java allows a zone.
const MAX_ZONE_SECONDS: i32 = 18 * 3600;

/// The zone called `Asia/Tokyo`, `UTC`, `+09:00` or `GMT+9`.
pub(crate) fn time_zone(name: &str) -> Result<TimeZone, String> {
    let zone = fixed_zone(name).or_else(|| region(name)).or_else(|| abbreviated_zone(name));
    zone.ok_or_else(|| format!("{} is not a time zone; write one such as 'Asia/Tokyo' or '+09:00'", quoted_text(name)))
}

/// A zone as `AT TIME ZONE` names it. As in POSIX, `+09:00` and `GMT+9` are west of Greenwich, and an abbreviation
/// such as `PST` has one offset all year.
pub(crate) fn postgres_zone(name: &str) -> Result<TimeZone, String> {
    let capitals = name.to_ascii_uppercase();
    if let Some(zone) = fixed_zone(&capitals) {
        return Ok(TimeZone::fixed(-zone.to_offset(Timestamp::UNIX_EPOCH)));
    }
    let Some(region) = abbreviated_zone(&capitals) else { return time_zone(name) };
    const JANUARY_AND_JULY_2024: [i64; 2] = [19_737 * MICROS_PER_DAY, 19_919 * MICROS_PER_DAY];
    let [january, july] = JANUARY_AND_JULY_2024.map(|time| region.to_offset_info(nearest_instant(time)));
    Ok(TimeZone::fixed(if july.abbreviation() == capitals { july.offset() } else { january.offset() }))
}

fn fixed_zone(name: &str) -> Option<TimeZone> {
    let after_utc = ["UTC", "GMT", "UT", "Z"].iter().find_map(|prefix| name.strip_prefix(prefix));
    if after_utc == Some("") {
        return Some(TimeZone::UTC);
    }
    match read_zone_offset(after_utc.unwrap_or(name))? {
        (offset, "") => Some(TimeZone::fixed(offset)),
        _ => None,
    }
}

fn region(name: &str) -> Option<TimeZone> {
    TimeZoneDatabase::bundled().get(name).ok().filter(|zone| !zone.is_unknown())
}

/// The region that an abbreviation stands for. As in Java, `PST` in July is daylight time.
pub(super) fn abbreviated_zone(name: &str) -> Option<TimeZone> {
    let full_name = match name {
        "EST" | "EDT" => "America/New_York",
        "CST" | "CDT" => "America/Chicago",
        "MST" | "MDT" => "America/Denver",
        "PST" | "PDT" => "America/Los_Angeles",
        "AKST" | "AKDT" => "America/Anchorage",
        "BRT" => "America/Sao_Paulo",
        "BST" => "Europe/London",
        "WEST" => "Europe/Lisbon",
        "CEST" => "Europe/Paris",
        "EEST" => "Europe/Athens",
        "MSK" => "Europe/Moscow",
        "SAST" => "Africa/Johannesburg",
        "IST" => "Asia/Kolkata",
        "SGT" => "Asia/Singapore",
        "HKT" => "Asia/Hong_Kong",
        "JST" => "Asia/Tokyo",
        "KST" => "Asia/Seoul",
        "AWST" => "Australia/Perth",
        "ACST" | "ACDT" => "Australia/Adelaide",
        "AEST" | "AEDT" => "Australia/Sydney",
        "NZST" | "NZDT" => "Pacific/Auckland",
        _ => return None,
    };
    region(full_name)
}

/// Reads `+9`, `+0900` or `+09:00:00` at the start of `text`. Gives the offset and the rest.
pub(in crate::value) fn read_offset(text: &str) -> Option<(Offset, &str)> {
    let unsigned = text.strip_prefix(['+', '-'])?;
    let (hours, mut rest) = short_number(unsigned)?;
    if hours >= 24 {
        return None;
    }
    let mut seconds = hours * 3600;
    for worth in [60, 1] {
        let found = match rest.strip_prefix(':') {
            Some(after_colon) => short_number(after_colon),
            None => leading_number(rest, 2),
        };
        let Some((part, after)) = found else { break };
        if part >= 60 {
            return None;
        }
        seconds += part * worth;
        rest = after;
    }
    let offset = Offset::from_seconds(if text.starts_with('-') { -seconds } else { seconds }).ok()?;
    Some((offset, rest))
}

/// [`read_offset`], within the range of zones.
pub(super) fn read_zone_offset(text: &str) -> Option<(Offset, &str)> {
    read_offset(text).filter(|(offset, _)| offset.seconds().abs() <= MAX_ZONE_SECONDS)
}

/// The number in the first one or two characters, and the rest.
fn short_number(text: &str) -> Option<(i32, &str)> {
    leading_number(text, 2).or_else(|| leading_number(text, 1))
}

/// The number in exactly the first `digits` characters, and the rest.
fn leading_number(text: &str, digits: usize) -> Option<(i32, &str)> {
    let (number, rest) = text.split_at_checked(digits)?;
    if !number.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    Some((number.parse().ok()?, rest))
}

fn offset_micros(offset: Offset) -> i64 {
    i64::from(offset.seconds()) * MICROS_PER_SECOND
}

/// The instant nearest to a timestamp that zones have rules for.
pub(super) fn nearest_instant(time: i64) -> Timestamp {
    Timestamp::from_microsecond(time).unwrap_or(if time < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

/// What the zone's clocks show at an instant.
pub(crate) fn to_local(instant: i64, zone: &TimeZone) -> i64 {
    if is_infinite(instant) {
        return instant;
    }
    instant.saturating_add(offset_micros(zone.to_offset(nearest_instant(instant))))
}

/// Which instant is meant by a time that the clocks show twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeated {
    /// As in Java.
    First,
    /// As in PostgreSQL and DuckDB.
    Second,
}

/// The instant at which the zone's clocks show `local`. If they skip it, that is after the gap.
pub(crate) fn to_instant(local: i64, zone: &TimeZone, repeated: Repeated) -> Result<i64, String> {
    if is_infinite(local) {
        return Ok(local);
    }
    if let Ok(offset) = zone.to_fixed_offset() {
        return Ok(local.saturating_sub(offset_micros(offset)));
    }
    let epoch = Offset::UTC.to_datetime(Timestamp::UNIX_EPOCH);
    let shown = epoch.checked_add(SignedDuration::from_micros(local)).map_err(|_| "the year is out of range")?;
    let offset = match zone.to_ambiguous_timestamp(shown).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        AmbiguousOffset::Fold { after, .. } if repeated == Repeated::Second => after,
        AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
    };
    Ok(local - offset_micros(offset))
}
