//! The clients that are connected.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::failure::{Answer, Failure, state};
use super::interruption::Interruption;
use super::memory::Pool;
use super::security::random;
use crate::runtime::Wakeup;

/// What a client must show to cancel a connection's statement.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CancelKey {
    /// It stands where PostgreSQL gives the id of the connection's process.
    pub(super) number: i32,
    pub(super) secret: i32,
}

pub(super) struct Clients {
    limit: usize,
    last_number: AtomicI32,
    connected: Mutex<HashMap<CancelKey, Arc<Interruption>>>,
    pub(super) memory: Pool,
    pub(super) after_request: Wakeup,
}

/// Counts a client as connected until it is dropped.
pub(super) struct Registration<'a> {
    clients: &'a Clients,
    pub(super) key: CancelKey,
    pub(super) interruption: Arc<Interruption>,
}

impl Clients {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            limit,
            last_number: AtomicI32::new(0),
            connected: Mutex::default(),
            memory: Pool::default(),
            after_request: Wakeup::default(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.lock().len()
    }

    pub(super) fn admit(&self) -> Answer<Registration<'_>> {
        let number = self.last_number.fetch_add(1, Ordering::Relaxed).wrapping_add(1);
        let key = CancelKey { number, secret: i32::from_be_bytes(random()?) };
        let mut connected = self.lock();
        if connected.len() >= self.limit {
            let message = format!("the server already has its limit of {} connections", self.limit);
            return Err(Failure::fatal(state::TOO_MANY_CONNECTIONS, message));
        }
        Ok(Registration { clients: self, key, interruption: connected.entry(key).or_default().clone() })
    }

    pub(super) fn cancel(&self, key: CancelKey) {
        if let Some(interruption) = self.lock().get(&key) {
            interruption.request();
        }
    }

    pub(super) fn cancel_all(&self) {
        for interruption in self.lock().values() {
            interruption.request();
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<CancelKey, Arc<Interruption>>> {
        self.connected.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.clients.lock().remove(&self.key);
    }
}
