//! The clock and chance as input, and what makes a record late.

use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use millpond::{Engine, EngineBuilder, ErrorKind, Event, OnError};

use super::{Folder, engine, next_changes, printed, select, subscription};
use crate::seeds::for_seeds;

const WINDOW: &str = "WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS)";

fn at(engine: EngineBuilder, seconds: u64) -> EngineBuilder {
    engine.now(UNIX_EPOCH + Duration::from_secs(seconds))
}

#[test]
fn a_round_that_is_replayed_has_the_same_times_and_random_values_on_any_workers() {
    let folder = Folder::with(&[]);
    let mut engine = folder.stored().build().unwrap();
    engine
        .execute(
            "CREATE STREAM e (n INT); CREATE STREAM tagged AS SELECT UUID() AS id, RANDOM() AS chance, NOW() AS seen FROM e;
             CREATE TABLE kept AS SELECT * FROM tagged",
        )
        .unwrap();
    engine.insert_all("e", (0..20_000).map(|n| n % 3)).unwrap();
    engine.commit().unwrap();
    assert_eq!(select(&mut engine, "SELECT COUNT(DISTINCT id), COUNT(DISTINCT chance) FROM kept"), ["20000,20000"]);
    let before = select(&mut engine, "SELECT * FROM kept");
    drop(engine);
    assert!(select(&mut folder.stored().workers(3).build().unwrap(), "SELECT * FROM kept") == before);
}

#[test]
fn a_fixed_clock_makes_a_replay_repeatable() {
    let folder = Folder::with(&[("e.csv", "n\n1\n1\n")]);
    let script =
        "CREATE STREAM e (n INT) WITH (PATH='e.csv'); CREATE STREAM v AS SELECT NOW() AS seen, UUID() AS id FROM e;";
    let run = |workers| printed(folder.replay(script).engine(at(Engine::builder().workers(workers), 60)));
    assert!(run(1)[0].starts_with("v: 1970-01-01T00:01:00.000Z,") && run(1)[0] != run(1)[1]);
    assert_eq!(run(1), run(3));
}

#[test]
fn temporal_filters_agree_with_queries_as_the_clock_moves_across_restarts() {
    let filters = [
        "at > NOW() - INTERVAL '10 seconds'",
        "at <= NOW()",
        "NOW() BETWEEN at AND at + INTERVAL '5 seconds'",
        "NOW() - at < INTERVAL '7 seconds' OR id = 3",
        "NOT (at >= NOW())",
    ];
    for_seeds(4, |random| {
        let folder = Folder::with(&[]);
        let checkpoint_every = random.choice([1, 1000]).unwrap();
        let open = |now| at(folder.stored().checkpoint_every(checkpoint_every), now).build().unwrap();
        let mut script =
            "CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMPTZ); CREATE STREAM e (id INT, at TIMESTAMPTZ);
            CREATE TABLE log AS SELECT * FROM e;"
                .to_owned();
        for (number, filter) in filters.iter().enumerate() {
            script += &format!(
                "CREATE TABLE t{number} AS SELECT * FROM t WHERE {filter}; CREATE TABLE e{number} AS SELECT * FROM e WHERE {filter};"
            );
        }
        open(0).execute(&script).unwrap();

        let mut now = 0;
        for _ in 0..6 {
            now += random.u64(..9);
            let mut engine = open(now);
            for source in ["t", "e", "t", "e"] {
                let time = Some(UNIX_EPOCH + Duration::from_secs(random.u64(..40))).filter(|_| random.u8(..8) > 0);
                engine.insert(source, &(random.i32(0..6), time)).unwrap();
            }
            for (number, filter) in filters.iter().enumerate() {
                for (view, rows) in [("t", "t"), ("e", "log")] {
                    let expected = select(&mut engine, &format!("SELECT * FROM {rows} WHERE {filter} ORDER BY ALL"));
                    assert_eq!(
                        select(&mut engine, &format!("SELECT * FROM {view}{number} ORDER BY ALL")),
                        expected,
                        "{filter} at {now}"
                    );
                }
            }
        }
        drop(open(now + 1));
        assert_eq!(at(folder.stored(), now).build().unwrap_err().kind(), ErrorKind::State);
    });
}

#[test]
fn rows_enter_and_leave_when_no_input_comes() {
    let filter = "at <= NOW() AND at > NOW() - INTERVAL '1 second'";
    let mut engine = engine(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMPTZ); CREATE TABLE v AS SELECT id FROM t WHERE {filter}"
    ));
    let followers = [
        engine.subscribe("v").unwrap(),
        subscription(&mut engine, &format!("SELECT id FROM t WHERE {filter} EMIT CHANGES")),
    ];
    engine.execute("INSERT INTO t VALUES (1, NOW() + INTERVAL '0.2 seconds')").unwrap();
    engine.commit().unwrap();
    for mut follower in followers {
        let commits: Vec<_> = (0..3).map(|_| next_changes(&mut follower).concat()).collect();
        assert_eq!(commits, ["", "1 +1", "1 -1"]);
    }
}

