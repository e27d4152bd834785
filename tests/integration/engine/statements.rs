use millpond::{Engine, ErrorKind, Outcome, ProblemKind, Subscription};

use super::{Folder, engine, line, select};

const ACCOUNTS: &str = "CREATE TABLE accounts (id INT PRIMARY KEY, cents BIGINT);
    CREATE TABLE total AS SELECT COUNT(*) AS n, SUM(cents) AS cents FROM accounts;
    INSERT INTO accounts VALUES (1, 10), (2, 20);";

fn last_outcome(engine: &mut Engine, script: &str) -> Outcome {
    engine.execute(script).unwrap().pop().unwrap()
}

fn affected(engine: &mut Engine, script: &str) -> u64 {
    let Outcome::Done { rows: Some(rows), .. } = last_outcome(engine, script) else { panic!("{script} wrote nothing") };
    rows
}

fn next_changes(subscription: &mut Subscription) -> Vec<String> {
    let changes = subscription.next().unwrap().unwrap();
    changes.iter().map(|(row, diff)| format!("{diff:+} {}", line(&row))).collect()
}

#[test]
fn writes_are_invisible_to_others_until_a_commit() {
    let mut engine = engine(ACCOUNTS);
    let reader = engine.reader();
    assert_eq!(reader.snapshot().query("SELECT * FROM accounts", ()).unwrap().len(), 0);
    let commit = engine.commit().unwrap();
    assert_eq!(reader.snapshot().commit(), commit.number);
    assert_eq!(reader.snapshot().query("SELECT * FROM accounts", ()).unwrap().len(), 2);
    assert_eq!(engine.commit().unwrap().number, commit.number);
}

#[test]
fn updates_see_earlier_writes_and_share_their_commit() {
    let mut engine = engine(ACCOUNTS);
    let before = engine.commit().unwrap().number;
    for _ in 0..3 {
        assert_eq!(affected(&mut engine, "UPDATE accounts SET cents = cents * 2 WHERE id = 1;"), 1);
    }
    assert_eq!(affected(&mut engine, "INSERT INTO accounts VALUES (3, 5); DELETE FROM accounts WHERE cents < 30;"), 2);
    assert_eq!(engine.commit().unwrap().number, before + 1);
    assert_eq!(select(&mut engine, "SELECT * FROM total"), ["1,80"]);
}

#[test]
fn an_update_may_swap_keys() {
    let mut engine = engine(ACCOUNTS);
    engine.execute("UPDATE accounts SET id = 3 - id;").unwrap();
    assert_eq!(select(&mut engine, "SELECT * FROM accounts ORDER BY id"), ["1,20", "2,10"]);
}

#[test]
fn a_transaction_sees_its_own_writes_and_rolls_back() {
    let mut engine = engine(ACCOUNTS);
    let mut other = engine.session();
    engine.execute("BEGIN; INSERT INTO accounts VALUES (3, 30); UPDATE accounts SET cents = cents + 1;").unwrap();
    assert_eq!(select(&mut engine, "SELECT SUM(cents) FROM accounts"), ["63"]);
    other.commit().unwrap();
    assert_eq!(select(&mut other, "SELECT SUM(cents) FROM accounts"), ["30"]);
    engine.execute("ROLLBACK;").unwrap();
    assert_eq!(select(&mut engine, "SELECT * FROM total"), ["2,30"]);
}

#[test]
fn a_row_that_comes_and_goes_in_one_transaction_cancels() {
    let mut engine = engine("CREATE TABLE bag (item VARCHAR); INSERT INTO bag VALUES ('a'), ('a');");
    engine.execute("BEGIN; INSERT INTO bag VALUES ('b'); UPDATE bag SET item = item || '!'; COMMIT;").unwrap();
    assert_eq!(engine.commit().unwrap().problems, []);
    assert_eq!(select(&mut engine, "SELECT * FROM bag ORDER BY item"), ["a!", "a!", "b!"]);
}

