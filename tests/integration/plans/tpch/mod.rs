//! TPC-H's queries as views, at a tiny scale.

#[cfg(feature = "sqlite")]
mod answers;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
#[path = "../../../../benches/tpch/workload.rs"]
mod workload;

use millpond::Engine;
use workload::{QUERIES, Query, TABLES, Table};

/// Ten suppliers and 200 parts have no answer to some of the published parameters.
fn query(number: usize) -> Query {
    let parameters = match number {
        2 => Some("1|S|AMERICA"),
        5 => Some("AMERICA|1993-01-01"),
        7 => Some("PERU|MOROCCO"),
        11 => Some("PERU|0.0001"),
        17 => Some("Brand#13|JUMBO PKG"),
        18 => Some("220"),
        19 => Some("Brand#11|Brand#33|Brand#33|1|10|20"),
        20 => Some("g|1994-01-01|PERU"),
        21 => Some("PERU"),
        _ => None,
    };
    Query::new(number, parameters)
}

fn all_columns(table: &Table) -> Vec<usize> {
    (0..table.columns().count()).collect()
}

/// Its views are `q1` to `q22`.
fn engine_with_views(workers: usize) -> Engine {
    let mut script = String::new();
    for table in &TABLES {
        script += &format!("{};", table.declaration(&all_columns(table)));
    }
    for number in QUERIES {
        script += &query(number).as_view(&format!("q{number}"));
    }
    let mut engine = Engine::builder().workers(workers).build().unwrap();
    engine.execute(&script).unwrap();
    engine
}

#[test]
fn tpch_plans_have_no_cross_products() {
    let engine = engine_with_views(1);
    let has_product = |number: &usize| engine.explain(Some(&format!("q{number}"))).unwrap().contains("Cross join");
    assert_eq!(QUERIES.clone().find(has_product), None);
}
