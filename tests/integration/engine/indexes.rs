//! `CREATE INDEX` and `UNIQUE`.

use std::collections::{BTreeMap, BTreeSet};

use millpond::{ErrorKind, OnError};

use super::{Folder, engine, failure, printed, select};

const USERS: &str = "
    CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR UNIQUE, team INT);
    INSERT INTO users VALUES (1, 'a', 1), (2, 'b', 1), (3, NULL, 2), (4, NULL, 2);";

#[test]
fn queries_give_the_same_rows_with_indexes_as_without() {
    let tables = "CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARCHAR); CREATE TABLE r (a INT, n INT);
                  CREATE TABLE v AS SELECT a, COUNT(*) AS n FROM t GROUP BY a;";
    let mut engines = [engine(tables), engine(tables)];
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..60 {
        if round == 20 {
            engines[0].execute("CREATE INDEX ON t (a, b); CREATE INDEX ON t (b); CREATE INDEX ON r (n)").unwrap();
            engines[0].execute("CREATE INDEX ON v (n)").unwrap();
        }
        let [id, a, b] = [30, 5, 4].map(|limit| random.i32(0..limit));
        let write = match round % 5 {
            _ if round == 40 => "ALTER TABLE t ADD c INT".to_owned(),
            0 => format!("DELETE FROM t WHERE a = {a} AND b = '{b}'; DELETE FROM r WHERE n = {id}"),
            1 => format!("UPDATE t SET a = NULLIF(a + 1, 3) WHERE b = '{b}'"),
            _ => format!("INSERT INTO t (id, a, b) VALUES ({id}, {a}, '{b}'); INSERT INTO r VALUES ({a}, {b})"),
        };
        let queries = [
            format!("SELECT * FROM t WHERE a = {a}"),
            format!("SELECT b FROM t WHERE a IN ({a}, 1) AND b >= '{b}' ORDER BY id DESC LIMIT 3"),
            format!("SELECT id FROM t WHERE a IS NULL OR a = {a}"),
            format!("SELECT * FROM t WHERE b < '{b}' AND id > {id}"),
            format!("SELECT * FROM t JOIN r ON r.n = t.a WHERE id = {id}"),
            format!("SELECT * FROM v WHERE n = {b}"),
        ];
        let [indexed, plain] = engines.each_mut().map(|engine| {
            engine.execute(&format!("BEGIN; {write}")).unwrap();
            let before_commit = queries.each_ref().map(|query| select(engine, query));
            engine.execute("COMMIT").unwrap();
            [before_commit, queries.each_ref().map(|query| select(engine, query))]
        });
        assert_eq!(indexed, plain, "{write}");
    }
    assert_eq!(select(&mut engines[0], "SHOW INDEXES").len(), 4);
}

#[test]
fn a_query_by_an_index_reads_only_the_rows_that_match() {
    let mut engine = engine("CREATE TABLE t (id INT PRIMARY KEY, a INT)");
    engine.insert_all("t", (0..20_000).map(|id| (id, id / 2))).unwrap();
    engine.commit().unwrap();
    // The join would have to hold all of one side.
    engine.set_max_query_memory(100_000);
    let query = "SELECT y.id FROM t x JOIN t y ON y.a = x.id WHERE x.a = 3";
    assert_eq!(failure(&mut engine, query), ErrorKind::Limit);

    engine.execute("CREATE INDEX by_a ON t (a)").unwrap();
    assert_eq!(select(&mut engine, query), ["12", "13", "14", "15"]);
    engine.execute("DROP INDEX by_a").unwrap();
    assert_eq!(failure(&mut engine, query), ErrorKind::Limit);
}

#[test]
fn a_statement_that_would_make_a_duplicate_fails_whole() {
    let mut engine = engine(USERS);
    let before = select(&mut engine, "SELECT * FROM users");
    for statement in [
        "INSERT INTO users VALUES (5, 'e', 1), (6, 'a', 1)",
        "INSERT INTO users VALUES (5, 'e', 1), (6, 'e', 1)",
        "INSERT INTO users SELECT id + 10, email, team FROM users",
        "UPDATE users SET email = 'z' WHERE team = 2",
        "CREATE UNIQUE INDEX ON users (team)",
        "ALTER TABLE users ADD code INT DEFAULT 1 UNIQUE",
    ] {
        assert_eq!(failure(&mut engine, statement), ErrorKind::Unique, "{statement}");
        assert_eq!(select(&mut engine, "SELECT * FROM users"), before, "{statement}");
    }
    let error = engine.insert("users", &(7, "b", 0)).unwrap_err();
    assert_eq!(error.message(), "duplicate key: users would have two rows with email = b");

    engine.execute("UPDATE users SET email = CASE email WHEN 'a' THEN 'b' ELSE 'a' END WHERE team = 1").unwrap();
    engine.execute("INSERT INTO users VALUES (1, 'b', 5); DELETE FROM users WHERE id = 2").unwrap();
    engine.execute("INSERT INTO users VALUES (5, 'a', 1); DROP INDEX users_email_key").unwrap();
    engine.execute("INSERT INTO users VALUES (6, 'a', 1)").unwrap();
    assert_eq!(engine.commit().unwrap().problems, []);
    assert_eq!(select(&mut engine, "SELECT id, email FROM users WHERE email > ''"), ["1,b", "5,a", "6,a"]);
}