#[test]
fn a_quiet_source_lets_its_windows_close_for_good() {
    let folder = Folder::with(&[]);
    let mut engine = folder.stored().idle_timeout(Duration::from_millis(50)).build().unwrap();
    engine.execute(&format!("CREATE STREAM e (ts BIGINT) WITH (TIMESTAMP='ts'); CREATE TABLE w AS SELECT COUNT(*) AS n FROM e {WINDOW} EMIT FINAL")).unwrap();
    let mut closed = engine.subscribe("w").unwrap();
    // The clock finds nothing to close and goes to rest, so the write must wake it, though nobody commits that.
    std::thread::sleep(Duration::from_millis(300));
    engine.execute("INSERT INTO e VALUES (1200), (1300)").unwrap();
    assert_eq!([next_changes(&mut closed), next_changes(&mut closed)].concat(), ["2,1000,2000 +1"]);
    drop(engine);

    let mut engine = folder.stored().build().unwrap();
    engine.execute("INSERT INTO e VALUES (1400), (2400), (3000)").unwrap();
    assert_eq!(engine.commit().unwrap().problems.len(), 1);
    assert_eq!(select(&mut engine, "SELECT n, windowstart FROM w ORDER BY 2"), ["2,1000", "1,2000"]);
}

#[test]
fn a_mistyped_year_is_a_bad_record_unless_it_is_allowed() {
    let folder = Folder::with(&[("e.csv", "ts\n1000\n999000000\n1500\n")]);
    let script = format!(
        "CREATE STREAM e (ts BIGINT) WITH (PATH='e.csv', TIMESTAMP='ts'); CREATE TABLE w AS SELECT COUNT(*) AS n FROM e {WINDOW};"
    );
    let replay = |script: &str| folder.replay(script).engine(at(Engine::builder(), 2));
    let error = replay(&script).run().unwrap_err().to_string();
    assert!(error.contains("e.csv:3") && error.contains("ALLOW_FUTURE"), "{error}");
    assert_eq!(printed(replay(&script).on_error(OnError::Skip)), ["w: 2,1000,2000"]);

    let warnings = Arc::new(Mutex::new(Vec::new()));
    let log = warnings.clone();
    let note = move |event: Event<'_>| {
        if let Event::Warning(warning) = event {
            log.lock().unwrap().push(warning.to_owned());
        }
        Ok(())
    };
    folder.append("e.csv", &"1600\n".repeat(500));
    replay(&script.replace("PATH", "ALLOW_FUTURE=true, PATH")).commit_every(1).on_event(note).run().unwrap();
    let warnings = warnings.lock().unwrap();
    assert!(warnings.len() == 1 && warnings[0].contains("late") && warnings[0].ends_with("e.csv:3"), "{warnings:?}");

    let mut engine = engine(&script.replace("PATH='e.csv', ", ""));
    assert_eq!(engine.execute("INSERT INTO e VALUES (99999999999999)").unwrap_err().kind(), ErrorKind::Data);
}

#[test]
fn open_input_needs_a_grace_period_except_in_the_dialect_of_ksqldb() {
    let mut engine = engine("CREATE STREAM a (k INT); CREATE STREAM b (k INT)");
    let views = [
        "CREATE TABLE w AS SELECT COUNT(*) AS n FROM a WINDOW TUMBLING (SIZE 1 SECOND) EMIT FINAL",
        "CREATE STREAM j AS SELECT a.k FROM a LEFT JOIN b WITHIN 1 SECOND ON a.k = b.k",
    ];
    for view in views {
        assert!(engine.execute(view).unwrap_err().message().contains("GRACE PERIOD"));
    }
    engine
        .execute(&format!("SET dialect = 'ksqldb'; {}; RESET dialect; ALTER STREAM a ADD n INT", views.join(";")))
        .unwrap();
}

#[test]
fn lateness_does_not_depend_on_other_views() {
    for other in ["", &format!("CREATE TABLE other AS SELECT COUNT(*) AS n FROM e {WINDOW}; DROP TABLE other;")] {
        let mut engine = engine(&format!(
            "CREATE STREAM e (ts BIGINT) WITH (TIMESTAMP='ts'); {other} INSERT INTO e VALUES (5000);
             CREATE TABLE w AS SELECT COUNT(*) AS n FROM e {WINDOW}; INSERT INTO e VALUES (5), (5100)"
        ));
        assert_eq!(select(&mut engine, "SELECT * FROM w"), ["1,5000,6000"]);
    }
}
