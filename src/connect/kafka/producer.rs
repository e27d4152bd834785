//! Sending records in a transaction, for as long as the broker keeps taking them.

use std::time::{Duration, Instant};

use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _};

use super::Kafka;
use super::client::ErrorContext;
use super::properties::{Role, TRANSACTIONAL_ID};
use crate::connect::retry::{Attempt, Failure, OUTAGE};
use crate::setting::COMMIT_EVERY;
use crate::{Error, ErrorKind};

/// The longest wait for one stage of a transaction, before it is tried afresh.
const STAGE_TIMEOUT: Duration = Duration::from_secs(20);

/// The client's own `flush` looks only every 100 ms, which would bound the rate of commits.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// How long a transaction may take. The first is the most that a broker allows by default, and the last the client's own.
const TRANSACTION_TIMEOUTS: [&str; 3] = ["900000", "300000", "60000"];

type SendRecord<'a> = &'a dyn Fn(BaseRecord<'_, [u8], [u8]>) -> KafkaResult<()>;

pub(super) struct Producer(BaseProducer<ErrorContext>);

impl Producer {
    /// Starting one settles the last transaction with this id, one way or the other.
    pub(super) fn start(kafka: &Kafka, id: &str, partitioner: &str) -> Attempt<Self> {
        let mut timeouts = TRANSACTION_TIMEOUTS.into_iter().peekable();
        loop {
            let defaults = [
                ("partitioner", partitioner),
                ("linger.ms", "1"),
                ("retry.backoff.ms", "20"),
                ("transaction.timeout.ms", timeouts.next().unwrap_or_default()),
            ];
            let producer = Self(kafka.client(&Role { defaults: &defaults, fixed: &[(TRANSACTIONAL_ID, id)] })?);
            match producer.0.init_transactions(STAGE_TIMEOUT) {
                Ok(()) => return Ok(producer),
                Err(KafkaError::Transaction(cause))
                    if cause.code() == Code::InvalidTransactionTimeout && timeouts.peek().is_some() => {}
                Err(error) => return Err(producer.explain(&error)),
            }
        }
    }

    /// `write` is given a function that sends a record.
    pub(super) fn transact(&self, write: impl FnOnce(SendRecord<'_>) -> KafkaResult<()>) -> Attempt<()> {
        self.0.context().clear();
        self.send_all(write).and_then(|()| self.commit()).map_err(|error| self.explain(&error))
    }

    fn send_all(&self, write: impl FnOnce(SendRecord<'_>) -> KafkaResult<()>) -> KafkaResult<()> {
        self.0.begin_transaction()?;
        write(&|record| self.send(record))?;
        while self.0.in_flight_count() > 0 {
            self.await_delivery()?;
        }
        Ok(())
    }

    fn send(&self, mut record: BaseRecord<'_, [u8], [u8]>) -> KafkaResult<()> {
        while let Err((error, unsent)) = self.0.send(record) {
            if !matches!(error, KafkaError::MessageProduction(Code::QueueFull)) {
                return Err(error);
            }
            self.await_delivery()?;
            record = unsent;
        }
        Ok(())
    }

    /// Waits until the queue is shorter. A slow broker is no outage, but one that takes nothing for that long is.
    fn await_delivery(&self) -> KafkaResult<()> {
        let started = Instant::now();
        let queued = self.0.in_flight_count().max(1);
        while self.0.in_flight_count() >= queued {
            if started.elapsed() >= OUTAGE {
                return Err(KafkaError::MessageProduction(Code::MessageTimedOut));
            }
            self.0.poll(POLL_INTERVAL);
        }
        Ok(())
    }

    /// A broker that throttles this client may hold its reply back.
    fn commit(&self) -> KafkaResult<()> {
        let started = Instant::now();
        loop {
            match self.0.commit_transaction(STAGE_TIMEOUT) {
                Err(KafkaError::Transaction(cause)) if cause.is_retriable() && started.elapsed() < OUTAGE => {
                    self.0.poll(POLL_INTERVAL);
                }
                outcome => return outcome,
            }
        }
    }

    fn explain(&self, error: &KafkaError) -> Failure {
        self.0.poll(POLL_INTERVAL);
        match self.0.client().fatal_error() {
            Some((Code::Fenced | Code::ProducerFenced, _)) => taken_over().into(),
            _ => self.0.context().explain(error),
        }
    }
}

pub(super) fn taken_over() -> Error {
    Error::new(ErrorKind::State, "another run is writing this view to the topic").with_hint(format!(
        "stop one of them, or give each its own client property transactional.id; \
         a commit that outlasts transaction.timeout.ms looks the same, and {COMMIT_EVERY} makes it smaller",
    ))
}
