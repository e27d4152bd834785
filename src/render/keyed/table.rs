//! The machine of a keyed table.

use std::cell::{RefCell, RefMut};
use std::mem::take;
use std::rc::Rc;

use super::block::{Block, Gaps};
use super::history::Change;
use super::rows::KeyedRows;
use crate::operators::state::{Address, NONE, Numbers, ROWS_AHEAD};
use crate::operators::{Division, Emitter, Ended, Machine, Moment, Size, Updates};
use crate::plan::physical::TableLayout;
use crate::render::chunk::{CHUNK_ROWS, Chunk, emit};
use crate::render::saving::{SaveRows, StateChanges};
use crate::render::unrecorded::Unrecorded;
use crate::runtime::{Diff, Round, Step, TRUNCATE};
use crate::spill::Pressure;
use crate::value::{Batch, Row};

/// Reports a record that has gaps and no row to fill them from, given its key and its step.
pub(super) type GapReporter = Box<dyn Fn(&Batch, &Gaps, Step)>;

/// The later record of a key wins, or with versions the highest and then the later. One with no version takes the
/// key's current one. A deleted key's version is remembered, so that an older record cannot bring it back.
///
/// A new row is emitted before the old one is retracted, so that an outer join downstream does not see a gap.
pub(super) struct KeyedTable {
    pub(super) rows: KeyedRows,
    pub(super) layout: TableLayout,
    /// How many columns the table has.
    pub(super) width: usize,
    pub(super) report_gaps: GapReporter,
    /// Set once no record can replace a row, unless the rows are to be saved.
    pub(super) is_done: Ended,
    /// Those of the round. A step may go on from one to the next.
    pub(super) blocks: Vec<Block>,
    /// Each key's row before a step deleted them all at once. They are retracted only at its end, so that a table which
    /// is emptied and filled again passes on just the difference.
    pub(super) cleared: Option<(Step, Numbers)>,
    /// Those that have been made and not yet emitted.
    pub(super) changes: Vec<Change>,
    /// The record of each, in its block.
    pub(super) causes: Vec<u32>,
}

/// The table's machine, whose rows joins on the same worker may read.
#[derive(Clone)]
pub(in crate::render) struct SharedTable(pub(super) Rc<RefCell<KeyedTable>>);

impl SharedTable {
    pub(in crate::render) fn rows(&self) -> RefMut<'_, KeyedRows> {
        RefMut::map(self.0.borrow_mut(), |table| &mut table.rows)
    }

    /// The table's changes are noted for as long as what it gives is held.
    pub(in crate::render) fn add_reader(&self) -> Rc<()> {
        self.rows().history.add_reader()
    }

    /// Where those of some columns that are not in the key stand among a row's values.
    pub(in crate::render) fn positions_of(&self, columns: &[usize]) -> Vec<usize> {
        let held = &self.0.borrow().layout.value;
        columns.iter().filter_map(|column| held.iter().position(|own| own == column)).collect()
    }

    /// No join needs the table as it was in a round that has settled. Gives its size without that.
    pub(in crate::render) fn settle(&self, round: &Round) -> Size {
        let mut rows = self.rows();
        rows.history.forget(round);
        rows.compact();
        rows.size()
    }
}

impl SaveRows for SharedTable {
    fn save(&mut self, save: &mut dyn FnMut((Row, Row), Diff)) {
        self.rows().save(save);
    }

    fn record_to(&mut self, changes: StateChanges) {
        let rows = &mut *self.rows();
        rows.unrecorded = Unrecorded::new(changes.recorder(), &rows.keys);
    }

    fn record_pending(&mut self, all: bool) {
        self.rows().record_pending(all);
    }
}

