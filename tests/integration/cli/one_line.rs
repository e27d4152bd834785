//! Queries with no script.

use std::io::{BufRead, BufReader, Write};

use super::{Finished, Scratch, in_repository};

const SALES: &str = "shop,cents\nsouth,7\nnorth,5\nnorth,1\n";

#[test]
fn the_readmes_line_counts_the_real_flights() {
    let line = include_str!("../../../README.md").lines().find(|line| line.starts_with("$ millpond run -c")).unwrap();
    let flights = std::fs::read_to_string(in_repository("datasets/flights.csv")).unwrap();
    let printed = Scratch::with(&[("datasets/flights.csv", &flights)]).query(line.split('"').nth(1).unwrap()).success();

    let origin = flights.lines().next().unwrap().split(',').position(|name| name == "origin").unwrap();
    let count = |airport| flights.lines().filter(|flight| flight.split(',').nth(origin) == Some(airport)).count();
    let expected = ["EWR", "JFK", "LGA"].map(|airport| format!("{airport},{}", count(airport)));
    assert_eq!(printed.lines().skip(1).collect::<Vec<_>>(), expected);
}

#[test]
fn standard_input_is_the_script_or_a_source_but_not_both() {
    let scratch = Scratch::with(&[("sales.csv", SALES)]);
    for arguments in ["run --input s=sales.csv", "run - --input s=sales.csv"] {
        assert_eq!(scratch.pipe("\u{feff}SELECT SUM(cents) AS n FROM s;", arguments).success(), "n\n13\n");
    }
    let piped = Finished::of(scratch.with_sql("run", "-- a comment\nSELECT SUM(cents) AS n FROM '-'"), SALES);
    assert_eq!(piped.success(), "n\n13\n");
    assert!(scratch.pipe("SELECT * FROM '-'", "run").failure(1).contains("it held the script"));
    assert!(
        scratch.pipe("SELECT MAX(cents) FROM 'sales.csv' EMIT CHANGES", "explain").success().contains("append-only")
    );
}

#[test]
fn an_error_points_at_the_path_and_names_flags() {
    let scratch = Scratch::with(&[("sales.csv", SALES)]);
    let errors = scratch.query("SELECT * FROM 'sale.csv'").failure(1);
    assert!(errors.contains("line 1, column 15: cannot read sale.csv"), "{errors}");
    assert!(scratch.query("SELECT * FROM \"sales.csv\"").failure(1).contains("single quotes"));
    assert!(scratch.query("SELECT 1 / (cents - 1) FROM 'sales.csv'").failure(1).contains("--on-error skip"));
}

#[test]
fn a_followed_query_gives_its_changes() {
    let scratch = Scratch::with(&[("sales.csv", SALES)]);
    let query = "SELECT shop FROM 'sales.csv' GROUP BY 1 ORDER BY SUM(cents) DESC LIMIT 1";
    let mut child = scratch.with_sql("run --follow", query);
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut rows = std::collections::BTreeMap::new();
    let mut wait_for = |shop: &str| {
        for line in lines.by_ref() {
            let (name, diff) = line.split_once(',').unwrap();
            *rows.entry(name.to_owned()).or_insert(0) += diff.parse().unwrap_or(0);
            rows.retain(|_, copies| *copies != 0);
            if rows.keys().eq([shop]) {
                return;
            }
        }
        panic!("{shop} never led");
    };
    wait_for("south");
    std::fs::File::options().append(true).open(scratch.path("sales.csv")).unwrap().write_all(b"north,2\n").unwrap();
    wait_for("north");
    child.kill().and_then(|()| child.wait()).unwrap();
}

#[test]
fn the_shell_lists_tables_and_expands_rows() {
    let scratch = Scratch::with(&[("sales.csv", SALES)]);
    let printed =
        scratch.pipe("\\dt\n\\x\nSELECT * FROM 'sales.csv' WHERE cents = 7;", "shell --input s=sales.csv").success();
    assert!(printed.lines().nth(1).unwrap().starts_with("s,"), "{printed}");
    assert!(printed.ends_with("── row 1 ──\n shop  │ south\n cents │ 7\n"), "{printed}");
}
