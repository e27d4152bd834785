//! The parts of an event.

use crate::format::json::Framing;
use crate::format::schema::{ENVELOPE_NOTE, SourceSchema};
use crate::value::Json;

/// The name and the schema of a column.
pub(super) type ColumnSchema<'a> = (Json<'a>, Json<'a>);

pub(in crate::format) struct Event<'a> {
    pub(super) op: Option<Json<'a>>,
    pub(super) before: Option<Json<'a>>,
    pub(in crate::format) after: Option<Json<'a>>,
    /// Empty unless the event came with a schema.
    pub(in crate::format) columns: Vec<ColumnSchema<'a>>,
}

impl<'a> Event<'a> {
    /// `None` for the tombstone that follows each delete.
    pub(in crate::format) fn new(message: Json<'a>) -> Option<Self> {
        let Message { payload, fields } = Message::new(message)?;
        let [op, before, after] = payload.pick(["op", "before", "after"]);
        let row_schema = fields.into_iter().find(|(name, _)| name.text() == "after");
        let columns = row_schema.map(|(_, schema)| fields_of(schema)).unwrap_or_default();
        Some(Self { op, before, after, columns })
    }
}

/// A record's key or value, without Kafka Connect's wrapper.
pub(super) struct Message<'a> {
    pub(super) payload: Json<'a>,
    /// The payload's fields, if the wrapper had a schema.
    pub(super) fields: Vec<ColumnSchema<'a>>,
}

impl<'a> Message<'a> {
    /// `None` if the payload is null.
    pub(super) fn new(json: Json<'a>) -> Option<Self> {
        if json.is_null() {
            return None;
        }
        let is_empty = json.items().next().is_none();
        let is_wrapper = !is_empty && json.members().all(|(name, _)| name == "schema" || name == "payload");
        if !is_wrapper {
            return Some(Self { payload: json, fields: Vec::new() });
        }
        let [payload, schema] = json.pick(["payload", "schema"]);
        Some(Self { payload: payload?, fields: schema.map(fields_of).unwrap_or_default() })
    }
}

/// The fields in the schema of a struct.
fn fields_of(schema: Json<'_>) -> Vec<ColumnSchema<'_>> {
    let Some(fields) = schema.member("fields") else { return Vec::new() };
    fields.items().filter_map(|field| Some((field.member("field")?, field))).collect()
}

/// Warns if a file of plain records looks like change events.
pub(in crate::format) fn note_missing_envelope(head: &str, framing: Framing, schema: &SourceSchema) {
    let Some((_, first)) = framing.numbered(head.as_bytes(), 1).next() else { return };
    let Some(event) = Json::record(&head[first]).ok().and_then(Event::new) else { return };
    let is_event = event.op.is_some() && (event.after.is_some() || event.before.is_some());
    let reads_envelope = ["after", "payload"].iter().any(|name| schema.slot_named(name).is_some());
    if is_event && !reads_envelope {
        schema.notes().warn(ENVELOPE_NOTE, || {
            "the records look like Debezium's change events; add WITH (ENVELOPE='debezium')".to_owned()
        });
    }
}