#[test]
fn a_failed_statement_changes_nothing() {
    let mut engine = engine(ACCOUNTS);
    let failures = [
        ("UPDATE accounts SET cents = 100 / (id - 2);", ErrorKind::Expression),
        ("CREATE TABLE total AS SELECT * FROM accounts;", ErrorKind::AlreadyExists),
        ("CREATE TABLE t (a INT) WITH (PATH='/no/such/file.csv');", ErrorKind::Io),
    ];
    for (statement, kind) in failures {
        assert_eq!(engine.execute(statement).unwrap_err().kind(), kind, "{statement}");
    }
    assert!(engine.insert_all("accounts", [("3", "30"), ("4", "forty")]).is_err());
    assert_eq!(select(&mut engine, "SELECT * FROM total"), ["2,30"]);
    assert_eq!(engine.relations().len(), 2);
}

#[test]
fn a_commit_reports_its_problems_once() {
    let mut engine = engine("CREATE TABLE t (n INT PRIMARY KEY); CREATE TABLE v AS SELECT n, 6 / n AS share FROM t;");
    engine.insert_all("t", [0, 3]).unwrap();
    assert_eq!(select(&mut engine, "SELECT * FROM v ORDER BY n"), ["0,NULL", "3,2"]);
    let kinds: Vec<_> = engine.commit().unwrap().problems.iter().map(|problem| problem.kind).collect();
    assert_eq!(kinds, [ProblemKind::Expression]);
    assert_eq!(engine.commit().unwrap().problems, []);
    assert_eq!(engine.stats().rejected, 1);
}

#[test]
fn a_view_of_a_stream_that_has_had_no_event_misses_none() {
    let mut engine = engine(ACCOUNTS);
    let script = "CREATE STREAM visits (id INT); CREATE TABLE seen AS SELECT COUNT(*) FROM visits;";
    let Outcome::Done { notices, .. } = last_outcome(&mut engine, script) else { panic!() };
    assert_eq!(notices, [""; 0]);
}

#[test]
fn a_late_view_starts_from_its_tables_and_sees_only_later_events() {
    let mut engine = engine(ACCOUNTS);
    engine.execute("CREATE STREAM visits (id INT); INSERT INTO visits VALUES (1);").unwrap();
    engine.execute("CREATE TABLE richest AS SELECT MAX(cents) AS cents FROM accounts;").unwrap();
    let view = "CREATE TABLE seen AS SELECT SUM(a.cents) AS cents FROM visits v JOIN accounts a ON v.id = a.id;";
    let Outcome::Done { notices, .. } = last_outcome(&mut engine, view) else { panic!() };
    assert_eq!(notices, ["seen sees only the events that come to visits from now on"]);
    engine.execute("INSERT INTO visits VALUES (2); DELETE FROM accounts WHERE id = 2;").unwrap();
    assert_eq!(select(&mut engine, "SELECT * FROM richest, seen"), ["10,20"]);
}

