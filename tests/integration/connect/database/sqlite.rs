use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::{Database, stock_job, write_every_type, write_rich_types};

struct Sqlite(tempfile::TempDir);

impl Sqlite {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn connect(&self) -> Connection {
        Connection::open(self.0.path().join("views.db")).unwrap()
    }
}

impl Database for Sqlite {
    fn url(&self) -> String {
        format!("sqlite:{}", self.0.path().join("views.db").display())
    }

    fn try_rows(&mut self, sql: &str) -> Option<Vec<String>> {
        let text = |value: ValueRef| match value {
            ValueRef::Null => String::new(),
            ValueRef::Integer(n) => n.to_string(),
            ValueRef::Real(x) => x.to_string(),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        };
        let connection = self.connect();
        let mut statement = connection.prepare(sql).ok()?;
        let width = statement.column_count();
        let mut rows = statement.raw_query();
        let mut found = Vec::new();
        while let Some(row) = rows.next().ok()? {
            found.push((0..width).map(|index| text(row.get_ref_unwrap(index))).collect::<Vec<_>>().join("|"));
        }
        Some(found)
    }
}

shared_tests!(Sqlite);

#[test]
fn stores_every_type() {
    let mut database = Sqlite::new();
    write_every_type(&database);
    let expected = [
        r#"1|1|5|0.5|12.25|hi|2024-02-29|12:30:01.250|2024-02-29T12:30:01.250|["a",null]"#,
        "2|0|-9223372036854775808|NaN|123456789012345678901234567890.12||1900-01-01||1969-12-31T23:59:59.999|[]",
        "3|||||||||",
    ];
    assert_eq!(database.rows("SELECT * FROM kinds"), expected);
    assert_eq!(database.rows("SELECT id FROM kinds WHERE price < 100"), ["1"]);
    assert_eq!(database.rows("SELECT name FROM pragma_table_info('kinds') WHERE pk > 0"), ["id"]);
}

#[test]
fn types_that_it_lacks_are_text() {
    let mut database = Sqlite::new();
    write_rich_types(&database);
    let expected = [
        r#"00000000-0000-0000-0000-000000000001|2024-02-29T10:30:01.000001Z|1 mon 2 days 00:00:03|{"a": 1.50}"#,
        "00000000-0000-0000-0000-000000000002|||",
    ];
    assert_eq!(database.rows("SELECT * FROM rich"), expected);
}

#[test]
fn a_reader_keeps_its_snapshot_and_blocks_no_commit() {
    let mut database = Sqlite::new();
    let job = stock_job("", "a,1,\n");
    let mut run = job.spawn(&[&database.sink("stock"), "--follow"]);
    run.until(|| database.has_stock(&["a|1"]));
    let reader = database.connect();
    reader.execute_batch("BEGIN").unwrap();
    let total = || reader.query_row("SELECT SUM(amount) FROM stock", [], |row| row.get::<_, i64>(0)).unwrap();
    assert_eq!(total(), 1);
    job.append("stock.csv", "b,2,\n");
    run.until(|| database.has_stock(&["a|1", "b|2"]));
    assert_eq!(total(), 1);
}

#[test]
fn several_views_share_a_file() {
    let mut database = Sqlite::new();
    let job = stock_job("CREATE TABLE total AS SELECT SUM(amount) AS amount FROM stock;", "a,1,\nb,2,\n");
    job.succeeds(&[&database.sink("stock"), &database.sink("total"), "--commit-every=1"]);
    assert_eq!(database.rows("SELECT * FROM stock, total"), ["a|1|3", "b|2|3"]);
    assert_eq!(database.rows("SELECT name, last_commit > 0 FROM millpond_sinks"), ["stock|1", "total|1"]);
}

#[test]
fn refuses_what_is_no_database() {
    let job = stock_job("", "a,1,\n");
    let notes = "Not a database, but long enough to be taken for the header of one.\n".repeat(9);
    job.write("notes.txt", &notes);
    job.fails(&["--sink=stock=sqlite:notes.txt"], "sink stock in notes.txt: file is not a database");
    assert_eq!(std::fs::read_to_string(job.path("notes.txt")).unwrap(), notes);
    job.fails(&["--sink=stock=sqlite:"], "a SQLite sink needs a file");
}
