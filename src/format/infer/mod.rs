//! Works out a source's columns from the start of each of its files.

mod guess;
mod header;
mod text;

use std::borrow::Cow;

use self::guess::{Fields, Guess};
use self::text::{Origin, Typer, number_type};
use super::csv::FoundHeader;
use super::debezium::Event;
use super::evidence::{Evidence, SAMPLE_RECORDS};
use super::json::Framing;
use super::kind::UTF8_BOM;
use super::lines::line_start;
use super::schema::Reserved;
use super::text::refuse_wide_text;
use super::{Format, Options, debezium};
use crate::Result;
use crate::value::{DataType, Field, Json, same_name};

/// An object with more names than this is a map.
const MAX_STRUCT_FIELDS: usize = 200;

/// The most columns that are inferred.
pub(crate) const MAX_COLUMNS: usize = 10_000;

/// One more than is allowed, so that the caller can tell.
const COLUMN_ROOM: usize = MAX_COLUMNS + Reserved::ALL.len() + 1;

/// Whether text that spells a number or a date is inferred to be one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Typing {
    Full,
    KeepText,
}

/// The start of a text file.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    /// Whole lines.
    pub(crate) head: &'a [u8],
    pub(crate) format: Format,
    /// How many of its records are looked at.
    pub(crate) records: usize,
}

impl Sample<'_> {
    /// Whether the start of a file reaches to the end of its first record.
    pub(crate) fn has_record(head: &[u8], format: Format) -> bool {
        let text = head.strip_prefix(UTF8_BOM).unwrap_or(head);
        match format {
            Format::Json | Format::JsonLines => Framing::of(text).whole_records(text) > 0,
            _ => !text.is_empty(),
        }
    }
}

/// How the records of a changelog say what they do.
#[derive(Clone, Copy)]
pub(crate) struct Changes {
    pub(crate) has_tombstones: bool,
    pub(crate) has_diffs: bool,
}

/// What the files so far show.
pub(crate) struct Inference<'a> {
    options: &'a Options,
    typer: Typer,
    doubts_header: bool,
    columns: Fields,
    /// The columns that the names of folders give.
    from_folders: Fields,
    /// Why the first record that was not looked at cannot be read.
    first_flaw: Option<String>,
}

impl<'a> Inference<'a> {
    pub(crate) fn new(options: &'a Options, typing: Typing) -> Self {
        let typer = Typer { spelling: options.spelling.clone(), typing };
        let doubts_header = options.has_header.is_none() && typing == Typing::Full;
        Self {
            options,
            typer,
            doubts_header,
            columns: Fields::default(),
            from_folders: Fields::default(),
            first_flaw: None,
        }
    }

    /// For a file whose header is known by the source's names, and so is in no doubt.
    pub(crate) fn of_later_file(options: &'a Options) -> Self {
        Self { doubts_header: false, ..Self::new(options, Typing::Full) }
    }

    pub(crate) fn has_columns(&self) -> bool {
        !self.columns.is_empty()
    }

    pub(crate) fn first_flaw(&self) -> Option<&str> {
        self.first_flaw.as_deref()
    }

    pub(crate) fn changes(&self) -> Changes {
        let has = |reserved: Reserved| self.columns.has(reserved.name());
        Changes { has_tombstones: has(Reserved::Deleted), has_diffs: has(Reserved::Diff) }
    }

    /// The columns, without the reserved ones.
    pub(crate) fn finish(self) -> Vec<Field> {
        let mut fields = self.columns.into_fields();
        if self.options.debezium {
            fields = fields.into_iter().map(debezium::with_variable_decimals).collect();
        }
        for field in self.from_folders.into_fields() {
            if !fields.iter().any(|own| same_name(&own.name, &field.name)) {
                fields.push(field);
            }
        }
        without_reserved(fields)
    }

    /// Takes in the `name=value` folders that a file is in.
    pub(crate) fn see_folders(&mut self, folders: &[(String, Option<String>)]) {
        for (name, value) in folders {
            if let Some(guess) = self.from_folders.named(name, COLUMN_ROOM) {
                self.typer.see(guess, value.as_deref().unwrap_or_default(), Origin::CsvField);
            }
        }
    }

    /// Takes in the columns of a file that states their types.
    pub(crate) fn see_fields(&mut self, fields: Vec<Field>) {
        for field in fields {
            if let Some(guess) = self.columns.named(&field.name, COLUMN_ROOM) {
                guess.state(field.data_type);
            }
        }
    }

    /// Fails if the file's first row may be a header or a record.
    pub(crate) fn see_text(&mut self, sample: Sample<'_>) -> Result<()> {
        let body = sample.head.strip_prefix(UTF8_BOM).unwrap_or(sample.head);
        refuse_wide_text(body, self.options.encoding)?;
        let text = String::from_utf8_lossy(body);
        let text = without_last_lines(&text, self.options.skip_last);
        match sample.format {
            Format::Csv | Format::Tsv if !self.options.debezium => self.see_csv(text, sample),
            _ => {
                self.see_json(&text[line_start(text.as_bytes(), self.options.skip.unwrap_or(0))..], sample.records);
                Ok(())
            }
        }
    }

