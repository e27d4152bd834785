//! One decoder for every text format. It cuts a file into blocks of whole records, which any thread can decode.

use std::ops::Range;

use super::charset::{self, NOT_UTF8, UTF8_BOM};
use super::csv::CsvDecoder;
use super::json::{Framing, JsonDecoder};
use super::lines::{count_lines, line_start};
use super::rows::RowBuilder;
use super::topic::DumpDecoder;
use super::{Format, SourceSchema, Target, debezium};
use crate::runtime::Records;
use crate::value::Notes;
use crate::{Error, ErrorKind, Result};

/// A character that Unicode sets aside for internal use. It marks the stand-in for a record that is not text.
const STAND_IN: char = '\u{fdd0}';

pub(crate) struct TextDecoder {
    layout: Layout,
    /// Whether a record that is not UTF-8 may be Windows-1252.
    western: bool,
    notes: Notes,
}

enum Layout {
    Csv(CsvDecoder),
    Json(Framing, JsonRecords),
}

enum JsonRecords {
    Plain(JsonDecoder),
    Debezium(SourceSchema),
    Dump(DumpDecoder),
}

impl TextDecoder {
    /// Works out a file's layout from its start, and gives the offset of its records too. `None` if `head` is blank.
    pub(crate) fn open(head: &[u8], format: Format, target: &Target) -> Result<Option<(Self, usize)>> {
        let western = target.options().encoding.is_none() && charset::may_be_western(head);
        let body = head.strip_prefix(UTF8_BOM).unwrap_or(head);
        let text = charset::decode_head(body);
        if text.trim().is_empty() {
            return Ok(None);
        }
        let (layout, lines) = match target {
            Target::Source(schema) if matches!(format, Format::Csv | Format::Tsv) && !schema.options.debezium => {
                let Some((decoder, end)) = CsvDecoder::open(&text, format, schema.clone())? else { return Ok(None) };
                (Layout::Csv(decoder), text[..end].split_inclusive('\n').count())
            }
            _ => {
                let lines = target.options().skip.unwrap_or(0);
                (json_layout(&text[line_start(text.as_bytes(), lines)..], target)?, lines)
            }
        };
        let start = head.len() - body.len() + line_start(body, lines);
        Ok(Some((Self { layout, western, notes: target.notes().clone() }, start)))
    }

    /// A decoder for JSON Lines that were made from another format.
    #[cfg(feature = "avro")]
    pub(super) fn json_lines(schema: SourceSchema) -> Self {
        let notes = schema.notes().clone();
        let records = if schema.options.debezium {
            JsonRecords::Debezium(schema)
        } else {
            JsonRecords::Plain(JsonDecoder::new(schema, Framing::Lines, ""))
        };
        Self { layout: Layout::Json(Framing::Lines, records), western: false, notes }
    }

    /// Whether every record ends with its line.
    pub(crate) fn has_lines(&self) -> bool {
        !matches!(self.layout, Layout::Json(Framing::Array | Framing::Documents, _))
    }

    /// Refuses a layout in which a reader could not say where it stands.
    pub(crate) fn check_resumable(&self) -> Result<()> {
        if let Layout::Json(Framing::Array, JsonRecords::Debezium(_) | JsonRecords::Dump(_)) = self.layout {
            let error = Error::new(ErrorKind::Unsupported, "a JSON array of such records cannot be resumed");
            return Err(error.with_hint("write one record on each line"));
        }
        Ok(())
    }

    /// The length of the whole records at the start of `text`.
    pub(crate) fn whole_records(&self, text: &[u8]) -> usize {
        match &self.layout {
            Layout::Csv(decoder) => decoder.whole_records(text),
            Layout::Json(framing, _) => framing.whole_records(text),
        }
    }

    /// The length of `text` without the empty rows at its end, which mean nothing if the file ends there too.
    pub(crate) fn without_empty_rows(&self, text: &[u8]) -> usize {
        if let Layout::Csv(decoder) = &self.layout { decoder.trailing_empty_rows(text).0 } else { text.len() }
    }

    /// How much of the text that ends a file holds records.
    pub(crate) fn last_records(&self, text: &[u8]) -> usize {
        match &self.layout {
            Layout::Csv(decoder) if let (start, 2..) = decoder.trailing_empty_rows(text) => {
                decoder.note_empty_rows();
                start
            }
            _ => text.len(),
        }
    }

    /// Checks the last bytes of a file, without the spaces after them. They are empty if this run has read none.
    pub(crate) fn check_end(&self, tail: &[u8]) -> Result<()> {
        match &self.layout {
            Layout::Csv(decoder) => decoder.note_totals(tail),
            Layout::Json(Framing::Array, _) if tail.last().is_some_and(|&last| last != b']') => {
                return Err(Error::new(
                    ErrorKind::Data,
                    "the JSON array is never closed; the file may have been cut short",
                ));
            }
            Layout::Json(..) => {}
        }
        Ok(())
    }

