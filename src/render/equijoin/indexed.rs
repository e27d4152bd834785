//! The join on a source table's key, which reads the table's own rows.

use std::any::Any;
use std::rc::Rc;
use std::slice;

use super::results::{Cause, Results, Source};
use super::side::{self, Arrivals, Side};
use crate::operators::state::{Address, KeyNumber, KeySet, NONE};
use crate::operators::{Division, Emitter, Machine, Moment, Size, Updates};
use crate::render::chunk::Chunk;
use crate::render::exchange::Parcel;
use crate::render::keyed::history::Change;
use crate::render::keyed::table::SharedTable;
use crate::runtime::Step;
use crate::spill::Pressure;
use crate::value::{Batch, DataType};

/// Its input is the other side. That is routed as the table's records are, so each key's row is on the same worker.
///
/// The table's changes of a step meet the rows that came before it, and the rows of a step meet the table after it.
pub(super) struct IndexJoin {
    table: SharedTable,
    _reader: Rc<()>,
    /// Where the columns that it reads stand among the table's values.
    positions: Vec<usize>,
    keys: KeySet,
    side: Side,
    results: Results,
    /// While a round has begun and the table's changes have not all been followed.
    following: Option<Following>,
    /// How many of them were followed with the round's earlier slices.
    followed: usize,
}

/// The table may move its rows while the join pauses, so this has copies of all that it needs.
struct Following {
    arrivals: Option<Arrivals>,
    /// Those that matter, in terms of the join's own keys and of `values`.
    changes: Vec<Change>,
    /// The key of each.
    keys: Batch,
    values: Batch,
    taken: usize,
}

impl IndexJoin {
    /// `columns` are those that the join reads of the table. Only the other side's rows can be wanted alone.
    pub(super) fn new(table: SharedTable, columns: &[usize], keys: &[DataType], side: Side, results: Results) -> Self {
        Self {
            _reader: table.add_reader(),
            positions: table.positions_of(columns),
            table,
            keys: KeySet::new(keys, &side.account),
            side,
            results,
            following: None,
            followed: 0,
        }
    }

    /// Gives the results of the round's own rows.
    fn look_up(&mut self, arrivals: &Arrivals, output: &mut Emitter<Chunk>) {
        let Chunk { batch: keys, steps, diffs } = &arrivals.rows;
        let mut table = self.table.rows();
        let mut found = table.find(keys, steps);
        arrivals.forget_matchless(&mut found);

        let of_table = Source::Table(table.values(), &self.positions);
        let sources = self.side.hand.in_order(Source::Batch(&arrivals.values), of_table);
        for (row, ((&found, &step), &diff)) in (0..).zip(found.iter().zip(steps.iter()).zip(diffs.iter())) {
            self.results.with_only(Cause { key: row, step }, self.side.hand, row, found, diff);
            if self.results.is_full() {
                self.results.flush(keys, sources, output);
            }
        }
        self.results.flush(keys, sources, output);
    }

    /// Finds the table's changes to the columns that are read, of the keys that the side has had.
    fn begin_following(&mut self, moment: Moment<'_>, arrivals: Option<Arrivals>) -> Following {
        let table = self.table.rows();
        let later = &table.changes_in(moment.round)[self.followed..];
        let due = later.partition_point(|change| moment.until.is_none_or(|(until, _)| moment.of(change.step) <= until));
        self.followed += due;
        let all = if self.keys.len() == 0 { &[] } else { &later[..due] };
        let table_keys: Vec<KeyNumber> = all.iter().map(|change| change.key).collect();
        let numbers = self.keys.find(&table.keys().gather(&table_keys));

        let mut changes = Vec::new();
        let mut rows = Vec::new();
        let mut copy = |address: Address| {
            if address == NONE {
                return NONE;
            }
            rows.push(address);
            (rows.len() - 1) as Address
        };
        for (change, key) in all.iter().zip(numbers).filter(|(_, key)| *key != NONE) {
            changes.push(Change { key, step: moment.of(change.step), old: copy(change.old), new: copy(change.new) });
        }
        let values = table.values().gather_columns(&rows, self.positions.iter().copied());
        let orders = values.compare_neighbours();
        changes.retain(|change| change.old == NONE || change.new == NONE || orders[change.old as usize].is_ne());

        let keys = self.keys.keys().gather(&changes.iter().map(|change| change.key).collect::<Vec<_>>());
        Following { arrivals, changes, keys, values, taken: 0 }
    }

