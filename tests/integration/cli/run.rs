use std::io::{BufRead, BufReader, Write};

use super::{Finished, ORDERS, SALES, Scratch, in_repository};

#[test]
fn a_script_with_no_outputs_prints_its_last_view_as_plain_csv() {
    let finished = Scratch::sales().run("run sales.sql --input orders=orders.csv");
    assert_eq!(finished.stderr, "");
    assert_eq!(finished.success(), "shop,cents\nnorth,120\n");
}

#[test]
fn several_results_come_under_their_names() {
    let script = format!("{SALES} CREATE TABLE total AS SELECT COUNT(*) AS n FROM orders;");
    let printed = Scratch::with(&[("two.sql", &script)]).pipe(ORDERS, "run two.sql --input orders=-").success();
    assert_eq!(printed, "revenue\nshop,cents\nnorth,120\n\ntotal\nn\n1\n");
}

#[test]
fn format_applies_to_both_standard_streams() {
    let input = r#"{"id": 1, "shop": "=north", "cents": 5}"#;
    let printed = Scratch::sales().pipe(input, "run sales.sql --input orders=- --format jsonl").success();
    assert_eq!(printed, "{\"shop\":\"=north\",\"cents\":5}\n");
}

#[test]
fn every_kind_of_output_is_written() {
    let scratch = Scratch::sales();
    let outputs =
        "--output revenue=table.csv --changes revenue=log.csv --upserts revenue=upserts.csv --stats stats.json";
    let printed =
        scratch.run(&format!("run sales.sql --input orders=orders.csv --commit-every 2 --workers 3 {outputs}"));
    assert_eq!(printed.success(), "");
    assert_eq!(scratch.read("table.csv"), "shop,cents\nnorth,120\n");
    assert_eq!(
        scratch.read("log.csv"),
        "shop,cents,__commit,__diff\nnorth,100,0,1\nsouth,40,0,1\nnorth,100,1,-1\nsouth,40,1,-1\nnorth,120,1,1\n"
    );
    assert_eq!(scratch.read("upserts.csv").lines().count(), 5);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&scratch.read("stats.json")).unwrap()["records"], 4);
}

#[test]
fn a_bad_record_stops_the_run_unless_it_is_skipped() {
    let scratch = Scratch::sales();
    let input = "id,shop,cents\n1,north,\u{1b}[2Jlots\n2,south,40\n";
    let error = scratch.pipe(input, "run sales.sql --input orders=- --output revenue=out.csv").failure(1);
    assert!(error.contains(r"[2Jlots") && !error.contains('\u{1b}'), "{error}");
    assert!(!scratch.path("out.csv").exists());

    let skipped = scratch.pipe(input, "run sales.sql --input orders=- --on-error skip --rejects rejects.jsonl");
    assert!(skipped.stderr.starts_with("warning: "), "{}", skipped.stderr);
    assert_eq!(skipped.success(), "shop,cents\nsouth,40\n");
    assert_eq!(scratch.read("rejects.jsonl").lines().count(), 1);
}

#[test]
fn wrong_flags_exit_with_two() {
    let scratch = Scratch::sales();
    let flags = ["--workers 0", "--workers 1025", "--input orders", "--input order=orders.csv", "--commit-every 0"];
    for flags in
        flags.into_iter().chain(["--max-state lots", "--commit-interval 5d", "--format xml", "--follow --close"])
    {
        assert!(scratch.run(&format!("run sales.sql {flags}")).failure(2).starts_with("error: "), "{flags}");
    }
    assert!(scratch.run("").failure(2).contains("Usage:"));
}

#[cfg(not(feature = "kafka"))]
#[test]
fn brokers_in_a_build_without_kafka_names_the_feature() {
    let error = Scratch::sales().run("run sales.sql --brokers 127.0.0.1:1").failure(1);
    assert!(error.contains("--brokers needs") && error.contains("--features kafka"), "{error}");
}

#[test]
fn a_refused_flag_does_not_repeat_a_password() {
    for flags in ["--sink", "--sink revenue", "--workers"] {
        let error =
            Scratch::sales().run(&format!("run sales.sql {flags} postgres://me:sesame@db.invalid/x?a=b")).failure(2);
        assert!(!error.contains("sesame"), "{error}");
    }
}

#[test]
fn an_error_in_the_script_exits_with_one_and_shows_its_line() {
    let scratch = Scratch::with(&[("typo.sql", &SALES.replace("SUM(cents)", "SUM(cnets)"))]);
    insta::assert_snapshot!(scratch.run("run typo.sql").failure(1));
    assert!(scratch.run("run absent.sql").failure(1).contains("absent.sql"));
}

#[test]
fn max_state_names_the_largest_operator() {
    let input: String = (0..2000).map(|id| format!("{id},shop {id},1\n")).collect();
    let finished =
        Scratch::sales().pipe(&format!("id,shop,cents\n{input}"), "run sales.sql --input orders=- --max-state 1KiB");
    assert!(finished.failure(1).contains("past the limit of 1.0 KiB"));
}

#[test]
fn a_closed_pipe_is_a_quiet_success() {
    let scratch = Scratch::sales();
    for output in ["", "--changes revenue=-"] {
        let mut child = scratch.spawn(&format!("run sales.sql --input orders=- {output}"));
        drop(child.stdout.take());
        let finished = Finished::of(child, ORDERS);
        assert_eq!((finished.code, finished.stderr.as_str()), (Some(0), ""));
    }
}

#[cfg(unix)]
#[test]
fn a_signal_ends_following_with_success_and_whole_outputs() {
    for name in ["INT", "TERM"] {
        let scratch = Scratch::sales();
        let mut child = scratch
            .spawn("run sales.sql --input orders=orders.csv --follow --changes revenue=- --output revenue=t.csv");
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.starts_with("north,120,")));
        let mut file = std::fs::File::options().append(true).open(scratch.path("orders.csv")).unwrap();
        file.write_all(b"3,east,7,\n").unwrap();
        assert!(lines.any(|line| line.starts_with("east,7,")));
        super::signal(&child, name);
        Finished::of(child, "").success();
        assert_eq!(scratch.read("t.csv"), "shop,cents\neast,7\nnorth,120\n");
    }
}

#[cfg(unix)]
#[test]
fn a_signal_before_the_end_of_input_is_a_failure_that_leaves_no_output() {
    let scratch = Scratch::sales();
    let mut child = scratch.spawn("run sales.sql --input orders=- --output revenue=t.csv");
    // More than a pipe holds, so the run has started by the time that this returns.
    let mut stdin = child.stdin.take().unwrap();
    stdin
        .write_all(format!("id,shop,cents\n{}", format!("1,{},1\n", "x".repeat(1000)).repeat(2000)).as_bytes())
        .unwrap();
    super::signal(&child, "INT");
    assert!(Finished::of(child, "").failure(1).starts_with("error: stopped after"));
    assert!(!scratch.path("t.csv").exists());
}

fn run_example(script: &str) -> String {
    let mut command = Scratch::with(&[]).program(env!("CARGO_BIN_EXE_millpond"));
    Finished::of(command.current_dir(in_repository("")).args(["run", script]).spawn().unwrap(), "").success()
}

#[test]
fn the_shop_example_runs() {
    insta::assert_snapshot!(run_example("examples/shop.sql"));
}

#[test]
fn the_weather_example_runs() {
    insta::assert_snapshot!(run_example("examples/flights_and_weather.sql"));
}
