//! What every librdkafka client needs: creation, and errors that give their cause.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::DeliveryResult;
use rdkafka::producer::ProducerContext;

use super::Kafka;
use super::properties::Role;
use crate::connect::retry::Failure;
use crate::{Error, ErrorKind, Result};

/// The longest wait for a reply that a working broker gives at once.
pub(super) const REPLY_TIMEOUT: Duration = Duration::from_secs(3);

/// Keeps the cause of trouble. librdkafka reports it apart from the call that fails, which only times out.
#[derive(Default)]
pub(super) struct ErrorContext(Mutex<Option<(Code, String)>>);

impl ErrorContext {
    fn note(&self, error: &KafkaError, reason: &str) {
        let code = match error.rdkafka_error_code() {
            None | Some(Code::AllBrokersDown | Code::PartitionEOF | Code::PurgeQueue | Code::PurgeInflight) => return,
            // A broker that stops in the middle of a handshake has refused nobody.
            Some(Code::Authentication | Code::SSL)
                if ["Disconnected", "transport failure", "Timed out"].iter().any(|sign| reason.contains(sign)) =>
            {
                Code::BrokerTransportFailure
            }
            Some(code) => code,
        };
        let mut cause = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // A refusal says more than the lost connection that follows it.
        if cause.as_ref().is_none_or(|(known, _)| is_transient(*known)) {
            *cause = Some((code, reason.to_owned()));
        }
    }

    /// Drops a cause that has passed.
    pub(super) fn clear(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// The failure of a call, with the cause that was noted if the call itself only ran out of time.
    pub(super) fn explain(&self, error: &KafkaError) -> Failure {
        let (code, message) = match error {
            KafkaError::Transaction(cause) => (cause.code(), cause.string()),
            _ if let Some(code) = error.rdkafka_error_code() => (code, code.to_string()),
            _ => (Code::Fail, error.to_string()),
        };
        match self.0.lock().unwrap_or_else(PoisonError::into_inner).clone() {
            Some((cause, reason)) if is_transient(code) => failure(cause, reason),
            _ => failure(code, message),
        }
    }
}

impl ClientContext for ErrorContext {
    fn error(&self, error: KafkaError, reason: &str) {
        self.note(&error, reason);
    }
}

impl ConsumerContext for ErrorContext {}

impl ProducerContext for ErrorContext {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.note(error, &error.to_string());
        }
    }
}

pub(super) fn failure(code: Code, message: impl Into<String>) -> Failure {
    let kind =
        if matches!(code, Code::InvalidRecord | Code::MessageSizeTooLarge) { ErrorKind::Data } else { ErrorKind::Io };
    Failure::new(Error::new(kind, message), is_transient(code))
}

/// The ways in which an outage shows are too many to list, so this lists what waiting cannot cure.
pub(super) fn is_transient(code: Code) -> bool {
    let refused = matches!(
        code,
        Code::Authentication
            | Code::SaslAuthenticationFailed
            | Code::SSL
            | Code::ClusterAuthorizationFailed
            | Code::TopicAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed
            | Code::PolicyViolation
    );
    let invalid = matches!(
        code,
        Code::BadCompression
            | Code::BadMessage
            | Code::InvalidArgument
            | Code::InvalidConfig
            | Code::InvalidPartitions
            | Code::InvalidRecord
            | Code::InvalidReplicationFactor
            | Code::InvalidTimestamp
            | Code::InvalidTopic
            | Code::InvalidTransactionTimeout
            | Code::MessageSizeTooLarge
            | Code::NotImplemented
            | Code::UnsupportedFeature
    );
    let fenced = matches!(code, Code::Fenced | Code::ProducerFenced);
    !(refused || invalid || fenced)
}

impl Kafka {
    pub(super) fn client<T: FromClientConfigAndContext<ErrorContext>>(&self, role: &Role) -> Result<T> {
        self.config(role).create_with_context(ErrorContext::default()).map_err(|cause| {
            // The error's own text would quote the value, which may be a password.
            let message = match cause {
                KafkaError::ClientConfig(_, reason, name, _) => {
                    format!("the Kafka property {name} is refused: {reason}")
                }
                KafkaError::ClientCreation(reason) => format!("the Kafka properties are refused: {reason}"),
                other => other.to_string(),
            };
            Error::new(ErrorKind::Usage, message).with_hint("client properties are librdkafka's, not the Java client's")
        })
    }

    /// Names a topic in messages.
    pub(super) fn place(&self, topic: &str) -> String {
        format!("topic {topic} on {}", self.brokers)
    }
}
