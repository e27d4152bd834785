//! What a join demands of a pair beyond equal keys.

use crate::runtime::{Diff, Step};

/// What a pair must satisfy beyond equal keys. It tests all the pairs that one update makes, which is far cheaper than
/// one at a time. It gets their diffs and their step, for any problem that it reports.
pub(crate) type Condition<K, L, R> = Box<dyn FnMut(&K, &[(&L, &R, Diff)], Step) -> Vec<bool>>;

/// Whether each of some pairs passes a condition. Without one, all do.
pub(super) struct Outcomes(Option<std::vec::IntoIter<bool>>);

impl Outcomes {
    /// Without a condition, `pairs` is not read.
    #[inline]
    pub(super) fn of<'a, K, L: 'a, R: 'a>(
        pairs: impl Iterator<Item = (&'a L, &'a R, Diff)>,
        condition: Option<&mut Condition<K, L, R>>,
        key: &K,
        step: Step,
    ) -> Self {
        let Some(condition) = condition else { return Self(None) };
        let pairs: Vec<_> = pairs.collect();
        let passed = if pairs.is_empty() { Vec::new() } else { condition(key, &pairs, step) };
        Self(Some(passed.into_iter()))
    }

    /// The outcome of the next pair, in the order in which they were given.
    #[inline]
    pub(super) fn next_passes(&mut self) -> bool {
        self.0.as_mut().is_none_or(|passed| passed.next() == Some(true))
    }
}
