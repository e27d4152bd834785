//! A list in which any position can be read, filled or emptied in logarithmic time.

use std::mem::take;
use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::spill::{Account, Portable, Stored};

/// The most items in a leaf, and the most children of a branch.
const WIDTH: usize = 32;

/// Leaves are joined into ones this wide as they spill, so that little of them stays in memory. One that has come back
/// splits only at twice that.
const STORED_WIDTH: usize = 192;

/// Fewer items are not worth storing.
const LEAST_STORED: usize = 4;

/// A B-tree whose nodes know their lengths. A short list is one plain vector.
pub(crate) enum Sequence<T> {
    Leaf(Vec<T>),
    /// No child is empty.
    Branch {
        len: usize,
        children: Vec<Sequence<T>>,
    },
    /// A leaf on disk, but for its first item, which guides searches.
    Stored {
        len: usize,
        items: Box<(T, Stored<Vec<T>>)>,
    },
}

impl<T> Default for Sequence<T> {
    fn default() -> Self {
        Self::Leaf(Vec::new())
    }
}

/// The child that holds a position, or that ends at it if it is the last, and the position within that child.
fn locate<T>(children: &[Sequence<T>], mut position: usize) -> (usize, usize) {
    let mut child = 0;
    while child + 1 < children.len() && position >= children[child].len() {
        position -= children[child].len();
        child += 1;
    }
    (child, position)
}

impl<T> Sequence<T> {
    fn branch(children: Vec<Self>) -> Self {
        Self::Branch { len: children.iter().map(Self::len).sum(), children }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Leaf(items) => items.len(),
            Self::Branch { len, .. } | Self::Stored { len, .. } => *len,
        }
    }

    pub(crate) fn get(&self, position: usize) -> &T {
        match self {
            Self::Leaf(items) => &items[position],
            Self::Branch { children, .. } => {
                let (child, position) = locate(children, position);
                children[child].get(position)
            }
            Self::Stored { items, .. } => position.checked_sub(1).map_or(&items.0, |later| &items.1.get()[later]),
        }
    }

    pub(crate) fn get_mut(&mut self, position: usize) -> &mut T {
        match self {
            Self::Leaf(items) => &mut items[position],
            Self::Branch { children, .. } => {
                let (child, position) = locate(children, position);
                children[child].get_mut(position)
            }
            Self::Stored { .. } => self.load().get_mut(position),
        }
    }

    /// How many items pass a test that no item passes after one that fails.
    pub(crate) fn partition_point(&self, passes: &impl Fn(&T) -> bool) -> usize {
        match self {
            Self::Leaf(items) => items.partition_point(passes),
            Self::Branch { children, .. } => {
                let whole = children[1..].partition_point(|child| passes(child.get(0)));
                children[..whole].iter().map(Self::len).sum::<usize>() + children[whole].partition_point(passes)
            }
            Self::Stored { items, .. } if passes(&items.0) => 1 + items.1.get().partition_point(passes),
            Self::Stored { .. } => 0,
        }
    }

    pub(crate) fn insert(&mut self, position: usize, item: T) {
        if let Some(second) = self.insert_or_split(position, item) {
            *self = Self::branch(vec![take(self), second]);
        }
    }

    /// Returns the later part of a node that has become too wide.
    fn insert_or_split(&mut self, position: usize, item: T) -> Option<Self> {
        match self {
            Self::Leaf(items) if items.len() == WIDTH || items.len() == 2 * STORED_WIDTH => {
                // Appending leaves full leaves behind it.
                if position == items.len() {
                    return Some(Self::Leaf(vec![item]));
                }
                let mut second = items.split_off(items.len() / 2);
                match position.checked_sub(items.len()) {
                    Some(position) => second.insert(position, item),
                    None => items.insert(position, item),
                }
                Some(Self::Leaf(second))
            }
            Self::Leaf(items) => {
                // Doubling from one item, since most partitions are tiny and a vector would start with four.
                if items.len() == items.capacity() {
                    items.reserve_exact(items.len().clamp(1, WIDTH));
                }
                items.insert(position, item);
                None
            }
            Self::Branch { len, children } => {
                let (child, position) = locate(children, position);
                *len += 1;
                let split = children[child].insert_or_split(position, item)?;
                children.insert(child + 1, split);
                if children.len() <= WIDTH {
                    return None;
                }
                let second = Self::branch(children.split_off(children.len() / 2));
                *len -= second.len();
                Some(second)
            }
            Self::Stored { .. } => self.load().insert_or_split(position, item),
        }
    }

    /// Sparse nodes are not merged: they shrink, and go when they are empty.
    pub(crate) fn remove(&mut self, position: usize) -> T {
        match self {
            Self::Leaf(items) => {
                let item = items.remove(position);
                items.shrink_to(items.len().next_power_of_two() * 2);
                item
            }
            Self::Branch { len, children } => {
                let (child, position) = locate(children, position);
                let item = children[child].remove(position);
                *len -= 1;
                children.retain(|child| child.len() > 0);
                if children.len() == 1 {
                    *self = children.remove(0);
                }
                item
            }
            Self::Stored { .. } => self.load().remove(position),
        }
    }

    /// Visits the items at some positions, and keeps none in memory that was not there.
    pub(crate) fn scan(&self, range: Range<usize>, visit: &mut dyn FnMut(&T)) {
        match self {
            _ if range.is_empty() => {}
            Self::Leaf(items) => items[range].iter().for_each(visit),
            Self::Branch { children, .. } => {
                let mut start = 0;
                for child in children {
                    let within = |position: usize| position.saturating_sub(start).min(child.len());
                    child.scan(within(range.start)..within(range.end), visit);
                    start += child.len();
                }
            }
            Self::Stored { items, .. } => {
                let (first, rest) = &**items;
                rest.peek(|rest| [first].into_iter().chain(rest).take(range.end).skip(range.start).for_each(visit));
            }
        }
    }

    /// The same for all of them, which may be changed but must stay about as large.
    pub(crate) fn scan_mut(&mut self, visit: &mut dyn FnMut(&mut T)) {
        match self {
            Self::Leaf(items) => items.iter_mut().for_each(visit),
            Self::Branch { children, .. } => children.iter_mut().for_each(|child| child.scan_mut(visit)),
            Self::Stored { items, .. } => {
                visit(&mut items.0);
                items.1.modify(|rest| rest.iter_mut().for_each(visit));
            }
        }
    }

    /// Makes a plain leaf of a stored one.
    #[cold]
    fn load(&mut self) -> &mut Self {
        if let Self::Stored { items, .. } = take(self) {
            let (first, rest) = *items;
            let rest = rest.into_inner();
            let mut all = Vec::with_capacity(rest.len() + WIDTH / 4);
            all.push(first);
            all.extend(rest);
            *self = Self::Leaf(all);
        }
        self
    }
}

