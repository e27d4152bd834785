//! The order of sources, steps and commits.

use std::fmt::Write;
use std::time::Duration;

use millpond::{Engine, ErrorKind, Fetched, Result, Source, SourceRecord};

use super::{Folder, printed};

const LOOKUP: &str =
    "CREATE STREAM priced AS SELECT o.id, p.cents FROM orders o LEFT JOIN prices p ON o.item = p.item;";

fn shop(orders: &str, prices: &str) -> String {
    format!(
        "CREATE STREAM orders (id INT, item VARCHAR, ts BIGINT) WITH (PATH='orders.csv' {orders});
         CREATE TABLE prices (item VARCHAR PRIMARY KEY, cents INT, ts BIGINT) WITH (PATH='prices.csv' {prices});
         {LOOKUP}"
    )
}

#[test]
fn sources_are_ordered_by_whether_they_have_times() {
    let folder = Folder::with(&[
        ("orders.csv", "id,item,ts\n1,tea,5\n2,tea,10\n3,tea,15\n"),
        ("prices.csv", "item,cents,ts\ntea,100,10\ntea,200,20\n"),
    ]);
    let (timed, run) = (", TIMESTAMP='ts'", |script: String| printed(folder.replay(&script)));
    assert_eq!(run(shop(timed, timed)), ["priced: 1,NULL", "priced: 2,100", "priced: 3,100"]);
    assert_eq!(run(shop(timed, "")), ["priced: 1,200", "priced: 2,200", "priced: 3,200"]);
    assert_eq!(run(shop("", timed)), ["priced: 1,200", "priced: 2,200", "priced: 3,200"]);
}

#[test]
fn a_lookup_over_an_unsorted_file_stops_and_sorting_cures_it() {
    let folder = Folder::with(&[
        ("orders.csv", "id,item,ts\n1,tea,25\n2,tea,12\n3,tea,15\n"),
        ("prices.csv", "item,cents,ts\ntea,100,10\ntea,200,20\n"),
    ]);
    let unsorted = shop(", TIMESTAMP='ts'", ", TIMESTAMP='ts'");
    let error = folder.replay(&unsorted).run().unwrap_err().to_string();
    assert!(
        ["orders.csv:3", "SORT=true", "ASOF JOIN", "SORT=false"].iter().all(|word| error.contains(word)),
        "{error}"
    );
    let accepted = shop(", TIMESTAMP='ts', SORT=false", ", TIMESTAMP='ts'");
    assert_eq!(printed(folder.replay(&accepted)), ["priced: 1,200", "priced: 2,200", "priced: 3,200"]);

    let report = folder.replay(&unsorted).keep_open(true).run().unwrap();
    let [warning] = &report.warnings[..] else { panic!("{:?}", report.warnings) };
    assert!(["orders", "2 records", "SORT", "ASOF JOIN"].iter().all(|word| warning.contains(word)), "{warning}");

    let sorted = shop(", TIMESTAMP='ts', SORT=true", ", TIMESTAMP='ts'");
    assert_eq!(printed(folder.replay(&sorted)), ["priced: 2,100", "priced: 3,100", "priced: 1,200"]);
    assert_eq!(folder.replay(&sorted).run().unwrap().warnings, [""; 0]);
}

#[test]
fn disorder_that_cannot_change_a_lookup_is_let_be() {
    let folder = Folder::with(&[
        ("orders.csv", "id,item,ts\n1,tea,45\n2,tea,32\n"),
        ("prices.csv", "item,cents,ts\ntea,200,20\njam,100,10\n"),
    ]);
    let script = shop(", TIMESTAMP='ts'", ", TIMESTAMP='ts'");
    assert_eq!(printed(folder.replay(&script)), ["priced: 1,200", "priced: 2,200"]);
    folder.append("prices.csv", "tea,150,15\n");
    assert!(folder.replay(&script).run().unwrap_err().to_string().contains("prices.csv:4"));
}

/// Gives its records a few at a time, with pauses.
struct Trickle(std::vec::IntoIter<SourceRecord>, fastrand::Rng);

impl Source for Trickle {
    fn fetch(&mut self, _: Duration) -> Result<Fetched> {
        Ok(match self.1.usize(..5) {
            _ if self.0.len() == 0 => Fetched::End,
            0 => Fetched::Idle,
            count => Fetched::Records(self.0.by_ref().take(count).collect()),
        })
    }
}

