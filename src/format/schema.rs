//! What a decoder needs to know about the source that it feeds.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::Options;
use super::debezium::{Envelope, SharedConventions};
use super::event_time::time_column;
use crate::expr::Functions;
use crate::plan::{Enforcer, Relation};
use crate::runtime::{NO_TIME, Records, TRUNCATE};
use crate::value::time::{is_infinite, midnight_of, to_millis};
use crate::value::{Batch, Column, DataType, Misfit, Notes, Spelling, Value, excerpt, find_name, match_members};
use crate::{Error, ErrorKind, Result};

/// The subject of the warning that a source seems to lack `ENVELOPE`.
pub(super) const ENVELOPE_NOTE: &str = "envelope";

/// A source's columns and options.
///
/// Decoders fill *slots*: the declared columns, and then the three [`Reserved`] ones.
#[derive(Clone)]
pub(crate) struct SourceSchema {
    pub(super) name: String,
    pub(super) kind: SourceKind,
    pub(super) slots: Vec<Slot>,
    pub(super) key: Vec<usize>,
    pub(super) time: Option<usize>,
    pub(super) version: Option<usize>,
    pub(super) conventions: SharedConventions,
    pub(super) options: Options,
    pub(crate) enforcer: Arc<Enforcer>,
    /// Whether it declares no columns but its key, and so is meant to have all that its files have.
    pub(super) takes_all_columns: bool,
    notes: Notes,
    tally: Arc<Tally>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SourceKind {
    Stream,
    Keyed,
    Multiset,
}

#[derive(Clone, Debug)]
pub(super) struct Slot {
    pub(super) name: String,
    pub(super) data_type: DataType,
    /// Whether the values are kept, or only validated.
    pub(super) built: bool,
    /// Whether a tombstone needs it.
    pub(super) vital: bool,
    /// Whether no digit of it may be lost.
    pub(super) exact: bool,
    /// Whether a constraint reads it.
    checked: bool,
    /// Whether the source had records before it had this column.
    gained: bool,
    /// What the name of the file's folder gives to the records that lack it.
    pub(super) from_folder: Option<Value>,
    pub(super) reserved: Option<Reserved>,
}

impl Slot {
    /// The type of the column that is built for it.
    pub(super) fn built_type(&self) -> &DataType {
        if self.built { &self.data_type } else { &DataType::Null }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reserved {
    Deleted,
    Diff,
    Commit,
}

impl Reserved {
    pub(super) const ALL: [Self; 3] = [Self::Deleted, Self::Diff, Self::Commit];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Deleted => "__deleted",
            Self::Diff => "__diff",
            Self::Commit => "__commit",
        }
    }

    fn slot(self) -> Slot {
        let data_type = if self == Self::Deleted { DataType::Boolean } else { DataType::BigInt };
        Slot {
            name: self.name().to_owned(),
            data_type,
            built: true,
            vital: true,
            exact: false,
            checked: false,
            gained: false,
            from_folder: None,
            reserved: Some(self),
        }
    }
}

/// What the decoders of one source have met.
#[derive(Debug)]
struct Tally {
    /// Whether any record was of a kind that may leave fields out.
    sparse_records: AtomicBool,
    seen: Vec<AtomicBool>,
    skipped_tombstones: AtomicU64,
}

impl SourceSchema {
    pub(crate) fn new(relation: &Relation, mut options: Options, functions: &Functions) -> Result<Self> {
        let key = relation.key.clone().unwrap_or_default();
        let kind = match relation.key {
            _ if relation.is_stream() => SourceKind::Stream,
            Some(_) => SourceKind::Keyed,
            None => SourceKind::Multiset,
        };
        let version = relation.version();
        let constraints = relation.constraints();
        let checked = constraints.checked_columns();
        let declared = relation.visible_columns().iter().enumerate().map(|(index, field)| Slot {
            name: field.name.clone(),
            data_type: field.data_type.clone(),
            built: true,
            vital: key.contains(&index) || version == Some(index),
            exact: constraints.is_exact(index),
            checked: checked.contains(&index),
            gained: false,
            from_folder: None,
            reserved: None,
        });
        let slots: Vec<Slot> = declared.chain(Reserved::ALL.map(Reserved::slot)).collect();

        let time = time_column(relation.visible_columns(), &options)?;
        let names = || slots.iter().map(|slot| slot.name.as_str());
        if let Some(name) = options.debezium_options.columns().find(|name| find_name(names(), name).is_none()) {
            let error = Error::new(ErrorKind::UnknownColumn, format!("TIME_UNIT names {name}, which is no column"));
            return Err(error.suggest(name, names()));
        }
        if kind == SourceKind::Multiset && options.debezium_options.envelope == Some(Envelope::Flattened) {
            let message = format!("{} has no key, so a flattened update cannot be told from an insert", relation.name);
            return Err(Error::new(ErrorKind::Invalid, message).with_hint("declare a PRIMARY KEY, or a STREAM"));
        }
        let seen = slots.iter().map(|_| AtomicBool::new(false)).collect();
        let tally = Arc::new(Tally { sparse_records: false.into(), seen, skipped_tombstones: 0.into() });
        let notes = Notes::default();
        options.spelling.notes = Some(notes.clone());
        let enforcer = Arc::new(constraints.enforcer(functions));
        Ok(Self {
            name: relation.name.clone(),
            kind,
            slots,
            key,
            time,
            version,
            conventions: SharedConventions::default(),
            options,
            enforcer,
            takes_all_columns: false,
            notes,
            tally,
        })
    }

