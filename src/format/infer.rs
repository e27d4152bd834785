//! Works out a source's columns from the start of a text file.

use super::charset::{UTF8_BOM, decode_head};
use super::csv::{self, Header};
use super::evidence::{Evidence, SAMPLE_RECORDS};
use super::json::Framing;
use super::lines::line_start;
use super::schema::Reserved;
use super::{Format, Options, debezium};
use crate::value::read::{accounting_magnitude, is_null_word, strict, type_of_date};
use crate::value::time::Pattern;
use crate::value::{DataType, Field, Json, Notation, Spelling, TimeFormat, find_name, same_name};

/// How many records are looked at, if the sample has that many.
const INFERRED_RECORDS: usize = 20_000;

/// An object with more names than this is a map.
const MAX_STRUCT_FIELDS: usize = 200;

/// The most columns that are inferred.
pub(crate) const MAX_COLUMNS: usize = 10_000;

/// An integer with fewer digits than this needs no closer look.
const SHORT_INTEGER: usize = 8;

/// Where some text stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    CsvField,
    /// It is no number or boolean, however it looks.
    JsonString,
}

/// Whether text that spells a number or a date is inferred to be one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Typing {
    Full,
    KeepText,
}

/// The columns in `head`, which is whole lines, or why its records cannot be read.
pub(crate) fn infer_text(head: &[u8], format: Format, options: &Options, typing: Typing) -> Result<Vec<Field>, String> {
    let text = decode_head(head.strip_prefix(UTF8_BOM).unwrap_or(head));
    let mut inference = Inference { options, spelling: options.spelling.clone(), typing };
    let columns = match format {
        Format::Csv | Format::Tsv if !options.debezium => inference.of_csv(&text, format),
        _ => inference.of_json(&text[line_start(text.as_bytes(), options.skip.unwrap_or(0))..])?,
    };
    Ok(without_reserved(columns.into_iter().map(|(name, guess)| Field::new(name, guess.data_type())).collect()))
}

pub(super) fn without_reserved(mut fields: Vec<Field>) -> Vec<Field> {
    fields.retain(|field| !Reserved::ALL.iter().any(|reserved| same_name(reserved.name(), &field.name)));
    fields
}

/// The narrowest type for the values so far.
#[derive(Clone, PartialEq)]
enum Guess {
    Unknown,
    /// Only infinities, which numbers and dates both have.
    Infinite,
    Scalar(DataType),
    Array(Box<Guess>),
    Object(Vec<(String, Guess)>),
    /// What a schema says, whatever the values look like.
    Given(DataType),
}

impl Guess {
    fn widen(&mut self, data_type: DataType) {
        use DataType::{BigInt, Date, Double, Timestamp, TimestampTz, Varchar};
        *self = Self::Scalar(match (&*self, data_type) {
            (Self::Given(_), _) => return,
            (Self::Unknown, new) => new,
            (Self::Infinite, BigInt | Double) => Double,
            (Self::Infinite, new @ (Date | Timestamp | TimestampTz)) => new,
            (Self::Scalar(old), new) if *old == new => new,
            (Self::Scalar(BigInt | Double), BigInt | Double) => Double,
            (Self::Scalar(Date | Timestamp), Date | Timestamp) => Timestamp,
            (Self::Scalar(Date | Timestamp | TimestampTz), Date | Timestamp | TimestampTz) => TimestampTz,
            _ => Varchar,
        });
    }

    fn data_type(self) -> DataType {
        match self {
            Self::Unknown => DataType::Varchar,
            Self::Infinite => DataType::Double,
            Self::Scalar(data_type) | Self::Given(data_type) => data_type,
            Self::Array(element) => DataType::array(element.data_type()),
            Self::Object(fields) if fields.is_empty() || fields.len() > MAX_STRUCT_FIELDS => {
                DataType::map(DataType::Varchar, DataType::Varchar)
            }
            Self::Object(fields) => {
                DataType::Struct(fields.into_iter().map(|(name, guess)| Field::new(name, guess.data_type())).collect())
            }
        }
    }
}

struct Inference<'a> {
    options: &'a Options,
    spelling: Spelling,
    typing: Typing,
}

