//! The Rust examples, each of which asserts what it shows.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

#[path = "../../../examples/appending_sink.rs"]
mod appending_sink;
#[path = "../../../examples/bank.rs"]
mod bank;
#[path = "../../../examples/changelog_and_table.rs"]
mod changelog_and_table;
#[cfg(feature = "differential")]
#[path = "../../../examples/components.rs"]
pub(crate) mod components;
#[path = "../../../examples/max_needs_memory.rs"]
mod max_needs_memory;
#[cfg(feature = "arrow")]
#[path = "../../../examples/record_batches.rs"]
mod record_batches;
#[path = "../../../examples/stream_and_table.rs"]
mod stream_and_table;
#[allow(dead_code, reason = "its `main` takes a fixed port")]
#[path = "../../../examples/web_service.rs"]
mod web_service;

#[test]
fn the_lessons_hold() {
    stream_and_table::main().unwrap();
    changelog_and_table::main().unwrap();
    max_needs_memory::main().unwrap();
    appending_sink::main().unwrap();
    #[cfg(feature = "differential")]
    components::main().unwrap();
    #[cfg(feature = "arrow")]
    record_batches::main().unwrap();
}

#[test]
fn the_bank_keeps_its_money() {
    bank::main().unwrap();
}

#[test]
fn the_web_service_shows_its_writes() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || web_service::serve(&listener).unwrap());
    let request = |line: &str| {
        let (mut socket, mut response) = (TcpStream::connect(address).unwrap(), String::new());
        write!(socket, "{line} HTTP/1.0\r\n\r\n").unwrap();
        socket.read_to_string(&mut response).unwrap();
        response.split_whitespace().skip(1).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(request("GET /revenue/soba"), "404 null");
    request("PUT /orders/1/soba/900");
    request("PUT /orders/2/soba/300");
    assert_eq!(request("GET /revenue/soba"), r#"200 {"orders":2,"cents":1200,"largest":900}"#);
    request("DELETE /orders/1");
    assert_eq!(request("GET /revenue/soba"), r#"200 {"orders":1,"cents":300,"largest":300}"#);
    assert!(request("PUT /orders/x/soba/1").starts_with("400"));
}
