//! Seeded random queries and changes, against a recomputation that shares no code with the engine.
//!
//! Most tests run many shapes of query over a few rows. Those in [`large`] run a few shapes over enough rows to reach
//! the paths that only size opens. `MILLPOND_SEEDS=0..500` runs more seeds than the default few, and
//! `MILLPOND_MEMORY_LIMIT=1` has all state spill.

mod data;
mod domain;
mod large;
mod lookups;
mod queries;
mod scalars;
mod tables;
mod time;
mod window_functions;

use std::ops::Range;

use domain::{Cell, Domain};
use fastrand::Rng;
use millpond::{Engine, Rows};

fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("MILLPOND_SEEDS") else { return default };
    let (first, end) = range.split_once("..").expect("a range such as 0..500");
    first.parse().unwrap()..end.parse().unwrap()
}

/// An engine with one worker for an even seed, and with several for an odd one.
fn engine_for(seed: u64) -> Engine {
    let engine = Engine::builder().workers([1, 3][seed as usize % 2]);
    match std::env::var("MILLPOND_MEMORY_LIMIT") {
        Ok(bytes) => engine.memory_limit(bytes.parse().unwrap()).build().unwrap(),
        Err(_) => engine.build().unwrap(),
    }
}

/// How many steps make a commit. Six seeds in a row try each number with each engine.
fn steps_per_commit(seed: u64) -> usize {
    [1, 4, 10][seed as usize % 3]
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// The cells of a result whose columns have these domains, in the result's order.
fn cells_of(rows: &Rows, domains: &[&Domain]) -> Vec<Vec<Cell>> {
    assert_eq!(rows.columns().len(), domains.len());
    rows.iter().map(|row| row.iter().zip(domains).map(|(value, domain)| domain.cell(value)).collect()).collect()
}

/// The sorted cells of a view whose columns have these domains.
fn rows_of(engine: &mut Engine, view: &str, domains: &[&Domain]) -> Vec<Vec<Cell>> {
    let rows = engine.query(&format!("SELECT * FROM {view}"), ()).unwrap();
    sorted(cells_of(&rows, domains))
}

fn sorted<T: Ord>(mut rows: Vec<T>) -> Vec<T> {
    rows.sort();
    rows
}

/// Sorts as a column does, with NULLs last.
fn sort_key(cell: Cell, descending: bool) -> (bool, i64) {
    match cell {
        Some(value) if descending => (false, -value),
        Some(value) => (false, value),
        None => (true, 0),
    }
}
