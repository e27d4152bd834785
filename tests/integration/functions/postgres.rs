//! Every function and cast that PostgreSQL has too, against a real server, on edge values.
//!
//! `postgres/values.txt` names lists of values. Each line of `postgres/calls.txt` is an expression with such names in
//! braces, and runs with every combination of them. The two must give the same text, or both fail, or millpond must
//! refuse the form by name. `postgres/differences.txt` has the exceptions.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use millpond::{Engine, ErrorKind};
use regex::Regex;

use crate::connect::postgres_turn;
use crate::connect::support::control;

/// How far two results that went through doubles may be apart.
const TOLERANCE: f64 = 1e-12;

const ANSWER: &str = "
    CREATE FUNCTION pg_temp.answer(query text) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE answer text;
    BEGIN
        EXECUTE query INTO answer;
        RETURN coalesce(answer, 'NULL');
    EXCEPTION WHEN OTHERS THEN RETURN 'error';
    END $$;";

/// The lines of a file, without comments.
fn lines_of(name: &str) -> Vec<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/integration/functions/postgres").join(name);
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().filter(|line| !line.is_empty() && !line.starts_with("--")).map(str::to_owned).collect()
}

fn value_lists() -> BTreeMap<String, Vec<String>> {
    let list = |line: String| {
        let (head, values) = line.split_once(": ").unwrap();
        let (name, data_type) = head.split_once(' ').unwrap_or((head, ""));
        let typed = |value: &str| match data_type {
            "" => value.to_owned(),
            _ => format!("CAST({value} AS {data_type})"),
        };
        (format!("{{{name}}}"), values.split(" · ").map(typed).collect())
    };
    lines_of("values.txt").into_iter().map(list).collect()
}

fn expand(call: &str, lists: &BTreeMap<String, Vec<String>>) -> Vec<String> {
    match lists.iter().find(|(name, _)| call.contains(*name)) {
        Some((name, values)) => values.iter().flat_map(|value| expand(&call.replacen(name, value, 1), lists)).collect(),
        None => vec![call.to_owned()],
    }
}

/// Each query's one value.
fn ask_postgres(queries: &[String]) -> Vec<String> {
    let mut script = tempfile::NamedTempFile::new().unwrap();
    writeln!(script, "{ANSWER}").unwrap();
    for query in queries {
        writeln!(script, "SELECT pg_temp.answer($query${query}$query$);").unwrap();
    }
    let _turn = postgres_turn();
    let mut psql = Command::new("psql");
    psql.envs([("PGTZ", "UTC"), ("PGCLIENTENCODING", "UTF8")]);
    let output = psql.args(["-XAqt0", &control("postgres.sh", "url"), "-f"]).arg(script.path()).output().unwrap();
    let answers: Vec<String> =
        str::from_utf8(&output.stdout).unwrap().split_terminator('\0').map(str::to_owned).collect();
    assert_eq!(answers.len(), queries.len(), "{}", String::from_utf8_lossy(&output.stderr));
    answers
}

/// `None` for a form that is refused by name.
fn ask_millpond(engine: &mut Engine, query: &str) -> Option<String> {
    match engine.query(query, ()) {
        Ok(rows) => Some(rows.iter().next().unwrap()[0].to_string()),
        Err(error) if error.kind() == ErrorKind::Unsupported => None,
        Err(_) => Some("error".to_owned()),
    }
}

/// A quotient or a root has as many places as its type, and the types may differ.
fn agree(call: &str, theirs: &str, ours: &str) -> bool {
    let is_text =
        ["TEXT)", "TO_CHAR", "FORMAT", "CONCAT"].iter().any(|word| call.ends_with(word) || call.starts_with(word));
    let are_integers = theirs.parse::<i128>().is_ok() && ours.parse::<i128>().is_ok();
    match (theirs.parse::<f64>(), ours.parse::<f64>()) {
        _ if theirs == ours => true,
        (Ok(a), Ok(b)) if !is_text && !are_integers => a.is_finite() && (a - b).abs() <= TOLERANCE * a.abs(),
        _ => false,
    }
}

#[test]
#[ignore = "needs scripts/postgres.sh start"]
fn shared_functions_and_casts_give_postgresql_s_answers() {
    let mut engine = Engine::builder().workers(1).build().unwrap();
    let lists = value_lists();
    let known: Vec<Regex> = lines_of("differences.txt").iter().map(|pattern| Regex::new(pattern).unwrap()).collect();

    let mut unused: BTreeSet<&str> = known.iter().map(Regex::as_str).collect();
    let mut wrong = Vec::new();
    let calls = lines_of("calls.txt");
    let mut idle: BTreeSet<&String> = calls.iter().collect();
    let cases =
        calls.iter().flat_map(|call| expand(call, &lists).into_iter().map(move |expression| (call, expression)));
    let cases: Vec<(&String, String)> = cases.collect();
    let queries: Vec<String> =
        cases.iter().map(|(_, expression)| format!("SELECT CAST(({expression}) AS TEXT)")).collect();

    for (((call, expression), query), theirs) in cases.iter().zip(&queries).zip(ask_postgres(&queries)) {
        let Some(ours) = ask_millpond(&mut engine, query) else { continue };
        if ours != "error" || theirs != "error" {
            idle.remove(call);
        }
        if agree(call, &theirs, &ours) {
            continue;
        }
        let report = format!("{expression} → {theirs:?}, not {ours:?}");
        match known.iter().find(|pattern| pattern.is_match(&report)) {
            Some(pattern) => _ = unused.remove(pattern.as_str()),
            None => wrong.push(report),
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
    assert!(idle.is_empty(), "these compare nothing: {idle:?}");
    assert!(unused.is_empty(), "these differences are gone: {unused:?}");
}

#[test]
#[ignore = "needs scripts/postgres.sh start"]
fn every_shared_function_is_compared() {
    let theirs = ask_postgres(&["SELECT string_agg(upper(proname), ' ') FROM pg_proc".to_owned()]).remove(0);
    let theirs: BTreeSet<&str> = theirs.split(' ').collect();
    let ours = Engine::builder().workers(1).build().unwrap().query("SHOW FUNCTIONS", ()).unwrap();

    let calls = [lines_of("calls.txt"), lines_of("values.txt")].concat().join("\n");
    let words: BTreeSet<&str> = calls.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let shared = ours.iter().map(|row| row[0].to_string()).filter(|name| theirs.contains(name.as_str()));
    let missing: Vec<String> = shared.filter(|name| !words.contains(name.as_str())).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