impl Inference<'_> {
    fn of_csv(&mut self, text: &str, format: Format) -> Vec<(String, Guess)> {
        let Some(header) = Header::inferred(text, format, self.options) else { return Vec::new() };
        let mut guesses = vec![Guess::Unknown; header.names.len()];
        let rows = || {
            let rows = csv::records(&text[header.end..], header.delimiter)
                .filter_map(|record| csv::split(record, header.delimiter));
            rows.filter(|cells| cells.len() >= header.names.len())
        };
        let mut evidence = Evidence::default();
        for text in rows().take(SAMPLE_RECORDS).flatten().filter_map(|cell| csv::unquote(cell, true)) {
            evidence.see(&text, &DataType::Double);
        }
        evidence.settle(&mut self.spelling);

        for cells in rows().take(INFERRED_RECORDS) {
            for (guess, cell) in guesses.iter_mut().zip(cells) {
                self.see_text(guess, &csv::unquote(cell, true).unwrap_or_default(), Origin::CsvField);
            }
        }

        // A column with neither a name nor a value is only a delimiter at the end of each line.
        let mut columns = Vec::new();
        for (index, (name, guess)) in header.distinct_names().into_iter().zip(guesses).enumerate() {
            if !header.names[index].is_empty() || guess != Guess::Unknown {
                columns.push((name, guess));
            }
        }
        columns
    }

    /// If no record gives a column, the error is the first record's that cannot be read.
    fn of_json(&self, text: &str) -> Result<Vec<(String, Guess)>, String> {
        // One more than is allowed, so that the caller can tell.
        const ROOM: usize = MAX_COLUMNS + Reserved::ALL.len() + 1;
        let mut columns = Vec::new();
        let mut first_flaw = None;
        for (_, record) in Framing::of(text.as_bytes()).numbered(text.as_bytes(), 1).take(INFERRED_RECORDS) {
            match Json::record(&text[record]) {
                Ok(event) if self.options.debezium => self.see_change_event(&mut columns, event, ROOM),
                Ok(record) => self.see_members(&mut columns, record, ROOM),
                Err(flaw) => first_flaw = first_flaw.or(Some(flaw)),
            }
        }
        match first_flaw {
            Some(flaw) if columns.is_empty() => Err(flaw),
            _ => Ok(columns),
        }
    }

    fn see_change_event(&self, columns: &mut Vec<(String, Guess)>, message: Json<'_>, limit: usize) {
        let Some(event) = debezium::Event::new(message) else { return };
        let Some(row) = event.after else { return };
        for (name, schema) in event.columns {
            if let Some(guess) = field(columns, &name.text(), limit)
                && let Some(given) = debezium::column_type(schema)
            {
                *guess = Guess::Given(given);
            }
        }
        self.see_members(columns, row, limit);
    }

    fn see_members(&self, fields: &mut Vec<(String, Guess)>, object: Json<'_>, limit: usize) {
        for (name, value) in object.members() {
            let Some(guess) = field(fields, &name, limit) else { return };
            self.see_json(guess, value);
        }
    }

    fn see_json(&self, guess: &mut Guess, json: Json<'_>) {
        match guess {
            Guess::Unknown if json.is_array() => *guess = Guess::Array(Box::new(Guess::Unknown)),
            Guess::Unknown if json.is_object() => *guess = Guess::Object(Vec::new()),
            _ => {}
        }
        match guess {
            _ if json.is_null() => {}
            Guess::Array(element) if json.is_array() => {
                for item in json.items() {
                    self.see_json(element, item);
                }
            }
            Guess::Object(fields) if json.is_object() => self.see_members(fields, json, MAX_STRUCT_FIELDS + 1),
            _ if json.is_container() => guess.widen(DataType::Varchar),
            _ if json.is_string() => self.see_text(guess, &json.text(), Origin::JsonString),
            _ if json.is_boolean() => guess.widen(DataType::Boolean),
            _ => guess.widen(number_type(json.raw())),
        }
    }

    fn see_text(&self, guess: &mut Guess, text: &str, origin: Origin) {
        let text = text.trim();
        let is_short_integer =
            text.len() < SHORT_INTEGER && !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
        match guess {
            _ if text.is_empty() || text == self.spelling.null => {}
            Guess::Scalar(DataType::Varchar) => {}
            Guess::Scalar(DataType::BigInt) if origin == Origin::CsvField && is_short_integer => {}
            _ if self.typing == Typing::KeepText => guess.widen(DataType::Varchar),
            _ if is_null_word(text) => {}
            Guess::Unknown | Guess::Infinite if is_infinity(text) => *guess = Guess::Infinite,
            Guess::Scalar(DataType::Date | DataType::Timestamp | DataType::TimestampTz) if is_infinity(text) => {}
            // An accountant's minus is no reason to take a column for numbers, nor to take one of numbers for text.
            Guess::Unknown | Guess::Scalar(DataType::BigInt | DataType::Double)
                if origin == Origin::CsvField
                    && let Some(magnitude) = accounting_magnitude(text)
                    && is_quantity(magnitude) =>
            {
                if *guess != Guess::Unknown {
                    guess.widen(self.quantity_type(magnitude));
                }
            }
            _ => guess.widen(self.type_of(text, origin)),
        }
    }

    fn type_of(&self, text: &str, origin: Origin) -> DataType {
        let is_word = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        if let Some(pattern) = fitting_pattern(&self.spelling.timestamp_format, text) {
            return if pattern.has_zone() { DataType::TimestampTz } else { DataType::Timestamp };
        }
        match type_of_date(text, Notation::File) {
            _ if fitting_pattern(&self.spelling.date_format, text).is_some() => DataType::Date,
            Some(data_type) => data_type,
            None if strict::time(text.as_bytes()).is_some() => DataType::Time,
            None if is_word(&["NaN", "Infinity", "-Infinity", "inf", "-inf"]) => DataType::Double,
            None if origin == Origin::JsonString => DataType::Varchar,
            None if is_word(&["true", "false"]) => DataType::Boolean,
            None if is_quantity(text) => self.quantity_type(text),
            None => DataType::Varchar,
        }
    }

    fn quantity_type(&self, text: &str) -> DataType {
        let points: &[char] = match self.spelling.decimal_comma {
            Some(true) => &[',', 'e', 'E'],
            Some(false) => &['.', 'e', 'E'],
            None => &[',', '.', 'e', 'E'],
        };
        let is_whole = !text.contains(points) && self.spelling.read(text, &DataType::BigInt).is_ok();
        if is_whole { DataType::BigInt } else { number_type(text) }
    }
}

