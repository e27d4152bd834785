//! The typed API, against plain recomputation.

#[cfg(feature = "differential")]
mod differential;
mod large;
mod refusals;
mod sizes;
mod tables;
mod time;
mod transactions;

use std::collections::BTreeMap;

use millpond::typed::Dataflow;
use millpond::{ErrorKind, ProblemKind};

/// Workers, and steps in a commit.
const SETTINGS: [(usize, usize); 3] = [(1, 1), (3, 7), (2, 1000)];

/// Each key's values, sorted.
fn grouped<K: Ord, V: Ord>(rows: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    for (key, value) in rows {
        groups.entry(key).or_default().push(value);
    }
    for values in groups.values_mut() {
        values.sort();
    }
    groups
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}

#[test]
fn a_panic_in_a_closure_is_an_error_from_then_on() {
    let (mut flow, input) = Dataflow::build(3, |graph| {
        let (input, numbers) = graph.table::<u8, u8>();
        numbers.filter(|key, _| *key != 13 || panic!("unlucky")).distinct().view();
        input
    })
    .unwrap();
    for key in 0..20 {
        input.upsert(key, 0);
    }
    for _ in 0..2 {
        let error = flow.commit().unwrap_err();
        assert_eq!((error.kind(), error.message()), (ErrorKind::Worker, "a worker panicked: unlucky"));
    }
}

#[test]
fn removing_more_copies_than_there_are_is_a_problem() {
    let (mut flow, (input, view)) = Dataflow::build(2, |graph| {
        let (input, rows) = graph.multiset::<u8, u8>();
        (input, rows.view())
    })
    .unwrap();
    input.update(1, 1, 2);
    input.update(1, 1, -3);
    let kinds: Vec<_> = flow.commit().unwrap().problems.iter().map(|problem| problem.kind).collect();
    assert_eq!(kinds, [ProblemKind::Unreadable]);
    assert_eq!(view.rows(), [(1, 1), (1, 1)]);
}

#[test]
fn the_highest_version_wins() {
    let (mut flow, (input, view)) = Dataflow::build(2, |graph| {
        let (input, rows) = graph.versioned_table::<u8, char>();
        (input, rows.view())
    })
    .unwrap();
    input.upsert(1, 2, 'n');
    input.upsert(1, 1, 'o');
    input.delete(2, Some(5));
    input.upsert(2, 4, 'g');
    input.upsert(3, 1, 'x');
    flow.commit().unwrap();
    input.delete(3, None);
    flow.commit().unwrap();
    assert_eq!(view.rows(), [(1, 'n')]);
    assert_eq!(view.upserts(), [(3, None)]);
}

#[test]
fn an_iteration_that_never_settles_is_cut_off() {
    let (mut flow, input) = Dataflow::build(1, |graph| {
        let (input, seeds) = graph.table::<u32, ()>();
        seeds.iterate(|numbers| numbers.map(|number, ()| (number + 1, ())));
        input
    })
    .unwrap();
    input.upsert(0, ());
    assert!(flow.commit().unwrap().problems[0].message.contains("limit of 10000 iterations"));
}

#[test]
fn state_past_the_limit_on_memory_is_an_error() {
    let (mut flow, input) = Dataflow::build(1, |graph| {
        graph.memory_limit(1 << 20);
        let (input, texts) = graph.table::<u32, String>();
        texts.distinct().view();
        input
    })
    .unwrap();
    let mut commit = |key| {
        input.upsert(key, "x".repeat(1 << 20));
        flow.commit().map(drop)
    };
    commit(0).unwrap();
    let error = (1..100).try_for_each(commit).unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.message().contains("cannot spill"), "{error}");
}
