use std::sync::mpsc::{Sender, channel};

use millpond::{Error, ErrorKind, Event, OnError, ProblemKind, Result, Sink, SinkCommit};

use super::{Folder, line, printed};

const PEOPLE: &str = "CREATE TABLE people (town VARCHAR, id INT PRIMARY KEY) WITH (PATH='people.csv');";
const MOVES: &str = "id,town,__deleted\n2,Hull,false\n1,York,false\n2,Bath,false\n1,,true\n3,Ayr,false\n";

#[test]
fn each_kind_of_file_has_its_own_records() {
    let folder = Folder::with(&[("people.csv", MOVES)]);
    let replay = folder.replay(PEOPLE).commit_every(2).output("people", folder.path("rows.csv"));
    replay.changes("people", folder.path("changes.csv")).upserts("people", folder.path("upserts.csv")).run().unwrap();
    assert_eq!(folder.read("rows.csv"), "town,id\nBath,2\nAyr,3\n");
    let changes = ["Hull,2,0,1", "York,1,0,1", "Hull,2,1,-1", "York,1,1,-1", "Bath,2,1,1", "Ayr,3,2,1"];
    assert_eq!(folder.records("changes.csv"), changes);
    let upserts = ["Hull,2,0,false", "York,1,0,false", "York,1,1,true", "Bath,2,1,false", "Ayr,3,2,false"];
    assert_eq!(folder.records("upserts.csv"), upserts);

    for log in ["changes.csv", "upserts.csv"] {
        folder
            .replay(PEOPLE)
            .input("people", folder.path(log))
            .output("people", folder.path("again.csv"))
            .run()
            .unwrap();
        assert_eq!(folder.read("again.csv"), folder.read("rows.csv"), "{log}");
    }
}

#[test]
fn with_no_output_the_views_that_nothing_reads_are_printed() {
    let folder = Folder::with(&[("people.csv", MOVES)]);
    let views = "CREATE TABLE towns AS SELECT DISTINCT town FROM people; CREATE TABLE n AS SELECT COUNT(*) FROM towns;";
    assert_eq!(printed(folder.replay(&format!("{PEOPLE} {views}"))), ["n: 2"]);
    assert_eq!(printed(folder.replay(&format!("{PEOPLE} {views}")).output("n", folder.path("n.csv"))), [""; 0]);
}

#[test]
fn push_queries_print_every_step_one_query_after_another() {
    let folder = Folder::with(&[("people.csv", MOVES)]);
    let queries = "SELECT town FROM people WHERE id = 2 EMIT CHANGES; SELECT id FROM people EMIT CHANGES LIMIT 2;";
    let expected = ["query_1: Hull,1", "query_1: Hull,-1", "query_1: Bath,1", "query_2: 2,1", "query_2: 1,1"];
    assert_eq!(printed(folder.replay(&format!("{PEOPLE} {queries}"))), expected);
}

const SHARES: &str =
    "CREATE STREAM s (n INT) WITH (PATH='s.csv'); CREATE STREAM shares AS SELECT 6 / n AS share FROM s;";

#[test]
fn a_problem_stops_the_run_before_its_commit_is_written() {
    for (bad, kind) in [("0", ErrorKind::Expression), ("six", ErrorKind::Data)] {
        let folder = Folder::with(&[("s.csv", &format!("n\n1\n2\n3\n{bad}\n6\n6\n"))]);
        let replay = folder.replay(SHARES).commit_every(2).output("shares", folder.path("all.csv"));
        assert_eq!(replay.changes("shares", folder.path("changes.csv")).run().unwrap_err().kind(), kind);
        assert_eq!(folder.records("changes.csv"), ["6,0,1", "3,0,1"]);
        assert!(!folder.path("all.csv").exists());
    }
}

#[test]
fn skipped_problems_are_counted_and_listed() {
    let folder = Folder::with(&[("s.csv", "n\n1\nsix\n0\n3\nseven\n")]);
    let replay = folder.replay(SHARES).on_error(OnError::Skip).commit_every(1).rejects(folder.path("rejects.jsonl"));
    let report = replay.keep_open(true).output("shares", folder.path("all.jsonl")).run().unwrap();
    assert_eq!(folder.read("all.jsonl").lines().count(), 3);
    assert_eq!((report.stats.records, report.stats.rejected, report.warnings.len()), (3, 3, 2));
    let rejects: Vec<serde_json::Value> =
        folder.read("rejects.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(
        rejects.iter().map(|reject| &reject["kind"]).collect::<Vec<_>>(),
        ["unreadable", "expression", "unreadable"]
    );
    assert!(rejects[2]["where"].as_str().unwrap().ends_with("s.csv:6") && rejects[2]["record"] == "seven");
}

#[test]
fn late_records_end_in_the_grace_that_would_have_kept_them() {
    let folder = Folder::with(&[("s.csv", "ts\n0\n299999\n1\n70000\n")]);
    let run = |grace: &str| {
        let script = format!(
            "CREATE STREAM s (ts BIGINT) WITH (PATH='s.csv', TIMESTAMP='ts');
             CREATE TABLE m AS SELECT COUNT(*) FROM s WINDOW TUMBLING (SIZE 1 MINUTE, {grace});"
        );
        folder.replay(&script).run().unwrap()
    };
    let report = run("GRACE PERIOD 0 SECONDS");
    assert_eq!(report.warnings, ["view m left out 2 late records; GRACE PERIOD 4 MINUTES would have kept them all"]);
    assert_eq!((report.stats.late, run("GRACE PERIOD 4 MINUTES").stats.late), (2, 0));
}

