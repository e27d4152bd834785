//! A bound on the memory that clients make the server hold: messages, statements, transactions and unsent results.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::failure::{Answer, Failure, state};

/// What a connection can always hold, so that greedy clients cannot starve modest ones.
const OWN_BYTES: usize = 1 << 20;
/// What all connections together can hold beyond that.
const POOL_BYTES: usize = 1 << 30;

/// The bytes that connections have borrowed.
#[derive(Clone, Default)]
pub(super) struct Pool(Arc<AtomicUsize>);

impl Pool {
    pub(super) fn borrowed(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    /// Takes bytes, if the pool has that many left.
    fn try_borrow(&self, bytes: usize) -> bool {
        let add = |borrowed: usize| Some(borrowed + bytes).filter(|total| *total <= POOL_BYTES);
        self.0.try_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
    }

    fn give_back(&self, bytes: usize) {
        self.0.fetch_sub(bytes, Ordering::Relaxed);
    }
}

/// The bytes that one connection holds.
#[derive(Clone)]
pub(super) struct Account {
    held: Rc<Cell<usize>>,
    pool: Pool,
}

/// Some of an account's bytes, given back when it is dropped.
pub(super) struct Hold {
    account: Account,
    bytes: usize,
}

impl Account {
    pub(super) fn new(pool: Pool) -> Self {
        Self { held: Rc::default(), pool }
    }

    pub(super) fn empty_hold(&self) -> Hold {
        Hold { account: self.clone(), bytes: 0 }
    }

    pub(super) fn hold(&self, bytes: usize) -> Answer<Hold> {
        let mut hold = self.empty_hold();
        hold.grow(bytes)?;
        Ok(hold)
    }
}

fn beyond_own(bytes: usize) -> usize {
    bytes.saturating_sub(OWN_BYTES)
}

impl Hold {
    pub(super) fn grow(&mut self, bytes: usize) -> Answer<()> {
        let Account { held, pool } = &self.account;
        let needed = beyond_own(held.get() + bytes) - beyond_own(held.get());
        if needed > 0 && !pool.try_borrow(needed) {
            let message = format!("clients' statements, transactions and results would pass {} MiB", POOL_BYTES >> 20);
            return Err(Failure::new(state::OUT_OF_MEMORY, message).with_hint("ask for less at once, or try again"));
        }
        held.set(held.get() + bytes);
        self.bytes += bytes;
        Ok(())
    }

    pub(super) fn release(&mut self) {
        let Account { held, pool } = &self.account;
        let before = held.get();
        let after = before - self.bytes;
        held.set(after);
        self.bytes = 0;
        if before > OWN_BYTES {
            pool.give_back(beyond_own(before) - beyond_own(after));
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_greedy_connection_leaves_others_their_own_share() {
        let pool = Pool::default();
        let greedy = Account::new(pool.clone());
        let modest = Account::new(pool.clone());
        let everything = greedy.hold(OWN_BYTES + POOL_BYTES).unwrap();
        let own = modest.hold(OWN_BYTES).unwrap();
        assert!(modest.hold(1).is_err());
        drop(everything);
        let more = modest.hold(5).unwrap();
        assert_eq!(pool.borrowed(), 5);
        drop((own, more));
        assert_eq!(pool.borrowed(), 0);
    }
}