#[test]
fn a_tables_row_times_are_only_for_views_that_were_there_before_its_rows() {
    let mut engine = engine("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE v AS SELECT id, ROWTIME AS at FROM t;");
    engine.execute("INSERT INTO t (id, ROWTIME) VALUES (1, 5); INSERT INTO t (id, ROWTIME) VALUES (1, 7);").unwrap();
    assert_eq!(select(&mut engine, "SELECT * FROM v"), ["1,7"]);
    let late = engine.execute("CREATE TABLE w AS SELECT id, ROWTIME AS at FROM t;");
    assert_eq!(late.unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn dropping_a_view_frees_its_state_and_replacing_one_rebuilds_it() {
    let mut engine = engine(ACCOUNTS);
    let holders = |engine: &Engine| engine.stats().operators.into_iter().any(|operator| operator.view == "total");
    assert!(holders(&engine));
    engine
        .execute("CREATE OR REPLACE TABLE total AS SELECT COUNT(*) AS n, MAX(cents) AS cents FROM accounts;")
        .unwrap();
    assert_eq!(select(&mut engine, "SELECT * FROM total"), ["2,20"]);
    engine.execute("DROP TABLE total;").unwrap();
    assert!(!holders(&engine));
    assert_eq!(engine.query("SELECT * FROM total", ()).unwrap_err().kind(), ErrorKind::UnknownRelation);
}

#[test]
fn a_push_query_shows_every_step_and_ends_with_its_subscription() {
    let mut engine = engine(ACCOUNTS);
    let query = "SELECT MAX(cents) FROM accounts WHERE id >= $1 EMIT CHANGES;";
    let Outcome::Subscription(mut changes) = engine.run(query, (2,)).unwrap() else { panic!() };
    assert_eq!(next_changes(&mut changes), ["+1 20"]);
    engine.insert("accounts", &(3, 50)).and_then(|()| engine.delete("accounts", &3)).unwrap();
    engine.commit().unwrap();
    assert_eq!(next_changes(&mut changes), ["-1 20", "+1 50", "-1 50", "+1 20"]);
    drop(changes);
    engine.insert("accounts", &(4, 1)).unwrap();
    engine.commit().unwrap();
    assert!(engine.stats().operators.iter().all(|operator| ["accounts", "total"].contains(&operator.view.as_str())));
}

#[test]
fn a_subscriber_to_a_stream_gets_later_events() {
    let mut engine = engine("CREATE STREAM clicks (page VARCHAR); INSERT INTO clicks VALUES ('old');");
    let mut clicks = engine.subscribe("clicks").unwrap();
    engine.insert_all("clicks", ["b", "a", "b"]).unwrap();
    engine.commit().unwrap();
    assert_eq!(next_changes(&mut clicks), ["+1 b", "+1 a", "+1 b"]);
    assert_eq!(engine.delete("clicks", "a").unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(engine.execute("SELECT * FROM clicks;").unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_path_is_read_after_the_views_are_made_and_never_by_a_restricted_session() {
    let folder = Folder::with(&[("sales.csv", "cents\n3\n4\n")]);
    let source = format!("CREATE STREAM sales WITH (PATH='{}');", folder.path("sales.csv").display());
    let mut engine = engine("");
    assert_eq!(engine.restricted_session().execute(&source).unwrap_err().kind(), ErrorKind::Unsupported);
    engine.execute(&format!("{source} CREATE TABLE total AS SELECT SUM(cents) FROM sales;")).unwrap();
    assert_eq!(select(&mut engine, "SELECT * FROM total"), ["7"]);
}

#[test]
fn explain_analyze_shows_live_state_and_the_largest_groups() {
    let mut engine = engine(
        "CREATE TABLE t (id INT PRIMARY KEY, town VARCHAR);
         CREATE TABLE last AS SELECT town, MAX(id) AS id FROM t GROUP BY town;
         INSERT INTO t VALUES (1, 'Ayr'), (2, 'Ayr'), (3, 'Ayr'), (4, 'Bath');",
    );
    let Outcome::Rows(rows) = last_outcome(&mut engine, "EXPLAIN ANALYZE last;") else { panic!() };
    let text = super::lines(&rows).join("\n");
    assert!(
        text.contains("(multiset) holds") && text.lines().any(|line| line.contains("largest") && line.contains("Ayr")),
        "{text}"
    );
}

#[test]
fn too_many_workers_are_refused() {
    assert_eq!(Engine::builder().workers(1025).build().unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn explaining_a_replacement_shows_the_views_that_would_be_built_again() {
    let mut engine = engine("CREATE TABLE t (n INT); CREATE TABLE most AS SELECT MAX(n) AS n FROM t;");
    let explain = "EXPLAIN CREATE OR REPLACE TABLE t (n BIGINT)";
    let Outcome::Rows(rows) = last_outcome(&mut engine, explain) else { panic!() };
    assert!(super::lines(&rows).iter().any(|line| line.contains("most")));
}

#[test]
fn a_transaction_fails_alone_if_a_table_that_it_read_is_dropped() {
    let mut engine = engine("CREATE TABLE t (n INT); CREATE TABLE other (n INT); INSERT INTO t VALUES (1);");
    let mut session = engine.session();
    session.execute("BEGIN; DELETE FROM t WHERE n NOT IN (SELECT n FROM other);").unwrap();
    engine.execute("DROP TABLE other").unwrap();
    assert_eq!(session.execute("COMMIT").unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(select(&mut engine, "SELECT * FROM t"), ["1"]);
}
