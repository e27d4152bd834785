//! The rows of one key, each with a span, and the search for those whose spans meet another.

use std::cmp::Ordering;
use std::mem::{swap, take};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{MOST_FROZEN_ROWS, Spill};
use crate::operators::{Size, add_copies};
use crate::runtime::Diff;
use crate::spill::{Account, Portable, Stored};
use crate::value::{Row, RowWriter};

const LEN_BYTES: usize = size_of::<u32>();

/// A subtree of so many rows goes to disk as one piece.
const STORED_ROWS: std::ops::Range<usize> = 8..MOST_FROZEN_ROWS;

/// A row with a span behind its values, where nothing that reads those will look.
///
/// Two spans meet if the `low` of each is at most the `high` of the other. Nothing else compares a low with a high.
pub(crate) fn with_span(writer: &mut RowWriter, row: &Row, low: &Row, high: &Row) -> Row {
    for part in [row, low, high] {
        writer.packed(part.bytes());
    }
    for part in [low, high] {
        writer.packed(&(part.bytes().len() as u32).to_le_bytes());
    }
    writer.finish()
}

#[derive(Clone, Copy)]
struct Span<'a> {
    low: &'a [u8],
    high: &'a [u8],
}

impl<'a> Span<'a> {
    fn of(row: &'a Row) -> Self {
        let last_len = |bytes: &'a [u8]| {
            let (rest, len) = bytes.split_last_chunk::<LEN_BYTES>().expect("the row has a span");
            (rest, u32::from_le_bytes(*len) as usize)
        };
        let (rest, high_len) = last_len(row.bytes());
        let (rest, low_len) = last_len(rest);
        let (low, high) = rest[rest.len() - low_len - high_len..].split_at(low_len);
        Self { low, high }
    }
}

/// A multiset of rows [with spans](with_span), with a note `N` beside each.
///
/// It is a treap in the order of their lows, in which each node knows the greatest high below it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Spans<N> {
    root: Link<N>,
    len: usize,
}

type Link<N> = Option<Box<Node<N>>>;

#[derive(Serialize, Deserialize)]
struct Node<N> {
    row: Row,
    copies: Diff,
    note: N,
    /// No child has a greater one. It is random, which keeps the tree shallow.
    priority: u32,
    highest: Row,
    children: Children<N>,
}

enum Children<N> {
    Linked([Link<N>; 2]),
    Stored(Box<Stored<[Link<N>; 2]>>),
}

impl<N> Default for Spans<N> {
    fn default() -> Self {
        Self { root: None, len: 0 }
    }
}

impl<N> Spans<N> {
    /// How many different rows there are.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Visits the rows whose spans meet that of `probe`, in order, with their copies and notes.
    pub(crate) fn for_each_meeting(&self, probe: &Row, visitor: &mut dyn FnMut(&Row, Diff, &N)) {
        fn visit<N>(link: &Link<N>, probe: Span<'_>, visitor: &mut dyn FnMut(&Row, Diff, &N)) {
            let Some(node) = link.as_ref().filter(|node| node.highest.bytes() >= probe.low) else { return };
            node.children.peek(|[before, after]| {
                visit(before, probe, visitor);
                let span = Span::of(&node.row);
                if span.low <= probe.high {
                    if span.high >= probe.low {
                        visitor(&node.row, node.copies, &node.note);
                    }
                    visit(after, probe, visitor);
                }
            });
        }
        visit(&self.root, Span::of(probe), visitor);
    }

    /// Visits the same rows in the same order, and may change their notes.
    pub(crate) fn visit_meeting(&mut self, probe: &Row, visitor: &mut dyn FnMut(&Row, Diff, &mut N)) {
        fn visit<N>(link: &mut Link<N>, probe: Span<'_>, visitor: &mut dyn FnMut(&Row, Diff, &mut N)) {
            let Some(node) = link.as_mut().filter(|node| node.highest.bytes() >= probe.low) else { return };
            node.children.modify(|[before, after]| {
                visit(before, probe, visitor);
                let span = Span::of(&node.row);
                if span.low <= probe.high {
                    if span.high >= probe.low {
                        visitor(&node.row, node.copies, &mut node.note);
                    }
                    visit(after, probe, visitor);
                }
            });
        }
        visit(&mut self.root, Span::of(probe), visitor);
    }

    /// Adds or removes copies of a row, and keeps `size` current. `note` is for a row that is new.
    pub(crate) fn update(&mut self, row: Row, diff: Diff, note: N, size: &mut Size) {
        if diff != 0 {
            let before = size.rows;
            update(&mut self.root, row, diff, note, size);
            self.len = self.len + size.rows - before;
        }
    }
}

impl<N: Portable> Spill for Spans<N> {
    fn size(&self) -> Size {
        fn of<N>(link: &Link<N>) -> Size {
            let below = |node: &Node<N>| node.children.peek(|children| children.iter().map(of).sum());
            link.iter().flat_map(|node| [node.size(), below(node)]).sum()
        }
        of(&self.root)
    }

    fn is_large(&self) -> bool {
        self.len > MOST_FROZEN_ROWS
    }

    fn spill(&mut self, account: &Account, _: &mut Size) {
        let size = spill(&mut self.root, account);
        store(&mut self.root, size, account);
    }
}

