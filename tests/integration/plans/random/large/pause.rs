//! Joins that pause while their output piles up, which takes 131,072 pairs of one round on one worker.

use fastrand::Rng;
use millpond::Engine;

use super::{Row, Source, assert_view, commit};
use crate::plans::random::domain::Domain::{self, Numbers};
use crate::plans::random::{engine_for, seeds};

/// Nearly all rows have one key, so that two sides of this many make enough pairs, with some input still to take.
const ROWS: i64 = 400;

type Declare = fn(&mut Engine, &'static str, &Domain, &Domain) -> Source;

/// Checks a join of `l` and `r` by sums to which every pair adds something of its own. Its `condition` is beyond equal
/// keys. The right rows come first.
fn check(left: Declare, right: Declare, join: &str, condition: fn(Row, Row) -> bool) {
    for seed in seeds(1..2) {
        let mut rng = Rng::with_seed(seed);
        let mut engine = engine_for(seed);
        let mut l = left(&mut engine, "l", &Numbers, &Numbers);
        let mut r = right(&mut engine, "r", &Numbers, &Numbers);
        let view = format!("CREATE TABLE sums AS SELECT COUNT(*) AS n, SUM(l.id * r.id) AS total FROM l {join}");
        engine.execute(&view).unwrap();

        for source in [&mut r, &mut l] {
            let rows =
                source.draw(1..ROWS + 1, &mut rng, |rng| if rng.u8(..50) == 0 { Numbers.draw(rng) } else { Some(0) });
            source.write(&mut engine, &rows, &mut rng);
        }
        commit(&mut engine);

        let mut count = 0;
        let mut total = 0;
        for left in l.rows() {
            let before = count;
            for right in r.rows() {
                if left.key.is_some() && left.key == right.key && condition(left, right) {
                    count += 1;
                    total += left.id * right.id;
                }
            }
            if count == before && join.starts_with("LEFT") {
                count += 1;
            }
        }
        assert_view(&mut engine, "sums", &[&Numbers; 2], vec![vec![Some(count), Some(total)]], &format!("seed {seed}"));
    }
}

#[test]
fn a_hash_join_goes_on_where_it_paused() {
    check(Source::table, Source::table, "JOIN r ON l.k = r.k", |_, _| true);
}

#[test]
fn a_join_with_a_condition_goes_on_where_it_paused() {
    check(Source::table, Source::table, "LEFT JOIN r ON l.k = r.k AND l.id <> r.id", |l, r| l.id != r.id);
}

#[test]
fn a_lookup_goes_on_where_it_paused() {
    check(Source::stream, Source::table, "LEFT JOIN r ON l.k = r.k", |_, _| true);
}

#[test]
fn an_interval_join_goes_on_where_it_paused() {
    let join = "JOIN r WITHIN 380 MILLISECONDS ON l.k = r.k";
    check(Source::stream, Source::stream, join, |l, r| (l.id - r.id).abs() <= 380);
}
