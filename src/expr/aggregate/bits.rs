//! `AND`, `OR` and `XOR` of truth values and of bits. Counting the ones makes them invertible.

use smallvec::SmallVec;

use super::Fold;
use crate::expr::Outcome;
use crate::operators::Size;
use crate::runtime::Diff;
use crate::value::{RowReader, RowWriter, Value};

pub(super) struct Bits {
    /// Whether the values are truth values, and not integers.
    pub(super) of_booleans: bool,
    /// Whether a bit of the result is set, given how many values have it and how many there are.
    pub(super) is_set: fn(Diff, Diff) -> bool,
}

#[derive(Default)]
pub(super) struct Ones {
    values: Diff,
    /// For each bit, up to the highest that was ever set.
    by_bit: SmallVec<[Diff; 1]>,
}

impl Ones {
    fn add(&mut self, bit: usize, count: Diff) {
        if self.by_bit.len() <= bit {
            self.by_bit.resize(bit + 1, 0);
        }
        self.by_bit[bit] += count;
    }
}

impl Fold for Bits {
    type State = Ones;

    fn add(&self, ones: &mut Ones, inputs: &mut RowReader<'_>, diff: Diff) {
        let value = if self.of_booleans { inputs.boolean().map(i64::from) } else { inputs.int() };
        let Some(mut bits) = value else { return };
        ones.values += diff;
        while bits != 0 {
            ones.add(bits.trailing_zeros() as usize, diff);
            // Clears the lowest bit that is set.
            bits &= bits.wrapping_sub(1);
        }
    }

    fn save(&self, ones: &Ones, writer: &mut RowWriter) {
        writer.int(ones.values);
        for &count in &ones.by_bit {
            writer.int(count);
        }
        writer.null();
    }

    fn merge(&self, ones: &mut Ones, saved: &mut RowReader<'_>) {
        ones.values += saved.int().unwrap_or_default();
        let mut bit = 0;
        while let Some(count) = saved.int() {
            ones.add(bit, count);
            bit += 1;
        }
    }

    fn result(&self, ones: &mut Ones, writer: &mut RowWriter) -> Outcome<()> {
        let mut bits = 0_i64;
        for (bit, &count) in ones.by_bit.iter().enumerate() {
            if (self.is_set)(count, ones.values) {
                bits |= 1 << bit;
            }
        }
        writer.value(&match ones.values {
            0 => Value::Null,
            _ if self.of_booleans => Value::Boolean(bits != 0),
            _ => Value::Int(bits),
        });
        Ok(())
    }

    fn size(&self, ones: &Ones) -> Size {
        Size { rows: 0, bytes: if ones.by_bit.spilled() { ones.by_bit.capacity() * size_of::<Diff>() } else { 0 } }
    }
}
