//! The invertible aggregates: `COUNT`, `SUM` and `AVG`. Sums are exact, and only a result can overflow.

use super::Fold;
use super::fold::{for_each_present, read_present};
use crate::expr::Outcome;
use crate::operators::{ExactSum, Size};
use crate::runtime::Diff;
use crate::value::{Column, Decimal, RowReader, RowWriter, Values};

/// The rows in which no input is NULL.
pub(super) struct Count {
    pub(super) inputs: usize,
}

impl Fold for Count {
    type State = Diff;

    fn add(&self, count: &mut Diff, inputs: &mut RowReader<'_>, diff: Diff) {
        let mut is_present = true;
        for _ in 0..self.inputs {
            is_present &= read_present(inputs).is_some();
        }
        if is_present {
            *count += diff;
        }
    }

    fn add_columns(&self, counts: &mut [Diff], groups: &[u32], inputs: &[Column], diffs: &[Diff]) {
        let nullable: Vec<_> = inputs.iter().filter(|input| input.has_nulls()).collect();
        for (row, (&group, &diff)) in groups.iter().zip(diffs).enumerate() {
            counts[group as usize] += if nullable.iter().any(|input| input.is_null(row)) { 0 } else { diff };
        }
    }

    fn save(&self, count: &Diff, writer: &mut RowWriter) {
        writer.int(*count);
    }

    fn merge(&self, count: &mut Diff, saved: &mut RowReader<'_>) {
        *count += saved.int().unwrap_or_default();
    }

    fn result(&self, count: &mut Diff, writer: &mut RowWriter) -> Outcome<()> {
        writer.int(*count);
        Ok(())
    }
}

