//! Variance, covariance and what is made of them.
//!
//! The textbook formula n·Σxy − Σx·Σy cancels badly in floating point. Here every product and sum in it is exact,
//! so it is invertible, depends on no order, and is rounded only at the end.

use super::Fold;
use crate::expr::Outcome;
use crate::operators::{ExactSum, Size};
use crate::runtime::Diff;
use crate::value::{RowReader, RowWriter};

/// A sum of products. What rounding takes from each adds up apart, which keeps both sums within 128 bits.
type Products = [ExactSum; 2];

fn add_product([rounded, lost]: &mut Products, a: f64, b: f64, copies: Diff) {
    rounded.add(a * b, copies);
    lost.add(a.mul_add(b, -(a * b)), copies);
}

/// Doubles that add up to exactly this sum.
fn terms(sum: &ExactSum) -> impl Iterator<Item = f64> + use<> {
    let mut rest = sum.clone();
    let mut has_ended = false;
    std::iter::from_fn(move || {
        let term = rest.value();
        if has_ended || term == 0.0 {
            return None;
        }
        rest.add(term, -1);
        // Whatever is finite in such a sum makes no difference to it.
        has_ended = !term.is_finite();
        Some(term)
    })
}

/// The sum of the products of the deviations from the means.
fn co_deviation(count: Diff, x: &ExactSum, y: &ExactSum, products: &Products) -> f64 {
    let mut scaled = Products::default();
    for (total, sum) in scaled.iter_mut().zip(products) {
        for term in terms(sum) {
            total.add(term, count);
        }
    }
    for a in terms(x) {
        for b in terms(y) {
            add_product(&mut scaled, a, b, -1);
        }
    }
    let [mut total, lost] = scaled;
    total.merge(&lost);
    total.value() / count as f64
}

/// The sums that a variance needs.
#[derive(Default)]
pub(super) struct Sums {
    count: Diff,
    values: ExactSum,
    squares: Products,
}

impl Sums {
    fn add(&mut self, x: f64, copies: Diff) {
        self.count += copies;
        self.values.add(x, copies);
        add_product(&mut self.squares, x, x, copies);
    }

    /// Squares too small for a double can leave the total a little below zero.
    fn deviation(&self) -> f64 {
        co_deviation(self.count, &self.values, &self.values, &self.squares).clamp(0.0, f64::INFINITY)
    }

    fn save(&self, writer: &mut RowWriter) {
        writer.int(self.count);
        for sum in &self.squares {
            sum.write(writer);
        }
        self.values.write(writer);
    }

    fn merge(&mut self, saved: &mut RowReader<'_>) {
        self.count += saved.int().unwrap_or_default();
        for sum in &mut self.squares {
            sum.merge(&ExactSum::read(saved));
        }
        self.values.merge(&ExactSum::read(saved));
    }

    fn heap_bytes(&self) -> usize {
        self.squares.iter().chain([&self.values]).map(ExactSum::heap_bytes).sum()
    }
}

/// A statistic of one variable, from the count and the sum of squared deviations.
pub(super) struct Spread(pub(super) fn(f64, f64) -> Option<f64>);

impl Fold for Spread {
    type State = Sums;

    fn add(&self, sums: &mut Sums, inputs: &mut RowReader<'_>, diff: Diff) {
        if let Some(x) = inputs.double() {
            sums.add(x, diff);
        }
    }

    fn save(&self, sums: &Sums, writer: &mut RowWriter) {
        sums.save(writer);
    }

    fn merge(&self, sums: &mut Sums, saved: &mut RowReader<'_>) {
        sums.merge(saved);
    }

    fn result(&self, sums: &mut Sums, writer: &mut RowWriter) -> Outcome<()> {
        writer.value(&self.0(sums.count as f64, sums.deviation()).into());
        Ok(())
    }

    fn size(&self, sums: &Sums) -> Size {
        Size { rows: 0, bytes: sums.heap_bytes() }
    }
}

/// Sums of squares and products of the deviations of two variables from their means.
#[derive(Clone, Copy)]
pub(super) struct Deviations {
    pub(super) count: f64,
    pub(super) mean_x: f64,
    pub(super) mean_y: f64,
    pub(super) xx: f64,
    pub(super) yy: f64,
    pub(super) xy: f64,
}

/// A statistic of the rows in which neither y nor x is NULL.
pub(super) struct Paired(pub(super) fn(Deviations) -> Option<f64>);

#[derive(Default)]
pub(super) struct PairedSums {
    x: Sums,
    y: Sums,
    products: Products,
}

impl Fold for Paired {
    type State = PairedSums;

    fn add(&self, sums: &mut PairedSums, inputs: &mut RowReader<'_>, diff: Diff) {
        // Both are read, even if the first is NULL.
        let y = inputs.double();
        let x = inputs.double();
        if let (Some(y), Some(x)) = (y, x) {
            sums.x.add(x, diff);
            sums.y.add(y, diff);
            add_product(&mut sums.products, x, y, diff);
        }
    }

    fn save(&self, sums: &PairedSums, writer: &mut RowWriter) {
        sums.x.save(writer);
        sums.y.save(writer);
        for sum in &sums.products {
            sum.write(writer);
        }
    }

    fn merge(&self, sums: &mut PairedSums, saved: &mut RowReader<'_>) {
        sums.x.merge(saved);
        sums.y.merge(saved);
        for sum in &mut sums.products {
            sum.merge(&ExactSum::read(saved));
        }
    }

    fn result(&self, PairedSums { x, y, products }: &mut PairedSums, writer: &mut RowWriter) -> Outcome<()> {
        let count = x.count as f64;
        let deviations = Deviations {
            count,
            mean_x: x.values.value() / count,
            mean_y: y.values.value() / count,
            xx: x.deviation(),
            yy: y.deviation(),
            xy: co_deviation(x.count, &x.values, &y.values, products),
        };
        writer.value(&self.0(deviations).into());
        Ok(())
    }

    fn size(&self, sums: &PairedSums) -> Size {
        let products: usize = sums.products.iter().map(ExactSum::heap_bytes).sum();
        Size { rows: 0, bytes: sums.x.heap_bytes() + sums.y.heap_bytes() + products }
    }
}
