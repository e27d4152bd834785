//! A persistent B+ tree: sorted byte strings, each with its copies, which may be negative.
//!
//! A commit copies the path to each leaf that it changes. General-purpose persistent maps clone every row of such a
//! leaf, and free them one by one. Here a leaf is one block of bytes, and a commit's changes go down together.

mod edit;
mod leaf;
#[cfg(test)]
mod tests;

use std::iter::successors;
use std::sync::Arc;

pub(super) use self::leaf::Entry;
use self::leaf::Leaf;
use crate::operators::state::prefetch_all;
use crate::runtime::Diff;
use crate::value::Row;

/// Larger nodes make searches shorter, and changes dearer.
const MAX_LEAF_BYTES: usize = 1024;
const MAX_CHILDREN: usize = 8;

/// Branches and the allocator take about a byte for every so many of the leaves.
const OVERHEAD_SHARE: usize = 4;

/// A clone costs nothing, and does not see later changes.
#[derive(Clone, Default)]
pub(super) struct Tree {
    root: Node,
    leaf_bytes: usize,
}

#[derive(Clone)]
enum Node {
    Leaf(Leaf),
    Branch(Arc<[Child]>),
}

#[derive(Clone)]
struct Child {
    /// Its entries are not less than this, and those of earlier children are. A first child's start is not looked at.
    start: Row,
    node: Node,
}

impl Default for Node {
    fn default() -> Self {
        Self::Leaf(Leaf::default())
    }
}

impl Tree {
    pub(super) fn is_empty(&self) -> bool {
        matches!(&self.root, Node::Leaf(leaf) if leaf.size() == 0)
    }

    /// About the memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        self.leaf_bytes + self.leaf_bytes / OVERHEAD_SHARE
    }

    /// The entries that start with `prefix`, in order.
    pub(super) fn with_prefix(&self, prefix: Row) -> impl Iterator<Item = Entry<'_>> + Send {
        self.onwards(&prefix.clone(), prefix)
    }

    /// The entries from `least` on, for as long as they start with `prefix`.
    pub(super) fn onwards<'a>(&'a self, least: &Row, prefix: Row) -> impl Iterator<Item = Entry<'a>> + Send + use<'a> {
        let (leaf, mut next) = self.leaf_for(least);
        let mut entries = leaf.entries_from(least.bytes());
        std::iter::from_fn(move || {
            loop {
                if let Some(entry) = entries.next() {
                    let (bytes, _) = entry;
                    return if bytes.starts_with(prefix.bytes()) { Some(entry) } else { None };
                }
                // Leaves have no links, which would have to be copied, so the next one is found from the root.
                let start = next.filter(|start| start.starts_with(&prefix))?;
                let (leaf, after) = self.leaf_for(start);
                entries = leaf.entries_from(&[]);
                next = after;
            }
        })
    }

    /// The entries before `end`, or with none all, from the last to the first.
    pub(super) fn backwards(&self, end: Option<Row>) -> impl Iterator<Item = Entry<'_>> {
        let leaves =
            successors(Some(self.leaf_before(end.as_ref())), |&(_, start)| Some(self.leaf_before(Some(start?))));
        let entries = leaves.flat_map(|(leaf, _)| leaf.entries().rev());
        entries.skip_while(move |(bytes, _)| end.as_ref().is_some_and(|end| *bytes >= end.bytes()))
    }

    /// Every entry, as `convert` makes it.
    pub(super) fn into_entries(
        self,
        convert: impl Fn(Entry<'_>) -> (Row, Diff) + Send + Sync,
    ) -> impl Iterator<Item = (Row, Diff)> + Send + Sync {
        let leaf_for = move |start: &Row| {
            let (leaf, next) = self.leaf_for(start);
            (leaf.clone(), next.cloned())
        };
        successors(Some(leaf_for(&Row::EMPTY)), move |(_, next)| next.as_ref().map(&leaf_for))
            .flat_map(move |(leaf, _)| leaf.entries().map(&convert).collect::<Vec<_>>())
    }

    /// The last leaf that may have an entry before `end`, and its start unless it is the first.
    fn leaf_before<'a>(&'a self, end: Option<&Row>) -> (&'a Leaf, Option<&'a Row>) {
        let mut node = &self.root;
        let mut start = None;
        loop {
            match node {
                Node::Leaf(leaf) => return (leaf, start),
                Node::Branch(children) => {
                    let index = children[1..].partition_point(|child| end.is_none_or(|end| child.start < *end));
                    if index > 0 {
                        start = Some(&children[index].start);
                    }
                    node = &children[index].node;
                }
            }
        }
    }

    /// The leaf where `bytes` belong, and the start of the next one.
    fn leaf_for(&self, bytes: &Row) -> (&Leaf, Option<&Row>) {
        let mut node = &self.root;
        let mut next = None;
        loop {
            match node {
                Node::Leaf(leaf) => {
                    leaf.fetch();
                    return (leaf, next);
                }
                Node::Branch(children) => {
                    prefetch_all(children);
                    let index = children[1..].partition_point(|child| child.start <= *bytes);
                    next = children.get(index + 1).map(|child| &child.start).or(next);
                    node = &children[index].node;
                }
            }
        }
    }
}
