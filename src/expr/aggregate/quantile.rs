//! The median and other percentiles, exactly.

use super::Fold;
use super::fold::{merge_counted, read_present};
use super::ranked::Ranked;
use crate::expr::Outcome;
use crate::operators::Size;
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{DataType, Interval, Row, RowReader, RowWriter, Value};

pub(super) struct Quantile {
    pub(super) fraction: f64,
    pub(super) descending: bool,
    /// Without one, the result is one of the values.
    pub(super) interpolation: Option<Interpolation>,
}

/// Writes what lies a share of the way from one packed value to another.
pub(super) type Interpolation = fn(&Row, &Row, f64, &mut RowWriter);

pub(super) fn between_doubles(low: &Row, high: &Row, share: f64, writer: &mut RowWriter) {
    let [low, high] = [low, high].map(|row| row.reader().double().unwrap_or_default());
    let gap = high - low;
    let between = if low == high {
        low
    } else if gap.is_finite() {
        low + gap * share
    } else {
        // This form is less exact, but does not overflow.
        low * (1.0 - share) + high * share
    };
    writer.double(between);
}

pub(super) fn between_integers(low: &Row, high: &Row, share: f64, writer: &mut RowWriter) {
    let [low, high] = [low, high].map(|row| row.reader().int().unwrap_or_default() as f64);
    writer.double(low + (high - low) * share);
}

/// The result keeps the scale, and is cut towards zero.
pub(super) fn between_decimals(low: &Row, high: &Row, share: f64, writer: &mut RowWriter) {
    let [low, high] = [low, high].map(|row| row.reader().decimal().unwrap_or_default());
    let distance = high.abs_diff(low) as f64 * share;
    let distance = if low as f64 + distance < 0.0 { distance.ceil() } else { distance };
    writer.decimal(low.saturating_add_unsigned(distance as u128).min(high));
}

/// NULL if the two are further apart than an interval can be long.
pub(super) fn between_intervals(low: &Row, high: &Row, share: f64, writer: &mut RowWriter) {
    let between = match [low, high].map(|row| row.reader().value(&DataType::Interval)) {
        [Value::Interval(low), Value::Interval(high)] => {
            let gap = low.times(-1).and_then(|negated| high.plus(negated));
            gap.and_then(|gap| low.plus(Interval::scaled(gap.parts(), |part| part * share)?))
        }
        _ => None,
    };
    writer.value(&between.into());
}

impl Quantile {
    /// The values on either side of the fraction, and how far it is from the first to the second.
    fn around<'a>(&self, ranked: &'a mut Ranked) -> Option<(&'a Row, &'a Row, f64)> {
        let fraction = if self.descending { 1.0 - self.fraction } else { self.fraction };
        let position = (ranked.copies() - 1) as f64 * fraction;
        let (low, next) = ranked.at_and_after(position as Diff)?;
        Some((low, if position.fract() == 0.0 { low } else { next? }, position.fract()))
    }

    /// The first value with at least the fraction of all values at or before it.
    fn nearest<'a>(&self, ranked: &'a mut Ranked) -> Option<&'a Row> {
        let count = ranked.copies();
        let after = (count as f64 - count as f64 * self.fraction) as Diff;
        let place = (count - after).max(1);
        ranked.at(if self.descending { count - place } else { place - 1 })
    }
}

impl Fold for Quantile {
    type State = Ranked;

    fn add(&self, ranked: &mut Ranked, inputs: &mut RowReader<'_>, diff: Diff) {
        if let Some(value) = read_present(inputs) {
            ranked.update(Row::from_bytes(value), diff);
        }
    }

    fn save(&self, ranked: &Ranked, writer: &mut RowWriter) {
        ranked.save(writer);
    }

    fn merge(&self, ranked: &mut Ranked, saved: &mut RowReader<'_>) {
        merge_counted(self, ranked, saved);
    }

    fn result(&self, ranked: &mut Ranked, writer: &mut RowWriter) -> Outcome<()> {
        match self.interpolation {
            Some(between) => match self.around(ranked) {
                Some((low, high, share)) => between(low, high, share, writer),
                None => writer.null(),
            },
            None => match self.nearest(ranked) {
                Some(value) => writer.packed(value.bytes()),
                None => writer.null(),
            },
        }
        Ok(())
    }

    fn spill(&self, ranked: &mut Ranked, account: &Account) {
        ranked.spill(account);
    }

    fn size(&self, ranked: &Ranked) -> Size {
        ranked.size()
    }
}
