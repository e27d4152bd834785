//! Windows and joins on time, over events that come out of order and late.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use millpond::ProblemKind;

use super::domain::Domain::Numbers;
use super::domain::{Cell, Domain, SEEDS_FOR_EVERY_TYPE};
use super::{engine_for, pick, rows_of, seeds, sorted, steps_per_commit};

#[derive(Clone, Copy, Debug)]
struct Event {
    is_left: bool,
    id: i64,
    key: i64,
    value: i64,
    time: i64,
    /// Stream time before the event's step.
    now: i64,
}

/// What a view holds after some events.
struct Answer {
    rows: Vec<Vec<Cell>>,
    /// How many of the events were late, if the contract fixes that number.
    late: Option<usize>,
}

type Recompute = dyn Fn(&[Event]) -> Answer;

/// A query on the streams `l` and `r`, whose keys and values have one domain.
struct View {
    sql: String,
    columns: Vec<Domain>,
    recompute: Box<Recompute>,
}

/// How events come.
struct Pace {
    events: i64,
    events_per_tick: i64,
    events_per_commit: usize,
}

impl Pace {
    /// Every fifth seed has so many events in a window and a commit that they are folded, and kept in trees.
    fn for_seed(seed: u64) -> Self {
        if seed % 5 == 4 {
            Self { events: 600, events_per_tick: 12, events_per_commit: 300 }
        } else {
            Self { events: 40, events_per_tick: 1, events_per_commit: steps_per_commit(seed) }
        }
    }
}

/// Feeds random events of this many streams to one view for each seed.
fn check(streams: usize, draw: fn(&mut Rng, &Domain) -> View) {
    let mut rows_seen = 0;
    for seed in seeds(0..SEEDS_FOR_EVERY_TYPE) {
        let mut rng = Rng::with_seed(seed);
        let domain = Domain::for_seed(seed);
        let pace = Pace::for_seed(seed);
        let View { sql, columns, recompute } = draw(&mut rng, &domain);
        let columns: Vec<&Domain> = columns.iter().collect();

        let mut engine = engine_for(seed);
        for stream in ["l", "r"] {
            let columns = format!("id BIGINT, k {0}, v {0}, t BIGINT", domain.type_name());
            engine.execute(&format!("CREATE STREAM {stream} ({columns}) WITH (TIMESTAMP='t')")).unwrap();
        }
        engine.execute(&format!("CREATE TABLE result AS {sql}")).unwrap();

        let mut events = Vec::new();
        let mut late = 0;
        for id in 1..=pace.events {
            let event = Event {
                is_left: rng.usize(..streams) == 0,
                id,
                key: rng.i64(0..domain.len().min(3)),
                value: rng.i64(0..domain.len()),
                time: 100 + 2 * (id / pace.events_per_tick) - pick(&mut rng, &[0, 0, 0, 1, 3, 8, 25]),
                now: stream_time(&events),
            };
            let [key, value] = [event.key, event.value].map(|cell| domain.input(Some(cell), &mut rng));
            engine.insert(if event.is_left { "l" } else { "r" }, &(id, key, value, event.time)).unwrap();
            events.push(event);
            if events.len() % pace.events_per_commit != 0 {
                continue;
            }

            let problems = engine.commit().unwrap().problems;
            late += problems.iter().filter(|problem| problem.kind == ProblemKind::Late).count();
            let expected = recompute(&events);
            rows_seen += expected.rows.len();
            let rows = rows_of(&mut engine, "result", &columns);
            assert_eq!(rows, sorted(expected.rows), "seed {seed}: {sql}\n{events:?}");
            if let Some(expected_late) = expected.late {
                assert_eq!(late, expected_late, "seed {seed}: {sql}\n{events:?}");
            }
        }
    }
    assert!(rows_seen > 0);
}

/// The highest time of these events.
fn stream_time(events: &[Event]) -> i64 {
    events.last().map_or(i64::MIN, |last| last.now.max(last.time))
}

/// Whether there is a deadline, and stream time has reached it.
fn has_reached(now: i64, deadline: Option<i64>) -> bool {
    deadline.is_some_and(|deadline| now >= deadline)
}

fn option(name: &str, millis: Option<i64>) -> String {
    millis.map_or(String::new(), |millis| format!(", {name} {millis} MILLISECONDS"))
}

/// The aggregates of a window's events.
#[derive(Clone, Copy)]
struct Summary {
    /// Whether there are also those that must see every event, and so keep the others from being folded.
    is_full: bool,
}

