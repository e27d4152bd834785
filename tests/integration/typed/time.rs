//! Windows and joins on time, over events that come out of order and late.

use std::time::Duration;

use millpond::typed::{Dataflow, StreamInput, Window, Windowed, Within};

use super::{SETTINGS, grouped, sorted};

/// A key, an event time, and the stream time before the event.
type Arrival = (u8, i64, i64);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn arrivals(seed: u64) -> Vec<Arrival> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut now = i64::MIN;
    let arrival = |index: i64| {
        let time = index * 5 - rng.choice([0, 0, 0, 12, 60]).unwrap();
        let before = now;
        now = now.max(time);
        (rng.u8(..4), time, before)
    };
    (0..200).map(arrival).collect()
}

/// Feeds each arrival to the input that `pick` chooses, ends the input, and returns how many events were late.
fn replay<'a>(
    mut flow: Dataflow,
    arrivals: &[Arrival],
    commit_every: usize,
    pick: impl Fn(usize) -> &'a StreamInput<u8, i64>,
) -> usize {
    let mut late = 0;
    for (index, (key, time, _)) in arrivals.iter().enumerate() {
        pick(index).push(*key, *time);
        if index % commit_every == 0 {
            late += flow.commit().unwrap().problems.len();
        }
    }
    late + flow.finish().unwrap().problems.len()
}

#[test]
fn hopping_windows_leave_out_exactly_the_late_events() {
    for (seed, (workers, commit_every)) in (1..).zip(SETTINGS) {
        let (flow, (input, latest)) = Dataflow::build(workers, |graph| {
            let (input, events) = graph.timed_stream::<u8, i64>(|time| *time);
            let groups = events.window(Window::hopping(ms(40), ms(20)).grace(ms(10)).emit_final());
            (input, groups.clone().max(|time| *time).join(groups.count()).view())
        })
        .unwrap();
        let arrivals = arrivals(seed);
        let late = replay(flow, &arrivals, commit_every, |_| &input);

        let is_open = |start: i64, now: i64| now < start + 50;
        let starts = |time: i64| [time.div_euclid(20) * 20, time.div_euclid(20) * 20 - 20];
        let placed = arrivals.iter().flat_map(|&(key, time, now)| {
            starts(time)
                .into_iter()
                .filter(move |start| is_open(*start, now))
                .map(move |start| (Windowed::new(key, start, start + 40), time))
        });
        let expected =
            grouped(placed).into_iter().map(|(key, times)| (key, (times[times.len() - 1], times.len() as i64)));
        assert_eq!(latest.rows(), sorted(expected));
        assert_eq!(late, arrivals.iter().filter(|(_, time, now)| !is_open(starts(*time)[1], *now)).count());
        assert!(late > 0);
    }
}

#[test]
fn sessions_merge_their_distinct_values() {
    for (seed, (workers, commit_every)) in (1..).zip(SETTINGS) {
        let (flow, (input, counts)) = Dataflow::build(workers, |graph| {
            let (input, events) = graph.timed_stream::<u8, i64>(|time| *time);
            (input, events.window(Window::session(ms(20))).distinct(|time| time / 30).count().view())
        })
        .unwrap();
        let arrivals = arrivals(seed);
        assert_eq!(replay(flow, &arrivals, commit_every, |_| &input), 0);

        let mut expected = Vec::new();
        for (key, times) in grouped(arrivals.iter().map(|(key, time, _)| (*key, *time))) {
            for session in times.chunk_by(|a, b| b - a <= 20) {
                let distinct = session.chunk_by(|a, b| a / 30 == b / 30).count() as i64;
                expected.push((Windowed::new(key, session[0], session[session.len() - 1]), distinct));
            }
        }
        assert_eq!(counts.rows(), expected);
    }
}

#[test]
fn an_outer_interval_join_pads_an_event_once() {
    for (seed, (workers, commit_every)) in (1..).zip(SETTINGS) {
        let (flow, (inputs, joined)) = Dataflow::build(workers, |graph| {
            let [(a_input, a), (b_input, b)] = [(); 2].map(|()| graph.timed_stream::<u8, i64>(|time| *time));
            ([a_input, b_input], a.left_join_within(b, Within::new(ms(15), ms(15)).grace(ms(5))).events())
        })
        .unwrap();
        let arrivals = arrivals(seed);
        let late = replay(flow, &arrivals, commit_every, |index| &inputs[index % 2]);

        let is_live = |time: i64, now: i64| now <= time + 20;
        let kept = |side: usize| arrivals.iter().skip(side).step_by(2).filter(|(_, time, now)| is_live(*time, *now));
        let mut expected = Vec::new();
        for &(key, a, a_now) in kept(0) {
            let meets = |b: &&Arrival| b.0 == key && (a - b.1).abs() <= 15 && is_live(a.min(b.1), a_now.max(b.2));
            let matches: Vec<_> = kept(1).filter(meets).map(|b| (key, (a, Some(b.1)))).collect();
            expected.extend(if matches.is_empty() { vec![(key, (a, None))] } else { matches });
        }
        assert_eq!(sorted(joined.take()), sorted(expected));
        assert_eq!(late, arrivals.len() - kept(0).count() - kept(1).count());
    }
}

#[test]
fn a_window_needs_event_times() {
    let built = Dataflow::build(1, |graph| drop(graph.stream::<u8, u8>().1.window(Window::tumbling(ms(1)))));
    assert!(built.err().unwrap().message().contains("Graph::timed_stream"));
}
