//! The clock and chance in a view. Both come from the round, so that replaying it gives the same rows on any workers.

use std::cell::RefCell;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::chunk::Chunk;
use crate::expr::{Expr, derive, seed_bytes};
use crate::operators::Rounds;
use crate::runtime::{Round, Step};
use crate::value::{Batch, Column, DataType, Value};

/// Adds the time and each row's entropy to the rows of some expressions, as two more columns.
pub(super) struct AmbientColumns {
    rounds: Rounds,
    width: usize,
    /// Tells these expressions from all others. `None` if none is random.
    site: Option<String>,
    /// How often each row has come in its step, for each unsettled round by its end.
    seen: RefCell<BTreeMap<Step, HashMap<[u8; 16], u64>>>,
}

impl AmbientColumns {
    /// Has the expressions, over rows of this width, read the new columns. `None` if they need neither.
    pub(super) fn for_expressions(
        expressions: &mut [Expr],
        width: usize,
        rounds: &Rounds,
        site: &Site,
    ) -> Option<Self> {
        if !expressions.iter().any(Expr::is_volatile) {
            return None;
        }
        // Rows whose columns were not all kept for this can be alike on two workers.
        let is_unsure = |expr: &Expr| expr.contains(|part| part.random_arguments().is_some_and(<[Expr]>::is_empty));
        let worker = if expressions.iter().any(is_unsure) { site.worker } else { 0 };
        let site = expressions.iter().any(Expr::is_random).then(|| format!("{} {} {worker}", site.view, site.number));

        let mut calls = 0;
        for expr in expressions {
            expr.set_clock(&Expr::column(width, DataType::TimestampTz));
            expr.set_entropy(&Expr::column(width + 1, DataType::Bytes), &mut || {
                calls += 1;
                calls
            });
        }
        Some(Self { rounds: rounds.clone(), width, site, seen: RefCell::default() })
    }

    pub(super) fn extend(&self, chunk: &Chunk) -> Batch {
        let round = chunk.steps.first().and_then(|step| self.rounds.at(*step)).unwrap_or_default();
        let mut batch = chunk.batch.select(0..self.width);
        let entropy = self.site.as_ref().map(|site| self.entropy(site, &round, &batch, &chunk.steps));
        batch.push_column(Column::repeat(&DataType::TimestampTz, &Value::TimestampTz(round.now), chunk.len()));
        batch.push_column(entropy.unwrap_or_else(|| Column::unread(chunk.len())));
        batch
    }

    /// Equal rows of one step meet on one worker, and it does not matter which of them gets which value.
    fn entropy(&self, site: &str, round: &Round, rows: &Batch, steps: &[Step]) -> Column {
        let seen = &mut *self.seen.borrow_mut();
        let oldest = self.rounds.oldest().map_or(0, |oldest| oldest.end);
        seen.retain(|&end, _| end >= oldest);
        let seen = seen.entry(round.end).or_default();

        let seed = seed_bytes(round.seed);
        let entropies = rows.pack().into_iter().zip(steps).map(|(row, step)| {
            let identity = derive(&[&seed, site.as_bytes(), &step.to_le_bytes(), row.bytes()]);
            let times = seen.entry(identity).or_default();
            *times += 1;
            Value::Bytes([&identity[..], &times.to_le_bytes()].concat())
        });
        Column::from_values(&DataType::Bytes, entropies)
    }
}

/// Where some expressions stand.
#[derive(Clone)]
pub(super) struct Site {
    pub(super) view: String,
    /// Among those of the view, in the order in which they are built.
    pub(super) number: usize,
    pub(super) worker: usize,
}
