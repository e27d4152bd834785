//! A user's source with transactions, positions and acknowledgement.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use millpond::{Error, ErrorKind, Fetched, OnError, Replay, Result, Source, SourceRecord, SourceTransaction, Value};

use super::{Folder, printed};

const BANK: &str = "
    CREATE TABLE savings (id INT PRIMARY KEY, coins INT);
    CREATE TABLE wallets (id INT, coins INT);
    CREATE TABLE total AS SELECT SUM(coins) AS coins FROM (SELECT * FROM savings UNION ALL SELECT * FROM wallets) AS t;";

/// A transaction's position is its number, from 1. It gives three at a time.
#[derive(Clone, Default)]
struct Log {
    transactions: Vec<Vec<SourceRecord>>,
    given: usize,
    fails_at_end: bool,
    acknowledged: Arc<Mutex<usize>>,
}

impl Log {
    /// Ten coins, and then so many moves of one.
    fn of_transfers(moves: i32) -> Self {
        let mut transactions = vec![vec![row("savings", 10), row("wallets", 0)]];
        for moved in 1..=moves {
            let old = SourceRecord::deletion(vec![1.into(), (moved - 1).into()]).of("wallets");
            transactions.push(vec![row("wallets", moved), row("savings", 10 - moved), old]);
        }
        Self { transactions, ..Self::default() }
    }

    fn feeds(&self, replay: Replay) -> Replay {
        replay.sources(&["savings", "wallets"], self.clone()).commit_every(1)
    }

    fn acknowledged(&self) -> usize {
        *self.acknowledged.lock().unwrap()
    }
}

impl Source for Log {
    fn fetch(&mut self, _: Duration) -> Result<Fetched> {
        let numbered = self.transactions.iter().zip(1..).skip(self.given).take(3);
        let next: Vec<_> =
            numbered.map(|(records, n)| SourceTransaction::new(records.clone(), format!("{n}"))).collect();
        self.given += next.len();
        match next.is_empty() {
            false => Ok(Fetched::Transactions(next)),
            true if self.fails_at_end => Err(Error::new(ErrorKind::Io, "the line is down")),
            true => Ok(Fetched::End),
        }
    }

    fn seek(&mut self, position: &str) -> Result<()> {
        self.given = position.parse().unwrap();
        assert!(self.given >= self.acknowledged());
        Ok(())
    }

    fn acknowledge(&mut self, position: &str) -> Result<()> {
        *self.acknowledged.lock().unwrap() = position.parse().unwrap();
        Ok(())
    }
}

fn row(table: &str, coins: impl Into<Value>) -> SourceRecord {
    SourceRecord::new(vec![1.into(), coins.into()]).of(table)
}

/// The values that a view with one column has had.
fn history(folder: &Folder, file: &str) -> Vec<String> {
    let insertions = folder.records(file).into_iter().filter(|record| record.ends_with(",1"));
    insertions.map(|record| record.split(',').next().unwrap().to_owned()).filter(|coins| !coins.is_empty()).collect()
}

#[test]
fn a_transaction_is_one_step_across_tables() {
    let folder = Folder::with(&[]);
    let replay = folder.replay(&format!("{BANK} SELECT coins FROM wallets;"));
    let log = Log::of_transfers(7);
    assert_eq!(printed(log.feeds(replay).changes("total", folder.path("total.csv"))), ["-: 7"]);
    assert_eq!(history(&folder, "total.csv"), ["10"]);
    assert_eq!(log.acknowledged(), 8);
}