    /// Builds only the columns in `kept`, with the time and whatever identifies a table's row.
    /// The others are still validated.
    pub(crate) fn reading(mut self, kept: &[usize]) -> Self {
        for (index, slot) in self.slots.iter_mut().enumerate() {
            let identifies = match self.kind {
                SourceKind::Stream => slot.reserved.is_some(),
                SourceKind::Keyed => slot.vital,
                SourceKind::Multiset => true,
            };
            slot.built = identifies || slot.checked || kept.contains(&index) || self.time == Some(index);
        }
        self
    }

    /// Marks the types as inferred, so that a value which does not fit shows the declaration to write.
    pub(crate) fn inferred(mut self) -> Self {
        self.options.spelling.inferred = true;
        self
    }

    /// Lets a file lack any column but the key's, and refuses one that has a new column.
    pub(crate) fn taking_all_columns(self) -> Self {
        Self { takes_all_columns: true, ..self }
    }

    /// The schema of a file in `name=value` folders, each given as its name and its value.
    pub(crate) fn in_folders(mut self, folders: &[(String, Option<String>)]) -> Result<Self> {
        for (name, text) in folders {
            let Some(slot) = self.slot_named(name) else { continue };
            let read = |text: &String| {
                let value = self.spelling_of(slot).read(text, &self.slots[slot].data_type);
                value.map_err(|misfit| Error::new(ErrorKind::Data, self.complaint(slot, text, &misfit)))
            };
            self.slots[slot].from_folder = Some(text.as_ref().map(read).transpose()?.unwrap_or_default());
        }
        Ok(self)
    }

    /// Refuses to drop digits in the columns that pass the test, too.
    pub(crate) fn exact_where(mut self, is_exact: impl Fn(usize) -> bool) -> Self {
        for column in 0..self.declared().len() {
            self.slots[column].exact |= is_exact(column);
        }
        self
    }

    /// Lets files lack these columns.
    pub(crate) fn having_gained(mut self, columns: &[usize]) -> Self {
        for &column in columns {
            self.slots[column].gained = true;
        }
        self
    }

    pub(crate) fn is_exact(&self, column: usize) -> bool {
        self.slots[column].exact
    }

    #[cfg(feature = "postgres")]
    pub(crate) fn is_built(&self, column: usize) -> bool {
        self.slots[column].built
    }

