//! Top-N: the first rows of each group.

use std::any::Any;
use std::convert::Infallible;

use serde::{Deserialize, Serialize};

use crate::operators::state::{Leaders, MOST_FROZEN_ROWS, Spill, SpillMap};
use crate::operators::{Data, Emitter, Machine, Moment, Recorder, Save, Size, Updates, consolidate};
use crate::runtime::{Diff, Step};
use crate::spill::{Account, Pressure};

/// Which rows of a group are kept, and how they are numbered.
#[derive(Clone, Copy)]
pub(crate) struct Ranks {
    /// Rows of this rank or lower are skipped.
    pub(crate) offset: u64,
    /// The highest rank that is kept.
    pub(crate) last: u64,
    /// Whether rows with equal sort keys share a rank.
    pub(crate) ties: bool,
    /// Whether ranks that are shared leave no gap.
    pub(crate) dense: bool,
    /// Whether the output has ranks. Without them it has zeros, and a row that only moves is no change.
    pub(crate) shown: bool,
}

/// The first rows of each group, by sort key `S` and then by value.
pub(crate) struct Top<K, S, V> {
    groups: SpillMap<K, Group<S, V>>,
    ranks: Ranks,
    /// If nothing is retracted, a row that has dropped out cannot come back, and is forgotten.
    append_only: bool,
    /// The entries whose kept rows may have changed since they were last shown.
    touched: Vec<usize>,
    /// What the groups hold.
    held: Size,
    recorder: Recorder<(K, (S, V))>,
}

/// Rows with their ranks and copies.
type Ranked<V> = Vec<((V, u64), Diff)>;

#[derive(Serialize, Deserialize)]
#[serde(bound = "S: Data, V: Data")]
struct Group<S, V> {
    rows: Leaders<S, V>,
    shown: Ranked<V>,
    /// If all ranks are taken, the last sort key that has one. Changes after it cannot matter.
    cutoff: Option<S>,
    is_touched: bool,
}

impl<S: Data, V: Data> Spill for Group<S, V> {
    #[inline]
    fn size(&self) -> Size {
        let shown = self.shown.capacity() * size_of::<((V, u64), Diff)>();
        Size { rows: self.rows.len(), bytes: self.rows.bytes() + shown }
    }

    fn is_large(&self) -> bool {
        self.rows.len() > MOST_FROZEN_ROWS
    }

    fn spill(&mut self, account: &Account, held: &mut Size) {
        *held -= self.size();
        self.rows.spill(account);
        *held += self.size();
    }
}

impl<S: Data, V: Data> Group<S, V> {
    /// The rows to show, and how many entries have a rank that is kept or skipped.
    fn rank(&mut self, ranks: Ranks) -> (Ranked<V>, usize) {
        loop {
            let ranked = self.rank_front(ranks);
            if self.cutoff.is_some() || ranks.last == 0 || !self.rows.extend_front() {
                return ranked;
            }
        }
    }

    /// Leaves no cutoff if the leading rows are too few to take all ranks.
    fn rank_front(&mut self, ranks: Ranks) -> (Ranked<V>, usize) {
        let mut shown = Vec::new();
        let mut ranked = 0;
        let mut rows_seen = 0_u64;
        let mut rank = 0;
        let mut previous = None;
        for ((sort_key, value), &copies) in self.rows.front().iter() {
            let shares_rank = ranks.ties && previous == Some(sort_key);
            if !shares_rank {
                rank = if ranks.dense { rank + 1 } else { rows_seen + 1 };
            }
            if rank > ranks.last {
                break;
            }
            rows_seen = rows_seen.saturating_add(copies.unsigned_abs());
            previous = Some(sort_key);
            ranked += 1;

            // Without ties each copy has a rank of its own, and only some of them may be kept.
            let lowest = rank.max(ranks.offset.saturating_add(1));
            let highest = if ranks.ties { rank } else { rows_seen.min(ranks.last) };
            if lowest > highest {
                continue;
            }
            match (ranks.ties, ranks.shown) {
                (true, true) => shown.push(((value.clone(), rank), copies)),
                (true, false) => shown.push(((value.clone(), 0), copies)),
                (false, true) => shown.extend((lowest..=highest).map(|rank| ((value.clone(), rank), 1))),
                (false, false) => shown.push(((value.clone(), 0), (highest - lowest + 1) as Diff)),
            }
        }

        let ranks_taken = if ranks.dense { rank } else { rows_seen };
        let is_full = ranked < self.rows.front().len() || ranks_taken >= ranks.last;
        self.cutoff = if is_full { previous.cloned() } else { None };
        shown.shrink_to_fit();
        (shown, ranked)
    }
}

