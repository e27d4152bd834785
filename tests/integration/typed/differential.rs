//! Differential dataflow's operators between ours.

use std::collections::{BTreeMap, BTreeSet};

use millpond::ErrorKind;
use millpond::typed::Dataflow;

use super::SETTINGS;
use crate::reading::examples::components::components;
use crate::seeds::for_seeds;

/// Each node's least neighbour, however far.
fn labels(links: &BTreeMap<u8, (u32, u32)>) -> Vec<(u32, u32)> {
    let mut labels: BTreeMap<u32, u32> = links.values().flat_map(|&(a, b)| [(a, a), (b, b)]).collect();
    for _ in 0..labels.len() {
        for (a, b) in links.values() {
            let least = labels[a].min(labels[b]);
            labels.extend([(*a, least), (*b, least)]);
        }
    }
    labels.into_iter().collect()
}

#[test]
fn components_are_those_of_recomputation_under_deletions() {
    for_seeds(4, |rng| {
        for (workers, commit_size) in SETTINGS {
            let (mut flow, (input, view, by_step)) = Dataflow::build(workers, |graph| {
                let (input, links) = graph.table::<u8, (u32, u32)>();
                let links = links.map(|_, ends| ends);
                // A changelog has the operators tell steps apart.
                (input, links.differential(components).view(), links.differential(components).changelog().events())
            })
            .unwrap();
            let mut links = BTreeMap::new();
            let mut events = 0;
            for step in 1..=120 {
                let before: BTreeSet<_> = labels(&links).into_iter().collect();
                let key = rng.u8(..12);
                if rng.u8(..3) == 0 {
                    links.remove(&key);
                    input.delete(key);
                } else {
                    let ends = (rng.u32(..14), rng.u32(..14));
                    links.insert(key, ends);
                    input.upsert(key, ends);
                }
                let after = labels(&links).into_iter().collect();
                events += before.symmetric_difference(&after).map(|(node, _)| node).collect::<BTreeSet<_>>().len();
                if step % commit_size == 0 || step == 120 {
                    flow.commit().unwrap();
                    assert_eq!(view.rows(), labels(&links));
                }
            }
            assert_eq!(by_step.take().len(), events);
        }
    });
}

#[test]
fn two_tables_and_a_stream_can_be_handed_over() {
    let (mut flow, (visits, banned, counts)) = Dataflow::build(2, |graph| {
        let (visits_input, visits) = graph.stream::<char, ()>();
        let (banned_input, banned) = graph.table::<char, ()>();
        let counts = visits.differential(|visits| visits.map(|(who, ())| who).count());
        let allowed = counts.differential_with(banned, |counts, banned| counts.antijoin(banned.map(|(who, ())| who)));
        (visits_input, banned_input, allowed.view())
    })
    .unwrap();
    "aab".chars().for_each(|who| visits.push(who, ()));
    flow.commit().unwrap();
    assert_eq!(counts.rows(), [('a', 2), ('b', 1)]);
    banned.upsert('a', ());
    flow.commit().unwrap();
    assert_eq!(counts.changes(), [('a', 2, -1)]);
}

#[test]
fn a_panic_or_a_negative_count_fails_the_commit() {
    let failure = |fails: bool| {
        let (mut flow, input) = Dataflow::build(2, |graph| {
            let (input, rows) = graph.table::<u8, u8>();
            rows.differential(move |rows| rows.inspect(move |_| assert!(!fails, "my own check")).negate()).view();
            input
        })
        .unwrap();
        input.upsert(1, 2);
        flow.commit().unwrap_err()
    };
    assert!(failure(true).kind() == ErrorKind::Worker && failure(true).message().contains("my own check"));
    assert!(failure(false).message().contains("-1 copies of (1, 2)"));
}
