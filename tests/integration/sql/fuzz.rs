//! Mangles the statements of the golden scripts. Whatever results must be planned, or refused with a place and a
//! caret.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use millpond::{Engine, ErrorKind, OnError, Replay, Result};

use super::golden::scripts;
use super::transcript::pieces;
use crate::seeds::for_seeds;

const ODD_WORDS: &[&str] = &[
    "(",
    ")",
    "()",
    ",",
    "*",
    "'",
    "''",
    "\"",
    "`",
    "/*",
    "${x}",
    "$1",
    "$0",
    "é",
    "\0",
    "->",
    "=>",
    "::",
    "NULL",
    "0",
    "-1",
    "1e999",
    "9223372036854775807",
    "-9223372036854775808",
    "0.00000000000000000000000000000000000001",
    "E'\\",
    "x'f'",
];

#[test]
fn mangled_statements_are_planned_or_refused_with_a_place() {
    let scripts: Vec<_> = scripts().into_iter().map(|path| pieces(&fs::read_to_string(path).unwrap())).collect();
    let with_engine = |pieces| (engine_for(pieces), corpus_of(pieces));
    let mut scripts: Vec<_> = scripts.iter().map(Vec::as_slice).map(with_engine).collect();
    let count = 200 * scripts.len() as u64;
    let mut accepted = 0;
    for_seeds(count, |rng| {
        let (engine, corpus) = rng.choice(&mut scripts).unwrap();
        let text = mangle(corpus, rng);
        match catch_unwind(AssertUnwindSafe(|| plan(engine, &text))).expect(&text) {
            Ok(()) => accepted += 1,
            Err(error) => assert!(error.to_string().contains('^'), "no caret in {error}, for {text}"),
        }
    });
    assert!(accepted > count / 50, "only {accepted} statements got past the binder");
}

#[test]
fn statements_in_any_order_run_or_are_refused() {
    let scripts: Vec<_> = scripts().into_iter().map(|path| pieces(&fs::read_to_string(path).unwrap())).collect();
    for_seeds(20, |rng| {
        let statements = reordered(rng.choice(&scripts).unwrap(), rng);
        let mut engine = Engine::builder().workers(2).build().unwrap();
        let mut script = String::new();
        for text in &statements {
            match engine.execute(text) {
                Ok(_) => script += text,
                Err(error) => assert_ne!(error.kind(), ErrorKind::Worker, "{error}, for {text}"),
            }
        }
        let replay = Replay::new(&script).engine(Engine::builder().workers(1)).on_error(OnError::Skip);
        if let Err(error) = replay.on_event(|_| Ok(())).run() {
            assert_ne!(error.kind(), ErrorKind::Worker, "{error}, for {script}");
        }
    });
}

/// Some of a script's statements, a few of them out of place or turned into other kinds.
fn reordered(pieces: &[String], rng: &mut Rng) -> Vec<String> {
    let mut kept: Vec<String> =
        pieces.iter().filter(|piece| piece.contains("CREATE") || rng.u8(..4) == 0).cloned().collect();
    for _ in 0..rng.usize(..12) {
        let words = words(rng.choice(pieces).unwrap());
        let added = match (rng.u8(..4), &words[..]) {
            (0, ["CREATE ", kind, name, ..]) => format!("DROP {kind} {name} CASCADE;"),
            (1, ["CREATE ", rest @ ..]) => format!("CREATE OR REPLACE {}", rest.join(" ")),
            (2, _) => format!("EXPLAIN {}", words.join(" ")),
            _ => words.join(" "),
        };
        kept.insert(rng.usize(..=kept.len()), added + "\n");
    }
    kept
}

fn engine_for(pieces: &[String]) -> Engine {
    let mut engine = Engine::builder().workers(1).build().unwrap();
    // Some of them are meant to fail.
    for piece in pieces.iter().filter(|piece| piece.contains("CREATE")) {
        _ = engine.execute(piece);
    }
    engine
}

fn corpus_of(pieces: &[String]) -> Vec<Vec<&str>> {
    pieces.iter().map(|piece| words(piece)).filter(|words| !words.is_empty()).collect()
}

/// Binds a statement, and plans it if it is a query or a view. Nothing is run.
fn plan(engine: &mut Engine, text: &str) -> Result<()> {
    // Its parameters are counted once it has been bound, and it cannot have so many.
    let error = engine.run(text, vec![0; 1000]).unwrap_err();
    if error.kind() != ErrorKind::Usage || error.location().is_some() {
        return Err(error);
    }
    let is_planned =
        ["SELECT ", "CREATE TABLE ", "CREATE STREAM "].iter().any(|verb| text.replace("  ", " ").starts_with(verb));
    if is_planned && error.message().contains("has 0 parameters") {
        engine.execute(&format!("EXPLAIN {text}"))?;
    }
    Ok(())
}

/// Words, punctuation and spaces, without comments.
fn words(piece: &str) -> Vec<&str> {
    const PUNCTUATION: [char; 4] = ['(', ')', ',', ';'];
    let mut words = Vec::new();
    for line in piece.lines().filter(|line| !line.starts_with("--")) {
        for part in line.split_inclusive(|c| c == ' ' || PUNCTUATION.contains(&c)) {
            let (word, punctuation) = part.split_at(part.trim_end_matches(PUNCTUATION).len());
            words.extend([word, punctuation]);
        }
    }
    words.retain(|word| !word.trim().is_empty());
    words
}

fn mangle(corpus: &[Vec<&str>], rng: &mut Rng) -> String {
    let mut words = rng.choice(corpus).unwrap().clone();
    for _ in 0..rng.usize(1..3) {
        let donor = if rng.bool() { rng.choice(corpus).unwrap().clone() } else { words.clone() };
        let at = rng.usize(..=words.len());
        let from = rng.usize(..=donor.len());
        let length = if rng.bool() { 1 } else { rng.usize(..6) };
        let graft = match rng.u8(..8) {
            0 => vec![*rng.choice(ODD_WORDS).unwrap()],
            _ => donor[from..donor.len().min(from + length)].to_vec(),
        };
        let removed = if rng.bool() { length } else { rng.usize(..3) };
        words.splice(at..words.len().min(at + removed), graft);
    }
    words.join(" ")
}
