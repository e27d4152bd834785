//! Every type as a key, a value and a sort key, in groups too large for the flat forms of bags, sorted maps, heaps and
//! partitions, each of which ends at 32 values.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fastrand::Rng;
use millpond::Engine;

use super::{Row, Source, assert_rows, assert_view, commit, count, values};
use crate::plans::random::domain::Domain::Numbers;
use crate::plans::random::domain::{Cell, TYPES};
use crate::plans::random::scalars::Aggregate::{CountDistinct, Max, Min};
use crate::plans::random::{cells_of, engine_for, seeds, sort_key};

const ORDINARY_VALUES: usize = 60;
const TOP: usize = 3;

const VIEWS: &str = "
    CREATE TABLE summaries AS SELECT k, COUNT(*) AS n, MIN(v) AS low, MAX(v) AS high, COUNT(DISTINCT v) AS kinds,
        MODE(v) AS commonest FROM l GROUP BY k;
    CREATE TABLE extremes AS SELECT k, MIN(v) AS low, MAX(v) AS high FROM s GROUP BY k;
    CREATE TABLE pairs AS SELECT l.id AS l_id, r.id AS r_id, l.v FROM l FULL JOIN r ON l.k = r.k;
    CREATE TABLE rises AS SELECT l.id AS l_id, r.id AS r_id, l.v FROM l FULL JOIN r ON l.k = r.k AND l.v < r.v;
    CREATE STREAM met AS SELECT r.id AS r_id, l.v FROM s r JOIN l ON l.k = r.k WHERE r.id % 50 = 0;
    CREATE TABLE lookups AS SELECT * FROM met;
    CREATE TABLE best AS SELECT k, v FROM l QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC) <= 3;
    CREATE TABLE ranks AS SELECT id, RANK() OVER (PARTITION BY k ORDER BY v) AS place,
        MAX(v) OVER (PARTITION BY k ORDER BY id ROWS 2 PRECEDING) AS recent FROM l;";

/// The commonest value, and the least of them in a tie.
fn mode(rows: &[Row]) -> Cell {
    let mut counts = BTreeMap::<i64, usize>::new();
    for value in values(rows).flatten() {
        *counts.entry(value).or_default() += 1;
    }
    counts.into_iter().min_by_key(|&(value, count)| (Reverse(count), value)).map(|(value, _)| value)
}

fn full_join(l: &Source, r: &Source, condition: fn(Row, Row) -> bool) -> Vec<Vec<Cell>> {
    let matches = |left: Row, right: Row| left.key.is_some() && left.key == right.key && condition(left, right);
    let mut rows = Vec::new();
    for left in l.rows() {
        let before = rows.len();
        for right in r.rows().filter(|&right| matches(left, right)) {
            rows.push(vec![Some(left.id), Some(right.id), left.value]);
        }
        if rows.len() == before {
            rows.push(vec![Some(left.id), None, left.value]);
        }
    }
    for right in r.rows().filter(|&right| !l.rows().any(|left| matches(left, right))) {
        rows.push(vec![None, Some(right.id), None]);
    }
    rows
}

fn check_aggregates(engine: &mut Engine, l: &Source, s: &Source, case: &str) {
    let (k, v) = (&l.keys, &l.values);
    let summary = |(key, rows): (Cell, Vec<Row>)| {
        let [low, high, kinds] = [Min, Max, CountDistinct].map(|aggregate| aggregate.of(values(&rows)));
        vec![key, count(&rows), low, high, kinds, mode(&rows)]
    };
    assert_view(
        engine,
        "summaries",
        &[k, &Numbers, v, v, &Numbers, v],
        l.groups().into_iter().map(summary).collect(),
        case,
    );

    let extremes = |(key, rows): (Cell, Vec<Row>)| vec![key, Min.of(values(&rows)), Max.of(values(&rows))];
    assert_view(engine, "extremes", &[k, v, v], s.groups().into_iter().map(extremes).collect(), case);
}

