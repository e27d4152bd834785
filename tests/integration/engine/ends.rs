//! A replay keeps only the rows that can still matter, and gives what an engine that keeps all does.

use std::fmt::Write;

use millpond::Stats;

use super::{Folder, engine, printed, select};

/// More than a round has, so that the workers learn of the first table's end while the second goes on.
const LARGE_RECORDS: usize = 45_000;

const TABLES: &str = "
    CREATE TABLE small (id INT PRIMARY KEY, k INT, v INT) WITH (PATH = 'small.csv');
    CREATE TABLE large (id INT PRIMARY KEY, k INT, v INT) WITH (PATH = 'large.csv');";

/// Upserts and deletes, of keys that rise at first.
fn records(count: usize, random: &mut fastrand::Rng) -> String {
    let mut text = "id,k,v,__deleted\n".to_owned();
    for record in 0..count {
        let id = if record < count / 2 { record } else { random.usize(..count) };
        let k = if random.u8(..20) == 0 { String::new() } else { random.usize(..300).to_string() };
        writeln!(text, "{id},{k},{},{}", random.u8(..100), random.u8(..8) == 0).unwrap();
    }
    text
}

/// Checks that each query, whose columns are `x` and `y`, has the same sums in a replay and in a live engine.
fn check(queries: &[&str], last_statement: &str) -> Stats {
    let mut random = fastrand::Rng::with_seed(1);
    let folder =
        Folder::with(&[("small.csv", &records(200, &mut random)), ("large.csv", &records(LARGE_RECORDS, &mut random))]);
    let mut script = TABLES.to_owned();
    for (view, query) in queries.iter().enumerate() {
        write!(script, "CREATE TABLE v{view} AS SELECT COUNT(*) AS n, SUM(x) AS x, SUM(y) AS y FROM ({query}) q;")
            .unwrap();
    }
    script += last_statement;

    let mut replay = folder.replay(&script).commit_every(5000);
    for view in 0..queries.len() {
        replay = replay.output(&format!("v{view}"), folder.path(&format!("v{view}.csv")));
    }
    let stats = replay.run().unwrap().stats;
    let (mut live, _running) = folder.replay(&script).start().unwrap();
    for (view, query) in queries.iter().enumerate() {
        let expected = select(&mut live, &format!("SELECT * FROM v{view}")).concat();
        assert_eq!(folder.read(&format!("v{view}.csv")), format!("n,x,y\n{expected}\n"), "{query}");
    }
    stats
}

fn rows_held(stats: &Stats, view: &str, operator: &str) -> u64 {
    stats.operators.iter().find(|own| own.view == view && own.operator == operator).unwrap().state_rows
}

const INNER: &str = "SELECT s.v AS x, l.v AS y FROM small s JOIN large l ON s.k = l.k";

#[test]
fn a_join_keeps_no_rows_for_a_side_that_has_ended() {
    let stats = check(
        &[
            INNER,
            "SELECT s.v AS x, l.v AS y FROM small s FULL JOIN large l ON s.k = l.k",
            "SELECT s.v AS x, l.v AS y FROM large l FULL JOIN small s ON s.k = l.k AND s.v < l.v - 97",
            "SELECT v AS x, k AS y FROM small s WHERE EXISTS (SELECT 1 FROM large l WHERE l.k = s.k AND l.v = s.v)",
            "SELECT v AS x, k AS y FROM large l WHERE NOT EXISTS (SELECT 1 FROM small s WHERE l.k = s.k)",
            "SELECT v AS x, k AS y FROM large l WHERE v > (SELECT AVG(v) FROM small s WHERE l.k = s.k)",
            "SELECT v AS x, k AS y FROM small s WHERE v > (SELECT AVG(v) FROM large l WHERE l.k = s.k)",
        ],
        "",
    );
    // Each of the two workers has all of the small table.
    assert!((1..=2 * 200).contains(&rows_held(&stats, "v0", "join")));
    assert_eq!(rows_held(&stats, "small", "upsert"), 0);
}

#[test]
fn a_table_that_the_script_writes_to_does_not_end() {
    let stats = check(&[INNER], "UPDATE small SET k = k + 1;");
    assert!(rows_held(&stats, "v0", "join") > 10_000);
}

#[test]
fn a_table_keeps_only_the_rows_that_some_view_wants() {
    let queries = [
        "SELECT v AS x, k AS y FROM large WHERE v < 2",
        "SELECT v AS x, k AS y FROM large WHERE k = 7 AND 10 / (v + 1) > 0",
    ];
    let stats = check(&queries, "");
    assert!((1..1500).contains(&rows_held(&stats, "large", "upsert")));
    let sift = stats.stateless_operators.iter().find(|operator| operator.operator == "sift").unwrap();
    assert_eq!(sift.rows_in, LARGE_RECORDS as u64);

    let stats = check(&[queries[0], "SELECT v AS x, k AS y FROM large"], "");
    assert!(rows_held(&stats, "large", "upsert") > 10_000);
}

#[test]
fn a_row_is_retracted_as_it_was_given() {
    let mut engine = engine(
        "CREATE TABLE t (id INT PRIMARY KEY, x DOUBLE, xs ARRAY<DOUBLE>);
         CREATE TABLE v AS SELECT ATAN2(x, -1) AS a, ATAN2(xs[1], -1) AS b FROM t;",
    );
    engine.insert("t", &(1, -0.0, [-0.0])).unwrap();
    engine.commit().unwrap();
    engine.delete("t", &1).unwrap();
    assert!(select(&mut engine, "SELECT * FROM v").is_empty());
}

#[test]
fn a_join_sees_a_shared_table_as_of_its_own_step() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut prices = [None; 50];
    let mut files = ["id,price,timestamp\n".to_owned(), "item,timestamp\n".to_owned()];
    let mut paid = 0;
    // The table runs some rounds ahead of the joins.
    for time in 0..3 * LARGE_RECORDS {
        let item = random.usize(..prices.len());
        if random.bool() {
            let price = *prices[item].insert(random.u64(..100));
            writeln!(files[0], "{item},{price},{time}").unwrap();
        } else {
            paid += prices[item].unwrap_or(0);
            writeln!(files[1], "{item},{time}").unwrap();
        }
    }
    let worth: u64 = prices.iter().flatten().sum();

    let folder = Folder::with(&[("prices.csv", &files[0]), ("sales.csv", &files[1])]);
    let replay = folder.replay(
        "CREATE TABLE prices (id INT PRIMARY KEY, price INT, timestamp BIGINT) WITH (PATH = 'prices.csv');
         CREATE STREAM sales (item INT, timestamp BIGINT) WITH (PATH = 'sales.csv');
         CREATE TABLE paid AS SELECT SUM(price) FROM sales JOIN prices ON id = item;
         CREATE TABLE worth AS
             SELECT SUM(price) FROM (SELECT item, COUNT(*) AS n FROM sales GROUP BY item) s JOIN prices ON id = item WHERE n > 0;",
    );
    assert_eq!(printed(replay.commit_every(1000)), [format!("paid: {paid}"), format!("worth: {worth}")]);
}
