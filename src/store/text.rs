//! Results as the text of a file.

use std::io::Write;

use super::Rows;
use crate::format::{Format, TextEncoder};
use crate::{Error, Result};

impl Rows {
    /// Writes the rows as an output file would have them: CSV or TSV with a header, or JSON Lines.
    ///
    /// ```
    /// # let mut engine = millpond::Engine::builder().workers(1).build()?;
    /// # engine.execute("CREATE TABLE stock (item VARCHAR PRIMARY KEY, count INT); INSERT INTO stock VALUES ('tea', 5);")?;
    /// let mut text = Vec::new();
    /// engine.query("SELECT * FROM stock", ())?.write_to(&mut text, millpond::Format::Csv)?;
    /// assert_eq!(text, b"item,count\ntea,5\n");
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn write_to(&self, mut out: impl Write, format: Format) -> Result<()> {
        self.encode_to(&mut out, &TextEncoder::new(format, self.columns(), false)?, true)
    }

    pub(crate) fn encode_to(&self, out: &mut dyn Write, encoder: &TextEncoder, has_header: bool) -> Result<()> {
        let mut text = Vec::new();
        if has_header {
            encoder.header(&mut text);
        }
        let mut write = |text: &mut Vec<u8>| {
            out.write_all(&std::mem::take(text)).map_err(|cause| Error::io("write a result", cause))
        };
        write(&mut text)?;
        for batch in self.batches() {
            encoder.encode(&batch?, &mut text);
            write(&mut text)?;
        }
        Ok(())
    }
}
