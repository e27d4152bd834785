//! A topic's committed records as bytes, a partition at a time.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::Kafka;
use super::client::{ErrorContext, REPLY_TIMEOUT, failure, is_transient};
use super::properties::Role;
use crate::connect::retry::{Attempt, Failure, OUTAGE, retry};
use crate::{Error, ErrorKind, Result};

/// How often a topic is asked whether it is still there, and has new partitions.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

const MAX_NAME_BYTES: usize = 249;

const CONSUMER: Role = Role {
    // The library wants a group even though none is joined. Each partition has a queue, so each is kept short.
    defaults: &[
        ("group.id", "millpond"),
        ("queued.max.messages.kbytes", "2048"),
        ("fetch.queue.backoff.ms", "10"),
        ("fetch.wait.max.ms", "50"),
    ],
    fixed: &[
        ("isolation.level", "read_committed"),
        ("auto.offset.reset", "error"),
        ("enable.auto.commit", "false"),
        ("enable.partition.eof", "true"),
    ],
};

/// One consumer, which the cursors of a topic share.
pub(super) struct Topic {
    pub(super) name: String,
    pub(super) place: String,
    consumer: Arc<BaseConsumer<ErrorContext>>,
    health: Mutex<Health>,
}

struct Health {
    /// When the brokers were last asked about the topic.
    checked: Instant,
    /// When they last answered.
    answered: Instant,
    partitions: i32,
}

impl Topic {
    pub(super) fn new(kafka: &Kafka, name: &str) -> Result<Arc<Self>> {
        Self::with_role(kafka, name, &CONSUMER)
    }

    /// A topic whose offsets go on past open transactions. It is not for reading.
    pub(super) fn uncommitted(kafka: &Kafka, name: &str) -> Result<Arc<Self>> {
        Self::with_role(kafka, name, &Role { fixed: &[("isolation.level", "read_uncommitted")], ..CONSUMER })
    }

    fn with_role(kafka: &Kafka, name: &str, role: &Role) -> Result<Arc<Self>> {
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.chars().all(is_legal) {
            return Err(Error::new(ErrorKind::Invalid, format!("{name:?} is not a legal name for a topic"))
                .with_hint(format!("use at most {MAX_NAME_BYTES} letters, digits, dots, hyphens and underscores")));
        }
        let now = Instant::now();
        let health = Mutex::new(Health { checked: now, answered: now, partitions: 0 });
        let consumer = Arc::new(kafka.client(role)?);
        Ok(Arc::new(Self { name: name.to_owned(), place: kafka.place(name), consumer, health }))
    }

    /// How many partitions there are, once all have a leader. `None` if there is no such topic.
    pub(super) fn partitions(&self) -> Attempt<Option<i32>> {
        let metadata =
            self.consumer.fetch_metadata(Some(&self.name), REPLY_TIMEOUT).map_err(|error| self.explain(&error))?;
        let Some(topic) = metadata.topics().first() else { return Ok(None) };
        let is_leaderless = topic.partitions().iter().any(|partition| partition.leader() < 0);
        let code = match topic.error().map(Code::from) {
            Some(Code::UnknownTopicOrPartition) => return Ok(None),
            Some(code) => code,
            None if is_leaderless => Code::LeaderNotAvailable,
            None => return Ok(Some(topic.partitions().len() as i32)),
        };
        Err(failure(code, code.to_string()))
    }

    /// The offsets that a partition holds, up to its first open transaction.
    pub(super) fn offsets(&self, partition: i32) -> Attempt<Range<i64>> {
        let ends = self.consumer.fetch_watermarks(&self.name, partition, REPLY_TIMEOUT);
        let (low, high) = ends.map_err(|error| self.explain(&error))?;
        Ok(low..high)
    }

    pub(super) fn cursor(self: &Arc<Self>, partition: i32, position: i64) -> Result<Cursor> {
        let failed = |reason: String| Error::new(ErrorKind::Io, format!("cannot read partition {partition}: {reason}"));
        // Splitting comes first, so that no record can reach the shared queue.
        let queue = self.consumer.split_partition_queue(&self.name, partition);
        let queue = queue.ok_or_else(|| failed("it has no queue".to_owned()))?;
        let mut assignment = TopicPartitionList::new();
        assignment
            .add_partition_offset(&self.name, partition, Offset::Offset(position))
            .and_then(|()| self.consumer.incremental_assign(&assignment))
            .map_err(|cause| failed(cause.to_string()).with_source(cause))?;
        Ok(Cursor { topic: Arc::clone(self), queue, partition, position, assignment })
    }

    /// Shows `visit` every record that is committed now, from each partition's last `limit` offsets.
    pub(super) fn scan(self: &Arc<Self>, limit: i64, mut visit: impl FnMut(&BorrowedMessage)) -> Result<()> {
        let partitions = retry(OUTAGE, || self.partitions())?.unwrap_or(0);
        for partition in 0..partitions {
            let offsets = retry(OUTAGE, || self.offsets(partition))?;
            self.scan_partition(partition, offsets.start.max(offsets.end - limit)..offsets.end, &mut visit)?;
        }
        Ok(())
    }

