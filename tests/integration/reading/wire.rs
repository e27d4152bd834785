//! The server reads values as files do, wherever PostgreSQL has no spelling of its own.

use std::io::{Read, Write};

use millpond::Engine;
use millpond::server::Server;
use postgres::{Client, Config, NoTls};

use super::engine_with;

/// A client of a server whose table `t` has these columns.
struct Connected {
    client: Client,
    _server: Server,
    _engine: Engine,
}

impl Connected {
    fn to_table(columns: &str) -> Self {
        let engine = engine_with(&format!("CREATE TABLE t ({columns})"));
        let server = Server::builder("127.0.0.1:0").bind().unwrap().serve(&engine).unwrap();
        let address = server.address();
        let client = Config::new().hostaddr(address.ip()).port(address.port()).user("tester").connect(NoTls).unwrap();
        Self { client, _server: server, _engine: engine }
    }

    /// The error is the SQLSTATE.
    fn copy_in(&mut self, options: &str, data: &str) -> Result<u64, String> {
        let code = |error: postgres::Error| error.code().unwrap().code().to_owned();
        let mut writer = self.client.copy_in(&format!("COPY t FROM STDIN {options}")).map_err(code)?;
        writer.write_all(data.as_bytes()).unwrap();
        writer.finish().map_err(code)
    }

    fn copy_out(&mut self, options: &str) -> String {
        let mut text = String::new();
        self.client.copy_out(&format!("COPY t TO STDOUT {options}")).unwrap().read_to_string(&mut text).unwrap();
        text
    }
}

#[test]
fn json_keeps_a_decimals_digits_and_passes_over_unknown_fields() {
    let mut table = Connected::to_table("v STRUCT<price DECIMAL(38, 9), paid BOOLEAN, at TIMESTAMP>");
    let json = r#"{"PRICE": 12345678901234567890.123456789, "paid": 1, "at": 1500, "other": []}"#;
    assert_eq!(table.copy_in("", json), Ok(1));
    let expected = r#"{"price": 12345678901234567890.123456789, "paid": true, "at": "1970-01-01T00:00:01.500"}"#;
    assert_eq!(table.copy_out("").trim_end(), expected);
}

#[test]
fn scalars_are_read_as_in_files_and_written_as_in_postgres() {
    let mut table =
        Connected::to_table("b BOOLEAN, n INT, x DOUBLE, d DATE, at TIMESTAMPTZ, raw BYTES, list ARRAY<TIME>");
    let line = "1\t12.0\t2\t4 Mar 2024\t20240304T1305+01\t\\\\x00ff\t{\"1:05 PM\",NULL}\n";
    assert_eq!(table.copy_in("", line), Ok(1));
    assert_eq!(table.copy_out(""), "t\t12\t2\t2024-03-04\t2024-03-04 12:05:00+00\t\\\\x00ff\t{13:05:00,NULL}\n");
}

#[test]
fn text_that_postgres_refuses_is_refused() {
    let cases = [("BOOLEAN", "maybe"), ("INT", "1,200"), ("INT", " "), ("DOUBLE", "1e999"), ("TIMESTAMP", "1500")];
    for (data_type, text) in cases {
        let mut table = Connected::to_table(&format!("v {data_type}"));
        assert_eq!(table.copy_in("", text), Err("22P02".into()), "{text} as {data_type}");
    }
}

#[test]
fn copy_has_the_csv_of_files() {
    let mut table = Connected::to_table("id INT PRIMARY KEY, v VARCHAR");
    assert_eq!(table.copy_in("(FORMAT csv)", "1,5\" pipe\n2, \"a,\nb\"\r\n3,\"\"\n4,\n5, x"), Ok(5));
    assert_eq!(table.copy_out("(FORMAT csv)"), "1,\"5\"\" pipe\"\n2,\"a,\nb\"\n3,\"\"\n4,\n5,\" x\"\n");
    for broken in ["6,\"a\"b\n", "6,\"a\n", "6,a,b\n"] {
        assert_eq!(table.copy_in("(FORMAT csv)", broken), Err("22P04".into()), "{broken}");
    }
}
