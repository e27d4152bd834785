//! Functional dependencies: which facts about a row determine which.

use std::ops::Range;

/// Something that is known of each row, such as a column's value.
pub(super) type Fact = usize;

/// Rows that agree on the facts `from` agree on the facts `to`.
struct Dependency {
    from: Vec<Fact>,
    to: Vec<Fact>,
}

/// Dependencies in the order in which they were added, so that those of one part of a plan are a range.
#[derive(Default)]
pub(super) struct Dependencies {
    fact_count: usize,
    all: Vec<Dependency>,
}

impl Dependencies {
    pub(super) fn new_fact(&mut self) -> Fact {
        self.fact_count += 1;
        self.fact_count - 1
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn add(&mut self, from: Vec<Fact>, to: Vec<Fact>) {
        self.all.push(Dependency { from, to });
    }

    /// Makes some dependencies hold only among the rows that also agree on `fact`.
    pub(super) fn weaken(&mut self, range: Range<usize>, fact: Fact) {
        for dependency in &mut self.all[range] {
            dependency.from.push(fact);
        }
    }

    /// Whether rows that agree on the given facts agree on the goal. It takes time in proportion to the size of the
    /// dependencies.
    pub(super) fn determine(&self, given: impl Iterator<Item = Fact>, goal: Fact) -> bool {
        // How many facts each dependency still lacks, and which dependencies wait for each fact.
        let mut missing: Vec<usize> = self.all.iter().map(|dependency| dependency.from.len()).collect();
        let mut waiting = vec![Vec::new(); self.fact_count];
        let mut pending: Vec<Fact> = given.collect();
        for (index, dependency) in self.all.iter().enumerate() {
            for &fact in &dependency.from {
                waiting[fact].push(index);
            }
            if dependency.from.is_empty() {
                pending.extend(&dependency.to);
            }
        }

        while let Some(fact) = pending.pop() {
            if fact == goal {
                return true;
            }
            for index in std::mem::take(&mut waiting[fact]) {
                missing[index] -= 1;
                if missing[index] == 0 {
                    pending.extend(&self.all[index].to);
                }
            }
        }
        false
    }
}
