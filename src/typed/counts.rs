//! Checks that no key has too many rows, or too few.

use std::ops::RangeInclusive;

use super::graph::NodeId;
use super::{Data, Graph};
use crate::Error;
use crate::operators::state::KeyMap;
use crate::operators::{Emitter, Machine, Moment, Size, Updates, add_copies, by_value};
use crate::runtime::{Diff, abort};

impl Graph {
    /// Fails the commit in which the rows of some `key` come to a number that is not `allowed`.
    ///
    /// With `by_step` that holds after every step, and else after every commit.
    pub(super) fn check_counts<D: Data, K: Data>(
        &self,
        input: NodeId,
        by_step: bool,
        key: fn(D) -> K,
        allowed: RangeInclusive<Diff>,
        refusal: fn(&K, Diff) -> Error,
    ) {
        self.add(&[input], by_step, move |site| {
            let check =
                CountCheck { counts: KeyMap::default(), allowed: allowed.clone(), suspects: Vec::new(), refusal };
            site.run_routed(site.read(input, move |row, _| key(row)), by_value, check, |(), _| None::<()>)
        });
    }
}

struct CountCheck<K> {
    counts: KeyMap<K, Diff>,
    allowed: RangeInclusive<Diff>,
    /// The keys that have been out of range within the step, which its later updates may yet mend.
    suspects: Vec<K>,
    refusal: fn(&K, Diff) -> Error,
}

impl<K: Data> CountCheck<K> {
    fn end_step(&mut self) {
        for key in self.suspects.drain(..) {
            let count = self.counts.find(self.counts.hash(&key), &key).map_or(0, |entry| self.counts[entry]);
            if !self.allowed.contains(&count) {
                abort((self.refusal)(&key, count));
            }
        }
    }
}

impl<K: Data> Machine for CountCheck<K> {
    type Input = K;
    type Output = ();

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<K>, _: &mut Emitter<()>) {
        let mut current = None;
        for (key, step, diff) in updates {
            if current.replace(step) != Some(step) {
                self.end_step();
            }
            let entry = self.counts.find_or_insert(self.counts.hash(&key), key, || 0);
            let (key, count) = self.counts.entry_mut(entry);
            *count = add_copies(*count, diff);
            if !self.allowed.contains(count) {
                self.suspects.push(key.clone());
            } else if *count == 0 {
                self.counts.remove(entry);
            }
        }
        self.end_step();
    }

    fn size(&self) -> Size {
        Size { rows: self.counts.len(), bytes: self.counts.bytes() }
    }
}
