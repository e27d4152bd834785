//! Decodes blocks of whole CSV records.

use super::header::Header;
use super::record::{records, split, unquote, without_line_end};
use super::scan::{self, Index};
use crate::format::Format;
use crate::format::cells::{CellReader, Syntax};
use crate::format::draft::Draft;
use crate::format::evidence::{Evidence, SAMPLE_RECORDS};
use crate::format::lines::count_lines;
use crate::format::schema::SourceSchema;
use crate::runtime::{Records, Rejected};
use crate::value::Column;
use crate::{Error, ErrorKind, Result};

pub(in crate::format) struct CsvDecoder {
    schema: SourceSchema,
    delimiter: u8,
    padded: bool,
    /// The fields in a record, not counting unnamed ones at the end of the header.
    width: usize,
    /// The fields in the header.
    full_width: usize,
    /// The field that fills each slot.
    fields: Vec<Option<usize>>,
}

impl CsvDecoder {
    /// Finds the header in the start of a file, and gives its end too. `None` if the text has no rows.
    pub(in crate::format) fn open(
        head: &str,
        format: Format,
        mut schema: SourceSchema,
    ) -> Result<Option<(Self, usize)>> {
        let Some(header) = Header::of_source(head, format, &schema) else {
            if head.contains('"') {
                return Err(Error::new(ErrorKind::Data, "cannot read a header: its quotes do not pair up"));
            }
            return Ok(None);
        };
        let fields = header.columns(&schema)?;
        if header.below_titles {
            schema.notes().warn("titles", || "the lines above the header were passed over".to_owned());
        }
        first_evidence(head, &header, &fields, &schema).settle(&mut schema.options.spelling);

        let is_used = |field: &usize| !header.names[*field].is_empty() || fields.contains(&Some(*field));
        let width = (0..header.names.len()).rfind(is_used).map_or(1, |last| last + 1);
        let Header { delimiter, padded, names, end, .. } = header;
        let decoder = Self { schema, delimiter, padded, width, full_width: names.len(), fields };
        Ok(Some((decoder, end)))
    }

    pub(in crate::format) fn whole_records(&self, text: &[u8]) -> usize {
        scan::whole_records(text, self.delimiter)
    }

    pub(in crate::format) fn first_record(&self, text: &[u8]) -> usize {
        scan::first_record(text, self.delimiter)
    }

    /// Where the lines of bare delimiters that end `text` begin, and how many they are.
    pub(in crate::format) fn trailing_empty_rows(&self, text: &[u8]) -> (usize, usize) {
        let lines = text.split_inclusive(|&byte| byte == b'\n').rev().take_while(|line| self.is_empty_row(line));
        let mut start = text.len();
        let mut count = 0;
        for line in lines {
            start -= line.len();
            count += 1;
        }
        (start, count)
    }

    pub(in crate::format) fn note_empty_rows(&self) {
        self.schema.notes().warn("empty rows", || "rows with nothing but delimiters were passed over".to_owned());
    }

    /// Warns if the last line of a file seems to sum up the others.
    pub(in crate::format) fn note_totals(&self, tail: &[u8]) {
        let line = tail.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let label = String::from_utf8_lossy(line.split(|&byte| byte == self.delimiter).next().unwrap_or_default());
        let label = label.trim_matches(['"', ' ', ':']).to_lowercase();
        let is_named_so = self.schema.slot_named(&label).is_some();
        if self.width > 1 && !is_named_so && ["total", "totals", "grand total"].contains(&label.as_str()) {
            self.schema.notes().warn("totals", || "the last row looks like totals, and counts as a record".to_owned());
        }
    }

    /// A record that holds `text`, and has too many fields to be read.
    pub(in crate::format) fn too_wide(&self, text: &str) -> String {
        format!("\"{text}\"{}?", char::from(self.delimiter).to_string().repeat(self.full_width))
    }

    fn is_empty_row(&self, line: &[u8]) -> bool {
        line.first() == Some(&self.delimiter) && line.iter().all(|byte| [self.delimiter, b'\r', b'\n'].contains(byte))
    }

    pub(in crate::format) fn decode(&self, text: &str, first_line: u64) -> Records {
        let index = Index::new(text.as_bytes(), self.delimiter);
        let mut draft = Draft::default();
        let rows = match self.regular_rows(text.as_bytes(), &index) {
            Some(rows) => {
                draft.lines = (first_line..first_line + rows.len() as u64).collect();
                rows
            }
            None => self.irregular_rows(text, &index, first_line, &mut draft),
        };
        for slot in 0..self.fields.len() {
            let column = self.column(text, &index.starts, &rows, slot, &mut draft);
            draft.columns.push(column);
        }
        let mut records = draft.finish(&self.schema, |row| {
            let rest = &text[index.starts[rows[row] as usize] as usize..];
            without_line_end(&rest[..self.first_record(rest.as_bytes())]).to_owned()
        });

        // An empty row is a record of NULLs only where the source can take one.
        let all_rejected = records.rejected.len();
        records.rejected.retain(|rejected| !self.is_empty_row(rejected.record.as_bytes()));
        if records.rejected.len() < all_rejected {
            self.note_empty_rows();
        }
        records
    }