impl Summary {
    fn select(self) -> String {
        let more = if self.is_full { ", COUNT(DISTINCT v) AS kinds, LATEST_BY_OFFSET(v) AS latest" } else { "" };
        format!("SELECT k, COUNT(*) AS n, MAX(v) AS high{more} FROM l")
    }

    fn columns(self, domain: &Domain) -> Vec<Domain> {
        let mut columns = vec![domain.clone(), Numbers, domain.clone()];
        if self.is_full {
            columns.extend([Numbers, domain.clone()]);
        }
        columns.extend([Numbers, Numbers]);
        columns
    }

    fn row(self, events: &[Event], (start, end): (i64, i64)) -> Vec<Cell> {
        let values = BTreeSet::from_iter(events.iter().map(|event| event.value));
        let latest = events.iter().max_by_key(|event| event.id).unwrap();
        let mut row = vec![latest.key, events.len() as i64, *values.last().unwrap()];
        if self.is_full {
            row.extend([values.len() as i64, latest.value]);
        }
        row.extend([start, end]);
        row.into_iter().map(Some).collect()
    }
}

/// A grace period, and whether rows wait for it to pass.
fn draw_closing(rng: &mut Rng) -> (Option<i64>, bool) {
    let grace = pick(rng, &[None, Some(0), Some(2), Some(9)]);
    (grace, grace.is_some() && rng.bool())
}

fn fixed_windows(rng: &mut Rng, domain: &Domain) -> View {
    let summary = Summary { is_full: rng.bool() };
    let (grace, is_final) = draw_closing(rng);
    let size = rng.i64(4..12);
    let advance = pick(rng, &[size, size, 3]);
    let retention = pick(rng, &[None, Some(40)]);

    let mut window = if advance == size {
        format!("TUMBLING (SIZE {size} MILLISECONDS")
    } else {
        format!("HOPPING (SIZE {size} MILLISECONDS, ADVANCE BY {advance} MILLISECONDS")
    };
    window += &option("RETENTION", retention);
    window += &option("GRACE PERIOD", grace);
    let emit = if is_final { "EMIT FINAL" } else { "" };
    let sql = format!("{} WINDOW {window}) GROUP BY k {emit}", summary.select());

    let closes_at = move |start: i64| grace.or(retention).map(|wait| start + size + wait);
    let deleted_at = move |start: i64| retention.map(|wait| start + size + wait);
    let recompute = move |events: &[Event]| {
        let mut windows = BTreeMap::<(i64, i64), Vec<Event>>::new();
        let mut late = 0;
        for event in events {
            for start in (event.time - size + 1..=event.time).filter(|start| start % advance == 0) {
                if has_reached(event.now, closes_at(start)) {
                    late += 1;
                } else {
                    windows.entry((start, event.key)).or_default().push(*event);
                }
            }
        }
        let now = stream_time(events);
        windows.retain(|&(start, _), _| !has_reached(now, deleted_at(start)));
        windows.retain(|&(start, _), _| !is_final || has_reached(now, closes_at(start)));
        let rows = windows.iter().map(|(&(start, _), events)| summary.row(events, (start, start + size)));
        Answer { rows: rows.collect(), late: if advance == size { Some(late) } else { None } }
    };
    View { sql, columns: summary.columns(domain), recompute: Box::new(recompute) }
}

/// The times of a session's first and last events.
fn span(session: &[Event]) -> (i64, i64) {
    let times = || session.iter().map(|event| event.time);
    (times().min().unwrap(), times().max().unwrap())
}

fn sessions(rng: &mut Rng, domain: &Domain) -> View {
    let summary = Summary { is_full: true };
    let (grace, is_final) = draw_closing(rng);
    let gap = rng.i64(2..8);
    let window = format!("SESSION ({gap} MILLISECONDS{})", option("GRACE PERIOD", grace));
    let emit = if is_final { "EMIT FINAL" } else { "" };
    let sql = format!("{} WINDOW {window} GROUP BY k {emit}", summary.select());

    let is_closed = move |session: &[Event], now: i64| {
        let (_, end) = span(session);
        has_reached(now, grace.map(|grace| end + gap + grace + 1))
    };
    let recompute = move |events: &[Event]| {
        let mut sessions = Vec::<Vec<Event>>::new();
        let mut late = 0;
        for event in events {
            let is_joined = |session: &mut Vec<Event>| {
                let (start, end) = span(session);
                let is_near = (start - gap..=end + gap).contains(&event.time);
                session[0].key == event.key && is_near && !is_closed(session, event.now)
            };
            let mut merged: Vec<Event> = sessions.extract_if(.., is_joined).flatten().collect();
            merged.push(*event);
            if is_closed(&merged, event.now) {
                late += 1;
            } else {
                sessions.push(merged);
            }
        }
        sessions.retain(|session| !is_final || is_closed(session, stream_time(events)));
        Answer { rows: sessions.iter().map(|session| summary.row(session, span(session))).collect(), late: Some(late) }
    };
    View { sql, columns: summary.columns(domain), recompute: Box::new(recompute) }
}

