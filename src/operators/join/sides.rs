//! The state of a join that keeps both of its sides.

use std::any::Any;

use crate::operators::state::{Bag, KeyMap};
use crate::operators::{Data, Size};

type Bags<L, R, N> = (Bag<L, N>, Bag<R, N>);

/// The rows of both sides by key, each with a note `N`.
pub(super) struct Sides<K, L, R, N> {
    pub(super) rows: KeyMap<K, Bags<L, R, N>>,
    /// What the bags hold.
    pub(super) held: Size,
}

impl<K, L, R, N> Default for Sides<K, L, R, N> {
    fn default() -> Self {
        Self { rows: KeyMap::default(), held: Size::default() }
    }
}

impl<K: Data, L: Data, R: Data, N> Sides<K, L, R, N> {
    #[inline]
    pub(super) fn forget_if_empty(&mut self, entry: usize) {
        let (lefts, rights) = &self.rows[entry];
        if lefts.is_empty() && rights.is_empty() {
            self.rows.remove(entry);
        }
    }

    pub(super) fn size(&self) -> Size {
        Size { rows: self.held.rows, bytes: self.held.bytes + self.rows.bytes() }
    }

    pub(super) fn visit_groups(&self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        for (key, (lefts, rights)) in self.rows.entries() {
            visit(key, lefts.len() + rights.len());
        }
    }
}
