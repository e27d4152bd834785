//! Each shape of join that the planner improves gives the rows of the plain one.

use super::tables;
use crate::engine::Settings;
use crate::plan::Rewrites;
use crate::{Engine, EngineBuilder};

const SOURCES: &str = "
    CREATE TABLE t (id INT PRIMARY KEY, g INT, v INT);
    CREATE TABLE r (g INT, lo INT, hi INT);
    CREATE STREAM s (g INT, v INT);";

/// Each query, in which `?` is each inequality in turn, with what its improved plan shows.
const SHAPES: [(&str, &str); 34] = [
    ("SELECT * FROM r JOIN t ON t.id = r.lo AND t.v + r.hi ? 5", "right table's index"),
    ("SELECT t.v, r.g FROM t JOIN r ON t.id = r.lo WHERE r.hi ? 4", "left table's index"),
    ("SELECT a.id, b.v, b.g FROM t a LEFT JOIN t b ON b.id = a.v WHERE a.g ? 0", "right table's index"),
    ("SELECT hi FROM r WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.id = r.lo) AND g ? 0", "right table's index"),
    ("SELECT hi ? 3 AS x, EXISTS (SELECT 1 FROM t WHERE t.id = r.lo) AS found FROM r", "right table's index"),
    ("SELECT s.g ? 0 AS x, t.v FROM s LEFT JOIN t ON t.id = s.v", "table's index, and keeps nothing"),
    ("SELECT * FROM t JOIN r ON t.v ? r.lo", "range join"),
    ("SELECT * FROM t JOIN r ON t.v ? r.lo - 1 AND t.v <= r.hi + 1", "range join"),
    ("SELECT * FROM t FULL JOIN r ON t.g = r.g AND t.v ? r.lo AND r.hi > t.id AND t.v <> r.hi", "range join"),
    ("SELECT * FROM t LEFT JOIN r ON CAST(t.v AS VARCHAR) ? CAST(r.lo AS VARCHAR)", "range join"),
    ("SELECT * FROM t WHERE NOT EXISTS (SELECT 1 FROM r WHERE t.v ? r.lo AND t.v < r.hi)", "range join"),
    ("SELECT * FROM t WHERE EXISTS (SELECT 1 FROM r WHERE r.g = t.g AND r.lo ? t.v)", "extreme"),
    ("SELECT id, EXISTS (SELECT 1 FROM t b WHERE b.v ? t.v) AS found FROM t", "extreme"),
    ("SELECT id FROM t WHERE NOT EXISTS (SELECT 1 FROM r WHERE r.lo ? t.v)", "extreme"),
    ("SELECT id FROM t WHERE v ? (SELECT AVG(lo) FROM r)", "extreme"),
    ("SELECT id FROM t WHERE v ? (SELECT 0.5 * SUM(lo) FROM r WHERE r.g = t.g)", "extreme"),
    ("SELECT t.id FROM (SELECT MIN(hi) AS m FROM r) x JOIN t ON x.m ? t.v", "extreme"),
    ("SELECT id, (SELECT MAX(lo) FROM r WHERE lo ? t.v) AS near FROM t", "as-of join|Window functions"),
    ("SELECT id, (SELECT MIN(lo) FROM r WHERE r.g = t.g AND lo ? t.v) AS near FROM t", "as-of join|Window functions"),
    ("SELECT id, (SELECT COUNT(*) FROM t b WHERE b.v ? t.v) AS place FROM t", "Window functions"),
    (
        "SELECT t.id, SUM(hi) AS total, COUNT(hi) AS n, AVG(lo) AS mean FROM r JOIN t ON r.g = t.g AND r.lo ? t.v GROUP BY t.id",
        "Window functions",
    ),
    ("SELECT * FROM t JOIN r ON (t.v = r.lo AND t.id ? r.hi) OR t.g = r.g OR t.v = r.hi", "Union all"),
    ("SELECT s.v, r.hi FROM s LEFT JOIN r ON s.v ? r.lo AND s.v <= r.hi", "keeps the table in order"),
    ("SELECT s.v, r.hi FROM s JOIN r ON (s.v = r.lo OR s.g = r.g) AND s.v ? r.hi", "Union all"),
    ("SELECT * FROM t LEFT JOIN r ON (t.v = r.lo AND t.id ? r.hi) OR t.g = r.g", "Union all"),
    ("SELECT * FROM r WHERE EXISTS (SELECT 1 FROM t WHERE t.v = r.lo OR (t.id = r.hi AND t.g ? 0))", "Union all"),
    ("SELECT * FROM r WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.g = r.g AND t.v + r.lo ? 7)", "Inner join"),
    ("SELECT lo, EXISTS (SELECT 1 FROM t WHERE t.g = r.g AND t.v <> r.lo AND t.id ? 3) AS found FROM r", "Inner join"),
    ("SELECT id, v - (SELECT MAX(lo) FROM r WHERE hi ? 4) AS gap FROM t", "every worker gets all"),
    ("SELECT lo FROM r WHERE lo = (SELECT MIN(v) FROM t WHERE id ? 3)", "every worker gets all"),
    ("SELECT s.v, x.n FROM s JOIN (SELECT COUNT(*) AS n FROM r WHERE lo ? 3) x ON s.v = x.n", "every worker gets all"),
    (
        "SELECT r.hi, SUM(v) AS total, MAX(v) AS most FROM t JOIN r ON t.g = r.g WHERE id ? 3 GROUP BY r.hi",
        "Aggregate by t.g",
    ),
    ("SELECT COUNT(lo) AS n, SUM(hi) FILTER (WHERE lo ? 3) AS total FROM t JOIN r ON t.g = r.g", "Aggregate by r.g"),
    (
        "SELECT t.v, MIN(lo) AS least, COUNT(*) AS n FROM t JOIN r ON t.g = r.g WHERE hi ? 4 GROUP BY t.v",
        "Aggregate by r.g",
    ),
];