impl KeyedTable {
    fn apply_block(&mut self, block: &Block, output: &mut Emitter<Chunk>) {
        let Chunk { batch: keys, steps, diffs } = &block.records;
        let has_version = |record: usize| block.versions.get(record).is_some_and(|version| *version != Row::EMPTY);
        let numbers = self.rows.number(keys, |record| (diffs[record] > 0) | has_version(record));
        let first = self.rows.values.append(&block.values);
        let first_version = self.rows.versions.as_mut().map_or(0, |versions| versions.append(&block.versions));
        if let Some((_, cleared)) = &mut self.cleared {
            cleared.forget_fetched();
            cleared.prefetch(numbers.iter().copied());
        }

        let mut next = first;
        for (record, ((&key, &step), &diff)) in numbers.iter().zip(steps.iter()).zip(diffs.iter()).enumerate() {
            if self.cleared.as_ref().is_some_and(|(at, _)| *at != step || diff == TRUNCATE) {
                self.retract_cleared(output);
            }
            if diff == TRUNCATE {
                self.clear(step);
            } else if key != NONE {
                if let Some(&ahead) = numbers.get(record + ROWS_AHEAD) {
                    self.rows.current.fetch(ahead as usize);
                }
                let change = Change { key, step, old: NONE, new: if diff > 0 { next } else { NONE } };
                self.write(block, record, first_version, change);
            }
            next += Address::from(diff > 0);
        }

        let is_as_it_came = |(change, new): (&Change, Address)| (change.old == NONE) & (change.new == new);
        if self.changes.len() == block.values.len() && self.changes.iter().zip(first..).all(is_as_it_came) {
            emit(self.insertions(block), output);
            self.rows.note(&self.changes);
            self.changes.clear();
        }
        self.emit_changes(Some(keys), output);
    }

    /// Makes a record's change, whose old row is not known yet.
    #[inline(always)]
    fn write(&mut self, block: &Block, record: usize, first_version: u32, mut change: Change) {
        let key = change.key as usize;
        change.old = self.rows.current.get(key);
        if let Some((_, cleared)) = &self.cleared
            && change.old == NONE
            && key < cleared.len()
        {
            change.old = cleared.get(key);
        }

        let version = block.versions.get(record).filter(|version| **version != Row::EMPTY);
        let is_older =
            version.zip(self.rows.versions.as_ref()).is_some_and(|(own, versions)| versions.is_past(key, own));
        let gaps = if change.new == NONE { None } else { block.gaps.get(record).and_then(Option::as_ref) };
        if is_older || gaps.is_some_and(|gaps| !self.fill_gaps(&mut change, gaps)) {
            self.rows.discard(change.key, change.new, change.old == NONE);
            return;
        }

        if let (Some(_), Some(versions)) = (version, &mut self.rows.versions) {
            versions.set(key, first_version + record as u32);
        }
        if let Some((_, cleared)) = &mut self.cleared
            && key < cleared.len()
        {
            cleared.set(key, NONE);
        }
        self.rows.current.set(key, change.new);
        if change.old != change.new {
            self.rows.values.fetch(change.old);
            self.changes.push(change);
            self.causes.push(record as u32);
        }
    }

    /// Gives a change a new row that has the old one's values in its gaps. False if there is no old one.
    #[cold]
    fn fill_gaps(&mut self, change: &mut Change, gaps: &Gaps) -> bool {
        if change.old == NONE {
            (self.report_gaps)(&self.rows.keys().gather(&[change.key]), gaps, change.step);
            return false;
        }
        let value = |position| {
            let row = if gaps.positions.contains(&position) { change.old } else { change.new };
            self.rows.values.gather_columns(&[row], [position]).column(0).clone()
        };
        let filled = Batch::new((0..self.layout.value.len()).map(value).collect(), 1);
        self.rows.discard(change.key, change.new, false);
        change.new = self.rows.values.append(&filled);
        true
    }

    #[cold]
    fn clear(&mut self, step: Step) {
        let keys = self.rows.keys.len();
        self.rows.unrecorded.note(0..keys as u32);
        self.cleared = Some((step, take(&mut self.rows.current)));
        self.rows.current.fill_far_to(keys, &self.rows.account);
        if let Some(versions) = &mut self.rows.versions {
            versions.clear(&self.rows.account);
        }
    }

    #[cold]
    fn retract_cleared(&mut self, output: &mut Emitter<Chunk>) {
        let Some((step, cleared)) = self.cleared.take() else { return };
        for start in (0..cleared.len()).step_by(CHUNK_ROWS) {
            let keys = start..cleared.len().min(start + CHUNK_ROWS);
            let changes = keys.map(|key| Change { key: key as u32, step, old: cleared.get(key), new: NONE });
            self.changes.extend(changes.filter(|change| change.old != NONE));
            self.emit_changes(None, output);
        }
    }

