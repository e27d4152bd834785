//! What the engine's threads have to tell, until a Python thread takes it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use millpond::{Error, Event, Problem, ProblemKind};

use crate::owned::lock;

/// A program that only follows its inputs may not ask for weeks.
const MAX_WARNINGS: usize = 100;

#[derive(Clone, Default)]
pub(crate) struct Notices(Arc<Mutex<Pending>>);

#[derive(Default)]
struct Pending {
    warnings: Vec<String>,
    warnings_left_out: u64,
    /// For each kind, the first and how many came after it.
    problems: BTreeMap<ProblemKind, (Problem, u64)>,
    failures: VecDeque<Error>,
}

impl Notices {
    pub(crate) fn hear(&self, event: Event<'_>) {
        match event {
            Event::Warning(warning) => self.warn([warning.to_owned()]),
            Event::Problem(problem) => self.add_problem(problem),
            _ => {}
        }
    }

    pub(crate) fn add_problem(&self, problem: &Problem) {
        let mut pending = lock(&self.0);
        let known = pending.problems.entry(problem.kind).and_modify(|(_, others)| *others += 1);
        known.or_insert_with(|| (problem.clone(), 0));
    }

    pub(crate) fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            let mut pending = lock(&self.0);
            if pending.warnings.len() < MAX_WARNINGS {
                pending.warnings.push(warning);
            } else {
                pending.warnings_left_out += 1;
            }
        }
    }

    pub(crate) fn fail(&self, error: Error) {
        lock(&self.0).failures.push_back(error);
    }

    pub(crate) fn take_failure(&self) -> Option<Error> {
        lock(&self.0).failures.pop_front()
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        let mut pending = lock(&self.0);
        let mut warnings = std::mem::take(&mut pending.warnings);
        match std::mem::take(&mut pending.warnings_left_out) {
            0 => {}
            left_out => warnings.push(format!("there were {left_out} more warnings")),
        }
        for (first, others) in std::mem::take(&mut pending.problems).into_values() {
            let effect = if first.kind == ProblemKind::Expression { "it gave NULL" } else { "it was left out" };
            warnings.push(match others {
                0 => format!("{first}; {effect}"),
                _ => format!("{first}; {effect}, and there were {others} more such problems"),
            });
        }
        warnings
    }
}
