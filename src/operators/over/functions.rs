//! The window functions that need no accumulator.

use std::ops::Range;

use super::frame::Frame;
use super::partition::{Change, Partition, Rows, WindowFunction, peers};
use crate::operators::Size;
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{Row, RowWriter};

/// A function of a row's place in its partition.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile(u64),
}

impl Place {
    /// From which position each change moves the count that this function rests on, and by how much.
    fn shifts(self, rows: &Rows, changes: &[Change]) -> Vec<(usize, Diff)> {
        if let Self::RowNumber | Self::Ntile(_) = self {
            return changes.iter().map(|change| (change.position, change.diff)).collect();
        }
        let shift = |changes: &[Change]| {
            let peers = peers(rows, &changes[0].entry);
            let diff: Diff = changes.iter().map(|change| change.diff).sum();
            match self {
                // Only a sort key that comes or goes altogether moves a dense rank.
                Self::DenseRank => {
                    let was_there = peers.len() as Diff > diff;
                    let is_there = !peers.is_empty();
                    (peers.end, Diff::from(is_there) - Diff::from(was_there))
                }
                Self::CumeDist => (peers.start, diff),
                _ => (peers.end, diff),
            }
        };
        changes.chunk_by(|a, b| a.entry.sort_key == b.entry.sort_key).map(shift).collect()
    }
}

impl WindowFunction for Place {
    fn reach(&mut self, Partition { rows, .. }: Partition<'_>, changes: &[Change], stale: &mut Vec<Range<usize>>) {
        let reads_length = matches!(self, Self::PercentRank | Self::CumeDist | Self::Ntile(_));
        if reads_length && changes.iter().map(|change| change.diff).sum::<Diff>() != 0 {
            stale.push(0..rows.len());
            return;
        }
        // An update takes one row out and puts one in, so only the rows between the two places move.
        let mut from = 0;
        let mut moved = 0;
        for (position, shift) in self.shifts(rows, changes).into_iter().chain([(rows.len(), 0)]) {
            if moved != 0 {
                stale.push(from..position);
            }
            from = position;
            moved += shift;
        }
    }

    fn write(
        &mut self,
        Partition { rows, .. }: Partition<'_>,
        position: usize,
        column: usize,
        writer: &mut RowWriter,
    ) -> Result<(), String> {
        let peers = || peers(rows, rows.get(position));
        match *self {
            Self::RowNumber => writer.int(position as i64 + 1),
            Self::Rank => writer.int(peers().start as i64 + 1),
            Self::DenseRank => writer.int(dense_rank(rows, position, column)),
            Self::PercentRank => writer.double(peers().start as f64 / (rows.len() - 1).max(1) as f64),
            Self::CumeDist => writer.double(peers().end as f64 / rows.len() as f64),
            Self::Ntile(tiles) => writer.int(tile(position as u64, rows.len() as u64, tiles) as i64 + 1),
        }
        Ok(())
    }
}

/// Follows on from the row before, whose results are current.
fn dense_rank(rows: &Rows, position: usize, column: usize) -> i64 {
    if position == 0 {
        return 1;
    }
    let before = rows.get(position - 1);
    let mut results = before.results.values.reader();
    results.packed_values(column);
    results.int().unwrap_or(0) + i64::from(before.sort_key != rows.get(position).sort_key)
}

/// Tiles are as equal as can be, and the larger ones come first.
fn tile(position: u64, len: u64, tiles: u64) -> u64 {
    let small_len = len / tiles.max(1);
    let large_tiles = len % tiles.max(1);
    match position.checked_sub(large_tiles * (small_len + 1)) {
        Some(rest) => large_tiles + rest / small_len,
        None => position / (small_len + 1),
    }
}

/// The value of one row of the frame: `FIRST_VALUE` and its kin, and `LAG` and `LEAD`, whose frames are one row.
pub(crate) struct Pick {
    pub(crate) frame: Frame,
    /// Counts from 1, or back from -1.
    pub(crate) nth: i64,
    /// The position among the arguments of the value.
    pub(crate) value: usize,
    /// The position among the row's own arguments of the result where the frame is too short.
    pub(crate) default: Option<usize>,
}

