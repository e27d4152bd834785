//! Folding a commit's rows into one state for each group before they are exchanged, so that a hot key costs nothing.

use std::ops::Range;

use super::aggregator::Payload;
use super::chunk::Chunk;
use crate::expr::aggregate::Accumulators;
use crate::expr::{AggregateCall, Functions};
use crate::operators::state::KeyMap;
use crate::operators::{Context, Data, Update, add_copies};
use crate::runtime::{Diff, Step};
use crate::value::{Batch, Column, PackedRows, Row, RowWriter, Values};

/// Fewer rows of one commit than this are not worth grouping.
const FEWEST_ROWS: usize = 64;

/// After grouping has not paid, this many tries are left out.
const PAUSE: u32 = 15;

/// A shorter piece of a commit says too little about the next to cause a pause.
const FEWEST_TELLING_ROWS: usize = 32 * FEWEST_ROWS;

/// Integer keys are numbered through an array while it has fewer slots than this for each row.
const SLOTS_PER_ROW: usize = 4;

/// Turns rows into the input of a `CallAggregator`, for one part of its calls.
///
/// The rows have the grouping columns, and then each call's filter, if it has one, and its inputs.
pub(super) struct Combiner {
    part: usize,
    group_width: usize,
    calls: Vec<Call>,
    context: Context,
    packed_keys: KeyMap<Row, ()>,
    integer_keys: KeyMap<i64, ()>,
    pause: u32,
}

struct Call {
    accumulators: Box<dyn Accumulators>,
    filter: Option<usize>,
    inputs: Range<usize>,
}

/// The group of each of some rows, and the first row of each group.
struct Grouping {
    groups: Vec<u32>,
    first_rows: Vec<usize>,
}

impl Combiner {
    pub(super) fn new(
        part: usize,
        group_width: usize,
        calls: &[AggregateCall],
        functions: &Functions,
        context: Context,
    ) -> Self {
        let mut next_column = group_width;
        let mut folded = Vec::new();
        for call in calls {
            let filter = call.filter.as_ref().map(|_| next_column);
            let first_input = next_column + usize::from(filter.is_some());
            next_column = first_input + call.inputs().len();
            folded.push(Call { accumulators: call.accumulators(functions), filter, inputs: first_input..next_column });
        }
        Self {
            part,
            group_width,
            calls: folded,
            context,
            packed_keys: KeyMap::default(),
            integer_keys: KeyMap::default(),
            pause: 0,
        }
    }

    pub(super) fn combine(&mut self, chunk: &Chunk) -> Vec<Update<(Row, Row)>> {
        let mut updates = Vec::new();
        let mut pack_row = row_packer(self.part, self.group_width, chunk);
        let mut start = 0;
        while start < chunk.len() {
            let (rows, last_step) = self.commit_from(chunk, start);
            start = rows.end;
            if let Some(step) = last_step
                && let Some(grouping) = self.group(chunk, rows.clone())
            {
                self.fold(chunk, rows, &grouping, step, &mut updates);
            } else {
                updates.extend(chunk.updates_of(rows, |_, row| pack_row(row)));
            }
        }
        updates
    }

    /// The rows from `start` that are in one commit, and its last step if they may be moved there.
    fn commit_from(&self, chunk: &Chunk, start: usize) -> (Range<usize>, Option<Step>) {
        let step = chunk.steps[start];
        let round = match self.context.rounds.at(step) {
            Some(round) if !self.context.grain.is_steps() => round,
            _ => return (start..chunk.len(), None),
        };
        let commit = round.commit_steps(step);
        let len = chunk.steps[start..].iter().take_while(|step| commit.contains(step)).count();
        (start..start + len, (len >= FEWEST_ROWS).then_some(commit.end - 1))
    }

    /// `None` if most rows are alone in their group.
    fn group(&mut self, chunk: &Chunk, rows: Range<usize>) -> Option<Grouping> {
        if self.pause > 0 {
            self.pause -= 1;
            return None;
        }
        let len = rows.len();
        let grouping = match &chunk.batch.columns()[..self.group_width] {
            [] => Grouping { groups: vec![0; len], first_rows: vec![rows.start] },
            [only] if let (Values::Int(keys), []) = (only.values(), only.nulls()) => {
                group_by_offset(keys, rows.clone())
                    .unwrap_or_else(|| group_by(&mut self.integer_keys, rows, |row| keys[row]))
            }
            keys => {
                let mut keys = PackedRows::new(keys);
                group_by(&mut self.packed_keys, rows, |row| keys.get(row))
            }
        };

        // A state is dearer to send and to merge than a row, so folding must save a third of them.
        let has_paid = grouping.first_rows.len() * 3 < len * 2;
        if has_paid {
            return Some(grouping);
        }
        if len >= FEWEST_TELLING_ROWS {
            self.pause = PAUSE;
        }
        None
    }

