//! A view written to a topic, one Kafka transaction a commit.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rdkafka::Message as _;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use super::client::{ErrorContext, failure};
use super::consumer::Topic;
use super::properties::{Role, TRANSACTIONAL_ID};
use super::{Kafka, ledger};
use crate::connect::retry::{Attempt, FIRST_CONTACT, Failure, OUTAGE, retry};
use crate::connect::{Sink, SinkCommit, SinkView};
use crate::format::TopicEncoder;
use crate::{Error, ErrorKind, Result};

/// The longest wait for one stage of a transaction, before it is tried afresh.
const STAGE_TIMEOUT: Duration = Duration::from_secs(20);
/// The client's own `flush` looks only every 100 ms, which would bound the rate of commits.
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// The header that tells a table's records from those of the topic's other writers.
const WRITER_HEADER: &str = "millpond";

/// As a count of partitions or replicas, it leaves the choice to the broker.
const BROKER_DEFAULT: i32 = -1;

/// A topic to write, and how to create it if it is not there.
#[derive(Clone, Debug)]
pub(crate) struct TopicTarget {
    pub(crate) topic: String,
    pub(crate) partitions: Option<i32>,
    pub(crate) replicas: Option<i32>,
}

struct TopicSink {
    kafka: Kafka,
    target: TopicTarget,
    encoder: TopicEncoder,
    ledger: String,
    /// The ledger's newest entry.
    last: Option<ledger::Entry>,
    producer: Option<BaseProducer<ErrorContext>>,
}

struct Message {
    key: Option<Vec<u8>>,
    payload: Option<Vec<u8>>,
    time: Option<i64>,
}

impl Kafka {
    /// `encoder` takes the view's visible columns.
    pub(crate) fn sink(&self, target: TopicTarget, encoder: TopicEncoder) -> Box<dyn Sink> {
        Box::new(TopicSink { kafka: self.clone(), target, encoder, ledger: String::new(), last: None, producer: None })
    }
}

impl Sink for TopicSink {
    fn open(&mut self, view: &SinkView) -> Result<Option<u64>> {
        self.prepare(view).map_err(|error| error.at(self.kafka.place(&self.target.topic)))?;
        Ok(self.last.as_ref().filter(|entry| entry.run == view.run()).map(|entry| entry.commit))
    }

    fn write(&mut self, commit: &SinkCommit) -> Result<()> {
        self.deliver(commit).map_err(|error| error.at(self.kafka.place(&self.target.topic)))
    }
}

impl TopicSink {
    fn prepare(&mut self, view: &SinkView) -> Result<()> {
        // A compacted topic refuses records with no key.
        let compacted = !view.is_stream() && !view.require_key("a topic")?.is_empty();
        let settings: &[_] = if compacted { &[("cleanup.policy", "compact")] } else { &[] };
        self.ledger = ledger::name(&self.kafka, &self.target.topic, view.name());
        self.create(&self.target.topic, self.target.partitions, settings)?;
        self.create(&self.ledger, Some(1), ledger::SETTINGS)?;
        self.producer = Some(retry(OUTAGE, || self.connect(view))?);
        self.last = ledger::newest(&self.kafka, &self.ledger)?;
        Ok(())
    }

    /// Creates a topic, unless it exists. What is not given is the broker's default.
    fn create(&self, name: &str, partitions: Option<i32>, settings: &[(&str, &str)]) -> Result<()> {
        let topic = Topic::new(&self.kafka, name)?;
        if retry(FIRST_CONTACT, || topic.partitions())?.is_some() {
            return Ok(());
        }

        let admin: AdminClient<ErrorContext> = self.kafka.client(&Role { defaults: &[], fixed: &[] })?;
        let replication = TopicReplication::Fixed(self.target.replicas.unwrap_or(BROKER_DEFAULT));
        let new = [NewTopic {
            name,
            num_partitions: partitions.unwrap_or(BROKER_DEFAULT),
            replication,
            config: settings.to_vec(),
        }];
        let options = AdminOptions::new().request_timeout(Some(STAGE_TIMEOUT));
        retry(OUTAGE, || match pollster::block_on(admin.create_topics(&new, &options)).as_deref() {
            Ok([Err((_, code))]) if *code != Code::TopicAlreadyExists => {
                Err(failure(*code, format!("cannot create {name}: {code}")))
            }
            Ok(_) if topic.partitions()?.is_some() => Ok(()),
            Ok(_) => Err(failure(Code::UnknownTopic, format!("{name} does not appear"))),
            Err(error) => Err(admin.inner().context().explain(error)),
        })
    }

    /// A new producer. Starting one settles the previous one's last transaction, one way or the other.
    fn connect(&self, view: &SinkView) -> Attempt<BaseProducer<ErrorContext>> {
        // Both hash as the Java client does. A table's records with no key stay in one partition, and so in order.
        let partitioner = if view.is_stream() { "murmur2_random" } else { "murmur2" };
        let producer: BaseProducer<ErrorContext> = self.kafka.client(&Role {
            defaults: &[("partitioner", partitioner), ("linger.ms", "1"), ("retry.backoff.ms", "20")],
            fixed: &[(TRANSACTIONAL_ID, &self.ledger)],
        })?;
        producer.init_transactions(STAGE_TIMEOUT).map_err(|error| explain(&producer, &error))?;
        Ok(producer)
    }

