//! A state directory is resumed by a planner that makes other choices than the one that wrote it.

use std::ops::Range;
use std::path::Path;

use super::tables;
use crate::engine::Settings;
use crate::plan::Rewrites;
use crate::{Engine, EngineBuilder};

const NO_REWRITES: Rewrites = Rewrites {
    order_joins: false,
    share_subplans: false,
    spread_aggregates: false,
    identify_events: false,
    narrow_joins: false,
    share_indexes: false,
    use_sizes: false,
    spread_joins: false,
    aggregate_early: false,
};

const SOURCES: &str = "
    CREATE STREAM sales (shop INT, item VARCHAR, cents BIGINT, note VARCHAR);
    CREATE TABLE stock (id INT PRIMARY KEY, shop INT, item VARCHAR, cents BIGINT);";

/// Each is made over the stream and over the table.
const QUERIES: [(&str, &str); 3] = [
    (
        "spread",
        "SELECT shop, COUNT(DISTINCT item) AS items, MAX(cents) AS dearest, SUM(cents) AS cents FROM {} GROUP BY shop",
    ),
    (
        "shared",
        "WITH totals AS (SELECT shop, SUM(cents) AS cents FROM {} GROUP BY shop)
         SELECT * FROM totals UNION ALL SELECT * FROM totals",
    ),
    (
        "joined",
        "SELECT a.shop, a.n, b.item, b.cents
         FROM (SELECT shop, COUNT(*) AS n FROM {} GROUP BY shop) a,
           (SELECT item, SUM(cents) AS cents FROM {} GROUP BY item) b,
           (SELECT DISTINCT shop, item FROM {}) c
         WHERE a.shop = c.shop AND b.item = c.item",
    ),
];

fn open(directory: &Path, rewrites: Rewrites, checkpoint_every: u64) -> Engine {
    let settings = Engine::builder().workers(2).state(directory).checkpoint_every(checkpoint_every);
    EngineBuilder(Settings { rewrites, ..settings.0 }).build().unwrap()
}

fn create_views(engine: &mut Engine) {
    for source in ["sales", "stock"] {
        for (name, query) in QUERIES {
            engine.execute(&format!("CREATE TABLE {name}_{source} AS {}", query.replace("{}", source))).unwrap();
        }
    }
}

fn write(engine: &mut Engine, seeds: Range<u64>) {
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let (shop, item, cents) = (random.i32(0..3), random.char('a'..='e'), random.i64(0..100));
        engine.insert("sales", &(shop, item.to_string(), cents, "unread")).unwrap();
        engine.insert("stock", &(random.i32(0..9), shop, item.to_string(), cents)).unwrap();
        engine.commit().unwrap();
    }
}

fn plans(engine: &Engine, source: &str) -> Vec<String> {
    QUERIES.iter().map(|(name, _)| engine.explain(Some(&format!("{name}_{source}"))).unwrap()).collect()
}

#[test]
fn views_of_streams_keep_their_plans_and_views_of_tables_get_new_ones() {
    let mut unbroken = Engine::builder().workers(1).build().unwrap();
    unbroken.execute(SOURCES).unwrap();
    write(&mut unbroken, 0..4);
    create_views(&mut unbroken);
    write(&mut unbroken, 4..45);

    // With checkpoints the views are in the last one. Without, they and their first rows are in the log.
    for checkpoint_every in [7, 1000] {
        let mut first_plans = Vec::new();
        for [before, after] in [[Rewrites::default(), NO_REWRITES], [NO_REWRITES, Rewrites::default()]] {
            let folder = tempfile::tempdir().unwrap();
            let mut engine = open(folder.path(), before, checkpoint_every);
            engine.execute(SOURCES).unwrap();
            write(&mut engine, 0..4);
            create_views(&mut engine);
            write(&mut engine, 4..20);
            let (of_stream, of_table) = (plans(&engine, "sales"), plans(&engine, "stock"));
            drop(engine);

            let mut engine = open(folder.path(), after, checkpoint_every);
            assert_eq!(plans(&engine, "sales"), of_stream);
            assert!(plans(&engine, "stock").iter().zip(&of_table).all(|(now, before)| now != before));
            write(&mut engine, 20..35);
            drop(engine);

            let mut engine = open(folder.path(), before, checkpoint_every);
            write(&mut engine, 35..45);
            assert_eq!(tables(&mut engine), tables(&mut unbroken));
            first_plans.push(of_stream);
        }
        let differ = first_plans[0].iter().zip(&first_plans[1]).all(|(a, b)| a != b);
        assert!(differ, "both planners make the same plan of a view, so it shows nothing");
    }
}