    fn fold(
        &mut self,
        chunk: &Chunk,
        rows: Range<usize>,
        grouping: &Grouping,
        step: Step,
        updates: &mut Vec<Update<(Row, Row)>>,
    ) {
        let group_count = grouping.first_rows.len();
        let diffs = &chunk.diffs[rows.clone()];
        let mut counts: Vec<Diff> = vec![0; group_count];
        for (&group, &diff) in grouping.groups.iter().zip(diffs) {
            let count = &mut counts[group as usize];
            *count = add_copies(*count, diff);
        }

        for call in &mut self.calls {
            let inputs = chunk.batch.select(call.inputs.clone()).slice(rows.clone());
            let Some(filter) = call.filter else {
                call.accumulators.fold_columns(group_count, &grouping.groups, inputs.columns(), diffs);
                continue;
            };
            let verdicts = chunk.batch.column(filter).slice(rows.clone());
            let (groups, passed) = passing(inputs, &grouping.groups, diffs, &verdicts);
            call.accumulators.fold_columns(group_count, &groups, passed.batch.columns(), &passed.diffs);
        }

        let keys = &chunk.batch.columns()[..self.group_width];
        let mut writer = RowWriter::default();
        updates.extend(grouping.first_rows.iter().enumerate().map(|(group, &first_row)| {
            let key = writer.pack(keys, first_row);
            Payload::Saved { part: self.part }.write(&mut writer);
            writer.int(counts[group]);
            for call in &self.calls {
                call.accumulators.save(group, &mut writer);
            }
            ((key, writer.finish()), step, 1)
        }));
    }
}

/// Packs each row's key and inputs.
pub(super) fn row_packer(part: usize, group_width: usize, chunk: &Chunk) -> impl FnMut(usize) -> (Row, Row) {
    let (keys, inputs) = chunk.batch.columns().split_at(group_width);
    let mut keys = PackedRows::new(keys);
    let mut inputs = PackedRows::after(Payload::Inputs { part }.tag(), inputs);
    move |row| (keys.get(row), inputs.get(row))
}

#[inline]
fn group_by<K: Data>(known: &mut KeyMap<K, ()>, rows: Range<usize>, mut key: impl FnMut(usize) -> K) -> Grouping {
    known.clear_for(known.len().min(rows.len()));
    let mut first_rows = Vec::new();
    let groups = rows.map(|row| {
        let key = key(row);
        known.find_or_insert(known.hash(&key), key, || first_rows.push(row)) as u32
    });
    Grouping { groups: groups.collect(), first_rows }
}

/// Integers that lie close together need no hashing.
fn group_by_offset(keys: &[i64], rows: Range<usize>) -> Option<Grouping> {
    let keys = &keys[rows.clone()];
    let (least, most) = keys.iter().fold((i64::MAX, i64::MIN), |(least, most), &key| (least.min(key), most.max(key)));
    let span = usize::try_from(most.abs_diff(least)).ok()?;
    if span >= SLOTS_PER_ROW * keys.len() {
        return None;
    }

    let mut numbers = vec![u32::MAX; span + 1];
    let mut first_rows = vec![0; keys.len() + 1];
    let mut count: u32 = 0;
    // Without a branch, since whether a key is new is hard to predict. Each row is noted as the first of the next
    // group, and is overwritten unless it does begin that group.
    let groups = keys.iter().zip(rows).map(|(key, row)| {
        let number = &mut numbers[key.abs_diff(least) as usize];
        first_rows[count as usize] = row;
        *number = count.min(*number);
        count += u32::from(*number == count);
        *number
    });
    let groups = groups.collect();
    first_rows.truncate(count as usize);
    Some(Grouping { groups, first_rows })
}

/// The groups, inputs and diffs of the rows that meet a call's filter.
fn passing(inputs: Batch, groups: &[u32], diffs: &[Diff], verdicts: &Column) -> (Vec<u32>, Chunk) {
    // The groups ride along in the place of steps.
    let steps = groups.iter().map(|&group| Step::from(group)).collect();
    let all = Chunk::new(inputs, steps, diffs.to_vec());
    let passed = all.where_true(verdicts);
    (passed.steps.iter().map(|&group| group as u32).collect(), passed)
}
