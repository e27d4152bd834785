//! What the command draws, for a program that shows the same elsewhere. Control characters are escaped.

use super::grid::Grid;
pub use super::study::chart::state_over_time as study_chart;
pub use super::study::report::tables as study_tables;
use crate::{Field, Value};

/// Rows as an aligned table, with a header.
pub fn table(columns: &[Field], rows: Vec<Vec<Value>>) -> String {
    Grid::new(columns).draw(rows)
}
