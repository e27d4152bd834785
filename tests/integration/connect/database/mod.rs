//! What every database sink must do. Each database runs these, and has tests of its own.

use std::collections::BTreeMap;

use super::support::Job;

macro_rules! shared_tests {
    ($database:ty $(, $attribute:meta)?) => {
        shared_tests!(@each $database, [$($attribute)?],
            follows_churn_with_null_keys, keys_swap_places_within_a_commit, takes_any_name_and_text,
            keeps_the_one_row_of_a_total, keeps_a_table_that_is_all_key, refuses_views_with_no_key,
            leaves_other_tables_alone, a_new_run_replaces_the_rows, a_resumed_run_skips_what_it_wrote,
            a_run_that_was_taken_over_stops);
    };
    (@each $database:ty, $attributes:tt, $($name:ident),*) => {
        $(shared_tests!(@one $database, $attributes, $name);)*
    };
    (@one $database:ty, [$($attribute:meta)?], $name:ident) => {
        #[test]
        $(#[$attribute])?
        fn $name() {
            super::$name(&mut <$database>::new());
        }
    };
}

#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;

/// An empty database of a test's own.
trait Database {
    fn url(&self) -> String;

    /// Each row's values as text, joined by `|`. `None` if the statement fails.
    fn try_rows(&mut self, sql: &str) -> Option<Vec<String>>;

    #[track_caller]
    fn rows(&mut self, sql: &str) -> Vec<String> {
        let mut rows = self.try_rows(sql).unwrap_or_else(|| panic!("failed: {sql}"));
        rows.sort();
        rows
    }

    fn sink(&self, view: &str) -> String {
        format!("--sink={view}={}", self.url())
    }

    fn has_stock(&mut self, expected: &[&str]) -> bool {
        self.try_rows("SELECT * FROM stock ORDER BY item").is_some_and(|rows| rows == expected)
    }
}

const STOCK: &str = "CREATE TABLE stock (item VARCHAR PRIMARY KEY, amount INT) WITH (PATH = 'stock.csv');";

fn stock_job(views: &str, records: &str) -> Job {
    let job = Job::new(&format!("{STOCK} {views}"));
    job.write("stock.csv", &format!("item,amount,__deleted\n{records}"));
    job
}

fn follows_churn_with_null_keys(database: &mut impl Database) {
    let job = Job::new(
        "CREATE TABLE sales (id INT PRIMARY KEY, shop INT, till VARCHAR, cents INT) WITH (PATH = 'sales.csv');
         CREATE TABLE takings AS SELECT shop, till, SUM(cents) AS cents FROM sales GROUP BY shop, till;",
    );
    for (seed, commit_every) in [(1, 1), (2, 7), (3, 1000)] {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut log = "id,shop,till,cents,__deleted\n".to_owned();
        let mut sales = BTreeMap::new();
        for _ in 0..120 {
            let id = random.u8(..12);
            let cents = random.i32(1..100);
            let deleted = random.u8(..4) == 0;
            let shop = ["", "1", "2"][random.usize(..3)];
            let till = ["", "a", "b"][random.usize(..3)];
            log += &format!("{id},{shop},{till},{cents},{deleted}\n");
            _ = if deleted { sales.remove(&id) } else { sales.insert(id, (format!("{shop}|{till}"), cents)) };
        }
        let mut takings = BTreeMap::new();
        for (group, cents) in sales.into_values() {
            *takings.entry(group).or_insert(0) += cents;
        }
        let mut expected: Vec<_> = takings.iter().map(|(group, cents)| format!("{group}|{cents}")).collect();
        expected.sort();

        job.write("sales.csv", &log);
        job.succeeds(&[&database.sink("takings"), &format!("--commit-every={commit_every}")]);
        assert_eq!(database.rows("SELECT * FROM takings"), expected, "seed {seed}");
    }
}

fn keys_swap_places_within_a_commit(database: &mut impl Database) {
    let views = "CREATE TABLE owners AS SELECT amount, MAX(item) AS item FROM stock GROUP BY amount;";
    let job = stock_job(views, "a,1,\nb,2,\nc,,\n");
    let mut run = job.spawn(&[&database.sink("owners"), "--commit-every=3", "--follow"]);
    run.until(|| {
        database.try_rows("SELECT * FROM owners ORDER BY item").is_some_and(|rows| rows == ["1|a", "2|b", "|c"])
    });
    job.append("stock.csv", "a,2,\nb,,\nc,1,\n");
    run.until(|| database.rows("SELECT * FROM owners") == ["1|c", "2|a", "|b"]);
}

fn takes_any_name_and_text(database: &mut impl Database) {
    let long = "é".repeat(40);
    let text = "it's \"quoted\"; -- $1 ? \\N {a,b}\n😀";
    let job = Job::new(&format!(
        "CREATE TABLE `my \"view\"` (`select` VARCHAR PRIMARY KEY, `a\"; b $1` VARCHAR, xmin INT, `{long}1` INT, `{long}2` INT);
         INSERT INTO `my \"view\"` VALUES ('{0}', '{0}', 1, 2, 3), ('', 'NULL', 4, 5, 6);",
        text.replace('\'', "''")
    ));
    job.succeeds(&[&database.sink("my \"view\"")]);
    assert_eq!(
        database.rows(r#"SELECT * FROM "my ""view""""#),
        [format!("{text}|{text}|1|2|3"), "|NULL|4|5|6".to_owned()]
    );
    assert_eq!(database.rows(r#"SELECT "a""; b $1" FROM "my ""view""" WHERE "select" = ''"#), ["NULL"]);
}

fn keeps_the_one_row_of_a_total(database: &mut impl Database) {
    let job = stock_job("CREATE TABLE total AS SELECT SUM(amount) AS amount FROM stock;", "a,1,\n");
    let mut run = job.spawn(&[&database.sink("total"), "--follow"]);
    run.until(|| database.try_rows("SELECT * FROM total").is_some_and(|rows| rows == ["1"]));
    job.append("stock.csv", "b,2,\n");
    run.until(|| database.rows("SELECT * FROM total") == ["3"]);
}

fn keeps_a_table_that_is_all_key(database: &mut impl Database) {
    let job = stock_job("CREATE TABLE amounts AS SELECT DISTINCT amount FROM stock;", "a,1,\nb,,\nc,1,\nb,2,\nd,,\n");
    job.succeeds(&[&database.sink("amounts"), "--commit-every=1"]);
    assert_eq!(database.rows("SELECT * FROM amounts"), ["", "1", "2"]);
}

fn refuses_views_with_no_key(database: &mut impl Database) {
    let job =
        stock_job("CREATE TABLE amounts AS SELECT amount FROM stock; CREATE STREAM log AS SELECT * FROM stock;", "");
    assert!(job.fails(&[&database.sink("amounts")], "amounts has no key").contains("select item as well"));
    job.fails(&[&database.sink("log")], "log is a stream");
    assert_eq!(database.try_rows("SELECT * FROM amounts"), None);
}

fn leaves_other_tables_alone(database: &mut impl Database) {
    let job = stock_job("", "a,1,\n");
    // The second time, the table has the name of one that a sink did make.
    for _ in 0..2 {
        database.rows("CREATE TABLE stock (item TEXT PRIMARY KEY, amount INT)");
        database.rows("INSERT INTO stock VALUES ('mine', 7)");
        job.fails(&[&database.sink("stock")], "stock already exists, and millpond did not make it");
        assert!(database.has_stock(&["mine|7"]));
        database.rows("DROP TABLE stock");
        job.succeeds(&[&database.sink("stock")]);
        assert!(database.has_stock(&["a|1"]));
        database.rows("DROP TABLE stock");
    }
}

fn a_new_run_replaces_the_rows(database: &mut impl Database) {
    stock_job("", "a,1,\nb,2,\n").succeeds(&[&database.sink("stock"), "--commit-every=1"]);
    database.rows("CREATE INDEX by_amount ON stock (amount)");
    stock_job("", "c,3,\n").succeeds(&[&database.sink("stock")]);
    assert!(database.has_stock(&["c|3"]));
    database.rows("DROP INDEX by_amount");

    let reshaped = "CREATE TABLE stock (item VARCHAR PRIMARY KEY, a INT, b INT); INSERT INTO stock VALUES ('d', 4, 5);";
    Job::new(reshaped).succeeds(&[&database.sink("stock")]);
    assert!(database.has_stock(&["d|4|5"]));
}

fn a_resumed_run_skips_what_it_wrote(database: &mut impl Database) {
    let job = stock_job("", "a,1,\nb,2,\n");
    let flags = [&database.sink("stock"), "--state=state", "--commit-every=1"];
    job.succeeds(&flags);
    database.rows("UPDATE stock SET amount = 99 WHERE item = 'a'");
    job.append("stock.csv", "b,,true\nc,3,\n");
    job.succeeds(&flags);
    assert!(database.has_stock(&["a|99", "c|3"]), "only the new commits are applied");

    database.rows("DROP TABLE stock");
    job.succeeds(&flags);
    assert!(database.has_stock(&["a|1", "c|3"]), "a lost table is filled from the state");
}

fn a_run_that_was_taken_over_stops(database: &mut impl Database) {
    let job = stock_job("", "a,1,\n");
    let mut run = job.spawn(&[&database.sink("stock"), "--follow"]);
    run.until(|| database.has_stock(&["a|1"]));
    stock_job("", "z,9,\n").succeeds(&[&database.sink("stock")]);
    job.append("stock.csv", "b,2,\n");
    run.fails("the table no longer holds this run's last commit");
    assert!(database.has_stock(&["z|9"]));
}

/// Writes a table with a column of each type: a row of values, one of extremes, and one of NULLs.
fn write_every_type(database: &impl Database) {
    let job = Job::new(
        "CREATE TABLE kinds (id INT PRIMARY KEY, flag BOOLEAN, big BIGINT, real DOUBLE, price DECIMAL(38, 2), raw BYTES,
             day DATE, clock TIME, moment TIMESTAMP, tags ARRAY<VARCHAR>) WITH (PATH = 'kinds.jsonl');",
    );
    let records = [
        r#"{"id":1,"flag":true,"big":5,"real":0.5,"price":12.25,"raw":"aGk=","day":"2024-02-29","clock":"12:30:01.250","#,
        "\"moment\":\"2024-02-29T12:30:01.250Z\",\"tags\":[\"a\",null]}\n",
        r#"{"id":2,"flag":false,"big":-9223372036854775808,"real":"NaN","price":123456789012345678901234567890.12,"#,
        "\"day\":\"1900-01-01\",\"moment\":\"1969-12-31T23:59:59.999Z\",\"tags\":[]}\n{\"id\":3}\n",
    ];
    job.write("kinds.jsonl", &records.concat());
    job.succeeds(&[&database.sink("kinds")]);
}

/// Writes a table with the types that only some databases have: a row of values, and one of NULLs.
fn write_rich_types(database: &impl Database) {
    let job = Job::new(
        r#"CREATE TABLE rich (id UUID PRIMARY KEY, at TIMESTAMPTZ, took INTERVAL, doc JSONB);
           INSERT INTO rich VALUES
             ('00000000-0000-0000-0000-000000000001', '2024-02-29 12:30:01.000001+02', '1 mon 2 days 00:00:03', '{"a": 1.50}'),
             ('00000000-0000-0000-0000-000000000002', NULL, NULL, NULL);"#,
    );
    job.succeeds(&[&database.sink("rich")]);
}
