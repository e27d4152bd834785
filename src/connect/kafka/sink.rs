//! A view written to a topic, one Kafka transaction a commit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rdkafka::Message as _;
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::BaseRecord;

use super::admin::{FOR_EVER, Retention, TopicPlan};
use super::consumer::Topic;
use super::messages::{LiveKeys, Message, Messages};
use super::producer::{Producer, taken_over};
use super::{Kafka, ledger};
use crate::connect::retry::{Attempt, OUTAGE, retry};
use crate::connect::{Sink, SinkCommit, SinkView};
use crate::format::TopicEncoder;
use crate::spill::{Account, Memory};
use crate::wording::duration_text;
use crate::{Error, ErrorKind, Result, Value};

/// The header that tells a table's records from those of the topic's other writers.
const WRITER_HEADER: &str = "millpond";

/// Kafka's own, for a topic whose retention the broker does not tell.
const USUAL_RETENTION: Retention = Retention { millis: 7 * 24 * 60 * 60 * 1000, applies_to_event_times: true };

/// How long the topic is taken to be the same one, since it was last seen to be.
const TRUST: Duration = Duration::from_millis(250);

/// A topic to write, and how to create it if it is not there.
#[derive(Clone, Debug)]
pub(crate) struct TopicTarget {
    pub(crate) topic: String,
    pub(crate) partitions: Option<i32>,
    pub(crate) replicas: Option<i32>,
    pub(crate) retention_millis: Option<i64>,
}

struct TopicSink {
    kafka: Kafka,
    target: TopicTarget,
    encoder: TopicEncoder,
    ledger: String,
    /// The ledger's newest entry.
    last: Option<ledger::Entry>,
    producer: Option<Producer>,
    /// The topic, and when it was last seen to have used as many offsets as it must have.
    watched: Option<(Arc<Topic>, Instant)>,
    least_offsets: i64,
    /// That of a stream's topic.
    retention: Option<Retention>,
    /// For a commit that is too large for memory.
    account: Account,
}

impl Kafka {
    /// `encoder` takes the view's visible columns.
    pub(crate) fn sink(&self, target: TopicTarget, encoder: TopicEncoder, memory: &Memory) -> Box<dyn Sink> {
        Box::new(TopicSink {
            kafka: self.clone(),
            target,
            encoder,
            ledger: String::new(),
            last: None,
            producer: None,
            watched: None,
            least_offsets: 0,
            retention: None,
            account: Account::open(memory),
        })
    }
}

impl Sink for TopicSink {
    fn open(&mut self, view: &SinkView) -> Result<Option<u64>> {
        self.prepare(view).map_err(|error| error.at(self.kafka.place(&self.target.topic)))
    }

    fn write(&mut self, commit: &SinkCommit) -> Result<()> {
        self.deliver(commit).map_err(|error| error.at(self.kafka.place(&self.target.topic)))
    }
}

impl TopicSink {
    /// Gives the last commit of this run that the topic holds.
    fn prepare(&mut self, view: &SinkView) -> Result<Option<u64>> {
        self.ledger = ledger::name(&self.kafka, &self.target.topic, view.name());
        let is_new = self.create_topic(view)?;
        let replicas = self.target.replicas;
        self.kafka.create(TopicPlan {
            name: &self.ledger,
            partitions: Some(1),
            replicas,
            settings: ledger::SETTINGS.into(),
        })?;
        self.producer = Some(retry(OUTAGE, || self.connect(view))?);
        self.last = ledger::newest(&self.kafka, &self.ledger)?;

        let topic = Topic::uncommitted(&self.kafka, &self.target.topic)?;
        self.least_offsets = retry(OUTAGE, || topic.offsets_used())?.unwrap_or(0);
        self.watched = Some((topic, Instant::now()));
        let Some(entry) = self.last.as_ref().filter(|entry| entry.run == view.run() && !is_new) else {
            return Ok(None);
        };
        let is_held = match entry.offsets {
            Some(offsets) => offsets <= self.least_offsets,
            // Format 1 left a session's end out of its key, so the table is written anew, and those keys are deleted.
            None => !self.encoder.has_sessions(),
        };
        Ok(is_held.then_some(entry.commit))
    }

    /// Gives whether the topic was not there.
    fn create_topic(&mut self, view: &SinkView) -> Result<bool> {
        let TopicTarget { ref topic, partitions, replicas, retention_millis } = self.target;
        // A compacted topic refuses records with no key.
        let is_compacted = !view.is_stream() && !view.require_key("a topic")?.is_empty();
        if retention_millis.is_some() && !view.is_stream() && !self.encoder.has_windows() {
            let message = "RETENTION_MS would delete the rows of a table that has no windows";
            return Err(Error::new(ErrorKind::Invalid, message).with_hint("leave it out"));
        }
        // Events bear their own times, so the broker's default would delete a replay's at once.
        let retention = retention_millis.unwrap_or(FOR_EVER).to_string();
        let settings = match (is_compacted, retention_millis) {
            (true, None) => vec![("cleanup.policy", "compact")],
            (true, Some(_)) => vec![("cleanup.policy", "compact,delete"), ("retention.ms", &retention)],
            (false, _) => vec![("retention.ms", retention.as_str())],
        };
        let is_new = self.kafka.create(TopicPlan { name: topic, partitions, replicas, settings })?;

        if is_new {
            self.retention =
                retention_millis.map(|millis| Retention { millis, applies_to_event_times: millis != FOR_EVER });
        } else if view.is_stream() {
            self.retention = Some(self.kafka.retention(topic)?.unwrap_or(USUAL_RETENTION));
        }
        if !is_new && let Some(wanted) = retention_millis {
            self.kafka.check_retention(topic, wanted)?;
        }
        Ok(is_new)
    }

