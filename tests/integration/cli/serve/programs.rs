//! Through psql and Python's psycopg.

use std::io::{BufRead, BufReader};
use std::process::Command;

use super::{ACCOUNTS, Scratch, Server};
use crate::cli::{Finished, in_repository};

impl Server {
    /// A program that finds this server through libpq's variables.
    fn client_program(&self, program: &str) -> Command {
        let mut command = self.scratch.program(program);
        for (name, _) in std::env::vars() {
            if name.starts_with("PG") {
                command.env_remove(name);
            }
        }
        let port = self.address.port().to_string();
        command.envs([("PGHOST", "127.0.0.1"), ("PGPORT", &port), ("PGUSER", "tester"), ("LC_ALL", "C")]);
        command
    }

    fn psql(&self, connection: &str, script: &str) -> Finished {
        let mut psql = self.client_program("psql");
        Finished::of(psql.args(["--no-psqlrc", "--no-align", "--no-password", connection]).spawn().unwrap(), script)
    }
}

#[test]
#[ignore = "needs psql"]
fn psql_lists_describes_copies_and_queries() {
    let server = Server::start(ACCOUNTS);
    let script = r"
        CREATE STREAM Visits (page VARCHAR, seen STRUCT<day DATE, price DECIMAL(4, 2)>);
        \dt
        \dv t*
        \d accounts
        \d visits
        COPY accounts FROM STDIN (FORMAT csv);
3,30
\.
        SELECT * FROM total;
        SHOW server_encoding;
    ";
    let finished = server.psql("", script);
    assert_eq!(finished.stderr, "");
    // psql 18 words its titles differently.
    let printed = finished.success();
    let lines: Vec<&str> = printed.lines().filter(|line| !line.starts_with("List of")).collect();
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
#[ignore = "needs psql"]
fn psql_follows_a_push_query_through_copy() {
    let server = Server::start(ACCOUNTS);
    // Through a pipe psql would keep its output back until the end.
    let mut psql = server.client_program("stdbuf");
    psql.args(["-oL", "psql", "--no-psqlrc", "-c", "COPY (SELECT * FROM total EMIT CHANGES LIMIT 3) TO STDOUT"]);
    let mut child = psql.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut next = || lines.next().unwrap().split('\t').step_by(2).collect::<Vec<_>>().join(" ");
    assert_eq!(next(), "30 1");
    server.connect().execute("DELETE FROM accounts WHERE id = 1", &[]).unwrap();
    assert_eq!([next(), next()], ["30 -1", "20 1"]);
    Finished::of(child, "").success();
}

#[test]
#[ignore = "needs psql and openssl"]
fn psql_verifies_the_certificate_and_binds_the_password_to_it() {
    let scratch = Scratch::with(&[("script.sql", ACCOUNTS), ("secret", "sesame")]);
    Finished::of(scratch.program("bash").arg(in_repository("scripts/certificates.sh")).arg(".").spawn().unwrap(), "")
        .success();
    let server = Server::start_in(scratch, "--password-file secret --tls-cert server.crt --tls-key server.key");
    let secure = "host=localhost hostaddr=127.0.0.1 sslmode=verify-full sslrootcert=ca.crt channel_binding=require";
    assert_eq!(
        server.psql(&format!("{secure} password=sesame"), "SELECT * FROM total;").success(),
        "cents\n30\n(1 row)\n"
    );
    assert!(server.psql(&format!("{secure} password=barley"), "").failure(2).contains("authentication failed"));
    assert!(server.psql("sslmode=disable password=sesame", "").failure(2).contains("requires TLS"));
}

#[test]
#[ignore = "needs python3 with psycopg"]
fn psycopg_passes_its_checks() {
    let server = Server::start(ACCOUNTS);
    let script = in_repository("tests/integration/cli/serve/with_psycopg.py");
    Finished::of(server.client_program("python3").arg(script).spawn().unwrap(), "").success();
}
