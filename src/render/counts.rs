//! The machine that counts the copies of each row: for `DISTINCT`, and for a stream's history.

use std::sync::Arc;

use timely::dataflow::Stream;
use timely::dataflow::operators::Concat;

use super::builder::{Builder, Setup};
use super::chunk::{CHUNK_ROWS, Chunk, Chunks, as_chunks, emit, pack_with, rows_where};
use super::exchange::{Arrived, Dealer, Parcel};
use super::saving::{SaveRows, StateChanges};
use super::unrecorded::{Unrecorded, save_all};
use crate::operators::state::{Bitmap, KeyNumber, KeySet, ROWS_AHEAD, Words};
use crate::operators::{Division, Emitter, Machine, Moment, Size, Update, Updates, add_copies, map_containers};
use crate::runtime::{Diff, Step};
use crate::spill::{Account, Pressure};
use crate::value::{Batch, DataType, Row};

/// Shows each row's copies, up to a limit.
pub(super) struct Counts {
    types: Vec<DataType>,
    most: Diff,
    rows: KeySet,
    copies: Words,
    /// How many rows have copies, and the weight of the others.
    len: usize,
    waste: usize,
    arrived: Arrived,
    unrecorded: Unrecorded,
    account: Account,
}

impl Counts {
    /// One copy of each row that has any.
    pub(super) fn distinct(types: Vec<DataType>, setup: &Setup) -> Self {
        let account = setup.context.account.clone();
        let rows = KeySet::new(&types, &account);
        Self {
            types,
            most: 1,
            rows,
            copies: Words::default(),
            len: 0,
            waste: 0,
            arrived: Arrived::default(),
            unrecorded: Unrecorded::default(),
            account,
        }
    }

    /// Passes its input on, and keeps it for checkpoints: the past events that a table is made of.
    pub(super) fn history(types: Vec<DataType>, setup: &Setup) -> Self {
        Self { most: Diff::MAX, ..Self::distinct(types, setup) }
    }

    /// `finish` takes each chunk of changes.
    pub(super) fn render<'scope, T: 'static>(
        self,
        builder: &mut Builder<'scope, '_>,
        setup: Setup,
        mut input: Chunks<'scope>,
        mut finish: impl FnMut(Chunk) -> Vec<T> + 'static,
    ) -> Stream<'scope, Step, Vec<T>> {
        if let Some(entries) = builder.restored(&setup) {
            let types = self.types.clone();
            input = input.concat(map_containers(entries, "Restore", move |entries| {
                vec![Chunk::of_updates(Batch::unpack(&types, entries.iter().map(|((row, _), ..)| row)), &entries)]
            }));
        }

        let dealer = Dealer::new(builder.scope, 0);
        let types = self.types.clone();
        let parcels = pack_with(input, move |chunk| {
            let chunk = chunk.with(chunk.batch.as_if_packed(&types));
            dealer.by_keys(&chunk, &chunk.batch)
        });
        let finish = move |changes: Vec<Update<Chunk>>| as_chunks(changes).into_iter().flat_map(&mut finish).collect();
        builder.run_saving(setup, parcels, Parcel::route, self, finish)
    }

    /// The change in the copies that are shown of a row.
    #[inline]
    fn update(&mut self, row: KeyNumber, diff: Diff) -> Diff {
        let before = self.copies.get(row as usize);
        let after = add_copies(before, diff);
        self.copies.set(row as usize, after);
        self.len = self.len + usize::from(after != 0) - usize::from(before != 0);
        if after == 0 {
            self.waste += self.rows.keys().weight_of(row);
        }
        after.clamp(0, self.most) - before.clamp(0, self.most)
    }

    fn compact(&mut self) {
        self.record_pending(true);
        let held = Bitmap::of(self.rows.len(), |row| self.copies.get(row) != 0);
        self.copies.retain(&held, &self.account, |copies| copies);
        self.rows.retain(&held);
        self.unrecorded.note_renumbered(&self.rows);
        self.waste = 0;
    }
}

/// A row is a key with no value.
fn saved_values(copies: &Words, rows: &[KeyNumber]) -> Vec<Option<(Row, Diff)>> {
    copies.gather(rows, |copies| (copies != 0).then_some((Row::EMPTY, copies)))
}

impl SaveRows for Counts {
    fn save(&mut self, save: &mut dyn FnMut((Row, Row), Diff)) {
        save_all(&self.rows, &|rows| saved_values(&self.copies, rows), save);
    }

    fn record_to(&mut self, changes: StateChanges) {
        self.unrecorded = Unrecorded::new(changes.recorder(), &self.rows);
    }

    fn record_pending(&mut self, all: bool) {
        if all || self.unrecorded.is_due(2 * self.rows.keys().mean_weight()) {
            self.unrecorded.record(&self.rows, &|rows| saved_values(&self.copies, rows));
        }
    }
}

impl Machine for Counts {
    type Input = Parcel;
    type Output = Chunk;

    const DIVISION: Division = Division::Anywhere;

    fn apply(&mut self, _: Moment<'_>, parcels: &mut Updates<Parcel>, _: &mut Emitter<Chunk>) {
        parcels.for_each(|(parcel, ..)| self.arrived.push(parcel.chunk));
    }

    fn catch_up(&mut self, moment: Moment<'_>, output: &mut Emitter<Chunk>) -> bool {
        let Some(mut chunk) = self.arrived.take(moment, 0) else { return true };
        let numbers = self.rows.number(&chunk.batch, |_| true);
        self.copies.fill_to(self.rows.len(), 0);
        self.unrecorded.note(numbers.iter().copied());
        self.copies.prefetch(numbers.iter().copied());
        for (row, diff) in Arc::make_mut(&mut chunk.diffs).iter_mut().enumerate() {
            if let Some(&ahead) = numbers.get(row + ROWS_AHEAD) {
                self.copies.fetch(ahead as usize);
            }
            *diff = self.update(numbers[row], *diff);
        }
        self.copies.forget_fetched();
        for rows in rows_where(chunk.len(), |row| chunk.diffs[row] != 0).chunks(CHUNK_ROWS) {
            emit(chunk.take(rows), output);
        }
        true
    }

    fn end_round(&mut self, _: Moment<'_>, _: &mut Emitter<Chunk>) {
        if 2 * self.waste > self.rows.keys().weight() {
            self.compact();
        }
    }

    fn size(&self) -> Size {
        Size { rows: self.len, bytes: self.rows.bytes() + self.copies.bytes() }
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.rows.spill(pressure);
        self.copies.spill(pressure);
    }

    fn rows_in(parcel: &Parcel) -> usize {
        parcel.chunk.len()
    }

    fn rows_out(chunk: &Chunk) -> usize {
        chunk.len()
    }
}
