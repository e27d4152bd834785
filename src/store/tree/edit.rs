//! Changing a tree. A node that grows too large splits, and small neighbours merge if they fit in one.

use std::mem::take;
use std::sync::Arc;

use super::{Child, Entry, Leaf, MAX_CHILDREN, MAX_LEAF_BYTES, Node, Tree, summed};
use crate::operators::state::prefetch;
use crate::value::Row;

impl Tree {
    /// Adds and removes copies. `changes` are sorted.
    pub(in crate::store) fn apply(&mut self, changes: &[Entry<'_>]) {
        let mut siblings = Editor::default().edit(&mut self.0, changes);
        while !siblings.is_empty() {
            siblings.insert(0, Child { start: Row::EMPTY, node: take(&mut self.0) });
            siblings = replace(&mut self.0, branches(siblings));
        }
        while let Node::Branch(children) = &self.0
            && let [only] = &children[..]
        {
            self.0 = only.node.clone();
        }
    }
}

#[derive(Default)]
struct Editor {
    buffer: Vec<u8>,
}

impl Editor {
    /// Returns the nodes that follow this one, if it has split.
    fn edit(&mut self, node: &mut Node, changes: &[Entry<'_>]) -> Vec<Child> {
        let parts = match node {
            Node::Leaf(leaf) => {
                leaf.fetch();
                self.leaves(&merged(leaf, changes))
            }
            Node::Branch(children) => match self.edit_children(children, changes) {
                Some(children) => branches(children),
                None => return Vec::new(),
            },
        };
        replace(node, parts)
    }

    /// Returns a new list of children, if any have split or shrunk.
    fn edit_children(&mut self, children: &mut Arc<[Child]>, mut changes: &[Entry<'_>]) -> Option<Vec<Child>> {
        children.iter().for_each(|child| child.node.fetch_count());
        let children = Arc::make_mut(children);
        let (mut splits, mut has_shrunk, mut index) = (Vec::new(), false, 0);
        while let Some((first, _)) = changes.first() {
            index += children[index + 1..].partition_point(|child| child.start.bytes() <= *first);
            let next = children.get(index + 1).map(|next| next.start.bytes());
            let (own, rest) =
                changes.split_at(changes.partition_point(|(bytes, _)| next.is_none_or(|next| *bytes < next)));
            let siblings = self.edit(&mut children[index].node, own);
            splits.extend(siblings.into_iter().map(|sibling| (index, sibling)));
            has_shrunk |= children[index].node.is_small();
            changes = rest;
        }
        if splits.is_empty() && !has_shrunk {
            return None;
        }
        let (mut list, mut splits) = (Vec::new(), splits.into_iter().peekable());
        for (index, child) in children.iter().enumerate() {
            self.push(&mut list, child.clone());
            while let Some((_, sibling)) = splits.next_if(|(after, _)| *after == index) {
                self.push(&mut list, sibling);
            }
        }
        Some(list)
    }

    fn push(&mut self, list: &mut Vec<Child>, child: Child) {
        match list.last_mut() {
            _ if child.node.fill().0 == 0 => {}
            Some(last) if last.node.can_merge(&child.node) => last.node = self.merge(&last.node, child),
            _ => list.push(child),
        }
    }

    fn merge(&mut self, first: &Node, second: Child) -> Node {
        match (first, &second.node) {
            (Node::Leaf(first), Node::Leaf(second)) => {
                Node::Leaf(Leaf::new(&first.entries().chain(second.entries()).collect::<Vec<_>>(), &mut self.buffer))
            }
            (Node::Branch(first), Node::Branch(later)) => {
                let joint = Child { start: second.start, node: later[0].node.clone() };
                Node::Branch(first.iter().cloned().chain([joint]).chain(later[1..].iter().cloned()).collect())
            }
            _ => unreachable!("all leaves are at one depth"),
        }
    }

    /// As few leaves as will do, of about equal size.
    fn leaves(&mut self, mut entries: &[Entry<'_>]) -> Vec<Child> {
        let total: usize = entries.iter().map(Leaf::room_for).sum();
        let share = total.div_ceil(total.div_ceil(MAX_LEAF_BYTES).max(1));
        let (mut leaves, mut previous) = (Vec::new(), None);
        while let Some((first, _)) = entries.first() {
            let mut size = 0;
            let fits = |entry: &&Entry<'_>| {
                let had_room = size < share;
                size += Leaf::room_for(entry);
                had_room && size <= MAX_LEAF_BYTES
            };
            let (own, rest) = entries.split_at(entries.iter().take_while(fits).count().max(1));
            let start = previous.map_or(Row::EMPTY, |previous| separator(previous, first));
            leaves.push(Child { start, node: Node::Leaf(Leaf::new(own, &mut self.buffer)) });
            (entries, previous) = (rest, own.last().map(|last| last.0));
        }
        leaves
    }
}

impl Node {
    /// How much it holds, and how much it may.
    fn fill(&self) -> (usize, usize) {
        match self {
            Self::Leaf(leaf) => (leaf.size(), MAX_LEAF_BYTES),
            Self::Branch(children) => (children.len(), MAX_CHILDREN),
        }
    }

    fn is_small(&self) -> bool {
        let (held, most) = self.fill();
        held * 4 < most
    }

    fn can_merge(&self, next: &Self) -> bool {
        let (held, most) = self.fill();
        (self.is_small() || next.is_small()) && held + next.fill().0 <= most
    }

    /// Copying a branch counts a reference to each child, and those cache misses would not overlap by themselves.
    fn fetch_count(&self) {
        let contents = match self {
            Self::Leaf(leaf) => leaf.address(),
            Self::Branch(children) => children.as_ptr().cast(),
        };
        prefetch(contents.wrapping_sub(2 * size_of::<usize>()));
    }
}

/// Puts the first of `parts` in a node's place, and returns the others.
fn replace(node: &mut Node, mut parts: Vec<Child>) -> Vec<Child> {
    *node = if parts.is_empty() { Node::default() } else { parts.remove(0).node };
    parts
}

/// As few branches as will do, of about equal size.
fn branches(children: Vec<Child>) -> Vec<Child> {
    let count = children.len().div_ceil(MAX_CHILDREN);
    let mut children = children.into_iter();
    let branch = |remaining: usize| {
        let share = children.len().div_ceil(remaining);
        let own: Arc<[Child]> = children.by_ref().take(share).collect();
        Child { start: own[0].start.clone(), node: Node::Branch(own) }
    };
    (1..=count).rev().map(branch).collect()
}

fn merged<'a>(leaf: &'a Leaf, changes: &[Entry<'a>]) -> Vec<Entry<'a>> {
    let mut entries = Vec::with_capacity(leaf.len() + changes.len());
    let sum = |equal: &[Entry<'a>]| (equal[0].0, equal.iter().map(|(_, diff)| diff).sum());
    entries.extend(summed(leaf.entries(), changes.chunk_by(|a, b| a.0 == b.0).map(sum)));
    entries
}

/// The shortest bytes that are above `low` and not above `high`. Short ones need no allocation.
fn separator(low: &[u8], high: &[u8]) -> Row {
    let common = low.iter().zip(high).take_while(|(low, high)| low == high).count();
    Row::from_bytes(&high[..=common])
}