fn check_joins(engine: &mut Engine, l: &Source, r: &Source, case: &str) {
    let columns = [&Numbers, &Numbers, &l.values];
    assert_view(engine, "pairs", &columns, full_join(l, r, |_, _| true), case);
    let rises = |left: Row, right: Row| left.value.zip(right.value).is_some_and(|(left, right)| left < right);
    assert_view(engine, "rises", &columns, full_join(l, r, rises), case);
}

fn check_orders(engine: &mut Engine, l: &Source, case: &str) {
    let mut best = Vec::new();
    let mut ranks = Vec::new();
    for (key, rows) in l.groups() {
        let mut falling: Vec<Cell> = values(&rows).collect();
        falling.sort_by_key(|&value| sort_key(value, true));
        best.extend(falling.into_iter().take(TOP).map(|value| vec![key, value]));
        for (position, row) in rows.iter().enumerate() {
            let before = values(&rows).filter(|&value| sort_key(value, false) < sort_key(row.value, false)).count();
            let recent = Max.of(values(&rows[position.saturating_sub(2)..=position]));
            ranks.push(vec![Some(row.id), Some(before as i64 + 1), recent]);
        }
    }
    assert_view(engine, "best", &[&l.keys, &l.values], best, case);
    assert_view(engine, "ranks", &[&Numbers, &Numbers, &l.values], ranks, case);

    let mut rows: Vec<Row> = l.rows().collect();
    rows.sort_by_key(|row| (sort_key(row.key, true), sort_key(row.value, false)));
    let expected: Vec<Vec<Cell>> = rows.iter().map(|row| vec![row.key, row.value]).collect();
    let answer = engine.query("SELECT k, v FROM l ORDER BY k DESC, v", ()).unwrap();
    assert_rows(&cells_of(&answer, &[&l.keys, &l.values]), &expected, &format!("a sorted query, {case}"));
}

/// Each run of as many seeds as there are types has every type once as the key and once as the value.
fn check(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let key_type = seed as usize % TYPES.len();
    let value_type = (key_type + 1 + seed as usize / TYPES.len()) % TYPES.len();
    let keys = TYPES[key_type].small_domain(&mut rng);
    let values = TYPES[value_type].domain(ORDINARY_VALUES);

    let mut engine = engine_for(seed);
    let mut l = Source::table(&mut engine, "l", &keys, &values);
    let mut r = Source::table(&mut engine, "r", &keys, &values);
    let mut s = Source::stream(&mut engine, "s", &keys, &values);
    engine.execute(VIEWS).unwrap();

    // Half the rows have one key. The groups fill, have some rows replaced, and nearly empty.
    let hot_key = Some(rng.i64(0..keys.len()));
    let draw_key = |rng: &mut Rng| if rng.bool() { hot_key } else { keys.draw(rng) };
    let mut lookups = Vec::new();
    for (number, (ids, deleted_in_100)) in (0..).zip([(0..160, 0), (120..200, 20), (200..205, 90)]) {
        l.delete_where(&mut engine, |_| rng.u8(..100) < deleted_in_100);
        r.delete_where(&mut engine, |_| rng.bool());
        let rows = l.draw(ids, &mut rng, draw_key);
        l.write(&mut engine, &rows, &mut rng);
        let rows = r.draw(2 * number..2 * number + 4, &mut rng, draw_key);
        r.write(&mut engine, &rows, &mut rng);
        let events = s.draw(100 * number..100 * (number + 1), &mut rng, draw_key);
        s.write(&mut engine, &events, &mut rng);
        commit(&mut engine);

        let case = format!("seed {seed}, commit {number}");
        check_aggregates(&mut engine, &l, &s, &case);
        check_joins(&mut engine, &l, &r, &case);
        check_orders(&mut engine, &l, &case);
        for event in events.iter().filter(|event| event.id % 50 == 0 && event.key.is_some()) {
            lookups.extend(l.rows().filter(|row| row.key == event.key).map(|row| vec![Some(event.id), row.value]));
        }
        assert_view(&mut engine, "lookups", &[&Numbers, &values], lookups.clone(), &case);
    }
}

#[test]
fn large_groups_of_every_type_equal_recomputation() {
    for seed in seeds(0..TYPES.len() as u64) {
        check(seed);
    }
}