#[test]
fn a_run_goes_on_from_the_position_of_the_last_one_even_if_that_failed() {
    let folder = Folder::with(&[]);
    let script = format!("{BANK} CREATE TABLE spent AS SELECT coins FROM wallets;");
    let mut log = Log::default();
    for (moves, fails_at_end) in [(1, false), (5, true), (5, false), (9, false)] {
        log = Log { fails_at_end, acknowledged: log.acknowledged, ..Log::of_transfers(moves) };
        let outcome = log.feeds(folder.resumed(&script)).changes("spent", folder.path("spent.csv")).run();
        assert_eq!(outcome.is_err(), fails_at_end);
    }
    assert_eq!(history(&folder, "spent.csv"), ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"]);
    assert_eq!(log.acknowledged(), 10);
}

#[test]
fn a_transaction_with_no_records_moves_the_position() {
    let folder = Folder::with(&[]);
    let mut log = Log::of_transfers(1);
    log.transactions.extend([vec![], vec![]]);
    log.feeds(folder.resumed(BANK)).run().unwrap();
    assert_eq!(log.acknowledged(), 4);
}

#[test]
fn records_take_effect_in_order_and_a_refill_passes_on_only_the_difference() {
    let folder = Folder::with(&[]);
    let mut log = Log::of_transfers(0);
    let gone = |table| SourceRecord::deletion(vec![1.into(), 5.into()]).of(table);
    let emptied = |table| SourceRecord::truncation().of(table);
    log.transactions.push(vec![
        row("wallets", 5),
        gone("wallets"),
        row("savings", 5),
        emptied("savings"),
        row("savings", 10),
    ]);
    log.transactions.push(vec![emptied("wallets"), row("wallets", 2), row("savings", 5), gone("savings")]);
    log.feeds(folder.replay(BANK)).changes("total", folder.path("total.csv")).run().unwrap();
    assert_eq!(history(&folder, "total.csv"), ["10", "2"]);
}

#[test]
fn a_bad_record_stops_a_run_before_any_of_its_transaction() {
    for bad in [row("wallets", "many"), row("purses", 1), SourceRecord::new(vec![1.into(), 1.into()])] {
        let folder = Folder::with(&[]);
        let mut log = Log::of_transfers(1);
        log.transactions.push(vec![row("savings", 0), bad]);
        let replay = || log.feeds(folder.resumed(BANK)).changes("total", folder.path("total.csv"));
        assert_eq!(replay().run().unwrap_err().kind(), ErrorKind::Data);
        assert!(log.acknowledged() <= 2);
        assert!(history(&folder, "total.csv").iter().all(|coins| coins == "10"));

        replay().on_error(OnError::Skip).run().unwrap();
        assert_eq!(history(&folder, "total.csv"), ["10", "1"]);
    }
}

#[test]
fn a_source_and_a_sink_take_the_programs_own_types() {
    #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Shop {
        town: String,
        id: u8,
    }
    struct Shops(Option<Vec<SourceRecord>>);
    impl Source for Shops {
        fn fetch(&mut self, _: Duration) -> Result<Fetched> {
            Ok(self.0.take().map_or(Fetched::End, Fetched::Records))
        }
    }
    struct Mirror(std::sync::mpsc::Sender<(Shop, bool)>);
    impl millpond::Sink for Mirror {
        fn write(&mut self, commit: &millpond::SinkCommit) -> Result<()> {
            for upsert in commit.upserts_as::<Shop>().unwrap() {
                let upsert = upsert?;
                assert!(commit.changes_as::<Shop>().any(|change| change.unwrap().0 == upsert.row));
                self.0.send((upsert.row, upsert.deleted)).unwrap();
            }
            Ok(())
        }
    }

    let shop = Shop { town: "Hull".to_owned(), id: 7 };
    let records = vec![SourceRecord::insert(&shop).unwrap(), SourceRecord::delete(&7).unwrap()];
    let (sender, received) = std::sync::mpsc::channel();
    let replay = Replay::new("CREATE TABLE shops (id INT PRIMARY KEY, town VARCHAR);").commit_every(1);
    replay.source("shops", Shops(Some(records))).sink("shops", Mirror(sender)).run().unwrap();
    assert_eq!(received.try_iter().collect::<Vec<_>>(), [(shop.clone(), false), (shop, true)]);
}
