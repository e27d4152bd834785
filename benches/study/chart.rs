//! A line for each strategy, on a logarithmic scale.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;

use plotters::prelude::*;

use crate::contender::Strategy;

pub struct Chart<'a> {
    pub x_title: &'a str,
    pub y_title: &'a str,
    pub labels: Vec<&'a str>,
    /// A value for each label.
    pub lines: Vec<(Strategy, Vec<f64>)>,
}

impl Chart<'_> {
    /// The head of a Markdown table with a column for each label.
    pub fn table_head(&self, page: &mut String) -> std::fmt::Result {
        writeln!(page, "| {} | {} |", self.x_title, self.labels.join(" | "))?;
        writeln!(page, "|---|{}", "---|".repeat(self.labels.len()))
    }

    pub fn draw(&self, path: &Path) -> Result<(), Box<dyn Error>> {
        let area = SVGBackend::new(path, (760, 340)).into_drawing_area();
        area.fill(&WHITE)?;
        let values = || self.lines.iter().flat_map(|(_, values)| values).copied();
        let range = values().fold(f64::MAX, f64::min) / 1.5..values().fold(0.0, f64::max) * 1.5;
        let mut chart = ChartBuilder::on(&area)
            .margin(12)
            .margin_right(190)
            .x_label_area_size(44)
            .y_label_area_size(80)
            .build_cartesian_2d(0..self.labels.len() - 1, range.log_scale())?;
        chart
            .configure_mesh()
            .x_desc(self.x_title)
            .y_desc(self.y_title)
            .label_style(("sans-serif", 15))
            .light_line_style(TRANSPARENT)
            .x_labels(self.labels.len())
            .x_label_formatter(&|index| self.labels[*index].to_owned())
            .y_label_formatter(&|value| ((value * 1e4).round() / 1e4).to_string())
            .draw()?;
        for ((strategy, values), row) in self.lines.iter().zip(0..) {
            let colour = colour(*strategy);
            let points = values.iter().copied().enumerate();
            chart.draw_series(LineSeries::new(points, colour.filled().stroke_width(2)).point_size(3))?;
            area.draw_text(strategy.name(), &("sans-serif", 17).into_font().color(&colour), (600, 24 + 24 * row))?;
        }
        Ok(area.present()?)
    }
}

fn colour(strategy: Strategy) -> RGBColor {
    match strategy {
        Strategy::InputOnly => RGBColor(150, 150, 150),
        Strategy::InvertibleSum => RGBColor(0, 114, 178),
        Strategy::MultisetSum => RGBColor(86, 180, 233),
        Strategy::AppendOnlyMax => RGBColor(0, 158, 115),
        Strategy::MultisetMax => RGBColor(230, 159, 0),
        Strategy::CountDistinct => RGBColor(204, 121, 167),
        Strategy::StockReduce => RGBColor(213, 50, 0),
    }
}
