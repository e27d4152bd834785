//! The machines of one worker, as holders of memory: which of them spill, and how much.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::{Fuse, Machine, Meter, Size};
use crate::runtime::{Step, abort};
use crate::spill::{Account, Memory, Pressure};

/// Each machine is asked for these shares of its memory in turn, until there is room. So what is never read again goes
/// first, little by little, and everything only as the last resort.
const SHARES: [f64; 16] = [0.03, 0.03, 0.03, 0.03, 0.06, 0.12, 0.25, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 1.0];

/// It makes this part of the memory for state free, so that it need not spill again at once.
const HEADROOM_PARTS: u64 = 32;

/// Clones share it.
#[derive(Clone)]
pub(crate) struct Pool(Rc<Members>);

struct Members {
    /// Theirs are its siblings.
    account: Account,
    may_spill: bool,
    list: RefCell<Vec<Member>>,
}

pub(super) struct Member {
    pub(super) name: String,
    pub(super) holder: Weak<RefCell<dyn Holder>>,
    pub(super) account: Account,
    pub(super) meter: Meter,
    pub(super) fuse: Option<Fuse>,
}

/// All that a pool needs of a machine.
pub(super) trait Holder {
    fn size(&self) -> Size;

    fn spill(&mut self, _pressure: Pressure<'_>) {}
}

impl<M: Machine> Holder for M {
    fn size(&self) -> Size {
        Machine::size(self)
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        Machine::spill(self, pressure);
    }
}

impl Pool {
    pub(crate) fn new(memory: &Memory) -> Self {
        Self(Rc::new(Members { account: Account::open(memory), may_spill: true, list: RefCell::default() }))
    }

    /// For users' own types, which may not come back from bytes as they were.
    pub(crate) fn that_only_counts(memory: &Memory) -> Self {
        Self(Rc::new(Members { account: Account::open(memory), may_spill: false, list: RefCell::default() }))
    }

    pub(crate) fn new_account(&self) -> Account {
        self.0.account.sibling()
    }

    pub(super) fn may_spill(&self) -> bool {
        self.0.may_spill
    }

    pub(super) fn add(&self, member: Member) {
        self.0.list.borrow_mut().push(member);
    }

    /// Forgets the machines of dataflows that have been dropped.
    pub(crate) fn prune(&self) {
        self.0.list.borrow_mut().retain(|member| member.holder.strong_count() > 0);
    }

    /// Between rounds, lets machines bring back what they keep reading.
    pub(crate) fn bring_back(&self) {
        if self.0.account.memory().traffic().disk_bytes > 0 {
            let members = self.0.list.borrow();
            members.iter().filter(|member| member.account.has_spilled()).for_each(|member| member.spill(0.0));
        }
    }

    /// Ends the worker if the disk has failed, since a table that some view was reading then may be half changed.
    pub(crate) fn check_disk(&self) {
        if let Some(failure) = self.0.account.failure() {
            abort(failure.clone());
        }
    }

    /// Spills this worker's part of what the process has too much, and says whether it could. No machine may be at work.
    pub(crate) fn make_room(&self) -> bool {
        self.check_disk();
        let memory = self.0.account.memory();
        memory.watch();
        if memory.excess_with(0) == 0 {
            return true;
        }

        let members = self.0.list.borrow();
        let held = || members.iter().map(|member| member.account.resident()).sum::<usize>() as f64;
        let kept_share = 1.0 - memory.excess_with(memory.part(HEADROOM_PARTS)) as f64 / memory.held().max(1) as f64;
        let goal = held() * kept_share;
        let shares = match kept_share {
            _ if !self.0.may_spill => &[][..],
            ..0.1 => &[1.0],
            _ => &SHARES,
        };
        shares.iter().any(|&share| {
            members.iter().filter(|member| !member.account.is_pinned()).for_each(|member| member.spill(share));
            held() < goal
        })
    }

    /// The same, but if what is left is still too much, the dataflow that has the most fails at `step`.
    pub(crate) fn relieve(&self, step: Step) {
        if self.make_room() {
            return;
        }
        let members = self.0.list.borrow();
        members.iter().for_each(|member| member.account.pin());
        if let Some(largest) = members.iter().max_by_key(|member| member.account.resident())
            && largest.account.is_to_blame()
        {
            let error = self.0.account.memory().exhaustion(&largest.name, largest.account.resident());
            match &largest.fuse {
                Some(fuse) => fuse.blow(step, error),
                None => abort(error),
            }
        }
    }
}

impl Member {
    fn spill(&self, share: f64) {
        let Some(holder) = self.holder.upgrade() else { return };
        if !self.fuse.as_ref().is_some_and(Fuse::has_blown) {
            holder.borrow_mut().spill(Pressure { account: &self.account, share });
            measure(holder.borrow().size(), &self.account, &self.meter);
        }
    }
}

/// Tells the account what a machine counts, and gives the meter all that it has, in memory and on disk.
pub(crate) fn measure(size: Size, account: &Account, meter: &Meter) {
    account.hold(size.bytes);
    meter.set(Size { rows: size.rows, bytes: account.resident() + account.traffic().disk_bytes as usize });
}
