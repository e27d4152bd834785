//! What the partitions in memory have besides their rows: their functions' states, and their size.

use super::partition::{Rows, WindowFunction};
use crate::operators::Size;
use crate::operators::state::{Freezer, MOST_FROZEN_ROWS};
use crate::spill::{Account, decode, encode_into};

/// A partition's number and rows.
pub(super) type Numbered = (usize, Rows);

pub(super) struct Upkeep {
    pub(super) functions: Vec<Box<dyn WindowFunction>>,
    /// How many partitions the functions have room for.
    numbers: usize,
    /// The numbers of partitions that have emptied.
    pub(super) free_numbers: Vec<usize>,
    /// That of the rows.
    pub(super) held: Size,
}

impl Upkeep {
    pub(super) fn new(functions: Vec<Box<dyn WindowFunction>>) -> Self {
        Self { functions, numbers: 0, free_numbers: Vec::new(), held: Size::default() }
    }

    /// The number for a partition that has no rows yet.
    pub(super) fn free_number(&mut self) -> usize {
        self.free_numbers.pop().unwrap_or_else(|| self.new_number())
    }

    fn new_number(&mut self) -> usize {
        self.functions.iter_mut().for_each(|function| function.open());
        self.numbers += 1;
        self.numbers - 1
    }

    pub(super) fn size(&self) -> Size {
        let functions: usize = self.functions.iter().map(|function| function.size().bytes).sum();
        Size { rows: self.held.rows, bytes: self.held.bytes + functions }
    }

    pub(super) fn spill(&mut self, number: usize, rows: &mut Rows, account: &Account) {
        rows.spill(account, &|entry| entry.size().bytes);
        self.functions.iter_mut().for_each(|function| function.spill(number, account));
    }
}

fn size_of_rows(rows: &Rows) -> Size {
    (0..rows.len()).map(|position| rows.get(position).size()).sum()
}

impl Freezer<Numbered> for Upkeep {
    fn spill_if_large(&mut self, (number, rows): &mut Numbered, account: &Account) -> bool {
        let is_large = rows.len() > MOST_FROZEN_ROWS;
        if is_large {
            self.spill(*number, rows, account);
        }
        is_large
    }

    fn freeze(&mut self, (_, rows): &Numbered, bytes: &mut Vec<u8>) {
        encode_into(rows, bytes);
    }

    fn thaw(&mut self, bytes: &[u8]) -> Numbered {
        let rows = decode(bytes);
        self.held += size_of_rows(&rows);
        (self.new_number(), rows)
    }

    /// Its functions' states go when the others are numbered afresh.
    fn discard(&mut self, (_, rows): Numbered) {
        self.held -= size_of_rows(&rows);
    }

    fn shrink<'a>(&mut self, partitions: impl Iterator<Item = &'a mut Numbered>) {
        let kept: Vec<usize> = partitions.zip(0..).map(|((number, _), new)| std::mem::replace(number, new)).collect();
        self.functions.iter_mut().for_each(|function| function.retain(&kept));
        self.numbers = kept.len();
        self.free_numbers = Vec::new();
    }

    fn rows(&self) -> usize {
        self.held.rows
    }
}
