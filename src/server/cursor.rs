//! The rows of a result that have not been sent yet.

use std::cell::RefCell;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use pgwire::messages::response::NoticeResponse;

use super::failure::{Answer, warnings_of};
use super::memory::{Account, Hold};
use crate::{DataType, Field, Rows, Subscription, Value};

/// How far a push query may fall behind, beyond what the socket's buffers hold.
const PUSH_QUEUE_BYTES: usize = 4 << 20;

pub(super) struct Cursor {
    pub(super) columns: Vec<Field>,
    ready: Box<dyn Iterator<Item = crate::Result<Vec<Value>>>>,
    /// Where more rows come from, for a push query.
    subscription: Option<Subscription>,
    /// The problems of its commits, which are still to be sent.
    pub(super) notices: Vec<NoticeResponse>,
    /// The start of the tag that ends it.
    pub(super) tag: &'static str,
    /// How many rows it has given.
    pub(super) position: u64,
    /// Or else they come from a declared cursor, and are at most so many.
    whole: Option<(Rc<RefCell<Cursor>>, u64)>,
    _hold: Option<Hold>,
}

/// The columns that follow a table's own in a push query.
pub(super) fn change_columns() -> [Field; 2] {
    ["__commit", "__diff"].map(|name| Field::new(name, DataType::BigInt))
}

impl Cursor {
    pub(super) fn listed(columns: Vec<Field>, rows: Vec<Vec<Value>>) -> Self {
        Self {
            columns,
            ready: Box::new(rows.into_iter().map(Ok)),
            subscription: None,
            notices: Vec::new(),
            tag: "SELECT",
            position: 0,
            whole: None,
            _hold: None,
        }
    }

    pub(super) fn tagged(self, tag: &'static str) -> Self {
        Self { tag, ..self }
    }

    /// At most so many of another's next rows.
    pub(super) fn part_of(whole: &Rc<RefCell<Self>>, rows: u64) -> Self {
        let empty = Self::listed(whole.borrow().columns.clone(), Vec::new());
        Self { whole: Some((whole.clone(), rows)), ..empty.tagged("FETCH") }
    }

    pub(super) fn pull(rows: Rows, account: &Account) -> Answer<Self> {
        let hold = account.hold(rows.memory_size())?;
        let empty = Self::listed(rows.columns().to_vec(), Vec::new());
        Ok(Self { ready: Box::new(rows.try_into_iter()), _hold: Some(hold), ..empty })
    }

    pub(super) fn push(mut subscription: Subscription) -> Self {
        subscription.set_capacity(PUSH_QUEUE_BYTES);
        let mut columns = subscription.columns().to_vec();
        if !subscription.is_stream() {
            columns.extend(change_columns());
        }
        Self { subscription: Some(subscription), ..Self::listed(columns, Vec::new()) }
    }

    /// The next row, or `Pending` if a push query has none within `wait`.
    pub(super) fn next(&mut self, wait: Duration) -> Answer<Poll<Option<Vec<Value>>>> {
        let next = match &self.whole {
            Some((_, rows)) if self.position == *rows => Poll::Ready(None),
            Some((whole, _)) => {
                let mut whole = whole.borrow_mut();
                let next = whole.next(wait)?;
                self.notices.append(&mut whole.notices);
                next
            }
            None => self.next_own(wait)?,
        };
        self.position += u64::from(matches!(next, Poll::Ready(Some(_))));
        Ok(next)
    }

    fn next_own(&mut self, wait: Duration) -> Answer<Poll<Option<Vec<Value>>>> {
        loop {
            if let Some(row) = self.ready.next() {
                return Ok(Poll::Ready(Some(row?)));
            }
            let Some(subscription) = &mut self.subscription else { return Ok(Poll::Ready(None)) };
            let changes = match subscription.next_timeout(wait) {
                Poll::Ready(Some(changes)) => changes?,
                Poll::Ready(None) => return Ok(Poll::Ready(None)),
                Poll::Pending => return Ok(Poll::Pending),
            };
            self.notices.extend(warnings_of(changes.problems()));
            let commit = changes.commit() as i64;
            let is_stream = changes.is_stream();
            self.ready = Box::new(changes.into_iter().map(move |(mut row, diff)| {
                if !is_stream {
                    row.extend([Value::Int(commit), Value::Int(diff)]);
                }
                Ok(row)
            }));
        }
    }
}
