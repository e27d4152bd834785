//! Topic records to rows.

use std::borrow::Cow;

use super::columns::{PartColumns, RecordColumns};
use super::part::Part;
use super::wire::Wire;
use crate::Result;
use crate::format::debezium;
use crate::format::options::TopicFormat;
use crate::format::rows::RowBuilder;
use crate::format::schema::{SourceKind, SourceSchema};
use crate::runtime::{NO_TIME, Records};
use crate::value::time::widen_date;
use crate::value::{DataType, Json, Notation, Value};

#[derive(Clone, Copy)]
pub(crate) struct TopicRecord<'a> {
    pub(crate) key: Option<&'a [u8]>,
    pub(crate) payload: Option<&'a [u8]>,
    pub(crate) timestamp: Option<i64>,
    /// Its line in a dump, or its offset.
    pub(crate) line: u64,
}

/// Gathers the records of one source.
pub(crate) struct TopicDecoder {
    rows: RowBuilder,
    columns: RecordColumns,
    is_binary: bool,
    #[cfg(feature = "avro")]
    avro: Option<crate::format::avro::RegistryReader>,
}

/// A key or a payload as text, or why it cannot be.
type Content<'a> = Result<Cow<'a, str>, String>;

impl TopicDecoder {
    pub(crate) fn new(mut schema: SourceSchema, wire: Wire) -> Result<Self> {
        schema.options.spelling.notation = Notation::Topic;
        let key_slots = schema.key.clone();
        let payload_slots: Vec<usize> = (0..schema.declared().len()).filter(|slot| !key_slots.contains(slot)).collect();
        let key = Part::key(&schema.options, key_slots.len());
        let payload = Part::payload(&schema.options, payload_slots.len())?;
        let is_binary = matches!(wire, Wire::Broker(_));
        let needs_avro = is_binary
            && (payload.format == TopicFormat::Avro || (key.format == TopicFormat::Avro && !key_slots.is_empty()));
        #[cfg(not(feature = "avro"))]
        if needs_avro {
            return Err(crate::format::missing_feature("avro"));
        }
        Ok(Self {
            rows: RowBuilder::new(schema),
            columns: RecordColumns {
                key: PartColumns { part: key, slots: key_slots },
                payload: PartColumns { part: payload, slots: payload_slots },
            },
            is_binary,
            #[cfg(feature = "avro")]
            avro: if needs_avro { Some(crate::format::avro::RegistryReader::new(wire.registry()?)) } else { None },
        })
    }

    /// Adds a record, or rejects it. It fails only if the schema registry does.
    pub(crate) fn push(&mut self, record: TopicRecord<'_>) -> Result<()> {
        let key = match record.key {
            Some(bytes) if self.columns.reads_key() => self.content(bytes, |columns| &columns.key)?.map(Some),
            _ => Ok(None),
        };
        let payload = match record.payload {
            Some(bytes) => self.content(bytes, |columns| &columns.payload)?.map(Some),
            None => Ok(None),
        };
        match (key, payload) {
            (Ok(key), Ok(payload)) => self.push_text(key.as_deref(), payload.as_deref(), record.timestamp, record.line),
            (Err(why), _) => self.reject(&record, format!("cannot read the key: {why}")),
            (_, Err(why)) => self.reject(&record, format!("cannot read the payload: {why}")),
        }
        Ok(())
    }

    /// The records since the last call.
    pub(crate) fn take(&mut self) -> Records {
        self.rows.take()
    }

    pub(crate) fn skipped_tombstones(&self) -> u64 {
        self.rows.schema.skipped_tombstones()
    }

    /// Adds a record in the form that it has in a dump.
    pub(super) fn push_text(&mut self, key: Option<&str>, payload: Option<&str>, timestamp: Option<i64>, line: u64) {
        let time = Some(timestamp.unwrap_or(NO_TIME));
        let is_json = !matches!(self.columns.payload.part.format, TopicFormat::Kafka | TopicFormat::Delimited);
        let payload = payload.filter(|payload| !is_json || payload.trim_ascii() != "null");
        let shown = || format!("{} => {}", key.unwrap_or("null"), payload.unwrap_or("null"));
        match payload {
            Some(event) if self.rows.schema.options.debezium => {
                debezium::push_event(&mut self.rows, event, key.and_then(|key| Json::parse(key).ok()), line, time);
            }
            // The delete came just before.
            None if self.rows.schema.options.debezium => {}
            None if self.rows.schema.kind == SourceKind::Stream => self.rows.schema.count_skipped_tombstone(),
            _ => match self.columns.fill(&mut self.rows, key, payload) {
                Ok(()) => self.rows.end_row(line, time, shown),
                Err(message) => self.rows.reject(line, message, shown()),
            },
        }
    }

    pub(super) fn reject_line(&mut self, line: u64, message: String, text: &str) {
        self.rows.reject(line, message, text.to_owned());
    }

    fn reject(&mut self, record: &TopicRecord<'_>, message: String) {
        let shown = |bytes: Option<&[u8]>| bytes.map_or("null".to_owned(), |bytes| bytes.escape_ascii().to_string());
        self.rows.reject(record.line, message, format!("{} => {}", shown(record.key), shown(record.payload)));
    }

    /// Turns the bytes on a broker into the text of a dump. `pick` chooses the key or the payload.
    fn content<'a>(&mut self, bytes: &'a [u8], pick: fn(&RecordColumns) -> &PartColumns) -> Result<Content<'a>> {
        let PartColumns { part, slots } = pick(&self.columns);
        let schema = &self.rows.schema;
        let text = match (part.format, slots.first()) {
            _ if !self.is_binary => utf8(bytes),
            #[cfg(feature = "avro")]
            (TopicFormat::Avro, _) if let Some(avro) = &mut self.avro => avro.json(bytes, schema)?.map(Cow::Owned),
            (TopicFormat::Kafka, Some(&slot)) if !schema.options.debezium => {
                primitive(bytes, &schema.slots[slot].data_type)
            }
            // The schema registry's header is a zero and a schema's id. No JSON starts so.
            (TopicFormat::Json | TopicFormat::RegisteredJson, _) if let [0, _, _, _, _, json @ ..] = bytes => {
                utf8(json)
            }
            _ => utf8(bytes),
        };
        Ok(text)
    }
}

fn utf8(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    str::from_utf8(bytes).map(Cow::Borrowed).map_err(|_| "it is not UTF-8".to_owned())
}

/// A value as Kafka's own serializers write it.
fn primitive<'a>(bytes: &'a [u8], data_type: &DataType) -> Result<Cow<'a, str>, String> {
    let wrong_size = |_| format!("{} bytes are no {data_type} in the KAFKA format; is its format JSON?", bytes.len());
    let value = match data_type {
        DataType::Int | DataType::Time => i32::from_be_bytes(bytes.try_into().map_err(wrong_size)?).into(),
        DataType::Date => widen_date(i32::from_be_bytes(bytes.try_into().map_err(wrong_size)?)).into(),
        DataType::BigInt | DataType::Timestamp | DataType::TimestampTz => {
            i64::from_be_bytes(bytes.try_into().map_err(wrong_size)?).into()
        }
        DataType::Double => f64::from_be_bytes(bytes.try_into().map_err(wrong_size)?).into(),
        DataType::Bytes => Value::Bytes(bytes.to_vec()),
        _ => return utf8(bytes),
    };
    Ok(Cow::Owned(value.to_string()))
}
