//! Operators on small tables, under random upserts and deletes.

use std::collections::{BTreeMap, BTreeSet};

use millpond::typed::{Dataflow, Table, View};

use super::{SETTINGS, grouped, sorted};

const STEPS: usize = 210;

/// A key with a pair of values.
type Rows = Vec<(u8, (i64, i64))>;
type Contents = BTreeMap<u8, u8>;
type Query = for<'graph> fn(Table<'graph, u8, u8>, Table<'graph, u8, u8>) -> Table<'graph, u8, (i64, i64)>;

/// Runs random upserts and deletes on two tables, and compares every commit with `recompute`.
fn check(query: Query, recompute: fn(&Contents, &Contents) -> Rows) {
    for (seed, (workers, commit_every)) in (1..).zip(SETTINGS) {
        let (mut flow, (inputs, view)): (_, (_, View<_, _>)) = Dataflow::build(workers, |graph| {
            let (a_input, a) = graph.table();
            let (b_input, b) = graph.table();
            ([a_input, b_input], query(a, b).view())
        })
        .unwrap();
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut tables = [Contents::new(), Contents::new()];
        for step in 1..=STEPS {
            let table = rng.usize(..2);
            let (key, value) = (rng.u8(..12), rng.u8(..12));
            if rng.u8(..3) == 0 {
                inputs[table].delete(key);
                tables[table].remove(&key);
            } else {
                inputs[table].upsert(key, value);
                tables[table].insert(key, value);
            }
            if step % commit_every == 0 || step == STEPS {
                flow.commit().unwrap();
                assert_eq!(view.rows(), sorted(recompute(&tables[0], &tables[1])), "seed {seed}, step {step}");
            }
        }
    }
}

fn by_remainder(table: &Contents) -> BTreeMap<u8, Vec<i64>> {
    grouped(table.iter().map(|(key, value)| (key % 3, i64::from(*value))))
}

#[test]
fn invertible_aggregates_agree_in_both_strategies() {
    check(
        |a, _| {
            let groups = a.group_by(|key, _| key % 3);
            let sums = groups.clone().sum(|value| i64::from(*value)).join(groups.multiset().count());
            sums.map(|key, (sum, count)| (key, (sum as i64, count)))
        },
        |a, _| {
            by_remainder(a).into_iter().map(|(key, values)| (key, (values.iter().sum(), values.len() as i64))).collect()
        },
    );
}

#[test]
fn extremes_and_distinct_values_follow_retractions() {
    check(
        |a, _| {
            let groups = a.group_by(|key, _| key % 3);
            groups.clone().min(|value| i64::from(*value)).join(groups.distinct(|value| *value).count())
        },
        |a, _| {
            let row = |(key, values): (u8, Vec<i64>)| (key, (values[0], BTreeSet::from_iter(values).len() as i64));
            by_remainder(a).into_iter().map(row).collect()
        },
    );
}

#[test]
fn top_rows_come_back_when_others_go() {
    check(
        |a, _| a.group_by(|key, _| key % 3).top(2, |value| *value).map(|key, value| (key, (value.into(), 0))),
        |a, _| {
            let top =
                |(key, values): (u8, Vec<i64>)| values.into_iter().rev().take(2).map(move |value| (key, (value, 0)));
            by_remainder(a).into_iter().flat_map(top).collect()
        },
    );
}

#[test]
fn a_full_join_pads_exactly_the_rows_without_a_match() {
    check(
        |a, b| {
            let joined = a.map(|key, value| (value, key)).full_join(b.map(|key, value| (value, key)));
            joined.map(|key, (a, b)| (key, (a.map_or(-1, i64::from), b.map_or(-1, i64::from))))
        },
        |a, b| {
            let keys_of = |table: &Contents, value: u8| {
                let keys: Vec<i64> = table.iter().filter(|row| *row.1 == value).map(|row| i64::from(*row.0)).collect();
                if keys.is_empty() { vec![-1] } else { keys }
            };
            let pairs = |value| {
                keys_of(a, value)
                    .into_iter()
                    .flat_map(move |a| keys_of(b, value).into_iter().map(move |b| (value, (a, b))))
            };
            (0..12).flat_map(pairs).filter(|row| row.1 != (-1, -1)).collect()
        },
    );
}

#[test]
fn an_as_of_join_takes_the_newest_earlier_row() {
    check(
        |a, b| {
            let [a, b] = [a, b].map(|table| table.map(|key, time| (key % 2, i64::from(time))));
            a.as_of_join(b, |time| *time, |time| *time).map(|key, (a, b)| (key, (a, b.unwrap_or(-1))))
        },
        |a, b| {
            let newest = |key: u8, time: u8| {
                b.iter().filter(|row| row.0 % 2 == key && *row.1 <= time).map(|row| i64::from(*row.1)).max()
            };
            a.iter().map(|(key, time)| (key % 2, (i64::from(*time), newest(key % 2, *time).unwrap_or(-1)))).collect()
        },
    );
}

#[test]
fn reachability_follows_deleted_edges() {
    check(
        |edges, _| {
            let paths = edges.iterate(|paths| paths.map(|from, to| (to, from)).join(edges).map(|_, path| path));
            paths.map(|from, to| (from, (to.into(), 0)))
        },
        |edges, _| {
            let reached = |from: &u8| {
                BTreeSet::from_iter(std::iter::successors(edges.get(from), |node| edges.get(node)).take(12))
            };
            edges.keys().flat_map(|from| reached(from).into_iter().map(|to| (*from, (i64::from(*to), 0)))).collect()
        },
    );
}

#[test]
fn a_changelog_read_as_a_table_is_the_table() {
    check(
        |a, _| a.changelog().into_table().map(|key, value| (key, (value.into(), 0))),
        |a, _| a.iter().map(|(key, value)| (*key, (i64::from(*value), 0))).collect(),
    );
}

#[test]
fn a_lookup_sees_the_table_as_of_the_events_own_step() {
    for (workers, commit_every) in SETTINGS {
        let (mut flow, (input, running)) = Dataflow::build(workers, |graph| {
            let (input, amounts) = graph.stream::<u8, i64>();
            (input, amounts.lookup(amounts.group_by(|key, _| *key).sum(|amount| *amount)).events())
        })
        .unwrap();
        let mut totals = [0; 4];
        let mut expected = Vec::new();
        for amount in 0..100 {
            let key = (amount * amount % 4) as u8;
            input.push(key, amount);
            totals[usize::from(key)] += i128::from(amount);
            expected.push((key, (amount, totals[usize::from(key)])));
            if (amount as usize).is_multiple_of(commit_every) {
                flow.commit().unwrap();
            }
        }
        flow.finish().unwrap();
        assert_eq!(running.take(), expected);
    }
}
