//! Tests that need settings which the API does not offer.

mod faults;
mod replanning;
mod rewrites;
mod sizes;
mod slow_merges;
#[cfg(unix)]
mod spill_faults;

use crate::Engine;

/// The rows of every table, as text.
fn tables(engine: &mut Engine) -> Vec<String> {
    let mut lines = Vec::new();
    for table in engine.relations().into_iter().filter(|relation| !relation.is_stream) {
        let rows = engine.query(&format!("SELECT * FROM {}", table.name), ()).unwrap();
        lines.extend(rows.iter().map(|row| format!("{}: {row:?}", table.name)));
    }
    lines
}
