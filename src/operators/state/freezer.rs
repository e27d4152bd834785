//! How the values of a hash table leave memory, and come back.

use crate::operators::Size;
use crate::spill::{Account, Portable, decode, encode_into};

/// With more rows than this, a key's state is spilled in parts, and is never read whole.
pub(crate) const MOST_FROZEN_ROWS: usize = 256;

/// Turns values into bytes and back, and keeps count of what those in memory hold.
pub(crate) trait Freezer<V> {
    /// Writes out the parts of a value that is too large to freeze, and gives whether it is.
    fn spill_if_large(&mut self, value: &mut V, account: &Account) -> bool;

    fn freeze(&mut self, value: &V, bytes: &mut Vec<u8>);

    fn thaw(&mut self, bytes: &[u8]) -> V;

    fn discard(&mut self, value: V);

    /// Frees the room that discarded values had. These are all the others.
    fn shrink<'a>(&mut self, _values: impl Iterator<Item = &'a mut V>)
    where
        V: 'a,
    {
    }

    /// How many rows the values in memory hold.
    fn rows(&self) -> usize;
}

/// A key's state that needs nothing but itself. Its machine's count of what all such hold serves as their freezer.
pub(crate) trait Spill: Portable {
    /// All that has been counted for it. It may take a pass over it.
    fn size(&self) -> Size;

    fn is_large(&self) -> bool;

    /// Writes out most of it, to be read back in parts as they are needed. It keeps `held` current.
    fn spill(&mut self, account: &Account, held: &mut Size);
}

impl<V: Spill> Freezer<V> for Size {
    fn spill_if_large(&mut self, value: &mut V, account: &Account) -> bool {
        let is_large = value.is_large();
        if is_large {
            value.spill(account, self);
        }
        is_large
    }

    fn freeze(&mut self, value: &V, bytes: &mut Vec<u8>) {
        encode_into(value, bytes);
    }

    fn thaw(&mut self, bytes: &[u8]) -> V {
        let value: V = decode(bytes);
        *self += value.size();
        value
    }

    fn discard(&mut self, value: V) {
        *self -= value.size();
    }

    fn rows(&self) -> usize {
        self.rows
    }
}

/// The two sides of a join.
impl<L: Spill, R: Spill> Spill for (L, R) {
    fn size(&self) -> Size {
        [self.0.size(), self.1.size()].into_iter().sum()
    }

    fn is_large(&self) -> bool {
        self.0.is_large() || self.1.is_large()
    }

    fn spill(&mut self, account: &Account, held: &mut Size) {
        self.0.spill(account, held);
        self.1.spill(account, held);
    }
}

/// The freezer of small values that nothing is counted for.
pub(crate) struct Plain;

impl<V: Portable> Freezer<V> for Plain {
    fn spill_if_large(&mut self, _: &mut V, _: &Account) -> bool {
        false
    }

    fn freeze(&mut self, value: &V, bytes: &mut Vec<u8>) {
        encode_into(value, bytes);
    }

    fn thaw(&mut self, bytes: &[u8]) -> V {
        decode(bytes)
    }

    fn discard(&mut self, _: V) {}

    fn rows(&self) -> usize {
        0
    }
}
