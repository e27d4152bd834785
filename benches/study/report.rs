//! The figures and charts of `docs/study.md`.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use crate::chart::Chart;
use crate::contender::Strategy;
use crate::group_size;

/// Everything after this line of the page is generated.
const MARKER: &str = "<!-- The study writes the rest of this page. -->\n";

/// One variable, varied.
pub struct Sweep {
    pub name: &'static str,
    title: &'static str,
    variable: &'static str,
    pub points: Vec<Point>,
}

pub struct Point {
    strategy: &'static str,
    label: String,
    updates_a_second: f64,
    median_latency: Duration,
    state_bytes: usize,
}

impl Point {
    pub fn new(
        strategy: &'static str,
        label: &str,
        commit_size: usize,
        mut latencies: Vec<Duration>,
        state_bytes: usize,
    ) -> Self {
        latencies.sort();
        let updates_a_second =
            (commit_size * latencies.len()) as f64 / latencies.iter().sum::<Duration>().as_secs_f64();
        Self {
            strategy,
            label: label.to_owned(),
            updates_a_second,
            median_latency: latencies[latencies.len() / 2],
            state_bytes,
        }
    }
}

impl Sweep {
    pub fn new(name: &'static str, title: &'static str, variable: &'static str) -> Self {
        Self { name, title, variable, points: Vec::new() }
    }

    fn labels(&self) -> Vec<&str> {
        self.points.chunk_by(|a, b| a.label == b.label).map(|points| points[0].label.as_str()).collect()
    }

    /// Each strategy that took part, with its points.
    fn series(&self) -> impl Iterator<Item = (Strategy, Vec<&Point>)> {
        Strategy::ALL.into_iter().filter_map(|strategy| {
            let points: Vec<&Point> = self.points.iter().filter(|point| point.strategy == strategy.name()).collect();
            (!points.is_empty()).then_some((strategy, points))
        })
    }

    fn table(&self, page: &mut String) -> std::fmt::Result {
        writeln!(page, "\n### {}\n\n![Updates a second](study/{}.svg)\n", self.title, self.name)?;
        self.chart().table_head(page)?;
        for (strategy, points) in self.series() {
            write!(page, "| {} |", strategy.name())?;
            for point in points {
                let rate = point.updates_a_second / 1e6;
                let latency = point.median_latency.as_secs_f64() * 1e3;
                write!(page, " {rate:.2} M/s, {latency:.2} ms, {:.1} MB |", point.state_bytes as f64 / 1e6)?;
            }
            writeln!(page)?;
        }
        Ok(())
    }

    fn chart(&self) -> Chart<'_> {
        let rates = |points: Vec<&Point>| points.iter().map(|point| point.updates_a_second / 1e6).collect();
        Chart {
            x_title: self.variable,
            y_title: "million updates a second",
            labels: self.labels(),
            lines: self.series().map(|(strategy, points)| (strategy, rates(points))).collect(),
        }
    }
}

pub fn write(state: &Chart<'_>, sweeps: &[Sweep], tables: &[String]) -> Result<(), Box<dyn Error>> {
    if let Some(skipped) = sweeps.iter().find(|sweep| sweep.points.is_empty()) {
        return Err(format!("the page needs the whole study, and {} did not run", skipped.name).into());
    }
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let old = std::fs::read_to_string(docs.join("study.md"))?;
    let mut page = old.split(MARKER).next().unwrap_or_default().to_owned() + MARKER;
    std::fs::create_dir_all(docs.join("study"))?;
    group_size::section(state, &mut page)?;
    sweeps.iter().try_for_each(|sweep| sweep.table(&mut page))?;
    tables.iter().try_for_each(|table| write!(page, "\n{table}"))?;
    std::fs::write(docs.join("study.md"), page)?;
    state.draw(&docs.join("study/state.svg"))?;
    sweeps.iter().try_for_each(|sweep| sweep.chart().draw(&docs.join(format!("study/{}.svg", sweep.name))))
}