    fn column(&self, text: &str, starts: &[u32], rows: &[u32], slot: usize, draft: &mut Draft) -> Column {
        let Some(field) = self.fields[slot] else { return self.schema.absent_column(slot, rows.len()) };
        let bytes = text.as_bytes();
        let is_last = field + 1 == self.width;
        let spans = rows.iter().map(move |&first| {
            let at = first as usize + field;
            // Reading the later index first leaves one bounds check.
            let mut end = starts[at + 1] as usize - 1;
            let start = starts[at] as usize;
            // A line end that has been translated for Windows twice has two.
            while is_last && end > start && bytes[end - 1] == b'\r' {
                end -= 1;
            }
            (start, end)
        });
        let syntax = Syntax::Csv { padded: self.padded };
        CellReader::new(text, syntax, &self.schema, slot, &mut draft.faults).read(spans)
    }

    /// Each row's first field in the index, if every line is one record with as many fields as the header.
    fn regular_rows(&self, text: &[u8], index: &Index) -> Option<Vec<u32>> {
        let is_regular = !index.has_quoted_newline
            && index.stray_quotes.is_empty()
            && index.open_quote.is_none()
            && index.starts.len() == index.records * self.full_width + 1
            && index.starts.iter().step_by(self.full_width).skip(1).all(|&start| follows_line_end(text, start));
        if !is_regular {
            return None;
        }
        Some((0..index.records as u32).map(|row| row * self.full_width as u32).collect())
    }

    /// The same for any block. It also numbers the lines, and rejects the records of a wrong shape.
    fn irregular_rows(&self, text: &str, index: &Index, mut line: u64, draft: &mut Draft) -> Vec<u32> {
        let mut rows = Vec::with_capacity(index.records);
        let mut first = 0;
        for next in (1..index.starts.len()).filter(|&next| follows_line_end(text.as_bytes(), index.starts[next])) {
            let starts = &index.starts[first..=next];
            let record = &text[starts[0] as usize..index.starts[next] as usize - 1];
            let inner_lines = if index.has_quoted_newline { count_lines(record.as_bytes()) } else { 0 };
            match self.flaw(text, starts, inner_lines, index) {
                None => {
                    rows.push(first as u32);
                    draft.lines.push(line);
                }
                Some(_) if record.trim_matches([' ', '\t', '\r', char::from(self.delimiter)]).is_empty() => {}
                Some(message) => {
                    let record = without_line_end(record).to_owned();
                    draft.rejected.push(Rejected { before_row: rows.len(), line, message, record });
                }
            }
            first = next;
            line += 1 + inner_lines;
        }
        rows
    }

    /// What is wrong with the shape of a record. `starts` has its fields, and then the next record.
    fn flaw(&self, text: &str, starts: &[u32], inner_lines: u64, index: &Index) -> Option<String> {
        let fields = starts.len() - 1;
        let start = starts[0] as usize;
        let end = starts[fields] as usize - 1;
        if index.open_quote.is_some_and(|quote| quote < end) {
            return Some("a quote opens a field here, and is never closed".to_owned());
        }
        let stray = index.stray_quotes.get(index.stray_quotes.partition_point(|&quote| quote < start));
        // Many programs write tab-separated text as it is, so `"Yes" he said` is a value there.
        if stray.is_some_and(|&quote| quote < end) && (self.delimiter != b'\t' || inner_lines > 0) {
            return Some(
                "text follows the closing quote of a field; a quote within a field is written \"\"".to_owned(),
            );
        }

        let is_padding = |c| c == char::from(self.delimiter) || c == '\r' || c == ' ';
        let has_surplus =
            fields > self.full_width && !text[starts[self.full_width] as usize..end].chars().all(is_padding);
        if fields >= self.width && !has_surplus {
            return None;
        }
        let cure = if has_surplus { "; a value that holds the delimiter needs quotes" } else { "" };
        Some(format!("expected {} fields, as in the header, but found {fields}{cure}", self.full_width))
    }
}

/// What the first records show of the file's spelling. `fields` has the field that fills each slot.
fn first_evidence(head: &str, header: &Header, fields: &[Option<usize>], schema: &SourceSchema) -> Evidence {
    let rows = records(&head[header.end..], header.delimiter).filter_map(|record| split(record, header.delimiter));
    let mut evidence = Evidence::default();
    for cells in rows.take(SAMPLE_RECORDS).filter(|cells| cells.len() >= header.names.len()) {
        for (slot, field) in schema.slots.iter().zip(fields) {
            if let Some(text) = field.and_then(|field| unquote(cells[field], true)) {
                evidence.see(&text, &slot.data_type);
            }
        }
    }
    evidence
}

#[inline]
fn follows_line_end(text: &[u8], start: u32) -> bool {
    text.get(start as usize - 1).is_none_or(|&byte| byte == b'\n')
}
