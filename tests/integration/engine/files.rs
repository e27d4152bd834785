//! Files that are given to a running engine.

use std::sync::mpsc::channel;
use std::thread;

use millpond::{ErrorKind, Input, ProblemKind};

use super::{Folder, engine, failure, next_changes, select};

const STOCK: &str = "CREATE TABLE IF NOT EXISTS stock (item VARCHAR PRIMARY KEY, count INT);";
const ALL: &str = "SELECT * FROM stock";

#[test]
fn a_file_is_one_write_or_none() {
    let folder = Folder::with(&[
        ("old.csv", "item,count\njam,1\ntea,5\n"),
        ("new.csv", "item,count\noats,2\ntea,5\n"),
        ("bad.csv", "item,count\nrye,1\ntea,many\n"),
    ]);
    let [old, new, bad] = ["old.csv", "new.csv", "bad.csv"].map(|name| Input::new(folder.path(name)));
    let mut engine = engine("");
    engine.create_like("CREATE TABLE stock (PRIMARY KEY (item))", &old).unwrap();
    assert_eq!(engine.relation("STOCK").unwrap().key, ["item"]);
    assert_eq!(engine.insert_file("stock", &old).unwrap(), 2);

    for refusal in [engine.insert_file("stock", &bad), engine.replace_file("stock", &bad)] {
        assert!(refusal.unwrap_err().location().unwrap().ends_with("bad.csv:3"));
    }
    assert_eq!(select(&mut engine, ALL), ["jam,1", "tea,5"]);

    let mut changes = engine.subscribe("stock").unwrap();
    next_changes(&mut changes);
    engine.replace_file("stock", &new).unwrap();
    engine.commit().unwrap();
    assert_eq!(next_changes(&mut changes), ["jam,1 -1", "oats,2 +1"]);
}

#[test]
fn a_feed_keeps_the_records_before_an_unreadable_one_or_skips_it() {
    let folder = Folder::with(&[("stock.csv", "item,count\njam,1\nrye,many\ntea,5\n")]);
    let input = Input::new(folder.path("stock.csv"));
    let mut engine = engine(STOCK);
    let refusal = engine.feed("stock", &input).unwrap().read(9, || false).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Data);
    assert_eq!(select(&mut engine, ALL), ["jam,1"]);

    let commit = engine.feed("stock", &input.skip_unreadable(true)).unwrap().read(9, || false).unwrap().unwrap();
    assert_eq!(commit.problems.iter().map(|problem| problem.kind).collect::<Vec<_>>(), [ProblemKind::Unreadable]);
    assert_eq!(select(&mut engine, ALL), ["jam,1", "tea,5"]);
}

#[test]
fn a_source_has_one_feed_and_stays_while_that_lives() {
    let folder = Folder::with(&[("stock.csv", "item,count\njam,1\n")]);
    let input = Input::new(folder.path("stock.csv"));
    let mut engine = engine(STOCK);
    let feed = engine.feed("stock", &input).unwrap();
    assert_eq!(engine.feed("stock", &input).unwrap_err().message(), "stock has an input already");
    assert_eq!(failure(&mut engine, "DROP TABLE stock"), ErrorKind::Usage);
    drop(feed);
    engine.execute("DROP TABLE stock").unwrap();
}

#[test]
fn a_feed_goes_on_after_a_restart_with_nothing_read_twice() {
    let folder = Folder::with(&[("sales.csv", "cents\n1\n10\n100\n")]);
    let script = "CREATE STREAM IF NOT EXISTS sales (cents INT);
        CREATE TABLE IF NOT EXISTS total AS SELECT SUM(cents) FROM sales;";
    for expected in ["11", "111", "111"] {
        let mut engine = folder.stored().build().unwrap();
        engine.execute(script).unwrap();
        engine.feed("sales", &Input::new(folder.path("sales.csv"))).unwrap().read(2, || false).unwrap();
        assert_eq!(select(&mut engine, "SELECT * FROM total"), [expected]);
    }
}

#[test]
fn a_feed_follows_a_file_while_a_session_writes() {
    let folder = Folder::with(&[("stock.csv", "item,count\njam,1\n")]);
    let mut engine = engine(STOCK);
    let mut feed = engine.feed("stock", &Input::new(folder.path("stock.csv")).follow(true)).unwrap();
    feed.read(u64::MAX, || false).unwrap();
    let mut changes = engine.subscribe("stock").unwrap();
    assert_eq!(next_changes(&mut changes), ["jam,1 +1"]);

    let (stop, stopped) = channel();
    let following = thread::spawn(move || feed.follow(|| stopped.try_recv().is_ok(), |warning| panic!("{warning}")));
    folder.append("stock.csv", "tea,5\n");
    assert_eq!(next_changes(&mut changes), ["tea,5 +1"]);
    engine.delete("stock", &"jam").unwrap();
    engine.commit().unwrap();
    assert_eq!(next_changes(&mut changes), ["jam,1 -1"]);
    stop.send(()).unwrap();
    following.join().unwrap().unwrap();
}

#[test]
fn a_session_is_warned_once_of_what_was_rounded() {
    let folder = Folder::with(&[("prices.csv", "price\n1.25\n")]);
    let mut engine = engine("CREATE TABLE prices (price DECIMAL(3, 1));");
    engine.insert_file("prices", &Input::new(folder.path("prices.csv"))).unwrap();
    assert!(matches!(&engine.take_warnings()[..], [warning] if warning.contains("rounded")));
    assert_eq!(engine.take_warnings(), [""; 0]);
    engine.insert("prices", &("2.25",)).unwrap();
    assert!(matches!(&engine.take_warnings()[..], [warning] if warning.contains("rounded")));
}