fn interval_join(rng: &mut Rng, _: &Domain) -> View {
    let kind = pick(rng, &["INNER", "LEFT", "RIGHT", "FULL"]);
    let (before, after) = (rng.i64(3..12), rng.i64(3..12));
    let grace = pick(rng, &[Some(0), Some(4), if kind == "INNER" { None } else { Some(30) }]);
    let mut within = format!("({before} MILLISECONDS, {after} MILLISECONDS)");
    if let Some(grace) = grace {
        within += &format!(" GRACE PERIOD {grace} MILLISECONDS");
    }
    let sql =
        format!("SELECT l.id AS l_id, r.id AS r_id FROM l {kind} JOIN r WITHIN {within} ON l.k = r.k AND l.v <= r.v");

    let has_expired = move |event: &Event, now: i64| {
        let bound = if event.is_left { after } else { before };
        has_reached(now, grace.map(|grace| event.time + bound + grace + 1))
    };
    let recompute = move |events: &[Event]| {
        let kept: Vec<&Event> = events.iter().filter(|event| !has_expired(event, event.now)).collect();
        let mut rows = Vec::new();
        let mut matched = BTreeSet::new();
        for (position, &event) in kept.iter().enumerate() {
            for &earlier in &kept[..position] {
                if earlier.is_left == event.is_left || has_expired(earlier, event.now) {
                    continue;
                }
                let (l, r) = if event.is_left { (event, earlier) } else { (earlier, event) };
                if l.key == r.key && l.value <= r.value && (-before..=after).contains(&(r.time - l.time)) {
                    rows.push(vec![Some(l.id), Some(r.id)]);
                    matched.extend([l.id, r.id]);
                }
            }
        }
        for event in kept.iter().filter(|event| !matched.contains(&event.id) && has_expired(event, stream_time(events)))
        {
            match (event.is_left, kind) {
                (true, "LEFT" | "FULL") => rows.push(vec![Some(event.id), None]),
                (false, "RIGHT" | "FULL") => rows.push(vec![None, Some(event.id)]),
                _ => {}
            }
        }
        Answer { rows, late: Some(events.len() - kept.len()) }
    };
    View { sql, columns: vec![Numbers, Numbers], recompute: Box::new(recompute) }
}

fn as_of_join(rng: &mut Rng, domain: &Domain) -> View {
    let kind = pick(rng, &["", "LEFT"]);
    let comparison = pick(rng, &[">", ">="]);
    let sql = format!("SELECT l.id, l.v, r.t FROM l ASOF {kind} JOIN r ON l.k = r.k AND l.t {comparison} r.t");
    let recompute = move |events: &[Event]| {
        let mut rows = Vec::new();
        for l in events.iter().filter(|event| event.is_left) {
            let is_earlier = |r: &Event| r.time < l.time || (comparison == ">=" && r.time == l.time);
            let earlier = events.iter().filter(|r| !r.is_left && r.key == l.key && is_earlier(r));
            let newest = earlier.map(|r| r.time).max();
            if newest.is_some() || kind == "LEFT" {
                rows.push(vec![Some(l.id), Some(l.value), newest]);
            }
        }
        Answer { rows, late: Some(0) }
    };
    View { sql, columns: vec![Numbers, domain.clone(), Numbers], recompute: Box::new(recompute) }
}

#[test]
fn fixed_windows_equal_recomputation() {
    check(1, fixed_windows);
}

#[test]
fn sessions_equal_recomputation() {
    check(1, sessions);
}

#[test]
fn interval_joins_equal_recomputation() {
    check(2, interval_join);
}

#[test]
fn as_of_joins_equal_recomputation() {
    check(2, as_of_join);
}
