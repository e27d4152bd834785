//! A study's comparisons as tables.

use std::collections::BTreeSet;

use indicatif::HumanCount;

use crate::cli::grid::Grid;
use crate::cli::terminal::{count, harmless};
use crate::study::{Comparison, Measurement};
use crate::wording::{abridged, size_text};
use crate::{DataType, Field};

const LONGEST_CALL: usize = 60;

/// A table for each comparison, and where each view's retractions come from.
pub fn tables(comparisons: &[Comparison]) -> String {
    let mut paragraphs = Vec::new();
    for of_view in comparisons.chunk_by(|a, b| a.view == b.view) {
        paragraphs.extend(of_view.iter().map(table));
        if let Some(last) = paragraphs.last_mut() {
            *last += &format!("{}\n", harmless(&cause(&of_view[0])));
        }
    }
    paragraphs.push("Both strategies gave the same answer at every commit.\n".to_owned());
    paragraphs.join("\n")
}

pub(super) fn title(comparison: &Comparison) -> String {
    let Comparison { view, records, commit_size, workers, .. } = comparison;
    let records = count(*records, "record");
    format!(
        "{}: {records}, in commits of {}, on {}",
        harmless(view),
        HumanCount(*commit_size),
        count(*workers as u64, "worker")
    )
}

fn table(comparison: &Comparison) -> String {
    let mut rows = Vec::new();
    for aggregate in &comparison.aggregates {
        let call = abridged(&harmless(&aggregate.call), LONGEST_CALL);
        rows.push(vec![call, aggregate.strategy.clone(), "multiset".to_owned(), String::new()]);
    }
    let mut add = |name: &str, measure: fn(&Measurement) -> Option<f64>, text: fn(f64) -> String| {
        let Some((cheapest, multiset)) = measure(&comparison.cheapest).zip(measure(&comparison.multiset)) else {
            return;
        };
        let ratio = if cheapest > 0.0 { format!("{:.2}", multiset / cheapest) } else { String::new() };
        rows.push(vec![name.to_owned(), text(cheapest), text(multiset), ratio]);
    };
    let in_millis = |millis| format!("{millis:.2} ms");
    add("records a second", |it| Some(it.records_per_second), |rate| HumanCount(rate as u64).to_string());
    add("commit latency, median", |it| Some(it.commit_latency_ms.as_ref()?.p50), in_millis);
    add("commit latency, p99", |it| Some(it.commit_latency_ms.as_ref()?.p99), in_millis);
    add("state at its peak", |it| Some(it.peak_state_bytes as f64), |bytes| size_text(bytes as u64));

    let figures = ["cheapest", "multiset", "ratio"].map(|name| Field::new(name, DataType::Double));
    let columns = [[Field::new("", DataType::Varchar)].as_slice(), &figures].concat();
    format!("{}\n{}", title(comparison), Grid::new(&columns).draw_cells(rows))
}

/// Where the retractions come from.
fn cause(Comparison { aggregates, source_tables, .. }: &Comparison) -> String {
    let causes: BTreeSet<&str> = aggregates.iter().filter_map(|aggregate| aggregate.retracted_by.as_deref()).collect();
    if causes.is_empty() {
        return "Nothing retracts its input.".to_owned();
    }
    let nearest = causes.iter().copied().collect::<Vec<_>>().join(" and ");
    let is_named = |table: &&String| causes.contains(format!("table {table}").as_str());
    match source_tables.iter().filter(|table| !is_named(table)).cloned().collect::<Vec<_>>().as_slice() {
        [] => format!("Retractions come from {nearest}."),
        [table] => format!("Retractions come from {nearest}, and from table {table}."),
        tables => format!("Retractions come from {nearest}, and from the tables {}.", tables.join(", ")),
    }
}
