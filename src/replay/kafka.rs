//! Topics as inputs and outputs.

use std::sync::Arc;
use std::time::Duration;

use super::output::topic_encoder;
use crate::connect::{Marks, PartitionReader, Polled, TopicStart, TopicTarget, main_mark, marks_of};
use crate::format::{Options, SourceSchema};
use crate::plan::Relation;
use crate::runtime::Records;
use crate::sequence::{
    Consumed, Input, InputBatch, Next, Opener, Reader, input_name, keep_conventions, restore_conventions,
};
use crate::spill::Memory;
use crate::sql::{Entry, Properties};
use crate::{Error, ErrorKind, Field, Kafka, Result, Sink};

/// The mark beside a partition's offset that tells it from one of a topic that was made anew.
const LANDMARKS: &str = "landmarks";

/// The columns of an Avro topic, from the registry.
pub(super) fn infer(kafka: &Kafka, properties: &Properties) -> Result<Option<Vec<Field>>> {
    let Some(topic) = properties.text("KAFKA_TOPIC") else { return Ok(None) };
    if properties.text("VALUE_FORMAT").or(properties.text("FORMAT")) != Some("AVRO") {
        return Ok(None);
    }
    kafka.columns(topic, properties.count("VALUE_SCHEMA_ID"), &Options::parse(properties.iter())?).map(Some)
}

pub(super) fn open_inputs(kafka: &Kafka, sources: Vec<(&Entry, SourceSchema)>, opener: &Opener) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for (source, schema) in sources {
        let Some(topic) = source.properties.text("KAFKA_TOPIC") else { continue };
        let prefix = format!("{} ", input_name("topic", source));
        if source.properties.text("KEY_SCHEMA_ID").is_some() && source.relation.key.is_none() {
            let message = format!("the key of {} cannot be taken from KEY_SCHEMA_ID", source.relation.name);
            return Err(Error::new(ErrorKind::Unsupported, message).with_hint("declare the key's columns"));
        }
        let mut start =
            TopicStart { follow: opener.follow, whole: !source.relation.is_stream(), ..TopicStart::default() };
        for (partition, marks) in partition_marks(opener, &prefix) {
            restore_conventions(&schema, Some(&marks));
            let landmarks = marks.get(LANDMARKS).and_then(|mark| serde_json::from_str(mark).ok()).unwrap_or_default();
            start.resume.extend(marks.get("").and_then(|offset| Some((partition, (offset.parse().ok()?, landmarks)))));
        }

        let readers = kafka.read(topic, schema.clone(), start)?;
        if let Some(millis) = retention_millis(source)? {
            kafka.check_retention(topic, millis).map_err(|error| error.at(&source.relation.name))?;
        }
        let input =
            |reader| keep_conventions(Partition::input(reader, &prefix, &source.relation), vec![schema.clone()]);
        inputs.extend(readers.into_iter().map(input));
    }
    Ok(inputs)
}

/// Each partition's number, and the marks at which an earlier process left it.
fn partition_marks(opener: &Opener, prefix: &str) -> Vec<(i32, Marks)> {
    let Some(all) = &opener.marks else { return Vec::new() };
    all.keys().filter_map(|name| Some((name.strip_prefix(prefix)?.parse().ok()?, marks_of(all, name)))).collect()
}

fn retention_millis(entry: &Entry) -> Result<Option<i64>> {
    let Some(text) = entry.properties.text("RETENTION_MS") else { return Ok(None) };
    let message = || format!("RETENTION_MS must be a number of milliseconds, or -1, not '{text}'");
    text.parse().ok().filter(|&millis| millis >= -1).map(Some).ok_or_else(|| Error::new(ErrorKind::Invalid, message()))
}

pub(super) fn sink(kafka: &Kafka, view: &Entry, memory: &Memory) -> Result<Box<dyn Sink>> {
    if let Some(option) = ["KEY_SCHEMA_ID", "VALUE_SCHEMA_ID"].iter().find(|name| view.properties.text(name).is_some())
    {
        let message = format!("{} cannot be written with the schema that {option} names", view.relation.name);
        return Err(Error::new(ErrorKind::Unsupported, message).with_hint(
            "leave it out, and the view registers its own; VALUE_SCHEMA_FULL_NAME names that one's record",
        ));
    }
    let count = |name| view.properties.count(name).and_then(|count| i32::try_from(count).ok());
    let target = TopicTarget {
        topic: view.topic_name().to_owned(),
        partitions: count("PARTITIONS"),
        replicas: count("REPLICAS"),
        retention_millis: retention_millis(view)?,
    };
    Ok(kafka.sink(target, topic_encoder(view, kafka.wire()?)?, memory))
}

struct Partition {
    reader: PartitionReader,
    prefix: String,
    source: Arc<Relation>,
    /// Whether it has given its starting offset, which a resumed run needs even if no record comes.
    has_begun: bool,
}

impl Partition {
    fn input(reader: PartitionReader, prefix: &str, source: &Arc<Relation>) -> Input {
        let name = format!("{prefix}{}", reader.partition());
        let reader = Box::new(Self { reader, prefix: prefix.to_owned(), source: source.clone(), has_begun: false });
        Input { name, sources: vec![source.clone()], timed: true, reader }
    }

    fn batch(&self, records: Records, end: i64) -> Next {
        let records = Arc::new(records);
        let parts = vec![records.clone()];
        let landmarks = serde_json::json!(self.reader.landmarks()).to_string();
        let position = Box::new(move |consumed| {
            let offset = match consumed {
                Consumed::Some { rows, rejected, .. } => {
                    // A record's line is its offset.
                    records.last_line(rows, rejected).map_or(0, |offset| offset as i64 + 1)
                }
                Consumed::All => end,
            };
            let mut marks = main_mark(offset);
            marks.insert(LANDMARKS.to_owned(), landmarks.clone());
            marks
        });
        Next::Batch(InputBatch::new(self.reader.origin(), parts, position))
    }
}

impl Reader for Partition {
    fn next(&mut self, wait: Duration) -> Result<Next> {
        if !self.has_begun {
            self.has_begun = true;
            return Ok(self.batch(Records::default(), self.reader.start()));
        }
        Ok(match self.reader.next(wait)? {
            Polled::Records(records) => self.batch(records, self.reader.position()),
            Polled::Pending => Next::Pending,
            Polled::CaughtUp => Next::CaughtUp,
            Polled::End => Next::End,
            Polled::NewPartition(reader) => Next::Sibling(Self::input(*reader, &self.prefix, &self.source)),
        })
    }

    fn skipped_tombstones(&self) -> u64 {
        self.reader.skipped_tombstones()
    }
}
