//! Months in a minute: random writes, transactions, DDL, script edits, failing views and kills, against a plain model.

use std::collections::BTreeMap;

use fastrand::Rng;
use postgres::Client;

use super::{Scratch, Server, code};
use crate::cli::signal;
use crate::seeds::for_seeds;

const SUMMARIES: [&str; 3] = ["SUM", "MAX", "MIN"];
const VIEWS: [&str; 4] = ["summary", "doubled", "paid", "risky"];
const ACCOUNTS: i64 = 8;
const CLIENTS: usize = 3;

type Table = BTreeMap<i64, i64>;

fn summary(function: &str) -> String {
    format!("TABLE summary AS SELECT id % 3 AS k, CAST({function}(cents) AS BIGINT) AS n FROM accounts GROUP BY id % 3")
}

/// `risky` outgrows the limit on state when the knob is turned up.
fn script(function: &str) -> String {
    format!(
        "DROP TABLE IF EXISTS accounts;
         CREATE TABLE accounts (id BIGINT PRIMARY KEY, cents BIGINT);
         CREATE TABLE knob (k BIGINT PRIMARY KEY, size INT);
         CREATE STREAM payments (k BIGINT, cents BIGINT);
         INSERT INTO knob VALUES (0, 1);
         CREATE {};
         CREATE TABLE doubled AS SELECT k, 2 * n AS n FROM summary;
         CREATE TABLE paid AS SELECT k, CAST(SUM(cents) AS BIGINT) AS n FROM payments GROUP BY k;
         CREATE TABLE risky AS SELECT k, n, REPEAT('x', size) AS padding FROM knob, (SELECT COUNT(*) AS n FROM accounts);",
        summary(function)
    )
}

#[derive(Default)]
struct Model {
    accounts: Table,
    paid: Table,
    function: &'static str,
    scripted_function: &'static str,
    has_failed: bool,
    /// How often `accounts` has been altered, and either source.
    alterations: usize,
    columns: usize,
}

impl Model {
    fn view(&self, name: &str) -> Table {
        let mut summary = Table::new();
        for (id, &cents) in &self.accounts {
            let combine = |n: &mut i64| match self.function {
                "SUM" => *n += cents,
                "MAX" => *n = cents.max(*n),
                _ => *n = cents.min(*n),
            };
            summary.entry(id % 3).and_modify(combine).or_insert(cents);
        }
        match name {
            "summary" => summary,
            "doubled" => summary.into_iter().map(|(k, n)| (k, 2 * n)).collect(),
            "paid" => self.paid.clone(),
            _ => Table::from([(0, self.accounts.len() as i64)]),
        }
    }
}

/// An open transaction that moves a cent, and what it saw.
struct Transfer {
    accounts: [(i64, Option<i64>); 2],
    alterations: usize,
}

struct Play<'a> {
    random: &'a mut Rng,
    model: Model,
    server: Server,
    flags: String,
    client: Client,
    others: Vec<(Client, Option<Transfer>)>,
}