/// An exact total of one type of number.
pub(super) trait Total: Default + 'static {
    type Number: Copy;

    fn read(reader: &mut RowReader<'_>) -> Option<Self::Number>;
    fn numbers(column: &Column) -> &[Self::Number];
    fn add(&mut self, number: Self::Number, diff: Diff);
    fn save(&self, writer: &mut RowWriter);
    fn merge(&mut self, saved: &mut RowReader<'_>);
    fn write_sum(&self, writer: &mut RowWriter) -> Outcome<()>;
    fn to_f64(&self, scale: u8) -> f64;

    fn heap_bytes(&self) -> usize {
        0
    }
}

/// `SUM`, or `AVG` if `averages`. `scale` is that of a decimal input.
pub(super) struct Sum<T> {
    averages: bool,
    scale: u8,
    total: std::marker::PhantomData<T>,
}

impl<T> Sum<T> {
    pub(super) fn new(averages: bool, scale: u8) -> Self {
        Self { averages, scale, total: std::marker::PhantomData }
    }
}

impl<T: Total> Fold for Sum<T> {
    type State = (Diff, T);

    fn add(&self, (count, total): &mut (Diff, T), inputs: &mut RowReader<'_>, diff: Diff) {
        if let Some(number) = T::read(inputs) {
            *count += diff;
            total.add(number, diff);
        }
    }

    fn add_columns(&self, states: &mut [(Diff, T)], groups: &[u32], inputs: &[Column], diffs: &[Diff]) {
        let numbers = (T::numbers(&inputs[0]), inputs[0].nulls());
        for_each_present(states, groups, numbers, diffs, |(count, total), number, diff| {
            *count += diff;
            total.add(number, diff);
        });
    }

    fn save(&self, (count, total): &(Diff, T), writer: &mut RowWriter) {
        writer.int(*count);
        total.save(writer);
    }

    fn merge(&self, (count, total): &mut (Diff, T), saved: &mut RowReader<'_>) {
        *count += saved.int().unwrap_or_default();
        total.merge(saved);
    }

    fn result(&self, (count, total): &mut (Diff, T), writer: &mut RowWriter) -> Outcome<()> {
        if *count == 0 {
            writer.null();
        } else if self.averages {
            writer.double(total.to_f64(self.scale) / *count as f64);
        } else {
            total.write_sum(writer)?;
        }
        Ok(())
    }

    fn size(&self, (_, total): &(Diff, T)) -> Size {
        Size { rows: 0, bytes: total.heap_bytes() }
    }
}

#[derive(Default)]
pub(super) struct IntTotal(i128);

impl Total for IntTotal {
    type Number = i64;

    fn read(reader: &mut RowReader<'_>) -> Option<i64> {
        reader.int()
    }

    fn numbers(column: &Column) -> &[i64] {
        if let Values::Int(numbers) = column.values() { numbers } else { &[] }
    }

    #[inline]
    fn add(&mut self, number: i64, diff: Diff) {
        self.0 = self.0.wrapping_add(i128::from(number) * i128::from(diff));
    }

    fn save(&self, writer: &mut RowWriter) {
        writer.decimal(self.0);
    }

    fn merge(&mut self, saved: &mut RowReader<'_>) {
        self.0 = self.0.wrapping_add(saved.decimal().unwrap_or_default());
    }

    fn write_sum(&self, writer: &mut RowWriter) -> Outcome<()> {
        writer.int(self.0.try_into().map_err(|_| "the sum does not fit in a BIGINT")?);
        Ok(())
    }

    fn to_f64(&self, _: u8) -> f64 {
        self.0 as f64
    }
}

/// The upper and the lower 64 bits of the units add up apart, so that no partial sum can overflow.
#[derive(Default)]
pub(super) struct DecimalTotal {
    high: IntTotal,
    low: IntTotal,
}

impl DecimalTotal {
    /// The total as `high` × 2<sup>64</sup> + `low`, which is the same however it was reached.
    fn carried(&self) -> (i128, u64) {
        (self.high.0.wrapping_add(self.low.0 >> 64), self.low.0 as u64)
    }

    fn units(&self) -> Option<i128> {
        let (high, low) = self.carried();
        Some(i128::from(i64::try_from(high).ok()?) << 64 | i128::from(low))
    }
}

impl Total for DecimalTotal {
    type Number = i128;

    fn read(reader: &mut RowReader<'_>) -> Option<i128> {
        reader.decimal()
    }

    fn numbers(column: &Column) -> &[i128] {
        if let Values::Decimal(numbers) = column.values() { numbers } else { &[] }
    }

    #[inline]
    fn add(&mut self, units: i128, diff: Diff) {
        // The low half is signed, so the high half makes up for a negative one.
        let low = units as i64;
        let high = ((units - i128::from(low)) >> 64) as i64;
        self.low.add(low, diff);
        self.high.add(high, diff);
    }

    fn save(&self, writer: &mut RowWriter) {
        self.high.save(writer);
        self.low.save(writer);
    }

    fn merge(&mut self, saved: &mut RowReader<'_>) {
        self.high.merge(saved);
        self.low.merge(saved);
    }

    fn write_sum(&self, writer: &mut RowWriter) -> Outcome<()> {
        let units = self.units().filter(|units| Decimal::new(*units, 0).fits(Decimal::MAX_PRECISION));
        writer.decimal(units.ok_or("the sum has more than 38 digits")?);
        Ok(())
    }

    fn to_f64(&self, scale: u8) -> f64 {
        if let Some(units) = self.units() {
            return Decimal::new(units, scale).to_f64();
        }
        // Past 128 bits, the low half is far below a double's precision.
        let (high, _) = self.carried();
        high as f64 * 2_f64.powi(64) / 10_f64.powi(scale.into())
    }
}

impl Total for ExactSum {
    type Number = f64;

    fn read(reader: &mut RowReader<'_>) -> Option<f64> {
        reader.double()
    }

    fn numbers(column: &Column) -> &[f64] {
        if let Values::Double(numbers) = column.values() { numbers } else { &[] }
    }

    #[inline]
    fn add(&mut self, number: f64, diff: Diff) {
        ExactSum::add(self, number, diff);
    }

    fn save(&self, writer: &mut RowWriter) {
        self.write(writer);
    }

    fn merge(&mut self, saved: &mut RowReader<'_>) {
        ExactSum::merge(self, &ExactSum::read(saved));
    }

    fn write_sum(&self, writer: &mut RowWriter) -> Outcome<()> {
        writer.double(self.value());
        Ok(())
    }

    fn to_f64(&self, _: u8) -> f64 {
        self.value()
    }

    fn heap_bytes(&self) -> usize {
        ExactSum::heap_bytes(self)
    }
}
