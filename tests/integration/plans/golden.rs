//! The plans of the views in `scripts`, as `explain` shows them.

use millpond::Engine;

const SOURCES: &str = "
    CREATE TABLE regions (region VARCHAR PRIMARY KEY, country VARCHAR);
    CREATE TABLE users (user_id BIGINT PRIMARY KEY, name VARCHAR, region VARCHAR, ts BIGINT) WITH (TIMESTAMP='ts');
    CREATE TABLE orders (order_id BIGINT PRIMARY KEY, user_id BIGINT, product VARCHAR, qty INT, price DOUBLE);
    CREATE TABLE edges (src INT, dst INT);
    CREATE STREAM clicks (user_id BIGINT, page VARCHAR, ms INT, ts BIGINT) WITH (TIMESTAMP='ts');
    CREATE STREAM buys (user_id BIGINT, amount BIGINT, ts BIGINT) WITH (TIMESTAMP='ts');";

fn engine() -> Engine {
    Engine::builder().workers(1).build().unwrap()
}

fn assert_golden(name: &str, text: &str) {
    insta::with_settings!({prepend_module_to_snapshot => false, snapshot_path => "scripts", omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}

/// Each statement, followed by its relation's plan or by its error.
fn explained(mut engine: Engine, script: &str) -> String {
    engine.execute(SOURCES).unwrap();
    let explain = |statement: &str| {
        let plan = engine.execute(statement).and_then(|_| engine.explain(statement.split_whitespace().nth(2)));
        format!("{statement}\n\n{}\n", plan.unwrap_or_else(|error| format!("error: {}\n", error.message())))
    };
    script.split_terminator(";\n").map(explain).collect()
}

macro_rules! golden {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            let script = include_str!(concat!("scripts/", stringify!($name), ".sql"));
            assert_golden(stringify!($name), &explained(engine(), script));
        }
    )*};
}

golden!(strategies, joins, subqueries, ranking, time);

#[test]
fn the_graph_joins_views_at_their_relations_and_keeps_text_as_text() {
    let mut engine = engine();
    let script = r#"CREATE TABLE visits AS SELECT page, COUNT(*) AS n FROM clicks WHERE page <> '"]; \' GROUP BY page;
                    CREATE TABLE busiest AS SELECT MAX(n) AS n FROM visits;"#;
    engine.execute(SOURCES).unwrap();
    engine.execute(script).unwrap();
    assert_golden("graph", &engine.explain_dot().unwrap());
}

#[test]
fn a_durable_plan_shows_what_it_saves_and_what_it_shares() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::builder().workers(1).state(folder.path()).build().unwrap();
    assert_golden("saved", &explained(engine, include_str!("scripts/saved.sql")));
}
