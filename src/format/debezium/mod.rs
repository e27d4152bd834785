//! Debezium's change events: `op`, with the row `before` and `after`, perhaps wrapped with Kafka Connect's schema.

mod change;
mod encoding;
mod event;

pub(super) use self::change::push_event;
pub(super) use self::encoding::column_type;
#[cfg(feature = "avro")]
pub(super) use self::encoding::decimal_text;
pub(super) use self::event::{Event, note_missing_envelope};