    /// Keeps the rows that come before a step.
    fn link(&mut self, arrivals: Option<&mut Arrivals>, before: Step) {
        let (Some(arrivals), Some(kept)) = (arrivals, &mut self.side.rows) else { return };
        while arrivals.next_step().is_some_and(|step| step < before) {
            let row = arrivals.taken;
            kept.fetch(arrivals.key_ahead());
            kept.link(arrivals.numbers[row], arrivals.first + row as Address, arrivals.rows.diffs[row]);
            arrivals.taken += 1;
        }
    }

    /// Reads what is on disk of the rows that the next changes will meet. Gives how far the changes can then be followed.
    fn prefetch(&mut self, following: &Following) -> usize {
        if !self.side.account.has_spilled() {
            return usize::MAX;
        }
        let changes = &following.changes[following.taken..];
        let (next, later) = changes.split_at(changes.len().min(self.side.keys_to_prefetch()));
        let linked = following.arrivals.as_ref().map_or(&[][..], |arrivals| {
            let before = later.first().map_or(Step::MAX, |change| change.step);
            arrivals.next_keys(arrivals.rows.steps[arrivals.taken..].partition_point(|&step| step < before))
        });
        self.side.prefetch(linked, &next.iter().map(|change| change.key).collect::<Vec<_>>());
        following.taken + next.len()
    }

    /// Lists what a change gives with the side's rows.
    fn follow(&mut self, following: &Following, output: &mut Emitter<Chunk>) {
        let Change { key, step, old, new } = following.changes[following.taken];
        let cause = Cause { key: following.taken as u32, step };
        let hand = self.side.hand;
        let Some(kept) = &mut self.side.rows else { return };
        kept.read(key, |store, found| {
            for &(row, copies) in found {
                self.results.with_only(cause, hand, row, new, copies);
                self.results.with_only(cause, hand, row, old, -copies);
            }
            if self.results.is_overfull() {
                let sources = hand.in_order(Source::Store(store), Source::Batch(&following.values));
                self.results.flush(&following.keys, sources, output);
            }
        });
    }

    fn flush(&mut self, following: &Following, output: &mut Emitter<Chunk>) {
        if let Some(kept) = &self.side.rows {
            let sources = self.side.hand.in_order(Source::Store(kept.rows()), Source::Batch(&following.values));
            self.results.flush(&following.keys, sources, output);
        }
    }
}

impl Machine for IndexJoin {
    type Input = Parcel;
    type Output = Chunk;

    const DIVISION: Division = Division::Anywhere;

    fn begin_round(&mut self, _: Moment<'_>) {
        self.side.begin_round();
        self.followed = 0;
    }

    fn apply(&mut self, _: Moment<'_>, parcels: &mut Updates<Parcel>, _: &mut Emitter<Chunk>) {
        parcels.for_each(|(parcel, ..)| self.side.arrived.push(parcel.chunk));
    }

    fn catch_up(&mut self, moment: Moment<'_>, output: &mut Emitter<Chunk>) -> bool {
        let mut following = self.following.take().unwrap_or_else(|| {
            let arrivals = self.side.admit(moment, &mut self.keys, true);
            self.side.admit_keys(self.keys.len());
            if let Some(arrivals) = &arrivals {
                self.look_up(arrivals, output);
            }
            self.begin_following(moment, arrivals)
        });

        let mut fetched = self.prefetch(&following);
        while let Some(&Change { step, .. }) = following.changes.get(following.taken) {
            if following.taken == fetched {
                self.flush(&following, output);
                fetched = self.prefetch(&following);
            }
            self.link(following.arrivals.as_mut(), step);
            self.follow(&following, output);
            following.taken += 1;

            if self.results.is_full() {
                self.flush(&following, output);
                if output.is_backed_up() {
                    self.following = Some(following);
                    return false;
                }
            }
        }
        self.link(following.arrivals.as_mut(), Step::MAX);
        self.flush(&following, output);
        true
    }

    fn end_round(&mut self, _: Moment<'_>, _: &mut Emitter<Chunk>) {
        side::compact(&mut self.keys, slice::from_mut(&mut self.side));
    }

    fn size(&self) -> Size {
        side::size(&self.keys, slice::from_ref(&self.side))
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        side::spill(&mut self.keys, slice::from_mut(&mut self.side), pressure);
    }

    fn part_of(parcel: &Parcel) -> u64 {
        side::part_of(parcel.input)
    }

    fn rows_in(parcel: &Parcel) -> usize {
        parcel.chunk.len()
    }

    fn rows_out(chunk: &Chunk) -> usize {
        chunk.len()
    }

    fn visit_groups(&mut self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        side::visit_groups(&self.keys, slice::from_ref(&self.side), visit);
    }
}
