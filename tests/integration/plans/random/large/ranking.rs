//! Groups of which a top-N keeps only the leading rows in order, as it does past 128.

use fastrand::Rng;

use super::{Row, Source, assert_view, commit};
use crate::plans::random::domain::Cell;
use crate::plans::random::domain::Domain::Numbers;
use crate::plans::random::{engine_for, seeds};

const ROWS: i64 = 1500;

const VIEWS: &str = "
    CREATE TABLE page AS SELECT id, v FROM t ORDER BY v, id LIMIT 20 OFFSET 150;
    CREATE TABLE tied AS SELECT id, RANK() OVER (PARTITION BY k ORDER BY v) AS place FROM t QUALIFY place <= 10;
    CREATE TABLE dense AS SELECT id, DENSE_RANK() OVER (PARTITION BY k ORDER BY v) AS place FROM t QUALIFY place <= 40;";

/// The ids with a rank up to `last`, where `rank` is given the group's lower values in order.
fn ranked(t: &Source, last: usize, rank: fn(&[Cell]) -> usize) -> Vec<Vec<Cell>> {
    let mut kept = Vec::new();
    for mut rows in t.groups().into_values() {
        rows.sort_by_key(|row| row.value);
        let values: Vec<Cell> = rows.iter().map(|row| row.value).collect();
        let place = |row: &Row| (row.id, rank(&values[..values.partition_point(|value| *value < row.value)]));
        let leaders = rows.iter().map(place).take_while(|(_, place)| *place <= last);
        kept.extend(leaders.map(|(id, place)| vec![Some(id), Some(place as i64)]));
    }
    kept
}

#[test]
fn rows_that_were_set_aside_take_the_places_of_those_that_go() {
    for seed in seeds(0..2) {
        let mut rng = Rng::with_seed(seed);
        let mut engine = engine_for(seed);
        let mut t = Source::table(&mut engine, "t", &Numbers, &Numbers);
        engine.execute(VIEWS).unwrap();

        // The lowest values go, a few or most at a time, while other rows come and change.
        for (number, (written, floor)) in
            [(ROWS, 0), (0, 5), (50, 100), (0, 110), (300, 280), (ROWS, 0), (0, 299)].into_iter().enumerate()
        {
            let row = |_| Row { id: rng.i64(0..2 * ROWS), key: Some(rng.i64(0..2)), value: Some(rng.i64(0..300)) };
            let rows: Vec<Row> = (0..written).map(row).collect();
            t.write(&mut engine, &rows, &mut rng);
            t.delete_where(&mut engine, |row| row.value < Some(floor));
            commit(&mut engine);

            let case = format!("seed {seed}, commit {number}");
            let mut rows: Vec<Row> = t.rows().collect();
            rows.sort_by_key(|row| (row.value, row.id));
            let page = rows.iter().skip(150).take(20).map(|row| vec![Some(row.id), row.value]).collect();
            assert_view(&mut engine, "page", &[&Numbers; 2], page, &case);
            assert_view(&mut engine, "tied", &[&Numbers; 2], ranked(&t, 10, |lower| lower.len() + 1), &case);
            let dense = ranked(&t, 40, |lower| lower.chunk_by(|a, b| a == b).count() + 1);
            assert_view(&mut engine, "dense", &[&Numbers; 2], dense, &case);
        }
    }
}