    fn see_csv(&mut self, text: &str, sample: Sample<'_>) -> Result<()> {
        let Some(found) = FoundHeader::inferred(text, sample.format, self.options) else { return Ok(()) };
        let header = &found.header;
        let rows = header.dialect(self.options).rows(&text[found.end..]);
        let rows = rows.filter(|cells| cells.len() >= header.names.len()).take(sample.records);
        let rows: Vec<Vec<Cow<'_, str>>> = rows.collect();

        let mut evidence = Evidence::default();
        for cell in rows.iter().take(SAMPLE_RECORDS).flatten() {
            evidence.see(cell, &DataType::Double);
        }
        self.typer.spelling.decimal_comma = self.options.spelling.decimal_comma.or(evidence.decimal_comma());

        let mut guesses = vec![Guess::Unknown; header.names.len()];
        for cells in &rows {
            for (guess, cell) in guesses.iter_mut().zip(cells) {
                self.typer.see(guess, cell, Origin::CsvField);
            }
        }
        let is_known = header.names.iter().any(|name| self.columns.has(name));
        if self.doubts_header && !is_known {
            let lines_above = text[..found.end].lines().count() - 1;
            header::check(&found, lines_above, &guesses, &rows, &self.typer)?;
        }

        for (index, (name, guess)) in header.distinct_names().into_iter().zip(guesses).enumerate() {
            // A column with neither a name nor a value is only a delimiter at the end of each line.
            if (!header.names[index].is_empty() || guess != Guess::Unknown)
                && let Some(known) = self.columns.named(&name, COLUMN_ROOM)
            {
                known.merge(guess);
            }
        }
        Ok(())
    }

    fn see_json(&mut self, text: &str, records: usize) {
        let mut events = Vec::new();
        for (_, record) in Framing::of(text.as_bytes()).numbered(text.as_bytes(), 1).take(records) {
            match Json::record(&text[record]) {
                Ok(message) if self.options.debezium => events.extend(Event::new(message, self.options)),
                Ok(record) => see_members(&self.typer, &mut self.columns, record, COLUMN_ROOM),
                Err(flaw) => _ = self.first_flaw.get_or_insert(flaw),
            }
        }
        let tables: Vec<String> = events.iter().filter_map(Event::table).collect();
        let own_table = debezium::own_table(&tables, &self.options.source, self.options);
        for event in events.iter().filter(|event| event.table().is_none_or(|table| Some(&table) == own_table)) {
            self.see_change_event(event);
        }
    }

    fn see_change_event(&mut self, event: &Event<'_>) {
        let Some(row) = event.after else { return };
        if event.has_documents() {
            if let Ok(document) = debezium::plain_document(row) {
                see_members(&self.typer, &mut self.columns, Json::checked(&document), COLUMN_ROOM);
            }
            return;
        }
        for &(name, schema) in &event.columns {
            if let Some(guess) = self.columns.named(&name.text(), COLUMN_ROOM)
                && let Some(given) = debezium::column_type(schema)
            {
                guess.state(given);
            }
        }
        let members = row.members().filter(|&(_, value)| !debezium::is_placeholder(value));
        see_listed_members(&self.typer, &mut self.columns, &members.collect::<Vec<_>>(), COLUMN_ROOM);
    }
}

pub(super) fn without_reserved(mut fields: Vec<Field>) -> Vec<Field> {
    fields.retain(|field| !Reserved::ALL.iter().any(|reserved| same_name(reserved.name(), &field.name)));
    fields
}

fn without_last_lines(mut text: &str, lines: Option<usize>) -> &str {
    for _ in 0..lines.unwrap_or(0) {
        let Some(line) = super::last_line(text.as_bytes()) else { break };
        text = &text[..line.start];
    }
    text
}

fn see_members(typer: &Typer, fields: &mut Fields, object: Json<'_>, limit: usize) {
    see_listed_members(typer, fields, &object.members().collect::<Vec<_>>(), limit);
}

fn see_listed_members(typer: &Typer, fields: &mut Fields, members: &[(Cow<'_, str>, Json<'_>)], limit: usize) {
    for (index, (name, value)) in members.iter().enumerate() {
        let Some(guess) = fields.of_member(name, index, members, limit) else { return };
        see_value(typer, guess, *value);
    }
}

fn see_value(typer: &Typer, guess: &mut Guess, json: Json<'_>) {
    match guess {
        Guess::Unknown if json.is_array() => *guess = Guess::Array(Box::new(Guess::Unknown)),
        Guess::Unknown if json.is_object() => *guess = Guess::Object(Fields::default()),
        _ => {}
    }
    match guess {
        _ if json.is_null() => {}
        Guess::Array(element) if json.is_array() => {
            for item in json.items() {
                see_value(typer, element, item);
            }
        }
        Guess::Object(fields) if json.is_object() => see_members(typer, fields, json, MAX_STRUCT_FIELDS + 1),
        _ if json.is_container() => guess.widen(DataType::Varchar),
        _ if json.is_string() => typer.see(guess, &json.text(), Origin::JsonString),
        _ if json.is_boolean() => guess.widen(DataType::Boolean),
        _ => guess.widen(number_type(json.raw())),
    }
}
