//! The keys of a columnar machine whose saved state is out of date.

use super::chunk::CHUNK_ROWS;
use super::saving::RowRecorder;
use crate::operators::state::{Bitmap, KeyNumber, KeySet, NONE};
use crate::runtime::Diff;
use crate::value::Row;

/// Changed keys are recorded once they weigh this much, so that a busy one is recorded seldom, and little is left to do at
/// a checkpoint.
const MOST_PENDING_WEIGHT: usize = 2 << 20;

/// Gives some keys' values with their diffs, or `None` for one that has none.
pub(super) type ValuesOf<'a> = &'a dyn Fn(&[KeyNumber]) -> Vec<Option<(Row, Diff)>>;

#[derive(Default)]
pub(super) struct Unrecorded {
    recorder: RowRecorder,
    changed: Bitmap,
    /// The keys from this one on have never been recorded.
    first_new: usize,
}

impl Unrecorded {
    pub(super) fn new(recorder: RowRecorder, keys: &KeySet) -> Self {
        Self { recorder, changed: Bitmap::default(), first_new: keys.len() }
    }

    /// Any of them may be `NONE`.
    #[inline]
    pub(super) fn note(&mut self, keys: impl Iterator<Item = KeyNumber>) {
        if self.recorder.is_on() {
            keys.filter(|&key| key != NONE).for_each(|key| self.changed.insert(key as usize));
        }
    }

    /// Whether enough have changed, of keys that each weigh about this much with their values.
    pub(super) fn is_due(&self, weight: usize) -> bool {
        self.changed.count() * weight >= MOST_PENDING_WEIGHT
    }

    /// It must be called before the keys are numbered afresh.
    pub(super) fn record(&mut self, keys: &KeySet, values_of: ValuesOf<'_>) {
        for numbers in std::mem::take(&mut self.changed).within(0..keys.len()).chunks(CHUNK_ROWS) {
            let entries = keys.keys().gather(numbers).pack().into_iter().zip(values_of(numbers));
            for ((key, value), &number) in entries.zip(numbers) {
                if (number as usize) < self.first_new {
                    self.recorder.forget(|| key.clone());
                }
                if let Some((value, diff)) = value {
                    self.recorder.add(|| (key, value), diff);
                }
            }
        }
        self.first_new = keys.len();
    }

    pub(super) fn note_renumbered(&mut self, keys: &KeySet) {
        self.first_new = keys.len();
    }
}

/// Gives every key that has a value.
pub(super) fn save_all(keys: &KeySet, values_of: ValuesOf<'_>, save: &mut dyn FnMut((Row, Row), Diff)) {
    for start in (0..keys.len()).step_by(CHUNK_ROWS) {
        let numbers: Vec<KeyNumber> = (start..keys.len().min(start + CHUNK_ROWS)).map(|key| key as KeyNumber).collect();
        let entries = keys.keys().gather(&numbers).pack().into_iter().zip(values_of(&numbers));
        entries
            .filter_map(|(key, value)| Some((key, value?)))
            .for_each(|(key, (value, diff))| save((key, value), diff));
    }
}
