//! What would give a wrong answer is an error.

use std::time::Duration;

use millpond::typed::{Dataflow, Table, Window, Within};
use millpond::{Error, ErrorKind};

#[test]
fn a_changelog_of_several_rows_for_a_key_is_refused() {
    let built = Dataflow::build(1, |graph| {
        graph.table::<u8, u8>().1.group_by(|_, _| ()).top(3, |score| *score).changelog().into_table().view()
    });
    assert!(built.unwrap_err().message().contains("`top` gives several"));

    let (mut flow, (pets, owners)) = Dataflow::build(2, |graph| {
        let (input, pets) = graph.table::<char, u8>();
        (input, pets.map(|pet, owner| (owner, pet)).changelog().into_table().view())
    })
    .unwrap();
    pets.upsert('a', 1);
    pets.upsert('b', 2);
    let swap = flow.transaction(|_| {
        pets.upsert('a', 2);
        pets.upsert('b', 1);
        Ok::<_, Error>(())
    });
    swap.unwrap();
    assert_eq!(owners.rows(), [(1, 'b'), (2, 'a')]);

    pets.upsert('c', 1);
    let error = flow.commit().unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && error.message().ends_with("but 1 has 2"), "{error}");
}

#[test]
fn the_top_rows_have_a_changelog_once_they_are_in_the_key() {
    let (mut flow, (scores, best)) = Dataflow::build(2, |graph| {
        let (input, scores) = graph.table::<u8, u8>();
        let best = scores.group_by(|_, _| ()).top(2, |score| *score).map(|(), score| (score, ()));
        (input, best.changelog().into_table().view())
    })
    .unwrap();
    (1..5).for_each(|player| scores.upsert(player, player * 10));
    flow.commit().unwrap();
    assert_eq!(best.rows(), [(30, ()), (40, ())]);
}

#[test]
fn a_window_must_be_whole_milliseconds() {
    let uneven = Duration::from_micros(1500);
    for window in [Window::tumbling(uneven), Window::hopping(Duration::from_millis(3), uneven)] {
        let built =
            Dataflow::build(1, |graph| graph.timed_stream::<(), i64>(|time| *time).1.window(window).count().view());
        assert!(built.unwrap_err().message().contains("1.5ms"));
    }
}

#[test]
fn a_fraction_of_a_millisecond_in_a_bound_or_a_grace_is_honoured() {
    let uneven = Duration::from_micros(1500);
    let (mut flow, (events, counts, pairs)) = Dataflow::build(1, |graph| {
        let (input, events) = graph.timed_stream::<(), i64>(|time| *time);
        let counts = events.window(Window::tumbling(Duration::from_millis(10)).grace(uneven)).count();
        (input, counts.view(), events.join_within(events, Within::new(Duration::ZERO, uneven)).events())
    })
    .unwrap();
    [11, 9, 10].into_iter().for_each(|time| events.push((), time));
    assert_eq!(flow.commit().unwrap().problems, []);
    assert_eq!(counts.rows().iter().map(|(_, count)| *count).collect::<Vec<_>>(), [1, 2]);
    let mut pairs: Vec<_> = pairs.take().into_iter().map(|((), pair)| pair).filter(|(a, b)| a != b).collect();
    pairs.sort();
    assert_eq!(pairs, [(9, 10), (10, 11)]);
}

#[test]
fn a_count_that_overflows_is_an_error_wherever_it_does() {
    let views: [fn(Table<'_, u8, u8>); 9] = [
        |rows| _ = rows.map(|_, _| ((), ())).view(),
        |rows| _ = rows.group_by(|_, _| ()).count().view(),
        |rows| _ = rows.group_by(|_, _| ()).multiset().count().view(),
        |rows| _ = rows.group_by(|_, _| ()).max(|_| 0).view(),
        |rows| _ = rows.group_by(|_, _| ()).sum_f64(|_| f64::NAN).view(),
        |rows| _ = rows.map(|_, _| ((), ())).group_by(|_, _| ()).reduce(|live| live.len()).view(),
        |rows| _ = rows.map(|_, _| ((), ())).distinct().view(),
        |rows| _ = rows.join(rows).view(),
        |rows| _ = rows.map(|_, _| ((), ())).iterate(|rows| rows).view(),
    ];
    for (number, view) in views.into_iter().enumerate() {
        for (workers, is_one_commit) in [(1, true), (3, true), (2, false)] {
            let (mut flow, input) = Dataflow::build(workers, |graph| {
                let (input, rows) = graph.multiset();
                view(rows);
                input
            })
            .unwrap();
            let mut outcome = Ok(());
            for key in 0..8 {
                input.update(key, key, 1 << 61);
                if !is_one_commit || key == 7 {
                    outcome = outcome.and_then(|()| flow.commit().map(drop));
                }
            }
            assert_eq!(
                outcome.map_err(|error| error.kind()),
                Err(ErrorKind::Limit),
                "view {number}, {workers} workers"
            );
            assert_eq!(flow.commit().unwrap_err().kind(), ErrorKind::Limit);
        }
    }
}
