//! Changing a tree. A node that grows too large splits, and small neighbours merge if they fit in one.

use std::mem::take;
use std::sync::Arc;

use super::{Child, Entry, Leaf, MAX_CHILDREN, MAX_LEAF_BYTES, Node, Tree};
use crate::operators::state::prefetch;
use crate::operators::summed;
use crate::value::Row;

/// A node is small, and merges with a neighbour if it can, once it would fit this many times into a full one.
const SMALL_SHARE: usize = 4;

/// An `Arc` keeps its two counts in front of its contents.
const ARC_COUNTS_BYTES: usize = 2 * size_of::<usize>();

impl Tree {
    /// Adds and removes copies. `changes` are sorted.
    pub(in crate::store) fn apply(&mut self, changes: &[Entry<'_>]) {
        let mut editor = Editor { buffer: Vec::new(), leaf_bytes: self.leaf_bytes };
        let mut siblings = editor.edit(&mut self.root, changes);
        self.leaf_bytes = editor.leaf_bytes;
        // A root that has split gets a new root above it.
        while !siblings.is_empty() {
            siblings.insert(0, Child { start: Row::EMPTY, node: take(&mut self.root) });
            siblings = replace(&mut self.root, branches(siblings));
        }
        // A root with one child gives way to it.
        while let Node::Branch(children) = &self.root
            && let [only] = &children[..]
        {
            self.root = only.node.clone();
        }
    }
}

struct Editor {
    /// Where each new leaf is put together.
    buffer: Vec<u8>,
    leaf_bytes: usize,
}

impl Editor {
    /// Returns the nodes that follow this one, if it has split.
    fn edit(&mut self, node: &mut Node, changes: &[Entry<'_>]) -> Vec<Child> {
        let parts = match node {
            Node::Leaf(leaf) => {
                leaf.fetch();
                self.leaf_bytes -= leaf.size();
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
        for child in children.iter() {
            child.node.fetch_count();
        }
        let children = Arc::make_mut(children);

        // Hands each child its own changes.
        let mut splits = Vec::new();
        let mut has_shrunk = false;
        let mut index = 0;
        while let Some((first, _)) = changes.first() {
            index += children[index + 1..].partition_point(|child| child.start.bytes() <= *first);
            let own_len = match children.get(index + 1) {
                Some(next) => changes.partition_point(|(bytes, _)| *bytes < next.start.bytes()),
                None => changes.len(),
            };
            let (own, rest) = changes.split_at(own_len);
            let siblings = self.edit(&mut children[index].node, own);
            splits.extend(siblings.into_iter().map(|sibling| (index, sibling)));
            has_shrunk |= children[index].node.is_small();
            changes = rest;
        }
        if splits.is_empty() && !has_shrunk {
            return None;
        }

        // Lists the children again, each followed by the siblings that have split from it.
        let mut list = Vec::new();
        let mut splits = splits.into_iter().peekable();
        for (index, child) in children.iter().enumerate() {
            self.push(&mut list, child.clone());
            while let Some((_, sibling)) = splits.next_if(|(after, _)| *after == index) {
                self.push(&mut list, sibling);
            }
        }
        Some(list)
    }

    /// Appends a child, unless it is empty or can be merged into the last.
    fn push(&mut self, list: &mut Vec<Child>, child: Child) {
        if child.node.fill() == 0 {
            return;
        }
        match list.last_mut() {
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
                // A first child's start is not kept right, and this one is no longer the first.
                let joint = Child { start: second.start, node: later[0].node.clone() };
                let mut children = first.to_vec();
                self.push(&mut children, joint);
                children.extend_from_slice(&later[1..]);
                Node::Branch(children.into())
            }
            _ => unreachable!("all leaves are at one depth"),
        }
    }

    /// As few leaves as will do, of about equal size.
    fn leaves(&mut self, mut entries: &[Entry<'_>]) -> Vec<Child> {
        let total: usize = entries.iter().map(Leaf::room_for).sum();
        self.leaf_bytes += total;
        let count = total.div_ceil(MAX_LEAF_BYTES).max(1);
        let share = total.div_ceil(count);
        let mut leaves = Vec::new();
        let mut previous = None;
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
            previous = own.last().map(|(bytes, _)| *bytes);
            entries = rest;
        }
        leaves
    }
}

impl Node {
    /// How much it holds: a leaf's bytes, or a branch's children.
    fn fill(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.size(),
            Self::Branch(children) => children.len(),
        }
    }

    /// How much it may hold.
    fn capacity(&self) -> usize {
        match self {
            Self::Leaf(_) => MAX_LEAF_BYTES,
            Self::Branch(_) => MAX_CHILDREN,
        }
    }

    fn is_small(&self) -> bool {
        self.fill() * SMALL_SHARE <= self.capacity()
    }

    fn can_merge(&self, next: &Self) -> bool {
        (self.is_small() || next.is_small()) && self.fill() + next.fill() <= self.capacity()
    }

    /// Copying a branch counts a reference to each child, and those cache misses would not overlap by themselves.
    fn fetch_count(&self) {
        let contents = match self {
            Self::Leaf(leaf) => leaf.address(),
            Self::Branch(children) => children.as_ptr().cast(),
        };
        prefetch(contents.wrapping_sub(ARC_COUNTS_BYTES));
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

/// A leaf's entries after the changes, which may repeat an entry.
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
