//! Each view's state over time, as an SVG.

use plotters::coord::Shift;
use plotters::prelude::*;

use super::report::title;
use crate::error::AnyError;
use crate::study::{Comparison, Measurement};
use crate::wording::size_text;
use crate::{Error, ErrorKind, Result};

const WIDTH: u32 = 760;
const PANEL_HEIGHT: u32 = 300;

const CHEAPEST: RGBColor = RGBColor(0, 114, 178);
const MULTISET: RGBColor = RGBColor(230, 159, 0);

/// State over time as an SVG, with a panel for each comparison.
pub fn state_over_time(comparisons: &[Comparison]) -> Result<String> {
    let mut svg = String::new();
    draw(comparisons, &mut svg).map_err(|cause| Error::caused(ErrorKind::Io, "cannot draw the chart", cause))?;
    Ok(svg)
}

fn draw(comparisons: &[Comparison], svg: &mut String) -> Result<(), AnyError> {
    let page = SVGBackend::with_string(svg, (WIDTH, PANEL_HEIGHT * comparisons.len() as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    for (panel, comparison) in page.split_evenly((comparisons.len(), 1)).iter().zip(comparisons) {
        draw_panel(panel, comparison)?;
    }
    Ok(page.present()?)
}

fn draw_panel(panel: &DrawingArea<SVGBackend<'_>, Shift>, comparison: &Comparison) -> Result<(), AnyError> {
    let Comparison { records, cheapest, multiset, .. } = comparison;
    let peak = cheapest.peak_state_bytes.max(multiset.peak_state_bytes).max(1);
    // The ticks are round numbers of the unit that the peak is written in.
    let unit = 1_u64 << (peak.ilog2() / 10 * 10).min(30);
    let unit_name = size_text(unit).split(' ').next_back().unwrap_or_default().to_owned();
    let in_units = |bytes: u64| bytes as f64 / unit as f64;

    let mut chart = ChartBuilder::on(panel)
        .caption(title(comparison), ("sans-serif", 19))
        .margin(12)
        .margin_right(170)
        .x_label_area_size(44)
        .y_label_area_size(64)
        .build_cartesian_2d(0..(*records).max(1), 0.0..in_units(peak) * 1.05)?;
    chart
        .configure_mesh()
        .x_desc("records read")
        .y_desc(format!("state, {unit_name}"))
        .x_labels(6)
        .x_label_formatter(&|records| indicatif::HumanCount(*records).to_string())
        .y_labels(6)
        .y_label_formatter(&|size| ((size * 100.0).round() / 100.0).to_string())
        .label_style(("sans-serif", 15))
        .light_line_style(TRANSPARENT)
        .draw()?;

    // Where the two are equal, the thin line lies on the wide one.
    let lines: [(&str, &Measurement, _); 2] =
        [("multiset", multiset, MULTISET.stroke_width(5)), ("cheapest", cheapest, CHEAPEST.stroke_width(2))];
    let legend = |row: i32| (WIDTH as i32 - 160, 48 + 24 * row);
    panel.draw_text("at its peak:", &("sans-serif", 17).into(), legend(0))?;
    for ((name, measurement, style), row) in lines.into_iter().zip(1..) {
        let points = measurement.state.iter().map(|sample| (sample.records, in_units(sample.bytes)));
        chart.draw_series(LineSeries::new([(0, 0.0)].into_iter().chain(points), style))?;
        let label = format!("{name}, {}", size_text(measurement.peak_state_bytes));
        let font = ("sans-serif", 17).into_font().color(&style.color);
        panel.draw_text(&label, &font, legend(row))?;
    }
    Ok(())
}
