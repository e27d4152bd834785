//! A process with nothing to do is never scheduled.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use super::{Scratch, signal};

/// How often each of a process's threads has gone to sleep.
fn sleeps(process: u32) -> Vec<String> {
    let threads = glob::glob(&format!("/proc/{process}/task/*/status")).unwrap();
    let statuses = threads.filter_map(|path| std::fs::read_to_string(path.ok()?).ok());
    statuses.map(|status| status.lines().filter(|line| line.contains("ctxt_switches")).collect()).collect()
}

#[test]
fn a_server_with_state_a_sink_and_an_idle_timeout_comes_to_rest() {
    let script = "CREATE STREAM clicks (at BIGINT) WITH (TIMESTAMP='at');
                  CREATE TABLE counts AS SELECT COUNT(*) FROM clicks WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 1 SECOND);
                  INSERT INTO clicks VALUES (5);";
    let scratch = Scratch::with(&[("clicks.sql", script)]);
    let flags = "--listen 127.0.0.1:0 --state state --changes counts=counts.csv --idle-timeout 100ms";
    let mut server = scratch.spawn(&format!("serve clicks.sql {flags}"));
    let mut errors = BufReader::new(server.stderr.take().unwrap()).lines();
    assert!(errors.any(|line| line.unwrap().starts_with("listening")));

    let is_at_rest = |_| {
        let before = sleeps(server.id());
        std::thread::sleep(Duration::from_millis(1500));
        before == sleeps(server.id())
    };
    let has_rested = (0..20).any(is_at_rest);
    signal(&server, "TERM");
    assert!(server.wait().unwrap().success() && has_rested);
}
