//! `SUM` and `AVG` of intervals. Months, days and microseconds add up apart.

use super::Fold;
use crate::expr::Outcome;
use crate::runtime::Diff;
use crate::value::{DataType, Interval, RowReader, RowWriter, Value};

pub(super) struct IntervalSum {
    pub(super) averages: bool,
}

#[derive(Default)]
pub(super) struct Totals {
    count: Diff,
    parts: [i128; 3],
}

impl Fold for IntervalSum {
    type State = Totals;

    fn add(&self, totals: &mut Totals, inputs: &mut RowReader<'_>, diff: Diff) {
        let Value::Interval(interval) = inputs.value(&DataType::Interval) else { return };
        totals.count += diff;
        for (total, part) in totals.parts.iter_mut().zip(interval.parts()) {
            *total = total.wrapping_add(part * i128::from(diff));
        }
    }

    fn save(&self, totals: &Totals, writer: &mut RowWriter) {
        writer.int(totals.count);
        for total in totals.parts {
            writer.decimal(total);
        }
    }

    fn merge(&self, totals: &mut Totals, saved: &mut RowReader<'_>) {
        totals.count += saved.int().unwrap_or_default();
        for total in &mut totals.parts {
            *total = total.wrapping_add(saved.decimal().unwrap_or_default());
        }
    }

    fn result(&self, totals: &mut Totals, writer: &mut RowWriter) -> Outcome<()> {
        let [months, days, micros] = totals.parts;
        let result = match totals.count {
            0 => Some(Value::Null),
            count if self.averages => Interval::scaled(totals.parts, |total| total / count as f64).map(Value::from),
            _ => Interval::of_parts(months, days, micros).map(Value::from),
        };
        writer.value(&result.ok_or("the sum is too long for an INTERVAL")?);
        Ok(())
    }
}