/// Stores the largest subtrees that are not too large. Gives the size of one that is left to be a part of such a one.
fn spill<N: Portable>(link: &mut Link<N>, account: &Account) -> Option<Size> {
    let Some(node) = link else { return Some(Size::default()) };
    let own = node.size();
    let children = match &mut node.children {
        Children::Linked(children) => children,
        Children::Stored(stored) => {
            stored.unload();
            return None;
        }
    };
    let sizes = children.each_mut().map(|child| spill(child, account));
    let whole: Option<Size> = sizes.into_iter().chain([Some(own)]).sum();
    if whole.is_some_and(|whole| whole.rows < STORED_ROWS.end) {
        return whole;
    }
    children.iter_mut().zip(sizes).for_each(|(child, size)| store(child, size, account));
    None
}

/// Its root stays in memory.
fn store<N: Portable>(link: &mut Link<N>, size: Option<Size>, account: &Account) {
    if let Some((node, size)) = link.as_mut().zip(size.filter(|size| STORED_ROWS.contains(&size.rows))) {
        let bytes = size.bytes - node.size().bytes;
        node.children = Children::Stored(Box::new(Stored::new(node.children.linked(), bytes, account)));
    }
}

impl<N> Children<N> {
    /// They are in memory from now on.
    #[inline]
    fn linked(&mut self) -> &mut [Link<N>; 2] {
        if let Self::Stored(_) = self
            && let Self::Stored(stored) = std::mem::replace(self, Self::Linked([None, None]))
        {
            *self = Self::Linked(stored.into_inner());
        }
        let Self::Linked(children) = self else { unreachable!("they have been read") };
        children
    }

    #[inline(always)]
    fn peek<T>(&self, look: impl FnOnce(&[Link<N>; 2]) -> T) -> T {
        match self {
            Self::Linked(children) => look(children),
            Self::Stored(stored) => stored.peek(look),
        }
    }

    #[inline(always)]
    fn modify(&mut self, change: impl FnOnce(&mut [Link<N>; 2])) {
        match self {
            Self::Linked(children) => change(children),
            Self::Stored(stored) => stored.modify(change),
        }
    }
}

impl<N: Serialize> Serialize for Children<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.peek(|children| children.serialize(serializer))
    }
}

impl<'de, N: Deserialize<'de>> Deserialize<'de> for Children<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(Self::Linked)
    }
}

impl<N> Node<N> {
    fn size(&self) -> Size {
        Size { rows: 1, bytes: size_of::<Self>() + self.row.heap_bytes() }
    }

    /// After a change to its children.
    fn refresh(&mut self) {
        let below = self.children.linked().iter().flatten().map(|child| child.highest.bytes());
        let highest = below.fold(Span::of(&self.row).high, Ord::max);
        if highest != self.highest.bytes() {
            self.highest = Row::from_bytes(highest);
        }
    }
}

fn update<N>(link: &mut Link<N>, row: Row, diff: Diff, note: N, size: &mut Size) {
    let Some(node) = link else {
        let highest = Row::from_bytes(Span::of(&row).high);
        let children = Children::Linked([None, None]);
        let node = Node { row, copies: diff, note, priority: fastrand::u32(..), highest, children };
        *size += node.size();
        *link = Some(Box::new(node));
        return;
    };
    let side = match (Span::of(&row).low, &row).cmp(&(Span::of(&node.row).low, &node.row)) {
        Ordering::Less => 0,
        Ordering::Greater => 1,
        Ordering::Equal => {
            node.copies = add_copies(node.copies, diff);
            if node.copies == 0 {
                *size -= node.size();
                *link = merged(take(node.children.linked()));
            }
            return;
        }
    };

    update(&mut node.children.linked()[side], row, diff, note, size);
    let priority = node.priority;
    if let Some(mut other) = node.children.linked()[side].take_if(|child| child.priority > priority) {
        // The child takes its parent's place.
        node.children.linked()[side] = other.children.linked()[1 - side].take();
        node.refresh();
        swap(node, &mut other);
        node.children.linked()[1 - side] = Some(other);
    }
    node.refresh();
}

/// One tree of two, of which the first has the lesser rows.
fn merged<N>(trees: [Link<N>; 2]) -> Link<N> {
    let mut top = match trees {
        [None, only] | [only, None] => return only,
        [Some(mut first), Some(second)] if first.priority > second.priority => {
            first.children.linked()[1] = merged([first.children.linked()[1].take(), Some(second)]);
            first
        }
        [first, Some(mut second)] => {
            second.children.linked()[0] = merged([first, second.children.linked()[0].take()]);
            second
        }
    };
    top.refresh();
    Some(top)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn finds_what_a_scan_finds() {
        let mut rng = fastrand::Rng::with_seed(1);
        let row = |(low, high): (u8, u8)| {
            let [low, high] = [low, high].map(|byte| Row::from_bytes(&[byte]));
            with_span(&mut RowWriter::default(), &Row::EMPTY, &low, &high)
        };
        let mut spans = Spans::default();
        let mut expected = BTreeMap::new();
        let mut size = Size::default();
        let account = Account::cramped();
        for turn in 0..3000 {
            let span = (rng.u8(..20), rng.u8(..20));
            let diff = rng.choice([-1, 1]).unwrap();
            spans.update(row(span), diff, (), &mut size);
            *expected.entry(span).or_default() += diff;
            expected.retain(|_, copies| *copies != 0);

            let low = rng.u8(..20);
            let high = rng.u8(..20);
            let meeting = expected.iter().filter(|(span, _)| span.0 <= high && span.1 >= low);
            let mut found = Vec::new();
            spans.for_each_meeting(&row((low, high)), &mut |row, copies, ()| found.push((row.clone(), copies)));
            assert!(found.into_iter().eq(meeting.map(|(span, copies)| (row(*span), *copies))));
            if turn > 1000 && turn % 20 == 0 {
                spans.spill(&account, &mut size);
            }
        }
        assert_eq!((spans.len(), spans.size()), (expected.len(), size));
    }
}
