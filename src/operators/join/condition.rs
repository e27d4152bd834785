//! What a join demands of a pair beyond equal keys.

use super::pair_copies;
use crate::runtime::{Diff, Step};

/// The most pairs that are tested at once.
const MOST_PAIRS: usize = 8192;

/// What a pair must satisfy beyond equal keys. It tests many of the pairs that one update makes, which is far cheaper
/// than one at a time. It gets their diffs and their step, for any problem that it reports.
pub(crate) type Condition<K, L, R> = Box<dyn FnMut(&K, &[(&L, &R, Diff)], Step) -> Vec<bool>>;

/// An update that seeks its matches.
pub(super) struct Probe<'a, K, V> {
    pub(super) key: &'a K,
    pub(super) row: &'a V,
    pub(super) step: Step,
    pub(super) diff: Diff,
}

/// Whether each of some pairs passes a condition. Without one, all do.
pub(super) struct Outcomes(Option<std::vec::IntoIter<bool>>);

impl Outcomes {
    /// For a left row with the rows that `rights` visits. Without a condition, that is not called.
    #[inline]
    pub(super) fn of_left<K, L, R: Clone>(
        condition: Option<&mut Condition<K, L, R>>,
        Probe { key, row: left, step, diff }: Probe<'_, K, L>,
        rights: impl FnOnce(&mut dyn FnMut(&R, Diff)),
    ) -> Self {
        let Some(condition) = condition else { return Self(None) };
        Self::of(rights, |rights| {
            let pairs: Vec<_> =
                rights.iter().map(|(right, copies)| (left, right, pair_copies(diff, *copies))).collect();
            condition(key, &pairs, step)
        })
    }

    /// The same for a right row.
    #[inline]
    pub(super) fn of_right<K, L: Clone, R>(
        condition: Option<&mut Condition<K, L, R>>,
        Probe { key, row: right, step, diff }: Probe<'_, K, R>,
        lefts: impl FnOnce(&mut dyn FnMut(&L, Diff)),
    ) -> Self {
        let Some(condition) = condition else { return Self(None) };
        Self::of(lefts, |lefts| {
            let pairs: Vec<_> = lefts.iter().map(|(left, copies)| (left, right, pair_copies(diff, *copies))).collect();
            condition(key, &pairs, step)
        })
    }

    fn of<V: Clone>(
        rows: impl FnOnce(&mut dyn FnMut(&V, Diff)),
        mut test: impl FnMut(&[(V, Diff)]) -> Vec<bool>,
    ) -> Self {
        let mut passed = Vec::new();
        let mut untested = Vec::new();
        rows(&mut |row, copies| {
            untested.push((row.clone(), copies));
            if untested.len() == MOST_PAIRS {
                passed.extend(test(&std::mem::take(&mut untested)));
            }
        });
        if !untested.is_empty() {
            passed.extend(test(&untested));
        }
        Self(Some(passed.into_iter()))
    }

    /// The outcome of the next pair, in the order in which they were given.
    #[inline]
    pub(super) fn next_passes(&mut self) -> bool {
        self.0.as_mut().is_none_or(|passed| passed.next() == Some(true))
    }
}
