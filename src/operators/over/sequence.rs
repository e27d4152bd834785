//! A list in which any position can be read, filled or emptied in logarithmic time.

/// The most items in a leaf, and the most children of a branch.
const WIDTH: usize = 32;

/// A B-tree whose nodes know their lengths. A short list is one plain vector.
pub(crate) enum Sequence<T> {
    Leaf(Vec<T>),
    /// No child is empty.
    Branch {
        len: usize,
        children: Vec<Sequence<T>>,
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
            Self::Branch { len, .. } => *len,
        }
    }

    pub(crate) fn get(&self, position: usize) -> &T {
        match self {
            Self::Leaf(items) => &items[position],
            Self::Branch { children, .. } => {
                let (child, position) = locate(children, position);
                children[child].get(position)
            }
        }
    }

    pub(super) fn get_mut(&mut self, position: usize) -> &mut T {
        match self {
            Self::Leaf(items) => &mut items[position],
            Self::Branch { children, .. } => {
                let (child, position) = locate(children, position);
                children[child].get_mut(position)
            }
        }
    }

    /// How many items pass a test that no item passes after one that fails.
    pub(super) fn partition_point(&self, passes: &impl Fn(&T) -> bool) -> usize {
        match self {
            Self::Leaf(items) => items.partition_point(passes),
            Self::Branch { children, .. } => {
                let whole = children[1..].partition_point(|child| passes(child.get(0)));
                children[..whole].iter().map(Self::len).sum::<usize>() + children[whole].partition_point(passes)
            }
        }
    }

    pub(super) fn insert(&mut self, position: usize, item: T) {
        if let Some(second) = self.insert_or_split(position, item) {
            *self = Self::branch(vec![std::mem::take(self), second]);
        }
    }

    /// Returns the later part of a node that has become too wide.
    fn insert_or_split(&mut self, position: usize, item: T) -> Option<Self> {
        match self {
            // Appending leaves full leaves behind it.
            Self::Leaf(_) if position == WIDTH => Some(Self::Leaf(vec![item])),
            Self::Leaf(items) if items.len() == WIDTH => {
                let mut second = Self::Leaf(items.split_off(WIDTH / 2));
                match position.checked_sub(WIDTH / 2) {
                    Some(position) => second.insert(position, item),
                    None => items.insert(position, item),
                }
                Some(second)
            }
            Self::Leaf(items) => {
                // Doubling from one item, since most partitions are tiny and a vector would start with four.
                if items.len() == items.capacity() {
                    items.reserve_exact(items.len().max(1));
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
                let second = Self::branch(children.split_off(WIDTH / 2));
                *len -= second.len();
                Some(second)
            }
        }
    }

    /// Sparse nodes are not merged: they shrink, and go when they are empty.
    pub(super) fn remove(&mut self, position: usize) -> T {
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
        }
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
        }
    }
}
