//! The records that one commit comes to, which may be more than fit in memory.

use crate::Result;
use crate::connect::SinkCommit;
use crate::connect::sink::Part;
use crate::format::TopicEncoder;
use crate::operators::state::Sorter;
use crate::render::ChangeList;
use crate::spill::Account;
use crate::value::{DataType, Row, Value};

const PACKED_TYPES: [DataType; 3] = [DataType::Bytes, DataType::Bytes, DataType::BigInt];

#[derive(Default)]
pub(super) struct Message {
    pub(super) key: Option<Vec<u8>>,
    pub(super) payload: Option<Vec<u8>>,
    pub(super) time: Option<i64>,
}

pub(super) struct Messages {
    packed: ChangeList,
    pub(super) oldest_time: Option<i64>,
    pub(super) has_null_key: bool,
    account: Account,
}

/// The keys that a topic holds, found from what has been written to it.
pub(super) struct LiveKeys {
    /// Each key with the number of its record. A deletion has a negative diff.
    writes: Sorter<(Row, Row)>,
    count: i64,
}

impl Messages {
    pub(super) fn new(account: &Account) -> Self {
        Self { packed: ChangeList::default(), oldest_time: None, has_null_key: false, account: account.clone() }
    }

    pub(super) fn of(commit: &SinkCommit, encoder: &TopicEncoder, account: &Account) -> Result<Self> {
        let mut messages = Self::new(account);
        let mut push = |row: &[Value], deleted, time| {
            encoder.encode(row, deleted).map(|(key, payload)| messages.push(Message { key, payload, time }))
        };
        if let Some(mut upserts) = commit.upserts() {
            upserts.try_for_each(|upsert| push(&upsert.row, upsert.deleted, None))?;
            return Ok(messages);
        }
        for Part { batch, diffs } in commit.parts() {
            for (index, copies) in diffs.into_iter().enumerate() {
                let mut row = batch.row_values(index);
                // A record cannot bear a time before 1970.
                let time = row.pop().and_then(|time| time.as_i64()).filter(|time| *time >= 0);
                (0..copies).try_for_each(|_| push(&row, false, time))?;
            }
        }
        Ok(messages)
    }

    pub(super) fn len(&self) -> usize {
        self.packed.len()
    }

    pub(super) fn push(&mut self, Message { key, payload, time }: Message) {
        self.oldest_time = self.oldest_time.into_iter().chain(time).min();
        self.has_null_key |= key.is_none();
        self.packed.push((Row::from_values(&[value_of(key), value_of(payload), time.into()]), 1), &self.account);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Message> {
        self.packed.iter().map(|(row, _)| {
            let [key, payload, time] = row.values(&PACKED_TYPES).try_into().unwrap_or_default();
            Message { key: bytes_of(key), payload: bytes_of(payload), time: time.as_i64() }
        })
    }
}

impl LiveKeys {
    pub(super) fn new(account: &Account) -> Self {
        Self { writes: Sorter::new(account), count: 0 }
    }

    pub(super) fn note(&mut self, key: Option<Vec<u8>>, is_live: bool) {
        self.count += 1;
        let write = (Row::from_values([&value_of(key)]), Row::from_values([&Value::Int(self.count)]));
        self.writes.extend(std::iter::once((write, if is_live { 1 } else { -1 })));
    }

    pub(super) fn into_keys(self) -> impl Iterator<Item = Option<Vec<u8>>> {
        let mut writes = self.writes.into_entries().peekable();
        std::iter::from_fn(move || {
            loop {
                let ((key, _), diff) = writes.next()?;
                if diff > 0 && writes.peek().is_none_or(|((next, _), _)| *next != key) {
                    return key.values([&DataType::Bytes]).pop().map(bytes_of);
                }
            }
        })
    }
}

fn value_of(bytes: Option<Vec<u8>>) -> Value {
    bytes.map_or(Value::Null, Value::Bytes)
}

fn bytes_of(value: Value) -> Option<Vec<u8>> {
    if let Value::Bytes(bytes) = value { Some(bytes) } else { None }
}