impl WindowFunction for Pick {
    fn reach(&mut self, Partition { rows, .. }: Partition<'_>, changes: &[Change], stale: &mut Vec<Range<usize>>) {
        stale.extend(changes.iter().map(|change| self.frame.touched_by(rows, change)));
    }

    fn write(
        &mut self,
        Partition { rows, .. }: Partition<'_>,
        position: usize,
        _: usize,
        writer: &mut RowWriter,
    ) -> Result<(), String> {
        let mut frame = self.frame.of(rows, position);
        let skipped = self.nth.unsigned_abs().saturating_sub(1) as usize;
        let picked = if self.nth < 0 { frame.nth_back(skipped) } else { frame.nth(skipped) };
        match (picked, self.default) {
            (Some(picked), _) => writer.packed(rows.get(picked).arguments_from(self.value).packed()),
            (None, Some(default)) => writer.packed(rows.get(position).arguments_from(default).packed()),
            (None, None) => writer.null(),
        }
        Ok(())
    }
}

/// `LAG` or `LEAD` where each row has an offset of its own. The arguments are the value, the offset and the default.
pub(crate) struct VaryingShift {
    first_argument: usize,
    /// The furthest that any row has looked, which bounds the rows that a change can touch.
    longest: i64,
}

impl VaryingShift {
    pub(crate) fn new(first_argument: usize) -> Self {
        Self { first_argument, longest: 0 }
    }
}

impl WindowFunction for VaryingShift {
    fn update(&mut self, _: usize, change: &Change) {
        let offset = change.entry.arguments_from(self.first_argument + 1).int();
        self.longest = self.longest.max(offset.unwrap_or(0).saturating_abs());
    }

    fn reach(&mut self, Partition { rows, .. }: Partition<'_>, changes: &[Change], stale: &mut Vec<Range<usize>>) {
        let frame = Frame::Rows { start: Some(-self.longest), end: Some(self.longest) };
        stale.extend(changes.iter().map(|change| frame.touched_by(rows, change)));
    }

    fn write(
        &mut self,
        partition: Partition<'_>,
        position: usize,
        column: usize,
        writer: &mut RowWriter,
    ) -> Result<(), String> {
        let Some(offset) = partition.rows.get(position).arguments_from(self.first_argument + 1).int() else {
            writer.null();
            return Ok(());
        };
        let frame = Frame::Rows { start: Some(offset), end: Some(offset) };
        Pick { frame, nth: 1, value: self.first_argument, default: Some(self.first_argument + 2) }
            .write(partition, position, column, writer)
    }
}

/// A function of the whole partition. It is computed once, and no row is revisited unless its value changes.
pub(crate) struct Shared {
    function: Box<dyn WindowFunction>,
    /// By the partition's number.
    values: Vec<Result<Row, String>>,
}

impl Shared {
    pub(crate) fn new(function: Box<dyn WindowFunction>) -> Self {
        Self { function, values: Vec::new() }
    }
}

impl WindowFunction for Shared {
    fn open(&mut self) {
        self.function.open();
        self.values.push(Ok(Row::EMPTY));
    }

    fn retain(&mut self, partitions: &[usize]) {
        self.function.retain(partitions);
        self.values = partitions.iter().map(|&partition| self.values[partition].clone()).collect();
    }

    fn spill(&mut self, partition: usize, account: &Account) {
        self.function.spill(partition, account);
    }

    fn update(&mut self, partition: usize, change: &Change) {
        self.function.update(partition, change);
    }

    fn reach(&mut self, partition: Partition<'_>, _: &[Change], stale: &mut Vec<Range<usize>>) {
        let mut writer = RowWriter::default();
        let value = self.function.write(partition, 0, 0, &mut writer).map(|()| writer.finish());
        if self.values[partition.number] != value {
            self.values[partition.number] = value;
            stale.push(0..partition.rows.len());
        }
    }

    fn write(&mut self, partition: Partition<'_>, _: usize, _: usize, writer: &mut RowWriter) -> Result<(), String> {
        let value = self.values[partition.number].as_ref().map_err(String::clone)?;
        writer.packed(value.bytes());
        Ok(())
    }

    fn size(&self) -> Size {
        let mut size = self.function.size();
        size.bytes += self.values.capacity() * size_of::<Result<Row, String>>();
        size
    }
}