impl<K: Data, S: Data, V: Data> Top<K, S, V> {
    pub(crate) fn new(ranks: Ranks, append_only: bool) -> Self {
        Self {
            groups: SpillMap::default(),
            ranks,
            append_only,
            touched: Vec::new(),
            held: Size::default(),
            recorder: Recorder::default(),
        }
    }

    /// Emits the changes of the groups touched since the last call, and forgets those that emptied.
    fn show(&mut self, step: Step, output: &mut Emitter<(K, (V, u64))>) {
        self.touched.sort_unstable();
        // From the last, because a removal moves the last entry.
        while let Some(entry) = self.touched.pop() {
            let (key, group) = self.groups.entry_mut(entry);
            self.held -= group.size();
            let (shown, ranked) = group.rank(self.ranks);
            let mut changes = std::mem::replace(&mut group.shown, shown);
            for (_, copies) in &mut changes {
                *copies = -*copies;
            }
            changes.extend(group.shown.iter().cloned());
            consolidate(&mut changes);
            for (row, diff) in changes {
                output.emit((key.clone(), row), step, diff);
            }

            while self.append_only
                && group.rows.len() > ranked
                && let Some((row, copies)) = group.rows.pop_leader()
            {
                self.recorder.add(|| (key.clone(), row), -copies);
            }
            group.is_touched = false;
            if group.rows.is_empty() {
                self.groups.remove(entry);
            } else {
                self.held += group.size();
            }
        }
    }
}

impl<K: Data, S: Data, V: Data> Machine for Top<K, S, V> {
    type Input = (K, (S, V));
    type Output = (K, (V, u64));

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
        let hashes = self.groups.thaw(updates.as_slice().iter().map(|((key, _), ..)| key), &mut self.held);
        let mut current = updates.as_slice().first().map_or(0, |update| update.1);
        // Rows that will be forgotten are not worth setting aside.
        let needed = if self.append_only { u64::MAX } else { self.ranks.last };
        for (index, ((key, row), step, diff)) in updates.enumerate() {
            if step != current {
                self.show(current, output);
                current = step;
            }
            let create = || Group { rows: Leaders::default(), shown: Vec::new(), cutoff: None, is_touched: false };
            let hash = self.groups.fetch(&hashes, index);
            let entry = self.groups.find_or_insert(hash, key, create);
            let (key, group) = self.groups.entry_mut(entry);
            let matters = group.cutoff.as_ref().is_none_or(|cutoff| row.0 <= *cutoff);
            if matters || !self.append_only {
                self.held -= group.size();
                self.recorder.add(|| (key.clone(), row.clone()), diff);
                group.rows.update(row, diff, needed);
                self.held += group.size();
            }
            if matters && !group.is_touched {
                group.is_touched = true;
                self.touched.push(entry);
            }
            self.groups.relieve(&mut self.held);
        }
        self.show(current, output);
    }

    fn size(&self) -> Size {
        [self.held, self.groups.size()].into_iter().sum()
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.groups.spill(pressure, &mut self.held);
    }

    fn visit_groups(&mut self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        self.groups.for_each(&mut self.held, |key, group, _| visit(key, group.rows.len()));
    }
}

impl<K: Data, S: Data, V: Data> Save for Top<K, S, V> {
    type Slot = Infallible;

    fn save(&mut self, save: &mut dyn FnMut(Self::Input, Diff)) {
        self.groups.for_each(&mut self.held, |key, group, _| {
            group.rows.for_each(|row, copies| save((key.clone(), row.clone()), copies));
        });
    }

    fn record_to(&mut self, recorder: Recorder<Self::Input>) {
        self.recorder = recorder;
    }
}
