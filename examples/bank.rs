//! A small service: durable accounts, transfers from several threads, and a task that awaits the accounts which run low.
#![allow(clippy::print_stdout)]

use std::path::Path;
use std::thread;

use millpond::{Engine, ErrorKind, Subscription};
use serde::{Deserialize, Serialize};

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS accounts (owner VARCHAR PRIMARY KEY, cents BIGINT NOT NULL);
    CREATE TABLE IF NOT EXISTS low AS SELECT * FROM accounts WHERE cents < 100;
";

#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct Account {
    owner: String,
    cents: i64,
}

#[derive(Debug, PartialEq)]
enum Refusal {
    TooLittleMoney,
    NoSuchAccount,
    Engine(millpond::Error),
}

impl From<millpond::Error> for Refusal {
    fn from(error: millpond::Error) -> Self {
        Self::Engine(error)
    }
}

fn open(directory: &Path) -> millpond::Result<Engine> {
    let mut engine = Engine::builder().state(directory).build()?;
    engine.execute(SCHEMA)?;
    Ok(engine)
}

/// Once it has returned `Ok`, the transfer is on disk.
fn transfer(session: &mut Engine, from: &str, to: &str, cents: i64) -> Result<(), Refusal> {
    loop {
        let outcome = session.transaction(|tx| {
            if tx.write("UPDATE accounts SET cents = cents - $1 WHERE owner = $2 AND cents >= $1", (cents, from))? == 0
            {
                return Err(Refusal::TooLittleMoney);
            }
            match tx.write("UPDATE accounts SET cents = cents + $1 WHERE owner = $2", (cents, to))? {
                0 => Err(Refusal::NoSuchAccount),
                _ => Ok(()),
            }
        });
        match outcome {
            Err(Refusal::Engine(error)) if error.kind() == ErrorKind::Conflict => {}
            settled => return settled.map(drop),
        }
    }
}

async fn first_to_run_low(mut low: Subscription) -> millpond::Result<Option<Account>> {
    while let Some(changes) = low.recv().await {
        if let Some((account, _)) = changes?.deserialize::<Account>()?.pop() {
            return Ok(Some(account));
        }
    }
    Ok(None)
}

pub(crate) fn main() -> Result<(), Box<dyn std::error::Error>> {
    let directory = tempfile::tempdir()?;
    let mut engine = open(directory.path())?;
    let account = |owner: &str, cents| Account { owner: owner.to_owned(), cents };
    engine.transaction(|tx| tx.insert_all("accounts", [account("bakery", 500), account("mill", 500)]))?;

    // Any runtime will do.
    let low = engine.subscribe("low")?;
    let alarm = thread::spawn(|| pollster::block_on(first_to_run_low(low)));

    thread::scope(|scope| {
        for _ in 0..3 {
            let mut session = engine.session();
            scope.spawn(move || assert_eq!(transfer(&mut session, "bakery", "mill", 150), Ok(())));
        }
    });
    assert_eq!(transfer(&mut engine, "bakery", "mill", 150), Err(Refusal::TooLittleMoney));
    assert_eq!(transfer(&mut engine, "mill", "nobody", 150), Err(Refusal::NoSuchAccount));
    assert_eq!(alarm.join().expect("the task does not panic")?, Some(account("bakery", 50)));

    drop(engine);
    let accounts: Vec<Account> = open(directory.path())?.query("SELECT * FROM accounts", ())?.deserialize()?;
    println!("after a restart: {accounts:?}");
    assert_eq!(accounts, [account("bakery", 50), account("mill", 950)]);
    Ok(())
}
