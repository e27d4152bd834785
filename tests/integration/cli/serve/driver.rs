//! Through Rust's `postgres`, which prepares every statement and uses binary values.

use std::io::{Read, Write};
use std::time::{Duration, SystemTime};

use postgres::fallible_iterator::FallibleIterator;
use postgres::types::ToSql;
use postgres::{IsolationLevel, NoTls, SimpleQueryMessage};

use super::{ACCOUNTS, Scratch, Server, code, total};

#[test]
fn values_go_in_as_binary_and_come_back_as_binary_and_as_text() {
    let server = Server::start(
        "CREATE TABLE t (id INT PRIMARY KEY, b BOOLEAN, n BIGINT, x DOUBLE, s VARCHAR, raw BYTES, at TIMESTAMP, tags ARRAY<VARCHAR>);",
    );
    let mut client = server.connect();
    let at = SystemTime::UNIX_EPOCH + Duration::from_millis(1500);
    let raw = vec![0_u8, 255];
    let tags = vec![Some("a \"b\""), None, Some("NULL")];
    let values: [&(dyn ToSql + Sync); 8] = [&1, &true, &i64::MIN, &2.0_f64, &"it's", &raw, &at, &tags];
    assert_eq!(client.execute("INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", &values).unwrap(), 1);

    let row = client.query_one("SELECT * FROM t WHERE id = $1", &[&1]).unwrap();
    assert_eq!((row.get(0), row.get(1), row.get(2), row.get(3), row.get(4)), (1, true, i64::MIN, 2.0_f64, "it's"));
    assert_eq!((row.get("raw"), row.get("at"), row.get("tags")), (raw, at, tags));

    let messages = client.simple_query("SELECT * FROM t").unwrap();
    let SimpleQueryMessage::Row(row) = &messages[1] else { panic!("{messages:?}") };
    let texts: Vec<&str> = (1..8).filter_map(|column| row.get(column)).collect();
    assert_eq!(
        texts.join("|"),
        r#"t|-9223372036854775808|2|it's|\x00ff|1970-01-01 00:00:01.5|{"a \"b\"",NULL,"NULL"}"#
    );
}

#[test]
fn errors_have_their_sqlstate_and_leave_the_connection_usable() {
    let server = Server::start(ACCOUNTS);
    let mut client = server.connect();
    let cases = [
        ("SELEC 1", "42601"),
        ("SELECT * FROM acounts", "42P01"),
        ("SELECT cent FROM accounts", "42703"),
        ("SELECT nothing(1)", "42883"),
        ("CREATE TABLE accounts (a INT)", "42P07"),
        ("SELECT 1 / (id - 1) FROM accounts", "22012"),
        ("SET client_encoding = 'LATIN1'", "0A000"),
    ];
    for (sql, expected) in cases {
        assert_eq!([code(client.query(sql, &[])), code(client.simple_query(sql))], [expected; 2], "{sql}");
    }
    assert_eq!(total(&mut client), 30);
}

#[test]
fn a_transaction_sees_its_own_writes_and_hides_them_until_it_commits() {
    let server = Server::start(ACCOUNTS);
    let mut writer = server.connect();
    let mut other = server.connect();
    let mut transaction = writer.transaction().unwrap();
    assert_eq!(transaction.execute("UPDATE accounts SET cents = cents + $1", &[&1_i64]).unwrap(), 2);
    assert_eq!(transaction.query_one("SELECT cents FROM accounts WHERE id = 1", &[]).unwrap().get::<_, i64>(0), 11);
    assert_eq!(transaction.query_one("SELECT cents FROM total", &[]).unwrap().get::<_, i64>(0), 32);
    assert_eq!(total(&mut other), 30);
    transaction.commit().unwrap();
    assert_eq!(total(&mut other), 32);
}

#[test]
fn an_error_undoes_its_whole_transaction() {
    let server = Server::start(ACCOUNTS);
    let mut client = server.connect();
    assert_eq!(code(client.batch_execute("BEGIN; DELETE FROM accounts; SELECT nothing;")), "42703");
    assert_eq!(code(client.query("SELECT 1", &[])), "25P02");
    client.batch_execute("COMMIT").unwrap();
    assert_eq!(code(client.batch_execute("DELETE FROM accounts; INSERT INTO nowhere VALUES (1);")), "42P01");
    server.connect().batch_execute("BEGIN; DELETE FROM accounts;").unwrap();
    assert_eq!(total(&mut client), 30);
}

#[test]
fn repeatable_read_pins_one_commit() {
    let server = Server::start(ACCOUNTS);
    let mut reader = server.connect();
    let mut writer = server.connect();
    let mut transaction = reader.build_transaction().isolation_level(IsolationLevel::RepeatableRead).start().unwrap();
    assert_eq!(transaction.query("SELECT * FROM accounts", &[]).unwrap().len(), 2);
    writer.execute("DELETE FROM accounts", &[]).unwrap();
    assert_eq!(transaction.query_one("SELECT * FROM total", &[]).unwrap().get::<_, i64>(0), 30);
    assert_eq!(transaction.execute("DELETE FROM accounts", &[]).unwrap(), 2);
    assert_eq!(code(transaction.commit()), "40001");
}