impl Play<'_> {
    fn run(&mut self, sql: &str) {
        self.client.batch_execute(sql).unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    }

    fn write(&mut self) {
        let (id, cents) = (self.random.i64(0..ACCOUNTS), self.random.i64(1..100));
        match self.random.u8(..5) {
            0 => {
                self.run(&format!("DELETE FROM accounts WHERE id = {id}"));
                self.model.accounts.remove(&id);
            }
            1 | 2 => {
                self.run(&format!("INSERT INTO payments (k, cents) VALUES ({id}, {cents})"));
                *self.model.paid.entry(id).or_default() += cents;
            }
            _ => {
                self.run(&format!("INSERT INTO accounts (id, cents) VALUES ({id}, {cents})"));
                self.model.accounts.insert(id, cents);
            }
        }
    }

    /// One of the other clients begins a transfer, or ends the one that it has begun.
    fn transact(&mut self) {
        let (client, open) = &mut self.others[self.random.usize(..CLIENTS)];
        let model = &mut self.model;
        let Some(transfer) = open.take() else {
            let from = self.random.i64(0..ACCOUNTS);
            let to = (from + self.random.i64(1..ACCOUNTS)) % ACCOUNTS;
            let update = |id, change| format!("UPDATE accounts SET cents = cents + {change} WHERE id = {id};");
            client.batch_execute(&format!("BEGIN; {} {}", update(from, -1), update(to, 1))).unwrap();
            let accounts = [from, to].map(|id| (id, model.accounts.get(&id).copied()));
            *open = Some(Transfer { accounts, alterations: model.alterations });
            return;
        };
        let is_as_seen = transfer.accounts.iter().all(|(id, seen)| model.accounts.get(id) == seen.as_ref());
        if !is_as_seen || transfer.alterations != model.alterations {
            assert_eq!(code(client.batch_execute("COMMIT")), "40001");
            return;
        }
        client.batch_execute("COMMIT").unwrap();
        for ((id, _), change) in transfer.accounts.into_iter().zip([-1, 1]) {
            model.accounts.entry(id).and_modify(|cents| *cents += change);
        }
    }

    fn define(&mut self) {
        self.model.columns += 1;
        let column = format!("c{}", self.model.columns);
        match self.random.u8(..6) {
            0 => {
                self.run(&format!("ALTER TABLE accounts ADD {column} INT"));
                self.model.alterations += 1;
                self.model.has_failed = false;
            }
            1 => self.run(&format!("ALTER STREAM payments ADD {column} VARCHAR")),
            2 => self.run("BEGIN; DELETE FROM accounts; DROP STREAM payments CASCADE; ROLLBACK"),
            3 => {
                let large = "CREATE TABLE large AS SELECT REPEAT('x', 3000000 + size) AS padding FROM knob";
                assert_eq!(code(self.client.batch_execute(&format!("DELETE FROM accounts; {large}"))), "54000");
            }
            _ => {
                self.model.function = self.random.choice(SUMMARIES).unwrap();
                self.run(&format!("CREATE OR REPLACE {}", summary(self.model.function)));
            }
        }
    }

    fn fail(&mut self) {
        self.run("UPDATE knob SET size = 3000000");
        self.run("UPDATE knob SET size = 1");
        self.model.has_failed = true;
    }

    fn kill(&mut self) {
        let function = self.random.choice(SUMMARIES).unwrap();
        if function != self.model.scripted_function {
            std::fs::write(self.server.scratch.path("script.sql"), script(function)).unwrap();
            (self.model.function, self.model.scripted_function) = (function, function);
        }
        self.server.restart(&self.flags);
        self.model.has_failed = false;
        self.client = self.server.connect();
        self.others = (0..CLIENTS).map(|_| (self.server.connect(), None)).collect();
    }

    fn check_views(&mut self) {
        for view in VIEWS {
            match self.client.query(&format!("SELECT k, n FROM {view}"), &[]) {
                failed if view == "risky" && self.model.has_failed => assert_eq!(code(failed), "54000"),
                rows => assert_eq!(
                    Table::from_iter(rows.unwrap().iter().map(|row| (row.get(0), row.get(1)))),
                    self.model.view(view),
                    "{view}"
                ),
            }
        }
        assert_eq!(self.server.metric("failed_views"), f64::from(u8::from(self.model.has_failed)));
    }

    fn check_outputs(&mut self) {
        signal(&self.server.child, "TERM");
        assert!(self.server.child.wait().unwrap().success());
        for view in VIEWS {
            let sink = rusqlite::Connection::open(self.server.scratch.path(&format!("{view}.db"))).unwrap();
            let mut rows = sink.prepare(&format!("SELECT k, n FROM {view}")).unwrap();
            let rows = rows.query_map([], |row| Ok((row.get(0)?, row.get(1)?))).unwrap();
            assert_eq!(rows.collect::<Result<Table, _>>().unwrap(), self.model.view(view), "the sink of {view}");

            let mut copies: BTreeMap<(i64, i64), i64> = BTreeMap::new();
            for line in self.server.scratch.read(&format!("{view}.csv")).lines().skip(1) {
                let numbers: Vec<i64> = line.split(',').filter_map(|field| field.parse().ok()).collect();
                *copies.entry((numbers[0], numbers[1])).or_default() += numbers[3];
            }
            copies.retain(|_, copies| *copies != 0);
            assert_eq!(
                copies,
                self.model.view(view).into_iter().map(|row| (row, 1)).collect(),
                "the changes of {view}"
            );
        }
    }
}

#[test]
fn every_view_and_output_stays_equal_to_a_model() {
    for_seeds(6, |random| {
        let outputs = VIEWS.map(|view| format!("--sink {view}=sqlite:{view}.db --changes {view}={view}.csv")).join(" ");
        let flags = format!(
            "--state state --max-state 2MB --checkpoint-every {} {outputs}",
            random.choice([1, 7, 1000]).unwrap()
        );
        let server = Server::start_in(Scratch::with(&[("script.sql", &script("SUM"))]), &flags);
        let others = (0..CLIENTS).map(|_| (server.connect(), None)).collect();
        let model = Model { function: "SUM", scripted_function: "SUM", ..Model::default() };
        let mut play = Play { random, model, client: server.connect(), server, flags, others };
        for _ in 0..100 {
            match play.random.u8(..30) {
                0 => play.fail(),
                1 | 2 => play.kill(),
                3..7 => play.define(),
                7..17 => play.transact(),
                _ => play.write(),
            }
            play.check_views();
        }
        play.kill();
        play.check_outputs();
    });
}
