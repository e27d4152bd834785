//! Aligned tables.

use comfy_table::{CellAlignment, ColumnConstraint, ContentLineStyle, LineStyle, Table, TableStyle, Width};
use console::{Alignment, measure_text_width, pad_str};

use super::terminal::harmless;
use crate::{DataType, Field, Value};

const STYLE: TableStyle = TableStyle::new()
    .header_lines(ContentLineStyle::none().junction('│'))
    .header_separator(LineStyle::none().fill('─').junction('┼'))
    .content_lines(ContentLineStyle::none().junction('│'));

/// Longer cells are cut short, because one of them would otherwise widen every row.
const MAX_CELL_CHARS: usize = 500;

/// A table that is drawn piece by piece. Columns only ever widen, so that the pieces line up.
pub(super) struct Grid {
    columns: Vec<Field>,
    /// Empty until the header has been drawn.
    widths: Vec<u16>,
}

impl Grid {
    pub(super) fn new(columns: &[Field]) -> Self {
        Self { columns: columns.to_vec(), widths: Vec::new() }
    }

    /// The lines of some more rows, each with its newline. The first piece has the header.
    pub(super) fn draw(&mut self, rows: impl IntoIterator<Item = Vec<Value>>) -> String {
        let rows: Vec<Vec<String>> = rows.into_iter().map(|row| self.cells(&row).collect()).collect();
        self.draw_cells(rows)
    }

    /// The same for the first and the last rows of a result, with a line for those between them.
    pub(super) fn draw_ends(&mut self, first: &[Vec<Value>], last: &[Vec<Value>]) -> String {
        let cells = |rows: &[Vec<Value>]| rows.iter().map(|row| self.cells(row).collect()).collect::<Vec<_>>();
        let rows = [cells(first), vec![vec!["…".to_owned(); self.columns.len()]], cells(last)].concat();
        self.draw_cells(rows)
    }

    /// One row with a line for each column. `number` counts from 1.
    pub(super) fn draw_expanded(&self, number: u64, row: &[Value]) -> String {
        let names: Vec<String> = self.columns.iter().map(|column| cell(&column.name)).collect();
        let width = names.iter().map(|name| measure_text_width(name)).max().unwrap_or(0);
        let line = |(name, text): (&String, String)| {
            format!("{}\n", format!(" {} │ {text}", pad_str(name, width, Alignment::Left, None)).trim_end())
        };
        format!("── row {number} ──\n") + &names.iter().zip(self.cells(row)).map(line).collect::<String>()
    }

    fn cells(&self, row: &[Value]) -> impl Iterator<Item = String> {
        row.iter().zip(&self.columns).map(|(value, column)| cell(&show(value, &column.data_type)))
    }

    /// [`Self::draw`], for text that is harmless already.
    pub(super) fn draw_cells(&mut self, rows: Vec<Vec<String>>) -> String {
        let mut table = Table::new();
        table.load_style(STYLE);
        if self.widths.is_empty() {
            table.set_header(self.columns.iter().map(|column| cell(&column.name)));
            self.widths = vec![0; self.columns.len()];
        }
        table.add_rows(rows);

        let contents = table.column_max_content_widths();
        for (index, column) in table.column_iter_mut().enumerate() {
            self.widths[index] = self.widths[index].max(contents[index] + column.padding_width());
            column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(self.widths[index])));
            if is_number(&self.columns[index].data_type) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        table.lines().map(|line| format!("{}\n", line.trim_end())).collect()
    }
}

fn is_number(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Int | DataType::BigInt | DataType::Double | DataType::Decimal { .. })
}

fn cell(text: &str) -> String {
    match text.char_indices().nth(MAX_CELL_CHARS) {
        Some((end, _)) => format!("{}…", harmless(&text[..end])),
        None => harmless(text).into_owned(),
    }
}

/// A value alone does not know the names of a struct's fields.
fn show(value: &Value, data_type: &DataType) -> String {
    fn list(items: impl Iterator<Item = String>) -> String {
        items.collect::<Vec<_>>().join(", ")
    }
    match (value, data_type) {
        (Value::Array(items), DataType::Array(element)) => {
            format!("[{}]", list(items.iter().map(|item| show(item, element))))
        }
        (Value::Map(entries), DataType::Map(_, values)) => {
            format!("{{{}}}", list(entries.iter().map(|(key, value)| format!("{key}={}", show(value, values)))))
        }
        (Value::Struct(values), DataType::Struct(fields)) => {
            let named = |(value, field): (_, &Field)| format!("{}={}", field.name, show(value, &field.data_type));
            format!("{{{}}}", list(values.iter().zip(fields.iter()).map(named)))
        }
        _ => value.to_string(),
    }
}