impl<T: Portable> Sequence<T> {
    /// Writes its leaves out. `counted` gives the bytes that its owner counts for an item.
    pub(crate) fn spill(&mut self, account: &Account, counted: &dyn Fn(&T) -> usize) {
        match self {
            Self::Stored { items, .. } => items.1.unload(),
            Self::Leaf(items) if items.len() < LEAST_STORED => {}
            Self::Leaf(items) => {
                let rest = items.split_off(1);
                let stored = Stored::new(&rest, rest.iter().map(counted).sum(), account);
                *self = Self::Stored { len: 1 + rest.len(), items: Box::new((items.remove(0), stored)) };
            }
            Self::Branch { children, .. } => {
                *children = Self::with_wide_leaves(take(children));
                children.iter_mut().for_each(|child| child.spill(account, counted));
                if children.len() == 1 {
                    *self = children.remove(0);
                }
            }
        }
    }

    /// Deals the items of neighbouring leaves evenly into as few as will do.
    fn with_wide_leaves(children: Vec<Self>) -> Vec<Self> {
        let mut dealt = Vec::new();
        let mut children = children.into_iter().peekable();
        while children.peek().is_some() {
            let mut items = Vec::new();
            while let Some(Self::Leaf(more)) = children.next_if(|child| matches!(child, Self::Leaf(_))) {
                items.extend(more);
            }
            let mut items = items.into_iter();
            for leaves_left in (1..=items.len().div_ceil(STORED_WIDTH)).rev() {
                let share = items.len().div_ceil(leaves_left);
                dealt.push(Self::Leaf(items.by_ref().take(share).collect()));
            }
            dealt.extend(children.next());
        }
        dealt.shrink_to_fit();
        dealt
    }
}

impl<T> FromIterator<T> for Sequence<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut sequence = Self::default();
        for (position, item) in items.into_iter().enumerate() {
            sequence.insert(position, item);
        }
        sequence
    }
}

impl<T: Serialize> Serialize for Sequence<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.len()).map(|position| self.get(position)))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Sequence<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::Leaf)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_sorted_vector_while_growing_and_shrinking() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut sequence = Sequence::default();
        let mut expected = Vec::new();
        let account = Account::cramped();
        for turn in 0..12_000_u32 {
            let filling = turn / 3_000 % 2 == 0;
            let item = if turn < 1_500 { turn } else { rng.u32(..2_000) };
            let position = expected.partition_point(|&other| other < item);
            assert_eq!(sequence.partition_point(&|&other| other < item), position);
            if filling {
                sequence.insert(position, item);
                expected.insert(position, item);
            } else {
                let position = rng.usize(..expected.len());
                assert_eq!(*sequence.get(position), expected[position]);
                assert_eq!(sequence.remove(position), expected.remove(position));
            }
            assert_eq!(sequence.len(), expected.len());
            if turn > 3_000 && turn % 500 == 0 {
                sequence.spill(&account, &|_| 0);
                let mut items = Vec::new();
                sequence.scan(expected.len() / 3..expected.len(), &mut |item| items.push(*item));
                assert_eq!(items, expected[expected.len() / 3..]);
            }
        }
    }
}