    pub(super) fn scan_partition(
        self: &Arc<Self>,
        partition: i32,
        offsets: Range<i64>,
        mut visit: impl FnMut(&BorrowedMessage),
    ) -> Result<()> {
        let mut cursor = self.cursor(partition, offsets.start)?;
        while cursor.position < offsets.end {
            let visit = |message: &BorrowedMessage| {
                visit(message);
                Ok(())
            };
            match cursor.advance(CHECK_INTERVAL, offsets.end, visit)? {
                Advance::Record => {}
                Advance::Nothing => self.check()?,
                Advance::End => break,
            }
        }
        Ok(())
    }

    /// How many offsets all its partitions have used, or `None` if there is no such topic.
    pub(super) fn offsets_used(&self) -> Attempt<Option<i64>> {
        let Some(partitions) = self.partitions()? else { return Ok(None) };
        (0..partitions).map(|partition| Ok(self.offsets(partition)?.end)).sum::<Attempt<i64>>().map(Some)
    }

    /// Fails once the topic has been out of reach for too long. librdkafka itself would wait for ever.
    pub(super) fn check(&self) -> Result<()> {
        // If the lock is held, another partition's reader is asking already.
        let Ok(mut health) = self.health.try_lock() else { return Ok(()) };
        if health.checked.elapsed() < CHECK_INTERVAL {
            return Ok(());
        }
        // Time in which nobody asked is no part of an outage.
        if health.answered == health.checked {
            health.answered = Instant::now();
        }
        let gone = || failure(Code::UnknownTopic, "the topic no longer exists");
        let answer = self.partitions().and_then(|partitions| partitions.ok_or_else(gone));
        health.checked = Instant::now();
        match answer {
            Ok(partitions) => {
                health.answered = health.checked;
                health.partitions = partitions;
                self.serve_events();
                self.consumer.context().clear();
                Ok(())
            }
            Err(failure) => failure.tolerate(health.answered.elapsed(), OUTAGE),
        }
    }

    /// How many partitions the last [`Self::check`] saw.
    pub(super) fn known_partitions(&self) -> i32 {
        self.health.try_lock().map_or(0, |health| health.partitions)
    }

    fn position(&self, partition: i32) -> Option<i64> {
        self.consumer.position().ok()?.find_partition(&self.name, partition)?.offset().to_raw()
    }

    fn explain(&self, error: &KafkaError) -> Failure {
        self.serve_events();
        self.consumer.context().explain(error)
    }

    /// The shared queue holds only errors, which reach the [`ErrorContext`] as they are polled.
    fn serve_events(&self) {
        while self.consumer.poll(Duration::from_millis(1)).is_some() {}
    }
}

/// A place in one partition.
pub(super) struct Cursor {
    pub(super) topic: Arc<Topic>,
    pub(super) partition: i32,
    /// The next offset wanted.
    pub(super) position: i64,
    queue: PartitionQueue<ErrorContext>,
    assignment: TopicPartitionList,
}

pub(super) enum Advance {
    Record,
    /// The wait ran out.
    Nothing,
    /// No more is committed for now, or the next record is not before the bound.
    End,
}

impl Cursor {
    /// Gives `visit` the next record. One at `bound` or beyond is lost, so the cursor must not be used after that.
    pub(super) fn advance(
        &mut self,
        wait: Duration,
        bound: i64,
        visit: impl FnOnce(&BorrowedMessage) -> Result<()>,
    ) -> Result<Advance> {
        match self.queue.poll(wait) {
            None => Ok(Advance::Nothing),
            Some(Ok(message)) if message.offset() >= bound => {
                self.position = bound;
                Ok(Advance::End)
            }
            Some(Ok(message)) => {
                visit(&message)?;
                self.position = message.offset() + 1;
                Ok(Advance::Record)
            }
            Some(Err(KafkaError::PartitionEOF(_))) => {
                // Passing the markers that end transactions keeps their later removal from looking like a loss.
                let past_markers = self.topic.position(self.partition).unwrap_or(0);
                self.position = self.position.max(past_markers).min(bound);
                Ok(Advance::End)
            }
            Some(Err(KafkaError::MessageConsumption(Code::AutoOffsetReset | Code::LogTruncation))) => {
                let message = format!("partition {} no longer holds offset {}", self.partition, self.position);
                Err(Error::new(ErrorKind::State, message)
                    .with_hint("retention removed records before they were read, or the topic was made anew"))
            }
            Some(Err(KafkaError::MessageConsumption(code))) if is_transient(code) => Ok(Advance::Nothing),
            Some(Err(error)) => Err(Error::caused(ErrorKind::Io, format_args!("partition {}", self.partition), error)),
        }
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        // It only stops needless fetches, so a failure does no harm.
        let _ = self.topic.consumer.incremental_unassign(&self.assignment);
    }
}