    fn deliver(&mut self, commit: &SinkCommit) -> Result<()> {
        let mut messages = self.encode(commit)?;
        if commit.is_snapshot() && !commit.view().is_stream() && self.last.is_some() {
            let tombstones = self.stale_tombstones(&messages)?;
            messages.splice(..0, tombstones);
        }

        let entry = ledger::Entry { run: commit.view().run().to_owned(), commit: commit.number() };
        let delivered = retry(OUTAGE, || self.attempt(commit.view(), &messages, &entry));
        delivered.map_err(|error| match error.kind() {
            ErrorKind::Data if messages.iter().any(|message| message.key.is_none()) => {
                error.with_hint("a compacted topic takes no NULL key; use COALESCE or WHERE in the view")
            }
            _ => error,
        })?;
        self.last = Some(entry);
        Ok(())
    }

    /// A failure drops the producer. The next attempt then asks the ledger whether the transaction took effect.
    fn attempt(&mut self, view: &SinkView, messages: &[Message], entry: &ledger::Entry) -> Attempt<()> {
        let (producer, newest) = match self.producer.take() {
            Some(producer) => (producer, self.last.clone()),
            None => (self.connect(view)?, ledger::newest(&self.kafka, &self.ledger)?),
        };
        if newest == self.last {
            self.transact(&producer, messages, view.is_stream(), entry).map_err(|error| explain(&producer, &error))?;
        } else if newest.as_ref() != Some(entry) {
            return Err(taken_over().into());
        }
        self.producer = Some(producer);
        Ok(())
    }

    fn encode(&self, commit: &SinkCommit) -> Result<Vec<Message>> {
        let encode = |row: &[_], deleted, time| {
            self.encoder.encode(row, deleted).map(|(key, payload)| Message { key, payload, time })
        };
        if let Some(upserts) = commit.upserts() {
            return upserts.map(|upsert| encode(&upsert.row, upsert.deleted, None)).collect();
        }
        let times = commit.batch().column(commit.view().columns().len());
        let mut messages = Vec::with_capacity(times.len());
        for (index, (row, copies)) in commit.changes().enumerate() {
            for _ in 0..copies {
                // A record cannot bear a time before 1970.
                messages.push(encode(&row, false, times.int(index).filter(|time| *time >= 0))?);
            }
        }
        Ok(messages)
    }

    /// A tombstone for each key that earlier runs left, and that a table's `snapshot` lacks.
    fn stale_tombstones(&self, snapshot: &[Message]) -> Result<Vec<Message>> {
        let mut stale = self.live_keys()?;
        for message in snapshot {
            stale.remove(&message.key);
        }
        Ok(stale.into_iter().map(|key| Message { key, payload: None, time: None }).collect())
    }

    /// The keys that earlier runs of this sink left in the topic.
    fn live_keys(&self) -> Result<BTreeSet<Option<Vec<u8>>>> {
        let mut keys = BTreeSet::new();
        Topic::new(&self.kafka, &self.target.topic)?.scan(i64::MAX, |message| {
            let is_signature =
                |header: Header<&[u8]>| header.key == WRITER_HEADER && header.value == Some(self.signature());
            let is_ours = message.headers().is_some_and(|headers| headers.iter().any(is_signature));
            let key = message.key().map(<[u8]>::to_vec);
            if is_ours && message.payload().is_some() {
                keys.insert(key);
            } else {
                keys.remove(&key);
            }
        })?;
        Ok(keys)
    }

    /// The checksum that ends the ledger's name.
    fn signature(&self) -> &[u8] {
        self.ledger.rsplit('-').next().unwrap_or_default().as_bytes()
    }

    fn transact(
        &self,
        producer: &BaseProducer<ErrorContext>,
        messages: &[Message],
        are_events: bool,
        entry: &ledger::Entry,
    ) -> KafkaResult<()> {
        producer.context().clear();
        producer.begin_transaction()?;
        for message in messages {
            let mut record = BaseRecord::to(&self.target.topic);
            record.key = message.key.as_deref();
            record.payload = message.payload.as_deref();
            record.timestamp = message.time;
            if !are_events {
                let signature = Header { key: WRITER_HEADER, value: Some(self.signature()) };
                record.headers = Some(OwnedHeaders::new_with_capacity(1).insert(signature));
            }
            send(producer, record)?;
        }
        let entry = serde_json::json!(entry).to_string();
        send(producer, BaseRecord::to(&self.ledger).key(b"last".as_slice()).payload(entry.as_bytes()))?;

        let started = Instant::now();
        while producer.in_flight_count() > 0 && started.elapsed() < OUTAGE {
            producer.poll(POLL_INTERVAL);
        }
        producer.commit_transaction(STAGE_TIMEOUT)
    }
}

/// Waits for room in the queue. That ends, since queued records time out.
fn send(producer: &BaseProducer<ErrorContext>, mut record: BaseRecord<[u8], [u8]>) -> KafkaResult<()> {
    loop {
        match producer.send(record) {
            Ok(()) => return Ok(()),
            Err((KafkaError::MessageProduction(Code::QueueFull), unsent)) => record = unsent,
            Err((error, _)) => return Err(error),
        }
        producer.poll(POLL_INTERVAL);
    }
}

fn explain(producer: &BaseProducer<ErrorContext>, error: &KafkaError) -> Failure {
    producer.poll(POLL_INTERVAL);
    match producer.client().fatal_error() {
        Some((Code::Fenced | Code::ProducerFenced, _)) => taken_over().into(),
        _ => producer.context().explain(error),
    }
}

fn taken_over() -> Error {
    Error::new(ErrorKind::State, "another run is writing this view to the topic")
        .with_hint("stop one of them, or give each its own client property transactional.id")
}
