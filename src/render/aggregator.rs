//! A view's aggregate calls, as one aggregator over packed rows.

use std::collections::HashMap;

use crate::expr::aggregate::Accumulators;
use crate::expr::{AggregateCall, Functions};
use crate::operators::group::{Aggregator, SaveAggregator};
use crate::operators::state::prefetch;
use crate::operators::{Size, add_copies};
use crate::plan::physical::Aggregate;
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{Row, RowReader, RowWriter};

/// What an input row holds, as told by its first value. These numbers are part of the stored format.
#[derive(Clone, Copy)]
pub(super) enum Payload {
    /// One row's inputs for the calls of a part, each after its filter's verdict if it has one.
    Inputs { part: usize },
    /// A count of rows, and the saved state of each call of a part.
    Saved { part: usize },
    /// The final result of a window that has closed.
    Result,
    /// Keeps a group from disappearing: the one row of an aggregate with no `GROUP BY`.
    Presence,
}

impl Payload {
    #[inline]
    pub(super) fn tag(self) -> i64 {
        match self {
            Self::Inputs { part } => 2 * part as i64,
            Self::Saved { part } => 2 * part as i64 + 1,
            Self::Result => -1,
            Self::Presence => -2,
        }
    }

    #[inline]
    pub(super) fn write(self, writer: &mut RowWriter) {
        writer.int(self.tag());
    }

    #[inline]
    fn read(reader: &mut RowReader<'_>) -> Self {
        match reader.int().unwrap_or_default() {
            -1 => Self::Result,
            -2 => Self::Presence,
            tag if tag % 2 == 0 => Self::Inputs { part: tag as usize / 2 },
            tag => Self::Saved { part: tag as usize / 2 },
        }
    }
}

struct Call {
    accumulators: Box<dyn Accumulators>,
    /// For a call with a filter, how many inputs to pass over if it is not met.
    filtered_inputs: Option<usize>,
}

/// Keeps each call's states side by side, and knows a group by its number in them.
///
/// The calls are in parts, which get their rows separately. Part 0 has the calls of the direct stage, and each of the
/// others the call of one spread stage.
pub(super) struct CallAggregator {
    calls: Vec<Call>,
    parts: Vec<Vec<usize>>,
    /// Each group's rows in part 0, and in the others.
    rows: Vec<[Diff; 2]>,
    /// The numbers of groups that have gone.
    free: Vec<u32>,
    /// The rows of closed windows that were restored from a checkpoint.
    results: HashMap<u32, Row>,
    writer: RowWriter,
}

impl CallAggregator {
    pub(super) fn new(aggregate: &Aggregate, functions: &Functions) -> Self {
        let call = |call: &AggregateCall| Call {
            accumulators: call.accumulators(functions),
            filtered_inputs: call.filter.as_ref().map(|_| call.inputs().len()),
        };
        let mut parts = vec![aggregate.direct_calls().to_vec()];
        parts.extend(aggregate.spread.iter().map(|stage| vec![stage.call]));
        Self {
            calls: aggregate.merging_calls().iter().map(call).collect(),
            parts,
            rows: Vec::new(),
            free: Vec::new(),
            results: HashMap::new(),
            writer: RowWriter::default(),
        }
    }

    #[inline]
    fn count(&mut self, group: usize, part: usize, more: Diff) {
        let rows = &mut self.rows[group][part.min(1)];
        *rows = add_copies(*rows, more);
    }

    /// The state of a part's calls. Only part 0 has its count of rows.
    fn saved(&self, group: usize, part: usize) -> Row {
        let mut writer = RowWriter::default();
        Payload::Saved { part }.write(&mut writer);
        writer.int(if part == 0 { self.rows[group][0] } else { 0 });
        for &call in &self.parts[part] {
            self.calls[call].accumulators.save(group, &mut writer);
        }
        writer.finish()
    }
}

impl Aggregator for CallAggregator {
    type Input = Row;
    type State = u32;
    /// Each call's result, then why any failed or else NULL.
    type Output = Row;

    fn create(&mut self) -> u32 {
        if let Some(reused) = self.free.pop() {
            return reused;
        }
        for call in &mut self.calls {
            call.accumulators.push();
        }
        // Growing by a quarter wastes less than doubling.
        if self.rows.len() == self.rows.capacity() {
            self.rows.reserve_exact((self.rows.len() / 4).max(4));
        }
        self.rows.push([0; 2]);
        self.rows.len() as u32 - 1
    }

    #[inline]
    fn fetch(&self, state: &u32) {
        prefetch(&self.rows[*state as usize]);
        self.calls.iter().for_each(|call| call.accumulators.fetch(*state as usize));
    }

