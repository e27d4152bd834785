//! Bounds on plans, so that no query can exhaust the stack or the memory of the planner.

use std::{panic, thread};

use super::Plan;
use crate::error::{Error, ErrorKind, Result};

const MAX_OPERATORS: usize = 100_000;
const MAX_DEPTH: usize = 1_000;

/// Plans up to this deep are safe to recurse through on any thread.
const SHALLOW: usize = 24;
const DEEP_STACK_BYTES: usize = 128 << 20;

impl Plan {
    /// The number of operators on the longest path to a leaf. It takes no stack.
    pub(crate) fn depth(&self) -> usize {
        let mut deepest = 0;
        let mut pending = vec![(self, 1)];
        while let Some((plan, depth)) = pending.pop() {
            deepest = deepest.max(depth);
            pending.extend(plan.inputs().into_iter().map(|input| (input, depth + 1)));
        }
        deepest
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        let excess = if self.descendants().nth(MAX_OPERATORS).is_some() {
            format!("has more than {MAX_OPERATORS} operators")
        } else if self.depth() > MAX_DEPTH {
            format!("is more than {MAX_DEPTH} operators deep")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Limit, format!("the query's plan {excess}")).with_hint("split it into several views"))
    }
}

/// Does `work`, which recurses through a plan of this depth, on a stack that is large enough.
pub(crate) fn with_stack_for<T: Send>(depth: usize, work: impl FnOnce() -> T + Send) -> Result<T> {
    if depth <= SHALLOW { Ok(work()) } else { with_deep_stack(work) }
}

/// Does `work` on a stack that is large enough for any plan.
pub(crate) fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("millpond-planner".into()).stack_size(DEEP_STACK_BYTES);
        let planner = builder.spawn_scoped(scope, work).map_err(|cause| Error::io("start the planner", cause))?;
        Ok(planner.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}
