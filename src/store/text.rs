//! Results as the text of a file.

use std::io::Write;

use super::Rows;
use crate::format::{Format, TextEncoder};
use crate::value::{Batch, DataType};
use crate::{Error, Result};

/// Rows are unpacked and written this many at a time, so a large result is never held as text.
const BATCH_ROWS: usize = 4096;

/// How [`Rows::write_to`] writes.
///
/// ```
/// use millpond::{Format, TextOptions};
///
/// # let mut engine = millpond::Engine::builder().workers(1).build()?;
/// # engine.execute("CREATE TABLE stock (item VARCHAR PRIMARY KEY, count INT); INSERT INTO stock VALUES ('tea', 5);")?;
/// let mut text = Vec::new();
/// engine.query("SELECT * FROM stock", ())?.write_to(&mut text, TextOptions::new(Format::Csv))?;
/// assert_eq!(text, b"item,count\ntea,5\n");
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TextOptions {
    format: Format,
    header: bool,
    spreadsheet_safe: bool,
}

impl TextOptions {
    /// CSV or TSV with a header, or JSON Lines.
    pub fn new(format: Format) -> Self {
        Self { format, header: true, spreadsheet_safe: false }
    }

    /// Whether to start with the names of the columns, in a format that has a header.
    pub fn header(self, header: bool) -> Self {
        Self { header, ..self }
    }

    /// Whether to guard text that a spreadsheet would take for a formula.
    pub fn spreadsheet_safe(self, spreadsheet_safe: bool) -> Self {
        Self { spreadsheet_safe, ..self }
    }
}

impl Rows {
    /// Writes the rows as an output file would have them.
    pub fn write_to(&self, mut out: impl Write, options: TextOptions) -> Result<()> {
        let encoder = TextEncoder::new(options.format, self.columns(), options.spreadsheet_safe)?;
        let types: Vec<DataType> = self.columns().iter().map(|column| column.data_type.clone()).collect();
        let mut rows = self.packed().flat_map(|(row, copies)| std::iter::repeat_n(row, copies as usize));
        let mut text = Vec::new();
        if options.header {
            encoder.header(&mut text);
        }
        loop {
            let packed: Vec<_> = rows.by_ref().take(BATCH_ROWS).collect();
            let batch = Batch::unpack(&types, &packed);
            encoder.encode(&batch, &mut text);
            out.write_all(&text).map_err(|cause| Error::io("write a result", &cause))?;
            if batch.len() < BATCH_ROWS {
                return Ok(());
            }
            text.clear();
        }
    }
}