#[test]
fn a_transaction_fails_on_its_own_duplicate_at_once_and_on_another_s_at_its_commit() {
    let mut first = engine(USERS);
    first.execute("BEGIN; INSERT INTO users VALUES (5, 'e', 1)").unwrap();
    assert_eq!(failure(&mut first, "INSERT INTO users VALUES (6, 'e', 1)"), ErrorKind::Unique);

    first.execute("ROLLBACK; BEGIN; INSERT INTO users VALUES (5, 'e', 1)").unwrap();
    first.session().execute("INSERT INTO users VALUES (6, 'e', 1)").unwrap();
    assert_eq!(failure(&mut first, "COMMIT"), ErrorKind::Unique);
    assert_eq!(select(&mut first, "SELECT id FROM users WHERE email = 'e'"), ["6"]);

    first.execute("BEGIN; CREATE TABLE tags (tag VARCHAR UNIQUE); INSERT INTO tags VALUES ('x')").unwrap();
    assert_eq!(failure(&mut first, "INSERT INTO tags VALUES ('x')"), ErrorKind::Unique);
}

#[test]
fn records_that_would_make_duplicates_are_bad_ones_across_restarts() {
    for (key, checkpoint_every) in [("PRIMARY KEY", 1), ("PRIMARY KEY", 1000), ("", 1)] {
        let folder = Folder::with(&[("t.csv", "id,code,__diff\n")]);
        let script = format!("CREATE TABLE t (id INT {key}, code INT UNIQUE) WITH (PATH='t.csv'); SELECT * FROM t;");
        let mut random = fastrand::Rng::with_seed(3);
        // By the key, or with none by the whole row.
        let mut model = BTreeMap::new();
        for _ in 0..4 {
            for _ in 0..60 {
                let row = (random.u8(..9), random.u8(..9));
                let identity = if key.is_empty() { row } else { (row.0, 0) };
                let diff = if random.u8(..3) == 0 { -1 } else { 1 };
                folder.append("t.csv", &format!("{},{},{diff}\n", row.0, row.1));
                if diff < 0 {
                    model.remove(&identity);
                } else if model.values().all(|(_, code)| *code != row.1) {
                    model.insert(identity, row);
                }
            }
            let replay = folder.replay(&script).engine(folder.stored().checkpoint_every(checkpoint_every));
            let expected: BTreeSet<_> = model.values().map(|(id, code)| format!("-: {id},{code}")).collect();
            assert_eq!(printed(replay.on_error(OnError::Skip)), Vec::from_iter(expected), "{key}");
        }
    }
}

#[test]
fn a_duplicate_in_a_file_fails_the_run_even_if_no_view_wants_its_row_or_column() {
    let folder = Folder::with(&[("t.csv", "id,code,n\n1,7,0\n2,7,5\n")]);
    let script = "CREATE TABLE t (id INT PRIMARY KEY, code INT UNIQUE, n INT) WITH (PATH='t.csv');
                  CREATE TABLE v AS SELECT id FROM t WHERE n > 0;";
    let error = folder.replay(script).output("v", folder.path("v.csv")).run().unwrap_err();
    assert!(error.to_string().contains("t would have two rows with code = 7"), "{error}");
}

#[test]
fn a_script_that_is_run_again_keeps_its_indexes_and_follows_edits() {
    let folder = Folder::with(&[("t.csv", "id,a,b\n1,1,1\n2,2,1\n")]);
    let run = |columns: &str, indexes: &str| {
        let table = format!("CREATE TABLE t (id INT PRIMARY KEY, {columns}) WITH (PATH='t.csv');");
        printed(folder.resumed(&format!("{table} {indexes} SHOW INDEXES; SELECT id FROM t WHERE a = 2;")))
    };
    let both = "CREATE UNIQUE INDEX one ON t (a); CREATE INDEX other ON t (b);";
    for columns in ["a INT, b INT", "a INT, b INT", "a BIGINT, b INT"] {
        assert_eq!(run(columns, both), ["-: one,t,a,UNIQUE", "-: other,t,b,INDEX", "-: 2"]);
    }
    let swapped = "CREATE INDEX one ON t (b); CREATE UNIQUE INDEX other ON t (a, b);";
    assert_eq!(run("a BIGINT, b INT", swapped), ["-: other,t,a, b,UNIQUE", "-: one,t,b,INDEX", "-: 2"]);
    for _ in 0..2 {
        assert_eq!(run("a BIGINT, b INT", &format!("{swapped} DROP INDEX other;")), ["-: one,t,b,INDEX", "-: 2"]);
    }
}
