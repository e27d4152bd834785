//! Finds a file's delimiter and its header, which may stand below titles and empty rows.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::record::{records, split, unquote};
use crate::format::lines::line_start;
use crate::format::schema::{Slot, SourceSchema};
use crate::format::{Format, Options};
use crate::value::excerpt;
use crate::{Error, ErrorKind, Result};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// How many records at the top of a file may be the header.
const SEARCHED_RECORDS: usize = 50;

pub(in crate::format) struct Header {
    pub(in crate::format) delimiter: u8,
    /// Whether a space follows each delimiter.
    pub(in crate::format) padded: bool,
    /// Empty for a column with no name.
    pub(in crate::format) names: Vec<String>,
    /// Where the records start in the text.
    pub(in crate::format) end: usize,
    /// Whether there was text above the header.
    pub(super) below_titles: bool,
}

impl Header {
    /// The row that has most of the source's columns.
    pub(super) fn of_source(text: &str, format: Format, schema: &SourceSchema) -> Option<Self> {
        let matches = |header: &Self| {
            let declared = |&slot: &usize| slot < schema.declared().len();
            header.slots(schema).into_iter().flatten().filter(declared).count()
        };
        if schema.options.headerless {
            let mut header = Self::inferred(text, format, &schema.options)?;
            for (name, slot) in header.names.iter_mut().zip(schema.declared()) {
                name.clone_from(&slot.name);
            }
            return Some(header);
        }
        let mut best: Option<(usize, Self)> = None;
        for header in
            delimiters(format, &schema.options).flat_map(|delimiter| rows(text, delimiter, schema.options.skip))
        {
            let matches = matches(&header);
            if matches == schema.declared().len() {
                return Some(header);
            }
            if best.as_ref().is_none_or(|(most, _)| matches > *most) {
                best = Some((matches, header));
            }
        }
        best.map(|(_, header)| header)
    }

    /// The first row that is as wide as most, under the delimiter that divides the rows most evenly.
    pub(in crate::format) fn inferred(text: &str, format: Format, options: &Options) -> Option<Self> {
        let divisions = delimiters(format, options).filter_map(|delimiter| Division::of(text, delimiter, options));
        // The usual delimiter comes first, and wins a tie.
        let division = divisions.min_by_key(|division| Reverse(division.rank()))?;

        let mut rows: Vec<Self> = rows(text, division.delimiter, options.skip).collect();
        let mut header = rows.swap_remove(header_position(&rows, division.width)?);
        if options.headerless {
            header.names = (1..=header.names.len()).map(|number| format!("column{number}")).collect();
            header.end = skipped_bytes(text, options.skip);
            header.below_titles = false;
        }
        Some(header)
    }

    fn named_columns(&self) -> usize {
        self.names.iter().filter(|name| !name.is_empty()).count()
    }

    /// The name of each column as inference gives it: none is empty, and no two are alike.
    pub(in crate::format) fn distinct_names(&self) -> Vec<String> {
        let mut taken = HashSet::new();
        let mut names = Vec::with_capacity(self.names.len());
        for (number, name) in (1..).zip(&self.names) {
            let mut name = if name.is_empty() { format!("column{number}") } else { name.clone() };
            while !taken.insert(name.to_lowercase()) {
                name = format!("{name}_{number}");
            }
            names.push(name);
        }
        names
    }

    /// The slot that each column fills, if any.
    pub(super) fn slots(&self, schema: &SourceSchema) -> Vec<Option<usize>> {
        let names = if schema.spelling().inferred { &self.distinct_names() } else { &self.names };
        let mut slots: Vec<Option<usize>> = names.iter().map(|name| schema.slot_named(name)).collect();
        let mut is_filled = vec![false; schema.slots.len()];
        for &slot in slots.iter().flatten() {
            is_filled[slot] = true;
        }
        // Failing the name itself, `Order ID` will do for `order_id`.
        for (slot, declared) in schema.declared().iter().enumerate().filter(|(slot, _)| !is_filled[*slot]) {
            let is_like = |&column: &usize| slots[column].is_none() && same_letters(&names[column], &declared.name);
            if let Some(column) = (0..names.len()).find(is_like) {
                slots[column] = Some(slot);
            }
        }
        slots
    }

    /// The column that fills each slot. It is an error if a declared one has none, or any has two.
    pub(super) fn columns(&self, schema: &SourceSchema) -> Result<Vec<Option<usize>>> {
        let slots = self.slots(schema);
        let column = |(index, slot): (usize, &Slot)| {
            let columns: Vec<usize> = (0..slots.len()).filter(|&column| slots[column] == Some(index)).collect();
            let exact: Vec<usize> = columns.iter().copied().filter(|&column| self.names[column] == slot.name).collect();
            match (columns.as_slice(), exact.as_slice()) {
                ([], _) if schema.is_optional(index) => Ok(None),
                ([], _) => Err(self.missing(&slot.name, &slots)),
                ([column], _) | (_, [column]) => Ok(Some(*column)),
                _ => Err(Error::new(ErrorKind::Data, format!("the header has the column {} twice", slot.name))),
            }
        };
        schema.slots.iter().enumerate().map(column).collect()
    }

