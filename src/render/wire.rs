//! Lists that cross between the processes of a cluster in parts, so that neither end holds all of one.

use std::cell::OnceCell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error, SeqAccess, Visitor};
use serde::ser::SerializeTuple;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::spill::{Account, Memory};

/// A tuple's length is not sent, so the parts need not be counted first. A `None` follows the last.
const ANY_LENGTH: usize = usize::MAX;

thread_local! {
    /// Serde has no way to hand this down to the fields of a message.
    static RECEIVER: OnceCell<Account> = const { OnceCell::new() };
}

/// Lets the calling thread receive lists, which spill to a file of its own.
pub(super) fn prepare_to_receive(memory: &Memory) {
    RECEIVER.with(|account| _ = account.set(Account::open(memory)));
}

pub(super) fn send_parts<S: Serializer>(
    parts: impl Iterator<Item: Serialize>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut tuple = serializer.serialize_tuple(ANY_LENGTH)?;
    for part in parts.map(Some).chain([None]) {
        tuple.serialize_element(&part)?;
    }
    tuple.end()
}

pub(super) fn receive_parts<'de, D: Deserializer<'de>, P: Deserialize<'de>>(
    deserializer: D,
    take: impl FnMut(P, &Account),
) -> Result<(), D::Error> {
    deserializer.deserialize_tuple(ANY_LENGTH, Parts { take, part: PhantomData })
}

struct Parts<P, F> {
    take: F,
    part: PhantomData<P>,
}

impl<'de, P: Deserialize<'de>, F: FnMut(P, &Account)> Visitor<'de> for Parts<P, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the parts of a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut parts: A) -> Result<(), A::Error> {
        let account = RECEIVER.with(|account| account.get().cloned());
        let account = account.ok_or_else(|| A::Error::custom("this thread receives no lists"))?;
        while let Some(Some(part)) = parts.next_element()? {
            (self.take)(part, &account);
        }
        Ok(())
    }
}