#[test]
fn merging_takes_the_earliest_next_record_however_the_records_arrive() {
    for seed in 0..6 {
        let (mut random, folder) = (fastrand::Rng::with_seed(seed), Folder::with(&[]));
        let mut times: Vec<Vec<i64>> = (0..3).map(|_| (0..60).map(|n| n / 2 + random.i64(0..6)).collect()).collect();
        let mut replay = folder.replay(
            "CREATE STREAM a (source INT, ts BIGINT); CREATE STREAM b (source INT, ts BIGINT);
             CREATE STREAM c (source INT, ts BIGINT);
             CREATE STREAM merged AS SELECT * FROM c UNION ALL SELECT * FROM a UNION ALL SELECT * FROM b;",
        );
        for ((name, times), source) in ["a", "b", "c"].into_iter().zip(&times).zip(0..) {
            let records: Vec<_> =
                times.iter().map(|&time| SourceRecord::new(vec![source.into(), time.into()]).at(time)).collect();
            replay = replay.source(name, Trickle(records.into_iter(), random.fork()));
        }
        replay.commit_every(7).changes("merged", folder.path("merged.csv")).run().unwrap();

        let mut expected = Vec::new();
        while let Some((time, source)) = (0..3).filter_map(|source| Some((*times[source].first()?, source))).min() {
            expected.push(format!("{source},{time},{},1", expected.len() / 7));
            times[source].remove(0);
        }
        assert_eq!(folder.records("merged.csv"), expected, "seed {seed}");
    }
}

#[test]
fn a_transaction_is_one_step_across_blocks_and_files() {
    let mut first = "n,pad,__commit\n0,,a\n".to_owned();
    (1..3000).for_each(|n| writeln!(first, "{n},{},b", "x".repeat(400)).unwrap());
    let folder = Folder::with(&[("1.csv", &first), ("2.csv", "n,pad,__commit\n1,,b\n2,,a\n3,,\n4,,\n")]);
    let script = "CREATE STREAM s (n INT) WITH (PATH='*.csv'); CREATE TABLE seen AS SELECT COUNT(*) AS n FROM s;";
    folder.replay(script).commit_every(1).upserts("seen", folder.path("seen.out")).run().unwrap();
    let expected = ["1,0,false", "3001,1,false", "3002,2,false", "3003,3,false", "3004,4,false"];
    assert_eq!(folder.records("seen.out"), expected);
}

#[test]
fn commits_do_not_depend_on_rounds_or_workers() {
    let mut events = "n\n".to_owned();
    (0..150_000).for_each(|n| writeln!(events, "{}", n % 3).unwrap());
    let folder = Folder::with(&[("s.csv", &events)]);
    let script = "CREATE STREAM s (n INT) WITH (PATH='s.csv'); CREATE TABLE seen AS SELECT COUNT(*) AS n FROM s;";
    let replay = folder.replay(script).engine(Engine::builder().workers(1)).commit_every(140_000);
    let report = replay.changes("seen", folder.path("seen.csv")).run().unwrap();
    assert_eq!(folder.records("seen.csv"), ["140000,0,1", "140000,1,-1", "150000,1,1"]);
    assert_eq!((report.stats.records, report.stats.commits), (150_000, 2));
}

#[test]
fn commit_zero_has_the_rows_on_empty_input() {
    let folder = Folder::with(&[]);
    let replay = folder.replay("CREATE STREAM s (n INT); CREATE TABLE seen AS SELECT COUNT(*) AS n FROM s;");
    replay.keep_open(true).changes("seen", folder.path("seen.csv")).run().unwrap();
    assert_eq!(folder.read("seen.csv"), "n,__commit,__diff\n0,0,1\n");
}

#[test]
fn inputs_come_before_the_first_read_and_end_after_the_last_write() {
    let folder = Folder::with(&[("s.csv", "ts\n1000\n")]);
    let script = "CREATE STREAM s (ts BIGINT) WITH (PATH='s.csv', TIMESTAMP='ts');
        INSERT INTO s VALUES (2000);
        SELECT * FROM s;
        CREATE TABLE closed AS SELECT COUNT(*) AS n FROM s WINDOW TUMBLING (SIZE 1 HOUR, GRACE PERIOD 0 SECONDS) EMIT FINAL;
        SELECT COUNT(*) FROM closed;
        INSERT INTO s VALUES (3000);
        SELECT n FROM closed;";
    assert_eq!(printed(folder.replay(script)), ["-: 2000", "-: 1000", "-: 0", "-: 3"]);
    assert_eq!(printed(folder.replay(script).keep_open(true)), ["-: 2000", "-: 1000", "-: 0"]);
}

#[test]
fn a_window_over_a_file_with_no_time_names_the_fix() {
    let folder = Folder::with(&[("s.csv", "n\n1\n")]);
    let script = "CREATE STREAM s (n INT) WITH (PATH='s.csv');
        CREATE TABLE hourly AS SELECT COUNT(*) FROM s WINDOW TUMBLING (SIZE 1 HOUR, GRACE PERIOD 0 SECONDS);";
    let error = folder.replay(script).run().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(error.hint().unwrap().contains("TIMESTAMP"), "{error}");
}
