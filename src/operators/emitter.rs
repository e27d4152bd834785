//! A machine's output, on its way to the next operator.

use std::collections::VecDeque;

use super::{Update, weight};
use crate::runtime::{Diff, Step};
use crate::spill::{Account, Block, Portable, decode, encode};

/// Updates are passed on in containers of this many, which fit in the processor's cache.
const CONTAINER_UPDATES: usize = 8192;

/// How many containers a machine may emit before it pauses, however little input it has.
const LEAST_ALLOWANCE: usize = 16;

/// Collects a machine's output, and sends it on a container at a time.
pub(crate) struct Emitter<D> {
    open: Vec<Update<D>>,
    send: Box<dyn FnMut(Vec<Update<D>>)>,
    /// How many more containers may pile up before the operators downstream get a turn.
    allowance: usize,
    /// What has been sent past that, by a machine that could not pause.
    excess_bytes: usize,
    /// The containers that came once that was too much.
    waiting: VecDeque<Block>,
    /// `None` if they may not spill.
    account: Option<Account>,
}

impl<D: Portable> Emitter<D> {
    pub(super) fn new(account: Option<Account>, send: Box<dyn FnMut(Vec<Update<D>>)>) -> Self {
        Self { open: Vec::new(), send, allowance: 0, excess_bytes: 0, waiting: VecDeque::new(), account }
    }

    /// Begins a turn with the containers that wait. False if there are more than a turn's worth.
    ///
    /// The allowance grows with the input, because a machine hashes what is left of that after every pause.
    pub(super) fn begin_turn(&mut self, input_updates: usize) -> bool {
        self.allowance = LEAST_ALLOWANCE + 2 * input_updates / CONTAINER_UPDATES;
        self.excess_bytes = 0;
        while self.allowance > 0
            && let Some(container) = self.waiting.pop_front()
        {
            self.allowance -= 1;
            (self.send)(decode(&container.read()));
        }
        self.allowance > 0
    }

    pub(super) fn has_sent_all(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Whether the machine should pause, so that the operators downstream can take what it has emitted.
    #[inline(always)]
    pub(crate) fn is_backed_up(&self) -> bool {
        self.allowance == 0
    }

    #[inline(always)]
    pub(crate) fn emit(&mut self, data: D, step: Step, diff: Diff) {
        if self.open.len() == CONTAINER_UPDATES {
            self.flush(CONTAINER_UPDATES);
        }
        self.open.push((data, step, diff));
    }

    /// For data that stands for many rows, and is a container by itself.
    pub(crate) fn emit_alone(&mut self, data: D, step: Step) {
        self.emit(data, step, 1);
        self.flush(0);
    }

    /// Sends the open container on, if it holds anything, and opens one with this capacity.
    #[cold]
    pub(super) fn flush(&mut self, next_capacity: usize) {
        if self.open.is_empty() {
            return;
        }
        let container = std::mem::replace(&mut self.open, Vec::with_capacity(next_capacity));
        if let (0, Some(account)) = (self.allowance, &self.account) {
            self.excess_bytes += weight(&container);
            if !self.waiting.is_empty() || account.has_outgrown(self.excess_bytes) {
                return self.waiting.push_back(Block::write(account, &encode(&container)));
            }
        }
        self.allowance = self.allowance.saturating_sub(1);
        (self.send)(container);
    }
}
