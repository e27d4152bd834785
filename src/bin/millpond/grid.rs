//! Aligned tables.

use comfy_table::{CellAlignment, ColumnConstraint, ContentLineStyle, LineStyle, Table, TableStyle, Width};
use millpond::{DataType, Field, Value};

use crate::terminal::harmless;

const STYLE: TableStyle = TableStyle::new()
    .header_lines(ContentLineStyle::none().junction('│'))
    .header_separator(LineStyle::none().fill('─').junction('┼'))
    .content_lines(ContentLineStyle::none().junction('│'));

/// Longer cells are cut short, because one of them would otherwise widen every row.
const MAX_CELL_CHARS: usize = 500;

/// A table that is drawn piece by piece. Columns only ever widen, so that the pieces line up.
pub struct Grid {
    columns: Vec<Field>,
    /// Empty until the header has been drawn.
    widths: Vec<u16>,
}

impl Grid {
    pub fn new(columns: &[Field]) -> Self {
        Self { columns: columns.to_vec(), widths: Vec::new() }
    }

    /// The lines of some more rows, each with its newline. The first piece has the header.
    pub fn draw(&mut self, rows: impl IntoIterator<Item = Vec<Value>>) -> String {
        let mut table = Table::new();
        table.load_style(STYLE);
        if self.widths.is_empty() {
            table.set_header(self.columns.iter().map(|column| cell(&column.name)));
            self.widths = vec![0; self.columns.len()];
        }
        for row in rows {
            table.add_row(row.iter().zip(&self.columns).map(|(value, column)| cell(&show(value, &column.data_type))));
        }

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
