//! Seeded random tests.

mod aggregates;
mod expressions;
mod patterns;
mod values;

use fastrand::Rng;

use crate::seeds::for_seeds;

fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

/// Mixes a signature into the seed, so that functions do not all get the same draws.
fn vary_by(rng: &mut Rng, signature: &str) {
    let hash = u64::from(crc32fast::hash(signature.as_bytes()));
    rng.seed(rng.get_seed() ^ (hash << 32));
}
