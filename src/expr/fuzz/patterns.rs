//! Date patterns and the calendar.

use jiff::civil::date;
use jiff::tz::TimeZone;

use super::{for_seeds, pick};
use crate::expr::convert::parse_event_time;
use crate::value::time::{DATES, Day, MICROS_PER_DAY, MICROS_PER_MILLI, Pattern, time_zone};

const PIECES: &str = "y yy yyyy uuuu YYYY G M MM MMM MMMM d dd D Q QQQ w W E EEEE e F a H HH k K h hh m mm ss S SSS \
                      n A N z zzzz VV X XXX x Z O OOOO ppH [ ] ' '' 'T' - : é 0 b % %Y %-d %b %z %Z %f %V %w %y %j \
                      FM HH24 MI US Mon DY IW J TZ TH RM SSSS \"";
const ZONES: [&str; 5] = ["UTC", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "-09:30"];

#[test]
fn no_pattern_or_text_causes_a_panic() {
    let pieces: Vec<_> = PIECES.split(' ').collect();
    for_seeds(2000, |rng| {
        let source: String = (0..rng.usize(..7)).map(|_| pick(rng, &pieces)).collect();
        let zone = time_zone(pick(rng, &ZONES)).unwrap();
        for pattern in
            [Pattern::java(&source), Pattern::strftime(&source), Pattern::template(&source)].into_iter().flatten()
        {
            let mut text = String::new();
            pattern.write(rng.i64(..) >> pick(rng, &[0, 16, 22, 63]), &zone, &mut text);
            let mut characters: Vec<_> = text.chars().collect();
            for _ in 0..3 {
                let text = String::from_iter(&characters);
                let plain = parse_event_time(&text).map(|millis| millis * MICROS_PER_MILLI);
                for micros in [pattern.parse_timestamp(&text, &zone).ok(), plain].into_iter().flatten() {
                    assert!(micros.abs() < 1 << 59, "{text} in {source} gave {micros}");
                }
                characters.insert(rng.usize(..=characters.len()), pick(rng, &['9', '0', '-', '+', 'é', ' ', ':']));
            }
        }
    });
}

#[test]
fn a_pattern_that_shows_everything_reads_back_what_it_wrote() {
    let dates = ["yyyy-MM-dd", "uuuuMMdd", "EEE, d MMM yyyy", "yyyy D", "YYYY'W'ww-e", "G y MMMM ppd"];
    let times = ["HH:mm:ss.SSS", "HHmmssSSSSSS", "h:m:s n a", "k:mm[:ss[.SSS]]", "A"];
    for_seeds(500, |rng| {
        let source = format!("{} {} {}", pick(rng, &dates), pick(rng, &times), pick(rng, &["XXX", "xx", "O", "ZZZZ"]));
        let pattern = Pattern::java(&source).unwrap();
        let micros = rng.i64(0..4_000_000_000_000) * MICROS_PER_MILLI;
        let mut text = String::new();
        pattern.write(micros, &time_zone(pick(rng, &ZONES)).unwrap(), &mut text);
        assert_eq!(pattern.parse_timestamp(&text, &TimeZone::UTC), Ok(micros), "{text} in {source}");
    });
}

#[test]
fn the_calendar_agrees_with_jiff() {
    for_seeds(2000, |rng| {
        let days = if rng.u8(..100) == 0 { pick(rng, &[DATES.start() + 7, *DATES.end()]) } else { rng.i64(DATES) };
        let theirs = date(1970, 1, 1).checked_add(jiff::Span::new().days(days)).unwrap();
        let ours = Day::of_timestamp(days * MICROS_PER_DAY + rng.i64(0..MICROS_PER_DAY));
        assert_eq!(Some(ours), Day::new(theirs.year().into(), theirs.month().into(), theirs.day().into()));
        assert_eq!((ours.number(), ours.of_year()), (days, theirs.day_of_year().into()));
        let week = theirs.iso_week_date();
        assert_eq!(ours.iso_week(), (week.year().into(), week.week().into()));
        assert_eq!(ours.of_week(), i64::from(week.weekday().to_monday_one_offset()));
    });
}