    fn connect(&self, view: &SinkView) -> Attempt<Producer> {
        // Both hash as the Java client does. A table's records with no key stay in one partition, and so in order.
        Producer::start(&self.kafka, &self.ledger, if view.is_stream() { "murmur2_random" } else { "murmur2" })
    }

    /// Refuses events that the broker would delete as soon as it had them.
    fn check_age(&self, messages: &Messages) -> Result<()> {
        let Some(Retention { millis, applies_to_event_times: true }) = self.retention else { return Ok(()) };
        let Some(oldest) = messages.oldest_time else { return Ok(()) };
        if Timestamp::now().as_millisecond().saturating_sub(oldest) <= millis {
            return Ok(());
        }
        let message = format!(
            "an event of {} is older than the topic's retention of {}, and would be deleted at once",
            Value::of_event_time(oldest),
            duration_text(millis)
        );
        Err(Error::new(ErrorKind::Invalid, message).with_hint(
            "set the topic's retention.ms to -1, or its message.timestamp.type to LogAppendTime; \
             without the right DescribeConfigs, Kafka's default is assumed",
        ))
    }

    /// A topic that has fewer offsets than it was given has been deleted, and perhaps made anew.
    fn check_same_topic(&mut self) -> Attempt<()> {
        let Some((topic, seen)) = &mut self.watched else { return Ok(()) };
        if seen.elapsed() < TRUST {
            return Ok(());
        }
        let Some(used) = topic.offsets_used()?.filter(|&used| used >= self.least_offsets) else {
            let error = Error::new(ErrorKind::State, "the topic has been deleted, with what was written to it");
            return Err(error.with_hint("run again, and a table's rows are written anew").into());
        };
        self.least_offsets = used;
        *seen = Instant::now();
        Ok(())
    }

    fn deliver(&mut self, commit: &SinkCommit) -> Result<()> {
        let mut messages = Messages::of(commit, &self.encoder, &self.account)?;
        self.check_age(&messages)?;
        if commit.is_snapshot() && !commit.view().is_stream() && self.last.is_some() {
            messages = self.after_tombstones(&messages)?;
        }

        let offsets = self.least_offsets + messages.len() as i64;
        let entry =
            ledger::Entry { run: commit.view().run().to_owned(), commit: commit.number(), offsets: Some(offsets) };
        let delivered = retry(OUTAGE, || self.attempt(commit.view(), &messages, &entry));
        delivered.map_err(|error| match error.kind() {
            ErrorKind::Data if messages.has_null_key => {
                error.with_hint("a compacted topic takes no NULL key; use COALESCE or WHERE in the view")
            }
            _ => error,
        })?;
        self.last = Some(entry);
        self.least_offsets = self.least_offsets.max(offsets);
        Ok(())
    }

    /// A failure drops the producer. The next attempt then asks the ledger whether the transaction took effect.
    fn attempt(&mut self, view: &SinkView, messages: &Messages, entry: &ledger::Entry) -> Attempt<()> {
        self.check_same_topic()?;
        let (producer, newest) = match self.producer.take() {
            Some(producer) => (producer, self.last.clone()),
            None => (self.connect(view)?, ledger::newest(&self.kafka, &self.ledger)?),
        };
        if newest == self.last {
            self.transact(&producer, messages, view.is_stream(), entry)?;
        } else if newest.as_ref() != Some(entry) {
            return Err(taken_over().into());
        }
        self.producer = Some(producer);
        Ok(())
    }

    /// A table's `snapshot`, after a tombstone for each key that earlier runs left and that it lacks.
    fn after_tombstones(&self, snapshot: &Messages) -> Result<Messages> {
        let mut stale = self.live_keys()?;
        snapshot.iter().for_each(|message| stale.note(message.key, false));
        let tombstones = stale.into_keys().map(|key| Message { key, ..Message::default() });
        let mut all = Messages::new(&self.account);
        tombstones.chain(snapshot.iter()).for_each(|message| all.push(message));
        Ok(all)
    }

    /// The keys that earlier runs of this sink left in the topic.
    fn live_keys(&self) -> Result<LiveKeys> {
        let mut keys = LiveKeys::new(&self.account);
        Topic::new(&self.kafka, &self.target.topic)?.scan(i64::MAX, |message| {
            let is_signature =
                |header: Header<&[u8]>| header.key == WRITER_HEADER && header.value == Some(self.signature());
            let is_ours = message.headers().is_some_and(|headers| headers.iter().any(is_signature));
            keys.note(message.key().map(<[u8]>::to_vec), is_ours && message.payload().is_some());
        })?;
        Ok(keys)
    }

    /// The checksum that ends the ledger's name.
    fn signature(&self) -> &[u8] {
        self.ledger.rsplit('-').next().unwrap_or_default().as_bytes()
    }

    fn transact(
        &self,
        producer: &Producer,
        messages: &Messages,
        are_events: bool,
        entry: &ledger::Entry,
    ) -> Attempt<()> {
        let entry = serde_json::json!(entry).to_string();
        producer.transact(|send| {
            for message in messages.iter() {
                let mut record = BaseRecord::to(&self.target.topic);
                record.key = message.key.as_deref();
                record.payload = message.payload.as_deref();
                record.timestamp = message.time;
                if !are_events {
                    let signature = Header { key: WRITER_HEADER, value: Some(self.signature()) };
                    record.headers = Some(OwnedHeaders::new_with_capacity(1).insert(signature));
                }
                send(record)?;
            }
            send(BaseRecord::to(&self.ledger).key(b"last".as_slice()).payload(entry.as_bytes()))
        })
    }
}