fn queries() -> impl Iterator<Item = (String, &'static str)> {
    SHAPES
        .into_iter()
        .flat_map(|(query, shown)| ["<", "<=", ">", ">="].map(|symbol| (query.replace('?', symbol), shown)))
}

fn engine(is_improved: bool) -> Engine {
    let rewrites = Rewrites {
        narrow_joins: is_improved,
        share_indexes: is_improved,
        spread_joins: is_improved,
        aggregate_early: is_improved,
        ..Rewrites::default()
    };
    let mut engine = EngineBuilder(Settings { rewrites, ..Engine::builder().workers(2).0 }).build().unwrap();
    engine.execute(SOURCES).unwrap();
    for (view, (query, shown)) in queries().enumerate() {
        engine
            .execute(&format!("CREATE VIEW v{view} AS {query}; CREATE TABLE rows{view} AS SELECT * FROM v{view}"))
            .unwrap();
        let plan = engine.explain(Some(&format!("v{view}"))).unwrap();
        assert_eq!(shown.split('|').any(|shown| plan.contains(shown)), is_improved, "{query}\n{plan}");
        assert!(!is_improved || !plan.contains("QUADRATIC"), "{query}\n{plan}");
    }
    engine
}

fn random_write(random: &mut fastrand::Rng) -> String {
    let id = random.i32(0..8);
    let mut value = |limit| if random.u8(..8) == 0 { "NULL".to_owned() } else { random.i32(-1..limit).to_string() };
    let [g, a, b] = [value(1), value(9), value(9)];
    match random.u8(..8) {
        0 => format!("DELETE FROM t WHERE id = {id}"),
        1 => format!("DELETE FROM r WHERE lo = {a} OR hi = {b}"),
        2 => format!("INSERT INTO s VALUES ({g}, {a})"),
        3 => format!("INSERT INTO r VALUES ({g}, {a}, {b}), ({g}, {a}, {b})"),
        4 => format!("INSERT INTO r VALUES ({g}, {a}, {b})"),
        _ => format!("INSERT INTO t VALUES ({id}, {g}, {a})"),
    }
}

fn tables_after(engine: &mut Engine, writes: &str) -> Vec<String> {
    engine.execute(writes).unwrap();
    assert_eq!(engine.commit().unwrap().problems, []);
    tables(engine)
}

#[test]
fn improved_joins_give_the_rows_of_plain_ones() {
    let mut engines = [true, false].map(engine);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..30 {
        let writes: Vec<String> = (0..random.usize(1..5)).map(|_| random_write(&mut random)).collect();
        let [improved, plain] = engines.each_mut().map(|engine| tables_after(engine, &writes.join(";")));
        assert_eq!(improved, plain);
    }

    // A pull query has no keys to go by, and so may choose otherwise than a view.
    let [improved, plain] = &mut engines;
    for (view, (query, _)) in queries().enumerate().filter(|(_, (query, _))| !query.contains("FROM s")) {
        let rows = |engine: &mut Engine, query: &str| {
            let mut rows: Vec<_> = engine.query(query, ()).unwrap().iter().collect();
            rows.sort();
            rows
        };
        assert_eq!(rows(improved, &query), rows(plain, &format!("SELECT * FROM v{view}")), "{query}");
    }
}

#[test]
fn joins_stay_right_as_their_keys_fill_and_empty() {
    let mut engines = [true, false].map(engine);
    let mut random = fastrand::Rng::with_seed(2);
    for round in 0..4 {
        // Enough rows to a key that a range join orders them, and then few enough that every store is compacted.
        let mut row = |first: i32| format!("({first}, {}, {})", random.i32(0..2), random.i32(0..40));
        let of_t: Vec<String> = (0..90).map(&mut row).collect();
        let of_r: Vec<String> = (0..90).map(|_| row(0)).collect();
        let fill = format!("INSERT INTO t VALUES {}; INSERT INTO r VALUES {}", of_t.join(","), of_r.join(","));
        let empty = format!("DELETE FROM t WHERE id % 8 <> {round}; DELETE FROM r WHERE hi % 8 <> {round}");
        for writes in [fill, empty] {
            let [improved, plain] = engines.each_mut().map(|engine| tables_after(engine, &writes));
            assert_eq!(improved, plain);
        }
    }
}

#[test]
fn a_join_that_nothing_narrows_is_flagged() {
    let mut engine = Engine::builder().workers(1).build().unwrap();
    engine.execute(&format!("{SOURCES} CREATE VIEW v AS SELECT * FROM t JOIN r ON t.v + r.lo = 5")).unwrap();
    assert!(engine.explain(Some("v")).unwrap().contains("QUADRATIC"));
}
