//! Pull queries.

use std::collections::BTreeMap;

use millpond::{DataType, Decimal, ErrorKind, Value};

use super::engine_with;

type Key = (Option<i32>, Option<String>);

/// Rust puts `None` first, and SQL puts NULL last.
fn in_sql_order((a, b): &Key) -> impl Ord + use<> {
    (a.is_none(), *a, b.is_none(), b.clone())
}

#[test]
fn lookups_give_what_filtering_every_row_gives() {
    type Condition = (&'static str, fn(&Key, i64, i32, &str) -> bool);
    let conditions: [Condition; 8] = [
        ("a = $1 AND b = $2", |(a, b), _, x, y| *a == Some(x) && b.as_deref() == Some(y)),
        ("$2 = b AND $1 + 1 = a", |(a, b), _, x, y| *a == Some(x + 1) && b.as_deref() == Some(y)),
        ("a = $1 AND b <> $2", |(a, b), _, x, y| *a == Some(x) && b.as_ref().is_some_and(|b| b != y)),
        ("a IN ($1, 2, NULL, $1) AND b IN ($2, 'a')", |(a, b), _, x, y| {
            a.is_some_and(|a| a == x || a == 2) && b.as_ref().is_some_and(|b| b == y || b == "a")
        }),
        ("a IS NULL AND b = $2 AND v > $1", |(a, b), v, x, y| a.is_none() && b.as_deref() == Some(y) && v > x.into()),
        ("(a = $1 OR a IS NULL) AND b = $2", |(a, b), _, x, y| a.is_none_or(|a| a == x) && b.as_deref() == Some(y)),
        ("a = $1 OR b = $2", |(a, b), _, x, y| *a == Some(x) || b.as_deref() == Some(y)),
        ("a = $1 AND a = 1 AND b >= $2", |(a, b), _, x, y| x == 1 && *a == Some(1) && b.as_deref() >= Some(y)),
    ];
    let texts = ["", "a", "ab", "b"];
    let mut rng = fastrand::Rng::with_seed(7);
    let mut engine = engine_with("CREATE TABLE t (v BIGINT, a INT, b VARCHAR, PRIMARY KEY (a, b));");
    let mut model: BTreeMap<Key, i64> = BTreeMap::new();
    for _ in 0..12 {
        for _ in 0..15 {
            let a = rng.choice([Some(-1), Some(0), Some(1), Some(2), None]).unwrap();
            // One past the texts is NULL.
            let b = texts.get(rng.usize(..=texts.len())).map(|b| b.to_string());
            let key = (a, b);
            if rng.u8(..3) == 0 {
                engine.delete("t", &key).unwrap();
                model.remove(&key);
            } else {
                let v = rng.i64(-3..3);
                engine.insert("t", &(v, key.0, &key.1)).unwrap();
                model.insert(key, v);
            }
        }
        engine.commit().unwrap();
        for (condition, holds) in conditions {
            let (x, y) = (rng.i32(-1..3), texts[rng.usize(..4)]);
            let rows = engine.reader().snapshot().query(&format!("SELECT a, b FROM t WHERE {condition}"), (x, y));
            let mut expected: Vec<Key> =
                model.iter().filter(|(k, v)| holds(k, **v, x, y)).map(|(k, _)| k.clone()).collect();
            expected.sort_by_key(in_sql_order);
            assert_eq!(rows.unwrap().deserialize::<Key>().unwrap(), expected, "{condition} with {x}, {y:?}");
        }
    }
}

#[test]
fn a_lookup_touches_no_other_row() {
    let engine = engine_with(
        "CREATE TABLE t (shop INT, day INT, n INT, PRIMARY KEY (shop, day));
         INSERT INTO t VALUES (1, 1, 0), (2, 1, 5), (2, 2, 2), (3, 1, 0);",
    );
    let query =
        |condition| engine.reader().snapshot().query(&format!("SELECT n FROM t WHERE 10 / n > 0 {condition}"), ());
    assert_eq!(query("").unwrap_err().kind(), ErrorKind::Expression);
    assert_eq!(query("AND shop = 2").unwrap().deserialize::<i32>().unwrap(), [5, 2]);
    assert_eq!(query("AND day = 2 AND shop = 2").unwrap().deserialize::<i32>().unwrap(), [2]);
}

#[test]
fn offset_and_limit_count_every_copy_of_a_row() {
    let engine =
        engine_with("CREATE TABLE t (n INT, tie INT); INSERT INTO t VALUES (1, 9), (2, 8), (2, 8), (2, 8), (3, 7);");
    let snapshot = engine.reader().snapshot();
    let page = |offset, limit| snapshot.query("SELECT n FROM t ORDER BY tie LIMIT $1 OFFSET $2", (limit, offset));
    for (offset, limit) in (0..7).flat_map(|offset| (0..7).map(move |limit| (offset, limit))) {
        let expected: Vec<i32> = [3, 2, 2, 2, 1].into_iter().skip(offset as usize).take(limit as usize).collect();
        assert_eq!(page(offset, limit).unwrap().deserialize::<i32>().unwrap(), expected);
    }
    assert_eq!(page(0, -1).unwrap_err().message(), "LIMIT must not be negative");
    assert_eq!(snapshot.query("SELECT * FROM t", ()).unwrap().len(), 5);
}

#[test]
fn joins_and_aggregates_take_parameters() {
    let engine = engine_with(
        "CREATE TABLE staff (id INT PRIMARY KEY, boss INT, pay INT);
         INSERT INTO staff VALUES (1, NULL, 90), (2, 1, 50), (3, 1, 60), (4, 2, 10);",
    );
    let sql = "SELECT b.pay, SUM(s.pay) FROM staff b JOIN staff s ON s.boss = b.id WHERE b.id = $1 GROUP BY b.pay";
    let answer =
        |boss: i32| engine.reader().snapshot().query(sql, (boss,)).unwrap().deserialize::<(i32, i64)>().unwrap();
    assert_eq!([answer(1), answer(2), answer(3)], [vec![(90, 110)], vec![(50, 10)], vec![]]);
}

#[test]
fn a_parameter_means_what_the_same_literal_means() {
    let engine =
        engine_with("CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(5, 2)); INSERT INTO t VALUES (1, 1.01);");
    let count = |condition: &str, value: Value| {
        engine.reader().snapshot().query(&format!("SELECT * FROM t WHERE {condition}"), [value]).unwrap().len()
    };
    assert_eq!(count("price = $1", Decimal::new(1005, 3).into()), 0);
    assert_eq!(count("price = $1", Decimal::new(1010, 3).into()), 1);
    assert_eq!(count("price < $1", 1_000_000.into()), 1);
    assert_eq!(count("id < $1", 1.4.into()), 1);
    assert_eq!(count("id = $1", (1_i64 << 32 | 1).into()), 0);
    assert_eq!(count("id = $1", Value::Null), 0);
}

#[test]
fn a_prepared_query_follows_a_table_that_is_made_again() {
    let mut engine = engine_with("CREATE TABLE t (id INT PRIMARY KEY, x INT); INSERT INTO t VALUES (1, 2);");
    let before = engine.reader().snapshot();
    let prepared = before.prepare("SELECT x FROM t WHERE id = $1").unwrap();
    assert_eq!(prepared.parameters(), [DataType::Int]);

    engine.execute("DROP TABLE t;").unwrap();
    assert_eq!(engine.reader().snapshot().run(&prepared, 1).unwrap_err().kind(), ErrorKind::UnknownRelation);
    engine.execute("CREATE TABLE t (x VARCHAR, id INT PRIMARY KEY); INSERT INTO t VALUES ('new', 1);").unwrap();
    engine.commit().unwrap();
    assert_eq!(engine.reader().snapshot().run(&prepared, 1).unwrap().deserialize::<String>().unwrap(), ["new"]);
    assert_eq!(before.run(&prepared, 1).unwrap().deserialize::<i32>().unwrap(), [2]);
}

#[test]
fn a_snapshot_refuses_what_it_cannot_answer() {
    let snapshot = engine_with("CREATE STREAM s (n INT); CREATE TABLE t (n INT);").reader().snapshot();
    let refusal = |sql| snapshot.query(sql, ()).unwrap_err().message().to_owned();
    assert_eq!(refusal("SELECT * FROM s"), "a stream's past events are not kept");
    assert_eq!(refusal("INSERT INTO t VALUES (1)"), "a snapshot answers only pull queries");
    assert_eq!(refusal("SELECT 1; SELECT 2"), "expected one query, found 2");
    assert_eq!(refusal("SELECT * FROM t WHERE n IN ($1, $2)"), "the statement has 2 parameters, but was given 0");
}