    #[cfg(feature = "postgres")]
    pub(crate) fn takes_all_columns(&self) -> bool {
        self.takes_all_columns
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn has_envelope(&self) -> bool {
        self.options.debezium
    }

    /// Whether a column holds event times.
    pub(crate) fn has_event_time(&self) -> bool {
        self.time.is_some()
    }

    /// A row's event time: from the column that `TIMESTAMP` names, else `given`, else from a default column.
    pub(crate) fn time_of(&self, values: &[Value], given: Option<i64>) -> Result<Option<i64>> {
        let Some(slot) = self.time else { return Ok(given) };
        let time = self.read_time(slot, values[slot].as_i64(), values[slot].as_str());
        match self.options.timestamp {
            Some(_) => time.map(Some).map_err(|message| Error::new(ErrorKind::Data, message)),
            None => Ok(given.or(time.ok())),
        }
    }

    pub(super) fn time_is_millis(&self, slot: usize) -> bool {
        self.slots[slot].data_type.is_integer() && self.spelling().timestamp_format.is_none()
    }

    /// The event time in a slot that holds `count` or `text`.
    pub(super) fn read_time(&self, slot: usize, count: Option<i64>, text: Option<&str>) -> Result<i64, String> {
        let Slot { name, data_type, .. } = &self.slots[slot];
        let read = |text: &str| {
            let complain =
                |misfit: Misfit| format!("column {name}: cannot read {} as an event time{misfit}", excerpt(text));
            self.spelling().read_timestamp(text.trim(), &DataType::TimestampTz).map_err(complain)
        };
        let timestamp = match (count, text) {
            (Some(millis), _) if self.time_is_millis(slot) => return Ok(millis),
            (Some(micros), _) if data_type.is_timestamp() => micros,
            (Some(days), _) if *data_type == DataType::Date => midnight_of(days),
            (Some(count), _) => read(itoa::Buffer::new().format(count))?,
            (None, Some(text)) => read(text)?,
            (None, None) => return Err(format!("column {name} is NULL, but TIMESTAMP names it as the event time")),
        };
        if is_infinite(timestamp) {
            return Err(format!("column {name} is infinite, but TIMESTAMP names it as the event time"));
        }
        Ok(to_millis(timestamp))
    }

    /// Whether a record of a keyed table has none of the key's columns, and they have no default either.
    pub(super) fn lacks_key(&self, has: impl Fn(usize) -> bool) -> bool {
        let is_missing = |&slot: &usize| !has(slot) && !self.has_default(slot);
        self.kind == SourceKind::Keyed && !self.key.is_empty() && self.key.iter().all(is_missing)
    }

    /// Whether a file may have no column for a slot.
    pub(super) fn is_optional(&self, slot: usize) -> bool {
        let is_of_other_files = self.takes_all_columns && !self.key.contains(&slot);
        self.slots[slot].reserved.is_some() || self.slots[slot].gained || self.has_default(slot) || is_of_other_files
    }

    /// Whether a record that does not name a slot gets something else than NULL.
    pub(super) fn has_default(&self, slot: usize) -> bool {
        self.slots[slot].from_folder.is_some() || self.enforcer.has_default(slot)
    }

    pub(super) fn default_value(&self, slot: usize) -> Value {
        self.slots[slot].from_folder.clone().unwrap_or_else(|| self.enforcer.default_value(slot))
    }

    /// The column of a slot that some records do not name.
    pub(super) fn absent_column(&self, slot: usize, rows: usize) -> Column {
        let Slot { data_type, built, reserved, from_folder, .. } = &self.slots[slot];
        if !built || reserved.is_some() {
            return Column::unread(rows);
        }
        if let Some(value) = from_folder {
            return Column::repeat(data_type, value, rows);
        }
        self.enforcer.defaults(slot, rows).unwrap_or_else(|| Column::repeat(data_type, &Value::Null, rows))
    }

    /// What Debezium's events have shown of how they are written, for a state directory to keep.
    pub(crate) fn conventions_mark(&self) -> String {
        self.conventions.to_text()
    }

    pub(crate) fn restore_conventions(&self, mark: &str) {
        self.conventions.restore(mark);
    }

    /// The record that deletes every row.
    pub(crate) fn truncation(&self) -> Records {
        let null = |slot: &Slot| Column::repeat(slot.built_type(), &Value::Null, 1);
        Records {
            batch: Batch::new(self.declared().iter().map(null).collect(), 1),
            diffs: vec![TRUNCATE],
            times: if self.has_event_time() { vec![NO_TIME] } else { Vec::new() },
            lines: vec![0],
            ..Records::default()
        }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.tally.sparse_records.load(Relaxed) {
            for (index, slot) in self.declared().iter().enumerate() {
                if !self.tally.seen[index].load(Relaxed) && !self.is_optional(index) {
                    warnings.push(format!("no record had the column {}, so it is always NULL", slot.name));
                }
            }
        }
        warnings.extend(self.notes.warnings());
        warnings.iter().map(|warning| format!("{}: {warning}", self.name)).collect()
    }

    /// How many of a topic's tombstones this stream has passed over.
    pub(crate) fn skipped_tombstones(&self) -> u64 {
        self.tally.skipped_tombstones.load(Relaxed)
    }

    pub(super) fn count_skipped_tombstone(&self) {
        self.tally.skipped_tombstones.fetch_add(1, Relaxed);
    }

    /// Records that some JSON or Avro records were read, and had these slots.
    pub(super) fn note_seen(&self, slots: impl IntoIterator<Item = usize>) {
        self.tally.sparse_records.store(true, Relaxed);
        let from_folders = (0..self.slots.len()).filter(|&slot| self.slots[slot].from_folder.is_some());
        for slot in slots.into_iter().chain(from_folders) {
            self.tally.seen[slot].store(true, Relaxed);
        }
    }

    pub(crate) fn notes(&self) -> &Notes {
        &self.notes
    }

    pub(super) fn spelling(&self) -> &Spelling {
        &self.options.spelling
    }

    pub(super) fn spelling_of(&self, slot: usize) -> Cow<'_, Spelling> {
        if self.slots[slot].exact { Cow::Owned(self.spelling().exact()) } else { Cow::Borrowed(self.spelling()) }
    }

    pub(super) fn declared(&self) -> &[Slot] {
        &self.slots[..self.slots.len() - Reserved::ALL.len()]
    }

    pub(super) fn reserved(&self, reserved: Reserved) -> usize {
        self.declared().len() + reserved as usize
    }

    /// The slot that a field of this name fills. A declared column hides a reserved one.
    pub(super) fn slot_named(&self, name: &str) -> Option<usize> {
        let slot = self.spelling().find_key(self.declared().iter().map(|slot| slot.name.as_str()), name);
        slot.or_else(|| {
            let reserved = find_name(Reserved::ALL.iter().map(|reserved| reserved.name()), name)?;
            Some(self.declared().len() + reserved)
        })
    }

    /// The member of a record that fills each slot.
    pub(super) fn match_members<Key: AsRef<str>, Member>(
        &self,
        members: impl Iterator<Item = (Key, Member)>,
    ) -> Result<Vec<Option<Member>>, String> {
        match_members(self.slots.iter().map(|slot| slot.name.as_str()), members, |key| self.slot_named(key))
    }
}
