//! The plans that are chosen from the sizes of files give the changes of those that are not.

use std::fs;
use std::path::Path;

use crate::engine::Settings;
use crate::plan::Rewrites;
use crate::{Engine, EngineBuilder, Replay};

const SOURCES: &str = "
    CREATE TABLE shops (id INT PRIMARY KEY, region INT) WITH (PATH='shops.csv');
    CREATE TABLE parts (id INT PRIMARY KEY, brand INT) WITH (PATH='parts.csv');
    CREATE TABLE sales (id INT PRIMARY KEY, shop INT, part INT, n INT) WITH (PATH='sales.csv');";

/// Each query, with what its plan shows if sizes are used.
const SHAPES: [(&str, &str); 6] = [
    ("SELECT region, SUM(n) FROM sales JOIN shops ON shop = shops.id GROUP BY region", "every worker gets all"),
    (
        "SELECT region, COUNT(*) FROM shops JOIN sales ON shop = shops.id AND n <> region GROUP BY 1",
        "every worker gets all",
    ),
    ("SELECT region, COUNT(*) FROM sales LEFT JOIN shops ON shop = shops.id GROUP BY 1", "every worker gets all"),
    ("SELECT COUNT(*) FROM sales WHERE NOT EXISTS (SELECT 1 FROM shops WHERE region = shop)", "every worker gets all"),
    (
        "SELECT parts.id, most FROM parts LEFT JOIN (SELECT part, MAX(n) AS most FROM sales GROUP BY part) x
         ON part = parts.id WHERE brand = 3",
        "Semi join",
    ),
    (
        "SELECT SUM(n) FROM sales JOIN parts ON part = parts.id
         WHERE brand = 3 AND n < (SELECT AVG(n) FROM sales x WHERE x.part = parts.id)",
        "Semi join on sales#2",
    ),
];

/// Records in which keys come again, and some values are NULL. Each of the other columns is below its limit.
fn write_table(path: &Path, header: &str, records: usize, limits: &[u32]) {
    let mut random = fastrand::Rng::with_seed(records as u64);
    let mut text = format!("{header}\n");
    for _ in 0..records {
        text += &random.usize(..records).to_string();
        for &limit in limits {
            text += &if random.u8(..20) == 0 { ",".to_owned() } else { format!(",{}", random.u32(..limit)) };
        }
        text += "\n";
    }
    fs::write(path, text).unwrap();
}

#[test]
fn plans_from_sizes_give_the_changes_of_plain_ones() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    write_table(&path("shops.csv"), "id,region", 40, &[5]);
    write_table(&path("parts.csv"), "id,brand", 30_000, &[20]);
    write_table(&path("sales.csv"), "id,shop,part,n", 20_000, &[40, 3000, 9]);

    for (query, shown) in SHAPES {
        let [sized, plain] = [true, false].map(|use_sizes| {
            let rewrites = Rewrites { use_sizes, ..Rewrites::default() };
            let replay = Replay::new(format!("{SOURCES} CREATE TABLE v AS {query};"))
                .origin(path("script.sql"))
                .engine(EngineBuilder(Settings { rewrites, ..Engine::builder().workers(3).0 }))
                .commit_every(1000)
                .changes("v", path("v.csv"));
            let plan = replay.explain().unwrap();
            assert_eq!(plan.contains(shown), use_sizes, "{query}\n{plan}");
            replay.run().unwrap();
            fs::read_to_string(path("v.csv")).unwrap()
        });
        assert!(sized.lines().count() > 20, "{query}");
        assert_eq!(sized, plain, "{query}");
    }
}