#[test]
fn an_output_never_overwrites_an_input_or_another_output() {
    let folder = Folder::with(&[("people.csv", MOVES)]);
    let replay = || folder.replay(PEOPLE);
    let refused = [
        replay().changes("people", folder.path("./people.csv")),
        replay().rejects(folder.path("people.csv")),
        replay().input("people", folder.path("*.csv")).changes("people", folder.path("new.csv")),
        replay().changes("people", folder.path("new.csv")).output("people", folder.path("new.csv")),
    ];
    for replay in refused {
        assert_eq!(replay.run().unwrap_err().hint(), Some("choose another path"));
    }
    assert_eq!(folder.read("people.csv"), MOVES);
    assert!(!folder.path("new.csv").exists());
}

struct Recorder(Sender<String>);

impl Sink for Recorder {
    fn write(&mut self, commit: &SinkCommit) -> Result<()> {
        let changes: Vec<String> = commit.changes().map(|(row, diff)| format!("{diff:+} {}", line(&row))).collect();
        let text = format!("{} {} {}", commit.number(), commit.is_snapshot(), changes.join(" "));
        self.0.send(text).map_err(|_| Error::new(ErrorKind::Io, "nobody is listening"))
    }
}

#[test]
fn a_sink_gets_a_snapshot_and_then_commits_and_its_failure_ends_the_run() {
    let (folder, (sender, commits)) = (Folder::with(&[("people.csv", MOVES)]), channel());
    folder.replay(PEOPLE).commit_every(4).sink("people", Recorder(sender.clone())).run().unwrap();
    assert_eq!(commits.try_iter().collect::<Vec<_>>(), ["0 true +1 Bath,2", "1 false +1 Ayr,3"]);
    drop(commits);
    let replay = folder.replay(PEOPLE).sink("people", Recorder(sender)).output("people", folder.path("rows.csv"));
    assert_eq!(replay.run().unwrap_err().message(), "nobody is listening");
    assert!(!folder.path("rows.csv").exists());
}

#[test]
fn a_sink_that_is_added_later_gets_a_snapshot_and_then_commits() {
    let folder = Folder::with(&[("people.csv", MOVES)]);
    let (sender, commits) = channel();
    let (mut engine, running) = folder.replay(PEOPLE).start().unwrap();
    engine.execute("CREATE TABLE towns AS SELECT town, COUNT(*) FROM people GROUP BY town;").unwrap();
    running.add_sink("towns", Recorder(sender)).unwrap();
    let snapshot = commits.try_recv().unwrap();
    assert!(snapshot.ends_with(" true +1 Ayr,1 +1 Bath,1"), "{snapshot}");

    engine.delete("people", &3).unwrap();
    let number = engine.commit().unwrap().number;
    running.wait_for_outputs().unwrap();
    assert_eq!(commits.try_iter().collect::<Vec<_>>(), [format!("{number} false -1 Ayr,1")]);
}

#[test]
fn a_durable_stream_refuses_a_sink_that_is_added_later() {
    let folder = Folder::with(&[]);
    let (_engine, running) = folder.resumed("CREATE STREAM log (line VARCHAR);").start().unwrap();
    let refusal = running.add_sink("log", Recorder(channel().0)).unwrap_err();
    assert_eq!(refusal.hint(), Some("give it at the start, with Replay::sink"));
}

#[test]
fn each_skipped_problem_is_an_event() {
    let folder = Folder::with(&[("s.csv", "n\n1\nsix\n0\n")]);
    let (sender, kinds) = channel();
    let replay = folder.replay(SHARES).on_error(OnError::Skip).commit_every(1).on_event(move |event| {
        if let Event::Problem(problem) = event {
            sender.send(problem.kind).unwrap();
        }
        Ok(())
    });
    replay.run().unwrap();
    assert_eq!(kinds.iter().collect::<Vec<_>>(), [ProblemKind::Unreadable, ProblemKind::Expression]);
}

#[test]
fn an_assertion_takes_the_next_change_and_shows_the_difference() {
    let script = "CREATE STREAM s (k VARCHAR KEY, n INT); CREATE TABLE t AS SELECT k, SUM(n) AS n FROM s GROUP BY k;
        INSERT INTO s VALUES ('a', 1); INSERT INTO s VALUES ('a', 2);
        ASSERT VALUES t (k, n) VALUES ('a', 1);";
    let run = |more: &str| Folder::with(&[]).replay(&format!("{script} {more}")).run();
    run("ASSERT VALUES t (n) VALUES (3);").unwrap();
    let error = run("ASSERT VALUES t (k, n) VALUES ('a', 2);").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Assertion);
    assert_eq!(
        error.message(),
        "the next change of t differs in n\n  expected: k = 'a', n = 2\n     found: k = 'a', n = 3"
    );
    let error = run("ASSERT VALUES t (n) VALUES (3); ASSERT VALUES t (n) VALUES (3);").unwrap_err();
    assert_eq!(error.message(), "t has no further change\n  expected: n = 3");
}
