//! Each strategy's state, against the number of values in a group.

use std::fmt::Write;

use crate::chart::Chart;
use crate::contender::Strategy;
use crate::workload::{Retractions, Setting};
use crate::{BASE, Trial};

const GROUPS: usize = 200;
const SIZES: [(&str, usize); 5] = [("1", 1), ("10", 10), ("100", 100), ("1000", 1000), ("10000", 10_000)];

/// The input is a stream, so that no source holds anything, and all state is the aggregate's.
pub fn measure() -> Chart<'static> {
    let bytes_for_a_group = |strategy: Strategy, group_size: usize| {
        let setting = Setting { groups: GROUPS, group_size, retractions: Retractions::Impossible, ..BASE };
        Trial::load(strategy, setting).state_bytes as f64 / GROUPS as f64
    };
    let lines = Strategy::ALL
        .into_iter()
        .filter(|strategy| *strategy != Strategy::InputOnly)
        .map(|strategy| (strategy, SIZES.map(|(_, size)| bytes_for_a_group(strategy, size)).to_vec()))
        .collect();
    Chart {
        x_title: "values in a group",
        y_title: "bytes for each group",
        labels: SIZES.map(|(label, _)| label).to_vec(),
        lines,
    }
}

pub fn section(chart: &Chart<'_>, page: &mut String) -> std::fmt::Result {
    writeln!(page, "\n### State by group size\n\n![Bytes for each group](study/state.svg)\n")?;
    writeln!(page, "Bytes for each of {GROUPS} groups of a stream.\n")?;
    chart.table_head(page)?;
    for (strategy, sizes) in &chart.lines {
        let cells: Vec<String> = sizes.iter().map(|bytes| format!("{bytes:.0}")).collect();
        writeln!(page, "| {} | {} |", strategy.name(), cells.join(" | "))?;
    }
    Ok(())
}
