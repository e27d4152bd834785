//! The statements that concern only a client's connection.

use postgres::{Client, SimpleQueryMessage};

use super::{ACCOUNTS, Server, code, receive_until, send, total};

/// The first column of every row that a query string gives.
fn answers(client: &mut Client, text: &str) -> Vec<String> {
    let mut answers = Vec::new();
    for message in client.simple_query(text).unwrap() {
        if let SimpleQueryMessage::Row(row) = message {
            answers.push(row.get(0).unwrap().to_owned());
        }
    }
    answers
}

#[test]
fn they_work_anywhere_in_a_query_string_and_with_comments() {
    let server = Server::start(ACCOUNTS);
    let text = "
    /* first */ SET SESSION application_name /* to */ = 'a;b ${c}'; -- second
    SHOW /* the */ Application_Name;
    SELECT cents FROM total;
    SET TIME ZONE 'UTC'; SHOW TIME ZONE;
    SELECT pg_catalog.current_schema( ); SELECT /* me */ current_user;
    DEALLOCATE ALL; DISCARD ALL; SHOW application_name;
    ";
    assert_eq!(answers(&mut server.connect(), text), ["a;b ${c}", "30", "UTC", "public", "tester", ""]);
}

#[test]
fn a_setting_takes_values_with_and_without_quotes() {
    let server = Server::start("");
    let mut client = server.connect();
    let cases = [
        ("SET search_path TO \"$user\", public; SHOW search_path", "\"$user\", public"),
        ("SET search_path TO DEFAULT; SHOW search_path", "public"),
        ("SET search_path TO 'default'; SHOW search_path", "default"),
        ("RESET ALL; SHOW search_path", "public"),
        ("SET LOCAL extra_float_digits = -3; SHOW extra_float_digits", "-3"),
        ("SET statement_timeout = 50 s; SHOW statement_timeout", "50 s"),
        ("SET timezone = Etc/UTC; SET client_encoding = utf-8; SHOW client_encoding", "UTF8"),
    ];
    for (text, expected) in cases {
        assert_eq!(answers(&mut client, text), [expected], "{text}");
    }
    assert_eq!(code(client.simple_query("SHOW no_such_setting")), "42601");
}

#[test]
fn the_modes_of_a_transaction_hold_despite_comments() {
    let server = Server::start(ACCOUNTS);
    assert_eq!(code(server.connect().simple_query("BEGIN /* careful */ READ ONLY; DELETE FROM accounts")), "25006");
    let mut client = server.connect();
    client
        .batch_execute(
            "START TRANSACTION READ WRITE, -- one snapshot\n ISOLATION LEVEL SERIALIZABLE; SELECT * FROM total",
        )
        .unwrap();
    server.connect().batch_execute("DELETE FROM accounts").unwrap();
    assert_eq!(total(&mut client), 30);
}

#[test]
fn deallocate_reaches_a_name_with_capitals_only_through_quotes() {
    let server = Server::start("");
    let mut socket = server.connect_raw();
    let mut deallocate_and_prepare = |name: &str, reply: u8| {
        send(&mut socket, b"Q", format!("SELECT 1; DEALLOCATE PREPARE {name}\0").as_bytes());
        receive_until(&mut socket, b'Z');
        send(&mut socket, b"P", b"Plan\0SELECT 1\0\0\0");
        send(&mut socket, b"S", b"");
        let body = receive_until(&mut socket, reply);
        receive_until(&mut socket, b'Z');
        body
    };
    let parse_complete = b'1';
    deallocate_and_prepare("ALL", parse_complete);
    assert!(deallocate_and_prepare("Plan", b'E').contains("42P05"));
    deallocate_and_prepare("\"Plan\"", parse_complete);
}