/// The pattern of a format, if it has one and the text follows it.
fn fitting_pattern<'a>(format: &'a Option<TimeFormat>, text: &str) -> Option<&'a Pattern> {
    match format {
        Some(format @ TimeFormat::Pattern(pattern)) if format.read(text).is_ok() => Some(pattern),
        _ => None,
    }
}

fn is_infinity(text: &str) -> bool {
    text.strip_prefix('-').unwrap_or(text).eq_ignore_ascii_case("infinity")
}

/// The guess for a field, which is added if it is new and there are fewer than `limit`.
fn field<'a>(fields: &'a mut Vec<(String, Guess)>, name: &str, limit: usize) -> Option<&'a mut Guess> {
    let index = find_name(fields.iter().map(|(name, _)| name.as_str()), name).unwrap_or(fields.len());
    if index == fields.len() && index < limit {
        fields.push((name.to_owned(), Guess::Unknown));
    }
    fields.get_mut(index).map(|(_, guess)| guess)
}

/// Whether text is a number, and not a code such as `007`, `+4420`, `555 123 456` or `10.0.0.1`.
fn is_quantity(text: &str) -> bool {
    let digits = text.strip_prefix(['-', '\u{2212}']).unwrap_or(text);
    let is_code = matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..] | [.., b'-'])
        || !digits.starts_with(|c: char| c.is_numeric() || c == '.')
        || (digits.contains(' ') && !digits.contains([',', '.']))
        || (digits.matches('.').count() == 3 && !digits.contains(','));
    let reads =
        |comma| Spelling { decimal_comma: Some(comma), ..Spelling::default() }.read(text, &DataType::Double).is_ok();
    !is_code && (text.parse::<f64>().is_ok_and(f64::is_finite) || reads(false) || reads(true))
}

/// An integer too long for a `BIGINT` stays text, where a `DOUBLE` would lose its last digits.
fn number_type(text: &str) -> DataType {
    match text.parse::<i64>() {
        Ok(_) => DataType::BigInt,
        Err(_) if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => DataType::Varchar,
        Err(_) => DataType::Double,
    }
}
