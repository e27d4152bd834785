//! Many clients at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::{Scratch, Server, code, receive_until, send, total};

#[test]
fn transfers_from_eight_clients_lose_nothing_and_never_show_in_transit() {
    let server = Server::start(
        "CREATE TABLE accounts (id INT PRIMARY KEY, cents BIGINT);
         CREATE TABLE credit AS SELECT COALESCE(SUM(cents), 0) AS cents FROM accounts WHERE cents > 0;
         CREATE TABLE debt AS SELECT COALESCE(SUM(cents), 0) AS cents FROM accounts WHERE cents < 0;
         CREATE TABLE total AS SELECT credit.cents + debt.cents AS cents FROM credit, debt;
         INSERT INTO accounts SELECT n, 0 FROM UNNEST(GENERATE_SERIES(0, 8)) u(n);",
    );
    let is_done = AtomicBool::new(false);
    let audit = || {
        let mut client = server.connect();
        while !is_done.load(Ordering::Relaxed) {
            let accounts = client.query("SELECT cents FROM accounts", &[]).unwrap();
            assert_eq!((accounts.iter().map(|row| row.get::<_, i64>(0)).sum::<i64>(), total(&mut client)), (0, 0));
        }
    };
    let pay_into_zero = |payer: i32| {
        let mut client = server.connect();
        for cents in 1..=20_i64 {
            loop {
                let mut transfer = client.transaction().unwrap();
                for (id, cents) in [(payer, -cents), (0, cents)] {
                    transfer.execute("UPDATE accounts SET cents = cents + $1 WHERE id = $2", &[&cents, &id]).unwrap();
                }
                match transfer.commit() {
                    Ok(()) => break,
                    refused => assert_eq!(code(refused), "40001"),
                }
            }
            // A statement alone never conflicts.
            client.execute("UPDATE accounts SET cents = cents + 0 WHERE id = $1", &[&0]).unwrap();
        }
    };
    thread::scope(|scope| {
        scope.spawn(audit);
        scope.spawn(audit);
        let payers =
            [1, 2, 3, 4, 5, 6, 7, 8].map(|payer| scope.spawn(move || pay_into_zero(payer))).map(|payer| payer.join());
        is_done.store(true, Ordering::Relaxed);
        for payer in payers {
            payer.unwrap();
        }
    });
    assert_eq!(server.connect().query_one("SELECT * FROM credit", &[]).unwrap().get::<_, i64>(0), 8 * 210);
}

/// The most memory that a process has had, in MiB.
#[cfg(target_os = "linux")]
fn peak_memory(server: &Server) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
}

#[cfg(target_os = "linux")]
#[test]
fn two_hundred_clients_are_served_in_bounded_memory_while_some_are_stuck() {
    let script = "
        CREATE TABLE notes (id INT PRIMARY KEY, text VARCHAR);
        CREATE TABLE huge (text VARCHAR) WITH (PATH = 'huge.csv');
        INSERT INTO notes VALUES (0, '');
    ";
    let text = "x".repeat(64 << 10);
    let files = [("script.sql", script), ("huge.csv", &format!("text,__diff\n{text},4096\n"))];
    let server = Server::start_in(Scratch::with(&files), "");
    let before = peak_memory(&server);

    // Each of these is owed 256 MiB, and reads none of it.
    let stick = |_| {
        let mut socket = server.connect_raw();
        send(&mut socket, b"Q", b"SELECT * FROM huge\0");
        receive_until(&mut socket, b'T');
        socket
    };
    let _stuck: Vec<_> = (0..20).map(stick).collect();

    // This one stops taking a push query's changes.
    let mut subscriber = server.connect();
    let mut writer = server.connect();
    let mut subscriber = subscriber.transaction().unwrap();
    let changes = subscriber.bind("SELECT * FROM notes EMIT CHANGES", &[]).unwrap();
    assert_eq!(subscriber.query_portal(&changes, 1).unwrap().len(), 1);
    for id in 0..66 {
        writer.execute("INSERT INTO notes VALUES ($1, $2)", &[&id, &text]).unwrap();
    }

    let clients: Vec<_> = (1000..1178).map(|id: i32| (id, server.connect())).collect();
    assert_eq!(server.metric("connections"), 200.0);
    thread::scope(|scope| {
        for (id, mut client) in clients {
            scope.spawn(move || {
                client.execute("INSERT INTO notes VALUES ($1, 'mine')", &[&id]).unwrap();
                let row = client.query_one("SELECT text FROM notes WHERE id = $1", &[&id]).unwrap();
                assert_eq!(row.get::<_, &str>(0), "mine");
            });
        }
    });
    assert_eq!(code(subscriber.query_portal(&changes, 1)), "53000");
    let growth = peak_memory(&server) - before;
    assert!(growth < 256, "{growth} MiB");
}