    #[inline]
    fn add(&mut self, state: &mut u32, input: Row, diff: Diff) {
        let group = *state as usize;
        let mut reader = input.reader();
        match Payload::read(&mut reader) {
            Payload::Inputs { part } => {
                self.count(group, part, diff);
                for &call in &self.parts[part] {
                    let call = &mut self.calls[call];
                    match call.filtered_inputs {
                        Some(inputs) if reader.boolean() != Some(true) => _ = reader.packed_values(inputs),
                        _ => call.accumulators.add(group, &mut reader, diff),
                    }
                }
            }
            Payload::Saved { part } => {
                self.count(group, part, reader.int().unwrap_or_default());
                for &call in &self.parts[part] {
                    self.calls[call].accumulators.merge(group, &mut reader);
                }
            }
            Payload::Result => {
                let results_and_failure = reader.packed_values(self.calls.len() + 1);
                self.results.insert(*state, Row::from_bytes(results_and_failure));
            }
            Payload::Presence => self.count(group, 1, diff),
        }
    }

    fn output(&mut self, state: &mut u32) -> Option<Row> {
        let group = *state as usize;
        if self.rows[group] == [0; 2] {
            return self.results.get(state).cloned();
        }
        let mut failure = None;
        for call in &mut self.calls {
            if let Err(why) = call.accumulators.result(group, &mut self.writer) {
                self.writer.null();
                failure.get_or_insert(why);
            }
        }
        match failure {
            Some(why) => self.writer.text(&why),
            None => self.writer.null(),
        }
        Some(self.writer.finish())
    }

    fn merge(&mut self, state: &mut u32, other: u32) {
        self.add(state, self.saved(other as usize, 0), 1);
        self.destroy(other);
    }

    fn destroy(&mut self, state: u32) {
        for call in &mut self.calls {
            call.accumulators.reset(state as usize);
        }
        self.rows[state as usize] = [0; 2];
        if !self.results.is_empty() {
            self.results.remove(&state);
        }
        self.free.push(state);
    }

    fn rows(&self, state: &u32) -> usize {
        let [own, of_other_parts] = self.rows[*state as usize];
        (if own > 0 { own } else { of_other_parts }) as usize
    }

    fn size(&self) -> Size {
        let bytes = self.rows.capacity() * size_of::<[Diff; 2]>() + self.free.capacity() * size_of::<u32>();
        let own = Size { rows: 0, bytes };
        self.calls.iter().map(|call| call.accumulators.size()).chain([own]).sum()
    }

    fn stays(&mut self, state: &mut u32, account: &Account) -> bool {
        let calls = self.calls.iter_mut();
        calls.fold(false, |stays, call| call.accumulators.spill_if_large(*state as usize, account) | stays)
    }

    fn inputs(&self, state: &u32) -> Vec<(Row, Diff)> {
        let group = *state as usize;
        let mut inputs: Vec<_> = (0..self.parts.len()).map(|part| (self.saved(group, part), 1)).collect();
        let [_, of_other_parts] = self.rows[group];
        if of_other_parts != 0 {
            let mut writer = RowWriter::default();
            Payload::Presence.write(&mut writer);
            inputs.push((writer.finish(), of_other_parts));
        }
        inputs.extend(self.results.get(state).map(|result| (Self::save_output(result), 1)));
        inputs
    }

    fn shrink(&mut self, states: Vec<&mut u32>) {
        let kept: Vec<usize> =
            states.into_iter().zip(0..).map(|(state, new)| std::mem::replace(state, new) as usize).collect();
        self.calls.iter_mut().for_each(|call| call.accumulators.retain(&kept));
        self.rows = kept.iter().map(|&group| self.rows[group]).collect();
        self.results =
            (0..).zip(&kept).filter_map(|(new, &old)| Some((new, self.results.remove(&(old as u32))?))).collect();
        self.free = Vec::new();
    }
}

/// Only part 0 is saved. The operators that feed the others save their own state, and feed them again.
impl SaveAggregator for CallAggregator {
    fn save(&self, state: &u32, save: &mut dyn FnMut(Row, Diff)) {
        if self.rows[*state as usize][0] != 0 {
            save(self.saved(*state as usize, 0), 1);
        }
    }

    fn is_saved(&self, input: &Row) -> bool {
        matches!(
            Payload::read(&mut input.reader()),
            Payload::Inputs { part: 0 } | Payload::Saved { part: 0 } | Payload::Result
        )
    }

    fn values(&self, state: &u32) -> usize {
        self.parts[0].iter().map(|&call| self.calls[call].accumulators.values(*state as usize)).sum()
    }

    fn save_output(output: &Row) -> Row {
        let mut writer = RowWriter::default();
        Payload::Result.write(&mut writer);
        writer.packed(output.bytes());
        writer.finish()
    }
}