    fn missing(&self, name: &str, slots: &[Option<usize>]) -> Error {
        let shown = excerpt(&self.names.join(char::from(self.delimiter).encode_utf8(&mut [0; 4])));
        let mut error = Error::new(ErrorKind::Data, format!("the header has no column {name}: it is {shown}"));
        if slots.iter().all(Option::is_none) {
            error = error.with_hint(
                "for another delimiter add WITH (DELIMITER='…'), for a file with no header WITH (HEADER=false), \
                 and for another format WITH (FILE_FORMAT='…')",
            );
        }
        let unused = self.names.iter().zip(slots).filter(|(_, slot)| slot.is_none());
        error.suggest(name, unused.map(|(name, _)| name.as_str()).filter(|name| !name.contains(char::is_control)))
    }
}

/// How one delimiter divides the first rows.
struct Division {
    delimiter: u8,
    /// The commonest number of fields, and how many rows have it.
    width: usize,
    rows: usize,
    is_plausible: bool,
}

impl Division {
    fn of(text: &str, delimiter: u8, options: &Options) -> Option<Self> {
        let rows: Vec<Header> = rows(text, delimiter, None).collect();
        let count = |width| rows.iter().filter(|row| row.names.len() == width).count();
        let width = rows.iter().map(|row| row.names.len()).max_by_key(|&width| (count(width), width))?;
        // In a file of one column, some values may well hold a delimiter; its name does not.
        let first = rows.iter().find(|row| row.names.len() == width)?;
        let has_names = first.names.iter().any(|name| is_word(name));
        let is_plausible = width > 1 && (has_names || options.headerless);
        Some(Self { delimiter, width, rows: count(width), is_plausible })
    }

    /// Greater is better.
    fn rank(&self) -> (bool, usize, usize) {
        (self.is_plausible, self.rows, self.width)
    }
}

/// Which of the first rows is the header, in a file whose records have `width` fields.
fn header_position(rows: &[Header], width: usize) -> Option<usize> {
    let fullest = rows.iter().map(Header::named_columns).max()?;
    // A spreadsheet pads its titles with delimiters, and some programs end each record with one.
    let is_header = |row: &Header| row.names.len() >= width.min(fullest) && (row.named_columns() > 1 || fullest <= 2);
    let first = rows.iter().position(is_header).unwrap_or(0);

    // Names of groups of columns stand above the real names, with gaps between them.
    let is_below_groups = |row: &Header| {
        row.named_columns() >= rows[first].named_columns() + 2
            && row.names.iter().all(|name| name.starts_with(char::is_alphabetic))
    };
    Some(if rows.get(first + 1).is_some_and(is_below_groups) { first + 1 } else { first })
}

/// The delimiters to try, the likeliest first.
fn delimiters(format: Format, options: &Options) -> impl Iterator<Item = u8> {
    let given = options.delimiter.or(options.value.delimiter);
    let usual = given.unwrap_or(if format == Format::Tsv { b'\t' } else { b',' });
    std::iter::once(usual).chain(DELIMITERS.into_iter().filter(move |&other| given.is_none() && other != usual))
}

fn skipped_bytes(text: &str, skip: Option<usize>) -> usize {
    line_start(text.as_bytes(), skip.unwrap_or(0))
}

/// Each row that could be the header.
fn rows(text: &str, delimiter: u8, skip: Option<usize>) -> impl Iterator<Item = Header> {
    let mut end = skipped_bytes(text, skip);
    let mut below_titles = false;
    let headers = records(&text[end..], delimiter).filter_map(move |record| {
        end += record.len();
        let cells = split(record, delimiter)?;
        let name = |cell: &&str| unquote(cell, true).unwrap_or_default().trim().to_owned();
        let names: Vec<String> = cells.iter().map(name).collect();
        let is_excel_hint = record.starts_with("sep=") && record.trim_end().len() <= "sep=;".len();
        if is_excel_hint || names.iter().all(String::is_empty) {
            return None;
        }
        let padded = cells.len() > 1 && cells[1..].iter().all(|cell| cell.starts_with(' '));
        let header = Header { delimiter, padded, names, end, below_titles };
        below_titles = true;
        Some(header)
    });
    headers.take(if skip.is_some() { 1 } else { SEARCHED_RECORDS })
}

fn is_word(name: &str) -> bool {
    name.contains(char::is_alphabetic)
}

/// Whether two names differ only in case and punctuation. `diff` is not like the reserved `__diff`.
fn same_letters(one: &str, other: &str) -> bool {
    let letters = |name| str::chars(name).filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
    is_word(one) && one.starts_with("__") == other.starts_with("__") && letters(one).eq(letters(other))
}