#[test]
fn one_query_string_is_one_transaction() {
    let server = Server::start(ACCOUNTS);
    let mut client = server.connect();
    let half = "CREATE TABLE more (n INT); INSERT INTO accounts VALUES (3, 5); SELECT * FROM total; INSERT INTO more VALUES (1 / 0)";
    assert_eq!(code(client.batch_execute(half)), "22012");
    assert_eq!((total(&mut client), code(client.batch_execute("SELECT * FROM more"))), (30, "42P01".to_owned()));
    assert_eq!(code(client.execute("UPDATE accounts SET id = 2 WHERE id = 1", &[])), "23505");

    // A view over a stream shows only what has been committed.
    client.batch_execute("CREATE STREAM e (n INT); CREATE TABLE seen AS SELECT COUNT(*) AS n FROM e").unwrap();
    let replies = client.simple_query("INSERT INTO e VALUES (1); SELECT * FROM seen").unwrap();
    assert!(
        replies.iter().any(|reply| matches!(reply, postgres::SimpleQueryMessage::Row(row) if row.get(0) == Some("1")))
    );
    assert_eq!(
        code(client.batch_execute("INSERT INTO e VALUES (2); SELECT * FROM seen; INSERT INTO e VALUES (3)")),
        "0A000"
    );
    assert_eq!(client.query_one("SELECT * FROM seen", &[]).unwrap().get::<_, i64>(0), 1);
}

#[test]
fn a_portal_gives_its_rows_in_parts() {
    let server = Server::start(ACCOUNTS);
    let mut client = server.connect();
    let mut transaction = client.transaction().unwrap();
    let portal = transaction.bind("SELECT id FROM accounts", &[]).unwrap();
    let mut part = || transaction.query_portal(&portal, 1).unwrap().first().map(|row| row.get::<_, i32>(0));
    assert_eq!([part(), part(), part()], [Some(1), Some(2), None]);
}

#[test]
fn a_prepared_statement_refuses_to_change_its_types() {
    let server = Server::start("CREATE TABLE t (a INT);");
    let mut client = server.connect();
    let statement = client.prepare("SELECT * FROM t").unwrap();
    client.batch_execute("DROP TABLE t; CREATE TABLE t (a VARCHAR); INSERT INTO t VALUES ('four');").unwrap();
    assert_eq!(code(client.query(&statement, &[])), "0A000");
}

#[test]
fn a_push_query_streams_changes_until_it_is_cancelled() {
    let server = Server::start(ACCOUNTS);
    let mut listener = server.connect();
    let mut writer = server.connect();
    let canceller = listener.cancel_token();
    let mut rows = listener.query_raw("SELECT cents FROM accounts WHERE id = $1 EMIT CHANGES", [1]).unwrap();
    let mut next = || rows.next().unwrap().map(|row| (row.get::<_, i64>("cents"), row.get::<_, i64>("__diff")));
    assert_eq!(next(), Some((10, 1)));
    writer.execute("UPDATE accounts SET cents = 11", &[]).unwrap();
    assert_eq!([next(), next()], [Some((10, -1)), Some((11, 1))]);
    canceller.cancel_query(NoTls).unwrap();
    assert_eq!(code(rows.next()), "57014");
    drop(rows);

    listener.batch_execute("SET statement_timeout = '20ms'").unwrap();
    assert_eq!(code(listener.query("SELECT * FROM total EMIT CHANGES", &[])), "57014");
}

#[test]
fn copy_is_all_or_nothing() {
    let server = Server::start(ACCOUNTS);
    let mut client = server.connect();
    let mut copy_in = |sql: &str, data: &str| {
        let mut writer = client.copy_in(sql).unwrap();
        writer.write_all(data.as_bytes()).unwrap();
        writer.finish()
    };
    assert_eq!(copy_in("COPY accounts FROM STDIN", "3\t\\N\n4\t40").unwrap(), 2);
    assert_eq!(copy_in("COPY accounts (cents, id) FROM STDIN (FORMAT csv, HEADER)", "c,i\r\n\"50\",5\r\n").unwrap(), 1);
    assert_eq!(code(copy_in("COPY accounts FROM STDIN", "6\t60\n7\tlots\n")), "22P02");
    assert_eq!(code(copy_in("COPY accounts FROM STDIN", "6\t60\n7\t70\t70\n")), "22P04");
    let mut text = String::new();
    client.copy_out("COPY accounts TO STDOUT (FORMAT csv, HEADER)").unwrap().read_to_string(&mut text).unwrap();
    assert_eq!(text, "id,cents\n1,10\n2,20\n3,\n4,40\n5,50\n");
}

#[test]
fn metrics_count_records_and_state() {
    let server = Server::start(ACCOUNTS);
    let mut client = server.connect();
    let records = server.metric("records_total");
    let commits = server.metric("commits_total");
    client.execute("INSERT INTO accounts VALUES (3, 1), (4, 1)", &[]).unwrap();
    assert_eq!([server.metric("records_total") - records, server.metric("commits_total") - commits], [2.0, 1.0]);
    assert_eq!([server.metric("connections"), server.metric("lag_records")], [1.0, 0.0]);
    assert!(server.metric("state_bytes{view=\"accounts\"}") > 0.0);
}

#[cfg(unix)]
#[test]
fn writes_and_views_survive_a_stop_and_a_kill() {
    let scratch = Scratch::with(&[]);
    let flags = format!("--state {}", scratch.path("state").display());
    let start = || Server::start_in(Scratch::with(&[("script.sql", ACCOUNTS)]), &flags);
    let mut server = start();
    let mut client = server.connect();
    client
        .batch_execute("CREATE TABLE largest AS SELECT MAX(cents) FROM accounts; INSERT INTO accounts VALUES (3, 30)")
        .unwrap();
    crate::cli::signal(&server.child, "TERM");
    assert!(server.child.wait().unwrap().success());

    let server = start();
    server.connect().execute("UPDATE accounts SET cents = cents + 1", &[]).unwrap();
    drop(server);

    let server = start();
    assert_eq!(total(&mut server.connect()), 63);
    assert_eq!(server.connect().query_one("SELECT * FROM largest", &[]).unwrap().get::<_, i64>(0), 31);
}
