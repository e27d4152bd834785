//! Tables that grow large, nearly empty, and grow again.

use fastrand::Rng;
use millpond::Snapshot;

use super::{Row, Source, assert_rows, assert_view, commit, count, values};
use crate::plans::random::domain::Domain::Numbers;
use crate::plans::random::domain::{Cell, Domain, Type};
use crate::plans::random::scalars::Aggregate::Sum;
use crate::plans::random::{cells_of, engine_for, seeds, sort_key};

/// A hash table has 8,192 entries in a page, and fetches ahead once it has more slots than that. On one worker, this
/// many keys begin a third page.
const KEYS: i64 = 17_000;

#[test]
fn hash_tables_keep_their_entries_as_pages_come_and_go() {
    for seed in seeds(0..1) {
        let mut rng = Rng::with_seed(seed);
        let keys = Type::named("VARCHAR").domain(KEYS as usize);
        let mut engine = engine_for(seed);
        let mut t = Source::table(&mut engine, "t", &keys, &Numbers);
        let views = "
            CREATE VIEW groups AS SELECT k, COUNT(*) AS n, SUM(v) AS total FROM t GROUP BY k;
            CREATE TABLE digest AS SELECT t.v, COUNT(*) AS n, SUM(t.id * groups.n) AS ids, SUM(groups.total) AS totals
                FROM t JOIN groups ON t.k = groups.k GROUP BY t.v;";
        engine.execute(views).unwrap();

        for (number, (ids, deleted_in_100)) in [(0..KEYS, 0), (0..0, 97), (0..1500, 0)].into_iter().enumerate() {
            t.delete_where(&mut engine, |_| rng.u8(..100) < deleted_in_100);
            // Most keys have one row, and a few have more.
            let row = |id| {
                let key = if rng.u8(..100) == 0 { keys.draw(&mut rng) } else { Some(id) };
                Row { id, key, value: Numbers.draw(&mut rng) }
            };
            let rows: Vec<Row> = ids.map(row).collect();
            t.write(&mut engine, &rows, &mut rng);
            commit(&mut engine);

            let groups = t.groups();
            let mut digest = Vec::new();
            for value in [None, Some(0), Some(1), Some(2), Some(3)] {
                let rows: Vec<Row> = t.rows().filter(|row| row.value == value && row.key.is_some()).collect();
                let ids = Sum.of(rows.iter().map(|row| Some(row.id * groups[&row.key].len() as i64)));
                let totals = Sum.of(rows.iter().map(|row| Sum.of(values(&groups[&row.key]))));
                digest.push(vec![value, count(&rows), ids, totals]);
            }
            assert_view(&mut engine, "digest", &[&Numbers; 4], digest, &format!("seed {seed}, commit {number}"));
        }
    }
}

/// A commit of more than 8,192 changes goes straight into a table's tree, and a smaller one into a second tree first.
/// With leaves of a kilobyte and branches of 8, this many rows make three or more levels of branches.
const TREE_ROWS: i64 = 9000;

/// Reads a whole table whose key is `(k, id)`, and the rows of some prefixes and keys. All come in the key's order.
fn check_snapshot(snapshot: &Snapshot, rows: &[Row], keys: &Domain, rng: &mut Rng, case: &str) {
    let columns = [&Numbers, keys];
    let cells = |row: &Row| vec![Some(row.id), row.key];
    let all = snapshot.query("SELECT * FROM by_key", ()).unwrap();
    assert_eq!(all.len(), rows.len(), "{case}");
    assert_rows(&cells_of(&all, &columns), &rows.iter().map(cells).collect::<Vec<_>>(), case);

    for _ in 0..10 {
        let key = Some(rng.i64(0..keys.len()));
        let expected: Vec<Vec<Cell>> = rows.iter().filter(|row| row.key == key).map(cells).collect();
        let answer = snapshot.query("SELECT * FROM by_key WHERE k = $1", [keys.input(key, rng)]).unwrap();
        assert_rows(&cells_of(&answer, &columns), &expected, &format!("key {key:?}, {case}"));

        if let Some(row) = expected.last() {
            let parameters = (keys.input(key, rng), row[0]);
            let answer = snapshot.query("SELECT * FROM by_key WHERE k = $1 AND id = $2", parameters).unwrap();
            assert_eq!(cells_of(&answer, &columns), std::slice::from_ref(row), "{case}");
        }
    }
}

#[test]
fn snapshots_of_a_deep_tree_keep_their_own_rows() {
    for seed in seeds(1..2) {
        let mut rng = Rng::with_seed(seed);
        let keys = Type::named("ARRAY<VARCHAR>").domain(100);
        let mut engine = engine_for(seed);
        let mut t = Source::table(&mut engine, "t", &keys, &Numbers);
        engine.execute("CREATE TABLE by_key AS SELECT id, k FROM t GROUP BY k, id").unwrap();

        let mut snapshots = Vec::new();
        for (ids, deleted_in_100) in
            [(0..TREE_ROWS, 0), (TREE_ROWS - 100..TREE_ROWS + 100, 60), (0..0, 98), (0..500, 0)]
        {
            t.delete_where(&mut engine, |_| rng.u8(..100) < deleted_in_100);
            let rows = t.draw(ids, &mut rng, |rng| keys.draw(rng));
            t.write(&mut engine, &rows, &mut rng);
            commit(&mut engine);
            let mut rows: Vec<Row> = t.rows().collect();
            rows.sort_by_key(|row| (sort_key(row.key, false), row.id));
            snapshots.push((engine.reader().snapshot(), rows));
        }
        for (number, (snapshot, rows)) in snapshots.iter().enumerate() {
            check_snapshot(snapshot, rows, &keys, &mut rng, &format!("seed {seed}, commit {number}"));
        }
    }
}