    /// The records of a block, for each source.
    pub(crate) fn decode(&self, block: &[u8], first_line: u64) -> Vec<Records> {
        if let Ok(text) = simdutf8::basic::from_utf8(block) {
            return self.decode_text(text, first_line);
        }
        let (text, unreadable) = self.repair(block);
        let mut parts = self.decode_text(&text, first_line);
        // The stand-ins were rejected in order, all by the first source.
        let rejected = parts.iter_mut().take(1).flat_map(|part| &mut part.rejected);
        for (rejected, record) in rejected.filter(|rejected| rejected.record.contains(STAND_IN)).zip(unreadable) {
            rejected.message = NOT_UTF8.to_owned();
            rejected.record = record;
        }
        parts
    }

    /// The offset in a block after the `count`th record that starts on `line`.
    pub(crate) fn offset_after(&self, block: &[u8], first_line: u64, line: u64, count: usize) -> usize {
        let lines_before = (line - first_line) as usize;
        match &self.layout {
            Layout::Csv(decoder) => {
                let start = line_start(block, lines_before);
                start + decoder.first_record(&block[start..])
            }
            Layout::Json(Framing::Lines, _) => line_start(block, lines_before + 1),
            Layout::Json(framing, _) => {
                let records = framing.numbered(block, first_line).skip_while(|(start, _)| *start < line);
                let on_line = records.take_while(|(start, _)| *start == line);
                on_line.take(count).last().map_or(0, |(_, record)| record.end)
            }
        }
    }

    fn decode_text(&self, text: &str, first_line: u64) -> Vec<Records> {
        let (framing, decoder) = match &self.layout {
            Layout::Csv(decoder) => return vec![decoder.decode(text, first_line)],
            Layout::Json(framing, decoder) => (framing, decoder),
        };
        let records =
            framing.numbered(text.as_bytes(), first_line).map(|(line, record)| (line, text[record].trim_end()));
        match decoder {
            JsonRecords::Plain(decoder) => vec![decoder.decode(text, first_line)],
            JsonRecords::Dump(decoder) => decoder.decode(records),
            JsonRecords::Debezium(schema) => {
                let mut rows = RowBuilder::new(schema.clone());
                for (line, record) in records {
                    debezium::push_event(&mut rows, record, None, line, None);
                }
                vec![rows.take()]
            }
        }
    }

    /// A block as text with the same lines. Each record that is not text is set aside, for one that will be rejected.
    fn repair(&self, block: &[u8]) -> (String, Vec<String>) {
        let mut text = String::with_capacity(block.len());
        let mut unreadable = Vec::new();
        let mut copied = 0;
        for Range { start, end } in self.records(block) {
            text += &String::from_utf8_lossy(&block[copied..start]);
            let record = block[start..end].trim_ascii_end();
            copied = start + record.len();
            let Some(decoded) = charset::decode(record, self.western, &self.notes) else {
                unreadable.push(String::from_utf8_lossy(record).into_owned());
                let stand_in = format!("{STAND_IN}{}", "\n".repeat(count_lines(record) as usize));
                text += &match &self.layout {
                    Layout::Csv(decoder) => decoder.too_wide(&stand_in),
                    // The braces end it, where another record follows with nothing between them.
                    Layout::Json(..) => format!("{{{stand_in}}}"),
                };
                continue;
            };
            text += &decoded;
        }
        (text + &String::from_utf8_lossy(&block[copied..]), unreadable)
    }

    fn records(&self, block: &[u8]) -> Vec<Range<usize>> {
        match &self.layout {
            Layout::Json(framing, _) => framing.numbered(block, 0).map(|(_, record)| record).collect(),
            Layout::Csv(decoder) => {
                let mut records = Vec::new();
                let mut start = 0;
                while start < block.len() {
                    let end = start + decoder.first_record(&block[start..]);
                    records.push(start..end);
                    start = end;
                }
                records
            }
        }
    }
}

fn json_layout(head: &str, target: &Target) -> Result<Layout> {
    let framing = Framing::of(head.as_bytes());
    let records = match target {
        Target::Source(schema) if schema.options.debezium => JsonRecords::Debezium(schema.clone()),
        Target::Source(schema) => {
            debezium::note_missing_envelope(head, framing, schema);
            JsonRecords::Plain(JsonDecoder::new(schema.clone(), framing, head))
        }
        Target::Dump(sources, notes) => JsonRecords::Dump(DumpDecoder::new(sources, notes)?),
    };
    Ok(Layout::Json(framing, records))
}
