//! Passwords, limits, and what clients may reach.

use std::io::{Read, Write};

use postgres::NoTls;

use super::{ACCOUNTS, Scratch, Server, code, receive_until, send, total};
use crate::waiting::eventually;

#[test]
fn any_address_but_loopback_needs_a_password() {
    let scratch = Scratch::with(&[("empty", "\n")]);
    assert!(scratch.run("serve --listen 0.0.0.0:0").failure(2).contains("needs a password"));
    assert!(scratch.run("serve --listen 127.0.0.1:0 --password-file empty").failure(2).contains("password is empty"));
}

#[test]
fn only_the_right_password_gets_in() {
    let scratch = Scratch::with(&[("script.sql", ACCOUNTS), ("secret", "open sesame\n")]);
    let server = Server::start_in(scratch, "--password-file secret");
    assert_eq!(code(server.config().password("open barley").connect(NoTls)), "28P01");
    assert_eq!(total(&mut server.config().password("open sesame").connect(NoTls).unwrap()), 30);
}

#[test]
fn clients_read_files_only_if_the_operator_allows_it() {
    let start = |flags| Server::start_in(Scratch::with(&[("script.sql", ""), ("private.csv", "n\n7\n")]), flags);
    let declared = "CREATE TABLE t (n INT) WITH (PATH = 'private.csv')";
    let closed = start("");
    for sql in [declared, "CREATE TABLE t WITH (PATH = 'private.csv')"] {
        assert_eq!([code(closed.connect().execute(sql, &[])), code(closed.connect().simple_query(sql))], ["0A000"; 2]);
    }
    let open = start("--allow-external");
    open.connect().execute(declared, &[]).unwrap();
    assert_eq!(open.connect().query_one("SELECT n FROM t", &[]).unwrap().get::<_, i32>(0), 7);
}

#[test]
fn a_full_server_says_so() {
    let server = Server::start_in(Scratch::with(&[("script.sql", "")]), "--max-connections 1");
    let _first = server.connect();
    assert_eq!(code(server.config().connect(NoTls)), "53300");
}

#[test]
fn a_bad_message_ends_only_its_own_connection() {
    let server = Server::start(ACCOUNTS);
    let messages: [(&[u8], &str); 5] = [
        (b"Q\x7f\0\0\0", "C54000"),
        (b"Q\0\0\0\x01", "C54000"),
        (b"?\0\0\0\x04", "C08P01"),
        (b"B\0\0\0\x08\0\0\xff\xff", "C08P01"),
        (b"Q\0\0\0\x0fSELECT '\xff'\0", "C22021"),
    ];
    for (message, code) in messages {
        let mut socket = server.connect_raw();
        socket.write_all(message).unwrap();
        assert!(receive_until(&mut socket, b'E').contains(code), "{code}");
        assert_eq!(socket.read(&mut [0]).unwrap(), 0);
    }
    assert_eq!(total(&mut server.connect()), 30);
}

#[test]
fn a_push_query_ends_when_its_client_goes() {
    let server = Server::start(ACCOUNTS);
    let mut socket = server.connect_raw();
    send(&mut socket, b"Q", b"SELECT * FROM total EMIT CHANGES\0");
    receive_until(&mut socket, b'D');
    assert_eq!(server.metric("connections"), 1.0);
    drop(socket);
    eventually(|| server.metric("connections") == 0.0);
}

const NUMBERS: &str = "CREATE TABLE t (n INT PRIMARY KEY); INSERT INTO t SELECT EXPLODE(GENERATE_SERIES(1, 20000));";

#[test]
fn a_query_that_never_ends_is_stopped_by_its_timeout_or_a_cancellation() {
    const ENDLESS: &str = "SELECT MAX(a.n + b.n) FROM t a, t b WHERE EXISTS (SELECT 1 FROM t c WHERE c.n > a.n + b.n)";
    let server = Server::start(NUMBERS);
    let mut client = server.connect();
    client.batch_execute("SET statement_timeout = 50").unwrap();
    assert_eq!(code(client.simple_query(ENDLESS)), "57014");
    assert_eq!(code(client.simple_query(&format!("DELETE FROM t WHERE n < ({ENDLESS})"))), "57014");

    client.batch_execute("RESET statement_timeout").unwrap();
    let token = client.cancel_token();
    std::thread::scope(|scope| {
        let querying = scope.spawn(|| code(client.simple_query(ENDLESS)));
        while !querying.is_finished() {
            token.cancel_query(NoTls).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        assert_eq!(querying.join().unwrap(), "57014");
    });
    assert_eq!(server.connect().query_one("SELECT COUNT(*) FROM t", &[]).unwrap().get::<_, i64>(0), 20_000);
}

#[test]
fn a_query_that_needs_too_much_memory_fails_alone() {
    let server = Server::start_in(Scratch::with(&[("script.sql", NUMBERS)]), "--max-query-memory 8MiB");
    let mut client = server.connect();
    for greedy in ["SELECT * FROM t a, t b", "SELECT REPEAT('x', 1000) || n FROM t"] {
        assert_eq!(code(client.simple_query(greedy)), "54000");
    }
    let pairs = "SELECT COUNT(*) FROM t a, t b WHERE a.n <= 1000 AND b.n <= 1000";
    assert_eq!(client.query_one(pairs, &[]).unwrap().get::<_, i64>(0), 1_000_000);
}
