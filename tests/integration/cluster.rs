//! Several processes of the real binary, on loopback.

use std::fmt::Write as _;
use std::io::Write as _;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use crate::waiting::eventually;

const SCRIPT: &str = "
    CREATE TABLE orders (id INT PRIMARY KEY, shop INT, price DOUBLE, ts BIGINT) WITH (PATH='orders.csv', TIMESTAMP='ts');
    CREATE TABLE shops AS SELECT shop, SUM(price) AS total, MAX(price) AS most, COUNT(DISTINCT price) AS prices
        FROM orders GROUP BY shop;
    CREATE STREAM changes AS SELECT * FROM orders;
    CREATE TABLE busy AS SELECT shop, COUNT(*) AS n FROM changes WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS)
        GROUP BY shop EMIT FINAL;
    CREATE TABLE result AS SELECT s.shop, total, most, prices, n FROM shops s LEFT JOIN busy b ON s.shop = b.shop AND n > 9;";

const RUN: &str = "run script.sql --workers 2 --commit-every 100 --keep-open --changes result=changes.csv";

struct Site(tempfile::TempDir);

fn orders(records: std::ops::Range<u64>) -> String {
    let mut text = if records.start == 0 { "id,shop,price,ts,__deleted\n" } else { "" }.to_owned();
    for record in records {
        let mut rng = fastrand::Rng::with_seed(record);
        writeln!(text, "{},{},{},{},{}", rng.u8(..), rng.u8(..9), rng.f32(), record * 10, rng.u8(..5) == 0).unwrap();
    }
    text
}

impl Site {
    fn new(processes: usize, records: u64) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        let listeners: Vec<_> = (0..processes).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let hosts: Vec<_> = listeners.iter().map(|listener| listener.local_addr().unwrap().to_string()).collect();
        site.append("hosts", &hosts.join("\n"));
        site.append("script.sql", SCRIPT);
        site.append("orders.csv", &orders(0..records));
        site
    }

    fn append(&self, name: &str, text: &str) {
        let mut file = std::fs::File::options().create(true).append(true).open(self.0.path().join(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    fn changes(&self) -> String {
        std::fs::read_to_string(self.0.path().join("changes.csv")).unwrap_or_default()
    }

    fn start(&self, arguments: &str, secret: &str) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_millpond"));
        command.args(arguments.split_whitespace()).current_dir(&self.0).env("MILLPOND_CLUSTER_SECRET", secret);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn start_all(&self, processes: usize, options: &str) -> Vec<Child> {
        (0..processes)
            .map(|process| self.start(&format!("{RUN} {options} --hosts hosts --process {process}"), "shared"))
            .collect()
    }
}

/// What a process said, once it has ended with `code`.
#[track_caller]
fn ended(process: Child, code: i32) -> String {
    let output = process.wait_with_output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(code), "{said}");
    said
}

fn changes_of_one_process(records: u64) -> String {
    let site = Site::new(1, records);
    ended(site.start(RUN, ""), 0);
    assert!(site.changes().lines().count() > 100);
    site.changes()
}

#[test]
fn two_and_three_processes_write_the_bytes_of_one() {
    let expected = changes_of_one_process(2000);
    for processes in [2, 3] {
        let site = Site::new(processes, 2000);
        site.start_all(processes, "").into_iter().for_each(|process| assert_eq!(ended(process, 0), ""));
        assert_eq!(site.changes(), expected);
    }
}

#[test]
fn all_stop_when_one_is_killed_and_then_resume() {
    let (expected, first_half) = (changes_of_one_process(2000), changes_of_one_process(1000));
    for (processes, victim) in [(2, 0), (3, 2)] {
        let site = Site::new(processes, 1000);
        let mut running = site.start_all(processes, "--state state --follow --commit-interval 600000");
        eventually(|| site.changes() == first_half);
        let mut killed = running.remove(victim);
        killed.kill().and_then(|()| killed.wait()).unwrap();
        for survivor in running {
            let said = ended(survivor, 1);
            assert!(said.contains("lost the connection to process") && !said.contains("panic"), "{said}");
        }

        site.append("orders.csv", &orders(1000..2000));
        site.start_all(processes, "--state state").into_iter().for_each(|process| _ = ended(process, 0));
        assert_eq!(site.changes(), expected);
    }
}

#[test]
fn a_peer_that_differs_is_refused_by_both() {
    let second = format!("{RUN} --hosts hosts --process 1");
    let cases = [
        (second.clone(), "other", "has another secret"),
        (second.replace("script.sql", "other.sql"), "shared", "was given another script"),
        (second.replace("--workers 2", "--workers 3"), "shared", "workers where this one has"),
    ];
    for (arguments, secret, reason) in cases {
        let site = Site::new(2, 0);
        site.append("other.sql", &SCRIPT.replace("n > 9", "n > 8"));
        for process in [site.start_all(1, "").remove(0), site.start(&arguments, secret)] {
            let said = ended(process, 1);
            assert!(said.contains(reason), "{said}");
        }
    }
}

#[test]
fn a_missing_peer_is_named_at_the_deadline() {
    let site = Site::new(2, 0);
    let said = ended(site.start_all(1, "--cluster-timeout 1").remove(0), 1);
    assert!(said.contains("process 1") && said.contains("did not call within"), "{said}");
}

#[test]
fn a_host_off_loopback_needs_a_secret() {
    let site = Site::new(1, 0);
    // The refusal comes before any socket is opened, and process 0 would only listen.
    site.append("hosts", "\n0.0.0.0:1");
    let output = site.start(&format!("{RUN} --hosts hosts --process 0"), "").wait_with_output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("needs a shared secret"));
}

#[test]
fn changes_that_have_spilled_cross_in_parts() {
    let changes = |processes| {
        let site = Site::new(processes, 0);
        let script = "CREATE TABLE seeds (n BIGINT PRIMARY KEY) WITH (PATH='seeds.csv');
            CREATE TABLE result AS SELECT a.n AS a, b.n AS b, LPAD('', 100, 'x') AS s FROM seeds a, seeds b;";
        std::fs::write(site.0.path().join("script.sql"), script).unwrap();
        site.append("seeds.csv", &(0..400).fold("n\n".to_owned(), |text, n| format!("{text}{n}\n")));
        let running = match processes {
            1 => vec![site.start(RUN, "")],
            _ => site.start_all(processes, "--memory-limit 2MB"),
        };
        running.into_iter().for_each(|process| assert_eq!(ended(process, 0), ""));
        site.changes()
    };
    let expected = changes(1);
    assert!(expected.lines().count() > 160_000 && changes(2) == expected);
}