    /// The changes, which are just the rows of this block. They pass on in its columns.
    fn insertions(&self, block: &Block) -> Chunk {
        if block.records.len() == block.values.len() {
            return block.records.with(self.whole_rows(&block.records.batch, &block.values));
        }
        let records = block.records.filter(|record| block.records.diffs[record] > 0);
        records.with(self.whole_rows(&records.batch, &block.values))
    }

    /// The keys of the `records` that caused them are nearer at hand than the stored ones.
    fn emit_changes(&mut self, records: Option<&Batch>, output: &mut Emitter<Chunk>) {
        for (changes, start) in self.changes.chunks(CHUNK_ROWS).zip((0..).step_by(CHUNK_ROWS)) {
            let keys = match records {
                Some(keys) => keys.take(&self.causes[start..][..changes.len()]),
                None => self.rows.keys().gather(&changes.iter().map(|change| change.key).collect::<Vec<_>>()),
            };
            emit(self.updates_of(changes, &keys), output);
        }
        self.causes.clear();
        self.rows.note(&self.changes);
        self.changes.clear();
        self.changes.shrink_to(CHUNK_ROWS);
    }

    /// `keys` has one for each change.
    fn updates_of(&self, changes: &[Change], keys: &Batch) -> Chunk {
        let mut owners = vec![0; 2 * changes.len()];
        let mut rows = vec![0; owners.len()];
        let mut steps = vec![0; owners.len()];
        let mut diffs = vec![0; owners.len()];
        let mut len = 0;
        // Without a branch, since which changes have which rows is hard to predict.
        for (change, owner) in changes.iter().zip(0..) {
            for (row, diff) in [(change.new, 1), (change.old, -1)] {
                owners[len] = owner;
                rows[len] = row;
                steps[len] = change.step;
                diffs[len] = diff;
                len += usize::from(row != NONE);
            }
        }
        steps.truncate(len);
        diffs.truncate(len);

        let values = self.rows.values.gather(&rows[..len]);
        let chunk = Chunk::new(self.whole_rows(&keys.take(&owners[..len]), &values), steps, diffs);

        // A row that is replaced by its equal is no change.
        let orders = values.compare_neighbours();
        let is_undone = |row: usize| {
            row + 1 < len
                && orders[row].is_eq()
                && changes[owners[row] as usize].key == changes[owners[row + 1] as usize].key
                && chunk.steps[row] == chunk.steps[row + 1]
                && chunk.diffs[row] > chunk.diffs[row + 1]
        };
        if !(0..len).any(is_undone) {
            return chunk;
        }
        chunk.filter(|row| !is_undone(row) && (row == 0 || !is_undone(row - 1)))
    }

    fn whole_rows(&self, keys: &Batch, values: &Batch) -> Batch {
        self.layout.whole_rows(keys, values, self.width)
    }
}

impl Machine for SharedTable {
    type Input = Block;
    type Output = Chunk;

    const DIVISION: Division = Division::ByStep;

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<Block>, _: &mut Emitter<Chunk>) {
        self.0.borrow_mut().blocks.extend(updates.map(|(block, ..)| block));
    }

    fn end_round(&mut self, moment: Moment<'_>, output: &mut Emitter<Chunk>) {
        let table = &mut *self.0.borrow_mut();
        let mut blocks = Block::with_removals_first(take(&mut table.blocks));
        // Each takes a pass over what is on disk.
        if blocks.len() > 1 && table.rows.account.has_spilled() {
            blocks = vec![Block::concat(blocks)];
        }
        for block in blocks {
            table.apply_block(&block, output);
        }
        table.retract_cleared(output);
        table.rows.history.end_round(moment.round);

        if table.is_done.get() && !table.rows.history.has_readers() {
            table.rows.clear();
        }
    }

    fn size(&self) -> Size {
        self.rows().size()
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.rows().spill(pressure);
    }

    fn rows_in(block: &Block) -> usize {
        block.records.len()
    }

    fn rows_out(chunk: &Chunk) -> usize {
        chunk.len()
    }
}
