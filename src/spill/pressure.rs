//! How a container is told to give up memory.

use super::account::Account;

/// What has had to be read back is likely to be needed again, and is given up this many times more slowly.
const REPRIEVE: f64 = 8.0;

/// Less than this is spilled only when everything is.
const LEAST_WORTH_SPILLING: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Pressure<'a> {
    pub(crate) account: &'a Account,
    /// How much of what it has in memory it is to give up. At 0 it may instead read back what it often needs.
    pub(crate) share: f64,
}

impl<'a> Pressure<'a> {
    pub(crate) fn total(account: &'a Account) -> Self {
        Self { account, share: 1.0 }
    }

    pub(crate) fn is_total(self) -> bool {
        self.share >= 1.0
    }

    pub(crate) fn is_none(self) -> bool {
        self.share == 0.0
    }

    /// The share to give up of what `was_read_back`, or was not.
    pub(crate) fn share_of(self, was_read_back: bool) -> f64 {
        if was_read_back && !self.is_total() { self.share / REPRIEVE } else { self.share }
    }
}

/// For what can only be spilled whole: the shares that it has been asked for since it last was.
#[derive(Clone, Default)]
pub(crate) struct Debt(f64);

impl Debt {
    /// Whether to spill it now. That is when half is owed, so that on average it gives what it is asked for.
    pub(crate) fn falls_due(&mut self, pressure: Pressure<'_>, bytes: usize, was_read_back: bool) -> bool {
        if bytes < LEAST_WORTH_SPILLING && !pressure.is_total() {
            return false;
        }
        self.0 += pressure.share_of(was_read_back);
        let is_due = self.0 >= 0.5;
        if is_due {
            self.0 = 0.0;
        }
        is_due
    }
}
